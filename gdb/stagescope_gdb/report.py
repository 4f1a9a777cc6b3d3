"""The text of a stop: its source line, its backtrace and the open stages."""

import linecache
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gdb

from stagescope_gdb import frames, modules
from stagescope_gdb.frames import Frame
from stagescope_gdb.memory import printable
from stagescope_gdb.recorder import Call, Recorder

_FIRST_FRAMES, _LAST_FRAMES = 30, 10
_MOST_THREADS = 4
_warned: set[str] = set()


def place(frame: Frame) -> str:
    if not frame.file:
        return printable(f"in {Path(frame.module).name}")
    path, here = Path(frame.file), Path.cwd()
    return printable(f"at {path.relative_to(here) if here in path.parents else path}:{frame.line}")


def source(frame: Frame) -> list[str]:
    text = linecache.getline(frame.file, frame.line) if frame.file.endswith(".py") else _line(frame)
    heading = f"  {printable(frame.function)} {place(frame)}"
    quoted = f"  {frame.line:>5} | {printable(text.strip().expandtabs(1))[:200]}"
    return [heading, quoted] if text else [heading]


def _line(frame: Frame) -> str:
    try:
        lines = Path(frame.file).read_bytes().split(b"\n")
        return lines[frame.line - 1].decode("utf-8-sig", "replace") if frame.line > 0 else ""
    except (OSError, IndexError):
        return ""


def _frame_lines(shown: list[Frame]) -> list[str]:
    lines = [f"  {_label(frame):>4}  {_short(frame.function)} {place(frame)}" for frame in shown]
    if (hidden := len(lines) - _FIRST_FRAMES - _LAST_FRAMES) > 1:
        lines[_FIRST_FRAMES:-_LAST_FRAMES] = [f"        and {hidden} more"]
    return lines


def _label(frame: Frame) -> str:
    return f"#{frame.native.level()}" if frame.module else "py"


def _short(function: str) -> str:
    return printable(function if len(function) <= 100 else function[:97] + "...")


def open_calls() -> list[Call]:
    try:
        recorder = Recorder.find()
        return list(recorder.open_calls(gdb.selected_thread())) if recorder else []
    except gdb.MemoryError:
        return []


def call_line(call: Call) -> str:
    return f"  {call}  {call.site}".rstrip()


def other_threads() -> Iterator[gdb.InferiorThread]:
    """Selects each in turn, and then the thread and the frame that were selected."""
    own, frame = gdb.selected_thread(), gdb.selected_frame()
    try:
        for thread in sorted(gdb.selected_inferior().threads(), key=lambda each: each.num):
            if thread.num != own.num:
                thread.switch()
                yield thread
    finally:
        if gdb.selected_thread().num != own.num:
            own.switch()
            frame.select()


def _thread_lines(title: str, shown: list[Frame], calls: list[Call]) -> list[str]:
    stages = ["open stages:", *map(call_line, calls)] if calls else []
    return [f"{title}:", *_frame_lines(shown), *stages]


def backtrace(every: list[Frame], notes: list[str], *, whole: bool = False) -> list[str]:
    """A worker's own stack says little, so the threads that it may be working for follow it."""
    calls = open_calls()
    lines = _thread_lines("backtrace", every if whole else frames.without_machinery(every), calls)
    if not calls and all(frame.module for frame in every):
        others: list[list[str]] = []
        for thread in other_threads():
            if len(others) < _MOST_THREADS and (
                (calls := open_calls()) or frames.python_frames([])
            ):
                shown = frames.without_machinery(frames.merged([]))
                others.append(_thread_lines(f"meanwhile in thread {thread.num}", shown, calls))
        lines += [line for other in others for line in other]
    bare = [frame.module for frame in every if frame.is_users and not frame.file]
    return lines + [f"note: {note}" for note in notes] + warn_of(bare)


def warn_of(bare_modules: list[str]) -> list[str]:
    """Once for each module."""
    lacking = modules.without_debug_information() if bare_modules else []
    new = [name for name in dict.fromkeys(bare_modules) if name not in _warned and name in lacking]
    _warned.update(new)
    lines = [
        f"warning: '{printable(name)}' was built without -g, so it has no source lines. Rebuild it:"
        for name in new
    ]
    return [*lines, modules.HOW_TO_REBUILD] if new else []


def signal_text(name: str) -> str:
    number = getattr(signal, name, None)
    return f"{name} ({signal.strsignal(number)})" if number else name


class Stop(NamedTuple):
    heading: list[str]  # With the user's line.
    backtrace: list[str]


def stop(headline: str, *, after_write: bool = False) -> Stop:
    """Also selects the user's frame."""
    notes: list[str] = []
    every = frames.merged(notes, after_write=after_write)
    own = frames.users_frame(every)
    own.native.select()
    return Stop([headline, *source(own)], backtrace(every, notes))
