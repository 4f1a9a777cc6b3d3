"""No command spoils what is the user's, passes on what is private, or leaves a process behind."""

import os
import shlex
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from debugging import needs_gdb
from helpers import (
    COMMAND,
    command,
    noise,
    on_own_disk,
    python,
    single,
    strict_json,
    wait_until,
)

import stagescope as ss

MODEL = """
    name = sys.argv[1]
    x = np.linspace(1, 2, 40)
    for step in range(3):
        with ss.stage("s", step=step) as s:
            s.input("x", x)
            x = np.sqrt(x) + (0.25 if name == "port" else 0)
            s.output("x", x)
    is_altered = "STAGESCOPE_ISOLATE" in os.environ
"""


def result_of(extra):
    x = np.linspace(1, 2, 40)
    for _ in range(3):
        x = np.sqrt(x) + extra
    return x


def model(ending):
    return shlex.join(python(MODEL + "\n".join(f"    {line}" for line in ending.splitlines())))


def check(program, *options, port="{} port", **more):
    words = ["--reference", f"{program} reference", "--port", port.format(program)]
    return command("check", *words, *options, **more)


def contents(folder):
    def entry(path):
        if path.is_symlink() or path.is_dir():
            return os.readlink(path) if path.is_symlink() else None
        return path.read_bytes(), path.stat().st_mode, path.stat().st_nlink

    return {str(path.relative_to(folder)): entry(path) for path in Path(folder).rglob("*")}


def fill(folder):
    os.makedirs(f"{folder}/old/inner")
    for name in ("reference.dat", "port.dat", "log", "old/inner/kept"):
        Path(folder, name).write_text(f"{name}, from before\n")
    os.link(f"{folder}/port.dat", f"{folder}/twin")
    os.mkdir(f"{folder}/links")
    os.symlink("../old/inner/kept", f"{folder}/links/kept")
    os.symlink("nothing-yet", f"{folder}/dangling")


WRITERS = {
    "replace": "x.tofile(f'{out}/{name}.dat')",
    "one file": "x.tofile(f'{out}/result.dat')",
    "append": "print(name, x.sum().hex(), file=open(f'{out}/log', 'a'))",
    "in place": "np.memmap(f'{out}/{name}.dat', shape=1, dtype='f8')[0] += x[3]",
    "named by value": "d = f'{out}/{x[3].hex()}/a';os.makedirs(d, 0o777, True); x.tofile(d + '/x')",
    "through a link": "open(f'{out}/dangling', 'ab').write(x.tobytes())",
    "renamed": "import tempfile; f, t = tempfile.mkstemp(dir=out); os.write(f, x.tobytes());"
    "os.replace(t, f'{out}/{name}.dat')",
    "by a tool": "os.system(f'echo {x[3].hex()} > {out}/t; sed -i s/x/y/ {out}/t;"
    " mv {out}/t {out}/{name}.dat')",
    "moved and removed": "import shutil; is_altered and os.rename(f'{out}/old', f'{out}/new');"
    "is_altered and shutil.rmtree(f'{out}/new/inner')",
    "linked anew": "name == 'port' and os.system(f'cd {out}; ln -f log reference.dat;"
    " echo {x[3]} >> reference.dat')",
    "a link for a directory": "name == 'port' and "
    "os.system(f'cd {out}; rm -r links; ln -s old/inner links')",
    "crash": "(is_altered or name != 'port') and x.tofile(f'{out}/{name}.dat');"
    "name == 'port' and os.abort()",
}


@pytest.mark.parametrize("writer", WRITERS)
def test_after_check_the_files_are_those_of_ordinary_runs(writer):
    program = model(f"out = os.environ['OUT']\n{WRITERS[writer]}")
    for folder in ("plain", "checked"):
        fill(folder)
    for name in ("reference", "port"):
        subprocess.run(f"{program} {name}", shell=True, env={**os.environ, "OUT": "plain"})
    done = check(program, env={"OUT": "checked"})
    assert done.returncode == 1, done.stderr
    assert contents("checked") == contents("plain")
    assert not Path("stagescope-check/1/saved").exists()


@pytest.mark.parametrize("source", ["marks.f90", "marks.cpp"])
def test_files_of_compiled_programs_and_of_the_shell_are_put_back(source):
    text = {
        "marks.f90": "open(9, file='out', position='append'); write(9, *) 1; end",
        "marks.cpp": '#include <fstream>\nint main() { std::ofstream("out", std::ios::app) << 1; }',
    }[source]
    Path(source).write_text(text)
    subprocess.run(["g++" if "cpp" in source else "gfortran", "-O1", source], check=True)
    check(model("print(x.sum().hex())"), port="./a.out; {} port >> printed")
    assert (Path("out").read_text().split(), len(Path("printed").read_text().split())) == (["1"], 1)


def test_a_run_that_drops_the_guard_is_followed_by_an_ordinary_one():
    program = "LD_PRELOAD= " + model("x.tofile(name + '.dat')")
    done = check(program)
    assert "did not keep LD_PRELOAD" in done.stderr
    assert np.array_equal(np.fromfile("reference.dat"), result_of(0))
    assert np.array_equal(np.fromfile("port.dat"), result_of(0.25))


def test_a_program_with_a_preloaded_sanitizer_runs_under_the_guard():
    asan = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    tool = f"LD_PRELOAD={asan}:$LD_PRELOAD ASAN_OPTIONS=detect_leaks=0:log_path=$PWD/report touch x"
    done = check(f"{tool} && {model('pass')}", port="{} reference")
    assert done.returncode == 0, done.stderr


def with_child(ending):
    start = "import subprocess, time\nchild = subprocess.Popen(os.environ['CHILD'], shell=True, "
    # The log is not put back, so the test finds there what an altered run did.
    return model(f"{start}start_new_session=True)\nprint(child.pid, flush=True)\n{ending}")


def survivors():
    logs = Path("stagescope-check").rglob("*.log")
    pids = [word for log in logs for word in log.read_text().split()[:1]]
    assert pids
    return [pid for pid in pids if Path("/proc", pid).exists()]


def test_check_leaves_no_process_behind():
    program = with_child("name == 'port' or child.kill()")
    assert "has left behind" in check(program, env={"CHILD": "exec sleep 600"}).stderr
    assert survivors() == []


def test_pipelines_of_the_user_and_of_the_port_finish():
    port = f"bash -c {shlex.quote(model('print(1)') + ' port > >(sleep 0.3; cat > late)')}"
    words = [str(COMMAND), "check", "--reference", f"{model('print(1)')} reference", "--port", port]
    done = subprocess.run(["bash", "-c", f"{shlex.join(words)} > >(cat)"], capture_output=True)
    assert (done.returncode, b"checked" in done.stdout, Path("late").read_text()) == (
        1,
        True,
        "1\n",
    )


def test_each_run_of_the_port_finds_the_files_as_they_were():
    program = model("")
    command("run", "-o", "reference", "--", *shlex.split(program), "a")
    done = command("check", "--reference", "reference", "--port", f"mkdir out && {program} a")
    assert (done.returncode, os.path.isdir("out")) == (0, True), done.stderr


@pytest.mark.parametrize(("name", "status"), [("reference", 2), ("port", 1)])
def test_a_program_that_hangs_is_ended(name, status):
    program = with_child(f"name == {name!r} and time.sleep(600)")
    done = check(program, "--timeout", "4", env={"CHILD": "trap '' TERM; sleep 600"})
    assert done.returncode == status
    assert "did not end within the --timeout of 4 s" in done.stdout + done.stderr
    assert survivors() == []


@pytest.mark.parametrize(("run", "more"), [("minus", ""), ("port", ", 'up', 'down', 'port'")])
def test_ctrl_c_puts_the_files_back_and_says_which_runs_were_altered(run, more):
    trace = "twins/1" if run == "minus" else "port.trace"
    is_run = f"os.environ['STAGESCOPE_TRACE'].endswith({trace!r})"
    ending = f"x.tofile(name + '.dat')\nif {is_run}:"
    program = with_child(f"{ending} print('waiting', flush=True); time.sleep(600)")
    words = [COMMAND, "check", "--reference", f"{program} reference", "--port", f"{program} port"]
    env = {**os.environ, "CHILD": "sleep 600"}
    log = Path(f"stagescope-check/1/{run}.log")
    with subprocess.Popen(
        words,
        env=env,
        stderr=subprocess.PIPE,
        text=True,
        # A suite that was started in the background hands down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: log.exists() and "waiting" in log.read_text())
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == -signal.SIGINT
    assert f"values: 'plus', 'minus'{more}. The files that they wrote have been put" in said
    assert np.array_equal(np.fromfile("reference.dat"), result_of(0))
    assert survivors() == []


def test_a_check_that_was_killed_leaves_its_copies_and_the_next_says_so():
    program = model("x.tofile(name + '.dat')")
    killer = '[ -z "$STAGESCOPE_ISOLATE" ] || kill -KILL $PPID'
    command("check", "--reference", f"{program} reference; {killer}", "--port", f"{program} port")
    saved = Path("stagescope-check/1/saved").glob("*/path")
    (entry,) = [path.parent for path in saved if os.readlink(path).endswith("reference.dat")]
    assert np.array_equal(np.fromfile(entry / "was"), result_of(0))
    assert "the files in 'stagescope-check/1/saved'" in check(program).stderr


@pytest.mark.parametrize("source", ["pipe", "file", "endless"])
def test_every_run_gets_the_same_input(source):
    program = model("print(len(sys.stdin.read(300000)))")
    Path("input").write_text("skipped" + "y" * 200000)
    with open("input") as file, subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        file.seek(7)
        given = {"file": {"stdin": file}, "endless": {"stdin": endless.stdout}}
        check(program, **given.get(source, {"input": "y" * 200000}))
        endless.kill()
    sizes = [log.read_text() for log in Path("stagescope-check/1").glob("*.log")]
    assert sizes == ["300000\n" if source == "endless" else "200000\n"] * 3


@pytest.mark.parametrize("kilobytes", [400, 1300])
def test_a_disk_that_fills_during_check_is_named(build, kilobytes):
    program = f"{build('faults.c', '-O1', '-pthread')} alone 24"
    script = '"$0" check -o disk/c --reference "$1" --port "$1" --all'
    done = on_own_disk(f"size={kilobytes}k", script, COMMAND, program)
    assert (done.returncode, "No space left" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("options", [["--jitter", "1"], ["--isolate", "--against", "reference"]])
def test_run_says_once_that_the_results_are_altered(options):
    program = model("")
    command("run", "-o", "reference", "--", "sh", "-c", f"{program} a; {program} b")
    done = command("run", "-o", "t", *options, "--", "sh", "-c", f"{program} a; {program} b")
    assert done.stderr.count("alters the program's own results") == 1


def test_a_recording_does_not_replace_its_reference(trace):
    path = trace(single(noise(3)))
    os.symlink(path, "alias")
    before = contents(path)
    for name in (path, "alias", f"{path}/"):
        with pytest.raises(ss.Error, match="the reference itself"):
            ss.record(name, against=path, overwrite=True).__enter__()
    env = {
        "STAGESCOPE_TRACE": "alias",
        "STAGESCOPE_AGAINST": str(path),
        "STAGESCOPE_OVERWRITE": "1",
    }
    assert subprocess.run(f"{model('')} a", shell=True, env={**os.environ, **env}).returncode == 2
    assert contents(path) == before


@pytest.mark.parametrize(
    "words",
    [
        "diff a.npy b.npy --html a.npy",
        "diff a.npy b.npy --junit ./b.npy",
        "diff a.npy b.npy --junit alias --json",
        "diff a.npy absent --junit a.npy",
        "diff a.npy a.npy --noise b.npy --html b.npy",
        "diff 'a.npy:uint8[-1]' b.npy --html a.npy",
        "diff a.npy b.npy --map rules --junit rules",
        "diff a.npy b.npy --html same --junit same",
        "diff port.trace port.trace --html port.trace/*.events",
        "profile port.trace --csv port.trace/*.events",
        "profile port.trace --chrome port.trace/*.data",
        "profile port.trace --folded port.trace/*.command",
        "check --reference port.trace --port true -o . --overwrite",
        "check --reference 'sh rules' --port true --junit rules",
        "sweep n=1,2 --csv rules -- sh rules {n}",
        "convert a.npz a.npz --overwrite",
    ],
)
def test_no_command_writes_over_its_input(words):
    with ss.record("port.trace"), ss.stage("s") as s:
        s.output("x", noise(3))
    for name in ("a.npy", "b.npy"):
        np.save(name, noise(3))
    np.savez("a.npz", noise(3))
    os.link("a.npy", "alias")
    Path("rules").write_text("# none\n")
    before = contents(".")
    done = subprocess.run(f"{COMMAND} {words}", shell=True, capture_output=True, text=True)
    assert (done.returncode, contents(".") == before) == (2, True), done.stderr


@pytest.mark.parametrize("target", ["", "npz", "out.txt", "out.npzz", "out:", ":p", ".nc4x", None])
def test_convert_guesses_no_target(target):
    np.save("a.npy", noise(3))
    done = command("convert", "a.npy", *[target] * (target is not None))
    assert (done.returncode, os.listdir()) == (2, ["a.npy"])


@pytest.mark.parametrize("mode", [0o600, 0o640])
@pytest.mark.parametrize("target", ["b.npz", "b.nc", "b.safetensors", "b.trace", "b:p", "html"])
def test_what_is_made_is_no_more_open_than_its_source(target, mode):
    np.save("a.npy", noise(3))
    os.chmod("a.npy", mode)
    words = ["diff", "a.npy", "a.npy", "--html"] if target == "html" else ["convert", "a.npy"]
    assert command(*words, target).returncode == 0
    modes = {stat.S_IMODE(path.stat().st_mode) for path in Path().rglob("*") if path.is_file()}
    assert modes == {mode}


class TestSecrets:
    SECRETS = (b"abc123", b"xyz789")

    @pytest.fixture
    def program(self):
        return f"env KEY=xyz789 {model('print(sys.argv, os.environ)')}"

    def assert_none_in(self, *texts):
        made = [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
        assert len(made) + len(texts) > 1
        for text in (*made, *map(str.encode, texts)):
            assert not any(secret in text for secret in self.SECRETS)

    def record(self, program):
        os.mkdir("out")
        for name in ("reference", "port"):
            command("run", "-o", name, "--", *shlex.split(program), name, "--token=abc123")

    def test_reports_and_copies_hold_none(self, program):
        self.record(program)
        reports = ["--html", "out/r.html", "--junit", "out/r.xml"]
        texts = [command("diff", "reference", "port", *reports, "--json").stdout]
        texts += [str(ss.diff("reference", "port")), command("nan", "port", "--json").stdout]
        texts.append(command("profile", "port", "--json", "--chrome", "out/t.json").stdout)
        for target in ("a.trace", "a.npz", "a.nc", "a.safetensors", "archive:a"):
            assert command("convert", "port", f"out/{target}").returncode == 0
        self.assert_none_in(*texts)
        holders = [path for path in Path("port").iterdir() if b"abc123" in path.read_bytes()]
        assert [stat.S_IMODE(path.stat().st_mode) for path in holders] == [0o600]
        assert ss.open("port").command[-1] == "--token=abc123"

    def test_a_copy_of_a_trace_of_the_first_release_has_no_command(self):
        old = Path(__file__).parent / "compat" / "format-1" / "full"
        command("convert", old, "copy")
        assert (len(ss.open(old).command) > 0, ss.open("copy").command) == (True, [])

    @pytest.mark.parametrize("port", ["{} port --token=abc123", "echo abc123; false"])
    def test_check_holds_none(self, program, port):
        os.mkdir("out")
        done = check(program, "--json", "--junit", "out/r.xml", "--html", "out/r.html", port=port)
        self.assert_none_in(done.stdout)

    @needs_gdb
    def test_debug_finds_the_command_in_the_trace(self, program):
        self.record(program)
        os.chdir("out")
        done = command("diff", "../reference", "../port", "--json")
        words = shlex.split(strict_json(done.stdout)["first"]["next"])[1:]
        done = command(*words, "--batch")
        assert (done.returncode, "program.py" in done.stdout) == (0, True), done.stderr
        command("convert", "../port", "copy")
        assert "Add -- PROGRAM" in command("debug", "--trace", "copy").stderr
