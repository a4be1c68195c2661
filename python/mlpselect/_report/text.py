"""Paragraphs and tables of plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from mlpselect._findings.finding import lead_for

WIDTH = 100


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


def aligned(headers: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[str] = ()) -> str:
    from rich.cells import cell_len  # a terminal gives some letters two cells, and accents none

    def padded(cell: str, width: int, header: str) -> str:
        padding = " " * (width - cell_len(cell))
        return cell + padding if header in left else padding + cell

    lines = [[printable(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(padded, line, widths, headers)).rstrip() for line in lines)
