"""The criteria besides U, and how well they agree."""

from __future__ import annotations

import math

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._predictors.densities import distance_and_log_determinant
from mlpselect._predictors.gaps import scatter_across_gaps, without_gaps
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.table import Table
from mlpselect._validation.scores import Scores

# +1 where higher is better.
SIGNS = {"u": 1, "fresh_u": 1, "cv": -1, "aic": -1, "bic": -1, "msep": -1, "log_evidence": 1}


def weighted_errors(errors: Floats, y: Floats, table: Table) -> Floats:
    """e' inverse(Q) e for each row of `y`, with Q the covariance of the table's outputs.

    A row with gaps counts what it has, scaled up to all outputs.
    """
    free = table.free_outputs
    scale, gaps = table.output_scale[free], np.isnan(y[:, free])
    if table.n_gaps:
        covariance = scatter_across_gaps((table.y - centre_and_scale(table.y)[0]) / scale)
    else:
        covariance = np.atleast_2d(np.cov((table.y[:, free] / scale).T, aweights=table.weights))
    own = distance_and_log_determinant(*without_gaps(errors[:, free] / scale, covariance, gaps))[0]
    return np.asarray(own / (~gaps).mean(axis=1))


def cv(scores: Scores) -> float:
    tally = scores.tally
    y = tally.table.y[tally.entry_rows]
    return tally.mean(tally.by_row(weighted_errors(scores.errors, y, tally.table)))


def aic(log_likelihood: float, n_parameters: int) -> float:
    return -2 * log_likelihood + 2 * n_parameters


def bic(log_likelihood: float, n_parameters: int, n_rows: int) -> float:
    return -2 * log_likelihood + n_parameters * math.log(n_rows)
