"""Plots of a `Selection`, on matplotlib axes. They need the ``plot`` extra.

Each function draws on `ax`, or on a new figure, and returns the axes. All but `scores` describe
``selection.model``, and those whose first argument is `model` also take a `Model`. A value so far
out that it would flatten the rest is a triangle on the edge. Many outputs that `train` fitted
through components are drawn together, as curves, unless `output` names one.

Examples
--------
>>> import mlpselect as ms
>>> selection = ms.select([0, 1, 2, 3, 4, 5], [0.1, 0.9, 2.1, 2.9, 4.0, 5.2], [0])
>>> predictions(selection).get_xlabel()
'observed y1'
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._errors import InputError, require
from mlpselect._fitted.calibration import LEVEL
from mlpselect._report import curves, drawing
from mlpselect._report.drawing import BLUE, GREEN, GREY, ORANGE, PALE, VERBATIM, padded, panels
from mlpselect._report.effects import draw_effects, draw_indices
from mlpselect._report.figures import Predictions
from mlpselect._report.regions import Subject, draw_contours, draw_front, draw_overlay
from mlpselect._report.summary import is_yardstick, noun_for
from mlpselect._result.selection import has_many_outputs
from mlpselect._table.scaling import measured_only
from mlpselect._table.schema import resolve_columns
from mlpselect._text import short, significant

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

    from mlpselect._fitted.model import Model
    from mlpselect._result.candidate import Candidate
    from mlpselect._result.selection import Selection

require("matplotlib", "plot")

__all__ = [
    "contours",
    "coverage",
    "effects",
    "front",
    "overlay",
    "predictions",
    "relevance",
    "residuals",
    "rows",
    "scores",
    "sensitivity",
]

_PANEL = (4.2, 3.8)


def scores(selection: Selection, *, ax: Axes | None = None) -> Axes:
    """Each candidate's U with its standard error, from the simplest to the most complex.

    Warm refits, fresh folds and yardsticks each have their own markers.
    """
    (ax,) = panels(ax)
    ordered = sorted(selection.candidates, key=_place_in_order)
    warm = np.array([(c.warm_u, c.u_se) for c in ordered], dtype=float)
    fresh = np.array([(c.fresh_u, c.fresh_u_se) for c in ordered], dtype=float)
    apart = np.array([[is_yardstick(c)] for c in ordered])
    series = [
        (warm, "o", GREY, f"{selection.options.refit} refits"),
        (np.where(apart, np.nan, fresh), "o", BLUE, "fresh folds"),
        (np.where(apart, fresh, np.nan), "D", GREEN, "yardstick, on fresh folds"),
    ]
    series = [each for each in series if not np.isnan(each[0][:, 0]).all()]
    # A candidate's two scores stand side by side.
    shift = 0.12 * ~np.isnan(warm[:, 0] + fresh[:, 0])

    chosen = ordered.index(selection.recommended)
    values, errors = np.concatenate([each for each, *_ in series]).T
    anchor = min(each[chosen, 0] for each, *_ in series if np.isfinite(each[chosen, 0]))
    lowest = drawing.lowest_on_scale(values, anchor, 3 + len(selection.output_names))
    shown = np.isfinite(values) & (values >= lowest)
    reach = np.fmin(errors[shown], max(np.ptp(values[shown]) / 2, 1))
    low, high = ax.set_ylim(padded(min(values[shown] - reach), max(values[shown] + reach), 0.1))

    by = " by RMSE" * (selection.options.criterion == "rmse")
    ax.axvspan(chosen - 0.45, chosen + 0.45, color=PALE, linewidth=0, label=f"recommended{by}")
    for each, marker, colour, label in series:
        places = np.arange(len(ordered)) + (-shift if each is warm else shift)
        u, error = each.T
        inside = np.isfinite(u) & (u >= low)
        bars = np.fmin(error[inside], high - low)
        ax.errorbar(places[inside], u[inside], bars, fmt=marker, color=colour, ms=5, label=label)
        for place, value in zip(places[u < low], u[u < low], strict=True):
            ax.plot(place, low, "v", color=colour, clip_on=False)
            _note_at_foot(ax, place, significant(value), colour)
    for place, candidate in enumerate(ordered):
        if candidate.u is None:
            reason = candidate.flags[0].replace("_", " ") if candidate.flags else "not scored"
            _note_at_foot(ax, place, reason, GREY)
    _name_the_candidates(ax, ordered, chosen)
    ax.set_xlabel(f"{noun_for(selection)} (weights)")
    ax.set_ylabel("U (higher is better)")
    drawing.legend_above(ax)
    return ax


def predictions(selection: Selection, output: str | int | None = None, *, ax: Any = None) -> Any:
    """Predicted against observed, for the held-out rows and any test rows.

    Parameters
    ----------
    selection : Selection
    output : str or int, optional
        An output's name or 0-based position. By default each output gets a panel.
    ax : Axes, or as many of them as there are panels, optional

    Returns
    -------
    Axes, or a list of them if there are several panels
    """
    if output is None and has_many_outputs(selection):
        return _on_one_panel(curves.draw_rows, selection, ax)
    outputs = _outputs(selection, output)
    axes = panels(ax, len(outputs), _PANEL)
    for each, j in zip(axes, outputs, strict=True):
        label = f"observed {short(selection.output_names[j])}"
        drawing.parity(each, _observed_and_predicted(selection, j), label)
        drawing.legend_above(each)
    return axes if len(axes) > 1 else axes[0]


def residuals(selection: Selection, output: str | int | None = None, *, ax: Any = None) -> Any:
    """Predicted less observed, against predicted. Arguments and result are as for `predictions`."""
    if output is None and has_many_outputs(selection):
        return _on_one_panel(curves.draw_errors, selection, ax)
    outputs = _outputs(selection, output)
    axes = panels(ax, len(outputs), _PANEL)
    for each, j in zip(axes, outputs, strict=True):
        sets = _observed_and_predicted(selection, j)
        limits = drawing.range_of(sets, with_observed=False)
        sizes = np.concatenate([abs(predicted - observed) for observed, predicted, _, _ in sets])
        sizes = sizes[np.isfinite(sizes)]
        reach = -drawing.lowest_on_scale(-sizes, 0, 5 * np.quantile(sizes, 0.9, method="lower"))
        each.set(xlim=limits, ylim=padded(-reach, reach))
        each.axhline(0, color=GREY, linewidth=0.8, zorder=0)
        for observed, predicted, colour, label in sets:
            errors = predicted - observed
            drawing.scatter(each, predicted.clip(*limits), errors, abs(errors), colour, label)
        each.set_xlabel(f"predicted {short(selection.output_names[j])}", **VERBATIM)
        each.set_ylabel("predicted − observed")
        drawing.legend_above(each)
    return axes if len(axes) > 1 else axes[0]


def coverage(selection: Selection, *, ax: Axes | None = None) -> Axes:
    """For each output, the share of held-out and of test rows inside their 95% intervals.

    If the selection ran no fresh folds, they are run now, as for `Model.interval`.
    """
    if has_many_outputs(selection):
        return _on_one_panel(curves.draw_coverage, selection, ax)
    names, held_out = selection.output_names, selection.model.coverage
    (ax,) = panels(ax, size=(7.0, 1.3 + 0.3 * len(names)))
    series = [
        (held_out.uncalibrated, "x", GREY, "held out, before calibration"),
        (held_out.calibrated, "o", BLUE, "held out"),
    ]
    if (test := selection.test_coverage) is not None:
        series.append((test, "s", ORANGE, "test"))
    for number, (shares, marker, colour, label) in enumerate(series):
        places = np.arange(len(names)) + 0.15 * (number - 1)
        ax.plot(100 * shares, places, marker, color=colour, label=label, clip_on=False)
    ax.axvline(100 * LEVEL, color=GREY, linewidth=0.8, zorder=0)
    ax.set_xlim(min(80, *(100 * shares.min() - 2 for shares, _, _, _ in series)), 100)
    ax.set_xlabel(f"% of rows inside their {LEVEL:.0%} interval")
    drawing.name_the_rows(ax, names)
    drawing.legend_above(ax)
    return ax


def rows(selection: Selection, *, ax: Axes | None = None) -> Axes:
    """Each row's held-out log density, whose mean is U. The lowest are numbered and named."""
    (ax,) = panels(ax)
    held_out = Predictions.of(selection.held_out).by_row()
    numbers, values = held_out.rows + 1, held_out.log_densities
    finite = values[np.isfinite(values)]
    lowest = drawing.lowest_on_scale(finite, float(np.median(finite)), 30)
    low, _ = ax.set_ylim(padded(lowest, finite.max(), 0.1))
    drawing.scatter(ax, numbers.astype(float), values, -values, BLUE)
    ax.axhline(held_out.u, color=GREY, linewidth=0.8, label=f"U = {significant(held_out.u)}")
    names = {k: held_out.label(held_out.rows[k]) for k in np.argsort(values)[:5]}
    drawing.name_points(ax, np.column_stack([numbers, np.maximum(values, low)]), names)
    ax.set(xlabel="row", ylabel="held-out log density")
    drawing.legend_above(ax)
    return ax


def relevance(selection: Selection, *, ax: Axes | None = None) -> Axes:
    """How far each input moves the predictions, in standard deviations of the outputs.

    Up to 30 inputs are ranked. More, such as a spectrum's channels, stay in the table's order.
    """
    ranked = selection.relevance().set_index("input")["relevance"]
    label = "relevance (output deviations)"
    if len(ranked) <= drawing.MOST_NAMES:
        (ax,) = panels(ax, size=(7.0, 1.1 + 0.25 * len(ranked)))
        ax.barh(range(len(ranked)), ranked, height=0.65, color=BLUE)
        drawing.name_the_rows(ax, list(ranked.index))
        ax.set_xlabel(label)
        return ax
    (ax,) = panels(ax)
    names = selection.input_names
    ax.stairs(ranked[list(names)], np.arange(len(names) + 1) - 0.5, fill=True, color=BLUE)
    ticks = np.linspace(0, len(names) - 1, 7).round().astype(int)
    ax.set_xticks(ticks, [short(names[j], 12) for j in ticks], **VERBATIM)
    ax.set(xlabel="input", ylabel=label, xlim=(-0.5, len(names) - 0.5))
    return ax


def effects(
    model: Model | Selection,
    output: str | int | None = None,
    *,
    inputs: str | Sequence[str | int] | None = None,
    at: Mapping[Any, Any] | None = None,
    ax: Any = None,
) -> Any:
    """Each output against each input, with a 95% band for the function: `Model.effects`.

    A curve is dashed where it leaves the training rows. There is a panel for each output and input,
    and `ax` and the result are as for `predictions`.
    """
    frame = _model_of(model).effects(inputs, at=at)
    if output is not None or not has_many_outputs(model):
        return _drawn(frame, model, output, ax)
    families = [own for _, own in frame.groupby("input", sort=False)]
    axes = panels(ax, len(families), _PANEL)
    for each, own in zip(axes, families, strict=True):
        curves.draw_family(own, ax=each)
    return axes if len(axes) > 1 else axes[0]


def contours(
    model: Model | Selection,
    pair: Sequence[str | int] | None = None,
    output: str | int | None = None,
    *,
    at: Mapping[Any, Any] | None = None,
    runs: Any = None,
    ax: Any = None,
) -> Any:
    """Each output over two inputs, or in a triangle over three parts of a mixture.

    By default they are a mixture's first parts, or the first two amounts. What lies outside the
    training rows is paled. The dots are the `runs`, a frame of inputs and any results, or else a
    selection's own rows. All are drawn, whatever their other inputs were.
    """
    if output is None and has_many_outputs(model):
        raise InputError(
            f"{len(model.output_names):,} outputs are too many for contours. Name one."
        )
    axes = draw_contours(Subject(model, runs), pair, _outputs(model, output), at, ax)
    return axes if len(axes) > 1 else axes[0]


def overlay(
    model: Model | Selection,
    goals: Mapping[Any, Any],
    pair: Sequence[str | int] | None = None,
    *,
    at: Mapping[Any, Any] | None = None,
    runs: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Where the predictions meet all limits of the `goals`, and where 9 runs in 10 would.

    Inputs that are not in `pair` or `at` are held where `Model.optimize` puts them. The rest is as
    for `contours`.
    """
    return draw_overlay(Subject(model, runs), goals, pair, at, ax)


def front(
    model: Model | Selection,
    goals: Mapping[Any, Any],
    *,
    space: Mapping[Any, Any] | None = None,
    constraints: str | Sequence[str] | None = None,
    runs: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The trade-off (Pareto front) of two aims from `Model.optimize`, with the runs' results."""
    return draw_front(Subject(model, runs), goals, ax, space=space, constraints=constraints)


def sensitivity(
    model: Model | Selection, output: str | int | None = None, *, ax: Any = None
) -> Any:
    """Each input's share of each output's variance: `Model.sensitivity`, for up to 30 inputs.

    The line is the 95% interval of the total.
    """
    names = [model.output_names[j] for j in _outputs(model, output)]
    indices = _model_of(model).sensitivity()
    if output is None and has_many_outputs(model):
        return _on_one_panel(curves.draw_indices, indices, ax)
    rows = min(indices["input"].nunique(), drawing.MOST_NAMES)
    axes = panels(ax, len(names), (_PANEL[0], 1.4 + 0.25 * rows))
    for each, name in zip(axes, names, strict=True):
        draw_indices(indices[indices["output"] == name], ax=each)
    return axes if len(axes) > 1 else axes[0]


def _on_one_panel(draw: Callable[..., None], subject: Any, ax: Any) -> Axes:
    (own,) = panels(ax)
    draw(subject, ax=own)
    return own


def _model_of(result: Model | Selection) -> Model:
    model: Model = getattr(result, "model", result)  # type: ignore[arg-type]
    return model


def _drawn(
    frame: pandas.DataFrame, model: Model | Selection, output: str | int | None, ax: Any
) -> Any:
    frame = frame[frame["output"].isin([model.output_names[j] for j in _outputs(model, output)])]
    axes = draw_effects(
        frame, ax, lambda **size: require("matplotlib.pyplot", "plot").figure(**size)
    )
    return axes if len(axes) > 1 else axes[0]


def _place_in_order(candidate: Candidate) -> tuple[float, bool, int]:
    """The key that sorts from simple to complex. Those of no known complexity go last, by size."""
    place = math.inf if candidate.complexity is None else candidate.complexity
    return place, candidate.network.hidden != (), candidate.n_parameters or 0


def _outputs(selection: Selection | Model, output: str | int | None) -> list[int]:
    names = selection.output_names
    return list(range(len(names)) if output is None else resolve_columns([output], names))


def _observed_and_predicted(selection: Selection, j: int) -> list[drawing.Points]:
    """One output's held-out rows, and any test rows."""
    frames = [(selection.held_out, BLUE, "held out"), (selection.test_predictions, ORANGE, "test")]
    sets = [(Predictions.of(frame), c, n) for frame, c, n in frames if frame is not None]
    return [(*measured_only(own.observed[:, j], own.predicted[:, j]), c, n) for own, c, n in sets]


def _note_at_foot(ax: Axes, place: float, text: str, colour: str) -> None:
    style: dict[str, Any] = {"ha": "center", "va": "bottom", "rotation": 90, "size": "small"}
    ax.text(place, 0.04, text, transform=ax.get_xaxis_transform(), color=colour, **style)


def _name_the_candidates(ax: Axes, ordered: list[Candidate], chosen: int) -> None:
    step = math.ceil(len(ordered) / drawing.MOST_NAMES)
    ticks = range(chosen % step, len(ordered), step)
    names = [
        (short(c.label, 40), f"({c.n_parameters})" * bool(c.n_parameters))
        for c in ordered[chosen % step :: step]
    ]
    if len(names) * max(len(name) + 1 for name, _ in names) <= 90:
        ax.set_xticks(ticks, [f"{name}\n{weights}" for name, weights in names], **VERBATIM)
    else:
        slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        labels = [f"{name} {weights}".rstrip() for name, weights in names]
        ax.set_xticks(ticks, labels, size="small", **slanted, **VERBATIM)
    ax.set_xlim(-0.6, len(ordered) - 0.4)
