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

    The columns are output, set ("training", "cross-validation" or "test"), n, rmse, bias, sep,
    slope, r2 and rpd. Rows count by their weights.
    """
    table, test, scores = selection._table, selection._test, selection._model_scores
    predict, tally = selection.model._trained.predictor.predict, scores.tally
    # Repeated folds predict a row several times, and those predictions share its weight.
    repeats = np.bincount(tally.entry_rows)[tally.entry_rows]
    sets = {
        "training": (table.y, predict(table.x), table.weights, np.arange(len(table))),
        "cross-validation": (
            table.y[tally.entry_rows],
            scores.predictions,
            table.weights[tally.entry_rows] / repeats,
            tally.entry_rows,
        ),
    }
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
