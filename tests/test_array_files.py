"""Files that numpy, safetensors, h5py and netCDF4 have written themselves."""

import struct
import zipfile
from pathlib import Path

import h5py
import ml_dtypes
import netCDF4
import numpy as np
import pytest
import safetensors.numpy
from helpers import Marked, call, command, diff_json, noise, places
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import stagescope as ss

U = noise(6, 5, 4)
NUMBERS = st.one_of(
    arrays.boolean_dtypes(),
    arrays.integer_dtypes(),
    arrays.unsigned_integer_dtypes(),
    arrays.floating_dtypes(),
    arrays.complex_number_dtypes(),
)
ARRAYS = arrays.arrays(NUMBERS, arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))


def read(path):
    return {name: array for each in ss.open(path).calls for name, array in each.outputs.items()}


def assert_same(found, expected):
    native = expected.astype(expected.dtype.newbyteorder("="))
    assert (found.shape, found.dtype, found.tobytes()) == (
        native.shape,
        native.dtype,
        native.tobytes(),
    )


@given(array=ARRAYS, order=st.sampled_from("CF"), version=st.integers(1, 3))
def test_npy(array, order, version):
    with open("anything", "wb") as file:
        np.lib.format.write_array(file, np.asarray(array, order=order), (version, 0))
    assert_same(read("anything")["anything"], array)


@given(array=ARRAYS, save=st.sampled_from([np.savez, np.savez_compressed]))
def test_npz(array, save):
    save("a.npz", x=array, y=array.T)
    assert_same(read("a.npz")["y"], array.T)


@given(array=ARRAYS, chunked=st.booleans())
def test_hdf5(array, chunked):
    options = (
        {"compression": "gzip", "shuffle": True} if chunked and array.ndim and array.size else {}
    )
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        file.create_dataset("group/x", data=array, **options)
    assert_same(read("a.h5")["group/x"], array)


def write_netcdf(path, fields, kind="NETCDF4", records=False, **options):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        for name, array in fields.items():
            axes = [f"n{extent}" for extent in array.shape]
            for axis, extent in zip(axes, array.shape, strict=True):
                if axis not in file.dimensions:
                    file.createDimension(axis, None if records and axis == axes[0] else extent)
            file.createVariable(name, array.dtype, axes, **options)[...] = array


def write_hdf5(path, fields, **options):
    with h5py.File(path, "w") as file:
        for name, array in fields.items():
            file.create_dataset(name, data=array, **options)


def write_directory(path, fields):
    Path(path).mkdir()
    for name, array in fields.items():
        np.save(f"{path}/{name}.npy", np.asfortranarray(array))


def write_npz(path, fields, save=np.savez):
    with open(path, "wb") as file:
        save(file, **fields)


WRITERS = {
    "npz": write_npz,
    "deflated": lambda path, fields: write_npz(path, fields, np.savez_compressed),
    "safetensors": lambda path, fields: safetensors.numpy.save_file(fields, path),
    "directory": write_directory,
    "hdf5": write_hdf5,
    "chunked": lambda path, fields: write_hdf5(path, fields, compression="gzip", chunks=True),
    "classic": lambda path, fields: write_netcdf(path, fields, "NETCDF3_CLASSIC", records=True),
    "cdf5": lambda path, fields: write_netcdf(path, fields, "NETCDF3_64BIT_DATA"),
    "netcdf4": write_netcdf,
    "records": lambda path, fields: write_netcdf(path, fields, records=True, zlib=True),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_formats_mix_and_every_variable_that_differs_is_listed(kind):
    fields = {f"v{i}": noise(5, 70, 90, seed=i, dtype="f4") for i in range(8)}
    fields["odd"] = np.arange(5 * 7 * 9, dtype=np.int16).reshape(5, 7, 9)
    write_npz("reference", fields)
    WRITERS[kind]("same", fields)
    assert diff_json("reference", "same")["verdict"] == "identical"
    for array in fields.values():
        array[4, 5, 6] += 1
    fields["v3"][2, 0, 1] = np.nan
    WRITERS[kind]("other", fields)
    found = {each["field"]: each["index"] for each in diff_json("reference", "other")["findings"]}
    assert found == {name: [2, 0, 1] if name == "v3" else [4, 5, 6] for name in fields}
    assert all(name in command("diff", "same", "other").stdout for name in fields)
    assert [origin.field for origin in ss.nan("other").origins] == ["v3"]
    assert command("verify", "other").returncode == 0


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind != "directory"])
@pytest.mark.parametrize("kept", [12, 0.5, -20])
def test_a_cut_file_is_refused(kind, kept):
    WRITERS[kind]("whole", {"u": noise(5, 70, 90)})
    data = Path("whole").read_bytes()
    Path("cut").write_bytes(data[: int(kept * len(data)) if kept == 0.5 else kept])
    done = command("diff", "whole", "cut")
    assert (done.returncode, "'cut" in done.stderr) == (2, True)


def test_headers_that_lie_about_sizes_are_refused():
    with open("a", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**5, 10**6)}
        )
    header = b'{"u":{"dtype":"F64","shape":[100000,1000000],"data_offsets":[0,8]}}'
    Path("b").write_bytes(struct.pack("<Q", len(header)) + header + bytes(8))
    Path("c").write_bytes(b"CDF\1" + struct.pack(">III", 0, 10, 2**31 - 1))
    with zipfile.ZipFile("d", "w", zipfile.ZIP_DEFLATED) as file:
        file.write("a", "u.npy")
    for name in "abcd":
        done = command("show", name)
        assert (done.returncode, f"'{name}" in done.stderr, "not a valid" in done.stderr) == (
            2,
            True,
            True,
        )


def test_zip64_bfloat16_and_a_changed_byte():
    with zipfile.ZipFile("a.npz", "w") as file, file.open("u.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, U)
    assert_same(read("a.npz")["u"], U)
    data = bytearray(Path("a.npz").read_bytes())
    data[400] ^= 1
    Path("a.npz").write_bytes(data)
    assert "fails its checksum" in command("verify", "a.npz").stdout
    safetensors.numpy.save_file({"u": U.astype(ml_dtypes.bfloat16)}, "a.safetensors")
    assert_same(read("a.safetensors")["u"], U.astype(ml_dtypes.bfloat16))


def test_what_is_skipped_is_listed_and_prevents_a_pass():
    np.savez("a.npz", u=U, objects=np.array([{}]), days=np.zeros(2, "M8[D]"))
    result = diff_json("a.npz", "a.npz")
    assert result["verdict"] == "incomplete"
    assert "pickled objects, which are never loaded" in str(result["gaps"])
    assert diff_json("a.npz", "a.npz", "--field", "!objects,!days")["verdict"] == "identical"
    with h5py.File("a.h5", "w") as file:
        file["u"], file["far"] = U, h5py.ExternalLink("b.h5", "u")
    assert "'far' is skipped" in command("diff", "a.h5", "a.h5").stdout
    np.save("only.npy", np.array([{}]))
    assert command("show", "only.npy").returncode == 2


def test_texts_compare_as_text():
    np.savez("a.npz", title=np.array(["één", "two"]))
    with h5py.File("a.h5", "w") as file:
        file["title"] = ["één", "two"]
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("n", 2)
        file.createVariable("title", str, ["n"])[:] = np.array(["één", "twp"], object)
    assert diff_json("a.npz", "a.h5")["verdict"] == "identical"
    done = command("diff", "a.h5", "a.nc", "--atol", 5)
    assert (done.returncode, "line 2: reference 'two', run 'twp'" in done.stdout) == (1, True)


def test_bare_arrays_pair_whatever_their_names():
    np.save("a.npy", U)
    Path("b.bin").write_bytes(b"head" + U.astype(">f8").tobytes("F"))
    np.savez("c.npz", anything=U)
    assert (
        ss.diff("a.npy", "b.bin:float64[6,5,4],column-major,big-endian,offset=4").verdict
        == "identical"
    )
    assert ss.diff("c.npz", "a.npy").verdict == "identical"
    U.tofile("d")
    assert ss.diff("a.npy", "d:float64[-1,5,4]").verdict == "identical"
    assert "takes 480" in command("diff", "a.npy", "d:float32[6,5,4]").stderr
    assert "'d:float64[64,48]'" in command("show", "d").stderr


def test_a_directory_is_in_natural_order():
    write_directory("d", {f"step_{i}": U + i for i in (10, 9, 100, 1)})
    Path("d/README").write_text("notes")
    assert list(read("d")) == ["step_1", "step_9", "step_10", "step_100"]
    assert "README" in ss.diff("d", "d").notes[0]
    Path("d/step_2.npy").touch()
    assert ss.diff("d", "d").verdict == "incomplete"
    assert command("verify", "d").returncode == 1


def test_netcdf_conventions():
    with netCDF4.Dataset("a.nc", "w") as file:
        group = file.createGroup("inner")
        group.createDimension("x", 4)
        packed = group.createVariable("packed", "i2", ["x"], fill_value=-99)
        packed.setncatts({"scale_factor": 0.5, "add_offset": 10.0})
        packed[:] = np.ma.masked_equal([10, 11.5, 0, 13], 0)
        both = group.createVariable("both", "f4", ["x"], fill_value=-1)
        both.missing_value = np.float32(-2)
        both[:] = [1, -1, -2, 4]
    (only,) = ss.open("a.nc").calls
    info = only.outputs.info("inner/packed")
    assert only.outputs["inner/packed"].tolist() == [10, 11.5, info.fill, 13]
    assert (info.min, info.max, info.axes) == (10, 13, ("x",))
    assert only.outputs["inner/both"].tolist() == [1, -1, -1, 4]


def test_records_are_calls(trace):
    write_netcdf("a.nc", {"u": U}, records=True)
    assert [(each.stage, each.meta) for each in ss.open("a.nc").calls] == [
        ("record", {"record": i}) for i in range(6)
    ]
    run = trace([("step", {}, {"u": plane + (i >= 4)}) for i, plane in enumerate(U)])
    assert places(ss.diff("a.nc", run)) == [("step", 4, "output", "u")]


def test_a_file_is_compared_with_the_end_of_a_trace(trace):
    np.savez("end.npz", u=3 * U, v=2 * U)
    run = trace([("a", {"u": U}, {"v": 2 * U}), ("b", {"v": 2 * U}, {"u": 3 * U})])
    assert ss.diff("end.npz", run).verdict == ss.diff(run, "end.npz").verdict == "identical"


def test_axes_pair_by_name_and_a_transposition_stays_a_finding():
    write_netcdf("a.nc", {"u": U})
    write_netcdf("b.nc", {"u": U.transpose(1, 2, 0)})
    result = ss.diff("a.nc", "b.nc")
    assert (result.verdict, result.notes) == ("identical", ["the axes of u were paired by name"])
    np.save("a.npy", U)
    np.save("b.npy", U.T)
    assert ss.diff("a.npy", "b.npy").verdict == "wrong"


CPRNC = {
    "control": {
        "identical": ["copy"],
        "incomplete": ["extra_variables", "missing_variables"],
        "differs": [
            *("diffs_in_vals", "diffs_in_fill", "diffs_in_vals_and_fill", "lon_differs"),
            *("diffs_in_vals_and_diffs_in_fill", "diffs_in_vals_and_extra_and_missing"),
        ],
    },
    "control_0d": {"differs": ["diffs_0d"]},
    "control_attributes": {"identical": ["diffs_in_attribute"]},
    "control_char": {"identical": ["copy_char"]},
    "control_floatDoubleNan": {"differs": ["diffs_in_nans"]},
    "control_int": {"incomplete": ["int_missing"]},
    "control_multipleTimes_someTimeless": {
        "differs": ["multipleTimes_someTimeless_diffs_in_vals_and_fill"],
        "incomplete": ["multipleTimes_someTimeless_extra_and_missing"],
    },
    "control_noTime": {
        "differs": ["noTime_diffs_in_vals_and_fill"],
        "incomplete": ["noTime_extra_and_missing"],
    },
    **{
        f"{name}.subset.control": {"differs": [f"{name}.subset.test"]}
        for name in ("clm2.h0", "clm2.h1", "cpl.hi")
    },
}


@pytest.mark.parametrize("control", CPRNC)
def test_cprnc_verdicts(data, control):
    for expected, names in CPRNC[control].items():
        for name in names:
            result = ss.diff(data / f"cprnc/{control}.nc", data / f"cprnc/{name}.nc")
            assert (
                "differs" if result.verdict in ("suspect", "wrong") else result.verdict
            ) == expected, name
            assert name != "diffs_in_attribute" or "attributes differ" in result.notes[0]


@pytest.mark.parametrize(
    ("name", "rms"),
    [
        ("1.1", 0.6204837),
        ("1.1_somewhere", 0.3162278),
        ("varying_amounts", 0.4434862),
        ("varying_amounts2", 0.002846226),
    ],
)
def test_cprnc_figures(data, name, rms):
    first = ss.diff(data / "cprnc/control.nc", data / f"cprnc/vals_differ_by_{name}.nc").first
    assert (first.field, first.error["rms"]) == (
        "testvar",
        pytest.approx(rms, rel=3e-5),
    )  # The files are float32.


def test_cloudsc_against_its_hdf5_file(data):
    result = diff_json(data / "cloudsc:reference", data / "cloudsc/reference.h5", "--all")
    assert [each["verdict"] for each in result["fields"]] == 21 * ["identical"]
    assert [gap["field"] for gap in result["gaps"]] == ["KFLDX", "KLEV", "KLON"]
    assert "reverse order" in result["notes"][0]


def read_netcdf(path):
    with netCDF4.Dataset(path) as file:
        return {each.stagescope_name: np.asarray(each[...]) for each in file.variables.values()}


@pytest.mark.parametrize(
    ("suffix", "load"),
    [("npz", np.load), ("safetensors", safetensors.numpy.load_file), ("nc", read_netcdf)],
)
def test_convert_writes_what_the_libraries_read(trace, suffix, load):
    def program():
        for step in range(3):
            with ss.stage("outer", step=step):
                call(
                    "flux",
                    {"u": np.asfortranarray(U + step)},
                    {"n": np.int8(step), "big": noise(300, 200)},
                )

    original = trace(program)
    assert command("convert", original, f"all.{suffix}").returncode == 0
    assert_same(load(f"all.{suffix}")["outer/flux#2@step=2/input/u"], U + 2)
    result = ss.diff(original, f"all.{suffix}")
    assert (result.verdict, result.compared) == ("identical", 9)
    assert "exists already" in command("convert", original, f"all.{suffix}").stderr
    command("convert", original, f"all.{suffix}", "--calls", 1, "--field", "n", "--overwrite")
    assert dict(load(f"all.{suffix}")) == {"outer/flux#1@step=1/output/n": 1}


def test_convert_cuts_a_small_trace(trace):
    original = trace([(name, {}, {"u": Marked(U + i, halo=1)}) for i in range(5) for name in "ab"])
    command("convert", original, "small", "--stage", "b", "--calls", 3, "--compress")
    (only,) = ss.open("small").calls
    assert (only.stage, only.number, only.outputs.info("u").halo) == ("b", 3, 3 * ((1, 1),))
    assert ss.diff(original, "small", common=True).verdict == "identical"
    assert command("verify", "small").returncode == 0


@pytest.mark.parametrize(
    "link",
    [lambda file, name: file[name], lambda _, name: h5py.SoftLink(f"/{name}")],
    ids=["hard", "soft"],
)
def test_an_hdf5_object_is_compared_under_each_of_its_names(link):
    for target in "ab":
        with h5py.File(f"{target}.h5", "w") as file:
            file["a/u"], file["b/u"] = U, U + 1
            file["c"], file["a/around"] = link(file, target), link(file, "a")
    assert [each.field for each in ss.diff("a.h5", "b.h5").findings] == ["c/u"]
