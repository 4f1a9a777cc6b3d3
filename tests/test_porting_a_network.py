"""A network whose attention and residuals lie between its stages, as under `ss.torch.watch`."""

import contextlib
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import call, command, noise, places

import stagescope as ss


def network(*changes):
    batch = () if "no batch" in changes else (1,)

    def stage(name, function, x, weight=None, **meta):
        with ss.stage(name, **meta) as s:
            s.input("input", x)
            if weight is not None:
                s.input("weight", weight)
            y = function(x)
            s.output("output", y)
        return y

    def linear(name, x, seed, then=np.positive):
        weight = noise(6, 6, seed=seed) / 3
        if "transposed" in changes and name == "proj":
            weight = weight.T
        return stage(name, lambda x: then(x @ weight), x, weight)

    def attention(x, seed):
        q = linear("qkv", x, seed)
        scores = np.exp(q @ q.swapaxes(-1, -2) / (3 if "scale" in changes else 6))
        return linear("proj", scores / scores.sum(-1, keepdims=True) @ q, seed + 1)

    def block(x, seed):
        mixed = stage("attn", lambda x: attention(x, seed), x)
        x = mixed - x if "residual" in changes else mixed + x
        if "fused" in changes:
            return x + linear("fc_act", x, seed + 2, np.tanh)
        return x + stage("act", np.tanh, linear("fc", x, seed + 2))

    def layers(x):
        for i in range(2):
            name, meta = ("layer", {"i": i}) if "numbered" in changes else (f"blocks.{i}", {})
            x = stage(name, lambda x, seed=1 + 3 * i: block(x, seed), x, **meta)
        return x

    return lambda: stage("model" if "root" in changes else "Net", layers, noise(*batch, 5, 6))


@pytest.mark.parametrize(
    ("bugs", "expected"),
    [
        (["scale"], [("attn/proj", "input")]),
        (["residual"], [("fc", "input")]),
        (["scale", "residual"], [("attn/proj", "input"), ("fc", "input")]),
        (["scale", "transposed"], [("attn/proj", "input"), ("attn/proj", "weight")]),
    ],
)
def test_isolation_shows_each_bug_between_stages_and_no_others(trace, bugs, expected):
    reference = trace(network())
    with contextlib.suppress(ss.Error), ss.record("port", against=reference, isolate=True):
        network(*bugs)()
    assert places(ss.diff(reference, "port")) == [
        (f"Net/blocks.{i}/{stage}", 0, "input", field) for i in (0, 1) for stage, field in expected
    ]


@pytest.mark.parametrize(
    "changes", [["fused"], ["no batch"], ["numbered"], ["fused", "no batch", "numbered", "root"]]
)
def test_a_suggested_mapping_passes_a_correct_port_and_no_other(trace, changes):
    reference, port = trace(network()), trace(network(*changes))
    done = command("diff", reference, port)
    assert "--suggest-map" in done.stdout + done.stderr
    Path("stagescope.toml").write_text(command("diff", reference, port, "--suggest-map").stdout)
    assert ss.diff(reference, port)
    assert ss.diff(reference, trace(network(*changes, "scale"))).first.stage.endswith("attn/proj")


def test_a_nan_between_stages_is_trapped_in_the_stage_around_them(trace):
    def program():
        with ss.stage("attn") as around:
            around.input("x", np.ones(3))
            with ss.stage("proj") as s:
                s.inout("z", np.array([1, np.nan, 2]))

    assert "--at 'attn#0' --trap-fp" in command("nan", trace(program)).stdout


def test_common_says_which_fields_it_leaves_out(trace):
    x = noise(4)
    reference = trace([("head", {"x": x}, {"output": 2 * x})])
    done = command("diff", reference, trace([("head", {"x": x}, {"logits": 3 * x})]), "--common")
    assert "2 outputs with no partner, such as logits, output" in done.stdout
    assert (done.returncode, "no output was compared" in done.stdout) == (1, True)


def test_assert_close_sees_a_small_error_that_is_everywhere():
    x = noise(8, 64)
    exact = np.float32(x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2)
    approximate = x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    for wrong in (approximate, np.float16(exact)):
        with pytest.raises(AssertionError, match="what rounding could explain"):
            ss.assert_close(np.float32(wrong), exact)
    a, b = noise(64, 4096, dtype=np.float32), noise(4096, 64, seed=1, dtype=np.float32)
    ss.assert_close(sum(np.outer(a[:, k], b[k]) for k in range(4096)), a @ b)


@pytest.mark.parametrize(("epsilon", "verdict"), [(5e-5, "wrong"), (1.02e-5, "equivalent")])
def test_another_epsilon_in_a_norm(trace, epsilon, verdict):
    def norm(epsilon):
        def program():
            x = noise(8, 64, dtype=np.float32)
            call("embed", {}, {"x": x})
            call("norm", {"x": x}, {"y": x / np.sqrt(x.var(-1, keepdims=True) + epsilon)})

        return program

    result = ss.diff(trace(norm(1e-5)), trace(norm(epsilon)), noise=trace(norm(1e-5), jitter=1))
    assert result.verdict == verdict
