"""What the viewer's server answers and refuses, and `shell`."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from checking import Script
from helpers import ROOT, Marked, command, noise, single
from viewing import viewer

THEIRS = json.dumps({"text": "# theirs", "seen": [""]})


def request(address, path, body=None, **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(
        "POST" if body else "GET",
        path if path.startswith("/") else parts.path + path,
        body,
        headers,
    )
    response = connection.getresponse()
    return response.status, response.read()


def ask(address, route, **parameters):
    while "activity" in json.loads(request(address, "api/state")[1]):
        time.sleep(0.01)
    place = {"stage": "stage", "side": "output", "field": "x"}
    return json.loads(request(address, f"api/{route}?{urlencode(place | parameters)}")[1])


@pytest.mark.parametrize("order", ["C", "F"])
def test_downsampling_never_hides_a_bad_cell(trace, order):
    x = noise(1000, 3, 900)
    y = np.array(x * (1 + 1e-16), order=order)
    y[0, 1, :] += 100  # Larger, and in the halo.
    bad = [(1, 1, 5), (777, 1, 898), (500, 2, 1)]
    for index in bad:
        y[index] += 1
    pair = [trace(single(Marked(cells, halo=[1, 0, 0]))) for cells in (x, y)]
    with viewer(*pair) as address:
        for axes in ("0,2", "2,0"):
            plane = ask(address, "slice", index="0,1,0", axes=axes)["plane"]
            flags = np.frombuffer(bytes.fromhex(plane["flags"]), np.uint8).reshape(384, 384)
            found = np.argwhere((flags if axes == "0,2" else flags.T) & 1).tolist()
            assert found == [[i * 384 // 1000, k * 384 // 900] for i, _, k in bad[:2]]
        cells = ask(address, "cells", sort="+index")
    assert [tuple(cell["index"]) for cell in cells["cells"]] == sorted(bad)
    assert cells["layers"][1] == [False, True, True]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.float32(2.5), "2.5"),
        (np.array([2**63 + 1], np.uint64), str(2**63 + 1)),
        (np.ones((1,) * 6, bool), "true"),
    ],
)
def test_fields_of_any_shape_and_type(trace, value, text):
    with viewer(trace(single(value))) as address:
        assert ask(address, "slice", index="9,9", zoom="9,9,9,9", axes="7,7")["cell"]["run"] == text


def test_fields_without_cells_or_values_say_so(trace):
    for path, words in {
        trace(single(np.zeros((0, 2)))): "no cells",
        trace(single(noise(3)), level="summary"): "summary",
    }.items():
        with viewer(path) as address:
            assert words in ask(address, "slice")["failure"]


def test_it_answers_only_its_own_page(trace):
    Path("elsewhere").mkdir()
    hidden = trace(single(2.0)).rename("elsewhere/t")
    with viewer(trace(single(1.0))) as address:
        assert address.startswith("http://127.0.0.1:")
        assert request(address, "", Host="localhost:9", Origin="http://localhost:9")[0] == 200
        assert request(address, "/")[0] == request(address, f"/{'0' * 32}/api/state")[0] == 403
        assert request(address, "api/state", Host="example.invalid")[0] == 403
        assert request(address, "api/save", "#", Origin="http://example.invalid")[0] == 403
        assert request(address, "../0.trace")[0] == 404
        assert "not beside" in ask(address, "summary", run=hidden)["failure"]
        assert not Path("stagescope.toml").exists()
        taken = command("view", "elsewhere/t", "--port", urlsplit(address).port)
        assert (taken.returncode, "cannot listen" in taken.stderr) == (2, True)


def test_saving_never_replaces_what_someone_else_wrote(trace):
    with viewer(trace(single(1.0))) as address:
        Path("stagescope.toml").write_text("# mine")
        assert b"was left as it is" in request(address, "api/save", THEIRS)[1]
        assert Path("stagescope.toml").read_text() == "# mine"
        Path("stagescope.toml").write_bytes(b"# caf\xe9")
        seen = json.dumps({"text": "#", "seen": [ask(address, "state")["settings"]["file"]]})
        assert b"not UTF-8" in request(address, "api/save", seen)[1]


def test_a_field_that_is_held_in_memory_gives_the_same_slices(trace):
    x = np.random.default_rng(0).standard_normal((210, 220, 230))
    with viewer(trace(single(x))) as address:
        for k in range(0, 230, 10):
            line = ask(address, "slice", axes="0,1", index=f"3,0,{k}")["line"]
            assert [run for _, run, *_ in line] == x[3, :, k].tolist()


def test_the_answers_have_the_types_that_the_page_declares():
    """The compiler refuses a key that is missing, unknown or of another type."""
    tsc = ROOT / "viewer/node_modules/.bin/tsc"
    script = Script("""
        x = rng.uniform(1, 2, (3, 4))
        for step in range(2):
            error = np.nan if bug and step else 0.1 * bug
            x = stage("stage", lambda x: {"x": x * x + error}, x=x)["x"]
        ss.add_time("kernel", 0.1)
    """)
    script.check("bug", options=["-o", "kept", "--all"])
    types = (ROOT / "viewer/src/answers.ts").read_text()
    routes = re.findall(r"^  (\w+):", types[types.index("interface Answers") :], re.MULTILINE)
    assert len(routes) > 10
    for arguments in (["kept"], [script.record("alone", "bug")]):
        with viewer(*arguments) as address:
            for route in routes:
                answer = json.dumps(ask(address, route, call=1))
                types += f'\nvoid ({answer} satisfies Answers["{route}"]);'
    Path("answers.ts").write_text(types)
    done = subprocess.run(
        [tsc, "--strict", "--noEmit", "answers.ts"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[:3000]


def test_the_shell_has_both_arrays_as_they_were_compared(trace):
    x = np.arange(6.0).reshape(2, 3)
    pair = [trace(single(x)), trace(single(x.T + np.eye(3, 2)))]
    Path("stagescope.toml").write_text('[[field]]\nname = "x"\npermute = [1, 0]\n')
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    before = os.listdir()
    for place in ([], ["stage", "x"]):
        done = command(
            "shell", *pair, *place, input="print((run - reference).tolist(), call)\n", env=path
        )
        assert f"{np.eye(3, 2).tolist()} <Call stage#0>" in done.stdout
    assert os.listdir() == before
