"""Multivariate Student and Gaussian densities, over any leading axes."""

from __future__ import annotations

import math

import numpy as np

from mlpselect._arrays import Floats


def distance_and_log_determinant(errors: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """e' inverse(scale) e and log det scale, for errors (..., d) and scales (..., d, d)."""
    lower = cholesky(scale)
    if errors.shape[-1] == 1:
        with np.errstate(over="ignore"):
            return (errors[..., 0] / lower[..., 0, 0]) ** 2, 2 * np.log(lower[..., 0, 0])
    whitened = np.empty(np.broadcast_shapes(errors.shape, lower.shape[:-1]))
    for j in range(errors.shape[-1]):
        known = (lower[..., j, :j] * whitened[..., :j]).sum(axis=-1)
        whitened[..., j] = (errors[..., j] - known) / lower[..., j, j]
    diagonal = np.diagonal(lower, axis1=-2, axis2=-1)
    with np.errstate(over="ignore"):
        return (whitened**2).sum(axis=-1), 2 * np.log(diagonal).sum(axis=-1)


def cholesky(scale: Floats) -> Floats:
    """Far outside the data a covariance is singular to rounding; a relative nudge cures that."""
    if scale.shape[-1] == 1 and (scale > 0).all():
        return np.sqrt(scale * (1 + 1e-13))
    return np.asarray(np.linalg.cholesky(scale * (1 + 1e-13 * np.eye(scale.shape[-1]))))


def log_student(errors: Floats, scale: Floats, freedom: float | Floats) -> Floats:
    return log_student_at(*distance_and_log_determinant(errors, scale), errors.shape[-1], freedom)


def log_student_at(
    distance: Floats, log_determinant: Floats, d: int, freedom: float | Floats
) -> Floats:
    def log_peak(nu: float) -> float:
        return math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) - d / 2 * math.log(nu * math.pi)

    constant: float | Floats
    if isinstance(freedom, np.ndarray):
        distinct, places = np.unique(freedom, return_inverse=True)
        constant = np.array([*map(log_peak, distinct)])[places].reshape(freedom.shape)
    elif math.isinf(freedom):
        return np.asarray(-(d * math.log(2 * math.pi) + log_determinant + distance) / 2)
    else:
        constant = log_peak(freedom)
    return np.asarray(
        constant - log_determinant / 2 - (freedom + d) / 2 * np.log1p(distance / freedom)
    )
