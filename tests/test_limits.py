"""At each limit of docs/reference.md a file is read, and past it refused under a cap on memory."""

import json
import os
import resource
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import format_reader
import numpy as np
import pytest
from helpers import BUILD, COMMAND, command, only_file, single

import stagescope as ss


def capped():
    # A sanitizer maps terabytes, and has a cap of its own.
    if "ASAN_OPTIONS" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (500 << 20, 500 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def npy(header, length=None):
    return b"\x93NUMPY\2\0" + struct.pack("<I", length or len(header)) + header.encode() + bytes(8)


def npy_of(shape):
    return npy(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}")


def safetensors(header, length=None):
    return struct.pack("<Q", length or len(header)) + header.encode() + bytes(8)


def tensor(name="u", shape=(1,)):
    return safetensors(json.dumps({name: {"dtype": "F64", "shape": shape, "data_offsets": [0, 8]}}))


def npz(content, name="u"):
    with zipfile.ZipFile("zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(f"{name}.npy", content)
    return Path("zip").read_bytes()


DEEP = "[" * 100_000 + "]" * 100_000
FILES = {
    "npy dimensions": lambda: npy_of((1,) * 17),
    "npy size": lambda: npy_of((2**20, 2**20)),
    "npy overflow": lambda: npy_of((2**32, 2**32)),
    "npy header": lambda: npy("{}", 2**32 - 1),
    "npy nesting": lambda: npy(f"{{'descr': {DEEP}, 'fortran_order': False, 'shape': ()}}"),
    "npz size": lambda: npz(npy_of((2**17, 2**17))),
    "npz name": lambda: npz(npy_of((1,)), "n" * 4097),
    "safetensors dimensions": lambda: tensor(shape=(1,) * 17),
    "safetensors overflow": lambda: tensor(shape=(2**61 + 1,)),
    "safetensors name": lambda: tensor("n" * 4097),
    "safetensors header": lambda: safetensors("{}", 2**40),
    "safetensors nesting": lambda: safetensors(f'{{"u": {DEEP}}}'),
    "netcdf dimensions": lambda: b"CDF\1" + struct.pack(">III", 0, 10, 2**31 - 1),
    "netcdf name": lambda: b"CDF\1" + struct.pack(">IIII", 0, 10, 1, 2**31 - 1),
}


def assert_refused(path, *words):
    done = command(*words, preexec_fn=capped)
    assert done.returncode in (1, 2)
    assert path in done.stdout + done.stderr
    assert "out of memory" not in done.stderr
    assert len(done.stdout + done.stderr) < 10_000


@pytest.mark.parametrize("kind", FILES)
def test_a_file_of_arrays_past_a_limit(kind):
    Path("file").write_bytes(FILES[kind]())
    assert_refused("file", "verify", "file")
    assert_refused("", "diff", "file", "file")


def test_a_file_of_arrays_at_the_limits():
    for content in (npy_of((1,) * 16), npz(npy_of((1,)), "n" * 4096), tensor("n" * 4096, [1] * 16)):
        Path("file").write_bytes(content)
        assert command("diff", "file", "file", preexec_fn=capped).returncode == 0


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("MetaData-p.json", DEEP, ["verify"]),
        ("map.toml", f"a = {DEEP}", ["diff", "u.npy", "u.npy", "--map"]),
        ("map.toml", "a" + ".a" * 500_000 + " = 1", ["diff", "u.npy", "u.npy", "--map"]),
        ("map.toml", "#" * (5 << 20), ["diff", "u.npy", "u.npy", "--map"]),
        ("tolerances.json", DEEP, ["diff", "u.npy", "u.npy", "--tolerance-json"]),
    ],
    ids=range(5),
)
def test_a_text_file_past_a_limit(name, content, words):
    np.save("u.npy", np.ones(1))
    Path(name).write_text(content)
    assert_refused(name, *words, name)


def test_marks_at_the_limits(trace):
    name = "n" * 4096

    def nest(depth):
        meta = {f"k{i}": name for i in range(64)} if depth == 256 else {}
        with ss.stage(name if depth == 1 else "s", **meta) as s:
            s.output(name, np.ones((1,) * 16))
            if depth < 256:
                nest(depth + 1)

    path = trace(lambda: nest(1))
    for words in (["diff", path, path], ["profile", path], ["nan", path], ["verify", path]):
        assert command(*words, preexec_fn=capped).returncode == 0


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (("n" * 4097, {}, {}), "4096"),
        (("s", {"n" * 4097: 1.0}, {}), "4096"),
        (("s", {}, {}, {"key": "n" * 4097}), "4096"),
        (("s", {}, {}, {f"k{i}": i for i in range(65)}), "64"),
        (("s", {"u": np.ones((1,) * 17)}, {}), "limit is 16"),
        (("s", {"u": np.broadcast_to(1.0, (2**19, 2**19))}, {}), "1 TiB"),
    ],
    ids=range(6),
)
def test_marks_past_a_limit(trace, entry, message):
    with pytest.raises((ss.Error, ValueError), match=message):
        trace([entry])


def test_no_number_in_a_trace_makes_a_reader_take_much_memory(trace):
    """Each byte of each event in turn becomes a huge number, under a valid checksum."""
    path = trace(single([1.0]))
    events = only_file(path, ".events")
    whole = events.read_bytes()
    frames = list(format_reader.frames(whole))
    for position, (kind, payload) in enumerate(frames):
        for at in range(min(len(payload), 60)):
            changed = [*frames]
            changed[position] = kind, payload[:at] + b"\xff\xff\xff\xff\x0f" + payload[at + 1 :]
            events.write_bytes(whole[:16] + b"".join(format_reader.frame(*f) for f in changed))
            done = command("diff", path, path, "--all", preexec_fn=capped)
            assert done.returncode in (0, 1, 2)
            assert "out of memory" not in done.stderr


def test_a_comparisons_memory_does_not_grow_by_more_than_an_index():
    # A child's peak starts at the size of its parent, and this process is large.
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )

    def peak(calls):
        for name in ("output", "nudged"):
            words = [BUILD / "benchmarks" / "calls", calls, name]
            command("run", "-o", name, "--overwrite", "--", *words)
        words = [sys.executable, "-c", parent, COMMAND, "diff", "output", "nudged"]
        lines = subprocess.check_output(words, text=True).splitlines()
        assert lines[0].startswith(f"equivalent  {calls:,} fields")
        return int(lines[-1]) * 1024

    # The peak varies by a few huge pages from run to run.
    assert peak(300_000) < peak(10) + 300 * 300_000 + 8 * 2**20


def test_events_that_change_after_the_trace_was_opened_are_not_believed(trace):
    path = trace([("s", {}, {"x": [1.5]}, {"step": step}) for step in range(2000)])
    opened = ss.open(path)
    (events,) = path.glob("*.events")
    with events.open("r+b") as file:
        file.seek(events.stat().st_size // 2)
        file.write(bytes(range(256)) * 8)
    with pytest.raises(ss.Error, match="has changed"):
        [call.meta for call in opened.calls]
