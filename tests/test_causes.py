import numpy as np
import pytest
from helpers import noise, nudged, single
from ml_dtypes import bfloat16

import stagescope as ss

X = noise(8, 8)
WIDE = noise(4, 6, 5)
X32 = X.astype(np.float32)


def changed(array, index, values):
    array = array.copy()
    array[index] = values
    return array


def ring(array):
    return changed(array + noise(*array.shape, seed=1), np.s_[1:-1, 1:-1], array[1:-1, 1:-1])


@pytest.mark.parametrize(
    ("reference", "run", "causes", "sentence"),
    [
        (
            np.array([[1.0, 2], [3, 4]]),
            np.array([[1.0, 3], [2, 4]]),
            ["transposed"],
            "axes 0 and 1 are swapped",
        ),
        (
            np.array([[1, 2], [3, 4]]),
            np.array([[1, 3], [2, 4]]),
            ["transposed"],
            "axes 0 and 1 are swapped",
        ),
        (X, nudged(X.T), ["transposed"], "axes 0 and 1 are swapped"),
        (WIDE, WIDE.transpose(2, 0, 1), ["shape", "transposed"], "the reference's 2, 0, 1"),
        (WIDE, WIDE.ravel("F").reshape(WIDE.shape), ["transposed"], "column-major mixed up"),
        (X, np.roll(X, 1, axis=1), ["shifted"], "at j what the reference has at j-1"),
        (X, np.roll(X, -2, axis=0), ["shifted"], "at i what the reference has at i+2"),
        (X, nudged(X / 2), ["scaled"], "times 0.5"),
        (X + 1j * X.T, 3 * (X + 1j * X.T), ["scaled"], "times 3"),
        (X, X + 273.15, ["offset"], "plus 273.15"),
        (np.array([1, 2, 3]), np.array([0, 1, 2]), ["offset"], "minus 1"),
        (X, -X, ["sign"], "the other sign"),
        (X, changed(X, (3, 4), -X[3, 4]), ["sign"], "the bad cells are"),
        (X, changed(X, np.s_[3:5, 3:5], 0), ["unwritten"], "as if never written"),
        (X, changed(X, -1, 0), ["unwritten", "boundary"], "only on the upper edge of i"),
        (noise(6, 6), ring(noise(6, 6)), ["boundary"], "only on the edges"),
        (
            X * 0.01,
            X * float(np.float32(0.01)),
            ["precision"],
            "a float32 constant in float64 code",
        ),
        (X32, X32.astype(bfloat16).astype(np.float32), ["precision"], "exactly a bfloat16"),
        (X, X32.astype(float), ["precision"], "exactly a float32"),
        (X, changed(X, (3, 4), np.inf), ["non-finite"], "NaN or Inf"),
        (X, noise(8, 8, seed=2), [], ""),
        (X, changed(X, (3, 4), 7), [], ""),
        (X, 2 * X + 1, [], ""),
        (X, X.T + 1e-3 * X, [], ""),
        (
            np.arange(1, 65, dtype="f4"),
            np.arange(1, 65, dtype="f4") ** 1.001 // 0.25 / 4,
            ["offset"],
            "the bad cells are the reference's plus 0.25",
        ),
        (
            changed(np.arange(64, dtype="f4"), 9, 301),
            changed(np.arange(64, dtype="f4"), 9, 302),
            [],
            "",
        ),
        (X, changed(X, (0, 4), 7), [], ""),
        (X, changed(X, ([0, 3, 7, 4], [2, 4, 5, 0]), 7), [], ""),
        (np.ones(20), np.full(20, 2.0), [], ""),
        (np.full(20, 0.5), np.full(20, 0.5 + 1e-7), [], ""),
        (np.arange(20.0), np.arange(20.0) + 1e-6, ["offset"], "plus 1e-06"),
    ],
)
def test_a_cause_is_named_only_when_undoing_it_leaves_noise(
    trace, reference, run, causes, sentence
):
    first = ss.diff(trace(single(reference)), trace(single(run))).first
    assert first.causes == causes
    assert sentence in first.message


def test_stale(trace):
    def program(order):
        return [
            ("step", {"x": noise(9, seed=i)}, {"y": noise(9, seed=10 + j)})
            for i, j in enumerate(order)
        ]

    first = ss.diff(trace(program([0, 1, 2])), trace(program([0, 1, 1]))).first
    assert first.causes == ["stale"]
    assert "equal to this stage's output one call ago" in first.message


def test_cells_that_an_update_in_place_left_out(trace):
    def program(after):
        return [("update", {"u": X}, {"u": after})]

    updated = np.sin(X)
    first = ss.diff(trace(program(updated)), trace(program(changed(updated, 3, X[3])))).first
    assert first.causes == ["unwritten"]


def test_margin_runners_up_and_resolution(trace):
    wide = np.tile(X, (5, 5))

    def program(weak, strong):
        a = changed(wide, (3, 4), X[3, 4] + weak)
        return [("weak", {}, {"a": a}), ("strong", {}, {"b": X * (1 + strong)})]

    limit = 4096 * np.finfo(float).eps * abs(X).max()
    reference = trace(program(0, 0))
    result = ss.diff(reference, trace(program(limit / 2, 1e-3)))
    assert [(f.stage, round(f.margin, 2)) for f in result.runners_up] == [("weak", 0.5)]
    assert result.first.margin == pytest.approx(
        result.first.error["max_abs"] / result.first.error["limit"]
    )
    assert "runner-up: weak#0" in str(result)
    share = ss.diff(reference, reference).resolution["weak"]
    assert ss.diff(reference, trace(program(0.9 * share * abs(X).max(), 0)))
    assert not ss.diff(reference, trace(program(1.1 * share * abs(X).max(), 0)))
