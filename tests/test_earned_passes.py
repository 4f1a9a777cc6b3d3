"""Nothing passes that was not judged, and every report says how much was."""

import contextlib
import os
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, call, command, diff_json, mpirun, noise, python, single, strict_json

import stagescope as ss


@pytest.fixture
def model():
    """Ten stages. Its arguments say what goes wrong, and where."""
    return python("""
        x = np.linspace(1, 2, 50)
        for k in range(10):
            if f"end{k}" in sys.argv:
                sys.exit(int(os.environ.get("STATUS", 0)))
            with ss.stage(f"s{k}") as s:
                s.input("x", x)
                if f"raise{k}" in sys.argv:
                    raise ValueError
                x = np.cos(x) + (f"bug{k}" in sys.argv)
                s.output("x", x)
        print("done")
    """)


def record(name, program, *words, options=()):
    return command("run", "-o", name, *options, "--", *program, *words)


def alone(program, *words, **variables):
    variables = {f"STAGESCOPE_{name.upper()}": value for name, value in variables.items()}
    env = {**os.environ, "STAGESCOPE_TRACE": "t", **variables}
    return subprocess.run([*program, *words], env=env, capture_output=True, text=True)


def test_a_run_that_a_finding_ended_is_not_whole(model):
    record("good", model)
    record("bad", model, "bug4")
    assert record("ended", model, options=["--against", "bad"]).returncode == 1
    for sides in (("good", "ended"), ("ended", "good"), ("ended", "ended")):
        for flags in ([], ["--common"]):
            result = diff_json(*sides, *flags)
            assert result["verdict"] == "incomplete"
            assert "ended early, at a finding" in result["first"]["message"]
    coverage = diff_json("good", "ended")["coverage"]
    assert (coverage["judged"], coverage["not_judged"], coverage["left_out"]) == (5, 5, 0)
    assert ss.nan("ended").verdict == "incomplete"


def test_a_run_that_stop_on_ended_is_not_whole():
    program = python("""
        for step in range(5):
            with ss.stage("s", step=step) as s:
                s.output("x", np.array([1.0, 2, np.nan if step == 2 else 3]))
    """)
    record("whole", program)
    assert record("ended", program, options=["--stop-on", "nan"]).returncode == 1
    assert diff_json("whole", "ended")["verdict"] == "incomplete"


def test_what_the_user_left_out_is_counted(model):
    record("good", model)
    record("part", model, options=["--stop-after", "s6", "--stage", "!s1"])
    for sides in (("good", "part"), ("part", "good")):
        result = diff_json(*sides)
        assert (result["verdict"], result["coverage"]["not_judged"]) == ("incomplete", 4)
        assert "recorded with --stage '!s1' --stop-after s6" in result["first"]["message"]
    assert "was not seen" in diff_json("part", "part")["notes"][0]
    assert record("live", model, options=["--against", "part"]).returncode == 1
    result = diff_json("good", "part", "--stage", "!s2", "--common")
    assert result["verdict"] == "identical"
    assert result["coverage"] == {
        "stages": 10,
        "stages_judged": 5,
        "outputs": 10,
        "judged": 5,
        "left_out": 5,
        "not_judged": 0,
        "untested": [],
    }
    Path("stagescope.toml").write_text('[[stage]]\nreference = "s3"\nrun = "s3"\nignore = true')
    assert ss.diff("good", "good").coverage["left_out"] == 1


def test_programs_that_fail_alike_do_not_pass(model):
    record("a", model, "raise2")
    record("b", model, "raise2")
    result = diff_json("a", "b")
    assert (result["verdict"], result["first"]["selector"]) == ("incomplete", "s2#0")
    assert diff_json("a", "b", "--common")["verdict"] == "incomplete"
    assert diff_json("a", "b", "--stage", "!s2")["verdict"] == "identical"
    assert (command("nan", "a").returncode, bool(ss.nan("a"))) == (1, False)


def test_programs_that_end_inside_a_stage_alike_do_not_pass(trace):
    def program():
        call("first", {}, {"x": noise(3)})
        stages.append(ss.stage("second").__enter__())

    stages, paths = [], []
    for _ in range(2):
        paths.append(trace(program))
        stages.pop().end()
    result = ss.diff(*paths)
    assert (result.verdict, result.first.selector) == ("incomplete", "second#0")


def test_inputs_alone_do_not_pass(trace):
    a, b = (trace([("s", {"x": noise(4)}, {name: noise(4, seed=1)})]) for name in "yz")
    only_inputs = trace([("s", {"x": noise(4)}, {})])
    assert ss.diff(a, b, common=True).verdict == "incomplete"
    assert "no output was compared" in str(ss.diff(only_inputs, only_inputs))
    assert not ss.diff(only_inputs, only_inputs)
    assert ss.diff(a, b, field="x")


def test_nan_on_a_trace_that_is_cut_short(model):
    record("t", model)
    done = command("nan", "t")
    assert done.returncode == 0
    assert done.stdout.endswith("checked 10 of 10 stages and 10 of 10 outputs\n")
    (events,) = Path("t").glob("*.events")
    os.truncate(events, events.stat().st_size // 2)
    done = command("nan", "t", "--json")
    assert (done.returncode, strict_json(done.stdout)["verdict"]) == (1, "incomplete")
    assert not ss.nan("t")


class TestAgainstWithoutRun:
    @pytest.fixture(autouse=True)
    def reference(self, model):
        record("reference", model)

    @pytest.mark.parametrize(
        ("word", "variables", "status"),
        [
            ("", {}, 0),
            ("end5", {}, 1),
            ("end0", {}, 2),
            ("bug3", {}, 1),
            ("bug3", {"keep_going": "1"}, 1),
            ("bug3", {"isolate": "1"}, 1),
            ("bug9", {"max_size": "5kB"}, 1),
            ("", {"stop_after": "s4"}, 0),
            ("bug3", {"stop_after": "s4", "keep_going": "1"}, 1),
            ("", {"against": "absent"}, 2),
            ("", {"jitter": "x"}, 2),
            ("", {"trace": ""}, 2),
            ("", {"rank": "1"}, 2),
        ],
    )
    def test_the_status_is_the_verdict(self, model, word, variables, status):
        assert alone(model, word, **{"against": "reference", **variables}).returncode == status

    def test_the_program_keeps_its_output_and_its_own_failure(self, model, monkeypatch):
        assert alone(model, "bug3", against="reference", keep_going="1").stdout == "done\n"
        monkeypatch.setenv("STATUS", "7")
        assert alone(model, "end5", against="reference", overwrite="1").returncode == 7

    def test_an_earlier_trace_is_not_taken_for_this_run(self, model):
        assert alone(model, against="reference").returncode == 0
        assert alone(model, "end0", against="reference", overwrite="1").returncode == 2
        assert alone(model, against="reference").returncode == 2

    def test_a_launcher_answers_for_the_programs_that_it_starts(self, model):
        for how in ("subprocess.run(sys.argv[1:])", "os.execv(sys.argv[1], sys.argv[1:])"):
            launcher = python(f"import subprocess\n{how}", "launcher.py")
            for word, status in (("", 0), ("end5", 1), ("bug5", 1)):
                done = alone([*launcher, *model], word, against="reference", overwrite="1")
                assert done.returncode == status, done.stderr

    def test_in_c(self, build):
        program = [build("faults.c", "-O1", "-pthread"), "alone"]
        record("c", program, "5")
        assert alone(program, "5", against="c").returncode == 0
        assert alone(program, "4", against="c", overwrite="1").returncode == 1


def test_a_bug_after_the_size_is_reached(trace):
    def program(bug):
        return [("s", {}, {"x": noise(999, seed=k) + (k == bug)}) for k in range(9)]

    reference = trace(program(None))
    with pytest.raises(ss.Error, match="does not agree"):
        trace(program(8), against=reference, max_size="20kB")
    with pytest.raises(ss.Error, match="--max-size"):
        trace(program(8), stop_on="nan", max_size="20kB")


def test_the_run_lacks_all_the_calls_of_one_process(trace):
    def program(forks):
        call("parent", {}, {"x": noise(3)})
        if forks and os.fork() == 0:
            call("child", {}, {"y": noise(3)})
            os._exit(0)
        if forks:
            os.wait()

    reference = trace(lambda: program(True))
    trace(lambda: program(True), against=reference)
    with pytest.raises(ss.Error, match="does not agree"):
        trace(lambda: program(False), against=reference)


def test_a_finding_in_a_worker_does_not_hang_its_pool():
    program = python("""
        import multiprocessing

        def work(k):
            with ss.stage("s", k=k) as s:
                s.output("x", np.arange(3.0) + k + (k == int(sys.argv[1])))

        pool = multiprocessing.get_context("fork").Pool(2)
        pool.map(work, range(4))
        pool.close()
        pool.join()
    """)
    record("reference", program, 9)
    done = record("t", program, 2, options=["--against", "reference"])
    assert (done.returncode, "suspect  s" in done.stderr) == (1, True)


def test_a_rank_that_is_asked_for_and_missing_from_both(trace, monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    path = trace(single(noise(3)))
    assert ss.diff(path, path, rank=0)
    assert "no file of rank 1" in str(ss.diff(path, path, rank="0:2"))


def test_options_that_were_to_check_and_did_not():
    program = python("with ss.stage('s') as s: s.output('n', np.arange(3))")
    assert record("a", program, options=["--stop-on", "nan"]).returncode == 2
    assert record("b", program, options=["--check-device"]).returncode == 2


@pytest.mark.parametrize("other", ["energy.out", "log"])
def test_folders_whose_unread_files_differ(other):
    for folder in "ab":
        os.mkdir(folder)
        np.save(f"{folder}/u.npy", noise(5))
        Path(folder, other).write_text("1.0")
    assert ss.diff("a", "b").verdict == "identical"
    Path("b", other).write_text("2.0")
    result = ss.diff("a", "b", common=True)
    assert (result.verdict, other in result.first.message) == ("incomplete", True)
    assert ss.diff("a", "b", field=f"!{other}")
    Path("b", other).unlink()
    assert (bool(ss.diff("a", "b")), bool(ss.diff("a", "b", common=True))) == (False, True)


@pytest.mark.parametrize("how", ["arguments", "directories"])
def test_ranks_of_diff_that_are_given_their_own_files(how):
    arrays = {f"u{k}": noise(50, seed=k) for k in range(6)}
    paths = "$OMPI_COMM_WORLD_RANK/a.npz $OMPI_COMM_WORLD_RANK/b.npz"
    script = f'exec "$0" diff {paths}'
    if how == "directories":
        script = 'cd $OMPI_COMM_WORLD_RANK; exec "$0" diff a.npz b.npz'
    for bad in ("u0", "u1"):
        for rank in "01":
            os.makedirs(rank, exist_ok=True)
            np.savez(f"{rank}/a.npz", **arrays)
            np.savez(f"{rank}/b.npz", **arrays | ({bad: -arrays[bad]} if rank == "1" else {}))
        done = subprocess.run(mpirun(2, "sh", "-c", script, COMMAND), capture_output=True)
        assert (done.returncode, f"output {bad}".encode() in done.stdout) == (1, True)


def test_an_alignment_that_is_too_large_says_so(trace):
    def program(numbers):
        return [("s", {}, {"x": np.array([k + 0.5, -k])}) for k in numbers]

    reference = trace(program(range(5000)))
    inserted = trace(program([*range(100), *range(10000, 15000), *range(100, 5000)]))
    result = ss.diff(reference, inserted, common=True)
    assert (result.verdict, result.first.call, result.compared) == ("incomplete", 100, 100)
    assert "the alignment gave up" in result.first.message
    assert ss.diff(reference, trace(program(range(10000))), common=True).compared == 5000


@pytest.mark.parametrize(
    ("flag", "text", "nearest"),
    [
        ("--tolerance-json", '{"temperatur": 1}', "'temperature'"),
        ("--map", '[[field]]\nname = "temperatur"\nrtol = 1', "'temperature'"),
        ("--map", '[[field]]\nname = "temperature"\nrtoll = 1', "'rtol'"),
        ("--map", '[[fields]]\nname = "temperature"\nrtol = 1', "field"),
    ],
)
def test_a_misspelt_tolerance_is_refused(trace, flag, text, nearest):
    path = trace([("s", {}, {"temperature": noise(3)})])
    Path("given").write_text(text)
    done = command("diff", path, path, flag, "given")
    assert (done.returncode, "given" in done.stderr, nearest in done.stderr) == (2, True, True)


@pytest.mark.parametrize("level", ["full", "summary"])
def test_a_pass_says_what_this_input_does_not_test(trace, level):
    x = noise(6)
    calls = [
        (
            "s",
            {"same": x},
            {"zero": 0 * abs(x), "flat": np.full(6, 2.5), "same": x, "late": k * abs(x), "n": 2.5},
        )
        for k in range(2)
    ]
    a, b = trace(calls, level=level), trace(calls, level=level)
    result = ss.diff(a, b)
    assert result.verdict == "identical"
    assert [(each["field"], each["reason"]) for each in result.coverage["untested"]] == [
        ("zero", "zero"),
        ("flat", "constant"),
        ("same", "unchanged"),
    ]
    last = command("diff", a, b, "--junit", "r.xml").stdout.splitlines()[-1]
    assert last.startswith("checked 1 of 1 stage and 10 of 10 outputs; this input does not test")
    assert ET.parse("r.xml").findtext(".//system-out") == last


def test_files_of_arrays_can_be_untested_too():
    np.savez("a.npz", zero=np.zeros(9), flat=np.ones(9), nearly=np.arange(9) == 7)
    assert [each["field"] for each in ss.diff("a.npz", "a.npz").coverage["untested"]] == [
        "zero",
        "flat",
    ]


def test_the_plugin_does_not_pass_over_a_call_that_failed(trace):
    def program():
        call("s", {}, {"x": noise(3)})
        with contextlib.suppress(KeyError), ss.stage("s"):
            raise KeyError

    Path("test_port.py").write_text(
        f"import pytest\n@pytest.mark.stagescope({str(trace(program))!r}, 's')\n"
        "def test_s(stagescope_call): return dict(stagescope_call.outputs)\n"
    )
    words = [sys.executable, "-m", "pytest", "test_port.py"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, "a call of that stage failed" in done.stdout) == (2, True)
