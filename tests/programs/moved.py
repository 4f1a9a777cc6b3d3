"""Records tensors whose memory changes inside a stage, each into a trace of its own."""

import sys

import torch

import stagescope as ss

CELLS = 1 << 23  # Enough for freed memory to go back to the system.
DEVICE = sys.argv[1]


class OnlyDLPack:
    def __init__(self, tensor):
        self.__dlpack__ = tensor.__dlpack__
        self.__dlpack_device__ = tensor.__dlpack_device__


def sevens(cells):
    return torch.full((cells,), 7.0, device=DEVICE)


def record(name, role, change, before=lambda x: x):
    x = torch.ones(CELLS, device=DEVICE)
    try:
        with ss.record(name, level="summary"), ss.stage("stage") as s:
            s.output("first", sevens(2))
            getattr(s, role)("x", before(x))
            s.output("last", sevens(3))
            change(x)
    except ss.Error as error:
        print(name, error)


def free(x, size=0):
    x.untyped_storage().resize_(size)
    return x


for role in ("output", "inout"):
    record(f"{role}-grown", role, lambda x: x.resize_(2 * CELLS).fill_(7))
    record(f"{role}-shrunk", role, lambda x: x.resize_(5).fill_(7))
    record(f"{role}-set", role, lambda x: x.set_(sevens(5)))
    record(f"{role}-data", role, lambda x: setattr(x, "data", sevens(5)))
    record(f"{role}-freed", role, free)
record("view", "output", lambda x: x.resize_(2 * CELLS).fill_(7), lambda x: x[-5:])
record("cut-short", "output", lambda x: free(x, 64))
record("gathered", "output", lambda x: free(x, 4 * CELLS).fill_(7), free)
record("input-freed", "input", id, lambda x: free(x[9:]))
if DEVICE == "cpu":
    record("exported", "output", lambda x: x.resize_(2 * CELLS).fill_(7), OnlyDLPack)
    record("exported-freed", "output", free, lambda x: OnlyDLPack(x[9:]))

try:
    with ss.record("watched"), ss.torch.watch(model := torch.nn.Identity()):
        model(free(sevens(CELLS).to(torch.float8_e5m2)))
except ss.Error as error:
    print("watched", error)
try:
    ss.assert_close(free(sevens(CELLS)), sevens(CELLS))
except ValueError as error:
    print("compared", error)
