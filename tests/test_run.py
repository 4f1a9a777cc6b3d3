from pathlib import Path

import pytest
from helpers import command, python

import stagescope as ss


@pytest.fixture
def model():
    return python("""
        for step in range(10):
            print("step", step)
            with ss.stage("diffusion", step=step) as outer:
                outer.output("energy", np.array(float(step)))
                for name in ("flux", "update"):
                    with ss.stage(name) as s:
                        s.input("u", np.random.default_rng(step).random(1000))
                        s.output("v", np.full(1000, step))
    """)


def recorded(model, *options):
    done = command("run", "-o", "t", *options, "--", *model)
    assert done.returncode == 0, done.stderr
    return ss.open("t").calls


@pytest.mark.parametrize(
    ("level", "fields", "stores"), [("time", 0, False), ("summary", 1, False), ("full", 1, True)]
)
def test_levels(model, level, fields, stores):
    calls = recorded(model, "--level", level)
    assert (len(calls), len(calls[1].inputs)) == (30, fields)
    assert any(path.stat().st_size for path in Path("t").glob("*.data")) == stores


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--stage", "flux", "--calls", "2:4"], ["diffusion/flux#2", "diffusion/flux#3"]),
        (["--stage", "upd*", "--calls", "::4"], [f"diffusion/update#{n}" for n in (0, 4, 8)]),
        (
            ["--stage", "diffusion", "--stage", "!flux", "--calls", "9"],
            ["diffusion#9", "diffusion/update#9"],
        ),
    ],
)
def test_filters_keep_the_numbers_of_calls(model, options, expected):
    assert [call.selector for call in recorded(model, *options)] == expected


def test_field_and_rank_filters(model):
    calls = recorded(model, "--field", "v,e*", "--rank", "0")
    assert {name for call in calls for name in (*call.inputs, *call.outputs)} == {"v", "energy"}
    assert command("run", "-o", "none", "--rank", "1", "--", *model).returncode == 2


@pytest.mark.parametrize(
    "selector", ["diffusion/flux#3", "diffusion/flux@step=3", "diffusion/flux#3@rank=0"]
)
def test_stop_after(model, selector):
    command("run", "-o", "whole", "--", *model)
    done = command("run", "-o", "t", "--stop-after", selector, "--", *model)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "step 3")
    last = ss.open("t").calls[-1]
    assert (last.selector, last.outputs["v"][0]) == ("diffusion/flux#3", 3)
    assert command("verify", "t").returncode == 0
    for sides in (("whole", "t"), ("t", "whole")):
        assert ss.diff(*sides).verdict == "incomplete"
        assert ss.diff(*sides, common=True).verdict == "identical"


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--stop-after", "flx#3"], 0, "matched no call; nearest: 'diffusion/flux'"),
        (["--stop-after", "diffusion#30"], 0, "the last was 'diffusion#9' (step=9)"),
        (
            ["--stage", "flux,updat"],
            0,
            "--stage 'updat' matched no stage; nearest: 'diffusion/update'",
        ),
        (["--stage", "updat"], 2, "nearest: 'diffusion/update'"),
        (["--field", "enrgy"], 0, "nearest: 'energy'"),
        (["--calls", "50:"], 2, "no stage ran more than 10 times"),
    ],
)
def test_a_selector_that_matched_nothing_is_reported_once(model, options, status, message):
    done = command("run", "-o", "t", *options, "--", *model)
    assert (done.returncode, done.stderr.count(message)) == (status, 1)


def test_the_size_cap_holds_and_prevents_a_pass(model):
    done = command("run", "-o", "t", "--max-size", "50kB", "--", *model)
    assert (done.returncode, done.stdout.count("step"), done.stderr.count("--max-size")) == (
        0,
        10,
        1,
    )
    assert 40_000 < sum(path.stat().st_size for path in Path("t").iterdir()) <= 50_000
    assert command("verify", "t").returncode == 1
    assert ss.diff("t", "t").verdict == "incomplete"


def test_exit_statuses():
    assert command("run", "-o", "a", "--", "sh", "-c", "exit 7").returncode == 7
    nothing = command("run", "-o", "b", "--", "true")
    assert (nothing.returncode, "nothing was recorded" in nothing.stderr) == (2, True)
    vanishes = python("with ss.stage('s'):\n    os._exit(0)")
    assert command("run", "-o", "c", "--", *vanishes).returncode == 2


def test_the_program_gets_its_words_unchanged():
    words = ["[a,b]", "--help", "-o", "", "--", "diff", "it's"]
    done = command(
        "run", "-o", "t", "--", *python("with ss.stage('s'): print(sys.argv[1:])"), *words
    )
    assert done.stdout == f"{words}\n"
    assert ss.open("t").command[2:] == words


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--overwrite"),
        (["--overwrite", "--level", "most"], "off, time, summary or full"),
        (["--overwrite", "--calls", "9:3"], "--calls '9:3'"),
        (["--overwrite", "--max-size", "big"], "500MB"),
        (["--overwrite", "--stop-after", "flux#x"], "not a call number"),
        (["--overwrite", "--levle", "time"], "no option '--levle'"),
        (["--overwrite", "--", "./missing"], "no such program"),
    ],
)
def test_bad_options_lose_nothing(model, options, message):
    recorded(model)
    done = command("run", "-o", "t", *options, "--", *model)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert len(ss.open("t").calls) == 30


def test_variables_are_options(model):
    assert (
        command(
            "run", "--", *model, env={"STAGESCOPE_TRACE": "t", "STAGESCOPE_CALLS": "0"}
        ).returncode
        == 0
    )
    assert len(ss.open("t").calls) == 3
