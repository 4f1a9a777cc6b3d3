"""Records the steps of PyTorch's optimisers, and follows the scale of the loss."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from torch.amp import GradScaler
from torch.optim import optimizer as optimizers

from stagescope import _unmarked
from stagescope._record import Stage, is_recording
from stagescope._tensors import Named, follow_stream, is_transformed, mark, tensors_in


class LossScale:
    """By what a GradScaler has multiplied the loss, and the parameters' `grad`."""

    def __init__(self) -> None:
        self.of_loss = self.of_gradients = 1.0

    def before_scaling(self, scaler: Any) -> None:
        """For a subclass."""

    def after_skipping(self, scaler: Any) -> None:
        """For a subclass."""

    def follow(self, stack: ExitStack) -> None:
        self.of_loss = self.of_gradients = 1.0
        scale, unscale, step = GradScaler.scale, GradScaler.unscale_, GradScaler.step

        def note_scale(scaler: Any, outputs: Any) -> Any:
            self.before_scaling(scaler)
            self.of_loss = self.of_gradients = scaler.get_scale()
            return scale(scaler, outputs)

        def note_unscale(scaler: Any, optimizer: Any) -> None:
            unscale(scaler, optimizer)
            self.of_gradients = 1

        def note_step(scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
            result = step(scaler, optimizer, *args, **kwargs)
            self.of_loss = self.of_gradients = 1
            if scaler.is_enabled() and any(scaler._found_inf_per_device(optimizer).values()):
                self.after_skipping(scaler)
            return result

        for name, spy in (("scale", note_scale), ("unscale_", note_unscale), ("step", note_step)):
            stack.enter_context(patch.object(GradScaler, name, spy))


class _RecordedScale(LossScale):
    """One for all watches, which may end in any order."""

    def __init__(self) -> None:
        super().__init__()
        self._watches = 0
        self._stack = ExitStack()

    def hold(self, stack: ExitStack) -> None:
        if self._watches == 0:
            self.follow(self._stack)
        self._watches += 1
        stack.callback(self._release)

    def _release(self) -> None:
        self._watches -= 1
        if self._watches == 0:
            self._stack.close()

    def after_skipping(self, scaler: Any) -> None:
        with _unmarked.operation("skipped step") as call:
            call._remark(
                f"GradScaler skipped a step, since gradients overflow at the scale "
                f"{scaler.get_scale():g}. Start with a lower init_scale"
            )


recorded_scale = _RecordedScale()


class Steps:
    """Makes each step of an optimiser of the model's parameters a call."""

    def __init__(self, model: Any, stack: ExitStack) -> None:
        self._model = model
        self._open: Stage | None = None
        stack.enter_context(optimizers.register_optimizer_step_pre_hook(self._before))
        stack.enter_context(optimizers.register_optimizer_step_post_hook(self._after))
        stack.callback(self._end, True)

    def _updated(self, optimizer: Any) -> Named:
        own = {parameter for group in optimizer.param_groups for parameter in group["params"]}
        return [
            (n, p) for n, p in self._model.named_parameters() if p in own and p.grad is not None
        ]

    def _before(self, optimizer: Any, _args: Any, _kwargs: Any) -> None:
        if is_transformed() or not is_recording() or not (updated := self._updated(optimizer)):
            return
        self._end(True)
        self._open = _unmarked.begin("optimizer")
        follow_stream(self._open, updated)
        gradients = ((f"{name}.grad", parameter.grad) for name, parameter in updated)
        mark(self._open.input, gradients, scale=recorded_scale.of_gradients)
        mark(self._open.input, with_state(optimizer, updated))

    def _after(self, optimizer: Any, _args: Any, _kwargs: Any) -> None:
        if not is_transformed() and self._open is not None:
            mark(self._open.output, with_state(optimizer, self._updated(optimizer)))
            self._end(False)

    def _end(self, failed: bool) -> None:
        if self._open is not None:
            _unmarked.end(self._open, failed)
        self._open = None


def with_state(optimizer: Any, parameters: Named) -> Named:
    return [
        item
        for name, parameter in parameters
        for item in (*tensors_in(name, optimizer.state.get(parameter)), (name, parameter))
    ]
