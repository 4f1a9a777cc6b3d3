"""Blame that follows real buffers and types. tests/unit has the rules themselves."""

import numpy as np
import pytest
from helpers import Marked, call, noise, places

import stagescope as ss


def one_stage(trace, inputs, a, b, run_inputs=None):
    return ss.diff(
        trace([("stage", inputs, {"y": a})]), trace([("stage", run_inputs or inputs, {"y": b})])
    )


def test_nan_payloads_and_equal_values_of_other_types(trace):
    payload = np.array([0x7FF8000000000001, 0x3FF0000000000000], np.uint64).view(float)
    assert one_stage(trace, {}, np.array([np.nan, 1]), payload).verdict == "equivalent"
    assert one_stage(trace, {}, np.arange(3, dtype=np.int8), np.arange(3.0)).verdict == "equivalent"
    assert one_stage(trace, {}, np.array([-1]), np.array([2**64 - 1], np.uint64)).verdict == "wrong"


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
