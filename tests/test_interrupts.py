"""Ctrl-C ends each command, and leaves no process, no litter and nothing that looks finished."""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, command, commands, noise, wait_until, write_trace

import stagescope as ss


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    directory = tmp_path_factory.mktemp("traces")
    u = noise(500_000)
    for name, error in (("a", 0), ("b", 1)):
        write_trace(directory / name, [("s", {}, {"u": u + i + error}) for i in range(12)])
    command("convert", directory / "a", directory / "a.npz")
    return directory


def is_alive(group):
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, its_group = status.read_text().rpartition(")")[2].split()[:3]
            if int(its_group) == group and state != "Z":
                return True
    return False


def interrupt(words, moment):
    """Signals the whole group, as a terminal does. A full pipe keeps the command from finishing."""
    ours, theirs = os.pipe()
    os.write(theirs, bytes(fcntl.fcntl(theirs, fcntl.F_GETPIPE_SZ)))
    process = subprocess.Popen(
        [COMMAND, *map(str, words)],
        stdin=subprocess.DEVNULL,
        stdout=theirs,
        start_new_session=True,
        env={**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        moment()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) in (-signal.SIGINT, 128 + signal.SIGINT)
        wait_until(lambda: not is_alive(process.pid))
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        os.close(ours)
        os.close(theirs)


def when_there_is(pattern):
    return lambda: wait_until(lambda: any(Path().glob(pattern)))


READERS = {
    "diff": "{a} {b}",
    "nan": "{a}",
    "lineage": "{a} s#3 u",
    "profile": "{a}",
    "show": "{a} s#3 u",
    "verify": "{a}",
    "view": "{a} {b}",
    "shell": "{a} {b}",
    "devices": "",
    "doctor": "",
    "config": "--cflags",
    "completion": "bash",
}
WRITERS = ["run", "check", "baseline", "sweep", "convert"]


def test_no_command_is_left_out():
    # gdb takes Ctrl-C for itself; test_debug_stops.py has that. `wrap` becomes the compiler.
    assert sorted([*READERS, *WRITERS, "debug", "wrap"]) == sorted(commands())


@pytest.mark.parametrize("name", READERS)
def test_a_command_that_only_reads(traces, name):
    words = READERS[name].format(a=traces / "a", b=traces / "b").split()
    for seconds in (0.002, 0.02, 0.2):
        interrupt([name, *words], lambda seconds=seconds: time.sleep(seconds))
        assert os.listdir() == []


@pytest.mark.parametrize("target", ["t", "a.npz", "a.safetensors", "a.nc", "archive:a"])
def test_convert_finishes_or_leaves_nothing_that_looks_whole(traces, target):
    interrupt(["convert", traces / "a", target], when_there_is("*"))
    assert set(os.listdir()) <= {target.split(":")[0]}
    if command("verify", target).returncode == 0:
        assert np.array_equal(*(ss.open(t).calls[11].outputs["u"] for t in (target, traces / "a")))


@pytest.fixture
def endless(build):
    return f"{build('faults.c', '-O1', '-pthread')} alone 1000000000"


def test_run_keeps_what_was_recorded(endless):
    interrupt(["run", "-o", "t", "--", *endless.split()], when_there_is("t/*.data"))
    assert command("verify", "t").stdout.startswith("cut short")


def test_run_removes_its_copy_of_a_reference(traces, endless):
    words = ["run", "-o", "t", "--against", traces / "a.npz", "--keep-going", "--"]
    for moment in ("converted-*/*", "t/*.data"):
        interrupt([*words, *endless.split()], when_there_is(moment))
        assert not any(Path().glob("converted-*"))


def test_check_does_not_go_on_to_the_port(endless):
    words = ["check", "--reference", endless, "--port", "touch port", "-o", "out"]
    interrupt(words, when_there_is("out/*/*.data"))
    assert sorted(os.listdir()) == ["completed", "out"]


def test_an_interrupted_baseline_has_no_noise(endless):
    interrupt(["baseline", "-o", "out", endless], when_there_is("out/*.data"))
    assert not any(Path("out").glob("*.noise"))


def test_sweep_does_not_go_on_to_the_next_size(endless):
    script = f"touch size{{n}}; exec {endless}"
    interrupt(["sweep", "n=1,2", "--", "sh", "-c", script], when_there_is("completed"))
    assert sorted(os.listdir()) == ["completed", "size1"]
