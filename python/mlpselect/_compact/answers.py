"""What the model says of the made-up rows, and the errors by which an imitation is judged."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._compact.questions import KINDS
from mlpselect._model.trained import Trained

_ROWS_AT_ONCE = 1_000
_MEDIAN_SIZE = 0.6745  # of a Gaussian error, in deviations
_OUTLIER = 5.0  # in deviations, by the median. Student's t at 5 degrees passes it once in 300.


@dataclass(frozen=True, eq=False)
class Answers:
    """Standardised. All but the last are rows x free outputs."""

    centres: Floats
    function: Floats  # its variance
    noise: Floats  # its scale, squared
    errors: Floats  # the mean square that a new row's error will have, if it is no outlier
    stretch: Floats  # the square of the slope of the data's units
    correlation: Floats

    @classmethod
    def of(cls, trained: Trained, x: Floats) -> Answers:
        predictor, outputs = trained.predictor, trained.predictor.outputs
        by_row, total = [], np.zeros(predictor.typical_noise.shape)
        for rows in np.array_split(x, 1 + len(x) // _ROWS_AT_ONCE):
            forecast = predictor.pooled(rows)
            whole, function = forecast.covariance(), forecast.covariance(noise=False)
            noise = np.einsum("c,ckii->ki", forecast.shares, forecast.row_noise)
            by_row.append([forecast.mean(), np.einsum("kii->ki", function), noise])
            deviations = np.sqrt(np.einsum("kii->ki", whole))
            total += (whole / deviations[:, :, None] / deviations[:, None]).sum(axis=0)
        centres, function, noise = np.concatenate(by_row, axis=1)
        slopes = outputs.transform.log_slope(outputs.to_data(centres))[:, outputs.free]
        stretch = np.exp(-2 * slopes)
        variances = function + predictor.law.variance_factor * noise
        errors = variances * _share_of_variance(
            trained, (variances * stretch)[::KINDS].mean(axis=0)
        )
        # Without noise they vanish at the training rows, where no imitation could match them.
        errors = np.maximum(errors, np.median(errors[::KINDS], axis=0))
        return cls(centres, function, noise, errors, stretch, (total + total.T) / (2 * len(x)))


def _share_of_variance(trained: Trained, mean_variance: Floats) -> Floats:
    """The mean square of the held-out errors that are no outliers, over the model's variance.

    Outliers widen the intervals and raise the RMSE, and any imitation looks close beside them.
    """
    calibration, outputs = trained.calibration.get(), trained.predictor.outputs
    squares = calibration.marginal[:, outputs.free] ** 2
    ordinary = squares <= (_OUTLIER * calibration.multiples(0.5)[outputs.free] / _MEDIAN_SIZE) ** 2
    share = squares.mean(axis=0, where=ordinary)
    if calibration.expected is None:
        return np.asarray(share)
    # The calibration never narrows intervals much, and made-up rows can be less sure than real
    # ones. The RMSE knows of neither.
    by_rmse = (calibration.expected.rmse[outputs.free] / outputs.scale) ** 2 / mean_variance
    return np.asarray(share * np.clip(by_rmse / squares.mean(axis=0), 1e-12, 1))
