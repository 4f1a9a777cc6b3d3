"""Comparing traces: the result of `stagescope diff --json`, as objects."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field
from typing import Any, Literal

from stagescope._options import DIFF
from stagescope._trace import Source, Trace, opened

Verdict = Literal["identical", "equivalent", "suspect", "wrong", "incomplete"]


@dataclass(frozen=True, kw_only=True)
class Cell:
    index: tuple[int, ...]
    reference: complex
    run: complex


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The members are the keys of a finding in the JSON; those that do not apply are None."""

    stage: str | None
    call: int | None
    rank: int | None
    side: Literal["input", "output"] | None
    field: str | None
    index: tuple[int, ...] | None
    cells: int | None
    causes: list[str]
    verdict: str
    selector: str | None = dataclass_field(repr=False)
    meta: dict[str, Any] | None = dataclass_field(repr=False)
    file: str | None = dataclass_field(repr=False)
    line: int | None = dataclass_field(repr=False)
    message: str | None = dataclass_field(repr=False)
    next: str | None = dataclass_field(repr=False)
    box: dict[str, list[int]] | None = dataclass_field(repr=False)
    worst: list[Cell] | None = dataclass_field(repr=False)
    error: dict[str, float | None] | None = dataclass_field(repr=False)
    margin: float | None = dataclass_field(repr=False)
    passes_with: dict[str, float | None] | None = dataclass_field(repr=False)
    local_index: tuple[int, ...] | None = dataclass_field(repr=False)
    global_index: tuple[int, ...] | None = dataclass_field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Diff:
    """True if the verdict is a pass. `str()` gives the command's report."""

    verdict: Verdict
    first: Finding | None
    findings: list[Finding] = dataclass_field(repr=False)
    runners_up: list[Finding] = dataclass_field(repr=False)
    gaps: list[Finding] = dataclass_field(repr=False)
    notes: list[str] = dataclass_field(repr=False)
    compared: int = dataclass_field(repr=False)
    resolution: dict[str, float] = dataclass_field(repr=False)
    digits: list[dict[str, Any]] = dataclass_field(repr=False)
    coverage: dict[str, Any] = dataclass_field(repr=False)
    fields: list[Finding] | None = dataclass_field(repr=False)
    depth: list[dict[str, Any]] | None = dataclass_field(default=None, repr=False)
    logits: list[dict[str, Any]] | None = dataclass_field(default=None, repr=False)
    plot: str = dataclass_field(default="", repr=False)
    _text: str = dataclass_field(repr=False)
    _arguments: tuple[str, ...] = dataclass_field(default=(), repr=False, compare=False)

    def _repr_html_(self) -> str:
        from stagescope import _notebook

        return _notebook.report(self._arguments, self._text, self.plot)

    def __bool__(self) -> bool:
        return self.verdict in ("identical", "equivalent")

    def __str__(self) -> str:
        return self._text


@DIFF
def diff(
    reference: Source, run: Source, *, noise: Source | Iterable[Source] = (), **options: Any
) -> Diff:
    """Compares two traces, with the options of `stagescope diff`.

    Raises Error where the command exits 2: unreadable input, or nothing to compare.

    """
    from stagescope import _read

    twins = [noise] if isinstance(noise, Trace | str | os.PathLike) else noise
    traces = [opened(source) for source in (reference, run, *twins)]
    first, second, *others = (trace._reader for trace in traces)
    texts = DIFF.texts(options)
    reports = _read.diff(first, second, others, texts)
    arguments = [os.path.join(os.getcwd(), trace.path) for trace in traces]
    arguments[2:2] = ["--noise"] * bool(others)
    arguments += [f"--{name}={os.fsdecode(text)}" for name, text in texts.items()]
    return replace(from_reports(*reports), _arguments=tuple(arguments))


def from_reports(json_text: str, text: str, plot: str) -> Diff:
    import json

    result = json.loads(json_text)
    del result["schema"]
    result.setdefault("fields", None)
    for key in ("findings", "runners_up", "gaps", "fields"):
        result[key] = result[key] and [_finding(entry) for entry in result[key]]
    result["resolution"] = json_numbers(result["resolution"])
    result["first"] = result["findings"][0] if result["findings"] else None
    return Diff(**result, plot=plot, _text=text.rstrip("\n"))


def _finding(entry: dict[str, Any]) -> Finding:
    if entry["index"] is not None:
        entry["index"] = tuple(entry["index"])
        entry["worst"] = [
            Cell(
                index=tuple(cell["index"]),
                reference=json_number(cell["reference"]),
                run=json_number(cell["run"]),
            )
            for cell in entry["worst"]
        ]
    for key in ("local_index", "global_index"):
        entry[key] = None if entry[key] is None else tuple(entry[key])
    for key in ("error", "passes_with"):
        entry[key] = entry[key] and json_numbers(entry[key])
    entry["margin"] = json_number(entry["margin"])
    return Finding(**entry)


def json_number(value: Any) -> Any:
    if isinstance(value, list):
        return complex(*map(json_number, value))
    return float(value) if isinstance(value, str) else value


def json_numbers(values: dict[str, Any]) -> dict[str, Any]:
    return {name: json_number(value) for name, value in values.items()}
