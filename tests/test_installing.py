"""An installed Stagescope, and a build with no marks. scripts/install-check tries pip and conda."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from helpers import (
    BUILD,
    COMMAND,
    COMPAT,
    ROOT,
    assert_scales_twice,
    command,
    commands,
    compiler_for,
)


def output(*words, **variables):
    return subprocess.check_output(words, text=True, env={**os.environ, **variables})


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    output("cmake", "--install", BUILD, "--prefix", directory / "first")
    return (directory / "first").rename(directory / "moved")


def assert_works(program, prefix):
    assert str(prefix) in output("ldd", program)
    assert_scales_twice(program, stagescope=prefix / "bin" / "stagescope")


def test_the_command_of_a_wheel_is_native_and_finds_its_package():
    packages = Path(sysconfig.get_path("purelib", vars={"base": "env"}))
    packages.mkdir(parents=True)
    Path("env/bin").mkdir()
    launcher = shutil.copy(BUILD / "launcher" / "stagescope", "env/bin")
    assert Path(launcher).read_bytes().startswith(b"\x7fELF")
    lost = subprocess.run([launcher], capture_output=True, text=True)
    assert (lost.returncode, "python -m stagescope" in lost.stderr) == (2, True)
    (packages / "stagescope").symlink_to(COMMAND.parent.parent)
    os.symlink(launcher, "linked")
    assert output("./linked", "--version") == command("--version").stdout


def test_find_package(prefix):
    output("cmake", "-S", COMPAT, "-B", "user", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", "user")
    for suffix in ("c", "cpp", "f90"):
        assert_works(f"user/program_{suffix}", prefix)


def pkg_config(prefix, package):
    words = ["pkg-config", "--cflags", "--libs", package]
    return output(*words, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig").split()


@pytest.mark.parametrize("suffix", ["c", "cpp", "f90"])
def test_pkg_config(prefix, suffix):
    source = COMPAT / f"program.{suffix}"
    flags = pkg_config(prefix, "stagescope-fortran" if suffix == "f90" else "stagescope")
    output(*compiler_for(source), source, *flags)
    assert_works("./a.out", prefix)


def test_pkg_config_for_serialbox(prefix):
    Path("a.f90").write_text(
        "use m_serialize; type(t_serializer) :: s; type(t_savepoint) :: p\n"
        "call fs_create_serializer('d', 'p', 'w', s); call fs_create_savepoint('here', p)\n"
        "call fs_write_field(s, p, 'u', [1d0, 2d0]); call fs_destroy_serializer(s); end\n"
    )
    output("gfortran", "a.f90", *pkg_config(prefix, "stagescope-serialbox"))
    output("./a.out")
    assert "1 field" in command("verify", "d").stdout


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("suffix", ["c", "cpp"])
def test_the_switch_removes_every_mark(suffix, level):
    source = COMPAT / f"program.{suffix}"
    output(*compiler_for(source), source, level, "-DSTAGESCOPE_DISABLE", f"-I{ROOT}/include")
    done = command("run", "-o", "t", "--", "./a.out")
    assert (done.returncode, "nothing was recorded" in done.stderr) == (2, True)
    if level == "-O2":
        assert not any(word in Path("a.out").read_bytes() for word in (b"stagescope", b"factor"))


def test_files_with_and_without_marks_link_into_one_program():
    source = COMPAT / "program.cpp"
    flags = command("config", "--cflags", "--libs").stdout.split()
    compiler = compiler_for(source)
    output(*compiler, "-c", source, "-DSTAGESCOPE_DISABLE", "-Dmain=other", f"-I{ROOT}/include")
    output(*compiler, "program.o", source, *flags)
    assert_scales_twice("./a.out")


def test_fortran_without_marks(prefix):
    stub = prefix / "share/stagescope/fortran/disabled.f90"
    output("gfortran", stub, ROOT / "tests/programs/fortran/marks.f90", "-o", "all")
    example = ROOT / "examples/columns/reference.F90"
    output("gfortran", "-fopenmp", "-DSTAGESCOPE_DISABLE", f"-I{ROOT}/include", stub, example)
    assert output("./a.out") == output(BUILD / "examples" / "columns_reference")


COMPLETE = {
    "bash": """eval "$(stagescope completion bash)"; COMP_WORDS=($0)
        [[ $0 = *' ' ]] && COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _stagescope stagescope; echo "${COMPREPLY[@]}" """,
    "zsh": """compdef() {}; compadd() { echo ${(P)2} }; _files() {}
        eval "$(stagescope completion zsh)"; words=("${(@s: :)0}"); CURRENT=$#words; _stagescope""",
    "fish": "stagescope completion fish | source; complete -C $argv[1]",
}


@pytest.mark.parametrize("shell", COMPLETE)
@pytest.mark.parametrize(
    ("line", "choices"),
    [
        ("stagescope d", "debug devices diff doctor"),
        ("stagescope diff a --j", "--json --junit"),
        ("stagescope run --level ", "full off summary time"),
        ("stagescope run -- program --le", ""),
    ],
)
def test_completion(shell, line, choices):
    if shutil.which(shell) is None:
        pytest.skip(f"{shell} is not installed; `make extras` installs it")
    path = f"{COMMAND.parent}:{os.environ['PATH']}"
    assert sorted(output(shell, "-c", COMPLETE[shell], line, PATH=path).split()) == choices.split()


def test_the_manual_names_every_flag():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    flags = {
        flag for name in commands() for flag in command("_complete", name, "--").stdout.split()
    }
    assert {flag for flag in flags - {"--help"} if flag not in manual} == set()
