"""The parts of a training step that are no modules: loss scaling, and the optimiser."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import numpy as np
import torch
from torch.optim import optimizer as optimizers
from torch.optim.lr_scheduler import LRScheduler
from torch.utils import checkpoint

from stagescope._models.taps import INPUT, OUTPUT, RESULT, STATE, StartAgain, hand, site_of
from stagescope._models.torch_state import TorchState
from stagescope._models.torch_taps import TORCH_CODES
from stagescope._tensors import unscaled
from stagescope._training import LossScale, with_state

if TYPE_CHECKING:
    from stagescope._read import Pass

_BACKOFF = 16


class Training(LossScale):
    def __init__(self, state: TorchState) -> None:
        super().__init__()
        self._state = state
        self._skipped_at: float | None = None
        self._lowered: float | None = None
        self._step = 0

    def begin(self, run: Pass, stack: ExitStack) -> None:
        self._run = run
        self.follow(stack)
        if self._skipped_at is not None:
            run.remark(
                f"GradScaler skipped the step, since gradients overflow at the scale "
                f"{self._skipped_at:g}; they were compared at {self._lowered:g}"
            )
        step = LRScheduler.step

        def keep_schedule(schedule: Any, *args: Any) -> Any:
            self._state.keep_attributes(schedule)
            return step(schedule, *args)

        stack.enter_context(patch.object(LRScheduler, "step", keep_schedule))
        # Even in the untouched pass, since Adam makes a whole step of a gradient's last digit.
        before, after = self._before_step, self._after_step
        if "torch._dynamo" in sys.modules:
            before, after = torch.compiler.disable(before), torch.compiler.disable(after)
        stack.enter_context(optimizers.register_optimizer_step_pre_hook(before))
        stack.enter_context(optimizers.register_optimizer_step_post_hook(after))
        if run.depth != 0:
            _keep_activations(stack)

    def hand_gradient(
        self, layer: int, role: int, name: str, gradient: Any, computed_in: int, scale: float = 0
    ) -> Any:
        scale = scale or self.of_loss
        if scale == 1:
            return hand(self._run, layer, role, name, gradient, computed_in)
        own = TORCH_CODES[gradient.dtype] if gradient.element_size() == 2 else computed_in
        plain = unscaled(gradient, scale)
        new = hand(self._run, layer, role, name, plain, own)
        return gradient if new is plain else (new * scale).to(gradient.dtype)

    def hand_outcome(self) -> None:
        """What a step leaves counts as returned: the parameters, or if they stay, the gradients."""
        trained = [item for item in self._state.parameters.items() if item[0].requires_grad]
        is_updated = any(self._state.has_changed(parameter) for parameter, _ in trained)
        for parameter, name in trained if self._state.is_trained else ():
            if is_updated:
                hand(self._run, 0, RESULT, name, parameter.detach())
            elif (gradient := parameter.grad) is not None:
                self.hand_gradient(0, RESULT, f"{name}.grad", gradient, 0, self.of_gradients)
        for number, group in enumerate(self._state.groups):
            if "lr" in group:
                hand(self._run, 0, OUTPUT, f"lr.{number}", np.asarray(float(group["lr"])))

    def before_scaling(self, scaler: Any) -> None:
        self._state.keep_attributes(scaler)
        if self._lowered is not None and scaler.get_scale() > self._lowered:
            scaler.load_state_dict({**scaler.state_dict(), "scale": self._lowered})

    def after_skipping(self, scaler: Any) -> None:
        # Gradients that overflow unscaled are a fault, and are reported as one.
        if scaler.get_scale() > 1:
            self._skipped_at = self._skipped_at or scaler.get_scale()
            self._lowered = max(scaler.get_scale() / _BACKOFF, 1.0)
            raise StartAgain
        self._run.remark("GradScaler skipped the step at every scale")

    def _updated(self, optimizer: Any) -> Iterator[tuple[str, Any]]:
        for group in optimizer.param_groups:
            yield from (
                (self._state.parameters[p], p) for p in group["params"] if p.grad is not None
            )

    def _overwrite(self, role: int, name: str, tensor: Any) -> None:
        values = tensor.detach()
        if (new := hand(self._run, self._step, role, name, values)) is not values:
            tensor.data.copy_(new)

    def _before_step(self, optimizer: Any, _args: Any, _kwargs: Any) -> None:
        self._state.keep_optimizer(optimizer)
        self._step = self._run.enter("optimizer", None, False, *site_of(optimizer.step))
        for name, parameter in self._updated(optimizer):
            parameter.grad = self.hand_gradient(
                self._step, INPUT, f"{name}.grad", parameter.grad, 0, self.of_gradients
            )
            self._overwrite(STATE, name, parameter)

    def _after_step(self, optimizer: Any, _args: Any, _kwargs: Any) -> None:
        for name, tensor in with_state(optimizer, [*self._updated(optimizer)]):
            self._overwrite(OUTPUT, name, tensor)
        self._run.leave(self._step)


def _keep_activations(stack: ExitStack) -> None:
    """Checkpointing would compute again what has been replaced. The untouched pass has it on."""

    def call(function: Any, _preserves_rng: bool, *args: Any) -> Any:
        return function(*args)

    def no_context(*_args: Any, **_kwargs: Any) -> Iterator[None]:
        yield

    stack.enter_context(patch.object(checkpoint.CheckpointFunction, "apply", call))
    stack.enter_context(
        patch.object(checkpoint, "_checkpoint_without_reentrant_generator", no_context)
    )
