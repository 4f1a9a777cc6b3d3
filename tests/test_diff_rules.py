"""Rounding against bugs, from two plain traces."""

import numpy as np
import pytest
from helpers import Marked, call, noise, nudged, places, single

import stagescope as ss


def one_stage(trace, inputs, a, b, run_inputs=None):
    return ss.diff(
        trace([("stage", inputs, {"y": a})]), trace([("stage", run_inputs or inputs, {"y": b})])
    )


@pytest.mark.parametrize("size", [1e-300, 1e-9, 1, 1e9, 1e300])
def test_there_is_no_absolute_tolerance(trace, size):
    x = noise(200) * size
    assert one_stage(trace, {"x": x}, x, nudged(x, 4)).verdict == "equivalent"
    assert one_stage(trace, {"x": x}, x, x * (1 + 1e-9)).verdict == "suspect"
    assert one_stage(trace, {"x": x}, np.array([0, size]), np.array([1e-16 * size, size]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "bug", [np.zeros_like, np.negative, lambda y: y * 1.01, lambda y: y * (np.arange(200) != 5)]
)
def test_a_large_input_does_not_hide_a_bug_in_a_small_output(trace, dtype, bug):
    pressure = (1e5 + noise(200)).astype(dtype)
    tendency = (1e-9 * noise(200, seed=1)).astype(dtype)
    assert one_stage(trace, {"p": pressure}, tendency, bug(tendency)).verdict == "suspect"


def test_cancellation_in_a_balanced_state_is_no_alarm(trace):
    flux = 1e5 + 1e-3 * noise(300)
    result = one_stage(
        trace, {"f": flux}, np.diff(flux), np.diff(nudged(flux)), {"f": nudged(flux)}
    )
    assert result.verdict == "equivalent"
    assert "cancellation" in result.notes[0]


def test_noise_that_rivals_the_signal_is_neither_a_pass_nor_an_alarm(trace):
    flux = (1e5 + 0.02 * noise(300)).astype(np.float32)
    result = one_stage(
        trace, {"f": flux}, np.diff(flux), np.diff(nudged(flux)), {"f": nudged(flux)}
    )
    assert result.verdict == "incomplete"
    assert "cannot tell" in result.gaps[0].message


def test_a_laplacian_on_a_fine_grid(trace):
    u = np.sin(np.linspace(0, 2 * np.pi, 4001))

    def laplacian(u):
        return np.diff(u, 2) * 4000**2

    args = (trace, {"u": u}, laplacian(u))
    assert one_stage(*args, laplacian(nudged(u)), {"u": nudged(u)}).verdict == "equivalent"
    assert one_stage(*args, laplacian(u) * (1 + 1e-10)).verdict == "suspect"


def test_a_reference_of_zeros_borrows_a_scale(trace):
    x = noise(50)
    assert one_stage(trace, {"x": x}, np.zeros(50), 1e-16 * x).verdict == "equivalent"
    assert one_stage(trace, {"x": x}, np.zeros(50), 1e-9 * x).verdict == "suspect"
    assert one_stage(trace, {}, np.zeros(50), 1e-16 * x).verdict == "suspect"
    later = ("stage", {}, {"x": x})
    assert ss.diff(trace([*single(0 * x), later]), trace([*single(1e-16 * x), later]))


@pytest.mark.parametrize("sentinel", [-9999, -1e9, 1e20])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_undeclared_fill_value_does_not_set_the_scale(trace, sentinel, dtype):
    a = noise(100, dtype=dtype)
    b = a.copy()
    b[50] += 0.5
    harmless = nudged(a)
    a[:10] = b[:10] = harmless[:10] = sentinel
    assert not one_stage(trace, {}, a, b)
    assert one_stage(trace, {}, a, harmless)


def test_garbage_in_a_halo_does_not_set_the_scale(trace):
    a = np.pad(noise(300, 300), 1, constant_values=1e30)
    b = a.copy()
    b[200, 200] += 1e-6
    assert one_stage(trace, {}, Marked(a, halo=1), Marked(b, halo=1)).first.index == (200, 200)


def test_flushed_subnormals_are_noise_and_negated_ones_are_not(trace):
    tiny = np.array([1e-40, -3e-41, 0], np.float32)
    assert one_stage(trace, {}, tiny, np.zeros(3, np.float32)).verdict == "equivalent"
    assert one_stage(trace, {}, tiny, -tiny).verdict == "suspect"


def test_nan_payloads_and_equal_values_of_other_types(trace):
    payload = np.array([0x7FF8000000000001, 0x3FF0000000000000], np.uint64).view(float)
    assert one_stage(trace, {}, np.array([np.nan, 1]), payload).verdict == "equivalent"
    assert one_stage(trace, {}, np.arange(3, dtype=np.int8), np.arange(3.0)).verdict == "equivalent"
    assert one_stage(trace, {}, np.array([-1]), np.array([2**64 - 1], np.uint64)).verdict == "wrong"


def test_unequal_shapes(trace):
    result = one_stage(trace, {}, np.zeros((2, 3)), np.zeros((3, 2)))
    assert (result.verdict, result.first.causes, result.first.index) == ("wrong", ["shape"], None)


def test_each_side_may_have_its_own_fill_value(trace):
    a = Marked([1.0, -999], fill=-999)
    assert one_stage(trace, {}, a, Marked([1.0, np.nan], fill=np.nan)).verdict == "equivalent"
    assert one_stage(trace, {}, a, Marked([1.0, 1e20], fill=1e20)).verdict == "equivalent"


def test_a_slice_of_a_packed_array_keeps_the_scale_of_the_whole(trace):
    def program(error, bug=0):
        packed = np.concatenate([noise(100), 1e-9 * noise(20, seed=1)])
        packed[110] += error
        call("update", {}, {"packed": packed})
        call("use", {"bias": packed[100:] + bug}, {"y": packed[:20] + packed[100:]})

    reference = trace(lambda: program(0))
    assert ss.diff(reference, trace(lambda: program(1e-14))).verdict == "equivalent"
    assert places(ss.diff(reference, trace(lambda: program(1e-14, 1e-12)))) == [
        ("use", 0, "input", "bias")
    ]


@pytest.mark.parametrize("factor", [0, -1, 0.5])
def test_a_small_update_into_a_second_buffer(trace, factor):
    u = (288 + noise(200)).astype(np.float32)
    tendency = np.full(200, 0.02, np.float32)
    assert (
        one_stage(trace, {"u": u, "t": tendency}, u + tendency, u + factor * tendency).verdict
        == "suspect"
    )


def test_a_bias_too_small_for_any_one_call_is_not_a_pass(trace):
    def decay(factor):
        u = (2 + noise(50) / 9).astype(np.float32)
        for _ in range(300):
            call("decay", {"u": u}, {"u": (u := u * np.float32(factor))})

    result = ss.diff(trace(lambda: decay(0.99)), trace(lambda: decay(0.99001)))
    assert result.verdict == "incomplete"
    assert "stagescope check" in str(result)


def test_an_unrelated_large_input_excuses_nothing(trace):
    q = (1e-3 * noise(200)).astype(np.float32)
    inputs = {"q": q, "p": (1e5 + noise(200, seed=1)).astype(np.float32)}
    assert not one_stage(trace, inputs, q, q + np.roll(q, 1) / 100)
    assert not one_stage(trace, inputs, 0 * q, abs(q) * 10)


@pytest.mark.parametrize("error", [1e-4, 1e-6])
def test_an_ulp_in_a_coarser_input_hides_nothing_in_a_finer_output(trace, error):
    x, mask = noise(200), noise(200, seed=1, dtype=np.float32)
    run = x * (1 + error * noise(200, seed=2))
    assert not one_stage(trace, {"mask": mask}, x, run, {"mask": nudged(mask)})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_errors_that_each_pass_cannot_compound(trace, dtype):
    def chain(growth):
        x = 2 + noise(200, dtype=dtype) / 9
        for step in range(12):
            error = growth * np.finfo(dtype).eps * 30.0**step * noise(200, seed=step + 1)
            call("step", {"x": x}, {"x": (x := (x + np.clip(error, -0.02, 0.02)).astype(dtype))})

    assert not ss.diff(trace(lambda: chain(0)), trace(lambda: chain(1)))


def test_a_field_that_is_only_the_remainder_of_a_cancellation(trace):
    a, b, c = (0.5 + abs(noise(400, seed=n)) / 9 for n in range(3))
    zero, other_zero = ((a + b) + c) - (a + (b + c)), ((a + c) + b) - (a + (b + c))
    assert one_stage(trace, {"a": a, "b": b, "c": c}, zero, other_zero).verdict == "incomplete"


def test_the_order_of_a_long_sum(trace):
    x = np.full(1_000_000, 0.1)
    assert one_stage(trace, {"x": x}, x.sum(), x.cumsum()[-1]).verdict == "incomplete"
    y = abs(noise(1_000_000))
    assert one_stage(trace, {"x": y}, y.sum(), y.cumsum()[-1]).verdict == "equivalent"
    assert one_stage(trace, {"x": x}, x.sum(), x[1:].sum()).verdict == "suspect"


def test_a_mask_that_was_added_does_not_set_the_scale(trace):
    scores, mask = noise(100, dtype=np.float32) / 9, np.float32(-1e4) * (np.arange(100) < 40)
    assert not one_stage(trace, {}, scores + mask, 8 * scores + mask)
    assert one_stage(trace, {}, scores + mask, nudged(scores + mask))


def test_a_halo_that_leaves_no_interior_is_not_a_pass(trace):
    a, b = ([("s", {"x": [1.0]}, {"y": Marked(k * noise(4), halo=2)})] for k in (1, 2))
    assert ss.diff(trace(a), trace(b)).verdict == "incomplete"


def test_a_zeroed_half_precision_output_is_not_excused_by_larger_calls(trace):
    def program(last):
        x, y = noise(64, dtype=np.float16), noise(64, seed=1, dtype=np.float16)
        return [("stage", {"x": x}, {"y": y}), ("stage", {"x": x}, {"y": y * np.float16(last)})]

    assert ss.diff(trace(program(0.002)), trace(program(0))).verdict == "suspect"


def test_chaos_ends_unjudged_and_never_as_an_alarm(trace):
    def logistic(x):
        for _ in range(120):
            call("step", {"x": x}, {"x": (x := 3.9 * x * (1 - x))})

    start = np.linspace(0.1, 0.8, 40)
    result = ss.diff(trace(lambda: logistic(start)), trace(lambda: logistic(nudged(start))))
    assert result.verdict == "incomplete"


class TestLineage:
    def test_heirs_are_not_findings_through_copies_renames_and_views(self, trace):
        def program(error):
            a = noise(8, 8)
            call("make", {}, {"a": a})
            b = a * 2 + error
            call("double", {"a": a}, {"b": b})
            call("copy", {"renamed": b.copy()}, {"c": b + 1})
            call("view", {"row": b[3]}, {"d": b[3] * 2})

        result = ss.diff(trace(lambda: program(0)), trace(lambda: program(1e-3)))
        assert places(result) == [("double", 0, "output", "b")]
        assert "2 later calls inherit it" in str(result)

    def test_independent_bugs_are_both_found(self, trace):
        def program(k):
            x = noise(9)
            return [("one", {"x": x}, {"a": x * k}), ("two", {"x": x}, {"b": x + k})]

        assert [f.stage for f in ss.diff(trace(program(2)), trace(program(3))).findings] == [
            "one",
            "two",
        ]

    @pytest.mark.parametrize("zeroed_in_reference", [True, False])
    def test_code_between_stages_is_blamed(self, trace, zeroed_in_reference):
        def program(zero):
            call("other", {}, {"mask": np.zeros(9)})
            total = noise(9)
            call("write", {}, {"total": total})
            if zero:
                total[:] = 0
            call("read", {"total": total}, {"y": total + 1})

        result = ss.diff(
            trace(lambda: program(zeroed_in_reference)),
            trace(lambda: program(not zeroed_in_reference)),
        )
        assert places(result) == [("read", 0, "input", "total")]
        assert "it agreed when write#0 wrote it: look at the code between" in str(result)

    @pytest.mark.parametrize("bug", ["halo", "interior"])
    def test_an_error_beside_a_differing_halo_points_at_its_writer(self, trace, bug):
        def program(bug):
            u = noise(22)
            with ss.stage("exchange") as s:
                s.inout("u", u, halo=1)
                u[0] = u[-2]
                u[-1] = u[-1] if bug else u[1]
            smooth = u[:-2] + u[1:-1] + u[2:]
            smooth[10] += bug == "interior"
            call("smooth", {"u": Marked(u, halo=1)}, {"v": smooth})

        result = ss.diff(trace(lambda: program(None)), trace(lambda: program(bug)))
        if bug == "halo":
            assert (places(result), result.first.index) == ([("exchange", 0, "output", "u")], (21,))
        else:
            assert places(result) == [("smooth", 0, "output", "v")]
