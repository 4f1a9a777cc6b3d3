"""Records the steps of PyTorch's optimisers, and follows the scale of the loss."""

from typing import Any


def has_overflowed(scaler: Any, optimizer: Any) -> bool:
    """Between a GradScaler's `step` and its `update`: whether the step was skipped."""
    return bool(scaler.is_enabled() and any(scaler._found_inf_per_device(optimizer).values()))
