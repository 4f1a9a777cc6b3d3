"""`debug --vscode`."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from debugging import line_of, needs_gdb
from helpers import command

pytestmark = needs_gdb
LAUNCH = Path(".vscode/launch.json")


def add(*options, program="true"):
    return command("debug", "--vscode", *options, "--", program)


def given(content):
    LAUNCH.parent.mkdir()
    LAUNCH.write_bytes(content)


def test_the_configuration_stops_gdb_when_driven_as_an_ide_does(build):
    assert add("--at", "solve#1", program=build("debugged/plain.c", "-g")).returncode == 0
    (entry,) = json.loads(LAUNCH.read_text())["configurations"]
    words = [entry["miDebuggerPath"], "-nx", "--interpreter=mi", entry["program"]]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as gdb:
        print(
            *(c["text"] for c in entry["setupCommands"]),
            "-exec-run",
            sep="\n",
            file=gdb.stdin,
            flush=True,
        )
        stop = next(line for line in gdb.stdout if line.startswith("*stopped"))
        gdb.communicate("-gdb-exit\n")
    place = "plain.c:" + re.search(r'func="main".*line="(\d+)"', stop)[1]
    assert place in [line_of("plain.c", comment) for comment in ("entry", "after the entry")]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"// nothing yet",
        b"{}",
        b'{"version": "0.2.0", "compounds": [{"configurations": ["a"]}]}',
        b'{"configurations": [ /* none ] */ ], }',
        b'\xef\xbb\xbf{\r\n// "configurations": [\r\n"configurations": [{"name": "a // \\" b",},]}',
    ],
)
def test_every_byte_that_was_there_stays(content):
    given(content)
    assert add("--at", "flux").returncode == 0
    once = LAUNCH.read_bytes()
    rest = iter(once)
    assert all(byte in rest for byte in content)
    assert (b"\r\n" in content) == (once.count(b"\n") == once.count(b"\r\n"))
    add("--at", "flux")
    assert LAUNCH.read_bytes() == once
    assert "'Stagescope: flux (2)'" in add("--at", "flux", "--exit").stdout


@pytest.mark.parametrize(
    "content",
    [b'{"configurations": [', b"[]", b'{"configurations": 1}', b"[" * 10**5, "{}".encode("utf-16")],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_is_left_alone(content):
    given(content)
    done = add()
    assert (done.returncode, LAUNCH.read_bytes()) == (2, content)
    assert "launch.json' was left as it is" in done.stderr
