"""How time and memory grow with the size of a run.

The variable COMMANDS is a regular expression for the rows to measure, and LONGEST_S ends each."""

import math
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import netCDF4
import numpy as np
from harness import (
    BUILD,
    COMMAND,
    Field,
    peak_megabytes,
    random_fields,
    record,
    remove,
    rounded,
    run,
)

MOST = 12
LONGEST_S = os.environ.get("LONGEST_S", "120")
# Each is large enough that the start of a command is the smaller part of its time.
SIZES = {
    "calls": 3_000,
    "stages": 3_000,
    "fields": 3_000,
    "cells": 1_000_000,
    "blocks": 1_000,
    "ranks": 50,
}
Commands = dict[str, list[object]]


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


def on_traces(reference: str, run: str, bug: str, renamed: str, call: str) -> Commands:
    return {
        "diff": ["diff", reference, run],
        "diff with a finding": ["diff", reference, bug, "--all"],
        "diff --json --junit": ["diff", reference, bug, "--json", "--junit", "out.xml"],
        "diff --html": ["diff", reference, bug, "--html", "out.html"],
        "diff --suggest-map": ["diff", reference, renamed, "--suggest-map"],
        "nan": ["nan", bug],
        "lineage": ["lineage", reference, call, "u0"],
        "lineage --forward": ["lineage", reference, call.replace("#1", "#0"), "u0", "--forward"],
        "show": ["show", reference],
        "verify": ["verify", reference],
        **{
            f"convert to {suffix}": ["convert", reference, f"out.{suffix}"]
            for suffix in ("trace", "npz", "safetensors", "nc")
        },
    }


def of_program(way: str, count: int) -> Commands:
    program = [str(BUILD / "benchmarks/grown"), way, str(count)]
    port = "split" if way in ("blocks", "ranks") else "nudged"
    for variant in ("same", port, "bug", "renamed"):
        run(COMMAND, "run", "-o", variant, "--", *program, variant)
    record = ["run", "-o", "out.trace"]
    both = ["--reference", " ".join(program), "--port", " ".join([*program, port])]
    return {
        "run": [*record, "--", *program],
        "run --against": [*record, "--against", "same", "--", *program, port],
        "run --isolate": [*record, "--against", "same", "--isolate", "--", *program, port],
        "the same, split alike": [
            *record,
            "--against",
            "same",
            "--isolate",
            "--",
            *program,
            "nudged",
        ],
        "baseline": ["baseline", "-o", "out.trace", " ".join(program)],
        "check": ["check", *both, "-o", "out.trace"],
        "profile": ["profile", "same", "--chrome", "out.json"],
        **on_traces("same", port, "bug", "renamed", f"advance#{int(way != 'stages')}"),
    }


def of_records(count: int) -> Commands:
    """A scalar, and a field whose chunks each hold all of time."""
    values = np.random.default_rng(0).standard_normal((count, 8, 8))
    with_nan = values.copy()
    with_nan[count // 2, 0, 0] = np.nan
    sides = {"same": values, "nudged": rounded(values), "bug": with_nan, "renamed": values}
    for name, cells in sides.items():
        with netCDF4.Dataset(name, "w") as file:
            for axis, extent in {"time": None, "y": 8, "x": 8}.items():
                file.createDimension(axis, extent)
            u = "port_u" if name == "renamed" else "u"
            file.createVariable(u + "0", "f8", ["time"])[:] = cells[:, 0, 0]
            axes, chunk = ["time", "y", "x"], (count, 2, 2)
            file.createVariable(u + "1", "f8", axes, "zlib", chunksizes=chunk)[:] = cells
    return on_traces("same", "nudged", "bug", "renamed", "record#1")


def cost(words: list[object]) -> tuple[float, float]:
    """The least of three: seconds, and the megabytes of the largest process."""
    timed = ["/usr/bin/time", "-f", "%M", "-o", "peak", "timeout", LONGEST_S, COMMAND, *words]
    costs = []
    for _ in range(3):
        start = time.perf_counter()
        done = subprocess.run(
            list(map(str, timed)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        costs.append((time.perf_counter() - start, int(Path("peak").read_text().split()[-1]) / 1e3))
        assert done.returncode in (0, 1, 124), done.stderr
        for made in Path().glob("out.*"):
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        if done.returncode == 124:
            return math.inf, costs[-1][1]
        if costs[-1][0] > 2:
            break
    return min(seconds for seconds, _ in costs), min(megabytes for _, megabytes in costs)


def grow(way: str, count: int, prepare: Callable[[int], Commands], scratch: Path) -> None:
    print(f"\n{count:,} {way}, and ten times as many (target: at most {MOST} times the cost)")
    commands = {}
    for size in (count, 10 * count):
        (scratch / str(size)).mkdir()
        os.chdir(scratch / str(size))
        commands[size] = prepare(size)
    for name in filter(
        lambda name: re.search(os.environ.get("COMMANDS", ""), name), commands[count]
    ):
        costs = []
        for size, named in commands.items():
            os.chdir(scratch / str(size))
            costs.append(cost(named[name]))
        (seconds, megabytes), (later, larger) = costs
        print(
            f"  {name:<24}{seconds:7.3f} s {later / seconds:5.1f}x {megabytes:7.0f} MB"
            f" {larger / megabytes:5.1f}x"
            + "  MISSED"
            * (not max(later / seconds, larger / megabytes) <= MOST),
            flush=True,
        )
    os.chdir(BUILD)


def in_program(way: str) -> Callable[[Path], None]:
    def benchmark(scratch: Path) -> None:
        grow(way, SIZES[way], lambda count: of_program(way, count), scratch)

    benchmark.__name__ = way
    return benchmark


def records(scratch: Path) -> None:
    grow("records", 5_000, of_records, scratch)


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
