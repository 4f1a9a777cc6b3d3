"""Times recording and `diff` beside their peers, as the median of interleaved repeats."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import serialbox
from numpy.typing import NDArray

import stagescope as ss

COMMAND = (Path(ss.__file__).parent / "bin" / "stagescope").resolve()
BUILD = COMMAND.parent.parent
FIELD_SHAPE = (128, 128, 80)  # 10.5 MB of float64.
RECORDED_FIELDS = 16
COMPARED_FIELDS = 48

Work = Callable[[], object]
Field = NDArray[np.float64]


def race(contestants: dict[str, Work], repeats: int, tidy: Work = lambda: None) -> dict[str, float]:
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(repeats):
        for name, work in contestants.items():
            start = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - start)
            tidy()
    return {name: statistics.median(times) for name, times in seconds.items()}


def report(title: str, size: int, seconds: dict[str, float], target: str) -> None:
    print(f"\n{title} ({target})")
    ours = seconds["stagescope"]
    for name, taken in seconds.items():
        ratio = "" if name == "stagescope" else f"stagescope is {taken / ours:.2f}x"
        print(f"  {name:<28}{size / taken / 1e9:6.2f} GB/s  {ratio}")


def random_fields(count: int) -> Iterator[Field]:
    generator = np.random.default_rng(0)
    return (generator.standard_normal(FIELD_SHAPE) for _ in range(count))


def record(path: Path, fields: Iterable[Field], level: Literal["summary", "full"] = "full") -> None:
    with ss.record(path, level=level):
        for step, field in enumerate(fields):
            with ss.stage("step", step=step) as s:
                s.output("u", field)


def time_recording(scratch: Path) -> None:
    # Column-major is Serialbox's own order, and so its best case.
    fields = [np.asfortranarray(field) for field in random_fields(RECORDED_FIELDS)]
    out = scratch / "out"

    def with_serialbox() -> None:
        writer = serialbox.Serializer(serialbox.OpenModeKind.Write, str(out), "run")
        for step, field in enumerate(fields):
            writer.write("u", serialbox.Savepoint("step", {"step": step}), field)

    def with_write() -> None:
        out.mkdir()
        with (out / "raw").open("wb", buffering=0) as file:
            for field in fields:
                file.write(field.T.data)

    contestants: dict[str, Work] = {
        "stagescope": lambda: record(out, fields),
        "Serialbox": with_serialbox,
        "a bare write": with_write,
    }
    seconds = race(contestants, 5, lambda: shutil.rmtree(out))
    size = sum(field.nbytes for field in fields)
    report("Recording 10 MB float64 fields, none repeated", size, seconds, "target: 10x Serialbox")


def time_summaries(scratch: Path) -> None:
    fields = list(random_fields(RECORDED_FIELDS))
    out = scratch / "out"
    contestants: dict[str, Work] = {
        "stagescope": lambda: record(out, fields, "summary"),
        "numpy isnan, isinf, min, max": lambda: [
            (np.isnan(x).sum(), np.isinf(x).sum(), x.min(), x.max()) for x in fields
        ],
        "the same with any": lambda: [
            (np.isnan(x).any(), np.isinf(x).any(), x.min(), x.max()) for x in fields
        ],
    }
    seconds = race(contestants, 15, lambda: shutil.rmtree(out, ignore_errors=True))
    size = sum(field.nbytes for field in fields)
    report("Recording the same at level summary", size, seconds, "target: 5x numpy")


def measured(*command: object) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in MB."""
    start = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode in (0, 1)
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def time_nan(scratch: Path) -> None:
    print("\nnan on a summary trace, a NaN in half the calls (target: less than recording, 2 s)")
    out = scratch / "calls"
    for count in (500_000, 1_000_000):
        run = ("run", "-o", out, "--overwrite", "--level", "summary", BUILD / "benchmarks/calls")
        runs = [(*measured(COMMAND, *run, count), *measured(COMMAND, "nan", out)) for _ in range(3)]
        recording, _, search, memory = map(statistics.median, zip(*runs, strict=True))
        print(
            f"  {count:>9,} calls: recording {recording:.1f} s, nan {search:.2f} s, {memory:.0f} MB"
        )


def time_diff(scratch: Path) -> None:
    def sides() -> dict[str, Iterator[Field]]:
        rounded = (np.nextafter(field, np.inf) for field in random_fields(COMPARED_FIELDS))
        return {"reference": random_fields(COMPARED_FIELDS), "run": rounded}

    for name, fields in sides().items():
        record(scratch / name, fields)
    for name, fields in sides().items():
        for step, field in enumerate(fields):
            np.save(scratch / f"{name}{step}.npy", field)
    os.sync()

    def with_stagescope() -> None:
        printed = subprocess.check_output([COMMAND, "diff", scratch / "reference", scratch / "run"])
        assert printed.startswith(b"equivalent")

    def with_numpy() -> None:
        for step in range(COMPARED_FIELDS):
            a, b = (np.load(scratch / f"{name}{step}.npy", mmap_mode="r") for name in sides())
            assert np.allclose(b, a)

    seconds = race({"stagescope": with_stagescope, "numpy allclose, mapped": with_numpy}, 7)
    size = 2 * COMPARED_FIELDS * 8 * int(np.prod(FIELD_SHAPE))
    report("diff, every cell off by one ulp, files cached", size, seconds, "target: 4x numpy")


def time_stages(scratch: Path) -> None:
    """Each figure is a whole turn of a loop. At level time the trace goes to disk."""
    calls = 50_000_000
    program = BUILD / "benchmarks" / "stage_cost"
    at_time = {"STAGESCOPE_TRACE": str(scratch / "times"), "STAGESCOPE_LEVEL": "time"}
    rows = {
        "two reads of the cycle counter": ("counter", {}),
        "recording off (target: 2 ns)": ("plain", {}),
        "level time (target: twice the reads)": ("plain", at_time),
        "level time, with a meta value": ("meta", at_time),
    }
    results: dict[str, list[list[float]]] = {name: [] for name in rows}
    for _ in range(7):
        for name, (what, variables) in rows.items():
            printed = subprocess.check_output(
                [program, what, str(calls)], env=os.environ | variables
            )
            results[name].append([float(word) for word in printed.split()])
            shutil.rmtree(scratch / "times", ignore_errors=True)
    print(f"\nAn empty stage in C++, {calls:,} calls")
    limit = statistics.median(ns for ns, _ in results["two reads of the cycle counter"])
    for name, runs in results.items():
        ns, memory = map(statistics.median, zip(*runs, strict=True))
        least, most = min(runs)[0], max(runs)[0]
        print(
            f"  {name:<38}{ns:6.1f} ns ({least:.1f} to {most:.1f}),",
            f"{ns / limit:.2f}x, {memory:.1f} MB",
        )


def time_start() -> None:
    def start(name: str) -> Work:
        program = str(BUILD / "benchmarks" / name)
        return lambda: os.waitpid(os.posix_spawn(program, [program], os.environ), 0)

    seconds = race({name: start(name) for name in ("plain_start", "linked_start")}, 500)
    added = 1e3 * (seconds["linked_start"] - seconds["plain_start"])
    print(f"\nStart-up added to a C program, recording off (target: under 1 ms)\n  {added:.2f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        time_nan(Path(scratch))  # First, since a child starts with the peak memory of its parent.
        time_recording(Path(scratch))
        time_summaries(Path(scratch))
        time_diff(Path(scratch))
        time_stages(Path(scratch))
    time_start()


if __name__ == "__main__":
    main()
