"""The error bars after a transfer: the original's, and what held-out transfer samples add."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from mlpselect._arrays import Floats, frozen
from mlpselect._model.calibration import LEVEL, Calibration, Coverage
from mlpselect._model.expected_error import ExpectedError

_LEVELS = np.r_[np.arange(1, 100) / 100, 0.995, 0.999]
_LEAST_VARIANCE = 1e-24  # standardised: it keeps a covariance positive definite


def added_covariance(variances: Floats, errors: Floats) -> Floats:
    """With the errors' correlations, shrunk since the samples are few."""
    errors = np.nan_to_num(errors)
    unit = errors / np.maximum(np.linalg.norm(errors, axis=0), np.finfo(float).tiny)
    correlation = unit.T @ unit * len(errors) / sum(errors.shape)
    np.fill_diagonal(correlation, 1)
    sizes = np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    return np.asarray(correlation * np.outer(sizes, sizes))


def new_calibration(
    old: Calibration, added: Floats, samples: Floats, sizes: Floats, expected: ExpectedError | None
) -> Calibration:
    """`added` is each output's share of variance that the transfer adds, known from `samples`.

    `sizes` are the held-out samples' errors in their own deviations, with NaN for a gap.
    """
    from scipy.special import fdtri, stdtrit

    freedom, count = np.maximum(samples - 1, 1), len(added)
    before = np.array([old.multiples(level) for level in _LEVELS]) / old.coverage.widening
    student = stdtrit(freedom, (1 + _LEVELS[:, None]) / 2)
    marginal = np.sqrt((1 - added) * before**2 + added * student**2)
    gaussian = NormalDist().inv_cdf((1 + LEVEL) / 2)
    widening = marginal[np.searchsorted(_LEVELS, LEVEL)] / gaussian
    radii, share = np.array([old.radius(level) for level in _LEVELS]), added.mean()
    hotelling = count * fdtri(count, freedom.min(), _LEVELS) / (widening**2).mean()
    known = np.maximum((~np.isnan(sizes)).sum(axis=0), 1)
    calibrated, plain = (frozen((sizes <= gaussian * k).sum(axis=0) / known) for k in (widening, 1))
    joint = np.sqrt((1 - share) * radii**2 + share * hotelling)
    return Calibration(
        _LEVELS,
        marginal,
        joint,
        Coverage(calibrated, plain, frozen(widening)),
        expected,
        None,
        old.unpredicted,
    )
