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


def test_children_pair_inside_their_parents_after_a_missing_call(trace):
    reference, run = trace(steps(range(5))), trace(steps([0, 1, 3, 4], bad=4))
    result = ss.diff(reference, run)
    assert places(result) == [("step/flux", 3, "output", "f")]
    assert [(gap.stage, gap.call, gap.field) for gap in result.gaps] == [("step", 2, None)]


def test_a_missing_parent_without_meta_values_is_found_by_its_contents(trace):
    result = ss.diff(*(trace(steps(n, meta=lambda i: {})) for n in (range(5), [0, 1, 3, 4])))
    assert (result.verdict, places(result)) == ("incomplete", [("step", 2, None, None)])


def test_common_leaves_out_what_one_side_lacks(trace):
    reference = trace([("a", {}, {"x": [1.0], "y": [2.0]}), ("b", {}, {"x": [3.0]})])
    run = trace([("a", {}, {"x": [1.0]})])
    assert places(ss.diff(reference, run)) == [("a", 0, "output", "y"), ("b", 0, None, None)]
    assert ss.diff(reference, run, common=True).verdict == "identical"


@pytest.mark.parametrize(
    "meta",
    [
        lambda i: {"time": np.float32(0.1) * i},
        lambda i: {"time": 0.1 * i, "only_here": "yes"},
        lambda i: {},
    ],
)
def test_meta_values_that_are_rounded_or_absent_still_pair(trace, meta):
    reference = trace(steps(range(12), meta=lambda i: {"time": i / 10}))
    assert ss.diff(reference, trace(steps(range(12), meta=meta))).verdict == "identical"


def test_times_a_step_apart_do_not_pair_however_large_they_are(trace):
    a, b = (
        trace(steps(numbers, meta=lambda i: {"t": 1.7e9 + 60 * i + 0.5}))
        for numbers in (range(4), range(1, 5))
    )
    assert (ss.diff(a, b).verdict, len(ss.diff(a, b).gaps)) == ("incomplete", 2)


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


def test_filters_of_diff(trace):
    traces = trace(steps(range(5))), trace(steps(range(5), bad=3))
    for clean in ({"stage": "source"}, {"field": "g"}, {"calls": "0:3,4"}):
        assert ss.diff(*traces, **clean).verdict == "identical"
    for failing in ({"stage": "step"}, {"field": "f"}, {"calls": 3}, {"rank": 0}):
        assert ss.diff(*traces, **failing).first.call == 3
    for empty, message in (
        ({"stage": "flx"}, "nearest: 'step/flux'"),
        ({"rank": 1}, "nothing to compare"),
    ):
        with pytest.raises(ss.Error, match=message):
            ss.diff(*traces, **empty)


def test_a_filter_cannot_turn_an_inherited_error_into_a_pass(trace):
    def program(k):
        x = noise(5) * k
        return [("first", {}, {"x": x}), ("second", {"x": x}, {"y": x + 1})]

    traces = trace(program(1)), trace(program(2))
    assert places(ss.diff(*traces, field="y")) == [("second", 0, "output", "y")]
    assert places(ss.diff(*traces, stage="second")) == [("second", 0, "input", "x")]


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
