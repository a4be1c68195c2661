"""A selection's calibration figures, for each set of rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mlpselect._model.figures import figures_of

if TYPE_CHECKING:
    from mlpselect import Selection


def selection_figures(selection: Selection) -> pd.DataFrame:
    """Of `selection.model`: a row for each output in each set of rows.

    The columns are output, set, n, rmse, bias, sep, slope, r2 and rpd. Rows count by their weights.
    """
    table, test = selection._table, selection._test
    predict = selection.model._trained.predictor.predict
    sets = {"training": (table.y, predict(table.x), table.weights, np.arange(len(table)))}
    for name, scores in {"cross-validation": selection._model_scores, **selection._further}.items():
        rows = scores.tally.entry_rows
        # Repeated folds predict a row several times, and those predictions share its weight.
        weights = table.weights[rows] / np.bincount(rows)[rows]
        sets[name] = (table.y[rows], scores.predictions, weights, rows)
    if test is not None:
        sets["test"] = (test.y, predict(test.x), np.ones(len(test.y)), np.arange(len(test.y)))
    return pd.DataFrame(
        {
            "output": output,
            "set": name,
            **figures_of(observed[:, j], predicted[:, j], weights, rows),
        }
        for j, output in enumerate(selection.output_names)
        for name, (observed, predicted, weights, rows) in sets.items()
    )
