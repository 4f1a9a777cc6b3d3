import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from debugging import debug, line_of, needs_gdb, stops
from helpers import BUILD, EXAMPLES, ROOT, command, diff_json, strict_json

import stagescope as ss

U = np.arange(1.0, 49).reshape((6, 4, 2), order="F")


def built_with_flang():
    """As docs/installing.md says for another compiler."""
    flang = shutil.which("flang-22") or pytest.skip("`make extras` installs flang")
    headers = Path(flang).resolve().parent.parent / "include" / "flang"
    module = ROOT / "fortran"
    glue = [module / "descriptor.c", module / "switch.c"]
    subprocess.run(["gcc", "-c", f"-I{headers}", f"-I{ROOT / 'include'}", *glue], check=True)
    sources = [module / "descriptor.f90", module / "stagescope.f90", "descriptor.o", "switch.o"]
    recorder = [f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", "-lstagescope"]
    program = ROOT / "tests" / "programs" / "fortran" / "marks.f90"
    subprocess.run([flang, "-w", *sources, program, *recorder], check=True)
    return "./a.out"


@pytest.mark.parametrize("compiler", ["gfortran", "flang"])
def test_every_kind_of_field(build, compiler):
    program = built_with_flang() if compiler == "flang" else build("fortran/marks.f90")
    assert command("run", "-o", "t", "--", program).returncode == 0
    outer, inner = ss.open("t").calls
    assert outer.meta == {"step": 7, "dt": 0.5, "last": True, "scheme": "upwind"}
    assert (outer.file, outer.line, inner.stage) == ("marks.f90", 24, "outer/inner")
    expected = {
        "u": U,
        "section": U[::-2, 1:3, 1],
        "none": np.zeros((3, 0), np.float32),
        "backwards": np.zeros(0),
        "far backwards": np.zeros((6, 0)),
        "many": np.arange(1, 17, dtype=np.int8).reshape((2, 1, 2, 1, 2, 1, 2), order="F"),
        "masses": np.array([0.5, 1, 1.5]),
        "flags": np.array([True, False, True]),
        "short": np.array([1, -2], np.int16),
        "long": np.array(2**60 + 1),
        "wave": np.array([1 + 2j, 3 - 4j], np.complex64),
        "wide": np.array(1 + 2j),
    }
    assert list(inner.inputs) == list(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(inner.inputs[name], array, strict=True)
    np.testing.assert_array_equal(inner.outputs["twice"], np.float32(2 * U[:, 0, 0]), strict=True)
    info = inner.inputs.info("u")
    assert (info.lower_bounds, info.halo) == ((-1, 0, 1), ((1, 2), (1, 1), (0, 0)))
    assert (info.fill, info.axes, inner.inputs.info("short").fill) == (-999, ("x", "y", "lev"), -2)


def test_mistakes_in_marks_fail_the_run(build):
    done = command("run", "-o", "t", "--", build("fortran/marks.f90"), "mistakes")
    assert done.returncode == 2
    for fault in ("lower_bounds needs", "not a logical", "hold the fill", "assumed size"):
        assert fault in done.stderr
    assert done.stderr.count("after it had ended") == 2


def test_a_program_records_itself(build):
    done = subprocess.run([build("fortran/marks.f90")], capture_output=True, text=True, check=True)
    assert done.stdout.split()[:3] == ["F", "[]", "[]"]
    assert "exists already" in done.stdout
    assert ss.open("own.trace").calls[0].outputs.info("u").max == 48


@needs_gdb
def test_cells_have_their_own_indices_from_diff_to_gdb(build):
    program = build("debugged/bound.f90", "-g")
    command("run", "-o", "good", "--", program)
    command("run", "-o", "bad", "--", program, "bug")
    report = command("diff", "good", "bad").stdout
    assert "at [0,1], which is u(-1,2)" in report
    assert "--watch 'u(-1,2)'" in report
    done = debug("--at", "solve#1", "--watch", "u(2,3)", "--", program)
    assert line_of("bound.f90", "writes") in [place for _, place in stops(done.stdout)]
    done = debug("--at", "solve#1", "--watch", "u(3,3)", "--", program)
    assert "its bounds are (-1:2,1:3)" in done.stdout + done.stderr


@pytest.mark.parametrize(("order", "cell"), [(np.array, "[0,1]"), (np.transpose, "[1,0]")])
def test_a_ports_cell_is_given_in_the_indices_of_a_fortran_reference(build, trace, order, cell):
    command("run", "-o", "good", "--", build("debugged/bound.f90", "-g"))
    before, after = np.zeros((2, 4, 3), np.float32)
    after[:, 2] = np.arange(-1, 3)
    after[0, 1] = 1
    port = trace([("solve", {"u": order(before).copy()}, {"u": order(after).copy()})])
    assert f"at {cell}, the reference's u(-1,2)" in command("diff", "good", port).stdout


@pytest.mark.parametrize(
    ("order", "axis"), [(np.array, "j"), (np.transpose, "i (the reference's j)")]
)
def test_a_plane_of_bad_cells_is_named_for_each_side(build, trace, order, axis):
    command("run", "-o", "good", "--", build("debugged/bound.f90", "-g"))
    before, after = np.zeros((2, 4, 3), np.float32)
    after[:, 2] = np.arange(-1, 3)
    after[:, 1] = 1
    port = trace([("solve", {"u": order(before).copy()}, {"u": order(after).copy()})])
    assert f"all at {axis}=1," in command("diff", "good", port).stdout


@pytest.mark.parametrize(("reference", "port"), [(0, 0), (32, 48), (0, 48), (32, 0)])
def test_check_compares_the_example_with_its_port(reference, port):
    def check(*flags):
        words = ["--reference", f"{EXAMPLES}/columns_reference {reference}"]
        words += ["--port", " ".join([f"{EXAMPLES}/columns_port {port}", *flags])]
        return strict_json(command("check", *words, "--json", env={"OMP_NUM_THREADS": "2"}).stdout)

    assert check()["verdict"] in ("identical", "equivalent")
    (finding,) = check("--bug")["findings"]
    assert [finding[key] for key in ("call", "field", "index", "cells")] == [1, "t", [4, 150], 1]


def test_blocks_of_any_length_agree():
    for name, length in (("reference", 32), ("reference", 48), ("reference", 0), ("port", 48)):
        program = EXAMPLES / f"columns_{name}", length
        command("run", "-o", f"{name}{length}", "--", *program, env={"OMP_NUM_THREADS": "2"})
    assert len({call.thread for call in ss.open("reference32").calls}) <= 2
    for other in ("reference48", "reference0", "port48"):
        assert diff_json("reference32", other)["verdict"] in ("identical", "equivalent")
    live = ["run", "--against", "reference32", "--isolate", "--overwrite", "-o", "live", "--"]
    assert command(*live, EXAMPLES / "columns_reference", 48).returncode == 0
    done = command(*live, EXAMPLES / "columns_port", 48, "--bug")
    assert done.returncode == 1
    assert "[3,4,6], which is global cell [4,150]" in done.stderr


def link_with_serialbox(source, output):
    flags = command("config", "--cflags", "--libs", "--serialbox").stdout.split()
    options = ["-cpp", "-DSERIALIZE", "-ffree-line-length-none", "-J", output.parent]
    subprocess.run(["gfortran", *options, source, "-o", output, *flags], check=True)
    return output


def run(*words):
    return subprocess.run(words, capture_output=True, text=True)


@pytest.fixture(scope="module")
def directives(tmp_path_factory):
    tool = Path(pytest.importorskip("serialbox").__file__).parent / "python/pp_ser/pp_ser.py"
    expanded = tmp_path_factory.mktemp("directives") / "expanded.f90"
    source = ROOT / "tests/programs/fortran/directives.f90"
    subprocess.run(
        [sys.executable, tool, "-m", "utils_ppser_kbuff", "-o", expanded, source], check=True
    )
    return link_with_serialbox(expanded, expanded.with_suffix(""))


def rows(done):
    assert done.returncode == 0, done.stderr
    return [line.split() for line in done.stdout.splitlines() if line.endswith("upper")]


def test_directives_write_what_serialbox_reads(directives):
    import serialbox

    assert len(rows(run(directives, "0", "ref"))) == 2
    archive = serialbox.Serializer(serialbox.OpenModeKind.Read, "data", "ref_rank3")
    u = 2 * np.arange(1.0, 91).reshape((6, 5, 3), order="F")
    second = archive.savepoint["dyn-in"].step[2]
    assert archive.global_metainfo.to_dict() == {"ie": 6, "title": "test"}
    np.testing.assert_array_equal(archive.read("u", second), u)
    np.testing.assert_array_equal(archive.read("w", archive.savepoint.levels.step[2]), u + 1)
    small = {name: archive.read(name, second).tolist() for name in ("odd", "dt", "wet", "label")}
    assert small == {
        "odd": [1, 3, 5, 7],
        "dt": [0.5],
        "wet": [True, False, True],
        "label": list(b"upper"),
    }
    assert not archive.has_field("hidden")
    assert archive.get_field_metainfo("u").metainfo["__jplushalosize"] == 1
    assert ss.open("data").calls[0].outputs.info("u").halo == ((1, 1), (1, 1), (0, 0))


def test_directives_read_and_perturb(directives):
    written = rows(run(directives, "0", "ref"))
    for row in written:
        row[3] = "0.00000000"  # A cell between those of the section.
    assert rows(run(directives, "1", "out")) == written
    assert rows(run(directives, "1", "ref")) == written  # Serialbox would wipe the reference.
    perturbed = rows(run(directives, "2", "out"))
    assert perturbed == rows(run(directives, "2", "out"))
    for exact, row in zip(written, perturbed, strict=True):
        assert all(0 < abs(float(row[i]) / float(exact[i]) - 1) <= 1e-3 for i in (0, 1, 2, 4))
        assert row[5:] == exact[5:]


@pytest.fixture(scope="module")
def serializer(tmp_path_factory):
    output = tmp_path_factory.mktemp("serializer") / "program"
    return link_with_serialbox(ROOT / "tests/programs/fortran/serializer.f90", output)


def test_queries_and_meta_info(serializer):
    assert run(serializer).stdout == "0.5 0 T m/s r F 2 4 3 0 0 12 1 2 0 1 0 0 0 0\n"
    assert run(serializer, "unclosed").returncode == 0
    assert ss.open("data").whole
    assert ss.open("data").calls[0].outputs["none"].shape == (0,)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [("twice", "holds 'u' already"), ("shape", "float64[3,4]"), ("missing", "no savepoint 'b'")],
)
def test_a_failed_read_or_write_ends_the_program(serializer, mistake, message):
    done = run(serializer, mistake)
    assert (done.returncode, message in done.stderr) == (1, True)
