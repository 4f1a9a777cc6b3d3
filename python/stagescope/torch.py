"""Records a PyTorch model without marks."""

from __future__ import annotations

import inspect
import sys
import threading
import weakref
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from stagescope import _fused, _trees, _unmarked
from stagescope._backward import Backward, current_pass
from stagescope._record import Stage, is_recording
from stagescope._tensors import (
    Caches,
    Named,
    autocast_type,
    follow_stream,
    is_in_backward,
    is_tensor,
    is_transformed,
    mark,
    tensors_in,
)
from stagescope._training import Steps, recorded_scale

__all__ = ["Watch", "watch"]


class _Operators(TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name = operator.overloadpacket.__name__
        # Views compute nothing, and what new memory holds means nothing.
        if operator.is_view or "empty" in name or not operator._schema.returns:
            return operator(*args, **kwargs)
        names = (argument.name for argument in operator._schema.arguments)
        given = dict(zip(names, args, strict=False)) | kwargs
        given.pop("out", None)
        if (
            name.endswith("_like")
            or name.startswith("new_")
            or name in ("copy_", "fill_", "zero_", "uniform_", "normal_", "bernoulli_")
        ):
            given.pop("self", None)
        with _unmarked.operation(name) as call:
            inputs = [item for key in given for item in tensors_in(key, given[key])]
            follow_stream(call, inputs)
            mark(call.input, inputs)
            result = operator(*args, **kwargs)
            mark(call.output, tensors_in("result", result))
        return result


@dataclass
class _Forward:
    module: Any
    qualified_name: str
    stage: Stage | None  # None where checkpointing computes a call again.
    backward: Backward | None
    handled: BaseException | None  # An exception that was being handled on entry.
    caches: Named
    contexts: ExitStack = field(default_factory=ExitStack)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.open: list[_Forward] = []
        self.caches = Caches()


class Watch:
    """What `watch` returns. Watching ends with `remove()`, or with the `with` block."""

    def __init__(self, model: Any, name: str, operators: bool, backward: bool) -> None:
        self._name = name
        self._operators = operators
        self._backward = backward
        self._thread = _Thread()
        self._hooks = ExitStack()
        # For a call that is computed again: the name and the backward call around it that it had.
        self._places: dict[Any, tuple[str, weakref.ref[Backward] | None]] = {}
        for qualified_name, module in model.named_modules():
            if "_orig_mod" in qualified_name.split("."):
                continue
            enter = _Hook(partial(self._enter, qualified_name))
            self._hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
            self._hooks.enter_context(
                module.register_forward_hook(_Hook(self._leave), always_call=True)
            )
        if backward:
            recorded_scale.hold(self._hooks)
            Steps(model, self._hooks)

    def remove(self) -> None:
        self._hooks.close()
        # PyTorch runs no hook on the way out of a KeyboardInterrupt or a failed backward pass.
        while self._thread.open:
            if (stage := self._pop().stage) is not None:
                _unmarked.end(stage, failed=True)
        if not is_in_backward():
            current_pass.end(failed=True)
        current_pass.give_back_threads()

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def _enter(self, qualified_name: str, module: Any, args: Any, kwargs: Any) -> None:
        if is_transformed() or not is_recording():
            return
        around = self._thread.open[-1] if self._thread.open else None
        is_repeat = is_in_backward()
        if around is None and not is_repeat:
            current_pass.end(failed=True)  # One that an exception cut off.
        name = qualified_name.removeprefix(f"{around.qualified_name}." if around else "")
        name, outer = name or self._name, around.backward if around else None
        if around is None and is_repeat and module in self._places:
            name, reference = self._places[module]
            outer = reference() if reference else None
        elif not is_repeat:
            self._places[module] = name, weakref.ref(outer) if outer else None
        inner = getattr(module, "_orig_mod", module)
        arguments = _arguments(inner, args, kwargs)
        caches = [owner for item in arguments for owner in _trees.holders(*item, is_tensor)]
        inputs = [tensor for item in arguments for tensor in tensors_in(*item)]
        inputs += [*inner.named_parameters(recurse=False), *inner.named_buffers(recurse=False)]
        inputs = [(key, x) for key, x in inputs if not torch.nn.parameter.is_lazy(x)]
        has_backward = self._backward and torch.is_grad_enabled()
        backward = Backward(name, outer, inputs) if has_backward else None
        stage = None if is_repeat else _unmarked.begin(name)
        call = _Forward(module, qualified_name, stage, backward, sys.exc_info()[1], caches)
        self._thread.open.append(call)
        if isinstance(module, _fused.FUSED):
            call.contexts.enter_context(_fused.unfused(module))
        if stage is None:
            return
        follow_stream(stage, inputs)
        mark(stage.input, inputs + self._thread.caches.meet(caches), autocast_type())
        _remark_on_paths(stage, module)
        if self._operators and around is None:
            call.contexts.enter_context(_Operators())

    def _pop(self) -> _Forward:
        call = self._thread.open.pop()
        call.contexts.close()
        return call

    def _leave(self, module: Any, _args: Any, output: Any) -> None:
        if is_transformed() or not self._thread.open or self._thread.open[-1].module is not module:
            return
        call = self._pop()
        outputs = list(tensors_in("output", output))
        if call.stage is not None:
            written = [(name, x) for name, x, _, _ in self._thread.caches.changes(call.caches)]
            mark(call.stage.output, written + outputs, autocast_type())
            if module.training:
                # Such as the running statistics of a normalisation.
                mark(call.stage.output, module.named_buffers(recurse=False), autocast_type())
            _unmarked.end(call.stage, failed=sys.exc_info()[1] is not call.handled)
        if call.backward:
            call.backward.attach(outputs)
        if not self._thread.open:
            self._thread.caches = Caches()


def _remark_on_paths(stage: Stage, module: Any) -> None:
    if hasattr(module, "_orig_mod"):
        stage._remark(
            "a compiled module was recorded without the modules inside it. Compare with --common, "
            "or use stagescope.compare, which sees them"
        )
    if isinstance(module, _fused.FUSED) and _fused.would_fuse(module):
        stage._remark(
            "watching turned off PyTorch's fused attention, so the model did not compute as it "
            "does unwatched. stagescope.compare judges both paths"
        )


class _Hook:
    """A hook that does nothing in a copied or pickled model."""

    def __init__(self, function: Any = None) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> None:
        if self._function is not None:
            self._function(*arguments)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Hook, ()


def _arguments(module: Any, args: Any, kwargs: Any) -> Named:
    try:
        given = inspect.signature(module.forward).bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        given = {"args": args, **kwargs}
    return list(given.items())


def watch(
    model: torch.nn.Module,
    name: str | None = None,
    *,
    operators: bool = False,
    backward: bool = True,
) -> Watch:
    """Makes each module of `model` a stage, with its arguments, parameters and buffers as inputs.

    `name` is that of the outermost stage, by default the model's class. With `operators`, each
    operator of the forward pass is a call too. With `backward`, gradients are recorded under the
    stage `backward`, and each step of an optimiser as `optimizer`.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"watch takes a torch.nn.Module, not a {type(model).__name__}")
    return Watch(
        model, name or type(getattr(model, "_orig_mod", model)).__name__, operators, backward
    )
