from pathlib import Path

import numpy as np
import pytest
from helpers import call, command, noise, places, single

import stagescope as ss

X = noise(4, 6)


def mapping(text):
    Path("stagescope.toml").write_text(text)


def nested(bad=None):
    def program():
        for layer in range(4):
            with ss.stage("h"), ss.stage(str(layer)), ss.stage("mlp"):
                call("c_fc", {"input": X + layer}, {"output": X * layer + (layer == bad)})

    return program


def flat(bad=None):
    return [
        ("fc", {"x": X + layer}, {"y": X * layer + (layer == bad)}, {"layer": layer})
        for layer in (2, 0, 3, 1)
    ]


@pytest.mark.parametrize("to_flat", [True, False])
def test_patterns_turn_names_into_meta_values_and_back(trace, to_flat):
    names = [("h/{layer}/mlp/c_fc", "fc"), ("input", "x"), ("output", "y")]
    mapping(
        "".join(
            '[[{}]]\nreference = "{}"\nrun = "{}"\n'.format(
                kind, *(pair if to_flat else pair[::-1])
            )
            for kind, pair in zip(["stage", "field", "field"], names, strict=True)
        )
    )
    reference, port = (nested, flat) if to_flat else (flat, nested)
    result = ss.diff(trace(reference()), trace(port()))
    assert (result.verdict, result.compared) == ("identical", 8)
    expected = ("fc", 2, "output", "y") if to_flat else ("h/3/mlp/c_fc", 0, "output", "output")
    assert places(ss.diff(trace(reference()), trace(port(bad=3)))) == [expected]


def unfused():
    u = X.copy()
    for step in range(3):
        with ss.stage("step", step=step):
            lap = np.sin(u)
            call("laplacian", {"u": u}, {"lap": lap})
            flux = lap * u
            call("flux", {"u": u, "lap": lap}, {"flux": flux})
            call("update", {"u": u, "flux": flux}, {"u": (u := u + flux)})


def fused(bug=None):
    def program():
        u = X.T.copy()
        for step in range(3):
            with ss.stage("step", step=step):
                f = np.sin(u) * u + (step == bug)
                call("kernel", {"u": u}, {"f": f})
                call("update", {"u": u, "f": f}, {"u": (u := u + f)})
        program.result = u

    return program


FUSED = """
[[stage]]
reference = ["step/laplacian", "step/flux"]
run = "step/kernel"
[[field]]
reference = "flux"
run = "f"
[[field]]
name = "*"
permute = [1, 0]
"""


def test_a_fused_stage_pairs_with_a_run_of_stages(trace):
    mapping(FUSED)
    reference = trace(unfused)
    assert ss.diff(reference, trace(fused()), noise=trace(unfused, jitter=1))
    assert places(ss.diff(reference, trace(fused(1)))) == [("step/kernel", 1, "output", "f")]


def test_the_mapping_applies_under_isolation(trace):
    mapping(FUSED)
    reference, port = trace(unfused), fused(0)
    with (
        pytest.raises(ss.Error, match="does not agree"),
        ss.record("t", against=reference, isolate=True, map="stagescope.toml"),
    ):
        port()
    assert np.array_equal(port.result.T, ss.open(reference).calls[-1].outputs["u"])
    assert places(ss.diff(reference, "t")) == [("step/kernel", 0, "output", "f")]


def test_a_suggested_mapping_makes_the_traces_agree(trace):
    reference, port = trace(unfused), trace(fused())
    assert not ss.diff(reference, port)
    mapping(command("diff", reference, port, "--suggest-map").stdout)
    result = ss.diff(reference, port)
    assert (bool(result), result.compared) == (True, 15)


@pytest.mark.parametrize(
    ("rule", "run", "bad"),
    [
        ('slice = "1:-1, ::2"', X[1:-1, ::2], (1, 2)),
        ('slice = "::-1, 3"', X[::-1, 3], (0,)),
        ("reshape = [2, -1]", X.reshape(2, 12), (1, 7)),
        ("permute = [1, 0]\nreshape = [24]", X.T.ravel(), (5,)),
        ('run_slice = "2:-2, :6"', np.pad(X, [(2, 2), (0, 3)], constant_values=np.nan), (2, 5)),
        ("halo = [1, [0, 2]]", np.pad(X[1:-1, :-2], [(1, 1), (0, 2)]), (1, 0)),
        ("rtol = 0.1", X * 1.05, (3, 3)),
    ],
)
def test_field_rules_follow_numpy_and_report_the_run_s_cells(trace, rule, run, bad):
    mapping(f'[[field]]\nname = "x"\n{rule}\n')
    reference, run = trace(single(X)), run.copy()
    assert ss.diff(reference, trace(single(run)))
    run[bad] += 100
    first = ss.diff(reference, trace(single(run))).first
    assert (first.index, first.cells) == (bad, 1)


def test_fill_and_ignore(trace):
    mapping(
        '[[field]]\nname = "x"\nfill = -999\n[[field]]\nname = "tmp*"\nignore = true\n'
        '[[stage]]\nrun = "copy"\nignore = true\n'
    )
    reference = trace([("s", {}, {"x": [1.0, -999], "tmp1": [1]})])
    assert ss.diff(
        reference, trace([("copy", {}, {"y": [1]}), ("s", {}, {"x": [1.0, -999], "tmp2": [2]})])
    )
    assert ss.diff(reference, trace([("s", {}, {"x": [1.0, 5]})])).first.causes == ["fill"]


def test_letter_case_pairs_by_itself_unless_it_tells_names_apart(trace):
    reference = trace([("CLOUDSC", {}, {"PT": X, "t": [1.0], "T": [2.0]})])
    same = [("cloudsc", {}, {"pt": X, "t": [1.0], "T": [2.0]})]
    assert ss.diff(reference, trace(same)).verdict == "identical"
    assert ss.open(trace(same, against=reference)).whole
    assert not ss.diff(reference, trace([("cloudsc", {}, {"pt": X, "T": [1.0], "t": [2.0]})]))


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ('[[field]]\nname = "x"\npermut = [1, 0]', 3, "nearest: 'permute'"),
        ('\n[[fields]]\nname = "x"', 2, "nearest: 'field'"),
        ("[[field]]\nname = x", 2, "not valid TOML"),
        ('[[field]]\nname = "x"\nrtol = "1e-3"', 3, "takes a number"),
        ('[[field]]\nname = "x"\npermute = [1, 1]', 3, "each axis once"),
        ('[[field]]\nname = "x"\nslice = "a"', 3, "not an index"),
        ('\n[[field]]\nname = "x"\nreshape = [5, 5]', 2, "cannot be reshaped"),
        ('[[field]]\nname = "xx"\nrtol = 1', 1, "no field 'xx'; nearest: 'x'"),
        ('[[field]]\nname = "x"\nstage = "stag"\nrtol = 1', 1, "nearest: 'stage'"),
        ('[[field]]\nreference = "x"', 1, "needs 'name'"),
        (
            '[[stage]]\nreference = "stag"\nrun = "stage"',
            1,
            "the reference has no stage 'stag'; nearest: 'stage'",
        ),
        ('[[stage]]\nreference = "stage"\nrun = "other"', 1, "the run has no stage 'other'"),
        ('[[stage]]\nreference = "{a"\nrun = "b"', 2, "{key}"),
    ],
)
def test_mistakes_get_the_file_the_line_and_a_suggestion(trace, text, line, message):
    mapping(text)
    done = command("diff", trace(single(X)), trace(single(X)))
    assert done.returncode == 2
    assert f"stagescope.toml:{line}: " in done.stderr
    assert message in done.stderr
    assert command("diff", trace(single(X)), trace(single(X)), "--map", "none").returncode == 0


def test_a_file_saved_on_windows_reads_like_a_clean_one(trace):
    Path("map.toml").write_bytes(b'\xef\xbb\xbf[[field]]\r\nname = "x"\r\natol = 2\r\n')
    assert ss.diff(trace(single(X)), trace(single(X + 1)), map="map.toml")


def test_rules_name_stages_in_the_runs_letter_case_also_while_it_runs(trace):
    def program(outer, middle, inner, field):
        with ss.stage(outer), ss.stage(middle), ss.stage(inner) as s:
            s.output(field, noise(3))

    reference = trace(lambda: program("step", "fall", "flux", "q"))
    Path("stagescope.toml").write_text(
        '[[stage]]\nreference = "step/fall"\nrun = "Step/Rain"\n'
        '[[field]]\nstage = "/Step/Rain/Flux"\nreference = "q"\nrun = "vapour"\n'
    )
    run = trace(lambda: program("Step", "Rain", "Flux", "vapour"), against=reference)
    assert ss.diff(reference, run).verdict == "identical"
