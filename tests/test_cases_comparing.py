"""Small inputs that people have reported against other tools, with their right answers."""

import threading

import numpy as np
import pytest
from helpers import Marked, call, command, noise, nudged, places, python, single
from ml_dtypes import bfloat16

import stagescope as ss


@pytest.fixture
def compare(trace):
    return lambda a, b, **options: ss.diff(trace(single(a)), trace(single(b)), **options)


@pytest.mark.parametrize("options", [{}, {"rtol": 1e300, "atol": 1e300, "ulp": 1e18}])
@pytest.mark.parametrize(("a", "b"), [(1, np.nan), (np.nan, 1), (1, np.inf), (np.inf, -np.inf)])
def test_nan_or_inf_on_one_side_is_wrong_under_any_tolerance(compare, a, b, options):
    result = compare(np.array([a], float), np.array([b], float), **options)
    assert (result.verdict, result.first.causes, result.first.index) == (
        "wrong",
        ["non-finite"],
        (0,),
    )


def test_nothing_but_nan_is_not_a_pass(trace):
    nans = np.full(4, np.nan)
    for other in (nans, -nans):
        done = command("diff", trace(single(nans)), trace(single(other)))
        assert done.returncode == 2
        assert "no finite value was compared" in done.stderr


def test_a_field_of_nan_beside_others_is_noted(trace):
    calls = [("stage", {}, {"x": np.full(4, np.nan), "y": [1.0]})]
    result = ss.diff(trace(calls), trace(calls))
    assert result.verdict == "identical"
    assert result.notes == ["no finite value was compared: output x of stage#0"]


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int32, np.complex64])
def test_fill_pattern(compare, dtype):
    a, b = (Marked(np.array(x, dtype), fill=-999) for x in ([0, 0, -999, -999], [0, 0, 0, -999]))
    result = compare(a, b)
    assert (result.verdict, result.first.causes) == ("wrong", ["fill"])
    assert (result.first.index, result.first.cells, result.first.error["max_abs"]) == ((2,), 1, 0)


def test_signed_zeros(compare):
    result = compare([0.0], [-0.0])
    assert result.verdict == "equivalent"
    assert "the bits differ" in result.notes[0]


def test_outer_ring(compare):
    a = noise(6, 6)
    b = a + 1
    b[1:-1, 1:-1] = a[1:-1, 1:-1]
    declared = compare(Marked(a, halo=1), Marked(b, halo=1))
    assert declared.verdict == "equivalent"
    assert "halo differs" in declared.notes[0]
    assert compare(a, b).first.cells == 20


def test_rounding_of_zeros_is_measured_against_the_field(compare):
    assert compare([0.0, 1, 1, 0], [1.1e-16, 1, 1, 1.1e-16]).verdict == "equivalent"


def test_three_ulp(compare):
    assert compare([231.0], [231.0 + 3 * np.spacing(231.0)]).verdict == "equivalent"


def test_large_integers_are_subtracted_exactly(compare):
    result = compare(np.array([2**60 + 11]), np.array([2**60 + 1]))
    assert (result.verdict, result.first.error["max_abs"]) == ("wrong", 10)
    assert result.first.worst == [ss.Cell(index=(0,), reference=2**60 + 11, run=2**60 + 1)]
    assert "differ by 10" in str(result)


def test_transposed_values_against_transposed_storage(compare):
    a = np.array([[1.0, 2], [3, 4]])
    assert compare(a, a.T.copy()).first.cells == 2
    assert compare(a, np.asfortranarray(a)).verdict == "identical"


def test_float32_constant_in_float64_code(trace):
    x = noise(100)
    a, b = (trace([("scale", {"x": x}, {"y": x * c})]) for c in (0.01, float(np.float32(0.01))))
    assert places(ss.diff(a, b)) == [("scale", 0, "output", "y")]


@pytest.mark.parametrize("dtype", [bfloat16, np.float16])
@pytest.mark.parametrize("size", [1, 0.01])
def test_half_precision_bugs_and_honest_rounding(trace, dtype, size):
    x, w = noise(64).astype(dtype), noise(64, 64, seed=1).astype(dtype)
    exact = size * (w.astype(float) @ x.astype(float)) / 8

    def product(y):
        return trace([("product", {"x": x, "w": w}, {"y": y})])

    reference = product(exact.astype(dtype))
    assert ss.diff(reference, product(np.zeros(64, dtype))).verdict == "suspect"
    assert ss.diff(reference, product((-exact).astype(dtype))).verdict == "suspect"
    assert ss.diff(product(exact), reference).verdict == "equivalent"


@pytest.mark.parametrize("skipped", [slice(None), slice(7, 8)])
def test_skipped_small_update(trace, skipped):
    def program(skip):
        weights = 1 + noise(100, dtype=np.float32) / 100
        step = np.full(100, 1e-4, np.float32)
        step[skip] = 0
        with ss.stage("optimize") as s:
            s.inout("weights", weights)
            weights += step

    result = ss.diff(trace(lambda: program(slice(0))), trace(lambda: program(skipped)))
    assert places(result) == [("optimize", 0, "output", "weights")]
    assert result.first.cells == len(range(100)[skipped])


def test_the_child_is_blamed_and_not_its_parent(trace):
    def program(factor):
        x = noise(10)
        with ss.stage("parent") as s:
            s.input("x", x)
            call("child", {"x": x}, {"y": x * factor})
            s.output("z", x * factor + 1)

    result = ss.diff(trace(lambda: program(2)), trace(lambda: program(3)))
    assert places(result) == [("parent/child", 0, "output", "y")]


def test_blocks_on_threads_pair_by_meta_values(trace):
    def program(order):
        def work(parent, block):
            with ss.stage("column", parent=parent, block=block) as s:
                s.output("t", noise(5, seed=block))

        with ss.stage("physics") as parent:
            for block in order:
                thread = threading.Thread(target=work, args=(parent, block))
                thread.start()
                thread.join()

    result = ss.diff(trace(lambda: program([0, 1, 2, 3])), trace(lambda: program([2, 0, 3, 1])))
    assert (result.verdict, result.compared) == ("identical", 4)


def test_summaries_name_the_call_and_prove_what_they_can(trace):
    def summary(change):
        calls = [("step", {}, {"x": change(noise(50)) if i == 2 else noise(50)}) for i in range(4)]
        return trace(calls, level="summary")

    reference = summary(lambda x: x)
    for change, verdict in [
        (nudged, "incomplete"),
        (lambda x: x[::-1], "incomplete"),
        (lambda x: 2 * x, "suspect"),
        (lambda x: np.where(x > 1, np.nan, x), "wrong"),
    ]:
        result = ss.diff(reference, summary(change))
        assert (result.verdict, places(result)) == (verdict, [("step", 2, "output", "x")])
    assert ss.diff(reference, summary(lambda x: x)).verdict == "identical"


@pytest.mark.parametrize(("extra", "number"), [("limiter", 0), ("step", 3)])
def test_one_extra_call_in_the_middle(trace, extra, number):
    calls = [("step", {}, {"x": noise(5, seed=i)}) for i in range(6)]
    longer = [(name, {}, {"x": nudged(outputs["x"])}) for name, _, outputs in calls]
    longer.insert(3, (extra, {}, {"x": noise(5, seed=99)}))
    result = ss.diff(trace(calls), trace(longer))
    assert (result.verdict, result.compared) == ("incomplete", 6)
    assert places(result) == [(extra, number, None, None)]
    assert f"{extra}#{number} is only in the run" in str(result)


def test_no_field_in_common(trace):
    done = command(
        "diff", trace([("s", {}, {"theta": [1.0]})]), trace([("s", {}, {"thetta": [1.0]})])
    )
    assert done.returncode == 2
    assert "the run has 'thetta'; in the reference, nearest: 'theta'" in done.stderr


def test_crash_at_call_40():
    program = python("""
        for i in range(100):
            with ss.stage("step") as s:
                s.input("x", np.arange(3.0) + i)
                if i == int(sys.argv[1]):
                    os.abort()
                s.output("y", np.arange(3.0) * i)
    """)
    assert command("run", "-o", "a", "--", *program, -1).returncode == 0
    assert command("run", "-o", "b", "--", *program, 39).returncode == 128 + 6
    result = ss.diff("a", "b")
    assert (result.verdict, result.first.stage, result.first.call) == ("incomplete", "step", 39)
    assert "cut short inside step#39" in str(result)
    assert ss.diff("a", "b", common=True).verdict == "incomplete"
