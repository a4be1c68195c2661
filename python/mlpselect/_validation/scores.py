"""Held-out results, their means and standard errors, and whether they show any signal."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices, medians
from mlpselect._core import Record
from mlpselect._models.predictor import Forecast
from mlpselect._pickles import recorded
from mlpselect._table.maps import OutputMap
from mlpselect._table.scaling import Transform
from mlpselect._table.table import Table
from mlpselect._validation.folds import Folds

# Whatever is learnt from held-out rows is itself scored on a part of the samples that it did not
# see.
CROSS_FITS = 5


def is_off_centre(table: Table, outputs: OutputMap, has_student_noise: bool) -> bool:
    """Whether the mean differs from the centre, so that held-out rows are needed to find it."""
    return has_student_noise or outputs.transform.kind != "none" or bool(table.is_two_valued.any())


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
        if entries.ndim == 2 and entries.shape[1] == 1:
            return self.by_row(entries[:, 0])[:, None]
        if entries.ndim == 2:
            return np.column_stack([self.by_row(column) for column in entries.T])
        return np.bincount(self._places, entries) / self._counts

    @cached_property
    def measured(self) -> Bools:
        """Whether each scored row has a value of each output."""
        return np.asarray(~np.isnan(self.table.y[self.rows]))

    def mean(self, by_row: Floats, output: int | None = None) -> float:
        if output is not None and self.table.n_gaps:
            own = self.measured[:, output]
            return (
                float(np.average(by_row[own], weights=self.shares[own])) if own.any() else math.nan
            )
        return float(self.shares @ by_row)

    def means(self, by_row: Floats) -> Floats:
        """The mean of each output's column, over the rows that have that output."""
        if self.table.n_gaps:
            return np.array([self.mean(column, j) for j, column in enumerate(by_row.T)])
        return np.asarray(self.shares @ by_row)

    @cached_property
    def squared_deviations(self) -> Floats:
        """The squared errors of the outputs' mean, by row, in units of each output's variance."""
        y = self.table.y
        first = y[np.isnan(y).argmin(axis=0), np.arange(y.shape[1])]
        scaled = (y[self.rows] - first) / self.table.output_scale
        return np.asarray((scaled - self.means(scaled)) ** 2)

    def standard_error(self, by_row: Floats, output: int | None = None) -> float:
        """The standard error of the mean.

        Rows of one group are not independent, so they are summed.
        """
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
        return math.hypot(*sums.tolist()) * math.sqrt(self.n_units / (self.n_units - 1))

    @cached_property
    def entry_weights(self) -> Floats:
        """Each entry's share of its row's weight."""
        return np.asarray(self.table.weights[self.entry_rows] / self._counts[self._places])

    @cached_property
    def cross_fits(self) -> Indices:
        """Each entry's part, from 0 to at most CROSS_FITS - 1. A sample's entries share one."""
        return np.asarray(self._units[self._places] % CROSS_FITS)


class HeldOut(NamedTuple):
    """What fits without them said of the entries, in the standardised units of `outputs`.

    Each fold learns its own transform, so that and the offset may have a row for each entry.
    """

    outputs: OutputMap
    forecast: Forecast
    observed: Floats
    fold_sizes: Indices


@recorded
@dataclass(frozen=True, eq=False)
class Scores:
    """One entry for each row that a fold scored, in the data's units."""

    tally: Tally
    log_densities: Floats
    predictions: Floats
    centres: Floats  # before any limit or smearing
    unconverged_share: float = 0.0
    held_out: HeldOut | None = None  # of fresh refits only
    slips: Bools | None = None  # the entries and outputs that several models found to be such

    @classmethod
    def of_folds(cls, tally: Tally, folds: Folds, outputs: OutputMap, result: Record) -> Scores:
        """From the core's result for fresh folds. `outputs` is the map of all rows."""
        sizes, own = np.diff(folds.scored.ends, prepend=0), outputs
        if outputs.transform.kind == "yeo-johnson":
            names = "power", "unit", "offset"
            power, unit, offset = (np.repeat(result[name], sizes, axis=0) for name in names)
            own = replace(outputs, transform=Transform("yeo-johnson", power, unit), offset=offset)
        factors = np.repeat(result["variance_factor"], sizes)[:, None, None]
        forecast = Forecast(result["mean"], result["function"], result["noise"], factors)
        held_out, centres = (
            HeldOut(own, forecast, result["observed"], sizes),
            own.unlimited(forecast.mean),
        )
        unconverged = float(result["unconverged"].mean())
        scores = cls(
            tally,
            result["log_densities"],
            own.to_data(forecast.mean),
            centres,
            unconverged,
            held_out,
        )
        if outputs.mean or not is_off_centre(
            tally.table, outputs, result["has_student_noise"].any()
        ):
            return scores
        return scores.smeared(outputs)

    @property
    def moments(self) -> HeldOut:
        assert self.held_out
        return self.held_out

    def with_mean(self, outputs: OutputMap, among: Bools | None = None) -> OutputMap:
        """`outputs`, with the map from centres to means that these entries show."""
        table, rows = self.tally.table, self.tally.entry_rows
        from mlpselect._validation.means import slips_of

        slips = slips_of(outputs, table.y[rows], self.centres) if self.slips is None else self.slips
        is_used = ~slips if among is None else ~slips & among[:, None]
        from mlpselect._validation.means import with_mean

        return with_mean(outputs, table, rows, self.centres, is_used)

    def smeared(self, outputs: OutputMap) -> Scores:
        """The same scores with means for predictions, each by a map learnt from other folds."""
        table, rows, means = self.tally.table, self.tally.entry_rows, 0 * self.centres
        y, parts = table.y[rows], self.tally.cross_fits
        if self.held_out:
            # The first fold that holds a sample decides, so that repeated folds agree.
            samples, sizes = table.sample_numbers[rows], self.held_out.fold_sizes
            _, firsts, places = np.unique(samples, return_index=True, return_inverse=True)
            parts = np.repeat(np.arange(len(sizes)), sizes)[firsts][places] % CROSS_FITS
        from mlpselect._validation.means import slips_of

        own = (
            replace(self, slips=slips_of(outputs, y, self.centres)) if self.slips is None else self
        )
        for part in np.unique(parts):
            means[parts == part] = own.with_mean(outputs, parts != part).mean_of(
                self.centres[parts == part]
            )
        return replace(self, predictions=means)

    @cached_property
    def pointwise(self) -> Floats:
        return self.tally.by_row(self.log_densities)

    @cached_property
    def u(self) -> float:
        return self.tally.mean(self.pointwise)

    @cached_property
    def u_se(self) -> float:
        return self.tally.standard_error(self.pointwise)

    @cached_property
    def errors(self) -> Floats:
        return self.predictions - self.tally.table.y[self.tally.entry_rows]

    @cached_property
    def squared_errors(self) -> Floats:
        """Rows x outputs, in units of each output's variance so that nothing overflows."""
        with np.errstate(over="ignore"):
            return self.tally.by_row((self.errors / self.tally.table.output_scale) ** 2)

    @cached_property
    def scaled_errors(self) -> Floats:
        """Observed less centre, in predictive deviations, after any transform.

        Needs fresh scores.
        """
        outputs, forecast, observed, _ = self.moments
        errors = observed - forecast.mean
        # With gaps all outputs are free, and a product would spread the NaN.
        errors = errors * outputs.scale if self.tally.table.n_gaps else errors @ outputs.matrix
        if outputs.rest is not None:
            errors = self.tally.table.y[self.tally.entry_rows] - self.centres
        deviations = outputs.deviations(forecast.covariance())
        return np.asarray(errors / np.where(self.tally.table.varies, deviations, np.inf))

    @cached_property
    def rmse(self) -> Floats:
        relative = np.sqrt(self.tally.means(self.squared_errors))
        return np.asarray(relative * self.tally.table.output_scale)

    @property
    def is_fresh(self) -> bool:
        return self.held_out is not None

    def merit(self, criterion: str) -> float:
        """The criterion's value, where higher is better.

        By "rmse" it is the mean of -log RMSE, so all outputs count alike.
        """
        return self.u if criterion == "u" else -float(np.log(self._mean_squares).mean()) / 2

    def lead_over(self, other: Scores, criterion: str = "u") -> tuple[float, float]:
        """The difference in merit, and its standard error from the row-by-row differences."""
        if criterion == "u":
            differences = self.pointwise - other.pointwise
        else:
            differences = (other._shares_of_error - self._shares_of_error).mean(axis=1)
        lead = self.merit(criterion) - other.merit(criterion)
        return lead, self.tally.standard_error(differences)

    def rmse_difference(self, other: Scores, j: int) -> tuple[float, float]:
        """The difference in one output's RMSE, and its standard error, to first order."""
        unit = self.tally.table.output_scale[j]
        first, second = (
            s.squared_errors[:, j] / (2 * s.rmse[j] / unit or 1) for s in (self, other)
        )
        return self.rmse[j] - other.rmse[j], unit * self.tally.standard_error(first - second, j)

    @cached_property
    def _mean_squares(self) -> Floats:
        squares = self.tally.means(self.squared_errors)[self.tally.table.varies]
        return np.asarray(np.clip(squares, 1e-300, 1e300))

    @property
    def _shares_of_error(self) -> Floats:
        """Each row's part in the log of each output's RMSE, to first order."""
        shares = self.squared_errors[:, self.tally.table.varies] / self._mean_squares / 2
        if not self.tally.table.n_gaps:
            return shares
        measured = self.tally.measured
        return np.where(measured, (shares - 0.5) / (self.tally.shares @ measured), 0)


class PathScores(Scores):
    """Scores of one step on a path along which each fold makes choices of its own."""

    def lead_over(self, other: Scores, criterion: str = "u") -> tuple[float, float]:
        """As for other scores, with the larger of the standard errors by row and by fold.

        A fold's rows share the luck of its choices, which would else pick among equal steps.
        """
        lead, by_row = super().lead_over(other, criterion)
        count = len(sizes := self.moments.fold_sizes)
        if criterion != "u" or count < 2 or not math.isfinite(by_row):
            return lead, by_row
        weights = self.tally.table.weights[self.tally.entry_rows]
        differences = self.log_densities - other.log_densities - lead
        sums = np.bincount(
            np.repeat(np.arange(count), sizes), differences * weights / weights.sum()
        )
        return lead, max(by_row, math.hypot(*sums) * math.sqrt(count / (count - 1)))


_LEAST_R2 = 0.05  # less takes under 3% off a constant's RMSE

_BY_CHANCE = 2.0  # further standard errors for a rank correlation, since it is a second try


def unpredicted_outputs(scores: Scores, standard_errors: float = 1.0) -> list[str]:
    """The names of the outputs that a constant predicts about as well.

    One outlier hides any gain in the squares, so a typical error that is halved counts too, and so
    do predictions that put the rows in order.
    """
    tally, table = scores.tally, scores.tally.table
    y = table.y[tally.rows]
    predicted = tally.by_row(scores.predictions)
    spreads, errors = np.abs(y - medians(y)), tally.by_row(np.abs(scores.errors))

    def is_gain(j: int, of_constant: Floats, of_model: Floats, least_share: float) -> bool:
        gain = of_constant[:, j] - of_model[:, j]
        return tally.mean(gain, j) > max(
            standard_errors * tally.standard_error(gain, j),
            least_share * tally.mean(of_constant[:, j], j),
        )

    def is_in_order(j: int) -> bool:
        own = tally.measured[:, j]
        units = min(own.sum(), tally.effective_units)
        least = max(_LEAST_R2, (standard_errors + _BY_CHANCE) ** 2 / units) ** 0.5
        return bool(least < 1 and rank_correlation(predicted[own, j], y[own, j]) > least)

    def is_halved(j: int) -> bool:
        return bool(medians(errors[:, [j]])[0] < medians(spreads[:, [j]])[0] / 2)

    def is_predicted(j: int) -> bool:
        return (
            is_gain(j, tally.squared_deviations, scores.squared_errors, _LEAST_R2)
            or is_in_order(j)
            or (is_halved(j) and is_gain(j, spreads, errors, 0))
        )

    return [
        name
        for j, name in enumerate(table.outputs.names)
        if table.varies[j] and not is_predicted(j)
    ]


def rank_correlation(first: Sequence[float] | Floats, second: Sequence[float] | Floats) -> float:
    """Spearman's, with ties sharing their ranks. NaN if either column does not vary."""
    a, b = centred_ranks(first), centred_ranks(second)
    spread = math.sqrt((a @ a) * (b @ b))
    return float(a @ b / spread) if spread else math.nan


def centred_ranks(values: Sequence[float] | Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places] - len(values) / 2)
