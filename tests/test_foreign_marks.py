"""`--nvtx`, `--kokkos` and `--to-nvtx`, with NVIDIA's headers and the real Kokkos."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest
from helpers import ROOT, command, profile_json, python

FOREIGN = ROOT / "tests" / "programs" / "foreign"
KOKKOS = Path("/usr/include/trilinos")


def compile_with_nvtx(source, *flags):
    (header,) = Path(sysconfig.get_path("purelib"), "nvidia").glob("**/nvtx3/nvToolsExt.h")
    subprocess.run(["gcc", f"-I{header.parents[1]}", FOREIGN / source, *flags, "-ldl"], check=True)
    return Path("a.out").resolve()


def calls(profile):
    return {row["stage"]: row["calls"] for row in profile["stages"]}


def test_nvtx_ranges_in_c():
    done = command("run", "-o", "t", "--nvtx", "--", compile_with_nvtx("ranges.c"))
    assert done.returncode == 0
    assert "pops a range that it has not pushed" in done.stderr
    profile = profile_json("t")
    assert calls(profile) == {"step": 3, "step/Δt € 😀": 3, "step/lib:solve": 3, "transfer": 3}
    assert profile["notes"] == []


def test_nvtx_ranges_in_python_nest_with_our_stages():
    script = python("""
        import nvtx
        with nvtx.annotate("outer"), ss.stage("ours"), nvtx.annotate("inner", domain="lib"):
            pass
    """)
    assert command("run", "-o", "t", "--nvtx", "--", *script).returncode == 0
    assert list(calls(profile_json("t"))) == ["outer", "outer/ours", "outer/ours/lib:inner"]


@pytest.mark.parametrize("recording", [{}, {"STAGESCOPE_TRACE": "t", "STAGESCOPE_LEVEL": "time"}])
def test_stages_are_forwarded_as_ranges(recording):
    tool = compile_with_nvtx("printing_tool.c", "-shared", "-fPIC")
    script = python("""
        for _ in range(2):
            with ss.stage("a"), ss.stage("b"):
                ss.add_time("elsewhere", 1)
        first, second = ss.stage("c").__enter__(), ss.stage("d").__enter__()
        first.end(), second.end()
    """)
    env = {**os.environ, **recording, "STAGESCOPE_TO_NVTX": "1"}
    alone = subprocess.run(script, env=env, capture_output=True, text=True, check=True)
    assert alone.stderr.count("found no NVTX tool") == 1
    env |= {"NVTX_INJECTION64_PATH": str(tool), "STAGESCOPE_OVERWRITE": "1"}
    assert subprocess.check_output(script, env=env, text=True) == "(a(b))(a(b))(c(d))"


@pytest.mark.skipif(not (KOKKOS / "Kokkos_Core.hpp").exists(), reason="`make extras` installs it")
def test_kokkos():
    flags = [f"-I{KOKKOS}", "-fopenmp", "-ltrilinos_kokkoscore", "-ldl"]
    subprocess.run(["g++", FOREIGN / "regions.cpp", *flags], check=True)
    assert command("run", "-o", "t", "--kokkos", "--", "./a.out").returncode == 0
    rows = profile_json("t", "--stage", "step")["stages"]
    assert [(row["stage"], row["calls"], row["kind"], row["bytes"]) for row in rows] == [
        ("step", 3, None, 0),
        ("step/advance", 3, "compute", 0),
        ("step/norm", 3, "compute", 0),
        ("step/deep_copy to saved", 3, None, 24_000),
    ]
