"""Finds the memory and the stream of a CUDA array, without a call that enqueues or waits."""

import sys
from typing import Any, NamedTuple

import numpy as np

from stagescope._arrays import type_code


class DeviceArray(NamedTuple):
    owner: Any
    address: int
    type_code: int
    shape: list[int]
    byte_strides: list[int]  # Empty for row-major.
    stream: int
    writable: bool
    shares_memory: bool = True


def describe(name: str, value: Any) -> DeviceArray | None:
    """None if the value is not on a CUDA device."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _of_tensor(name, value, torch) if is_on_cuda(value) else None
    try:
        interface = value.__cuda_array_interface__
    except AttributeError:
        return None
    if interface.get("mask") is not None:
        raise TypeError(f"field {name!r} has a mask; fill the masked cells, and give `fill`")
    # The interface has no word for bfloat16.
    cell = np.dtype(interface["typestr"])
    type_name = str(value.dtype) if cell.kind == "V" and hasattr(value, "dtype") else cell.name
    address, read_only = interface["data"]
    return DeviceArray(
        value,
        address,
        type_code(name, type_name if cell.isnative else cell.str),
        list(interface["shape"]),
        list(interface.get("strides") or ()),
        interface.get("stream") or 0,
        not read_only,
    )


def is_on_cuda(tensor: Any) -> bool:
    """A build of PyTorch for AMD's devices calls them CUDA too."""
    return bool(tensor.is_cuda) and sys.modules["torch"].version.hip is None


def _of_tensor(name: str, tensor: Any, torch: Any) -> DeviceArray:
    if tensor.layout != torch.strided:
        raise TypeError(f"field {name!r} is sparse; call to_dense() on it first")
    plain = tensor.detach().resolve_conj().resolve_neg()
    shares_memory = plain.data_ptr() == tensor.data_ptr()
    return DeviceArray(
        plain,
        plain.data_ptr(),
        type_code(name, str(plain.dtype).removeprefix("torch.")),
        list(plain.shape),
        [stride * plain.element_size() for stride in plain.stride()],
        torch.cuda.current_stream(plain.device).cuda_stream,
        shares_memory,
        shares_memory,
    )


def stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    for handle in (getattr(stream, "cuda_stream", None), getattr(stream, "ptr", None), stream):
        if isinstance(handle, int):
            return handle
    raise TypeError(
        f"a {type(stream).__name__} is no CUDA stream; give one of PyTorch or CuPy, or its handle"
    )


def device_of(stream: Any) -> int:
    """A default stream has the same handle on every device. -1 stands for the current one."""
    return int(getattr(stream, "device_index", getattr(stream, "device_id", -1)))
