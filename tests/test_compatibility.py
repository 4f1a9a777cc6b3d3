"""Programs written against a release keep working, and its traces keep opening."""

import sys

import numpy as np
import pytest
from compat import recorded
from helpers import COMPAT, assert_scales_twice, command, profile_json
from surface import surface

import stagescope as ss

STORED = COMPAT / "format-1"


def test_nothing_that_was_released_is_gone():
    assert set((COMPAT / "surface.txt").read_text().splitlines()) - set(surface()) == set()


def test_compiled_programs_find_the_structs_as_they_were(build):
    assert build(COMPAT / "layout.cpp").exists()


@pytest.mark.parametrize("suffix", ["c", "cpp", "f90", "py"])
def test_a_program_of_the_first_release(build, suffix):
    source = COMPAT / f"program.{suffix}"
    assert_scales_twice(*([sys.executable, source] if suffix == "py" else [build(source)]))


@pytest.mark.parametrize("name", ["full", "last", "summary", "time"])
def test_the_calls_of_a_stored_trace(name):
    assert command("verify", STORED / name).returncode == 0
    calls = ss.open(STORED / name).calls
    assert [(call.stage, call.status, call.meta) for call in calls] == [
        ("outer", "ended", recorded.META),
        ("outer/fields", "ended", {}),
        ("outer/added", "ended", {}),
        ("outer/failed", "failed", {}),
    ]
    rows = {row["stage"]: row for row in profile_json(STORED / name)["stages"]}
    assert [rows["outer/fields"][key] for key in ("kind", "bytes", "operations")] == [
        "upload",
        300,
        7,
    ]
    assert rows["outer/added"]["inclusive_s"] == pytest.approx(5e-9)


@pytest.mark.parametrize("name", ["full", "last", "summary"])
def test_the_fields_of_a_stored_trace(name):
    call = ss.open(STORED / name).call("outer/fields")
    for field, array in recorded.FIELDS.items():
        info = call.outputs.info(field)
        assert (info.type, info.shape) == (array.dtype.name, array.shape)
        assert name == "summary" or call.outputs[field].tobytes() == array.tobytes()
    info = call.outputs.info("special")
    assert (info.max, info.first_nan, info.first_posinf, info.first_neginf) == (1, (1,), (2,), (3,))
    info = call.inputs.info("declared")
    assert (info.halo, info.fill) == (((1, 0), (0, 0)), 3)
    assert (info.lower_bounds, info.axes) == ((0, -1), ("y", "x"))
    info = call.inputs.info("placed")
    assert {key: getattr(info, key) for key in recorded.PLACED} == recorded.PLACED


def test_a_stored_summary_has_the_hashes_of_a_new_one():
    command("run", "-o", "new", "--", sys.executable, COMPAT / "recorded.py")
    old, new = (ss.open(path).call("outer/fields").outputs for path in (STORED / "summary", "new"))
    assert [old.info(name).hash for name in old] == [new.info(name).hash for name in new]


def test_the_device_times_of_a_stored_trace():
    (device,) = profile_json(STORED / "device")["device"]
    assert np.all(
        [device["kinds"][kind]["time_s"] > 0 for kind in ("upload", "compute", "download")]
    )
