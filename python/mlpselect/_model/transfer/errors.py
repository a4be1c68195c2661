"""What the held-out transfer samples say: the bias and slope, the error bars and the figures."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._lazy import Deferred
from mlpselect._model.calibration import Calibration
from mlpselect._model.domain.distance import Domain
from mlpselect._model.expected_error import ExpectedError
from mlpselect._model.trained import Trained
from mlpselect._model.transfer.correction import FEWEST_VALUES, fit_lines, held_out_corrected
from mlpselect._model.transfer.intervals import added_covariance, new_calibration
from mlpselect._model.transfer.predictor import Transferred
from mlpselect._model.transfer.samples import require_related
from mlpselect._model.transfer.standardisation import Standardisation
from mlpselect._table.gaps import mean_where_measured, root_mean_squares
from mlpselect._table.outputs import OutputMap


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
    """An output is judged by its reference values, or if it has too few by the original."""
    if y is not None and trained.has_inferred_limits:
        trained = _without_passed_limits(trained, y)
    inner, stretch, is_paired = trained.predictor, trained.widening, original is not None
    forecast = inner.forecast(carried.held_out)
    predicted, own = forecast.mean(), np.einsum("kii->ki", forecast.covariance()) * stretch**2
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
    truth = truth if y is None else np.where(np.isnan(observed) @ (outputs.matrix != 0), truth, y)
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
    """Reference values beyond an inferred limit show that it is none."""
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
    """In each free output, and in those that are worked out from it."""
    return np.asarray(np.isnan(z) @ (outputs.matrix != 0))
