"""Comparing arrays in memory, for tests."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stagescope._diff import Diff, from_reports
from stagescope._error import Error
from stagescope._options import DIFF
from stagescope._trace import Call, FieldInfo

if TYPE_CHECKING:
    from stagescope._read import Field


def assert_close(
    actual: object,
    expected: object,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    ulp: float | None = None,
) -> None:
    """Raises AssertionError, with the report of `diff`, unless the two arrays pass its rules."""
    __tracebackhide__ = True
    sides = [[_field(True, "actual", value)] for value in (expected, actual)]
    _require_pass("assert_close", 0, sides[0], sides[1], {"rtol": rtol, "atol": atol, "ulp": ulp})


def assert_outputs(
    call: Call, outputs: Mapping[str, object], tolerances: Mapping[str, float | None]
) -> None:
    """Judges what a function made of a recorded call's inputs."""
    __tracebackhide__ = True
    inputs = [
        _field(False, name, array, call.inputs.info(name)) for name, array in call.inputs.items()
    ]
    expected = [
        _field(True, name, array, call.outputs.info(name)) for name, array in call.outputs.items()
    ]
    actual = [_field(True, name, value) for name, value in outputs.items()]
    _require_pass(call.stage, call.number, inputs + expected, inputs + actual, tolerances)


def _field(is_output: bool, name: str, value: Any, info: FieldInfo | None = None) -> Field:
    import numpy as np

    from stagescope._arrays import typed

    code, array = typed(name, value)
    halo = [width for ends in (info and info.halo) or () for width in ends]
    fill = info.fill if info else getattr(value, "fill_value", None)
    cell = None if fill is None else np.asarray(fill).astype(value.dtype.newbyteorder("="))
    return is_output, name, code, array, halo, None if cell is None else cell.tobytes()


def _require_pass(
    stage: str,
    number: int,
    reference: list[Field],
    run: list[Field],
    tolerances: Mapping[str, float | None],
) -> None:
    __tracebackhide__ = True
    from stagescope import _read

    options = DIFF.texts({**tolerances, "map": "none"})
    try:
        result: Diff = from_reports(*_read.diff_arrays(stage, number, reference, run, options))
    except Error as error:
        raise AssertionError(str(error)) from None
    if not result:
        raise AssertionError(str(result))
