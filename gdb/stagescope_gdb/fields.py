"""The cells of a field in the stopped program."""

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
    """A field's name, and the brackets after it: `[2,0]`, or `(3,1)` in the field's own bounds."""
    parts = re.fullmatch(r"((?:\\.|[^\\[])+?)(\[.*\]|\([-+\d\s,]+\))?", expression.strip())
    if parts is None:
        raise gdb.GdbError(f"'{expression}' is not a field; write 'u', 'u[2,0]' or 'u(3,1)'")
    return re.sub(r"\\([\\[(])", r"\1", parts[1]), parts[2] or "[]"


def _require_host(field: Field) -> None:
    if field.on_device:
        raise gdb.GdbError(
            f"'{field.name}' is in a device's memory, which only `stagescope run` can read"
        )


def _index(field: Field, brackets: str) -> list[int]:
    """Counted from 0."""
    try:
        index = [int(item) for item in brackets[1:-1].split(",")] if brackets[1:-1].strip() else []
    except ValueError:
        raise gdb.GdbError(
            f"{brackets} is not one cell; give a whole number for each axis"
        ) from None
    if brackets.startswith("["):
        ranges = [range(-n, n) for n in field.shape]
        starts, hint = [0] * len(ranges), "indices count from 0"
    else:
        starts = field.lower_bounds or [1] * len(field.shape)
        ranges = [range(low, low + n) for low, n in zip(starts, field.shape, strict=True)]
        hint = f"its bounds are ({','.join(f'{r.start}:{r.stop - 1}' for r in ranges)})"
    if len(index) != len(ranges) or any(i not in r for i, r in zip(index, ranges, strict=True)):
        raise gdb.GdbError(f"{brackets} is not a cell of {field}; {hint}")
    return [(i - low) % n for i, low, n in zip(index, starts, field.shape, strict=True)]


def cell_address(field: Field, brackets: str) -> int:
    _require_host(field)
    index = _index(field, brackets)
    return field.address + sum(i * step for i, step in zip(index, field.strides, strict=True))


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
    if cell_type == "float8_e5m2":
        return value_text("float16", bytes(1) + cell)
    if cell_type == "float8_e4m3fn":
        # The upper bits of a float16 whose exponent is 8 too low.
        size = cell[0] & 0x7F
        (half,) = struct.unpack("<e", struct.pack("<H", (cell[0] - size) << 8 | size << 7))
        return "nan" if size == 0x7F else f"{256 * half:.8g}"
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
    if (brackets := split(expression)[1]).startswith("("):
        expression = expression.removesuffix(brackets) + str(_index(field, brackets))
    request = {**field._asdict(), "call": call.name, "expression": expression, "first": before}
    given = json.dumps(request).encode() + b"\n" + read(field.address - before, size)
    done = subprocess.run([command, "_field"], input=given, capture_output=True, check=False)
    if done.returncode != 0:
        raise gdb.GdbError(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")
