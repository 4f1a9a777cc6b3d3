"""The page follows the files on disk, and loses nothing of the user's."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from checking import Script, check
from helpers import command, diff_json, noise, single
from playwright.sync_api import expect
from unmarked import REFERENCE, SLIPPED, compiled
from viewing import card, expect_verdict, press, viewer, viewing

RULES = Path("stagescope.toml")
LOOSE = '[[field]]\nname = "x"\nrtol = 0.1\n'


@pytest.fixture
def pair(trace):
    return [trace(single(noise(6, 6) * factor)) for factor in (1, 1.01)]


def add_rule(page, **rule):
    for label, text in rule.items():
        page.get_by_label(label).fill(text)
    press(page, "Add and apply")
    expect(page.get_by_role("status")).to_have_text("Applied, and not saved.")


def save(page):
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("As in stagescope.toml.")


@pytest.mark.parametrize("form", ["npy", "serialbox", "trace"])
def test_a_rewritten_file_gives_the_new_verdict(page, trace, form):
    def write(name, shift):
        x = noise(4) + shift
        if form == "npy":
            Path(name).mkdir(exist_ok=True)
            return np.save(f"{name}/x.npy", x)
        source = trace(single(x))
        shutil.rmtree(name, ignore_errors=True)
        if form == "trace":
            return source.rename(name)
        return command("convert", source, f"{name}:model").check_returncode()

    write("a", 0)
    write("b", 0)
    with viewing(page, "a", "b"):
        expect_verdict(page, "identical")
        write("b", np.nan)
        page.reload()
        expect_verdict(page, "wrong")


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
        expect(card(page, "Answer")).to_contain_text("output u")
        page.keyboard.press("5")
        for rule in rules:
            add_rule(page, **rule)
        expect(page.locator("header .verdict")).to_have_text("equivalent")
        assert diff_json(a, b)["verdict"] == "suspect"
        press(page, "Save")
        expect(page.get_by_role("status")).to_have_text("As in stagescope.toml.")
        page.get_by_label("Rules").fill("[[field]]\nnam = 1")
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("stagescope.toml:2")
    assert diff_json(a, b)["verdict"] == "equivalent"


@pytest.mark.parametrize("options", [[], ["--map", "none"]])
@pytest.mark.parametrize(
    "mine", ['# mine, é\n[[field]]\nname = "x"  # why\nhalo = 1\n\n\n', "\ufeff# mine\r\n"]
)
def test_saving_keeps_the_rest_of_the_file(page, pair, options, mine):
    RULES.write_bytes(mine.encode())
    with viewing(page, *pair, *options, view="settings"):
        add_rule(page, rtol="0.1")
        save(page)
        expect_verdict(page, "equivalent")
    assert RULES.read_bytes().startswith(mine.encode())
    assert diff_json(*pair)["verdict"] == "equivalent"


def test_map_none_leaves_the_file_unapplied(page, pair):
    RULES.write_text(LOOSE)
    with viewing(page, *pair, "--map", "none", view="settings"):
        expect_verdict(page, "suspect")
        expect(page.get_by_role("status")).to_contain_text("--map none")


def test_a_second_tab_adds_to_what_the_first_saved_or_is_shown_the_conflict(page, pair):
    with viewing(page, *pair, view="settings") as address:
        second = page.context.new_page()
        second.goto(address + "#view=settings")
        add_rule(page, Field="x", Halo="1")
        save(page)
        expect(second.get_by_label("Rules")).to_have_value(RULES.read_text())
        page.get_by_label("Rules").fill("# typed meanwhile")
        add_rule(second, Field="x", atol="7")
        save(second)
        expect(card(page, "The file has changed")).to_contain_text("atol = 7")
        expect(page.get_by_role("button", name="Save")).to_be_disabled()
        expect(page.get_by_label("Rules")).to_have_value("# typed meanwhile")
        assert all(name in RULES.read_text() for name in ("halo = 1", "atol = 7"))
        press(page, "Drop my text")
        expect(page.get_by_label("Rules")).to_have_value(RULES.read_text())


def test_the_mapping_is_followed_even_through_a_mistake(page, pair):
    with viewing(page, *pair):
        expect_verdict(page, "suspect")
        RULES.write_text("[[field]]\nnam = 1")
        expect(page.get_by_role("alert")).to_contain_text("stagescope.toml:2")
        RULES.write_text(LOOSE)
        expect_verdict(page, "equivalent")
        RULES.unlink()
        expect_verdict(page, "suspect")


def test_typed_text_outlasts_a_change_of_screen_and_a_reload(page, pair):
    with viewing(page, *pair, view="settings"):
        page.get_by_label("Rules").fill("# half a thought")
        page.get_by_label("atol").fill("1e-")
        press(page, "overview")
        page.reload()
        press(page, "settings")
        expect(page.get_by_label("Rules")).to_have_value("# half a thought")
        expect(page.get_by_label("atol")).to_have_value("1e-")


def test_applying_rules_keeps_the_tolerances_of_the_command_line(page, pair):
    Path("t.json").write_text('{"x": 0.1}')
    with viewing(page, *pair, "--tolerance-json", "t.json", view="settings"):
        add_rule(page, Field="x", Halo="1")
        press(page, "overview")
        expect(card(page, "The rest of the report")).to_contain_text("stagescope.toml")
        expect_verdict(page, "equivalent")


def test_a_link_to_a_deleted_trace_lets_another_be_chosen(page, pair):
    with viewer(*pair) as address:
        page.goto(f"{address}#run={pair[0].parent}/deleted.trace")
        expect(page.get_by_role("alert")).to_contain_text("deleted.trace' is gone")
        page.get_by_label("Run", exact=True).select_option(str(pair[0]))
        expect_verdict(page, "identical")


def test_a_check_is_shown_with_its_own_options_and_mapping_also_when_it_is_made_again(page):
    script = Script('stage("s", lambda x: x * (1 + 1e-6 * port), x=rng.uniform(1, 2, 9))')
    script.check(options=["-o", "c", "--rtol", "1e-3"])
    with viewing(page, "c"):
        expect_verdict(page, "equivalent")
        script.check(options=["-o", "c", "--overwrite"])
        expect_verdict(page, "wrong")
    RULES.write_text(LOOSE.replace('"x"', '"out"'))
    with viewing(page, "c"):
        expect_verdict(page, "wrong")
    script.check(options=["-o", "c", "--overwrite"])
    with viewing(page, "c"):
        expect_verdict(page, "equivalent")
        RULES.unlink()
        expect(page.get_by_role("alert")).to_contain_text("'stagescope.toml' is gone")


def test_a_rule_is_added_to_the_pairing_that_a_check_made(page):
    check(compiled("reference.f90", REFERENCE), compiled("port.c", SLIPPED), "-o", "c", "--all")
    with viewing(page, "c", view="settings"):
        expect_verdict(page, "wrong")
        add_rule(page, rtol="0.1", atol="1e-3")
        expect_verdict(page, "equivalent")
