"""Held-out results, and their means and standard errors."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._predictors.forecast import Forecast
from mlpselect._table.maps import OutputMap
from mlpselect._table.table import Table
from mlpselect._validation.smearing import slips_of, with_mean

_CROSS_FITS = 5


class Tally:
    """Averages over held-out entries. With repeated folds a row has several, and counts once."""

    def __init__(self, table: Table, entry_rows: Indices) -> None:
        self.table = table
        self.entry_rows = entry_rows
        self.rows, self._places, self._counts = np.unique(
            entry_rows, return_inverse=True, return_counts=True
        )
        self.shares = table.weights[self.rows] / table.weights[self.rows].sum()
        self._units = np.unique(table.sample_numbers[self.rows], return_inverse=True)[1]
        self.n_units = int(self._units.max()) + 1
        self.effective_units = 1 / float((np.bincount(self._units, self.shares) ** 2).sum())

    def by_row(self, entries: Floats) -> Floats:
        if entries.ndim == 2:
            return np.column_stack([self.by_row(column) for column in entries.T])
        return np.bincount(self._places, entries) / self._counts

    @cached_property
    def measured(self) -> Bools:
        """By row and output. What is worked out from a gap is NaN; `output` below leaves it out."""
        return np.asarray(~np.isnan(self.table.y[self.rows]))

    def mean(self, by_row: Floats, output: int | None = None) -> float:
        if output is not None and self.table.n_gaps:
            own = self.measured[:, output]
            return (
                float(np.average(by_row[own], weights=self.shares[own])) if own.any() else math.nan
            )
        return float(self.shares @ by_row)

    def means(self, by_row: Floats) -> Floats:
        """Of each output's column, on its own rows."""
        if self.table.n_gaps:
            return np.array([self.mean(column, j) for j, column in enumerate(by_row.T)])
        return np.asarray(self.shares @ by_row)

    @property
    def squared_deviations(self) -> Floats:
        """The squared errors of the outputs' mean, by row, in units of each output's variance."""
        y = self.table.y
        first = y[np.isnan(y).argmin(axis=0), np.arange(y.shape[1])]
        scaled = (y[self.rows] - first) / self.table.output_scale
        return np.asarray((scaled - self.means(scaled)) ** 2)

    def standard_error(self, by_row: Floats, output: int | None = None) -> float:
        """Of the mean. Rows of one group are not independent, so they are summed first."""
        if output is not None and self.table.n_gaps:
            own = self.measured[:, output]
            return (
                Tally(self.table, self.rows[own]).standard_error(by_row[own])
                if own.any()
                else math.inf
            )
        if self.n_units < 2 or not np.isfinite(by_row).all():
            return math.inf
        sums = np.bincount(self._units, self.shares * (by_row - self.mean(by_row)))
        return math.hypot(*sums) * math.sqrt(self.n_units / (self.n_units - 1))


@dataclass(frozen=True, eq=False)
class FoldForecast:
    rows: Indices
    outputs: OutputMap
    forecast: Forecast
    unconverged_share: float = 0.0


@dataclass(frozen=True, eq=False)
class Scores:
    """One entry for each row that a fold scored, in the data's units."""

    tally: Tally
    log_densities: Floats
    predictions: Floats
    unconverged_share: float = 0.0
    folds: tuple[FoldForecast, ...] = ()  # of fresh refits only
    centres: Floats | None = None  # before any limit or smearing
    slips: Bools | None = None  # the entries and outputs that several models found to be such

    @classmethod
    def of_forecasts(
        cls, tally: Tally, folds: tuple[FoldForecast, ...], slips: Bools | None = None
    ) -> Scores:
        densities, centres, predictions = [], [], []
        for fold in folds:
            y = tally.table.y[fold.rows]
            densities.append(fold.forecast.log_density(fold.outputs(y)) + fold.outputs.log_slope(y))
            centres.append(fold.outputs.unlimited(z := fold.forecast.mean()))
            predictions.append(fold.outputs.to_mean(z))
        unconverged = sum(fold.unconverged_share for fold in folds) / len(folds)
        each = map(np.concatenate, (densities, predictions, centres))
        scores = cls(tally, next(each), next(each), unconverged, folds, next(each), slips)
        # A fold whose centre is its mean says so, as does a finished model in an assessment.
        return scores if folds[0].outputs.mean else scores.smeared(folds[0].outputs)

    def with_mean(self, outputs: OutputMap, among: Bools | None = None) -> OutputMap:
        """`outputs`, with the map from centres to means that these entries show."""
        assert self.centres is not None
        table, rows = self.tally.table, self.tally.entry_rows
        slips = slips_of(outputs, table.y[rows], self.centres) if self.slips is None else self.slips
        is_used = ~slips if among is None else ~slips & among[:, None]
        return with_mean(outputs, table, rows, self.centres, is_used)

    def smeared(self, outputs: OutputMap) -> Scores:
        """The same, with means for predictions. Each fold's map comes from other folds' samples."""
        assert self.centres is not None
        table, rows = self.tally.table, self.tally.entry_rows
        slips = slips_of(outputs, table.y[rows], self.centres) if self.slips is None else self.slips
        own, samples, means = (
            replace(self, slips=slips),
            table.sample_numbers[rows],
            0 * self.centres,
        )
        sizes = [len(fold.rows) for fold in self.folds] or np.ones(len(rows), int)
        # The first fold that holds a sample decides, so that repeated folds agree.
        _, firsts, places = np.unique(samples, return_index=True, return_inverse=True)
        parts = np.repeat(np.arange(len(sizes)), sizes)[firsts][places] % _CROSS_FITS
        for part in np.unique(parts):
            held = parts == part
            means[held] = own.with_mean(outputs, ~held).mean_of(self.centres[held])
        return replace(self, predictions=means)

    @cached_property
    def pointwise(self) -> Floats:
        return self.tally.by_row(self.log_densities)

    @cached_property
    def u(self) -> float:
        return self.tally.mean(self.pointwise)

    @property
    def u_se(self) -> float:
        return self.tally.standard_error(self.pointwise)

    @property
    def errors(self) -> Floats:
        return self.predictions - self.tally.table.y[self.tally.entry_rows]

    @cached_property
    def squared_errors(self) -> Floats:
        """By row and output, in units of each output's variance so that nothing overflows."""
        with np.errstate(over="ignore"):
            return self.tally.by_row((self.errors / self.tally.table.output_scale) ** 2)

    @property
    def error_sizes(self) -> Floats:
        return np.abs(self.scaled_errors)

    @cached_property
    def scaled_errors(self) -> Floats:
        """Of fresh scores: observed less centre, in predictive deviations, after any transform."""
        sizes = []
        for fold in self.folds:
            errors = fold.outputs(self.tally.table.y[fold.rows]) - fold.forecast.mean()
            deviations = fold.outputs.deviations(fold.forecast.covariance())
            if not self.tally.table.n_gaps:
                errors = errors @ fold.outputs.matrix
            else:  # all outputs are free, and a product would spread the NaN
                errors = errors * fold.outputs.scale
            sizes.append(errors / deviations)
        return np.concatenate(sizes)

    @cached_property
    def rmse(self) -> Floats:
        relative = np.sqrt(self.tally.means(self.squared_errors))
        return np.asarray(relative * self.tally.table.output_scale)

    @property
    def is_fresh(self) -> bool:
        return bool(self.folds)

    def merit(self, criterion: str) -> float:
        """Higher is better. By "rmse" it is the mean of -log RMSE, so all outputs count alike."""
        return self.u if criterion == "u" else -float(np.log(self._mean_squares).mean()) / 2

    def lead_over(self, other: Scores, criterion: str = "u") -> tuple[float, float]:
        """The difference in merit, and its standard error from the row-by-row differences."""
        if criterion == "u":
            differences = self.pointwise - other.pointwise
        else:
            differences = (other._shares_of_error - self._shares_of_error).mean(axis=1)
        lead = self.merit(criterion) - other.merit(criterion)
        return lead, self.tally.standard_error(differences)

    @property
    def _mean_squares(self) -> Floats:
        return np.asarray(np.clip(self.tally.means(self.squared_errors), 1e-300, 1e300))

    @property
    def _shares_of_error(self) -> Floats:
        """Each row's part in the log of each output's RMSE, to first order."""
        shares = self.squared_errors / self._mean_squares / 2
        if not self.tally.table.n_gaps:
            return shares
        measured = self.tally.measured
        return np.where(measured, (shares - 0.5) / (self.tally.shares @ measured), 0)
