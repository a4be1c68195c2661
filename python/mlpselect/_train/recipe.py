"""A blend's weights, from held-out rows: the centre by squared error, the spread by density."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._predictors.blend import Recipe

# The best weights of one table fit its luck, so those of many reweightings of it are averaged.
_REWEIGHTINGS = 24
# Both sets of weights are shrunk towards equal ones, about as this many further rows would.
_PRIOR_ROWS = 4.0
# A part with less weight is not worth its fit and its place in the file.
_LEAST_WEIGHT = 0.04
# A part is given no weight if its error is clearly more than this many times the best one's.
FAR_BEHIND = 1.5
# The variance is itself uncertain, so the tails are never quite Gaussian.
_FREEDOM_RANGE = 2.1, 30.0


def fit_recipe(
    centres: Floats, variances: Floats, y: Floats, misses: Floats, weights: Floats, samples: Indices
) -> Recipe:
    """The first two are parts x rows x outputs. All is standardised, with NaN in `y` for a gap.

    `misses` are the errors of the parts' means in the data's units, with NaN for a gap or a slip.
    Rows of one sample count as one piece of luck.
    """
    count, _, outputs = centres.shape
    draws = np.random.default_rng(0).exponential(size=(_REWEIGHTINGS, samples.max() + 1))
    errors, is_used = np.stack([centres - y, misses]), ~np.isnan(misses.sum(axis=0))
    centre = np.column_stack(
        [
            _centre(errors[..., own, j], weights[own], draws[:, samples[own]])
            for j, own in enumerate(is_used.T)
        ]
    )
    bare = Recipe(centre, np.full(centre.shape, 1 / count), np.ones(outputs), np.inf)
    squares, weights = np.nan_to_num(bare.mean(centres) - y) ** 2, weights[:, None] * ~np.isnan(y)
    return _with_spread(bare, squares, bare.disagreement(centres), np.log(variances), weights)


def _centre(errors: Floats, weights: Floats, reweightings: Floats) -> Floats:
    """Stacking weights by squared error, which only the mean minimises, under a Bayesian bootstrap.

    `errors` is 2 x parts x rows: after the transform, where all rows have a say, and in the data's
    units, where the error is stated. The reweightings take them in turn.
    """
    total = np.zeros(errors.shape[1])
    if not len(weights):
        return total + 1 / len(total)
    rows = weights.sum() ** 2 / (weights @ weights)
    are_close = [_are_close(weights * each**2) for each in errors]
    for number, each in enumerate(reweightings):
        close = are_close[number % 2]
        total[close] += _stacked(errors[number % 2, close], weights * each, rows)
    total[total < min(_LEAST_WEIGHT * total.sum(), total.max())] = 0
    return np.asarray(total / total.sum())


def _are_close(squares: Floats) -> Bools:
    """Whether each part is near the best one, or may be by its standard error."""
    means = np.maximum(squares.mean(axis=1), 1e-300)
    shares, best = squares / means[:, None], means.argmin()
    errors = (shares - shares[best]).std(axis=1) / np.sqrt(squares.shape[1])
    return np.asarray(np.log(means / means[best]) <= np.maximum(errors, 2 * np.log(FAR_BEHIND)))


def _stacked(errors: Floats, weights: Floats, rows: float) -> Floats:
    from scipy.optimize import nnls

    count = len(errors)
    gram = (errors * weights) @ errors.T + 1e-300 * np.eye(count)
    sizes = np.sqrt(np.diag(gram))
    gram = gram / sizes / sizes[:, None] + _PRIOR_ROWS / rows * np.eye(count)
    # The least w' G w with a total of 1 is, but for its scale, this non-negative regression.
    system = np.vstack([np.linalg.cholesky(gram).T, sizes.min() / sizes])
    best = nnls(system, np.append(np.zeros(count), 1))[0] / sizes
    return np.asarray(best / best.sum())


def _with_spread(
    bare: Recipe, squares: Floats, disagreement: Floats, logs: Floats, weights: Floats
) -> Recipe:
    """The most probable spread, scale and tails under a Student density for each output."""
    from scipy.optimize import minimize
    from scipy.special import digamma, gammaln, softmax

    count, outputs = bare.centre.shape
    total = weights.sum()

    def unpacked(values: Floats) -> tuple[Floats, Floats, float]:
        logits, log_scale = values[:-1].reshape(count + 1, outputs)[:-1], values[-1 - outputs : -1]
        return softmax(logits, axis=0), log_scale, float(values[-1])

    def loss(values: Floats) -> tuple[float, Floats]:
        spread, log_scale, log_freedom = unpacked(values)
        nu, pooled_logs = np.exp(log_freedom), np.einsum("pd,pkd->kd", spread, logs)
        pooled = np.exp(pooled_logs + log_scale)
        variance = pooled + disagreement
        ratio = squares / variance / nu
        tails, pull = np.log1p(ratio), (nu + 1) * ratio / (1 + ratio)
        constant = gammaln(nu / 2) - gammaln((nu + 1) / 2) + log_freedom / 2
        value = (weights * (np.log(variance) + (nu + 1) * tails)).sum() / 2 + total * constant
        value += _PRIOR_ROWS * (log_scale**2 / 4).sum() - np.log(spread).sum() / count
        by_log = weights * (1 - pull) / 2 * pooled / variance
        by_logits = (
            spread * np.einsum("kd,pkd->pd", by_log, logs - pooled_logs) + spread - 1 / count
        )
        by_freedom = (weights * (nu * tails - pull)).sum() / 2
        by_freedom += total * (nu * (digamma(nu / 2) - digamma((nu + 1) / 2)) + 1) / 2
        by_scale = by_log.sum(axis=0) + _PRIOR_ROWS * log_scale / 2
        return value / total, np.r_[by_logits.ravel(), by_scale, by_freedom] / total

    start = np.append(np.zeros((count + 1) * outputs), np.log(8))
    bounds = [(-20, 20)] * (len(start) - 1) + [tuple(np.log(_FREEDOM_RANGE))]
    found = minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}
    )
    spread, log_scale, log_freedom = unpacked(found.x)
    return Recipe(bare.centre, spread, np.exp(log_scale), float(np.exp(log_freedom)))
