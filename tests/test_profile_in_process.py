"""Times that the running program reads, and the quick path of level `time`."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest
from helpers import command, milliseconds, profile_json, python

import stagescope as ss


@pytest.fixture(scope="module")
def timed(build):
    return build("timed.cpp", "-O1", "-pthread")


def run_with_clock(source):
    """In a process of its own, since a selection lasts."""
    start = f"sys.path.append({str(Path(__file__).parent)!r})\n    from clock import Clock\n"
    subprocess.run(python(f"\n    {start}    clock = Clock()" + source), check=True)


def test_python_reads_times_at_any_moment_with_no_trace():
    run_with_clock("""
    def read(**options):
        return {k: (t.calls, t.inclusive_s, t.exclusive_s) for k, t in ss.times(**options).items()}

    clock.stage("unseen", 1)
    ss.set_profiling("!io")
    with ss.stage("node"):
        for ms in (2000, 500, 1000):
            clock.stage("task", ms, "upload", bytes=5)
        assert read() == {"node/task": (3, 3.5, 3.5)}
        clock.stage("io", 1000)
        ss.add_time("kernel", 0.25)
    task = ss.times()["node/task"]
    assert (task.first_s, task.min_s, task.max_s, task.latest_s) == (2, 0.5, 1, 1)
    assert (task.kind, task.bytes) == ("upload", 15)
    assert read(reset=True)["node"] == (1, 4.5, 0.75)
    ss.set_profiling(False)
    clock.stage("unseen", 1)
    assert (read(), ss.is_recording(), os.listdir()) == ({}, False, ["program.py"])
    """)


def test_the_selection_applies_to_a_time_trace_and_hides_no_field():
    run_with_clock("""
    for level in ("time", "full"):
        with ss.record(level, level=level), ss.stage("main"):
            for step in range(6):
                ss.set_profiling("solve" if step >= 4 else False)
                clock.stage("solve", 10)
                clock.stage("io", 1)
        ss.set_profiling(True)
    """)
    assert milliseconds(profile_json("time")) == {"main": (1, 66, 46), "main/solve": (2, 20, 20)}
    assert len(ss.open("full").calls) == 13


def test_an_observer_in_cpp(timed):
    assert subprocess.check_output([timed, "observes"], text=True).splitlines() == [
        "observed node/task 1 2 2",
        "observed node/task 1 3 3",
        "observed node 1 9 4",
        "total node 1 9 4",
        "total node/task 2 5 5",
    ]


def test_threads_lose_no_call(timed):
    assert command("run", "-o", "t", "--level", "time", "--", timed, "threads").returncode == 0
    profile = profile_json("t")
    assert profile["notes"] == []
    assert {row["stage"].removeprefix("root/"): row["calls"] for row in profile["stages"]} == {
        "root": 1,
        "worker": 4,
        "request": 120_000,
        **{f"worker/outer{x}{rest}": 60_000 for x in "AB" for rest in ("", "/inner")},
    }
    sample = [call for call in ss.open("t").calls[::97] if call.stage.endswith("B/inner")]
    assert Counter(call.meta["i"] % 2 for call in sample).keys() == {1}
    assert all(call.thread == call.parent.parent.thread for call in sample)
    assert {**sample[-1].meta, "i": 0} == {"i": 0, "half": 0.5, "word": "w", "yes": True}
    assert sample[-1].meta["i"] < 0


@pytest.mark.parametrize(
    ("how", "words", "calls"),
    [("recurses", "limit of 256 nested", 256), ("repeats-a-key", "given twice", 2)],
)
def test_mistakes_are_named_at_level_time_too(timed, how, words, calls):
    assert command("run", "-o", "t", "--level", "time", "--", timed, how).returncode == 2
    profile = profile_json("t", "--flat")
    assert words in profile["notes"][0]
    assert profile["stages"][0]["calls"] == calls


@pytest.mark.parametrize(
    "mistake", [lambda: ss.add_time("t", -1), lambda: ss.add_time("t", 1, "gpu")]
)
def test_bad_values(mistake):
    with pytest.raises(ValueError, match=r"a (time|kind) is"):
        mistake()
