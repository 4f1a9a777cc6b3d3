import threading

import numpy as np
import pytest
from helpers import call, command, noise, places, python

import stagescope as ss


def steps(numbers, bad=None, meta=lambda i: {"step": i}):
    def program():
        for i in numbers:
            with ss.stage("step", **meta(i)):
                u = noise(6, seed=i)
                call("flux", {"u": u}, {"f": 2 * u + (i == bad), "g": 3 * u})
                call("source", {"u": u}, {"s": u * u})

    return program


def test_threads_without_meta_values_are_not_judged(trace):
    def program():
        call("init", {}, {"x": [1.0]})
        for i in range(3):
            thread = threading.Thread(target=call, args=("work", {}, {"x": [float(i)]}))
            thread.start()
            thread.join()

    result = ss.diff(trace(program), trace(program))
    assert (result.verdict, result.compared) == ("incomplete", 1)
    assert "several threads" in result.gaps[0].message


def test_calls_on_threads_are_named_by_meta_values(trace):
    def program(k):
        for i in range(3):
            thread = threading.Thread(
                target=call, args=("work", {}, {"x": [i + k * (i == 1)]}, {"block": i})
            )
            thread.start()
            thread.join()

    run = trace(lambda: program(1.0))
    first = ss.diff(trace(lambda: program(0.0)), run).first
    assert first.selector == "work@block=1"
    assert ss.open(run).call(first.selector).outputs["x"] == 2


@pytest.mark.parametrize(
    "options",
    [{"stage": "flux"}, {"stage": "!source"}, {"field": ["f", "u"]}, {"calls": range(1, 5, 2)}],
)
def test_what_a_recording_filter_left_out_passes_only_on_request(trace, options):
    whole, part = trace(steps(range(5))), trace(steps(range(5)), **options)
    for sides in ((whole, part), (part, whole)):
        assert ss.diff(*sides).verdict == "incomplete"
        assert ss.diff(*sides, **options).verdict == "identical"
        assert ss.diff(*sides, common=True).verdict == "identical"
    assert places(ss.diff(whole, trace(steps(range(5), bad=3), **options))) == [
        ("step/flux", 3, "output", "f")
    ]


def test_a_filter_does_not_excuse_a_call_that_it_keeps(trace):
    assert (
        ss.diff(trace(steps(range(5))), trace(steps(range(4)), stage="flux")).verdict
        == "incomplete"
    )


def test_a_filter_that_leaves_nothing_is_refused(trace):
    traces = trace(steps(range(5))), trace(steps(range(5), bad=3))
    for empty, message in (
        ({"stage": "flx"}, "nearest: 'step/flux'"),
        ({"rank": 1}, "nothing to compare"),
    ):
        with pytest.raises(ss.Error, match=message):
            ss.diff(*traces, **empty)


def test_a_call_that_failed_on_one_side(trace):
    def program(fail):
        call("init", {}, {"x": [1.0]})
        try:
            with ss.stage("solve") as s:
                s.output("y", np.ones(2))
                if fail:
                    raise KeyError
        except KeyError:
            pass

    result = ss.diff(trace(lambda: program(False)), trace(lambda: program(True)))
    assert (result.verdict, places(result)) == ("incomplete", [("solve", 0, None, None)])


def test_ranks_pair_with_each_other():
    program = python("""
        with ss.stage("solve") as s:
            s.output("x", np.ones(3) * (os.environ["PMI_RANK"] == sys.argv[1]))
    """)
    for name, ranks, odd in (("a", "012", "9"), ("b", "012", "1"), ("c", "02", "9")):
        for rank in ranks:
            job = {"PMI_RANK": rank, "PMI_SIZE": "3", "PMI_KVSNAME": name}
            assert command("run", "-o", name, "--", *program, odd, env=job).returncode == 0
    assert [(f.rank, f.selector) for f in ss.diff("a", "b").findings] == [(1, "solve#0@rank=1")]
    assert ss.diff("a", "b", rank="0,2").verdict == "identical"
    assert (ss.diff("a", "c").verdict, ss.diff("a", "c").first.rank) == ("incomplete", 1)


def test_a_forgotten_end_is_named_as_the_cause_of_missing_calls():
    for name, ending in (("good", "first.__exit__(None, None, None)"), ("bad", "")):
        script = python(f"""
            first = ss.stage("first").__enter__()
            first.input("x", np.ones(3))
            {ending}
            with ss.stage("second") as s:
                s.input("x", np.ones(3))
            import ctypes
            ctypes.CDLL(None).exit(0)
        """)
        command("run", "-o", name, "--", *script)
    assert "in 'bad', first#0 never ended" in command("diff", "good", "bad").stdout


def test_common_is_suggested_only_for_calls_without_fields(trace):
    work = [("work", {}, {"y": [1.0]})]
    assert "--common" in str(ss.diff(trace([("build", {}, {}), *work]), trace(work)))
    assert "--common" not in str(ss.diff(trace([("more", {}, {"z": [1.0]}), *work]), trace(work)))
