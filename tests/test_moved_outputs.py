"""Arrays of Python whose memory moves, or is freed, before their stage ends."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from devices import require
from helpers import ROOT

import stagescope as ss

CELLS = 1 << 23


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def moved(request, tmp_path_factory):
    """The directory of the traces, and the errors by trace."""
    words = [sys.executable, ROOT / "tests" / "programs" / "moved.py", request.param]
    if request.param == "cpu":
        words = request.getfixturevalue("with_torch")(words)
    else:
        require("cuda")
        if importlib.util.find_spec("torch") is None:
            pytest.skip("torch is not installed")
    directory = tmp_path_factory.mktemp("moved")
    printed = subprocess.check_output(words, cwd=directory, text=True)
    return directory, dict(line.split(" ", 1) for line in printed.splitlines())


def test_a_tensor_is_recorded_as_it_is_at_the_end(moved):
    directory, errors = moved
    lengths = {"grown": 2 * CELLS, "exported": 2 * CELLS, "gathered": CELLS}
    for trace in directory.iterdir():
        if trace.name in errors:
            continue
        (call,) = ss.open(trace).calls
        assert (call.status, sorted(call.outputs)) == ("ended", ["first", "last", "x"])
        x = call.outputs.info("x")
        assert (x.shape, x.min, x.max) == ((lengths.get(trace.name.split("-")[-1], 5),), 7, 7)
        if trace.name.startswith("inout"):
            assert (call.inputs.info("x").shape, call.inputs.info("x").max) == ((CELLS,), 1)


def test_a_freed_tensor_is_reported_and_the_others_are_kept(moved):
    directory, errors = moved
    freed = {"output-freed", "inout-freed", "input-freed", "cut-short"}
    assert errors.keys() - {"exported-freed"} == freed | {"watched", "compared"}
    assert all("has been freed" in errors[name] for name in ("watched", "compared"))
    for name in errors.keys() - {"watched", "compared"}:
        assert "'x' was not recorded: its memory has been freed" in errors[name]
        assert list(ss.open(directory / name).calls[0].outputs) == ["first", "last"]
        assert ss.diff(directory / name, directory / name).verdict == "incomplete"


@pytest.mark.parametrize("cells", [5, 2 * CELLS])
def test_a_resized_array_is_recorded_as_it_is_at_the_end(cells):
    x = np.ones(CELLS, np.float32)
    with ss.record("t", level="summary"), ss.stage("stage") as s:
        s.inout("x", x)
        x.resize(cells, refcheck=False)
        x[:] = 7
    (call,) = ss.open("t").calls
    before, after = call.inputs.info("x"), call.outputs.info("x")
    assert (before.shape, before.max, after.shape, after.min) == ((CELLS,), 1, (cells,), 7)


@pytest.mark.parametrize("step", [1, -1])
def test_a_view_of_a_resized_array_is_reported(step):
    def program():
        x = np.ones(CELLS)
        with ss.record("t"), ss.stage("stage") as s:
            s.output("x", x[::step])
            x.resize(5, refcheck=False)

    with pytest.raises(ss.Error, match="'x' was not recorded: its memory has been freed"):
        program()
