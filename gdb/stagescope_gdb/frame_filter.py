"""Puts the Python frames into gdb's own backtrace, and so into that of an IDE."""

from collections.abc import Iterator
from typing import Any

import gdb
from gdb.FrameDecorator import FrameDecorator

from stagescope_gdb import frames


class _PythonFrame(FrameDecorator):
    def __init__(self, base: Any, frame: frames.Frame) -> None:
        super().__init__(base)
        self._frame = frame

    def function(self) -> str:
        return f"[Python] {self._frame.function}"

    def filename(self) -> str:
        return self._frame.file

    def line(self) -> int:
        return self._frame.line

    def frame_args(self) -> Any:
        return None

    def frame_locals(self) -> Any:
        return None


class PythonFrames:
    name = "stagescope"
    priority = 100
    enabled = True

    def filter(self, decorated: Iterator[Any]) -> Iterator[Any]:
        waiting = frames.python_frames([])
        for native in decorated:
            run = frames.run_by(native.inferior_frame(), waiting)
            yield from [_PythonFrame(native, frame) for frame in run] or [native]


def register() -> None:
    gdb.frame_filters[PythonFrames.name] = PythonFrames()
