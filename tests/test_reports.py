"""What the commands print."""

import os
import pty
import shlex
import subprocess
import sys

import numpy as np
import pytest
from helpers import COMMAND, EXAMPLES, ROOT, Marked, command, diff_json, noise, single

import stagescope as ss

CONTRACT_KEYS = {"stage", "call", "rank", "side", "field", "index", "cells", "causes"}


def test_the_demo():
    port = EXAMPLES / "diffusion"
    command("run", "-o", "numpy", "--", sys.executable, ROOT / "examples/diffusion/reference.py")
    command("run", "-o", "port", "--", port)
    command("run", "-o", "bug", "--", port, "--bug")
    assert diff_json("numpy", "port")["verdict"] == "equivalent"
    (finding,) = diff_json("numpy", "bug")["findings"]
    assert (finding["stage"], finding["call"], finding["field"]) == ("diffusion/flux", 0, "flx")
    assert finding["cells"] == np.count_nonzero(
        ss.open("numpy").call("diffusion/flux#0").outputs["flx"][-1]
    )
    report = command("diff", "numpy", "bug").stdout
    assert report.startswith("suspect  diffusion/flux#0 (step=0)  output flx  port.cpp:")
    assert "all on the plane i=64 (upper edge)" in report
    assert str(ss.diff("numpy", "bug")) + "\n" == report


def test_json_has_the_contract_s_keys_and_no_bare_nan(trace):
    reference = trace([("a", {}, {"x": [0.0, 1.0]}, {"t": np.inf}), ("b", {}, {})])
    result = diff_json(reference, trace([("a", {}, {"x": [1.0, np.nan]}, {"t": np.inf})]))
    assert (result["schema"], result["first"]) == (1, result["findings"][0])
    assert result["first"]["worst"][0] == {"index": [1], "reference": 1, "run": "nan"}
    assert all(entry.keys() >= CONTRACT_KEYS for entry in result["findings"] + result["gaps"])
    assert (result["gaps"][0]["stage"], result["gaps"][0]["field"]) == ("b", None)


def test_the_table_has_a_row_for_each_stage_and_field(trace):
    def program(k):
        return [("solve", {"b": [1.0]}, {"x": [1.0, 2.0 + k * i]}) for i in range(3)]

    lines = command("diff", trace(program(0)), trace(program(1)), "--all").stdout.splitlines()
    rows = [line.split() for line in lines if line.startswith("solve ")]
    assert rows[0][:4] == ["solve", "input", "b", "identical"]
    assert rows[1][:10] == ["solve", "output", "x", "suspect", "#2", "2", "of", "3", "2", "1"]


@pytest.mark.parametrize("name", ["plain", "a b'c\"$(x)", "x#1@y[2]\\", "\x1b[2Jé\n"])
def test_any_name_is_printed_safely_and_the_next_command_works(trace, name):
    a, b = (
        trace([(name, {}, {name: np.array([[1.0, value]])}, {"key": name})]) for value in (2, 12345)
    )
    first = diff_json(a, b)["first"]
    assert (first["stage"], first["field"]) == (name, name)
    report = command("diff", a, b, "--all").stdout
    next_command = report.splitlines()[-3].removeprefix("look: stagescope")
    shown = subprocess.check_output(
        ["bash", "-c", shlex.quote(str(COMMAND)) + next_command], text=True
    )
    assert "12345" in shown
    assert "\x1b" not in report + shown + command("show", b).stdout


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals_only(trace, variables, coloured):
    path = trace(single([1.0]))
    ours, theirs = pty.openpty()
    subprocess.run(
        [COMMAND, "diff", path, path], stdout=theirs, env={"TERM": "xterm", **variables}, check=True
    )
    assert (b"\x1b[" in os.read(ours, 4096)) == coloured
    os.close(ours)
    os.close(theirs)
    assert "\x1b" not in command("diff", path, path).stdout


def test_lower_bounds_give_the_cell_in_the_program_s_indices(trace):
    a, b = (trace(single(Marked([[0.0, v]], lower_bounds=(1, -3)))) for v in (1, 2))
    assert "worst at [0,1], which is x(1,-2): reference 1, run 2" in str(ss.diff(a, b))


class TestShow:
    U = noise(30, 20, 4)

    @pytest.fixture
    def path(self, trace):
        fields = {"u": np.asfortranarray(self.U), "holes": [1, np.nan, 3]}
        return trace([("solve", {"u": -self.U}, fields, {"step": i}) for i in range(25)])

    def test_overview(self, path):
        text = command("show", path).stdout
        assert os.getcwd() in text
        assert "25 calls of 1 stage" in text
        assert ("solve#19" in text, "solve#20" in text, "5 more calls" in text) == (
            True,
            False,
            True,
        )
        assert "solve#24" in command("show", path, "--all").stdout

    def test_call(self, path):
        text = command("show", path, "solve@step=7").stdout
        assert text.startswith("solve#7")
        (row,) = (line.split() for line in text.splitlines() if "holes" in line)
        assert (row[2:5], " ".join(row[6:])) == (["float64[3]", "1", "3"], "1 NaN, first at [1]")

    @pytest.mark.parametrize("index", ["3,4,1", "-1,2:9:3,0", "2:4,7,:", "28:,:2,1:3"])
    def test_values_follow_numpy_s_slices(self, path, index):
        for flags, sign in (([], 1), (["--input"], -1)):
            lines = command(
                "show", path, "solve#0", f"u[{index}]", "--all", *flags
            ).stdout.splitlines()
            shown = [float(word) for line in lines[1:] for word in line.split() if "=" not in word]
            assert shown == (sign * eval(f"self.U[{index}]")).ravel().tolist()

    def test_a_whole_field_is_abridged(self, path):
        text = command("show", path, "solve", "u").stdout
        assert "Abridged" in text
        assert len(text.splitlines()) < 100

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            (["slove#1"], "nearest: 'solve'"),
            (["solve#99"], "from #0 to #24"),
            (["solve#1", "hole"], "nearest: 'holes'"),
            (["solve#1", "u[30]"], "out of range"),
            (["solve#1", "u[1,2,3,4]"], "has 4 indices"),
            (["solve#1", "u[x]"], "not an index"),
        ],
    )
    def test_mistakes(self, path, arguments, message):
        done = command("show", path, *arguments)
        assert done.returncode == 2
        assert message in done.stderr
