"""netCDF and HDF5 as they come. What netCDF4-python and h5py read is what is expected."""

import gzip
import os
from pathlib import Path

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
from helpers import command, diff_json, noise, strict_json
from hypothesis import given
from hypothesis import strategies as st

import stagescope as ss

U = noise(6, 5, 4)


def read(path):
    """Each variable, with its records as its first axis, and masked where it is fill."""
    parts = {}
    for call in ss.open(path).calls:
        for name, array in call.outputs.items():
            fill = call.outputs.info(name).fill
            masked = np.ma.array(array, mask=fill is not None and array == fill)
            parts.setdefault(name, []).append(masked[None] if call.stage == "record" else masked)
    return {name: np.ma.concatenate(a) if a[0].ndim else a[0] for name, a in parts.items()}


def assert_as_netcdf4_python(path):
    found = read(path)
    with netCDF4.Dataset(path) as file:
        assert sorted(found) == sorted(file.variables)
        for name, variable in file.variables.items():
            expected = np.ma.asarray(variable[...])
            assert found[name].dtype == expected.dtype, name
            assert found[name].tolist() == expected.tolist(), name


def netcdf(path="a.nc", kind="NETCDF4", **dimensions):
    file = netCDF4.Dataset(path, "w", format=kind)
    for name, extent in dimensions.items():
        file.createDimension(name, extent)
    return file


def test_a_variable_with_the_name_of_another_axis():
    with netcdf(x=4, y=4, z=5) as file:
        file.createVariable("x", "f4", ["y"])[:] = [1, 2, 3, 4]
        file.createVariable("z", "f8", ["z", "x"], zlib=True)[:] = U[0]
    assert_as_netcdf4_python("a.nc")


@pytest.mark.parametrize("has_coordinate", [True, False])
def test_netcdf4_from_before_it_marked_its_files(has_coordinate):
    with netcdf(x=3) as file:
        if has_coordinate:
            file.createVariable("x", "f4", ["x"])[:] = [1, 2, 3]
        variable = file.createVariable("t", "i2", ["x"])
        variable.scale_factor = 0.5
        variable[:] = [1, 1.5, 2]
    with h5py.File("a.nc", "r+") as file:
        for each in (file, *file.values()):
            for mark in ("_NCProperties", "_Netcdf4Dimid", "_Netcdf4Coordinates"):
                each.attrs.pop(mark, None)
    assert_as_netcdf4_python("a.nc")


def test_no_variable_vanishes_for_its_type():
    with netcdf(x=3) as file:
        file.createVariable("u", "f4", ["x"])[:] = 1
        pair = file.createCompoundType(np.dtype([("n", "i4"), ("v", "f8")]), "pair")
        file.createVariable("p", pair, ["x"])[:] = np.array([(1, 0.5)] * 3, pair.dtype)
        lists = file.createVariable("r", file.createVLType("i4", "list"), ["x"])
        lists[0], lists[2] = np.array([7, 8], "i4"), np.array([9], "i4")
    with h5py.File("a.nc", "r+") as file:
        file["half"] = np.float16([1, 2])
        file.create_dataset("links", (1,), h5py.ref_dtype)
    found = {name: array.tolist() for name, array in read("a.nc").items()}
    assert found == {
        **{"u": [1, 1, 1], "p.n": [1, 1, 1], "p.v": [0.5] * 3, "half": [1, 2]},
        **{"r": [7, 8, 9], "r.lengths": [2, 0, 1]},
    }
    result = diff_json("a.nc", "a.nc")
    assert (result["verdict"], "references" in str(result["gaps"])) == ("incomplete", True)


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
def test_compounds_and_enums(options):
    inner = [("x", ">f4"), ("y", ">f4")]
    cell = np.dtype([("at", inner), ("spin", "i2", (3,)), ("z", "c16"), ("tag", "S3")], align=True)
    records = np.zeros((2, 2), cell)
    records["at"]["x"], records["at"]["y"], records["z"] = U[:3, :2, :2]
    records["spin"], records["tag"] = np.arange(12).reshape(2, 2, 3), b"ab"
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("p", data=records, **options)
        file.create_dataset("v", data=np.array([(1, 2)], inner), **options)
        file.create_dataset("e", data=[2, 0], dtype=h5py.enum_dtype({"a": 0, "b": 2}, ">i2"))
    np.savez("a.npz", p=np.asfortranarray(records[["at", "z", "tag"]]), v=np.array([(1, 2)], inner))
    np.save("p.npy", records)
    expected = {"at.x": records["at"]["x"], "at.y": records["at"]["y"], "z": records["z"]}
    found = read("a.h5")
    for name, array in (expected | {"spin": records["spin"]}).items():
        assert found[f"p.{name}"].tolist() == read("p.npy")[name].tolist() == array.tolist()
    assert [found[name].tolist() for name in ("v.x", "v.y", "e")] == [[1], [2], [2, 0]]
    result = diff_json("a.h5", "a.npz", "--common")
    assert (result["verdict"], result["compared"]) == ("identical", 6)


@pytest.mark.parametrize("name", ["Zstd", "Blosc", "LZ4", "Bitshuffle", "BZip2"])
def test_filter_plugins(name):
    hdf5plugin.register(force=True)  # netCDF4 offers plug-ins too, for its own copy of HDF5.
    values = np.arange(6000.0).reshape(60, 100)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("u", data=values, chunks=(16, 100), **getattr(hdf5plugin, name)())
    np.save("u.npy", values)
    words = ("diff", "a.h5", "u.npy")
    assert command(*words, env={"HDF5_PLUGIN_PATH": hdf5plugin.PLUGIN_PATH}).returncode == 0
    without = command(*words, env={"HDF5_PLUGIN_PATH": os.getcwd()})
    if name == "Zstd":
        assert without.returncode == 0
    else:
        assert (without.returncode, name.lower() in without.stderr.lower()) == (2, True)


def test_attributes_and_enums_that_differ_are_noted():
    for path, scale, names in (
        ("a.h5", 1.0, {"ok": 0, "bad": 1}),
        ("b.h5", 2, {"ok": 1, "bad": 0}),
    ):
        with h5py.File(path, "w") as file:
            made = file.create_dataset("v", data=[0, 1], dtype=h5py.enum_dtype(names, "i1"))
            made.attrs.update(scale=scale, same="text", fixed=np.bytes_(path))
    (note,) = ss.diff("a.h5", "b.h5").notes
    assert [f"v:{name}" in note for name in ("enum", "scale", "fixed", "same")] == [1, 1, 1, 0]


def test_a_healthy_file_is_not_called_damaged():
    with h5py.File("a.h5", "w", libver="latest") as file:
        file["u"] = U
        file.flush()
        done = command("verify", "a.h5")
    assert (done.returncode, "locked" in done.stderr) == (2, True)
    with h5py.File("b.h5", "w", libver="latest") as file:
        file["u"] = U
        file.create_dataset("packed", data=U, compression="gzip")
        file["long"] = U.astype(np.longdouble)
    done = command("verify", "b.h5")
    assert ("long double" in done.stdout, "damaged" in done.stdout + done.stderr) == (True, False)


F4 = np.float32


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("stored", ["i1", "i2", "i4", "f4", "f8"])
def test_the_cf_conventions(kind, stored):
    cell = np.dtype(stored).type
    cases = [
        {"valid_range": np.array([-20, 90], stored)},
        {"valid_min": cell(0), "missing_value": np.array([7, 10], stored)},
        {"valid_max": cell(50), "scale_factor": F4(0.1)},
        {"valid_max": 50.5 if stored[0] == "i" else cell(50.5)},
        {"scale_factor": F4(0.1), "add_offset": F4(273.15)},
        {"scale_factor": F4(0.1), "add_offset": 273.15},
        {"scale_factor": 0.1, "add_offset": F4(273.15), "missing_value": cell(7)},
        {"add_offset": F4(0.3)},
        {"scale_factor": F4(1)},
        {"_Unsigned": "true", "valid_max": cell(-50 if stored[0] == "i" else 50)},
    ]
    with netcdf(kind=kind, x=70) as file:
        for number, attributes in enumerate(cases):
            variable = file.createVariable(f"v{number}", stored, ["x"])
            variable.set_auto_maskandscale(False)
            variable[:] = np.arange(-101, 107, 3)
            variable.setncatts(attributes)
    assert_as_netcdf4_python("a.nc")


def test_variables_that_end_before_their_unlimited_dimensions():
    with netcdf(t=None, x=3, s=None) as file:
        file.createVariable("long", "f8", ["t", "x", "s"])[:6, :, :4] = U[:, :3]
        file.createVariable("short", "f4", ["t", "x"], fill_value=-1)[:2] = 5
        file.createVariable("never", "f4", ["t"])
        file.createVariable("narrow", "i2", ["x", "s"], fill_value=9)[:, :1] = 5
    found = read("a.nc")
    assert found["long"].tolist() == U[:, :3].tolist()
    assert found["short"].tolist() == [[5] * 3] * 2 + [[None] * 3] * 4
    assert found["never"].tolist() == [None] * 6
    assert found["narrow"].tolist() == [[5, None, None, None]] * 3


@pytest.mark.parametrize("packed", [False, True])
def test_nan_where_nan_is_also_the_fill_value(packed):
    with netcdf(x=5) as file:
        variable = file.createVariable("t", "f4", ["x"], fill_value=np.nan)
        variable[:] = [1, np.nan, 3, np.nan, np.nan]
        if packed:
            variable.scale_factor = 2.0
    done = command("nan", "a.nc")
    assert (done.returncode, "clean" in done.stdout) == (1, False)
    assert "3 cells of NaN, and NaN is also its fill value" in done.stdout
    assert strict_json(command("nan", "a.nc", "--json").stdout)["verdict"] == "incomplete"
    assert command("nan", "a.nc", "--expect", "t").returncode == 0


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("days since 2000-01-01 00:00:00", "day since 2000-1-1", "identical"),
        ("days since 2000-01-01T06:00Z", "days since 2000-01-01 06:00:00", "identical"),
        ("days since 2000-01-01", "days since 2010-05-05", "incomplete"),
        ("days since 2000-01-01 00:30", "days since 2000-01-01 30:00", "incomplete"),
        ("days", "seconds", "incomplete"),
        ("K", "kelvin", "identical"),
    ],
)
def test_equal_numbers_that_are_other_times(first, second, verdict):
    for path, units in (("a.nc", first), ("b.nc", second)):
        with netcdf(path, x=2) as file:
            for name in "tu":
                file.createVariable(name, "f8", ["x"])[:] = [0, 1]
            file["t"].units = units
    assert diff_json("a.nc", "b.nc")["verdict"] == verdict
    assert diff_json("a.nc", "b.nc", "--field", "!t")["verdict"] == "identical"


def test_a_path_through_a_link_and_back():
    os.makedirs("far/inner")
    os.symlink("far/inner", "link")
    for path, value in (("far/a.nc", 1), ("a.nc", 2)):
        with netcdf(path, x=1) as file:
            file.createVariable(f"v{value}", "f4", ["x"])[:] = value
    assert read("link/../a.nc")["v1"].tolist() == [1]
    command("convert", "a.nc", "link/../b.nc", check=True)
    assert (Path("far/b.nc").exists(), Path("b.nc").exists()) == (True, False)
    command("convert", "a.nc", "link/../archive:p", check=True)
    assert (Path("far/archive").exists(), Path("archive").exists()) == (True, False)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_gzip(kind):
    with netcdf(kind=kind, t=None, y=5, x=4) as file:
        file.createVariable("u", "f8", ["t", "y", "x"])[:] = U
    packed = gzip.compress(Path("a.nc").read_bytes())
    Path("a.nc.gz").write_bytes(packed)
    assert read("a.nc.gz")["u"].tolist() == U.tolist()
    Path("cut.gz").write_bytes(packed[:-9])
    Path("short.gz").write_bytes(gzip.compress(Path("a.nc").read_bytes()[:-9]))
    for path in ("cut.gz", "short.gz"):
        done = command("diff", "a.nc", path)
        assert (done.returncode, f"'{path}'" in done.stderr) == (2, True)


@given(
    data=st.data(),
    shape=st.sampled_from([(70_001,), (300, 290), (33, 70, 41), (3, 2, 150, 260), (5, 3)]),
    cell=st.sampled_from(["u1", ">i2", "f4", ">f8", "c16"]),
    options=st.fixed_dictionaries(
        {"shuffle": st.booleans(), "compression": st.sampled_from([None, 1])},
        optional={"fletcher32": st.booleans()},
    ),
    is_sparse=st.booleans(),
)
def test_any_chunks(data, shape, cell, options, is_sparse):
    extents = [st.sampled_from([n, n + 3, n // 2 + 1, 7, 1 if n < 400 else 9]) for n in shape]
    chunks = data.draw(st.tuples(*extents).filter(lambda c: np.prod(shape) < 2e4 * np.prod(c)))
    values = (np.arange(np.prod(shape)) % 9973).reshape(shape).astype(cell)
    with h5py.File("a.h5", "w") as file:
        most = [None] * len(shape)
        made = file.create_dataset("u", shape, cell, chunks=chunks, maxshape=most, **options)
        written = shape[0] // 2 if is_sparse else shape[0]
        made[:written] = values[:written]
        expected = made[...]
    np.save("u.npy", expected)
    assert ss.diff("u.npy", "a.h5").verdict == "identical"


def test_a_damaged_chunk():
    with h5py.File("a.h5", "w") as file:
        made = file.create_dataset("u", data=noise(90, 90), chunks=(30, 90), compression="gzip")
        offset = made.id.get_chunk_info(1).byte_offset
    damaged = bytearray(Path("a.h5").read_bytes())
    damaged[offset + 99] ^= 1
    Path("b.h5").write_bytes(damaged)
    done = command("diff", "a.h5", "b.h5")
    assert (done.returncode, "'b.h5' is not a valid HDF5" in done.stderr) == (2, True)


def test_many_calls_go_to_netcdf_and_back(trace):
    original = trace([("s", {}, {"u": U[0] + k}) for k in range(600)])
    command("convert", original, "a.nc", check=True)
    assert ss.diff(original, "a.nc").verdict == "identical"
    with netCDF4.Dataset("a.nc") as file:
        last = list(file.variables.values())[-1]
        assert last[:].tolist() == (U[0] + 599).tolist()
        assert last.dimensions == ("axis0_5", "axis1_4")
