"""The cost of one call."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from harness import BUILD, COMMAND, OURS, Work, limit, peak_megabytes, race, remove, report, run

import stagescope as ss

PROGRAMS = BUILD / "benchmarks"


def small_calls(scratch: Path) -> None:
    out, count = scratch / "out", 1_000_000

    def recording(calls: int) -> Work:
        return lambda: run(PROGRAMS / "calls", calls, "output", STAGESCOPE_TRACE=str(out))

    contestants = {
        OURS: recording(count),
        "a write": limit("writes", scratch / "raw", count),
        "a tenth": recording(count // 10),
    }
    seconds = race(contestants, 5, partial(remove, out))
    seconds["itself over a tenth of the calls"] = 10 * seconds.pop("a tenth")
    report(
        "Recording a million calls with a 512-byte field", seconds, {"a write": 1 / 5}, count=count
    )


def python_stages(scratch: Path) -> None:
    count, out = 300_000, scratch / "out"

    @contextmanager
    def empty(_: str) -> Iterator[None]:
        yield

    def loop(manager: Callable[[str], AbstractContextManager[object]]) -> None:
        for _ in range(count):
            with manager("flux"):
                pass

    def timed() -> None:
        with ss.record(out, level="time"):
            loop(ss.stage)

    peers: dict[str, Work] = {
        "contextlib.contextmanager": partial(loop, empty),
        "contextlib.nullcontext": partial(loop, nullcontext),
    }
    for level, work in (("off", partial(loop, ss.stage)), ("at level time", timed)):
        seconds = race({OURS: work, **peers}, 9, partial(remove, out))
        report(f"A Python stage, {level}", seconds, {"contextlib.contextmanager": 1}, count=count)


def native_stages(scratch: Path) -> None:
    """Each figure is a whole turn of a loop. At level time the trace goes to disk."""
    count, out = 20_000_000, scratch / "out"
    at_time = {"STAGESCOPE_TRACE": str(out), "STAGESCOPE_LEVEL": "time"}

    def cost(what: str, variables: dict[str, str]) -> Work:
        return lambda: float(
            run(PROGRAMS / "stage_cost", what, count, status=0, **variables).split()[0]
        )

    rows = {
        "two reads of the cycle counter": cost("counter", {}),
        "recording off (target: 2 ns)": cost("plain", {}),
        "level time (target: twice the reads)": cost("plain", at_time),
        "level time, with a meta value": cost("meta", at_time),
    }
    print("\nAn empty stage in C++")
    for name, ns in race(rows, 7, partial(remove, out)).items():
        print(f"  {name:<38}{ns:7.1f} ns")


def start_up(_: Path) -> None:
    def start(name: str) -> Work:
        program = str(PROGRAMS / name)
        return lambda: os.waitpid(os.posix_spawn(program, [program], os.environ), 0)

    seconds = race({name: start(name) for name in ("plain_start", "linked_start")}, 500)
    added = 1e3 * (seconds["linked_start"] - seconds["plain_start"])
    print(f"\nStart-up added to a C program, recording off (target: under 1 ms)\n  {added:.2f} ms")


def nan_search(scratch: Path) -> None:
    out = scratch / "out"
    contestants: dict[str, Work] = {
        "recording": lambda: run(
            COMMAND,
            "run",
            "-o",
            out,
            "--overwrite",
            "--level",
            "summary",
            PROGRAMS / "calls",
            1_000_000,
        ),
        "nan": lambda: run(COMMAND, "nan", out, status=1),
    }
    recording, search = race(contestants, 3).values()
    megabytes = peak_megabytes(COMMAND, "nan", out)
    print("\nnan on a million calls, a NaN in half (target: less than recording, and 2 s)")
    print(f"  recording {recording:.1f} s, nan {search:.2f} s and {megabytes:.0f} MB")
