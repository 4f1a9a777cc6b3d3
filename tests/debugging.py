"""Runs `stagescope debug --batch` with the real gdb, and reads what it prints."""

import re
import shutil

import pytest
from helpers import ROOT, command

SOURCES = ROOT / "tests" / "programs" / "debugged"

needs_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="`make extras` installs gdb")


def debug(*arguments, **options):
    return command("debug", "--batch", *arguments, **options)


def line_of(file, comment):
    """The file and line that hold this comment."""
    lines = (SOURCES / file).read_text().splitlines()
    pattern = re.compile(rf"(//|/\*|#|!) (NOLINT: )?{comment}( \*/)?$")
    (number,) = (n for n, line in enumerate(lines, 1) if pattern.search(line))
    return f"{file}:{number}"


def stops(text):
    """Each headline with the file and line under it."""
    return re.findall(r"^(\S.*)\n  \S.* at (?:.*/)?(\S+)\n +\d+ \| ", text, re.MULTILINE)


def frames(text, title="backtrace"):
    """Each frame's function, and its file and line."""
    block = re.search(rf"^{title}:\n((?:  .*\n)*)", text, re.MULTILINE)[1]
    return re.findall(r"^ +(?:#\d+|py)  (.*?) (?:at|in) (?:.*/)?(\S+)$", block, re.MULTILINE)
