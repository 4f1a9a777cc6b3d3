"""assert_close, the pytest plugin and the scoreboard."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scoreboard
from helpers import COMMAND, call, noise, nudged, strict_json
from ml_dtypes import bfloat16

import stagescope as ss


def test_assert_close_passes_rounding():
    x = noise(30, 20)
    ss.assert_close(nudged(x), x)
    ss.assert_close(np.asfortranarray(x).astype(bfloat16), x)
    ss.assert_close(x[::-1, ::2], x[::-1, ::2].tolist())
    ss.assert_close(x + 0.01, x, atol=0.02)


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        (noise(5, 5).T, noise(5, 5), "axes 0 and 1 are swapped"),
        ([1.0, 2.5], [1.0, 2.0], r"worst at \[1\]: reference 2, run 2.5"),
        (np.ones(3), np.ones((3, 1)), "the shapes differ"),
        ([np.nan], [np.nan], "no finite value was compared"),
        (2**60, 2**60 + 1, "differ by 1"),
    ],
)
def test_assert_close_fails_with_the_report(actual, expected, message):
    with pytest.raises(AssertionError, match=message):
        ss.assert_close(actual, expected)


def test_the_plugin_makes_a_case_of_each_call():
    with ss.record("reference.trace"):
        for step in range(3):
            with ss.stage("step", step=step):
                u = noise(9, seed=step)
                call("scale", {"u": u, "k": 2.0}, {"v": 2 * u + step})
                call("damp", {"u": u}, {"u": u / 2})
    Path("test_port.py").write_text("""
import pytest

@pytest.mark.stagescope("reference.trace", "step/scale")
def test_right(u, k, step, tmp_path):
    return k * u + step

@pytest.mark.stagescope("reference.trace", "step/scale")
def test_wrong_once(u, step):
    return {"v": 2 * u + min(step, 1)}

@pytest.mark.stagescope("reference.trace", "step/damp", rtol=0.1)
def test_in_place(u):
    u *= 0.51

@pytest.mark.stagescope("reference.trace", "step/scale")
def test_returns_nothing(u):
    pass
""")
    Path("test_typo.py").write_text(
        'import pytest\n@pytest.mark.stagescope("reference.trace", "scael")\ndef test_x(u): pass'
    )

    def run(name):
        return subprocess.run(
            [sys.executable, "-m", "pytest", name], capture_output=True, text=True
        ).stdout

    printed = run("test_port.py")
    assert "4 failed, 8 passed" in printed
    assert "test_wrong_once[step/scale#2]" in printed
    assert "every value is the reference's minus 1" in printed
    assert "'scael' matched no call" in run("test_typo.py")


def test_the_scoreboard_holds_its_figures(data):
    totals = scoreboard.score(data / "ports")
    for method, exact in {"two traces": 20, "one noise run": 25, "three noise runs": 25}.items():
        assert totals[method, "bug"]["exact"] >= exact
        assert totals[method, "bug"]["missed"] <= (4 if method == "two traces" else 0)
        assert totals[method, "benign"]["passed"] >= 11
        assert totals[method, "benign"]["false alarm"] == 0


def test_the_zoo_holds_its_figures(data, tmp_path):
    if "fma" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("its ports need a processor with FMA")
    env = {**os.environ, "PATH": f"{COMMAND.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    words = [sys.executable, data.parent / "zoo" / "zoo.py", "--methods", "diff,check"]
    printed = subprocess.run(words, env=env, capture_output=True, text=True, check=True).stdout
    diff, check = strict_json(printed.splitlines()[-1]).values()
    assert (check["exact"], check["false_alarm"], check["incomplete"]) == (20, 0, 0)
    assert (diff["exact"] >= 15, diff["passed"] <= 1, diff["false_alarm"]) == (True, True, 0)
