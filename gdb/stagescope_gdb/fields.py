"""The cells of a field in the stopped program."""

from __future__ import annotations

import json
import re
import struct
import subprocess

import gdb

from stagescope_gdb.memory import read
from stagescope_gdb.recorder import Call, Field

MOST_BYTES = 1 << 30
_FORMATS = {
    **{"bool": "?", "float16": "e", "float32": "f", "float64": "d"},
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q"},
    **{"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"},
}


def split(expression: str) -> tuple[str, str]:
    """A field's name, and what is in the brackets after it."""
    parts = re.fullmatch(r"((?:\\.|[^\\[])+)(?:\[(.*)\])?", expression.strip())
    if parts is None:
        raise gdb.GdbError(f"'{expression}' is not a field; write 'u', or 'u[2,0]'")
    return re.sub(r"\\([\\[])", r"\1", parts[1]), parts[2] or ""


def _require_host(field: Field) -> None:
    if field.on_device:
        raise gdb.GdbError(
            f"'{field.name}' is in a device's memory, which only `stagescope run` can read"
        )


def cell_address(field: Field, indices: str) -> int:
    _require_host(field)
    try:
        index = [int(item) for item in indices.split(",")] if indices.strip() else []
    except ValueError:
        raise gdb.GdbError(
            f"[{indices}] is not one cell; give a whole number for each axis"
        ) from None
    if len(index) != len(field.shape) or not all(
        -n <= i < n for i, n in zip(index, field.shape, strict=True)
    ):
        raise gdb.GdbError(f"[{indices}] is not a cell of {field}; indices count from 0")
    return field.address + sum(
        i % n * step for i, n, step in zip(index, field.shape, field.strides, strict=True)
    )


def value_text(cell_type: str, cell: bytes | None) -> str:
    if cell is None:
        return "unmapped memory"
    if cell_type.startswith("complex"):
        half = len(cell) // 2
        real, imaginary = (
            value_text(f"float{8 * half}", part) for part in (cell[:half], cell[half:])
        )
        return f"({real}, {imaginary})"
    if cell_type == "bfloat16":
        return value_text("float32", bytes(2) + cell)
    (value,) = struct.unpack("<" + _FORMATS[cell_type], cell)
    if not isinstance(value, float):
        return str(value)
    # The fewest digits that tell it from its neighbours.
    texts = (f"{value:.{digits}g}" for digits in range(6, 18))
    return next((text for text in texts if _packed(cell_type, text) == cell), str(value))


def _packed(cell_type: str, text: str) -> bytes | None:
    try:
        return struct.pack("<" + _FORMATS[cell_type], float(text))
    except OverflowError:
        return None


def show(command: str, call: Call, field: Field, expression: str) -> str:
    """The command prints it, as it would a field of a trace."""
    _require_host(field)
    reaches = [(extent - 1) * step for extent, step in zip(field.shape, field.strides, strict=True)]
    before = -sum(min(reach, 0) for reach in reaches)
    size = 0 if 0 in field.shape else sum(map(abs, reaches)) + field.cell_bytes
    if size > MOST_BYTES:
        raise gdb.GdbError(f"'{field.name}' spans over 1 GiB; record it, and use `stagescope show`")
    request = {**field._asdict(), "call": call.name, "expression": expression, "first": before}
    given = json.dumps(request).encode() + b"\n" + read(field.address - before, size)
    done = subprocess.run([command, "_field"], input=given, capture_output=True, check=False)
    if done.returncode != 0:
        raise gdb.GdbError(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")
