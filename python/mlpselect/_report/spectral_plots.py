"""Plots of spectra and of where samples lie among them. Each draws on `ax`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._fitted.domain import DistanceParts
from mlpselect._report.drawing import BLUE, GREY, ORANGE, VERBATIM, legend_above, short

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

RED = "#b3261e"
CALIBRATION = "calibration"
_MOST_LINES, _MOST_LABELS, _MOST_ROWS = 100, 8, 500
_FLOOR = 1e-3  # of a limit, on a logarithmic axis


def spectra(axis: Floats, values: Floats, marked: Sequence[int], title: str, *, ax: Axes) -> None:
    """A line for each of some rows. Those that are `marked` stand out."""
    axis, values = _broken_at_gaps(axis, values)
    ordinary = np.delete(values, list(marked), axis=0)
    for rows, colour, alpha in (
        (ordinary[:: 1 + len(ordinary) // _MOST_LINES], BLUE, 0.3),
        (values[list(marked)[:_MOST_LABELS]], RED, 0.9),
    ):
        if len(rows):
            ax.plot(axis, rows.T, color=colour, alpha=alpha, linewidth=0.6, rasterized=True)
    ax.set_xlim(axis[0], axis[-1])
    ax.set_title(title, loc="left", fontsize="medium", **VERBATIM)


def scores(sets: Sequence[tuple[str, Floats, Mapping[int, str]]], *, ax: Axes) -> None:
    """On the first two principal components of the first set."""
    centre = sets[0][1].mean(axis=0)
    sample = sets[0][1][:: 1 + len(sets[0][1]) // _MOST_ROWS] - centre
    _, sizes, axes = np.linalg.svd(sample, full_matrices=False)
    _clouds(ax, [(label, (rows - centre) @ axes[:2].T, names) for label, rows, names in sets])
    shares = sizes**2 / (sizes @ sizes or 1)
    ax.set(xlabel=f"component 1 ({shares[0]:.0%})", ylabel=f"component 2 ({shares[1]:.0%})")
    ax.locator_params(nbins=5)


def t2_against_q(sets: Sequence[tuple[str, DistanceParts, Mapping[int, str]]], *, ax: Axes) -> None:
    """Each set has a label, and the names of its rows that are to be shown."""

    def points(parts: DistanceParts) -> Floats:
        return np.maximum(np.column_stack([parts.ratios["t2"], parts.ratios["q"]]) ** 2, _FLOOR)

    _clouds(ax, [(label, points(parts), names) for label, parts, names in sets])
    for line in (ax.axhline, ax.axvline):
        line(1, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    ax.set(xscale="log", yscale="log", xlabel="Hotelling's T² over its limit")
    ax.set_ylabel("Q residual over its limit")
    ax.margins(0.12)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")


def _clouds(ax: Axes, sets: Sequence[tuple[str, Floats, Mapping[int, str]]]) -> None:
    for label, points, names in sets:
        colour, marker = (BLUE, "o") if label == CALIBRATION else (ORANGE, "s")
        style: dict[str, Any] = {"alpha": 0.65, "linewidths": 0, "rasterized": len(points) > 1000}
        x, y = points.T
        ax.scatter(x, y, 14, color=colour, marker=marker, label=label, **style)
        name_points(ax, points, names)
    ax.margins(0.1)
    legend_above(ax)


def bands(frame: pandas.DataFrame, axis: Floats, mean: Floats, *, ax: Axes) -> None:
    """One output's rows of `Selection.bands`, with the mean spectrum behind them."""
    half = np.median(np.diff(axis)) / 2
    starts, widths = frame["start"] - half, frame["end"] - frame["start"] + 2 * half
    heights = 100 * frame["share"]
    ax.bar(starts, heights, widths, align="edge", color=BLUE, edgecolor="white", linewidth=0.5)
    outline = (mean - mean.min()) / (np.ptp(mean) or 1) * heights.max()
    ax.plot(*_broken_at_gaps(axis, outline), color=GREY, linewidth=0.8)
    ax.set(xlim=(axis[0] - half, axis[-1] + half), ylabel="% of the effect")
    ax.set_title(short(frame["output"].iloc[0]), loc="left", fontsize="medium", **VERBATIM)


def pls_curve(frame: pandas.DataFrame, rmse: float, *, ax: Axes) -> None:
    """One output's rows of `Selection.pls_curve`, and the model's own error as a level."""
    for steps, own in frame.groupby("preprocess", sort=False):
        is_chosen = own["chosen"].any()
        style: dict[str, Any] = {"color": ORANGE, "label": short(f"PLS, {steps}"), "zorder": 3}
        other: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "alpha": 0.6}
        ax.plot(own["factors"], own["rmsecv"], **(style if is_chosen else other))
    chosen = frame[frame["chosen"]]
    ax.plot(chosen["factors"], chosen["rmsecv"], "o", color=ORANGE, zorder=3)
    ax.axhline(rmse, color=BLUE, linestyle="--", label="the model")
    ax.set(xlabel="PLS factors", ylabel="RMSECV", ylim=(0, 1.1 * frame["rmsecv"].quantile(0.98)))
    ax.locator_params(axis="x", integer=True)
    ax.set_title(short(frame["output"].iloc[0]), loc="left", fontsize="medium", **VERBATIM)
    ax.legend(frameon=False, loc="upper right")


def _broken_at_gaps(axis: Floats, values: Floats) -> tuple[Floats, Floats]:
    steps = np.abs(np.diff(axis))
    gaps = np.flatnonzero(steps > 3 * np.median(steps)) + 1
    return np.insert(axis, gaps, np.nan), np.insert(values, gaps, np.nan, axis=-1)


def name_points(ax: Axes, points: Floats, names: Mapping[int, str]) -> None:
    """Rings all of them, and labels the first few."""
    x, y = points[list(names)].T
    ax.scatter(x, y, 46, facecolors="none", edgecolors=RED, linewidths=0.9)
    for row, name in list(names.items())[:_MOST_LABELS]:
        place: dict[str, Any] = {
            "xytext": (5, 4),
            "textcoords": "offset points",
            "in_layout": False,
        }
        ax.annotate(short(name, 16), points[row], fontsize=8, color=RED, **place, **VERBATIM)
