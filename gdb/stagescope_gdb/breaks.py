"""The breakpoints of --break."""

from collections.abc import Sequence
from typing import Any

import gdb

from stagescope_gdb import modules, report
from stagescope_gdb.memory import printable


def _line_of(text: str) -> tuple[str, int] | None:
    file, _, line = text.rpartition(":")
    return (file, int(line)) if file and line.isdecimal() else None


class Breaks:
    def __init__(self, places: list[str], *, silent: bool) -> None:
        self._points: dict[str, gdb.Breakpoint] = {}
        for text in places:
            # By keyword, so that gdb reads no condition or command into the text.
            line = _line_of(text)
            place: Any = {"source": line[0], "line": line[1]} if line else {"function": text}
            self._points[text] = gdb.Breakpoint(**place)
            self._points[text].silent = silent

    def _valid(self) -> dict[str, gdb.Breakpoint]:
        """The user may have deleted some."""
        return {text: point for text, point in self._points.items() if point.is_valid()}

    def enable(self, enabled: bool) -> None:
        for point in self._valid().values():
            point.enabled = enabled

    def among(self, hit: Sequence[gdb.Breakpoint]) -> str | None:
        return next((printable(text) for text, point in self._points.items() if point in hit), None)

    def unresolved(self) -> list[str]:
        lines = [
            f"the breakpoint '{printable(text)}' never resolved: no module that was loaded has it"
            for text, point in self._valid().items()
            if point.pending
        ]
        return lines and lines + report.warn_of(modules.without_debug_information())

    def moved(self) -> list[str]:
        lines = []
        for text, point in self._valid().items():
            wanted = _line_of(text)
            found = [each.source[1] for each in getattr(point, "locations", ()) if each.source]
            if wanted and found and wanted[1] not in found:
                lines.append(
                    f"note: '{printable(text)}' has no code of its own, as happens with "
                    f"optimisation, so gdb took line {found[0]}"
                )
        return lines
