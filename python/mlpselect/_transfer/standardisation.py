"""Learns the map from a new instrument's scans to those of the original one."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._fitted.trained import Trained
from mlpselect._table.cells import Cells
from mlpselect._table.schema import Schema, find_columns
from mlpselect._transfer.predictor import Standardisation

TAPS = 5  # a quartic through so many channels gives a value, a slope and a curvature
FEWEST_CHANNELS = 10
_GAP = 3.0  # times the steps beside it
_NUMBERED = re.compile(r"(\D*?)(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)(\D*|\s*cm\W*1\W*)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Axis:
    columns: Indices  # by rising wavelength
    wavelengths: Floats

    def __str__(self) -> str:
        first, last = self.wavelengths[[0, -1]]
        return f"{len(self.columns):,} channels from {first:g} to {last:g}"


@dataclass(frozen=True, eq=False)
class Grids:
    """The axes hold encoded columns. Without a spectrum they are empty."""

    inputs: Schema  # the new instrument's
    used_inputs: tuple[int, ...]
    old: Axis
    new: Axis
    old_others: Indices  # the encoded columns beside the spectrum
    new_others: Indices
    is_resampled: bool

    def stencils(self) -> tuple[Indices, Floats]:
        """For each old channel, the nearest new ones, and 3 x channels x TAPS weights.

        Those give the value, the slope and half the curvature there, per usual step.
        """
        places = self.new.wavelengths
        nearest = _nearest(self.old.wavelengths, places)
        offsets = (places[nearest] - self.old.wavelengths[:, None]) / np.median(np.diff(places))
        weights = np.linalg.inv(offsets[..., None] ** np.arange(TAPS))[:, :3].swapaxes(0, 1)
        is_on_a_channel = offsets[:, 0] == 0
        weights[0, is_on_a_channel] = np.eye(TAPS)[0]  # exactly
        return self.new.columns[nearest], np.asarray(weights, dtype=float)

    def as_new(self, x: Floats) -> Floats:
        """Rows of the old instrument, laid out as the new one's."""
        moved = np.zeros((len(x), len(self.inputs.owners)))
        moved[:, self.new_others] = x[:, self.old_others]
        moved[:, self.new.columns] = [
            np.interp(self.new.wavelengths, self.old.wavelengths, row[self.old.columns])
            for row in x
        ]
        return moved


def spectrum_among(names: Sequence[str], columns: Iterable[int]) -> Axis:
    """The largest family of columns whose names differ only in a number, if it is large enough."""
    families: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
    for j in columns:
        if match := _NUMBERED.fullmatch(names[j]):
            families[match[1], match[3]].append((float(match[2].replace(",", ".")), j))
    family = max([[], *families.values()], key=len)
    family.sort()
    if len(family) < FEWEST_CHANNELS or len(dict(family)) < len(family):
        family = []
    return Axis(np.array([j for _, j in family], np.intp), np.array([at for at, _ in family]))


def spectrum_of(trained: Trained) -> Axis:
    """Among the model's columns, before encoding."""
    schema = trained.inputs
    return spectrum_among(schema.names, (j for j in trained.used_inputs if not schema.levels[j]))


def match_grids(trained: Trained, cells: Cells) -> Grids:
    schema, used, old = trained.inputs, trained.used_inputs, spectrum_of(trained)
    others = sorted(set(used) - set(old.columns.tolist()))
    old_others = np.flatnonzero(np.isin(schema.owners, others))
    encoded = replace(old, columns=np.searchsorted(schema.owners, old.columns))
    try:
        schema.match(cells, used)
        return Grids(schema, used, encoded, encoded, old_others, old_others, is_resampled=False)
    except InputError as error:
        new = spectrum_among(cells.names, range(len(cells.names)))
        if not (len(old.columns) and schema.named and cells.named and len(new.columns)):
            advice = " To resample, the columns of both must be named by their wavelengths."
            raise InputError(
                f"{cells.what} does not have the model's inputs: {error}"
                + advice * bool(len(old.columns))
            ) from None
    _require_cover(old, new, cells.what)
    found = find_columns([schema.names[j] for j in others], cells.names)
    places = dict(zip(found, others, strict=True))
    kept = sorted({*places, *new.columns.tolist()})
    inputs = Schema(
        tuple(cells.names[j] for j in kept),
        tuple(schema.levels[places[j]] if j in places else None for j in kept),
        named=True,
        flat=False,
    )
    needed = np.unique(_nearest(old.wavelengths, new.wavelengths))
    channels, beside = np.searchsorted(kept, new.columns[needed]), np.searchsorted(kept, [*places])
    return Grids(
        inputs,
        tuple(sorted([*channels.tolist(), *beside.tolist()])),
        encoded,
        Axis(np.searchsorted(inputs.owners, channels), new.wavelengths[needed]),
        old_others,
        np.array([e for j in beside for e in np.flatnonzero(inputs.owners == j)], np.intp),
        is_resampled=True,
    )


def _nearest(wanted: Floats, places: Floats) -> Indices:
    """The TAPS nearest places, the nearest first."""
    width = min(2 * TAPS, len(places))
    first = np.clip(np.searchsorted(places, wanted) - TAPS, 0, len(places) - width)
    around = first[:, None] + np.arange(width)
    order = np.argsort(np.abs(places[around] - wanted[:, None]), axis=1, kind="stable")
    return np.asarray(np.take_along_axis(around, order[:, :TAPS], axis=1))


def _require_cover(old: Axis, new: Axis, what: str) -> None:
    """A channel stands for half a step to either side, but not across a gap."""
    places, steps = new.wavelengths, np.diff(new.wavelengths)
    beside = np.minimum(np.r_[steps[1], steps[:-1]], np.r_[steps[1:], steps[-2]])
    reach = np.where(steps > _GAP * beside, beside, steps) * (0.5 + 1e-9)
    nearest = _nearest(old.wavelengths, places)[:, 0]
    offsets = old.wavelengths - places[nearest]
    missed = old.wavelengths[np.abs(offsets) > reach.take(nearest - (offsets < 0), mode="clip")]
    if len(missed):
        raise InputError(
            f"{what} does not cover the model's wavelengths. The model reads {old}, and {what} has "
            f"{new}, with nothing at {len(missed):,} of them, from {missed[0]:g} to "
            f"{missed[-1]:g}. Check that both are in the same unit, or train again on the range "
            "that both instruments have."
        )


# Ways to learn a standardisation from samples that were scanned on both instruments.
#
# Each has two stages. The first is piecewise: a gain, a wavelength shift and a change of resolution
# that vary slowly along the spectrum. What then still differs from sample to sample cannot be
# undone, so the second stage is a Wiener filter, which discounts the directions where that noise is
# large beside the calibration's own variation.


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
        """With the offset that gives the two sets of spectra one mean."""
        offset = stage.offset.copy()
        offset[self._channels] += (original.mean(axis=0) - stage(new).mean(axis=0))[self._channels]
        return replace(stage, offset=offset)

    def piecewise(self, new: Floats, original: Floats) -> list[Standardisation]:
        """The first stage, in three ways."""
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
        """Both stages: the expected signal, given that a spectrum is a mean, a signal and noise."""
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
    """Of maps that have one `back`. A tap on which they agree stays exact, as a category needs."""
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
    """Its directions; each channel's white noise; and how far a new sample will stray from the
    directions that were seen, which is about as far as the last of them did."""
    seen, channels = _directions(differences, _MOST_NOISES), differences.shape[1]
    offsets = np.linspace(0, 1, channels) - np.linspace(0, 1, _WINDOWS)[:, None]
    windows = np.exp(-((offsets / _WINDOW) ** 2) / 4)
    windows *= np.sqrt(_LOCAL_SHARE / (windows**2).sum(axis=0))
    parts = (windows[:, None] * seen).reshape(-1, channels)
    white = float(np.diff(differences, 2).var(axis=0).mean()) / 6
    stray = float(seen[-1] @ seen[-1]) * (len(differences) - 1) / channels
    return np.vstack([seen, parts]), white, stray
