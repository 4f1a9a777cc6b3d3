"""Turns Python values into the text of the command's options."""

from collections.abc import Iterable

Patterns = str | Iterable[str] | None
Numbers = str | int | range | slice | Iterable[int] | None


def patterns_text(patterns: Patterns) -> str:
    if patterns is None:
        return ""
    return patterns if isinstance(patterns, str) else _joined(patterns)


def numbers_text(numbers: Numbers) -> str:
    if numbers is None:
        return ""
    if isinstance(numbers, range | slice):
        parts = (numbers.start, numbers.stop, numbers.step)
        return ":".join("" if part is None else str(part) for part in parts)
    if isinstance(numbers, str) or not isinstance(numbers, Iterable):
        return str(numbers)
    return _joined(map(str, numbers))


def _joined(items: Iterable[str]) -> str:
    text = ",".join(items)
    if not text:
        raise ValueError("an empty filter would keep nothing; pass None to keep everything")
    return text
