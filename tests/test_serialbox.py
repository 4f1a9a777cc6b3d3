import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import call, command, diff_json, noise, places

import stagescope as ss

ARCHIVES = ["types", "netcdf", "v01", "fortran_halos", "sdb_pair/reference", "sdb_pair/port"]


def plain(meta):
    return {key: entry["value"] for key, entry in meta.items()}


def savepoints(trace):
    """The calls as the savepoints that they were read from."""
    for read in trace.calls:
        if "invocation_count" not in read.meta:
            yield read.stage, read.meta, read.outputs
            continue
        stencil, stage = read.stage.split("/")
        for suffix, fields in (("__in", read.inputs), ("__out", read.outputs)):
            yield stencil + suffix, {**read.meta, "stage_name": stage}, fields


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives_read_as_serialbox_reads_them(data, name):
    directory = data / "serialbox" / name
    for prefix, expected in json.loads((directory / "expected.json").read_text())[
        "prefixes"
    ].items():
        trace = ss.open(f"{directory}:{prefix}")
        assert trace.meta == plain(expected["global_meta_info"])
        for (stage, meta, fields), savepoint in zip(
            savepoints(trace), expected["savepoints"], strict=True
        ):
            savepoint["meta_info"].pop("stage_id", None)
            assert (stage, meta) == (savepoint["name"], plain(savepoint["meta_info"]))
            assert fields.keys() == savepoint["fields"].keys()
            for field, facts in savepoint["fields"].items():
                array = fields[field]
                assert (list(array.shape), array.dtype.name) == (facts["shape"], facts["dtype"])
                assert hashlib.sha256(array.tobytes("F")).hexdigest() == facts["std_sha256"]
                assert fields.info(field).nan_count == facts.get("n_nan", 0)
    assert command("verify", directory).returncode == 0
    assert ss.diff(directory, directory).verdict == "identical"


def test_the_sdb_pair_has_one_finding(data):
    pair = data / "serialbox" / "sdb_pair"
    (finding,) = diff_json(pair / "reference", pair / "port")["findings"]
    assert [finding[key] for key in ("stage", "call", "field", "cells")] == [
        "diffusion/flux",
        2,
        "flx",
        3,
    ]
    truth = json.loads((pair / "truth.json").read_text())["fault"]["cells_0_based"]
    assert sorted(cell["index"] for cell in finding["worst"]) == truth


def test_quirks(data):
    u = 0.1 * np.arange(24.0).reshape(4, 3, 2) - 1
    nan_meta = ss.open(data / "serialbox/quirks/nan_meta")
    assert np.isnan(nan_meta.meta["nan"])
    assert np.allclose(nan_meta.calls[0].outputs["u"], u)
    assert np.allclose(
        ss.open(data / "serialbox/quirks/empty_savepoint").call("b").outputs["u"], u + 1
    )


def test_ranks_and_halos(data):
    trace = ss.open(data / "serialbox/fortran_halos")
    assert {c.rank for c in trace.calls} == {0, 1}
    assert trace.call("dyn-in@step=2,rank=1").outputs.info("idx").halo[0] == (1, 2)


def test_cloudsc(data):
    directory = data / "cloudsc"
    assert ss.open(f"{directory}:input").calls[0].outputs["PT"].shape == (100, 137)
    assert ss.diff(f"{directory}:reference", f"{directory}:reference").compared == 21
    assert "dummy, input, reference" in command("show", directory).stderr
    assert "nearest: 'reference'" in command("show", f"{directory}:refrence").stderr


U = noise(40, 30, 20)


@pytest.fixture
def archive():
    serialbox = pytest.importorskip("serialbox")
    writer = serialbox.Serializer(serialbox.OpenModeKind.Write, "archive", "model")
    meta = {"stage_name": "flux", "stage_id": 0, "invocation_count": 0}
    writer.write("u", serialbox.Savepoint("diffusion__in", meta), U)
    writer.write("dt", serialbox.Savepoint("diffusion__in", meta), np.array([0.5]))
    writer.write("f", serialbox.Savepoint("diffusion__out", meta), 2 * U)
    del writer
    return Path("archive")


def test_an_archive_of_the_real_library_compares_with_our_trace(archive, trace):
    def program(f):
        with ss.stage("diffusion"):
            call("flux", {"u": U, "dt": 0.5}, {"f": f})

    assert ss.diff(archive, trace(lambda: program(2 * U)), common=True).verdict == "identical"
    assert ss.diff(archive, trace(lambda: program(2 * U))).verdict == "identical"
    assert places(ss.diff(trace(lambda: program(3 * U)), archive)) == [
        ("diffusion/flux", 0, "output", "f")
    ]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("model_f.dat", lambda text: text[:-1], "cut short"),
        ("MetaData-model.json", lambda text: b"", "it is empty"),
        ("MetaData-model.json", lambda text: text[:100], "not a valid Serialbox index"),
        ("MetaData-model.json", lambda text: b"[" * 100_000, "nested"),
        ("MetaData-model.json", lambda text: text.replace(b"40", b"4" + b"0" * 17), "limit"),
        ("MetaData-model.json", lambda text: text.replace(b'"f"', b'"../f"'), "not that of a file"),
        ("ArchiveMetaData-model.json", lambda text: text.replace(b'"f"', b'"g"'), "lacks"),
    ],
)
def test_a_spoilt_archive_is_named(archive, name, spoil, message):
    shutil.copytree(archive, "good")
    (archive / name).write_bytes(spoil((archive / name).read_bytes()))
    done = command("diff", "good", archive)
    assert done.returncode == 2
    assert message in done.stderr
    assert name in done.stderr
    assert command("verify", archive).returncode == 1
