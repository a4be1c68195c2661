"""The applicability domain: where the training rows lie, as distances with a limit of 1."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._predictors.densities import cholesky
from mlpselect._predictors.laplace import WeightCovariance
from mlpselect._predictors.member import Member
from mlpselect._predictors.network import NetworkMember
from mlpselect._recorded import recorded
from mlpselect._table.maps import apply_steps

if TYPE_CHECKING:
    from mlpselect._fitted.made_up import Extent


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


PARTS = ("t2", "q", "neighbour", "relation", "constant", "leverage")
FACTORS = 7  # of a term
# In deviations. It keeps the square of every term finite.
FARTHEST = 1e18
DECIMALS = 11  # of a basis: far below the least limit of Q, and a third shorter in a C file
_ROWS_AT_ONCE = 2_000


@recorded
@dataclass(frozen=True, eq=False)
class DistanceParts:
    """Why rows lie where they do. Each array has one entry for each row.

    Attributes
    ----------
    ratios : dict of str to ndarray
        The distances ``"t2"``, ``"q"``, ``"neighbour"``, ``"relation"``, ``"constant"`` and
        ``"leverage"``, each as a multiple of its limit. `Model.distance` is the largest.
        The leverage is 0 unless the model is a network.
    t2, q : ndarray
        Hotelling's T² and the Q residual, as sums of squares.
    t2_limit, q_limit : float
    """

    ratios: dict[str, Floats]
    t2: Floats
    q: Floats
    t2_limit: float
    q_limit: float


@dataclass(frozen=True, eq=False)
class Domain:
    """With u = (steps(x[:, columns]) - centre) / scale, the scores are u @ basis / deviations."""

    columns: Indices
    steps: tuple[str, ...]
    centre: Floats
    scale: Floats
    q_unit: float  # turns a length of u into the units that Q is reported in
    basis: Floats  # columns x components, orthonormal
    deviations: Floats
    landmarks: Floats  # scores, spread over those of the training rows
    terms: Indices  # terms x FACTORS: each is a product of entries of (1, u)
    relations: Floats  # terms x relations: mixes of terms that hardly vary in training
    constant_columns: Indices
    constants: Floats
    tolerances: Floats
    limits: Floats  # of the first four PARTS
    leverage: Leverage | None  # of the leading member, if it is a network
    holes: Floats | None = None  # in single columns of u: the column, the middle, half the width
    extent: Extent | None = None  # the first release kept none
    holds_rows: bool = True  # before 0.2.0, the landmarks and the extent's rows were real ones

    def ratios(self, x: Floats) -> Floats:
        """Rows by PARTS."""
        blocks = range(0, len(x), _ROWS_AT_ONCE)
        return np.concatenate([self._ratios(x[i : i + _ROWS_AT_ONCE]) for i in blocks])

    def distance(self, x: Floats) -> Floats:
        return np.asarray(self.ratios(x).max(axis=1))

    def parts(self, x: Floats) -> DistanceParts:
        ratios = dict(zip(PARTS, self.ratios(x).T, strict=True))
        t2_limit, q_limit = float(self.limits[0] ** 2), float((self.limits[1] * self.q_unit) ** 2)
        t2, q = ratios["t2"] ** 2 * t2_limit, ratios["q"] ** 2 * q_limit
        return DistanceParts(ratios, t2, q, t2_limit, q_limit)

    def standardised(self, x: Floats) -> Floats:
        """u."""
        return (apply_steps(x[:, self.columns], self.steps) - self.centre) / self.scale

    def _ratios(self, x: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            u = self.standardised(x)
            changes = np.abs(x[:, self.constant_columns] - self.constants) / self.tolerances
        u = np.clip(u, -FARTHEST, FARTHEST)
        scores, residual = project(u, self.basis, self.deviations)
        nearest = distances_between(scores, self.landmarks).min(axis=1)
        if self.holes is not None:
            columns, middles, halves = self.holes.T
            depth = 2 - np.abs(u[:, columns.astype(np.intp)] - middles) / halves
            nearest = np.maximum(nearest, depth.max(axis=1) * self.limits[2])
        lengths = [
            length(scores),
            residual,
            nearest,
            length(products(u, self.terms) @ self.relations),
        ]
        changed = np.minimum(changes.max(axis=1, initial=0), FARTHEST)
        loose = self._leverage_ratio(x)
        return np.column_stack([np.column_stack(lengths) / self.limits, changed, loose])

    def _leverage_ratio(self, x: Floats) -> Floats:
        if self.leverage is None:
            return np.zeros(len(x))
        with np.errstate(over="ignore", invalid="ignore"):
            z = np.nan_to_num(self.leverage.member.inputs(x), nan=FARTHEST)
        return self.leverage.ratio(np.clip(z, -FARTHEST, FARTHEST))


def limit_for(held_out: Floats, least: float) -> float:
    """Never set by one wild row. The margin is wider when few rows show the tail."""
    margin = 1.1 + 10 / len(held_out)
    return max(margin * float(np.quantile(held_out, 0.99, method="lower")), least)


def length(rows: Floats) -> Floats:
    return np.asarray(np.linalg.norm(rows, axis=1))


def project(u: Floats, basis: Floats, deviations: Floats) -> tuple[Floats, Floats]:
    """The scores, and the length of what they leave out."""
    along = u @ basis
    return along / deviations, length(u - along @ basis.T)


def distances_between(rows: Floats, others: Floats) -> Floats:
    squares = -2 * rows @ others.T
    squares += (rows**2).sum(axis=1)[:, None]
    squares += (others**2).sum(axis=1)
    return np.asarray(np.sqrt(squares.clip(0, out=squares), out=squares))


def products(u: Floats, terms: Indices) -> Floats:
    return np.asarray(np.column_stack([np.ones(len(u)), u])[:, terms.T].prod(axis=1))
