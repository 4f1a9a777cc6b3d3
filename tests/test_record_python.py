import inspect
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import Marked, call, command, noise, only_file, python, single
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from ml_dtypes import bfloat16

import stagescope as ss

TYPES = [
    np.dtype(code)
    for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
]


@st.composite
def views(draw):
    shapes = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=6)
    array = draw(hnp.arrays(st.sampled_from(TYPES), shapes))
    array = array.transpose(draw(st.permutations(range(array.ndim))))
    return array[
        (*(slice(None, None, draw(st.sampled_from([1, 2, -1]))) for _ in array.shape), ...)
    ]


@given(array=views(), compress=st.booleans())
def test_any_array_reads_back_bit_for_bit_with_its_summary(trace, array, compress):
    outputs = ss.open(trace(single(array), compress=compress)).calls[0].outputs
    read, info = outputs["x"], outputs.info("x")
    assert (read.dtype, read.shape, read.tobytes()) == (array.dtype, array.shape, array.tobytes())
    finite = array[np.isfinite(array)]
    parts = np.concatenate([finite.real, finite.imag]) if array.dtype.kind == "c" else finite
    assert (info.min, info.max) == ((parts.min(), parts.max()) if finite.size else (None, None))
    nans = np.argwhere(np.isnan(array))
    assert (info.nan_count, info.first_nan) == (len(nans), tuple(nans[0]) if len(nans) else None)
    assert info.nan_count + info.posinf_count + info.neginf_count == array.size - finite.size


@pytest.mark.parametrize("order", "CF")
def test_the_first_special_cell_does_not_depend_on_storage(trace, order):
    array = np.asarray(noise(50, 60, 70), order=order)
    array[40, 0, 0] = array[3, 59, 69] = array[3, 59, 68] = np.nan
    array[49, 59, 69] = -np.inf
    info = ss.open(trace(single(array), level="summary")).calls[0].outputs.info("x")
    assert (info.nan_count, info.first_nan, info.first_neginf) == (3, (3, 59, 68), (49, 59, 69))


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "value",
    [
        noise(5, 3).astype(bfloat16)[::2],
        noise(4).astype(">f8"),
        np.broadcast_to(noise(3), (4, 3)),
        np.rec.fromarrays([np.zeros(3, "i1"), noise(3)])["f1"],
        np.frombuffer(b"\0" + noise(9).tobytes(), offset=1),
        noise(400, 300)[::-1, 1::2],
        [[1, 2], [3, 4]],
        2.5,
        np.float32(1.5),
        True,
    ],
    ids=lambda value: type(value).__name__,
)
def test_unusual_values(trace, value):
    def program():
        with ss.stage("stage") as s:
            s.inout("x", value)

    (recorded,) = ss.open(trace(program)).calls
    for read in (recorded.inputs["x"], recorded.outputs["x"]):
        assert read.dtype.name == np.asarray(value).dtype.name
        assert np.array_equal(read, value)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_array_is_summarised_on_threads_as_on_one(trace, order):
    x = np.asarray(np.random.default_rng(0).standard_normal((901, 700)), order=order)
    x[800, 3] = x[17, 650] = np.nan
    shared, alone = (
        ss.open(trace([("s", {}, {"x": x})], level=level)).calls[0].outputs.info("x")
        for level in ("summary", "full")
    )
    assert shared == alone
    assert (shared.first_nan, shared.nan_count, shared.max) == ((17, 650), 2, np.nanmax(x))


def test_when_fields_are_captured(trace):
    array, listed, swapped, packed = np.zeros(2), [0.0], np.zeros(1, ">f4"), np.zeros(3)

    def program():
        with ss.stage("stage") as s:
            s.inout("array", array)
            s.output_now("early", array)
            s.output("listed", listed)
            s.output("swapped", swapped)
            s.output("packed", OnlyDLPack(packed))
            s.output("temporary", np.full(100_000, 7.0))
            array[:] = listed[0] = swapped[0] = packed[:] = 1
            np.full(100_000, 8.0)

    (recorded,) = ss.open(trace(program)).calls
    assert recorded.inputs["array"].max() == 0
    assert {name: x.min() for name, x in recorded.outputs.items()} == {
        **dict.fromkeys(["array", "listed", "swapped", "packed"], 1),
        "early": 0,
        "temporary": 7,
    }


def test_a_mask_becomes_fill(trace):
    def program():
        with ss.stage("stage") as s:
            s.output("x", np.ma.masked_array([1.0, 5.0], [False, True], fill_value=-9))

    info = ss.open(trace(program)).calls[0].outputs.info("x")
    assert (info.fill, info.min, info.max) == (-9, 1, 1)


def test_declarations_are_kept(trace):
    marked = Marked(
        noise(5, 6), halo=[1, (0, 2)], fill=-999, lower_bounds=(1, -2), axes=["lon", "lat"]
    )
    info = ss.open(trace(single(marked))).calls[0].outputs.info("x")
    assert (info.halo, info.fill) == (((1, 1), (0, 2)), -999)
    assert (info.lower_bounds, info.axes) == ((1, -2), ("lon", "lat"))


def test_nesting_numbers_meta_values_and_source_lines(trace):
    def program():
        for step in np.arange(2):
            with ss.stage(
                "outer", step=step, name="é", dt=np.float32(0.5), last=step == 1, big=2**70
            ):
                program.line = inspect.currentframe().f_lineno + 1
                with ss.stage("inner"):
                    pass

    calls = ss.open(trace(program)).calls
    assert [(c.stage, c.number) for c in calls] == [
        (s, n) for n in (0, 1) for s in ("outer", "outer/inner")
    ]
    assert calls[2].meta == {"step": 1, "name": "é", "dt": 0.5, "last": True, "big": str(2**70)}
    assert (calls[3].file, calls[3].line, calls[3].parent) == (__file__, program.line, calls[2])


def test_an_exception_fails_the_stage_and_leaves_the_trace_whole():
    def program():
        with ss.record("t"), ss.stage("stage") as s:
            s.inout("x", np.ones(2))
            raise KeyError

    with pytest.raises(KeyError):
        program()
    trace = ss.open("t")
    assert trace.whole
    assert (trace.calls[0].status, list(trace.calls[0].inputs), list(trace.calls[0].outputs)) == (
        "failed",
        ["x"],
        [],
    )


def test_marks_do_nothing_until_recording_is_on():
    with ss.stage("stage", odd=object()) as s:
        s.input("x", "not an array")
    assert not ss.is_recording()
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("value", "options", "error"),
    [
        (["text"], {}, TypeError),
        (None, {}, TypeError),
        (np.ones(2, np.longdouble), {}, TypeError),
        (np.ones(2), {"halo": [1, 1]}, ValueError),
        (np.ones(2, np.uint8), {"fill": -999}, ValueError),
    ],
)
def test_bad_fields_raise_with_their_name(value, options, error):
    with ss.record("t"), ss.stage("stage") as s, pytest.raises(error, match="'theta'"):
        s.input("theta", value, **options)


def test_a_stage_ended_twice_is_reported():
    def program():
        with ss.record("t"), ss.stage("stage") as s:
            s.output("x", np.ones(2))
            s.end()
            s.end()

    with pytest.raises(ss.Error, match="'stage#0' was ended twice"):
        program()
    assert ss.diff("t", "t").verdict == "incomplete"


def test_an_existing_trace_or_other_files_are_never_lost(trace):
    path = trace(single([1.0]))
    with pytest.raises(ss.Error, match="overwrite"), ss.record(path):
        pass
    (path / "notes.txt").write_text("mine")
    with ss.record(path, overwrite=True):
        call("new", {}, {})
    assert [c.stage for c in ss.open(path).calls] == ["new"]
    assert (path / "notes.txt").exists()
    with pytest.raises(ss.Error, match="is not a trace"), ss.record(path.parent, overwrite=True):
        pass


def test_chunks_are_stored_once_and_compression_is_lossless(trace):
    array = np.repeat(noise(1000), 100)
    calls = [("stage", {"x": array}, {"y": array.copy()})] * 10
    plain, packed = trace(calls), trace(calls, compress=True)
    assert only_file(plain, ".data").stat().st_size == array.nbytes
    assert only_file(packed, ".data").stat().st_size < array.nbytes / 10
    assert np.array_equal(ss.open(packed).calls[9].outputs["y"], array)


@pytest.mark.parametrize("level", ["time", "full"])
def test_many_threads(trace, level):
    def work(parent, worker):
        for i in range(200):
            with ss.stage("work", parent=parent, worker=worker, i=i) as s:
                s.output("x", np.full(50, worker * 1000 + i))

    def program():
        with ss.stage("main") as parent:
            threads = [threading.Thread(target=work, args=(parent, n)) for n in range(6)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]

    main, *calls = ss.open(trace(program, level=level)).calls
    assert sorted(c.number for c in calls) == list(range(1200))
    assert all(c.parent == main and c.status == "ended" and c.stage == "main/work" for c in calls)
    if level == "full":
        assert all((c.outputs["x"] == c.meta["worker"] * 1000 + c.meta["i"]).all() for c in calls)


def test_forked_workers_and_second_programs_join_the_trace():
    program = python("""
        import multiprocessing, subprocess
        def work(task):
            with ss.stage("task", task=task) as s:
                s.output("x", np.full(3, float(task)))
        if len(sys.argv) > 1:
            sys.exit(work(99))
        with ss.stage("main"), multiprocessing.get_context("fork").Pool(3) as pool:
            pool.map(work, range(12), chunksize=1)
        subprocess.run([sys.executable, sys.argv[0], "second"], check=True)
    """)
    for name in "ab":
        assert command("run", "-o", name, "--", *program).returncode == 0
    assert command("verify", "a").returncode == 0
    assert sorted(c.meta["task"] for c in ss.open("a").calls if c.stage == "main/task") == list(
        range(12)
    )
    result = ss.diff("a", "b")
    assert (result.verdict, result.compared) == ("identical", 13)


def test_a_trace_can_be_read_while_it_grows():
    with ss.record("t"), ss.stage("stage") as s:
        s.input("x", np.ones(3))
        growing = ss.open("t")
    assert (growing.whole, growing.calls[0].status, growing.calls[0].inputs["x"].sum()) == (
        False,
        "open",
        3,
    )


def test_values_of_a_summary_trace_are_refused_with_the_way_out(trace):
    with pytest.raises(ss.Error, match="--level full"):
        ss.open(trace(single([1.0]), level="summary")).calls[0].outputs["x"]
