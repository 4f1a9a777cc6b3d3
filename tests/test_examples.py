"""Runs the worked examples, and holds what they print against the page."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from debugging import needs_gdb
from helpers import COMMAND, ROOT

SECTIONS = (ROOT / "docs" / "examples.md").read_text().split("\n## ")[1:]
END = "end of the command"


def steady(line):
    """Without the times and the real numbers, whose last digits are the machine's."""
    line = re.sub(r"[\d.]+( [num]?s\b|%)|[\d.]+x (faster|slower).*", "#", line)
    return " ".join(re.sub(r"\d+\.\d+e[-+]\d+|(?<=\.\d{5})\d+", "#", line).split())


def assert_shown(shown, printed):
    rest = iter(map(steady, printed.splitlines()))
    for line in shown.splitlines():
        assert line.strip() == "..." or steady(line) in rest, f"{line}\nis not in\n{printed}"


def shell(script, python):
    path = f"{Path(python).parent}:{COMMAND.parent}:{os.environ['PATH']}"
    words, variables = ["bash", "-c", script], os.environ | {"PATH": path}
    done = subprocess.run(
        words, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return done.stdout, done.stderr


@needs_gdb
@pytest.mark.parametrize("section", SECTIONS, ids=[text.split("\n")[0] for text in SECTIONS])
def test_a_worked_example(section, request, tmp_path, monkeypatch):
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", section, re.S | re.M))
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", blocks, flags=re.M)[1:]]
    python = sys.executable
    if "torch" in section and not importlib.util.find_spec("torch"):
        python = request.getfixturevalue("with_torch")([python])[0]
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    printed, errors = shell("".join(f'{line}\necho "{END} $?"\n' for line, _ in steps), python)
    results = re.findall(rf"(.*?){END} (\d+)\n", printed, re.S)
    for (line, shown), (output, status) in zip(steps, results, strict=True):
        has_finding = re.match(r"wrong|NaN|stopped at an invalid", shown)
        assert int(status) == bool(has_finding), f"{line}\n{errors}"
        assert_shown(shown, output)


def test_the_demo_prints_what_the_readme_shows(tmp_path):
    shown = re.search(r"^wrong  .*?(?=^```)", (ROOT / "README.md").read_text(), re.S | re.M)[0]
    assert_shown(shown, shell(f"{ROOT}/examples/unmarked/demo {tmp_path}/work", sys.executable)[0])


def test_every_link_of_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in anchors, f"{page.name}: {name}#{anchor}"
