"""The uncertainty of a member's weights: inverse(A), with A = normal matrix + prior precisions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._core.loader import native
from mlpselect._core.problem import Rows

if TYPE_CHECKING:
    from mlpselect._predictors.network import NetworkMember

# One call of the core holds little memory, and soon returns to answer Ctrl-C.
_PRODUCTS_AT_ONCE = 10**9
_MOST_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False)
class WeightCovariance:
    """F F', or, with more weights than observations, diag(prior_variances) - F F'."""

    factor: Floats
    prior_variances: Floats | None = None

    @cached_property
    def for_the_core(self) -> WeightCovariance:
        """The core reads this order in place. `factor` keeps its own, which a file records."""
        return replace(self, factor=np.asfortranarray(self.factor))

    def of_outputs(self, member: NetworkMember, z: Floats) -> Floats:
        """J inverse(A) J' for each row."""
        d = len(member.covariance)
        prior = np.empty(0) if self.prior_variances is None else self.prior_variances
        step = min(1 + _PRODUCTS_AT_ONCE // (d * self.factor.size), _MOST_ROWS_AT_ONCE)
        parts = [
            native().output_covariances(
                member.problem_at(z[i : i + step]), member.theta, self.for_the_core.factor, prior
            )
            for i in range(0, len(z), step)
        ]
        return np.concatenate([part.T for part in parts]).reshape(-1, d, d)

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
    problem = replace(member.problem(rows), noise_freedom=noise_freedom)
    factor, prior = native().weight_covariance(problem, member.theta, member.precisions)
    return WeightCovariance(factor, prior if prior.size else None)
