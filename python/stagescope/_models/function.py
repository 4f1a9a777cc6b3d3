"""Runs any callable as a model. Its marked stages and its PyTorch modules are the layers."""

from __future__ import annotations

import copy
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from stagescope import _record, _trees
from stagescope._models import taps
from stagescope._models.taps import INPUT, OUTPUT, RESULT, hand, is_array
from stagescope._recording import record

if TYPE_CHECKING:
    from stagescope._read import Pass


class Function:
    def __init__(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.model = model
        self.args = args
        self.kwargs = kwargs
        self.returns_jax = False
        self._torch = None
        self._is_module = False
        if torch := sys.modules.get("torch"):
            from stagescope._models.torch_layers import TorchLayers

            self._torch = TorchLayers(model)
            self._is_module = isinstance(model, torch.nn.Module)
        inner = getattr(model, "_orig_mod", getattr(model, "func", model))
        self._code = inner.forward if self._is_module else inner
        self.name = getattr(inner, "__name__", type(inner).__name__).replace("<lambda>", "function")

    def __call__(self, run: Pass) -> None:
        run.enter(self.name, None, True, *taps.site_of(self._code))
        args, kwargs = self._arguments(run)
        with ExitStack() as stack:
            if self._torch:
                stack.enter_context(self._torch.watching(run))
            output = self.evaluate(run, args, kwargs)
            self._hand_results(run, output)

    def convert(self, array: Any) -> Any:
        if not self._is_module:
            return array
        from stagescope._models.torch_layers import converted

        return converted(self.model, array)

    def evaluate(self, run: Pass, args: list[Any], kwargs: dict[str, Any]) -> Any:
        with ExitStack() as stack:
            if self._is_module:
                stack.enter_context(sys.modules["torch"].no_grad())
            elif run.depth is None:
                stack.enter_context(_marks_as_layers(run))
            return self.model(*args, **kwargs)

    def _arguments(self, run: Pass) -> tuple[list[Any], dict[str, Any]]:
        def hand_input(name: str, array: Any) -> Any:
            return hand(run, 0, INPUT, name, self.convert(array))

        named = taps.named_arguments(self._code, self.args, self.kwargs)
        given = [_trees.mapped(name, _copied(item), is_array, hand_input) for name, item in named]
        count = len(self.args)
        return given[:count], dict(zip(self.kwargs, given[count:], strict=True))

    def _hand_results(self, run: Pass, output: Any) -> None:
        def is_result(value: Any) -> bool:
            return is_array(value) or isinstance(value, int | float | complex | str | bytes)

        computed_in = self._torch.computed_in if self._torch else 0
        results = list(_trees.leaves("output", output, is_result))
        for name, value in results:
            self.returns_jax |= taps.is_jax(value)
            hand(run, 0, RESULT, name, _as_array(value), computed_in)
        # Beside results, an object is a cache, which the other model may hold in any form.
        role = OUTPUT if results else RESULT
        for owner in _trees.holders("output", output, is_array):
            for name, value, _, _ in _trees.held(*owner, is_array):
                hand(run, 0, role, name, value, computed_in)


def _as_array(value: Any) -> Any:
    if isinstance(value, str | bytes):
        return np.frombuffer(os.fsencode(value), np.uint8)
    return value if is_array(value) else np.asarray(value)


def _copied(argument: Any) -> Any:
    """A model may change its arguments, and the next pass must not see that."""
    arrays = [array for _, array in _trees.leaves("", argument, is_array)]
    for owner in _trees.holders("", argument, is_array):
        arrays += [array for _, array, _, _ in _trees.held(*owner, is_array)]
    copies = {id(x): x for x in arrays if taps.is_jax(x)}
    for tensor in filter(taps.is_torch, arrays):
        copies[id(tensor)] = tensor.detach().clone().requires_grad_(tensor.requires_grad)
    return copy.deepcopy(argument, copies) if arrays else argument


@contextmanager
def _marks_as_layers(run: Pass) -> Iterator[None]:
    _record.listen(run.hook_for_marks())
    try:
        with tempfile.TemporaryDirectory() as scratch, record(f"{scratch}/marks", level="summary"):
            yield
    finally:
        _record.listen(0)
