"""The bias, slope and error bars after a transfer, from held-out transfer samples."""

from __future__ import annotations

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from mlpselect._arrays import Bools, Deferred, Floats, Indices, frozen
from mlpselect._fitted.calibration import LEVEL, Calibration, Coverage, ExpectedError
from mlpselect._fitted.domain import Domain
from mlpselect._fitted.figures import by_sample
from mlpselect._fitted.trained import Trained
from mlpselect._table.maps import OutputMap
from mlpselect._table.scaling import mean_where_measured, root_mean_squares
from mlpselect._transfer.predictor import Standardisation, Transferred
from mlpselect._transfer.samples import FEWEST_VALUES, require_related

_LEVELS = np.r_[np.arange(1, 100) / 100, 0.995, 0.999]
_LEAST_VARIANCE = 1e-24  # standardised: it keeps a covariance positive definite
# One-sided confidence that an effect must pass. The slope of a few samples is mostly noise, so it
# is shrunk to 1 by its standard error. After standardising, little is left, so more is asked.
_ORDINARY, _AFTER_STANDARDISING = 0.84, 0.975


def fit_lines(
    predicted: Floats, observed: Floats, samples: Indices, *, is_standardised: bool
) -> Floats:
    """Intercepts and slopes, 2 x outputs, from predicted to observed. NaN is a gap."""
    pairs = (by_sample(*each, samples) for each in zip(observed.T, predicted.T, strict=True))
    return np.transpose([_line(p, y, is_standardised) for y, p in pairs])


def held_out_corrected(
    predicted: Floats,
    observed: Floats,
    folds: list[Bools],
    samples: Indices,
    *,
    is_standardised: bool,
) -> Floats:
    """The predictions, each corrected by lines that were fitted without its fold."""
    corrected = np.empty(predicted.shape)
    for own in folds:
        lines = fit_lines(
            predicted[~own], observed[~own], samples[~own], is_standardised=is_standardised
        )
        corrected[own] = lines[0] + lines[1] * predicted[own]
    return corrected


def _line(predicted: Floats, observed: Floats, is_standardised: bool) -> tuple[float, float]:
    if (count := len(observed)) < 2:
        return 0.0, 1.0
    confidence = _AFTER_STANDARDISING if is_standardised else _ORDINARY
    offsets, errors = predicted - predicted.mean(), observed - predicted
    bias, tilt = errors.mean(), 0.0
    if count > 2 and (spread := offsets @ offsets) > 0:
        tilt = offsets @ errors / spread
        rest = errors - bias - tilt * offsets
        tilt = _shrunk(tilt, rest @ rest / (count - 2) / spread, count - 2, confidence)
        tilt = tilt if tilt > -1 else 0.0
    if is_standardised:
        bias = _shrunk(bias, errors.var(ddof=1) / count, count - 1, confidence)
    return float(bias - tilt * predicted.mean()), 1 + tilt


def _shrunk(estimate: float, variance: float, freedom: int, confidence: float) -> float:
    """The estimate after the non-negative garrote: 0 below the confidence, most of a clear one."""
    from scipy.special import stdtrit

    least = float(stdtrit(freedom, confidence) ** 2 * variance)
    return float(estimate - least / estimate) if estimate**2 > least else 0.0


def added_covariance(variances: Floats, errors: Floats) -> Floats:
    """A covariance of those variances, with the errors' correlations shrunk for few samples."""
    errors = np.nan_to_num(errors)
    unit = errors / np.maximum(np.linalg.norm(errors, axis=0), np.finfo(float).tiny)
    correlation = unit.T @ unit * len(errors) / sum(errors.shape)
    np.fill_diagonal(correlation, 1)
    sizes = np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    return np.asarray(correlation * np.outer(sizes, sizes))


def new_calibration(
    old: Calibration, added: Floats, samples: Floats, sizes: Floats, expected: ExpectedError | None
) -> Calibration:
    """The old calibration, with Student tails for the share of variance that a transfer `added`.

    `sizes` are the held-out samples' errors in their own deviations, with NaN for a gap.
    """
    from scipy.special import fdtri, stdtrit

    freedom, count = np.maximum(samples - 1, 1), len(added)
    before = np.array([old.multiples(level) for level in _LEVELS]) / old.coverage.widening
    student = stdtrit(freedom, (1 + _LEVELS[:, None]) / 2)
    marginal = np.sqrt((1 - added) * before**2 + added * student**2)
    gaussian = NormalDist().inv_cdf((1 + LEVEL) / 2)
    widening = marginal[np.searchsorted(_LEVELS, LEVEL)] / gaussian
    radii, share = np.array([old.radius(level) for level in _LEVELS]), added.mean()
    hotelling = count * fdtri(count, freedom.min(), _LEVELS) / (widening**2).mean()
    known = np.maximum((~np.isnan(sizes)).sum(axis=0), 1)
    calibrated, plain = (frozen((sizes <= gaussian * k).sum(axis=0) / known) for k in (widening, 1))
    joint = np.sqrt((1 - share) * radii**2 + share * hotelling)
    return Calibration(
        _LEVELS,
        marginal,
        joint,
        Coverage(calibrated, plain, frozen(widening)),
        expected,
        None,
        old.unpredicted,
    )


@dataclass(frozen=True, eq=False)
class Carried:
    """The transfer samples as the original model sees them."""

    standardisation: Standardisation | None
    untouched: Floats  # only resampled
    held_out: Floats  # standardised without the sample itself
    domain: Deferred[Domain]


def corrected_and_calibrated(
    trained: Trained,
    carried: Carried,
    y: Floats | None,
    original: Floats | None,
    folds: list[Bools],
    samples: Indices,
) -> tuple[Transferred, Calibration]:
    """The transferred predictor and its calibration.

    An output is judged by its reference values, or if it has too few by the original's predictions.
    """
    if y is not None and trained.has_inferred_limits:
        trained = _without_passed_limits(trained, y)
    inner, stretch, is_paired = trained.predictor, trained.widening, original is not None
    forecast = inner.forecast(carried.held_out)
    predicted, own = forecast.mean, np.einsum("kii->ki", forecast.covariance()) * stretch**2
    usual = inner.law.variance_factor * np.diag(inner.typical_noise) * stretch**2
    observed = np.full(predicted.shape, np.nan) if y is None else inner.outputs(y)
    if mean := inner.outputs.mean:  # the line brings a centre to the mean, which is shifted again
        is_plain = inner.outputs.transform.is_linear & (mean.softness == 0)
        observed -= (mean.shift * is_plain)[inner.outputs.free] / inner.outputs.scale
    has_references = _count(observed, samples) >= FEWEST_VALUES
    observed[:, ~has_references] = np.nan
    require_related(predicted, observed, usual)
    intercepts, slopes = fit_lines(predicted, observed, samples, is_standardised=is_paired)
    corrected = held_out_corrected(predicted, observed, folds, samples, is_standardised=is_paired)
    outputs = replace(
        inner.outputs,
        matrix=slopes[:, None] * inner.outputs.matrix,
        offset=inner.outputs.offset + intercepts @ inner.outputs.matrix,
    )

    total = mean_where_measured(((corrected - observed) / slopes) ** 2, observed)
    if original is None:
        # Far from its training rows, a model overstates the error that the line leaves.
        kept = np.minimum(1, np.maximum(total, usual) / own.mean(axis=0))
        own, stretch, target, added = own * kept, stretch * np.sqrt(kept), observed, 0 * total
    else:
        before = inner.centre(original)
        target = np.where(has_references, observed, before)
        added = ((predicted - before) ** 2).mean(axis=0)
    errors = (corrected - target) / slopes
    covariance = added_covariance(np.fmax(added, total - own.mean(axis=0)), errors)

    truth = np.where(_gaps(target, outputs), np.nan, inner.outputs.to_mean(np.nan_to_num(target)))
    truth = truth if y is None else np.where(_gaps(observed, outputs), truth, y)
    missed = inner.outputs.to_mean(corrected) - truth
    counts = np.maximum(_count(truth, samples), 1.0)
    figures = [
        counts,
        np.nan_to_num(root_mean_squares(inner.predict(carried.untouched) - truth, truth)),
        np.nan_to_num(root_mean_squares(missed, truth)),
        (inner.outputs.to_data(predicted) - outputs.to_data(predicted)).mean(axis=0),
        np.hypot.reduce(outputs.matrix, initial=0)
        / np.hypot.reduce(inner.outputs.matrix, initial=0),
    ]
    old, expected = trained.calibration.get(), ExpectedError.of(missed, None, counts)
    if old.expected:
        # Errors against the original lack its own; and the samples may have been its training rows.
        lacks_own = (~has_references) @ (outputs.matrix != 0)
        both = expected.rmse, old.expected.rmse
        expected = replace(expected, rmse=np.where(lacks_own, np.hypot(*both), np.maximum(*both)))

    deviations = outputs.deviations(own[:, :, None] * np.eye(len(slopes)) + covariance)
    share = (
        outputs.deviations(covariance[None])[0] / root_mean_squares(deviations, deviations)
    ) ** 2
    sizes = np.abs(np.nan_to_num(errors) @ outputs.matrix) / deviations
    sizes[np.isnan(truth)] = np.nan
    return (
        Transferred.around(
            trained, carried.standardisation, outputs, stretch, covariance, np.transpose(figures)
        ),
        new_calibration(old, np.minimum(share, 1), counts, sizes, expected),
    )


def _without_passed_limits(trained: Trained, y: Floats) -> Trained:
    """The model without the inferred limits that these reference values pass."""
    outputs = trained.predictor.outputs
    if outputs.limits is None or outputs.mean is None:
        return trained
    is_passed = np.array([(y < outputs.limits[0]).any(axis=0), (y > outputs.limits[1]).any(axis=0)])
    limits = np.where(
        is_passed & (outputs.mean.softness == 0), [[-np.inf], [np.inf]], outputs.limits
    )
    return replace(
        trained, predictor=replace(trained.predictor, outputs=replace(outputs, limits=limits))
    )


def _count(values: Floats, samples: Indices) -> Floats:
    """For each column, the samples that have a value."""
    return np.array([len(np.unique(samples[~np.isnan(column)])) for column in values.T], float)


def _gaps(z: Floats, outputs: OutputMap) -> Bools:
    """Where each output is unknown, given the gaps among the free outputs z."""
    return np.asarray(np.isnan(z) @ (outputs.matrix != 0))
