"""`check` on programs with planted bugs, and on their harmless builds."""

import shlex
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from checking import blamed, check
from debugging import needs_gdb
from helpers import command, python

import stagescope as ss

STRICT = ("-O2", "-ffp-contract=off")
BUILDS = {
    "strict": STRICT,
    "fma": ("-O3", "-march=native", "-ffp-contract=fast"),
    "fast-math": ("-O3", "-march=native", "-ffast-math"),
}


@pytest.mark.parametrize("flags", ["fma", "fast-math"])
@pytest.mark.parametrize("program", ["stencil", "chaos", "float32", "bfloat16"])
def test_a_harmless_build_raises_no_alarm(build, program, flags):
    result = check(
        [build("planted.cpp", *STRICT), program], [build("planted.cpp", *BUILDS[flags]), program]
    )
    assert result["verdict"] in ("identical", "equivalent")
    assert not any("reference" in note for note in result["notes"])


def test_a_bfloat16_port_of_a_float32_reference(build):
    program = build("planted.cpp", *STRICT)
    assert check([program, "float32"], [program, "bfloat16"])["verdict"] == "equivalent"
    assert blamed(check([program, "float32"], [program, "bfloat16", "no-mean"])) == {
        ("batch/normalize", "x")
    }


@pytest.mark.parametrize("flags", BUILDS)
@pytest.mark.parametrize(
    ("program", "bug", "stage", "field", "call"),
    [
        ("stencil", "short-row", "step/laplacian", "lap", 0),
        ("stencil", "float-constant", "step/update", "u", 0),
        ("stencil", "one-cell", "step/update", "u", 7),
        ("chaos", "late", "tendency", "rate", 2800),
        ("chaos", "time-step", "advance", "dt", 1800),
        ("float32", "unbiased", "batch/normalize", "x", 0),
        ("float32", "lost-tile", "batch/product", "y", 0),
        ("float32", "sign", "batch/loss", "loss", 0),
        ("bfloat16", "no-mean", "batch/normalize", "x", 0),
        ("bfloat16", "lost-tile", "batch/product", "y", 0),
    ],
)
def test_a_planted_bug_is_the_only_finding(build, flags, program, bug, stage, field, call):
    result = check(
        [build("planted.cpp", *STRICT), program],
        [build("planted.cpp", *BUILDS[flags]), program, bug],
    )
    assert (blamed(result), result["first"]["call"]) == ({(stage, field)}, call)


def test_a_free_run_cannot_tell_a_late_bug_in_a_chaotic_system(build):
    strict, fast = build("planted.cpp", *STRICT), build("planted.cpp", *BUILDS["fast-math"])
    command("run", "-o", "reference", "--", strict, "chaos")
    command("run", "-o", "noise", "--jitter", "1", "--", strict, "chaos")
    command("run", "-o", "port", "--", fast, "chaos", "late")
    for noise in ([], ["noise"]):
        result = ss.diff("reference", "port", noise=noise)
        assert (result.verdict, result.findings) == ("incomplete", [])
    isolated = command(
        "run", "-o", "isolated", "--against", "reference", "--isolate", "--", fast, "chaos", "late"
    )
    assert isolated.returncode == 1
    assert "suspect  tendency#2800" in isolated.stderr


@pytest.fixture
def model():
    return python("""
        x = np.random.default_rng(0).random(50)
        hidden = x
        for name in ("first", "second", "third"):
            with ss.stage(name) as s:
                if name not in sys.argv or "unrecorded" not in sys.argv:
                    s.input("x", x)
                x = np.sin(x) * (1.001 if name in sys.argv and "bug" in sys.argv else 1)
                if name in sys.argv and "unsteady" in sys.argv:
                    x = x + np.random.default_rng().uniform(-1e-9, 1e-9, 50)
                if name in sys.argv and "random" in sys.argv:
                    x = x * np.random.default_rng().random(50)
                s.output("x", x)
        print("finished")
        sys.exit(3 if "fail" in sys.argv else 0)
    """)


@needs_gdb
def test_the_traces_are_kept_and_the_next_command_works(model):
    first = check(model, [*model, "bug", "second"])["first"]
    assert (first["verdict"], first["causes"], first["margin"] > 1e6) == ("wrong", ["scaled"], True)
    assert command(*shlex.split(first["next"])[1:]).returncode == 0
    assert Path("stagescope-check/1/port.log").read_text() == "finished\n"
    check(model, model)
    assert ss.diff("stagescope-check/1/reference.trace", "stagescope-check/2/port.trace")


def test_the_reference_may_be_a_trace(model):
    command("run", "-o", "reference", "--", *model)
    assert check("reference", model)["verdict"] == "identical"
    # With the reference's command line, only the values tell whose twin the noise run is.
    Path(model[1]).write_text(Path(model[1]).read_text().replace("np.sin(x)", "np.sin(x * 1.01)"))
    assert len(check("reference", model)["findings"]) == 3


def test_a_port_that_is_not_reproducible_does_not_excuse_itself():
    program = python("""
        with ss.stage("sum") as s:
            s.input("x", np.linspace(1, 2, 99))
            race = float(sys.argv[1]) * np.random.default_rng().normal(size=99)
            s.output("y", np.linspace(1, 2, 99) + race)
    """)
    command("run", "-o", "reference", "--", *program, 0)
    result = check("reference", [*program, 0.01])
    assert blamed(result) == {("sum", "y")}
    assert "the port is not reproducible" in result["notes"][0]


def test_the_reference_may_be_a_serialbox_archive(data):
    pair = data / "serialbox" / "sdb_pair"
    port = python(f"""
        for call in ss.open({str(pair / "reference")!r}).calls:
            with ss.stage(call.stage, **call.meta) as s:
                for name, array in call.inputs.items():
                    s.input(name, array)
                for name, array in call.outputs.items():
                    s.output(name, -array if call.selector == "advection/mix#3" else array)
    """)
    result = check(str(pair / "reference"), port)
    assert (blamed(result), result["first"]["causes"]) == ({("advection/mix", "tend")}, ["sign"])
    assert not list(Path().rglob("converted*"))


def test_a_reference_that_is_not_reproducible_is_named_and_counts_as_noise(model):
    unsteady = [*model, "unsteady", "second"]
    result = check(unsteady, unsteady)
    assert result["verdict"] == "equivalent"
    assert "not reproducible: run again with the same inputs, 'second' gave" in result["notes"][0]


def test_a_reference_that_is_all_chance_passes_nothing(model):
    random = [*model, "random", "second"]
    assert check(random, random)["verdict"] in ("incomplete", "wrong")


def test_a_reference_with_unrecorded_state_is_named(model):
    notes = check([*model, "unrecorded", "third"], [*model, "unrecorded", "third", "bug"])["notes"]
    assert "depends on state that was not recorded: 'third' changed" in notes[0]


def test_programs_that_fail(model):
    assert check(model, [*model, "fail"])["verdict"] == "incomplete"
    assert "exited with status 3" in check([*model, "fail"], model)["error"]
    done = command("check", "--reference", shlex.join(model), "--port", "echo oops")
    assert (done.returncode, "| oops" in done.stderr) == (2, True)


def test_junit(model):
    check(model, [*model, "bug", "third"], "--junit", "report.xml")
    suite = ET.parse("report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("6", "1")
    assert suite.find("testcase[failure]").attrib == {"classname": "third", "name": "output x"}
    command("diff", "a<&\x01", "b", "--junit", "report.xml")
    assert "a<&" in ET.parse("report.xml").find(".//error").get("message")
