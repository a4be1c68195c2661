"""The uncertainty of a member's weights: inverse(A), with A = normal matrix + prior precisions."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._core.loader import native
from mlpselect._core.problem import Rows
from mlpselect._predictors.densities import cholesky, distance_and_log_determinant

if TYPE_CHECKING:
    from mlpselect._predictors.network import NetworkMember

_JACOBIAN_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class WeightCovariance:
    """F F', or, with more weights than observations, diag(prior_variances) - F F'."""

    factor: Floats
    prior_variances: Floats | None = None

    def of_outputs(self, member: NetworkMember, z: Floats) -> Floats:
        """J inverse(A) J' for each row."""
        step = max(1, _JACOBIAN_CELLS_AT_ONCE // (member.theta.size * len(member.covariance)))
        parts = [self._project(member.jacobian(z[i : i + step])) for i in range(0, len(z), step)]
        return np.concatenate(parts)

    def _project(self, jacobian: Floats) -> Floats:
        flat = jacobian.reshape(-1, jacobian.shape[2])
        moved = (flat @ self.factor).reshape(*jacobian.shape[:2], -1)
        covariances = np.einsum("kiq,kjq->kij", moved, moved)
        if self.prior_variances is None:
            return np.asarray(covariances)
        prior = np.einsum("kiq,kjq->kij", jacobian * self.prior_variances, jacobian)
        # The nudge keeps the difference positive through rounding.
        return np.asarray(prior * (1 + 1e-12 * np.eye(prior.shape[1])) - covariances)

    def draw(self, generator: np.random.Generator, count: int) -> Floats:
        """Deviations from the fitted weights, one a row."""
        if self.prior_variances is None:
            return generator.standard_normal((count, self.factor.shape[1])) @ self.factor.T
        # diag(v) - F F' = R (I - U s^2 U') R. The bracket's root is I - U (1 - sqrt(1 - s^2)) U'.
        roots = np.sqrt(self.prior_variances)
        basis, sizes, _ = np.linalg.svd(self.factor / roots[:, None], full_matrices=False)
        plain = generator.standard_normal((count, len(roots)))
        shrink = 1 - np.sqrt(np.maximum(1 - sizes**2, 0))
        return np.asarray((plain - (plain @ basis * shrink) @ basis.T) * roots)


def weight_covariance(member: NetworkMember, rows: Rows, noise_freedom: float) -> WeightCovariance:
    """`rows` are the standardised training rows."""
    rows = replace(rows, weights=rows.weights * trust_in_rows(member, rows, noise_freedom))
    if member.theta.size > 2 * rows.y.size and member.precisions.all():
        return _in_row_space(member, rows)
    matrix = native().normal_matrix(member.problem(rows), member.theta) + np.diag(member.precisions)
    # Without decay, redundant units make A singular: shift it as little as will do.
    for shift in (0, *10.0 ** np.arange(-16, 1, 2)):
        try:
            lower = np.linalg.cholesky(matrix + shift * matrix.max() * np.eye(len(matrix)))
            break
        except np.linalg.LinAlgError:
            continue
    return WeightCovariance(np.triu(np.linalg.inv(lower.T)))


def trust_in_rows(member: NetworkMember, rows: Rows, noise_freedom: float) -> Floats:
    """How much each row counts: under Student noise, less the further it lies from the fit."""
    if math.isinf(noise_freedom):
        return np.ones(len(rows.y))
    distance = distance_and_log_determinant(rows.y - member.outputs(rows.x), member.covariance)[0]
    return np.asarray((noise_freedom + rows.y.shape[1]) / (noise_freedom + distance))


def _in_row_space(member: NetworkMember, rows: Rows) -> WeightCovariance:
    roots = 1 / np.sqrt(member.precisions)
    whitened = np.linalg.inv(cholesky(member.covariance)) @ member.jacobian(rows.x)
    scaled = (whitened * np.sqrt(rows.weights)[:, None, None]).reshape(-1, len(roots)) * roots
    _, sizes, directions = np.linalg.svd(scaled, full_matrices=False)
    return WeightCovariance(roots[:, None] * directions.T * (sizes / np.hypot(1, sizes)), roots**2)
