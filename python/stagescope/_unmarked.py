"""What the recorders of unmarked code share: stages that stand for a line of the user's."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from stagescope._record import Stage, stage

_LIBRARIES = frozenset({"stagescope", "numpy", "torch", "contextlib"})


def user_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    return frame


def begin(name: str, parent: Stage | None = None) -> Stage:
    call = stage(name, parent=parent)
    call._enter_at(user_frame())
    return call


def end(call: Stage, failed: bool) -> None:
    call.__exit__(Exception if failed else None, None, None)


@contextmanager
def operation(name: str) -> Iterator[Stage]:
    call = begin(name)
    try:
        yield call
    except BaseException:
        end(call, failed=True)
        raise
    end(call, failed=False)
