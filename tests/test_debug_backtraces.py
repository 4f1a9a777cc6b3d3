"""Python and native frames in one backtrace, held to Python's own traceback."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from debugging import SOURCES, debug, frames, line_of, needs_gdb, stops
from helpers import ROOT, python

pytestmark = needs_gdb
NESTED = SOURCES / "nested.py"
CRASH = line_of("core.cpp", "crashes")


def other_python(version):
    path = ROOT / ".extras" / "pythons" / version / "bin" / "python"
    return path if path.exists() else pytest.skip(f"`make extras` installs Python {version}")


@pytest.fixture(params=["this", "3.10", "3.12", "3.13", "3.14"])
def interpreter(request):
    return sys.executable if request.param == "this" else other_python(request.param)


@pytest.fixture(scope="module")
def library(build):
    return build(
        "debugged/core.cpp", "-g", "-O2", "-shared", "-fPIC", "-fno-optimize-sibling-calls"
    )


def assert_python_frames_are_its_own(shown):
    found = [(name.split(".")[-1], place.split(":")[1]) for name, place in shown if ".py:" in place]
    assert found == [
        (name, str(line)) for name, line in json.loads(Path("frames.json").read_text())
    ]


def assert_interleaved(text):
    assert stops(text)[0][1] == CRASH
    shown = [frame for frame in frames(text) if ":" in frame[1]]
    assert_python_frames_are_its_own(shown)
    assert shown[0] == ("crash", CRASH)
    assert shown[5] == ("call_back", line_of("core.cpp", "calls back"))
    assert shown[6][0] == "外"


@pytest.mark.parametrize("where", ["main", "thread"])
def test_a_crash_under_python_cpp_python_cpp(interpreter, library, where):
    done = debug("--", interpreter, NESTED, library, "crash", where)
    assert done.returncode == 1
    assert "stopped by SIGSEGV" in done.stdout
    assert_interleaved(done.stdout)
    assert "open stages:\n  'outer/inner#0'  core.cpp:6\n  'outer#0'" in done.stdout


def test_a_core_file(interpreter, library):
    program = [interpreter, NESTED, library, "crash"]
    dump = ["gdb", "-nx", "-batch", "-ex", "set environment STAGESCOPE_TRACE=t", "-ex", "run"]
    subprocess.run([*dump, "-ex", "gcore dumped", "--args", *program], capture_output=True)
    done = debug("--core", "dumped", "--", interpreter)
    Path("dumped").unlink()
    assert done.returncode == 1
    assert "the core was dumped by SIGSEGV" in done.stdout
    assert_interleaved(done.stdout)
    assert "open stages:\n  'outer/inner#0'\n  'outer#0'" in done.stdout


def test_a_file_that_is_no_core():
    Path("core").write_text("text")
    assert debug("--core", "core", "--", sys.executable).returncode == 2


@pytest.mark.parametrize("place", ["crash", CRASH])
def test_a_breakpoint_in_a_library_that_loads_later(build, place):
    library = build("debugged/core.cpp", "-g", "-shared", "-fPIC")
    done = debug("--break", place, "--ex", "bt", "--", sys.executable, NESTED, library, "crash")
    assert done.returncode == 0
    assert stops(done.stdout)[0][0] == f"stopped at the breakpoint '{place}'"
    assert_python_frames_are_its_own(frames(done.stdout))
    assert "[Python] leaf" in done.stdout


def test_a_worker_is_shown_with_the_thread_that_waits_for_it(library):
    text = debug("--", sys.executable, NESTED, library, "crash_in_worker").stdout
    assert stops(text)[0][1] == line_of("core.cpp", "crashes in a worker")
    assert_python_frames_are_its_own(frames(text, "meanwhile in thread 1"))
    assert "'outer/waits#0'" in text


def test_an_unknown_python_is_named_and_native_frames_still_print(library):
    text = debug("--", other_python("3.9"), NESTED, library, "crash").stdout
    assert "this is Python 3.9, whose frames are not shown" in text
    assert ("call_back", line_of("core.cpp", "calls back")) in frames(text)


@pytest.mark.parametrize("options", [[], ["--break", CRASH]])
def test_a_module_without_debug_information_gets_one_warning(build, options):
    bare = build("debugged/core.cpp", "-shared", "-fPIC")
    done = debug(
        *options, "--ex", "stagescope backtrace", "--", sys.executable, NESTED, bare, "crash"
    )
    assert done.stdout.count("was built without -g") == 1
    assert f"'{bare}'" in done.stdout
    assert all(tool in done.stdout for tool in ("CMake", "scikit-build-core", "setuptools"))
    assert ("never resolved" in done.stdout) == bool(options)
    assert_python_frames_are_its_own(frames(done.stdout))


@pytest.mark.parametrize("way", ["module", "shim", "script", "wrapper"])
def test_ways_to_start_python(way):
    python("for step in range(3):\n    with ss.stage('solve'):\n        pass", "model.py")
    executables = {
        "python3": f'#!/usr/bin/env bash\nexec "{sys.executable}" "$@"\n',
        "tool": f"#!{sys.executable}\nimport model\n",
        "wrapper": f'#!/bin/sh\nexec "{sys.executable}" model.py\n',
    }
    for name, text in executables.items():
        Path(name).write_text(text)
        shutil.copymode(sys.executable, name)
    program = {
        "module": [sys.executable, "-m", "model"],
        "shim": ["./python3", "model.py"],
        "script": ["./tool"],
        "wrapper": ["./wrapper"],
    }[way]
    done = debug("--at", "solve#2", "--", *program)
    assert stops(done.stdout) == [("stopped at the entry of 'solve#2'", "model.py:5")]
