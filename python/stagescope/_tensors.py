"""Finds the tensors in what a PyTorch module takes and returns."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch

from stagescope import _trees
from stagescope._arrays import TYPE_NAMES, is_freed, local_shard, place_of_shard
from stagescope._cuda import is_on_cuda

Named = list[tuple[str, Any]]


def is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor)


def tensors_in(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    return _trees.leaves(name, value, is_tensor)


def version(tensor: Any) -> int | None:
    """It grows with each change in place. None where PyTorch does not count."""
    return None if tensor.is_inference() else tensor._version


class Caches:
    """The tensors that layers keep in an object among their arguments, such as a KV cache."""

    def __init__(self) -> None:
        self._owners: dict[int, Any] = {}
        self._seen: dict[tuple[int, Any], tuple[Any, Any]] = {}

    def meet(self, owners: Named) -> Named:
        """The tensors of those that are new."""
        new = [(name, owner) for name, owner in owners if id(owner) not in self._owners]
        self._owners.update((id(owner), owner) for _, owner in new)
        return [(name, tensor) for name, tensor, _, _ in self.changes(new)]

    def changes(self, owners: Named) -> list[tuple[str, Any, Any, Any]]:
        """As `held` gives them: those that have changed since they were last seen."""
        found = []
        for name, outer in owners:
            for entry in _trees.held(name, outer, is_tensor):
                _, tensor, owner, key = entry
                known = self._seen.get((id(owner), key))
                if known is None or known[0] is not tensor or known[1] != version(tensor):
                    self.see(tensor, owner, key)
                    found.append(entry)
        return found

    def see(self, tensor: Any, owner: Any, key: Any) -> None:
        self._seen[id(owner), key] = tensor, version(tensor)


def is_transformed() -> bool:
    """Under `torch.func`, `jit.trace` or `compile`, tensors stand for values and hold none."""
    return bool(
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._functorch.peek_interpreter_stack() is not None
    )


def is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() >= 0)


def autocast_type() -> str | None:
    for device in ("cuda", "cpu"):
        if torch.is_autocast_enabled(device):
            name = str(torch.get_autocast_dtype(device)).removeprefix("torch.")
            return name if name.endswith("16") else None
    return None


def unscaled(gradient: Any, scale: float) -> Any:
    """In float32 at least, since the scale is there because a narrower type cannot hold it."""
    return gradient.to(torch.promote_types(gradient.dtype, torch.float32)) / scale


def readable(tensor: Any) -> Any | None:
    """The tensor's values as the recorder can read them; None if it has none yet."""
    if tensor.is_meta or torch.nn.parameter.is_lazy(tensor):
        return None
    tensor = local_shard(tensor)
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


def mark(
    add: Any, tensors: Iterable[tuple[str, Any]], precision: str | None = None, scale: float = 1
) -> None:
    """`precision` is that of an autocast region, and `scale` that of the loss."""
    # Under `operators`, reading a tensor must not be recorded as the model's own work.
    with torch._C._DisableTorchDispatch():
        for name, tensor in tensors:
            if (values := readable(tensor)) is None:
                continue
            own = str(values.dtype).removeprefix("torch.")
            if scale != 1:
                values = unscaled(values, scale)
            options = {"precision": own if own.endswith("float16") and scale != 1 else precision}
            add(name, values, **options, **place_of_shard(tensor))
