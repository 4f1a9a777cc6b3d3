"""A watched decoder, changed as the arguments say."""

import sys

import torch
from nets import decoders, loss_of, tokens

import stagescope as ss

torch.manual_seed(0)
_, model = decoders(torch.bfloat16 if "bfloat16" in sys.argv else torch.float32)
for block in model.blocks:
    block.attention.is_fused = "fused" in sys.argv
if "checkpoint" in sys.argv:
    model.checkpointing = {"use_reentrant": False}
if "bias" in sys.argv:
    projection = model.blocks[1].attention.v
    projection.forward = lambda input: input @ projection.weight.T
with ss.torch.watch(model):
    with torch.autocast("cpu", torch.bfloat16, enabled="autocast" in sys.argv):
        loss = loss_of(model, tokens())
    loss.backward()
