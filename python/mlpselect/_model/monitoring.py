"""Tests a model on later samples for a bias, a slope and a grown error, after ISO 12099."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._findings.finding import Finding
from mlpselect._findings.wording import listing
from mlpselect._model import uncertainty
from mlpselect._model.expected_error import GAUSSIAN_KURTOSIS, ExpectedError
from mlpselect._model.trained import Trained
from mlpselect._table.gaps import measured_only, root_mean_squares

if TYPE_CHECKING:
    import pandas

TESTS = ("bias_p", "slope_p", "error_p")
FALSE_ALARM = 0.05  # the chance that a sound model fails any test, for any output
FEWEST_SAMPLES = 5
_ROUNDING = 1e-12  # of the outputs: errors below this are not tested


def monitoring_columns(
    trained: Trained, x: Floats, y: Floats, samples: Indices
) -> dict[str, Floats]:
    """The error that was promised, and each test's p-value, allowing for the number of tests."""
    predicted, expected = trained.predictor.predict(x), _expected(trained, x)
    each = enumerate(zip(y.T, predicted.T, strict=True))
    chances = np.array([_chances(*by_sample(*own, samples), expected, j) for j, own in each])
    return {"expected_rmse": expected.rmse, **dict(zip(TESTS, _holm(chances).T, strict=True))}


def failed_tests(figures: pandas.DataFrame) -> Iterator[Finding]:
    for row in figures.to_dict("records"):
        name, bias = row["output"], row["bias"]
        if (p := row["bias_p"]) < FALSE_ALARM:
            yield Finding("bias", name=name, size=abs(bias), side=["low", "high"][bias > 0], p=p)
        if (p := row["slope_p"]) < FALSE_ALARM:
            yield Finding("slope", name=name, slope=row["slope"], p=p)
        if (p := row["error_p"]) < FALSE_ALARM:
            yield Finding(
                "error_grown", name=name, sep=row["sep"], expected=row["expected_rmse"], p=p
            )


def tests_in_words(figures: pandas.DataFrame) -> str:
    untested = figures["output"][figures["bias_p"].isna()].tolist()
    lacking = f"Fewer than {FEWEST_SAMPLES} values, so not tested: {listing(untested)}."
    if len(untested) == len(figures):
        return lacking
    count = len([*failed_tests(figures)])
    outcome = "No bias, slope or grown error was found."
    if count:
        outcome = f"The model failed {count} of its tests for bias, slope and a grown error."
    return f"{outcome} {lacking}" if untested else outcome


def _expected(trained: Trained, x: Floats) -> ExpectedError:
    """A file of the first release has only its error bars to go by."""
    if expected := trained.calibration.get().expected:
        return expected
    deviations = np.sqrt(np.einsum("kii->ki", uncertainty.covariance(trained, x)))
    each = np.ones(deviations.shape[1])
    rmse = root_mean_squares(deviations, deviations)
    return ExpectedError(rmse, GAUSSIAN_KURTOSIS * each, trained.n_rows * each)


def by_sample(observed: Floats, predicted: Floats, samples: Indices) -> tuple[Floats, Floats]:
    """The means of each sample's rows, since its repeats are no further evidence."""
    observed, predicted, samples = measured_only(observed, predicted, samples)
    _, places, counts = np.unique(samples, return_inverse=True, return_counts=True)
    return np.bincount(places, observed) / counts, np.bincount(places, predicted) / counts


def _chances(observed: Floats, predicted: Floats, expected: ExpectedError, j: int) -> list[float]:
    """The calibration's own mean, slope and error were estimates too, which each test allows."""
    from scipy.special import fdtrc, stdtr

    if (n := len(observed)) < FEWEST_SAMPLES:
        return [math.nan] * len(TESTS)
    unit = np.abs([observed, predicted]).max() or 1.0
    errors, offsets = (predicted - observed) / unit, (predicted - predicted.mean()) / unit
    sep, both = max(errors.std(ddof=1), _ROUNDING), math.sqrt(1 + n / expected.samples[j])
    bias = 2 * stdtr(n - 1, -abs(errors.mean()) * math.sqrt(n) / (sep * both))

    slope = math.nan
    if (spread := offsets @ offsets) > _ROUNDING**2:
        tilt = offsets @ errors / spread
        rest, leverage = errors - errors.mean() - tilt * offsets, 1 / n + offsets**2 / spread
        # The larger of the usual standard error and HC3, since errors often grow with the level.
        sandwich = np.linalg.norm(offsets * rest / np.maximum(1 - leverage, _ROUNDING)) / spread
        error = max(math.sqrt(rest @ rest / (n - 2) / spread), float(sandwich), _ROUNDING)
        slope = 2 * stdtr(n - 2, -abs(tilt) / (error * both))

    # Heavy tails make a variance less sure, as fewer samples would.
    worth = 2 / (expected.kurtosis[j] - 1)
    ratio = (sep / max(expected.rmse[j] / unit, _ROUNDING)) ** 2
    grown = fdtrc(max((n - 1) * worth, 1), max(expected.samples[j] * worth, 1), ratio)
    return [float(bias), float(slope), float(grown)]


def _holm(chances: Floats) -> Floats:
    tested = np.flatnonzero(~np.isnan(chances))
    order, adjusted = tested[np.argsort(chances.flat[tested])], chances.copy()
    steps = chances.flat[order] * np.arange(len(order), 0, -1)
    adjusted.flat[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted
