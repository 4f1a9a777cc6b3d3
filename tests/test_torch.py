"""`ss.torch.watch`: PyTorch without marks."""

import subprocess

import numpy as np
import pytest
from helpers import ROOT, command

import stagescope as ss


@pytest.fixture(scope="module")
def traces(with_torch, tmp_path_factory):
    directory = tmp_path_factory.mktemp("torch")
    script = ROOT / "tests" / "programs" / "watched.py"
    subprocess.run(with_torch(["python", script]), cwd=directory, check=True)
    return directory


def test_pytorch_can_be_imported_second(with_torch):
    words = with_torch(
        ["python", "-c", "import stagescope, torch; print(torch.ones(2).sum().item())"]
    )
    assert subprocess.check_output(words) == b"2.0\n"


def test_nested_containers_and_bfloat16(traces):
    (call,) = ss.open(traces / "nested").calls
    assert list(call.inputs) == ["batch.x", "batch.more.0", "scale"]
    assert list(call.outputs) == ["output.pair.low", "output.pair.high"]
    assert call.outputs.info("output.pair.high").type == "bfloat16"
    assert call.outputs["output.pair.high"].tolist() == [1.5, 1.5]
    assert call.file.endswith("watched.py")


def test_gradients_are_those_of_an_unwatched_model(traces):
    trace = ss.open(traces / "gradients")
    call = trace.call("backward/net/0/clean")
    np.testing.assert_array_equal(
        call.outputs["weight.grad"], np.load(traces / "weight_gradient.npy")
    )
    # The layer's own share, though its input has other readers.
    own_share = call.inputs["output.grad"] @ call.inputs["weight"]
    np.testing.assert_allclose(call.outputs["input.grad"], own_share, atol=1e-5)
    assert {call.status for call in trace.calls} == {"ended"}


def test_a_nan_born_in_the_backward_pass(traces):
    report = ss.nan(traces / "backward")
    assert {(o.stage, o.field) for o in report.origins} == {("backward/net/0/branch", "x.grad")}


def test_it_feeds_diff(traces):
    assert ss.diff(traces / "reference", traces / "rounded").findings == []
    first = ss.diff(traces / "reference", traces / "transposed").first
    assert (first.stage, first.field, first.causes) == ("net/0/branch", "weight", ["transposed"])


def test_buffers_are_outputs_in_training_and_transformed_calls_are_left_out(traces):
    assert len(ss.open(traces / "buffers").calls) == 2
    assert "running_var" in [origin.field for origin in ss.nan(traces / "buffers").origins]


def test_operators(traces):
    assert [call.stage for call in ss.open(traces / "operators").calls] == ["Root", "Root/sqrt"]
    (origin,) = ss.nan(traces / "operators").origins
    assert (origin.stage, origin.index, origin.inputs) == ("Root/sqrt", (1,), {"self": -1})


def test_an_exception_fails_the_open_calls_and_a_copy_is_not_watched(traces):
    calls = [call for call in ss.open(traces / "raises").calls if call.stage == "Sequential/0"]
    assert [call.status for call in calls] == ["failed", "ended"]


def test_ctrl_c_fails_the_open_calls_and_ends_the_watch(traces):
    assert [call.status for call in ss.open(traces / "interrupted").calls] == ["failed"] * 2


@pytest.mark.parametrize("level", ["full", "summary"])
def test_the_example_names_the_layer_that_overflows(with_torch, level):
    script = with_torch(["python", ROOT / "examples" / "transformer" / "overflow.py"])
    assert "not finite" in command("run", "-o", "t", "--level", level, "--", *script).stdout
    report = ss.nan("t")
    assert "/blocks.1/contract#" in str(report).splitlines()[0]
    assert not any(origin.survives for origin in report.origins if origin.field == "mask")
    (nan,) = (origin for origin in report.origins if origin.kind == "nan")
    assert nan.stage.endswith("blocks.2/norm1")
    assert nan.caused_by.stage.endswith("blocks.1/contract")
