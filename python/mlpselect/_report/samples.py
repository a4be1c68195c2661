"""The panels of the reports on a calibration and on later samples. Each draws on `ax`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._report.drawing import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    RED,
    VERBATIM,
    legend_above,
    name_points,
    padded,
    parity,
    plain_log_ticks,
    scatter,
)
from mlpselect._result.samples import CALIBRATION, Samples, Spectra, Validation
from mlpselect._table.scaling import measured_only
from mlpselect._text import short

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


def spectra(shown: Spectra, samples: Samples, is_pretreated: bool, *, ax: Axes) -> None:
    """Draws up to 100 samples' spectra, and in red the first few that are marked."""
    (axis, values), marked = _broken_at_gaps(*shown.of(samples, is_pretreated)), [*samples.marked]
    ordinary = np.delete(values, marked, axis=0)
    some = ordinary[:: 1 + len(ordinary) // 100]
    for rows, colour, alpha in (some, BLUE, 0.3), (values[marked[:8]], RED, 0.9):
        if len(rows):
            ax.plot(axis, rows.T, color=colour, alpha=alpha, linewidth=0.6, rasterized=True)
    ax.set_xlim(axis[0], axis[-1])
    _title(ax, f"after {' + '.join(shown.steps)}" if is_pretreated else "as measured")


def scores(shown: Spectra, *, ax: Axes) -> None:
    """Draws each set of samples on the first two components of the pretreated training spectra."""
    treated = [shown.of(each, True)[1] for each in shown.sets]
    centre, some = treated[0].mean(axis=0), treated[0][:: 1 + len(treated[0]) // 500]
    _, sizes, axes = np.linalg.svd(some - centre, full_matrices=False)
    for samples, rows in zip(shown.sets, treated, strict=True):
        _cloud(ax, samples, (rows - centre) @ axes[:2].T)
    shares = sizes**2 / (sizes @ sizes or 1)
    ax.set(xlabel=f"component 1 ({shares[0]:.0%})", ylabel=f"component 2 ({shares[1]:.0%})")
    ax.locator_params(nbins=5)


def t2_against_q(sets: Sequence[Samples], *, ax: Axes) -> None:
    ax.set(xscale="log", yscale="log")
    for each in sets:
        if each.parts:
            ratios = np.column_stack([each.parts.ratios["t2"], each.parts.ratios["q"]])
            _cloud(ax, each, np.maximum(ratios**2, 1e-3))
    for line, axis in (ax.axhline, ax.xaxis), (ax.axvline, ax.yaxis):
        line(1, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
        plain_log_ticks(axis)
    ax.set(xlabel="Hotelling's T² over its limit", ylabel="Q residual over its limit")


def _cloud(ax: Axes, samples: Samples, points: Floats) -> None:
    colour, marker = (BLUE, "o") if samples.label == CALIBRATION else (ORANGE, "s")
    style: dict[str, Any] = {"alpha": 0.65, "linewidths": 0, "rasterized": len(points) > 1000}
    x, y = points.T
    ax.scatter(x, y, 14, color=colour, marker=marker, label=samples.label, **style)
    name_points(ax, points, samples.marked)
    ax.margins(0.12)
    legend_above(ax)


def bands(frame: pandas.DataFrame, shown: Spectra, *, ax: Axes) -> None:
    """Draws one output's rows of `Selection.bands`, with the mean spectrum behind them."""
    axis, values = shown.of(shown.sets[0], False)
    mean, half = values.mean(axis=0), np.median(np.diff(axis)) / 2
    starts, widths = frame["start"] - half, frame["end"] - frame["start"] + 2 * half
    heights = 100 * frame["share"]
    ax.bar(starts, heights, widths, align="edge", color=BLUE, edgecolor="white", linewidth=0.5)
    outline = (mean - mean.min()) / (np.ptp(mean) or 1) * heights.max()
    ax.plot(*_broken_at_gaps(axis, outline), color=GREY, linewidth=0.8)
    ax.set(xlim=(axis[0] - half, axis[-1] + half), ylabel="% of the effect")
    _title(ax, short(frame["output"].iloc[0]))


def pls_curve(frame: pandas.DataFrame, against: pandas.DataFrame, *, ax: Axes) -> None:
    """Draws one output's rows of `Selection.pls_curve`, and the model's RMSE from `against`."""
    for steps, own in frame.groupby("preprocess", sort=False):
        is_chosen = own["chosen"].any()
        style: dict[str, Any] = {"color": ORANGE, "label": short(f"PLS, {steps}"), "zorder": 3}
        other: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "alpha": 0.6}
        ax.plot(own["factors"], own["rmsecv"], **(style if is_chosen else other))
    chosen = frame[frame["chosen"]]
    ax.plot(chosen["factors"], chosen["rmsecv"], "o", color=ORANGE, zorder=3)
    rmse = against["rmse"][against["output"] == frame["output"].iloc[0]].item()
    ax.axhline(rmse, color=BLUE, linestyle="--", label="the model")
    ax.set(xlabel="PLS factors", ylabel="RMSECV", ylim=(0, 1.1 * frame["rmsecv"].quantile(0.98)))
    ax.locator_params(axis="x", integer=True)
    _title(ax, short(frame["output"].iloc[0]))
    ax.legend(frameon=False, loc="upper right")


def against_reference(later: Validation, j: int, name: str, *, ax: Axes) -> None:
    observed, predicted = measured_only(later.observed[:, j], later.predicted[:, j])
    parity(ax, [(observed, predicted, BLUE, "")], f"reference {short(name)}")


def errors_in_order(later: Validation, j: int, *, ax: Axes) -> None:
    """Draws output j's errors and intervals, and names the three worst samples outside theirs."""
    predicted, order = later.predicted[:, j], np.arange(1.0, len(later.names) + 1)
    errors = predicted - later.observed[:, j]
    high, low = (predicted - bound[:, j] for bound in later.bounds)
    ax.stairs(high, np.r_[0, order] + 0.5, baseline=low, fill=True, color=PALE, rasterized=True)
    reach = max(np.nanmax(abs(errors)), np.median(np.abs([low, high])))
    ax.set(
        ylim=padded(-reach, reach, 0.1), xlabel="sample, in order", ylabel="predicted − reference"
    )
    ax.locator_params(axis="x", integer=True)
    ax.axhline(0, color=GREY, linewidth=0.8)
    scatter(ax, order, errors, abs(errors), BLUE)
    worst = [k for k in np.argsort(-abs(errors))[:3] if errors[k] < low[k] or errors[k] > high[k]]
    name_points(ax, np.column_stack([order, errors]), {k: later.names[k] for k in worst})


def _title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", fontsize="medium", **VERBATIM)


def _broken_at_gaps(axis: Floats, values: Floats) -> tuple[Floats, Floats]:
    steps = np.abs(np.diff(axis))
    gaps = np.flatnonzero(steps > 3 * np.median(steps)) + 1
    return np.insert(axis, gaps, np.nan), np.insert(values, gaps, np.nan, axis=-1)
