"""The probability that a new run meets every limit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from mlpselect._arrays import Floats
from mlpselect._decide.goals import Goal
from mlpselect._decide.space import sobol_points
from mlpselect._model.calibration import Calibration
from mlpselect._model.trained import Trained
from mlpselect._model.uncertainty import region

_FAR = 1e3  # in deviations: as good as infinite, with a finite logarithm
_POINTS = 128  # of the integral over several outputs, which they get right to about 0.001
_JITTER = 1e-8  # outputs that add up to a total have a singular correlation


class Chance:
    """Each output has the tails of its calibrated intervals, and a Gaussian copula joins them."""

    def __init__(self, trained: Trained, goals: Sequence[Goal]) -> None:
        self._trained, self._columns = trained, [goal.column for goal in goals]
        self._ends = _transformed_ends(trained, goals)
        count = _POINTS if len(goals) > 1 else 1
        self._uniform = sobol_points(count, len(goals), np.random.default_rng(0)).clip(1e-9)

    def log_probability(self, x: Floats) -> Floats:
        spread, own = region(self._trained, x, 0.5), self._columns
        calibration, covariance = (
            self._trained.calibration.get(),
            spread.covariance[:, own][..., own],
        )
        sizes = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        # Not the region's centre, which stops at a limit: far past one, a run is sure to be on it.
        predictor = self._trained.predictor
        centre = predictor.outputs.to_transformed(predictor.centre(x))
        multiples = (self._ends[:, None] - centre[:, own]) / sizes
        multiples = multiples.clip(-_FAR, _FAR) * calibration.coverage.widening[own]
        low, high = np.stack(
            [_as_normal(calibration, j, multiples[..., k]) for k, j in enumerate(own)], axis=2
        )
        correlation = covariance / sizes[:, :, None] / sizes[:, None]
        return log_box(low, high, correlation, self._uniform)


def log_box(low: Floats, high: Floats, correlation: Floats, uniform: Floats) -> Floats:
    """For each row, of standard normal values between its ends, by Genz's method (1992)."""
    root = np.linalg.cholesky(correlation + _JITTER * np.eye(low.shape[1]))
    drawn = np.zeros((len(low), *uniform.shape))
    total = np.zeros(drawn.shape[:2])
    for k in range(low.shape[1]):
        shift = (drawn @ root[:, k, :, None])[..., 0]
        a, b = ((end[:, [k]] - shift) / root[:, [k], k] for end in (low, high))
        mass, sign = log_between(a, b), np.where(a + b > 0, -1, 1)
        below = log_ndtr(np.minimum(sign * a, sign * b))
        share = np.logaddexp(below, mass + np.log(uniform[:, k]))
        drawn[..., k] = sign * ndtri_exp(np.minimum(share, -1e-16))
        total += mass
    return np.asarray(np.logaddexp.reduce(total, axis=1) - math.log(len(uniform)))


def log_between(low: Floats, high: Floats) -> Floats:
    """Of a standard normal value. It is worked out in the lower tail, which keeps its digits."""
    low, high = low.clip(-_FAR, _FAR), high.clip(-_FAR, _FAR)
    near, far = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
    return np.asarray(near + np.log(-np.expm1(np.minimum(far - near, -1e-300))))


def _as_normal(calibration: Calibration, output: int, multiples: Floats) -> Floats:
    """The inverse of `Calibration.multiples`, as normal scores."""
    levels, table, size = calibration.levels, calibration.marginal[:, output], abs(multiples)
    inside = np.log1p(-np.interp(size, [0, *table], [0, *levels]))
    beyond = np.where(size > table[-1], math.log1p(-levels[-1]) * size / table[-1], inside)
    return np.asarray(-np.sign(multiples) * ndtri_exp(beyond - math.log(2)))


def _transformed_ends(trained: Trained, goals: Sequence[Goal]) -> Floats:
    """A row of lows and one of highs. A limit that the output cannot pass anyway is infinite."""
    outputs, columns = trained.predictor.outputs, [goal.column for goal in goals]
    ends = np.ones((2, len(trained.outputs.names)))
    ends[:, columns] = np.transpose([(goal.low, goal.high) for goal in goals])
    if outputs.limits is not None:
        ends[0, ends[0] <= outputs.limits[0]] = -np.inf
        ends[1, ends[1] >= outputs.limits[1]] = np.inf
    if outputs.transform.kind == "log":
        ends[ends <= 0] = -np.inf
    is_finite = np.isfinite(ends)
    moved = outputs.transform.forward(np.where(is_finite, ends, 1))
    return np.asarray(np.where(is_finite, moved, ends)[:, columns])
