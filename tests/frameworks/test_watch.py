"""`ss.torch.watch` and marks, on models as people really run them."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas
import pytest
import torch
from nets import Cache, assert_passes, blamed, decoders, stepper, tokens
from torch import nn
from torch.amp import GradScaler

import stagescope as ss

COMMAND = Path(ss.__file__).parent / "bin" / "stagescope"


def watched(name, model, work):
    with ss.record(name), ss.torch.watch(model):
        work()
    return ss.open(name)


def trained(name, model, **mixed):
    step = stepper(model, torch.optim.SGD(model.parameters(), 0.1, momentum=0.9), **mixed)
    return watched(name, model, lambda: step(tokens()))


def check(*arguments):
    program = f"{sys.executable} {Path(__file__).parent / 'program.py'}"
    words = [COMMAND, "check", "--reference", program, "--port", " ".join([program, *arguments])]
    return subprocess.run(words, capture_output=True, text=True, check=False).stdout


@pytest.mark.parametrize("arguments", ["bfloat16 fused", "autocast checkpoint"])
def test_check_passes_a_right_port(arguments):
    assert check(arguments).startswith("equivalent")


def test_check_finds_a_missing_bias_in_bfloat16():
    assert check("bfloat16 bias").startswith("wrong  Decoder/blocks.1/attention/v#0")


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing_records_the_same_calls(use_reentrant):
    reference, port = decoders()
    port.checkpointing = {"use_reentrant": use_reentrant}
    assert_passes(ss.diff(trained("reference", reference), trained("port", port)))


def test_gradients_are_recorded_unscaled():
    reference, port = decoders()
    scaler = GradScaler("cpu", init_scale=1024)
    assert_passes(ss.diff(trained("reference", reference), trained("port", port, scaler=scaler)))
    recorded = ss.open("port").call("backward/Decoder/head").outputs["weight.grad"]
    np.testing.assert_allclose(recorded, reference.head.weight.grad, rtol=1e-6)


def test_a_skipped_step_is_named():
    reference, port = decoders()
    mixed = {"scaler": GradScaler("cpu", init_scale=2.0**30), "dtype": torch.float16}
    result = ss.diff(trained("reference", reference), trained("port", port, **mixed))
    assert not result
    assert "GradScaler skipped a step" in str(result)


def test_the_step_of_the_optimiser():
    model, _ = decoders()
    call = trained("trace", model).call("optimizer")
    expected = call.inputs["head.bias"] - 0.1 * call.inputs["head.bias.grad"]
    np.testing.assert_allclose(call.outputs["head.bias"], expected, rtol=1e-6)
    assert "head.bias.momentum_buffer" in call.outputs


def test_autocast_is_judged_in_its_type():
    reference, port = decoders()
    mixed = torch.autocast("cpu", torch.bfloat16)(lambda: port(tokens()))
    traces = (
        watched("reference", reference, lambda: reference(tokens())),
        watched("port", port, mixed),
    )
    assert_passes(ss.diff(*traces))


def test_the_cache_is_an_output_of_the_layer_that_writes_it():
    model, _ = decoders()
    cache = Cache()
    trace = watched(
        "trace", model, lambda: [model(tokens(n), s, cache) for n, s in ((5, 0), (1, 5))]
    )
    call = trace.call("Decoder/blocks.1/attention#1")
    assert list(call.outputs) == ["cache.keys.1", "cache.values.1", "output"]
    np.testing.assert_array_equal(call.outputs["cache.keys.1"], cache.keys[1].detach())
    assert trace.call("Decoder#1").inputs["cache.keys.0"].shape[2] == 5


@pytest.mark.parametrize(
    "model", [nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), nn.MultiheadAttention(16, 2)]
)
def test_fused_attention_is_turned_off_aloud_and_out_proj_has_a_call(model):
    x = [torch.randn(2, 5, 16)] * (3 if isinstance(model, nn.MultiheadAttention) else 1)
    with torch.no_grad():
        trace = watched("trace", model.eval(), lambda: model(*x))
    (call,) = (call for call in trace.calls if call.stage.endswith("out_proj"))
    expected = call.inputs["input"] @ call.inputs["weight"].T + call.inputs["bias"]
    np.testing.assert_allclose(call.outputs["output"], expected, atol=1e-6)
    assert "did not compute as it does unwatched" in str(ss.diff(trace, trace))
    assert torch.backends.mha.get_fastpath_enabled()


def test_a_compiled_model_is_recorded_whole():
    reference, port = decoders()
    port.head.bias.data += 0.01
    compiled = torch.compile(port, backend="eager", fullgraph=True)
    traces = [
        watched(n, m, lambda m=m: m(tokens())) for n, m in (("a", reference), ("b", compiled))
    ]
    result = ss.diff(*traces, common=True)
    assert blamed(result) == [""]
    assert "a compiled module was recorded without" in str(result)


def test_a_mark_under_jit_says_what_to_do():
    @jax.jit
    def marked(x):
        with ss.stage("double") as stage:
            stage.input("x", x)
        return x

    with pytest.raises(TypeError, match=r"under jax\.jit"), ss.record("trace"):
        marked(np.ones(3))


@pytest.mark.parametrize("other", [[0.5, 1.5], [1, 2]])
def test_a_data_frame_is_read_when_its_stage_ends(other):
    frame = pandas.DataFrame({"a": [1.0, 2.0], "b": other})
    with ss.record("trace"), ss.stage("fill") as stage:
        stage.output("frame", frame)
        frame["a"] = [7.0, 8.0]
        frame.loc[1, "b"] = 9
    assert ss.open("trace").calls[0].outputs["frame"].tolist() == [[7, other[0]], [8, 9]]


def test_a_dtensor_is_its_local_shard_with_its_place():
    program = Path(__file__).parent / "sharded.py"
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([COMMAND, "run", "-o", "sharded", "--", *launcher, program], check=True)
    whole = np.arange(15, dtype=np.float32).reshape(5, 3)
    for call in ss.open("sharded").calls:
        name = "input" if call.stage == "Identity" else "x"
        start = 3 * call.rank
        assert call.inputs.info(name).global_start == (start, 0)
        assert call.inputs.info(name).global_shape == (5, 3)
        np.testing.assert_array_equal(call.inputs[name], whole[start : start + 3])
    assert len(ss.open("sharded").calls) == 4
