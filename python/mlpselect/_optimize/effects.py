"""Each output against each input, along paths that the training rows allow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats
from mlpselect._errors import InputError
from mlpselect._findings import listing
from mlpselect._fitted.prediction import interval
from mlpselect._fitted.trained import Trained
from mlpselect._optimize.constraints import give_of, obey, project, relation_rules
from mlpselect._optimize.inputs import Inputs, side_by_side
from mlpselect._optimize.space import by_column, read_space
from mlpselect._table.columns import resolve_columns
from mlpselect._table.scaling import centre_and_scale

_MOST_POINTS = 201
# Directions in which the standardised inputs have less than such a variance are kept as in the
# training rows. A path takes the least that keeps it among them; the last is plain regression.
_TIGHT_VARIANCES = (0.02, 0.1, 0.5, 1e3)
_MAY_BE_OUTSIDE = 0.1  # of a path: its ends are the most extreme rows, and may well be
_MOVED = 1e-3  # of an input's range


def effects(
    trained: Trained, inputs: Any, pair: Any, at: Any, points: Any, level: Any, settings: Any
) -> pd.DataFrame:
    count = int(checks.whole_number(2, _MOST_POINTS)("points", points))
    level, has_settings = checks.probability("level", level), checks.yes_or_no("settings", settings)
    known = Inputs.of_model(trained)
    paths, frames = _Paths(trained, known, at), []
    for columns in _moved_inputs(known, inputs, pair):
        path, is_outside = paths.along(columns, count)
        x, labels = known.encode(path), _labels(known, columns, path)
        lower, upper = interval(trained, x, level, noise=False)
        moved = np.flatnonzero(
            np.ptp(paths.space.scaled(path), axis=0) > _MOVED * paths.space.spans
        )
        others = listing([known.names[j] for j in moved if j not in columns], show=str)
        for j, predicted in enumerate(trained.predictor.predict(x).T):
            band = {"prediction": predicted, "lower": lower[:, j], "upper": upper[:, j]}
            rest = {"outside": is_outside, "moves_with": others}
            frame = pd.DataFrame({"output": trained.outputs.names[j]} | labels | band | rest)
            if has_settings:
                frame = side_by_side(frame, pd.DataFrame(known.columns(path)))
            frames.append((j, frame))
    frames.sort(key=lambda each: each[0])
    result = pd.concat([frame for _, frame in frames], ignore_index=True)
    centre = pd.DataFrame(known.columns(paths.centre[None]))
    result.attrs["at"] = centre.to_dict("records")[0]
    return result


class _Paths:
    """All go through one centre. The other inputs stay there, as far as the data allow."""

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
        self.is_held = given.is_given
        # The mean may lie between two clusters. Then the nearest training row takes its place.
        space = self.space
        middle = space.unscaled(space.scaled(inputs.rows).mean(axis=0))
        centres = np.vstack([np.where(space.bends > 0, middle, inputs.typical), inputs.rows])
        changes = (space.scaled(centres) - space.scaled(centres[0])) / space.spans
        centres = centres[np.argsort((changes**2).sum(axis=1), kind="stable")]
        is_switch = self.space.whole & (inputs.high - inputs.low == 1)
        centres = np.where(is_switch, centres.round(), centres)
        centres = self._obeying(np.where(self.is_held, given.low, centres), self.is_held)
        self.centre: Floats = centres[self._is_outside(centres).argmin()]

    def along(self, columns: list[int], count: int) -> tuple[Floats, Bools]:
        grids = np.meshgrid(*(self._grid(j, count) for j in columns), indexing="ij")
        plain = np.tile(self.centre, (grids[0].size, 1))
        plain[:, columns] = np.column_stack([grid.ravel() for grid in grids])
        is_held = self.is_held | np.isin(np.arange(len(self.centre)), columns)
        tries = []
        for drift in self._drifts(plain, columns, is_held):
            moved = np.where(drift, self.space.unscaled(self.space.scaled(plain) + drift), plain)
            path = self._obeying(moved.clip(self.space.low, self.space.high), is_held)
            tries.append((path, self._is_outside(path)))
            if tries[-1][1].mean() <= _MAY_BE_OUTSIDE:
                break
        least = min(is_outside.mean() for _, is_outside in tries)
        return next(each for each in tries if each[1].mean() <= least + _MAY_BE_OUTSIDE)

    def _grid(self, j: int, count: int) -> Floats:
        if j in self.space.values:
            return self.space.values[j]
        space, low, high = self.space, self.inputs.low, self.inputs.high
        grid = space.unscaled(np.linspace(space.scaled(low), space.scaled(high), count))[:, j]
        grid[[0, -1]] = low[j], high[j]
        is_switch = self.space.whole[j] and grid[-1] - grid[0] == 1
        return np.unique(grid.round() if is_switch else grid)

    def _drifts(self, plain: Floats, columns: list[int], is_held: Bools) -> Iterator[Floats]:
        """Ever larger moves of the other amounts on their scales, from none at all."""

        def terms(settings: Floats) -> Floats:
            blocks = [
                settings[:, [j]] == self.space.values[j]
                if j in self.space.values
                else self.space.shares(settings)[:, [j]]
                for j in columns
            ]
            return np.hstack(blocks).astype(float)

        yield np.zeros(plain.shape)
        rows, is_free = self.inputs.rows, ~is_held & ~self.inputs.is_category
        if not is_free.any():
            return
        moves = terms(plain) - terms(self.centre[None])
        both, count = np.hstack([terms(rows), self.space.scaled(rows)[:, is_free]]), moves.shape[1]
        centre, scale = centre_and_scale(both)
        scale = np.where(scale > 0, scale, 1)
        _, sizes, axes = np.linalg.svd((both - centre) / scale, full_matrices=False)
        for tight in _TIGHT_VARIANCES:
            # The rows as they would be if every looser direction had the same spread.
            evened = (sizes / np.sqrt(sizes**2 + tight * len(rows)))[:, None] * axes * scale
            slopes = np.linalg.lstsq(evened[:, :count], evened[:, count:], rcond=1e-9)[0]
            drift = np.zeros(plain.shape)
            drift[:, is_free] = moves @ slopes
            yield drift

    def _obeying(self, settings: Floats, is_held: Bools) -> Floats:
        low, high = self.space.low, self.space.high
        is_free = ~is_held & ~self.inputs.is_category & (high > low)
        give = give_of(self.rules, settings, low, high) * is_free
        return project(self.rules, settings, low, high, give)

    def _is_outside(self, settings: Floats) -> Bools:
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
        labels[f"input{ending}"] = known.names[j]
        labels[f"value{ending}"] = np.full(len(path), np.nan) if levels else values
        labels[f"category{ending}"] = [levels[int(code)] if levels else "" for code in values]
    return labels
