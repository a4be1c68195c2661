"""Stacking: a blend's weights from its parts' held-out predictions, and the blend's own scores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._core import native
from mlpselect._models.predictor import LEAST_VARIANCE, Forecast, Recipe
from mlpselect._validation.means import find_slips
from mlpselect._validation.scores import HeldOut, Scores

# The best weights of one table fit its luck, so those of many reweightings of it are averaged.
_REWEIGHTINGS = 24
# Both sets of weights are shrunk towards equal ones, about as this many further rows would.
_PRIOR_ROWS = 4.0
# A part with less weight in the mean, and less in the variance, is not worth its fit and its
# storage.
_LEAST_WEIGHT, _LEAST_SPREAD = 0.04, 0.2
# A part is given no weight if its error is clearly more than this many times the best one's.
FAR_BEHIND = 1.5
# The variance is itself uncertain, so the tails are never quite Gaussian.
_FREEDOMS = np.geomspace(2.1, 30, 15)
_MOST_CELLS = 10_000  # from which the weights are well known
# Exchanging all wrong variables at once nearly always ends within so many steps, but can cycle.
# Murty's rule, which exchanges only the first, cannot.
_BLOCK_STEPS = 5
_FARTHEST = 1e100  # in deviations, so that the square of a wild prediction stays finite


class Stack(NamedTuple):
    parts: list[int]  # the positions of those that have a use, the weightiest first
    recipe: Recipe  # of those
    scores: Scores  # with the choice of parts and their weights learnt from other samples


def stack(parts: Sequence[Scores]) -> Stack:
    """The blend of these fresh scores, which must share their folds and their transform."""
    tally, outputs = parts[0].tally, parts[0].moments.outputs
    table, slips = tally.table, np.zeros(parts[0].centres.shape, bool)
    centres, y = np.array([part.moments.forecast.mean for part in parts]), table.y[tally.entry_rows]
    for k, j in enumerate(outputs.free):
        slips[:, j] = find_slips(centres[..., k], parts[0].moments.observed[:, k], y[:, j])
    held = tally.cross_fits == np.arange(tally.cross_fits.max() + 1)[:, None]
    everything = np.ones((1, len(y)), bool)
    whole, *recipes = _recipes(parts, slips, np.vstack([everything, ~held]))
    is_useful = whole.centre.any(axis=1) | (
        whole.spread.mean(axis=1) > max(_LEAST_SPREAD, 1.5 / len(parts))
    )
    useful = [int(p) for p in np.argsort(-whole.centre.sum(axis=1), kind="stable") if is_useful[p]]
    (recipe,) = _recipes([parts[p] for p in useful], slips, everything)
    return Stack(useful, recipe, replace(_blended(parts, recipes, held), slips=slips))


def blended(parts: Sequence[Scores], recipe: Recipe) -> Scores:
    """The scores of a given blend. Its predictions are centres until they are `smeared`."""
    return _blended(parts, [recipe], np.ones((1, len(parts[0].centres)), bool))


def _blended(parts: Sequence[Scores], recipes: Sequence[Recipe], sets: Bools) -> Scores:
    tally, (outputs, first, observed, sizes) = parts[0].tally, parts[0].moments
    mean, function, noise = (np.empty(each.shape) for each in first[:3])
    factors, densities = (
        np.empty((len(mean), 1, 1)),
        outputs.log_slope(tally.table.y[tally.entry_rows]),
    )
    for recipe, own in zip(recipes, sets, strict=True):
        each = [
            (f.mean[own], f.function[own], f.noise[own])
            for f in (p.moments.forecast for p in parts)
        ]
        mean[own], function[own], noise[own] = native().pool(recipe, each)
        factors[own], scale = recipe.law.variance_factor, function[own] + noise[own]
        densities[own] += native().log_student(observed[own] - mean[own], scale, recipe.freedom)
    held_out = HeldOut(outputs, Forecast(mean, function, noise, factors), observed, sizes)
    return Scores(
        tally, densities, outputs.to_data(mean), outputs.unlimited(mean), held_out=held_out
    )


def _recipes(parts: Sequence[Scores], slips: Bools, sets: Bools) -> list[Recipe]:
    """A recipe for each set of entries: the mean's weights by squared error, the variance's by
    density.
    """
    tally, (outputs, _, y, _) = parts[0].tally, parts[0].moments
    table, some = tally.table, slice(None, None, 1 + y.size // _MOST_CELLS)
    forecasts = [part.moments.forecast for part in parts]
    # These are all outputs x parts x entries.
    errors = np.transpose([(each.mean - y)[some] for each in forecasts], (2, 0, 1))
    variances = np.array(
        [np.einsum("kii->ik", each.function[some] + each.noise[some]) for each in forecasts]
    )
    misses = [np.where(slips, np.nan, part.errors)[some] / table.output_scale for part in parts]
    in_data = np.transpose(misses, (2, 0, 1))[outputs.free].clip(-_FARTHEST, _FARTHEST)

    weights, samples = (
        (sets * tally.entry_weights)[:, some],
        table.sample_numbers[tally.entry_rows][some],
    )
    luck = np.random.default_rng(0).exponential(size=(_REWEIGHTINGS, table.n_samples))[:, samples]
    centre = np.stack(
        [
            _centre_weights(np.stack(both), weights, luck)
            for both in zip(errors, in_data, strict=True)
        ],
        1,
    )
    is_measured, errors = ~np.isnan(errors[:, 0]), np.nan_to_num(errors)
    own = np.einsum("sdp,dpk->sdk", centre, errors)
    disagreement = np.maximum(np.einsum("sdp,dpk->sdk", centre, errors**2) - own**2, 0)
    logs = np.log(np.maximum(variances.swapaxes(0, 1), LEAST_VARIANCE))
    found = _spread_weights(own**2, disagreement, logs, weights[:, None] * is_measured)
    return [
        Recipe(c.T, s.T, scale, float(nu)) for c, s, scale, nu in zip(centre, *found, strict=True)
    ]


def _centre_weights(errors: Floats, weights: Floats, luck: Floats) -> Floats:
    """Sets x parts: the weights of least squared error, averaged over a Bayesian bootstrap.

    `errors` is 2 x parts x entries: after the transform, where all rows have a say, and in the
    data's units, where the error is stated. The reweightings take them in turn. `weights` is sets x
    entries.
    """
    count, is_used = errors.shape[1], ~np.isnan(errors.sum(axis=(0, 1)))
    errors, weights = errors[..., is_used], weights[:, is_used]
    rows = np.maximum(weights.sum(axis=1) ** 2 / np.maximum((weights**2).sum(axis=1), 1e-300), 1)
    reweighted = (weights[:, None] * luck[:, is_used]).reshape(len(weights), 2, -1, is_used.sum())
    products = (errors[:, :, None] * errors[:, None]).reshape(2, count**2, -1)
    grams = (reweighted @ products.swapaxes(1, 2)).reshape(*reweighted.shape[:3], count, count)
    sizes = np.sqrt(np.einsum("...ii->...i", grams) + 1e-300)
    grams /= sizes[..., None] * sizes[..., None, :]
    grams += (_PRIOR_ROWS / rows)[:, None, None, None, None] * np.eye(count)
    # The least w' G w with a total of 1 is, but for its scale, a non-negative regression.
    is_close = _are_close(weights[:, None, None] * errors**2)[:, :, None]
    best = non_negative(grams, is_close * sizes.min(axis=-1, keepdims=True) / sizes, is_close)
    best *= sizes.min(axis=-1, keepdims=True) / sizes
    total = (best / best.sum(axis=-1, keepdims=True)).mean(axis=(1, 2))
    total[total < np.minimum(_LEAST_WEIGHT, total.max(axis=1, keepdims=True))] = 0
    return np.asarray(total / total.sum(axis=1, keepdims=True))


def _are_close(squares: Floats) -> Bools:
    """Whether each part's error is near the least, or may be by its standard error."""
    count = np.maximum(np.count_nonzero(squares, axis=-1), 1)
    sums = np.maximum(squares.sum(axis=-1), 1e-300)
    shares, best = squares / sums[..., None], sums.argmin(axis=-1)[..., None, None]
    errors = np.linalg.norm(shares - np.take_along_axis(shares, best, -2), axis=-1) * (count > 1)
    gaps = np.log(sums) - np.log(sums.min(axis=-1, keepdims=True))
    return np.asarray(gaps <= np.maximum(errors, 2 * np.log(FAR_BEHIND)))


def non_negative(grams: Floats, targets: Floats, is_allowed: Bools) -> Floats:
    """For each problem, the v >= 0 of least v' G v / 2 - t' v, by principal pivoting.

    SciPy's nnls takes one problem at a time, and there are hundreds.
    """
    shape, unit = targets.shape, np.eye(count := targets.shape[-1])
    grams, targets = grams.reshape(-1, count, count), targets.reshape(-1, count)
    is_allowed = np.broadcast_to(is_allowed, shape).reshape(-1, count)
    is_free, left, found = is_allowed.copy(), np.arange(len(targets)), np.empty(targets.shape)
    for step in range(_BLOCK_STEPS + 2 ** min(count, 8)):
        systems = np.where(is_free[:, None] & is_free[..., None], grams[left], unit)
        values = np.linalg.solve(systems, (targets[left] * is_free)[..., None])
        found[left], pulls = values[..., 0], targets[left] - (grams[left] @ values)[..., 0]
        is_wrong = np.where(is_free, values[..., 0] < 0, is_allowed[left] & (pulls > 1e-12))
        if not (is_open := is_wrong.any(axis=1)).any():
            break
        is_free ^= is_wrong if step < _BLOCK_STEPS else is_wrong & (is_wrong.cumsum(axis=1) == 1)
        is_free, left = is_free[is_open], left[is_open]
    return np.maximum(found, 0).reshape(shape)


def _spread_weights(
    squares: Floats, disagreement: Floats, logs: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each set, the likeliest weights of the parts' log variances, scales and degrees of
    freedom.

    `logs` is outputs x parts x entries, and the others sets x outputs x entries. It takes turns at
    Fisher scoring under a Student density, and at a choice among its degrees of freedom.
    """
    sets, (outputs, count, _) = len(weights), logs.shape
    values, freedom = np.zeros((sets, outputs, count + 1)), np.full((sets, 1, 1), 8.0)
    total, unit = weights.sum(axis=(1, 2)), np.eye(count + 1)
    constants = [
        math.lgamma(nu / 2) - math.lgamma((nu + 1) / 2) + math.log(nu) / 2 for nu in _FREEDOMS
    ]
    for step in range(10):
        spread = np.exp(values[..., :-1]) / np.exp(values[..., :-1]).sum(axis=-1, keepdims=True)
        pooled = spread[:, :, None] @ logs
        own = np.exp(pooled[:, :, 0] + values[..., -1:])
        ratios = squares / (own + disagreement)
        if step in (2, 5):
            # The scale times (nu + 1) / nu is nearly unrelated to nu, and so is held.
            shifts = 2 * np.log1p(1 / freedom[..., 0]) - 2 * np.log1p(1 / _FREEDOMS)
            costs = total[:, None] * (shifts / 2 + constants)
            for k, nu in enumerate(_FREEDOMS):
                tails = np.log1p(ratios * (np.exp(-shifts[:, k, None, None]) / nu))
                costs[:, k] += (nu + 1) / 2 * np.einsum("sdk,sdk->s", weights, tails)
            values[..., -1] += shifts[np.arange(sets), costs.argmin(axis=1), None]
            freedom = _FREEDOMS[costs.argmin(axis=1), None, None]
            continue
        slopes = np.concatenate([spread[..., None] * (logs - pooled), np.ones_like(pooled)], axis=2)
        slopes *= (own / (own + disagreement))[:, :, None]
        pulls = weights * (1 - (freedom + 1) * ratios / (freedom + ratios)) / 2
        of_priors = np.dstack([spread - 1 / count, _PRIOR_ROWS / 2 * values[..., -1:]])
        information = (
            slopes * (weights * freedom / (2 * freedom + 6))[:, :, None] @ slopes.swapaxes(2, 3)
        )
        information += (
            unit * np.dstack([spread, np.full((sets, outputs), _PRIOR_ROWS / 2)])[..., None]
        )
        gradient = slopes @ pulls[..., None] + of_priors[..., None]
        # The curvature of a small weight's logit is far more than its information says.
        change = np.linalg.solve(information + unit * np.abs(gradient) / 2, gradient)[..., 0]
        values -= change.clip(-2, 2)
    spread = np.exp(values[..., :-1])
    return spread / spread.sum(axis=-1, keepdims=True), np.exp(values[..., -1]), freedom.ravel()
