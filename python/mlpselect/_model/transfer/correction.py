"""Bias and slope: a line from a model's predictions to reference values."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._model.monitoring import by_sample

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
