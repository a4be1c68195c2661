"""How loosely the training rows fix a network's outputs at some inputs, in noise deviations."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._predictors.densities import cholesky
from mlpselect._predictors.laplace import WeightCovariance
from mlpselect._predictors.member import Member
from mlpselect._predictors.network import NetworkMember

# A few draws stand in for the weights' covariance, which is too large to export.
_PROBES = 16
# The limit allows for the error of so few draws, and is never below the noise itself.
_MARGIN = 1.5
_LEAST_LIMIT = 1.5
_MOST_OWN_WEIGHT = 0.99


@dataclass(frozen=True, eq=False)
class Leverage:
    """The root of trace(inverse(noise) J P P' J') / outputs, with J the derivatives by weights."""

    member: NetworkMember
    probes: Floats  # P: weights x probes
    limit: float

    def ratio(self, z: Floats) -> Floats:
        spread = _whitened(WeightCovariance(self.probes), self.member, z)
        return np.asarray(np.sqrt(np.einsum("kii->k", spread) / spread.shape[1]) / self.limit)


def whitening(member: NetworkMember) -> Floats:
    """errors @ whitening has unit covariance."""
    return np.asarray(np.linalg.inv(cholesky(member.covariance)).T, dtype=float)


def _whitened(covariance: WeightCovariance, member: NetworkMember, z: Floats) -> Floats:
    matrix = whitening(member)
    return np.asarray(matrix.T @ covariance.of_outputs(member, z) @ matrix)


def fit_leverage(member: Member, z: Floats) -> Leverage | None:
    """`z` are standardised training rows. Only a network has one."""
    if not isinstance(member, NetworkMember):
        return None
    covariance = member.posterior
    probes = covariance.factor
    if covariance.prior_variances is not None or probes.shape[1] > _PROBES:
        probes = covariance.draw(np.random.default_rng(0), _PROBES).T / math.sqrt(_PROBES)
    # A row of leverage h would have h / (1 - h) if it were left out.
    own = np.clip(np.linalg.eigvalsh(_whitened(covariance, member, z)), 0, _MOST_OWN_WEIGHT)
    held_out = np.sqrt((own / (1 - own)).mean(axis=1))
    limit = _MARGIN * float(np.quantile(held_out, 0.99, method="lower"))
    return Leverage(member, probes, max(limit, _LEAST_LIMIT))
