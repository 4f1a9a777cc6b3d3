"""Small models with the parts of real ones."""

import copy

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

WIDTH, HEADS, CLASSES = 64, 4, 97


class Cache:
    def __init__(self):
        self.keys, self.values = {}, {}

    def extend(self, number, k, v):
        for kept, new in ((self.keys, k), (self.values, v)):
            kept[number] = torch.cat([kept[number], new], 2) if number in kept else new
        return self.keys[number], self.values[number]


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(1 + 0.1 * torch.randn(WIDTH))
        self.epsilon = 1e-5

    def forward(self, x):
        wide = x.float()
        return self.weight * (wide * (wide.square().mean(-1, True) + self.epsilon).rsqrt()).to(
            x.dtype
        )


class Attention(nn.Module):
    def __init__(self, number):
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.number = number
        self.scale = (WIDTH // HEADS) ** -0.5
        self.is_fused = False
        self.late = 0

    def forward(self, x, mask, start, cache):
        q, k, v = (
            f(x).unflatten(-1, (HEADS, -1)).transpose(1, 2) for f in (self.q, self.k, self.v)
        )
        start += self.late * (start > 0)
        angles = torch.arange(start, start + x.shape[1])[:, None] * 0.7 ** torch.arange(8)
        cos, sin = (f(angles).repeat(1, 2).to(q.dtype) for f in (torch.cos, torch.sin))
        q, k = (t * cos + torch.cat([-t[..., 8:], t[..., :8]], -1) * sin for t in (q, k))
        if cache is not None:
            k, v = cache.extend(self.number, k, v)
        if self.is_fused:
            mixed = functional.scaled_dot_product_attention(q, k, v, mask == 0, scale=self.scale)
        else:
            scores = q @ k.transpose(2, 3) * self.scale + mask
            mixed = scores.float().softmax(-1).to(v.dtype) @ v
        return self.out(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, number):
        super().__init__()
        self.norm1, self.attention, self.norm2 = Norm(), Attention(number), Norm()
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 128), nn.SiLU(), nn.Linear(128, WIDTH))
        self.drop = nn.Dropout(0.0)

    def forward(self, x, mask, start=0, cache=None):
        x = x + self.attention(self.norm1(x), mask, start, cache)
        return x + self.drop(self.mlp(self.norm2(x)))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(CLASSES, WIDTH)
        self.blocks = nn.ModuleList(Block(number) for number in range(2))
        self.norm, self.head = Norm(), nn.Linear(WIDTH, CLASSES)
        self.masked = None
        self.checkpointing = None

    def forward(self, tokens, start=0, cache=None):
        x = self.embed(tokens)
        end = start + tokens.shape[1]
        hidden = torch.arange(end) > torch.arange(start, end)[:, None]
        lowest = self.masked or torch.finfo(x.dtype).min
        mask = torch.zeros(hidden.shape, dtype=x.dtype).masked_fill(hidden, lowest)
        for block in self.blocks:
            if self.checkpointing is None:
                x = block(x, mask, start, cache)
            else:
                x = checkpoint(block, x, mask, **self.checkpointing)
        return self.head(self.norm(x))


def decoders(dtype=torch.float32):
    reference = Decoder().eval()
    return reference, copy.deepcopy(reference).to(dtype)


def tokens(length=24):
    return torch.randint(CLASSES, (2, length), generator=torch.Generator().manual_seed(1))


def loss_of(model, batch):
    logits = model(batch[:, :-1])
    return functional.cross_entropy(logits.flatten(0, 1).float(), batch[:, 1:].flatten())


def stepper(model, optimizer, scaler=None, dtype=None):
    def step(batch):
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype, enabled=dtype is not None):
            loss = loss_of(model, batch)
        if scaler is None:
            loss.backward()
            optimizer.step()
        else:
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        return loss.item()

    return step


def blamed(result):
    assert result.verdict in ("wrong", "suspect"), str(result)
    return sorted({finding.stage.partition("/")[2] for finding in result.findings})


def assert_passes(result):
    assert result, str(result)
