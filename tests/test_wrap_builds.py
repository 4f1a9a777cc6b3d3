"""`wrap` as a compiler launcher: what a build system and a user see of it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from checking import check
from devices import nvcc_path
from helpers import COMMAND, command, mpirun
from unmarked import EXAMPLE, PORT, REFERENCE, WRAP, compiled, paths, recorded

import stagescope as ss

SCALE = """
    #include <stdio.h>
    void scale(int n, double* x) { for (int i = 0; i < n; ++i) x[i] *= 2; }
    int main(void) { double x[3] = {1, 2, 3}; scale(3, x); printf("%g\\n", x[2]); }
"""


def assert_finds_the_slip(directory):
    first = check(f"{directory}/reference", f"{directory}/port", "--locate")["first"]
    assert first["stage"] == "Step/Condense"
    assert Path(first["statement"]["file"]).name == "port.cpp"
    lines = (EXAMPLE / "port.cpp").read_text().splitlines()
    assert "pow(t[i] - 35.0, 2)" in lines[first["statement"]["line"] - 1]


def test_make_builds_in_parallel_and_the_sources_stay_as_they_were():
    shutil.copytree(EXAMPLE, "plain")
    shutil.copytree(EXAMPLE, "wrapped")
    subprocess.run(["make", "-sj2", "-C", "plain"], check=True)
    launchers = [f"FC={WRAP} gfortran", f"CXX={WRAP} g++"]
    subprocess.run(["make", "-sj2", "-C", "wrapped", *launchers], check=True)
    assert sorted(os.listdir("wrapped")) == sorted(os.listdir("plain"))
    for name in ("reference.f90", "port.cpp", "port.d", "weather.mod"):
        assert Path("wrapped", name).read_bytes() == Path("plain", name).read_bytes()
    assert_finds_the_slip("wrapped")


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_takes_it_as_its_launchers(generator):
    launchers = [
        f"-DCMAKE_{name}_LAUNCHER={COMMAND};wrap;--"
        for name in ("CXX_COMPILER", "CXX_LINKER", "Fortran_COMPILER")
    ]
    subprocess.run(["cmake", "-S", EXAMPLE, "-B", "b", "-G", generator, *launchers], check=True)
    subprocess.run(["cmake", "--build", "b", "-j2"], check=True)
    assert_finds_the_slip("b")


@pytest.mark.parametrize(("name", "source"), [("model.f90", REFERENCE), ("model.c", PORT)])
def test_the_bits_are_those_of_a_plain_build_whether_or_not_it_is_recorded(name, source):
    expected = subprocess.check_output(compiled(name, source, wrapped=False), text=True)
    program = compiled(name, source)
    assert subprocess.check_output(program, text=True) == expected
    for level in ("time", "full"):
        assert command("run", "-o", level, "--level", level, "--", program).stdout == expected


@pytest.mark.parametrize("flags", [["-O0"], ["-O3", "-ffast-math"], ["-flto"], ["-Os", "-fPIC"]])
def test_other_flags_give_the_same_stages(flags):
    trace = recorded(compiled("model.f90", REFERENCE, "-fopenmp", *flags))
    assert set(paths(trace)) == {"set_up", "step", "step/condense", "step/precipitate", "total"}


def test_diagnostics_are_the_compilers_own():
    Path("bad.c").write_text(
        "double f(int n, double* x) {\n  double s;\n  int unused;\n"
        "  for (int i = 0; i < n; ++i) s += x[i + 4];\n  return s;\n}\n"
    )
    for extra in ([], ["-Dreturn=;;("]):
        words = ["gcc", "-O2", "-Wall", "-Wextra", "-c", "bad.c", *extra]
        plain = subprocess.run(words, capture_output=True, text=True)
        wrapped = command("wrap", "--", *words)
        assert "bad.c:" in plain.stderr
        assert (wrapped.returncode, wrapped.stderr) == (plain.returncode, plain.stderr)


@pytest.mark.parametrize("question", [["--version"], ["-dumpversion"], ["-E", "-P", "a.c"]])
def test_questions_go_to_the_compiler(question):
    Path("a.c").write_text("#define N 3\nint n = N;\n")
    expected = subprocess.check_output(["gcc", *question], text=True)
    assert command("wrap", "--", "gcc", *question).stdout == expected


def test_fixed_form_with_the_preprocessor_and_common_blocks():
    Path("model.F").write_text(
        "#define N 4\n"
        "      PROGRAM P\n      REAL*8 A(N), W\n      COMMON /C/ W\n      DATA A /1,2,3,4/\n"
        "      W = 3\n      CALL SCALE(N, A)\n      STOP\n      END\n"
        "      SUBROUTINE SCALE(M,\n     &  X)\n      REAL*8 X(*), W\n      COMMON /C/ W\n"
        "      DO 10 I = 1, M\n   10 X(I) = X(I) * W\n      END\n"
    )
    assert command("wrap", "--", "gfortran", "-w", "model.F", "-o", "model").returncode == 0
    call = recorded("./model").call("scale#0")
    assert (call.inputs["w"], call.outputs["x"].tolist()) == (3, [3, 6, 9, 12])


def test_a_helper_in_another_file_or_library_is_followed():
    Path("lib.c").write_text("double gain = 3;\nvoid amplify(double* x) { *x *= gain; }\n")
    command("wrap", "--", "gcc", "-O2", "-fPIC", "-shared", "lib.c", "-o", "libgain.so", check=True)
    source = SCALE.replace("x[i] *= 2", "amplify(x + i)").replace(
        "void scale", "void amplify(double*);\n    void scale"
    )
    call = recorded(compiled("a.c", source, "-L.", "-lgain", "-Wl,-rpath,$ORIGIN")).call("scale#0")
    assert (call.inputs["gain"], call.outputs["x"].tolist()) == (3, [3, 6, 9])


@pytest.mark.skipif(not shutil.which("mpif90"), reason="`make build` installs MPI")
def test_what_mpi_delivers_is_an_output_on_each_rank():
    Path("m.f90").write_text("""
        program m
          use mpi
          real(8) :: x(40)
          integer :: rank, e
          call mpi_init(e)
          call mpi_comm_rank(mpi_comm_world, rank, e)
          x = rank + 1
          call add_up(x)
          call mpi_finalize(e)
        contains
          subroutine add_up(v)
            real(8) :: v(:), s(size(v))
            call mpi_allreduce(v, s, size(v), mpi_real8, mpi_sum, mpi_comm_world, e)
            v = s
          end
        end""")
    command("wrap", "--", "mpif90", "-O2", "m.f90", "-o", "m", check=True)
    command("run", "-o", "t", "--", *mpirun(2, "./m"), check=True)
    sums = {c.rank: set(c.outputs["v"]) for c in ss.open("t").calls if c.stage == "add_up"}
    assert sums == {0: {3}, 1: {3}}


def test_the_host_code_of_cuda_is_wrapped():
    nvcc = nvcc_path()
    Path("a.cu").write_text("__global__ void kernel(double* x) { x[0] = 1; }\n" + SCALE)
    libraries = f"-L{nvcc.resolve().parent.parent / 'lib'}"
    command("wrap", "--", nvcc, "-O2", "a.cu", libraries, "-o", "a", check=True)
    assert recorded("./a").call("scale#0").outputs["x"].tolist() == [2, 4, 6]


def test_a_routine_that_cannot_be_copied_is_listed_and_prevents_a_pass():
    Path("a.c").write_text(SCALE.replace("double* x)", "double* x, ...)"))
    done = command("wrap", "--", "gcc", "a.c", "-o", "a")
    assert re.search(r"a.c:3:\d+: note: .*scale.* any number of arguments", done.stderr)
    assert subprocess.check_output("./a", text=True) == "6\n"
    result = check("./a", "./a")
    assert result["verdict"] == "incomplete"
    assert "scale" in result["gaps"][0]["message"]


def test_another_release_of_gcc_gets_its_own_plugin(tmp_path):
    plugins = subprocess.check_output(["gcc", "-print-file-name=plugin"], text=True).strip()
    Path("elsewhere").symlink_to(plugins)
    other = Path("other-gcc").absolute()
    other.write_text(
        f'#!/bin/sh\n[ "$1" = -print-file-name=plugin ] && exec echo {tmp_path}/elsewhere\n'
        'exec gcc "$@"\n'
    )
    other.chmod(0o755)
    Path("a.c").write_text(SCALE)
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    said = [command("wrap", "--", other, "a.c", "-o", "a", env=cache).stderr for _ in range(2)]
    assert ("building the plugin" in said[0], said[1]) == (True, "")
    assert "scale" in paths(recorded("./a"))
    Path("elsewhere").unlink()
    assert "-plugin-dev" in command("wrap", "--", other, "a.c", env=cache).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "needs a compiler"),
        (["--", "no-such-cc", "a.c"], "no such program"),
        (["--", "true", "a.c"], "is not GCC"),
        (["--", "gcc", "-static", "a.c"], "leave that flag out"),
        (["--routines", "a,,b", "--", "gcc", "a.c"], "empty part"),
    ],
)
def test_what_cannot_work_is_refused(words, message):
    done = command("wrap", *words)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
