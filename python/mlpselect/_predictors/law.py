"""The law that each member of a mixture predicts with."""

from __future__ import annotations

from dataclasses import dataclass

# Tails heavy enough to ignore gross outliers, with a variance that is still finite.
STUDENT_FREEDOM = 4.0


@dataclass(frozen=True)
class Law:
    """A Student t (Gaussian if `freedom` is infinite) around the member's outputs.

    Its scale matrix is `inflation` times the noise's, and may add the function's uncertainty.
    """

    noise_freedom: float
    freedom: float
    inflation: float
    adds_uncertainty: bool
    # In noise deviations: how far from the others a member can be and still pull the mean in full.
    reach: float

    @property
    def variance_factor(self) -> float:
        """The noise's covariance over its scale matrix."""
        return 1 / (1 - 2 / self.noise_freedom)
