"""Which inputs a fitted network would miss least, if it were fitted again without them."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._engines.base import Fitted
from mlpselect._predictors.densities import cholesky
from mlpselect._predictors.forecast import average, reach_of
from mlpselect._table.scaling import centre_and_scale
from mlpselect._validation.training import TrainingSet

# Added to the inputs' correlations, which copies and wide tables make singular.
_RIDGE = 1e-8
_CELLS = 2_000_000
_CELLS_AT_ONCE = 100_000
_FEWEST_ROWS, _MOST_ROWS = 16, 500


def survivors(fitted: Fitted, training: TrainingSet, columns: list[int], count: int) -> list[int]:
    """The `count` of the caller's `columns` that are left once the least missed have gone.

    A refit makes up for a lost input as far as the others predict it. The loss is therefore the
    squared slope along that input, times its variance given the others. After each removal the
    others inherit its slope, so of two copies only one is ever free to go.
    """
    table = training.table
    encoded = np.flatnonzero(np.isin(table.inputs.owners, columns))
    x = table.x[np.ix_(training.rows, encoded)]
    centre, scale = centre_and_scale(x)
    varies = scale > 0
    encoded, z = encoded[varies], (x - centre)[:, varies] / scale[varies]
    owners = table.inputs.owners[encoded]
    precision = np.linalg.inv(z.T @ z / len(z) + _RIDGE * np.eye(len(encoded)))

    most = int(np.clip(_CELLS // max(len(encoded) ** 2, 1), _FEWEST_ROWS, _MOST_ROWS))
    sample = np.random.default_rng(0).permutation(len(z))[:most]
    # Towards the value that the others predict, by the typical distance between two rows.
    steps = np.copysign(np.sqrt(2 / np.diag(precision)), -z[sample] @ precision)
    slopes = _secants(fitted, training, training.rows[sample], encoded, steps * scale[varies])
    slopes *= scale[varies, None]

    # Each removal takes a rank-one term off the precision; only its diagonal is kept up to date.
    diagonal, terms = np.diag(precision).copy(), np.empty((0, len(encoded)))
    left = np.array(columns[::-1])  # of equals, the last goes first
    while len(left) > count:
        each = np.einsum("jk,jk->j", slopes, slopes) / diagonal
        gone = left[np.bincount(owners, each, len(table.inputs.names))[left].argmin()]
        left = left[left != gone]
        for j in np.flatnonzero(owners == gone):
            line = precision[j] - terms[:, j] @ terms
            slopes -= np.outer(line / diagonal[j], slopes[j])
            terms = np.vstack([terms, line / np.sqrt(diagonal[j])])
            # No variance given the others is above 1; this also keeps removed columns finite.
            diagonal = np.maximum(diagonal - terms[-1] ** 2, 1 / (1 + _RIDGE))
    return [int(column) for column in left[::-1]]


def _secants(
    fitted: Fitted, training: TrainingSet, rows: Indices, encoded: Indices, steps: Floats
) -> Floats:
    """Slopes of the predictions in noise deviations: a line of rows x outputs for each column."""
    shares = fitted.predictor.shares
    noise, members = fitted.predictor.noise, fitted.predictor.members
    reach = reach_of(fitted.predictor.law, shares, noise)
    whiten = np.linalg.inv(cholesky(np.einsum("c,cij->ij", shares, noise))).T
    roots = np.sqrt(training.table.weights[rows, None])

    def predict(z: Floats) -> Floats:
        return average(np.array([member.outputs(z) for member in members]), shares, reach)

    affine = fitted.data.inputs.as_affine(training.table.x.shape[1])
    assert affine
    z = fitted.data.inputs(training.table.x[rows])
    before, slopes = predict(z), np.empty((len(encoded), len(rows), len(whiten)))
    for part in np.array_split(
        np.arange(len(encoded)), 1 + len(encoded) * z.size // _CELLS_AT_ONCE
    ):
        step = steps.T[part, :, None]
        moved = z + step * affine[0][encoded[part], None]
        after = predict(moved.reshape(len(part) * len(z), z.shape[1]))
        slopes[part] = (after.reshape(len(part), *before.shape) - before) @ whiten * roots / step
    return slopes.reshape(len(encoded), before.size)
