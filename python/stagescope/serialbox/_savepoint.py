"""Savepoints, and queries for them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from stagescope.serialbox._metainfo import Entries, MetainfoMap
from stagescope.serialbox._support import SerialboxError, text

_MOST_LISTED = 10


class Savepoint:
    def __init__(
        self, name: str | bytes, metainfo: Mapping[Any, Any] | MetainfoMap | None = None
    ) -> None:
        self.name = text(name)
        self.metainfo = MetainfoMap(metainfo)

    def _place(self) -> tuple[str, Entries]:
        return self.name, self.metainfo._entries

    def clone(self) -> Savepoint:
        return Savepoint(self.name, self.metainfo)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Savepoint) and self._place() == other._place()

    def __hash__(self) -> int:
        return hash((self.name, *sorted(f"{key}={value}" for key, value in self.metainfo if value)))

    def __str__(self) -> str:
        return f"{self.name} {self.metainfo}"

    def __repr__(self) -> str:
        return f"<Savepoint {self}>"


def _matching(wanted: str, names: Iterable[str], as_attribute: bool, what: str) -> set[str]:
    known = set(names)
    if wanted in known:
        return {wanted}
    found = {
        name for name in known if as_attribute and re.sub(r"[ .-]|^(?=\d)", "_", name) == wanted
    }
    if found:
        return found
    near = difflib.get_close_matches(wanted, sorted(known), 1)
    raise SerialboxError(
        f"there is no {what} {wanted!r}" + (f"; did you mean {near[0]!r}?" if near else "")
    )


class SavepointCollection:
    """Savepoints that `.key[value]` or `["key"][value]` narrows by their meta-info."""

    def __init__(self, savepoints: list[Savepoint], keys: Iterable[str] = ()) -> None:
        self._savepoints = savepoints
        self._keys = list(keys)  # Which the next index is a value of.

    def savepoints(self) -> list[Savepoint]:
        return self._savepoints

    def as_savepoint(self) -> Savepoint:
        if len(self._savepoints) != 1:
            raise SerialboxError(f"the savepoint is ambiguous; the candidates are {self}")
        return self._savepoints[0]

    def _by_name(self, key: str, as_attribute: bool) -> SavepointCollection:
        names = (name for each in self._savepoints for name in each.metainfo._entries)
        keys = _matching(key, names, as_attribute, "meta-info")
        return SavepointCollection(
            [each for each in self._savepoints if keys & each.metainfo._entries.keys()], keys
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._by_name(name, True)

    def __getitem__(self, index: Any) -> Any:
        if not self._keys:
            return self._by_name(text(index), False)
        found = [
            each
            for each in self._savepoints
            if any(each.metainfo.has_key(key) and each.metainfo[key] == index for key in self._keys)
        ]
        if not found:
            raise SerialboxError(
                f"no savepoint has {self._keys[0]} = {index!r}; the candidates are {self}"
            )
        return SavepointCollection(found)

    def __repr__(self) -> str:
        more = len(self._savepoints) - _MOST_LISTED
        return f"{self._savepoints[:_MOST_LISTED]}" + (f" and {more} more" if more > 0 else "")


class AllSavepoints(SavepointCollection):
    """Indexed by position, or by a savepoint's name."""

    def _by_name(self, key: str, as_attribute: bool) -> SavepointCollection:
        names = _matching(key, (each.name for each in self._savepoints), as_attribute, "savepoint")
        return SavepointCollection([each for each in self._savepoints if each.name in names])

    def __getitem__(self, index: Any) -> Any:
        return (
            self._by_name(text(index), False)
            if isinstance(index, (str, bytes))
            else self._savepoints[index]
        )
