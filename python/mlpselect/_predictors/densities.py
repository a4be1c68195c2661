"""Multivariate Student and Gaussian densities, over any leading axes."""

from __future__ import annotations

import math

import numpy as np

from mlpselect._arrays import Floats


def distance_and_log_determinant(errors: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """e' inverse(scale) e and log det scale, for errors (..., d) and scales (..., d, d)."""
    lower = cholesky(scale)
    whitened = np.empty(np.broadcast_shapes(errors.shape, lower.shape[:-1]))
    for j in range(errors.shape[-1]):
        known = (lower[..., j, :j] * whitened[..., :j]).sum(axis=-1)
        whitened[..., j] = (errors[..., j] - known) / lower[..., j, j]
    diagonal = np.diagonal(lower, axis1=-2, axis2=-1)
    with np.errstate(over="ignore"):
        return (whitened**2).sum(axis=-1), 2 * np.log(diagonal).sum(axis=-1)


def cholesky(scale: Floats) -> Floats:
    """Far outside the data a covariance is singular to rounding; a relative nudge cures that."""
    return np.asarray(np.linalg.cholesky(scale * (1 + 1e-13 * np.eye(scale.shape[-1]))))


def log_student(errors: Floats, scale: Floats, freedom: float | Floats) -> Floats:
    return log_student_at(*distance_and_log_determinant(errors, scale), errors.shape[-1], freedom)


def log_student_at(
    distance: Floats, log_determinant: Floats, d: int, freedom: float | Floats
) -> Floats:
    if np.isinf(freedom).all():
        return np.asarray(-(d * math.log(2 * math.pi) + log_determinant + distance) / 2)
    distinct, places = np.unique(freedom, return_inverse=True)
    constants = np.array(
        [
            math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) - d / 2 * math.log(nu * math.pi)
            for nu in distinct
        ]
    )
    constant = constants[places].reshape(np.shape(freedom))
    return np.asarray(
        constant - log_determinant / 2 - (freedom + d) / 2 * np.log1p(distance / freedom)
    )
