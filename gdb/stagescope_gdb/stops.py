"""The breakpoints through which the recorder's events stop the program."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import gdb

from stagescope_gdb import frames, modules
from stagescope_gdb.recorder import HOOK, Reason


def quietly(work: Callable[[], Any]) -> None:
    """Keeps back what gdb would print, such as that a breakpoint is pending."""
    vars(gdb)["_stagescope_work"] = work
    gdb.execute("python gdb._stagescope_work()", to_string=True)


class _Hook(gdb.Breakpoint):
    decide: Callable[[], bool]

    def stop(self) -> bool:
        return self.decide()


class Stops:
    def __init__(self, decide: Callable[[], bool], *, hidden: bool) -> None:
        """At each event, `decide` says whether gdb is to stop inside the recorder."""
        self._hidden = hidden
        self._return: gdb.Breakpoint | None = None
        self._spent: list[gdb.Breakpoint] = []  # None may be deleted while gdb decides on a stop.
        self._hook = _Hook(function=HOOK, internal=hidden)
        self._hook.decide = decide
        self._hook.silent = hidden

    def on_return(self, reason: Reason) -> bool:
        """Moves a stop out to the program's own code. True if gdb has to stop here after all."""
        stack = list(islice(frames.native_frames(), 40))
        if reason == Reason.TRAP:
            target = next(frame for frame in stack if frame.type() == gdb.SIGTRAMP_FRAME).older()
        else:
            real = (frames.describe(frame) for frame in stack if frame.type() == gdb.NORMAL_FRAME)
            target = next((frame.native for frame in real if not frame.is_ours), None)
            # In the interpreter there is no line to return to.
            if target is not None and modules.is_interpreter(modules.module_at(target.pc())):
                target = None
        if target is None:
            return True

        def set_breakpoint() -> None:
            self._return = gdb.Breakpoint(f"*{target.pc():#x}", internal=self._hidden)
            self._return.thread = gdb.selected_thread().global_num
            self._return.silent = self._hidden
            self._spent.append(self._return)

        quietly(set_breakpoint)
        return False

    def among(self, hit: Sequence[gdb.Breakpoint]) -> bool:
        return self._hook in hit or self._return in hit

    def retire(self, points: Sequence[gdb.Breakpoint]) -> None:
        for point in points:
            point.enabled = False
            self._spent.append(point)

    def delete_spent(self) -> None:
        for point in self._spent:
            if point.is_valid():
                point.delete()
        self._spent.clear()

    def clear(self) -> None:
        """For when the stop has been reported."""
        self._return = None
        self.delete_spent()
