"""A summary that a CUDA kernel computes must be the host's, which other tests hold to numpy's."""

import sys

import pytest
from devices import CUDA, FAKE, SCENARIOS, require
from helpers import command

import stagescope as ss


@pytest.mark.parametrize("driver", ["fake-cuda", CUDA])
def test_every_type_and_layout(driver, record_property):
    if driver == "cuda":
        assert require("cuda")["summaries_on"] == "device"
    script = SCENARIOS.with_name("summaries.py")
    environment = {} if driver == "cuda" else {"LD_LIBRARY_PATH": str(FAKE)}
    done = command(
        "run", "-o", "t", "--level", "summary", "--", sys.executable, script, env=environment
    )
    assert done.returncode == 0, done.stderr
    calls = ss.open("t").calls
    # As text, since a NaN as the fill is not equal to itself.
    pairs = {c.stage: [repr(c.outputs.info(side)) for side in ("device", "host")] for c in calls}
    assert {stage: pair for stage, pair in pairs.items() if pair[0] != pair[1]} == {}
    assert len(calls) > 200
    record_property("arrays", len(calls))
