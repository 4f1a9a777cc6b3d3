"""`nan`: origins, causes and survival, with planted special values."""

import json

import numpy as np
import pytest
from helpers import Marked, call, command, noise, strict_json
from hypothesis import given
from hypothesis import strategies as st
from scoreboard import replay

import stagescope as ss

NAN, INF = np.nan, np.inf


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(params=["full", "summary"])
def level(request):
    return request.param


@pytest.fixture
def search(trace, level):
    def run(program, **options):
        return ss.nan(trace(program, level=level), **options)

    return run


def spoiled(array, *cells, value=NAN):
    array = array.copy()
    for cell in cells:
        array[cell] = value
    return array


def found(report):
    return [(o.stage, o.side, o.field, o.index, o.kind, o.survives) for o in report.origins]


def failing(report):
    return [(o.stage, o.call, o.cells) for o in report.origins if o.survives and not o.expected]


def smoothed(u):
    new = u.copy()
    new[1:-1, 1:-1] = (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 5
    return new


def update(name, u, change, step=0, **options):
    with ss.stage(name, step=step) as s:
        s.inout("u", u, **options)
        u[...] = change(u)


def test_the_log_is_blamed_and_never_its_clean_sibling(search):
    x, y = noise(4, 5), spoiled(noise(4, 5, seed=1) ** 2, (2, 3), value=-1)
    a, b = x + 3, np.log(y)
    report = search(
        [
            ("add", {"X": x}, {"A": a}),
            ("log", {"Y": y}, {"B": b}),
            ("multiply", {"A": a, "B": b}, {"Z": a * b}),
        ]
    )
    assert found(report) == [("log", "output", "B", (2, 3), "nan", True)]
    assert [(step.stage, step.field) for step in report.origins[0].trail] == [("multiply", "Z")]
    assert not report


def test_bad_data_is_blamed_on_the_input_once(search):
    y = spoiled(noise(5, 5), (3, 3))
    report = search([("scale", {"Y": y}, {"W": 2 * y}), ("square", {"Y": y}, {"Z": y @ y})])
    assert found(report) == [("scale", "input", "Y", (3, 3), "nan", True)]


@pytest.mark.parametrize("names", ["abcde", "xxxxx"])
def test_a_nan_that_is_removed_does_not_survive(search, names):
    values = [noise(6)]
    for change in (lambda v: spoiled(v, 1), np.nan_to_num, np.sin, lambda v: spoiled(v, 4)):
        values.append(change(values[-1]))
    report = search(
        [(f"s{i + 1}", {names[i]: values[i]}, {names[i + 1]: values[i + 1]}) for i in range(4)]
    )
    assert [(o.stage, o.index, o.survives) for o in report.origins] == [
        ("s1", (1,), False),
        ("s4", (4,), True),
    ]
    assert report.origins[0].gone_at.stage == "s2"
    assert str(report).index("s4#0") < str(report).index("s1#0")


def test_two_independent_sources_are_both_listed(search):
    x, y = noise(6), spoiled(noise(6, seed=1), 4)
    a = spoiled(x, 1)
    report = search([("one", {"x": x}, {"a": a}), ("sum", {"a": a, "y": y}, {"z": a + y})])
    assert found(report) == [
        ("one", "output", "a", (1,), "nan", True),
        ("sum", "input", "y", (4,), "nan", True),
    ]


def test_a_second_source_in_the_same_field(trace):
    def program():
        u = noise(9, 9)
        update("first", u, lambda v: spoiled(v, (1, 1)))
        update("second", u, lambda v: spoiled(v, (6, 5)))

    assert [o.index for o in ss.nan(trace(program)).origins] == [(1, 1), (6, 5)]


def test_an_overflow_is_the_cause_of_the_nan_that_follows(search, level):
    x = spoiled(noise(6), 2, value=1e200)
    big = x * x
    half = big / 2
    report = search(
        [
            ("square", {"x": x}, {"big": big}),
            ("halve", {"big": big}, {"half": half}),
            ("subtract", {"big": big, "half": half}, {"d": big - half}),
        ]
    )
    overflow, nan = report.origins
    assert (overflow.stage, overflow.kind, overflow.survives) == ("square", "+inf", True)
    assert (nan.stage, nan.kind, nan.index, nan.caused_by) == ("subtract", "nan", (2,), overflow)
    assert overflow.inputs == ({"x": 1e200} if level == "full" else {})
    assert str(report).startswith("+Inf  square#0")
    assert "it causes the NaN in subtract#0" in str(report)


def test_an_infinity_that_changes_sign_is_not_born_again(search):
    x = spoiled(noise(6), 2, value=INF)
    assert len(search([("negate", {"x": x}, {"y": -x})]).origins) == 1


def ring(size=8):
    return np.pad(noise(size - 2, size - 2), 1, constant_values=NAN)


PADDINGS = {
    "ring": ring(),
    "column": spoiled(noise(8, 8), np.s_[:, -1]),
    "coast": np.where(np.add.outer(range(8), np.arange(8) ** 2) < 5, NAN, noise(8, 8)),
}


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("declared", [None, "fill", "expect"])
@pytest.mark.parametrize("bad_step", [0, 2])
def test_padding_does_not_bury_a_nan_in_the_interior(search, level, padding, declared, bad_step):
    def program(bad):
        u = PADDINGS[padding].copy()
        for step in range(4):
            cells = [(6, 4)] if bad and step == bad_step else []
            options = {"fill": NAN} if declared == "fill" else {}
            update("physics", u, lambda v, cells=cells: spoiled(v + 1, *cells), step, **options)
            update("damp", u, lambda v: v / 2, step, **options)

    expect = "u" if declared == "expect" else None
    report = search(lambda: program(True), expect=expect)
    pad, real = report.origins
    assert (pad.side, pad.expected) == ("input", declared is not None)
    assert (real.stage, real.call, real.side, real.cells) == ("physics", bad_step, "output", 1)
    assert real.index == ((6, 4) if level == "full" else None)
    assert not report
    if declared or padding != "coast":
        assert str(report).startswith(f"NaN  physics#{bad_step} (step={bad_step})  output u")
    assert bool(search(lambda: program(False), expect=expect)) == (declared is not None)


def test_a_nan_on_top_of_padding_can_be_removed_again(search):
    def program():
        u = ring()
        update("bad", u, lambda v: spoiled(v, (3, 3)), fill=NAN)
        update("mend", u, lambda v: spoiled(v, (3, 3), value=0), fill=NAN)

    report = search(program)
    assert report
    assert [(o.stage, o.survives) for o in report.origins if not o.expected] == [("bad", False)]


def test_a_stage_that_writes_declared_padding_may_not_add_to_it(search):
    def program():
        for step in range(3):
            out = spoiled(ring() + step, *[(3, 4)] * (step == 2))
            call("pad", {"x": noise(6, 6) + step}, {"out": Marked(out, fill=NAN)}, {"step": step})

    assert failing(search(program)) == [("pad", 2, 1)]
    assert search(program, expect="pad:out")


def test_a_halo_of_nan_fails_only_when_it_leaks(search):
    def program(change):
        update("stencil", ring(), change, halo=1)

    assert search(lambda: program(lambda v: v * 2))
    assert failing(search(lambda: program(smoothed))) == [("stencil", 0, 20)]


def test_freed_memory_that_is_used_again_makes_no_origin(search):
    def program():
        heap = noise(64)
        call("earlier", {"input": heap}, {"wide": 2 * heap})
        x = noise(8)
        x[3] = NAN
        call("born", {}, {"x": x})
        with ss.stage("attention") as s:
            s.input("x", x)
            heap[16:32] = x.sum()
            call("project", {"input": heap[16:32]}, {"y": 2 * heap[16:32]})

    assert failing(search(program)) == [("born", 0, 1)]


@pytest.mark.parametrize("steps_before", [0, 2])
def test_an_overflow_in_a_masked_cell_is_an_origin(search, steps_before):
    mask = np.triu(np.full((6, 6), -INF, np.float16), 1)

    def program(overflows, sign=1):
        for step in range(steps_before + 1):
            scores = noise(2, 6, 6, seed=step).astype(np.float16) + sign * mask
            if overflows and step == steps_before:
                scores[1, 1, 4] = INF
            call("scores", {"q": noise(2, 6, 4, seed=step), "mask": mask}, {"s": scores})

    assert search(lambda: program(False), expect="mask=-inf")
    assert search(lambda: program(False, -1), expect="mask=-inf")
    report = search(lambda: program(True), expect="mask=-inf")
    assert failing(report) == [("scores", steps_before, 1)]


@pytest.mark.parametrize("expect", [None, "mask=-inf"])
def test_a_mask_does_not_bury_an_overflow(search, expect):
    mask = np.triu(np.full((6, 6), -INF), 1)

    def program(overflow):
        for layer in range(3):
            scores = noise(2, 6, 6, seed=layer) + mask
            if overflow and layer == 1:
                scores[1, 4, 2] = INF
            weights = np.exp(scores - scores.max(-1, keepdims=True))
            call(f"scores{layer}", {"q": noise(2, 6, 4, seed=layer), "mask": mask}, {"s": scores})
            call(f"softmax{layer}", {"s": scores}, {"weights": weights})

    assert search(lambda: program(False), expect=expect)
    report = search(lambda: program(True), expect=expect)
    assert str(report).startswith("+Inf  scores1#0")
    assert report.origins[-1].caused_by.stage == "scores1"


SPREADERS = {
    "stencil": smoothed,
    "upwind": lambda v: v + np.roll(v, 1, 0),
    "far": lambda v: v + np.roll(v, 3, 1),
    "product": lambda v: v @ v / 10,
    "transpose": lambda v: v.T.copy(),
    "shift": lambda v: np.roll(v, 2),
    "mean": lambda v: v - v.mean(),
}


@pytest.mark.parametrize("spreader", SPREADERS)
@pytest.mark.parametrize("cells", [(5, 6), np.s_[0], np.s_[4:10, 4:12]])
def test_spreading_is_no_new_origin(search, spreader, cells):
    def program():
        u = noise(16, 16)
        update("source", u, lambda v: spoiled(v, cells))
        for step in range(20):
            update("spread", u, SPREADERS[spreader], step)

    assert [o.stage for o in search(program).origins] == ["source"]


def test_a_change_between_stages_is_blamed_on_that_code(search):
    def program():
        u = noise(5, 5)
        update("before", u, np.sin)
        u[1, 2] = NAN
        update("after", u, np.sin)

    report = search(program)
    assert found(report) == [("after", "input", "u", (1, 2), "nan", True)]
    assert "when before#0 (step=0) wrote it" in report.origins[0].message


def test_a_child_is_blamed_and_not_its_parent_or_the_code_around_it(search):
    def program():
        x = noise(4, 4)
        with ss.stage("parent") as s:
            s.input("x", x)
            y = spoiled(x, (1, 2))
            call("guilty", {"x": x}, {"y": y})
            z = (y @ y)[:3]
            call("heir", {"z": z}, {"w": z + 1})
            s.output("total", z.sum())

    assert [o.stage for o in search(program).origins] == ["parent/guilty"]


def test_views_and_copies_under_other_names_inherit(search):
    def program():
        u = noise(8, 8)
        update("source", u, lambda v: spoiled(v, (2, 3)))
        for name, array in {"inner": u[1:-1, 1:-1], "flipped": u.T, "twin": u.copy()}.items():
            call(name, {name: array}, {"out": array * 2})

    assert [o.stage for o in search(program).origins] == ["source"]


@pytest.mark.parametrize(
    ("reader", "survives"),
    [
        ({}, True),
        ({"best": np.array(3)}, True),
        ({"clean": np.ones(6)}, False),
        ({"mean": np.array(0.5)}, True),
    ],
)
def test_what_a_last_reader_makes_of_it(search, reader, survives):
    a = spoiled(noise(6), 3)
    report = search([("make", {"x": noise(6)}, {"a": a}), ("read", {"a": a}, reader)])
    assert [o.survives for o in report.origins] == [survives]


def test_a_clean_diagnostic_does_not_end_a_nan_in_the_state(search):
    def program():
        u = noise(6)
        for step in range(3):
            update("advance", u, lambda v, step=step: spoiled(v + 1, *[2] * (step == 1)), step)
            call("diagnose", {"u": u}, {"largest": np.nanmax(u)}, {"step": step})

    assert failing(search(program)) == [("advance", 1, 1)]


@pytest.mark.parametrize(("key", "survives"), [("step", False), ("block", True)])
def test_the_next_step_replaces_a_result_and_the_next_block_does_not(search, key, survives):
    outputs = [spoiled(noise(6), 1), noise(6, seed=1)]
    report = search([("work", {"x": noise(6) + i}, {"y": outputs[i]}, {key: i}) for i in (0, 1)])
    assert [o.survives for o in report.origins] == [survives]


def test_a_declared_field_that_starts_clean_may_not_gain_any(search):
    def program():
        u = noise(6, 6)
        for step in range(3):
            cells = [(2, 2)] * (step == 2)
            update("mix", u, lambda v, cells=cells: spoiled(v + 1, *cells), step, fill=NAN)

    assert failing(search(program)) == [("mix", 2, 1)]


def test_a_halo_that_leaks_into_an_output_without_one(search):
    inner = smoothed(ring())[1:-1, 1:-1].copy()
    report = search([("stencil", {"u": Marked(ring(), halo=1)}, {"inner": inner})])
    assert failing(report) == [("stencil", 0, 20)]


def test_a_masked_input_does_not_excuse_another_field(search):
    depth = Marked(PADDINGS["coast"], fill=NAN)
    report = search([("blow", {"depth": depth}, {"wind": spoiled(noise(8, 8), (6, 6))})])
    assert failing(report) == [("blow", 0, 1)]


def test_each_block_has_a_mask_of_its_own(search):
    def program():
        tiles = [spoiled(noise(6, 6, seed=block), np.s_[: block + 1, 2]) for block in range(3)]
        for step in range(2):
            for block, tile in enumerate(tiles):
                with ss.stage("physics", step=step, block=block) as s:
                    s.inout("sst", tile, fill=NAN)
                    tile += 1

    assert search(program)


def test_a_state_in_two_buffers_outlives_a_clean_copy(search):
    def program():
        u, new = noise(6), np.empty(6)
        for step in range(3):
            new[:] = spoiled(u + 1, *[2] * (step == 1))
            call("advance", {"u": u}, {"new": new}, {"step": step})
            u, new = new, u
            call("plot", {"u": u}, {"image": np.nan_to_num(u)}, {"step": step})

    assert failing(search(program)) == [("advance", 1, 1)]


def test_the_next_member_of_an_ensemble_replaces_nothing(search):
    def program():
        for member in range(2):
            u = noise(6, seed=member)
            for step in range(3):
                cells = [2] * ((member, step) == (0, 2))
                update("advance", u, lambda v, cells=cells: spoiled(v + 1, *cells), step)

    assert failing(search(program)) == [("advance", 2, 1)]


def test_rows_of_one_array_do_not_replace_each_other(search):
    out = spoiled(noise(3, 6), (0, 1))
    assert not search([("row", {"x": noise(6) + i}, {"y": out[i]}, {"step": i}) for i in range(3)])


def test_each_bad_batch_is_an_origin_and_repeats_are_counted(search):
    def program():
        batch = np.empty(40)
        for step in range(30):
            batch[:] = spoiled(noise(40, seed=step), step)
            call("load", {"batch": batch}, {"clean": np.nan_to_num(batch)}, {"step": step})

    report = search(program)
    assert report
    assert [o.index for o in report.origins] == [(step,) for step in range(20)]
    assert report.origins[0].repeats == 29


@given(st.data())
def test_planted_origins_in_a_random_graph(trace, data):
    """Every array is read cell by cell, so the truth is which stages were told to spoil."""
    arrays, program, planted = [noise(40)], [], {}
    for number in range(data.draw(st.integers(1, 8))):
        picks = data.draw(st.sets(st.integers(0, len(arrays) - 1), min_size=1, max_size=3))
        out = sum(arrays[pick] for pick in picks) + noise(40, seed=number + 1)
        if data.draw(st.booleans()):
            planted[f"s{number}"] = (3 * number + 2,)
            out[planted[f"s{number}"]] = NAN
        program.append((f"s{number}", {f"a{p}": arrays[p] for p in picks}, {f"a{number + 1}": out}))
        arrays.append(out)
    assert {o.stage: o.index for o in ss.nan(trace(program)).origins} == planted


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.complex128])
@pytest.mark.parametrize("order", ["C", "F"])
def test_cells_are_logical_in_any_type_and_order(trace, dtype, order):
    before = np.asarray(spoiled(noise(300, 200), np.s_[:, 0]), dtype, order)
    after = np.asarray(spoiled(before, (250, 7), (12, 190)), order="C")
    real = ss.nan(trace([("work", {"u": before}, {"u": after})])).origins[-1]
    assert (real.index, real.cells) == ((12, 190), 2)


@pytest.mark.parametrize("program", ["llmc", "miniweather"])
def test_real_programs(data, tmp_path, program):
    truth = json.loads((data / "ports" / program / "truth.json").read_text())["bug_infnan"]
    report = ss.nan(replay(data / "ports" / program / "bug_infnan.npz", tmp_path / "bug"))
    root, *others = report.origins
    assert all(o.caused_by or f"of {root.selector}" in o.message for o in others)
    assert (root.stage, root.meta["sequence"]) == (truth["stage"], truth["seq"])
    assert (root.field, root.survives) == (truth["field"], True)
    assert ss.nan(replay(data / "ports" / program / "reference.npz", tmp_path / "ok")).origins == []


def test_the_command(trace):
    x = noise(4, 5)
    path = trace([("log", {"x": spoiled(x * x, (1, 2), value=0)}, {"y": spoiled(x, (1, 2))})])
    done = command("nan", path, "--json")
    (origin,) = strict_json(done.stdout)["origins"]
    assert done.returncode == 1
    assert origin["causes"] == ["non-finite"]
    assert (origin["index"], origin["cells"], origin["inputs"]) == ([1, 2], 1, {"x": 0})
    assert origin["file"].endswith("helpers.py")
    assert "debug --at 'log#0' --watch 'y[1,2]' --trap-fp" in origin["next"]
    look = command("nan", path).stdout.splitlines()[-3]
    assert "NaN" in command(*look.replace("'", "").split()[2:]).stdout
    assert "inputs there: x = 0" in command("nan", path).stdout
    assert command("nan", path, "--expect", "y").returncode == 0
    assert command("nan", path, "--expect", "y=inf").returncode == 1


def test_nothing_to_examine_is_no_pass(trace):
    program = [("count", {}, {"n": np.arange(3)})]
    for path, words in {
        trace(program): "no floating-point field",
        trace(program, level="time"): "holds no fields",
        "absent": "absent",
    }.items():
        done = command("nan", path, "--json")
        assert done.returncode == 2
        assert words in strict_json(done.stdout)["error"]


@pytest.mark.parametrize(
    ("entry", "words"), [("yy", "nearest: 'y'"), ("z:y", "no stage"), ("y=zero", "is not FIELD")]
)
def test_a_mistaken_expectation_is_refused(trace, entry, words):
    done = command("nan", trace([("log", {}, {"y": noise(3)})]), "--expect", entry)
    assert done.returncode == 2
    assert words in done.stderr


def test_a_pass_says_what_it_could_not_see(trace):
    report = ss.nan(trace([("a", {}, {"x": noise(3), "y": np.array([NAN])})], field="x"))
    assert str(report).startswith("partly seen")
    assert "recorded with filters" in str(report)


def test_a_serialbox_archive(tmp_path):
    serialbox = pytest.importorskip("serialbox")
    writer = serialbox.Serializer(serialbox.OpenModeKind.Write, str(tmp_path), "run")
    for step in range(3):
        u = spoiled(noise(4, 5), *[(2, 1)] * (step > 0)) + step
        writer.write("u", serialbox.Savepoint("advance", {"step": step}), u)
    first = ss.nan(f"{tmp_path}:run").origins[0]
    assert (first.meta["step"], first.index, first.survives) == (1, (2, 1), True)
