"""Fields in a device's memory."""

import numpy as np
import pytest
from devices import on_any_cuda
from helpers import command, diff_json

import stagescope as ss


def test_an_output_is_read_after_the_work_of_its_stream(device):
    assert device.run("ends-at-once").returncode == 0
    (call,) = ss.open("t").calls
    assert (set(call.inputs["x"]), set(call.outputs["x"])) == ({0}, {1})


def test_dense_and_strided_fields_hold_what_numpy_computes(device):
    device.run("chain 1")
    x = np.arange(256, dtype=np.float32) + 1.5
    for call, expected in zip(ss.open("t").calls, (x, x / 2, x / 2 + 2), strict=True):
        np.testing.assert_allclose(call.outputs["x"], expected.reshape(16, 16), rtol=1e-6)
        np.testing.assert_array_equal(call.outputs["corner"], call.outputs["x"][2:7:2, 2:11:2])


def test_a_summary_is_that_of_the_whole_array(device):
    device.run("chain 0.5", trace="full")
    device.run("chain 0.5", "--level", "summary", trace="summary")
    for full, summary in zip(ss.open("full").calls, ss.open("summary").calls, strict=True):
        assert [summary.outputs.info(n) for n in summary.outputs] == [
            full.outputs.info(n) for n in full.outputs
        ]
    (origin,) = ss.nan("summary").origins
    assert (origin.stage, origin.field) == ("second", "x")


def test_isolate_writes_the_reference_back_to_the_device(device):
    right = device.run("chain 1", trace="reference").stdout
    done = device.run("chain 3", "--against", "reference", "--isolate")
    assert done.returncode == 1
    assert done.stdout.startswith(right)
    reference, run = ss.open("reference"), ss.open("t")
    np.testing.assert_array_equal(run.calls[1].inputs["x"], reference.calls[1].inputs["x"])
    assert {finding.stage for finding in ss.diff("reference", "t").findings} == {"first"}


def test_jitter_moves_cells_on_the_device_by_one_ulp(device):
    device.run("chain 1", trace="plain")
    assert device.run("chain 1", "--jitter", 7).returncode == 0
    plain, nudged = (ss.open(name).calls[1].inputs["x"].view(np.int32) for name in ("plain", "t"))
    assert 0 < np.abs(nudged - plain).max() <= 2  # The cells of the corner are in two outputs.


def test_stop_on_ends_the_run_at_the_birth_of_a_nan(device):
    assert device.run("chain 0.5", "--stop-on", "nan").returncode == 1
    assert ss.open("t").calls[-1].stage == "second"


@pytest.mark.parametrize("level", ["full", "summary"])
def test_a_shape_past_the_allocation_is_refused(device, level):
    done = device.run("too-large", "--level", level)
    assert (done.returncode, done.stdout) == (2, "ended with 0\n")
    assert "reaches outside its allocation" in done.stderr
    assert diff_json("t", "t")["verdict"] == "incomplete"


@on_any_cuda
def test_memory_that_was_freed_is_refused(device):
    assert "its memory was freed before the stage ended" in device.run("freed").stderr
    assert "freed" in command("show", "t").stdout
