"""One list of a thread's native and Python frames."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import gdb

from stagescope_gdb import cpython, modules

DEEPEST = 1000
_MOST_BORROWED_LINES = 4


class Frame(NamedTuple):
    function: str
    file: str
    line: int
    module: str  # Empty for a frame of Python.
    native: gdb.Frame  # For one of Python, the frame that is running it.

    @property
    def is_ours(self) -> bool:
        return modules.is_ours(self.module, self.file, self.function if self.module else "")

    @property
    def is_users(self) -> bool:
        paths = (path for path in (self.module, self.file) if path)
        return not self.is_ours and not any(map(modules.is_library, paths))


def native_frames() -> Iterator[gdb.Frame]:
    frame: gdb.Frame | None = gdb.newest_frame()
    while frame is not None:
        yield frame
        try:
            frame = frame.older()
        except gdb.error:
            return


def python_frames(notes: list[str]) -> list[cpython.Frame]:
    found: list[cpython.Frame] = []
    try:
        if interpreter := cpython.Interpreter.find():
            found.extend(interpreter.frames(gdb.selected_thread()))
    except cpython.UnknownVersionError as version:
        notes.append(f"this is {version}, whose frames are not shown; {cpython.VERSIONS} are known")
    except gdb.MemoryError:
        notes.append("the memory of Python is damaged, so some of its frames are missing")
    return found


def _file_of(source: gdb.Symtab | None) -> str:
    return "" if source is None else source.fullname()


def describe(frame: gdb.Frame) -> Frame:
    place = frame.find_sal()
    name = "<signal handler>" if frame.type() == gdb.SIGTRAMP_FRAME else frame.name()
    module = modules.module_at(frame.pc())
    return Frame(name or f"{frame.pc():#x}", _file_of(place.symtab), place.line, module, frame)


def _own_line(address: int) -> tuple[str, int] | None:
    """After `v[i]`, gdb may keep the header's line up to the next statement of the function."""
    for _ in range(_MOST_BORROWED_LINES):
        place = gdb.find_pc_line(address)
        if place.symtab is None or place.last is None:
            return None
        if not modules.is_library(_file_of(place.symtab)):
            return _file_of(place.symtab), place.line
        address = place.last + 1
    return None


def _before(frame: gdb.Frame) -> Iterator[Frame]:
    """The function, and those inlined in it, at the instruction before the frame's."""
    address = frame.pc() - 1
    place = gdb.find_pc_line(address)
    file, line = _file_of(place.symtab), place.line
    block = gdb.block_for_pc(address) if file else None
    if block is None:
        yield describe(frame)
    own = frame.function()
    while block is not None:
        if function := block.function:
            # A lambda's or an OpenMP region's block lies in that of a function that is no frame.
            if own is None or (function.name, function.line) == (own.name, own.line):
                if modules.is_library(file) and not modules.is_library(_file_of(function.symtab)):
                    file, line = _own_line(address) or (file, line)
                yield describe(frame)._replace(file=file, line=line)
                return
            yield Frame(function.print_name, file, line, modules.module_at(address), frame)
            file, line = _file_of(function.symtab), function.line  # Where it is inlined.
        block = block.superblock


def run_by(frame: gdb.Frame, waiting: list[cpython.Frame]) -> list[Frame]:
    """Takes those of the Python frames that are anchored in this one's part of the stack."""
    if not waiting or frame.type() != gdb.NORMAL_FRAME or (older := frame.older()) is None:
        return []
    stack = range(int(frame.read_register("sp")), int(older.read_register("sp")))
    taken = [each for each in waiting if each.anchor in stack]
    waiting[:] = [each for each in waiting if each.anchor not in stack]
    return [_of_python(each, frame) for each in taken]


def _of_python(frame: cpython.Frame, native: gdb.Frame) -> Frame:
    return Frame(frame.name, frame.file, frame.line, "", native)


def merged(notes: list[str], *, after_write: bool = False) -> list[Frame]:
    """Innermost first. A watchpoint stops after its instruction, which may be another line's."""
    waiting = python_frames(notes)
    natives = list(islice(native_frames(), DEEPEST))
    if len(natives) == DEEPEST:
        notes.append(f"native frames past the first {DEEPEST} are not read")
    frames: list[Frame] = []
    if after_write:
        while natives[0].type() == gdb.INLINE_FRAME:
            natives.pop(0)
        frames += _before(natives[0])
        frames += run_by(natives.pop(0), waiting)
    for native in natives:
        frames += run_by(native, waiting)
        frames.append(describe(native))
    return frames + [
        _of_python(each, natives[-1] if natives else gdb.newest_frame()) for each in waiting
    ]


def without_machinery(frames: list[Frame]) -> list[Frame]:
    """Leaves out the recorder, the interpreter, bindings and the start of the thread."""
    has_python = any(not frame.module for frame in frames)

    def is_machinery(frame: Frame) -> bool:
        name = Path(frame.module).name
        calls_for_python = modules.is_interpreter(frame.module) or name.startswith(
            ("libffi", "_ctypes")
        )
        is_binding = frame.function.startswith(("nanobind::", "pybind11::"))
        return frame.is_ours or (has_python and (calls_for_python or is_binding))

    kept = [frame for frame in frames if not is_machinery(frame)]
    # A crash inside the machinery is still where it is.
    if frames and is_machinery(frames[0]) and not frames[0].is_ours:
        kept.insert(0, frames[0])
    while len(kept) > 1 and Path(kept[-1].module).name.startswith("libc.so"):
        kept.pop()
    return kept


def users_frame(frames: list[Frame]) -> Frame:
    return next((frame for frame in frames if frame.is_users), frames[0])
