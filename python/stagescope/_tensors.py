"""Finds the tensors in what a PyTorch module takes and returns."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch

from stagescope._arrays import TYPE_NAMES, is_freed
from stagescope._cuda import is_on_cuda

Named = list[tuple[str, Any]]

_DEEPEST = 8


def tensors_in(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each tensor in nested containers, under a name such as `output.hidden.0`."""
    items: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, Mapping):
        items = value.items()
    elif isinstance(value, tuple | list):
        items = zip(getattr(value, "_fields", range(len(value))), value, strict=True)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        items = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    for key, item in items if depth < _DEEPEST else ():
        yield from tensors_in(f"{name}.{key}", item, depth + 1)


def readable(tensor: Any) -> Any | None:
    """The tensor's values as the recorder can read them; None if it has none yet."""
    if tensor.is_meta or torch.nn.parameter.is_lazy(tensor):
        return None
    if is_freed(tensor):
        return tensor  # The mark reports it.
    values = tensor.detach()
    if values.is_nested:
        values = torch.nested.to_padded_tensor(values, 0.0)
    if values.is_quantized:
        values = values.dequantize()
    if values.layout != torch.strided:
        values = values.to_dense()
    if values.is_floating_point() and str(values.dtype).removeprefix("torch.") not in TYPE_NAMES:
        values = values.float()
    return values if is_on_cuda(values) else values.cpu()


def follow_stream(call: Any, tensors: Iterable[tuple[str, Any]]) -> None:
    """Puts a call on the stream to which work on these tensors goes, if they are on a device."""
    for _, tensor in tensors:
        if is_on_cuda(tensor):
            call.on_stream(torch.cuda.current_stream(tensor.device))
            return


def mark(add: Any, tensors: Iterable[tuple[str, Any]]) -> None:
    # Under `operators`, reading a tensor must not be recorded as the model's own work.
    with torch._C._DisableTorchDispatch():
        for name, tensor in tensors:
            if (values := readable(tensor)) is not None:
                add(name, values)
