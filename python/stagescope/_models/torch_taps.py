"""Hands PyTorch's tensors to a pass, and puts its replacements into the autograd graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from stagescope._models.taps import CODES
from stagescope._tensors import readable

if TYPE_CHECKING:
    from stagescope._read import Pass

TORCH_CODES = {getattr(torch, name): code for name, code in CODES.items() if hasattr(torch, name)}
_PLAIN = (torch.Tensor, torch.nn.Parameter)


class _Through(torch.autograd.Function):  # type: ignore[misc]
    """Gives other values, and passes the gradient back as if they were the same."""

    @staticmethod
    def forward(context: Any, _tensor: Any, values: list[Any], on_gradient: Any) -> Any:
        context.on_gradient = on_gradient
        context.set_materialize_grads(False)
        return values.pop()

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, None, None]:
        is_heard = gradient is not None and context.on_gradient is not None
        return context.on_gradient(gradient) if is_heard else gradient, None, None


def has_gradient(tensor: Any) -> bool:
    return bool(tensor.requires_grad and torch.is_grad_enabled())


def is_plain(tensor: Any) -> bool:
    return type(tensor) in _PLAIN and tensor.layout == torch.strided and not tensor.is_nested


def with_gradient_hook(tensor: Any, on_gradient: Callable[[Any], Any]) -> Any:
    """A copy, whose hook gets only the gradient of those who read the copy."""
    return _Through.apply(tensor, [tensor.detach().clone()], on_gradient)


def take_tensor(run: Pass, tap: int, tensor: Any, computed_in: int) -> Any:
    is_simple = is_plain(tensor) and tensor.dtype in TORCH_CODES
    values = tensor.detach() if is_simple and not tensor.is_meta else readable(tensor)
    if values is None:
        return tensor
    values = values.cpu().resolve_conj().resolve_neg()
    cells = values.view(torch.uint8) if values.element_size() == 1 else values
    data = run.take(tap, TORCH_CODES[values.dtype], cells, is_simple, computed_in)
    if data is None:
        return tensor
    # A tensor of inference mode would not tell whether a layer has changed it in place.
    with torch.inference_mode(False), torch.no_grad():
        new = torch.frombuffer(data, dtype=tensor.dtype).view(tensor.shape)
        if not (tensor.is_cpu and tensor.is_contiguous()):
            new = torch.empty_like(tensor).copy_(new)
    return _Through.apply(tensor, [new.detach()], None) if has_gradient(tensor) else new
