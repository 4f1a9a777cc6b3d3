"""Builds programs that have no marks, and reads what was found in them."""

import subprocess
import textwrap
from pathlib import Path

import numpy as np
from helpers import COMMAND, ROOT, command

import stagescope as ss

EXAMPLE = ROOT / "examples" / "unmarked"
WRAP = f"{COMMAND} wrap --"
COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran", ".f": "gfortran"}


def compiled(name, source, *flags, options=(), wrapped=True):
    """The command of the program. GCC checks the code that the plugin has made."""
    Path(name).write_text(textwrap.dedent(source))
    program = f"./{Path(name).stem}{'' if wrapped else '-plain'}"
    launcher = [COMMAND, "wrap", *options, "--"] if wrapped else []
    compiler = COMPILERS[Path(name).suffix.lower()]
    words = [compiler, "-O2", "-g", "-fchecking", name, *flags, "-o", program, "-lm"]
    subprocess.run([*launcher, *words], check=True)
    return program


def recorded(program, *options, trace="t"):
    done = command("run", "-o", trace, "--overwrite", *options, "--", *program.split())
    assert done.returncode == 0, done.stderr
    return ss.open(trace)


def cells(fields, name):
    """As a flat list in the order of memory, with None for a cell that was not touched."""
    fill = fields.info(name).fill
    return [None if x == fill else x for x in np.ravel(fields[name], order="K").tolist()]


def paths(trace):
    return list(dict.fromkeys(call.stage for call in trace.calls))


def edited(text, old, new):
    """The text with one change, and the line of that."""
    assert text.count(old) == 1, old
    return text.replace(old, new), text[: text.index(old)].count("\n") + 1


REFERENCE = (EXAMPLE / "reference.f90").read_text()
SLIPPED = (ROOT / "tests" / "programs" / "showers.c").read_text()
PORT, SLIP_LINE = edited(SLIPPED, "t[i] - 35.0", "t[i] - 36.0")
