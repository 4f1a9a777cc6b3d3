"""Turns off PyTorch's fused attention, in which no inner module is called."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

FUSED = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)

_lock = threading.Lock()
_open: list[Any] = []
_linear = nn.functional.linear
_was_enabled = True
_thread = threading.local()


def _linear_as_module(x: Any, weight: Any, bias: Any = None) -> Any:
    """Attention uses the weights of `out_proj`, and never calls it."""
    for module in () if getattr(_thread, "is_inside", False) else list(_open):
        projection = getattr(module, "out_proj", None)
        is_plain = type(projection) is nn.modules.linear.NonDynamicallyQuantizableLinear
        if is_plain and projection.weight is weight:  # type: ignore[union-attr]
            _thread.is_inside = True
            try:
                return projection(x)  # type: ignore[misc]
            finally:
                _thread.is_inside = False
    return _linear(x, weight, bias)


@contextmanager
def unfused(module: Any) -> Iterator[None]:
    global _was_enabled
    with _lock:
        if not _open:
            _was_enabled = torch.backends.mha.get_fastpath_enabled()
            torch.backends.mha.set_fastpath_enabled(False)
            nn.functional.linear = _linear_as_module
        _open.append(module)
    try:
        yield
    finally:
        with _lock:
            _open.remove(module)
            if not _open:
                torch.backends.mha.set_fastpath_enabled(_was_enabled)
                nn.functional.linear = _linear


def would_fuse(module: Any) -> bool:
    """Inside `unfused`: whether nothing else rules the fused path out at a glance."""
    needs_gradients = torch.is_grad_enabled() and any(p.requires_grad for p in module.parameters())
    return _was_enabled and not module.training and not needs_gradients
