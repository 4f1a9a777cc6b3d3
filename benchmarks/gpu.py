"""Prints the table of scripts/gpu-check, from pytest's JUnit file and two benchmarks."""

import json
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from pathlib import Path

import stagescope as ss

COMMAND = (Path(ss.__file__).parent / "bin" / "stagescope").resolve()
PROGRAMS = COMMAND.parent.parent / "benchmarks"
TARGET_SHARE = 0.8
SUBJECTS = {
    "test_device_checks": "planted faults blamed",
    "test_device_timing": "timing and capture",
    "test_device_arrays": "device arrays",
    "test_device_summary": "device summary equals the host's",
    "test_device_python": "PyTorch and CuPy",
    "test_examples_on_devices": "examples",
}

Row = tuple[str, str, str]


def stagescope(*words: object) -> str:
    return subprocess.check_output([COMMAND, *map(str, words)], text=True)


def run(trace: Path, level: str, program: str, *words: object) -> str:
    options = ("-o", trace, "--overwrite", "--level", level)
    return stagescope("run", *options, "--", PROGRAMS / program, *words)


def tests(junit: Path) -> Iterator[Row]:
    cases = list(ET.parse(junit).iter("testcase"))
    for module, subject in SUBJECTS.items():
        own = [case for case in cases if case.attrib["classname"].endswith(module)]
        skipped = sum(case.find("skipped") is not None for case in own)
        failed = sum(any(part.tag in ("failure", "error") for part in case) for case in own)
        result = f"{len(own) - skipped - failed} of {len(own)} tests"
        for case in own:
            result += "".join(f", {p.get('value')} {p.get('name')}" for p in case.iter("property"))
        yield subject, result, "FAILED" if failed or not own else "skipped" if skipped else "ok"


def event_times(trace: Path) -> Iterator[Row]:
    run(trace, "time", "device_events")
    for row in json.loads(stagescope("profile", trace, "--json"))["stages"]:
        known, measured = int(row["stage"]), 1e6 * row["median_s"]
        is_close = abs(measured - known) <= 20 + 0.01 * known
        result = f"{measured:,.1f} us by events"
        yield f"a kernel of {known:,} us", result, "ok" if is_close else "FAILED"


def summary_speed(trace: Path, size: int) -> Iterator[Row]:
    copy, *summaries = map(float, run(trace, "summary", "device_summary", size).split())
    bandwidth = 2 * size / copy  # A copy reads and writes each byte, and a summary only reads it.
    for cell, seconds in zip(("float32", "float64", "float16"), summaries, strict=True):
        share = size / seconds / bandwidth
        result = f"{size / seconds / 1e9:,.0f} GB/s, {share:.0%} of a copy's {bandwidth / 1e9:,.0f}"
        verdict = "ok" if share >= TARGET_SHARE else f"below {TARGET_SHARE:.0%}"
        yield f"summary of {size >> 20:,} MiB of {cell}", result, verdict


def main() -> int:
    device = json.loads(stagescope("devices", "--json"))["devices"][0]
    rows = list(tests(Path(sys.argv[1])))
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch) / "run.trace"
        rows += [*event_times(trace), *summary_speed(trace, 1 << 30)]
        rows.append(next(summary_speed(trace, 1 << 26)))
    print(f"\n{device['name']}, {device['driver']}")
    for subject, result, verdict in rows:
        print(f"  {subject:<34}{result:<38}{verdict}")
    return int(any(verdict == "FAILED" for _, _, verdict in rows))


if __name__ == "__main__":
    sys.exit(main())
