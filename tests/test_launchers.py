"""Open MPI, MPICH and torchrun are real. Slurm's variables are those of its src/common/env.c."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, EXAMPLES, ROOT, command, diff_json, mpirun, python, wait_until

import stagescope as ss

MARKS = """
    with ss.stage("s") as s:
        s.output("x", np.array([float(sys.argv[1])]))
"""
needs_mpich = pytest.mark.skipif(
    not shutil.which("mpiexec.mpich"), reason="`make extras` installs MPICH"
)


def slurm(rank, count, step=0):
    return {
        "SLURM_JOB_ID": "77",
        "SLURM_STEP_ID": str(step),
        "SLURM_PROCID": str(rank),
        "SLURM_STEP_NUM_TASKS": str(count),
    }


def pmi(rank, count):
    return {"PMI_RANK": str(rank), "PMI_SIZE": str(count)}


def static_torchrun(rank, count):
    ranks = {"RANK": str(rank), "WORLD_SIZE": str(count)}
    return ranks | {"TORCHELASTIC_RUN_ID": "none", "MASTER_PORT": "29500"}


def start(words, variables, **options):
    return subprocess.Popen(words, env=os.environ | variables, text=True, **options)


def together(*processes):
    return [process.wait() for process in processes]


def values(trace="t"):
    return [(call.rank, call.outputs["x"][0]) for call in ss.open(trace).calls]


def all_ranks(count, value):
    return [(rank, value) for rank in range(count)]


@pytest.fixture(params=["variables", "run inside", "record"])
def recorder(request):
    """Gives the words of one rank's command, which records `value` into t."""

    def words(value, overwrite):
        if request.param == "record":
            source = f"with ss.record('t', overwrite={overwrite}):" + MARKS
            return [*python(source), str(value)]
        program = [*python(MARKS), str(value)]
        if request.param == "variables":
            return ["env", "STAGESCOPE_TRACE=t", f"STAGESCOPE_OVERWRITE={overwrite:d}", *program]
        return [COMMAND, "run", "-o", "t", *["--overwrite"] * overwrite, "--", *program]

    return words


def real(prefix):
    return lambda count, words: subprocess.run([*prefix(count), *words], timeout=120)


def in_turn(variables):
    """The last rank first, and each to its end: no rank finds another one running."""

    def launch(count, words):
        for rank in reversed(range(count)):
            start(words, variables(rank, count)).wait()

    return launch


LAUNCHERS = [
    pytest.param(real(mpirun), id="Open MPI"),
    pytest.param(real(lambda n: ["mpiexec.mpich", "-n", str(n)]), id="MPICH", marks=needs_mpich),
    pytest.param(in_turn(lambda *ranks: slurm(*ranks) | pmi(*ranks)), id="srun with PMI"),
    pytest.param(in_turn(pmi), id="PMI with no id"),
    pytest.param(in_turn(static_torchrun), id="torchrun with one id for all jobs"),
]


@pytest.mark.parametrize("launch", LAUNCHERS)
def test_a_job_is_one_trace_and_the_next_replaces_it_only_if_asked(launch, recorder):
    launch(3, recorder(1, overwrite=True))
    assert values() == all_ranks(3, 1)
    launch(3, recorder(2, overwrite=False))
    assert values() == all_ranks(3, 1)
    launch(3, recorder(3, overwrite=True))
    assert values() == all_ranks(3, 3)
    launch(2, recorder(4, overwrite=True))
    assert values() == all_ranks(2, 4)
    assert len({path.name[:12] for path in Path("t").iterdir()}) == 1


@needs_mpich
def test_a_program_that_is_built_with_mpich():
    source = ROOT / "examples" / "ranks" / "heat.cpp"
    flags = command("config", "--cflags", "--libs").stdout.split()
    subprocess.run(["mpicxx.mpich", source, "-o", "heat", *flags], check=True)
    command("run", "-o", "one", "--", *mpirun(1, EXAMPLES / "heat"), check=True)
    variables = {"STAGESCOPE_TRACE": "four", "STAGESCOPE_OVERWRITE": "1"}
    for fault, verdict in ((["skip"], "suspect"), ([], "identical")):
        assert start(["mpiexec.mpich", "-n", "4", "./heat", *fault], variables).wait() == 0
        assert diff_json("one", "four")["verdict"] == verdict


def test_many_jobs_with_one_id():
    words = [EXAMPLES / "diffusion"]
    for _ in range(10):
        variables = {"STAGESCOPE_TRACE": "t", "STAGESCOPE_OVERWRITE": "1"}
        ranks = [start(words, pmi(r, 8) | variables, stdout=subprocess.DEVNULL) for r in range(8)]
        assert together(*ranks) == [0] * 8
        assert len(list(Path("t").glob("*.events"))) == 8
        assert command("verify", "t").returncode == 0


def test_the_programs_of_one_rank_share_its_trace():
    script = ["sh", "-c", '"$@" 1; "$@" 2; true', "sh", *python(MARKS)]
    together(*(start(script, pmi(rank, 2) | {"STAGESCOPE_TRACE": "t"}) for rank in range(2)))
    assert values() == [(0, 1), (0, 2), (1, 1), (1, 2)]


def test_a_job_that_records_other_ranks_than_the_last():
    for kept in "01":
        variables = {"STAGESCOPE_TRACE": "t", "STAGESCOPE_OVERWRITE": "1", "STAGESCOPE_RANK": kept}
        together(*(start([*python(MARKS), "5"], pmi(rank, 2) | variables) for rank in range(2)))
        assert values() == [(int(kept), 5)]


def test_a_slow_rank_leaves_the_next_recording_of_a_fast_one():
    source = (
        "for value in (1, 2):\n  sys.argv[1:] = [value]\n  with ss.record('t', overwrite=True):"
    )
    in_turn(pmi)(2, python(source + MARKS))
    assert values() == all_ranks(2, 2)


def test_a_slow_rank_of_a_script_that_records_twice(recorder):
    script = ["sh", "-c", '"$@" 1 && "$@" 2; true', "sh", *recorder(0, overwrite=True)[:-1]]
    in_turn(pmi)(2, script)
    assert [rank for rank, value in values() if value == 2] == [0, 1]


@pytest.mark.parametrize("variables", [{}, pmi(0, 2)])
def test_a_recording_that_is_under_way_is_not_replaced(variables):
    waits = python(MARKS + "    open('ready', 'w').close()\n    input()\n", "waits.py")
    first = start([*waits, "1"], variables | {"STAGESCOPE_TRACE": "t"}, stdin=subprocess.PIPE)
    wait_until(Path("ready").exists)
    second = command("run", "-o", "t", "--overwrite", "--", *python(MARKS), 2, env=variables)
    first.communicate("\n")
    assert (second.returncode, "is still recording" in second.stderr) == (2, True)
    assert values() == [(0, 1)]


@pytest.mark.parametrize(
    "outer", [slurm(1, 2), static_torchrun(1, 4), slurm(0, 1) | pmi(0, 1)], ids=str
)
def test_the_innermost_launcher_gives_the_ranks(outer):
    assert start(mpirun(3, *python(MARKS), "1"), outer | {"STAGESCOPE_TRACE": "t"}).wait() == 0
    assert values() == all_ranks(3, 1)


def test_srun_from_a_shell_that_srun_started_with_pmi():
    in_turn(lambda *ranks: slurm(*ranks) | pmi(0, 1) | {"STAGESCOPE_TRACE": "t"})(
        2, [*python(MARKS), "1"]
    )
    assert values() == all_ranks(2, 1)


@pytest.mark.parametrize("inside_run", [False, True])
def test_torchrun_on_two_nodes_inside_srun(with_torch, inside_run, unused_port):
    _, script = python(
        "if os.environ['RANK'] == '3': sys.argv[1] = sys.argv[2]" + MARKS.replace("\n    ", "\n")
    )

    def job(trace, last, *options):
        nodes = []
        for node in range(2):
            words = with_torch(["python", "-m", "torch.distributed.run", "--nnodes=2"])
            words += ["--nproc-per-node=2", f"--node-rank={node}", "--master-addr=127.0.0.1"]
            words += [f"--master-port={unused_port}", script, "1", last]
            if inside_run:
                words = [COMMAND, "run", *options, "--", *words]
            nodes.append(start(words, slurm(node, 2) | {"STAGESCOPE_TRACE": trace}))
        return together(*nodes)

    assert job("t", "1") == [0, 0]
    assert values() == all_ranks(4, 1)
    if inside_run:
        assert job("u", "2", "--against", "t", "--keep-going") == [1, 1]


@pytest.mark.parametrize(("skew", "words"), [(0, "own clocks"), (3600, "never ran together")])
def test_hosts_whose_clocks_differ(skew, words):
    source = ROOT / "tests" / "programs" / "other_host.c"
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", "host.so"], check=True)
    meets = """
        with ss.stage("s") as s:
            s.output("x", np.ones(1))
            open(os.environ["HOST"], "w").close()
            while not (os.path.exists("a") and os.path.exists("b")):
                pass
    """
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {Path('host.so').absolute()}"
    common = {"STAGESCOPE_TRACE": "t", "LD_PRELOAD": preloaded}
    hosts = [{"HOST": "a", "SKEW": "0"}, {"HOST": "b", "SKEW": str(skew)}]
    program = python(meets)
    together(*(start(program, slurm(r, 2) | common | hosts[r]) for r in range(2)))
    assert values() == all_ranks(2, 1)
    assert words in command("profile", "t", "--chrome", "t.json").stdout
    timeline = json.loads(Path("t.json").read_text())
    assert words in timeline["otherData"]["notes"][0]
    first, second = (event for event in timeline["traceEvents"] if event["ph"] == "X")
    assert abs(first["ts"] - second["ts"]) < 1e6 * 600


@needs_mpich
def test_diff_under_the_launcher_of_another_mpi():
    np.save("a.npy", np.ones(3))
    np.save("b.npy", np.arange(3.0))
    words = ["mpiexec.mpich", "-n", "2", COMMAND, "diff", "a.npy", "b.npy"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "another MPI" in done.stderr) == (1, True)


@pytest.mark.parametrize("how", ["two programs", "a script"])
def test_diff_on_one_rank_does_not_wait_for_the_others(how):
    np.save("a.npy", np.ones(3))
    diff = [str(COMMAND), "diff", "a.npy", "a.npy"]
    script = ["sh", "-c", '[ $OMPI_COMM_WORLD_RANK = 1 ] || exec "$@"', "sh", *diff]
    words = mpirun(2, *script)
    if how == "two programs":
        words = [*mpirun(1, *diff), ":", "-n", "1", sys.executable, "-c", "pass"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout.count("identical")) == (0, 1)
