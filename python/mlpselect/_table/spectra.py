"""Preprocessing along each row, and the directions that components are taken in."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from mlpselect._arrays import Floats, frozen
from mlpselect._errors import InputError
from mlpselect._table.scaling import centre_and_scale

MAX_CHANNELS = 5_000  # for preprocessing, whose matrices are channels x channels
_NEGLIGIBLE = 1e-11  # of the first component's size
_ROUNDING = 32 * np.finfo(float).eps
_FEWEST_FOR_SCATTER = 3
MSC = "msc"
_STEP = re.compile(
    r"(snv|msc|detrend:(?P<trend>\d)|savgol:(?P<window>\d{1,4}):(?P<order>\d\d?):\d\d?)"
    r"(@(?P<first>\d{1,9}):(?P<end>\d{1,9}))?"
)


@dataclass(frozen=True, eq=False)
class Step:
    """A pretreatment of the values from `first` on. It leaves the others as they are."""

    first: int
    count: int

    is_linear = True

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.count)

    def of(self, spectra: Floats) -> Floats:
        raise NotImplementedError

    def pulled_back(self, spectra: Floats, slopes: Floats) -> Floats:
        """From slopes by its results, rows x outputs x channels, to those by `spectra`."""
        raise NotImplementedError


class Snv(Step):
    is_linear = False

    def of(self, spectra: Floats) -> Floats:
        return standard_normal_variate(spectra)

    def pulled_back(self, spectra: Floats, slopes: Floats) -> Floats:
        """With v = SNV(x) and deviation s: dv/dx = (I - 11'/p - vv'/(p - 1)) / s."""
        unit = self.of(spectra)[:, None] / math.sqrt(self.count - 1)
        deviation = np.where(unit.any(axis=2), spectra.std(axis=1, ddof=1)[:, None], np.inf)
        along = (slopes * unit).sum(axis=2, keepdims=True)
        centred = slopes - slopes.mean(axis=2, keepdims=True)
        return np.asarray((centred - along * unit) / deviation[:, :, None])


@dataclass(frozen=True, eq=False)
class Msc(Step):
    """Fits each row as offset + gain * reference, and undoes both. A gain of 0 is left in."""

    reference: Floats

    is_linear = False

    @property
    def gauge(self) -> Floats:
        """Its product with a centred row is the gain."""
        centred = self.reference - self.reference.mean()
        length = math.hypot(*centred) or math.inf
        return np.asarray(centred / length / length)

    def of(self, spectra: Floats) -> Floats:
        return np.asarray(self._shapes_and_gains(spectra)[0] + self.reference.mean())

    def pulled_back(self, spectra: Floats, slopes: Floats) -> Floats:
        shapes, gains = self._shapes_and_gains(spectra)
        along = (slopes * shapes[:, None]).sum(axis=2, keepdims=True)
        centred = slopes - slopes.mean(axis=2, keepdims=True)
        return np.asarray((centred - along * self.gauge) / gains[:, None])

    def _shapes_and_gains(self, spectra: Floats) -> tuple[Floats, Floats]:
        centred = spectra - spectra[:, :1]
        centred -= centred.mean(axis=1, keepdims=True)
        gains = centred @ self.gauge[:, None]
        gains[gains == 0] = 1
        return centred / gains, gains


@dataclass(frozen=True, eq=False)
class Detrend(Step):
    order: int

    @property
    def basis(self) -> Floats:
        """Orthonormal polynomials: channels x terms."""
        places = np.linspace(-1, 1, self.count)
        return np.asarray(np.linalg.qr(np.polynomial.legendre.legvander(places, self.order))[0])

    def of(self, spectra: Floats) -> Floats:
        basis = self.basis
        return spectra - spectra @ basis @ basis.T

    def pulled_back(self, spectra: Floats, slopes: Floats) -> Floats:
        return self.of(slopes)


@dataclass(frozen=True, eq=False)
class Filter(Step):
    word: str
    is_banded: bool  # the same numbers but for rounding, and with no limit on the channels

    @property
    def taps(self) -> Floats:
        """A column for each place in the window."""
        return filter_matrix(self.word, int(self.word.split(":")[1]))

    def of(self, spectra: Floats) -> Floats:
        return np.asarray(spectra @ self._matrix)

    def pulled_back(self, spectra: Floats, slopes: Floats) -> Floats:
        return np.asarray(slopes.reshape(-1, self.count) @ self._matrix.T).reshape(slopes.shape)

    @property
    def _matrix(self) -> Any:
        if not self.is_banded:
            return filter_matrix(self.word, self.count)
        from scipy.sparse import csc_array

        taps, channels = self.taps, np.arange(self.count)
        first = np.clip(channels - len(taps) // 2, 0, self.count - len(taps))
        sources = (first[:, None] + np.arange(len(taps))).ravel()
        ends = np.arange(self.count + 1) * len(taps)
        return csc_array((taps.T[channels - first].ravel(), sources, ends))


def read_steps(steps: Sequence[str], width: int, reference: Floats | None = None) -> list[Step]:
    """A step is a word of `preprocess`. After WORD@FIRST:END it acts on that part of a row."""

    def read(step: str) -> Step:
        word, _, span = step.partition("@")
        first, end = map(int, span.split(":")) if span else (0, width)
        kind, _, order = word.partition(":")
        if kind == "savgol":
            return Filter(first, end - first, word, bool(span))
        if kind == "detrend":
            return Detrend(first, end - first, int(order))
        if end - first < _FEWEST_FOR_SCATTER:
            raise InputError(f"preprocess={word!r} needs spectra, but there are {width} inputs.")
        if kind == "snv":
            return Snv(first, end - first)
        assert reference is not None
        return Msc(first, end - first, reference[first:end])

    return list(map(read, steps))


def apply_steps(x: Floats, steps: Sequence[str], reference: Floats | None = None) -> Floats:
    return reduce(_after, read_steps(steps, x.shape[1], reference), x)


def slopes_before(steps: Sequence[Step], x: Floats, slopes: Floats) -> Floats:
    """From slopes by the steps' results, rows x outputs x values, to those by x."""
    slopes, sources = slopes.copy(), accumulate(steps[:-1], _after, initial=x)
    for step, values in reversed(list(zip(steps, sources, strict=False))):
        slopes[..., step.span] = step.pulled_back(values[:, step.span], slopes[..., step.span])
    return slopes


def _after(x: Floats, step: Step) -> Floats:
    if step.count == x.shape[1]:
        return step.of(x)
    x = x.copy()
    x[:, step.span] = step.of(x[:, step.span])
    return x


def reference_for(x: Floats, steps: Sequence[str]) -> Floats | None:
    """If MSC is among the steps, the mean of the rows as they reach it."""
    places = [i for i, step in enumerate(steps) if step.startswith(MSC)]
    return apply_steps(x, steps[: places[0]]).mean(axis=0) if places else None


def without_reference(steps: Sequence[str]) -> tuple[str, ...]:
    """SNV takes out the same offset and nearly the same gain as MSC, and learns nothing."""
    return tuple(step.replace(MSC, "snv") for step in steps)


def are_steps_of(steps: Sequence[str], width: int) -> bool:
    """For a model file: whether these are spelt out in full, and fit into a row."""
    for step in steps:
        if not (match := _STEP.fullmatch(step)):
            return False
        first, end = int(match["first"] or 0), int(match["end"] or width)
        least = int(match["window"] or (1 if match["trend"] else _FEWEST_FOR_SCATTER))
        if match["window"] and (least % 2 == 0 or int(match["order"]) >= least):
            return False
        if not first + least <= end <= width:
            return False
    return True


def preprocessed(
    x: Floats, steps: Sequence[str], reference: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """The rows after the steps, with each column's mean and deviation.

    A step can cancel all that varied, as a derivative does an offset. The rounding that is left
    gets a deviation of 0, since scaling would blow it up into an input.
    """
    values = apply_steps(x, steps, reference)
    centre, scale = centre_and_scale(values)
    if each := read_steps(steps, x.shape[1], reference):
        end = max(step.span.stop for step in each)
        size = 1 if any(isinstance(step, Snv) for step in each) else np.abs(x[:, :end]).max()
        scale[:end][scale[:end] < _ROUNDING * size] = 0
    return values, centre, scale


def standard_normal_variate(x: Floats) -> Floats:
    """Each row less its mean, over its deviation (divisor channels - 1). A flat row gives zeros."""
    centre, scale = centre_and_scale(x.T)
    scale = np.where(scale > 0, scale, np.inf) * math.sqrt(x.shape[1] / (x.shape[1] - 1))
    return (x - centre[:, None]) / scale[:, None]


@lru_cache(maxsize=4)
def filter_matrix(step: str, channels: int) -> Floats:
    """A Savitzky-Golay filter as the matrix that rows are multiplied by.

    Each channel takes the value, or derivative per channel, of the polynomial fitted to the window
    around it. At the ends the window stays inside the spectrum.
    """
    window, order, derivative = map(int, step.split(":")[1:])
    if window > channels:
        raise InputError(f"preprocess={step!r} has a window wider than the {channels} inputs.")
    half = window // 2
    places = (np.arange(window) - half) / max(half, 1)
    coefficients = np.linalg.pinv(np.polynomial.polynomial.polyvander(places, order))
    slopes = np.polynomial.polynomial.polyder(coefficients, derivative, scl=1 / max(half, 1))
    taps = np.polynomial.polynomial.polyval(places, slopes)
    matrix = np.zeros((channels, channels))
    for channel in range(channels):
        first = min(max(channel - half, 0), channels - window)
        matrix[first : first + window, channel] = taps[:, channel - first]
    return frozen(matrix)


def principal_directions(centred: Floats, count: int) -> Floats:
    """Inputs by components; fewer than `count` if the rows span no more."""
    _, sizes, directions = np.linalg.svd(centred, full_matrices=False)
    rank = int((sizes > _NEGLIGIBLE * sizes[0]).sum())
    return _with_fixed_signs(directions[: min(count, rank)].T)


def pls_directions(centred: Floats, y: Floats, count: int) -> Floats:
    """PLS2's rotations: each score has the most covariance with what is left of the outputs."""
    rest = centred.copy()
    rotations, loadings = np.empty((2, centred.shape[1], 0))
    first_size = 0.0
    for _ in range(count):
        left, sizes, _ = np.linalg.svd(rest.T @ y, full_matrices=False)
        first_size = first_size or sizes[0]
        if not sizes[0] > _NEGLIGIBLE * first_size:
            break
        weight = left[:, 0]
        score = rest @ weight
        loading = rest.T @ score / (score @ score)
        rest -= np.outer(score, loading)
        rotations = np.column_stack([rotations, weight - rotations @ (loadings.T @ weight)])
        loadings = np.column_stack([loadings, loading])
    return _with_fixed_signs(rotations)


def _with_fixed_signs(directions: Floats) -> Floats:
    largest = directions[np.abs(directions).argmax(axis=0), np.arange(directions.shape[1])]
    return np.asarray(directions * np.sign(largest))
