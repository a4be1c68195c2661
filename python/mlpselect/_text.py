"""Numbers, paragraphs and tables as plain text."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence

from mlpselect._errors import for_reader
from mlpselect._findings import lead_for

WIDTH = 100


def number(value: float | None, decimals: int = 3) -> str:
    if value is None:
        return ""
    return f"{value:.{decimals}f}" if abs(value) < 1e6 else f"{value:.2e}"


def significant(value: float | None, digits: int = 3) -> str:
    if value is None or not math.isfinite(value) or not 1e-4 <= abs(value) < 1e6:
        return "" if value is None else f"{value:.{digits}g}"
    return number(value, max(0, digits - 1 - math.floor(math.log10(abs(value)))))


def with_error(value: float | None, error: float | None) -> str:
    """'value ± error', with digits that follow the standard error."""
    if value is None or error is None:
        return ""
    decimals = 3 if error < 0.1 else 2 if error < 10 else 0
    return f"{number(value, decimals)} ± {number(error, decimals)}"


def printable(text: str) -> str:
    """The text with its control characters, which a terminal would obey, spelt out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def short(name: str, most: int = 32) -> str:
    """The name without its middle, if it is long. Names often differ only in their last letters."""
    text, half = printable(name), most // 2
    return text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}"


def paragraph(text: str, lead: str = "") -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent="  " if lead else "",
        break_long_words=False,
        break_on_hyphens=False,
    )


def notice_text(message: str, lead: str | None = None) -> str:
    return paragraph(for_reader(message), f"{lead or lead_for(message)}: ")


def aligned(headers: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[str] = ()) -> str:
    from rich.cells import cell_len  # a terminal gives some letters two cells, and accents none

    def padded(cell: str, width: int, header: str) -> str:
        padding = " " * (width - cell_len(cell))
        return cell + padding if header in left else padding + cell

    lines = [[printable(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(padded, line, widths, headers)).rstrip() for line in lines)
