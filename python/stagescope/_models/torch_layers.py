"""Makes each PyTorch module that a model calls a layer of the pass, forward and backward."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

from stagescope import _fused, _trees, _unmarked
from stagescope._models import taps
from stagescope._models.taps import INPUT, OUTPUT, PARAMETER, STATE, Site, hand
from stagescope._models.torch_state import TorchState
from stagescope._models.torch_taps import TORCH_CODES, has_gradient, is_plain, with_gradient_hook
from stagescope._models.torch_training import Training
from stagescope._tensors import (
    Caches,
    autocast_type,
    is_in_backward,
    is_tensor,
    is_transformed,
    version,
)

if TYPE_CHECKING:
    from stagescope._read import Pass


@dataclass
class _Call:
    layer: int
    name: str = "backward"
    around: _Call | None = None
    site: Site = ("", 0)
    is_model: bool = False
    qualified_name: str = ""
    names: dict[Any, str] = field(default_factory=dict)  # Of the modules of its model.
    level: int = 0
    compile: Any = None  # What `torch.compile` has wrapped a module around it in.
    computed_in: int = 0
    backward: int | None = None


class _Autocast(TorchFunctionMode):  # type: ignore[misc]
    """Sees which layers compute in a narrow type, whatever they return."""

    def __init__(self, layers: TorchLayers) -> None:
        super().__init__()
        self._layers = layers

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        if (
            is_tensor(result)
            and result.dtype in (torch.float16, torch.bfloat16)
            and autocast_type()
        ):
            self._layers.note_narrow(result.dtype)
        return result


class TorchLayers:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._state = TorchState()
        self._training = Training(self._state)
        self._may_autocast = True

    @contextmanager
    def watching(self, run: Pass) -> Iterator[None]:
        self._run = run
        self._top = self._root = _Call(0)
        self._latest: dict[Any, _Call] = {}
        self._caches = Caches()
        self._thread = threading.get_ident()
        with ExitStack() as self._stack:
            self._stack.callback(self._state.restore)
            self._stack.callback(self._latest.clear)
            self._stack.callback(setattr, self, "_caches", None)
            self._training.begin(run, self._stack)
            if run.depth != 0:
                self._intercept()
            yield
            self._training.hand_outcome()

    @property
    def computed_in(self) -> int:
        return self._root.computed_in

    def note_narrow(self, dtype: Any) -> None:
        self._may_autocast = True
        self._top.computed_in = TORCH_CODES[dtype]

    def _intercept(self) -> None:
        """Hooks would miss the modules that a function holds, and turn off fused paths."""
        self._call_plainly = call_plainly = torch.nn.Module.__call__

        def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if is_transformed() or self._thread != threading.get_ident() or is_in_backward():
                return call_plainly(module, *args, **kwargs)
            return self._call(module, args, kwargs)

        enter = self._stack.enter_context
        enter(patch.object(torch.nn.Module, "__call__", call))
        enter(torch.autograd.set_multithreading_enabled(False))
        if "torch._dynamo" in sys.modules and self._run.depth is None:
            enter(torch.compiler.set_stance("force_eager"))
        elif "torch._dynamo" in sys.modules:
            enter(torch._dynamo.config.patch(cache_size_limit=256))
        if self._run.depth is None and self._may_autocast:
            self._may_autocast = False
            enter(_Autocast(self))

    def _call(self, module: Any, args: Any, kwargs: Any) -> Any:
        around, depth = self._top, self._run.depth
        if depth is not None and around.level >= depth:
            return self._call_plainly(module, *args, **kwargs)
        # One that a layer makes on the way, with nothing of its own, is part of that layer's code.
        if around.names and module not in around.names and not module.state_dict():
            return self._call_plainly(module, *args, **kwargs)
        is_root = module is self._model and around is self._root
        call = self._open(module, is_root)
        while hasattr(module, "dynamo_ctx"):
            call.compile, module = module.dynamo_ctx, module._orig_mod
        self._latest[module] = self._top = call
        try:
            with ExitStack() as afterwards:
                self._hand_state(call, module, afterwards)
                if is_root:
                    return self._forward(call, module, args, kwargs)
                return self._call_inner(call, module, args, kwargs, afterwards)
        finally:
            self._top = around
            if is_root:
                around.computed_in = call.computed_in
            else:
                self._run.leave(call.layer)

    def _open(self, module: Any, is_root: bool) -> _Call:
        around = self._top
        inner = getattr(module, "_orig_mod", module)
        names = around.names
        is_model = not names
        if module not in names:
            named = module.named_modules()
            names = {m: f".{name}".replace("._orig_mod", "")[1:] for name, m in named}
            self._meet(module, names)
        name = names[module].removeprefix(f"{around.qualified_name}.") or type(inner).__name__
        site = taps.site_of(inner.forward)
        if type(inner).__module__.startswith("torch.") and (frame := _unmarked.user_frame()):
            site = frame.f_code.co_filename, frame.f_lineno
        layer = 0 if is_root else self._run.enter(name, None, is_model, *site)
        level = around.level + (not is_root)
        return _Call(
            layer, name, around, site, is_model, names[module], names, level, around.compile
        )

    def _meet(self, model: Any, names: dict[Any, str]) -> None:
        self._state.keep_model(model)
        if model in self._latest or not torch.is_grad_enabled():
            return
        self._latest[model] = self._root
        modules = {name: module for module, name in names.items()}
        for name, parameter in model.named_parameters():
            if parameter.requires_grad and not torch.nn.parameter.is_lazy(parameter):
                plain_name = f".{name}".replace("._orig_mod", "")[1:]
                hook = partial(self._hand_parameter_gradient, modules, plain_name)
                self._stack.enter_context(parameter.register_hook(hook))

    def _forward(self, call: _Call, module: Any, args: Any, kwargs: Any) -> Any:
        depth = self._run.depth
        if depth is None:
            with _fused.unfused(module) if isinstance(module, _fused.FUSED) else nullcontext():
                return self._call_plainly(module, *args, **kwargs)
        if call.compile and (call.level == depth or not module._modules):
            return call.compile(partial(self._call_plainly, module))(*args, **kwargs)
        return self._call_plainly(module, *args, **kwargs)

    def _call_inner(
        self, call: _Call, module: Any, args: Any, kwargs: Any, afterwards: ExitStack
    ) -> Any:
        assert call.around is not None
        arguments = taps.named_arguments(module.forward, args, kwargs)
        owners = [owner for item in arguments for owner in _trees.holders(*item, is_tensor)]
        self._caches.meet(owners)
        swapped: dict[int, tuple[Any, Any, int | None]] = {}

        def hand_input(name: str, tensor: Any) -> Any:
            if id(tensor) not in swapped:
                new = self._hand(call, INPUT, name, tensor, call.around.computed_in)  # type: ignore[union-attr]
                swapped[id(tensor)] = tensor, new, version(new)
            return swapped[id(tensor)][1]

        undo: list[tuple[Any, Any, Any]] = []
        given = [_trees.mapped(*item, is_tensor, hand_input, undo) for item in arguments]
        for entry in undo:
            afterwards.callback(_trees.put, *entry)
        kwargs = dict(zip(kwargs, given[len(args) :], strict=True))
        output = self._forward(call, module, given[: len(args)], kwargs)
        for name, tensor, owner, key in self._caches.changes(owners):
            new = hand(self._run, call.layer, OUTPUT, name, tensor, call.computed_in)
            if new is not tensor and not isinstance(owner, tuple):
                _trees.put(owner, key, new)
                self._caches.see(new, owner, key)
        hand_output = partial(self._hand, call, OUTPUT, computed_in=call.computed_in)
        output = _trees.mapped("output", output, is_tensor, hand_output)
        # The caller may rely on what the layer has done to an argument in place.
        for tensor, new, before in swapped.values():
            if new is not tensor and version(new) != before:
                (tensor.detach() if has_gradient(tensor) else tensor).copy_(new.detach())
        for name, buffer in module._buffers.items() if module.training else ():
            if (
                buffer is not None
                and (new := hand(self._run, call.layer, OUTPUT, name, buffer)) is not buffer
            ):
                buffer.data.copy_(new)
        return output

    def _hand(self, call: _Call, role: int, name: str, tensor: Any, computed_in: int) -> Any:
        new = hand(self._run, call.layer, role, name, tensor, computed_in)
        if not has_gradient(tensor) or not is_plain(tensor):
            return new
        back = OUTPUT if role == INPUT else INPUT
        return with_gradient_hook(new, partial(self._hand_gradient, call, back, f"{name}.grad"))

    def _hand_state(self, call: _Call, module: Any, afterwards: ExitStack) -> None:
        for name, tensor in (*module._parameters.items(), *module._buffers.items()):
            if tensor is None or torch.nn.parameter.is_lazy(tensor):
                continue
            # A matrix meets nudged inputs, and its rounding does no more than they do.
            role = STATE if tensor.dim() <= 1 else PARAMETER
            values = tensor.data
            if (new := hand(self._run, call.layer, role, name, values)) is values:
                continue
            if module.training and name in module._buffers:
                values.copy_(new)  # The layer may update it, and the end of the pass puts it back.
            else:
                tensor.data = new
                afterwards.callback(setattr, tensor, "data", values)

    def _backward_layer(self, call: _Call) -> int:
        if call.backward is None:
            parent = 0 if call.around is None else self._backward_layer(call.around)
            call.backward = self._run.enter(call.name, parent, call.is_model, *call.site)
        return call.backward

    def _hand_gradient(self, call: _Call, role: int, name: str, gradient: Any) -> Any:
        maker = call if role == OUTPUT else call.around or call
        layer = self._backward_layer(call)
        return self._training.hand_gradient(layer, role, name, gradient, maker.computed_in)

    def _hand_parameter_gradient(self, modules: dict[str, Any], name: str, gradient: Any) -> Any:
        """It is of the innermost module around the parameter that has been called."""
        if not self._state.is_trained:
            self._state.keep_trained()
        owner = name.rpartition(".")[0]
        while owner and modules.get(owner) not in self._latest:
            owner = owner.rpartition(".")[0]
        call = self._latest[modules[owner]]
        return self._hand_gradient(call, OUTPUT, f"{name.removeprefix(f'{owner}.')}.grad", gradient)


def converted(model: Any, value: Any) -> Any:
    """An array as a module takes it: on its device, and numbers in the type of its weights."""
    weight = next((p for p in model.parameters() if p.is_floating_point()), None)
    if not is_tensor(value):
        array = taps.to_numpy(value)
        is_foreign = array.dtype.kind == "V" or array.dtype.name == "bfloat16"
        value = torch.tensor(array.astype("float32") if is_foreign else array)
    if weight is None:
        return value
    return value.to(weight.device, weight.dtype if value.is_floating_point() else None)
