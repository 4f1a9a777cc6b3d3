"""What a recording holds when its program dies, its disk fails, or it has company."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, command, on_own_disk, wait_until

import stagescope as ss

THREADS = 32


@pytest.fixture(scope="module")
def program(build):
    return build("faults.c", "-O1", "-pthread")


def completed():
    return int.from_bytes(Path("completed").read_bytes(), "little")


def ended_steps(path):
    """The steps that the trace holds as ended, after checking their values."""
    trace = ss.open(path)
    calls = [call for call in trace.calls if "step" in call.meta and call.status == "ended"]
    for call in calls if trace.level != "time" else []:
        step = call.meta["step"]
        u = step + np.arange(20000.0 if step % 8 == 7 else 10.0)
        assert (call.inputs.info("u").max, call.outputs.info("u").max) == (u[-1], 2 * u[-1])
        if trace.level == "full":
            assert np.array_equal(call.inputs["u"], u)
            assert np.array_equal(call.outputs["u"], 2 * u)
    return [call.meta["step"] for call in calls]


def killed(program, seconds, **variables):
    shutil.rmtree("t", ignore_errors=True)
    Path("completed").write_bytes(b"")
    env = {**os.environ, "STAGESCOPE_TRACE": "t", **variables}
    with subprocess.Popen([program, "alone", "1000000000"], env=env) as process:
        wait_until(lambda: any(Path().glob("t/*.events")))
        time.sleep(seconds)
        process.kill()


def test_a_killed_run_holds_every_completed_call(program):
    kinds = [{}, {}, {"STAGESCOPE_COMPRESS": "1"}, {"STAGESCOPE_LEVEL": "summary"}]
    counts = []
    for trial, seconds in enumerate(np.random.default_rng(0).uniform(0, 0.004, 200)):
        killed(program, seconds, **kinds[trial % len(kinds)])
        steps = ended_steps("t")
        assert steps == list(range(len(steps)))
        assert len(steps) - completed() in (0, 1)
        assert command("verify", "t").stdout.startswith("cut short")
        counts.append(len(steps))
    assert len(set(counts)) > 5


def test_a_killed_run_that_only_times_holds_its_earlier_calls(program):
    for seconds in np.random.default_rng(0).uniform(0, 0.03, 10):
        killed(program, seconds, STAGESCOPE_LEVEL="time")
        steps = ended_steps("t")
        assert steps == list(range(len(steps)))
        assert command("verify", "t").stdout.startswith("cut short")


def test_a_segfault_leaves_the_call_that_it_was_in(program):
    done = command("run", "-o", "t", "--", program, "segfault", 5)
    assert done.returncode == 128 + signal.SIGSEGV
    assert ended_steps("t") == [0, 1, 2, 3]
    last = ss.open("t").calls[-1]
    assert (last.inputs["u"][0], list(last.outputs)) == (4, [])
    assert "it ends inside step#4" in command("verify", "t").stdout
    assert command("diff", "t", "t").returncode == 1


@pytest.mark.parametrize(("level", "kilobytes"), [("full", 4), ("full", 900), ("summary", 16)])
def test_a_full_disk_is_said_once_and_the_program_carries_on(program, level, kilobytes):
    script = f'"$0" run -o disk/t --level {level} -- "$1" alone 500'
    done = on_own_disk(f"size={kilobytes}k", script, COMMAND, program)
    assert (done.returncode, done.stderr.count("No space left"), completed()) == (2, 1, 500)
    steps = ended_steps("kept/t")
    assert steps == list(range(len(steps)))
    assert len(steps) > 10 or kilobytes == 4
    assert command("verify", "kept/t").stdout.startswith("cut short")


@pytest.mark.parametrize("target", ["t", "a.npz", "a.safetensors", "a.nc", "archive:a"])
def test_a_conversion_that_fills_the_disk_leaves_nothing_that_looks_whole(program, target):
    command("run", "-o", "t", "--", program, "alone", 40)
    done = on_own_disk("size=400k", f'"$0" convert t disk/{target}', COMMAND)
    assert (done.returncode, "disk/" in done.stderr) == (2, True)
    assert command("verify", f"kept/{target}").returncode != 0


def test_a_read_only_directory_is_named_and_the_program_is_unharmed(program):
    done = on_own_disk("ro", '"$0" run -o disk/t -- "$1" alone 3', COMMAND, program)
    assert (done.returncode, "'disk/t': Read-only" in done.stderr) == (2, True)
    assert not Path("completed").exists()
    done = on_own_disk("ro", 'STAGESCOPE_TRACE=disk "$0" alone 3', program)
    assert (done.returncode, done.stderr.count("Read-only"), completed()) == (0, 1, 3)


def test_a_trace_is_read_where_nothing_can_be_written(program):
    script = """"$0" run -o disk/t -- "$1" alone 3; mount -o remount,ro disk
        (cd disk && "$0" verify t && "$0" diff t t && "$0" nan t && "$0" profile t)"""
    assert on_own_disk("rw", script, COMMAND, program).returncode == 0


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
@pytest.mark.parametrize("order", ['"$0" alone 3; {wait}', '{wait}; "$0" alone 3'])
def test_a_run_never_takes_the_trace_of_another_for_its_own(program, options, order):
    script = order.format(wait="touch waiting; read line")
    words = [COMMAND, "run", "-o", "t", *options, "--", "sh", "-c", f"{script}; true", program]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as first:
        wait_until(Path("waiting").exists)
        second = command("run", "-o", "t", *options, "--", program, "alone", 5)
        first.communicate("\n")
    assert sorted([first.returncode, second.returncode]) == [0, 2]
    assert ended_steps("t") == list(range(3 if first.returncode == 0 else 5))


def test_runs_that_start_together_are_never_mixed(program):
    for trial in range(20):
        runs = [
            subprocess.Popen(
                [COMMAND, "run", "-o", f"t{trial}", "--", program, "alone", str(steps)],
                stderr=subprocess.DEVNULL,
            )
            for steps in (3, 5)
        ]
        winners = [steps for steps, run in zip((3, 5), runs, strict=True) if run.wait() == 0]
        assert len(winners) <= 1
        for steps in winners:
            assert ended_steps(f"t{trial}") == list(range(steps))


@pytest.mark.parametrize("level", ["time", "summary", "full"])
@pytest.mark.parametrize(("how", "children"), [("threads", 0), ("forks", THREADS)])
def test_no_call_is_lost_among_threads_and_forks(program, level, how, children):
    # A fork is most at risk while the threads are at their first marks, so there are many starts.
    for steps in [1] * 15 + [16]:
        done = command("run", "-o", "t", "--overwrite", "--level", level, "--", program, how, steps)
        assert (done.returncode, done.stderr) == (0, "")
    assert sorted(ended_steps("t")) == list(range(THREADS * 16 + children))
    assert command("verify", "t").returncode == 0
