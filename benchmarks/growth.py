"""How time and memory grow with the size of a run."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import (
    BUILD,
    COMMAND,
    Field,
    Work,
    peak_megabytes,
    race,
    random_fields,
    record,
    remove,
    rounded,
    run,
)

import stagescope as ss

Maker = Callable[[Path, int, bool], None]


def calls(path: Path, count: int, nudged: bool) -> None:
    how = "nudged" if nudged else "output"
    run(BUILD / "benchmarks/calls", count, how, status=0, STAGESCOPE_TRACE=str(path))


def cells(count: int, nudged: bool) -> Field:
    field = np.arange(1.0, count + 1)
    if nudged:
        field.view(np.uint64)[...] += 1
    return field


def one_field(path: Path, count: int, nudged: bool) -> None:
    record(path, [cells(count, nudged)])


def ranks(path: Path, count: int, nudged: bool) -> None:
    """The ranks of one job, one after another. The nudged side has half as many, twice as large."""
    count, length = (count // 2, 8192) if nudged else (count, 4096)
    whole = cells(count * length, nudged)
    for rank in range(count):
        if (child := os.fork()) == 0:
            os.environ.update(RANK=str(rank), WORLD_SIZE=str(count), TORCHELASTIC_RUN_ID="job")
            with ss.record(path):
                for step in range(10):
                    with ss.stage("step", step=step) as s:
                        own = whole[rank * length :][:length] * 2**step
                        s.output("u", own, global_shape=whole.size, global_start=rank * length)
            os._exit(0)
        os.waitpid(child, 0)


def times(scratch: Path) -> None:
    print("\ndiff of ten times as much (target: at most 11 times the time)")
    makers: dict[str, tuple[Maker, int]] = {
        "ranks": (ranks, 200),
        "calls": (calls, 100_000),
        "cells": (one_field, 10_000_000),
    }
    for name, (make, count) in makers.items():
        contestants: dict[str, Work] = {}
        for size in (count, 10 * count):
            paths = scratch / f"{size}a", scratch / f"{size}b"
            make(paths[0], size, False)
            make(paths[1], size, True)
            contestants[str(size)] = lambda paths=paths: run(COMMAND, "diff", *paths)  # type: ignore[misc]
        os.sync()
        small, large = race(contestants, 5).values()
        print(
            f"  {count:>11,} {name}: {small:.3f} s, then {large:.3f} s: {large / small:.1f} times",
            flush=True,
        )
        remove(*scratch.iterdir())


def memory(scratch: Path) -> None:
    print("\nMemory of its own")
    paths = scratch / "a", scratch / "b"
    calls(paths[0], 1_000_000, False)
    opening = (
        f"import stagescope as ss, sys, time; trace = ss.open({str(paths[0])!r}); time.sleep(0.1)"
    )
    each = peak_megabytes(sys.executable, "-c", opening) - peak_megabytes(
        sys.executable, "-c", opening.replace("ss.open", "str")
    )
    print(f"  a million calls with a field, opened: {each:.0f} bytes each (target: under 400)")
    calls(paths[1], 1_000_000, True)
    both = peak_megabytes(COMMAND, "diff", *paths)
    print(f"  diff of two such traces: {both:.0f} MB (target: under 300)")
    remove(*paths)
    if shutil.disk_usage(scratch).free < 20e9:
        print("  the large traces need 20 GB of disk")
        return

    def measure(what: str) -> None:
        megabytes = peak_megabytes(COMMAND, "diff", *paths)
        print(f"  diff of {what}: {megabytes:.0f} MB (target: under 256)", flush=True)

    base = next(random_fields(1))
    record(paths[0], (base + step for step in range(763)))
    record(paths[1], (rounded(base + step) for step in range(763)))
    measure("two 8 GB traces")
    remove(*paths)
    for path in paths:
        one_field(path, 625_000_000, path == paths[1])
    measure("one 5 GB field")
