"""Finds the spectra that are unlike the others, in a way that a few alike cannot hide."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._table.spectrum import Spectrum, find_spectrum
from mlpselect._table.table import Table, number_rows

FEWEST_SAMPLES = 15
_FOLDS = 10
_SAMPLES_PER_COMPONENT, _MOST_COMPONENTS = 5, 20
_DIRECTIONS = 60  # that the folds are worked in: the components, and room for odd shapes
_CORE, _ROUNDS = 0.75, 3  # so up to a quarter of the spectra may be odd
# Faults are rare. More spectra than this share, if they are like each other, are another kind of
# sample that the calibration is meant for.
_RARE = 0.1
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
    copies = number_rows(spectra)
    units = number_rows(samples[np.unique(copies, return_index=True)[1]][copies, None])
    if units.max() + 1 < FEWEST_SAMPLES:  # a few batches are no samples, and each has many spectra
        units = copies
    centred = spectra - np.median(spectra, axis=0)
    if units.max() + 1 < FEWEST_SAMPLES or spectra.shape[1] < 2:
        return Oddness(np.zeros(len(spectra)), np.zeros(len(spectra), np.intp))
    count = min((units.max() + 1) // _SAMPLES_PER_COMPONENT, _MOST_COMPONENTS, len(centred.T) // 2)
    u = _in_units_of_noise(centred / np.abs(centred).max(), count)
    axes = _directions(u, _DIRECTIONS)
    scores = u @ axes
    beyond = ((u - scores @ axes.T) ** 2).sum(axis=1)

    def judged(core: Bools) -> Floats:
        distances = _held_out_distances(scores, beyond, core, units % _FOLDS, count)
        return np.asarray(distances / max(np.median(distances), _ROUNDING))

    ratios = among_all = judged(np.ones(len(u), bool))
    for round_ in range(2 * _ROUNDS - 1):
        # The core is first narrowed, and then takes back all that is ordinary.
        ratios = judged(
            ratios <= max(np.quantile(ratios, _CORE), _LEAST_RATIO * (round_ >= _ROUNDS))
        )
    if np.mean(ratios > _limit(ratios)) > _RARE:
        ratios = judged(among_all <= _limit(among_all))
    ratios = ratios / _limit(ratios)
    u = u - u[ratios <= 1].mean(axis=0)
    basis = axes @ _directions(u[ratios <= 1] @ axes, count)
    return Oddness(ratios, np.abs(u - u @ basis @ basis.T).argmax(axis=1))


def oddness_in(table: Table, spectrum: Spectrum) -> Oddness:
    """Its channels are encoded columns. A range that the models leave out is not judged."""
    columns = spectrum.columns[spectrum.kept]
    found = find_oddness(table.x[:, columns], table.sample_numbers)
    return Oddness(found.ratios, columns[found.channels])


def without_odd_spectra(table: Table, columns: Indices) -> Table:
    """If these encoded columns hold a spectrum."""
    known = table.spectrum
    spectrum = known.within(columns) if known else find_spectrum(table.x, table.inputs, columns)
    if spectrum is None or not (is_odd := oddness_in(table, spectrum).is_odd).any():
        return table
    return table.subset(np.flatnonzero(~is_odd))


def _limit(ratios: Floats) -> float:
    spread = _MAD_TO_DEVIATION * np.median(np.abs(np.log(np.maximum(ratios, _ROUNDING))))
    return max(_LEAST_RATIO, math.exp(_DEVIATIONS * spread))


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
