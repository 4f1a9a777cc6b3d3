"""The arithmetic of `profile`, with an injected clock."""

import threading
from collections import defaultdict

import numpy as np
import pytest
from helpers import call, command, milliseconds, noise, profile_json, python, strict_json
from hypothesis import given
from hypothesis import strategies as st

import stagescope as ss

LEVELS = pytest.mark.parametrize("level", ["time", "full"])
TREES = st.recursive(
    st.integers(0, 50),
    lambda inside: st.tuples(st.sampled_from("abc"), st.lists(inside, max_size=4)),
    max_leaves=25,
)


@LEVELS
@given(st.lists(TREES, max_size=4))
def test_any_tree_adds_up(trace, clock, level, items):
    """An item is milliseconds of work, or a stage with items inside. Names repeat and recurse."""
    tree, flat = (defaultdict(lambda: [0, 0, 0]) for _ in range(2))

    def run(path, inside):
        with ss.stage(path[-1]):
            own = [item for item in inside if isinstance(item, int)]
            total = sum(own)
            for item in inside:
                if isinstance(item, int):
                    clock.tick(item)
                else:
                    total += run([*path, item[0]], item[1])
        outermost = path[-1] not in path[:-1]
        for row, counted in ((tree["/".join(path)], total), (flat[path[-1]], total * outermost)):
            row[:] = np.add(row, [1, counted, sum(own)]).tolist()
        return total

    path = trace(lambda: run(["main"], items), level=level)
    profile = profile_json(path)
    assert milliseconds(profile) == {stage: tuple(row) for stage, row in tree.items()}
    assert milliseconds(profile_json(path, "--flat")) == {k: tuple(v) for k, v in flat.items()}
    assert (profile["total_s"], profile["notes"]) == (tree["main"][1] / 1e3, [])


@LEVELS
def test_statistics_are_numpys_without_the_first_call(trace, clock, level):
    later = np.random.default_rng(0).integers(1, 1000, 57) / 8

    def program():
        for ms in (5000, *later):
            clock.stage("solve", ms, "compute", bytes=10**6, operations=3)
        clock.stage("send", 5000 + later.sum(), "upload")

    path = trace(program, level=level)
    profile = profile_json(path)
    row = profile["stages"][0]
    measured = [1e3 * row[f"{key}_s"] for key in ("first", "min", "median", "p95", "max", "latest")]
    assert measured == pytest.approx([5000, *np.percentile(later, [0, 50, 95, 100]), later[-1]])
    assert row["bytes_per_s"] == pytest.approx(58e9 / (5000 + later.sum()))
    assert (row["kind"], row["share"], row["operations"]) == ("compute", 0.5, 174)
    assert "by kind: compute 50.0%, upload 50.0%" in command("profile", path).stdout
    assert profile_json(path, "--calls", "1:")["stages"][0]["calls"] == 57


@LEVELS
def test_an_added_time_is_not_counted_twice(trace, clock, level):
    def program(kernel):
        with ss.stage("node"):
            clock.tick(100)
            ss.add_time("kernel", kernel, "compute")

    profile = profile_json(trace(lambda: program(0.091), level=level))
    assert milliseconds(profile) == {"node": (1, 100, 9), "node/kernel": (1, 91, 91)}
    assert (profile["total_s"], profile["notes"]) == (0.1, [])
    profile = profile_json(trace(lambda: program(0.2), level=level))
    assert milliseconds(profile)["node"] == (1, 100, 0)
    assert "took less than the times that were added" in profile["notes"][0]


def test_an_added_time_is_no_missing_call(trace):
    def port():
        call("work", {}, {"x": noise(3)})
        ss.add_time("kernel", 0.5)

    reference = trace([("work", {}, {"x": noise(3)})])
    assert ss.diff(reference, trace(port, against=reference)).verdict == "identical"


def test_the_recorders_own_time_is_left_out(trace, clock):
    """Time passes whenever the recorder looks at the clock, so all of that is the recorder's."""

    def program(fields):
        with ss.stage("outer"):
            clock.tick(3)
            with ss.stage("inner") as s:
                clock.cost_of_reading = 1_000_000
                for i in range(fields):
                    s.input(f"u{i}", noise(4))
                    clock.now -= clock.cost_of_reading  # The reading that starts the mark.
                clock.cost_of_reading = 0
                clock.tick(7)

    profile = profile_json(trace(lambda: program(5)))
    assert milliseconds(profile) == {"outer": (1, 10, 3), "outer/inner": (1, 7, 7)}
    assert [row["recorder_s"] for row in profile["stages"]] == [0, profile["recorder_s"]]
    assert profile["recorder_s"] >= 0.005


def on_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


@LEVELS
def test_workers_that_overlap_take_their_parents_time_once(trace, clock, level):
    def program():
        with ss.stage("physics") as physics:
            workers = [ss.stage("column", parent=physics, block=block) for block in range(2)]
            for step in (
                workers[0].__enter__,
                workers[1].__enter__,
                workers[0].end,
                workers[1].end,
            ):
                clock.tick(10)
                on_thread(step)
            clock.tick(5)

    path = trace(program, level=level)
    profile = profile_json(path)
    assert milliseconds(profile) == {"physics": (1, 45, 15), "physics/column": (2, 40, 40)}
    assert profile["notes"] == []
    rows = profile_json(path, "--by", "thread")["stages"]
    assert [(row["thread"], row["inclusive_s"]) for row in rows] == [
        (0, 0.045),
        (1, 0.02),
        (2, 0.02),
    ]


@LEVELS
def test_unbalanced_marks_give_a_warning(trace, clock, level):
    never_ended = []

    def program():
        outer, inner = ss.stage("outer").__enter__(), ss.stage("inner").__enter__()
        for step in (outer.end, inner.end):
            clock.tick(10)
            step()
        clock.stage("after", 1)
        never_ended.append(ss.stage("open").__enter__())
        clock.stage("work", 2)
        clock.tick(3)

    profile = profile_json(trace(program, level=level))
    never_ended.clear()
    assert milliseconds(profile) == {
        "outer": (1, 10, 0),
        "outer/inner": (1, 20, 20),
        "after": (1, 1, 1),
        "open": (1, 5, 3),
        "open/work": (1, 2, 2),
    }
    assert profile["total_s"] == 0.026
    assert [warning[:30] for warning in profile["notes"]] == [
        "open#0 never ended: it counts ",
        "outer/inner#0 ended after the ",
    ]


def test_by_rank():
    script = python("with ss.stage('solve'): ss.add_time('wait', int(sys.argv[1]), 'wait')")
    for rank in range(2):
        job = {"RANK": str(rank), "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "job"}
        done = command("run", "-o", "t", "--level", "time", "--", *script, rank + 1, env=job)
        assert done.returncode == 0
    rows = profile_json("t", "--by", "rank", "--stage", "wait")["stages"]
    assert [(row["rank"], row["inclusive_s"]) for row in rows] == [(0, 1), (1, 2)]
    assert milliseconds(profile_json("t"))["solve/wait"] == (2, 3000, 3000)


@pytest.fixture
def timed(trace, clock):
    def record(**stages):
        def program():
            for name, times in stages.items():
                for ms in times:
                    clock.stage(name, ms)

        return trace(program, level="time")

    return record


def test_speed_ups_and_the_spread(timed):
    def around(ms, seed):
        return ms * np.random.default_rng(seed).uniform(0.8, 1.2, 30)

    before = timed(
        fast=around(10, 0), same=around(10, 1), slow=[*around(10, 2), 900], once=[50], old=[1]
    )
    after = timed(
        fast=[999, *around(5, 3)], same=around(10.3, 4), slow=around(16, 5), once=[52], new=[1]
    )
    changes = {row["stage"]: row for row in profile_json(after, "--vs", before)["changes"]}
    assert {stage: row["change"] for stage, row in changes.items()} == {
        "fast": "faster",
        "same": "within-spread",
        "slow": "slower",
        "once": "no-spread",
        "new": "only-here",
        "old": "only-there",
    }
    assert changes["fast"]["speed_up"] == pytest.approx(
        around(10, 0)[1:].mean() / around(5, 3).mean()
    )
    for limit, failing in {"1": ["slow"], "20%": ["slow"], "90": []}.items():
        options = ("--max-slowdown", limit, "--stage", "!old", "--json")
        done = command("profile", after, "--vs", before, *options)
        assert [
            row["stage"] for row in strict_json(done.stdout)["changes"] if row["fails"]
        ] == failing
        assert done.returncode == len(failing)


@pytest.mark.parametrize("slower", [[30], [10] * 90 + [100] * 10])
def test_a_single_call_or_a_slow_tail_fails_too(timed, slower):
    before = timed(solve=[10] * len(slower))
    done = command("profile", timed(solve=slower), "--vs", before, "--max-slowdown", "10")
    assert done.returncode == 1
    assert "fail  1 stage slower by more than 10%" in done.stdout


@pytest.mark.parametrize(
    "after",
    [
        {"solve": [2 * ms for ms in (1, 1, 30, 2, 60)]},
        {"solve": [500, 1, 30, 2, 60]},
        {"solve": [1, 1, 30, 2, 60] * 2},
        {"solve": [1, 1, 30, 2, 60], "new": [50]},
    ],
)
def test_a_slower_run_fails_though_no_stage_is_beyond_its_spread(timed, after):
    before = timed(solve=[1, 1, 30, 2, 60])
    done = command("profile", timed(**after), "--vs", before, "--max-slowdown", "10")
    assert done.returncode == 1
    assert "the run as a whole is slower" in done.stdout


def test_a_first_call_is_not_held_against_warm_ones(timed):
    before, after = timed(upload=[50, 10, 10, 10]), timed(upload=[50])
    assert command("profile", after, "--vs", before, "--max-slowdown", "10").returncode == 0


def test_a_stage_of_no_weight_fails_nothing(timed):
    before, after = (timed(solve=[100] * 5, tiny=[ms] * 5) for ms in (0.001, 0.002))
    assert command("profile", after, "--vs", before, "--max-slowdown", "10").returncode == 0


def test_a_warm_up_is_left_out_with_all_inside_it(trace, clock):
    def program():
        with ss.stage("main"):
            for ms in (100, 1, 1):
                with ss.stage("step"):
                    clock.stage("inner", ms)
                    clock.stage("inner", ms)

    profile = profile_json(trace(program), "--stage", "step", "--calls", "1:")
    assert milliseconds(profile) == {"main/step": (2, 4, 0), "main/step/inner": (4, 4, 4)}


def test_calls_that_have_ended_outlive_a_kill_at_level_time():
    script = python("""
        import time
        for _ in range(3):
            with ss.stage("slow"):
                time.sleep(0.01)
        os.kill(os.getpid(), 9)
    """)
    command("run", "-o", "t", "--level", "time", "--", *script)
    profile = profile_json("t")
    assert profile["stages"][0]["calls"] == 3
    assert "cut short" in profile["notes"][0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--by", "core"], "it takes rank or thread"),
        (["--max-slowdown", "5"], "needs --vs"),
        (["--stage", "slove"], "nearest: 'solve'"),
        (["--csv", "absent/out.csv"], "absent/out.csv"),
    ],
)
def test_bad_options(timed, options, words):
    done = command("profile", timed(solve=[1]), *options)
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.parametrize("flat", [(), ("--flat",)])
def test_a_stage_that_did_not_run_fails_unless_this_command_leaves_it_out(
    timed, trace, clock, flat
):
    against = ("--vs", timed(a=[1], b=[1]), "--max-slowdown", "5", *flat)
    lacking = timed(a=[1])
    done = command("profile", lacking, *against)
    assert done.returncode == 1
    assert "fail  1 stage of the other trace did not run here" in done.stdout
    assert command("profile", lacking, *against, "--stage", "!b").returncode == 0

    filtered = trace(lambda: [clock.stage(name, 1) for name in "ab"], level="time", stage="!b")
    done = command("profile", filtered, *against)
    assert done.returncode == 1


def test_nothing_in_common_is_no_pass(timed):
    done = command("profile", timed(a=[1]), "--vs", timed(b=[1]), "--max-slowdown", "5")
    assert done.returncode == 2
    assert "no stage in common" in done.stderr


def test_an_archive_has_no_times(data):
    done = command("profile", f"{data}/cloudsc:input")
    assert done.returncode == 2
    assert "keeps no times" in done.stderr
