"""Turns each recorded call of a stage into a test case.

@pytest.mark.stagescope("reference.trace", "diffusion/flux")
def test_flux(phi, lap):
    return {"flx": ..., "fly": ...}
"""

import inspect
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import pytest

from stagescope._error import Error
from stagescope._testing import assert_outputs
from stagescope._trace import Call, Trace

_CASE = "stagescope_call"


@dataclass
class _Mark:
    trace: str | os.PathLike[str]
    stage: str
    _: KW_ONLY
    rtol: float | None = None
    atol: float | None = None
    ulp: float | None = None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "stagescope(trace, stage, *, rtol=None, atol=None, ulp=None): a test for each call",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("stagescope")
    if marker is None:
        return
    mark = _Mark(*marker.args, **marker.kwargs)
    try:
        trace = Trace(metafunc.definition.path.parent / Path(mark.trace))
        trace.call(mark.stage)
    except Error as error:
        pytest.fail(str(error), pytrace=False)
    calls = [call for call in trace.calls if call.stage == mark.stage]
    is_whole = trace.whole and all(call.status != "failed" for call in calls)
    calls = [call for call in calls if call.outputs]
    if not calls or not is_whole:
        cause = f"has no call of {mark.stage!r} with outputs"
        cause = "is cut short, or a call of that stage failed" if calls else cause
        pytest.fail(f"{trace.path!r} {cause}; record it again", pytrace=False)
    # The arrays are read when a test runs, so until then the call stands in for each of them.
    recorded = {name for call in calls for name in (*call.inputs, *_meta(call))}
    names = [name for name in inspect.signature(metafunc.function).parameters if name in recorded]
    if _CASE not in metafunc.fixturenames:
        metafunc.fixturenames.append(_CASE)
    metafunc.parametrize(
        [_CASE, *names],
        [pytest.param(*[call] * (1 + len(names)), id=call.selector) for call in calls],
    )


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    __tracebackhide__ = True
    marker = pyfuncitem.get_closest_marker("stagescope")
    if marker is None:
        return None
    mark = _Mark(*marker.args, **marker.kwargs)
    call = pyfuncitem.callspec.params[_CASE]
    assert isinstance(call, Call)
    arguments = {
        name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters
    }
    for name, value in arguments.items():
        if value is call and name != _CASE:
            arguments[name] = call.inputs[name] if name in call.inputs else _meta(call)[name]
    returned = pyfuncitem.obj(**arguments)
    in_place = {
        name: arguments[name] for name in call.outputs if name in call.inputs and name in arguments
    }
    assert_outputs(
        call,
        in_place | _by_name(call, returned),
        {"rtol": mark.rtol, "atol": mark.atol, "ulp": mark.ulp},
    )
    return True


def _meta(call: Call | None) -> dict[str, Any]:
    return {} if call is None else _meta(call.parent) | call.meta


def _by_name(call: Call, returned: object) -> dict[str, object]:
    if returned is None or isinstance(returned, Mapping):
        return dict(returned or {})
    values = returned if isinstance(returned, tuple) else (returned,)
    if len(values) != len(call.outputs):
        pytest.fail(
            f"the test returned {len(values)} arrays, and {call.selector} has the outputs "
            f"{list(call.outputs)}; return them in that order, or as a dict",
            pytrace=False,
        )
    return dict(zip(call.outputs, values, strict=True))
