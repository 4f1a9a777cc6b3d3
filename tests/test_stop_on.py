"""`run --stop-on` and `--keep-last`."""

import numpy as np
import pytest
from helpers import command, noise, only_file, python

import stagescope as ss

BLOWS_UP = """
    np.seterr(all="ignore")
    u = np.full((6, 6), 2.0)
    u[2, 3] = 1e10
    {start}
    for step in range(50):
        with ss.stage("square", step=step) as s:
            s.inout("u", u)
            u[2, 3] *= u[2, 3]
            u[4, 4] = step
        with ss.stage("balance", step=step) as s:
            s.inout("u", u)
            u[2, 3] += u[2, 3] - u[2, 3]
    print("finished")
"""


def run(*options, start="", source=BLOWS_UP):
    return command("run", "-o", "t", *options, "--", *python(source.replace("{start}", start)))


@pytest.mark.parametrize(
    ("kind", "last"), [("inf", "square#4"), ("nan", "balance#4"), ("nan,inf", "square#4")]
)
@pytest.mark.parametrize("start", ["", "u[:, 0] = np.nan; u[:, 5] = -np.inf"])
def test_it_stops_at_the_first_new_one(kind, last, start):
    done = run("--stop-on", kind, start=start)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"output 'u' of '{last}'" in done.stderr
    assert "stagescope nan" in done.stderr
    assert ("looks like padding" in done.stderr) == bool(start)
    trace = ss.open("t")
    assert (trace.calls[-1].selector, trace.whole) == (last, True)
    assert str(ss.nan(trace)).startswith("+Inf  square#4")


def test_bad_data_stops_it_unless_it_is_expected():
    done = run("--stop-on", "nan", start="u[1, 1] = np.nan")
    assert "input 'u' of 'square#0' has 1 NaN, at [1,1]" in done.stderr
    done = run("--overwrite", "--stop-on", "nan", "--expect", "u", start="u[1, 1] = np.nan")
    assert "output 'u' of 'balance#4' has 1 NaN more than before" in done.stderr
    assert ss.nan("t").origins[0].expected


MASKED = """
    def masked(*cells):
        u = np.ones((8, 8))
        for cell in cells:
            u[cell] = np.nan
        return u

    land, gaps = masked(np.s_[:3, 2:4]), masked(np.s_[6, 3:6])
    with ss.stage("work") as s:
        {start}
"""


@pytest.mark.parametrize(
    ("marks", "status"),
    [
        ("s.input('a', land, fill=np.nan); s.output('wind', masked((6, 6)))", 1),
        ("s.input('a', masked(0, 7), halo=(1, 0)); s.output('a', masked((4, 4)), halo=(1, 0))", 1),
        ("s.input('a', masked(0, 7), halo=(1, 0)); s.output('leak', masked(0)[:6])", 1),
        (
            "s.input('a', land, fill=np.nan); s.input('b', gaps, fill=np.nan); "
            "s.output('both', land + gaps)",
            0,
        ),
    ],
)
def test_a_mask_excuses_only_its_own_cells(marks, status):
    assert run("--stop-on", "nan", start=marks, source=MASKED).returncode == status
    assert command("nan", "t").returncode == status


def test_it_says_when_it_had_nothing_to_check():
    done = run("--stop-on", "nan", source="with ss.stage('count') as s: s.output('n', 3)")
    assert "--stop-on checked nothing" in done.stderr


def test_a_clean_run_finishes():
    done = run("--stop-on", "nan,inf", start="u[2, 3] = 1")
    assert (done.returncode, done.stdout, done.stderr) == (0, "finished\n", "")


def test_only_the_last_calls_keep_their_arrays():
    assert run("--stop-on", "inf", "--keep-last", "2").returncode == 1
    trace = ss.open("t")
    assert trace.level == "summary"
    assert trace.calls[-1].inputs["u"][2, 3] == pytest.approx(1e160)
    assert trace.calls[-2].outputs["u"][4, 4] == 3
    with pytest.raises(ss.Error, match="only a summary"):
        trace.calls[-4].outputs["u"]
    assert ss.nan(trace).origins[0].inputs == {"u": pytest.approx(1e160)}
    assert command("verify", "t").returncode == 0


def test_open_calls_keep_theirs_and_a_cut_file_loses_only_values(trace):
    def program():
        with ss.stage("outer") as outer:
            outer.input("start", noise(50_000))
            for step in range(5):
                with ss.stage("inner") as s:
                    s.output("u", noise(50_000, seed=step + 1))

    path = trace(program, keep_last=2)
    calls = ss.open(path).calls
    np.testing.assert_array_equal(calls[0].inputs["start"], noise(50_000))
    np.testing.assert_array_equal(calls[-1].outputs["u"], noise(50_000, seed=5))
    data = only_file(path, ".data")
    assert data.stat().st_size == 2 * 400_000
    data.write_bytes(data.read_bytes()[:500_000])
    assert (len(ss.open(path).calls), ss.open(path).whole) == (6, False)


def test_memory_does_not_grow_with_the_run():
    source = """
        import resource
        u = np.zeros(1 << 17)
        for step in range(600):
            with ss.stage("step") as s:
                s.inout("u", u)
                u += np.arange(u.size)
            if step in (50, 599):
                print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    early, late = map(int, run("--keep-last", "4", source=source).stdout.split())
    assert late - early < 20_000


@pytest.mark.parametrize("options", [("--stop-on", "zero"), ("--keep-last", "0")])
def test_bad_options(options):
    done = run(*options)
    assert done.returncode == 2
    assert "it takes" in done.stderr
