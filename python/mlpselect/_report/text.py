"""A selection as plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlpselect._findings.finding import lead_for
from mlpselect._report import summary

if TYPE_CHECKING:
    from mlpselect import Selection

WIDTH = 100
_LEFT_ALIGNED = ("", "network", "flags")


def printable(text: str) -> str:
    """Control characters, which a terminal would obey, are spelt out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def paragraph(text: str, lead: str = "") -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent="  " if lead else "",
        break_long_words=False,
        break_on_hyphens=False,
    )


def notice_text(message: str) -> str:
    return paragraph(message, f"{lead_for(message)}: ")


def aligned(
    headers: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[str] = _LEFT_ALIGNED
) -> str:
    lines = [[printable(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if header in left else cell.rjust(width)
            for cell, width, header in zip(line, widths, headers, strict=True)
        ).rstrip()
        for line in lines
    )


def selection_text(selection: Selection, *, with_warnings: bool = True) -> str:
    letters = summary.flag_letters(selection)
    key = "   ".join(f"{letter}={code}" for code, letter in letters.items())
    blocks = [
        [paragraph(line) for line in summary.heading(selection)],
        [
            aligned(*summary.candidate_table(selection, letters)),
            summary.marks(selection),
            *([paragraph(key, "flags: ")] if key else []),
        ],
        [paragraph(text) for text in (selection.verdict, selection.stopped) if text],
        [paragraph(line) for line in summary.error_lines(selection)],
        [notice_text(notice) for notice in selection.warnings if with_warnings],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)
