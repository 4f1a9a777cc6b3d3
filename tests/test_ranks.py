import itertools
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    COMMAND,
    EXAMPLES,
    Marked,
    call,
    command,
    diff_json,
    mpirun,
    noise,
    profile_json,
    strict_json,
)
from hypothesis import given
from hypothesis import strategies as st

import stagescope as ss

HEAT = EXAMPLES / "heat"
U = noise(12, 10)


def record(name, count, *words, options=()):
    return command("run", "-o", name, *options, "--", *mpirun(count, HEAT, *words))


@pytest.fixture(scope="module")
def one(tmp_path_factory):
    path = tmp_path_factory.mktemp("heat") / "one"
    assert record(path, 1).returncode == 0
    return path


def test_one_rank_agrees_with_four_inside_or_around_run(one):
    record("four", 4)
    subprocess.run(mpirun(3, COMMAND, "run", "-o", "three", "--", HEAT), check=True)
    for pair in ((one, "four"), ("four", "three"), ("three", one)):
        result = diff_json(*pair)
        assert (result["verdict"], result["compared"]) == ("identical", 20)
    assert {row["stage"] for row in profile_json("four")["imbalance"]} == {
        "step",
        "step/exchange",
        "step/diffuse",
    }


def test_a_skipped_exchange_is_named(one):
    record("good", 4)
    record("bad", 4, "skip")
    (finding,) = diff_json(one, "bad")["findings"]
    assert (finding["stage"], finding["call"], finding["cells"]) == ("step/diffuse", 2, 6 * 14)
    assert "boundary" in finding["causes"]
    assert "the exchange before this call was skipped" in finding["message"]
    first = diff_json("good", "bad")["first"]
    assert (first["stage"], first["call"]) == ("step/exchange", 2)

    alone = command("diff", one, "bad", "--all").stdout
    for count in (2, 4):
        done = subprocess.run(
            mpirun(count, COMMAND, "diff", one, "bad", "--all"), capture_output=True, text=True
        )
        assert (done.returncode, done.stdout) == (1, alone)
    done = subprocess.run(mpirun(2, COMMAND, "diff", one, "absent"), capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("does not exist")) == (2, 1)


def test_nan_blames_only_the_rank_that_made_it():
    record("t", 4, "nan")
    (origin,) = ss.nan("t").origins
    assert (origin.stage, origin.call, origin.rank, origin.survives) == ("step/diffuse", 2, 2, True)
    assert "global cell [15,5]" in command("nan", "t").stdout


def test_a_rank_that_died_is_named_and_one_that_stopped_is_no_crash(one):
    assert record("died", 4, "die").returncode != 0
    assert "on rank 2" in command("verify", "died").stdout
    assert diff_json(one, "died")["verdict"] == "incomplete"
    # Rank 3 may be two steps behind rank 1, and an output counts only with the pieces of all ranks.
    assert record("stopped", 4, options=["--stop-after", "step/diffuse#3@rank=1"]).returncode == 0
    assert command("verify", "stopped").returncode == 0
    assert diff_json(one, "stopped", "--common")["verdict"] == "identical"


def test_live_comparison_and_check_across_decompositions(one):
    assert record("good", 3, options=["--against", one]).returncode == 0
    done = record("bad", 3, "skip", options=["--against", one, "--isolate"])
    assert (done.returncode, "step/diffuse#2" in done.stderr) == (1, True)
    programs = [
        "--reference",
        " ".join(mpirun(2, HEAT)),
        "--port",
        " ".join(mpirun(3, HEAT, "skip")),
    ]
    result = strict_json(command("check", *programs, "--json").stdout)
    assert [(each["stage"], each["call"]) for each in result["findings"]] == [("step/diffuse", 2)]


def job(path, count, program):
    """Records `program(rank)` for each rank in turn, as torchrun would start it."""
    variables = {"WORLD_SIZE": str(count), "TORCHELASTIC_RUN_ID": str(path), "RANK": ""}
    Path(path).mkdir()
    try:
        os.environ.update(variables)
        for rank in range(count):
            os.environ["RANK"] = str(rank)
            # A second recording of one process into one path would be another run.
            alias = Path(f"{path}-{rank}")
            alias.symlink_to(path)
            with ss.record(alias):
                program(rank)
    finally:
        for name in variables:
            del os.environ[name]
    return path


def piece(whole, rows, columns=None, halo=0):
    columns = columns or range(whole.shape[1])
    cells = np.pad(whole, halo)[
        rows.start : rows.stop + 2 * halo, columns.start : columns.stop + 2 * halo
    ]
    return Marked(
        cells, halo=halo, global_shape=whole.shape, global_start=(rows.start, columns.start)
    )


def splits(extent):
    cuts = st.sets(st.integers(1, extent - 1), max_size=2)
    return cuts.map(
        lambda inner: [range(*ends) for ends in itertools.pairwise([0, *sorted(inner), extent])]
    )


GRIDS = st.tuples(splits(12), splits(10)).map(lambda axes: list(itertools.product(*axes)))
NUMBERS = itertools.count()


@given(
    first=GRIDS,
    second=GRIDS,
    halo=st.integers(0, 2),
    cell=st.tuples(st.integers(0, 11), st.integers(0, 9)),
)
def test_any_two_decompositions_name_the_global_cell_and_its_rank(first, second, halo, cell):
    bad = U.copy()
    bad[cell] += 1
    reference = job(
        f"{next(NUMBERS)}", len(first), lambda r: call("s", {}, {"u": piece(U, *first[r])})
    )
    run = job(
        f"{next(NUMBERS)}",
        len(second),
        lambda r: call("s", {}, {"u": piece(bad, *second[r], halo)}),
    )
    (finding,) = ss.diff(reference, run).findings
    rows, columns = second[finding.rank]
    assert (finding.global_index, finding.cells) == (cell, 1)
    assert finding.local_index == (cell[0] - rows.start + halo, cell[1] - columns.start + halo)


def test_eight_cells_and_a_skipped_exchange():
    u = np.arange(10.0) ** 2
    u[[0, -1]] = 0

    def stencil(cells, start):
        place = {"global_shape": 8, "global_start": start}
        call(
            "smooth",
            {"u": Marked(cells, halo=1, **place)},
            {"v": Marked(np.convolve(cells, [1, 1, 1], "valid"), **place)},
        )

    job("one", 1, lambda rank: stencil(u, 0))
    job("two", 2, lambda rank: stencil(np.pad(u[1 + 4 * rank : 5 + 4 * rank], 1), 4 * rank))
    (finding,) = diff_json("one", "two")["findings"]
    assert finding["box"] == {"lowest": [3], "highest": [4]}
    assert "only at the boundaries of ranks" in finding["message"]


@pytest.mark.parametrize("marks", ["both", "none"])
def test_an_exchange_that_adds_a_nan_into_other_ranks(marks):
    def program(rank):
        own = np.array([1.0, np.nan if rank == 2 else 2, 3])
        total = np.array([4.0, np.nan, 12])
        call("local", {"x": np.ones(3)}, {"u": own})
        with ss.stage("sum") as s:
            s.declare(kind="exchange")
            if marks == "both":
                s.input("u", own)
                s.output("u", total)
        call("use", {"u": total}, {"v": 2 * total})

    origins = ss.nan(job("t", 4, program)).origins
    assert [(each.stage, each.rank, each.survives) for each in origins] == [("local", 2, True)]


def test_origins_are_ordered_by_steps_and_not_by_ranks_or_clocks():
    def program(rank):
        for step in range(4):
            for block in range(3 - rank):
                fails = step == 3 - rank and block == 0
                call(
                    "s",
                    {"x": np.ones(2)},
                    {f"u{step}": np.array([1, np.nan if fails else 2])},
                    {"step": step},
                )

    assert [each.rank for each in ss.nan(job("t", 3, program)).origins] == [2, 1, 0]


def test_a_missing_rank_never_passes():
    for name, count in (("a", 3), ("b", 3), ("c", 2)):
        job(
            name,
            count,
            lambda r, n=12 // count: call("s", {}, {"u": piece(U, range(n * r, n * r + n))}),
        )
    for name in "ab":
        for file in Path(name).glob("*-r1-*"):
            file.unlink()
    assert diff_json("a", "b")["verdict"] == "incomplete"
    for words in (["diff", "a", "b"], ["diff", "c", "b"], ["verify", "b"]):
        done = command(*words)
        assert (done.returncode > 0, "rank 1 of 3" in done.stdout + done.stderr) == (True, True)


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (lambda r: piece(U, range(5 * r, 5 * r + 5)), "cover 100 of the 120"),
        (lambda r: piece(U, range(5 * r, 5 * r + 7)), "two of its pieces"),
        (lambda r: U + r, "has no place"),
    ],
)
def test_a_field_that_cannot_be_joined_prevents_a_pass(field, message):
    job("one", 1, lambda r: call("s", {"dt": 0.5}, {"u": U, "v": U}))
    job(
        "two",
        2,
        lambda r: call("s", {"dt": 0.5}, {"u": piece(U, range(6 * r, 6 * r + 6)), "v": field(r)}),
    )
    result = diff_json("one", "two")
    assert (result["verdict"], message in str(result["gaps"])) == ("incomplete", True)
    assert diff_json("one", "two", "--field", "!v")["verdict"] == "identical"


def test_padded_blocks_without_meta_values(trace):
    def blocks():
        for step in range(2):
            for start in range(0, 12, 5):
                padded = np.pad(U + step, ((0, 3), (0, 0)), constant_values=np.nan)[
                    start : start + 5
                ]
                place = {
                    "global_shape": U.shape,
                    "global_start": (start, 0),
                    "blocked": (0, min(5, 12 - start)),
                }
                call("kernel", {}, {"u": Marked(padded, **place)})

    whole = trace([("kernel", {}, {"u": U + step}) for step in range(2)])
    assert ss.diff(whole, trace(blocks)).verdict == "identical"


def test_a_piece_outside_its_global_array_is_a_mistake(trace):
    with pytest.raises(ss.Error, match="reach outside the global shape"):
        trace([("s", {}, {"u": Marked(U, global_shape=(12, 10), global_start=(1, 0))})])


def test_many_ranks_with_few_open_files(trace):
    whole = noise(300, 8)
    job("many", 300, lambda rank: call("s", {}, {"u": piece(whole, range(rank, rank + 1))}))
    whole[234, 5] += 1
    reference = trace([("s", {}, {"u": whole})])
    done = command(
        "diff",
        reference,
        "many",
        "--json",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)),
    )
    first = strict_json(done.stdout)["first"]
    assert (first["rank"], first["index"]) == (234, [234, 5])


def test_a_live_run_that_cannot_see_everything_does_not_pass(one, trace):
    assert record("stops", 3, "skip", options=["--against", one]).returncode == 1
    done = record("summary", 3, options=["--against", one, "--level", "summary"])
    assert (done.returncode, "incomplete" in done.stderr) == (1, True)

    def blocks(length, end):
        return [
            ("s", {}, {"u": piece(U, range(start, start + length))})
            for start in range(0, end, length)
        ]

    reference = trace(blocks(4, 12))
    trace(blocks(3, 12), against=reference)
    with pytest.raises(ss.Error, match="cover 90 of the 120 cells"):
        trace(blocks(3, 9), against=reference)
