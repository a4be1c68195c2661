"""A selection's predictions for rows that its model was not fitted to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mlpselect._arrays import Floats, Indices, frozen
from mlpselect._model.calibration import LEVEL
from mlpselect._model.prediction_frame import unused_name
from mlpselect._model.uncertainty import interval
from mlpselect._table.gaps import mean_where_measured

if TYPE_CHECKING:
    from mlpselect._model.model import Model
    from mlpselect._result.selection import TestRows
    from mlpselect._validation.scores import Scores


def held_out_frame(scores: Scores) -> pd.DataFrame:
    table, order = scores.tally.table, np.argsort(scores.tally.entry_rows, kind="stable")
    rows = scores.tally.entry_rows[order]
    return _frame(
        table.outputs.names,
        table.source_rows[rows],
        table.sample_names,
        scores.predictions[order],
        table.y[rows],
        scores.log_densities[order],
        # Repeated folds predict a row several times, and those predictions share its weight.
        table.weights[rows] / np.bincount(rows)[rows],
    )


def frame_of_test_rows(model: Model, test: TestRows) -> pd.DataFrame:
    predictor, count = model._trained.predictor, len(test.y)
    predicted, densities = predictor.predict(test.x), predictor.log_density(test.x, test.y)
    rows = np.arange(count) if test.source_rows is None else test.source_rows
    return _frame(
        model.output_names, rows, test.sample_names, predicted, test.y, densities, np.ones(count)
    )


def coverage_of_test_rows(model: Model, test: TestRows) -> Floats:
    lower, upper = interval(model._trained, test.x, LEVEL)
    return frozen(mean_where_measured((lower <= test.y) & (test.y <= upper), test.y))


def _frame(
    outputs: Sequence[str],
    rows: Indices,
    sample_names: Sequence[str] | None,
    predicted: Floats,
    observed: Floats,
    log_densities: Floats,
    weights: Floats,
) -> pd.DataFrame:
    names = list(outputs)
    for name in (*(f"{output}_observed" for output in outputs), "log_density", "weight"):
        names.append(unused_name(name, names))
    values = np.column_stack([predicted, observed, log_densities, weights])
    frame = pd.DataFrame(values, pd.Index(rows, name=unused_name("row", names)), names)
    if sample_names:
        frame.insert(0, unused_name("sample", names), [sample_names[row] for row in rows])
    return frame
