"""Pieces of HTML. Text is escaped here; arguments named `html` are markup already."""

from __future__ import annotations

import base64
import html
import io
import warnings
from collections.abc import Callable, Collection, Sequence
from importlib.resources import files
from typing import Any

from mlpselect._errors import require
from mlpselect._report.drawing import own_style
from mlpselect._report.text import printable

WIDTH = 8.6  # of a plot, in inches
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3ad",
    "xtick.color": "#4a5560",
    "ytick.color": "#4a5560",
    "svg.fonttype": "none",  # the browser sets the text, so any script shows
    "svg.hashsalt": "mlpselect",  # the same selection gives the same bytes
}


def escape(text: str) -> str:
    return html.escape(printable(text))


def element(tag: str, text: str, kind: str = "") -> str:
    opening = f'{tag} class="{kind}"' if kind else tag
    return f"<{opening}>{escape(text)}</{tag}>"


def lines(texts: Sequence[str]) -> str:
    return "<p>" + "<br>".join(map(escape, texts)) + "</p>"


def code(texts: Sequence[str]) -> str:
    return "<pre>" + "\n".join(map(escape, texts)) + "</pre>"


def document(title: str, *html: str) -> str:
    """A whole page, which loads nothing and runs nothing."""
    style = files("mlpselect._report").joinpath("page.css").read_text(encoding="utf-8")
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            element("title", title),
            f"<style>\n{style}</style>\n</head>\n<body>",
            element("h1", title),
            *html,
            "</body>\n</html>\n",
        ]
    )


def section(title: str, explanation: str, *html: str) -> str:
    lead = element("p", explanation, "note") if explanation else ""
    return "\n".join(["<section>", element("h2", title), lead, *html, "</section>"])


def table(
    headers: Sequence[str],
    rows: Sequence[Sequence[str]],
    words: Collection[str] = (),
    marked: int | None = None,
) -> str:
    """Columns hold numbers unless their header is among `words`. The row `marked` stands out."""

    def line(cells: Sequence[str], tag: str, is_marked: bool = False) -> str:
        pairs = zip(cells, headers, strict=True)
        inside = "".join(element(tag, cell, "words" * (header in words)) for cell, header in pairs)
        return f'<tr class="marked">{inside}</tr>' if is_marked else f"<tr>{inside}</tr>"

    body = "\n".join(line(row, "td", number == marked) for number, row in enumerate(rows))
    return (
        f'<div class="table"><table><thead>{line(headers, "th")}</thead>\n'
        f"<tbody>{body}</tbody></table></div>"
    )


def picture(description: str, height: float, *painters: Callable[..., Any]) -> str:
    """An image with a panel for each painter, which is called with `ax`."""
    drawn = io.BytesIO()
    with (
        own_style(_STYLE),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = require("matplotlib.figure", "plot").Figure((WIDTH, height), layout="constrained")
        for place, paint in enumerate(painters, start=1):
            paint(ax=figure.add_subplot(1, len(painters), place))
        figure.savefig(drawn, format="svg", dpi=170, metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="{source}">'
