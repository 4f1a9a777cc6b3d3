"""The page, in Chromium."""

import html
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from devices import BUILD
from helpers import ROOT, Marked, call, command, diff_json, noise
from playwright.sync_api import expect, sync_playwright
from viewing import viewer

import stagescope as ss

HOSTILE = "<img src=x onerror=alert(1)></script><!--&\"'#@"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("`make extras` installs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    opened, mishaps = browser.new_page(), []
    opened.on("pageerror", lambda error: mishaps.append(error))
    opened.on("dialog", lambda dialog: mishaps.append(dialog))
    local = ("http://127.0.0.1:", "file:", "data:")
    opened.on("request", lambda request: request.url.startswith(local) or mishaps.append(request))
    yield opened
    opened.close()
    assert mishaps == []


def card(page, name):
    return page.get_by_role("region", name=name)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def shown_numbers(page, index):
    readout = page.locator(".readout")
    expect(readout.locator("b")).to_have_text(index)
    return [float(text.split()[1]) for text in readout.locator("span").all_inner_texts()]


def colour_at(page, layer, down, across):
    read = """(canvas, [y, x]) => [...canvas.getContext("2d")
        .getImageData(x * canvas.width, y * canvas.height, 1, 1).data]"""
    return page.locator(f"canvas[aria-label={layer}]").evaluate(read, [down, across])


def test_the_demo_from_the_finding_to_its_cells_its_lineage_and_its_times(page):
    command("run", "-o", "numpy", "--", sys.executable, ROOT / "examples/diffusion/reference.py")
    command("run", "-o", "bug", "--", BUILD / "examples/diffusion", "--bug")
    command("run", "-o", "port", "--", BUILD / "examples/diffusion")
    reference, run = (
        ss.open(name).call("diffusion/flux").outputs["flx"] for name in ("numpy", "bug")
    )
    with viewer("numpy", "bug") as address:
        page.goto(address)
        expect(card(page, "Finding 1 of 1").locator("pre")).to_have_text(
            command("diff", "numpy", "bug").stdout
        )
        expect(page.locator(".plot circle")).to_have_count(10)
        press(page, "Open this field")
        assert shown_numbers(page, "[64,5,3]")[:2] == [reference[64, 5, 3], 0]
        expect(card(page, "Bad cells")).to_contain_text(
            f"of {np.sum(abs(run - reference) > 1e-9)} bad"
        )
        expect(card(page, "Details")).to_contain_text("float64[65,48,8]")

        canvas = page.locator("canvas[aria-label=run]")
        box = canvas.bounding_box()
        canvas.hover(position={"x": box["width"] * 10.5 / 48, "y": box["height"] * 20.5 / 65})
        assert shown_numbers(page, "[20,10,3]")[:2] == [reference[20, 10, 3], run[20, 10, 3]]
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 19.5 / 48, box["y"] + box["height"] * 29.5 / 65)
        page.mouse.up()
        page.mouse.move(0, 0)
        page.get_by_role("slider", name="k").fill("6")
        page.reload()
        expect(page.get_by_text("i 20 to 29")).to_have_count(3)
        assert shown_numbers(page, "[64,5,6]")[0] == reference[64, 5, 6]

        page.keyboard.press("3")
        expect(page.get_by_title("diffusion/laplacian#0 output lap: equivalent")).to_be_visible()
        page.keyboard.press("4")
        expect(
            card(page, "Stages").get_by_role("row", name=re.compile("^flux 10 "))
        ).to_be_visible()
        timeline = card(page, "Timeline of the run")
        expect(timeline.get_by_title(re.compile("^diffusion#"))).to_have_count(10)
        for _ in range(2):
            timeline.get_by_role("button", name="Zoom in").click()
        expect(timeline.get_by_title("diffusion#9")).to_have_count(0)

        page.get_by_label("Run", exact=True).select_option("port")
        expect(page.locator("header .verdict")).to_have_text("equivalent")


def test_the_pair_of_sdb(page, data):
    pair = data / "serialbox" / "sdb_pair"
    with viewer(pair / "reference", pair / "port") as address:
        page.goto(address)
        expect(page.get_by_label("diffusion/flux#2 output flx: suspect")).to_be_visible()
        page.get_by_label("Call", exact=True).fill("1")
        expect(page.locator(".grid button:not([data-verdict=identical])")).to_have_count(0)
        press(page, "Open this field")
        listed = card(page, "Bad cells").locator("td button")
        press(page, "index")
        expect(listed).to_have_text(["[6,5,3]", "[6,4,2]", "[5,4,2]"])
        expect(page.locator(".slider path")).to_have_attribute("d", "M2,0h1v1h-1zM3,0h1v1h-1z")
        page.get_by_label("Find an index").fill("6,,2")
        expect(listed).to_have_text(["[6,4,2]"])
        listed.click()
        reference, run, _ = shown_numbers(page, "[6,4,2]")
        assert run == -reference != 0
        press(page, "profile")
        expect(page.get_by_role("alert")).to_contain_text("time")


def test_settings_apply_at_once_and_diff_reads_what_is_saved(page, trace):
    x = noise(6, 6)
    edged = x.copy()
    edged[0] = 7
    a = trace([("s", {}, {"u": x, "v": x + 1, "old": x + 2})])
    b = trace([("s", {}, {"u": edged, "v": (x + 1) * 1.01, "new": x + 2})])
    rules = [
        {"Field": "u", "Halo": "1"},
        {"Field": "v", "rtol": ".02"},
        {"Field": "old", "Its name": "new"},
    ]
    with viewer(a, b) as address:
        page.goto(address)
        expect(card(page, "Finding 1 of 2")).to_contain_text("output u")
        page.keyboard.press("n")
        expect(card(page, "Finding 2 of 2")).to_contain_text("output v")
        page.keyboard.press("5")
        for rule in rules:
            for label, text in rule.items():
                page.get_by_label(label).fill(text)
            press(page, "Add and apply")
            expect(page.get_by_role("status")).to_have_text("Applied, and not saved.")
        expect(page.locator("header .verdict")).to_have_text("equivalent")
        assert diff_json(a, b)["verdict"] == "suspect"
        press(page, "Save")
        expect(page.get_by_role("status")).to_have_text("As in stagescope.toml.")
        page.get_by_label("Rules").fill("[[field]]\nnam = 1")
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("stagescope.toml:2")
    assert diff_json(a, b)["verdict"] == "equivalent"


def test_a_key_works_from_the_moment_that_a_finding_is_in_the_page(page, trace):
    x = noise(6, 6)
    pair = [trace([("s", {}, {"u": x + shift, "v": 2 * x + shift})]) for shift in (0, 1)]
    # An observer runs before the browser paints, and so before any user could press a key.
    page.add_init_script("""new MutationObserver((_, observer) => {
        if (!document.body?.innerText.includes("Finding 1 of 2")) return;
        observer.disconnect();
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "n", bubbles: true}));
    }).observe(document, {childList: true, subtree: true, characterData: true})""")
    with viewer(*pair) as address:
        page.goto(address)
        expect(card(page, "Finding 2 of 2")).to_contain_text("output v")


def test_plots_are_labelled_and_a_point_leads_to_its_call(page, trace):
    x = noise(6, 6)
    a, b = (trace([("s", {}, {"u": x + i + (i == bug)}) for i in range(4)]) for bug in (None, 2))
    with viewer(a, b) as address:
        page.goto(address)
        points = page.get_by_role("img", name="error against call").locator("circle")
        expect(points.nth(2)).to_have_attribute("data-verdict", re.compile("wrong|suspect"))
        points.nth(1).click()
        expect(page).to_have_url(re.compile("call=1"))
        points.nth(2).click()
        press(page, "Open this field")
        expect(page.get_by_role("img", name="line plot")).to_be_visible()
        bars = page.get_by_role("img", name="histogram of errors").locator("rect title")
        expect(bars.first).to_contain_text("bad cells")
        assert sum(int(text.split()[0]) for text in bars.all_text_contents()) == x.size


def test_error_against_depth_has_a_point_for_each_stage(page, trace):
    x = noise(6, 6)
    names = ["first", HOSTILE, "last"]
    a, b = (
        trace([(n, {}, {n: x * (2 if n == bug else 1)}) for n in names]) for bug in ("", "last")
    )
    with viewer(a, b, "--depth") as address:
        page.goto(address)
        plot = card(page, "Error against depth")
        expect(plot.locator("circle title")).to_have_count(3)
        expect(plot.locator("circle title").last).to_have_text("last: 1, noise -")


def test_special_cells_are_distinct_and_a_growing_trace_is_followed(page):
    x = np.arange(10.0).reshape(2, 5)
    with ss.record("t"):
        call("first", {}, {"x": x})
        with viewer("t") as address:
            page.goto(address)
            expect(page.locator("header")).to_contain_text("still growing")
            x[0] = [np.nan, np.inf, -np.inf, -9, 6]
            call("second", {}, {"x": Marked(x, fill=-9)})
            for _ in range(2):
                page.get_by_label("second#0 output x: non-finite").click()
            expect(page.locator(".readout")).to_contain_text("NaN")
            expect(card(page, "Details")).to_contain_text("1, 2")
            page.wait_for_timeout(200)
            assert len({tuple(colour_at(page, "run", 0.2, 0.1 + 0.2 * j)) for j in range(5)}) == 5
            press(page, "lineage")
            expect(card(page, "Origins")).to_contain_text("nan  second#0 output x")
        expect(page.get_by_role("alert")).to_contain_text("does not answer")


def hostile_pair(trace):
    return [
        trace([(HOSTILE, {}, {HOSTILE: np.array([[1.0, 2], [3, value]])}, {HOSTILE: HOSTILE})])
        for value in (4, 5)
    ]


def test_names_stay_text_in_every_view(page, trace):
    with viewer(*hostile_pair(trace)) as address:
        page.goto(address)
        expect(card(page, "Finding 1 of 1")).to_be_visible()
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
