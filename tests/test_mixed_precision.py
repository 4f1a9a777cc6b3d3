"""Masks, fields that were computed in a narrower type, and error against depth."""

import ml_dtypes
import numpy as np
import pytest
from helpers import command, diff_json, noise

import stagescope as ss

HIDDEN = np.triu(np.ones((8, 8), bool), 1)
LOWEST = float(np.finfo(np.float32).min)


def masked(trace, value, dtype=np.float32, hidden=HIDDEN, factor=1):
    scores = np.where(hidden, value, factor * noise(8, 8)).astype(dtype)
    return trace([("scores", {}, {"s": scores})])


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (-np.inf, np.float32),
        (-65504, np.float16),
        (float(ml_dtypes.finfo(ml_dtypes.bfloat16).min), ml_dtypes.bfloat16),
        (LOWEST / 2, np.float32),
        (-1e9, np.float32),
        (-1e4, ml_dtypes.bfloat16),
        (-(2.0**30), np.float64),
    ],
)
def test_any_very_low_number_is_the_same_mask(trace, value, dtype):
    reference = masked(trace, LOWEST)
    result = ss.diff(reference, masked(trace, value, dtype))
    assert result.verdict == "equivalent"
    assert "the same cells are masked" in str(result)
    assert not ss.diff(reference, masked(trace, value, dtype, np.triu(HIDDEN, 2)))
    assert not ss.diff(reference, masked(trace, value, dtype, factor=1.5))


@pytest.mark.parametrize(
    ("first", "second"), [(-1e4, -2e4), (-1e9, -2e9), (-np.inf, -100), (-np.inf, -123456.7)]
)
def test_other_numbers_are_no_masks(trace, first, second):
    assert ss.diff(masked(trace, first), masked(trace, second)).verdict in ("wrong", "suspect")


def test_a_field_is_judged_in_the_type_that_it_says_it_was_computed_in(trace):
    def widened(dtype, precision, factor=1):
        def program():
            with ss.stage("widen") as s:
                s.output("y", (factor * noise(64)).astype(dtype).astype("f4"), precision=precision)

        return trace(program)

    reference = widened(np.float32, None)
    assert not ss.diff(reference, widened(np.float16, None))
    assert ss.diff(reference, widened(np.float16, "float16")).verdict == "equivalent"
    assert not ss.diff(reference, widened(np.float16, "float16", 1.1))
    with pytest.raises(ValueError, match="takes float16 or bfloat16"):
        widened(np.float16, "half")


def test_depth_and_logits_are_what_numpy_gives(trace):
    x, logits = noise(5, 7), 4 * noise(6, 11, seed=1)
    off = logits + noise(6, 11, seed=2)
    runs = [
        trace([("first", {}, {"x": first}), ("head", {}, {"logits": last})])
        for first, last in ((x, logits), (1.25 * x, off))
    ]
    result = diff_json(*runs, "--depth")
    errors = [0.25, np.abs(off - logits).mean() / np.abs(logits).mean()]
    assert [row["error"] for row in result["depth"]] == pytest.approx(errors)
    p, q = (np.exp(a) / np.exp(a).sum(-1, keepdims=True) for a in (logits, off))
    (row,) = result["logits"]
    assert row["kl"] == pytest.approx((p * np.log(p / q)).sum(-1).mean())
    assert row["top1"] == (p.argmax(-1) == q.argmax(-1)).mean()
    assert "error against depth" in command("diff", *runs, "--depth").stdout
