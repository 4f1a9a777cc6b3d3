"""`debug --at`, `--watch`, `--trap-fp` and `--break`, and the commands inside gdb."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from debugging import debug, frames, line_of, needs_gdb, stops
from helpers import COMMAND, ROOT, command, diff_json, python, strict_json

pytestmark = needs_gdb


def line(comment):
    return line_of("model.cpp", comment)


@pytest.fixture(scope="module")
def model(build):
    return build("debugged/model.cpp", "-g", "-O2", "-fopenmp")


@pytest.mark.parametrize("call", ["step/fill#2", "step/fill@t=20"])
def test_it_stops_in_the_users_frame_at_the_entry(model, call):
    done = debug("--at", call, "--ex", "print step", "--", model)
    assert done.returncode == 0
    assert stops(done.stdout) == [("stopped at the entry of 'step/fill#2'", line("entry"))]
    assert "'step#2' (t=20)" in done.stdout
    assert done.stdout.endswith("$1 = 2\n")


def test_a_write_through_a_vector_is_not_blamed_on_its_header(build):
    program = build("debugged/vectors.cpp", "-g", "-O1")
    done = debug("--at", "act", "--watch", "y[3]", "--", program)
    assert stops(done.stdout)[0][1] == line_of("vectors.cpp", "writes")


def test_an_array_that_is_mapped_after_the_entry_is_watched_in_hardware():
    program = python("""
        with ss.stage("s") as s:
            too_long_to_step_through = sum(range(1_000_000))
            y = np.ones(8_000_000)
            s.output("y", y)
    """)
    done = debug("--at", "s", "--watch", "y[4000000]", "--", *program)
    assert done.stdout.endswith("the last was at program.py:7\n")


def test_it_stops_in_c(build):
    done = debug("--at", "solve#1", "--ex", "print step", "--", build("debugged/plain.c", "-g"))
    assert stops(done.stdout)[0][1] in [line_of("plain.c", c) for c in ("entry", "after the entry")]
    assert done.stdout.endswith("$1 = 1\n")


@pytest.mark.skipif(not shutil.which("gfortran"), reason="`make extras` installs gfortran")
def test_it_stops_and_traps_in_fortran(build):
    program = build("debugged/bound.f90", "-g")
    done = debug("--at", "solve#1", "--ex", "print step", "--", program)
    assert stops(done.stdout)[0][1] == line_of("bound.f90", "entry")
    assert done.stdout.endswith("$1 = 1\n")
    done = debug("--at", "solve#2", "--trap-fp", "--", program)
    assert stops(done.stdout)[0][1] == line_of("bound.f90", "divides")


def test_fields_can_be_listed_and_printed_at_the_exit(model):
    commands = ["stages", "print u", "print u[1,2:4]", "print v", "next", "finish"]
    words = [word for each in commands for word in ("--ex", f"stagescope {each}")]
    done = debug("--at", "step/fill#1", "--exit", *words, "--", model)
    assert [headline for headline, _ in stops(done.stdout)] == [
        "stopped at the exit of 'step/fill#1'",
        "stopped at the entry of 'step/divide#1'",
        "stopped at the exit of 'step/divide#1'",
    ]
    assert "output u  float64[4,6]\n    output z  complex128[2]" in done.stdout
    assert re.search(r"output +u +float64\[4,6\] +0 +119 ", done.stdout)
    assert re.search(r" 109\n.* 113\n| 109 +113\n", done.stdout)
    assert "no open stage has marked 'v'; so far there are: u, z" in done.stderr


def test_a_watch_can_be_set_inside_gdb(model):
    commands = ["stagescope until u", "stagescope watch u[1,0]", "continue"]
    done = debug("--at", "step/fill#1", *(f"--ex={each}" for each in commands), "--", model)
    assert stops(done.stdout)[-1] == ("write 1 to u[1,0]: 1 -> 0", line("clears"))


@pytest.mark.parametrize("hardware", [1, 0])
def test_each_line_that_writes_a_cell(model, hardware):
    Path(".gdbinit").write_text(f"set can-use-hw-watchpoints {hardware}\n")
    done = debug("--at", "step/fill#2", "--watch", "u[1,2]", "--", model, env={"HOME": os.getcwd()})
    assert stops(done.stdout) == [
        ("write 1 to u[1,2]: 109 -> 0", line("clears")),
        ("write 2 to u[1,2]: 0 -> 209", line("sets")),
    ]
    assert "u[1,2] is 209 after 2 writes" in done.stdout
    assert done.returncode == 0


def test_a_write_of_the_same_value_is_a_write(model):
    if "with hardware" not in command("doctor").stdout:
        pytest.skip("there are no hardware watchpoints")
    done = debug("--watch", "u[0,0]", "--", model)
    assert [place for _, place in stops(done.stdout)] == [line("clears"), line("sets")]


def test_either_part_of_a_complex_cell(model):
    done = debug("--at", "step/fill#2", "--watch", "z[-1]", "--", model)
    assert stops(done.stdout) == [("write 1 to z[-1]: (0, 1) -> (0, 2)", line("imaginary"))]


def test_a_cell_that_nothing_writes(model):
    done = debug("--at", "step/fill#1", "--watch", "u[1,5]", "--", model)
    assert re.search(
        r"nothing \w+ u\[1,5\] from the entry to the exit of 'step/fill#1'", done.stdout
    )
    assert done.returncode == 0


def test_a_write_before_the_mark_is_found(model):
    done = debug("--at", "step/divide#2", "--watch", "u[23]", "--", model, "late")
    assert stops(done.stdout) == [("write 1 to u[23]: 7 -> 2", line("before the mark"))]


@pytest.mark.parametrize(
    ("what", "kind", "comment"),
    [
        ("nan", "an invalid operation", "divides"),
        ("threads", "an invalid operation", "divides"),
        ("inf", "a division by zero", "divides"),
        ("overflow", "an overflow", "overflows"),
    ],
)
def test_a_trap_in_that_call_alone(model, what, kind, comment):
    done = debug("--at", "step/divide#1", "--trap-fp", "--ex", "continue", "--", model, what)
    assert stops(done.stdout) == [(f"stopped at {kind} in 'step/divide#1'", line(comment))]
    assert line("outside") not in done.stdout
    assert "ended with 219\n" in done.stdout
    assert done.returncode == 1


def test_no_trap_is_left_behind_in_any_thread(model):
    done = debug("--at", "step/divide#0", "--trap-fp", "--ex", "continue", "--", model, "threads")
    assert "no invalid operation, division by zero or overflow happened in" in done.stdout
    assert "ended with 219\n" in done.stdout
    assert done.returncode == 0


def test_traps_that_could_not_look_are_no_pass(model):
    done = debug("--at", "step/divide#1", "--trap-fp", "--", model, "resets")
    assert (done.returncode, "switched the traps off" in done.stdout) == (2, True)
    done = debug("--trap-fp", "--", "sh", "-c", f"{model}; true")
    assert (done.returncode, "is a child of the one in gdb" in done.stderr) == (2, True)


def test_a_copy_is_not_watched():
    source = "with ss.stage('s') as s:\n    s.output('u', [1.0, 2.0])"
    done = debug("--watch", "u[1]", "--", *python(source))
    assert (done.returncode, "is constant or a copy" in done.stdout) == (2, True)


def test_without_a_call_every_stage_traps(model):
    done = debug("--trap-fp", "--", model)
    assert frames(done.stdout)[1] == ("main", line("outside"))


def test_a_breakpoint_inside_one_call(build):
    model = build("debugged/model.cpp", "-g", "-fopenmp")
    done = debug("--at", "step/fill#1", "--break", line("imaginary"), "--", model)
    assert stops(done.stdout)[0][1] == line("imaginary")
    assert "'step/fill#1'" in done.stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--at", "step/fil"], "step/fill"),
        (["--at", "step/fill#3"], "the last was 'step/fill#2'"),
        (["--break", "absent.cpp:3"], "the breakpoint 'absent.cpp:3' never resolved"),
        (["--break", "x; shell touch made"], "never resolved"),
        (["--at", "step/fill", "--watch", "v[0]"], "has no field 'v'; it has u, z"),
        (["--at", "step/fill", "--watch", "u[4,0]"], "is not a cell of output u  float64[4,6]"),
        (["--watch", "u[1:3]"], "it takes one cell"),
        (["--exit"], "--exit needs a call"),
        (["--debugger", "cuda-gdb-absent"], "there is no debugger 'cuda-gdb-absent'"),
    ],
)
def test_what_cannot_be_reached_is_told(model, options, words):
    done = debug(*options, "--", model)
    assert words in done.stdout + done.stderr
    assert done.returncode == 2
    assert not Path("made").exists()


def test_a_missing_gdb_is_told(model):
    assert "gdb is not installed" in debug("--", model, env={"PATH": "/nowhere"}).stderr
    done = command("doctor", env={"PATH": "/nowhere"})
    assert (done.returncode, "apt-get install gdb" in done.stdout) == (1, True)


def test_arguments_stay_text(model):
    words = ["a b", "", "$(touch made)", "'\"\\", "*", "x\ny", "> out", "--"]
    done = debug("--", model, "none", *words)
    assert "".join(f"<{word}>\n" for word in words) in done.stdout
    assert (done.returncode, os.listdir()) == (0, [])


def test_a_child_of_the_program_is_told_of(model):
    done = debug("--at", "step", "--", "sh", "-c", f"{model}; true")
    assert "is a child of the one in gdb" in done.stderr
    assert done.returncode == 2


def test_only_the_chosen_rank_runs_in_gdb(model):
    for rank, is_stopped in ((0, False), (1, True)):
        job = {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "2"}
        done = debug("--at", "step#1@rank=1", "--", model, env=job)
        assert (done.returncode, bool(stops(done.stdout))) == (0, is_stopped)


def follow(next_command):
    batch = next_command.replace("stagescope debug", "stagescope debug --batch")
    environment = {**os.environ, "PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}
    return subprocess.run(
        ["bash", "-c", batch], env=environment, capture_output=True, text=True
    ).stdout


def test_the_example_from_diff_to_the_faulty_line():
    example = ROOT / "examples" / "graph"
    for way in ("numpy", "native"):
        command("run", "-o", way, "--", sys.executable, example / "model.py", way)
    text = follow(diff_json("numpy", "native")["first"]["next"])
    file, number = re.search(r"the last was at (.*):(\d+)", text).groups()
    assert "/= leaving[node]" in Path(file).read_text().splitlines()[int(number) - 1]
    assert [name for name, _ in frames(text)][-3:] == ["with_extension", "main", "<module>"]


def test_from_nan_to_the_line_in_the_right_recording_from_anywhere(monkeypatch):
    source = """
        for name, shift in (("good", 1), ("bad", 0)):
            with ss.record(name), ss.stage("-it's $(odd)\\n") as s:
                x = np.arange(3.0) + shift
                with np.errstate(all="ignore"):
                    y = x / x
                s.output("y[", y)
        """
    subprocess.run(python(source, "my model.py"), check=True)
    before = {path: path.read_bytes() for path in Path("bad").resolve().iterdir()}
    monkeypatch.chdir("good")
    (origin,) = strict_json(command("nan", "../bad", "--json").stdout)["origins"]
    text = follow(origin["next"])
    assert re.search(r"stopped at an invalid operation.*\n.*model.py:\d+\n +\d+ \| y = x / x", text)
    assert {path: path.read_bytes() for path in before} == before


def test_the_doctor_finds_all_in_order_and_then_another_library():
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = command("doctor", env=path)
    assert done.returncode == 0, done.stdout
    assert "whose package loads this library" in done.stdout
    Path("libstagescope.so.1").write_bytes(b"")
    done = command("doctor", env={**path, "LD_LIBRARY_PATH": os.getcwd()})
    assert re.search(r"FAULT +library +programs load .* in place of", done.stdout)
