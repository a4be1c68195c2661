"""What the table itself, and the way it was read, mean for any result."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._findings.finding import Finding, Notice
from mlpselect._table.gaps import measured_only
from mlpselect._table.labels import is_numeric_label
from mlpselect._table.near_copies import number_samples
from mlpselect._table.replicates import column_naming, find_design, rows_with_a_twin
from mlpselect._table.scaling import ROUNDED, dwarfing_row, independent_columns, standardise
from mlpselect._table.stand_ins import stand_in_findings
from mlpselect._table.table import AUTO_GROUPS, Table, number_rows

_MANY_TWINS = 0.05
_FEW_VALUES = 10
_COMMON_VALUE = 0.25
_EXACT_COPY = 1 - 1e-9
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
    doubts = [*_doubtful_inputs(table), *_doubtful_outputs(table)]
    yield from doubts
    told = [each.values["name"] for each in doubts if each.code.startswith("extreme_")]
    values, columns = numbers_of(table, table.given_x, table.y)
    values[:, np.isin(columns, told)] = 0
    yield from stand_in_findings(values, columns, table.row_label)


def numbers_of(table: Table, x: Floats, y: Floats) -> tuple[Floats, list[str]]:
    """Of rows like the table's: the numeric columns side by side, and their names."""
    inputs = table.inputs
    names = [inputs.names[j] for j in inputs.owners[inputs.is_numeric]]
    return np.hstack([x[:, inputs.is_numeric], y]), [*names, *table.outputs.names]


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


def leak_findings(table: Table, columns: list[int], rows_are_held_out: bool) -> Iterator[Finding]:
    """Ways in which held-out rows are easier than new ones. `columns` are the inputs in use."""
    encoded = np.isin(table.inputs.owners, columns)
    x = table.x[:, encoded]
    parts = (measured_only(y, x) for y in table.y.T) if table.n_gaps else [(table.y, x)]
    if any(_holds_a_copy(own, y.reshape(len(y), -1)) for y, own in parts):
        yield Finding("output_among_inputs")
    if not rows_are_held_out:
        return
    distinct = number_rows(x)
    samples = number_samples(x, table.y, distinct)
    if (twins := rows_with_a_twin(samples)) >= _MANY_TWINS * len(x):
        column = column_naming(table, samples)
        yield Finding(
            "replicates.exact" if samples.max() == distinct.max() else "replicates.near",
            count=twins,
            rows=len(x),
            samples=int(samples.max()) + 1,
            groups=[column or AUTO_GROUPS],
            name=column or AUTO_GROUPS,
        )
    if design := find_design(table, columns):
        yield Finding("designed", names=list(design.columns), cells=design.cells)


def _holds_a_copy(x: Floats, y: Floats) -> bool:
    return bool((np.abs(standardise(x).T @ standardise(y)) > _EXACT_COPY * len(x)).any())


def discrete_outputs(table: Table) -> list[str]:
    """The outputs with few distinct values, or with one value in a large share of the rows."""
    names = []
    for j in table.free_outputs:
        counts = np.unique(measured_only(table.y[:, j])[0], return_counts=True)[1]
        few = len(counts) <= min(_FEW_VALUES, counts.sum() / 3)
        if few or counts.max() >= max(_COMMON_VALUE * counts.sum(), _FEW_VALUES):
            names.append(table.outputs.names[j])
    return names
