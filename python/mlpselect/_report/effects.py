"""The frames of `Model.effects` and `Model.sensitivity`, drawn and in words."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._errors import InputError
from mlpselect._files.atomic import write_atomically
from mlpselect._report import drawing
from mlpselect._report.drawing import BLUE, GREY, ORANGE, PALE, VERBATIM, padded
from mlpselect._report.figures import Grid
from mlpselect._text import short, significant

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

_MOST_PANELS = 120
_LIGHT = "#a9c4e6"


def draw_effects(effects: pandas.DataFrame, ax: Any, new_figure: Callable[..., Any]) -> list[Axes]:
    """The axes, the caller's or those of a new figure, with a panel for each output and input."""
    by_output = [
        [curve for _, curve in own.groupby("input", sort=False)]
        for _, own in effects.groupby("output", sort=False)
    ]
    if (count := sum(map(len, by_output))) > _MOST_PANELS:
        raise InputError(
            f"that would be {count:,} panels, and the limit is {_MOST_PANELS}. Name some inputs."
        )
    is_pair = "input_2" in effects
    if ax is None:
        # Each output's curves start a row, unless it has only one.
        each = count if is_pair or count == len(by_output) else len(by_output[0])
        lines = math.ceil(each / (2 if is_pair else 5))
        columns, rows = math.ceil(each / lines), lines * count // each
        width, height = (4.6, 3.7) if is_pair else (2.5, 2.2)
        size = max(width * columns, 4), max(height * rows, 3)
        figure = new_figure(figsize=size, layout="constrained")
        places = (k // each * lines * columns + k % each + 1 for k in range(count))
        ax = [figure.add_subplot(rows, columns, place) for place in places]
    axes = drawing.panels(ax, count)
    panels = ((curve, own) for own in by_output for curve in own)
    for (curve, own), target in zip(panels, axes, strict=True):
        if is_pair:
            _draw_pair(curve, target)
        else:
            draw_curve(curve, scale_of(own), ax=target)
    return axes


def leading_curves(
    effects: pandas.DataFrame, indices: pandas.DataFrame, count: int
) -> Iterator[tuple[Any, list[pandas.DataFrame]]]:
    """Each output of `indices`, with the curves of the `count` inputs that matter most to it."""
    curves = dict(iter(effects.groupby(["output", "input"])))
    for output, own in indices.groupby("output", sort=False):
        yield output, [curves[output, j] for j in own["input"] if (output, j) in curves][:count]


def scale_of(curves: Sequence[pandas.DataFrame]) -> tuple[float, float]:
    """The vertical limits for an output's curves. They cut off a band that would flatten those."""
    centre, lower, upper = np.vstack([c[["prediction", "lower", "upper"]] for c in curves]).T
    reach = max(np.ptp(centre) / 2, np.median(upper - lower))
    return padded(max(lower.min(), centre.min() - reach), min(upper.max(), centre.max() + reach))


def draw_curve(curve: pandas.DataFrame, scale: tuple[float, float], *, ax: Axes) -> None:
    """Draws one input's effect: dashed, or with hollow points, outside the training rows."""
    first, is_outside = curve.iloc[0], curve["outside"].to_numpy()
    centre, lower, upper = curve[["prediction", "lower", "upper"]].to_numpy().T
    x = place_on(ax.xaxis, curve["value"], curve["category"])
    if first["category"] or len(curve) <= 2:
        ax.vlines(x, lower, upper, color=_LIGHT, linewidth=3)
        ax.scatter(x, centre, 28, np.where(is_outside, "white", BLUE), edgecolors=BLUE, zorder=3)
        ax.margins(x=0.25)
    else:
        ax.fill_between(x, lower, upper, color=PALE, linewidth=0)
        ax.plot(x, centre, "--", color=BLUE, linewidth=0.9)
        ax.plot(x, np.where(is_outside, np.nan, centre), color=BLUE, linewidth=1.8)
        if ax.get_xscale() == "linear":
            ax.locator_params(axis="x", nbins=4)
    ax.set_ylim(scale)
    ax.set_xlabel(short(first["input"], 24), **VERBATIM)
    ax.set_ylabel(short(first["output"], 24), **VERBATIM)
    if others := first["moves_with"]:
        text = "others follow" if "," in others else f"with {short(others, 24)}"
        ax.set_title(text, size="small", color=GREY, **VERBATIM)


def draw_indices(indices: pandas.DataFrame, *, ax: Axes) -> None:
    """Draws one output's rows of `Model.sensitivity`."""
    shown = indices.head(drawing.MOST_NAMES)
    if not shown["total"].any():
        text = f"no signal in {short(shown['output'].iloc[0], 24)}:\nno input has a share"
        ax.text(0.5, 0.5, text, ha="center", va="center", color=GREY, **VERBATIM)
        ax.set_axis_off()
        return
    places = np.arange(len(shown))
    ax.barh(places, shown["total"], 0.65, color=_LIGHT, label="total")
    ax.barh(places, shown["first_order"], 0.65, color=BLUE, label="alone")
    ax.hlines(places, shown["total_lower"], shown["total_upper"], color=ORANGE, linewidth=1.2)
    drawing.name_the_rows(ax, list(shown["input"] + np.where(shown["dependent"], " *", "")))
    note = "\n* depends on other inputs" * bool(shown["dependent"].any())
    output = short(shown["output"].iloc[0], 24)
    ax.set_xlabel(f"share of the variance of {output}{note}", **VERBATIM)
    ax.set_xlim(0, None)
    drawing.legend_above(ax)


def save_picture(figure: Any, path: str) -> None:
    figure.savefig(
        drawn := io.BytesIO(), format=Path(path).suffix[1:].lower(), dpi=130, bbox_inches="tight"
    )
    write_atomically(path, drawn.getvalue())


def interactions(indices: pandas.DataFrame) -> Grid:
    """A table of the eight strongest interactions in `Model.sensitivity`, each pair once."""
    ranked = indices[indices["interaction"] > 0].sort_values("interaction", ascending=False)
    columns = ranked[["output", "input", "interacts_with", "interaction"]]
    rows = {
        (short(output), " and ".join(map(short, sorted(pair)))): significant(size, 2)
        for output, *pair, size in columns.itertuples(index=False)
    }
    headers = ["output", "strongest interactions", "share of the variance"]
    return Grid(headers, [[*names, size] for names, size in rows.items()][:8], headers[:2])


def shares_table(indices: pandas.DataFrame) -> pandas.DataFrame:
    has_signal = indices.groupby("output")["total"].transform("any")

    def share(name: str) -> list[str]:
        rows = indices[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        texts = [f"{value:.2f} ({low:.2f} to {high:.2f})" for value, low, high in rows]
        return [text if own else "no signal" for text, own in zip(texts, has_signal, strict=True)]

    pairs = zip(indices["interacts_with"], indices["interaction"], strict=True)
    partners = [name and f"{short(name)} ({size:.2f})" for name, size in pairs]
    columns = {"alone": share("first_order"), "total": share("total"), "interacts with": partners}
    return indices[["output", "input"]].assign(**columns)


def course_of(curve: pandas.DataFrame) -> str:
    """The predictions at the two ends, and any peak or dip between them."""
    values = curve["prediction"].to_numpy()
    if curve["category"].iloc[0]:
        ends = curve.iloc[[int(values.argmin()), int(values.argmax())]]
        pairs = zip(ends["prediction"], ends["category"], strict=True)
        return " → ".join(f"{significant(value)} ({short(name, 16)})" for value, name in pairs)
    low, high = sorted(values[[0, -1]])
    past = 0.05 * np.ptp(values)  # how far beyond both ends it must go, to be said to turn
    turns = [
        k for k in (values.argmax(), values.argmin()) if not low - past <= values[k] <= high + past
    ]
    return " → ".join(significant(value) for value in values[np.array([0, *sorted(turns), -1])])


def _draw_pair(grid: pandas.DataFrame, ax: Axes) -> None:
    """Draws contours over two inputs, paled outside the training rows."""
    first = grid.iloc[0]
    x = place_on(ax.xaxis, grid["value"], grid["category"])
    y = place_on(ax.yaxis, grid["value_2"], grid["category_2"])
    shape = len(np.unique(x)), len(np.unique(y))
    x, y, values, outside = (
        np.reshape(each, shape) for each in (x, y, grid["prediction"], grid["outside"])
    )
    has_cells = bool(first["category"] or first["category_2"]) or min(shape) < 3
    shade(ax, x, y, values, outside, first["output"], has_cells=has_cells)
    ax.set_xlabel(short(first["input"]), **VERBATIM)
    ax.set_ylabel(short(first["input_2"]), **VERBATIM)


def shade(
    ax: Axes, x: Any, y: Any, values: Any, outside: Any, name: str, *, has_cells: bool
) -> None:
    """Colours a grid by the output of that name, in cells or between contours."""
    if has_cells:
        drawn: Any = ax.pcolormesh(x, y, values, shading="nearest")
        ax.plot(x[outside], y[outside], "x", color="white", markersize=3)
    else:
        drawn = ax.contourf(x, y, values, 12)
        pale(ax, x, y, outside)
    ax.figure.colorbar(drawn, ax=ax, shrink=0.8).set_label(short(name), **VERBATIM)


def pale(ax: Axes, x: Any, y: Any, outside: Any, colour: str = "white") -> None:
    if outside.any():
        ax.contourf(x, y, outside.astype(float), [0.5, 1.5], colors=colour, alpha=0.75, zorder=2.5)


def _scale_for(axis: Any, grid: Any) -> None:
    """Makes the axis logarithmic if the grid's steps grow, since it was laid out so."""
    if len(grid) < 3 or np.allclose(np.diff(grid), np.diff(grid).mean(), rtol=0.01, atol=0):
        return
    set_scale = getattr(axis.axes, f"set_{axis.axis_name}scale")
    if grid[0] > 0:
        set_scale("log")
    else:
        least = abs(grid[grid != 0]).min()
        set_scale("symlog", linthresh=10 ** math.ceil(math.log10(least)))
    axis.get_major_locator().set_params(numticks=5 if grid[0] > 0 else 3)  # for a narrow panel
    drawing.plain_log_ticks(axis)


def place_on(axis: Any, values: pandas.Series[float], categories: pandas.Series[str]) -> Any:
    """An amount's values, or the places of a category's levels, which are then named."""
    if not categories.iloc[0]:
        _scale_for(axis, np.unique(values))
        return values.to_numpy()
    places, levels = categories.factorize()
    step = math.ceil(len(levels) / 12)
    names = [short(level, 14) for level in levels[::step]]
    is_crowded = axis.axis_name == "x" and sum(map(len, names)) > 18
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axis.set_ticks(range(0, len(levels), step), names, **slant, **VERBATIM)
    return places
