"""What the plots share: axes, colours, names that stay text, and points that are off the scale."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError, require
from mlpselect._report.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, GREY, PALE = "#1f5fa8", "#d9730d", "#2e7d5b", "#7b8591", "#e6eef8"
# For users' text: matplotlib would otherwise typeset, or choke on, what lies between two $.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
# More points than this become pixels in a vector file.
_MOST_VECTOR_POINTS = 1_000
_POINT_SIZE, _ODD_POINTS = 16, 20
MOST_NAMES = 30  # along one axis
# matplotlib's settings and fonts belong to the whole process.
_DRAWING = threading.RLock()


@contextmanager
def own_style(settings: Mapping[str, Any]) -> Iterator[None]:
    """matplotlib's defaults with these settings, for one thread at a time."""
    with _DRAWING, require("matplotlib.style", "plot").context(["default", settings]):
        yield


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


def short(name: str, most: int = 32) -> str:
    """Both ends are kept, since names often differ only in their last letters."""
    text, half = printable(name), most // 2
    return text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}"


def name_the_rows(ax: Axes, names: Sequence[str]) -> None:
    """One name for each whole number of the vertical axis, from the top down."""
    ax.set_yticks(range(len(names)), [short(name) for name in names], **VERBATIM)
    ax.set_ylim(len(names) - 0.4, -0.6)


def legend_above(ax: Axes) -> None:
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=4,
        frameon=False,
        borderaxespad=0,
        handletextpad=0.3,
        columnspacing=1,
    )


def padded(low: float, high: float, share: float = 0.06) -> tuple[float, float]:
    margin = share * ((high - low) or abs(high) or 1)
    return low - margin, high + margin


def scatter(
    ax: Axes, x: Floats, y: Floats, oddness: Floats, colour: str, label: str | None = None
) -> None:
    """Within the vertical limits that `ax` has. A point beyond them is a triangle on the edge.

    Points shrink as they grow in number, except the oddest, which would be lost.
    """
    low, high = ax.get_ylim()
    inside, crowding = np.flatnonzero((low <= y) & (y <= high)), max(1, len(x) / 300)
    marker = "s" if colour == ORANGE else "o"
    style: dict[str, Any] = {"color": colour, "alpha": 0.65, "linewidths": 0, "marker": marker}
    size, as_pixels = max(_POINT_SIZE / crowding**0.5, 4), len(x) > _MOST_VECTOR_POINTS
    ax.scatter(x[inside], y[inside], size, label=label, rasterized=as_pixels, **style)
    if as_pixels:
        odd = inside[np.argsort(-oddness[inside])[:_ODD_POINTS]]
        ax.scatter(x[odd], y[odd], _POINT_SIZE, **style)
    for beyond, edge, arrow in ((y < low, low, "v"), (y > high, high, "^")):
        if beyond.any():
            ax.plot(x[beyond], np.full(beyond.sum(), edge), arrow, color=colour, clip_on=False)


def lowest_on_scale(values: Floats, anchor: float, least_reach: float) -> float:
    """Going down from `anchor`, the last value before a jump that would flatten all the others."""
    lowest = anchor
    for value in np.sort(values[values < anchor])[::-1]:
        if anchor - value > max(least_reach, 4 * (anchor - lowest)):
            break
        lowest = float(value)
    return lowest
