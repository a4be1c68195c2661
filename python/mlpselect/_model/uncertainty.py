"""Calibrated intervals, covariances, regions and draws, in the data's units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from mlpselect._arrays import Bools, Floats, frozen
from mlpselect._errors import InputError
from mlpselect._model import footprint
from mlpselect._model.answers import predictions
from mlpselect._model.blocks import NewRows, in_blocks
from mlpselect._model.trained import Trained
from mlpselect._predictors.gaps import distance_as_if_complete
from mlpselect._recorded import recorded
from mlpselect._table.gaps import read_measured


@recorded
@dataclass(frozen=True, eq=False)
class Region:
    """For each row, an ellipsoid that holds all the outputs at once with probability `level`.

    It is ``(y - centre)' inverse(covariance) (y - centre) <= radius**2``. Under an output
    transform, y, `centre` and `covariance` are those of the transformed outputs.

    Attributes
    ----------
    centre : ndarray, shape (rows, outputs)
    covariance : ndarray, shape (rows, outputs, outputs)
    radius, level : float
    """

    centre: Floats
    covariance: Floats
    radius: float
    level: float
    _trained: Trained = field(repr=False)

    def contains(self, Y: Any) -> Bools:
        """Whether each row of Y, in the data's units, lies in that row's region."""
        outputs = self._trained.predictor.outputs
        y, free = read_outputs(self._trained, Y, len(self.centre)), outputs.free
        errors = (outputs.transform.forward(y) - self.centre)[:, free]
        distance = distance_as_if_complete(
            errors, self.covariance[:, free][:, :, free], np.isnan(y[:, free])
        )
        return np.asarray((distance <= self.radius**2) & np.isfinite(outputs.log_slope(y)))


def read_outputs(trained: Trained, Y: Any, n_rows: int, what: str = "Y") -> Floats:
    y = read_measured(trained.outputs, Y, what, trained.predictor.outputs.free)
    if len(y) != n_rows:
        raise InputError(f"{what} has {len(y)} rows but the inputs have {n_rows}; they must match.")
    return y


def interval(
    trained: Trained, x: NewRows, level: float, *, noise: bool = True
) -> tuple[Floats, Floats]:
    lower, upper = in_blocks(trained, footprint.of_spread, bounds_at(trained, level, noise), x)
    return finite(lower), finite(upper)


def quantile(trained: Trained, x: NewRows, q: float, *, noise: bool = True) -> Floats:
    outputs, calibration = trained.predictor.outputs, trained.calibration.get()
    gaussian = calibration.coverage.widening * NormalDist().inv_cdf(q)
    function = _off_centre(trained, [calibration.quantiles(q) if noise else gaussian], noise)
    values = finite(in_blocks(trained, footprint.of_spread, function, x)[0])
    if noise and outputs.mean and outputs.limits is not None and outputs.mean.softness.any():
        # Of two values, the mean says all.
        own = outputs.mean.softness > 0
        (low, high), means = outputs.limits[:, own], predictions(trained, x)[:, own]
        values[:, own] = np.where((high - means) / (high - low) < q, high, low)
    return values


def bounds_at(trained: Trained, level: float, noise: bool) -> Callable[[Floats], list[Floats]]:
    """For one block of rows. The bounds may have overflowed."""
    calibration = trained.calibration.get()
    # Held-out errors show the tails of the noise, which are not those of the function.
    gaussian = calibration.coverage.widening * NormalDist().inv_cdf((1 + level) / 2)
    multiples = calibration.multiples(level) if noise else gaussian
    return _off_centre(trained, [-multiples, multiples], noise)


def _off_centre(
    trained: Trained, multiples: list[Floats], noise: bool
) -> Callable[[Floats], list[Floats]]:
    """For a block of rows: the values that lie so many deviations from the centre."""
    outputs = trained.predictor.outputs

    def values(x: Floats) -> list[Floats]:
        with _overflow_allowed():
            mean, covariance = _centre_and_covariance(trained, x, noise)
            centre, deviations = outputs.to_transformed(mean), outputs.deviations(covariance)
            ends = [centre + each * deviations for each in multiples]
            if not noise:  # the function is the mean
                return [outputs.mean_and_clipped(end)[1] for end in ends]
            return [outputs.within_limits(outputs.transform.inverse(end)) for end in ends]

    return values


def region(trained: Trained, x: NewRows, level: float, *, noise: bool = True) -> Region:
    parts = in_blocks(trained, footprint.of_spread, partial(_ellipsoids, trained, noise), x)
    centre, covariance = (frozen(finite(each)) for each in parts)
    return Region(centre, covariance, trained.calibration.get().radius(level), level, trained)


def covariance(trained: Trained, x: NewRows, *, noise: bool = True) -> Floats:
    def of(block: Floats) -> list[Floats]:
        return [_in_the_datas_units(trained, noise, block)]

    return finite(in_blocks(trained, footprint.of_spread, of, x)[0])


def deviations(trained: Trained, x: NewRows, *, noise: bool = True) -> Floats:
    def of(block: Floats) -> list[Floats]:
        return [np.sqrt(np.einsum("kii->ki", _in_the_datas_units(trained, noise, block)))]

    return finite(in_blocks(trained, footprint.of_spread, of, x)[0])


def _ellipsoids(trained: Trained, noise: bool, x: Floats) -> tuple[Floats, Floats]:
    outputs = trained.predictor.outputs
    with _overflow_allowed():
        mean, covariance = _centre_and_covariance(trained, x, noise)
        matrix = trained.widening[:, None] * outputs.matrix
        centre, covariance = outputs.to_transformed(mean), matrix.T @ covariance @ matrix
    if outputs.limits is not None:
        centre = outputs.transform.forward(outputs.to_data(mean))
    return centre, covariance


def _in_the_datas_units(trained: Trained, noise: bool, x: Floats) -> Floats:
    """Covariances. An output transform is undone to first order, at the prediction."""
    transform = trained.predictor.outputs.transform
    centre, covariance = _ellipsoids(trained, noise, x)
    with _overflow_allowed():
        stretch = np.exp(-transform.log_slope(transform.inverse(centre)))
        return np.asarray(covariance * stretch[:, :, None] * stretch[:, None, :])


def draws(trained: Trained, x: Floats, count: int, seed: int, *, noise: bool = True) -> Floats:
    values = trained.predictor.draws(x, np.random.default_rng([seed, 4]), count, noise=noise)
    centre, outputs = trained.predictor.centre(x), trained.predictor.outputs
    back = outputs.to_data if noise else outputs.to_mean
    with _overflow_allowed():
        values = back(centre + (values - centre) * trained.widening)
    finite(values.swapaxes(0, 1))
    return values


def _centre_and_covariance(trained: Trained, x: Floats, noise: bool) -> tuple[Floats, Floats]:
    """Standardised, and not yet calibrated."""
    forecast = trained.predictor.pooled(x)
    return forecast.mean(), forecast.covariance(noise=noise)


def _overflow_allowed() -> np.errstate:
    return np.errstate(over="ignore", invalid="ignore")


def finite(by_row: Floats) -> Floats:
    # The extremes tell without an array of the same size.
    if not np.isfinite([by_row.min(initial=0), by_row.max(initial=0)]).all():
        overflowed = ~np.isfinite(by_row).reshape(len(by_row), -1).all(axis=1)
        raise InputError(
            f"row {overflowed.argmax() + 1} of X lies so far from the training rows that its error "
            "bars overflow. Check its values and their units."
        )
    return by_row
