"""Numbers, paragraphs and tables as plain text."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlpselect._findings import lead_for

if TYPE_CHECKING:
    import pandas


def number(value: float | None, decimals: int = 3) -> str:
    if value is None:
        return ""
    return f"{value:.{decimals}f}" if abs(value) < 1e6 else f"{value:.2e}"


def significant(value: float | None, digits: int = 3) -> str:
    if value is None or not math.isfinite(value) or not 1e-4 <= abs(value) < 1e6:
        return "" if value is None else f"{value:.{digits}g}"
    return number(value, max(0, digits - 1 - math.floor(math.log10(abs(value)))))


def with_error(value: float | None, error: float | None) -> str:
    """The digits follow the standard error."""
    if value is None or error is None:
        return ""
    decimals = 3 if error < 0.1 else 2 if error < 10 else 0
    return f"{number(value, decimals)} ± {number(error, decimals)}"


def told_apart(observed: float, predicted: float) -> list[str]:
    """With as many digits as it takes to show their difference."""
    error = abs(predicted - observed)
    digits = next((k for k in range(4, 16) if error > abs(observed) * 10.0 ** (2 - k)), 4)
    return [significant(observed, digits), significant(predicted, digits)]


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


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "output": ("output", str),
    "set": ("set", str),
    "n": ("rows", str),
    "rmse": ("RMSE", significant),
    "bias": ("bias", str),
    "sep": ("SEP", significant),
    "slope": ("slope", number),
    "r2": ("R²", lambda value: number(value, 4)),
    "rpd": ("RPD", significant),
    "coverage": ("in interval", "{:.1%}".format),
}


def figure_text(name: str, row: Mapping[Any, Any]) -> str:
    value = row[name]
    if isinstance(value, float) and math.isnan(value):
        return ""
    return _COLUMNS[name][1](_beside(value, row["rmse"]) if name == "bias" else value)


def figures_table(figures: pandas.DataFrame) -> tuple[list[str], list[list[str]]]:
    """Headers and rows, from either `selection_figures` or `model_figures`."""
    names = [name for name in _COLUMNS if name in figures]
    rows = [[figure_text(name, row) for name in names] for row in figures.to_dict("records")]
    return [_COLUMNS[name][0] for name in names], rows


def _beside(bias: float, rmse: float) -> str:
    """To the last digit that the RMSE shows, so that a bias of next to nothing reads as 0."""
    if not 1e-4 <= rmse < 1e6:
        return significant(bias, 2)
    decimals = len(significant(rmse).partition(".")[2])
    return number(round(bias, decimals) + 0.0, decimals)  # + 0.0 turns -0.0 into 0.0


def figures_text(figures: pandas.DataFrame, level: float = 0.95) -> str:
    text = aligned(*figures_table(figures), left=("output", "set"))
    if "log_density" in figures:
        text += (
            f"\n\nThe intervals are meant to hold {100 * level:g}% of rows. "
            f"Mean log density: {number(figures['log_density'].iloc[0])}"
        )
    return text
