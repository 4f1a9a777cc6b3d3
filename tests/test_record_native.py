"""The recorder from C and C++, compiled with what `stagescope config` prints."""

import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import BUILD, command

import stagescope as ss

LIBRARY = BUILD / "lib" / "libstagescope.so.1"


@pytest.fixture
def c(build):
    return build("marks.c", "-O2")


@pytest.fixture
def cpp(build):
    return build("marks.cpp", "-O3", "-ffast-math", "-fopenmp")


def record(*program, name="t", options=()):
    done = command("run", "-o", name, *options, "--", *program)
    assert done.returncode == 0, done.stderr
    return ss.open(name).calls


def test_c_marks(c):
    *_, outer, inner = record(c, "steps")
    u = np.arange(6.0).reshape(2, 3)
    assert outer.meta == {"step": 2, "dt": 0.5, "scheme": "rk3"}
    assert (inner.stage, inner.number, Path(inner.file).name) == ("step/double", 2, "marks.c")
    assert 'BEGIN("double")' in Path(inner.file).read_text().splitlines()[inner.line - 1]
    assert np.array_equal(inner.inputs["u"], 4 * u)
    assert np.array_equal(inner.outputs["transposed"], 8 * u.T)
    assert (inner.inputs["z"][0], inner.outputs["count"]) == (1 + 2j, 3)


def test_c_can_start_its_own_recording(c):
    subprocess.run([c, "start"], check=True)
    assert (ss.open("own.trace").level, len(ss.open("own.trace").calls)) == ("summary", 6)


def test_cpp_types(cpp):
    inputs = record(cpp, "types")[0].inputs
    assert len(inputs) == 13
    assert all(array.dtype.name == name and list(array) == [0, 1] for name, array in inputs.items())


def test_cpp_layouts(cpp):
    (call,) = record(cpp, "layouts")
    assert call.meta == {"n": 2, "on": True, "mode": "x"}
    assert 'std::string("layouts")' in "".join(
        Path(call.file).read_text().splitlines()[call.line - 2 : call.line]
    )
    assert {name: array.tolist() for name, array in {**call.inputs, **call.outputs}.items()} == {
        "u": [[0, 1, 2], [3, 4, 5]],
        "grid": [[1, 2, 3], [4, 5, 6]],
        "dt": 0.25,
        "fortran": [[0, 3], [1, 4], [2, 5]],
        "backwards": [5, 3, 1],
        "declared": [[0, 1, 2], [3, 4, 5]],
        "result": [9, 1, 2, 3, 4, 5],
        "temporary": [7],
    }
    info = call.inputs.info("declared")
    assert (info.halo, info.fill, info.max, info.axes) == (((0, 0), (1, 1)), 5, 4, ("y", "x"))
    assert call.inputs.info("fortran").lower_bounds == (1, 0)


def test_an_exception_fails_a_stage_without_reading_its_outputs(cpp):
    assert [(c.stage, c.status, len(c.outputs)) for c in record(cpp, "throws")] == [
        ("throws", "failed", 0),
        ("handles", "ended", 0),
    ]


def test_fast_math_in_the_caller_does_not_hide_special_values(cpp):
    info = record(cpp, "specials")[0].inputs.info("values")
    assert (info.first_nan, info.first_posinf, info.first_neginf) == ((3,), (4,), (5,))
    assert (info.nan_count, info.posinf_count, info.neginf_count, info.max) == (1, 1, 1, 5e-324)


def test_openmp_blocks_pair_in_any_order(cpp):
    record(cpp, "blocks", name="a")
    record(cpp, "blocks", name="b")
    result = ss.diff("a", "b")
    assert (result.verdict, result.compared) == ("identical", 96)


def test_stopping_on_a_worker_thread_keeps_what_was_printed(cpp):
    record(cpp, "blocks", name="whole")
    done = command(
        "run", "-o", "t", "--stop-after", "physics/column@step=1,block=9", "--", cpp, "blocks"
    )
    assert (done.returncode, done.stdout) == (0, "step 0\nstep 1\n")
    assert command("verify", "t").returncode == 0
    assert ss.open("t").call("physics/column@step=1,block=9").outputs["column"][0] == 109
    assert ss.diff("whole", "t", common=True).verdict == "identical"


@pytest.mark.parametrize("level", ["time", "full"])
def test_forks_get_reproducible_files(c, level):
    calls = record(c, "fork", options=["--level", level])
    assert [call.stage for call in calls] == ["main", "main/work", "main/work"]
    assert sorted(path.stem.split("-p")[1] for path in Path("t").glob("*.events")) == [
        "0",
        "0.1",
        "0.2",
    ]
    assert command("verify", "t").returncode == 0


def test_errno_and_the_floating_point_state_are_untouched(c):
    assert record(c, "guest")[0].inputs.info("values").nan_count == 1


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("null", "in 'stage#0', field 'missing' was not recorded: its data is a null pointer"),
        (
            "negative",
            "field 'theta' was not recorded: it has a negative extent in its shape [2,-3]",
        ),
        ("no-extents", "it has no extents"),
        ("huge", "over the limit of 1 TiB"),
        ("no-field", "a stagescope_field is a null pointer"),
        ("flag", "a flag that this release does not know"),
        ("no-name", "its name is empty or a null pointer"),
        ("twice", "stage 'stage#0' was ended twice"),
        ("unknown", "was ended twice"),
        ("late", "stage 'stage#0' was given a field after it had ended"),
        ("deep", "over the limit of 256 nested stages"),
        ("open", "never captured"),
    ],
)
def test_a_mistake_in_the_marks_is_named_and_is_never_a_pass(c, how, message):
    done = command("run", "-o", "t", "--", c, how)
    assert done.returncode == 2
    assert message in done.stderr
    compared = command("diff", "t", "t")
    assert compared.returncode == 1
    assert message in compared.stdout
    assert subprocess.run([c, how], capture_output=True).stderr == b""


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("overrun", "more cells than its container"),
        ("pointer", "needs extents"),
        ("grows", "changed size"),
    ],
)
def test_mistakes_that_only_cpp_can_see(cpp, how, message):
    done = command("run", "-o", "t", "--", cpp, how)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_failed_write_is_said_once_and_the_program_carries_on(cpp):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    done = command("run", "-o", "t", "--", cpp, "blocks", preexec_fn=limit_files)
    assert (done.returncode, done.stdout.count("step"), done.stderr.count("cannot write")) == (
        2,
        3,
        1,
    )
    assert command("verify", "t").stdout.startswith("cut short")


def test_variables_record_without_run_and_never_replace_a_trace(c):
    def run(**variables):
        env = {**os.environ, "STAGESCOPE_TRACE": "t", **variables}
        return subprocess.run([c, "steps"], env=env, capture_output=True, text=True, check=True)

    assert "nearest: 'step'" in run(STAGESCOPE_STOP_AFTER="stpe#1").stderr
    assert "exists already" in run(STAGESCOPE_CALLS="0").stderr
    assert "it takes off, time" in run(STAGESCOPE_LEVEL="most", STAGESCOPE_OVERWRITE="1").stderr
    assert len(ss.open("t").calls) == 6
    run(STAGESCOPE_CALLS="0", STAGESCOPE_OVERWRITE="1")
    assert len(ss.open("t").calls) == 2


def test_the_library_exports_only_its_c_interface_and_needs_little():
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", LIBRARY], text=True).split()
    assert symbols
    assert all(symbol.startswith("stagescope_") for symbol in symbols)
    needed = subprocess.check_output(["readelf", "-d", LIBRARY], text=True)
    assert not any(name in needed for name in ("hwy", "stdc++", "fmt"))
