"""Stages on a stream. The only times that are asserted differ by orders of magnitude."""

from pathlib import Path

from devices import FAKE, on_any_cuda, on_opencl
from helpers import command, diff_json, profile_json, python, strict_json

import stagescope as ss

TIME = ("--level", "time")


def rows(profile):
    return {row["stage"]: row for row in profile["stages"]}


def test_a_kernel_is_not_charged_to_the_download_that_waits_for_it(device):
    assert device.run("transfers 100", *TIME).stdout == "ended with 3\n"
    profile = profile_json("t")
    kernel, download = rows(profile)["frame/kernel"], rows(profile)["frame/download"]
    assert kernel["enqueue_s"] < kernel["inclusive_s"] / 3
    assert download["inclusive_s"] < kernel["inclusive_s"] / 3 < download["enqueue_s"]
    assert not device.is_cuda or kernel["min_s"] >= 0.099
    (totals,) = profile["device"]
    assert totals["transfer_share"] < 0.4
    assert totals["kinds"]["upload"]["bytes_per_s"] > 0
    assert (totals["overlap_s"], profile["notes"]) == (0, [])
    assert "on the device" in command("profile", "t").stdout


def test_timing_never_waits_for_the_device(device):
    assert device.run("gated", *TIME).stdout == "ended with 20\n"
    assert rows(profile_json("t"))["add"]["calls"] == 20
    assert profile_json("t")["notes"] == []


def test_streams_overlap_and_each_has_a_track(device):
    device.run("two-queues", *TIME)
    profile = profile_json("t", "--chrome", "timeline.json")
    (totals,) = profile["device"]
    assert (totals["streams"], profile["notes"]) == (2, [])
    assert not device.is_cuda or totals["overlap_s"] > 0.1
    events = strict_json(Path("timeline.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    streams = {tid for tid, name in tracks.items() if ", stream" in name or ", queue" in name}
    on_streams = {(e["name"], e["tid"]) for e in events if e["ph"] == "X" and e["tid"] in streams}
    assert sorted(name for name, _ in on_streams) == ["left", "right"]
    assert len({tid for _, tid in on_streams}) == 2


def test_a_default_stream_is_timed_on_its_own_device_and_not_the_current_one():
    program = python(f"""
        import ctypes, types
        ctypes.CDLL("{FAKE}/libcuda.so.1", ctypes.RTLD_GLOBAL)
        for index in (0, 1):
            with ss.stage(f"on{{index}}") as stage:
                stage.on_stream(types.SimpleNamespace(cuda_stream=0, device_index=index))
    """)
    assert command("run", "-o", "t", *TIME, "--", *program).returncode == 0
    profile_json("t", "--chrome", "timeline.json")
    events = strict_json(Path("timeline.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    on_second = {e["name"] for e in events if e["ph"] == "X" and "Second" in tracks[e["tid"]]}
    assert on_second == {"on1"}


def test_a_launch_in_a_stage_without_a_stream_is_warned_of(device):
    device.run("timed-on-host", *TIME)
    (warning,) = profile_json("t")["notes"]
    assert "launches kernels and is on no stream" in warning


def test_waiting_for_each_launch_is_warned_of(device):
    device.run("transfers", *TIME, "--check-device")
    assert any("--check-device waited" in text for text in profile_json("t")["notes"])


@on_opencl
def test_a_queue_without_profiling_is_warned_of(device):
    done = device.run("transfers", *TIME, env={"WITHOUT_PROFILING": "1"})
    assert "CL_QUEUE_PROFILING_ENABLE" in done.stderr + command("profile", "t").stdout
    assert any("no device time" in text for text in profile_json("t")["notes"])
    device.run("transfers", *TIME, trace="timed")
    done = command("profile", "t", "--vs", "timed", "--max-slowdown", "100000")
    assert (done.returncode, "does not compare" in done.stdout) == (1, True)
    for first, second in (("t", "timed"), ("timed", "t")):
        changes = profile_json(first, "--vs", second)["changes"]
        unlike = [row for row in changes if row["change"] == "unlike-clocks"]
        assert {row["speed_up"] for row in unlike} == {None}
    assert "unlike-clocks" not in str(profile_json("timed", "--vs", "timed")["changes"])


@on_any_cuda
def test_a_capture_is_never_broken_and_what_it_hides_is_told(device):
    for trace, options in {"t": (), "u": TIME, "v": ("--check-device",)}.items():
        done = device.run("captured", *options, trace=trace)
        assert (done.returncode, done.stdout) == (0, "ended with 3\n")
        assert "was captured into a graph" in profile_json(trace)["notes"][0]
    assert [call.outputs["x"][0] for call in ss.open("t").calls[1:]] == [1, 2, 3]
    assert diff_json("t", "t")["verdict"] == "incomplete"
    device.run("captured", "--stage", "!captured", trace="w")
    assert diff_json("w", "w")["verdict"] == "identical"


@on_any_cuda
def test_a_reset_of_the_device_loses_no_field(device):
    done = device.run("reset")
    assert done.returncode == 0, done.stderr
    assert [call.outputs["x"][-1] for call in ss.open("t").calls] == [1, 1]
    assert device.run("reset", *TIME, trace="u").returncode == 0
