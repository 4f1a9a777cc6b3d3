"""Records a tensor that two ranks share, with a mark and with `watch`."""

import os

import torch
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

import stagescope as ss

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
x = distribute_tensor(torch.arange(15.0).view(5, 3), init_device_mesh("cpu", (2,)), [Shard(0)])
with ss.stage("marked") as stage:
    stage.input("x", x)
with ss.torch.watch(model := torch.nn.Identity()):
    model(x)
torch.distributed.destroy_process_group()
