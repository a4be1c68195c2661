"""What the plots share: axes, colours, names that stay text, and points that are off the scale."""

from __future__ import annotations

import base64
import io
import math
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError, require
from mlpselect._text import short

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

BLUE, ORANGE, GREEN, GREY, PALE = "#1f5fa8", "#d9730d", "#2e7d5b", "#7b8591", "#e6eef8"
RED = "#b3261e"
# For users' text: matplotlib would otherwise typeset, or choke on, what lies between two $.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
Points = tuple[Floats, Floats, str, str]  # observed, predicted, and their colour and name
MOST_NAMES = 30  # along one axis
# matplotlib's settings and fonts belong to the whole process.
_DRAWING = threading.RLock()
_PAGE_STYLE = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # a fixed place, which saves measuring the axes
    "axes.edgecolor": "#9aa3ad",
    "xtick.color": "#4a5560",
    "ytick.color": "#4a5560",
    "svg.fonttype": "none",  # the browser sets the text, so any script shows
    "svg.hashsalt": "mlpselect",  # the same selection gives the same bytes
}


def picture(height: float, painters: Sequence[Callable[..., Any]]) -> str:
    """The data URI of an SVG image for a page, with a panel for each painter(ax=...)."""
    drawn, style = io.BytesIO(), require("matplotlib.style", "plot")
    with _DRAWING, style.context(["default", _PAGE_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently|Tight layout")
        figure = require("matplotlib.figure", "plot").Figure((8.6, height))
        for place, paint in enumerate(painters, start=1):
            paint(ax=figure.add_subplot(1, len(painters), place))
        # A figure that owns a layout engine is drawn twice, and a constrained one measured twice.
        require("matplotlib.layout_engine", "plot").TightLayoutEngine(pad=0.4).execute(figure)
        figure.savefig(drawn, format="svg", dpi=170, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()


def panels(ax: Any, count: int = 1, size: tuple[float, float] = (7.0, 3.8)) -> list[Axes]:
    """The caller's axes, or new ones of that size each."""
    if ax is None:
        columns = min(count, 3)
        rows = math.ceil(count / columns)
        figure = require("matplotlib.pyplot", "plot").figure(
            figsize=(size[0] * columns, size[1] * rows), layout="constrained"
        )
        return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    given = list(np.ravel(ax))
    if not all(isinstance(each, require("matplotlib.axes", "plot").Axes) for each in given):
        raise InputError(f"ax must be matplotlib axes, not {ax!r}.")
    if len(given) != count:
        hint = " Give one for each output, or name one with output=." * (count > 1)
        raise InputError(f"this plot takes {count} axes, but ax holds {len(given)}.{hint}")
    return given


def name_the_rows(ax: Axes, names: Sequence[str]) -> None:
    """Labels the vertical axis with one name for each whole number, from the top down."""
    ax.set_yticks(range(len(names)), [short(name) for name in names], **VERBATIM)
    ax.set_ylim(len(names) - 0.4, -0.6)


def legend_above(ax: Axes) -> None:
    tight: dict[str, Any] = {"borderaxespad": 0, "handletextpad": 0.3, "columnspacing": 1}
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, **tight)


def plain_log_ticks(axis: Axis) -> None:
    """Labels powers of ten as plain numbers, without minor ticks, which draws far faster."""
    axis.set_major_formatter("{x:g}")
    axis.set_ticks([], minor=True)


def padded(low: float, high: float, share: float = 0.06) -> tuple[float, float]:
    margin = share * ((high - low) or abs(high) or 1)
    return low - margin, high + margin


def scatter(
    ax: Axes, x: Floats, y: Floats, oddness: Floats, colour: str, label: str | None = None
) -> None:
    """Draws points within the vertical limits of `ax`, and those beyond as triangles on the edge.

    Points shrink as they grow in number, except the oddest, which would be lost.
    """
    low, high = ax.get_ylim()
    inside, crowding = np.flatnonzero((low <= y) & (y <= high)), max(1, len(x) / 300)
    marker = "s" if colour == ORANGE else "o"
    style: dict[str, Any] = {"color": colour, "alpha": 0.65, "linewidths": 0, "marker": marker}
    size, as_pixels = max(16 / crowding**0.5, 4), len(x) > 1_000
    ax.scatter(x[inside], y[inside], size, label=label, rasterized=as_pixels, **style)
    if as_pixels:
        odd = inside[np.argsort(-oddness[inside])[:20]]
        ax.scatter(x[odd], y[odd], 16, **style)
    for beyond, edge, arrow in ((y < low, low, "v"), (y > high, high, "^")):
        if beyond.any():
            ax.plot(x[beyond], np.full(beyond.sum(), edge), arrow, color=colour, clip_on=False)


def parity(ax: Axes, sets: Sequence[Points], label: str) -> None:
    """Draws predicted against observed, around the line where they are equal."""
    limits = range_of(sets, with_observed=True)
    ax.set(xlim=limits, ylim=limits, ylabel="predicted")
    ax.plot(limits, limits, color=GREY, linewidth=0.8, zorder=0)
    for observed, predicted, colour, name in sets:
        scatter(ax, observed, predicted, abs(predicted - observed), colour, name)
    ax.set_xlabel(label, **VERBATIM)


def range_of(sets: Sequence[Points], *, with_observed: bool) -> tuple[float, float]:
    """Axis limits for the predictions that are not wildly beyond the observed values."""
    observed, predicted = (np.concatenate([each[k] for each in sets]) for k in (0, 1))
    low, high = padded(observed.min(), observed.max(), 0.5)
    values = predicted[(low <= predicted) & (predicted <= high)]
    if with_observed or not len(values):
        values = np.concatenate([observed, values])
    return padded(values.min(), values.max())


def name_points(ax: Axes, points: Floats, names: Mapping[int, str]) -> None:
    """Rings those rows of `points`, and labels the first few where the panel has room."""
    x, y = points[list(names)].T
    ax.scatter(x, y, 46, facecolors="none", edgecolors=RED, linewidths=0.9, clip_on=False)
    middle = np.nanquantile(points[:, 0], 0.8)
    style: dict[str, Any] = {"size": 8, "color": RED, "in_layout": False, **VERBATIM}
    for row, name in list(names.items())[:8]:
        side, shift = ("right", -5) if points[row, 0] > middle else ("left", 5)
        ax.annotate(short(name), points[row], (shift, 4), "data", "offset points", ha=side, **style)


def lowest_on_scale(values: Floats, anchor: float, least_reach: float) -> float:
    """A lower axis limit: going down from `anchor`, the last value before a wide gap."""
    lowest = anchor
    for value in np.sort(values[values < anchor])[::-1]:
        if anchor - value > max(least_reach, 4 * (anchor - lowest)):
            break
        lowest = float(value)
    return lowest
