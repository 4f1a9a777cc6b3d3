import shutil
import subprocess
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from helpers import call, command, noise, strict_json

import stagescope as ss


@pytest.fixture(params=["full", "summary"])
def sources(trace, request):
    """What the input `x` of the stage `read` is linked to."""

    def run(program):
        found = ss.lineage(trace(program, level=request.param), "read", "x", input=True, depth=0)
        start = found.fields[0]
        return [(k.source.selector, k.relation) for k in found.links if k.target is start]

    return run


def write(name, array, field="u"):
    call(name, {}, {field: array})


def read(array):
    call("read", {"x": array}, {})


@pytest.mark.parametrize(
    ("take", "relation"),
    [
        (lambda u: u, "same"),
        (lambda u: u.reshape(-1), "same"),
        (lambda u: u.copy(), "copy"),
        (lambda u: u[2:5, 1::2], "view"),
        (lambda u: u[::-1], "view"),
        (lambda u: u[3, 4, ...], "view"),
    ],
)
def test_under_another_name(sources, take, relation):
    def program():
        u, other = noise(8, 8), noise(8, 8, seed=1)
        write("writer", u)
        write("bystander", other, "v")
        read(take(u))

    assert sources(program) == [("writer#0", relation)]


def test_an_update_in_place_is_the_last_writer(sources):
    def program():
        u = noise(8)
        for _ in range(3):
            with ss.stage("update") as s:
                s.inout("u", u)
                u += 1
        read(u)

    assert sources(program) == [("update#2", "same")]


@pytest.mark.parametrize("field", ["x", "renamed"])
def test_a_change_between_stages(sources, field):
    def program():
        u = noise(8, 8)
        write("writer", u, field)
        u[0, 1] = 0.25
        read(u)

    assert sources(program) == [("writer#0", "changed")]


def test_a_new_array_of_the_same_name(sources):
    u = noise(8)
    assert sources([("writer", {}, {"x": u}), ("read", {"x": u * 2}, {})]) == [
        ("writer#0", "changed")
    ]


def test_a_reused_address_is_no_link(sources):
    def program():
        memory = noise(8, 8)
        write("earlier", memory)
        memory[...] = noise(8, 8, seed=1)
        read(memory)

    assert sources(program) == []


def test_values_tell_a_smaller_array_in_reused_memory_from_a_view(trace):
    def program():
        memory = noise(64)
        write("earlier", memory)
        memory[:16] = noise(16, seed=1) / 10
        read(memory[:16])

    assert ss.lineage(trace(program), "read", "x").links == []


def test_zeros_are_no_sign_of_a_copy(sources):
    assert sources([("clear", {}, {"u": np.zeros(8)}), ("read", {"x": np.zeros(8)}, {})]) == []


@pytest.mark.parametrize(
    ("wanted", "tiles"), [(np.s_[:], [3, 2, 1, 0]), (np.s_[1:3, 5:7], [1]), (np.s_[:, :4], [2, 0])]
)
def test_tiles_of_one_array(sources, wanted, tiles):
    def program():
        u = noise(8, 8)
        write("start", u, "x")
        for tile in (u[:4, :4], u[:4, 4:], u[4:, :4], u[4:, 4:]):
            tile += 1
            write("tile", tile, "x")
        read(u[wanted])

    assert sources(program) == [(f"tile#{tile}", "view") for tile in tiles]


def test_a_parent_that_hands_on_an_output_is_not_its_writer(sources):
    def program():
        u = noise(8)
        with ss.stage("parent") as s:
            s.output("result", u)
            write("child", u)
        read(u)

    assert sources(program) == [("parent/child#0", "same")]


def diamond():
    x = noise(4)
    a, b = x + 1, x * 2
    return [
        ("left", {"x": x}, {"a": a}),
        ("right", {"x": x}, {"b": b}),
        ("aside", {"q": x + 9}, {"r": x + 10}),
        ("join", {"a": a, "b": b}, {"z": a * b}),
    ]


def names(found):
    return {(field.stage, field.field) for field in found.fields}


def test_both_directions_and_depth(trace):
    path = trace(diamond())
    back = ss.lineage(path, "join", "z")
    assert names(back) == names(ss.lineage(path, "left", "x", forward=True))
    assert {field.stage for field in back.fields} == {"left", "right", "join"}
    assert back.complete
    near = ss.lineage(path, ss.open(path).calls[-1], "z", depth=1)
    assert not near.complete
    assert names(back) - names(near) == {("left", "x"), ("right", "x")}
    assert names(ss.lineage(path, "right", "b", forward=True)) == {
        ("right", "b"),
        ("join", "b"),
        ("join", "z"),
    }


def test_the_command(trace):
    path = trace(diamond())
    text = command("lineage", path, "join", "z").stdout
    assert "<- left#0 a" in text
    assert "no recorded call wrote it" in text
    graph = strict_json(command("lineage", path, "join", "z", "--json").stdout)
    into_z = [link["source"] for link in graph["links"] if link["target"] == 0]
    assert [graph["fields"][source]["field"] for source in into_z] == ["a", "b"]
    done = command("lineage", path, "join", "zz")
    assert done.returncode == 2
    assert "nearest: 'z'" in done.stderr


@pytest.mark.skipif(not shutil.which("dot"), reason="`make extras` installs Graphviz")
def test_graphviz_draws_names_as_text(trace):
    name = 'a"]; x -> y [\\N &lt; <b>'
    path = trace([(name, {name: noise(3)}, {"out": noise(3) + 1})])
    dot = ss.lineage(path, ss.open(path).calls[0], "out").dot
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True)
    assert name in [node.text for node in ET.fromstring(svg.stdout).findall(".//{*}text")]
