"""The page says what the commands say, and opens on the answer."""

import html
import os
import re
from pathlib import Path

import numpy as np
import pytest
from checking import Script
from helpers import call, command, diff_json, noise, profile_json, single, strict_json
from playwright.sync_api import expect
from test_halos import ring
from unmarked import REFERENCE, SLIP_LINE, SLIPPED, compiled
from viewing import card, expect_verdict, lines_in, press, shown_numbers, squeezed, viewer, viewing

import stagescope as ss

HOSTILE = "<img src=x onerror=alert(1)></script><!--&\"'#@"


def printed(*words):
    return squeezed(command(*words).stdout.splitlines())


def report_in_overview(page):
    """The page has the coverage beside the answer, where the command has it last."""
    *answer, coverage = lines_in(card(page, "Answer"))
    return [*answer, *lines_in(card(page, "The rest of the report")), coverage]


def transformer(overflow=10, steps=12):
    def program():
        x = noise(4, 4)
        for step in range(steps):
            with ss.stage("step"), ss.stage("Transformer"):
                for block in range(6):
                    with ss.stage(f"blocks.{block}"), ss.stage("attention"):
                        scores = np.where(np.tri(4) > 0, x, -np.inf)
                        call("mask", {"x": x}, {"scores": scores})
                        y = np.tanh(scores) + x / 2 + block / 8
                        call("softmax", {"scores": scores, "x": x}, {"y": y})
                    x = y / 2
                    x[2, 1] = np.inf if (step, block) == (overflow, 3) else x[2, 1]
                    call(f"mlp.{block}", {"y": y}, {"x": x})

    return program


def test_the_page_has_the_result_of_diff_nan_and_profile(page, trace):
    a, b = trace(transformer(overflow=None)), trace(transformer())
    with viewing(page, a, b):
        result = diff_json(a, b)
        first = result["first"]
        expect_verdict(page, result["verdict"])
        assert report_in_overview(page) == printed("diff", a, b)
        for text in (first["selector"], *first["message"].splitlines()):
            expect(card(page, "Answer")).to_contain_text(text)
        expect(card(page, "Answer")).to_contain_text(f"{result['coverage']['judged']} of")

        press(page, "lineage")
        origins = card(page, "Origins")
        assert lines_in(origins) == printed("nan", b)
        found = strict_json(command("nan", b, "--json").stdout)["origins"]
        (overflow,) = (
            origin for origin in found if origin["kind"] == "+inf" and origin["survives"]
        )
        assert overflow["stage"].endswith("mlp.3")
        expect(origins.locator(".line").first).to_contain_text(overflow["selector"])
        expect(page.locator(".graph .chosen")).to_have_attribute(
            "title", re.compile(overflow["selector"])
        )

        press(page, "profile")
        assert lines_in(card(page, "Stages")) == printed("profile", b)
        assert lines_in(card(page, "Against the reference")) == printed("profile", b, "--vs", a)
        rows = card(page, "Stages").locator("tr td:nth-child(2)").all_inner_texts()
        assert rows == [str(row["calls"]) for row in profile_json(b)["stages"]]


def test_a_list_that_is_cut_says_so_and_opens(page, trace):
    x = noise(20, 20)
    a, b = (trace([(f"s{i}", {}, {f"u{i}": x * (i + 1) + k}) for i in range(130)]) for k in (0, 1))
    with viewing(page, a, b):
        rest, grid = card(page, "The rest of the report"), card(page, "Stages and fields")
        expect(grid).to_contain_text("70 more fields are left out")
        press(grid, "Show more")
        expect(grid.locator("td button")).to_have_count(130)
        expect(rest).to_contain_text("and errors enter at 125 more fields")
        press(rest, "Show more")
        expect(rest).to_contain_text("s129#0")
        assert report_in_overview(page) == printed("diff", a, b, "--all")
        press(page, "Open this field")
        expect(card(page, "Bad cells")).to_contain_text("300 more cells are left out")
        press(card(page, "Bad cells"), "Show more")
        expect(card(page, "Bad cells").locator("td button")).to_have_count(400)


def test_no_healthy_stage_pushes_a_wrong_one_out_of_the_overview(page, trace):
    a, b = (
        trace([(f"s{i}", {}, {"u": np.full(2, i + k * (i == 99.0))}) for i in range(100)])
        for k in (0, 1)
    )
    with viewing(page, a, b):
        expect(card(page, "Stages and fields").get_by_label(re.compile("s99#0"))).to_be_visible()


def test_a_check_opens_on_the_two_lines_the_cells_and_the_coverage(page):
    programs = [
        "--reference",
        compiled("reference.f90", REFERENCE),
        "--port",
        compiled("port.c", SLIPPED),
    ]
    done = command("check", *programs, "--locate", "-o", "kept", "--html", "report.html")
    slip = SLIPPED.splitlines()[SLIP_LINE - 1].strip()
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    with viewing(page, "../kept"):
        for part in (".source [aria-current=true]", ".answer > * + *", ".answer .report + .report"):
            expect(page.locator(part).last).to_be_in_viewport(ratio=1)
        expect(card(page, "Source of the run").locator("[aria-current=true]")).to_have_text(slip)
        expect(
            card(page, "Source of the reference").locator("[aria-current=true]")
        ).to_contain_text("36.0")
        assert set(lines_in(card(page, "Answer"))) < set(squeezed(done.stdout.splitlines()))
        expect(card(page, "Source of the run")).to_contain_text("--trace ../kept/port.trace")
        # Another line may now have that number.
        Path("../port.c").write_text("\n" + SLIPPED)
        page.reload()
        expect(card(page, "Source of the run")).to_contain_text("has changed since this run")
        expect(card(page, "Source of the run").locator("pre")).to_have_text([slip])
        press(page, "profile")
        expect(card(page, "Stages")).to_contain_text("slow, recording copies")
    page.goto(Path("../report.html").resolve().as_uri())
    expect(page.locator(".source pre")).to_have_count(2)


def test_each_cell_is_shown_against_its_measured_noise(page):
    script = Script("""
        x = rng.uniform(1, 2, (8, 8))
        x[4:] *= 1e6
        y = stage("square", lambda x: x * x * (1 + 1e-6 * bug * (np.arange(8) == 3)), x=x)
        stage("copy", lambda y: -y, y=y)
    """)
    script.check("bug", options=["-o", "kept"])
    with viewing(page, "kept", view="field"):
        expect(page.locator("canvas")).to_have_count(4)
        for row in (0, 7):
            page.evaluate(f"location.hash = 'view=field&index={row},3'")
            reference, _, error, measured = shown_numbers(page, f"[{row},3]")
            assert error == pytest.approx(1e-6 * reference, rel=0.06)
            assert 0.9 < measured / (2**-52 * reference) < 100
        press(page, "overview")
        page.get_by_label("copy#0 output out: identical").click()
        reference, run, _ = shown_numbers(page, "[0,0]")
        assert reference == run < 0


def test_a_pass_by_a_tolerance_is_not_called_rounding(page, trace):
    a, b = (trace(single(noise(5, 5) * factor) * 2) for factor in (1, 1.001))
    with viewing(page, a, b, "--rtol", "0.01"):
        press(page, "Open this field")
        expect(card(page, "Field")).to_contain_text("within your tolerance")
        expect(card(page, "against its call")).to_contain_text("within your tolerance")
        expect(page.locator("main")).not_to_contain_text(re.compile("rounding|noise"))


def test_a_finding_in_a_halo_has_one_verdict(page, trace):
    a, b = trace(ring()), trace(ring("skipped"))
    first = diff_json(a, b)["first"]
    with viewing(page, a, b):
        label = f"{first['selector']} {first['side']} u: {first['verdict']}"
        page.get_by_label(label).click()
        expect(card(page, "Field").locator(".verdict")).to_have_text(first["verdict"])
        expect(card(page, "Field")).to_contain_text(first["message"].splitlines()[0])
        expect(card(page, "Bad cells").locator("td button")).to_have_count(first["cells"])


@pytest.mark.parametrize(
    ("options", "words"), [({"expect": "sst"}, "expected"), ({"calls": "2:"}, "left out")]
)
def test_what_the_recording_expected_or_left_out_is_said(page, trace, options, words):
    path = trace([("ocean", {}, {"sst": np.array([np.nan, i])}) for i in range(4)], **options)
    with viewing(page, path, view="lineage"):
        expect(card(page, "Origins")).to_contain_text(words)
        assert lines_in(card(page, "Origins")) == printed("nan", path)


def test_a_long_path_shows_its_gap_and_an_origin_opens_at_its_new_cell(page):
    source = """
        u = np.ones((6, 6))
        u[:2] = np.nan
        for step in range(135):
            with ss.stage("step") as s:
                s.inout("u", u)
                u += 1
                u[4, 3] *= np.nan if step == 4 else 1
    """
    words = Script(source).words
    command("run", "-o", "t", "--", *words)
    (_, born) = strict_json(command("nan", "t", "--json").stdout)["origins"]
    with viewing(page, "t"):
        expect(page.locator("main")).to_contain_text(f"{born['trail_length'] - 6} more")
        page.get_by_role("button", name="step#4", exact=True).click()
        expect(page.locator(".readout b")).to_have_text("[4,3]")
        expect(card(page, "Source of the run").locator("[aria-current=true]")).to_contain_text(
            'ss.stage("step")'
        )
        expect(card(page, "Details")).to_contain_text(born["next"])
        assert "--watch 'u[4,3]'" in born["next"]


def test_deeply_nested_names_stay_distinct_and_whole(page, trace):
    with viewing(page, trace(transformer(steps=1)), view="lineage&depth=16"):
        nodes = page.locator(".graph button")
        expect(nodes.nth(20)).to_be_attached()
        labels = nodes.all_inner_texts()
        assert len(set(labels)) == len(labels)
        assert nodes.evaluate_all("all => all.every(node => node.scrollWidth <= node.clientWidth)")
        press(page, "overview")
        expect(page.locator(".grid td:first-child").last).to_contain_text("mlp.5")


def test_error_against_depth_has_a_point_for_each_stage(page, trace):
    x = noise(6, 6)
    names = ["first", HOSTILE, "last"]
    a, b = (
        trace([(n, {}, {n: x * (2 if n == bug else 1)}) for n in names]) for bug in ("", "last")
    )
    with viewing(page, a, b):
        press(page, "Measure each stage")
        plot = card(page, "Error against depth")
        expect(plot.locator("circle title")).to_have_count(3)
        expect(plot.locator("circle title").last).to_have_text("last: 1, noise -")
        plot.locator("circle[data-row]").last.click()
        expect(card(page, "Field")).to_contain_text("last#0")


def hostile_pair(trace):
    return [
        trace([(HOSTILE, {}, {HOSTILE: np.array([[1.0, 2], [3, value]])}, {HOSTILE: HOSTILE})])
        for value in (4, 5)
    ]


def test_names_stay_text_in_every_view(page, trace):
    with viewer(*hostile_pair(trace)) as address:
        page.goto(address)
        press(page, "Open this field")
        assert shown_numbers(page, "[1,1]") == [4, 5, 1]
        for view in ("field", "overview", "lineage", "profile"):
            press(page, view)
            expect(page.locator("main")).to_contain_text("onerror=alert(1)")
            expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("inside", ["file", "notebook"])
def test_a_report_needs_no_server(page, trace, inside):
    pair = hostile_pair(trace)
    if inside == "file":
        assert command("diff", *pair, "--html", "report.html").returncode == 1
        page.goto(Path("report.html").resolve().as_uri())
    else:
        page.set_content(ss.diff(*pair, atol=0.5)._repr_html_() + ss.open(pair[0])._repr_html_())
        expect(page.get_by_role("cell", name=HOSTILE, exact=True)).to_be_visible()
        page = page.frame_locator("iframe")
        expect(page.locator("header .verdict")).to_have_text("wrong")
    press(page, "Open this field")
    assert shown_numbers(page, "[1,1]") == [4, 5, 1]
    assert html.escape(HOSTILE) in ss.open(pair[0]).calls[0]._repr_html_()


def test_failed_checks_and_a_trace_that_cannot_be_read(page, build):
    command("run", "-o", "t", "--", build("asserting.cpp", "-DNDEBUG"), 2)
    Path("empty").mkdir()
    for trace, words in (("t", "an assertion has failed: i % 2 == 0"), ("empty", "'empty'")):
        with viewer(trace) as address:
            page.goto(address)
            expect(page.locator(".failure")).to_contain_text(words)
