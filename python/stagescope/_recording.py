"""Recording from inside a program, without `stagescope run`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from stagescope import _record
from stagescope._error import Error
from stagescope._options import Numbers, Patterns, numbers_text, patterns_text


@contextmanager
def record(
    trace: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    level: Literal["off", "time", "summary", "full"] = "full",
    stage: Patterns = None,
    field: Patterns = None,
    rank: Numbers = None,
    calls: Numbers = None,
    max_size: int | str | None = None,
    compress: bool = False,
    stop_after: str | None = None,
    stop_on: Patterns = None,
    expect: Patterns = None,
    keep_last: int | None = None,
    check_device: bool = False,
    on_failure: Literal["abort", "throw", "continue"] | None = None,
    to_nvtx: bool = False,
    jitter: int | None = None,
    against: str | os.PathLike[str] | None = None,
    keep_going: bool = False,
    isolate: bool = False,
    map: str | os.PathLike[str] | None = None,
) -> Iterator[None]:
    """Records the stages of a `with` block into `trace`, with the options of `stagescope run`.

    Raises Error on entry if the trace cannot be made, and on exit if recording failed or the
    run does not agree with `against`.
    """
    options = {
        "overwrite": "1" if overwrite else "",
        "level": level,
        "stage": patterns_text(stage),
        "field": patterns_text(field),
        "rank": numbers_text(rank),
        "calls": numbers_text(calls),
        "max-size": "" if max_size is None else str(max_size),
        "compress": "1" if compress else "",
        "stop-after": stop_after or "",
        "stop-on": patterns_text(stop_on),
        "expect": patterns_text(expect),
        "keep-last": "" if keep_last is None else str(keep_last),
        "check-device": "1" if check_device else "",
        "on-failure": on_failure or "",
        "to-nvtx": "1" if to_nvtx else "",
        "jitter": "" if jitter is None else str(jitter),
        "against": os.fspath(against or ""),
        "keep-going": "1" if keep_going else "",
        "isolate": "1" if isolate else "",
        "map": os.fspath(map or ""),
    }
    given = [f"{name}={value}" for name, value in options.items() if value]
    if failure := _record.start(os.fsencode(trace), given):
        raise Error(os.fsdecode(failure))
    try:
        yield
    finally:
        failure = _record.finish()
    if failure:
        raise Error(os.fsdecode(failure))
