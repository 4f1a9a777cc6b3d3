"""A small PyTorch network, and its port to JAX, which has one slip."""

from typing import Any

import jax
import numpy as np
import torch

import stagescope as ss

torch.manual_seed(0)
reference = torch.nn.Sequential()
reference.add_module("norm", torch.nn.LayerNorm(32))
reference.add_module("up", torch.nn.Linear(32, 128))
reference.add_module("gelu", torch.nn.GELU())
reference.add_module("down", torch.nn.Linear(128, 32))
weights = {name: value.numpy() for name, value in reference.state_dict().items()}


def linear(name: str, x: Any) -> Any:
    with jax.named_scope(name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def port(x: Any) -> Any:
    with jax.named_scope("norm"):
        x = jax.nn.standardize(x) * weights["norm.weight"] + weights["norm.bias"]
    x = linear("up", x)
    with jax.named_scope("gelu"):
        x = jax.nn.gelu(x)
    return linear("down", x)


x = np.random.default_rng(0).standard_normal((16, 32), np.float32)
print(ss.compare(reference, jax.jit(port), x))
