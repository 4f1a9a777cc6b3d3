"""How traces and results display in Jupyter."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from pathlib import Path

_COMMAND = Path(__file__).parent / "bin" / "stagescope"
_MOST_ROWS = 30


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    shown = list(islice(rows, _MOST_ROWS + 1))
    if len(shown) > _MOST_ROWS:
        shown[-1] = ["..."]
    body = line("th", header) + "".join(line("td", row) for row in shown)
    return f"<table><caption>{escape(caption)}</caption>{body}</table>"


def report(arguments: Sequence[str], text: str, plot: str) -> str:
    """The page of `diff --html`, or the plot and the text where that cannot be had."""
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch) / "report.html"
        if arguments:
            subprocess.run([_COMMAND, "diff", "--html", page, *arguments], capture_output=True)
        if not page.exists():
            return f"{plot}<pre>{escape(text)}</pre>"
        content = escape(page.read_text(encoding="utf-8"))
    style = "width: 100%; height: 800px; border: 0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{content}"></iframe>'
