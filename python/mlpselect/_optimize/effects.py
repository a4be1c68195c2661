"""Each output against each input, along paths that the training rows allow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import listing
from mlpselect._fitted.prediction import interval
from mlpselect._fitted.trained import Trained
from mlpselect._optimize.constraints import give_of, obey, project, relation_rules
from mlpselect._optimize.inputs import Inputs, side_by_side
from mlpselect._optimize.space import by_column, read_space
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.schema import resolve_columns

_MOST_POINTS = 201
# Directions in which the standardised inputs have less than such a variance are kept as in the
# training rows. A path takes the least that keeps it among them; the last is plain regression.
_TIGHT_VARIANCES = (0.02, 0.2, 1e3)
_MAY_BE_OUTSIDE = 0.1  # of a path: its ends are the most extreme rows, and may well be
_MOVED = 1e-3  # of an input's range


def effects(
    trained: Trained, inputs: Any, pair: Any, at: Any, points: Any, level: Any, settings: Any
) -> pd.DataFrame:
    count = int(checks.whole_number(2, _MOST_POINTS)("points", points))
    level, has_settings = checks.probability("level", level), checks.yes_or_no("settings", settings)
    known = Inputs.of_model(trained)
    paths, names = Paths(trained, known, at), trained.outputs.names
    labels, values, kept = [], [], []
    for columns in _moved_inputs(known, inputs, pair):
        path, is_outside = paths.along(columns, count)
        x, changes = known.encode(path), np.ptp(paths.space.scaled(path), axis=0)
        changes[columns] = 0
        others = np.compress(changes > _MOVED * paths.space.spans, paths.names).tolist()
        marks = {"outside": is_outside, "moves_with": [listing(others, show=str)] * len(path)}
        labels.append(_labels(known, columns, path) | marks)
        values.append([trained.predictor.predict(x), *interval(trained, x, level, noise=False)])
        kept += [path] * has_settings
    frame = pd.DataFrame({key: np.concatenate([each[key] for each in labels]) for key in labels[0]})
    result = pd.concat([frame] * len(names), ignore_index=True)
    result.insert(0, "output", np.repeat(names, len(frame)))
    for name, own in zip(("prediction", "lower", "upper"), np.concatenate(values, 1), strict=True):
        result.insert(result.shape[1] - 2, name, own.T.ravel())
    if has_settings:
        result = side_by_side(result, pd.DataFrame(known.columns(np.vstack(kept * len(names)))))
    centre = pd.DataFrame(known.columns(paths.centre[None]))
    result.attrs["at"] = centre.to_dict("records")[0]
    return result


class Paths:
    """Curves through one centre, at which the other inputs stay as far as the data allow."""

    def __init__(self, trained: Trained, inputs: Inputs, at: Any) -> None:
        self.inputs, self.domain, self.rules = inputs, trained.domain.get(), relation_rules(inputs)
        for j, value in by_column("at", at, inputs.names).items():
            if checks.is_list(value):
                raise InputError(f"at takes one value of {inputs.names[j]!r}, not {value!r}.")
        given = read_space(inputs, at)
        self.space = replace(
            read_space(inputs),
            low=np.minimum(given.low, inputs.low),
            high=np.maximum(given.high, inputs.high),
        )
        self.is_held, self.names = given.is_given, np.array(inputs.names)
        # The mean may lie between two clusters. Then the nearest training row takes its place.
        space = self.space
        middle = space.unscaled(space.scaled(inputs.rows).mean(axis=0))
        centres = np.vstack([np.where(space.bends > 0, middle, inputs.typical), inputs.rows])
        changes = (space.scaled(centres) - space.scaled(centres[0])) / space.spans
        centres = centres[np.argsort((changes**2).sum(axis=1), kind="stable")]
        is_switch = self.space.whole & (inputs.high - inputs.low == 1)
        centres = np.where(is_switch, centres.round(), centres)
        centres = self.obeying(np.where(self.is_held, given.low, centres), self.is_held)
        self.centre: Floats = centres[self.is_outside(centres).argmin()]

    def along(self, columns: list[int], count: int) -> tuple[Floats, Bools]:
        """The settings on a grid over those inputs, and whether each is outside the domain."""
        grids = np.meshgrid(*(self._grid(j, count) for j in columns), indexing="ij")
        plain, is_held = np.tile(self.centre, (grids[0].size, 1)), self.is_held.copy()
        plain[:, columns], is_held[columns] = np.column_stack([g.ravel() for g in grids]), True
        tries = []
        for moved in self._drifted(plain, columns, is_held):
            path = self.obeying(moved, is_held)
            tries.append((path, self.is_outside(path)))
            if tries[-1][1].mean() <= _MAY_BE_OUTSIDE:
                break
        least = min(is_outside.mean() for _, is_outside in tries)
        return next(each for each in tries if each[1].mean() <= least + _MAY_BE_OUTSIDE)

    def _grid(self, j: int, count: int) -> Floats:
        if j in self.space.values:
            return self.space.values[j]
        space, low, high = self.space, self.inputs.low, self.inputs.high
        grid, bend = np.linspace(low[j], high[j], count), space.bends[j]
        if bend:
            first, last = np.arcsinh(grid[[0, -1]] / bend)
            grid = bend * np.sinh(np.linspace(first, last, count))
        grid[[0, -1]] = low[j], high[j]
        is_switch = self.space.whole[j] and grid[-1] - grid[0] == 1
        return np.unique(grid.round() if is_switch else grid)

    def _drifted(self, plain: Floats, columns: list[int], is_held: Bools) -> Iterator[Floats]:
        """The path as it is, and then with the free amounts following it ever more closely."""
        yield plain
        space, (owners, scale, factors) = self.space, self._factors
        is_free = ~is_held & ~self.inputs.is_category
        is_moved = np.isin(owners, columns)
        moves = (self._terms(plain) - self._terms(self.centre[None]))[:, is_moved] / scale[is_moved]
        count = len(is_free)
        for factor in factors:
            shifts = moves @ np.linalg.pinv(factor[:, is_moved], 1e-9) @ factor[:, :count]
            moved = space.unscaled(space.scaled(plain) + shifts * scale[:count])
            yield np.where(is_free, moved.clip(space.low, space.high), plain)

    def _terms(self, settings: Floats) -> Floats:
        """Each amount on its scale, with 0 for a category, and then a column for each level."""
        categories = np.flatnonzero(self.inputs.is_category).tolist()
        marks = [settings[:, [j]] == self.space.values[j] for j in categories]
        return np.hstack([self.space.scaled(settings) * ~self.inputs.is_category, *marks])

    @cached_property
    def _factors(self) -> tuple[Indices, Floats, list[Floats]]:
        """Each term's input and deviation, and for each tight variance a root of their covariance.

        That is the rows' own, but with the same spread in every direction that is not tight.
        """
        sizes = [len(levels or ()) for levels in self.inputs.levels]
        owners = np.r_[np.arange(len(sizes)), np.repeat(np.arange(len(sizes)), sizes)]
        centre, scale = centre_and_scale(terms := self._terms(self.inputs.rows))
        scale = np.where(scale > 0, scale, 1)
        _, roots, axes = np.linalg.svd((terms - centre) / scale, full_matrices=False)
        evened = [roots / np.sqrt(roots**2 + tight * len(terms)) for tight in _TIGHT_VARIANCES]
        return owners, scale, [each[:, None] * axes for each in evened]

    def obeying(self, settings: Floats, is_held: Bools) -> Floats:
        if not self.rules:
            return settings
        low, high = self.space.low, self.space.high
        is_free = ~is_held & ~self.inputs.is_category & (high > low)
        give = give_of(self.rules, settings, low, high) * is_free
        return project(self.rules, settings, low, high, give)

    def is_outside(self, settings: Floats) -> Bools:
        is_far = self.domain.distance(self.inputs.encode(settings)) > 1
        return np.asarray(is_far | ~obey(self.rules, settings))


def _moved_inputs(known: Inputs, inputs: Any, pair: Any) -> list[list[int]]:
    if pair is not None:
        columns = resolve_columns(checks.column_list("pair", pair), known.names)
        if inputs is not None or len(columns) != 2:
            raise InputError("pair takes two inputs, such as ('a', 'b'), and stands for inputs.")
        return [columns]
    if inputs is not None:
        return [[j] for j in resolve_columns(checks.column_list("inputs", inputs), known.names)]
    return [[j] for j in np.flatnonzero(known.high > known.low).tolist() or [0]]


def _labels(known: Inputs, columns: list[int], path: Floats) -> dict[str, Any]:
    labels: dict[str, Any] = {}
    for j, ending in zip(columns, ("", "_2"), strict=False):
        levels, values = known.levels[j], path[:, j]
        labels[f"input{ending}"] = [known.names[j]] * len(path)
        labels[f"value{ending}"] = np.full(len(path), np.nan) if levels else values
        labels[f"category{ending}"] = [levels[int(code)] if levels else "" for code in values]
    return labels
