"""Gaps: output cells that were not measured. They are NaN in `y`, and in all that comes of it."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._table.cells import Cells, read_cells
from mlpselect._table.schema import Schema

# With fewer, a fold's training rows may hold too few to give a mean and a spread.
_FEWEST_VALUES = 5
_ADVICE = (
    " Fill them in, leave those rows out with drop_missing=True (--drop-missing), or use train, "
    "which learns from rows with only some outputs."
)


def rows_to_keep(
    y: Floats, cells: Cells, is_lost: Bools, drop_missing: bool, *, allows_gaps: bool
) -> Bools:
    """`is_lost` marks the runs that failed, whose gaps are no mistake."""
    gaps = np.isnan(y)
    if allows_gaps and not drop_missing:
        for column in np.flatnonzero(gaps.all(axis=0)).tolist():
            require_enough_values(cells.names[column], 0, len(y))
        return np.asarray(~gaps.all(axis=1))
    for column in () if drop_missing else range(y.shape[1]):
        cells.refuse_missing(column, gaps[:, column] & ~is_lost, _ADVICE)
    return np.asarray(~gaps.any(axis=1))


def read_measured(outputs: Schema, Y: Any, what: str, free: Indices) -> Floats:
    """The outputs of new rows. Each row needs one of those that are fitted."""
    cells = read_cells(Y, what)
    sources = outputs.match(cells, range(len(outputs.names)))
    y = np.column_stack([cells.numbers(source) for source in sources])
    advice = " A row needs at least one output to be scored on. Leave it out."
    cells.refuse_missing(sources[free[0]], np.asarray(np.isnan(y[:, free]).all(axis=1)), advice)
    return y


def require_enough_values(name: str, count: int, n_rows: int) -> None:
    if count < min(_FEWEST_VALUES, n_rows):
        raise InputError(
            f"output column {name!r} has a value in only {count} of {n_rows} rows; at least "
            f"{_FEWEST_VALUES} are needed. Leave it out."
        )


def measured_only(column: Floats, *beside: Any) -> tuple[Any, ...]:
    """One output's values without its gaps, and the same rows of other arrays."""
    is_measured = ~np.isnan(column)
    return tuple(each[is_measured] for each in (column, *beside))


def mean_where_measured(values: Floats | Bools, y: Floats, weights: Floats | None = None) -> Floats:
    """Of each column, over the rows where `y` has that output. NaN if there are none."""
    if not (gaps := np.isnan(y)).any():
        return np.asarray(np.average(values, axis=0, weights=weights))
    counts = ~gaps * (1.0 if weights is None else weights[:, None])
    with np.errstate(invalid="ignore"):
        return np.asarray((np.where(gaps, 0, values) * counts).sum(axis=0) / counts.sum(axis=0))


def root_mean_squares(errors: Floats, y: Floats, weights: Floats | None = None) -> Floats:
    """As `mean_where_measured`. It cannot overflow."""
    gaps = np.isnan(y)
    counts = ~gaps * (1.0 if weights is None else weights[:, None])
    lengths = np.hypot.reduce(np.sqrt(counts) * np.where(gaps, 0, errors), axis=0, initial=0)
    with np.errstate(invalid="ignore"):
        return np.asarray(lengths / np.sqrt(counts.sum(axis=0)))
