"""stagescope.serialbox, with the real library as the judge in both directions."""

import gc
import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import Marked, call, command, diff_json, noise, places, python
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import stagescope as ss
import stagescope.serialbox as ours

real = pytest.importorskip("serialbox")

TYPES = {
    "bool": "Boolean",
    "int32": "Int32",
    "int64": "Int64",
    "float32": "Float32",
    "float64": "Float64",
}
WORDS = st.text("abcXY_ %-.", min_size=1, max_size=6)
SCALARS = {
    "Boolean": st.booleans(),
    "Int32": st.integers(-(2**31), 2**31 - 1),
    "Int64": st.integers(-(2**63), 2**63 - 1),
    "Float32": st.floats(width=32, allow_nan=False, allow_infinity=False),
    "Float64": st.floats(allow_nan=False, allow_infinity=False),
    "String": st.text('ab "\\\n', max_size=5),
}
VALUES = st.one_of(
    *(st.tuples(st.just(name), values) for name, values in SCALARS.items()),
    *(
        st.tuples(st.just(f"ArrayOf{name}"), st.lists(values, min_size=1, max_size=3))
        for name, values in SCALARS.items()
    ),
)
META = st.dictionaries(WORDS, VALUES, max_size=3)
FIELDS = st.dictionaries(
    WORDS,
    arrays.arrays(st.sampled_from(list(TYPES)), arrays.array_shapes(max_dims=5, max_side=3)),
    min_size=1,
    max_size=3,
)


def fill(library, metainfo, meta):
    for key, (kind, value) in meta.items():
        metainfo.insert(key, value, library.TypeID[kind])
    return metainfo


def savepoint(library, number, meta):
    made = library.Savepoint(f"s{number}")
    fill(library, made.metainfo, meta)
    return made


@pytest.mark.parametrize(("writing", "reading"), [(ours, real), (real, ours)], ids=["ours", "real"])
@given(fields=FIELDS, metas=st.lists(META, min_size=1, max_size=3), everywhere=META)
def test_each_reads_what_the_other_writes(writing, reading, fields, metas, everywhere):
    shutil.rmtree("a", ignore_errors=True)
    writer = writing.Serializer(writing.OpenModeKind.Write, "a", "p")
    fill(writing, writer.global_metainfo, everywhere)
    for name, array in fields.items():
        writer.register_field(
            name, writing.FieldMetainfo(writing.TypeID[TYPES[array.dtype.name]], array.shape)
        )
        for number, meta in enumerate(metas):
            writer.write(name, savepoint(writing, number, meta), array[:: (-1) ** number])
    del writer
    reader = reading.Serializer(reading.OpenModeKind.Read, "a", "p")
    assert reader.global_metainfo == fill(reading, reading.MetainfoMap(), everywhere)
    assert reader.savepoint_list() == [savepoint(reading, *each) for each in enumerate(metas)]
    for number, place in enumerate(reader.savepoint_list()):
        assert sorted(reader.fields_at_savepoint(place)) == sorted(fields)
        for name, array in fields.items():
            read = reader.read(name, place)
            assert (read.shape, read.dtype) == (array.shape, array.dtype)
            assert read.tobytes() == array[:: (-1) ** number].tobytes()
    assert "every record matches its checksum" in command("verify", "a").stdout


U = noise(6, 5, 4)
AT = ours.Savepoint("at")


def write(prefix="p", mode=ours.OpenModeKind.Write, library=ours, name="at", **fields):
    writer = library.Serializer(mode.value, "a", prefix)
    for field, array in fields.items():
        writer.write(field, library.Savepoint(name), array)


def reader(prefix="p", library=ours):
    return library.Serializer(library.OpenModeKind.Read, "a", prefix)


def test_the_two_append_to_each_other():
    for number, library in enumerate([real, ours, real, ours]):
        write(mode=ours.OpenModeKind.Append, library=library, name=f"s{number}", u=U + number)
    for library in (ours, real):
        archive = reader(library=library)
        for number, place in enumerate(archive.savepoint_list()):
            np.testing.assert_array_equal(archive.read("u", place), U + number)
        assert number == 3
    assert "every record matches" in command("verify", "a").stdout


@pytest.mark.parametrize("script", ["01-laplacian", "03-slice", "04-savepoints"])
def test_its_own_examples_run_with_the_import_changed(script):
    examples = Path(real.__file__).parent / "bin"
    shutil.copy(examples / "Field.json", ".")
    text = (examples / f"example-{script}.py").read_text()
    Path("example.py").write_text(
        text.replace("import serialbox as", "import stagescope.serialbox as")
    )
    assert "stagescope" in Path("example.py").read_text()
    subprocess.run([sys.executable, "example.py"], check=True, capture_output=True)


STENCILS = """
    import stagescope.serialbox as ser
    s = ser.Serializer(ser.OpenModeKind.Write, sys.argv[1], "stencil")
    s.global_metainfo.insert("stencils", ["smooth"])
    u = np.linspace(1, 2, 24).reshape(4, 6)
    for count in range(3):
        meta = {"stage_name": "scale", "stage_id": 0, "invocation_count": count}
        s.write("u", ser.Savepoint("smooth__in", meta), u)
        u = u * 2
        if count == 1 and sys.argv[1] == "bad":
            u[2, 3] = np.nan
        s.write("u", ser.Savepoint("smooth__out", meta), u)
"""


def test_diff_and_nan_work_on_what_a_script_wrote():
    for name in ("good", "bad"):
        subprocess.run([*python(STENCILS), name], check=True)
    assert places(ss.diff("good", "bad")) == [("smooth/scale", 1, "output", "u")]
    assert [(o.stage, o.call, o.index) for o in ss.nan("bad").origins] == [
        ("smooth/scale", 1, (2, 3))
    ]


def test_queries_slices_and_single_files():
    writer = ours.Serializer(ours.OpenModeKind.Write, "a", "p")
    writer.register_savepoint(ours.Savepoint("empty"))
    for step in range(3):
        writer.write("u", ours.Savepoint("1st-step", {"time step": step, "é": "ü"}), U + step)
    archive = reader()  # While the writer is open.
    assert archive.savepoint[-1] == archive.savepoint._1st_step.time_step[2].as_savepoint()
    assert str(archive.savepoint[0]) == "empty {}"
    with pytest.raises(ours.SerialboxError, match="ambiguous"):
        archive.read("u", archive.savepoint["1st-step"])
    with pytest.raises(ours.SerialboxError, match="did you mean 'empty'"):
        archive.savepoint["emty"]
    pending = archive.read_async("u", archive.savepoint[2])
    archive.wait_for_all()
    np.testing.assert_array_equal(pending, U + 1)
    expected = np.zeros_like(U)
    expected[1:5:2, -1] = U[1:5:2, -1]
    np.testing.assert_array_equal(
        archive.read_slice("u", archive.savepoint[1], ours.Slice[1:5:2, -1]), expected
    )
    del writer
    assert [each.name for each in reader().savepoint_list()] == ["empty"] + 3 * ["1st-step"]
    judge = reader(library=real)
    np.testing.assert_array_equal(judge.read("u", judge.savepoint_list()[2]), U + 2)
    for writing, reading in ((ours, real), (real, ours)):
        writing.Serializer.to_file("u", U, "u.dat")
        reading.Serializer.from_file("u", expected, "u.dat")
        np.testing.assert_array_equal(expected, U)
        expected[...] = 0


def test_nothing_is_lost_where_serialbox_loses_it():
    fields = {
        "long": np.array([1, 2**40 + 3]),
        "short": np.int16([-3, 4]),
        "none": np.zeros((0, 3)),
        "swapped": U.astype(">f8"),
    }
    write(one=np.float64(2), **fields)
    for name, array in {**fields, "one": [2]}.items():
        np.testing.assert_array_equal(reader().read(name, AT), array)
    assert reader(library=real).has_field("none")
    assert ours.MetainfoMap({"n": 2**40, "mixed": [1, 2.5]}).to_dict() == {
        "n": 2**40,
        "mixed": [1, 2.5],
    }


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda w: w.write("u", AT, U), "holds 'u' already"),
        (lambda w: w.write("u", ours.Savepoint("b"), U.T), "registered as float64"),
        (lambda w: w.write("v", AT, U, register_field=False), "no field 'v'"),
        (lambda w: w.write("../v", AT, U), "not that of a file"),
        (lambda w: w.write("v", AT, U + 1j), "complex128"),
        (lambda w: w.write("u", ours.Savepoint("b", {"x": np.nan}), U), "NaN or infinite"),
        (lambda w: w.global_metainfo.insert("x", np.inf), "NaN or infinite"),
        (lambda w: w.read("u", AT), "Read mode"),
        (lambda w: reader().read("u", ours.Savepoint("b")), "no savepoint 'b'"),
        (lambda w: reader("q"), "no Serialbox archive 'q'"),
    ],
)
def test_a_mistake_raises_and_spoils_nothing(mistake, message):
    writer = ours.Serializer(ours.OpenModeKind.Write, "a", "p")
    writer.write("u", AT, U)
    with pytest.raises(ours.SerialboxError, match=message):
        mistake(writer)
    writer.close()
    np.testing.assert_array_equal(reader(library=real).read("u", real.Savepoint("at")), U)


def test_a_prefix_leaves_the_files_of_another_alone():
    write("p_rank0", u=U)
    write("p", u=U, old=U)
    write("p", u=U + 1)
    with pytest.raises(ours.SerialboxError, match="belongs to the prefix 'p_rank0'"):
        write("p", rank0_u=U + 1)
    gc.collect()
    write("p", u=U + 1)
    np.testing.assert_array_equal(reader("p_rank0").read("u", AT), U)
    assert not Path("a/p_old.dat").exists()


ENDLESS = """
    import stagescope.serialbox as ser
    s = ser.Serializer(ser.OpenModeKind.Write, "a", "p")
    for step in range(10**6):
        s.write("u", ser.Savepoint("s", {"step": step}), np.full(500, float(step)))
        print(step, flush=True)
"""


def test_a_killed_writer_leaves_every_complete_write():
    with subprocess.Popen(python(ENDLESS), stdout=subprocess.PIPE) as process:
        for _ in range(200):
            process.stdout.readline()
        with pytest.raises(ours.SerialboxError, match="another process is writing"):
            write()
        process.kill()
        completed = 200 + len(process.stdout.readlines())
    trace = ss.open("a")
    assert not trace.whole
    assert [each.outputs["u"][-1] for each in trace.calls[:completed]] == list(range(completed))
    assert command("verify", "a").returncode == 1
    write(mode=ours.OpenModeKind.Append)
    assert len(reader(library=real).savepoint_list()) >= completed


def test_a_write_that_fails_is_an_error():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    done = subprocess.run(python(ENDLESS), capture_output=True, text=True, preexec_fn=limit)
    assert "cannot write" in done.stderr
    assert sum("u" in each.outputs for each in ss.open("a").calls) == len(done.stdout.split()) == 7


@pytest.mark.parametrize("library", [ours, real], ids=["ours", "real"])
def test_verify_sees_a_changed_byte(library):
    write(library=library, u=noise(40, 30, 20))
    assert command("verify", "a").returncode == 0
    with open("a/p_u.dat", "r+b") as file:
        file.seek(150_000)
        file.write(b"\x55")
    assert "does not match its checksum" in command("verify", "a").stdout
    assert "does not match its checksum" in command("convert", "a", "copy").stderr


@pytest.mark.parametrize("cells", [1, 14, 16, 40_000])
def test_verify_checks_md5(cells):
    import hashlib

    array = np.arange(cells, dtype=np.int32)
    write(library=real, u=array)
    first, *rest = hashlib.md5(array.tobytes()).digest()
    path = Path("a/ArchiveMetaData-p.json")
    table = {"u": [[0, f"{first:02X}" + "".join(f"{byte:X}" for byte in rest)]]}
    path.write_text(
        json.dumps({**json.loads(path.read_text()), "hash_algorithm": "MD5", "fields_table": table})
    )
    assert "every record matches" in command("verify", "a").stdout


@pytest.mark.parametrize(("error", "passes"), [(0.9e-6, True), (1.1e-6, False)])
@pytest.mark.parametrize("size", [0.01, 1, 100])
def test_the_tolerances_of_compare_py(size, error, passes):
    write("ref", u=np.full(40, float(size)), v=U)
    write("new", u=np.full(40, size + error * max(size, 1)), v=U + 1e-13)
    Path("t.json").write_text('\ufeff{"u": 1e-6}')
    paths = "a/MetaData-ref.json", "a/MetaData-new.json"
    assert (diff_json(*paths, "--tolerance-json", "t.json")["verdict"] == "equivalent") == passes
    assert (diff_json(*paths, "--tolerance", 1e-6)["verdict"] == "equivalent") == passes


def test_convert_goes_both_ways(trace):
    def program():
        for step in range(2):
            with ss.stage("outer", step=step) as s:
                s.inout("u", U + step)
                call("flux", {"u": Marked(U[1:], halo=1)}, {"a/b": np.float16([1, 2]), "n": step})
            call("dump", {}, {"u": U})

    original = trace(program)
    assert "float16 is written as float32" in command("convert", original, "a:p").stdout
    archive = reader(library=real)
    assert archive.global_metainfo["stencils"] == ["outer"]
    place = archive.savepoint["outer__out"].stage_name["outer"].invocation_count[1]
    np.testing.assert_array_equal(archive.read("u", place), U + 1)
    assert command("convert", "a", "back").returncode == 0
    for copy in ("a", "back"):
        result = ss.diff(original, copy)
        assert (result.verdict, result.compared) == ("equivalent", 12)
    assert ss.open("back").call("outer/flux").inputs.info("u").halo == 3 * ((1, 1),)
    assert "exists already" in command("convert", original, "a:p").stderr
    assert "could replace" in command("convert", "a:p", "a:p", "--overwrite").stderr


def test_halos_count_under_the_tolerances_of_compare_py(trace):
    edge = U.copy()
    edge[-1] = np.nan
    pair = [trace([("s", {}, {"w": Marked(array, halo=[(0, 1), 0, 0])})]) for array in (U, edge)]
    assert "equal in value outside their halos" in command("diff", *pair).stdout
    assert (
        diff_json(*pair, "--tolerance", 1)["verdict"]
        == ss.diff(*pair, halos=True).verdict
        == "wrong"
    )


def test_a_child_of_multiprocessing_leaves_an_index():
    source = """
        import multiprocessing
        import stagescope.serialbox as ser
        def work():
            global kept
            kept = ser.Serializer(ser.OpenModeKind.Write, "a", "p")
            kept.write("u", ser.Savepoint("at"), np.ones(2))
        multiprocessing.get_context("fork").Process(target=work).start()
    """
    subprocess.run(python(source), check=True)
    assert reader(library=real).has_field("u")


def test_savepoints_print_and_pair_as_in_serialbox():
    for meta in ({"dt": 0.1}, {"n": "x y"}, {"on": True}, {"list": [1, 2]}):
        assert str(ours.Savepoint("s", meta)) == str(real.Savepoint("s", meta))
    for step in (1, 2):
        writer = ours.Serializer(ours.OpenModeKind.Write, f"{step}", "p")
        writer.write("u", AT, U)
        writer.write("u", ours.Savepoint("s", {"t": step}), U)
        writer.close()
    assert diff_json("1", "2")["verdict"] == "incomplete"
