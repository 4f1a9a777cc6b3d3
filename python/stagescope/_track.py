"""`track`: arrays whose numpy operations record themselves."""

from __future__ import annotations

import linecache
import operator
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagescope._arrays import FOREIGN_TYPES
from stagescope._record import Stage, is_recording
from stagescope._unmarked import operation, user_frame

# These compute no values.
_SILENT = frozenset(
    {"shape", "ndim", "size", "result_type", "can_cast", "iscomplexobj", "isrealobj"}
    | {"shares_memory", "may_share_memory", "array2string", "array_repr", "array_str"}
)
# These return a view if they can, which lineage follows by its buffer.
_MAY_VIEW = frozenset(
    {"reshape", "ravel", "squeeze", "expand_dims", "transpose", "swapaxes", "moveaxis", "flip"}
    | {"broadcast_to", "diagonal", "real", "imag", "split", "array_split", "astype", "getitem"}
    | {"atleast_1d", "atleast_2d", "atleast_3d"}
)
_CHANGE_THE_FIRST = frozenset(
    {"copyto", "put", "putmask", "place", "fill_diagonal", "put_along_axis", "setitem", "fill"}
)
_METHODS = (
    *("argmax", "argmin", "argsort", "astype", "choose", "clip", "compress", "cumprod"),
    *("cumsum", "dot", "fill", "flatten", "max", "mean", "min", "nonzero", "prod", "put", "ravel"),
    *("repeat", "reshape", "round", "std", "sum", "take", "trace", "var"),
)
_ARITHMETIC = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"},
    **{"floordiv": "floor_divide", "mod": "remainder"},
}


class _Derived:
    """Something whose operations are recorded. `_name` is that of an array given to `track`."""

    _name: str | None = None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *args: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return _apply(name, getattr(ufunc, method), args, kwargs, in_place=method == "at")

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = function.__name__
        if name in _SILENT:
            return function(*_plain(args), **_plain(kwargs))
        if name in ("empty_like", "zeros_like", "ones_like"):
            # They read no value. What empty memory held would be recorded as a NaN or a difference.
            make = np.zeros_like if name == "empty_like" else function
            return _derived(make(*_plain(args), **_plain(kwargs)))
        in_place = name in _CHANGE_THE_FIRST or (name, kwargs.get("copy")) == ("nan_to_num", False)
        return _apply(name, function, args, kwargs, in_place)

    def __repr__(self) -> str:
        return repr(_plain(self))

    def __str__(self) -> str:
        return str(_plain(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _plain(self).__reduce_ex__(protocol)


class TrackedArray(_Derived, np.ndarray[Any, Any]):  # type: ignore[misc]
    def __getitem__(self, key: Any) -> Any:
        plain = _plain(self)
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) == self.ndim and all(type(item) is int for item in keys):
            # One cell is read, so the rest need not be recorded.
            return _apply("item", lambda cell: cell[()], (plain[(*keys, ...)],), {})
        return _apply("getitem", operator.getitem, (self, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        _apply("setitem", operator.setitem, (self, key, value), {}, in_place=True)

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def copy(self, order: Any = "C") -> Any:
        # Unlike a view of a plain copy, this owns its memory, as `resize` needs.
        return _apply("copy", lambda x: np.ndarray.copy(x.view(TrackedArray), order), (self,), {})

    def sort(self, *args: Any, **kwargs: Any) -> None:
        _apply("sort", np.ndarray.sort, (self, *args), kwargs, in_place=True)


def _method(name: str, function: Callable[..., Any], reflected: bool = False) -> Any:
    def method(*args: Any, **kwargs: Any) -> Any:
        operands = args[::-1] if reflected else args
        return _apply(name, function, operands, kwargs, name in _CHANGE_THE_FIRST)

    return method


for _name in _METHODS:
    setattr(TrackedArray, _name, _method(_name, getattr(np.ndarray, _name)))


@cache
def _scalar_class(base: type) -> type:
    """A true scalar, unlike an array of no dimensions, hashes and is not changed by `+=`."""
    members = {
        "_base": base,
        "__hash__": base.__hash__,
        "__neg__": _method("negative", operator.neg),
        "__abs__": _method("absolute", operator.abs),
    }
    for word, name in _ARITHMETIC.items():
        members[f"__{word}__"] = _method(name, getattr(operator, word))
        members[f"__r{word}__"] = _method(name, getattr(operator, word), reflected=True)
    # numpy finds a scalar's type by its first base.
    mixed = {name: member for name, member in vars(_Derived).items() if callable(member)}
    return type(base.__name__, (base,), mixed | members)


def _plain(value: Any) -> Any:
    if isinstance(value, TrackedArray):
        return np.ndarray.view(value, np.ndarray)
    if isinstance(value, np.generic) and hasattr(value, "_base"):
        return value._base(value.item())
    if type(value) in (tuple, list):
        return type(value)(map(_plain, value))
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    return value


def _derived(value: Any) -> Any:
    if type(value) is np.ndarray:
        return value.view(TrackedArray)
    if isinstance(value, np.inexact) and _is_field(value):
        base: Any = type(value)
        return _scalar_class(base)(value)
    if isinstance(value, tuple | list):
        items = [_derived(item) for item in value]
        return value._make(items) if hasattr(value, "_make") else type(value)(items)
    return value


def _is_field(value: Any) -> bool:
    if not isinstance(value, np.ndarray | np.generic):
        return False
    dtype = value.dtype
    return (dtype.kind in "biufc" and dtype.char not in "gG") or dtype.name in FOREIGN_TYPES


def _fields(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [field for item in value for field in _fields(item)]
    return [value] if _is_field(value) else []


def _mark_inputs(call: Stage, operands: list[Any]) -> None:
    for position, value in enumerate(operands):
        if not any(value is earlier for earlier in operands[:position]):
            call.input(getattr(value, "_name", None) or f"x{position}", _plain(value))


def _mark_outputs(call: Stage, results: list[Any]) -> None:
    for position, value in enumerate(results):
        name = "result" if len(results) == 1 else f"result{position}"
        call.output(getattr(value, "_name", None) or name, _plain(value))


def _first_argument(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return args[0] if args else kwargs.get("dst", kwargs.get("a", kwargs.get("arr")))


def _apply(
    name: str,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    in_place: bool = False,
) -> Any:
    targets = _fields(_first_argument(args, kwargs)) if in_place else _fields(kwargs.get("out"))
    plain_targets = [_plain(target) for target in targets]

    def compute() -> Any:
        result = function(*_plain(args), **_plain(kwargs))
        # The caller gets back the very objects that it gave to be written.
        for target, plain in zip(targets, plain_targets, strict=True):
            if isinstance(result, np.ndarray) and np.may_share_memory(result, plain):
                return target
        return _derived(result)

    if not is_recording():
        return compute()
    read = [value for key, value in kwargs.items() if key != "out" or "where" in kwargs]
    operands = _fields([*args, *read])
    if name in _MAY_VIEW:
        result = compute()
        source = _plain(operands[0])
        if not all(np.may_share_memory(_plain(part), source) for part in _fields(result)):
            with operation(name) as call:
                _mark_inputs(call, operands)
                _mark_outputs(call, _fields(result))
        return result
    with operation(name) as call:
        _mark_inputs(call, operands)
        result = compute()
        _mark_outputs(call, targets or _fields(result))
    return result


def _name_in_source(array: object) -> str:
    frame = user_frame()
    if frame is None:
        return "array"
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    variables = [name for name, value in frame.f_locals.items() if value is array]
    variables.sort(key=lambda name: name not in re.findall(r"\w+", line))
    assigned = re.match(r"\s*(?:\w+\.)*(\w+)\s*=\s*[\w.]*track\(", line)
    return assigned[1] if assigned else next(iter(variables), "array")


def track(array: ArrayLike, name: str | None = None) -> NDArray[Any]:
    """A view of `array` on which each numpy operation is a call, as it is on what derives from it.

    `name` is by default that of the variable.
    """
    plain = np.asarray(array)
    if not _is_field(plain) or isinstance(array, np.ma.MaskedArray):
        raise TypeError(
            f"track takes a plain array of numbers, not a {type(array).__name__} of {plain.dtype}"
        )
    tracked = plain.view(TrackedArray)
    tracked._name = name or _name_in_source(array)
    with operation("track") as call:
        call.input(tracked._name, plain)
    return tracked
