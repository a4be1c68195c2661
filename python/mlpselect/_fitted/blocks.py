"""New rows go through a model in blocks, so that memory does not grow with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._fitted.trained import Trained
from mlpselect._limits import MAX_MAGNITUDE
from mlpselect._table.cells import Cells, read_cells

# In doubles, for each of a few arrays: enough to keep the core's threads busy.
_CELLS_OF_A_BLOCK = 2**19


@dataclass(frozen=True)
class _Unread:
    """The caller's table, which is encoded one block at a time."""

    trained: Trained
    cells: Cells
    given: Any

    def __len__(self) -> int:
        return self.cells.n_rows

    def __getitem__(self, rows: slice) -> Floats:
        if type(self.given) is np.ndarray and _is_encoded(self.trained, block := self.given[rows]):
            return block
        columns = [column[rows] for column in self.cells.columns]
        part = replace(self.cells, columns=columns, n_rows=len(columns[0]), index=None)
        try:
            return self.trained.read_inputs(part)
        except InputError:
            # Only the whole table can say where the fault is, and how often it occurs.
            return self.trained.read_inputs(self.cells)[rows]


NewRows = Floats | _Unread


def new_rows(trained: Trained, X: Any) -> NewRows:
    """As `Trained.read_inputs`, but without a copy of a large table."""
    # A large array is checked block by block, while it is in the cache.
    if type(X) is np.ndarray and X.size <= _CELLS_OF_A_BLOCK and _is_encoded(trained, X):
        return X
    cells = read_cells(X, "X")
    if cells.n_rows * len(trained.inputs.owners) > _CELLS_OF_A_BLOCK:
        return _Unread(trained, cells, X)
    return trained.read_inputs(cells)


def _is_encoded(trained: Trained, X: Floats) -> bool:
    return bool(
        X.dtype == np.float64
        and X.shape[1:] == (len(trained.inputs.names),) == (len(trained.used_inputs),)
        and not any(trained.inputs.levels)
        and X.size > 0
        and X.min() >= -MAX_MAGNITUDE
        and X.max() <= MAX_MAGNITUDE
    )


def in_blocks(
    trained: Trained, function: Callable[..., Sequence[Floats]], *tables: NewRows, width: int = 0
) -> Sequence[Floats]:
    """`function(*tables)`, whose arrays each have a row for each row of the tables.

    `width` is what it holds for a row, beyond the inputs and the outputs' covariance.
    """

    def of(rows: slice) -> Sequence[Floats]:
        return function(*[np.ascontiguousarray(table[rows]) for table in tables])

    per_row = len(trained.inputs.owners) + 4 * len(trained.outputs.names) ** 2 + width
    n_rows, step = len(tables[0]), _CELLS_OF_A_BLOCK // per_row + 1
    results = of(slice(step))
    if n_rows > step:
        firsts, results = results, [np.empty((n_rows, *each.shape[1:])) for each in results]
        for first in range(0, n_rows, step):
            rows = slice(first, first + step)
            for result, part in zip(results, of(rows) if first else firsts, strict=True):
                result[rows] = part
    return results
