"""Puts back what a pass of a PyTorch model changes, so that every pass starts alike."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch


class TorchState:
    """It learns of each thing when a watched pass first meets it, before that is changed."""

    def __init__(self) -> None:
        self.parameters: dict[Any, str] = {}
        self.groups: list[dict[str, Any]] = []  # Of the optimisers.
        self.is_trained = False
        self._values: dict[Any, Any] = {}
        self._known: dict[int, Any] = {}
        self._restorers: list[Callable[[], object]] = []

    def restore(self) -> None:
        with torch.no_grad():
            for restorer in self._restorers:
                restorer()
            for tensor, saved in self._values.items():
                # Through `data`, so that a graph which the user still holds stays valid.
                with torch.inference_mode(tensor.is_inference()):
                    tensor.data.copy_(saved)

    def _is_new(self, thing: Any) -> bool:
        is_new = id(thing) not in self._known
        self._known[id(thing)] = thing
        return is_new

    def keep_values(self, tensor: Any) -> None:
        if tensor not in self._values and not torch.nn.parameter.is_lazy(tensor):
            self._values[tensor] = tensor.detach().clone()

    def has_changed(self, tensor: Any) -> bool:
        return tensor in self._values and not torch.equal(tensor, self._values[tensor])

    def keep_model(self, model: Any) -> None:
        if not self._is_new(model):
            return
        for name, parameter in model.named_parameters():
            self.keep_parameter(parameter, name)
        for module in model.modules():
            for name, buffer in module._buffers.items():
                self._restorers.append(partial(module._buffers.__setitem__, name, buffer))
                if buffer is not None:
                    self.keep_values(buffer)

    def keep_parameter(self, parameter: Any, name: str) -> None:
        if parameter in self.parameters:
            return
        self.parameters[parameter] = name
        saved = None if parameter.grad is None else parameter.grad.clone()
        self._restorers.append(
            lambda: setattr(parameter, "grad", None if saved is None else saved.clone())
        )

    def keep_trained(self) -> None:
        """An update need not go through an optimiser."""
        self.is_trained = True
        for parameter in self.parameters:
            if parameter.requires_grad:
                self.keep_values(parameter)

    def keep_optimizer(self, optimizer: Any) -> None:
        if not self._is_new(optimizer):
            return
        every = (parameter for group in optimizer.param_groups for parameter in group["params"])
        for number, parameter in enumerate(every):
            self.keep_parameter(parameter, f"parameter.{number}")
        self.keep_trained()
        self.groups += optimizer.param_groups
        state = {parameter: copy.deepcopy(own) for parameter, own in optimizer.state.items()}
        groups = [
            {k: v for k, v in group.items() if k != "params"} for group in optimizer.param_groups
        ]
        groups = copy.deepcopy(groups)

        def restore() -> None:
            optimizer.state.clear()
            optimizer.state.update({key: copy.deepcopy(own) for key, own in state.items()})
            for group, saved in zip(optimizer.param_groups, groups, strict=False):
                group.update(copy.deepcopy(saved))

        self._restorers.append(restore)

    def keep_attributes(self, thing: Any) -> None:
        """Of a loss scaler, or a schedule of learning rates."""

        def copied(attributes: dict[str, Any]) -> dict[str, Any]:
            kinds = torch.Tensor | list | dict
            return {k: _copied(v) if isinstance(v, kinds) else v for k, v in attributes.items()}

        if self._is_new(thing):
            saved = copied(vars(thing))
            self._restorers.append(lambda: vars(thing).update(copied(saved)))


def _copied(value: Any) -> Any:
    return value.clone() if isinstance(value, torch.Tensor) else copy.copy(value)
