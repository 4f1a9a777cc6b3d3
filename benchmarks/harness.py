"""What the benchmarks share: interleaved timing, data, and the rows that they print."""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import stagescope as ss

COMMAND = Path(sys.executable).with_name("stagescope")
ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "dev"  # For the programs that are timed beside it.
EXTRAS = ROOT / ".extras"
FIELD_SHAPE = (128, 128, 80)  # 10.5 MB of float64.
OURS = "stagescope"

# Work that returns a float has timed itself.
Work = Callable[[], object]
Field = NDArray[Any]


def race(contestants: dict[str, Work], repeats: int, tidy: Work = lambda: None) -> dict[str, float]:
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(repeats):
        for name, work in contestants.items():
            start = time.perf_counter()
            own = work()
            seconds[name].append(own if type(own) is float else time.perf_counter() - start)
            tidy()
    return {name: statistics.median(times) for name, times in seconds.items()}


def report(
    title: str, seconds: dict[str, float], targets: dict[str, float], size: int = 0, count: int = 1
) -> None:
    """Rates of `size` bytes, or else the time for each of `count`. A target is a least speed-up."""
    print(f"\n{title}")
    for name, taken in seconds.items():
        figure = f"{size / taken / 1e9:9.2f} GB/s" if size else f"{1e6 * taken / count:9.3f} us  "
        ratio = "" if name == OURS else f"stagescope is {taken / seconds[OURS]:.2f}x"
        if name in targets:
            is_met = taken / seconds[OURS] >= targets[name]
            ratio += f"; target {targets[name]:g}x {'met' if is_met else 'MISSED'}"
        print(f"  {name:<36}{figure}  {ratio}", flush=True)


def random_fields(count: int) -> Iterator[Field]:
    """Multiples of one random field, which are quick to make and share no chunk."""
    field = np.random.default_rng(0).standard_normal(FIELD_SHAPE)
    return (field * (1 + number / 16) for number in range(count))


def rounded(field: Field) -> Field:
    """Each cell is the next number away from zero."""
    moved: Field = (field.view(f"u{field.itemsize}") + 1).view(field.dtype)
    return moved


def record(path: Path, fields: Iterable[Field], **options: Any) -> None:
    with ss.record(path, **options):
        for step, field in enumerate(fields):
            with ss.stage("step", step=step) as s:
                s.output("u", field)


def remove(*paths: Path) -> None:
    for path in paths:
        shutil.rmtree(path, ignore_errors=True)


def run(*words: object, status: int = 0, **variables: str) -> str:
    done = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, env=os.environ | variables
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def on_cpu(*words: object) -> Work:
    """A contestant that is timed by the CPU that it uses."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def work() -> float:
        before = used()
        run(*words)
        return used() - before

    return work


def limit(*words: object) -> Work:
    return lambda: float(run(BUILD / "benchmarks/limits", *words))


def peak_megabytes(*words: object) -> float:
    """Without the pages of files, which the kernel takes back at will. It is sampled each 2 ms."""
    peak = 0
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
            peak = max(
                [peak, *(int(line.split()[1]) for line in lines if line.startswith("RssAnon"))]
            )
            time.sleep(0.002)
    assert child.returncode in (0, 1)
    return peak * 1024 / 1e6


@contextmanager
def in_torch(setup: str, statement: str) -> Iterator[dict[str, Work]]:
    """A contestant in the Python that has PyTorch, if `make extras` has installed it."""
    if not (EXTRAS / "bin/python").exists():
        yield {}
        return
    source = f"""import sys, time, numpy as np, torch\n{setup}\nprint(flush=True)
for _ in sys.stdin:
    start = time.perf_counter(); {statement}; print(time.perf_counter() - start, flush=True)"""
    words = [str(EXTRAS / "bin/python"), "-W", "ignore", "-c", source]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        requests, answers = peer.stdin, peer.stdout
        assert requests is not None
        assert answers is not None
        answers.readline()

        def work() -> float:
            print(file=requests, flush=True)
            return float(answers.readline())

        yield {"PyTorch": work}
