"""Tables of numbers as text."""

import gzip
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import command, diff_json, noise
from hypothesis import given
from hypothesis import strategies as st

import stagescope as ss

U = noise(200, 3) * [1, 100, 0.5]
FORMATS = ["%.18e", "%.6e", "%g", "%.4f", "%12.5f", "%.9g", ["%.5f", "%.3e", "%.8e"]]


def read(text, encoding="utf-8"):
    Path("t.csv").write_bytes(text.encode(encoding))
    return {
        name: np.asarray(cells).tolist()
        for name, cells in ss.open("t.csv").calls[0].outputs.items()
    }


@given(
    fmt=st.sampled_from(FORMATS),
    delimiter=st.sampled_from([" ", ",", "\t", ", ", ";"]),
    columns=st.sampled_from([0, slice(None)]),
    name=st.sampled_from(["t.txt", "t.txt.gz"]),
)
def test_what_savetxt_writes_is_what_loadtxt_reads(fmt, delimiter, columns, name):
    values = U if isinstance(fmt, list) else U[:, columns]
    np.savetxt(name, values, fmt, delimiter, header="x y z")
    expected = np.loadtxt(name, delimiter=delimiter.strip() or None)
    assert np.array_equal(ss.open(name).calls[0].outputs["t"], expected)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n-0.25,3\n",
        '\ufeff"x","y"\r\n"1.5","2"\r\n"-0.25","3"\r\n,\r\n\r\n',
        "sep=;\nx;y\n1,5;2\n-0,25;3",
        "Results of a run,\n\nx,y,\n+1.5,2,\n\u22120.25,3,\n",
        "x\ty\r1.5\t2\r-2.5E-1\t3\r",
        "# a comment\n  x   y\n 1.5D+00  2\n-.25  3\n\x1a",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_as_people_save_it(text, encoding):
    assert read(text, encoding) == {"x": [1.5, -0.25], "y": [2, 3]}


def test_a_row_of_units():
    assert read("x,y\nm/s,K\n1.5,2\n").keys() == {"units", "x", "y"}


def test_missing_cells_labels_and_large_integers():
    found = read('id,name,v\n9007199254740993,"a, b",\n2,c d,NA\n3,e,-inf\n')
    assert found["id"] == [2**53 + 1, 2, 3]
    assert np.array_equal(found["v"], [np.nan, np.nan, -np.inf], equal_nan=True)
    Path("u.csv").write_text(Path("t.csv").read_text().replace("c d", "c e"))
    assert diff_json("t.csv", "u.csv")["first"]["field"] == "name"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 3\n4 5 6\n7 8\n", "line 3 has 2 cells"),
        ("2 2\n1.0 2.0 3.0\n", "line 2 has 3 cells"),
        ("x,y\n1,2\n3,4\n5\n", "line 4 has 1 cell"),
        ("1.0 2.0\n3.0 *****\n", "Widen the format"),
        ("x,y\n1,2\n3,#DIV/0!\n", "line 3 has '#DIV/0!'"),
        ('x,y\n"1,234",2\n5,6\n', "line 2 has '1,234'"),
        ("x\n1,5\n2,25\n", "line 1 has 1 name"),
        ("1,5\n1,05\n", "decimal comma"),
    ],
)
def test_what_is_in_doubt_is_refused(text, message):
    with pytest.raises(ss.Error, match=r"'t\.csv' cannot be read as a table") as refusal:
        read(text)
    assert message in str(refusal.value)


def test_what_fortran_writes():
    Path("w.f90").write_text("""
        double precision :: x(3) = [1d0/3, -2d-120, 1d5]
        write (10, *) x
        write (11, '(3d22.12)') x
        write (12, '(3es14.5)') x
        write (13, '(en16.4)') x, 11.77835d0, 123.45678d0
        end""")
    subprocess.run("gfortran w.f90 && ./a.out", shell=True, check=True)
    np.save("x.npy", [1 / 3, -2e-120, 1e5])
    np.save("more.npy", [1 / 3, -2e-120, 1e5, 11.77835, 123.45678])
    assert ss.diff("more.npy", "fort.13")
    for unit in (10, 11, 12):
        assert ss.diff("x.npy", f"fort.{unit}")
        assert ss.open(f"fort.{unit}").calls[0].outputs["fort"][0, 1] == -2e-120


@pytest.mark.parametrize("fmt", FORMATS[1:], ids=str)
def test_text_is_judged_at_its_printed_digits(fmt):
    np.save("exact.npy", U)
    np.savetxt("a.txt", U, fmt)
    np.savetxt("fine.txt", U, "%.12e")
    for other in ("exact.npy", "fine.txt"):
        assert (ss.diff(other, "a.txt").verdict, ss.diff("a.txt", other).verdict) == (
            "equivalent",
        ) * 2
    step = np.abs(np.loadtxt("a.txt") - U).max(axis=0) * 2
    for column in range(3):
        wrong = U.copy()
        wrong[17, column] += 4 * step[column]
        np.savetxt("b.txt", wrong, fmt)
        for reference in ("exact.npy", "a.txt"):
            (finding,) = diff_json(reference, "b.txt")["findings"]
            assert (finding["index"], finding["cells"]) == ([17, column], 1)


def test_last_digits_that_fall_either_way_pass_and_one_way_do_not():
    np.savetxt("a.txt", U, "%.5f")
    np.savetxt("noisy.txt", U + 2e-6 * noise(200, 3, seed=1), "%.5f")
    np.savetxt("shifted.txt", U + 4e-6, "%.5f")
    np.savetxt("grown.txt", U + 4e-6 * np.sign(U), "%.5f")
    verdicts = [ss.diff("a.txt", f"{name}.txt").verdict for name in ("noisy", "shifted", "grown")]
    assert verdicts == ["equivalent", "suspect", "suspect"]


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("1.0", "1.1", "incomplete"),
        ("0.5 \n0.25", "0.5\n0.26", "suspect"),
        ("1000000", "1000001", "wrong"),
    ],
)
def test_short_numbers_excuse_nothing(first, second, verdict):
    Path("a.txt").write_text(first)
    Path("b.txt").write_text(second)
    assert ss.diff("a.txt", "b.txt").verdict in (verdict, verdict.replace("wrong", "suspect"))


def test_tables_in_a_directory():
    for folder, fmt in (("a", "%.5e"), ("b", "%.9e")):
        Path(folder).mkdir()
        np.savetxt(f"{folder}/u.csv", U, fmt, ",")
        np.save(f"{folder}/u.npy", U)
        Path(folder, "v.dat.gz").write_bytes(gzip.compress(b"1 2\n"))
        Path(folder, "log.txt").write_text("step 1\nthat took 2 s\n")
    assert list(ss.open("a").calls[0].outputs) == ["u.csv", "u", "v"]
    assert ss.diff("a", "b").verdict == "equivalent"


@pytest.mark.parametrize("typed", ["1d-6", "1.0D-06", "+1e-6"])
def test_a_tolerance_as_fortran_has_it(typed):
    for name, error in (("a", 0), ("near", 0.9e-6), ("far", 1.1e-6)):
        np.save(name, U + error)
    found = [command("diff", "a.npy", f"{name}.npy", "--atol", typed) for name in ("near", "far")]
    assert [done.returncode for done in found] == [0, 1]


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("x,q\n1.23456789,0.0\n2.3456789,0.0\n", "9,0.0\n2", "9,0.04\n2"),
        ("x,rate\n1.23456789,0.001\n2.3456789,0.001\n", "0.001\n2", "0.0014\n2"),
        ("1.0\n1.0\n1.0\n1.0 \n", "1.0 ", "1.04"),
        ("1e-05\n", "1e", "1.4e"),
        ("colour,v\nred,2.5\n#ff0000,1.5\n", "1.5", "9.5"),
        ("colour,v\n% error,1.5\nred,2.5\n", "1.5", "9.5"),
        ("a,b\nfailed,failed\n1,2\n", "failed,failed\n", ""),
        ("name,v\nfoo,\nbar,2.0\n", "foo", "baz"),
        ("1700000000123456789 0.5\n1700000000123456790 0.25\n", "789", "700"),
        ("id\n18446744073709551615\n3\n", "615", "614"),
        ("id,x\n9007199254740993,1\n,2\n", "993", "992"),
        ("n,x\n100001,1\nNA,2\n100005,3\n", "100001", "100002"),
        ("1000000.0 1.234567e-12\n2000000.0 2.234567e-12\n", "1.23", "9.23"),
    ],
)
def test_a_change_that_rounding_or_a_comment_might_hide(text, old, new):
    Path("a.csv").write_text(text)
    Path("b.csv").write_text(text.replace(old, new))
    assert ss.diff("a.csv", "a.csv").verdict == "identical"
    assert not ss.diff("a.csv", "b.csv")
    assert not ss.diff("b.csv", "a.csv")


def test_as_pandas_writes_it():
    assert np.isnan(read('x\n""\n1.5\n""\n')["x"]).tolist() == [True, False, True]
    assert read(",0,1\n0,0.5,2.5\n") == {"column_1": [0], "0": [0.5], "1": [2.5]}
