"""Blends scored candidates, and scores the blend on rows that its weights were not learnt from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlpselect._arrays import Bools
from mlpselect._predictors.blend import Moments, Recipe
from mlpselect._train.recipe import fit_recipe
from mlpselect._validation.scores import FoldForecast, Scores
from mlpselect._validation.slips import find_slips

_MOST_CROSS_FITS = 10
# A part that gives neither the centre nor this much of the spread is left out.
_LEAST_SPREAD = 0.2
# The weights are well known from this many cells, and the parts' matrices for more take room.
_MOST_CELLS = 10_000
_FARTHEST = 1e100  # in deviations, so that the square of a wild prediction stays finite


class Blending:
    """The parts must have been scored on the same folds, under one transform."""

    def __init__(self, parts: Sequence[Scores], slips: Bools | None = None) -> None:
        self._parts, self._tally = parts, parts[0].tally
        table, rows = self._tally.table, self._tally.entry_rows
        moments = [
            self._moments(fold).without_correlations() for fold in range(len(parts[0].folds))
        ]
        self._centres, self._variances = (
            np.concatenate(each, axis=1) for each in zip(*moments, strict=True)
        )
        self._y = np.concatenate([fold.outputs(table.y[fold.rows]) for fold in parts[0].folds])
        self._weights = table.weights[rows] / np.bincount(rows)[rows]
        self._samples = table.sample_numbers[rows]
        if slips is None:
            each = zip(self._centres.T, self._y.T, table.y[rows].T[table.free_outputs], strict=True)
            slips = np.zeros(table.y[rows].shape, bool)
            slips[:, table.free_outputs] = np.transpose([find_slips(c.T, *ys) for c, *ys in each])
        self.slips = slips
        misses = np.array([part.errors for part in parts]) / table.output_scale
        misses = np.where(slips, np.nan, misses.clip(-_FARTHEST, _FARTHEST))
        self._misses = misses[..., table.free_outputs]

    def useful_parts(self) -> list[int]:
        """Their positions, the weightiest first."""
        recipe = self.recipe()
        centre, spread = recipe.centre.max(axis=1), recipe.spread.mean(axis=1)
        order = np.argsort(-recipe.centre.sum(axis=1), kind="stable")
        return [
            int(p)
            for p in order
            if centre[p] > 0 or spread[p] > max(_LEAST_SPREAD, 1.5 / len(order))
        ]

    def recipe(self, among: Bools | None = None) -> Recipe:
        entries = np.arange(len(self._y)) if among is None else np.flatnonzero(among)
        entries = entries[:: 1 + self._y[entries].size // _MOST_CELLS]
        return fit_recipe(
            self._centres[:, entries],
            self._variances[:, entries],
            self._y[entries],
            self._misses[:, entries],
            self._weights[entries],
            self._samples[entries],
        )

    def scores(self, given: Recipe | None = None) -> Scores:
        """Each fold is blended by the given weights, or by those of rows that it lacks."""
        own_folds, table = self._parts[0].folds, self._tally.table
        count = min(len(own_folds), _MOST_CROSS_FITS)
        blended = list(own_folds)
        for first in range(count):
            numbers = range(first, len(own_folds), count)
            held = table.sample_numbers[np.concatenate([own_folds[n].rows for n in numbers])]
            others = ~np.isin(self._samples, held)
            recipe = given or self.recipe(others if others.any() else None)
            for number in numbers:
                noise = recipe.typical_noise([part.folds[number].forecast for part in self._parts])
                forecast = recipe.forecast(self._moments(number), noise)
                fold = own_folds[number]
                blended[number] = FoldForecast(
                    fold.rows, replace(fold.outputs, mean=None), forecast
                )
        return Scores.of_forecasts(self._tally, tuple(blended), self.slips)

    def _moments(self, fold: int) -> Moments:
        return Moments.of([part.folds[fold].forecast for part in self._parts])
