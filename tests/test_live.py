"""--jitter, --against and --isolate."""

from pathlib import Path

import numpy as np
import pytest
from helpers import Marked, call, command, noise, nudged, places, python, single
from ml_dtypes import bfloat16

import stagescope as ss


def steps_apart(a, b):
    integers = f"i{a.real.itemsize}"
    return abs(a.ravel().view(integers).astype(object) - b.ravel().view(integers))


class TestJitter:
    @pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32, np.float64, np.complex64])
    def test_values_move_by_one_ulp_after_they_are_saved(self, trace, dtype):
        original = (noise(500) / 9).astype(dtype) + (0.3j if dtype == np.complex64 else 0)
        x = original.copy()
        saved = ss.open(trace(single(x), jitter=1)).calls[0].outputs["x"]
        assert np.array_equal(saved, original)
        assert (steps_apart(x, original) == 1).all()
        assert 150 < np.sum(x.real > original.real) < 350

    def test_what_is_left_alone(self, trace):
        fixed = np.array([0, -0.0, 3, -1e300, np.inf, np.nan, -99.9])
        x, integers, read = fixed.copy(), np.arange(5), noise(5)
        trace([("stage", {"read": read}, {"x": Marked(x, fill=-99.9), "n": integers})], jitter=1)
        assert x.tobytes() == fixed.tobytes()
        assert np.array_equal(integers, np.arange(5))
        assert np.array_equal(read, noise(5))

    def test_copies_stay_equal_and_seeds_differ(self, trace):
        a, b, c = noise(6, 8), np.asfortranarray(noise(6, 8)), noise(6, 8)
        trace([("one", {}, {"a": a}), ("two", {}, {"b": b})], jitter=5)
        trace(single(c), jitter=6)
        assert np.array_equal(a, b)
        assert not np.array_equal(a, c)

    def test_once_however_stages_nest(self, trace):
        x = noise(4, 50)

        def program():
            with ss.stage("outer") as outer, ss.stage("middle") as middle:
                outer.output("x", x)
                middle.output("x", x)
                call("block", {}, {"row": x[1]})

        trace(program, jitter=1)
        assert (steps_apart(x, noise(4, 50)) == 1).all()


def chain(bugs=(), dtype=np.float64, order="C"):
    def program():
        x = np.asarray(noise(5, 7).astype(dtype), order=order)
        for number in range(1, 7):
            with ss.stage(f"stage{number}") as s:
                s.inout("x", x)
                x[:] = np.cos(x) + (0.5 if number in bugs else 0)
        program.result = x

    return program


@pytest.mark.parametrize(("dtype", "order"), [(np.float64, "C"), (np.float32, "F")])
def test_one_isolated_run_names_every_faulty_stage(trace, dtype, order):
    good, bad = chain(), chain((2, 5), dtype, order)
    reference = trace(good)
    assert [f.stage for f in ss.diff(reference, trace(bad)).findings] == ["stage2"]
    with (
        pytest.raises(ss.Error, match="does not agree"),
        ss.record("t", against=reference, isolate=True),
    ):
        bad()
    assert [f.stage for f in ss.diff(reference, "t").findings] == ["stage2", "stage5"]
    assert np.array_equal(bad.result, good.result.astype(dtype))


def amplifier(nudge):
    def program():
        x = 1 + 2.0**-52 * np.arange(1, 4)
        x = np.nextafter(x, 2) if nudge else x
        call("make", {}, {"x": x})
        call("amplify", {"x": x}, {"y": (x - 1) * 1e15})

    return program


def test_a_stage_that_amplifies_is_no_finding(trace):
    reference, run = trace(amplifier(False)), trace(amplifier(True))
    assert ss.diff(reference, run, noise=trace(amplifier(False), jitter=1)).findings == []
    assert ss.diff(reference, trace(amplifier(True), against=reference, isolate=True))


def test_measured_noise_tells_a_large_gain_from_a_bug(trace):
    def program(x, bug=1):
        call("make", {}, {"x": x})
        call("amplify", {"x": x}, {"y": np.sin(1e7 * x) * bug})

    reference, twin = trace(lambda: program(noise(99))), trace(lambda: program(noise(99)), jitter=3)
    harmless = trace(lambda: program(nudged(noise(99))))
    assert ss.diff(reference, harmless).verdict == "suspect"
    assert "amplifies noise" in ss.diff(reference, harmless, noise=twin).notes[0]
    assert ss.diff(reference, harmless, noise=twin).verdict == "equivalent"
    buggy = trace(lambda: program(nudged(noise(99)), 1.00001))
    assert ss.diff(reference, buggy, noise=twin).verdict == "wrong"
    # A twin of the faulty run must not pass its error off as noise.
    assert not ss.diff(reference, buggy, noise=trace(lambda: program(noise(99), 1.00001), jitter=3))


def judged_as_check_does(trace, stage, port, make):
    """Isolates `port` against `stage`, both of which map the array from `make` to an output."""

    def program(function):
        x = make()
        call("make", {}, {"x": x})
        call("stage", {"x": x}, {"y": np.asarray(function(x))})

    reference = trace(lambda: program(stage))
    twin = trace(lambda: program(stage), against=reference, isolate=True, jitter=1)
    return ss.diff(reference, trace(lambda: program(port)), noise=twin)


def test_jumps_at_a_threshold_excuse_no_bug(trace):
    def verdict(port):
        clipped = lambda: np.maximum(abs(noise(400)) / 3, 0.1)  # noqa: E731
        return judged_as_check_does(trace, lambda k: np.where(k > 0.1, k, 0), port, clipped).verdict

    assert verdict(lambda k: 1.05 * np.where(k > 0.1, k, 0)) == "wrong"
    assert verdict(lambda k: np.where(k >= 0.1, k, 0)) in ("wrong", "incomplete")
    lattice = lambda: 0.1 * np.arange(200)  # noqa: E731
    cells = judged_as_check_does(
        trace, lambda p: (p / 0.1).astype(int), lambda p: (p / 0.1).astype(int) + 1, lattice
    )
    assert (cells.verdict, cells.first.causes) == ("wrong", ["offset"])


def test_a_reference_of_zeros_at_a_threshold_is_not_excused(trace):
    def make():
        return np.repeat([0.1, 0.2, 0.3, 0.4, 0.6, 0.7], 9)

    assert not judged_as_check_does(trace, lambda k: k * (k != make()), lambda k: k, make)


def test_a_quantity_that_should_be_zero(trace):
    def centred():
        return noise(100) - noise(100).mean()

    assert (
        judged_as_check_does(trace, np.sum, lambda x: np.cumsum(x)[-1], centred).verdict
        == "equivalent"
    )
    assert not judged_as_check_does(trace, np.sum, lambda x: x[1:].sum(), centred)


def test_a_float32_loss_recorded_as_a_python_number(trace):
    def result(port):
        return judged_as_check_does(
            trace, lambda x: float(np.sum(x * x)), port, lambda: noise(999, dtype=np.float32)
        )

    assert result(lambda x: float(np.cumsum(x * x)[-1])).verdict == "equivalent"
    assert not result(lambda x: float(np.sum(x * x) * 1.01))


def test_isolating_a_copy_is_noted(trace):
    def program(x):
        call("make", {}, {"x": x.copy()})
        call("use", {"x": x}, {})

    reference = trace(lambda: program(noise(9)))
    isolated = trace(lambda: program(nudged(noise(9), 9)), against=reference, isolate=True)
    assert "isolation did not reach" in ss.diff(reference, isolated).notes[0]


def test_a_noise_trace_must_hold_values(trace):
    reference = trace(single([1.5]))
    for useless in (trace(single([1.5]), level="summary"), trace([("other", {}, {"x": [1.5]})])):
        with pytest.raises(ss.Error, match="--jitter 1 and --level full"):
            ss.diff(reference, reference, noise=useless)


def test_a_branch_that_flips_on_noise_is_no_bug(trace):
    def program(scores, choose=np.argmax):
        scores = np.array(scores)
        call("score", {}, {"scores": scores})
        call("pick", {"scores": scores}, {"best": np.array([choose(scores)])})

    close = np.nextafter(1, 2)
    reference = trace(lambda: program([1, close]))
    flipped = ss.diff(reference, trace(lambda: program([close, 1])))
    assert (flipped.verdict, flipped.findings) == ("incomplete", [])
    assert "flipped on noise" in str(flipped)
    assert ss.diff(reference, trace(lambda: program([close, 1]), against=reference, isolate=True))
    clear = trace(lambda: program([1.0, 2]))
    for scores in ([1.0, 2], [close, 2]):
        result = ss.diff(clear, trace(lambda s=scores: program(s, np.argmin)))
        assert places(result) == [("pick", 0, "output", "best")]


def test_a_stage_that_is_not_reproducible_is_named(trace):
    x = noise(20)
    result = ss.diff(*(trace([("sum", {"x": x}, {"y": y})]) for y in (x, nudged(x))))
    assert result.verdict == "equivalent"
    assert result.notes[0].startswith("not reproducible")
    assert result.notes[0].endswith("output y of sum#0")


def test_a_buffer_that_cannot_be_written_is_reported(trace, capfd):
    frozen = noise(4)
    frozen.flags.writeable = False
    calls = [("stage", {}, {"frozen": frozen})] * 2
    reference = trace(calls)
    isolated = trace(calls, against=reference, isolate=True)
    assert capfd.readouterr().err.count("stagescope: output 'frozen' of 'stage' cannot be") == 1
    assert "was not isolated" in ss.diff(reference, isolated).notes[0]


class TestAgainst:
    @pytest.fixture
    def model(self):
        program = python("""
            for step in range(int(sys.argv[1])):
                print(step)
                for name in ("a", "b"):
                    with ss.stage(name, step=step) as s:
                        s.input("u", np.linspace(0, step, 9))
                        s.output("v", np.linspace(1, step, 9) + (f"{name}{step}" in sys.argv))
        """)
        command("run", "-o", "reference", "--", *program, 5)
        return program

    def run(self, *arguments):
        return command("run", "-o", "t", "--level", "summary", "--against", "reference", *arguments)

    def test_agreement(self, model):
        done = self.run("--", *model, 5)
        assert (done.returncode, "identical  20 fields in 10 calls" in done.stderr) == (0, True)

    def test_a_noise_run_says_that_it_was_not_judged(self, model):
        done = self.run("--isolate", "--jitter", "1", "--", *model, 5, "b2")
        assert (done.returncode, "not judged" in done.stderr) == (0, True)

    def test_it_stops_at_the_first_finding(self, model):
        done = self.run("--", *model, 5, "b2", "a4")
        assert (done.returncode, done.stdout.split()) == (1, ["0", "1", "2"])
        assert "suspect  b#2 (step=2)  output v  program.py:" in done.stderr
        assert "cause: every value is the reference's plus 1" in done.stderr
        assert command("verify", "t").returncode == 0

    def test_keep_going_lists_all(self, model):
        done = self.run("--keep-going", "--", *model, 5, "b2", "a4")
        assert (done.returncode, len(done.stdout.split())) == (1, 5)
        assert "suspect  a#4" in done.stderr

    @pytest.mark.parametrize(
        ("steps", "message"),
        [(4, "a#4 (step=4) is only in the reference"), (6, "is only in the run")],
    )
    def test_missing_and_extra_calls_are_not_a_pass(self, model, steps, message):
        done = self.run("--", *model, steps)
        assert (done.returncode, message in done.stderr) == (1, True)

    def test_filters_and_stop_after_are_not_missing(self, model):
        assert self.run("--stage", "b", "--stop-after", "b#3", "--", *model, 5).returncode == 0

    def test_a_call_missing_before_a_stop_is_missing(self, model):
        Path(model[1]).write_text(Path(model[1]).read_text().replace("range(int", "range(1, int"))
        done = self.run("--stop-after", "b@step=3", "--", *model, 5)
        assert (done.returncode, "a#0 (step=0) is only in the reference" in done.stderr) == (
            1,
            True,
        )

    def test_a_task_missing_from_every_forked_worker(self):
        program = python("""
            for task in range(int(sys.argv[1])):
                if os.fork() == 0:
                    with ss.stage("task", task=task) as s:
                        s.output("x", np.full(3, task + 0.5))
                    os._exit(0)
                os.wait()
        """)
        command("run", "-o", "reference", "--", *program, 3)
        assert self.run("--", *program, 3).returncode == 0
        done = self.run("--overwrite", "--", *program, 2)
        assert (done.returncode, "task@task=2 is only in the reference" in done.stderr) == (1, True)

    def test_nothing_in_common_is_not_a_pass(self, model):
        other = python("with ss.stage('c') as s: s.output('w', np.ones(2))", "other.py")
        done = self.run("--", *other)
        assert (done.returncode, "nothing to compare" in done.stderr) == (2, True)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            (["-o", "t", "--isolate"], "--against"),
            (["-o", "t", "--against", "missing"], "does not exist"),
            (["-o", "t", "--jitter", "x"], "a seed"),
            (["-o", "t", "--jitter", "1", "--against", "reference"], "would compare nothing"),
            (["-o", "reference", "--overwrite", "--against", "reference"], "the reference itself"),
        ],
    )
    def test_bad_options_are_refused_before_the_program_starts(self, model, options, message):
        done = command("run", *options, "--", *model, 5)
        assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True)
        assert ss.open("reference").whole


def test_isolation_on_openmp_threads(build):
    program = build("marks.cpp", "-O3", "-ffast-math", "-fopenmp")
    command("run", "-o", "reference", "--", program, "blocks")
    done = command("run", "-o", "t", "--against", "reference", "--isolate", "--", program, "blocks")
    assert (done.returncode, "identical  96 fields" in done.stderr) == (0, True)
