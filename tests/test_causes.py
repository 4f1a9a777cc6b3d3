"""Causes that numpy's layouts and types bring out. tests/unit/causes_test.cpp has the rest."""

import numpy as np
import pytest
from helpers import noise, single

import stagescope as ss

X = noise(8, 8)
WIDE = noise(4, 6, 5)


def changed(array, index, values):
    array = array.copy()
    array[index] = values
    return array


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
        (WIDE, WIDE.transpose(2, 0, 1), ["shape", "transposed"], "the reference's 2, 0, 1"),
        (WIDE, WIDE.ravel("F").reshape(WIDE.shape), ["transposed"], "column-major mixed up"),
        (X + 1j * X.T, 3 * (X + 1j * X.T), ["scaled"], "times 3"),
        (
            np.arange(1, 65, dtype="f4"),
            np.arange(1, 65, dtype="f4") ** 1.001 // 0.25 / 4,
            ["offset"],
            "the bad cells are the reference's plus 0.25",
        ),
    ],
)
def test_a_cause_is_named_only_when_undoing_it_leaves_noise(
    trace, reference, run, causes, sentence
):
    first = ss.diff(trace(single(reference)), trace(single(run))).first
    assert first.causes == causes
    assert sentence in first.message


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
