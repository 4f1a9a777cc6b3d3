"""Recording from inside a program, without `stagescope run`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stagescope import _record
from stagescope._error import Error
from stagescope._options import RECORD


@RECORD
@contextmanager
def record(trace: str | os.PathLike[str], **options: Any) -> Iterator[None]:
    """Records the stages of a `with` block into `trace`, with the options of `stagescope run`.

    Raises Error on entry if the trace cannot be made, and on exit if recording failed or the
    run does not agree with `against`.

    """
    given = [f"{name}={os.fsdecode(text)}" for name, text in RECORD.texts(options).items()]
    if failure := _record.start(os.fsencode(trace), given):
        raise Error(os.fsdecode(failure))
    try:
        yield
    finally:
        failure = _record.finish()
    if failure:
        raise Error(os.fsdecode(failure))
