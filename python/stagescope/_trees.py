"""Finds the arrays in what a layer takes and returns, under names such as `output.hidden.0`."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any

IsArray = Callable[[Any], bool]

_DEEPEST = 8
_PLAIN = (type(None), bool, int, float, str)


def _items(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, tuple | list):
        return zip(getattr(value, "_fields", range(len(value))), value, strict=True)
    if isinstance(value, Mapping):
        return list(value.items())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return None


def put(owner: Any, key: Any, item: Any) -> None:
    if isinstance(owner, list | MutableMapping):
        owner[key] = item
    else:
        object.__setattr__(owner, key, item)


def leaves(name: str, value: Any, is_array: IsArray, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Those in tuples, lists, mappings and dataclasses."""
    if is_array(value):
        yield name, value
    elif depth < _DEEPEST and not isinstance(value, _PLAIN):
        for key, item in _items(value) or ():
            yield from leaves(f"{name}.{key}", item, is_array, depth + 1)


def mapped(
    name: str,
    value: Any,
    is_array: IsArray,
    change: Callable[[str, Any], Any],
    undo: list[tuple[Any, Any, Any]] | None = None,
    depth: int = 0,
) -> Any:
    """With each leaf changed. Whoever holds a list may rely on it, so that is changed in place."""
    if is_array(value):
        return change(name, value)
    if depth == _DEEPEST or isinstance(value, _PLAIN) or (items := _items(value)) is None:
        return value
    both = [(k, x, mapped(f"{name}.{k}", x, is_array, change, undo, depth + 1)) for k, x in items]
    changed = [(key, old, new) for key, old, new in both if new is not old]
    if changed and isinstance(value, tuple):
        return getattr(value, "_make", type(value))([new for _, _, new in both])
    if changed and isinstance(value, Mapping) and not isinstance(value, MutableMapping):
        return {key: new for key, _, new in both}
    for key, old, new in changed:
        put(value, key, new)
        if undo is not None:
            undo.append((value, key, old))
    return value


def holders(name: str, value: Any, is_array: IsArray) -> Iterator[tuple[str, Any]]:
    """The other objects among the leaves, such as a cache, which may hold arrays in attributes."""

    def is_leaf(item: Any) -> bool:
        return is_array(item) or (hasattr(item, "__dict__") and _items(item) is None)

    found = leaves(name, value, is_leaf)
    return ((key, item) for key, item in found if not is_array(item) and not callable(item))


def held(
    name: str, owner: Any, is_array: IsArray, depth: int = 0
) -> list[tuple[str, Any, Any, Any]]:
    """Each array inside such an object: its name, itself, and the owner and key for `put`."""
    found = []
    items = _items(owner)
    for key, item in vars(owner).items() if items is None else items:
        if isinstance(item, _PLAIN):
            continue
        if is_array(item):
            found.append((f"{name}.{key}", item, owner, key))
        elif depth < _DEEPEST // 2 and (
            isinstance(item, tuple | list | dict)
            or (hasattr(item, "__dict__") and not callable(item))
        ):
            found += held(f"{name}.{key}", item, is_array, depth + 1)
    return found
