"""Tells whose code a frame is, and which of the user's modules lack debug information."""

import re
from pathlib import Path

import gdb

_SYSTEM = ("/usr/include/", "/usr/lib", "/lib/", "/lib64/", "/usr/local/cuda", "system-supplied")
_OURS = re.compile(r"/libstagescope[^/]*$|/stagescope/(_record\.[^/]*|\w+\.(h|hpp|py))$")
_OUR_FUNCTION = re.compile(r"([\w:*&]+ )*(stagescope(::|_)|__stagescope_MOD_)")
# Runtimes that an environment may bring along, and the headers of compilers and binding libraries.
_RUNTIME = re.compile(r"/(lib(c|m|ffi|gomp|omp|stdc\+\+|gcc_s|gfortran)[-.][^/]*|lib-dynload/.*)$")
_HEADER = re.compile(r"/include/c\+\+/|/lib/gcc/|/(nanobind|pybind11)/")

HOW_TO_REBUILD = """\
  with CMake              cmake -DCMAKE_BUILD_TYPE=RelWithDebInfo, or Debug
  with scikit-build-core  pip install . -Ccmake.build-type=RelWithDebInfo -Cinstall.strip=false
  with setuptools         rm -r build; CFLAGS=-g CXXFLAGS=-g pip install .
  by hand                 add -g, and do not strip it"""


def _program() -> str:
    return gdb.selected_inferior().progspace.filename or ""


def module_at(address: int) -> str:
    return gdb.solib_name(address) or _program()


def is_interpreter(module: str) -> bool:
    return re.match(r"(lib)?python[\d.]*[a-z]?(\.so.*)?$", Path(module).name) is not None


def is_ours(module: str, file: str, function: str) -> bool:
    return bool(_OURS.search(module) or _OURS.search(file) or _OUR_FUNCTION.match(function))


def is_library(path: str) -> bool:
    """Whether a module or a source file is of the system, of Python or of a published package."""
    if path.startswith((*_SYSTEM, "<frozen")) or _RUNTIME.search(path) or _HEADER.search(path):
        return True
    installed = re.match(r"(.*/(?:site|dist)-packages)/(.*)", path)
    if installed is None:
        return is_interpreter(path) or re.search(r"/lib/python3\.\d+/", path) is not None
    # pip notes what it has built from a directory.
    local = Path(installed[1]).glob("*.dist-info/direct_url.json")
    records = (note.with_name("RECORD") for note in local)
    return not any(
        installed[2] in each.read_text(errors="replace") for each in records if each.exists()
    )


def without_debug_information() -> list[str]:
    """The user's modules among those that have been loaded."""
    listing = gdb.execute("info sharedlibrary", to_string=True)
    modules = re.findall(r"Yes \(\*\) +(.*)", listing)
    program = _program()
    if program and not any(gdb.lookup_global_symbol(name) for name in ("main", "MAIN__")):
        modules.append(program)
    return [module for module in modules if not is_library(module) and not is_ours(module, "", "")]
