"""Comparing traces, files, and arrays in memory."""

import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import ml_dtypes
import netCDF4
import numpy as np
from harness import (
    COMMAND,
    EXTRAS,
    OURS,
    Field,
    Work,
    in_torch,
    limit,
    race,
    random_fields,
    record,
    remove,
    report,
    rounded,
    run,
)

import stagescope as ss

FIELDS = 48
NUMPY = "numpy allclose"
Change = Callable[[Field], Field]


def diff(*words: object, verdict: str = "equivalent", **variables: str) -> Work:
    def work() -> None:
        assert run(COMMAND, "diff", *words, status=0, **variables).startswith(verdict)

    return work


def data_file(trace: Path) -> Path:
    return next(trace.glob("*.data"))


def race_diff(
    scratch: Path,
    first: Change,
    second: Change,
    rtol: float,
    more: Callable[[], dict[str, Work]] = dict,
) -> tuple[dict[str, float], int]:
    """The peers map the same bytes, in the traces' own data files."""
    paths = scratch / "a", scratch / "b"
    samples = []
    for path, change in zip(paths, (first, second), strict=True):
        record(path, map(change, random_fields(FIELDS)))
        samples.append(change(next(random_fields(1))))
    os.sync()

    def with_numpy() -> None:
        a, b = (
            np.memmap(data_file(path), like.dtype, "r").reshape(FIELDS, -1)
            for path, like in zip(paths, samples, strict=True)
        )
        for step in range(FIELDS):
            x, y = (
                side[step].reshape(like.shape, order="F" if np.isfortran(like) else "C")
                for side, like in zip((a, b), samples, strict=True)
            )
            assert np.allclose(y, x, rtol=rtol)

    setup = "def mapped(path): return torch.from_numpy(np.memmap(path, 'u1', 'c'))"
    sides = ", ".join(
        f"mapped({str(data_file(path))!r}).view(torch.{like.dtype.name}).view({FIELDS}, -1)"
        for path, like in zip(paths, samples, strict=True)
    )
    statement = (
        f"assert all(torch.allclose(y.to(x.dtype), x, rtol={rtol}) for x, y in zip({sides}))"
    )
    contestants = {OURS: diff(*paths), NUMPY: with_numpy, **more()}
    if np.isfortran(samples[1]):
        seconds = race(contestants, 5)
    else:
        with in_torch(setup, statement) as torch:
            seconds = race(contestants | torch, 5)
    remove(*paths)
    return seconds, FIELDS * sum(like.nbytes for like in samples)


def float64(scratch: Path) -> None:
    paths = scratch / "a", scratch / "b"
    has = Path("/proc/cpuinfo").read_text().split()
    flags = {"baseline": "processor", "sse4": "sse4_2", "avx2": "avx2", "avx512": "avx512bw"}

    def more() -> dict[str, Work]:
        return {
            "reading and one pass": limit("fused", *map(data_file, paths)),
            "itself on one thread": diff(*paths, STAGESCOPE_THREADS="1"),
            **{
                f"itself with {name}": diff(*paths, STAGESCOPE_SIMD=name)
                for name, flag in flags.items()
                if flag in has
            },
        }

    seconds, size = race_diff(scratch, np.asarray, rounded, 1e-5, more)
    report(
        "diff, every cell off by one ulp", seconds, {NUMPY: 6, "reading and one pass": 0.75}, size
    )


def other_types(scratch: Path) -> None:
    def to(kind: Any, then: Change = np.asarray) -> Change:
        return lambda field: then(field.astype(kind))

    for name, first, second, rtol in (
        ("float32", to(np.float32), to(np.float32, rounded), 1e-5),
        ("bfloat16", to(ml_dtypes.bfloat16), to(ml_dtypes.bfloat16, rounded), 2e-2),
        ("float32 against float64", to(np.float64), to(np.float32), 1e-5),
    ):
        seconds, size = race_diff(scratch, first, second, rtol)
        faster = min(seconds.keys() - {OURS}, key=seconds.__getitem__)
        report(f"diff of {name}", seconds, {faster: 6}, size)


def other_order(scratch: Path) -> None:
    seconds, size = race_diff(scratch, np.asarray, lambda x: np.asfortranarray(rounded(x)), 1e-5)
    report("diff of row-major against column-major", seconds, {NUMPY: 3}, size)


def identical(scratch: Path) -> None:
    paths = scratch / "a", scratch / "b"
    for path in paths:
        record(path, random_fields(2 * FIELDS))
    os.sync()
    seconds = race(
        {
            OURS: diff(*paths, verdict="identical"),
            "cmp": lambda: run("cmp", *map(data_file, paths)),
        },
        7,
    )
    report(
        "diff of identical traces of 1 GB",
        seconds,
        {"cmp": 50},
        2 * data_file(paths[0]).stat().st_size,
    )
    remove(*paths)


def in_memory(_: Path) -> None:
    expected = np.concatenate(list(random_fields(12)))
    actual = rounded(expected)
    peer = "numpy assert_allclose"
    contestants: dict[str, Work] = {
        OURS: lambda: ss.assert_close(actual, expected),
        peer: lambda: np.testing.assert_allclose(actual, expected),
        "memcmp": limit("memcmp", expected.nbytes),
    }
    setup = f"a = torch.randn({expected.size}, dtype=torch.float64); b = torch.nextafter(a, 2 * a)"
    with in_torch(setup, "torch.testing.assert_close(b, a)") as torch:
        report(
            "ss.assert_close on 126 MB arrays",
            race(contestants | torch, 7),
            {peer: 25},
            2 * expected.nbytes,
        )


def write_file(path: Path, kind: str, fields: list[Field]) -> None:
    if kind == "HDF5":
        with h5py.File(path, "w") as plain:
            plain.update({f"v{i}": field for i, field in enumerate(fields)})
        return
    with netCDF4.Dataset(
        path, "w", format="NETCDF4" if kind == "netCDF-4" else "NETCDF3_64BIT_OFFSET"
    ) as file:
        for axis, extent in zip("xyz", fields[0].shape, strict=True):
            file.createDimension(axis, extent)
        for i, field in enumerate(fields):
            file.createVariable(f"v{i}", "f8", tuple("xyz"))[:] = field


def files(scratch: Path) -> None:
    fields = list(random_fields(25))
    paths = scratch / "a.nc", scratch / "b.nc"
    tools = {"h5diff": ["-p", "1e-12"], "nccmp": ["-d", "-f", "-T", "1e-10"]}
    for kind, name in (("HDF5", "h5diff"), ("netCDF-4", "nccmp"), ("classic netCDF", "nccmp")):
        tool = shutil.which(name, path=f"{os.environ['PATH']}:{EXTRAS}/peers/bin")
        if tool is None:
            print(f"\n{name} is not installed")
            continue
        write_file(paths[0], kind, fields)
        write_file(paths[1], kind, [rounded(field) for field in fields])
        os.sync()
        seconds = race(
            {OURS: diff(*paths, "--rtol", 1e-12), name: partial(run, tool, *tools[name], *paths)}, 3
        )
        report(
            f"diff of two {kind} files of 262 MB", seconds, {name: 4}, 2 * paths[0].stat().st_size
        )
