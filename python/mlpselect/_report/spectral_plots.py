"""Plots of spectra and of where samples lie among them. Each draws on `ax`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._model.domain.distance import DistanceParts
from mlpselect._report.drawing import BLUE, GREY, ORANGE, VERBATIM, legend_above, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RED = "#b3261e"
_MOST_LINES, _MOST_LABELS = 100, 8
_FLOOR = 1e-3  # of a limit, on a logarithmic axis


def spectra(axis: Floats, values: Floats, marked: Sequence[int], title: str, *, ax: Axes) -> None:
    """A line for each of some rows. Those that are `marked` stand out."""
    steps = np.abs(np.diff(axis))
    gaps = np.flatnonzero(steps > 3 * np.median(steps)) + 1
    axis, values = (np.insert(each, gaps, np.nan, axis=-1) for each in (axis, values))
    ordinary = np.delete(values, list(marked), axis=0)
    for rows, colour, alpha in (
        (ordinary[:: 1 + len(ordinary) // _MOST_LINES], BLUE, 0.3),
        (values[list(marked)[:_MOST_LABELS]], RED, 0.9),
    ):
        if len(rows):
            ax.plot(axis, rows.T, color=colour, alpha=alpha, linewidth=0.6, rasterized=True)
    ax.set_xlim(axis[0], axis[-1])
    ax.set_title(title, loc="left", fontsize="medium", **VERBATIM)


def scores(values: Floats, names: Mapping[int, str], *, ax: Axes) -> None:
    """The first two principal components."""
    left, sizes, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    points, shares = left[:, :2] * sizes[:2], sizes**2 / (sizes @ sizes or 1)
    ax.scatter(
        points[:, 0],
        points[:, 1],
        14,
        color=BLUE,
        alpha=0.65,
        linewidths=0,
        rasterized=len(points) > 1000,
    )
    name_points(ax, points, names)
    ax.set(xlabel=f"component 1 ({shares[0]:.0%})", ylabel=f"component 2 ({shares[1]:.0%})")
    ax.locator_params(nbins=5)


def t2_against_q(sets: Sequence[tuple[str, DistanceParts, Mapping[int, str]]], *, ax: Axes) -> None:
    """Each set has a label, and the names of its rows that are to be shown."""
    for (label, parts, names), colour, marker in zip(sets, (BLUE, ORANGE), "os", strict=False):
        points = np.column_stack([parts.t2 / parts.t2_limit, parts.q / parts.q_limit])
        points = np.maximum(points, _FLOOR)
        style: dict[str, Any] = {"alpha": 0.65, "linewidths": 0, "rasterized": len(points) > 1000}
        ax.scatter(
            points[:, 0], points[:, 1], 14, color=colour, marker=marker, label=label, **style
        )
        name_points(ax, points, names)
    for line in (ax.axhline, ax.axvline):
        line(1, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    ax.set(xscale="log", yscale="log", xlabel="Hotelling's T² over its limit")
    ax.set_ylabel("Q residual over its limit")
    ax.margins(0.12)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    legend_above(ax)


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
