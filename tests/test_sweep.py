import csv
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from helpers import command, python


@pytest.fixture(scope="module")
def model(build):
    return build("modelled.cpp")


def rows(path="out.csv"):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def test_times_speed_ups_transfers_and_the_crossover(model):
    options = ["--repeats", 2, "--csv", "out.csv", "--svg", "out.svg", "--ctest"]
    done = command(
        "sweep", "n=8,16,...,256", "on=cpu,gpu<&", *options, "--", model, "{n}", "{on}", "runs"
    )
    assert done.returncode == 0
    sizes = 8 * 2 ** np.arange(6)
    cpu, gpu = sizes * 1e-3, 0.04 + sizes * 2e-4
    totals = [row for row in rows() if row["stage"] == "" and row["variant"] != "cpu"]
    for key, expected in {
        "median_s": gpu,
        "speed_up": cpu / gpu,
        "transfer_share": 0.04 / gpu,
    }.items():
        assert [float(row[key]) for row in totals] == pytest.approx(expected)
    assert {row["runs"] for row in rows()} == {"2"}
    # The two lines meet at 50.
    met = re.search(r"gpu<& overtakes cpu at about n=(.*), between 32 and 64", done.stdout)
    assert float(met[1]) == pytest.approx(50, rel=0.02)
    assert done.stdout.count("<CTestMeasurement ") == 12
    assert Path("runs").read_text().split()[:6] == ["cpu", "gpu<&"] * 3
    plot = ET.parse("out.svg")
    assert [len(line.get("points").split()) for line in plot.findall("{*}polyline")] == [6] * 6
    assert "gpu<&" in [text.text for text in plot.findall("{*}text")]
    assert not list(Path().glob(".stagescope-*"))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("10,20,...,50", "10 20 30 40 50"),
        ("10,20,...,80", "10 20 40 80"),
        ("10,20,30,...,40", "10 20 30 40"),
        ("0.1,0.2,...,0.5", "0.1 0.2 0.3 0.4 0.5"),
        ("9,1,4", "1 4 9"),
    ],
)
def test_values(model, values, expected):
    once = ["--warmup", 0, "--repeats", 1, "--csv", "out.csv"]
    assert command("sweep", f"n={values}", *once, "--", model, "{n}", "cpu").returncode == 0
    assert [row["n"] for row in rows() if row["stage"] == ""] == expected.split()


def test_a_value_stays_text_in_a_shell_command(model):
    variant = f"own={model} {{n}} {{word}} runs"
    done = command("sweep", "n=1", "word=$(touch${IFS}x);{n}", "--variant", variant, "--repeats", 1)
    assert done.returncode == 0
    assert Path("runs").read_text().split() == ["$(touch${IFS}x);{n}"] * 2


def test_stages_that_run_side_by_side_count_once():
    script = python(f"""
        import threading
        sys.path.append({str(Path(__file__).parent)!r})
        from clock import Clock
        clock = Clock()
        stages = [ss.stage("work") for _ in range(int(sys.argv[1]))]
        for stage in stages:
            thread = threading.Thread(target=stage.__enter__)
            thread.start(), thread.join()
        clock.tick(20)
        for stage in stages:
            stage.end()
        clock.remove()
    """)
    command(
        "sweep", "n=1,4", "--warmup", 0, "--repeats", 1, "--csv", "out.csv", "--", *script, "{n}"
    )
    assert [float(row["median_s"]) for row in rows()] == [0.02, 0.02, 0.02, 0.08]


def test_a_failure_keeps_what_was_measured(model):
    done = command("sweep", "n=1,5000", "--csv", "out.csv", "--", model, "{n}", "cpu")
    assert done.returncode == 2
    assert "5000 cpu`, which exited with status 3\n  | too large" in done.stderr
    assert {row["n"] for row in rows()} == {"1"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("n=8,16,...,100 -- true {n}", "whose factor or step"),
        ("n=1,10,...,500 -- true {n}", "whose factor or step"),
        ("n=a,b -- true {n}", "no number"),
        ("n=1,2 -- true", "does not use 'n'"),
        ("n=1,2", "needs either a program"),
        ("8,16 -- true", "NAME=VALUES"),
        ("n=1 --svg absent/p.svg -- true {n}", "absent/p.svg"),
        ("n=1 -- true {n}", "nothing was recorded"),
    ],
)
def test_bad_input(arguments, words):
    done = command("sweep", *arguments.split())
    assert done.returncode == 2
    assert words in done.stderr
