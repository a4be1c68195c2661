"""How many predictive deviations an interval needs, and the error to expect, from fresh folds."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from mlpselect._arrays import Floats, Indices, frozen
from mlpselect._models.predictor import distance_as_if_complete
from mlpselect._pickles import recorded
from mlpselect._table.scaling import mean_where_measured, measured_only, root_mean_squares
from mlpselect._validation.scores import Scores, unpredicted_outputs

GAUSSIAN_KURTOSIS = 3.0


@dataclass(frozen=True, eq=False)
class ExpectedError:
    """Of held-out errors in the data's units. Each array has an entry for each output."""

    rmse: Floats
    kurtosis: Floats
    samples: Floats

    @classmethod
    def of_scores(cls, fresh: Scores) -> ExpectedError:
        tally = fresh.tally
        weights = tally.table.weights[tally.entry_rows]
        return cls.of(fresh.errors, weights, tally.effective_units * tally.measured.mean(axis=0))

    @classmethod
    def of(cls, errors: Floats, weights: Floats | None, samples: Floats) -> ExpectedError:
        """`errors` has NaN for a gap."""
        rmse = np.nan_to_num(root_mean_squares(errors, errors, weights))
        fourths = (errors / np.where(rmse > 0, rmse, 1)) ** 4
        kurtosis = np.fmax(mean_where_measured(fourths, errors, weights), GAUSSIAN_KURTOSIS)
        return cls(rmse, kurtosis, np.maximum(samples, 1.0))


LEVEL = 0.95
_GAUSSIAN_MULTIPLE = NormalDist().inv_cdf((1 + LEVEL) / 2)
_MOST_LEVELS = 500
# The folds' fits can be far less sure than the fit to all rows, which must not be narrowed for it.
_LEAST_WIDENING = 0.9
# Errors that are all exactly zero must not give a covariance of zero.
_LEAST_MULTIPLE = 1e-6
_LOPSIDED = 2.0  # in standard errors


@recorded
@dataclass(frozen=True, eq=False)
class Coverage:
    """How the 95% intervals did on held-out rows. Each array has one entry for each output.

    Attributes
    ----------
    calibrated : ndarray
        The share of rows inside intervals that were calibrated on the other rows.
    uncalibrated : ndarray
        The share inside the intervals that noise and weight uncertainty alone would give.
    widening : ndarray
        The factor by which calibration widens those.
    """

    calibrated: Floats
    uncalibrated: Floats
    widening: Floats


@dataclass(frozen=True, eq=False)
class Calibration:
    levels: Floats  # rising
    marginal: Floats  # levels x outputs: |error| / deviation that holds each level
    joint: Floats  # the same for the Mahalanobis distance, under the widened covariance
    coverage: Coverage
    expected: ExpectedError | None = None  # the first release kept none

    # Levels x outputs: quantiles of error / deviation. NaN where those are symmetric about 0.
    signed: Floats | None = None
    unpredicted: tuple[str, ...] = ()  # the outputs that a constant predicts about as well

    def multiples(self, level: float) -> Floats:
        return _at_level(level, self.levels, self.marginal)

    def quantiles(self, q: float) -> Floats:
        """For each output: the deviations from the centre below which a share q of rows lie."""
        symmetric = self._symmetric(q)
        if self.signed is None:
            return symmetric
        # Beyond the errors seen, a tail runs on as the symmetric one does.
        beyond = symmetric - self._symmetric(float(np.clip(q, self.levels[0], self.levels[-1])))
        own = np.array([np.interp(q, self.levels, column) for column in self.signed.T]) + beyond
        return np.where(np.isnan(own), symmetric, own)

    def _symmetric(self, q: float) -> Floats:
        return math.copysign(1, q - 0.5) * self.multiples(min(abs(2 * q - 1), 1 - 1e-16))

    def radius(self, level: float) -> float:
        return float(_at_level(level, self.levels, self.joint[:, None])[0])


def calibrate(fresh: Scores, usual: Scores | None = None) -> Calibration:
    """`usual` are the scores of shuffled folds, if `fresh` are of others."""
    table, rows = fresh.tally.table, fresh.tally.entry_rows
    outputs, forecast, observed, _ = fresh.moments
    centres, size = forecast.mean, _sizes(fresh)
    if table.limits is not None and outputs.rest is None:
        centres = outputs(outputs.to_data(centres))  # a region's centre keeps to the limits
    tally, worth = fresh.tally, 1.0
    if table.groups is not None:
        worth = _worth_of_a_row(tally.by_row(size), table.groups[tally.rows])
    levels, marginal = _floored_quantiles(size, rows, table.weights, worth=worth)
    widening = _at_level(LEVEL, levels, marginal) / _GAUSSIAN_MULTIPLE
    y, free = table.y[rows], table.free_outputs
    errors = (observed - centres) / (widening[free] if outputs.rest is None else 1)
    distance = distance_as_if_complete(errors, forecast.covariance())
    coverage = Coverage(
        frozen(_cross_coverage(size, fresh)),
        frozen(mean_where_measured(size <= _GAUSSIAN_MULTIPLE, y, table.weights[rows])),
        frozen(widening),
    )
    # A region is no narrower than one output's interval.
    _, joint = _floored_quantiles(np.sqrt(distance)[:, None], rows, table.weights, 1, worth)
    expected, signed = ExpectedError.of_scores(fresh), _signed_quantiles(fresh, levels)
    unpredicted = tuple(unpredicted_outputs(usual or fresh))
    return Calibration(levels, marginal, joint[:, 0], coverage, expected, signed, unpredicted)


def calibrated_coverage(fresh: Scores) -> Floats:
    """`Coverage.calibrated`, without the rest of a calibration."""
    return _cross_coverage(_sizes(fresh), fresh)


def _sizes(fresh: Scores) -> Floats:
    """|error| / deviation. A value on a limit is inside every interval centred beyond it."""
    table, sizes = fresh.tally.table, np.abs(fresh.scaled_errors)
    if table.limits is None:
        return sizes
    is_met = np.clip(fresh.centres, *table.limits) == table.y[fresh.tally.entry_rows]
    return np.where(is_met, 0, sizes)


def _signed_quantiles(fresh: Scores, levels: Floats) -> Floats | None:
    """Of the outputs whose errors Wilcoxon's test finds lopsided. None if there are none."""
    tally, found = fresh.tally, np.full((len(levels), fresh.scaled_errors.shape[1]), np.nan)
    for j, column in enumerate(fresh.scaled_errors.T):
        errors, rows = measured_only(column, tally.entry_rows)
        ranks = np.sign(errors) * np.abs(errors).argsort().argsort() * tally.table.weights[rows]
        by_sample = np.bincount(tally.table.sample_numbers[rows], ranks)
        if abs(by_sample.sum()) > _LOPSIDED * np.linalg.norm(by_sample):
            order = np.argsort(errors)
            weights = tally.table.weights[rows[order]]
            middles = (np.cumsum(weights) - weights / 2) / weights.sum()
            found[:, j] = np.interp(levels, middles, errors[order])
    return None if np.isnan(found).all() else found


def _worth_of_a_row(sizes: Floats, samples: Indices) -> float:
    """One over Kish's design effect: the repeats of a sample err alike, and so tell less."""
    is_large = sizes > np.nanmedian(sizes, axis=0)
    offsets = np.where(np.isnan(sizes), 0, is_large - 0.5)
    by_sample = sum(float((np.bincount(samples, each) ** 2).sum()) for each in offsets.T)
    return min(float((offsets**2).sum()) / max(by_sample, 0.25), 1.0)


def widening_of(sizes: Floats, rows: Indices, row_weights: Floats) -> Floats:
    """What calibration on these errors would widen 95% intervals by."""
    return _at_level(LEVEL, *_floored_quantiles(sizes, rows, row_weights)) / _GAUSSIAN_MULTIPLE


def _floored_quantiles(
    sizes: Floats,
    rows: Indices,
    row_weights: Floats,
    least_widening: float = _LEAST_WIDENING,
    worth: float = 1.0,
) -> tuple[Floats, Floats]:
    levels, quantiles = _quantiles(sizes, rows, row_weights, worth)
    widening = _at_level(LEVEL, levels, quantiles) / _GAUSSIAN_MULTIPLE
    return levels, quantiles * np.maximum(least_widening / widening, 1)


def _quantiles(
    sizes: Floats, rows: Indices, row_weights: Floats, worth: float = 1.0
) -> tuple[Floats, Floats]:
    """A new error is below the r-th smallest of n held-out ones with probability r / (n + 1).

    Errors count by their rows' weights, and n is the number of equal rows that those are worth.
    """
    each = row_weights[np.unique(rows)]
    n_rows = max(round(worth * each.sum() ** 2 / (each @ each)), 1)
    ranks = np.linspace(1, n_rows, min(n_rows, _MOST_LEVELS))
    levels, columns = ranks / (n_rows + 1), []
    for column in sizes.T:
        if np.isnan(column).any():
            columns.append(_across_gaps(levels, column, rows, row_weights))
            continue
        order = np.argsort(column)
        weights = row_weights[rows[order]]
        # Repeated folds give each row several errors: take the middle of the rank's share of them.
        middles = (np.cumsum(weights) - weights / 2) / weights.sum()
        columns.append(np.interp((ranks - 0.5) / n_rows, middles, column[order]))
    return levels, np.maximum(np.column_stack(columns), _LEAST_MULTIPLE)


def _across_gaps(levels: Floats, sizes: Floats, rows: Indices, row_weights: Floats) -> Floats:
    """One output's quantiles from its own rows. Without any, they are a Gaussian's."""
    sizes, rows = measured_only(sizes, rows)
    if not len(sizes):
        return np.array([NormalDist().inv_cdf((1 + level) / 2) for level in levels])
    own = _quantiles(sizes[:, None], rows, row_weights)
    return np.concatenate([_at_level(level, *own) for level in levels])


def _at_level(level: float, levels: Floats, quantiles: Floats) -> Floats:
    if level > levels[-1]:  # past the largest error seen, assume an exponential tail
        return np.asarray(quantiles[-1] * math.log1p(-level) / math.log1p(-levels[-1]))
    return np.array(
        [np.interp(level, np.append(0, levels), np.append(0, column)) for column in quantiles.T]
    )


def _cross_coverage(size: Floats, fresh: Scores) -> Floats:
    table, rows = fresh.tally.table, fresh.tally.entry_rows
    inside, parts = np.empty(size.shape, dtype=bool), fresh.tally.cross_fits
    for part in range(parts.max() + 1):
        own = parts == part
        others = _floored_quantiles(size[~own], rows[~own], table.weights)
        inside[own] = size[own] <= _at_level(LEVEL, *others)
    return mean_where_measured(inside, table.y[rows], table.weights[rows])
