"""Reads a stopped program or its core. Its memory may be corrupt, so every read is bounded."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import gdb

LONGEST_TEXT = 1 << 20
LONGEST_LIST = 10_000


def read(address: int, size: int) -> bytes:
    if not 0 <= address < 1 << 63 or size < 0:
        raise gdb.MemoryError(f"Cannot access memory at address {address:#x}")
    return bytes(gdb.selected_inferior().read_memory(address, size)) if size else b""


def word(address: int, size: int = 8, *, signed: bool = False) -> int:
    return int.from_bytes(read(address, size), "little", signed=signed)


def text(address: int, size: int) -> bytes:
    return read(address, min(size, LONGEST_TEXT))


def linked(first: int, link: int) -> Iterator[int]:
    """The nodes of a list whose pointers to the next are at that offset."""
    seen: set[int] = set()
    while first and first not in seen and len(seen) < LONGEST_LIST:
        seen.add(first)
        yield first
        first = word(first + link)


@contextmanager
def speaking_c() -> Iterator[None]:
    """gdb reads an expression in the language of the frame, which may be Fortran."""
    language = gdb.parameter("language")
    gdb.execute("set language c", to_string=True)
    try:
        yield
    finally:
        gdb.execute(f"set language {language}", to_string=True)


def symbol(name: str) -> int | None:
    """It needs no debug information."""
    with speaking_c(), suppress(gdb.error):
        return int(gdb.parse_and_eval(f"(unsigned long) &{name}"))
    return None


def printable(text: str) -> str:
    """Names and source lines of the program must not drive the terminal."""
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)
