"""The applicability domain: where the training rows lie, as distances with a limit of 1."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._models.network import NetworkMember, WeightCovariance
from mlpselect._models.predictor import Member
from mlpselect._pickles import recorded
from mlpselect._table.maps import apply_steps
from mlpselect._table.scaling import FARTHEST

PARTS = ("t2", "q", "neighbour", "relation", "constant", "leverage")
FACTORS = 7  # the highest degree of a relation's terms
DECIMALS = 11  # of a basis: far below the least limit of Q, and a third shorter in a C file
FLAT = 1e-4  # in deviations: the least spread of a component
REPLICATE = 0.03  # in deviations for each input: rows so close are one sample
ROWS_PER_TERM = 3  # or per component: more would mostly describe noise
_ROWS_AT_ONCE = 2_000
_PROBES = 16  # draws that stand in for the weights' covariance, which is too large to export


@dataclass(frozen=True, eq=False)
class Leverage:
    """The root of trace(inverse(noise) J P P' J') / outputs, with J the derivatives by weights."""

    member: NetworkMember
    probes: Floats  # P: weights x probes
    limit: float

    def ratio(self, z: Floats) -> Floats:
        spread = _whitened(self._probed, z)
        return np.asarray(np.sqrt(np.einsum("kii->k", spread) / spread.shape[1]) / self.limit)

    @cached_property
    def _probed(self) -> NetworkMember:
        return replace(self.member, weight_covariance=WeightCovariance(self.probes))


def whitening(member: NetworkMember) -> Floats:
    """The matrix W for which the member's errors @ W have unit covariance."""
    return np.asarray(
        np.linalg.inv(
            np.linalg.cholesky(member.covariance * (1 + 1e-13 * np.eye(len(member.covariance))))
        ).T,
        dtype=float,
    )


def _whitened(member: NetworkMember, z: Floats) -> Floats:
    matrix = whitening(member)
    return np.asarray(matrix.T @ member.forecast(z).function @ matrix)


def fit_leverage(leader: Member, z: Floats) -> Leverage | None:
    """A network's leverage, with the limit that its standardised training rows `z` set."""
    if not (member := leader.network):
        return None
    covariance = member.posterior
    probes = covariance.factor
    if covariance.prior_variances is not None or probes.shape[1] > _PROBES:
        probes = covariance.draw(_PROBES).T / math.sqrt(_PROBES)
    # A row of leverage h would have h / (1 - h) if it were left out.
    own = np.clip(np.linalg.eigvalsh(_whitened(member, z)), 0, 0.99)
    held_out = np.sqrt((own / (1 - own)).mean(axis=1))
    # The margin allows for the error of so few probes. The limit is never below the noise itself.
    usual = float(np.quantile(held_out, 0.99, method="lower"))
    return Leverage(member, probes, 1.5 * max(usual, 1))


class Extent:
    """Encoded rows like the training inputs, and their `span`: a row of lows and one of highs."""

    def __init__(self, span: Floats, rows: Floats | Callable[[], Floats]) -> None:
        self.span, self._rows = span, rows

    @property
    def rows(self) -> Floats:
        """Made up at first use, since predictions and intervals do not need them."""
        if callable(rows := self._rows):
            self._rows = rows = rows()
        return rows

    @classmethod
    def of(cls, x: Floats) -> Extent:
        """The extent that holds the rows themselves."""
        span = np.nan_to_num([np.fmin.reduce(x), np.fmax.reduce(x)])
        # A cell that is filled in would break the relations among the inputs.
        is_complete = ~np.isnan(x).any(axis=1)
        rows = x[is_complete] if is_complete.sum() >= min(10, len(x)) else x
        return cls(span, np.where(np.isnan(rows), span.mean(axis=0), rows))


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
        """Rows x PARTS: each distance over its limit."""
        blocks = range(0, len(x), _ROWS_AT_ONCE)
        return np.concatenate([self._ratios(x[i : i + _ROWS_AT_ONCE]) for i in blocks])

    def distance(self, x: Floats) -> Floats:
        return np.asarray(self.ratios(x).max(axis=1))

    @property
    def width(self) -> int:
        """About the most numbers that `parts` holds for a row at a time."""
        return len(self.landmarks) + self.terms.size

    def parts(self, x: Floats) -> DistanceParts:
        ratios = dict(zip(PARTS, self.ratios(x).T, strict=True))
        t2_limit, q_limit = float(self.limits[0] ** 2), float((self.limits[1] * self.q_unit) ** 2)
        t2, q = ratios["t2"] ** 2 * t2_limit, ratios["q"] ** 2 * q_limit
        return DistanceParts(ratios, t2, q, t2_limit, q_limit)

    def standardised(self, x: Floats) -> Floats:
        """The rows as u: pretreated, centred and scaled."""
        return (apply_steps(x[:, self.columns], self.steps) - self.centre) / self.scale

    def _ratios(self, x: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            u = self.standardised(x)
            changes = np.abs(x[:, self.constant_columns] - self.constants) / self.tolerances
        u = np.clip(u, -FARTHEST, FARTHEST)
        scores, residual = project(u, self.basis, self.deviations)
        nearest = np.sqrt(squared_distances(scores, self.landmarks).min(axis=1))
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
    """The 99th percentile of held-out distances, with a margin that is wider for few rows."""
    margin = 1.1 + 10 / len(held_out)
    return max(margin * float(np.quantile(held_out, 0.99, method="lower")), least)


def length(rows: Floats) -> Floats:
    return np.asarray(np.linalg.norm(rows, axis=1))


def project(u: Floats, basis: Floats, deviations: Floats) -> tuple[Floats, Floats]:
    """The scores, and the length of what they leave out."""
    along = u @ basis
    return along / deviations, length(u - along @ basis.T)


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """Rows x others, as one matrix product."""
    left = np.column_stack([-2 * rows, (rows**2).sum(axis=1), np.ones(len(rows))])
    squares = left @ np.column_stack([others, np.ones(len(others)), (others**2).sum(axis=1)]).T
    return np.asarray(np.abs(squares, out=squares))


def products(u: Floats, terms: Indices) -> Floats:
    """Rows x terms: each is a product of entries of (1, u)."""
    factors, values = np.vstack([np.ones(len(u)), u.T]), np.ones((len(terms), len(u)))
    for places in terms.T:
        own = np.flatnonzero(places)
        values[own] *= factors[places[own]]
    return values.T
