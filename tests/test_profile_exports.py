import csv
import itertools
import subprocess
import xml.etree.ElementTree as ET
from decimal import Decimal
from json import loads
from pathlib import Path

import pytest
from helpers import COMMAND, command

import stagescope as ss

ODD = '=a;"b",<c> & \x1b'


@pytest.fixture
def path(trace, clock):
    def program():
        with ss.stage("frame", step=7):
            clock.stage(ODD, 2, "upload", bytes=64)
            first, second = ss.stage("first").__enter__(), ss.stage("second").__enter__()
            for overlapping in (first, second):
                clock.tick(1)
                overlapping.end()
            ss.add_time("kernel", 0.003)
            clock.tick(4)

    return trace(program, level="time")


def test_the_timeline_follows_chromes_format(path):
    assert command("profile", path, "--chrome", "t.json").returncode == 0
    events = loads(Path("t.json").read_text(), parse_float=Decimal)["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert [(span["name"], span["ts"], span["dur"]) for span in spans] == [
        ("frame", 0, 8000),
        (ODD, 0, 2000),
        ("first", 2000, 1000),
        ("second", 2000, 2000),
        ("kernel", 4000, 3000),
    ]
    assert (spans[0]["args"]["step"], spans[1]["cat"], spans[1]["args"]["bytes"]) == (
        7,
        "upload",
        64,
    )
    named = {(e["pid"], e["tid"]) for e in events if e["name"] == "thread_name" and e["ph"] == "M"}
    assert named == {(span["pid"], span["tid"]) for span in spans}
    for outer, inner in itertools.combinations(spans, 2):
        end = outer["ts"] + outer["dur"]
        assert outer["tid"] != inner["tid"] or not inner["ts"] < end < inner["ts"] + inner["dur"]


def test_folded_stacks_and_csv(path):
    assert command("profile", path, "--folded", "f", "--csv", "c").returncode == 0
    stacks = dict(line.rsplit(" ", 1) for line in Path("f").read_text().splitlines())
    assert stacks["frame;first;second"] == "2000000"
    assert [len(stack.split(";")) for stack in stacks] == [1, 2, 2, 3, 2]
    command("profile", path, "--flat", "--csv", "c")
    with Path("c").open() as file:
        rows = {row["stage"]: row for row in csv.DictReader(file)}
    row = rows["'" + ODD.replace("\x1b", "\\x1b")]
    assert (float(row["inclusive_s"]), row["kind"], row["thread"]) == (0.002, "upload", "")


def test_ctest_reads_the_measurements(path):
    Path("CTestTestfile.cmake").write_text(
        f'add_test(speed "{COMMAND}" profile "{path}" --ctest)\n'
    )
    Path("DartConfiguration.tcl").write_text(f"BuildDirectory: {Path.cwd()}\n")
    subprocess.run(["ctest", "-T", "Test"], check=True, capture_output=True)
    (report,) = Path("Testing").glob("*/Test.xml")
    values = {m.get("name"): m.findtext("Value") for m in ET.parse(report).iter("NamedMeasurement")}
    assert float(values["frame"]) == 0.008
    assert float(values["frame/kernel"]) == 0.003
    assert sum(name.startswith("frame") for name in values) == 5
