"""`ss.track`: numpy without marks."""

import inspect
import json
import pickle

import numpy as np
import pytest
from helpers import noise

import stagescope as ss


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("level", ["full", "summary"])
@pytest.mark.parametrize(
    "planted",
    [
        {(3, 3): "nan"},
        {(2, 2): "+inf"},
        {(3, 3): "-inf"},
        {(2, 2): "+inf", (3, 3): "-inf"},
    ],
)
def test_the_scenarios_of_systemds(trace, planted, level):
    def program():
        x, y = np.random.default_rng(0).uniform(size=(2, 10, 5))
        for cell, kind in planted.items():
            y[cell] = float(kind)
        X = ss.track(x)
        Y = ss.track(y)
        W = (X + 3) * 5 * Y
        return W.T @ W

    origins = ss.nan(trace(program, level=level)).origins
    roots = [o for o in origins if o.caused_by is None]
    assert {o.index: o.kind for o in roots} == planted
    assert {(o.side, o.field, o.cells, o.survives) for o in roots} == {("input", "Y", 1, True)}
    # The product adds the two infinities, and that NaN is put down to them.
    assert [o.stage for o in origins if o.caused_by] == ["matmul"] * (len(planted) - 1)


def test_the_origin_has_the_users_line(trace):
    lines = []

    def program():
        x = ss.track(np.array([4.0, 1.0, 9.0]))
        spread = x.std() * 0
        lines.append(inspect.currentframe().f_lineno + 1)
        ratio = spread / spread
        return np.concatenate([x, x * ratio])[::2].mean()

    (origin,) = ss.nan(trace(program)).origins
    assert (origin.stage, origin.file, origin.line) == ("divide", __file__, lines[0])
    assert [step.stage for step in origin.trail] == ["multiply", "concatenate", "mean"]


def test_an_assignment_is_a_call(trace):
    def program():
        y = ss.track(noise(4, 4))
        y[3, 1] = np.nan
        return y.T.reshape(-1)[[7, 2]] * y[3, 1]

    (origin,) = ss.nan(trace(program)).origins
    assert (origin.stage, origin.field, origin.index) == ("setitem", "y", (3, 1))


def in_place(x):
    alias = y = x.copy()
    y += 1
    np.multiply(y, 2, out=y, where=x > 0)
    np.add.at(y, (0, 0), 5)
    y[y < 0] = 0
    y.sort(axis=0)
    np.fill_diagonal(y, 7)
    assert alias is y
    return y


def scalars(x):
    total = first = x.sum()
    total += 1
    return [first, total, -total, 2**total, 1 / abs(total), np.sqrt(total * total), x[1, 2] % 1]


@pytest.mark.parametrize("recording", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "compute",
    [
        in_place,
        scalars,
        lambda x: np.linalg.svd(x).S,
        lambda x: np.linalg.solve(x, x[0]),
        lambda x: np.fft.ifft2(np.fft.fft2(x)).real,
        lambda x: np.einsum("ij,jk", x, x.astype(np.float16)),
        lambda x: np.where(x > 0, x, 0).cumsum(axis=1).clip(0, 2).var(0),
        lambda x: np.stack([np.roll(row, 1) for row in x]),
        lambda x: np.split(np.pad(x, 1), 2),
        lambda x: np.divmod(x, 0.3),
        lambda x: x.dot(x)[x.argmax(0), None],
        lambda x: np.add(x, 1, out=np.empty_like(x)),
        lambda x: np.add.reduce(x, axis=None) * np.ones(2),
        lambda x: sum(x[0]) + max(x[1]),
    ],
)
def test_results_are_those_of_plain_numpy(trace, compute, dtype, recording):
    x = noise(4, 4, dtype=dtype)
    results = []

    def program():
        results.append(compute(ss.track(x.copy())))

    path = trace(program, level="full" if recording else "off")
    np.testing.assert_array_equal(np.asarray(results[0]), compute(x), strict=True)
    if recording:
        assert len(ss.open(path).calls) > 1
        assert ss.nan(path).origins == []


def test_it_prints_and_is_saved_like_a_plain_array():
    plain = noise(2, 2)
    x = ss.track(plain)
    assert (repr(x), f"{x.sum():.3f}", str(x[0, 0])) == (
        repr(plain),
        f"{plain.sum():.3f}",
        str(plain[0, 0]),
    )
    assert json.dumps(x.max()) == json.dumps(plain.max())
    assert {x.min(): 1}[plain.min()] == 1
    assert type(pickle.loads(pickle.dumps(x))) is np.ndarray


def test_it_feeds_diff(trace):
    def program(factor):
        x = ss.track(noise(20, 20))
        return np.tanh((x @ x) * factor).sum()

    result = ss.diff(trace(lambda: program(0.5)), trace(lambda: program(0.6)))
    assert [(f.stage, f.causes) for f in result.findings] == [("multiply", ["scaled"])]


def test_an_operation_that_raises_is_a_failed_call(trace):
    def program():
        with pytest.raises(ValueError, match="broadcast"):
            ss.track(noise(3)) + noise(4)

    assert ss.open(trace(program)).calls[-1].status == "failed"


def test_only_numbers_are_tracked():
    with pytest.raises(TypeError, match="plain array of numbers"):
        ss.track(["a"])
