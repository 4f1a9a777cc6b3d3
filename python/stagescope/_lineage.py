"""The results of `stagescope nan --json` and `stagescope lineage --json`, as objects."""

from __future__ import annotations

from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import Any, Literal

from stagescope._diff import json_numbers
from stagescope._options import Patterns, patterns_text
from stagescope._trace import Call, Source, opened

_ALL_CALLS = 2**63


@dataclass(frozen=True, kw_only=True)
class Place:
    """One field of one call."""

    stage: str
    call: int
    rank: int
    side: Literal["input", "output"]
    field: str
    selector: str = dataclass_field(repr=False)
    meta: dict[str, Any] = dataclass_field(repr=False)
    file: str | None = dataclass_field(repr=False)
    line: int | None = dataclass_field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Origin(Place):
    """The members are the keys of an origin in the JSON."""

    index: tuple[int, ...] | None
    cells: int
    kind: Literal["nan", "+inf", "-inf"]
    survives: bool
    expected: bool
    causes: list[str] = dataclass_field(repr=False)
    caused_by: Origin | None = dataclass_field(repr=False)
    repeats: int = dataclass_field(repr=False)
    inputs: dict[str, complex] = dataclass_field(repr=False)
    trail: list[Place] = dataclass_field(repr=False)
    trail_length: int = dataclass_field(repr=False)
    gone_at: Place | None = dataclass_field(repr=False)
    message: str = dataclass_field(repr=False)
    next: str = dataclass_field(repr=False)


@dataclass(frozen=True, kw_only=True)
class NanReport:
    """True if the run is whole, and no unexpected origin survives. `str()` gives the report."""

    verdict: Literal["clean", "incomplete", "wrong"]
    origins: list[Origin]
    coverage: dict[str, Any] = dataclass_field(repr=False)
    examined: int = dataclass_field(repr=False)
    notes: list[str] = dataclass_field(repr=False)
    _text: str = dataclass_field(repr=False)

    def _repr_html_(self) -> str:
        from stagescope._notebook import table

        rows = ((o.kind, o.selector, o.field, o.index, o.survives) for o in self.origins)
        return table("Origins of NaN and Inf", ("kind", "call", "field", "cell", "survives"), rows)

    def __bool__(self) -> bool:
        return self.verdict == "clean"

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True, kw_only=True)
class LineageField(Place):
    nan_count: int = dataclass_field(repr=False)
    posinf_count: int = dataclass_field(repr=False)
    neginf_count: int = dataclass_field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Link:
    source: LineageField
    target: LineageField
    relation: Literal["same", "copy", "view", "changed", "computed", "presumed"]


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """The fields start with the one that was asked for. `str()` gives the command's report."""

    fields: list[LineageField]
    links: list[Link] = dataclass_field(repr=False)
    complete: bool
    dot: str = dataclass_field(repr=False)
    _text: str = dataclass_field(repr=False)

    def __str__(self) -> str:
        return self._text


def nan(trace: Source, *, expect: Patterns = None) -> NanReport:
    """Finds where each NaN and Inf was born. Raises Error where `stagescope nan` exits 2."""
    import json

    json_text, text = opened(trace)._reader.origins(patterns_text(expect or None))
    result = json.loads(json_text)
    del result["schema"]
    result["origins"] = [_origin(entry) for entry in result["origins"]]
    return NanReport(**result, _text=text.rstrip("\n"))


def lineage(
    trace: Source,
    call: str | Call,
    field: str,
    *,
    input: bool = False,
    forward: bool = False,
    depth: int | None = 8,
) -> Lineage:
    """What a field came from or flows into, through `depth` calls or, with None, all."""
    import json

    if depth is not None and depth < 0:
        raise ValueError(f"depth is {depth}; it counts calls, or is None for all")
    reader = opened(trace)._reader
    position = reader.select(call if isinstance(call, str) else call.selector)
    json_text, text, dot = reader.lineage(
        position, field, input, forward, _ALL_CALLS if depth is None else depth
    )
    result = json.loads(json_text)
    fields = [LineageField(**entry) for entry in result["fields"]]
    links = [
        Link(
            source=fields[link["source"]], target=fields[link["target"]], relation=link["relation"]
        )
        for link in result["links"]
    ]
    return Lineage(
        fields=fields, links=links, complete=result["complete"], dot=dot, _text=text.rstrip("\n")
    )


def _origin(entry: dict[str, Any]) -> Origin:
    entry["index"] = None if entry["index"] is None else tuple(entry["index"])
    entry["caused_by"] = entry["caused_by"] and _origin(entry["caused_by"])
    entry["inputs"] = json_numbers(entry["inputs"])
    entry["trail"] = [Place(**step) for step in entry["trail"]]
    entry["gone_at"] = entry["gone_at"] and Place(**entry["gone_at"])
    return Origin(**entry)
