"""Planted failures on a device, and what each is blamed on."""

import os
import re
import subprocess

import pytest
from devices import FAKE, SCENARIOS, listed, nvcc, on_any_cuda, on_opencl, place, require
from helpers import command, diff_json, strict_json

ABORTED = 134


def row(report, name):
    return re.search(rf"^  {name}  +(.*)", report, re.MULTILINE)[1]


def test_a_failed_call_is_named_with_its_place_and_the_open_stages(device):
    done = device.run("failing-call")
    assert done.returncode == ABORTED
    name = "cudaErrorInvalidValue" if device.is_cuda else "CL_INVALID_COMMAND_QUEUE"
    for report in (done.stderr, command("show", "t").stdout):
        assert f"{name}: a call has failed" in report
        assert row(report, "call") in ("cudaFree(&not_on_device)", "clFinish(nullptr)")
        assert row(report, "at").endswith(f"{place('failing call')} in FailingCall")
        assert "'solve#0'" in report
        assert "'solve/clean_up#0'" in report


def test_checks_work_when_nothing_is_recorded(device):
    environment = {**os.environ, "STAGESCOPE_ON_FAILURE": "continue"}
    done = subprocess.run(
        [device.program, "failing-call"], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "passed 0\nended with 0\n")
    assert place("failing call") in done.stderr


@pytest.mark.parametrize("options", [[], ["--check-device"]])
def test_a_bad_configuration_shows_the_limit_that_it_passes(device, options):
    report = device.run("too-many-threads", *options).stderr
    assert "this launch has a bad configuration" in report
    limit = 1024 if device.is_cuda else require("opencl")["max_block"][0]
    assert row(report, "cause").endswith(f"x = 16384 is over the device's limit of {limit}")
    assert place("too many threads") in row(report, "launch")
    assert "count = 256" in row(report, "arguments")
    assert row(report, "arguments").endswith("1.5")
    assert row(report, "open stages") == "'blur#0' with is_padded = true, radius = 4"
    assert re.match(r"1\. .*divide.*256, 0\.5\)", row(report, "last launches"))


@on_opencl
def test_common_mistakes_with_opencl_are_explained(device):
    report = device.run("mistakes").stderr
    causes = re.findall(r"^  cause  +(.*)", report, re.MULTILINE)
    expected = ["takes more arguments", "takes fewer arguments", "at least 1", "as many or none"]
    assert all(words in cause for words, cause in zip(expected, causes, strict=True))
    assert "CL_PROGRAM_BUILD_LOG" in row(report, "next")


@on_any_cuda
def test_too_much_shared_memory(device):
    report = device.run("too-much-shared-memory").stderr
    assert row(report, "cause").startswith("shared memory of 1048576 bytes is over")
    assert row(report, "open stages") == "'blur#0' with block = (8, 4, 2)"


def test_a_fault_is_blamed_on_its_kernel_and_not_on_the_next(device):
    done = device.run("fault", "--check-device")
    assert done.returncode > 128
    is_killed = done.returncode != ABORTED  # As by a fault on a device that is the CPU.
    for report in (done.stderr, command("show", "t").stdout):
        assert ("died while this" if is_killed else "this kernel failed as it ran") in report
        assert place("fault") in row(report, "launch")
        assert "memory = null" in row(report, "arguments")


def test_an_unchecked_fault_is_not_blamed_on_the_next_launch(device):
    report = device.run("unchecked-fault", "--check-device").stderr
    assert "earlier work that was not checked" in report
    assert place("last sound launch") in row(report, "it came after")
    assert place("after the unchecked fault") in row(report, "noticed at")
    assert row(report, "noticed at").endswith("which is not to blame")


@on_any_cuda
@pytest.mark.parametrize("options", [[], ["--check-device"]])
def test_an_unchecked_bad_launch_is_not_blamed_on_the_next(device, options):
    report = device.run("unchecked-configuration", *options).stderr
    assert "an earlier call or launch has failed, and was not checked" in report
    assert place("after the unchecked configuration") in row(report, "noticed at")


@on_any_cuda
def test_without_waiting_a_fault_is_blamed_on_no_one_launch(device):
    report = device.run("fault").stderr
    assert "earlier work on the device has failed" in report
    assert place("fault") in report
    assert "--check-device" in row(report, "next")


@on_any_cuda
def test_a_sticky_error_is_blamed_once(device):
    done = device.run("fault", "--check-device", "--on-failure", "continue")
    assert (done.returncode, done.stdout) == (1, "ended with 0\n")
    first, *later = re.findall(r"^stagescope: \w+: (.*)", done.stderr, re.M)
    assert first == "this kernel failed as it ran"
    assert set(later) <= {"the device has failed already, as reported above"}


def test_a_failure_can_throw_and_the_run_is_never_called_sound(device):
    done = device.run("throws")
    assert done.returncode == 1
    assert "this launch has a bad configuration" in done.stdout.partition("caught")[2]
    assert done.stdout.endswith("ended with 0\n")
    assert diff_json("t", "t")["verdict"] == "incomplete"
    assert device.run("throws", "--on-failure", "abort", trace="u").returncode == ABORTED


def test_a_sound_program_raises_no_alarm(device):
    done = device.run("chain", "--check-device")
    assert (done.returncode, done.stderr) == (0, "")


def test_the_state_on_demand(device):
    done = device.run("on-demand")
    assert done.returncode == 0
    assert row(done.stderr, "open stages") == "'blur#0' with radius = 4"
    assert "(64" in row(done.stderr, "with")
    assert "radius = 4" in command("show", "t", "blur").stdout


@on_any_cuda
def test_the_statuses_of_cufft_and_cublas(device):
    report = device.run("library-statuses", "--on-failure", "continue").stderr
    assert "CUFFT_INVALID_PLAN: a call has failed" in report
    assert "CUBLAS_STATUS_INVALID_VALUE: a call has failed" in report


def test_without_a_gpu_a_program_of_nvcc_says_so():
    if any(device["api"] == "cuda" for device in listed()):
        pytest.skip("there is a GPU")
    program = nvcc(SCENARIOS, "./scenarios", "--default-stream=per-thread")
    done = subprocess.run([program, "chain"], capture_output=True, text=True)
    assert "there is no GPU that this program can use" in done.stderr


def test_devices_are_listed_with_their_limits():
    require("opencl")
    faked = {"LD_LIBRARY_PATH": str(FAKE)}
    cuda, *others = strict_json(command("devices", "--json", env=faked).stdout)["devices"]
    assert (cuda["name"], cuda["max_block"]) == ("Fake GPU", [1024, 1024, 64])
    assert {device["api"] for device in others} == {"opencl"}
    assert re.search(r"max threads per block +1,024", command("devices", env=faked).stdout)
