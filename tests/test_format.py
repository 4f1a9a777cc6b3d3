"""The trace format, and what becomes of traces that are malformed or not ours."""

import shutil
import struct
from pathlib import Path

import format_reader
import numpy as np
import pytest
from helpers import command, noise, only_file, single, strict_json

import stagescope as ss


@pytest.mark.parametrize("compress", [False, True])
def test_the_specification_is_enough_to_read_a_trace(trace, compress):
    big = np.asfortranarray(noise(200, 150).round(1))
    meta = {"step": -3, "dt": 0.1, "scheme": "é", "last": True}
    path = trace(
        [("a/b", {"big": big}, {"n": np.int16(5), "none": np.zeros((0, 2))}, meta)] * 2,
        compress=compress,
    )
    _, (stage, number, read_meta, inputs, outputs) = format_reader.read_calls(
        only_file(path, ".events")
    )
    assert (stage, number, read_meta, outputs["n"], outputs["none"].shape) == (
        "a/b",
        1,
        meta,
        5,
        (0, 2),
    )
    assert np.array_equal(inputs["big"], big)


def test_unknown_events_and_trailing_bytes_are_skipped(trace):
    path, copy = trace(single(noise(5))), trace(single(noise(5)))
    events = only_file(path, ".events")
    old = events.read_bytes()
    frames = [
        format_reader.frame(kind, payload + b"new") for kind, payload in format_reader.frames(old)
    ]
    frames.insert(3, format_reader.frame(700, b"from a later release"))
    events.write_bytes(old[:16] + b"".join(frames))
    assert ss.diff(copy, path).verdict == "identical"
    assert command("verify", path).returncode == 0


def test_the_specification_is_enough_to_read_batches(trace, clock):
    def program():
        with ss.stage("outer", step=-3, scheme="é" * 100):
            clock.stage("send", 2, "upload", bytes=300)
            early, late = ss.stage("early").__enter__(), ss.stage("late").__enter__()
            early.end()
            clock.tick(1)
            late.end()
            ss.add_time("kernel", 5e-9)

    assert format_reader.read_batches(only_file(trace(program, level="time"), ".events")) == [
        ("outer", None, {"step": -3, "scheme": "é" * 100}, 0, 3_000_000, None),
        ("outer/send", "outer", {}, 0, 2_000_000, [2, 300, 0, 0]),
        ("outer/early", "outer", {}, 2_000_000, 2_000_000, None),
        ("outer/early/late", "outer/early", {}, 2_000_000, 3_000_000, None),
        ("outer/kernel", "outer", {}, 3_000_000, 3_000_000, [0, 0, 0, 0, 5]),
    ]


def test_any_bytes_in_a_batch_are_read_or_refused(trace):
    path = trace([("a", {}, {}), ("b", {}, {})], level="time")
    events = only_file(path, ".events")
    whole = events.read_bytes()
    generator = np.random.default_rng(0)
    statuses = set()
    for _ in range(150):
        records = bytes(generator.choice([0, 0, 1, 4, 5, 2, 14, 22, 129], 6).tolist())
        frames = (
            format_reader.frame(kind, bytes([0, 6]) + records if kind == 12 else payload)
            for kind, payload in format_reader.frames(whole)
        )
        events.write_bytes(whole[:16] + b"".join(frames))
        statuses.add(command("profile", path).returncode)
    assert statuses == {0, 2}


def make_newer(path):
    with only_file(path, ".events").open("r+b") as events:
        events.seek(8)
        events.write(struct.pack("<II", 2, ~2 & 0xFFFFFFFF))


def make_foreign(path):
    shutil.rmtree(path)
    path.write_text("no table\n")


def add_another_run(path):
    shutil.copy(only_file(path, ".events"), path / "0123456789ab-r0-p0.events")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "does not exist"),
        (make_foreign, "is not a trace"),
        (lambda path: [file.unlink() for file in path.iterdir()], "it is empty"),
        (make_newer, "Upgrade Stagescope"),
        (add_another_run, "two runs"),
    ],
)
def test_what_is_not_a_readable_trace_is_named(trace, spoil, message):
    good, bad = trace(single([1.0])), trace(single([1.0]))
    spoil(bad)
    for arguments in (
        ["diff", good, bad],
        ["diff", bad, good, "--json"],
        ["show", bad],
        ["verify", bad],
    ):
        done = command(*arguments)
        assert done.returncode == 2
        assert message in done.stderr
        assert str(bad) in done.stderr
    assert message in strict_json(command("diff", bad, good, "--json").stdout)["error"]
    with pytest.raises(ss.Error, match=message):
        ss.open(bad)


@pytest.mark.parametrize("suffix", [".events", ".data"])
def test_a_lost_file_is_noticed(trace, suffix):
    path = trace(single([1.0]))
    only_file(path, suffix).unlink()
    done = command("verify", path)
    assert (done.returncode, f"{suffix}' is missing" in done.stdout) == (1, True)
    assert command("diff", path, path).returncode == 2


def test_a_trace_can_be_moved(trace):
    shutil.move(trace(single([4.0])), "elsewhere")
    assert ss.open(Path("elsewhere")).calls[0].outputs["x"] == 4
