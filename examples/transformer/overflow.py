"""Runs a small transformer in float16 until a layer overflows.

    stagescope run -o overflow.trace --overwrite -- python overflow.py
    stagescope nan overflow.trace

The weights of one feed-forward layer grow from step to step, as they do when training diverges.
Its output is the first to pass 65,504. The NaN appears later, in the next normalisation.
"""

import torch
from torch import nn

import stagescope as ss

WIDTH = 64
TOKENS = 100


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH)
        self.attention = nn.MultiheadAttention(WIDTH, num_heads=4, batch_first=True)
        self.norm2 = nn.LayerNorm(WIDTH)
        self.expand = nn.Linear(WIDTH, 4 * WIDTH)
        self.contract = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        normal = self.norm1(x)
        x = x + self.attention(normal, normal, normal, attn_mask=mask, need_weights=False)[0]
        return x + self.contract(torch.relu(self.expand(self.norm2(x))))


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(TOKENS, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(3))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, TOKENS)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.embed(tokens)
        # -Inf above the diagonal, on purpose.
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1], dtype=x.dtype)
        for block in self.blocks:
            x = block(x, mask)
        return self.head(self.norm(x))


def main() -> None:
    torch.manual_seed(0)
    model = Transformer().half().eval()
    ss.torch.watch(model)
    with torch.no_grad():
        for step in range(100):
            with ss.stage("step", step=step):
                logits = model(torch.randint(TOKENS, (2, 16)))
            if not logits.isfinite().all():
                print(f"step {step}: the logits are not finite")
                return
            model.blocks[1].contract.weight *= 4


if __name__ == "__main__":
    main()
