"""The figures that a calibration is reported in."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices
from mlpselect._model import answers, uncertainty
from mlpselect._model.monitoring import monitoring_columns
from mlpselect._table.gaps import mean_where_measured, measured_only
from mlpselect._table.samples import warn_of_order

if TYPE_CHECKING:
    from mlpselect import Model


def model_figures(model: Model, X: Any, Y: Any, level: float = 0.95) -> pd.DataFrame:
    """On labelled rows: a row for each output.

    The columns are output, n, rmse, bias, sep, slope, r2, rpd, coverage (the share of rows inside
    their intervals at `level`) and log_density (the mean; of all outputs jointly, so the same in
    every row). Then come expected_rmse and the tests' p-values.
    """
    trained, level = model._trained, checks.probability("level", level)
    x = trained.read_inputs(X)
    warn_of_order(X, Y, depth=2)
    y = uncertainty.read_outputs(trained, Y, len(x))
    predicted, (lower, upper) = (
        answers.predictions(trained, x),
        uncertainty.interval(trained, x, level),
    )
    frame = pd.DataFrame(
        {
            "output": output,
            **figures_of(y[:, j], predicted[:, j], np.ones(len(y)), np.arange(len(y))),
        }
        for j, output in enumerate(model.output_names)
    )
    return frame.assign(
        coverage=mean_where_measured((lower <= y) & (y <= upper), y),
        log_density=answers.log_densities(trained, x, y).mean(),
        **monitoring_columns(trained, x, y),
    )


def figures_of(
    observed: Floats, predicted: Floats, weights: Floats, rows: Indices
) -> dict[str, float]:
    """A figure that the rows do not define, such as a slope through one point, is NaN.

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
