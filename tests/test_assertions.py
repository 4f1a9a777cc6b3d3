"""STAGESCOPE_ASSERT, STAGESCOPE_PRINT and the state of a stage."""

import subprocess

import pytest
from debugging import debug, needs_gdb
from helpers import command, diff_json, python


@pytest.fixture(scope="module")
def program(build):
    return build("asserting.cpp", "-DNDEBUG")


def test_printing_goes_to_stderr_and_the_trace(program):
    done = command("run", "-o", "t", "--", program, 1)
    assert (done.returncode, done.stdout) == (0, "ended\n")
    shown = command("show", "t", "solve").stdout
    for text in (done.stderr, shown):
        assert "asserting.cpp:20" in text
        assert "so far, std::min(count, 3L) = 1, name = " in text
        assert "= (1, 2)" in text
    assert "block = (8, 4, 1)" in shown
    assert "residual = 0.1" in shown


def test_an_assertion_aborts_with_its_values_even_unrecorded(program):
    done = subprocess.run([program, "2"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (-6, "")
    assert "an assertion has failed: i % 2 == 0" in done.stderr
    assert "i = 1, block = (8, 4, 1)" in done.stderr


def test_many_failures_are_counted_and_not_all_printed(program):
    done = command("run", "-o", "t", "--on-failure", "continue", "--", program, 20000)
    assert (done.returncode, done.stdout) == (1, "ended\n")
    assert done.stderr.count("an assertion has failed") == 20
    assert "an assertion has failed" in command("show", "t").stdout
    assert diff_json("t", "t")["verdict"] == "incomplete"


@needs_gdb
@pytest.mark.parametrize("stop", [(), ("--at", "solve", "--exit")])
def test_a_batch_in_gdb_fails_though_the_program_goes_on(program, stop):
    env = {"STAGESCOPE_ON_FAILURE": "continue"}
    assert debug(*stop, "--", program, 1, env=env).returncode == 0
    done = debug(*stop, "--", program, 4, env=env)
    assert done.returncode == 1
    assert ("stopped at the exit" if stop else "went on after a failed check") in done.stdout


def test_state_from_python():
    source = """
        with ss.stage("solve") as s:
            s.state(padded=True, block=(8, 4))
        """
    command("run", "-o", "t", "--level", "time", "--", *python(source))
    assert "block = (8, 4)" in command("show", "t", "solve").stdout
