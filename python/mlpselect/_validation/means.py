"""From a model's centre to the conditional mean, as its held-out rows show the way.

The centre is the mean only under Gaussian noise in the data's units. Under a transform it is the
median, under Student noise it ignores a long tail, and of two values it need not lie between them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._table.maps import MeanMap, OutputMap, soft_clip
from mlpselect._table.scaling import Transform
from mlpselect._table.table import Table

# In median absolute residuals: four Gaussian deviations. Student noise has no mean under a log.
_LARGEST_RESIDUAL = 6.0
# In standard errors. A smaller gap between the totals is chance, and closing it would add noise.
_CHANCE_GAP = 1.5
_MOST_ROOT_STEPS = 100  # about ten are usual
# Of the link's offset, log gain and log softness, on a range of 1: vague, about no change.
_LINK_PRIOR_MEANS, _LINK_PRIOR_VARIANCES = np.array([0, 0, -2.0]), np.array([4, 1, 4.0])


def slips_of(outputs: OutputMap, y: Floats, centres: Floats) -> Bools:
    """Which cells are gross slips, such as a lost decimal point, by these held-out centres."""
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
    return _root(left, first, float(end))


def _root(function: Callable[[float], float], a: float, b: float) -> float:
    """Of a function whose sign changes between a and b, by the Illinois method.

    Importing SciPy's solvers would take longer than `train` does on a small table.
    """
    at_a, at_b, tolerance = function(a), function(b), 1e-12 * abs(b - a)
    for _ in range(_MOST_ROOT_STEPS):
        if at_b == 0 or abs(b - a) <= tolerance:
            break
        new = b - (b - a) * (at_b / (at_b - at_a))
        at_new = function(new)
        a, at_a = (a, at_a / 2) if (at_new < 0) == (at_b < 0) else (b, at_b)
        b, at_b = new, at_new
    return b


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


_MOST_SLIPS, _FEWEST_IN_A_TAIL = 0.1, 5  # a share of the rows, which is the tail's length too
# A slip's error is at least this many times any honest one, and a tail like theirs leaves such a
# gap with a chance below exp(-_SURPRISE), 1 in 400.
_GROSS, _SURPRISE = 2.0, 6.0
# Of the rows. Those on so common a value, such as no claim, say nothing of the others' noise.
_PILE = 0.25
# Of their errors. If the models differ by more on such rows, then their neighbours bear them out.
_BORNE_OUT = 0.12


def find_slips(centres: Floats, observed: Floats, y: Floats) -> Bools:
    """Which rows all models, fitted without them, miss grossly and alike.

    `centres` is models x rows. `observed` is in their units, and `y` in the data's.
    """
    values, counts = np.unique(y, return_counts=True, equal_nan=False)
    is_piled = y == values[counts.argmax()] if counts.max() > _PILE * len(y) else False
    rows = np.flatnonzero(np.isfinite(centres - observed).all(axis=0) & ~np.asarray(is_piled))
    is_slip, tail = np.zeros(len(y), bool), max(int(_MOST_SLIPS * len(rows)), _FEWEST_IN_A_TAIL)
    ranks = np.arange(1, min(int(_MOST_SLIPS * len(rows)), len(rows) - tail - 1) + 1)
    if not len(ranks):
        return is_slip
    errors = (centres - observed)[:, rows]
    robust = errors[np.median(np.abs(errors), axis=1).argmin()]
    order = np.argsort(-np.abs(robust))
    logs = np.log(np.abs(robust[order]) + np.finfo(float).tiny)
    # In a Pareto tail, the k-th gap in logs times k is exponential, with Hill's estimate as mean.
    gaps, sums = logs[ranks - 1] - logs[ranks], np.cumsum(logs)
    hill = (sums[ranks + tail - 1] - sums[ranks - 1]) / tail - logs[ranks + tail]
    is_gap = (gaps > math.log(_GROSS)) & (ranks * gaps > _SURPRISE * hill)
    if len(found := order[: ranks[is_gap].max(initial=0)]):
        foreseen = (1 - errors[:, found] / robust[found]).mean(axis=1)
        is_slip[rows[found]] = abs(np.median(foreseen)) < _BORNE_OUT
    return is_slip
