"""Calibration figures as text."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from mlpselect._report.numbers import number, significant
from mlpselect._report.text import aligned

if TYPE_CHECKING:
    import pandas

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
