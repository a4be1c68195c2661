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
from mlpselect._model.trained import Trained
from mlpselect._table.cells import read_cells
from mlpselect._table.gaps import mean_where_measured, measured_only
from mlpselect._table.replicates import find_samples
from mlpselect._table.samples import aligned, named_alike
from mlpselect._table.stand_ins import declared_codes, refuse_codes, without_codes

if TYPE_CHECKING:
    from mlpselect import Model


def model_figures(model: Model, X: Any, Y: Any, level: float = 0.95) -> pd.DataFrame:
    """On labelled rows: a row for each output.

    The columns are output, n, rmse, bias, sep, slope, r2, rpd, coverage (the share of rows inside
    their intervals at `level`) and log_density (the mean; of all outputs jointly, so the same in
    every row). Then come expected_rmse and the tests' p-values.
    """
    trained, level = model._trained, checks.probability("level", level)
    x, y, samples = read_labelled(trained, X, Y)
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
        **monitoring_columns(trained, x, y, samples),
    )


def read_labelled(trained: Trained, X: Any, Y: Any) -> tuple[Floats, Floats, Indices]:
    """Rows with known outputs, read as a training table is: x, y and each row's sample."""
    schema, used, cells = trained.inputs, trained.used_inputs, read_cells(X, "X")
    pair = named_alike([cells, aligned(cells, read_cells(Y, "Y"))], schema.match(cells, used))
    codes = declared_codes(trained.options.missing, *pair)
    cells, outputs = (without_codes(each, codes) for each in pair)
    x = trained.read_inputs(cells)
    y = uncertainty.read_outputs(trained, outputs, len(x))
    if codes != ():
        amounts, span = np.flatnonzero(schema.is_numeric), trained.span
        names = [schema.names[j] for j in schema.owners[amounts]]
        refuse_codes(x[:, amounts], names, cells.place, None if span is None else span[:, amounts])
        refuse_codes(y, trained.outputs.names, cells.place, trained.predictor.predict(x))
    return x, y, find_samples(trained.predictor.filled(x), y, cells.sample_names)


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
