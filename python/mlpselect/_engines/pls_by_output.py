"""PLS as a chemometrician tunes it: each output has its own rows, pretreatment and factors."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._engines.base import Request
from mlpselect._engines.noise_covariance import NOISE_FLOOR, correlation_across_gaps, equal_samples
from mlpselect._engines.pls_fitting import MOST_CHOSEN_FACTORS, Factors, inner_folds, member_of
from mlpselect._engines.pretreated import Pretreated, by_output, pretreated, spectrum_read_by
from mlpselect._predictors.law import Law
from mlpselect._predictors.mixture import Mixture
from mlpselect._spec.regressions import PLS

# Of a score's length before it is made orthogonal to the earlier ones: what is left is rounding.
_SPENT = 1e-9


@dataclass(frozen=True, eq=False)
class Tuning:
    """One output's errors on inner folds. The arrays are views x factors from 1 up x rows."""

    rows: Indices  # among the request's: those that have the output
    errors: Floats
    leverages: Floats
    view: int
    factors: int


def tune(request: Request) -> tuple[list[Pretreated], list[Tuning]]:
    spec, training, data = request.spec, request.training, request.data
    assert isinstance(spec, PLS)
    table, rows = training.table, training.rows
    spectrum = spectrum_read_by(table, spec) if spec.tuned or table.spectrum else None
    views = list(pretreated(table, spec, rows, spectrum, is_open=spec.tuned))
    xs, tunings = np.array([_narrowed(view.z * _column_sizes(view, spec)) for view in views]), []
    for y in data.outputs(table.y[rows]).T:
        own = np.flatnonzero(~np.isnan(y))
        generator = np.random.default_rng([request.seed, 4]) if request.options.shuffle else None
        fold_of = inner_folds(table.sample_numbers[rows[own]], generator)
        weights, spanned = data.rows.weights[own], len(own) - np.bincount(fold_of).max() - 1
        count = spec.factors or max(min(MOST_CHOSEN_FACTORS, spanned, xs.shape[2]), 1)
        errors, leverages = _held_out_paths(xs[:, own], y[own], weights, fold_of, count)
        squares = errors**2 @ weights
        squares[:, : (spec.factors or 1) - 1] = math.inf
        view, best = np.unravel_index(squares.argmin(), squares.shape)
        tunings.append(Tuning(own, errors, leverages, int(view), int(best) + 1))
    return views, tunings


def fit_by_output(request: Request) -> Mixture:
    spec, data, (views, tunings) = request.spec, request.data, tune(request)
    assert isinstance(spec, PLS)
    table, rows, weights = request.training.table, request.training.rows, data.rows.weights
    y = data.outputs(table.y[rows])
    errors = np.full(y.shape, np.nan)
    for j, each in enumerate(tunings):
        best = each.view, each.factors - 1
        # A held-out error has the variance of the noise times 1 + leverage.
        errors[each.rows, j] = each.errors[best] / np.sqrt(1 + each.leverages[best])
    squares = weights @ np.nan_to_num(errors) ** 2 / (weights @ ~np.isnan(errors))
    sizes = np.sqrt(squares + NOISE_FLOOR)
    noise = np.outer(sizes, sizes) * (correlation_across_gaps(errors) if len(sizes) > 1 else 1)
    samples = table.sample_numbers[rows]
    freedom = min(equal_samples(samples[each.rows], weights[each.rows]) for each in tunings)
    law, parts = Law(math.inf, freedom, 1.0, adds_uncertainty=True, reach=math.inf), []
    for j, each in enumerate(tunings):
        view, own = views[each.view], each.rows
        column_sizes = _column_sizes(view, spec)
        fit = Factors.of(view.z[own] * column_sizes, y[own, j, None], weights[own], each.factors)
        to_scores = column_sizes[:, None] * fit.rotations
        member = member_of(fit.as_output(j, len(sizes)), view.inputs, to_scores, noise, len(own))
        parts.append(Mixture(data.outputs, law, (member,), np.ones(1)))
    return by_output(parts, np.eye(len(parts)))


def _column_sizes(view: Pretreated, spec: PLS) -> Floats:
    """Inputs beside a spectrum have, together, as much variance as it has."""
    sizes = view.inputs.scale * (view.is_seen & ~view.is_beside)
    if spec.scale or spec._is_scaled or not sizes.any():
        return view.is_seen.astype(float)
    sizes = sizes / sizes.max()
    is_beside = view.is_beside & view.is_seen
    return np.where(is_beside, np.linalg.norm(sizes) / math.sqrt(is_beside.sum() or 1), sizes)


def _narrowed(x: Floats) -> Floats:
    """PLS is the same in any orthonormal basis, and the rows' own is shorter than a spectrum."""
    return np.asarray(np.linalg.qr(x.T, mode="r")).T if x.shape[1] > 2 * len(x) else x


def _held_out_paths(
    xs: Floats, y: Floats, row_weights: Floats, fold_of: Indices, count: int
) -> tuple[Floats, Floats]:
    """Errors and leverages, views x factors x rows. Each product advances all views and folds.

    A fold gives its own rows no weight, and their scores follow from the same steps as the others'.
    """
    is_out = fold_of == np.unique(fold_of)[:, None]
    shares = row_weights * ~is_out
    shares /= shares.sum(axis=1, keepdims=True)

    def mean(values: Floats) -> Floats:
        return np.asarray(np.einsum("fn,vfn->vf", shares, values)[..., None])

    scores = np.ones((len(xs), len(shares), count + 1, len(y)))  # the first stands for the mean
    rest, errors = y - shares @ y[:, None], np.empty((len(xs), count, len(y)))
    for k in range(1, count + 1):
        score = (shares * rest) @ xs @ xs.swapaxes(1, 2)
        score -= mean(score)
        before, earlier = np.sqrt(mean(score**2)), scores[:, :, :k]
        for _ in range(2):  # once leaves rounding errors, which late factors would be made of
            overlaps = earlier @ (shares * score)[..., None]
            score -= (overlaps.swapaxes(2, 3) @ earlier)[:, :, 0]
        length = np.sqrt(mean(score**2))
        scores[:, :, k] = score = score / np.where(length > _SPENT * before, length, math.inf)
        rest = rest - score * mean(score * rest)
        errors[:, k - 1] = -(rest * is_out).sum(axis=1)
    inverse_rows = is_out / (~is_out).sum(axis=1, keepdims=True)
    return errors, np.einsum("vfkn,fn->vkn", scores**2, inverse_rows).cumsum(axis=1)[:, 1:]
