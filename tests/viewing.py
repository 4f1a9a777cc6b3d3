"""Starts `stagescope view`, and reads its page in Chromium."""

import re
import subprocess
from contextlib import contextmanager

from helpers import COMMAND
from playwright.sync_api import expect

expect.set_options(timeout=20_000)


@contextmanager
def viewer(*arguments):
    words = [COMMAND, "view", *map(str, arguments)]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


@contextmanager
def viewing(page, *arguments, view=None):
    with viewer(*arguments) as address:
        page.goto(address + (f"#view={view}" if view else ""))
        yield address


def card(page, name):
    return page.get_by_role("region", name=name)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_verdict(page, word):
    expect(page.locator("header .verdict")).to_have_text(word)


def shown_numbers(page, index):
    readout = page.locator(".readout")
    expect(readout.locator("b")).to_have_text(index)
    return [float(text.split()[1]) for text in readout.locator("span").all_inner_texts()]


def squeezed(text):
    """The lines of a report, whatever their layout."""
    lines = (re.sub(r"\s+|; --\w+ lists them|Show more|Copy$", "", line) for line in text)
    return [line for line in lines if line]


def lines_in(region):
    expect(region.locator(".report").first).to_be_visible()
    pieces = region.locator(".report :is(.line, tr, .command)").all_text_contents()
    return squeezed(line for piece in pieces for line in piece.splitlines())
