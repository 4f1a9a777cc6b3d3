"""Finds the examples of the manual, and supplies what they take for granted."""

import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
import safetensors.numpy
from helpers import COMPAT, EXAMPLES, ROOT, command, noise


class Example(NamedTuple):
    page: str
    line: int
    language: str
    text: str


def examples(*languages):
    found = []
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        content = page.read_text()
        for block in re.finditer(r"^```(\w*)\n(.*?)^```", content, re.S | re.M):
            language = block[1] or "output"
            line = content.count("\n", 0, block.start()) + 1
            found.append(Example(page.stem, line, language, block[2]))
    return [example for example in found if not languages or example.language in languages]


def commands_of(example):
    lines = example.text.replace("\\\n", " ").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def script(name, line):
    Path(name).write_text(f"#!/bin/sh\nexec {line}\n")
    Path(name).chmod(0o755)


def furnish():
    """Fills the working directory with the programs and files that the manual names."""
    diffusion = EXAMPLES / "diffusion"
    for name in ("model", "reference", "port", "program"):
        script(name, diffusion)
    Path("diffusion").symlink_to(diffusion)
    shutil.copy(ROOT / "examples/diffusion/reference.py", "model.py")
    for suffix in ("c", "cpp", "f90"):
        shutil.copy(COMPAT / f"program.{suffix}", f"model.{suffix}")
    shutil.copytree(ROOT / "examples", "examples")
    Path("build").mkdir()
    Path("build/dev").symlink_to(EXAMPLES.parent)

    command("run", "-o", "numpy.trace", "--", sys.executable, "model.py")
    command("run", "-o", "cpu.trace", "--", diffusion)
    command("run", "-o", "bug.trace", "--", "./diffusion", "--bug")
    for name in ("ref", "reference", "run", "port", "old", "new", "one", "four", "a", "b"):
        Path(f"{name}.trace").symlink_to("cpu.trace")
    Path("gpu.trace").symlink_to("bug.trace")
    for name in ("archive", "a", "b", "old", "new"):
        command("convert", "cpu.trace", f"{name}:model", "--calls", 0)
    Path("tolerances.json").write_text('{"flx": 1e-12}')

    u = noise(64, 48, dtype=np.float32)
    np.save("expected.npy", u)
    np.savetxt("printed.txt", u, "%.6e")
    u.T.tofile("out.bin")
    np.savez("weights.npz", w=u)
    safetensors.numpy.save_file({"w": u}, "weights.safetensors")
    for name in ("old.nc", "new.nc"):
        with netCDF4.Dataset(name, "w") as file:
            for dimension, size in (("time", None), ("z", 2), ("y", 6), ("x", 6)):
                file.createDimension(dimension, size)
            file.createVariable("T", "f8", ("time", "z", "y", "x"))[:] = noise(4, 2, 6, 6)


PYTHON = """
u = x = X = Y = image = actual = expected = np.arange(48.0).reshape(6, 8)
step, seconds, n, nx, ny, first_row = 1, 1e-9, 100, 8, 8, 0
flux = np.negative
def run_model():
    with ss.stage("solver"):
        pass
around = s = ss.stage("around").__enter__()
s.input("before", u)
"""
PORT = """
import types, model
my_port = types.SimpleNamespace(flux=model.fluxes)
"""
TORCH = "import torch\nmodel, batch = torch.nn.Linear(2, 2), torch.ones(2)\n"
MODELS = """
import copy, torch
from functools import partial
from collections import namedtuple
Output = namedtuple("Output", "logits past_key_values loss")
class Summing(torch.nn.Embedding):
    def forward(self, ids, past_key_values=0):
        sums = past_key_values + super().forward(ids).cumsum(1)
        return Output(sums, sums[:, -1:], sums.sum())
ids = torch.arange(8)[None]
model, batch = Summing(8, 4), {"ids": ids}
reference, port = (copy.deepcopy(model) for _ in range(2))
adam, fused_adam = (torch.optim.Adam(m.parameters(), fused=m is port) for m in (reference, port))
"""

CPP = """
#include <stagescope/profile.hpp>
#include <vector>
template <class... T> void compute_flux(T...) {}
template <class... T> void show(T...) {}
double u[64], t[64], flx[64], dt = 1, seconds = 1e-9;
size_t nx = 8, ny = 8, rows = 6, first_row = 0, bytes = 8, operations = 1;
int step = 0, blocks = 2;
int main() {
stagescope::Stage stage("around");
{ EXAMPLE }
}
"""
OPENCL = """
#include "examples/opencl_device.hpp"
int main() {
const OpenClDevice device("kernel void blur(global float* image, int radius) {}");
const size_t nx = 16, ny = 16, bytes = 4 * nx * ny;
const float zero = 0;
const int radius = 1;
auto queue = device.Queue();
auto blur = device.Kernel("blur");
auto image = device.Allocate(bytes);
{ EXAMPLE }
}
"""
CUDA = """
void blur(float*, int, int) {}
cudaError_t cudaMemsetAsync(void*, int, size_t, cudaStream_t) { return cudaSuccess; }
int main() {
const int nx = 8, ny = 8;
const size_t bytes = 4 * nx * ny;
const dim3 grid(1), block(8, 8);
cudaStream_t stream = nullptr;
float* on_device = nullptr;
cudaMalloc(reinterpret_cast<void**>(&on_device), bytes);
{ EXAMPLE }
}
"""
C = """
static void compute_flux(void) {}
double u[64], t[64], flx[64], dt = 1;
int nx = 8, ny = 8, step = 0;
int main(void) { EXAMPLE }
"""
FORTRAN = """
program manual
use stagescope
real :: u(8, 8, 2) = 1, flx(8, 8) = 2
integer :: step = 0, nx = 8, ny = 8, first_row = 1
EXAMPLE
contains
subroutine compute_flux(u, flx)
real :: u(:, :, :), flx(:, :)
end subroutine
end program
"""
