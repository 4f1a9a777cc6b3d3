"""Reading traces."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, overload

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from stagescope._read import Reader


@dataclass(frozen=True, kw_only=True)
class FieldInfo:
    """What a field declares, and its summary. `min` and `max` leave out NaN, Inf and fill."""

    type: str
    shape: tuple[int, ...]
    axes: tuple[str, ...] | None
    lower_bounds: tuple[int, ...] | None
    halo: tuple[tuple[int, int], ...] | None
    fill: complex | None
    global_shape: tuple[int, ...] | None
    global_start: tuple[int, ...] | None
    blocked: tuple[int, ...] | None
    hash: str
    min: float | None
    max: float | None
    nan_count: int
    posinf_count: int
    neginf_count: int
    first_nan: tuple[int, ...] | None
    first_posinf: tuple[int, ...] | None
    first_neginf: tuple[int, ...] | None


class Fields(Mapping[str, "NDArray[Any]"]):
    """A call's inputs or outputs by name. Each lookup reads the array from disk."""

    def __init__(self, reader: Reader, captures: dict[str, int]) -> None:
        self._reader = reader
        self._captures = captures

    def __getitem__(self, name: str) -> NDArray[Any]:
        from stagescope._arrays import from_bytes

        return from_bytes(*self._reader.array(self._captures[name]))

    def __contains__(self, name: object) -> bool:
        return name in self._captures

    def __iter__(self) -> Iterator[str]:
        return iter(self._captures)

    def __len__(self) -> int:
        return len(self._captures)

    def __repr__(self) -> str:
        return f"Fields({list(self)})"

    def info(self, name: str) -> FieldInfo:
        """Works at level `summary` too."""
        return FieldInfo(**self._reader.field(self._captures[name]))


class Call:
    """One execution of a stage."""

    def __init__(self, reader: Reader, position: int) -> None:
        details = reader.call(position)
        self._reader = reader
        self._position = position
        self._parent: int | None = details["parent"]
        self.stage: str = details["stage"]
        self.number: int = details["number"]
        self.meta: dict[str, Any] = details["meta"]
        self.rank: int = details["rank"]
        self.thread: int = details["thread"]
        self.status: Literal["ended", "failed", "open"] = details["status"]
        self.file: str | None = details["file"]
        self.line: int | None = details["line"]
        self.inputs = Fields(reader, details["inputs"])
        self.outputs = Fields(reader, details["outputs"])

    @property
    def parent(self) -> Call | None:
        return None if self._parent is None else Call(self._reader, self._parent)

    @property
    def selector(self) -> str:
        """How to name this call to a command."""
        return self._reader.selector(self._position)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Call)
            and self._reader is other._reader
            and self._position == other._position
        )

    def __hash__(self) -> int:
        return hash(self._position)

    def __repr__(self) -> str:
        return f"<Call {self.selector}>"

    def _repr_html_(self) -> str:
        from stagescope._notebook import table

        sides = (("input", self.inputs), ("output", self.outputs))
        infos = ((side, name, fields.info(name)) for side, fields in sides for name in fields)
        rows = ((side, name, i.type, i.shape, i.min, i.max, i.nan_count) for side, name, i in infos)
        return table(self.selector, ("side", "field", "type", "shape", "min", "max", "NaN"), rows)


class _Calls(Sequence[Call]):
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def __len__(self) -> int:
        return len(self._reader)

    @overload
    def __getitem__(self, index: int) -> Call: ...
    @overload
    def __getitem__(self, index: slice) -> list[Call]: ...
    def __getitem__(self, index: int | slice) -> Call | list[Call]:
        positions = range(len(self))[index]
        if isinstance(positions, range):
            return [Call(self._reader, position) for position in positions]
        return Call(self._reader, positions)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<{len(self)} calls>"


class Trace:
    """One run's recording, as it was when it was opened."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        from stagescope._read import Reader

        self._reader = Reader(os.fsencode(path))
        origin = self._reader.origin()
        self.path = os.fspath(path)
        self.calls: Sequence[Call] = _Calls(self._reader)
        self.command: list[str] = origin["command"]
        self.level: str = origin["level"]
        self.meta: dict[str, Any] = origin["meta"]
        self.whole: bool = origin["whole"]

    def _repr_html_(self) -> str:
        from stagescope._notebook import table

        rows = ((c.selector, c.meta, ", ".join(c.inputs), ", ".join(c.outputs)) for c in self.calls)
        caption = f"{self.path}: {len(self.calls):,} calls"
        return table(caption, ("call", "meta", "inputs", "outputs"), rows)

    def call(self, selector: str) -> Call:
        """The call named as `path#7` or `path@step=7`. Raises Error, with the nearest names."""
        return Call(self._reader, self._reader.select(selector))

    def __repr__(self) -> str:
        return f"<Trace {self.path!r}: {len(self.calls)} calls>"


Source = Trace | str | os.PathLike[str]


def opened(source: Source) -> Trace:
    return source if isinstance(source, Trace) else Trace(source)


def open(path: str | os.PathLike[str]) -> Trace:
    """Opens a trace, or a Serialbox archive as DIR or DIR:PREFIX. Raises Error."""
    return Trace(path)
