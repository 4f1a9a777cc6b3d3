"""Python's keywords, made from the tables that the command's flags are made from."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from stagescope import _record

Patterns = str | Iterable[str] | None
Numbers = str | int | range | slice | Iterable[int] | None


Function = TypeVar("Function", bound=Callable[..., Any])


class Keywords:
    def __init__(self, rows: Iterable[tuple[str, str, bool, str]]) -> None:
        self._rows = {row[0].replace("-", "_"): row for row in rows}

    def __call__(self, function: Function) -> Function:
        """Shows them in the signature and the help of a function that takes `**options`."""
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        for name, (_, value, _, text) in self._rows.items():
            default = None if value else False
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            )
            function.__doc__ = f"{function.__doc__}{name}: {text}\n    "
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    def texts(self, options: Mapping[str, Any]) -> dict[str, bytes]:
        """By the names of the flags, without those that are not set."""
        texts = {}
        for name, given in options.items():
            if name not in self._rows:
                raise TypeError(f"there is no option {name!r}; there are {', '.join(self._rows)}")
            flag, value, is_list, _ = self._rows[name]
            if not value:
                given = "1" if given else None
            elif is_list:
                given = numbers_text(given) if value == "RANGE" else patterns_text(given)
            elif given is not None and not isinstance(given, str | bytes | os.PathLike):
                given = str(float(given) if value == "X" else given)
            if given:
                texts[flag] = os.fsencode(given)
        return texts


# NVTX and Kokkos must be set before the program starts.
RECORD = Keywords(row for row in _record.record_options if row[0] not in ("nvtx", "kokkos"))
DIFF = Keywords(
    _record.diff_options
    + [row for row in _record.record_options if row[0] in _record.shared_options]
)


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
