"""`ss.compare` between frameworks."""

import copy
import ctypes
import itertools
import subprocess
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from flax import linen, nnx
from nets import assert_passes, blamed, decoders, tokens
from torch import nn

import stagescope as ss

ROOT = Path(__file__).parents[2]
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((16, 32), np.float32)
WEIGHTS = RANDOM.standard_normal((3, 32, 32), np.float32) / 5
BIASES = RANDOM.standard_normal((3, 32), np.float32) / 5


# Each makes three dense layers with a tanh after each, and gives the name of the second.
def in_torch(weights):
    model = nn.Sequential()
    for weight, bias in zip(weights, BIASES, strict=True):
        model.extend([linear := nn.Linear(32, 32), nn.Tanh()])
        linear.weight.data, linear.bias.data = torch.tensor(weight.T), torch.tensor(bias)
    return model.eval(), "2"


def in_onnx(weights):
    return torch.onnx.export(in_torch(weights)[0], (torch.tensor(X),), verbose=False), "2"


def in_jax(weights):
    def model(x):
        for name, weight, bias in zip("abc", weights, BIASES, strict=True):
            with jax.named_scope(name):
                x = jnp.dot(x, weight) + bias
            x = jnp.tanh(x)
        return x

    return model, "b"


def in_jit(weights):
    return jax.jit(in_jax(weights)[0]), "b"


def in_scan(weights):
    def layer(x, parameters):
        with jax.named_scope("dense"):
            x = x @ parameters[0] + parameters[1]
        return jnp.tanh(x), None

    return jax.jit(lambda x: jax.lax.scan(layer, x, (weights, BIASES))[0]), "scan.1/dense"


def in_linen(weights):
    class Net(linen.Module):
        @linen.compact
        def __call__(self, x):
            for _ in weights:
                x = jnp.tanh(linen.Dense(32)(x))
            return x

    layers = {f"Dense_{i}": {"kernel": weights[i], "bias": BIASES[i]} for i in range(3)}
    return jax.jit(partial(Net().apply, {"params": layers})), "Net/Dense_1"


def in_nnx(weights):
    layers = [nnx.Linear(32, 32, rngs=nnx.Rngs(0)) for _ in weights]
    for layer, weight, bias in zip(layers, weights, BIASES, strict=True):
        layer.kernel[...], layer.bias[...] = jnp.asarray(weight), jnp.asarray(bias)
    return nnx.Sequential(*(part for layer in layers for part in (layer, jnp.tanh))), "layers.2"


def in_numpy(weights):
    def model(x):
        for name, weight, bias in zip(["one", "two", "three"], weights, BIASES, strict=True):
            with ss.stage(name) as stage:
                stage.input("x", x)
                stage.input("weight", weight)
                y = x @ weight + bias
                stage.output("y", y)
            x = np.tanh(y)
        return x

    return model, "two"


def in_cpp(weights):
    if not Path("dense.so").exists():
        library = Path(ss.__file__).parent / "lib"
        source = ROOT / "tests" / "programs" / "dense.cpp"
        flags = ["-std=c++20", "-shared", "-fPIC", f"-I{ROOT / 'include'}", f"-L{library}"]
        subprocess.run(["c++", *flags, source, "-lstagescope", "-o", "dense.so"], check=True)
    forward = ctypes.CDLL(Path("dense.so").resolve()).Forward

    def model(x):
        x = x.copy()
        forward(x.ctypes, weights.ctypes, BIASES.ctypes)
        return x

    return model, "dense"


MAKERS = [in_torch, in_onnx, in_jax, in_jit, in_scan, in_linen, in_nnx, in_numpy, in_cpp]
# Each with PyTorch in both roles, and each with the next.
PAIRS = {
    *itertools.pairwise(MAKERS),
    *((in_torch, m) for m in MAKERS),
    *((m, in_torch) for m in MAKERS),
}


@pytest.mark.parametrize(
    ("first", "second"), sorted(PAIRS, key=lambda pair: [maker.__name__ for maker in pair])
)
def test_any_two(first, second):
    reference, _ = first(WEIGHTS)
    assert_passes(ss.compare(reference, second(WEIGHTS)[0], X))
    for wrong in (WEIGHTS[1].T, WEIGHTS[1] * 1.001):
        port, name = second(np.stack([WEIGHTS[0], wrong, WEIGHTS[2]]))
        assert blamed(ss.compare(reference, port, X)) == [name]


@pytest.mark.parametrize("dynamo", [True, False])
@pytest.mark.filterwarnings("ignore")
def test_an_exported_decoder(dynamo):
    reference, port = decoders()
    torch.onnx.export(nn.Sequential(port), (tokens(),), "right.onnx", dynamo=dynamo, verbose=False)
    result = ss.compare(reference, "right.onnx", tokens())
    assert_passes(result)
    assert any(row["stage"].endswith("blocks.1/attention/q") for row in result.depth)
    port.blocks[1].attention.scale *= 1.01
    torch.onnx.export(nn.Sequential(port), (tokens(),), "wrong.onnx", dynamo=dynamo, verbose=False)
    session = onnxruntime.InferenceSession("wrong.onnx")
    assert blamed(ss.compare(reference, session, tokens())) == ["0/blocks.1/attention"]
    assert blamed(ss.compare(session, reference, tokens())) == ["blocks.1/attention"]


def test_a_sigmoid_that_has_no_digits_in_its_tail_is_no_fault():
    text = """<ir_version: 8, opset_import: ["": 17]>
        g (float[16,32] x) => (float[16,32] y) { s = Sigmoid(x) y = Mul(x, s) }"""
    model = onnx.parser.parse_model(text)
    assert_passes(ss.compare(nn.SiLU(), model, 6 * X))
    assert not ss.compare(lambda x: nn.SiLU()(torch.tensor(x)) + 1e-4, model, 6 * X)


def test_a_graph_without_names_has_a_layer_for_each_node():
    text = """<ir_version: 8, opset_import: ["": 17]>
        g (float[16,32] x) => (float[16,32] y) { a = Exp(x) b = Sigmoid(a) y = Sqrt(b) }"""
    reference = nn.Sequential(
        *(
            type("Step", (nn.Module,), {"forward": staticmethod(f)})()
            for f in (lambda x: x.exp(), lambda x: x.tanh(), lambda x: x.sqrt())
        )
    )
    model = onnx.parser.parse_model(text)
    assert blamed(ss.compare(reference, model, X)) == ["Sigmoid_1"]
    with pytest.raises(ss.Error, match="takes x, and was given 2 by position"):
        ss.compare(model, model, X, X)
    with pytest.raises(ss.Error, match="there is no file 'absent"):
        ss.compare(model, "absent.onnx", X)


def test_channels_last_in_flax():
    class Net(linen.Module):
        padding: str

        @linen.compact
        def __call__(self, x):
            x = linen.relu(linen.Conv(8, (3, 3), padding=1)(x.transpose(0, 2, 3, 1)))
            x = linen.Conv(8, (3, 3), 2, padding=self.padding)(x)
            return linen.relu(x).mean((1, 2))

    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 8, 3, 2, padding=1), nn.ReLU()]
    reference = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()).requires_grad_(False)
    parameters = {
        f"Conv_{i}": {"kernel": c.weight.permute(2, 3, 1, 0).numpy(), "bias": c.bias.numpy()}
        for i, c in enumerate(layers[::2])
    }
    images = torch.randn(4, 3, 12, 12)
    assert_passes(ss.compare(reference, Net(1).bind({"params": parameters}), images))
    result = ss.compare(reference, Net("SAME").bind({"params": parameters}), images)
    assert blamed(result) == ["Net/Conv_1"]


def test_gradients_of_jax_against_those_of_torch():
    reference = in_torch(WEIGHTS)[0].requires_grad_(False)

    def of_torch(x):
        x = torch.tensor(x, requires_grad=True)
        reference(x).square().sum().backward()
        return x.grad

    def of_jax(tanh):
        def loss(x):
            for name, weight, bias in zip("abc", WEIGHTS, BIASES, strict=True):
                with jax.named_scope(name):
                    x = (tanh if name == "b" else jnp.tanh)(x @ weight + bias)
            return (x**2).sum()

        return jax.jit(jax.grad(loss))

    assert_passes(ss.compare(of_torch, of_jax(jnp.tanh), X))
    wrong = jax.custom_jvp(jnp.tanh)
    wrong.defjvps(lambda tangent, result, _: tangent * (1 - abs(result)))
    assert blamed(ss.compare(of_torch, of_jax(wrong), X)) == ["backward/b"]


def test_the_running_statistics_of_nnx():
    reference, right, wrong = (
        nnx.Sequential(nnx.BatchNorm(32, momentum=momentum, rngs=nnx.Rngs(0)))
        for momentum in (0.9, 0.9, 0.1)
    )
    assert_passes(ss.compare(reference, right, X))
    assert blamed(ss.compare(reference, wrong, X)) == ["layers.0"]
    assert not reference.layers[0].mean[...].any()
    assert_passes(ss.compare(lambda x: reference(x), lambda x: right(x), X))


def test_jax_in_bfloat16_and_with_control_flow_that_needs_values():
    reference, _ = in_torch(WEIGHTS)
    narrow = copy.deepcopy(reference).bfloat16()
    port, _ = in_jax(WEIGHTS)
    assert_passes(ss.compare(port, narrow, X))
    assert_passes(ss.compare(reference, lambda x: port(x) if x.sum() < 1e9 else x, X))
