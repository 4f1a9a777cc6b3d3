"""The back ends that the device tests run on: PoCL, the fake CUDA driver, and a GPU if any."""

import functools
import re
import subprocess
from pathlib import Path

import pytest
from helpers import BUILD, ROOT, command, strict_json

FAKE = BUILD / "fake_cuda"
SCENARIOS = ROOT / "tests" / "programs" / "device" / "scenarios.cpp"

CUDA = pytest.param("cuda", marks=pytest.mark.gpu)
on_any_cuda = pytest.mark.parametrize("device", ["fake-cuda", CUDA], indirect=True)
on_opencl = pytest.mark.parametrize("device", ["opencl"], indirect=True)


@functools.cache
def listed():
    return strict_json(command("devices", "--json").stdout)["devices"]


def require(api):
    found = [device for device in listed() if device["api"] == api]
    return found[0] if found else pytest.skip(f"there is no {api} device")


def nvcc_path():
    found = re.search(r"STAGESCOPE_NVCC:\w+=(/.*)", (BUILD / "CMakeCache.txt").read_text())
    if not found:
        pytest.skip("nvcc is not installed; `make extras` installs it")
    return Path(found[1])


def nvcc(source, output, *flags):
    libraries = nvcc_path().resolve().parent.parent / "lib"
    ours = command("config", "--cflags", "--libs").stdout.split()
    words = [nvcc_path(), "-std=c++17", "-Werror=all-warnings", "-x", "cu", source, "-o", output]
    subprocess.run([*words, f"-L{libraries}", *ours, *flags], check=True)
    return output


def place(comment):
    """The file and line in the scenarios that ends with this comment."""
    lines = SCENARIOS.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return f"scenarios.cpp:{number}"


class Device:
    def __init__(self, name, program):
        self.program = program
        self.is_cuda = name != "opencl"

    def run(self, scenario, *options, trace="t", env=None):
        return command("run", "-o", trace, *options, "--", self.program, *scenario.split(), env=env)


def prepare(name, build, directory):
    if name == "opencl":
        require("opencl")
        return Device(name, build("device/scenarios.cpp", "-DON_OPENCL", "-lOpenCL"))
    if name == "fake-cuda":
        flags = (f"-I{ROOT}/tests/fake_cuda", f"-L{FAKE}", f"-Wl,-rpath,{FAKE}", "-lcuda")
        return Device(name, build("device/scenarios.cpp", *flags))
    require("cuda")
    return Device(name, nvcc(SCENARIOS, directory / "scenarios"))
