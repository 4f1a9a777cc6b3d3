"""Every way in gives the same verdict, and no damage to a trace hides a bug."""

import contextlib
import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from helpers import call, command, diff_json, noise, nudged, python, strict_json, wait_until
from viewing import viewer

import stagescope as ss

STAGES = ("a", "b", "c")
STEPS = 4
FAULTS = ("none", "noise", "scale", "cell", "nan", "between", "dropped", "short", "raises")

# The program, as text, so that it can run here and as a script.
MODEL = """
def model(seed, fault, at, counts_steps):
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 2, rng.integers(2, 30, rng.integers(1, 3))).astype(rng.choice(["f4", "f8"]))
    for number, (step, name) in enumerate((step, name) for step in range(4) for name in "abc"):
        now = fault if number == at else ""
        if now == "short":
            return
        if now == "between":
            x = x + 0.25
        try:
            with ss.stage(name, **({"step": step} if counts_steps else {})) as s:
                s.input("x", x)
                if now == "raises":
                    raise KeyError
                x = np.sqrt(x) + np.linspace(0.1, 0.9, x.size, dtype=x.dtype).reshape(x.shape)
                if fault not in ("none", "short", "raises", "dropped"):
                    x = np.nextafter(x, rng.choice([0, 9], x.shape).astype(x.dtype))
                if now in ("scale", "cell", "nan"):
                    x.flat[: None if now == "scale" else 1] *= np.nan if now == "nan" else 1.5
                if now != "dropped":
                    s.output("x", x)
        except KeyError:
            return
"""
exec(MODEL)


def first_of(result):
    first = result["first"] or {}
    return result["verdict"], *(first.get(key) for key in ("selector", "side", "field"))


def headline(report):
    """The line with the verdict and the first finding, without the place in the source."""
    lines = report.splitlines()
    starts = [k for k, line in enumerate(lines) if "stagescope: compared with" in line]
    return lines[starts[0] + 1 if starts else 0].split("  program.py")[0].split("  <string>")[0]


@pytest.mark.parametrize("seed", range(2 * len(FAULTS)))
def test_every_entry_point_gives_the_same_verdict_and_first_finding(seed, capfd):
    rng = random.Random(seed)
    fault, at, counts_steps = FAULTS[seed % len(FAULTS)], rng.randrange(1, 12), rng.random() < 0.5
    script = python(MODEL + "model(*eval(sys.argv[1]))")
    good, bad = ((seed, each, at, counts_steps) for each in ("none", fault))
    command("run", "-o", "reference", "--", *script, good)
    command("run", "-o", "port", "--", *script, bad)
    expected = diff_json("reference", "port")
    passes = fault in ("none", "noise")
    assert (expected["verdict"] in ("identical", "equivalent")) == passes
    if fault in ("scale", "cell", "nan", "between"):
        assert expected["first"]["selector"] == f"{STAGES[at % 3]}#{at // 3}"
    line = headline(command("diff", "reference", "port").stdout)
    assert headline(str(ss.diff("reference", "port"))) == line

    level = rng.choice(["summary", "full"])
    words = ["-o", "live", "--level", level, "--against", "reference", "--", *script, bad]
    done = command("run", *rng.choice([[], ["--keep-going"]]), *words)
    assert (done.returncode, headline(done.stderr)) == (1 - passes, line)
    assert first_of(diff_json("reference", "live")) == first_of(expected)

    variables = {"TRACE": "alone", "AGAINST": "reference", "LEVEL": "summary", "KEEP_GOING": "1"}
    env = {**os.environ, **{f"STAGESCOPE_{name}": value for name, value in variables.items()}}
    done = subprocess.run([*script, str(bad)], env=env, capture_output=True, text=True)
    assert (done.returncode, headline(done.stderr)) == (1 - passes, line)

    raises = contextlib.nullcontext() if passes else pytest.raises(ss.Error)
    with raises, ss.record("own", against="reference", keep_going=True, level=level):
        model(*bad)  # noqa: F821
    assert headline(capfd.readouterr().err) == line

    # With measured noise, what two traces only suspect is proved.
    port = shlex.join([*script, str(bad)])
    done = command("check", "--reference", "reference", "--port", port, "--json")
    assert done.returncode == 1 - passes
    assert first_of(strict_json(done.stdout))[1:] == first_of(expected)[1:]

    with viewer("reference", "port") as address:

        def ask(route):
            with urllib.request.urlopen(f"{address}api/{route}") as answer:
                return json.load(answer)

        wait_until(lambda: "activity" not in ask("state"))
        spans = ask("summary")["report"]["blocks"][0]["text"]
        assert headline("".join(span["text"] for span in spans)) == line


@pytest.mark.parametrize("seed", range(3))
def test_one_call_gets_the_same_verdict_from_diff_assert_close_and_the_plugin(trace, seed):
    rng = np.random.default_rng(seed)
    x = noise(12, 9, seed=seed, dtype=[np.float64, np.float32, np.float16][seed])
    y = 3 * x
    errors = [0, *(10.0 ** rng.uniform(-17, 0, 24))]
    outputs = [(y + error * noise(12, 9, seed=k)).astype(y.dtype) for k, error in enumerate(errors)]
    reference = trace([("s", {"x": x}, {"y": y})])
    verdicts = [bool(ss.diff(reference, trace([("s", {"x": x}, {"y": each})]))) for each in outputs]
    assert set(verdicts) == {True, False}
    for each, passes in zip(outputs, verdicts, strict=True):
        with contextlib.nullcontext() if passes else pytest.raises(AssertionError):
            ss.assert_close(each, y)
    np.save("outputs.npy", outputs)
    Path("test_port.py").write_text(
        "import numpy, pytest\n"
        f"@pytest.mark.parametrize('k', range({len(outputs)}))\n"
        f"@pytest.mark.stagescope({str(reference)!r}, 's')\n"
        "def test_s(x, k): return numpy.load('outputs.npy')[k]\n"
    )
    words = [sys.executable, "-m", "pytest", "-q", "--tb=no", "test_port.py"]
    marks = subprocess.run(words, capture_output=True, text=True).stdout.split()[0]
    assert [mark == "." for mark in marks] == verdicts


def frames(path):
    data = path.read_bytes()
    at, parts = 16, []
    while at < len(data):
        size = 12 + int.from_bytes(data[at : at + 4], "little")
        parts.append(data[at : at + size])
        at += size
    return data[:16], parts


def damage(rng, side):
    """Does one random thing to a trace's files."""
    how = rng.choice(["drop", "reorder", "cut", "cut at an event", "corrupt", "remove"])
    path = next(Path(side).glob(rng.choice(["*.events", "*.data"])))
    size = path.stat().st_size
    if how == "cut":
        os.truncate(path, rng.randrange(size))
    elif how == "corrupt":
        data = bytearray(path.read_bytes())
        data[rng.randrange(size)] ^= 1 << rng.randrange(8)
        path.write_bytes(data)
    elif how == "remove":
        path.unlink()
    else:
        path = next(Path(side).glob("*.events"))
        start, parts = frames(path)
        low, high = sorted(rng.sample(range(1, len(parts) + 1), 2))
        between = parts[low:high]
        rng.shuffle(between)
        rest = {"drop": parts[high:], "reorder": between + parts[high:]}.get(how, [])
        path.write_bytes(b"".join([start, *parts[:low], *rest]))


@pytest.mark.parametrize("seed", range(12))
def test_nothing_but_a_filter_hides_a_bug(seed):
    rng = random.Random(seed)
    at, counts_steps = rng.randrange(12), seed % 2 == 0
    guilty, number = STAGES[at % 3], at // 3
    for name, fault in (("good", "none"), ("bad", rng.choice(["scale", "cell", "nan"]))):
        with ss.record(name):
            model(seed, fault, at, counts_steps)  # noqa: F821
    for _ in range(60):
        for name in ("good", "bad"):
            shutil.rmtree(f"{name}.trace", ignore_errors=True)
            shutil.copytree(name, f"{name}.trace")
        stages, calls = rng.sample(STAGES, 2), rng.sample(range(STEPS), 3)
        options, is_left_out = {}, False
        if rng.random() < 0.3:
            options = rng.choice([{"stage": ",".join(stages)}, {"calls": str(calls)[1:-1]}])
            is_left_out = guilty not in stages if "stage" in options else number not in calls
        if options and rng.random() < 0.5:
            name = rng.choice(["good", "bad"])
            flag, value = options.popitem()
            is_left_out = False  # This comparison did not ask for it.
            done = command("convert", name, f"{name}.trace", "--overwrite", f"--{flag}", value)
            assert done.returncode == 0, done.stderr
        # The same harm to both, as a full disk or a bad copy does, or to one.
        harm = rng.random()
        for name in rng.sample(["good", "bad"], rng.choice([0, 1, 1, 1, 2])):
            damage(random.Random(harm), f"{name}.trace")
        with contextlib.suppress(ss.Error):
            assert is_left_out or not ss.diff("good.trace", "bad.trace", **options)


@pytest.mark.parametrize("reference_is_recorded", [False, True])
@pytest.mark.parametrize("side", ["port", "reference"])
def test_check_pairs_around_a_warm_up_call_as_diff_does(side, reference_is_recorded):
    script = python("""
        def stage(x, bug=0):
            with ss.stage("s") as s:
                s.input("x", x)
                y = np.sin(x) + 1 + bug
                s.output("y", y)
            return y

        if "warm" in sys.argv:
            stage(np.linspace(50, 90, 20))
        x = np.linspace(0, 1, 20)
        for step in range(5):
            x = stage(x, 0.01 * (step == 3 and "bug" in sys.argv))
    """)
    warm = {name: [*script, *["warm"] * (name == side)] for name in ("port", "reference")}
    command("run", "-o", "reference", "--", *warm["reference"])
    reference = "reference" if reference_is_recorded else shlex.join(warm["reference"])
    for bug in ([], ["bug"]):
        command("run", "-o", "port", "--overwrite", "--", *warm["port"], *bug)
        expected = first_of(diff_json("reference", "port", "--common"))
        port = shlex.join(warm["port"] + bug)
        done = command("check", "--reference", reference, "--port", port, "--common", "--json")
        assert (done.returncode, expected[1] is None) == (len(bug), not bug)
        assert first_of(strict_json(done.stdout))[1:] == expected[1:]


@pytest.mark.parametrize("drift", [0, 1e-7])
def test_calls_in_another_order_pair_by_meta_values_that_are_not_whole(drift):
    script = python("""
        for k in range(4)[:: int(sys.argv[1])]:
            with ss.stage("s", frequency=k + 0.5 + float(sys.argv[2])) as s:
                s.input("x", x := np.linspace(1, 2, 9) + k)
                s.output("y", y := np.sin(x))
            with ss.stage("t", k=k) as s:
                s.input("y", y)
                s.output("z", 2 * y)
    """)
    reference, port = [*script, "1", "0"], [*script, "-1", str(drift)]
    command("run", "-o", "reference", "--", *reference)
    flags = ["--keep-going"] * (drift > 0)
    assert command("run", "-o", "t", "--against", "reference", *flags, "--", *port).returncode == 0
    done = command("check", "--reference", shlex.join(reference), "--port", shlex.join(port))
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("level", ["summary", "full"])
def test_the_mapping_in_the_folder_applies_to_every_live_run(trace, level, capfd):
    reference = trace([("old", {}, {"u": noise(9)})])
    port = [("new", {}, {"u": 1.001 * noise(9)})]
    rename = '[[stage]]\nreference = "old"\nrun = "new"\n'
    Path("stagescope.toml").write_text(rename + '[[field]]\nname = "u"\nrtol = 0.01')
    run = trace(port, against=reference, level=level)
    assert "equivalent  1 field in 1 call, within your tolerance" in capfd.readouterr().err
    assert "within your tolerance" in str(ss.diff(reference, run))
    with pytest.raises(ss.Error, match="no stage in common"):
        trace(port, against=reference, map="none", level=level)
    # What was found under one tolerance does not stand under another.
    Path("stagescope.toml").write_text(rename)
    assert not ss.diff(reference, run)


def test_a_copy_is_held_to_its_own_tolerance(trace):
    def program(x):
        call("make", {}, {"loose": x})
        call("use", {"tight": x}, {"n": 1})

    a, b = (trace(lambda x=x: program(x)) for x in (noise(9), 1.0001 * noise(9)))
    loose = '[[field]]\nname = "loose"\nrtol = 1e-2\n'
    Path("stagescope.toml").write_text(loose)
    assert ss.diff(a, b)
    Path("stagescope.toml").write_text(loose + '[[field]]\nname = "tight"\nrtol = 1e-6')
    result = ss.diff(a, b)
    assert (result.verdict, result.first.field) == ("wrong", "tight")


def test_a_part_of_a_field_passes_live_as_it_does_afterwards(trace):
    def program(x):
        call("make", {}, {"x": x})
        call("use", {"part": x[50:].copy()}, {"n": 1})

    x = np.concatenate([1 + noise(50), 1e-9 * noise(50)])
    reference = trace(lambda: program(x))
    off = nudged(x + 1) - 1
    assert ss.diff(reference, trace(lambda: program(off))).verdict == "equivalent"
    trace(lambda: program(off), against=reference, level="summary")


def test_a_live_run_at_summary_keeps_only_the_values_of_its_finding(trace):
    def program(fault):
        return lambda: model(5, fault, 7, True)  # noqa: F821

    reference = trace(program("none"))
    with pytest.raises(ss.Error), ss.record("t", against=reference, level="summary", isolate=True):
        program("cell")()
    first = ss.diff(reference, "t").first
    assert (first.selector, first.cells, any(first.index)) == ("b#2", 1, False)
    with pytest.raises(ss.Error, match="summar"):
        ss.open("t").calls[2].outputs["x"]


def test_python_takes_the_options_that_the_commands_take():
    def flags(name):
        return {
            flag[2:].replace("-", "_") for flag in command("_complete", name, "--").stdout.split()
        }

    def keywords(function):
        return set(function.__signature__.parameters)

    assert flags("run") - keywords(ss.record) == {"help", "nvtx", "kokkos"}
    assert flags("diff") - keywords(ss.diff) == {"help", "json", "junit", "html", "suggest_map"}
    with pytest.raises(TypeError, match="rtoll"):
        ss.diff(*[np.save("a.npy", [1.0]) or "a.npy"] * 2, rtoll=1)
