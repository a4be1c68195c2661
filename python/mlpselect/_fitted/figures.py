"""The figures that a calibration is reported in, and tests of a model on later samples."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices
from mlpselect._findings import Finding, listing
from mlpselect._fitted import prediction
from mlpselect._fitted.calibration import GAUSSIAN_KURTOSIS, ExpectedError
from mlpselect._fitted.trained import Trained
from mlpselect._table.cells import declared_codes, read_cells, without_codes
from mlpselect._table.labels import aligned, named_alike
from mlpselect._table.replicates import find_samples
from mlpselect._table.scaling import mean_where_measured, measured_only, root_mean_squares
from mlpselect._table.values import refuse_codes

if TYPE_CHECKING:
    from mlpselect._fitted.model import Model


TESTS = ("bias_p", "slope_p", "error_p")
FALSE_ALARM = 0.05  # the chance that a sound model fails any test, for any output
FEWEST_SAMPLES = 5
_ROUNDING = 1e-12  # of the outputs: errors below this are not tested


def failed_tests(figures: pd.DataFrame) -> Iterator[Finding]:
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


def tests_in_words(figures: pd.DataFrame) -> str:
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
    """The model's held-out error, or for a file of the first release that of its error bars."""
    if expected := trained.calibration.get().expected:
        return expected
    deviations = np.sqrt(np.einsum("kii->ki", prediction.covariance(trained, x)))
    each = np.ones(deviations.shape[1])
    rmse = root_mean_squares(deviations, deviations)
    return ExpectedError(rmse, GAUSSIAN_KURTOSIS * each, trained.n_rows * each)


def by_sample(observed: Floats, predicted: Floats, samples: Indices) -> tuple[Floats, Floats]:
    """The means of each sample's rows, since its repeats are no further evidence."""
    observed, predicted, samples = measured_only(observed, predicted, samples)
    _, places, counts = np.unique(samples, return_inverse=True, return_counts=True)
    return np.bincount(places, observed) / counts, np.bincount(places, predicted) / counts


def split_by_name(samples: Indices, names: Sequence[str] | None) -> Indices:
    """Samples to count. Where repeats share a name, two names are two samples, however alike."""
    if not names or len(set(names)) == len(names):
        return samples
    # Dates and batches are no such names, and show it by spanning several samples.
    is_split = len(set(zip(names, samples, strict=True))) == len(set(names))
    return np.unique(names, return_inverse=True)[1] if is_split else samples


def count_samples(observed: Floats, samples: Indices) -> int:
    return len(np.unique(samples[~np.isnan(observed)]))


def _chances(observed: Floats, predicted: Floats, expected: ExpectedError, j: int) -> list[float]:
    """The p-values of TESTS for output j. They allow for the calibration's own uncertainty."""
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
    """The p-values after Holm's correction for their number. NaN is a test that was not made."""
    tested = np.flatnonzero(~np.isnan(chances))
    order, adjusted = tested[np.argsort(chances.flat[tested])], chances.copy()
    steps = chances.flat[order] * np.arange(len(order), 0, -1)
    adjusted.flat[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted


def model_figures(model: Model, X: Any, Y: Any, level: float = 0.95) -> pd.DataFrame:
    """On labelled rows: a row for each output.

    The columns are output, n, rmse, bias, sep, slope, r2, rpd, coverage (the share of rows inside
    their intervals at `level`) and log_density (the mean; of all outputs jointly, so the same in
    every row). Then come expected_rmse, the tests' p-values and the number of samples.
    """
    trained, level = model._trained, checks.probability("level", level)
    x, y, samples = read_labelled(trained, X, Y)
    predicted, expected = prediction.predictions(trained, x), _expected(trained, x)
    lower, upper = prediction.interval(trained, x, level)
    rows, chances = [], []
    for j, output in enumerate(model.output_names):
        figures = figures_of(y[:, j], predicted[:, j], np.ones(len(y)), np.arange(len(y)))
        rows.append({"output": output, **figures})
        chances.append(_chances(*by_sample(y[:, j], predicted[:, j], samples), expected, j))
    return pd.DataFrame(rows).assign(
        coverage=mean_where_measured((lower <= y) & (y <= upper), y),
        log_density=prediction.log_densities(trained, x, y).mean(),
        expected_rmse=expected.rmse,
        **dict(zip(TESTS, _holm(np.array(chances)).T, strict=True)),
        samples=[count_samples(each, samples) for each in y.T],
    )


def read_labelled(trained: Trained, X: Any, Y: Any) -> tuple[Floats, Floats, Indices]:
    """Rows with known outputs, read as a training table is: x, y and each row's sample."""
    schema, used, cells = trained.inputs, trained.used_inputs, read_cells(X, "X")
    pair = named_alike([cells, aligned(cells, read_cells(Y, "Y"))], schema.match(cells, used))
    codes = declared_codes(trained.options.missing, *pair)
    cells, outputs = (without_codes(each, codes) for each in pair)
    x = trained.read_inputs(cells)
    y = prediction.read_outputs(trained, outputs, len(x))
    if codes != ():
        amounts, span = np.flatnonzero(schema.is_numeric), trained.span
        names = [schema.names[j] for j in schema.owners[amounts]]
        refuse_codes(x[:, amounts], names, cells.place, None if span is None else span[:, amounts])
        refuse_codes(y, trained.outputs.names, cells.place, trained.predictor.predict(x))
    samples = find_samples(trained.predictor.filled(x), y, cells.sample_names)
    return x, y, split_by_name(samples, cells.sample_names)


def figures_of(
    observed: Floats, predicted: Floats, weights: Floats, rows: Indices
) -> dict[str, float]:
    """One output's n, rmse, bias, sep, slope, r2 and rpd, with NaN for any that is undefined.

    `rows` numbers the entries, of which a row may have several. Gaps in `observed` are left out.
    """
    observed, predicted, weights, rows = measured_only(observed, predicted, weights, rows)
    if not (n := len(np.unique(rows))):
        return {"n": 0} | dict.fromkeys(("rmse", "bias", "sep", "slope", "r2", "rpd"), math.nan)
    shares = weights / weights.sum()

    def centred(values: Floats) -> Floats:
        shifted = values - values[0]  # so that a constant comes out as exactly zero
        return np.asarray(shifted - shares @ shifted)

    def root_mean_square(values: Floats) -> float:
        return float(np.hypot.reduce(np.sqrt(shares) * values, initial=0))  # cannot overflow

    with np.errstate(all="ignore"):
        errors = predicted - observed
        rmse, scatter = root_mean_square(errors), root_mean_square(centred(errors))
        spread = np.float64(root_mean_square(centred(observed)) or math.nan)
        reach = root_mean_square(centred(predicted)) or math.nan
        return {
            "n": n,
            "rmse": rmse,
            "bias": float(shares @ errors),
            "sep": scatter * math.sqrt(n / (n - 1)) if n > 1 else math.nan,
            "slope": float(shares @ (centred(predicted) / reach * centred(observed) / reach)),
            "r2": float(1 - (rmse / spread) ** 2),
            "rpd": float(spread / scatter),
        }
