"""Runs the examples of the README and the manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import manual
import pytest
from devices import FAKE, require
from helpers import BUILD, COMMAND, ROOT, command, compile_program, noise, python
from manual import commands_of, examples

# Commands that cannot run here, and why.
NOT_RUN = {
    r"^(sudo|make|pip|conda|npm|cmake|scripts/)": "it installs; scripts/install-check tries those",
    r"srun |nsys |nvcc |\bcuda\b": "it needs a cluster or a GPU",
    r"--core ": "it needs a core, as test_debug_backtraces.py has",
    r"stagescope view ": "it runs until Ctrl-C, as in test_viewer.py",
}


def each(*languages):
    found = examples(*languages)
    return pytest.mark.parametrize("example", found, ids=[f"{e.page}:{e.line}" for e in found])


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    directory = tmp_path_factory.mktemp("manual")
    before = os.getcwd()
    os.chdir(directory)
    manual.furnish()
    os.chdir(before)
    return directory


@pytest.fixture(autouse=True)
def room(furnished, clean_environment, monkeypatch):
    for entry in furnished.iterdir():
        Path(entry.name).symlink_to(entry)
    folders = [COMMAND.parent, Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", ":".join(map(str, folders)))
    monkeypatch.setenv("PKG_CONFIG_PATH", str(BUILD / "lib/pkgconfig"))
    for name in ("ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM", "MCA_rmaps_base_oversubscribe"):
        monkeypatch.setenv(f"OMPI_{name}", "1")


def test_every_kind_of_example_is_run():
    kinds = {"sh", "python", "cpp", "c", "fortran", "toml", "cmake", "output"}
    in_test_examples = {"console"}
    assert {example.language for example in examples()} == kinds | in_test_examples


def run_command(line):
    for word, program in (("debug", "gdb"), ("mpirun", "mpirun")):
        if word in line.split() and shutil.which(program) is None:
            pytest.skip(f"{program} is not installed")
    # What the command makes must not be there yet.
    for made in re.findall(r"(?:-o |_TRACE=|convert \S+ )([\w.]+)", line.partition(" # ")[0]):
        if Path(made).is_symlink():
            Path(made).unlink()
        shutil.rmtree(made, ignore_errors=True)
    line = re.sub(
        r"(stagescope sweep \w+=\d+,\d+),\.\.\.,\d+", r"\1 --repeats 1", line
    )  # For time.
    done = subprocess.run(
        ["bash", "-c", line], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
    )
    has_verdict = re.search(r"stagescope (diff|nan|profile .* --vs) ", line)
    assert done.returncode in ((0, 1) if has_verdict else (0,)), f"{line}\n{done.stderr}"
    assert "matched no" not in done.stderr


@each("sh")
def test_commands(example):
    for line in commands_of(example):
        if not any(re.search(pattern, line) for pattern in NOT_RUN):
            run_command(line)


@each("python")
def test_python(example, request):
    text = example.text
    for made in re.findall(r'ss\.record\("(.*?)"', text):
        Path(made).unlink()
    if "ss.compare" in text:
        subprocess.run(
            request.getfixturevalue("with_torch")(python(manual.MODELS + text)), check=True
        )
        return
    if "pytest" in text:
        Path("test_port.py").write_text(f"{manual.PORT}\n{text}")
        words = [sys.executable, "-m", "pytest", "test_port.py"]
        assert "10 passed" in subprocess.check_output(words, text=True)
        return
    words = python(f"{manual.PYTHON}{manual.TORCH if 'torch' in text else ''}{text}\naround.end()")
    if "torch" in text:
        words = request.getfixturevalue("with_torch")(words)
    done = command("run", "-o", "t", "--", *words)
    assert done.returncode == 0, done.stderr


@each("c", "cpp", "fortran")
def test_compiled_languages(example):
    lines = example.text.splitlines(keepends=True)
    includes = "".join(line for line in lines if line.startswith("#include"))
    body = "".join(line for line in lines if not line.startswith(("#include", "use ")))
    name, frame, flags = {
        "c": ("a.c", manual.C, []),
        "cpp": ("a.cpp", manual.CPP, []),
        "fortran": ("a.F90", manual.FORTRAN, ["-ffree-line-length-none"]),
    }[example.language]
    if "opencl" in includes:
        require("opencl")
        frame, flags = manual.OPENCL, ["-lOpenCL"]
    if "cuda" in includes:
        frame = manual.CUDA
        flags = [f"-I{ROOT}/tests/fake_cuda", f"-L{FAKE}", f"-Wl,-rpath,{FAKE}", "-lcuda"]
    if example.language == "fortran":
        includes = "#include <stagescope/stagescope.fh>\n"
        if "type(" not in body:
            begin = "" if "%begin" in body else 'call stage%begin("around")\n'
            body = f"type(stagescope_stage) :: stage\n{begin}{body}call stage%end()\n"
        if "global_shape" in body:
            frame = frame.replace("u(8, 8, 2)", "u(8, 8)")
    Path(name).write_text(includes + frame.replace("EXAMPLE", f"\n{body}"))
    program = compile_program(Path(name).resolve(), [*flags, "-w"], "./example")
    done = command("run", "-o", "t", "--", program)
    assert done.returncode == 0, done.stderr


@each("cmake")
def test_cmake(example):
    start = "cmake_minimum_required(VERSION 3.16)\nproject(M C)\nadd_executable(model model.c)\n"
    Path("CMakeLists.txt").write_text(start + example.text)
    place = command("config", "--cmake-dir").stdout.strip()
    subprocess.run(["cmake", "-B", "b1", "-G", "Ninja", f"-DStagescope_DIR={place}"], check=True)
    subprocess.run(["cmake", "--build", "b1"], check=True)
    assert command("run", "-o", "t", "--", "b1/model").returncode == 0


@each("toml")
def test_the_mapping(example, trace):
    w, t = noise(2, 3), noise(8, 8)
    reference = [
        ("h/3/mlp/c_fc", {"weight": w}, {"y": w}),
        ("step/laplacian", {"u": t}, {"lap": 2 * t}),
        ("step/flux", {"lap": 2 * t}, {"tend_u": t[2:-2, 2:-2]}),
    ]
    run = [
        ("upload", {}, {"x": w}),
        ("fc", {"w": w.T}, {"y": w}, {"layer": 3}),
        ("step/kernel", {"u": t}, {"tend_u": t * (1 + 1e-6)}),
    ]
    Path("stagescope.toml").write_text(example.text)
    assert command("diff", trace(reference), trace(run)).returncode == 0
