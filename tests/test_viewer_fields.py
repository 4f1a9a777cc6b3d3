"""A field's cells in the page, and the steps from one field to another."""

import os
import re
import subprocess
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from helpers import BUILD, ROOT, Marked, call, command, diff_json, mpirun, noise, single
from playwright.sync_api import expect
from viewing import card, expect_verdict, press, shown_numbers, viewer, viewing

import stagescope as ss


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
        expect(page.locator(".plot circle")).to_have_count(10)
        press(page, "Open this field")
        assert shown_numbers(page, "[64,5,3]")[:2] == [reference[64, 5, 3], 0]
        expect(card(page, "Bad cells")).to_contain_text(
            f"of {np.sum(abs(run - reference) > 1e-9)} bad"
        )
        expect(card(page, "Details")).to_contain_text("float64[65,48,8]")

        canvas = page.locator("canvas[aria-label=run]")
        canvas.scroll_into_view_if_needed()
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
            card(page, "Stages").get_by_role("row", name=re.compile(r"^\s*flux 10 "))
        ).to_be_visible()
        timeline = card(page, "Timeline of the run")
        expect(timeline.get_by_title(re.compile("^diffusion#"))).to_have_count(10)
        for _ in range(2):
            timeline.get_by_role("button", name="Zoom in").click()
        expect(timeline.get_by_title("diffusion#9")).to_have_count(0)

        page.get_by_label("Run", exact=True).select_option("port")
        expect_verdict(page, "equivalent")
        expect(timeline.get_by_title("diffusion#9")).to_have_count(1)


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


def test_a_key_works_from_the_moment_that_a_finding_is_in_the_page(page, trace):
    x = noise(6, 6)
    pair = [trace([("s", {}, {"u": x + shift, "v": 2 * x + shift})]) for shift in (0, 1)]
    # An observer runs before the browser paints, and so before any user could press a key.
    page.add_init_script("""new MutationObserver((_, observer) => {
        if (!document.body?.innerText.includes("Open this field")) return;
        observer.disconnect();
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "n", bubbles: true}));
    }).observe(document, {childList: true, subtree: true, characterData: true})""")
    with viewer(*pair) as address:
        page.goto(address)
        expect(card(page, "Field")).to_contain_text("output v")
        expect(page.locator("main")).to_contain_text("Finding 2 of 2")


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
        expect(page.get_by_role("img", name="line plot")).to_be_visible()
        bars = page.get_by_role("img", name="histogram of errors").locator("rect title")
        expect(bars.first).to_contain_text("bad cells")
        assert sum(int(text.split()[0]) for text in bars.all_text_contents()) == x.size


def test_special_cells_are_distinct_and_a_growing_trace_is_followed(page):
    x = np.arange(10.0).reshape(2, 5)
    with ss.record("t"):
        call("first", {}, {"x": x})
        with viewer("t") as address:
            page.goto(address)
            expect(page.locator("header")).to_contain_text("running")
            x[0] = [np.nan, np.inf, -np.inf, -9, 6]
            call("second", {}, {"x": Marked(x, fill=-9)})
            page.get_by_label("second#0 output x: non-finite").click()
            expect(page.locator(".readout")).to_contain_text("NaN")
            expect(card(page, "Details")).to_contain_text("1, 2")
            assert len({tuple(colour_at(page, "run", 0.2, 0.1 + 0.2 * j)) for j in range(5)}) == 5
            press(page, "lineage")
            expect(card(page, "Origins")).to_contain_text("NaN  second#0  output x")
        expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_a_nan_and_no_error_at_all_are_drawn_as_what_they_are(page, trace):
    x = noise(4)
    a, b = (
        trace([("s", {}, {"u": x + i + d}) for i, d in enumerate(ds)])
        for ds in ([0] * 3, [0, 0.01, np.nan])
    )
    with viewing(page, a, b):
        plot = page.get_by_role("img", name="error against call")
        expect(plot.locator("circle")).to_have_count(3)
        middle = lambda item: (box := item.bounding_box())["y"] + box["height"] / 2  # noqa: E731
        ticks = plot.locator("[aria-label='y-axis tick label'] text")
        for number, label in ((0, "0"), (2, "NaN or Inf")):
            assert (
                abs(
                    middle(plot.locator("circle").nth(number))
                    - middle(ticks.get_by_text(label, exact=True))
                )
                < 3
            )


def test_back_reload_and_a_link_restore_each_step(page, trace):
    path = trace([("s", {}, {"u": np.full((3, 3, 3), float(i))}) for i in range(9)], calls="::2")
    with viewing(page, path, view="field&index=1,1,1"):
        assert shown_numbers(page, "[1,1,1]") == [0]
        for _ in range(3):
            page.keyboard.press("]")
        expect(card(page, "Field")).to_contain_text("s#6")
        page.get_by_role("slider").fill("2")
        page.get_by_role("slider").fill("0")
        link = page.url
        for text in ("[1,1,1]run 6", "[1,1,1]run 4", "[1,1,1]run 2"):
            page.go_back()
            expect(page.locator(".readout")).to_have_text(text)
        other = page.context.new_page()
        other.goto(link)
        assert shown_numbers(other, "[0,1,1]") == [6]


def test_the_copied_shell_command_has_the_same_arrays(page, trace):
    x = np.arange(6.0).reshape(2, 3)
    pair = [trace(single(x)), trace([("stage", {}, {"y": x.T + np.eye(3, 2)})])]
    Path("my map.toml").write_text('[[field]]\nreference = "x"\nrun = "y"\npermute = [1, 0]\n')
    with viewing(page, *pair, "--map", "my map.toml", "--common", view="field"):
        text = card(page, "Details").locator("code").last.inner_text()
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    asked = "print((run - reference).tolist())\n"
    done = subprocess.run(
        text, shell=True, input=asked, capture_output=True, text=True, env=os.environ | path
    )
    assert str(np.eye(3, 2).tolist()) in done.stdout


def test_a_narrow_range_can_be_read_and_a_text_is_text(page):
    for name, word in (("a.nc", "spring"), ("b.nc", "sprung")):
        with netCDF4.Dataset(name, "w") as file:
            for axis, extent in {"n": 6, "y": 2, "x": 2}.items():
                file.createDimension(axis, extent)
            file.createVariable("title", "S1", ("n",))[:] = np.array(list(word), "S1")
            file.createVariable("p", "f8", ("y", "x"))[:] = [
                [101325.01, 101325.02],
                [101325.03, 101325.05],
            ]
    with viewing(page, "a.nc", "b.nc", view="field"):
        expect(card(page, "Field").locator("figure pre")).to_have_text(["spring", "sprung"])
        press(page, "overview")
        page.get_by_label(re.compile("output p:")).click()
        expect(page.locator(".bar + .ends").first.locator("span")).to_have_text(
            ["101325.01", "101325.05"]
        )


def test_the_lineage_stays_where_it_was_scrolled_while_the_trace_grows(page):
    u = noise(3)
    with ss.record("t"):
        for _ in range(20):
            call("a stage with a long name", {"u": u}, {"u": (u := u + 1)})
        with viewing(page, "t", view="lineage&depth=16"):
            frame = card(page, "Lineage").locator(".scroll")
            frame.evaluate("frame => frame.scrollTo(900, 0)")
            with page.expect_response(re.compile("api/lineage")):
                call("later", {}, {"v": u})
            expect(page.locator("[aria-busy=true]")).to_have_count(0)
            assert frame.evaluate("frame => frame.scrollLeft") == 900


@pytest.mark.parametrize("size", [1e-311, 1.7e308])
def test_the_ends_of_the_range_of_numbers_are_drawn(page, trace, size):
    pair = [trace(single(size * np.linspace(-1, end, 9))) for end in (1, 0.5)]
    with viewing(page, *pair, view="field"):
        expect(page.get_by_role("img", name="errors along").locator("circle")).to_have_count(8)
        expect(
            page.get_by_role("img", name="line plot").locator("[aria-label=line]")
        ).to_have_count(2)


def test_a_joined_finding_leads_to_the_rank_that_has_it(page):
    command("run", "-o", "one", "--", *mpirun(1, BUILD / "examples/heat"))
    command("run", "-o", "four", "--", *mpirun(4, BUILD / "examples/heat", "skip"))
    first = diff_json("one", "four")["first"]
    with viewing(page, "one", "four", view="field"):
        press(page, f"Open the piece of rank {first['rank']}")
        expect(page.locator(".readout b")).to_have_text(str(first["local_index"]).replace(" ", ""))
        expect(card(page, "Field")).to_contain_text(first["selector"])
