"""A wrapped port whose arrays are on a CUDA device."""

import subprocess
from pathlib import Path

import pytest
from checking import check, passes
from devices import FAKE, nvcc_path, require
from helpers import ROOT, command
from unmarked import compiled

REFERENCE = """
    #include <stdlib.h>
    void grow(float* u, int n, float rate) { for (int i = 0; i < n; ++i) u[i] *= 1 + rate; }
    void drift(float* u, int n, float rate) { for (int i = 0; i < n; ++i) u[i] += rate * i; }
    int main(void) {
      float* u = malloc(64 * sizeof *u);
      for (int i = 0; i < 64; ++i) u[i] = 1 + i / 7.0f;
      for (int step = 0; step < 3; ++step) { grow(u, 64, 0.1f); drift(u, 64, 0.3f); }
    }
"""
KERNELS = """
    #include <cuda_runtime.h>
    __global__ void multiply(float* u, int, float rate) { u[threadIdx.x] *= 1 + rate; }
    __global__ void add(float* u, int, float rate) { u[threadIdx.x] += rate * threadIdx.x; }
"""
HOST = """
    #include <cuda_runtime.h>
    __global__ void multiply(float* u, int, float rate);
    __global__ void add(float* u, int, float rate);
    static inline void launch(const void* kernel, float* u, int n, float rate) {
      void* arguments[] = {&u, &n, &rate};
      cudaLaunchKernel(kernel, 1, n, arguments, 0, nullptr);
    }
    void grow(float* d_u, int n, float rate) { launch((const void*)multiply, d_u, n, rate); }
    void drift(float* d_u, int n, float rate) { launch((const void*)add, d_u, n, rate); }
    int main() {
      float u[64], *d_u;
      cudaMalloc((void**)&d_u, sizeof u);
      for (int i = 0; i < 64; ++i) u[i] = 1 + i / 7.0f;
      cudaMemcpyAsync(d_u, u, sizeof u, cudaMemcpyDefault, nullptr);
      for (int step = 0; step < 3; ++step) { grow(d_u, 64, 0.1f); drift(d_u, 64, 0.3f); }
      cudaStreamSynchronize(nullptr);
    }
"""
ROUTINES = ["--routines", "grow,drift"]


def with_nvcc(source, *options):
    nvcc = nvcc_path()
    Path("port.cu").write_text(source)
    libraries = f"-L{nvcc.resolve().parent.parent / 'lib'}"
    command("wrap", *options, "--", nvcc, "-O2", "port.cu", libraries, "-o", "port", check=True)
    return "./port"


@pytest.mark.parametrize("device", ["fake", pytest.param("real", marks=pytest.mark.gpu)])
def test_what_a_kernel_changes_is_judged_and_isolated(device):
    def port(kernels):
        if device == "real":
            require("cuda")
            return with_nvcc(kernels + HOST, *ROUTINES)
        # The fake runs kernels on the host, where they must not be seen.
        headers = f"-I{ROOT}/tests/fake_cuda"
        Path("kernels.cpp").write_text(kernels)
        subprocess.run(["g++", "-c", headers, "kernels.cpp"], check=True)
        flags = (headers, "kernels.o", f"-L{FAKE}", f"-Wl,-rpath,{FAKE}", "-lcuda")
        return compiled("port.cpp", HOST, *flags, options=ROUTINES)

    reference = compiled("reference.c", REFERENCE, options=ROUTINES)
    result = check(reference, port(KERNELS))
    assert passes(result), result["first"]
    assert result["coverage"]["judged"] == 6
    findings = check(reference, port(KERNELS.replace("1 + rate", "1.01f + rate")))["findings"]
    assert [(f["stage"], f["field"]) for f in findings] == [("grow", "d_u")] * 3


def test_nvcc_builds_it_and_a_launch_is_a_stage_of_the_kernels_name():
    program = with_nvcc(KERNELS + "int main() { multiply<<<1, 4>>>(nullptr, 0, 2); }")
    subprocess.run(program, check=True)
    command("run", "-o", "t", "--", program, check=True)
    assert "multiply#0" in command("show", "t").stdout
