"""Finds the spectra that are unlike the others, in a way that a few alike cannot hide."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices

FEWEST_SAMPLES = 15
_FOLDS = 10
_SAMPLES_PER_COMPONENT, _MOST_COMPONENTS = 5, 20
_DIRECTIONS = 60  # that the folds are worked in: the components, and room for odd shapes
_CORE, _ROUNDS = 0.75, 3  # so up to a quarter of the spectra may be odd
# Odd is this many times the usual distance, and this many robust deviations out in its logarithm.
# The second is the larger in a collection as mixed as soils.
_LEAST_RATIO, _DEVIATIONS = 3.5, 3.0
_MAD_TO_DEVIATION = 1.4826
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Oddness:
    ratios: Floats  # each row's distance from the others, over the limit
    channels: Indices  # where each row strays most

    @property
    def is_odd(self) -> Bools:
        return self.ratios > 1


def find_oddness(spectra: Floats, samples: Indices) -> Oddness:
    """T² and Q as one Mahalanobis distance, held out, from a core that is trimmed in rounds.

    Rows with one number in `samples`, and equal rows, are held out together.
    """
    first, copies = np.unique(spectra, axis=0, return_index=True, return_inverse=True)[1:]
    units = np.unique(samples[first][copies.ravel()], return_inverse=True)[1]
    centred = spectra - np.median(spectra, axis=0)
    if units.max() + 1 < FEWEST_SAMPLES or not centred.any():
        return Oddness(np.zeros(len(spectra)), np.zeros(len(spectra), np.intp))
    count = min((units.max() + 1) // _SAMPLES_PER_COMPONENT, _MOST_COMPONENTS, len(centred.T) // 2)
    u = _in_units_of_noise(centred / np.abs(centred).max(), count)
    axes = _directions(u, _DIRECTIONS)
    scores, core = u @ axes, np.ones(len(u), bool)
    beyond = ((u - scores @ axes.T) ** 2).sum(axis=1)
    for round_ in range(2 * _ROUNDS):
        distances = _held_out_distances(scores, beyond, core, units % _FOLDS, count)
        ratios = distances / max(np.median(distances), _ROUNDING)
        # The core is first narrowed, and then takes back all that is ordinary.
        core = ratios <= max(np.quantile(ratios, _CORE), _LEAST_RATIO * (round_ >= _ROUNDS))
    spread = _MAD_TO_DEVIATION * np.median(np.abs(np.log(np.maximum(ratios, _ROUNDING))))
    u = u - u[core].mean(axis=0)
    basis = axes @ _directions(u[core] @ axes, count)
    strays = np.abs(u - u @ basis @ basis.T).argmax(axis=1)
    return Oddness(ratios / max(_LEAST_RATIO, math.exp(_DEVIATIONS * spread)), strays)


def _directions(u: Floats, count: int) -> Floats:
    """The leading principal ones, through the smaller of the two Gram matrices."""
    if len(u) >= u.shape[1]:
        return np.asarray(np.linalg.eigh(u.T @ u)[1][:, ::-1][:, :count])
    return np.asarray(np.linalg.qr(u.T @ np.linalg.eigh(u @ u.T)[1][:, ::-1][:, :count])[0])


def _in_units_of_noise(centred: Floats, count: int) -> Floats:
    """A detector's noisy end must not drown a fault in its quiet middle."""
    basis = _directions(centred, count)
    noise = np.median(np.abs(centred - centred @ basis @ basis.T), axis=0)
    return np.asarray(centred / np.maximum(noise, max(np.median(noise), _ROUNDING)))


def _held_out_distances(
    scores: Floats, beyond: Floats, core: Bools, folds: Indices, count: int
) -> Floats:
    squares = np.empty(len(scores))
    for fold in np.unique(folds):
        own, others = folds == fold, core & (folds != fold)
        offsets = scores - scores[others].mean(axis=0)
        variances, axes = np.linalg.eigh(offsets[others].T @ offsets[others] / others.sum())
        variances = np.maximum(variances, 0)
        # All that lies past the components counts as much as one of them.
        rest = variances[:-count].sum() + beyond[others].mean() + _ROUNDING * variances[-1]
        rest = max(rest, _ROUNDING)
        squares[own] = ((offsets[own] @ axes) ** 2 / (variances + rest)).sum(axis=1)
        squares[own] += beyond[own] / rest
    return np.sqrt(squares)
