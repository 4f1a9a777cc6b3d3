"""Typed meta-info."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from typing import Any

import numpy as np

from stagescope.serialbox._support import SerialboxError, checked, text

Entries = dict[str, tuple[int, Any]]


class TypeID(Enum):
    Invalid = 0
    Boolean = 1
    Int32 = 2
    Int64 = 3
    Float32 = 4
    Float64 = 5
    String = 6
    Array = 16
    ArrayOfBoolean = 17
    ArrayOfInt32 = 18
    ArrayOfInt64 = 19
    ArrayOfFloat32 = 20
    ArrayOfFloat64 = 21
    ArrayOfString = 22


_BOOLEAN, _INT32, _INT64, _FLOAT32, _FLOAT64, _STRING = range(1, 7)
_ARRAY = 16


def _infer(value: Any) -> int:
    if isinstance(value, (bool, np.bool_)):
        return _BOOLEAN
    if isinstance(value, (int, np.integer)):
        return _INT32 if -(2**31) <= value < 2**31 and not isinstance(value, np.int64) else _INT64
    if isinstance(value, (float, np.floating)):
        return _FLOAT32 if isinstance(value, np.float32) else _FLOAT64
    if isinstance(value, (str, bytes)):
        return _STRING
    if np.iterable(value) and (types := {_infer(item) for item in value}):
        # Unlike the type of the first item, the widest loses nothing.
        widest = max(types)
        return _ARRAY + (_FLOAT64 if widest == _FLOAT32 and len(types) > 1 else widest)
    raise SerialboxError(f"cannot tell the meta-info type of {value!r}; give a TypeID")


def _convert(value: Any, type_id: int) -> Any:
    if type_id > _ARRAY:
        return [_convert(item, type_id - _ARRAY) for item in value]
    if type_id in (_INT32, _INT64):
        bound = 2 ** (31 if type_id == _INT32 else 63)
        if value != int(value) or not -bound <= int(value) < bound:
            raise ValueError
        return int(value)
    if type_id == _FLOAT32:
        return float(np.float32(value))
    converters: dict[int, Callable[[Any], Any]] = {_BOOLEAN: bool, _FLOAT64: float, _STRING: text}
    return converters[type_id](value)


def _shown(value: Any) -> str:
    """As Serialbox prints it, since tests are named by that."""
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:f}" if isinstance(value, float) else str(value)


class MetainfoMap:
    def __init__(self, metainfo: Mapping[Any, Any] | MetainfoMap | None = None) -> None:
        self._entries: Entries = {}
        self._store: Callable[[Entries], None] | None = None
        if isinstance(metainfo, MetainfoMap):
            self._entries = dict(metainfo._entries)
        elif metainfo is not None:
            for key, value in metainfo.items():
                self.insert(key, value)

    @classmethod
    def _of(cls, entries: Entries, store: Callable[[Entries], None] | None = None) -> MetainfoMap:
        """`store` is given each change first, and may refuse it."""
        made = cls()
        made._entries, made._store = entries, store
        return made

    def _replace(self, entries: Entries) -> None:
        if self._store is not None:
            checked(self._store, entries)
        self._entries = entries

    def insert(self, key: str | bytes, value: Any, typeid: TypeID | int | None = None) -> None:
        name = text(key)
        if name in self._entries:
            raise SerialboxError(f"the meta-info {name!r} exists already")
        type_id = _infer(value) if typeid is None else TypeID(typeid).value
        try:
            converted = _convert(value, type_id)
        except (KeyError, OverflowError, TypeError, ValueError):
            raise SerialboxError(
                f"the meta-info {name!r} is {value!r}, which its type cannot hold"
            ) from None
        self._replace({**self._entries, name: (type_id, converted)})

    def __getitem__(self, key: str | bytes) -> Any:
        if not self.has_key(key):
            raise SerialboxError(f"there is no meta-info {key!r}, only {sorted(self._entries)}")
        value = self._entries[text(key)][1]
        return list(value) if isinstance(value, list) else value

    def __delitem__(self, key: str | bytes) -> None:
        self._replace({name: entry for name, entry in self._entries.items() if name != text(key)})

    def has_key(self, key: str | bytes) -> bool:
        return text(key) in self._entries

    def size(self) -> int:
        return len(self._entries)

    def empty(self) -> bool:
        return not self._entries

    def clear(self) -> None:
        self._replace({})

    def clone(self) -> MetainfoMap:
        return MetainfoMap(self)

    def to_dict(self) -> dict[str, Any]:
        return {key: self[key] for key in self._entries}

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self.to_dict().items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MetainfoMap) and self._entries == other._entries

    def __str__(self) -> str:
        return "{" + ", ".join(f'"{key}": {_shown(value)}' for key, value in self) + "}"

    def __repr__(self) -> str:
        return f"<MetainfoMap {self}>"


class FieldMetainfo:
    def __init__(
        self,
        type: TypeID | int,
        dims: Iterable[int],
        metainfo: Mapping[Any, Any] | MetainfoMap | None = None,
    ) -> None:
        self.type = TypeID(type)
        self.dims = [operator.index(extent) for extent in dims]
        self.metainfo = MetainfoMap(metainfo)

    def clone(self) -> FieldMetainfo:
        return FieldMetainfo(self.type, self.dims, self.metainfo)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FieldMetainfo) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"<FieldMetainfo {self.type.name} {self.dims} {self.metainfo}>"
