"""Preprocessing along each row, and the directions that components are taken in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from mlpselect._arrays import Floats, frozen
from mlpselect._errors import InputError
from mlpselect._table.scaling import centre_and_scale

MAX_CHANNELS = 5_000  # for preprocessing, whose matrices are channels x channels
_NEGLIGIBLE = 1e-11  # of the first component's size
_ROUNDING = 32 * np.finfo(float).eps


def apply_steps(x: Floats, steps: Sequence[str]) -> Floats:
    for step in steps:
        x = standard_normal_variate(x) if step == "snv" else x @ filter_matrix(step, x.shape[1])
    return x


def preprocessed(x: Floats, steps: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    """The rows after the steps, with each column's mean and deviation.

    A step can cancel all that varied, as a derivative does an offset. The rounding that is left
    gets a deviation of 0, since scaling would blow it up into an input.
    """
    values = apply_steps(x, steps)
    centre, scale = centre_and_scale(values)
    if steps:
        scale[scale < _ROUNDING * (1 if "snv" in steps else np.abs(x).max())] = 0
    return values, centre, scale


def standard_normal_variate(x: Floats) -> Floats:
    """Each row less its mean, over its deviation (divisor channels - 1). A flat row gives zeros."""
    if x.shape[1] < 3:
        raise InputError(f"preprocess='snv' needs spectra, but there are {x.shape[1]} inputs.")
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
