"""How much each input moves a model's predictions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._model.trained import Trained
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.table import Table

if TYPE_CHECKING:
    import pandas

    from mlpselect._result.selection import Selection

# Every input is tried on the same pairs of rows: as many as keep the cells predicted near this.
_CELLS = 5_000_000
_FEWEST_PAIRS, _MOST_PAIRS = 16, 2_000
_NEGLIGIBLE = 1e-8  # of the largest singular value


def selection_relevance(selection: Selection) -> pandas.DataFrame:
    """Columns `input` and `relevance`, the most relevant first.

    Relevance is in standard deviations of the outputs. For a linear model of uncorrelated inputs
    it is the size of the standardised coefficient.
    """
    import pandas

    table, trained = selection._table, selection.model._trained
    by_name = dict(zip(table.inputs.names, relevance(trained, table), strict=True))
    names = sorted(selection.input_names, key=lambda name: -by_name[name])
    return pandas.DataFrame({"input": names, "relevance": [by_name[name] for name in names]})


def relevance(trained: Trained, table: Table) -> Floats:
    """For each column of the caller's X: how far predictions move when it takes another row's
    value, as a root mean square over sqrt(2). Its square is Sobol's total effect."""
    owners = table.inputs.owners
    read = np.unique(
        np.concatenate([member.inputs.columns for member in trained.predictor.members])
    )
    count = int(np.clip(_CELLS // (len(owners) * max(len(read), 1)), _FEWEST_PAIRS, _MOST_PAIRS))
    rows, donors = _pairs(table, count)
    x = table.x[rows]
    before = trained.predictor.centre(x)

    def effect(moved: Floats) -> float:
        after = trained.predictor.centre(moved)
        return float(np.mean((after - before) ** 2) / 2)

    effects, others = np.zeros(len(table.inputs.names)), table.x[donors]
    for column in np.unique(owners[read]):
        effects[column] = effect(np.where(owners == column, others, x))

    scale = centre_and_scale(table.x)[1]
    numeric = [j for j in read if table.inputs.levels[owners[j]] is None and scale[j] > 0]
    if len(numeric) > 1:
        columns = np.array(numeric)
        alone = effects[owners[columns]]
        effects[owners[columns]] *= _uncancelled(table, columns, rows, donors, effect, alone)
    return np.sqrt(effects)


def _pairs(table: Table, count: int) -> tuple[Indices, Indices]:
    """Rows evenly spread by weight, and the same rows in another order."""
    places = (np.arange(count) + 0.5) / count * table.weights.sum()
    generator = np.random.default_rng(0)
    order = generator.permutation(len(table))
    rows = order[np.searchsorted(np.cumsum(table.weights[order]), places)]
    return rows, generator.permutation(rows)


def _uncancelled(
    table: Table,
    columns: Indices,
    rows: Indices,
    donors: Indices,
    effect: Callable[[Floats], float],
    alone: Floats,
) -> Floats:
    """The share of each column's effect that the columns collinear with it do not cancel.

    Two near copies may carry huge weights of opposite sign. Moving either alone then shows an
    effect that no real row has. So the move is made again along each row of R^(1/2), with R the
    inputs' correlations, which takes collinear inputs along. The two kinds of effect are compared
    over each column's neighbours, weighted by that row's squares, which sum to one.
    """
    centre, scale = centre_and_scale(table.x[:, columns])
    standardised = (table.x[:, columns] - centre) / scale / np.sqrt(len(table))
    left, sizes, right = np.linalg.svd(standardised, full_matrices=False)
    kept = sizes > _NEGLIGIBLE * sizes[0]
    left, sizes, right = left[:, kept], sizes[kept], right[kept]
    steps = (left[donors] - left[rows]) @ right * np.sqrt(len(table) / (right**2).sum(axis=0))

    sums = np.zeros((2, len(columns)))
    for j in range(len(columns)):
        direction = (right[:, j] * sizes) @ right
        moved = table.x[rows]
        moved[:, columns] += np.outer(steps[:, j], direction * scale)
        sums += np.outer([effect(moved), alone[j]], direction**2)
    together, apart = sums
    shares = np.divide(together, apart, out=np.ones(len(columns)), where=together < apart)
    # Nothing can cancel the part of a column's variance that the others do not explain.
    unexplained = 1 / np.maximum(((right.T / sizes) ** 2).sum(axis=1), 1)
    return np.asarray(np.maximum(shares, unexplained))
