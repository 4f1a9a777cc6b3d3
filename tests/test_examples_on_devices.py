"""The image pipeline and the FFT convolution, on each kind of device."""

import csv
import sys
from pathlib import Path

import numpy as np
import pytest
from devices import BUILD, CUDA, require
from helpers import ROOT, command, diff_json, profile_json

import stagescope as ss

PIPELINE = BUILD / "examples" / "pipeline"
CONVOLVE = BUILD / "examples" / "convolve"
STAGES = ["forward_x", "forward_y", "forward_z", "multiply", "inverse_z", "inverse_y", "inverse_x"]


@pytest.fixture
def way(request):
    if request.param in ("opencl", "cuda"):
        require(request.param)
    return request.param


def ways(*on_host):
    return pytest.mark.parametrize("way", [*on_host, "opencl", CUDA], indirect=True)


@ways("serial", "threads")
def test_the_image_pipeline_is_what_numpy_computes(way):
    assert command("run", "-o", "t", "--", PIPELINE, 9, way, 2).returncode == 0
    trace = ss.open("t")
    source = trace.call("frame/add").inputs["image"]
    luma = (source[..., :3] + 0.25 - 0.125) * 0.75 @ [0.299, 0.587, 0.114]
    result = trace.call("frame/monochrome#1").outputs["image"]
    np.testing.assert_allclose(result, np.dstack([luma, luma, luma, source[..., 3]]), rtol=1e-6)
    filters = [row for row in profile_json("t")["stages"] if row["kind"] == "compute"]
    assert [row["bytes"] for row in filters] == [2 * 2 * 81 * 16] * 4
    command("run", "-o", "serial", "--", PIPELINE, 9, "serial", 2)
    assert diff_json("t", "serial")["verdict"] in ("identical", "equivalent")


@ways()
def test_a_sweep_has_upload_kernel_and_download(way):
    axes = ("side=8,64", f"way=serial,{way}", "--repeats", 1, "--csv", "out.csv")
    done = command("sweep", *axes, "--", PIPELINE, "{side}", "{way}", 3)
    assert done.stdout.split("\n")[0].split()[-3:] == ["upload", "kernel", "download"]
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    kinds = {row["kind"] for row in rows if row["variant"] == way and float(row["median_s"]) > 0}
    assert kinds == {"", "upload", "compute", "download"}


@ways("cpu")
def test_each_partial_transform_is_numpys(way):
    assert command("run", "-o", "t", "--", CONVOLVE, way).returncode == 0
    calls = [call for call in ss.open("t").calls if call.outputs]
    assert [call.stage for call in calls] == STAGES
    source = calls[0].inputs["volume"].astype(np.complex128)
    blurred = 0.5625 * source + sum(np.roll(source, 1, axis) / 2 ** (4 - axis) for axis in range(3))
    transformed = [[2], [2, 1], [2, 1, 0], [2, 1, 0], [2, 1], [2], []]
    for call, volume, axes in zip(calls, [source] * 3 + [blurred] * 4, transformed, strict=True):
        expected = np.fft.fftn(volume, axes=axes) if axes else volume
        np.testing.assert_allclose(
            call.outputs["volume"], expected, atol=2e-6 * abs(expected).max()
        )
    command("run", "-o", "numpy", "--", sys.executable, ROOT / "examples" / "fft" / "with_numpy.py")
    assert diff_json("numpy", "t")["verdict"] == "equivalent"


@ways("cpu")
def test_the_convolution_halts_after_any_stage(way):
    for count, stage in enumerate(STAGES, 1):
        done = command("run", "-o", stage, "--stop-after", stage, "--", CONVOLVE, way)
        assert (done.returncode, done.stdout) == (0, "")
        assert [call.stage for call in ss.open(stage).calls if call.outputs] == STAGES[:count]
