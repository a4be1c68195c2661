"""The settings that are allowed: ranges, lists of values and rules, on linear or log scales."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats
from mlpselect._errors import InputError
from mlpselect._findings import Finding, listing
from mlpselect._fitted.relations import MOST_INPUTS
from mlpselect._optimize.constraints import FOLLOWS, Rule, obey, project, read_constraints
from mlpselect._optimize.inputs import Inputs
from mlpselect._table.cells import read_cells
from mlpselect._table.schema import resolve_columns

_MOST_VALUES = 10_000
_DIGITS = 4  # of an input's range
_CORNERS = 256  # of a space, for a derived input's range: all of them, for up to 8 sources
_FAR = 1e3  # times its range in the rows: as far as a derived input may have to follow


@dataclass(frozen=True, eq=False)
class Space:
    inputs: Inputs
    low: Floats
    high: Floats
    whole: Bools
    values: dict[int, Floats]  # rising, for the inputs that have a list, and for all categories
    is_given: Bools  # by the caller
    bends: Floats  # an input's scale is asinh(x / bend), or linear if that is 0
    rules: tuple[Rule, ...] = ()

    @cached_property
    def widths(self) -> Floats:
        return np.asarray(np.where(self.high > self.low, self.high - self.low, 1))

    @cached_property
    def spans(self) -> Floats:
        """The widths on the inputs' scales."""
        spans = self.scaled(self.high) - self.scaled(self.low)
        return np.asarray(np.where(spans > 0, spans, 1))

    def scaled(self, settings: Floats) -> Floats:
        places, is_log = settings.astype(float), self.bends > 0
        places[..., is_log] = np.arcsinh(places[..., is_log] / self.bends[is_log])
        return places

    def unscaled(self, places: Floats) -> Floats:
        settings, is_log = places.astype(float), self.bends > 0
        settings[..., is_log] = np.sinh(settings[..., is_log]) * self.bends[is_log]
        return settings

    @property
    def n_free(self) -> int:
        return int((self.high > self.low).sum())

    @property
    def notes(self) -> list[Finding]:
        is_assumed = self.whole & (self.high > self.low) & self.inputs.is_whole
        names = [self.inputs.names[j] for j in np.flatnonzero(is_assumed) if j not in self.values]
        return [Finding("whole_numbers", names=names)] * bool(names)

    def at(self, unit: Floats) -> Floats:
        """Settings for points of the unit cube, even over each input's values. No rule holds."""
        low, high = self.scaled(self.low), self.scaled(self.high)
        step = self.whole & (self.bends == 0)  # so that the two ends get a whole share
        settings = self.unscaled(low + unit * (high - low + step) - step / 2)
        for j, values in self.values.items():
            settings[:, j] = values[(unit[:, j] * len(values)).astype(np.intp)]
        return self.snap(settings)

    def snap(self, settings: Floats) -> Floats:
        """The nearest settings with a valid value of each input. No rule holds."""
        settings = np.where(self.whole, settings.round(), settings).clip(self.low, self.high) + 0.0
        for j, values in self.values.items():
            settings[:, j] = values[np.searchsorted((values[1:] + values[:-1]) / 2, settings[:, j])]
        return np.asarray(settings)

    def repair(self, settings: Floats) -> tuple[Floats, Bools]:
        """Allowed settings near these, and which of them were found.

        Inputs with steps are rounded one at a time, so that the rest can make up for each.
        """
        if not self.rules:
            return self.snap(settings), np.ones(len(settings), dtype=bool)
        give = np.asarray(~self.inputs.is_category & (self.high > self.low), dtype=float)
        settings = np.where(give, settings.clip(self.low, self.high), self.snap(settings))
        give[[rule.derived for rule in self.rules if rule.derived is not None]] *= FOLLOWS
        settings = project(self.rules, settings, self.low, self.high, give)
        for j in np.unique(np.concatenate([rule.columns for rule in self.rules])):
            if give[j] and (self.whole[j] or j in self.values):
                settings[:, j], give[j] = self.snap(settings)[:, j], 0
                if give.any():
                    settings = project(self.rules, settings, self.low, self.high, give)
        settings = self.snap(settings)
        return settings, obey(self.rules, settings)

    def tidy(self, settings: Floats) -> Floats:
        """The settings with no more digits than anyone could set, wherever the rules allow."""
        give = np.asarray(~self.whole & (self.high > self.low), dtype=float)
        give[list(self.values)] = 0
        for j in np.flatnonzero(give):
            rounded, give[j] = settings.copy(), 0
            for row in rounded:
                size = math.hypot(row[j], self.bends[j]) if self.bends[j] else self.widths[j]
                row[j] = round(float(row[j]), _DIGITS - math.ceil(math.log10(size)))
            rounded[:, j] = rounded[:, j].clip(self.low[j], self.high[j])
            rounded = project(self.rules, rounded, self.low, self.high, give)
            settings = np.where(obey(self.rules, rounded)[:, None], rounded, settings)
        return settings

    def coarse(self, settings: Floats, levels: int) -> Floats:
        """The settings in round steps, at least `levels` to a range, wherever the rules allow.

        The narrowest inputs go first, so that a mixture's widest part makes up the total.
        """
        give = np.asarray(~self.whole & (self.high > self.low), dtype=float)
        give[list(self.values)] = 0
        for j in sorted(np.flatnonzero(give), key=lambda j: self.widths[j]):
            start, most, give[j] = settings, np.full(len(settings), self.spans[j] / levels), 0
            if self.bends[j]:  # the step is a share of the value, which must not round to 0
                most = most.clip(max=0.5) * np.hypot(start[:, j], self.bends[j])
            power = 10 ** np.floor(np.log10(most))
            step = power * np.select([most >= 5 * power, most >= 2 * power], [5, 2], 1)
            for rounding in np.floor, np.ceil, np.rint:  # the last that the rules allow holds
                moved = start.copy()
                moved[:, j] = (step * rounding(start[:, j] / step)).clip(self.low[j], self.high[j])
                moved = project(self.rules, moved, self.low, self.high, give)
                settings = np.where(obey(self.rules, moved)[:, None], moved, settings)
        return distinct(settings)

    def sample(self, count: int, generator: np.random.Generator) -> Floats:
        """Up to `count` allowed settings, spread over the space, and then some that were run."""
        unit = sobol_points(count, len(self.low), generator)
        starts = np.vstack([self.at(unit), self.inputs.rows[: count // 2]])
        settings, found = self.repair(starts)
        if not found.any():
            raise self._emptiness(starts[:: max(len(starts) // 128, 1)])
        return distinct(settings[found])

    def holds(self, settings: Floats) -> Bools:
        """Whether each setting obeys the rules, and the ranges and lists that the caller gave."""
        inside = (self.low <= settings) & (settings <= self.high)
        for j, values in self.values.items():
            inside[:, j] = np.isin(settings[:, j], values)
        return np.asarray(inside[:, self.is_given].all(axis=1) & obey(self.rules, settings))

    def shares(self, settings: Floats) -> Floats:
        """The settings in units of each input's range. Levels differ by 1 at least."""
        return np.asarray(self.scaled(settings) / np.where(self.inputs.is_category, 1, self.spans))

    def gaps(self, settings: Floats, others: Floats) -> Floats:
        """Each setting's Chebyshev distance to the nearest of `others`, in `shares`."""
        from scipy.spatial import KDTree

        return np.asarray(KDTree(self.shares(others)).query(self.shares(settings), p=np.inf)[0])

    def require_few_enough(self) -> None:
        if self.n_free > MOST_INPUTS:
            raise InputError(
                f"{self.n_free:,} inputs are free to change, and the limit is {MOST_INPUTS}. Fix "
                "some in space (--space), or fit a model of fewer."
            )

    def _emptiness(self, starts: Floats) -> InputError:
        """The error that names a minimal set of rules which cannot hold together."""
        needed = self.rules
        for rule in self.rules:
            fewer = tuple(each for each in needed if each is not rule)
            if not replace(self, rules=fewer).repair(starts)[1].any():
                needed = fewer
        ranges = [
            f"{self.inputs.names[j]!r} "
            + (f"from {low:g} to {high:g}" if low < high else f"at {low:g}")
            + " in steps" * bool(low < high and (self.whole[j] or j in self.values))
            for j in np.unique(np.concatenate([rule.columns for rule in needed]))
            for low, high in [(self.low[j], self.high[j])]
        ]
        texts = " together with ".join(dict.fromkeys(rule.text for rule in needed))
        return InputError(
            f"the space is empty: no setting was found that keeps to {texts}, with "
            f"{listing(ranges, 12, str)}."
        )


def read_space(
    inputs: Inputs, given: Any = None, constraints: Any = None, relations: Sequence[Rule] = ()
) -> Space:
    low, high, whole = inputs.low.copy(), inputs.high.copy(), inputs.is_whole.copy()
    values = {j: np.arange(len(each), dtype=float) for j, each in enumerate(inputs.levels) if each}
    is_given = np.zeros(len(low), dtype=bool)
    for j, entry in by_column("space", given, inputs.names).items():
        is_given[j], what = True, f"the space of {inputs.names[j]!r}"
        if (levels := inputs.levels[j]) is not None:
            values[j] = np.unique([_level(what, each, levels) for each in _listed(what, entry)])
        elif isinstance(entry, tuple) and len(entry) == 2:
            ends = [
                default if end is None else read_number(what, end)
                for end, default in zip(entry, (low[j], high[j]), strict=True)
            ]
            whole[j] &= all(end is None or checks.is_whole(end) for end in entry)
            low[j], high[j] = ends
            if low[j] > high[j]:
                raise InputError(f"{what} is empty: it runs from {low[j]:g} to {high[j]:g}.")
        else:
            values[j] = np.unique([read_number(what, each) for each in _listed(what, entry)])
    for j, each in values.items():
        low[j], high[j], whole[j] = each[0], each[-1], (each == each.round()).all()
    if unknown := [inputs.names[j] for j in np.flatnonzero(np.isnan(low + high))]:
        raise InputError(
            f"there are no rows to take a range from. Give {listing(unknown)} a space."
        )
    rules = (*read_constraints(constraints, inputs, high - low), *relations)
    bends = [
        0 if levels else _bend_of(np.r_[inputs.rows[:, j], low[j], high[j], values.get(j, [])])
        for j, levels in enumerate(inputs.levels)
    ]
    space = Space(inputs, low, high, whole, values, is_given, np.array(bends, float), rules)
    return reduce(_following, relations, space)


def _following(space: Space, rule: Rule) -> Space:
    """The space in which the rule's derived input goes wherever the caller's ranges lead it."""
    open_ = [j for j in rule.columns if not space.is_given[j]]
    # Of two inputs, such as °C and °F, either can follow the other.
    j = open_[0] if len(open_) == 1 and len(rule.columns) == 2 else rule.derived
    if j is None or j not in open_:
        return space
    follows = np.arange(len(space.low)) == j
    space = replace(space, whole=space.whole & ~follows)
    if len(open_) == len(rule.columns):
        return space
    is_high = sobol_points(_CORNERS, len(follows), np.random.default_rng(0)) > 0.5
    corners, reach = np.where(is_high, space.high, space.low), _FAR * space.widths * follows
    floor = np.where(rule.needs_positive & follows, space.low / _FAR, space.low - reach)
    corners = project([rule], corners, floor, space.high + reach, follows.astype(float))
    ends = np.vstack([space.low, space.high, corners[obey([rule], corners)]])
    return replace(space, low=ends.min(axis=0), high=ends.max(axis=0))


def _bend_of(values: Floats) -> float:
    """A log scale's bend, if the values span two decades and are twice as even on it; else 0."""
    values = np.unique(values[~np.isnan(values)])
    sizes = abs(values[values != 0])
    if len(values) < 3 or values[0] < 0 < values[-1] or sizes.max() < 100 * sizes.min():
        return 0.0

    def unevenness(places: Floats) -> float:
        shares = (places - places[0]) / np.ptp(places)
        return float(abs(shares - np.linspace(0, 1, len(places))).mean())

    bend = log_bend(values)
    return bend if 2 * unevenness(np.arcsinh(values / bend)) < unevenness(values) else 0.0


def log_bend(values: Floats) -> float:
    """The bend that leaves a place for a control at 0, or without one gives a plain logarithm."""
    return float(abs(values[values != 0]).min() * (1e-6 if values.all() else 1))


def by_column(what: str, given: Any, names: tuple[str, ...]) -> dict[int, Any]:
    """The entries of the caller's mapping, by the position of the column that each key names."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{what} must be a dict with columns as keys, not {checks.shown(given)}.")
    try:
        resolve_columns(given, names)  # which refuses a column that is named twice
        return {j: entry for key, entry in given.items() for j in resolve_columns([key], names)}
    except InputError as error:
        raise InputError(f"in {what}, {error}") from None


def read_number(what: str, value: Any) -> float:
    if isinstance(value, numbers.Real | np.bool_) and abs(value) <= checks.MAX_MAGNITUDE:  # type: ignore[operator]
        return float(value)
    raise InputError(f"{what} takes finite numbers, not {checks.shown(value)}.")


def sobol_points(count: int, size: int, generator: np.random.Generator) -> Floats:
    from scipy.stats import qmc

    power = math.ceil(math.log2(count))
    return np.asarray(qmc.Sobol(size, seed=generator).random_base2(power)[:count])


def distinct(settings: Floats) -> Floats:
    return settings[np.sort(np.unique(settings, axis=0, return_index=True)[1])]


def _listed(what: str, entry: Any) -> tuple[Any, ...]:
    items = checks.at_most(_MOST_VALUES, what, entry) if checks.is_list(entry) else (entry,)
    if not items:
        raise InputError(f"{what} is empty: it lists no value.")
    return items


def _level(what: str, value: Any, levels: tuple[str, ...]) -> float:
    cells = read_cells(np.array([str(value) if checks.is_list(value) else value]), what)
    label = cells.labels(0)[0]
    folded = [level.casefold() for level in levels]
    if label is None or label.casefold() not in folded:
        raise InputError(f"{what} has {checks.shown(value)}, but its levels are {listing(levels)}.")
    return float(folded.index(label.casefold()))
