"""The figures of a comparison, against numpy."""

import numpy as np
import pytest
from helpers import Marked, command, diff_json, noise, nudged, only_file, single
from hypothesis import given
from hypothesis import strategies as st
from ml_dtypes import bfloat16

import stagescope as ss

FLOATS = [np.float16, bfloat16, np.float32, np.float64, np.complex64, np.complex128]


def widened(array):
    return array.astype(complex if array.dtype.kind == "c" else float)


@given(
    shape=st.lists(st.integers(1, 40), min_size=1, max_size=3),
    types=st.tuples(st.sampled_from(FLOATS), st.sampled_from(FLOATS)),
    orders=st.tuples(st.sampled_from("CF"), st.sampled_from("CF")),
    rtol=st.sampled_from([None, 0.013, 0.37]),
    atol=st.sampled_from([0.0, 0.021, 0.53]),
    seed=st.integers(0, 99),
)
def test_figures_and_bad_cells_match_numpy(trace, shape, types, orders, rtol, atol, seed):
    exact = noise(*shape, seed=seed)
    a, b = (
        np.asarray(
            values + 1j * exact if np.dtype(dtype).kind == "c" else values, order=order
        ).astype(dtype)
        for values, dtype, order in zip(
            (exact, exact + 0.3 * noise(*shape, seed=100)), types, orders, strict=True
        )
    )
    result = ss.diff(trace(single(a)), trace(single(b)), rtol=rtol, atol=atol, all=True)
    a, b = widened(a), widened(b)
    error = abs(b - a)
    bad = ~np.isclose(b, a, rtol=rtol or 0, atol=atol)
    (field,) = result.fields
    assert result.verdict == ("wrong" if bad.any() else "equivalent")
    assert field.cells == bad.sum()
    assert field.error["max_abs"] == pytest.approx(error.max(), rel=1e-6)
    assert field.error["max_rel"] == pytest.approx((error / abs(a)).max(), rel=1e-6)
    assert field.error["rms"] == pytest.approx(np.sqrt(np.mean(error**2)), rel=1e-5)
    if bad.any():
        cells = np.argwhere(bad)
        assert field.box == {"lowest": cells.min(0).tolist(), "highest": cells.max(0).tolist()}
        assert error[field.index] == pytest.approx(error[bad].max())
        assert all((a[c.index], b[c.index]) == (c.reference, c.run) for c in field.worst)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_ulps_count_representable_numbers(trace, dtype):
    a = np.array([1, -2, 0, np.finfo(dtype).tiny, 0.3], dtype)
    with np.errstate(under="ignore"):
        traces = trace(single(a)), trace(single(nudged(a, 7)))
    assert ss.diff(*traces, ulp=7).verdict == "equivalent"
    failed = ss.diff(*traces, ulp=6).first
    assert (failed.cells, failed.error["max_ulp"]) == (5, 7)


def test_the_tolerances_that_would_pass_do(trace):
    a = noise(1000)
    traces = trace(single(a)), trace(single(a * (1 + 1e-5 * noise(1000, seed=1))))
    for name, value in diff_json(*traces)["first"]["passes_with"].items():
        assert diff_json(*traces, f"--{name}", value)["verdict"] == "equivalent"
        assert diff_json(*traces, f"--{name}", value * 0.8)["verdict"] == "wrong"


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("halo", [0, [(1, 2), (0, 0), (3, 1)]])
def test_large_fields_give_one_answer_on_any_number_of_threads(trace, order, halo):
    a = noise(70, 90, 110)
    b = np.asarray(nudged(a), order=order)
    b[1, 0, 3] += 1
    b[67, 89, 108] += 2
    traces = trace(single(Marked(a, halo=halo))), trace(single(b), compress=True)
    outputs = {
        command("diff", *traces, "--json", env={"STAGESCOPE_THREADS": n}).stdout for n in "137"
    }
    assert len(outputs) == 1
    first = ss.diff(*traces).first
    assert (first.cells, first.index, first.box["lowest"]) == (2, (67, 89, 108), [1, 0, 3])


def test_arrays_larger_than_a_window_compare_across_orders(trace):
    a = np.arange(331 * 257 * 211, dtype=float).reshape(331, 257, 211)
    b = np.asfortranarray(a)
    b[330, 5, 7] = -1
    first = ss.diff(trace(single(a)), trace(single(b))).first
    assert (first.cells, first.index) == (1, (330, 5, 7))


def test_chunks_with_equal_hashes_are_not_read(trace):
    a = noise(100_000)
    b = a.copy()
    b[-1] += 1
    reference, run = trace(single(a)), trace(single(b))
    with only_file(run, ".data").open("r+b") as data:
        data.write(b"garbage!")
    assert ss.diff(reference, run).first.index == (99_999,)
    assert command("verify", run).returncode == 1
