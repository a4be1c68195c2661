"""The rows whose outputs lie too far from what the other rows predict."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._predictors.forecast import Forecast
from mlpselect._predictors.gaps import distance_as_if_complete, scatter_across_gaps
from mlpselect._predictors.law import STUDENT_FREEDOM

if TYPE_CHECKING:
    import pandas

    from mlpselect._result.selection import Selection

# The chance that a table with Gaussian errors has any row listed.
_FALSE_ALARM = 0.01
# A scale taken from a median is as precise as a variance from this share of the rows.
_MEDIAN_EFFICIENCY = 0.37
_ROUNDS = 20
# In output deviations: errors below this are rounding, however exact the other rows are.
_LEAST_SCATTER = 1e-6


def suspect_rows(selection: Selection) -> pandas.DataFrame:
    """One line for each suspect row, the worst first.

    `row` is its 0-based position in the caller's table, and `sample` its name if it has one.
    `distance` is its held-out error in robust deviations, over all outputs. `trust` is its weight
    under Student noise, where a typical row has about 1. `output` names the output that is furthest
    off, with `observed` and `predicted`.
    """
    import pandas
    from scipy.special import fdtri

    table, outputs = selection._table, selection.model._trained.predictor.outputs
    predicted, doubt = _predictions(selection)
    errors = (outputs(table.y) - outputs(predicted)) / doubt[:, None]
    n_rows, d = errors.shape
    scatter = _robust_scatter(errors)
    squared = distance_as_if_complete(errors, scatter, np.isnan(errors))
    limit = d * fdtri(d, _MEDIAN_EFFICIENCY * n_rows, 1 - _FALSE_ALARM / n_rows)
    rows = np.argsort(-squared, kind="stable")[: np.count_nonzero(squared > limit)]
    worst = outputs.free[np.nanargmax(np.abs(errors[rows]) / np.sqrt(np.diag(scatter)), axis=1)]
    positions, names = table.source_rows[rows], table.sample_names
    return pandas.DataFrame(
        {
            "row": positions,
            **({"sample": [names[row] for row in positions]} if names else {}),
            "distance": np.sqrt(squared[rows]),
            "trust": (STUDENT_FREEDOM + d) / (STUDENT_FREEDOM + squared[rows]),
            "output": np.array(table.outputs.names)[worst],
            "observed": table.y[rows, worst],
            "predicted": predicted[rows, worst],
        }
    )


def _predictions(selection: Selection) -> tuple[Floats, Floats]:
    """Held out where the row was scored, since a network can bend to an outlier that it has seen.

    The second array is how many noise deviations each prediction's error should have: a row at the
    edge of the inputs is hard to predict, which is no fault of its outputs.
    """
    table, trained, scores = selection._table, selection.model._trained, selection._model_scores
    predicted, doubt = trained.predictor.predict(table.x), np.ones(len(table))
    scored = scores.tally.rows
    predicted[scored] = scores.tally.by_row(scores.predictions)
    if scores.folds:
        ratios = np.concatenate([_variance_ratio(fold.forecast) for fold in scores.folds])
        doubt[scored] = np.sqrt(scores.tally.by_row(ratios))
    return predicted, doubt


def _variance_ratio(forecast: Forecast) -> Floats:
    noise = forecast.law.variance_factor * np.einsum("c,cii->i", forecast.shares, forecast.noise)
    return np.asarray((np.einsum("kii->ki", forecast.covariance()) / noise).mean(axis=1))


def _robust_scatter(errors: Floats) -> Floats:
    """Student's scale matrix about zero, sized so that the median distance is a Gaussian's."""
    from scipy.special import chdtri

    d, gaps = errors.shape[1], np.isnan(errors)
    floor = _LEAST_SCATTER**2 * np.eye(d)
    scatter = np.diag(np.nanmedian(errors**2, axis=0)) + floor
    for _ in range(_ROUNDS):
        trust = 1 / (STUDENT_FREEDOM + distance_as_if_complete(errors, scatter, gaps))
        if gaps.any():
            scatter = scatter_across_gaps(errors * np.sqrt(trust / trust.mean())[:, None]) + floor
        else:
            scatter = (errors.T * trust) @ errors / trust.sum() + floor
        typical = np.median(distance_as_if_complete(errors, scatter, gaps))
        scatter = scatter * typical / chdtri(d, 0.5) + floor
    return np.asarray(scatter)
