"""Partial least squares, with its factors and its noise from cross-validation on its own rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._engines.noise_covariance import equal_samples, held_out_noise
from mlpselect._predictors.polynomial import FactorMember, Spread
from mlpselect._table.maps import InputMap, pls_directions

MOST_CHOSEN_FACTORS = 25
_INNER_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Factors:
    """The scores (x - x_mean) @ rotations are uncorrelated, and have variance 1."""

    x_mean: Floats
    y_mean: Floats
    rotations: Floats  # inputs x factors
    loadings: Floats  # factors x outputs

    @classmethod
    def of(cls, x: Floats, y: Floats, row_weights: Floats, count: int) -> Factors:
        """Fewer than `count`, if the rows allow no more."""
        shares = row_weights / row_weights.sum()
        x_mean = x[0] + shares @ (x - x[0])  # so that a constant column centres to exactly 0
        y_mean, roots = shares @ y, np.sqrt(shares[:, None])
        x, y = roots * (x - x_mean), roots * (y - y_mean)
        count = min(count, len(x) - 1, x.shape[1])
        rotations = pls_directions(x, y, count) if x.size else np.empty((x.shape[1], 0))
        rotations = rotations / np.linalg.norm(x @ rotations, axis=0)
        return cls(x_mean, y_mean, rotations, (x @ rotations).T @ y)

    def as_output(self, j: int, outputs: int) -> Factors:
        """Of one output: as a fit of several, which gives 0 for the others."""
        place = np.eye(outputs)[j]
        return replace(self, y_mean=self.y_mean * place, loadings=self.loadings * place)

    def path(self, x: Floats, count: int) -> tuple[Floats, Floats]:
        """With 0 to `count` factors: the predictions, and the squared lengths of the scores."""
        scores = ((x - self.x_mean) @ self.rotations).T
        padding = (1, count - len(scores)), (0, 0)
        gains = np.pad(scores[:, :, None] * self.loadings[:, None], (*padding, (0, 0)))
        return self.y_mean + gains.cumsum(axis=0), np.pad(scores**2, padding).cumsum(axis=0)


def inner_folds(samples: Indices, generator: np.random.Generator | None) -> Indices:
    """Each row's fold. Without a generator they are runs of samples, in their order."""
    samples = np.unique(samples, return_inverse=True)[1]
    if not samples.any():  # of one group, only rows can be held out
        samples = np.arange(len(samples))
    count = int(samples.max()) + 1
    places = np.arange(count) if generator is None else generator.permutation(count)
    return np.asarray((places * min(_INNER_FOLDS, count) // count)[samples])


def fit_pls(
    inputs: InputMap,
    z: Floats,
    y: Floats,
    row_weights: Floats,
    samples: Indices,
    fold_of: Indices,
    factors: int | None,
    scale: bool,
) -> tuple[FactorMember, float]:
    """The member, whose inputs are the factors' scores, and the freedom of its Student t."""
    column_sizes = np.ones(inputs.width) if scale else inputs.scale / inputs.scale.max(initial=0)
    x = z * column_sizes
    # Spectra have more channels than rows, and PLS is the same in any orthonormal basis of those.
    basis = np.linalg.qr(x.T)[0] if x.shape[1] > len(x) else np.eye(x.shape[1])
    x, count = x @ basis, factors or MOST_CHOSEN_FACTORS

    errors, leverages = np.zeros((count + 1, *y.shape)), np.zeros((count + 1, len(y)))
    for fold in np.unique(fold_of) if len(y) > 1 else ():
        out = fold_of == fold
        predictions, lengths = Factors.of(x[~out], y[~out], row_weights[~out], count).path(
            x[out], count
        )
        errors[:, out], leverages[:, out] = predictions - y[out], (1 + lengths) / (~out).sum()
    count = factors or 1 + int(((errors[1:] ** 2).sum(axis=2) @ row_weights).argmin())
    freedom = equal_samples(samples, row_weights)
    # A held-out error has the variance of the noise times 1 + leverage.
    noise = held_out_noise(
        errors[count] / np.sqrt(1 + leverages[count, :, None]), row_weights, freedom
    )

    fit = Factors.of(x, y, row_weights, count)
    to_scores = column_sizes[:, None] * (basis @ fit.rotations)
    return member_of(fit, inputs, to_scores, noise, len(x)), freedom


def member_of(
    fit: Factors, inputs: InputMap, to_scores: Floats, noise: Floats, rows: int
) -> FactorMember:
    """`to_scores` takes what `inputs` gives to the factors' scores."""
    count, directions = len(fit.loadings), to_scores / inputs.scale[:, None]
    if inputs.directions is not None:
        directions = inputs.directions @ directions
    deviations = np.sqrt(np.diagonal(noise) / rows)
    nowhere = np.empty((count, 0)), np.empty((len(noise), 0))
    return FactorMember(
        inputs=replace(inputs, directions=directions, scale=np.ones(count)),
        terms=np.arange(1, count + 1)[:, None],
        term_means=fit.x_mean @ fit.rotations,
        output_means=fit.y_mean,
        coefficients=fit.loadings,
        covariance=noise,
        n_rows=float(rows),
        spreads=(Spread(np.arange(len(noise)), np.ones(count), *nowhere, deviations),),
    )
