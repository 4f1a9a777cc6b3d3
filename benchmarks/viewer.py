"""Times the viewer in Chromium, from the start of the command, on traces in the page cache."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

import stagescope as ss

COMMAND = Path(sys.executable).with_name("stagescope")


def many_calls(shift: float) -> None:
    x = np.random.default_rng(0).standard_normal(64)
    for step in range(100_000):
        with ss.stage("step", step=step) as stage:
            stage.inout("x", x)
            x += 1 + shift * (step == 50_000)


def large_field(shift: float) -> None:
    x = np.random.default_rng(0).standard_normal((512, 512, 128))
    x *= 1 + shift * 2e-16
    x[300, 200, 100] += shift
    with ss.stage("step") as stage:
        stage.output("x", x)


def until(page: Page, condition: str, start: float) -> float:
    while not page.evaluate(condition):
        time.sleep(0.002)
    return 1000 * (time.perf_counter() - start)


def time_slices(page: Page, address: str) -> None:
    for axes, axis in (("1,2", 0), ("0,2", 1), ("0,1", 2)):
        page.goto(f"{address}#view=field&axes={axes}&index=0,0,0")
        page.get_by_text("1 of 1 bad").wait_for()
        times = []
        for layer in range(1, 10):
            index = ",".join(str(layer * (each == axis)) for each in range(3))
            start = time.perf_counter()
            page.evaluate(f"location.hash = 'view=field&axes={axes}&index={index}'")
            times.append(until(page, f"document.body.innerText.includes('[{index}]')", start))
        print(f"  a change of slice along axis {axis}: {statistics.median(times):.0f} ms")


def measure(page: Page, program: Callable[[float], None]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        traces = [f"{scratch}/{shift}" for shift in (0, 1)]
        for shift, trace in enumerate(traces):
            with ss.record(trace):
                program(shift)
        start = time.perf_counter()
        words = [str(COMMAND), "view", *traces]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            assert server.stdout is not None
            address = server.stdout.readline().decode().strip()
            try:
                page.goto(address)
                usable = until(page, "!!document.querySelector('.grid button')", start)
                judged = until(page, "!!document.querySelector('header .verdict')", start)
                print(f"{program.__name__}: usable in {usable:.0f} ms, judged in {judged:.0f} ms")
                if program is large_field:
                    time_slices(page, address)
            finally:
                server.kill()


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for program in (many_calls, large_field):
            measure(browser.new_page(), program)


if __name__ == "__main__":
    main()
