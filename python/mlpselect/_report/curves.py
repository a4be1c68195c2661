"""Many outputs, drawn as curves along their names or their places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import require
from mlpselect._report.drawing import BLUE, GREY, ORANGE, VERBATIM, legend_above
from mlpselect._report.figures import Predictions
from mlpselect._text import short

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

    from mlpselect._result.selection import Selection

_MOST_LINES = 6  # that a legend can tell apart
_TICKS, _CURVES = 5, 4  # that fit along an axis, and in one line of a legend


def along(ax: Axes, names: Sequence[str]) -> Floats:
    """Labels the axis, and returns each output's place: its name, if those are rising numbers."""
    ax.set_xlabel("output")
    try:
        if (np.diff(places := np.array(names, float)) > 0).all():
            return places
    except ValueError:
        pass
    ticks = np.unique(np.linspace(0, len(names) - 1, _TICKS).round().astype(int))
    ax.set_xticks(ticks, [short(names[j], 12) for j in ticks], **VERBATIM)
    return np.arange(len(names), dtype=float)


def draw_rows(selection: Selection, *, ax: Axes) -> None:
    """The held-out rows with the median and the largest error."""
    held, x = Predictions.of(selection.held_out).by_row(), along(ax, selection.output_names)
    order = np.argsort(np.hypot.reduce(held.predicted - held.observed, axis=1))
    for k, colour, word in (order[len(order) // 2], BLUE, "typical"), (order[-1], ORANGE, "worst"):
        label = f"{word}: row {held.label(held.rows[k])}"
        ax.plot(x, held.observed[k], color=colour, linewidth=4, alpha=0.3)
        ax.plot(x, held.predicted[k], color=colour, linewidth=1, label=label)
    ax.set_ylabel("observed (wide), predicted (thin)")
    legend_above(ax)


def draw_errors(selection: Selection, *, ax: Axes) -> None:
    x = along(ax, selection.output_names)
    for frame, colour, label in (
        (selection.held_out, BLUE, "held out"),
        (selection.test_predictions, ORANGE, "test"),
    ):
        if frame is not None:
            ax.plot(x, Predictions.of(frame).rmse, color=colour, label=label)
    ax.set(ylabel="RMSE", ylim=(0, None))
    legend_above(ax)


def draw_coverage(selection: Selection, *, ax: Axes) -> None:
    x = along(ax, selection.output_names)
    ax.axhline(95, color=GREY, linewidth=0.8)
    ax.plot(x, 100 * selection.model.coverage.calibrated, color=BLUE, label="held out")
    if (test := selection.test_coverage) is not None:
        ax.plot(x, 100 * test, color=ORANGE, label="test")
    ax.set(ylabel="% of rows inside their 95% interval", ylim=(min(80, ax.get_ylim()[0]), 100.5))
    legend_above(ax)


def leading_inputs(indices: pandas.DataFrame, most: int = _MOST_LINES) -> list[str]:
    return list(indices.groupby("input")["total"].mean().nlargest(most).index)


def draw_indices(indices: pandas.DataFrame, *, ax: Axes) -> None:
    """The total indices of `Model.sensitivity`, for the inputs that matter most."""
    x = along(ax, list(indices["output"].unique()))
    for name in leading_inputs(indices):
        own = indices[indices["input"] == name]
        (line,) = ax.plot(x, own["total"], label=short(name))
        ax.fill_between(
            x, own["total_lower"], own["total_upper"], color=line.get_color(), alpha=0.15, lw=0
        )
    ax.set(ylabel="total share of the variance", ylim=(0, 1.02))
    legend_above(ax)


def draw_family(effects: pandas.DataFrame, *, ax: Axes) -> None:
    """One input's rows of `Model.effects`: a curve for each of a few of its values."""
    settings = effects["value" if effects["value"].notna().all() else "category"]
    x, values = along(ax, list(effects["output"].unique())), settings.unique()
    shown = values[np.unique(np.linspace(0, len(values) - 1, _CURVES).round().astype(int))]
    colours = require("matplotlib", "plot").colormaps["viridis"](np.linspace(0, 0.85, len(shown)))
    for value, colour in zip(shown, colours, strict=True):
        label = short(value, 12) if isinstance(value, str) else f"{value:.3g}"
        ax.plot(x, effects["prediction"][settings == value], color=colour, label=label)
    ax.set_ylabel(f"prediction, by {short(effects['input'].iloc[0])}", **VERBATIM)
    legend_above(ax)
