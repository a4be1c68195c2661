"""Maps of a model over two inputs or three parts of a mixture, and its trade-off front."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats
from mlpselect._errors import InputError, require
from mlpselect._findings import listing
from mlpselect._fitted.model import Model, trained_in
from mlpselect._optimize.constraints import relation_rules
from mlpselect._optimize.effects import Paths
from mlpselect._optimize.goals import Chance, Goal, meets, read_goals
from mlpselect._optimize.inputs import Inputs, decode
from mlpselect._optimize.optimize import LIKELY
from mlpselect._optimize.space import by_column
from mlpselect._report.drawing import BLUE, GREY, ORANGE, RED, VERBATIM, panels
from mlpselect._report.effects import pale, place_on, shade
from mlpselect._result.selection import Selection, rows_of
from mlpselect._table.cells import read_cells
from mlpselect._table.reading import read_results
from mlpselect._table.schema import find_columns, has_column, resolve_columns
from mlpselect._text import short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 61  # along each side, at which a region's edge looks smooth
_POINTS_OF_A_FRONT = 20
_PANEL = (5.6, 5.2)
_MET, _SAFE, _UNTRIED = "#d5ecd9", "#86c793", "#e4e6e9"
_LINES = (BLUE, ORANGE, RED, "#6a3d9a", "black")
_CORNERS = np.array([[0.5, math.sqrt(0.75)], [0, 0], [1, 0]])


class Subject:
    """A model with its runs: those given, or else a selection's own. A `Model` holds none."""

    def __init__(self, source: Model | Selection, runs: Any) -> None:
        self.model = source.model if isinstance(source, Selection) else source
        self.trained, names = trained_in(self.model), self.model.output_names
        inputs = self.inputs = Inputs.of_model(self.trained)
        x, y = np.empty((0, len(inputs.schema.owners))), np.empty((0, len(names)))
        if runs is not None:
            cells = read_cells(runs, "runs")
            x = inputs.schema.read(cells, "runs", inputs.used)
            y = np.full((len(x), len(names)), np.nan)
            if given := [name for name in names if has_column(name, cells.names)]:
                found = [cells.names[j] for j in find_columns(given, cells.names)]
                y[:, np.isin(names, given)], has_failed = read_results(cells.pick(found, "runs"))
                is_done = has_failed | ~np.isnan(y).all(axis=1)
                x, y = x[is_done], y[is_done]
        elif isinstance(source, Selection):
            x, y = rows_of(source)
        self.settings, self.results = decode(inputs.schema, inputs.used, x), y

    def mark(self, ax: Axes, x: Floats, y: Floats, goals: list[Goal]) -> None:
        """Draws the runs at those places, hollow if they were not measured to meet the limits."""
        limited = [goal for goal in goals if goal.has_limits and self.results.size]
        limited = [] if np.isnan(self.results).all() else limited
        is_met = meets(limited, self.results)
        kinds = (is_met, "black", "run within limits" if limited else "run")
        for own, face, label in kinds, (~is_met, "white", "other run"):
            if own.any():
                edge = "white" if face == "black" else "black"
                style: dict[str, Any] = {"linewidths": 0.7, "zorder": 4, "clip_on": False}
                ax.scatter(x[own], y[own], 24, face, edgecolors=edge, label=label, **style)


def moved_inputs(inputs: Inputs, pair: Any) -> list[int]:
    """Two inputs, or three parts of a mixture. Two parts of three bring the third with them."""
    mixtures = [r.columns.tolist() for r in relation_rules(inputs) if r.total is not None]
    if pair is None:
        amounts = np.flatnonzero(~inputs.is_category & (inputs.high > inputs.low)).tolist()
        columns = next((parts[:3] for parts in mixtures if parts[2:]), amounts[:2])
    else:
        columns = list(resolve_columns(checks.column_list("pair", pair), inputs.names))
    for parts in mixtures:
        if columns[1:] and {*columns} <= {*parts} and 3 in (len(parts), len(columns)):
            columns += [j for j in parts if j not in columns] * (len(parts) == 3)
            return columns
    if len(columns) != 2:
        raise InputError("pair (--pair) takes two inputs, or three parts of a mixture.")
    return columns


class _Map:
    """A grid of settings. A mixture's triangle starts from the least of each part in the runs."""

    def __init__(self, subject: Subject, columns: list[int], at: Any) -> None:
        inputs = self._inputs = subject.inputs
        paths, self._columns = Paths(subject.trained, inputs, at), columns
        if columns[2:]:
            up, along = np.indices((_POINTS, _POINTS)).reshape(2, -1) / (_POINTS - 1)
            shares = np.column_stack([up, (1 - up) * along, (1 - up) * (1 - along)])
            self._room = (paths.centre - inputs.low)[columns].sum()
            if self._room <= 0:
                raise InputError("the other parts leave no room for these three. Hold them lower.")
            settings = np.tile(paths.centre, (len(shares), 1))
            settings[:, columns] = inputs.low[columns] + self._room * shares
            settings = paths.obeying(
                settings, paths.is_held | np.isin(range(len(inputs.low)), columns)
            )
            is_outside, self._shape = paths.is_outside(settings), (_POINTS, _POINTS)
            # A corner may hold far more of a part than any run did. Round-off is no excess.
            is_outside |= (settings - inputs.high)[:, columns].max(axis=1) > 1e-9 * self._room
        else:
            settings, is_outside = paths.along(columns, _POINTS)
            self._shape = (len(np.unique(settings[:, columns[0]])), -1)
        self._settings, self.x = settings, inputs.encode(settings)
        self.is_outside: Bools = self.grid(is_outside)
        self.has_cells = any(inputs.is_category[columns]) or min(self.is_outside.shape) < 3

    def grid(self, values: Any) -> Any:
        return np.reshape(values, self._shape)

    def place(self, settings: Floats) -> Floats:
        """The two coordinates of each setting. In a triangle, those of its parts' proportions."""
        own = settings[:, self._columns]
        if self._columns[2:]:
            extra = (own - self._inputs.low[self._columns]).clip(min=1e-12)
            own = extra / extra.sum(axis=1, keepdims=True) @ _CORNERS
        return own.T

    def frame(self, ax: Axes) -> tuple[Floats, Floats]:
        """Draws the axes, says where the other inputs are held, and returns the grid's places."""
        inputs, named = self._inputs, self._inputs.columns(self._settings)
        held = [
            f"{short(name)} {own[0] if isinstance(own[0], str) else format(own[0], '.4g')}"
            for name, own in named.items()
            if len(set(own)) == 1
        ]
        title = textwrap.fill(f"at {listing(held, 8, str)}" * bool(held), 60)
        ax.set_title(title, size="small", color=GREY, **VERBATIM)
        if self._columns[2:]:
            self._draw_triangle(ax)
        else:
            for axis, j in zip((ax.xaxis, ax.yaxis), self._columns, strict=True):
                levels = pd.Series(named[inputs.names[j]] if inputs.levels[j] else [""])
                place_on(axis, pd.Series(self._settings[:, j]), levels)
                axis.set_label_text(short(inputs.names[j]), **VERBATIM)
        x, y = self.place(self._settings)
        return self.grid(x), self.grid(y)

    def _draw_triangle(self, ax: Axes) -> None:
        """Each part has a side, along which it rises towards its own corner."""
        locator = require("matplotlib.ticker", "plot").MaxNLocator(6, steps=[1, 2, 5, 10])
        centred: dict[str, Any] = {"ha": "center", "va": "center", **VERBATIM}
        for k, j in enumerate(self._columns):
            corner, other, start = np.roll(_CORNERS, -k, axis=0)
            low, outwards = self._inputs.low[j], (corner + start) / 2 - other
            for tick in locator.tick_values(low, low + self._room):
                if 0 <= (share := (tick - low) / self._room) < 0.98:  # a line, not the corner
                    ends = share * corner + (1 - share) * np.array([start, other])
                    tip = ends[0] + np.outer([0.02, 0.06], start - other)
                    ax.plot(*np.transpose([tip[0], ends[1]]), color=GREY, linewidth=0.4, zorder=3)
                    ax.text(tip[1, 0], tip[1, 1], f"{tick:g}", size="small", **centred)
            x, y = (corner + start) / 2 + 0.16 * outwards
            ax.text(x, y, short(self._inputs.names[j]), rotation=(-60, 60, 0)[k], **centred)
        ax.fill(*_CORNERS.T, fill=False, edgecolor=GREY, zorder=3)
        ax.set(xlim=(-0.1, 1.1), ylim=(-0.18, 0.95), aspect="equal")
        ax.set_axis_off()


def draw_contours(subject: Subject, pair: Any, outputs: list[int], at: Any, ax: Any) -> list[Axes]:
    area = _Map(subject, moved_inputs(subject.inputs, pair), at)
    values, axes = subject.trained.predictor.predict(area.x), panels(ax, len(outputs), _PANEL)
    for each, j in zip(axes, outputs, strict=True):
        x, y = area.frame(each)
        name = subject.model.output_names[j]
        shade(each, x, y, area.grid(values[:, j]), area.is_outside, name, has_cells=area.has_cells)
        x, y = area.place(subject.settings)
        subject.mark(each, x, y, [])
    return axes


def draw_overlay(subject: Subject, goals: Mapping[Any, Any], pair: Any, at: Any, ax: Any) -> Axes:
    inputs, columns = subject.inputs, moved_inputs(subject.inputs, pair)
    limited = [goal for goal in read_goals(goals, subject.model.output_names) if goal.has_limits]
    if not limited:
        raise InputError("an overlay needs a goal with limits, such as (6.8, 7.2) or ph=6.8:7.2.")
    best = subject.model.optimize(goals, space=at).iloc[0]
    # The map passes through the best setting. Inputs that must follow the moved ones stay free.
    free = {*columns, *by_column("at", at, inputs.names)}
    for rule in relation_rules(inputs):
        if {*rule.columns} & {*columns} and not (columns[2:] and rule.total is not None):
            free |= {*rule.columns}
    held = {n: best[n] for j, n in enumerate(inputs.names) if j not in free and n in best}
    area = _Map(subject, columns, {**held, **(at or {})})
    if area.has_cells:
        raise InputError(
            "an overlay needs inputs that are amounts. Hold a category with at (--at)."
        )
    (own,), values = (
        panels(ax, 1, (_PANEL[0] + 2, _PANEL[1])),
        subject.trained.predictor.predict(area.x),
    )
    x, y = area.frame(own)
    margins = [
        np.minimum(v - g.low, g.high - v) / (v.std() or 1)
        for g in limited
        for v in [values[:, g.column]]
    ]
    chances = np.exp(Chance(subject.trained, limited).log_probability(area.x))
    for room, colour, label in (
        (np.min(margins, axis=0), _MET, "predicted to meet all"),
        (chances - LIKELY, _SAFE, f"{LIKELY:.0%} of runs meet all"),
    ):
        if room.max() > 0:
            own.contourf(x, y, area.grid(room), [0, 2 * room.max()], colors=colour)
        own.fill([], [], color=colour, label=label + " (nowhere)" * bool(room.max() <= 0))
    for k, goal in enumerate(limited):
        colour, surface = _LINES[k % len(_LINES)], area.grid(values[:, goal.column])
        for end, sign, line in (goal.low, "≥", "solid"), (goal.high, "≤", "dashed"):
            if surface.min() < end < surface.max():
                own.contour(x, y, surface, [end], colors=colour, linestyles=line, linewidths=1.3)
            if math.isfinite(end):  # the space keeps a name such as _x in the legend
                own.plot([], [], color=colour, ls=line, label=f" {short(goal.name)} {sign} {end:g}")
    pale(own, x, y, area.is_outside, _UNTRIED)
    if area.is_outside.any():
        own.fill([], [], color=_UNTRIED, label="beyond the runs")
    x, y = area.place(subject.settings)
    subject.mark(own, x, y, limited)
    setting = [best.get(name, 0) if j in columns else 0 for j, name in enumerate(inputs.names)]
    return _with_star(own, area.place(np.array([setting], float)), "best setting")


def draw_front(subject: Subject, goals: Mapping[Any, Any], ax: Any, **where: Any) -> Axes:
    wanted = read_goals(goals, subject.model.output_names)
    if len(aims := [goal for goal in wanted if goal.has_aim]) != 2:
        raise InputError(f"a front needs two goals with max, min or a target, not {len(aims)}.")
    front, (own,) = (
        subject.model.optimize(goals, n=_POINTS_OF_A_FRONT, **where),
        panels(ax, 1, (7.6, 4.6)),
    )
    (x, y), (left, low), (right, high) = (
        front[[goal.name + ending for goal in aims]].to_numpy().T
        for ending in ("", "_lower", "_upper")
    )
    own.hlines(y, left, right, color=BLUE, alpha=0.2, label="95% of new runs")
    own.vlines(x, low, high, color=BLUE, alpha=0.2)
    own.plot(np.sort(x), y[x.argsort()], ".-", color=BLUE, label="predicted front")
    subject.mark(
        own, subject.results[:, aims[0].column], subject.results[:, aims[1].column], wanted
    )
    for axis, goal in zip((own.xaxis, own.yaxis), aims, strict=True):
        aim = ("lower is better", f"target {goal.target or 0:g}", "higher is better")[
            goal.direction + 1
        ]
        axis.set_label_text(f"{short(goal.name)} ({aim})", **VERBATIM)
    return _with_star(own, np.array([x[0], y[0]]), "best compromise")


def _with_star(ax: Axes, place: Floats, label: str) -> Axes:
    """Marks the place, and adds the legend."""
    ax.plot(*place, "*", color="gold", mec="black", ms=14, zorder=5, clip_on=False, label=label)
    for text in ax.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False).get_texts():
        text.set(**VERBATIM)
    return ax
