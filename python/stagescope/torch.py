"""Records a PyTorch model without marks."""

from __future__ import annotations

import inspect
import sys
import threading
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from stagescope import _unmarked
from stagescope._backward import Backward, current_pass
from stagescope._record import Stage, is_recording
from stagescope._tensors import Named, follow_stream, mark, tensors_in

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
    stage: Stage
    backward: Backward | None
    handled: BaseException | None  # An exception that was being handled on entry.
    operators: _Operators | None = None


class _Thread(threading.local):
    def __init__(self) -> None:
        self.open: list[_Forward] = []


class Watch:
    """What `watch` returns. Watching ends with `remove()`, or with the `with` block."""

    def __init__(self, model: Any, name: str, operators: bool, backward: bool) -> None:
        self._name = name
        self._operators = operators
        self._backward = backward
        self._thread = _Thread()
        self._handles = []
        for qualified_name, module in model.named_modules():
            self._handles += [
                module.register_forward_pre_hook(
                    _Hook(partial(self._enter, qualified_name)), with_kwargs=True
                ),
                module.register_forward_hook(_Hook(self._leave), always_call=True),
            ]

    def remove(self) -> None:
        for handle in self._handles:
            handle.remove()
        # PyTorch runs no hook on the way out of a KeyboardInterrupt or a failed backward pass.
        while self._thread.open:
            _unmarked.end(self._pop().stage, failed=True)
        if torch._C._current_graph_task_id() < 0:
            current_pass.end(failed=True)
        current_pass.give_back_threads()

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def _enter(self, qualified_name: str, module: Any, args: Any, kwargs: Any) -> None:
        if not is_recording() or _is_transformed():
            return
        around = self._thread.open[-1] if self._thread.open else None
        if around is None and torch._C._current_graph_task_id() < 0:
            current_pass.end(failed=True)  # One that an exception cut off.
        name = qualified_name.removeprefix(f"{around.qualified_name}." if around else "")
        inputs = _arguments(module, args, kwargs)
        inputs += [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
        inputs = [(key, x) for key, x in inputs if not torch.nn.parameter.is_lazy(x)]
        backward = None
        if self._backward and torch.is_grad_enabled():
            backward = Backward(name or self._name, around.backward if around else None, inputs)
        stage = _unmarked.begin(name or self._name)
        call = _Forward(module, qualified_name, stage, backward, sys.exc_info()[1])
        self._thread.open.append(call)
        follow_stream(stage, inputs)
        mark(stage.input, inputs)
        if self._operators and around is None:
            call.operators = _Operators()
            call.operators.__enter__()

    def _pop(self) -> _Forward:
        call = self._thread.open.pop()
        if call.operators:
            call.operators.__exit__(None, None, None)
        return call

    def _leave(self, module: Any, _args: Any, output: Any) -> None:
        if not self._thread.open or self._thread.open[-1].module is not module:
            return
        call = self._pop()
        outputs = list(tensors_in("output", output))
        mark(call.stage.output, outputs)
        if module.training:
            # Such as the running statistics of a normalisation.
            mark(call.stage.output, module.named_buffers(recurse=False))
        _unmarked.end(call.stage, failed=sys.exc_info()[1] is not call.handled)
        if call.backward:
            call.backward.attach(outputs)


class _Hook:
    """A hook that does nothing in a copied or pickled model."""

    def __init__(self, function: Any = None) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> None:
        if self._function is not None:
            self._function(*arguments)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Hook, ()


def _is_transformed() -> bool:
    """Under `torch.func`, `jit.trace` or `compile`, tensors stand for values and hold none."""
    return bool(
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._functorch.peek_interpreter_stack() is not None
    )


def _arguments(module: Any, args: Any, kwargs: Any) -> Named:
    try:
        given = inspect.signature(module.forward).bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        given = {"args": args, **kwargs}
    return [item for name, value in given.items() for item in tensors_in(name, value)]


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
    stage `backward`.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"watch takes a torch.nn.Module, not a {type(model).__name__}")
    return Watch(model, name or type(model).__name__, operators, backward)
