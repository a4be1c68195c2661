"""The transfer samples, and the bias and slope that their reference values show."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import listing
from mlpselect._fitted.domain import squared_distances
from mlpselect._fitted.figures import by_sample
from mlpselect._fitted.trained import Trained
from mlpselect._table.cells import read_cells
from mlpselect._table.labels import aligned
from mlpselect._table.replicates import find_samples

FEWEST_VALUES = 3
# One-sided confidence that an effect must pass. The slope of a few samples is mostly noise, so it
# is shrunk to 1 by its standard error. After standardising, little is left, so more is asked.
_ORDINARY, _AFTER_STANDARDISING = 0.84, 0.975


def fit_lines(
    predicted: Floats, observed: Floats, samples: Indices, *, is_standardised: bool
) -> Floats:
    """A row of intercepts and one of slopes. `observed` has NaN for a gap."""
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
    """The non-negative garrote: nothing below the confidence, and nearly all of a clear effect."""
    from scipy.special import stdtrit

    least = float(stdtrit(freedom, confidence) ** 2 * variance)
    return float(estimate - least / estimate) if estimate**2 > least else 0.0


FEWEST_PAIRS, MOST_SAMPLES = 5, 1_000
# Rows are mismatched if pairing them in another way brings their spectra this many times closer.
_CLOSER = 2.0
# Of spectra, or of predictions with reference values that vary far more than the model's error.
_LEAST_CORRELATION = 0.4
_CLEAR_SPREAD = 3.0


def sample_names(data: Any) -> list[str] | None:
    """A frame's index, unless that only counts the rows."""
    names = read_cells(data, "the table").sample_names
    return list(names) if names else None


def paired_order(X_new: Any, other: Any, what: str, counts: tuple[int, int]) -> Indices:
    """The row of `other` for each of X_new: by name if they share names, or else by position."""
    ours, theirs = sample_names(X_new), sample_names(other)
    if ours and theirs and ours != theirs and set(ours) & set(theirs):
        row_of = {name: row for row, name in enumerate(theirs)}
        if lacking := [name for name in ours if name not in row_of]:
            raise InputError(f"{what} lacks samples that X_new has: {listing(lacking)}.")
        if len(row_of) < len(theirs):
            raise InputError(f"{what} repeats a sample's name, so its rows cannot be matched.")
        return np.array([row_of[name] for name in ours])
    if counts[0] != counts[1]:
        raise InputError(
            f"X_new has {counts[0]} rows and {what} has {counts[1]}. They must hold the same "
            "samples, in the same order."
        )
    aligned(read_cells(X_new, "X_new"), read_cells(other, what))  # refuses row numbers out of order
    return np.arange(counts[0])


def number_samples(X_new: Any, x: Floats, y: Floats | None) -> Indices:
    """Each row's sample. Among so few, rows with the same reference values are one sample."""
    names = read_cells(X_new, "X_new").sample_names
    if y is not None and not (names and len(set(names)) < len(names)):
        names = tuple("" if np.isnan(row).all() else f"y{row.tolist()}" for row in y)
    return find_samples(x, np.zeros((len(x), 1)) if y is None else y, names)


def require_enough(
    trained: Trained, samples: Indices, y: Floats | None, *, is_paired: bool
) -> None:
    count, least = samples.max() + 1, FEWEST_PAIRS if is_paired else FEWEST_VALUES
    if count < least:
        how = "scanned on both instruments" if is_paired else "with reference values"
        raise InputError(
            f"too few samples: a transfer needs at least {least} different ones {how}, and X_new "
            f"has {count}. About 15 that span the calibration's range do well."
        )
    if y is None or is_paired:
        return
    for j in trained.predictor.outputs.free:
        if (count := len(np.unique(samples[~np.isnan(y[:, j])]))) < least:
            raise InputError(
                f"too few samples: {trained.outputs.names[j]!r} has {count} reference values, and "
                f"a correction needs at least {least}."
            )


def require_same_samples(new: Floats, original: Floats, names: list[str] | None) -> None:
    """Of spectra on one grid. Baselines differ between scans, so the bands' shapes are compared."""
    from scipy.optimize import linear_sum_assignment

    ours, theirs = (_shapes(each) for each in (new, original))
    costs = squared_distances(ours, theirs)
    partners = linear_sum_assignment(costs)[1]
    given, best = np.diag(costs), costs[np.arange(len(costs)), partners]
    moved = partners != np.arange(len(costs))
    # Samples that are alike may trade places, but then they were no further apart than most.
    wrong = moved & (given > _CLOSER**2 * np.maximum(best, np.median(best) + 1e-12))
    if wrong.sum() > 1:
        labels = names or [f"row {row + 1}" for row in range(len(new))]
        cases = [f"{labels[i]} looks like {labels[partners[i]]}" for i in np.flatnonzero(wrong)]
        raise InputError(
            "X_new and X_original do not seem to hold the same samples in the same order: "
            f"{listing(cases, 4, str)}. Correct the order, or leave those samples out."
        )
    if (ours * theirs).sum() < _LEAST_CORRELATION:
        raise InputError(
            "X_new and X_original do not seem to hold the same samples in the same order: what "
            "sets a spectrum apart on one instrument does not on the other. Check the order, the "
            "wavelengths, and that both are in one unit, such as absorbance."
        )


def _shapes(spectra: Floats) -> Floats:
    """Slopes over a fiftieth of the spectrum, which averages the noise, less the mean one's."""
    from scipy.ndimage import gaussian_filter1d

    slopes = gaussian_filter1d(spectra, max(spectra.shape[1] / 100, 1), axis=1, order=1)
    slopes /= np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), np.finfo(float).tiny)
    slopes -= slopes.mean(axis=0)
    return np.asarray(slopes / (np.linalg.norm(slopes) or 1))


def require_related(predicted: Floats, observed: Floats, own_variance: Floats) -> None:
    """Reference values that vary far more than the model errs must move with its predictions."""
    correlations = []
    for p, y, variance in zip(predicted.T, observed.T, own_variance, strict=True):
        p, y = p[~np.isnan(y)], y[~np.isnan(y)]
        if len(y) >= FEWEST_VALUES and y.var() > _CLEAR_SPREAD**2 * variance:
            correlations.append(np.corrcoef(p, y)[0, 1] if np.ptp(p) else 0.0)
    if correlations and np.mean(correlations) < _LEAST_CORRELATION:
        raise InputError(
            "the reference values do not follow the model's predictions for X_new (correlation "
            f"{np.mean(correlations):.2f}). Check that Y holds the same samples in the same order. "
            "If it does, use more samples that span the range, scanned on both instruments."
        )
