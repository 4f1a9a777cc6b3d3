"""Times within the running program, with no trace on disk."""

from dataclasses import dataclass, fields

from stagescope import _record
from stagescope._options import Patterns, patterns_text


@dataclass(frozen=True, kw_only=True)
class Times:
    """The calls of one path that have ended. The four times of a single call are inclusive."""

    stage: str
    kind: str | None
    calls: int
    inclusive_s: float
    exclusive_s: float
    min_s: float
    max_s: float
    first_s: float
    latest_s: float
    bytes: int
    operations: int


def set_profiling(stages: Patterns | bool = True) -> None:
    """From now on times the stages that match: True for all, `"solver,!io"`, or False for none."""
    if isinstance(stages, bool):
        stages = "*" if stages else None
    _record.set_profiling(patterns_text(stages))


def times(*, reset: bool = False) -> dict[str, Times]:
    """By path, in order of first entry. With `reset` they start again from zero."""
    names = [field.name for field in fields(Times)]
    return {
        row[0]: Times(**dict(zip(names, row, strict=True))) for row in _record.read_times(reset)
    }
