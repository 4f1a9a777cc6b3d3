"""Reads the recorder's open calls and its reason to stop, through the table of debug_table.cpp."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import gdb

from stagescope_gdb.memory import LONGEST_LIST, linked, printable, read, symbol, text, word

HOOK = "stagescope_debug_stop_"
_VERSION = 1
_UNNUMBERED = 2**64 - 1


class _Table(NamedTuple):
    version: int
    event: int
    follows_next: int
    threads: int
    next_thread: int
    thread_id: int
    bottom: int
    top: int
    handle: int
    stage: int
    number: int
    description: int
    is_followed: int
    path: int


class Reason(IntEnum):
    CHOSEN = 1  # The entry of the call that was asked for.
    ENTRY = 2
    FIELD = 3
    EXIT = 4
    TRAP = 5
    FAILED_CHECK = 6  # It has no call.
    STATEMENT = 7  # Nor has this.


class Field(NamedTuple):
    name: str
    role: str
    type: str
    code: int  # Of the type.
    shape: list[int]
    strides: list[int]  # In bytes.
    lower_bounds: list[int]
    cell_bytes: int
    address: int
    on_device: bool
    is_read_only: bool
    is_final: bool  # An output that is captured at its mark.
    fill: list[int]

    def __str__(self) -> str:
        shape = ",".join(map(str, self.shape))
        return f"{self.role} {self.name}  {self.type}[{shape}]{'  on a device' * self.on_device}"


class Call(NamedTuple):
    address: int
    name: str
    meta: str = ""
    site: str = ""
    fields: tuple[Field, ...] = ()

    def __str__(self) -> str:
        return f"'{self.name}'" + (f" ({self.meta})" if self.meta else "")

    def field(self, name: str) -> Field | None:
        """The output of that name, else the input."""
        named = [field for field in self.fields if field.name == name]
        return min(reversed(named), key=lambda field: field.role == "input", default=None)


class Event(NamedTuple):
    reason: Reason
    call: Call
    detail: int


def _string(address: int) -> str:
    return text(word(address), word(address + 8)).decode(errors="backslashreplace")


class Recorder:
    def __init__(self, table: int) -> None:
        count = len(_Table._fields)
        self._at = _Table(*struct.unpack(f"<{count}Q", read(table, 8 * count)))

    @staticmethod
    def find() -> Recorder | None:
        table = symbol("stagescope_debug_table_")
        return Recorder(table) if table and word(table) == _VERSION else None

    def event(self) -> Event:
        reason, call, detail = struct.unpack("<3Q", read(self._at.event, 24))
        return Event(Reason(reason), self._call(call) if call else Call(0, ""), detail)

    def follow(self, call: Call) -> None:
        """The recorder then stops at the call's fields and at its exit."""
        gdb.selected_inferior().write_memory(call.address + self._at.is_followed, bytes([True]))

    def follow_next(self, wanted: bool) -> None:
        gdb.selected_inferior().write_memory(self._at.follows_next, bytes([wanted]))

    def open_calls(self, thread: gdb.InferiorThread) -> Iterator[Call]:
        """Innermost first."""
        at = self._at
        for state in linked(word(at.threads), at.next_thread):
            if word(state + at.thread_id) != thread.ptid[1]:
                continue
            entries = range(word(state + at.bottom), word(state + at.top), 16)
            for entry in entries[::-1][:LONGEST_LIST]:
                if word(word(entry) + at.handle) == word(entry + 8):
                    yield self._call(word(entry))

    def _call(self, address: int) -> Call:
        at = self._at
        try:
            call, *fields = map(json.loads, _string(address + at.description).split("\n"))
            return Call(address, **call, fields=tuple(Field(**field) for field in fields))
        except (ValueError, TypeError):  # Only a program under `stagescope debug` describes them.
            path = printable(_string(word(address + at.stage) + at.path))
            number = word(address + at.number)
            return Call(address, path if number == _UNNUMBERED else f"{path}#{number}")
