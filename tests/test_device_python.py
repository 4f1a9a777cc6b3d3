"""CUDA arrays of PyTorch and CuPy, which need a GPU and must be installed."""

import importlib.util

import numpy as np
import pytest
from devices import require
from helpers import command, diff_json, profile_json, python

import stagescope as ss

pytestmark = pytest.mark.gpu


def run(package, source, *options, trace="t", env=None, status=0):
    require("cuda")
    if importlib.util.find_spec(package) is None:
        pytest.skip(f"{package} is not installed")
    program = python(f"\n        import {package}{source}")
    done = command("run", "-o", trace, *options, "--", *program, env=env)
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.parametrize(
    "allocator", ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"]
)
def test_a_tensor_is_read_after_the_work_of_its_stream(allocator):
    source = """
        x = torch.zeros(3000, 5000, device="cuda", dtype=torch.bfloat16)
        x += 0
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()), ss.stage("slow") as s:
            s.inout("x", x.T)
            torch.cuda._sleep(200_000_000)
            x += 1
        ss.assert_close(x[:9], torch.ones(9, 5000, dtype=torch.bfloat16))
        """
    run("torch", source, "--level", "summary", env={"PYTORCH_CUDA_ALLOC_CONF": allocator})
    (call,) = ss.open("t").calls
    before, after = call.inputs.info("x"), call.outputs.info("x")
    assert (before.max, after.min, after.shape, after.type) == (0, 1, (5000, 3000), "bfloat16")


def test_a_cupy_array_is_read_after_its_stream_and_timed_on_it():
    source = """
        wait = cupy.RawKernel('''extern "C" __global__ void wait(int* x) {
            for (long long begin = clock64(); clock64() - begin < 200000000;) {}
            x[threadIdx.x] += 1; }''', "wait")
        wait.compile()
        with cupy.cuda.Stream(non_blocking=True) as stream:
            x = cupy.arange(6, dtype="int32").reshape(2, 3)
            with ss.stage("slow") as s:
                s.on_stream(stream)
                s.output("x", x[:, ::-1])
                wait((1,), (6,), (x,))
            ss.assert_close(x, x.get())
        """
    run("cupy", source)
    assert ss.open("t").calls[0].outputs["x"].tolist() == [[3, 2, 1], [6, 5, 4]]
    run("cupy", source, "--level", "time", trace="u")
    (row,) = profile_json("u")["stages"]
    assert row["inclusive_s"] > 0.05 > row["enqueue_s"]


def test_a_watched_model_on_the_gpu_equals_that_on_the_cpu():
    source = """
        torch.manual_seed(0)
        nn = torch.nn
        model = nn.Sequential(nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 4))
        x = torch.randn(200, 256).to(os.environ["ON"])
        ss.torch.watch(model.to(x.device), "net")
        for step in range(2):
            with ss.stage("step", step=step):
                model(x).square().sum().backward()
        """
    for place in ("cpu", "cuda"):
        run("torch", source, trace=place, env={"ON": place})
    assert diff_json("cpu", "cuda")["verdict"] == "equivalent", command(
        "diff", "cpu", "cuda"
    ).stdout
    timed = {row["stage"] for row in profile_json("cuda")["stages"] if row["enqueue_s"]}
    assert {"step/net/0", "step/backward/net/0"} <= timed


def test_a_graph_of_pytorch_is_captured_whole():
    source = """
        x = torch.zeros(100_000, device="cuda")
        x += 0
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph), ss.stage("captured") as s:
            s.inout("x", x)
            x += 1
        with ss.stage("replay") as s:
            s.output("x", x)
            graph.replay()
        """
    assert "a graph was being captured" in run("torch", source, "--level", "summary").stderr
    assert ss.open("t").call("replay").outputs.info("x").min == 1


def test_isolate_writes_into_a_tensor():
    source = """
        x = torch.arange(12.0, device="cuda").reshape(3, 4)
        with ss.stage("scale") as s:
            s.output("x", x[:, 1:3])
            x *= float(os.environ["BY"])
        np.save("x", x.cpu())
        """
    run("torch", source, env={"BY": "2"})
    run("torch", source, "--against", "t", "--isolate", trace="u", env={"BY": "3"}, status=1)
    np.testing.assert_array_equal(np.load("x.npy"), np.arange(12).reshape(3, 4) * [3, 2, 2, 3])
