"""A sum of monomials with Gaussian coefficients. PLS is one too: of degree 1, in its scores."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._operations import Affine, Monomials, Operation
from mlpselect._predictors.densities import cholesky
from mlpselect._table.maps import InputMap

_CELLS_AT_ONCE = 8_000_000
_LARGEST_TERM = 1e120  # far outside any data; it keeps a variance finite


def monomials(z: Floats, terms: Indices) -> Floats:
    """Rows x terms. A term is the product of the entries of (1, z) that it lists."""
    most = _LARGEST_TERM ** (1 / max(terms.shape[1], 1))
    z = np.clip(z, -most, most)
    padded, values = np.column_stack([np.ones(len(z)), z]), np.ones((len(z), len(terms)))
    for factors in terms.T:
        values *= padded[:, factors]
    return values


def in_blocks(n_rows: int, width: int) -> Iterator[slice]:
    step = max(_CELLS_AT_ONCE // width, 1)
    return (slice(first, first + step) for first in range(0, n_rows, step))


@dataclass(frozen=True, eq=False)
class Spread:
    """How unsure some outputs' coefficients are, once each is divided by its term's scale."""

    outputs: Indices
    term_scales: Floats
    directions: Floats  # terms x directions, orthonormal
    along: Floats  # outputs x directions: standard deviations
    across: Floats  # for each output, that in all other directions
    # Of outputs that only some rows have: those rows' means less all rows', and their share.
    term_offsets: Floats | None = None
    row_share: float = 1.0

    def roots(self, centred_terms: Floats) -> Floats:
        """Rows x outputs x terms: how a row's output moves with standard normal numbers."""
        if self.term_offsets is not None:
            centred_terms = centred_terms - self.term_offsets
        scaled = centred_terms * self.term_scales
        inside = scaled @ self.directions
        outside = scaled - inside @ self.directions.T
        each = zip(self.along, self.across, strict=True)
        return np.stack([(inside * a) @ self.directions.T + b * outside for a, b in each], axis=1)


@dataclass(frozen=True, eq=False)
class PolynomialMember:
    """output_means + (monomials - term_means) @ coefficients.

    The errors of different outputs' coefficients are correlated as their noise is.
    """

    inputs: InputMap
    terms: Indices
    term_means: Floats
    output_means: Floats
    coefficients: Floats  # terms x outputs
    covariance: Floats
    n_rows: float  # the means have the noise's covariance over this
    spreads: tuple[Spread, ...]  # each output is in one

    @property
    def n_parameters(self) -> int:
        return self.coefficients.size + len(self.output_means)

    def outputs(self, z: Floats) -> Floats:
        values = np.empty((len(z), len(self.output_means)))
        for rows, centred in self._centred_terms(z):
            values[rows] = self.output_means + centred @ self.coefficients
        return values

    def uncertainty(self, z: Floats) -> Floats:
        products = np.empty((len(z), *self.covariance.shape))
        for rows, roots in self._roots(z):
            products[rows] = roots @ roots.transpose(0, 2, 1)
        return products * self._correlation

    def slopes(self, z: Floats) -> Floats:
        slopes = np.zeros((len(z), len(self.output_means), z.shape[1]))
        for place, factors in enumerate(self.terms.T):
            others = np.delete(self.terms, place, axis=1)
            for factor in np.unique(factors[factors > 0]):
                own = factors == factor
                slopes[:, :, factor - 1] += monomials(z, others[own]) @ self.coefficients[own]
        return slopes

    def deviations(self, z: Floats, generator: np.random.Generator, count: int) -> Floats:
        d, lower = len(self.covariance), cholesky(self._correlation)
        values, seed = np.empty((count, len(z), d)), generator.integers(2**63)
        for rows, roots in self._roots(z):
            same_for_all_rows = np.random.default_rng(seed)
            for draws in in_blocks(count, roots[0].size):
                shape = len(values[draws]), d, roots.shape[2]
                normal = lower @ same_for_all_rows.standard_normal(shape)
                for j in range(d):
                    values[draws, rows, j] = normal[:, j] @ roots[:, j].T
        return values

    def operations(self) -> list[Operation]:
        biases = self.output_means - self.term_means @ self.coefficients
        return [Monomials(self.terms), Affine(self.coefficients, biases)]

    def record(self) -> dict[str, Any]:
        return {
            "terms": self.terms,
            "term_means": self.term_means,
            "output_means": self.output_means,
            "coefficients": self.coefficients,
            "covariance": self.covariance,
            "n_rows": self.n_rows,
            "spreads": [asdict(spread) for spread in self.spreads],
        }

    @property
    def _correlation(self) -> Floats:
        sizes = np.sqrt(np.diagonal(self.covariance))
        return np.asarray(self.covariance / np.outer(sizes, sizes))

    def _centred_terms(self, z: Floats) -> Iterator[tuple[slice, Floats]]:
        for rows in in_blocks(len(z), self.n_parameters):
            yield rows, monomials(z[rows], self.terms) - self.term_means

    def _roots(self, z: Floats) -> Iterator[tuple[slice, Floats]]:
        """As `Spread.roots`, for all outputs and with their means first."""
        for rows, centred in self._centred_terms(z):
            roots = np.empty((len(centred), len(self.covariance), 1 + len(self.terms)))
            roots[:, :, 0] = np.sqrt(np.diagonal(self.covariance)) / math.sqrt(self.n_rows)
            for spread in self.spreads:
                roots[:, spread.outputs, 0] /= math.sqrt(spread.row_share)
                roots[:, spread.outputs, 1:] = spread.roots(centred)
            yield rows, roots


class FactorMember(PolynomialMember):
    """Of PLS: its inputs are the scores of its factors."""
