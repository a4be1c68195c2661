"""The noise's covariance between outputs, from errors that may be fewer than the outputs."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._predictors.gaps import scatter_across_gaps

# As in the core: added to every noise variance, in standardised units.
NOISE_FLOOR = 1e-10
# How many rows' worth of belief that the outputs' errors are unrelated.
_PRIOR_ROWS = np.geomspace(1e-6, 1e4, 47)


def noise_correlation(scatter: Floats, freedom: float) -> Floats:
    """That of `scatter`, a sum of `freedom` squared errors, shrunk towards none.

    The prior is inverse Wishart with scale a I and a + d - 1 degrees of freedom, and a has the
    highest evidence.
    """
    from scipy.special import gammaln

    d, a = len(scatter), _PRIOR_ROWS[:, None]
    scatter = scatter + freedom * NOISE_FLOOR * np.eye(d)
    sizes = np.sqrt(np.diagonal(scatter))
    scatter = freedom * scatter / np.outer(sizes, sizes)
    spectrum, prior = np.maximum(np.linalg.eigvalsh(scatter), 0), a + d - 1
    halves = (prior - np.arange(d)) / 2
    log_evidence = (
        gammaln(halves + freedom / 2)
        - gammaln(halves)
        + prior / 2 * np.log(a)
        - (prior + freedom) / 2 * np.log(a + spectrum)
    ).sum(axis=1)
    best = _PRIOR_ROWS[log_evidence.argmax()]
    return np.asarray((scatter + best * np.eye(d)) / (freedom + best))


def correlation_across_gaps(errors: Floats) -> Floats:
    """As `noise_correlation`, from errors with NaN in their gaps."""
    is_measured = ~np.isnan(errors)
    pairs = is_measured.T.astype(float) @ is_measured
    shared_rows = pairs[~np.eye(len(pairs), dtype=bool)].mean()
    return noise_correlation(max(shared_rows, 1) * scatter_across_gaps(errors), max(shared_rows, 1))


def held_out_noise(errors: Floats, row_weights: Floats, freedom: float) -> Floats:
    """About zero, not about their mean: a bias is an error too."""
    mean_square = (errors.T * row_weights) @ errors / row_weights.sum()
    sizes = np.sqrt(np.diagonal(mean_square) + NOISE_FLOOR)
    return np.asarray(noise_correlation(freedom * mean_square, freedom) * np.outer(sizes, sizes))


def equal_samples(samples: Indices, row_weights: Floats) -> float:
    """How many rows or groups of equal weight these are worth."""
    totals = np.bincount(samples, row_weights)
    return float(totals.sum() ** 2 / (totals @ totals))
