"""Conversions between Python's arrays and what the recorder and the reader handle."""

import operator
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# By the recorder's type codes, from 1.
TYPE_NAMES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
    *("float8_e4m3fn", "float8_e5m2"),
)
# What numpy has only through ml_dtypes.
FOREIGN_TYPES = ("bfloat16", "float8_e4m3fn", "float8_e5m2")
_DLPACK_HOST = (1, 3)  # Plain and pinned.


def adapt(name: str, value: Any, fill: Any) -> tuple[Any, int, bool, Any]:
    """For a value that is not a plain array: one that is, the code of its type if it only holds
    the bits or else 0, whether it shares the value's memory, and its fill value."""
    if "jax" in sys.modules and isinstance(value, sys.modules["jax"].core.Tracer):
        raise TypeError(
            f"field {name!r} has no values under jax.jit or jax.grad; mark it outside, "
            "or give the function to stagescope.compare, which needs no marks"
        )
    if hasattr(value, "__dlpack_device__") and not isinstance(value, np.ndarray):
        if value.__dlpack_device__()[0] not in _DLPACK_HOST:
            raise TypeError(f"field {name!r} is on a device; copy it to the CPU first")
        if hasattr(value, "detach"):
            plain = value.detach().resolve_conj().resolve_neg()
            code = 0
            if (type_name := str(plain.dtype).removeprefix("torch.")).startswith("float8"):
                code, plain = type_code(name, type_name), plain.view(sys.modules["torch"].uint8)
            return plain, code, plain.data_ptr() == value.data_ptr(), fill
        if str(getattr(value, "dtype", "")) not in FOREIGN_TYPES:
            value = np.from_dlpack(value)
    if isinstance(value, np.ma.MaskedArray):
        fill = np.asarray(value.fill_value if fill is None else fill).astype(value.dtype)
        return *adapt(name, value.filled(fill).copy(), fill)[:2], False, fill
    array = np.asarray(value)
    code = type_code(name, array.dtype.name)
    if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
        array = array.astype(array.dtype.newbyteorder("="), order="K")
    shares_memory = array is value or not array.flags.owndata
    if array.dtype.name in FOREIGN_TYPES:
        return array.view(f"u{array.itemsize}"), code, shares_memory, fill
    return array, 0, shares_memory, fill


def is_freed(value: Any) -> bool:
    """Whether a tensor's storage, or the array that a view is of, no longer holds its cells."""
    if isinstance(value, np.ndarray):
        owner = value
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        if owner is value or not owner.flags.owndata:
            return False
        room, size, strides = owner.nbytes, value.itemsize, list(value.strides)
        start = value.ctypes.data - owner.ctypes.data
    elif str(getattr(value, "layout", "")) == "torch.strided" and not value.is_nested:
        room, size = value.untyped_storage().nbytes(), value.element_size()
        start, strides = value.storage_offset() * size, [step * size for step in value.stride()]
    else:
        return False
    reaches = [(n - 1) * step for n, step in zip(value.shape, strides, strict=True)]
    lowest, highest = (start + sum(side(0, reach) for reach in reaches) for side in (min, max))
    return 0 not in value.shape and (lowest < 0 or highest + size > room)


def local_shard(tensor: Any) -> Any:
    """Of a DTensor; any other tensor is its own."""
    return getattr(tensor, "_local_tensor", tensor)


def place_of_shard(tensor: Any) -> dict[str, Any]:
    """Where that lies in the whole, as options of a mark. A partial sum is a rank's own."""
    placements = getattr(tensor, "placements", None)
    if placements is None or tensor.dim() == 0 or any(own.is_partial() for own in placements):
        return {}
    from torch.distributed.tensor._utils import compute_local_shape_and_global_offset as place

    start = place(tensor.shape, tensor.device_mesh, placements)[1]
    return {"global_shape": tuple(tensor.shape), "global_start": start}


def type_code(name: str, type_name: str) -> int:
    if type_name not in TYPE_NAMES:
        raise TypeError(
            f"field {name!r} is of type {type_name}, which cannot be recorded; "
            f"convert it to one of {', '.join(TYPE_NAMES)}"
        )
    return TYPE_NAMES.index(type_name) + 1


def typed(name: str, value: Any) -> tuple[int, Any]:
    """The recorder's type code for any value, and an array of it that C++ can read."""
    if is_freed(value):
        raise ValueError(f"the memory of {name!r} has been freed")
    if getattr(value, "is_cuda", False):
        value = value.cpu()
    elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):
        value = value.get()
    array, code, _, _ = adapt(name, value, None)
    return code or type_code(name, str(array.dtype).removeprefix("torch.")), array


def meta_value(value: Any) -> Any:
    """A numpy scalar or one-cell tensor as a Python number; the recorder takes str() of others."""
    try:
        return value.item()
    except (AttributeError, ValueError, RuntimeError):
        return value


def normalize_options(
    name: str,
    type_code: int,
    dimensions: int,
    halo: Any,
    fill: Any,
    lower_bounds: Any,
    axes: Sequence[str] | None,
) -> tuple[list[int], bytes | None, list[int], list[str]]:
    """The options of a field as the recorder takes them."""

    def per_axis(what: str, given: Any) -> list[Any]:
        if given is None:
            return []
        items = list(given) if np.iterable(given) else [given] * dimensions
        if len(items) != dimensions:
            raise ValueError(
                f"field {name!r} has {dimensions} dimensions, and {what} has {len(items)} entries"
            )
        return items

    widths = []
    for entry in per_axis("halo", halo):
        lower, upper = entry if np.iterable(entry) else (entry, entry)
        widths += [operator.index(lower), operator.index(upper)]
    bounds = [operator.index(bound) for bound in per_axis("lower_bounds", lower_bounds)]
    cell = None if fill is None else _cell_bytes(name, fill, TYPE_NAMES[type_code - 1])
    return widths, cell, bounds, per_axis("axes", axes)


def normalize_placement(
    name: str, dimensions: int, shape: Any, start: Any, blocked: Any
) -> tuple[list[int], list[int], list[int]]:
    """The global shape, the global start, and the blocked axis with its length and block axis."""

    def numbers(given: Any) -> list[int]:
        items = given if np.iterable(given) else [given]
        return [] if given is None else [operator.index(item) for item in items]

    blocks = numbers(blocked)
    if blocked is not None and len(blocks) not in (2, 3):
        raise ValueError(f"field {name!r}: blocked is (axis, length) or (axis, length, block_axis)")
    for position in range(0, len(blocks), 2):
        if not -dimensions <= blocks[position] < dimensions:
            raise ValueError(f"field {name!r} has no axis {blocks[position]}")
        blocks[position] %= dimensions
    axes = dimensions - (len(blocks) == 3)
    lists = numbers(shape), numbers(start)
    if any(lists) and any(len(items) != axes for items in lists):
        raise ValueError(f"field {name!r}: global_shape and global_start need {axes} entries each")
    return *lists, [*blocks, -1][:3] if blocks else []


def _float8_values(type_name: str) -> NDArray[np.float32]:
    """By their bits. Both types are the upper bits of a float16, E4M3 with a lower exponent."""
    bits = np.arange(256, dtype=np.uint16)
    if type_name == "float8_e5m2":
        return (bits << 8).view(np.float16).astype(np.float32)
    halves = ((bits & 128) << 8 | (bits & 127) << 7).view(np.float16)
    return np.where(bits & 127 == 127, np.nan, 256 * halves).astype(np.float32)


def _cell_bytes(name: str, value: Any, type_name: str) -> bytes:
    if type_name == "bfloat16":
        bits = int(np.float32(value).view(np.uint32))
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 & 0xFFFF).to_bytes(2, "little")
    if type_name in FOREIGN_TYPES:
        values = _float8_values(type_name)
        (found,) = np.nonzero(np.isnan(values) if value != value else values == float(value))
        if found.size == 0:
            raise ValueError(f"field {name!r} is {type_name}, which cannot hold the fill {value!r}")
        return bytes([found[0]])
    with np.errstate(all="ignore"):
        cell = np.asarray(value).astype(type_name)
    if cell.ndim != 0 or (cell.dtype.kind in "biu" and cell != value):
        raise ValueError(f"field {name!r} is {type_name}, which cannot hold the fill {value!r}")
    return cell.tobytes()


def from_bytes(
    data: NDArray[np.uint8], type_name: str, shape: list[int], order: Any
) -> NDArray[Any]:
    if type_name not in FOREIGN_TYPES:
        return data.view(type_name).reshape(shape, order=order)
    try:
        import ml_dtypes
    except ImportError:
        if type_name == "bfloat16":
            cells = (data.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        else:
            cells = _float8_values(type_name)[data]
    else:
        cells = data.view(getattr(ml_dtypes, type_name))
    return cells.reshape(shape, order=order)
