"""Float8, the types that numpy lacks, and checkpoints in shards. ml_dtypes has the values."""

import json
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from helpers import Marked, command, diff_json, noise, python, single

import stagescope as ss
from stagescope._arrays import from_bytes

FLOAT8 = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
U = noise(64, 64, dtype="f4")


@pytest.fixture(params=FLOAT8, ids=["e4m3", "e5m2"])
def float8(request):
    return request.param


def test_every_float8_in_safetensors_and_in_marks(float8, trace, monkeypatch):
    every = np.arange(256, dtype="u1").view(float8)
    wide = every.astype("f4")
    safetensors.numpy.save_file({"x": every}, "a.safetensors")
    np.savez("wide.npz", x=wide)
    for path in ("a.safetensors", trace(single(every))):
        outputs = ss.open(path).calls[0].outputs
        assert (outputs["x"].dtype, outputs["x"].tobytes()) == (float8, every.tobytes())
        assert outputs.info("x").max == wide[np.isfinite(wide)].max()
        assert ss.diff("wide.npz", path, atol=0)
        done = command("nan", path)
        assert (done.returncode, f"{np.isnan(wide).sum()} of 256" in done.stdout) == (1, True)
    command("convert", "a.safetensors", "b.npz", check=True)
    np.testing.assert_array_equal(np.load("b.npz")["x"], wide)
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    np.testing.assert_array_equal(from_bytes(every.view("u1"), float8.__name__, [256], "C"), wide)


def test_isolation_rounds_to_float8_as_ml_dtypes_does(float8, trace):
    values = np.concatenate([U.ravel() * 10.0**k for k in range(-6, 6)])
    reference = trace(single(values))
    cells = np.zeros(values.size, float8)
    with (
        pytest.raises(ss.Error),
        ss.record("t", against=reference, isolate=True),
        ss.stage("stage") as s,
    ):
        s.output("x", cells)
    np.testing.assert_array_equal(cells.astype("f4"), values.astype(float8).astype("f4"))


def test_float8_is_held_to_its_rounding(float8, trace):
    exact, rounded = trace(single(U)), trace(single(U.astype(float8)))
    twice = trace(single(U.astype(ml_dtypes.bfloat16).astype(float8)))
    scaled = trace(single((1.02 * U).astype(float8)))
    one_cell = U.copy()
    one_cell[3, 3] *= 2
    for reference in (exact, rounded):
        assert ss.diff(reference, twice).verdict == "equivalent"
        assert ss.diff(reference, scaled).verdict == "suspect"
        assert ss.diff(reference, trace(single(one_cell.astype(float8)))).first.cells == 1


def test_a_fill_value_of_float8(float8, trace):
    path = trace(single(Marked(np.array([1, -448, 2], float8), fill=-448)))
    assert ss.open(path).calls[0].outputs.info("x").min == 1


def test_float8_from_pytorch(with_torch):
    source = """
        import torch
        with ss.record("t"), ss.stage("s") as s:
            for name in ("float8_e4m3fn", "float8_e5m2"):
                s.output(name, torch.tensor([[1.5, -2], [0, torch.nan]]).to(getattr(torch, name)).T)
    """
    subprocess.run(with_torch(python(source)), check=True)
    for name, cells in ss.open("t").calls[0].outputs.items():
        assert cells.dtype.name == name
        np.testing.assert_array_equal(cells.astype("f4"), [[1.5, 0], [-2, np.nan]])


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn"])
def test_an_npy_file_that_has_lost_its_type(name):
    narrow = U.astype(getattr(ml_dtypes, name))
    np.save("a.npy", narrow)
    np.savez("a.npz", u=narrow)
    np.save("wide.npy", narrow.astype("f4"))
    done = command("diff", "wide.npy", "a.npy")
    assert (done.returncode, f"FILE:{name}" in done.stderr) == (2, True)
    for path in ("a.npy", "a.npz"):
        assert ss.diff("wide.npy", f"{path}:{name}", atol=0)


def write_shards(folder, *shards):
    Path(folder).mkdir()
    places = {}
    for number, tensors in enumerate(shards):
        name = f"model-{number + 1:05}-of-{len(shards):05}.safetensors"
        safetensors.numpy.save_file(tensors, f"{folder}/{name}")
        places |= dict.fromkeys(tensors, name)
    index = Path(folder, "model.safetensors.index.json")
    index.write_text(json.dumps({"metadata": {"total_size": 1}, "weight_map": places}))
    return index


def test_a_checkpoint_in_shards_is_one_set_of_tensors():
    a, b, c = ({f"layers.{k}.weight": U + k} for k in range(3))
    index = write_shards("two", a | b, c)
    write_shards("three", a, b, {"layers.2.weight": -U})
    Path("whole").mkdir()
    safetensors.numpy.save_file(a | b | c, "whole/model.safetensors")
    for other in ("whole", "whole/model.safetensors"):
        for own in ("two", index):
            result = diff_json(own, other)
            assert (result["verdict"], result["compared"]) == ("identical", 3)
    assert diff_json("two", "three")["first"]["field"].endswith("layers.2.weight")
    shard = Path("two/model-00002-of-00002.safetensors")
    safetensors.numpy.save_file({"other": U}, shard)
    assert "'layers.2.weight' is not in" in command("show", "two").stderr
    shard.unlink()
    assert shard.name in command("show", index).stderr
