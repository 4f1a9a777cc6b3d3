"""Writes the first inputs of each fuzz target, into the directory given."""

import json
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import netCDF4
import numpy as np
import safetensors.numpy

import stagescope as ss
import stagescope.serialbox as ser

NEXT_FILE = b"\n--next--\n"
U = np.arange(12.0).reshape(3, 4)
MAPPING = """
stage = [{reference = "{n}", run = "s"}, {run = "t", ignore = true}]
field = [{name = "u", slice = ":, ::1", permute = [0, 1, 2], reshape = [2, 3, -1], halo = 0},
         {name = "v", within = [2, 3, 5], offset = 1},
         {stage = "/s", name = "*", run_slice = "0:2", rtol = 1e-3, period = 2, fill = 1}]
"""
PROGRAM = "void f(double* x) { for (int i = 0; i < 2; ++i) { double y = x[i] * K; x[i] = y; } }"
PROGRAM += "int main(void) { double x[2] = {0.3, 0.7}; f(x); }"


def of_a_check():
    command = str(Path(ss.__file__).parent / "bin" / "stagescope")
    Path("f.c").write_text(PROGRAM)
    for factor in "23":
        subprocess.run(
            [command, "wrap", "--", "gcc", f"-DK={factor}", "f.c", "-o", factor], check=True
        )
    subprocess.run(
        [command, "check", "--reference", "./2", "--port", "./3", "--locate", "-o", "c"],
        capture_output=True,
    )
    logs = os.environ | {"STAGESCOPE_STATEMENTS_": "log"}
    subprocess.run(
        [command, "run", "-o", "s", "--stop-after", "f#0", "--", "./2"], env=logs, check=True
    )
    return {
        "check": [Path("c/stagescope-check.json").read_bytes()],
        "statements": [Path("log").read_bytes()],
    }


def traces():
    for name, options in {
        "full": {},
        "zstd": {"compress": True},
        "time": {"level": "time"},
    }.items():
        with ss.record(name, **options):
            for step in range(2):
                with ss.stage("outer", step=step, text="a"), ss.stage("inner", dt=0.5) as s:
                    s.input("u", U, halo=1, fill=-1, axes="xy", lower_bounds=1)
                    s.output("v", U.T, global_shape=(8, 3), global_start=(4 * step, 0))
                    s.output("b", U, blocked=(1, 10, 0))
                    s.state(size=3)
        yield NEXT_FILE.join(
            next(Path(name).glob(f"*.{kind}")).read_bytes() for kind in ("events", "data")
        )


def archives():
    writer = ser.Serializer(ser.OpenModeKind.Write, "a", "p")
    writer.global_metainfo.insert("list", [1.5, 2])
    for name in ("s__in", "s__out"):
        writer.write("u", ser.Savepoint(name, {"stage_name": "x", "n": 1}), U)
    yield Path("a/Journal-p.jsonl").read_bytes()
    writer.close()
    yield NEXT_FILE.join(Path(f"a/{kind}MetaData-p.json").read_bytes() for kind in ("", "Archive"))
    field = {"__name": "u", "__elementtype": "double", "__bytesperelement": 8}
    field |= {"__isize": 3, "__jsize": 4, "__ksize": 1, "__iplushalosize": 1}
    savepoint = {"__name": "s", "t": 0.5, "__offsets": {"u": [0, "AB"]}}
    yield json.dumps(
        {"GlobalMetainfo": {}, "FieldsTable": [field], "OffsetTable": [savepoint]}
    ).encode()


def with_numpy(save, *arrays, **named):
    with open("file", "wb") as file:
        save(file, *arrays, **named)
    return Path("file").read_bytes()


def classic(kind):
    with netCDF4.Dataset("file", "w", format=kind) as file:
        file.title = "t"
        file.createDimension("t", None)
        file.createDimension("x", 4)
        file.createVariable("u", "f8", ["t", "x"], fill_value=-1)[:] = U
    return Path("file").read_bytes()


def seeds():
    named = {"s#0@step=1,rank=2/input/u": U, "s/t#0/output/v": U > 3}
    place = "stage=s&number=1&rank=0&side=output&field=u&call=1&depth=2&bad=1&errors=1&values=1"
    more = "axes=0,1&index=1,1,1&zoom=0,0,2,2&range=0,2&find=0,1,3&sort=index"
    more += "&of=reference&stages=s&fields=u"
    routes = (
        "summary grid growth field slice cell cells lineage origins profile timeline depth about"
    )
    record = struct.pack("<i", U.nbytes) + U.tobytes() + struct.pack("<i", U.nbytes)
    return {
        "trace": traces(),
        "serialbox": archives(),
        "npy": [
            with_numpy(np.save, each)
            for each in (
                U.T,
                U.astype(">c8"),
                np.array(["ab", "é"]),
                np.zeros(2, [("a", ">f4", 2), ("b", [("c", "S2")])]),
            )
        ],
        "npz": [
            with_numpy(np.savez, **named),
            with_numpy(np.savez_compressed, u=U, t=np.array([b"ab"])),
        ],
        "safetensors": [
            safetensors.numpy.save(named),
            safetensors.numpy.save({"u": U}, {"a": "b"}),
        ],
        "shards": [b'{"weight_map": {"u": "a.safetensors"}}'],
        "table": [
            b'title\r\nx;"y ""z"""\r\n1,5;a\r\n;b\r\n',
            b"# t\n 1.0D+00 0.1-100\n-2 nan\n",
            "t\tu\n1\t2\n".encode("utf-16"),
        ],
        "netcdf": [classic(kind) for kind in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA")],
        "raw": [b"float64[3,-1]\n" + 2 * record, b"int16[-1],big-endian,offset=4\n" + U.tobytes()],
        "printed": [b"mass 1.25D+03 nan\n" + NEXT_FILE + b"M = 1350.5, 0.0\n", 2 * record],
        "mapping": [MAPPING.encode()],
        **of_a_check(),
        "selectors": [b"0a/b#7@step=1,x=\\x1b", b"1a*/?,!b", b"21:9:2,7", b"31:-1, ::-2, 3"],
        "viewer": [f"{route}&{place}&{more}".encode() for route in routes.split()],
    }


if __name__ == "__main__":
    corpus = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for target, inputs in seeds().items():
            (corpus / target).mkdir(parents=True, exist_ok=True)
            for number, content in enumerate(inputs):
                (corpus / target / f"seed-{number}").write_bytes(content)
