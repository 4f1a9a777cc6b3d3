"""Compares two models in one process. Each framework's adapter is loaded only if it is needed."""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from stagescope import _read
from stagescope._diff import Diff, from_reports
from stagescope._error import Error
from stagescope._models.function import Function
from stagescope._models.taps import StartAgain
from stagescope._options import DIFF, Patterns

if TYPE_CHECKING:
    from stagescope._read import Pass

Result = TypeVar("Result")


def compare(
    reference: Any,
    port: Any,
    /,
    *args: Any,
    stage: Patterns = None,
    precision: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    common: bool = False,
    all: bool = False,
    keep: str | os.PathLike[str] | None = None,
    **kwargs: Any,
) -> Diff:
    """Calls both models with `args` and `kwargs`, and names each layer of the port that is wrong.

    A model is a PyTorch module, compiled or not; a JAX function or a Flax module; an ONNX file or
    session; or any function, whose layers are the PyTorch modules and marked stages that it calls.

    stage: Only these of the port's layers are held against the reference's
    precision: The port computes in float32, tf32, float16 or bfloat16, whatever it stores
    rtol, atol: A tolerance as in numpy, in place of measured noise
    common: Compare only the results that both return
    all: Every finding, and every layer in the table
    keep: A new directory for `reference.trace` and `port.trace`, which `stagescope view` opens
    """
    given = {"stage": stage, "precision": precision, "rtol": rtol, "atol": atol}
    options = DIFF.texts({**given, "common": common, "all": all, "map": "none"})
    if (
        keep is not None
        and os.path.lexists(keep)
        and not (os.path.isdir(keep) and not os.listdir(keep))
    ):
        raise Error(f"{os.fspath(keep)!r} is there already; give `keep` a new directory")
    directory = None if keep is None else os.fsencode(keep)
    models = [partial(_run, _adapt(model, args, kwargs)) for model in (reference, port)]
    return from_reports(*_until_no_step_is_skipped(_read.compare, *models, options, directory))


def _run(model: Function, run: Pass) -> None:
    """Every pass of either model draws the same random numbers, and leaves them undrawn."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
            stack.enter_context(torch.random.fork_rng(devices))
        model(run)


def _until_no_step_is_skipped(work: Callable[..., Result], *arguments: Any) -> Result:
    while True:
        with suppress(StartAgain):
            return work(*arguments)


def _adapt(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Function:
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    is_onnx = packages & {"onnx", "onnxruntime"} or hasattr(type(model), "model_proto")
    if is_onnx or isinstance(model, str | os.PathLike):
        from stagescope._models.onnx_model import OnnxModel

        return OnnxModel(model, args, kwargs)
    if not callable(model):
        raise TypeError(f"a {type(model).__name__} is no model: give a module, a function or ONNX")
    function = Function(model, args, kwargs)
    if "jax" not in sys.modules or "torch" in packages:
        return function
    from stagescope._models.jax_model import JaxModel

    traced = JaxModel(model, args, kwargs)
    if packages & {"jax", "jaxlib", "flax"}:
        return traced
    # Only a run tells JAX from numpy, and only a trace whether its control flow needs values.
    if _rehearse(function) > 1 or not function.returns_jax:
        return function
    try:
        _rehearse(traced)
    except Exception:  # It has just run, so it only cannot be traced.
        return function
    return traced


def _rehearse(model: Function) -> int:
    """How many layers it has."""
    return _until_no_step_is_skipped(_read.rehearse, partial(_run, model))
