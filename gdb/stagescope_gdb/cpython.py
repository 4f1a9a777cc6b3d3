"""Finds a thread's Python frames in the memory of CPython, without its debug information."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gdb

from stagescope_gdb import line_table
from stagescope_gdb.memory import linked, read, symbol, text, word

VERSIONS = "3.10 to 3.14"


class Offsets(NamedTuple):
    """Each is `offsetof` against the internal headers of that version, on a 64-bit machine."""

    interpreters: int  # In the runtime.
    next_interpreter: int
    threads: int
    next_thread: int
    thread_id: int
    innermost: int  # A frame, or before 3.13 a C frame.
    previous: int  # In a frame.
    code: int
    instruction: int
    owner: int
    file: int  # In a code object.
    name: int
    lines: int
    first_line: int
    bytecode: int


_FIXED = {
    10: Offsets(32, 0, 8, 8, 176, 48, 24, 32, 96, 0, 104, 112, 120, 40, 0),
    11: Offsets(40, 0, 16, 8, 160, 56, 48, 32, 56, 68, 112, 128, 136, 72, 184),
    12: Offsets(40, 0, 72, 8, 144, 56, 8, 0, 56, 70, 112, 128, 136, 68, 192),
}
# Later versions publish their offsets, at these places of the runtime.
_PUBLISHED = {
    13: Offsets(40, 64, 72, 168, 200, 184, 232, 240, 248, 264, 280, 296, 304, 312, 344),
    14: Offsets(40, 64, 72, 192, 224, 208, 256, 264, 272, 288, 320, 336, 344, 352, 384),
}
_FIRST_OWNER_WITHOUT_CODE = 3


class Frame(NamedTuple):
    name: str
    file: str
    line: int
    anchor: int  # An address in the native frame that is running it.


class UnknownVersionError(Exception):
    pass


def _minor_version() -> int:
    if address := symbol("Py_Version"):
        version = word(address)
        major, minor = version >> 24, version >> 16 & 0xFF
        if major == 3 and (minor in _FIXED or minor in _PUBLISHED):
            return minor
        raise UnknownVersionError(f"Python {major}.{minor}")
    if symbol("Py_NewRef"):  # New in 3.10, which is the last without Py_Version.
        return 10
    paths = " ".join(str(Path(module.filename or "").resolve()) for module in gdb.objfiles())
    named = re.search(r"python(\d\.\d+)", paths)
    raise UnknownVersionError(f"Python {named[1]}" if named else "a Python before 3.10")


class Interpreter:
    def __init__(self, runtime: int) -> None:
        self._runtime = runtime
        self._minor = _minor_version()
        if self._minor in _FIXED:
            self._at = _FIXED[self._minor]
        elif word(runtime + 16):
            raise UnknownVersionError(f"free-threaded Python 3.{self._minor}")
        else:
            self._at = Offsets(*(word(runtime + place) for place in _PUBLISHED[self._minor]))

    @staticmethod
    def find() -> Interpreter | None:
        """Raises UnknownVersionError."""
        runtime = symbol("_PyRuntime")
        return Interpreter(runtime) if runtime else None

    def frames(self, thread: gdb.InferiorThread) -> Iterator[Frame]:
        """Innermost first. It does not matter which thread holds the interpreter's lock."""
        at = self._at
        wanted = thread.ptid[1] if self._minor > 10 else _pthread(thread)
        for interpreter in linked(word(self._runtime + at.interpreters), at.next_interpreter):
            for state in linked(word(interpreter + at.threads), at.next_thread):
                if word(state + at.thread_id) == wanted:
                    yield from (self._describe(*found) for found in self._anchored(state))

    def _anchored(self, state: int) -> Iterator[tuple[int, int]]:
        at = self._at
        innermost = word(state + at.innermost)
        if self._minor == 10:
            yield from zip(
                linked(word(state + 24), at.previous), linked(innermost, 8), strict=False
            )
        elif self._minor == 11:
            anchor = innermost
            for frame in linked(word(innermost + 8), at.previous):
                yield frame, anchor
                if word(frame + at.owner, 1):  # In this version, whether native code called it.
                    anchor = word(anchor + 16)
        else:
            # Each run of frames ends in one without code, which is on the native stack.
            run = []
            for frame in linked(word(innermost) if self._minor == 12 else innermost, at.previous):
                if word(frame + at.owner, 1) < _FIRST_OWNER_WITHOUT_CODE:
                    run.append(frame)
                else:
                    yield from ((each, frame) for each in run)
                    run = []
            yield from ((each, 0) for each in run)

    def _describe(self, frame: int, anchor: int) -> Frame:
        at = self._at
        code = word(frame + at.code) & ~3  # The low bits are tags.
        table = word(code + at.lines)
        entries = text(table + 32, word(table + 16))
        line = word(code + at.first_line, 4)
        if self._minor == 10:
            line += line_table.of_pairs(entries, word(frame + at.instruction, 4, signed=True))
        else:
            line += line_table.of_locations(
                entries, (word(frame + at.instruction) - code - at.bytecode) // 2
            )
        return Frame(
            self._string(word(code + at.name)), self._string(word(code + at.file)), line, anchor
        )

    def _string(self, address: int) -> str:
        length, state = min(word(address + 16), 4096), word(address + 32, 1)
        width, is_ascii = state >> 2 & 7, state >> 6 & 1
        header = ((72, 48) if self._minor < 12 else (56, 40))[is_ascii]
        encoding = {2: "utf-16-le", 4: "utf-32-le"}.get(width, "latin-1")
        return read(address + header, length * width).decode(encoding, "replace")


def _pthread(thread: gdb.InferiorThread) -> int:
    try:
        return int.from_bytes(thread.handle(), "little")
    except RuntimeError:  # gdb has no libthread_db. On x86-64, this register is the same.
        return int(gdb.newest_frame().read_register("fs_base"))
