import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import stagescope as ss

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
COMMAND = Path(ss.__file__).parent / "bin" / "stagescope"
BUILD = COMMAND.resolve().parent.parent
EXAMPLES = BUILD / "examples"
COMPAT = ROOT / "tests" / "compat"


def command(*arguments, env=None, **options):
    return subprocess.run(
        [COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
        env={**os.environ, **(env or {})},
        **options,
    )


def commands():
    return command("_complete", "").stdout.split()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.0002)


def strict_json(text):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


def diff_json(*arguments):
    done = command("diff", *arguments, "--json")
    result = strict_json(done.stdout)
    assert done.returncode == (0 if result["verdict"] in ("identical", "equivalent") else 1)
    return result


def python(source, name="program.py"):
    """The command line of a script, which is written to the working directory."""
    header = "import os, sys\nimport numpy as np\nimport stagescope as ss\n"
    Path(name).write_text(header + textwrap.dedent(source))
    return [sys.executable, name]


def compiler_for(source):
    compilers = {".c": "gcc -std=c11", ".cpp": "g++ -std=c++17", ".f90": "gfortran -std=f2018"}
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    return [*compilers[Path(source).suffix.lower()].split(), *strict]


def compile_program(name, flags, output):
    needed = command("config", "--cflags", "--libs").stdout.split()
    source = ROOT / "tests" / "programs" / name
    subprocess.run([*compiler_for(name), source, *flags, "-o", output, *needed, "-lm"], check=True)
    return output


def assert_scales_twice(*program, stagescope=COMMAND):
    """Records one of the programs in tests/compat."""
    subprocess.run([stagescope, "run", "-o", "t", "--overwrite", "--", *program], check=True)
    calls = ss.open("t").calls
    assert [call.stage for call in calls] == ["step", "step/scale"] * 2
    assert (calls[2].meta, calls[3].inputs["factor"]) == ({"step": 1}, 0.5)
    u = np.arange(1.0, 7.0).reshape(2, 3)
    assert np.array_equal(calls[3].inputs["u"], u / 2)
    assert np.array_equal(calls[3].outputs["u"], u / 4)
    assert np.array_equal(calls[3].outputs["v"], -u / 4)
    info = calls[3].outputs.info("v")
    assert (info.halo, info.axes) == (((0, 0), (1, 1)), ("y", "x"))


class Marked:
    """An array with the options of its mark."""

    def __init__(self, array, **options):
        self.array = np.asarray(array)
        self.options = options


def call(name, inputs, outputs, meta=None):
    with ss.stage(name, **(meta or {})) as s:
        for mark, fields in ((s.input, inputs), (s.output, outputs)):
            for field, value in fields.items():
                marked = value if isinstance(value, Marked) else Marked(value)
                mark(field, marked.array, **marked.options)


def write_trace(path, program, **options):
    with ss.record(path, **options):
        if callable(program):
            program()
        else:
            for entry in program:
                call(*entry)
    return path


def single(value):
    return [("stage", {}, {"x": value})]


def nudged(array, ulps=1, seed=0):
    """Each cell moved up or down by that many representable numbers."""
    towards = np.random.default_rng(seed).choice([-np.inf, np.inf], array.shape)
    for _ in range(ulps):
        array = np.nextafter(array, towards.astype(array.dtype))
    return array


def noise(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def places(result):
    return [(f.stage, f.call, f.side, f.field) for f in result.findings]


def only_file(trace, suffix):
    (path,) = Path(trace).glob(f"*{suffix}")
    return path


def profile_json(*arguments):
    done = command("profile", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return strict_json(done.stdout)


def milliseconds(profile):
    """Each stage's calls, inclusive time and exclusive time."""
    return {
        row["stage"]: (row["calls"], *(round(1e3 * row[f"{k}clusive_s"], 6) for k in ("in", "ex")))
        for row in profile["stages"]
    }


def on_own_disk(options, script, *words):
    """Runs a script with a file system of its own at `disk`, and keeps a copy of it as `kept`."""
    Path("disk").mkdir(exist_ok=True)
    shutil.rmtree("kept", ignore_errors=True)
    mounted = ["unshare", "-rm", "sh", "-c"]
    mount = f"mount -t tmpfs -o {options} none disk"
    if subprocess.run([*mounted, mount], capture_output=True).returncode != 0:
        pytest.skip("this system does not let a user mount a file system")
    whole = f"{mount}; {script}; status=$?; cp -r disk kept; exit $status"
    return subprocess.run([*mounted, whole, *map(str, words)], capture_output=True, text=True)


def mpirun(count, *words):
    options = [
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
        "--mca",
        "pml",
        "ob1",
    ]
    return [
        "mpirun",
        *options,
        "--mca",
        "odls_base_sigkill_timeout",
        "0",
        "-n",
        str(count),
        *map(str, words),
    ]
