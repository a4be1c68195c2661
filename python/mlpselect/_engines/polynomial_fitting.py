"""Bayesian linear regression on monomials, with the shrinkage integrated out.

For each output, y = intercept + terms @ b + noise of variance s². The intercept and log s have flat
priors, and b is Gaussian with variance s² t v. The shares v sum to 1 and fall from one degree to
the next by the ratio that has the highest evidence. The signal-to-noise ratio t is averaged over.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._engines.noise_covariance import (
    NOISE_FLOOR,
    correlation_across_gaps,
    noise_correlation,
)
from mlpselect._engines.polynomial_terms import term_sizes
from mlpselect._predictors.polynomial import PolynomialMember, Spread, in_blocks, monomials
from mlpselect._table.maps import InputMap

# The prior variance of one degree's terms together, over that of the degree below.
_FALLS = (1.0, 0.1, 0.01, 0.001)
# From no signal to well past the noise floor, in steps finer than most posteriors are wide.
_SIGNAL_RATIOS = np.exp(np.arange(-12, 32, 0.25))
# Uniform in the noise's share of the output's deviation, 1 / sqrt(1 + t): a density of log t.
_LOG_PRIOR = np.log(_SIGNAL_RATIOS) - 1.5 * np.log1p(_SIGNAL_RATIOS)


def fit_polynomial(
    inputs: InputMap, z: Floats, y: Floats, row_weights: Floats, terms: Indices
) -> tuple[PolynomialMember, float]:
    """The member, and the degrees of freedom of its Student t."""
    n, m, d = max(len(z), 2), len(terms), y.shape[1]  # a lone row counts as two equal ones
    centre, triangle = _compressed(z, y, row_weights / row_weights.mean(), terms)
    degrees, sizes = np.count_nonzero(terms, axis=1), term_sizes(z, row_weights, terms)
    ridges = []
    for fall in _FALLS if degrees.max(initial=0) > 1 else _FALLS[:1]:
        shares = fall ** (degrees - 1.0) / np.bincount(degrees)[degrees]
        ridges.append(_Ridge.of(triangle, np.sqrt(shares / shares.sum()) / sizes, n))
    best = np.argmax([ridge.log_evidence for ridge in ridges], axis=0)
    posteriors = [ridges[best[j]].posterior(j) for j in range(d)]

    freedom = _freedom_for(float(np.mean([each.doubt for each in posteriors])), n)
    # The posteriors hold geometric means of sums of squares. This makes them a Student t's scale.
    to_scale = np.exp(_mean_log_chi_square(freedom) - _mean_log_chi_square(n - 1)) / freedom
    noise = np.sqrt([to_scale * each.squares for each in posteriors])
    residuals = np.column_stack([each.residuals for each in posteriors])
    spreads = []
    for k in np.unique(best):
        outputs = np.flatnonzero(best == k)
        own = [posteriors[j] for j in outputs]
        along = [to_scale * each.along + each.disagreement for each in own]
        across = [to_scale * each.across for each in own]
        scales, directions = ridges[k].term_scales, ridges[k].directions
        spreads.append(Spread(outputs, scales, directions, np.sqrt(along), np.sqrt(across)))
    member = PolynomialMember(
        inputs=inputs,
        terms=terms,
        term_means=centre[:m],
        output_means=centre[m:],
        coefficients=np.column_stack([each.coefficients for each in posteriors]),
        covariance=noise_correlation(residuals.T @ residuals, freedom) * np.outer(noise, noise),
        n_rows=float(n),
        spreads=tuple(spreads),
    )
    return member, freedom


def fit_across_gaps(
    inputs: InputMap, z: Floats, y: Floats, row_weights: Floats, terms: Indices
) -> tuple[PolynomialMember, float]:
    """Each output on its own rows. `y` is NaN on the others."""
    term_means = _compressed(z, y[:, :0], row_weights, terms)[0]
    members, freedoms = zip(
        *(
            fit_polynomial(inputs, z[own], y[own, j, None], row_weights[own], terms)
            for j, own in enumerate(~np.isnan(y.T))
        ),
        strict=True,
    )
    noise = np.sqrt([each.covariance[0, 0] for each in members])
    errors = np.hstack([each.outputs(z) for each in members]) - y
    offsets = [each.term_means - term_means for each in members]
    member = PolynomialMember(
        inputs=inputs,
        terms=terms,
        term_means=term_means,
        output_means=np.concatenate(
            [m.output_means - by @ m.coefficients for m, by in zip(members, offsets, strict=True)]
        ),
        coefficients=np.hstack([each.coefficients for each in members]),
        covariance=correlation_across_gaps(errors) * np.outer(noise, noise),
        n_rows=float(len(z)),
        spreads=tuple(
            replace(
                each.spreads[0],
                outputs=np.array([j]),
                term_offsets=offsets[j],
                row_share=each.n_rows / len(z),
            )
            for j, each in enumerate(members)
        ),
    )
    return member, float(1 / np.mean(np.reciprocal(freedoms)))


def _compressed(z: Floats, y: Floats, row_weights: Floats, terms: Indices) -> tuple[Floats, Floats]:
    """The means of (terms, outputs), and a few rows with their centred sums of products."""
    triangle = np.empty((0, 1 + len(terms) + y.shape[1]))
    for rows in in_blocks(len(z), triangle.shape[1]):
        block = np.column_stack([np.ones(len(z[rows])), monomials(z[rows], terms), y[rows]])
        block *= np.sqrt(row_weights[rows, None])
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
    return triangle[0, 1:] / triangle[0, 0], triangle[1:, 1:]


@dataclass(frozen=True, eq=False)
class _Posterior:
    """Of one output. `squares`, `along` and `across` are variances times a chi-square's n - 1."""

    coefficients: Floats
    residuals: Floats  # whitened, in the compressed rows
    squares: float
    along: Floats  # each direction of the ridge
    across: float  # all other directions, of which the rows say nothing
    disagreement: Floats  # the variance along each direction of the mean, from one t to another
    doubt: float  # the variance, from one t to another, of the log of a new row's variance


@dataclass(frozen=True, eq=False)
class _Ridge:
    """The regressions for every t at once, from the singular values of the scaled terms."""

    term_scales: Floats
    left: Floats
    strengths: Floats
    directions: Floats  # terms x strengths
    explained: Floats  # strengths x outputs
    rest: Floats  # compressed rows x outputs: what no term explains
    unfitted: Floats  # t x strengths: the share of each direction that shrinkage takes away
    squares: Floats  # t x outputs
    log_joint: Floats  # t x outputs
    n: int

    @classmethod
    def of(cls, triangle: Floats, term_scales: Floats, n: int) -> _Ridge:
        terms, y = np.split(triangle, [len(term_scales)], axis=1)
        left, strengths, right = np.linalg.svd(terms * term_scales, full_matrices=False)
        explained = left.T @ y
        rest = y - left @ explained
        unfitted = 1 / (1 + _SIGNAL_RATIOS[:, None] * strengths**2)
        squares = unfitted @ explained**2 + (rest**2).sum(axis=0) + n * NOISE_FLOOR
        occam = np.log(unfitted).sum(axis=1) / 2 + _LOG_PRIOR
        log_joint = occam[:, None] - (n - 1) / 2 * np.log(squares)
        return cls(
            term_scales, left, strengths, right.T, explained, rest, unfitted, squares, log_joint, n
        )

    @property
    def log_evidence(self) -> Floats:
        return np.asarray(np.logaddexp.reduce(self.log_joint, axis=0))

    def posterior(self, j: int) -> _Posterior:
        chances = np.exp(self.log_joint[:, j] - self.log_evidence[j])
        log_squares, ratios = np.log(self.squares[:, j]), _SIGNAL_RATIOS[:, None]
        means = ratios * self.unfitted * self.strengths * self.explained[:, j]
        mean = chances @ means
        # The residual degrees of freedom: squares over these is a typical held-out variance.
        spare = self.n - 1 - len(self.strengths) + self.unfitted.sum(axis=1)
        log_variances = log_squares - np.log(spare)
        whitened = np.sqrt(chances @ self.unfitted) * self.explained[:, j]
        return _Posterior(
            coefficients=self.term_scales * (self.directions @ mean),
            residuals=self.rest[:, j] + self.left @ whitened,
            squares=float(np.exp(chances @ log_squares)),
            along=np.exp(chances @ (log_squares[:, None] + np.log(ratios * self.unfitted))),
            across=float(np.exp(chances @ (log_squares + np.log(_SIGNAL_RATIOS)))),
            disagreement=chances @ (means - mean) ** 2,
            doubt=float(chances @ (log_variances - chances @ log_variances) ** 2),
        )


def _mean_log_chi_square(freedom: float) -> float:
    """Less log 2."""
    from scipy.special import digamma

    return float(digamma(freedom / 2))


def _freedom_for(doubt: float, n: int) -> float:
    """The variance of the log of a chi-square is trigamma(freedom / 2), and `doubt` adds to it."""
    from scipy.optimize import brentq
    from scipy.special import polygamma

    variance = polygamma(1, (n - 1) / 2) + doubt
    return float(brentq(lambda freedom: polygamma(1, freedom / 2) - variance, 1e-3, n))
