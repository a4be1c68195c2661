"""Learns the map from a new instrument's scans to the original's, from samples scanned on both.

It has two stages. The first is piecewise: a gain, a wavelength shift and a change of resolution
that vary slowly along the spectrum. What then still differs from sample to sample cannot be
undone, so the second stage is a Wiener filter, which discounts the directions where that noise is
large beside the calibration's own variation.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._transfer.grids import Grids
from mlpselect._transfer.predictor import Standardisation

# Of the whole spectrum: the deviation of the windows within which instruments differ in one way.
_WINDOW = 1 / 12
_WINDOWS = 7
# Of a regressor's mean square: it holds the first stage to no change where a spectrum is flat.
_RIDGE = 0.01
# A few samples show the noise's shapes, but not every mix of their parts. This much of its
# variance is let vary from window to window.
_LOCAL_SHARE = 0.1
# New samples vary in ways that the calibration's leading directions lack. These are the guesses of
# how much, in units of the unforeseen noise: from a strict filter to one that passes most.
_UNSEEN_SIGNALS = (0.0, 10.0, 100.0)
_MOST_SIGNALS, _MOST_NOISES = 60, 25  # directions, which bound the time and the file
_ROUNDING = 1e-12


class Estimators:
    def __init__(self, grids: Grids, calibration: Floats) -> None:
        """`calibration` holds rows like those that the model was trained on."""
        self._channels, self._calibration = grids.old.columns, calibration[:, grids.old.columns]
        sources, self._stencils = grids.stencils()
        width = calibration.shape[1]
        self.resampling = Standardisation(
            np.full((width, sources.shape[1]), sources[0, 0]),
            np.zeros((width, sources.shape[1])),
            np.zeros((len(grids.inputs.owners), 0)),
            np.zeros((0, width)),
            np.zeros(width),
        )
        self.resampling.sources[self._channels] = sources
        self.resampling.taps[self._channels] = self._stencils[0]
        self.resampling.sources[grids.old_others] = grids.new_others[:, None]
        self.resampling.taps[grids.old_others, 0] = 1

    def shifted(self, stage: Standardisation, new: Floats, original: Floats) -> Standardisation:
        """The stage, with the offset that gives the two sets of spectra one mean."""
        offset = stage.offset.copy()
        offset[self._channels] += (original.mean(axis=0) - stage(new).mean(axis=0))[self._channels]
        return replace(stage, offset=offset)

    def piecewise(self, new: Floats, original: Floats) -> list[Standardisation]:
        """Three versions of the first stage: an offset alone, and two local regressions."""
        sources = self.resampling.sources[self._channels]
        terms = np.einsum("npt,apt->npa", new[:, sources], self._stencils)
        change, stages = original[:, self._channels] - terms[..., 0], [self.resampling]
        # From how the samples differ, as in PDS; and from the bands' shapes, whatever the baseline.
        for regressors, target in (
            (terms - terms.mean(axis=0), change - change.mean(axis=0)),
            (_curvature(terms), _curvature(change)),
        ):
            weights, taps = _local_regression(regressors, target), self.resampling.taps.copy()
            taps[self._channels] += np.einsum("pa,apt->pt", weights, self._stencils)
            stages.append(replace(self.resampling, taps=taps))
        return [self.shifted(stage, new, original) for stage in stages]

    def filtered(
        self, stage: Standardisation, new: Floats, original: Floats
    ) -> list[Standardisation]:
        """The stage alone, and then followed by each version of the Wiener filter."""
        channels = self._channels
        known = np.vstack([self._calibration, original[:, channels]])
        mean, signal = known.mean(axis=0), _directions(known, _MOST_SIGNALS)
        noise, white, stray = _noise_law((stage(new) - original)[:, channels])
        both = np.zeros((len(signal) + len(noise), len(stage.offset)))
        both[:, channels] = np.vstack([signal, noise])
        variances, mixes = np.linalg.eigh(both @ both.T)
        white += _ROUNDING * variances[-1] + np.finfo(float).tiny
        pulled, centred = stage.pulled_back(both).T @ mixes, stage.offset.copy()
        centred[channels] -= mean
        maps = [replace(stage, into=np.zeros(pulled.shape), back=both)]
        for unseen in stray * np.array(_UNSEEN_SIGNALS):
            passed = unseen / (unseen + white)
            kept = np.where(np.arange(len(both)) < len(signal), 1 - passed, -passed)
            inverse = mixes.T * kept / (np.maximum(variances, 0) + unseen + white)[:, None]
            taps, offset = stage.taps.copy(), centred @ both.T @ mixes @ inverse @ both
            taps[channels] *= passed
            offset[channels] += mean + passed * centred[channels]
            maps.append(Standardisation(stage.sources, taps, pulled @ inverse, both, offset))
        return maps


def averaged(maps: Sequence[Standardisation], shares: Floats) -> Standardisation:
    """The weighted mean of maps with one `back`. A shared tap stays exact, as a category needs."""
    first = maps[0]

    def mean(values: list[Floats]) -> Floats:
        return np.asarray(values[0] + np.tensordot(shares, np.subtract(values, values[0]), 1))

    return replace(
        first,
        taps=mean([each.taps for each in maps]),
        into=mean([each.into for each in maps]),
        offset=mean([each.offset for each in maps]),
    )


def _curvature(values: Floats) -> Floats:
    return np.asarray(np.gradient(np.gradient(values, axis=1), axis=1))


def _local_regression(regressors: Floats, target: Floats) -> Floats:
    """For each channel, the weights that fit all samples in a window around it."""
    from scipy.ndimage import gaussian_filter1d

    gram, moments = (
        gaussian_filter1d(sums, _WINDOW * len(sums), axis=0)
        for sums in (
            np.einsum("npa,npb->pab", regressors, regressors),
            np.einsum("npa,np->pa", regressors, target),
        )
    )
    ridge = np.diag(_RIDGE * np.diag(gram.mean(axis=0)) + np.finfo(float).tiny)
    return np.asarray(np.linalg.solve(gram + ridge, moments[..., None])[..., 0], dtype=float)


def _directions(rows: Floats, most: int) -> Floats:
    """F, with F'F the rows' covariance along its leading directions."""
    centred = (rows - rows.mean(axis=0)) / math.sqrt(len(rows) - 1)
    mixes = np.linalg.eigh(centred @ centred.T)[1][:, ::-1]
    return np.asarray(mixes[:, : min(most, len(rows) - 1, rows.shape[1])].T @ centred)


def _noise_law(differences: Floats) -> tuple[Floats, float, float]:
    """A root of the differences' covariance, their white variance, and their stray variance.

    The last is how far a new sample will lie from the directions that were seen: about as far as
    the last of them did.
    """
    seen, channels = _directions(differences, _MOST_NOISES), differences.shape[1]
    offsets = np.linspace(0, 1, channels) - np.linspace(0, 1, _WINDOWS)[:, None]
    windows = np.exp(-((offsets / _WINDOW) ** 2) / 4)
    windows *= np.sqrt(_LOCAL_SHARE / (windows**2).sum(axis=0))
    parts = (windows[:, None] * seen).reshape(-1, channels)
    white = float(np.diff(differences, 2).var(axis=0).mean()) / 6
    stray = float(seen[-1] @ seen[-1]) * (len(differences) - 1) / channels
    return np.vstack([seen, parts]), white, stray
