"""Recording arrays."""

import sys
from collections.abc import Callable
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from types import ModuleType

import numpy as np
from harness import (
    BUILD,
    COMMAND,
    OURS,
    ROOT,
    Field,
    Work,
    limit,
    race,
    random_fields,
    record,
    remove,
    report,
    run,
)

import serialbox
import stagescope as ss
import stagescope.serialbox


def serialize(library: ModuleType, path: Path, fields: list[Field]) -> None:
    writer = library.Serializer(library.OpenModeKind.Write, str(path), "run")
    for step, field in enumerate(fields):
        writer.write("u", library.Savepoint("step", {"step": step}), field)


def write(path: Path, fields: list[Field]) -> None:
    path.mkdir()
    with (path / "raw").open("wb", buffering=0) as file:
        for field in fields:
            file.write(field.ravel("K").data)


def large_fields(scratch: Path) -> None:
    # Column-major is Serialbox's own order, and so its best case.
    fields = [np.asfortranarray(field) for field in random_fields(16)]
    size, out = sum(field.nbytes for field in fields), scratch / "out"
    contestants: dict[str, Work] = {
        OURS: partial(record, out, fields),
        "Serialbox": partial(serialize, serialbox, out, fields),
        "write": partial(write, out, fields),
    }
    seconds = race(contestants, 7, partial(remove, out))
    report(
        "Recording 10 MB float64 fields, none repeated",
        seconds,
        {"Serialbox": 20, "write": 0.85},
        size,
    )
    # Nothing is removed until the end, so the page cache must take memory that it has not used.
    fresh = (scratch / str(number) for number in count())
    contestants = {
        OURS: lambda: record(next(fresh), fields),
        "Serialbox": lambda: serialize(serialbox, next(fresh), fields),
        "write": lambda: write(next(fresh), fields),
    }
    report("The same, cold", race(contestants, 7), {}, size)


def stencil(scratch: Path) -> None:
    """Each step reads the field that the last one wrote, and a constant one."""
    u, kappa = random_fields(2)
    states = [u]
    for _ in range(12):
        u = states[-1]
        states.append(u + 0.01 * kappa * (np.roll(u, 1, 0) + np.roll(u, -1, 0) - 2 * u))
    steps = list(pairwise(states))
    out = scratch / "out"

    def with_stagescope() -> None:
        with ss.record(out):
            for old, new in steps:
                with ss.stage("diffuse") as s:
                    s.input("u", old)
                    s.input("kappa", kappa)
                    s.output("u", new)

    arrays = [array for old, new in steps for array in (old, kappa, new)]
    seconds = race(
        {OURS: with_stagescope, "write": partial(write, out, arrays)}, 7, partial(remove, out)
    )
    report("Recording a stencil run", seconds, {"write": 1.2}, len(arrays) * u.nbytes)


def summaries(scratch: Path) -> None:
    fields = list(random_fields(32))
    size, out = sum(field.nbytes for field in fields), scratch / "out"
    peer = "numpy isnan, isinf, min, max"
    contestants: dict[str, Work] = {
        OURS: partial(record, out, fields, level="summary"),
        peer: lambda: [(np.isnan(x).sum(), np.isinf(x).sum(), x.min(), x.max()) for x in fields],
        "the same with any": lambda: [
            (np.isnan(x).any(), np.isinf(x).any(), x.min(), x.max()) for x in fields
        ],
        "one read": limit("read", size),
    }
    report(
        "Recording at level summary",
        race(contestants, 9, partial(remove, out)),
        {peer: 8, "one read": 0.6},
        size,
    )


def serialbox_interface(scratch: Path) -> None:
    out = scratch / "out"
    large = list(random_fields(8))
    small = list(np.random.default_rng(0).standard_normal((2000, 4, 4, 4)))
    for title, fields, target, repeats in (
        ("10 MB column-major fields", [np.asfortranarray(field) for field in large], 10, 5),
        ("10 MB row-major fields", large, 10, 5),
        ("2,000 savepoints of 512 bytes", small, 200, 3),
    ):
        libraries = {OURS: stagescope.serialbox, "Serialbox": serialbox}
        contestants: dict[str, Work] = {
            name: partial(serialize, each, out, fields) for name, each in libraries.items()
        }
        seconds = race(contestants, repeats, partial(remove, out))
        size = 0 if fields is small else sum(field.nbytes for field in fields)
        report(f"stagescope.serialbox, {title}", seconds, {"Serialbox": target}, size, len(fields))


def demo(scratch: Path) -> None:
    out = scratch / "out"
    programs: dict[str, list[object]] = {
        "C++": [BUILD / "examples/diffusion"],
        "numpy": [sys.executable, ROOT / "examples/diffusion/reference.py"],
    }
    levels = {
        "off": {},
        "time": {"LEVEL": "time"},
        "summary": {"LEVEL": "summary"},
        "full": {},
        "full, zstd": {"COMPRESS": "1"},
    }

    def started(words: list[object], level: str) -> Callable[[], object]:
        options = {} if level == "off" else {"TRACE": str(out), **levels[level]}
        return lambda: run(
            *words, status=0, **{f"STAGESCOPE_{name}": value for name, value in options.items()}
        )

    for language, words in programs.items():
        print(f"\nThe demo in {language}")
        seconds = race({level: started(words, level) for level in levels}, 15, partial(remove, out))
        for level, taken in seconds.items():
            started(words, level)()
            size = sum(file.stat().st_size for file in out.glob("*"))
            reading = (
                race({"": lambda: run(COMMAND, "verify", out)}, 9)[""] if "full" in level else 0
            )
            print(
                f"  {level:<12}{1e3 * taken:7.1f} ms {size / 1e6:7.2f} MB"
                + f", verify {1e3 * reading:.1f} ms" * bool(reading)
            )
            remove(out)
