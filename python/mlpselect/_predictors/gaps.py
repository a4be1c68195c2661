"""Densities, distances and covariances of errors of which some were not measured."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._predictors.densities import (
    distance_and_log_determinant,
    log_student,
    log_student_at,
)

_EM_ROUNDS = 20
_MOST_CELLS = 200_000  # of all rows' covariances; further rows are not used
_LEAST_VARIANCE = 1e-30


def without_gaps(errors: Floats, scale: Floats, gaps: Bools) -> tuple[Floats, Floats]:
    """With the distance and the determinant of the measured outputs alone. `gaps` is rows x d."""
    if not gaps.any():
        return errors, scale
    unknown = gaps[:, :, None] | gaps[:, None, :]
    return np.where(gaps, 0, errors), np.where(unknown, np.eye(gaps.shape[1]), scale)


def distance_as_if_complete(errors: Floats, scale: Floats, gaps: Bools) -> Floats:
    """The squared distance. A row with gaps gets one that is as rare among complete rows.

    Its cube root is nearly Gaussian (Wilson and Hilferty, 1931).
    """
    distance = distance_and_log_determinant(*without_gaps(errors, scale, gaps))[0]
    d, own = gaps.shape[1], (~gaps).sum(axis=1)
    deviation = (np.cbrt(distance / own) - 1 + 2 / (9 * own)) * np.sqrt(own / d)
    return np.where(own < d, d * np.maximum(1 - 2 / (9 * d) + deviation, 0) ** 3, distance)


def log_student_of_measured(errors: Floats, scale: Floats, freedom: float, gaps: Bools) -> Floats:
    """The marginal density of the outputs that each row has."""
    if not gaps.any():
        return log_student(errors, scale, freedom)
    distance, log_determinant = distance_and_log_determinant(*without_gaps(errors, scale, gaps))
    counts, densities = (~gaps).sum(axis=1), np.empty(distance.shape)
    for d in np.unique(counts):
        own = counts == d
        densities[..., own] = log_student_at(
            distance[..., own], log_determinant[..., own], d, freedom
        )
    return densities


def scatter_across_gaps(errors: Floats) -> Floats:
    """The mean of e e' with NaN in the gaps of e, by EM."""
    d = errors.shape[1]
    sizes = np.sqrt(
        np.nansum(errors**2, axis=0) / np.maximum((~np.isnan(errors)).sum(axis=0), 1)
        + _LEAST_VARIANCE
    )
    errors = errors[:: 1 + len(errors) // max(_MOST_CELLS // d**2, 10 * d)] / sizes
    gaps, scatter = np.isnan(errors), np.eye(d)
    for _ in range(_EM_ROUNDS):
        known, own = without_gaps(errors, scatter[None], gaps)
        slopes = np.linalg.solve(own, ~gaps[:, :, None] * scatter)
        filled = np.einsum("ki,kij->kj", known, slopes)
        doubts = (scatter - scatter @ slopes).sum(axis=0)
        # One more row, of unrelated errors, keeps it from fitting a few complete rows perfectly.
        scatter = (filled.T @ filled + (doubts + doubts.T) / 2 + np.eye(d)) / (len(errors) + 1)
    return np.asarray(scatter * np.outer(sizes, sizes))
