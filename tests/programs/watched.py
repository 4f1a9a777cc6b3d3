"""Records PyTorch models into a trace each, for test_torch.py."""

import contextlib
import copy
from collections import namedtuple

import numpy as np
import torch
from torch import nn

import stagescope as ss

Pair = namedtuple("Pair", "low high")


class Nested(nn.Module):
    def forward(self, batch, scale=None):
        return {"pair": Pair(batch["x"] - 1, batch["more"][0] * scale), "label": "text"}


class Root(nn.Module):
    def forward(self, x):
        return torch.sqrt(x)


class Residual(nn.Module):
    def __init__(self, branch):
        super().__init__()
        self.first = nn.Linear(16, 16)
        self.relu = nn.ReLU(inplace=True)
        self.clean = nn.Linear(16, 16)
        self.branch = branch

    def forward(self, x):
        x = self.relu(self.first(x * 2))
        return x + self.branch(x) + self.clean(x)


def made(branch):
    torch.manual_seed(0)
    return nn.Sequential(Residual(branch()), nn.Tanh()), torch.randn(8, 16)


def train(path, model, x, **options):
    with ss.record(path), ss.torch.watch(model, "net", **options):
        model(x).square().sum().backward()


model = Nested()
with ss.record("nested"), ss.torch.watch(model):
    one = torch.ones(2, dtype=torch.bfloat16)
    model({"x": one, "more": [one * 3]}, scale=one / 2)

model, x = made(nn.Identity)
twin = copy.deepcopy(model)
train("gradients", model, x)
twin(x).square().sum().backward()
assert all(p.grad.equal(q.grad) for p, q in zip(model.parameters(), twin.parameters(), strict=True))
np.save("weight_gradient", twin[0].clean.weight.grad)

train("backward", *made(Root))

model, x = made(lambda: nn.Linear(16, 16))
train("reference", model, x)
train("rounded", copy.deepcopy(model).bfloat16(), x.bfloat16())
model[0].branch.weight.data = model[0].branch.weight.data.T.contiguous()
train("transposed", model, x)

model = nn.Sequential(nn.BatchNorm1d(2))
with ss.record("buffers"), ss.torch.watch(model):
    model(torch.tensor([[3e30, 1.0], [-3e30, 2.0]]))
    torch.func.vmap(torch.func.grad(lambda x: model.eval()(x[None]).sum()))(torch.ones(3, 2))

model = Root()
with ss.record("operators"), ss.torch.watch(model, operators=True):
    model(torch.tensor([4.0, -1.0]))

model = nn.Sequential(nn.Linear(2, 3))
with ss.record("raises"), ss.torch.watch(model, operators=True):
    for width in (5, 2):
        try:
            model(torch.ones(width))
        except RuntimeError:
            copy.deepcopy(model)(torch.ones(2))


class Interrupted(nn.Module):
    def forward(self, x):
        raise KeyboardInterrupt


model = nn.Sequential(Interrupted())
with ss.record("interrupted"):
    with contextlib.suppress(KeyboardInterrupt), ss.torch.watch(model, operators=True):
        model(torch.ones(2))
    torch.ones(2).sqrt()
