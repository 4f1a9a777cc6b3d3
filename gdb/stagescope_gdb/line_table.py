"""CPython's tables from an instruction to its line, which is given relative to the first line."""

from collections.abc import Iterator


def of_pairs(table: bytes, instruction: int) -> int:
    """Python 3.10: pairs of a length in bytes and a signed step."""
    line = end = 0
    for length, step in zip(table[::2], table[1::2], strict=False):
        if step != 128:  # Which stands for no line.
            line += step - 256 * (step > 128)
        end += length
        if end > 2 * instruction:
            break
    return line


def of_locations(table: bytes, instruction: int) -> int:
    """Later versions: entries whose first byte, alone, has its top bit set."""
    line = end = 0
    rest = iter(table)
    for first in (byte for byte in rest if byte & 128):
        form = first >> 3 & 15
        if form in (13, 14):
            line += _signed_number(rest)
        elif form in (11, 12):
            line += form - 10
        end += (first & 7) + 1
        if end > instruction:
            break
    return line


def _signed_number(rest: Iterator[int]) -> int:
    number = 0
    for position, byte in enumerate(rest):
        number |= (byte & 63) << 6 * position
        if not byte & 64:
            break
    return -(number >> 1) if number & 1 else number >> 1
