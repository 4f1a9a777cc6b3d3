"""Comparing traces, files, and arrays in memory."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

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


def npy_files(scratch: Path) -> None:
    expected = np.concatenate(list(random_fields(48)))
    paths = scratch / "a.npy", scratch / "b.npy"
    np.save(paths[0], expected)
    np.save(paths[1], rounded(expected))
    os.sync()

    def with_numpy() -> None:
        assert np.allclose(*(np.load(path, mmap_mode="r") for path in paths))

    for state, tidy in cache_states(*paths):
        seconds = race({OURS: diff(*paths), NUMPY: with_numpy}, 5, tidy)
        report(
            f"diff of two npy files of 503 MB, {state}", seconds, {NUMPY: 8}, 2 * expected.nbytes
        )


def cache_states(*paths: Path) -> Iterator[tuple[str, Work]]:
    """Each with what keeps the files in it."""

    def forget() -> None:
        for path in paths:
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    yield "warm", lambda: None
    forget()
    yield "cold", forget


# The shape of each of two float32 variables, and how it is stored.
MAPS = (256, 256, 512)
LAYOUTS: dict[str, tuple[tuple[int, ...], dict[str, Any]]] = {
    "classic": (MAPS, {}),
    "contiguous": (MAPS, {"contiguous": True}),
    "a chunk for each record": (MAPS, {"chunksizes": (1, 256, 512)}),
    "the same, deflated": (MAPS, {"chunksizes": (1, 256, 512), "compression": "zlib"}),
    "cubes of 32": (MAPS, {"chunksizes": (32, 32, 32)}),
    "chunked along time": (MAPS, {"chunksizes": (256, 4, 4)}),
    "along time, deflated": (MAPS, {"chunksizes": (256, 16, 16), "compression": "zlib"}),
    "200,000 records of a scalar": ((200_000,), {}),
}


def write_file(path: Path, layout: str, change: Change) -> int:
    shape, options = LAYOUTS[layout]
    # Smooth, with a little noise, so that it compresses as a model's output does.
    waves = np.sin(np.arange(np.prod(shape)) / 999).reshape(shape)
    values = (280 + 20 * waves + 0.01 * np.random.default_rng(0).random(shape)).astype("f4")
    kind: Any = "NETCDF3_64BIT_OFFSET" if layout == "classic" else "NETCDF4"
    axes = ("time", "y", "x")[: len(shape)]
    with netCDF4.Dataset(path, "w", format=kind) as file:
        for axis, extent in zip(axes, shape, strict=True):
            file.createDimension(
                axis, None if axis == "time" and layout != "contiguous" else extent
            )
        for number, name in enumerate("uv"):
            file.createVariable(name, "f4", axes, **options)[:] = change(values + number)
    return int(2 * values.nbytes)


def run_peer(*words: object) -> None:
    """It must find the files equal. One that is ended after 20 s is only slower still."""
    done = subprocess.run(["timeout", "20", *map(str, words)], capture_output=True)
    assert done.returncode in (0, 124), done.stdout[:999] + done.stderr[:999]


def files(scratch: Path) -> None:
    paths = scratch / "a.nc", scratch / "b.nc"
    flags = {"h5diff": ["-p", "1e-5"], "nccmp": ["-d", "-f", "-T", "1e-3"]}
    tools = {
        name: shutil.which(name, path=f"{os.environ['PATH']}:{EXTRAS}/peers/bin") for name in flags
    }
    if None in tools.values():
        print("\nh5diff or nccmp is not installed; scripts/peers installs them")
        return
    for layout in LAYOUTS:
        size = write_file(paths[0], layout, np.asarray) + write_file(paths[1], layout, rounded)
        os.sync()
        peers: dict[str, Work] = {
            name: partial(run_peer, tool, *flags[name], *paths)
            for name, tool in tools.items()
            if name == "nccmp" or layout != "classic"
        }
        once = race(peers, 1)
        faster = min(once, key=once.__getitem__)
        for state, tidy in cache_states(*paths):
            seconds = race({OURS: diff(*paths), faster: peers[faster]}, 3, tidy)
            report(f"diff of netCDF, {layout}, {state}", seconds, {faster: 3}, size)
