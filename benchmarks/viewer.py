"""Times the viewer in Chromium, from the start of the command, on traces in the page cache."""

import os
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
IS_SETTLED = "!!document.querySelector('.card') && !document.querySelector('[aria-busy=true]')"
# From a change of the address to the first frame that is painted with it.
TIME_A_SLICE = """async ([hash, text]) => {
    const frame = () => new Promise((resolve) => requestAnimationFrame(resolve));
    const start = performance.now();
    location.hash = hash;
    while (!document.querySelector(".readout")?.textContent.includes(text)) await frame();
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - start;
}"""


def steps(count: int, shift: float) -> None:
    x = np.random.default_rng(0).standard_normal(64)
    for step in range(count):
        with ss.stage("step", step=step) as stage:
            stage.inout("x", x)
            x += 1 + shift * (step == count // 2)


def a_million_calls(trace: str, shift: float) -> None:
    with ss.record(trace):
        steps(1_000_000, shift)


def sixty_four_ranks(trace: str, shift: float) -> None:
    program = f"from viewer import steps; steps(1000, {shift})"
    for rank in range(64):
        variables = {"SLURM_JOB_ID": "1", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "64"}
        variables |= {"SLURM_PROCID": str(rank), "STAGESCOPE_TRACE": trace}
        words = [sys.executable, "-c", program]
        subprocess.run(words, env=os.environ | variables, cwd=Path(__file__).parent, check=True)


def a_field_of_1_gib(trace: str, shift: float) -> None:
    x = np.random.default_rng(0).standard_normal((512, 512, 512))
    x *= 1 + shift * 2e-16
    x[300, 200, 100] += shift
    with ss.record(trace), ss.stage("step") as stage:
        stage.output("x", x)


def until(page: Page, condition: str, start: float) -> float:
    while not page.evaluate(condition):
        time.sleep(0.005)
    return 1000 * (time.perf_counter() - start)


def time_slices(page: Page) -> None:
    """At layers far apart, so that no read serves the next."""
    for axes, axis in (("1,2", 0), ("0,2", 1), ("0,1", 2)):
        times = []
        for layer in range(7, 512, 47):
            index = ",".join(str(layer * (each == axis)) for each in range(3))
            wanted = [f"view=field&axes={axes}&index={index}", f"[{index}]"]
            times.append(page.evaluate(TIME_A_SLICE, wanted))
        usual, longest = statistics.median(times), max(times)
        print(f"  a slice along axis {axis}: {usual:.0f} ms, at most {longest:.0f}")


def measure(page: Page, record: Callable[[str, float], None]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        traces = [f"{scratch}/{shift}" for shift in (0, 1)]
        for shift, trace in enumerate(traces):
            record(trace, shift)
        os.sync()
        start = time.perf_counter()
        subprocess.run([COMMAND, "diff", *traces], capture_output=True)
        print(f"{record.__name__}: diff takes {1000 * (time.perf_counter() - start):.0f} ms")
        start = time.perf_counter()
        words = [str(COMMAND), "view", *traces]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            assert server.stdout is not None
            try:
                page.goto(server.stdout.readline().decode().strip())
                for what, selector in {
                    "the answer": ".answer",
                    "its picture": ".answer > * + *",
                }.items():
                    shown = until(page, f"!!document.querySelector('{selector}')", start)
                    print(f"  {what} after {shown:.0f} ms")
                for view in ("field", "lineage", "profile", "overview", "field"):
                    start = time.perf_counter()
                    page.get_by_role("button", name=view, exact=True).click()
                    print(f"  then the {view} in {until(page, IS_SETTLED, start):.0f} ms")
                if record is a_field_of_1_gib:
                    time_slices(page)
            finally:
                server.kill()


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for record in (a_field_of_1_gib, a_million_calls, sixty_four_ranks):
            measure(browser.new_page(viewport={"width": 1366, "height": 768}), record)


if __name__ == "__main__":
    main()
