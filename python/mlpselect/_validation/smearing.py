"""From a model's centre to the conditional mean, as its held-out rows show the way.

The centre is the mean only under Gaussian noise in the data's units. Under a transform it is the
median, under Student noise it ignores a long tail, and of two values it need not lie between them.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._predictors.mixture import Mixture
from mlpselect._table.maps import MeanMap, OutputMap, soft_clip
from mlpselect._table.scaling import Transform
from mlpselect._table.table import Table
from mlpselect._validation.slips import find_slips

# In median absolute residuals: four Gaussian deviations. Student noise has no mean under a log.
_LARGEST_RESIDUAL = 6.0
# In standard errors. A smaller gap between the totals is chance, and closing it would add noise.
_CHANCE_GAP = 1.5
# Of the link's offset, log gain and log softness, on a range of 1: vague, about no change.
_LINK_PRIOR_MEANS, _LINK_PRIOR_VARIANCES = np.array([0, 0, -2.0]), np.array([4, 1, 4.0])


def is_off_centre(predictor: Mixture, table: Table) -> bool:
    """Whether the mean differs from the centre, so that held-out rows are needed to find it."""
    is_robust = any(math.isfinite(part.law.noise_freedom) for part, _ in predictor.weighted_parts)
    return (
        is_robust or predictor.outputs.transform.kind != "none" or bool(table.is_two_valued.any())
    )


def slips_of(outputs: OutputMap, y: Floats, centres: Floats) -> Bools:
    """Rows x outputs, as one model's held-out centres show them."""
    with np.errstate(all="ignore"):
        t, observed = (outputs.transform.forward(each) for each in (centres, y))
    return np.transpose(
        [find_slips(t[None, :, j], observed[:, j], y[:, j]) for j in range(len(y.T))]
    )


def with_mean(
    outputs: OutputMap, table: Table, rows: Indices, centres: Floats, is_used: Bools
) -> OutputMap:
    """`outputs`, with the map that takes its centres to means.

    `centres` are held-out ones for these rows, in the data's units and not yet within limits.
    `is_used` marks the cells to learn from.
    """
    shift, gain, softness = MeanMap.plain(len(outputs.offset)).rows
    with np.errstate(all="ignore"):
        t, observed = (outputs.transform.forward(each) for each in (centres, table.y[rows]))
    weights, samples = table.weights[rows] / np.bincount(rows)[rows], table.sample_numbers[rows]
    # The total of only some rows, such as the later ones, may differ by a drift.
    is_whole = len(np.unique(rows)) == len(table)
    for j in outputs.free:
        y, known = table.y[rows, j], np.isfinite(observed[:, j] - t[:, j]) & is_used[:, j]
        if known.sum() < 2:
            continue
        transform = outputs.transform.of_column(j)
        limits = (-math.inf, math.inf) if outputs.limits is None else outputs.limits[:, j]
        if table.is_two_valued[j] and outputs.transform.is_linear[j]:
            ends = transform.forward(np.asarray(limits))
            link = _link(t[known, j], observed[known, j], weights[known], *ends)
            shift[j], gain[j], softness[j] = *link[:2], link[2] * np.ptp(limits)
            continue
        own = t[known, j], y[known], weights[known]
        shift[j] = 0.0 if outputs.transform.is_linear[j] else _smearing(transform, *own)
        if is_whole:
            shift[j] = _matching_total(transform, limits, shift[j], *own, samples[known])
    if len(outputs.free) < len(shift):  # the others follow the free ones
        shift = shift[outputs.free] / outputs.scale @ outputs.matrix
    return replace(outputs, mean=MeanMap(shift, gain, softness))


def _smearing(transform: Transform, t: Floats, y: Floats, weights: Floats) -> float:
    """Duan's (1983) estimate at the median centre, as a shift of t. Under a log it is a factor."""
    residuals, typical = transform.forward(y) - t, np.median(t)
    bound = _LARGEST_RESIDUAL * np.median(np.abs(residuals))
    values = transform.inverse(typical + residuals.clip(-bound, bound))
    return float(transform.forward(np.array([np.average(values, weights=weights)]))[0] - typical)


def _matching_total(
    transform: Transform,
    limits: Floats | tuple[float, float],
    first: float,
    t: Floats,
    y: Floats,
    weights: Floats,
    samples: Indices,
) -> float:
    """A shift of t: `first`, moved towards the one that gives the observed total.

    The non-negative garrote leaves a gap that chance explains, and closes most of a clear one.
    Skewed noise does draw a robust centre away, so there any gap within a typical error is closed.
    """
    from scipy.optimize import brentq

    shares, unit = weights / weights.sum(), np.abs(y).max() or 1.0

    def errors(shift: float) -> Floats:
        # One wild extrapolation must not set the level of all other rows.
        predicted = np.clip(transform.inverse(t + shift), y.min() - np.ptp(y), y.max() + np.ptp(y))
        return np.asarray((np.clip(predicted, *limits) - y) / unit)

    gap = shares @ (at_first := errors(first))
    chance = _CHANCE_GAP * math.hypot(*np.bincount(samples, shares * (at_first - gap)))
    residuals = transform.forward(y) - t
    low, middle, high = np.quantile(residuals, [0.1, 0.5, 0.9])
    # Kelly's skewness has a standard error of about 1 / √n, whatever the far tails.
    is_skewed = abs(high + low - 2 * middle) > 2 * (high - low) / math.sqrt(len(y))
    if is_skewed and abs(gap) < np.median(np.abs(at_first - gap)):
        chance = 0.0
    if not abs(gap) > chance:
        return first

    def left(shift: float) -> float:
        return float(shares @ errors(shift) - chance**2 / gap)

    end = residuals.max() if gap < 0 else residuals.min()
    if not left(first) * left(end) < 0:
        return first
    return float(brentq(left, first, end, xtol=1e-12 * abs(end - first)))


def _link(t: Floats, y: Floats, weights: Floats, low: float, high: float) -> tuple[float, ...]:
    """The shift, the gain and the softness, as a share of the range, of least log loss.

    A soft clip runs from the identity, for a centre that is a probability already, to the logistic
    function, for one that is only a score.
    """
    from scipy.optimize import minimize

    centre, is_high = (t - low) / (high - low), y > (low + high) / 2
    rate = np.average(is_high, weights=weights)

    def line(values: Floats) -> tuple[float, float, float]:
        softness = math.exp(values[2])
        flattening = 1 + 4 * softness  # about what the soft clip takes off the slope
        gain = math.exp(values[1]) * flattening
        return rate + values[0] * flattening - gain * rate, gain, softness

    def loss(values: Floats) -> float:
        offset, gain, softness = line(values)
        score = offset + gain * centre
        chance = soft_clip(np.where(is_high, score, 1 - score), 0, 1, softness)
        prior = ((values - _LINK_PRIOR_MEANS) ** 2 / _LINK_PRIOR_VARIANCES).sum() / 2
        return float(prior - weights @ np.log(np.maximum(chance, np.finfo(float).tiny)))

    bounds = [(-9, 9)] * 3  # over four prior deviations, where nothing overflows
    offset, gain, softness = line(minimize(loss, _LINK_PRIOR_MEANS, bounds=bounds).x)
    return low + offset * (high - low) - gain * low, gain, softness
