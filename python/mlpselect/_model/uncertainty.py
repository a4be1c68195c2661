"""Calibrated intervals, covariances, regions and draws, in the data's units."""

from __future__ import annotations

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

from mlpselect._arrays import Bools, Floats, frozen
from mlpselect._errors import InputError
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
    trained: Trained, x: Floats, level: float, *, noise: bool = True
) -> tuple[Floats, Floats]:
    outputs, calibration = trained.predictor.outputs, trained.calibration.get()
    # Held-out errors show the tails of the noise, which are not those of the function.
    gaussian = calibration.coverage.widening * NormalDist().inv_cdf((1 + level) / 2)
    multiples = calibration.multiples(level) if noise else gaussian
    with _overflow_allowed():
        mean, covariance = _centre_and_covariance(trained, x, noise)
        centre = mean @ outputs.matrix + outputs.offset
        half = multiples * outputs.deviations(covariance)
        lower, upper = (outputs.transform.inverse(centre + side * half) for side in (-1, 1))
    return _finite(outputs.within_limits(lower)), _finite(outputs.within_limits(upper))


def region(trained: Trained, x: Floats, level: float, *, noise: bool = True) -> Region:
    outputs = trained.predictor.outputs
    with _overflow_allowed():
        mean, covariance = _centre_and_covariance(trained, x, noise)
        matrix = trained.widening[:, None] * outputs.matrix
        centre, covariance = mean @ outputs.matrix + outputs.offset, matrix.T @ covariance @ matrix
    if outputs.limits is not None:
        centre = outputs.transform.forward(outputs.to_data(mean))
    return Region(
        frozen(_finite(centre)),
        frozen(_finite(covariance)),
        trained.calibration.get().radius(level),
        level,
        trained,
    )


def covariance(trained: Trained, x: Floats, *, noise: bool = True) -> Floats:
    """An output transform is undone to first order, at the prediction."""
    transform, ellipsoid = trained.predictor.outputs.transform, region(trained, x, 0.5, noise=noise)
    with _overflow_allowed():
        stretch = np.exp(-transform.log_slope(transform.inverse(ellipsoid.centre)))
        return _finite(ellipsoid.covariance * stretch[:, :, None] * stretch[:, None, :])


def draws(trained: Trained, x: Floats, count: int, seed: int, *, noise: bool = True) -> Floats:
    values = trained.predictor.draws(x, np.random.default_rng([seed, 4]), count, noise=noise)
    centre = trained.predictor.centre(x)
    with _overflow_allowed():
        values = trained.predictor.outputs.to_data(centre + (values - centre) * trained.widening)
    _finite(values.swapaxes(0, 1))
    return values


def _centre_and_covariance(trained: Trained, x: Floats, noise: bool) -> tuple[Floats, Floats]:
    """Standardised, and not yet calibrated."""
    forecast = trained.predictor.forecast(x)
    return forecast.mean(), forecast.covariance(noise=noise)


def _overflow_allowed() -> np.errstate:
    return np.errstate(over="ignore", invalid="ignore")


def _finite(by_row: Floats) -> Floats:
    if (overflowed := ~np.isfinite(by_row).reshape(len(by_row), -1).all(axis=1)).any():
        raise InputError(
            f"row {overflowed.argmax() + 1} of X lies so far from the training rows that its error "
            "bars overflow. Check its values and their units."
        )
    return by_row
