"""Any name survives every command and export, and cannot drive the terminal."""

import csv
import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import COMMAND, Marked, python, strict_json, write_trace

import stagescope as ss

NAMES = [
    "a b'c\"$(touch x)`touch x`",
    "../up/and;down",
    "x#1@y=[2],\\*",
    "\x1b[2J\x1b]0;title\x07\r\n\t\x9b\x7f",
    "温度 θ حرارة \u202e🌡",
    "=1+1</script><b>&amp;]]>",
]
DRIVES_A_TERMINAL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]")


def printed(*words, statuses=(0, 1)):
    """Read as bytes, since text mode would turn a carriage return into a new line."""
    done = subprocess.run([COMMAND, *map(str, words)], capture_output=True, timeout=120)
    text = (done.stdout + done.stderr).decode()
    assert done.returncode in statuses, text
    assert not DRIVES_A_TERMINAL.search(text), text
    return done.stdout.decode()


def literal(name):
    return re.sub(r"([\\#@,=*\[])", r"\\\1", name)


@pytest.fixture(params=NAMES, ids=range(len(NAMES)))
def name(request):
    name = request.param
    for path, value in (("a", 2.0), ("b", np.nan)):
        u = Marked([1.0, value], axes=[name])
        calls = [(name, {"x": [1.0]}, {name: u}, {name: name}), ("next", {name: u}, {"y": u})]
        write_trace(path, calls)
    return name


def test_reports(name):
    call = field = literal(name)
    for words in (
        ["diff", "a", "b", "--all"],
        ["diff", "a", "b", "--suggest-map"],
        ["nan", "b"],
        ["lineage", "b", call, field, "--forward"],
        ["profile", "b", "--vs", "a"],
        ["show", "b"],
        ["show", "b", call],
        ["show", "b", call, field],
        ["verify", "b"],
    ):
        printed(*words)
    for words in (["show", "b", "other"], ["show", "b", call, "other"], ["show", name], [name]):
        printed(*words, statuses=[2])


def test_json(name):
    first = strict_json(printed("diff", "a", "b", "--json"))["first"]
    (origin,) = strict_json(printed("nan", "b", "--json"))["origins"]
    start = strict_json(printed("lineage", "b", first["selector"], literal(name), "--json"))
    for place in (first, origin, start["fields"][0]):
        assert (place["stage"], place["field"], place["meta"]) == (name, name, {name: name})
    assert name in [
        row["stage"] for row in strict_json(printed("profile", "b", "--json"))["stages"]
    ]


def test_exports(name):
    printed("diff", "a", "b", "--junit", "junit", "--html", "html")
    printed("profile", "b", "--csv", "csv", "--chrome", "chrome", "--folded", "folded")
    assert len(ElementTree.parse("junit").findall(".//failure")) == 1
    assert Path("html").read_text().count("</script>") == 2
    with open("csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert [len(row) for row in rows] == [len(header)] * 2
    assert not any(cell.startswith("=") for row in rows for cell in row)
    events = json.loads(Path("chrome").read_text())["traceEvents"]
    assert name.rpartition("/")[2] in [event["name"].rpartition("/")[2] for event in events]
    assert all(re.fullmatch(r".+ \d+", line) for line in Path("folded").read_text().splitlines())
    for export in ("junit", "csv", "chrome", "folded"):
        assert not DRIVES_A_TERMINAL.search(Path(export).read_bytes().decode().replace("\r\n", ""))


@pytest.mark.parametrize("target", ["c", "c.npz", "c.safetensors", "c.nc", "archive:c"])
def test_a_name_comes_back_from_each_format(name, target):
    Path("out").mkdir()
    printed("convert", "a", f"out/{target}", statuses=[0])
    assert sorted(path.name for path in Path().iterdir()) == ["a", "b", "out"]
    first = ss.open(f"out/{target}").calls[0]
    assert (first.stage, first.outputs[name].tolist()) == (name, [1, 2])
    printed("diff", "a", f"out/{target}", statuses=[0])


def test_commands_that_run_a_program(name):
    source = f"""
        with ss.stage({name!r}, **{{{name!r}: {name!r}}}) as s:
            s.input("x", [1.0])
            s.output({name!r}, [1.0, float(sys.argv[1])])
    """
    program = python(source)
    printed("run", "-o", "c", "--against", "a", "--", *program, 3, name, statuses=[1])
    printed("run", "-o", "d", "--stop-on", "nan", "--", *program, "nan", statuses=[1])
    printed("run", "-o", "e", "--stop-after", literal(name), "--", *program, 2, statuses=[0])
    printed("sweep", "n=1", "--repeats", 1, "--svg", "svg", "--", *program, "{n}", statuses=[0])
    assert ElementTree.parse("svg").getroot().tag.endswith("svg")
    printed("show", "c", statuses=[0])
    printed("diff", "a", "c")
