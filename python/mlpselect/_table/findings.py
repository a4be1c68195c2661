"""What the table itself, and the way it was read, mean for any result."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._findings.finding import Finding, Notice
from mlpselect._table.gaps import measured_only
from mlpselect._table.labels import is_numeric_label
from mlpselect._table.replicates import find_design
from mlpselect._table.scaling import (
    ROUNDED,
    centre_and_scale,
    dwarfing_row,
    independent_columns,
    standardise,
)
from mlpselect._table.table import Table

_FEW_VALUES = 10
_COMMON_VALUE = 0.25
# Shares of an output's variance that one input leaves. A coarse grid explains any error.
_EXACT_COPY, _NEARLY_A_COPY = 1e-9, 0.02
# A code such as -999: how many times further out than the other values, and in how many rows.
_CODE_RATIO, _CODE_SHARE = 30, 0.15
_FEWEST_ROWS_TO_JUDGE = 10


class _Worded(Finding):
    """One that was put into words when the table was read."""

    def __init__(self, notice: Notice) -> None:
        super().__init__(notice.code)
        self._notice = notice

    @property
    def message(self) -> str:
        return self._notice.message


def reading_findings(table: Table) -> Iterator[Finding]:
    yield from map(_Worded, table.notices)
    if table.n_gaps:
        rows = int(np.isnan(table.y).any(axis=1).sum())
        yield Finding("missing_outputs", cells=table.n_gaps, of=table.y.size, rows=rows)
    names = table.inputs.names
    if categorical := [n for n, each in zip(names, table.inputs.levels, strict=True) if each]:
        yield Finding("categorical", names=categorical)
    if table.is_filled is not None and table.has_filled_inputs:
        owners, firsts = np.unique(table.inputs.owners, return_index=True)
        counts = table.is_filled[:, firsts].sum(axis=0)
        lacking = [names[j] for j in owners[counts > 0]]
        yield Finding("missing_inputs", count=int(counts.sum()), names=lacking)
    yield from _doubtful_inputs(table)
    yield from _doubtful_outputs(table)


def _doubtful_outputs(table: Table) -> Iterator[Finding]:
    outputs = table.outputs.names
    if dependent := [name for j, name in enumerate(outputs) if j not in table.free_outputs]:
        yield Finding(
            "dependent_outputs", names=dependent, others=[outputs[j] for j in table.free_outputs]
        )
    clear = table.free_outputs if table.n_gaps else independent_columns(table.y, ROUNDED)
    nearly = [outputs[j] for j in table.free_outputs if j not in clear]
    if nearly and len(table) >= len(outputs) + _FEWEST_ROWS_TO_JUDGE:
        yield Finding("nearly_dependent_outputs", names=nearly, share=ROUNDED)
    # One stray value shows in the scores. A repeated one widens the noise, and hides in it.
    for name, column in zip(outputs, table.y.T, strict=True):
        values, rows = measured_only(column, np.arange(len(table)))
        if (row := _extreme_row(values)) is not None and (values == values[row]).sum() > 1:
            yield Finding(
                "extreme_output", name=name, value=values[row], row=table.row_label(rows[row])
            )
            break


def _extreme_row(values: Floats) -> int | None:
    row = dwarfing_row(values)
    if row is None and len(values) >= _FEWEST_ROWS_TO_JUDGE:
        return dwarfing_row(values, _CODE_RATIO, _CODE_SHARE)
    return row


def _doubtful_inputs(table: Table) -> Iterator[Finding]:
    """Inputs that are not in use are all zero, and pass."""
    labels: list[str] = []
    extremes: list[Finding] = []
    for owner, values in zip(table.inputs.owners, table.x.T, strict=True):
        name = table.inputs.names[owner]
        if table.inputs.levels[owner] or not values.any():
            continue
        if is_numeric_label(name, values):
            labels.append(name)
        if not extremes and (row := _extreme_row(values)) is not None:
            extremes.append(
                Finding("extreme_input", name=name, value=values[row], row=table.row_label(row))
            )
    if labels:
        yield Finding("label_as_input", names=labels)
    yield from extremes


def leak_findings(table: Table, columns: list[int]) -> Iterator[Finding]:
    """Inputs that give an output away, but for rounding. `columns` are the inputs in use."""
    encoded = np.flatnonzero(np.isin(table.inputs.owners, columns))
    for name, column in zip(table.outputs.names, table.y.T, strict=True):
        y, x = measured_only(column, table.x[:, encoded])
        centre, scale = centre_and_scale(x)
        z = (x - centre) / np.where(scale > 0, scale, np.inf)
        correlations = np.abs(z.T @ standardise(y[:, None])[:, 0]) / len(y)
        best, left = correlations.argmax(), 1 - correlations.max() ** 2
        # Rounding to a step adds a twelfth of its square to the variance. Twice that is let pass.
        if left < _NEARLY_A_COPY and left <= _EXACT_COPY + _rounding(y) + _rounding(x[:, best]):
            source = table.inputs.names[table.inputs.owners[encoded[best]]]
            yield Finding("output_among_inputs", name=name, source=source)


def untested_findings(table: Table, columns: list[int], are_own_folds: bool) -> Iterator[Finding]:
    """What scores of single rows leave open, where no fresh folds follow them."""
    if table.are_groups_found:
        yield Finding("replicates.warm", rows=len(table), count=table.sample_numbers.max() + 1)
    if are_own_folds and table.by_row.groups is None and (design := find_design(table, columns)):
        yield Finding("designed", names=list(design.columns), cells=design.cells.max() + 1)


def _rounding(values: Floats) -> float:
    """A sixth of the square of the values' last decimal place, as a share of their variance."""
    steps = 10.0 ** (np.floor(np.log10(np.ptp(values))) - np.arange(7))
    units = values[:, None] / steps
    step = steps[(np.abs(units - units.round()) < 1e-4).all(axis=0)].max(initial=0)
    return float((step / values.std()) ** 2 / 6)


def discrete_outputs(table: Table) -> list[str]:
    """The outputs with few distinct values, or with one value in a large share of the rows."""
    names = []
    for j in table.free_outputs:
        counts = np.unique(measured_only(table.y[:, j])[0], return_counts=True)[1]
        few = len(counts) <= min(_FEW_VALUES, counts.sum() / 3)
        if few or counts.max() >= max(_COMMON_VALUE * counts.sum(), _FEW_VALUES):
            names.append(table.outputs.names[j])
    return names
