"""Pairs and numbers the transfer samples, and refuses too few or mismatched ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import listing
from mlpselect._fitted.domain import squared_distances
from mlpselect._fitted.trained import Trained
from mlpselect._table.cells import read_cells
from mlpselect._table.labels import aligned, scan_of
from mlpselect._table.replicates import find_samples

FEWEST_VALUES, FEWEST_PAIRS, MOST_SAMPLES = 3, 5, 1_000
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
    elif names and len(set(names)) == len(names):
        names = tuple(map(scan_of, names))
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
    """Raises unless each spectrum's bands are shaped like those of its partner, on one grid."""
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
    """Smoothed, normalised first derivatives, less their mean: free of baselines and noise."""
    from scipy.ndimage import gaussian_filter1d

    slopes = gaussian_filter1d(spectra, max(spectra.shape[1] / 100, 1), axis=1, order=1)
    slopes /= np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), np.finfo(float).tiny)
    slopes -= slopes.mean(axis=0)
    return np.asarray(slopes / (np.linalg.norm(slopes) or 1))


def require_related(predicted: Floats, observed: Floats, own_variance: Floats) -> None:
    """Raises if reference values that vary far beyond the error do not follow the predictions."""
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
