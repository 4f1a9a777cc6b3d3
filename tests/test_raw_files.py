"""Raw files, and above all the sequential ones that gfortran writes."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import command, diff_json

import stagescope as ss

U = 1 + np.arange(1, 25) / 7
DIALECTS = {
    "native": ([], ""),
    "big-endian": (["-fconvert=big-endian"], ",big-endian"),
    "long markers": (["-frecord-marker=8"], ""),
}


@pytest.fixture
def write(build):
    def written(*flags):
        for change in ("nothing", "rounding", "value", "header"):
            subprocess.run([build("fortran/unformatted.f90", *flags), change], check=True)

    return written


def findings(change, file, *flags):
    result = diff_json(f"nothing.{file}", f"{change}.{file}", *flags)
    assert not result["gaps"]
    return [(each["field"], each["index"]) for each in result["findings"]]


def refusal(file):
    done = command("diff", file, file)
    assert done.returncode == 2
    return done.stderr


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("offset", ["", ",offset=4"])
def test_markers_hide_no_difference(write, dialect, offset):
    flags, order = DIALECTS[dialect]
    write(*flags)
    for file, field, index in (
        ("double:float64[-1]", "nothing", [8]),
        ("double:float64[6,4],column-major", "nothing", [2, 1]),
        ("single:float32[-1]", "nothing", [8]),
        ("several:float64[-1]", "record_3", [2]),
        ("headed:float64[-1]", "record_2", [8]),
    ):
        ((name, where),) = findings("value", file + order + offset)
        assert (name.replace("value", "nothing"), where) == (field, index)
        assert findings("rounding", file + order + offset) == []
    np.save("u.npy", U)
    assert ss.diff("u.npy", f"nothing.double:float64[-1]{order}{offset}").verdict == "identical"


def test_a_record_of_another_size_is_compared_exactly_unless_it_is_skipped(write):
    write()
    assert findings("header", "headed:float64[-1]", "--atol", 5) == [("bytes_of_record_1", [0])]
    np.save("u.npy", U)
    assert ss.diff("u.npy", "header.headed:float64[24],offset=20").verdict == "identical"


def test_integers_among_the_values_are_refused_and_each_way_out_works(write):
    write()
    for file in ("mixed:float64[-1]", "negative:float32[-1]", "headed:float64[1]"):
        assert "seems to have integers near byte 4" in refusal(f"header.{file}")
    assert len(findings("header", "mixed:uint8[-1]")) == 1
    assert len(findings("value", "mixed:float64[-1],offset=12")) == 1
    assert len(findings("value", "mixed:float64[-1],no-integers")) == 1


def test_a_header_of_integers_is_refused_without_markers_too():
    Path("a").write_bytes(np.array([6, 4], "i4").tobytes() + U.tobytes())
    assert "seems to have integers near byte 0" in refusal("a:float64[-1]")


def test_records_in_doubt_are_refused(write):
    write()
    assert "the shape counts their markers" in refusal("value.double:float64[25]")
    assert "other byte order" in refusal("value.double:float64[-1],big-endian")
    assert "192 bytes of data in its longest Fortran record" in refusal("value.double:float64[9]")
    Path("cut").write_bytes(Path("value.headed").read_bytes()[:-8])
    assert "only up to byte 16" in refusal("cut:float64[-1]")
    write("-fmax-subrecord-length=64")
    assert "in parts" in refusal("value.double:float64[-1]")


def test_no_byte_after_the_offset_goes_unread():
    Path("a").write_bytes(b"head" + U.tobytes() + b"tail")
    assert "has 196 bytes of data" in refusal("a:float64[24],offset=4")
    assert "has 196 bytes of data" in refusal("a:float64[-1],offset=4")
    assert "has 0 bytes of data" in refusal("a:float64[-1],offset=999")


@pytest.mark.parametrize(
    ("values", "layout"),
    [
        (np.zeros(1000), "float64[-1]"),
        (np.r_[np.zeros(3), U], "float64[-1]"),
        (np.full(18, 2, "f4"), "float32[18]"),
        (np.full(10, 4, "i4"), "int32[-1]"),
        (np.array([4, 7, 4], "i4"), "int32[3],stream"),
    ],
)
def test_values_that_look_like_markers_stay_values(values, layout):
    values.tofile("a")
    np.save("a.npy", values)
    assert ss.diff("a.npy", f"a:{layout}").verdict == "identical"
