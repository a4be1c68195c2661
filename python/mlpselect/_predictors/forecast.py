"""What a mixture says about some rows, in standardised units."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._predictors.gaps import log_student_of_measured
from mlpselect._predictors.law import Law

AVERAGING_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Forecast:
    law: Law
    shares: Floats  # members
    means: Floats  # members x rows x outputs
    noise: Floats  # members x outputs x outputs
    uncertainty: Floats | None  # members x rows x outputs x outputs: J inverse(A) J'
    # Members x rows x outputs x outputs, if the noise depends on the row. `noise` is then typical.
    varying_noise: Floats | None = None

    @classmethod
    def mix(cls, parts: Sequence[Forecast], shares: Sequence[float]) -> Forecast:
        """Of forecasts for the same rows, under one law."""
        varies = any(part.varying_noise is not None for part in parts)
        return cls(
            parts[0].law,
            np.concatenate([part.shares * s for part, s in zip(parts, shares, strict=True)]),
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.noise for part in parts]),
            np.concatenate([part._known_uncertainty() for part in parts]),
            np.concatenate([part.row_noise for part in parts]) if varies else None,
        )

    @property
    def typical_noise(self) -> Floats:
        return np.asarray(np.einsum("c,cij->ij", self.shares, self.noise))

    @property
    def row_noise(self) -> Floats:
        """The noise's scale matrices: members x rows x outputs x outputs."""
        return np.broadcast_to(self._noise, (*self.means.shape, self.means.shape[2]))

    @property
    def _noise(self) -> Floats:
        return self.noise[:, None] if self.varying_noise is None else self.varying_noise

    def mean(self) -> Floats:
        return average(self.means, self.shares, reach_of(self.law, self.shares, self.noise))

    def covariance(self, *, noise: bool = True) -> Floats:
        """Noise, the function's uncertainty and the members' disagreement: rows x d x d."""
        offsets = self.means - self.mean()
        each = noise * self.law.variance_factor * self._noise + self._known_uncertainty()
        each = each + offsets[..., :, None] * offsets[..., None, :]
        return np.asarray(np.einsum("c,ckij->kij", self.shares, each))

    def log_density(self, observed: Floats) -> Floats:
        scale = self.law.inflation * self._noise
        if self.law.adds_uncertainty:
            scale = scale + self._known_uncertainty()
        gaps = np.isnan(observed)
        each = log_student_of_measured(observed - self.means, scale, self.law.freedom, gaps)
        if len(each) == 1:
            return np.asarray(each[0])
        with np.errstate(divide="ignore"):
            return np.asarray(np.logaddexp.reduce(each + np.log(self.shares)[:, None], axis=0))

    def _known_uncertainty(self) -> Floats:
        assert self.uncertainty is not None
        return self.uncertainty


def reach_of(law: Law, shares: Floats, noise: Floats) -> Floats | None:
    """For each output; None where the average is the plain weighted mean."""
    if math.isinf(law.reach) or len(shares) == 1:
        return None
    return np.asarray(law.reach * np.sqrt(np.einsum("c,cii->i", shares, noise)))


def average(values: Floats, shares: Floats, reach: Floats | None) -> Floats:
    """The pseudo-Huber average over the first axis.

    It is the weighted mean while the members agree to within `reach`, and tends to their median
    as they part, so one wild network cannot drag it away.
    """
    mean = np.einsum("c,ckd->kd", shares, values)
    if reach is not None:
        for _ in range(AVERAGING_ROUNDS):
            pull = shares[:, None, None] / np.hypot(1, (values - mean) / reach)
            mean = (pull * values).sum(axis=0) / pull.sum(axis=0)
    return np.asarray(mean)
