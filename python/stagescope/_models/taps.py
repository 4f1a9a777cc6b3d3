"""What every adapter does with a pass: it opens layers, and hands their arrays over."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from stagescope._arrays import FOREIGN_TYPES, TYPE_NAMES

if TYPE_CHECKING:
    from stagescope._read import Pass

INPUT, OUTPUT, STATE, PARAMETER, RESULT = range(5)
Site = tuple[str, int]

CODES = {name: code for code, name in enumerate(TYPE_NAMES, 1)}


class StartAgain(BaseException):
    """A step was skipped, so the comparison begins anew at a lower loss scale."""


def is_torch(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_jax(value: Any) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


def is_array(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic) or is_jax(value):
        return getattr(value.dtype, "name", "") in CODES
    return is_torch(value)


def to_numpy(value: Any) -> Any:
    if not is_torch(value):
        return np.asarray(value)
    tensor = value.detach().cpu()
    is_foreign = str(tensor.dtype).removeprefix("torch.") in FOREIGN_TYPES
    return (tensor.float() if is_foreign else tensor).numpy(force=True)


def hand(run: Pass, layer: int, role: int, name: str, value: Any, computed_in: int = 0) -> Any:
    """The array that the model is to go on with: `value`, or a new one of its kind."""
    tap = run.announce(layer, role, name)
    if tap is None:
        return value
    if is_torch(value):
        from stagescope._models.torch_taps import take_tensor

        return take_tensor(run, tap, value, computed_in)
    array = np.asarray(value)
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    cells = native.view(f"u{native.itemsize}") if native.dtype.name in FOREIGN_TYPES else native
    data = run.take(tap, CODES[native.dtype.name], cells, not np.ma.isMA(value), computed_in)
    if data is None:
        return value
    if is_jax(value):
        return sys.modules["jax"].device_put(
            data.view(native.dtype).reshape(array.shape), value.sharding
        )
    replacement = np.empty_like(array)
    replacement[...] = data.view(native.dtype).reshape(array.shape)
    return replacement if isinstance(value, np.ndarray) else replacement[()]


@lru_cache(maxsize=1024)
def _parameter_names(code: Any, is_method: bool) -> tuple[str, ...]:
    return tuple(code.co_varnames[is_method : code.co_argcount])


def code_of(function: Callable[..., Any]) -> Any:
    return getattr(inspect.unwrap(getattr(function, "__func__", function)), "__code__", None)


def named_arguments(function: Any, args: Any, kwargs: Any) -> list[tuple[str, Any]]:
    """The positional ones first."""
    code = code_of(function)
    names = () if code is None else _parameter_names(code, inspect.ismethod(function))
    names += tuple(f"args.{i}" for i in range(len(args) - len(names)))
    return [*zip(names, args, strict=False), *kwargs.items()]


def site_of(function: Any) -> Site:
    code = code_of(function)
    return ("", 0) if code is None else (code.co_filename, code.co_firstlineno)
