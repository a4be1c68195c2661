"""From a call's arguments to its table: one reading, for every function and command."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._findings.finding import Finding
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import Options, complete
from mlpselect._table.arguments import (
    merged_levels,
    read_aligned,
    read_inputs,
    read_results,
    read_weights,
    rows_kept,
)
from mlpselect._table.cells import Cells, read_cells
from mlpselect._table.columns import has_column, resolve_columns
from mlpselect._table.gaps import rows_to_keep
from mlpselect._table.labels import group_labels, is_bookkeeping, names_samples
from mlpselect._table.order import holds_dates, order_column, read_times
from mlpselect._table.output_limits import with_limits
from mlpselect._table.replicates import with_samples
from mlpselect._table.samples import left_out_findings, named_alike
from mlpselect._table.schema import Schema
from mlpselect._table.spectrum_findings import refuse_blank_scans
from mlpselect._table.spectrum_search import spectrum_for
from mlpselect._table.spreads import beside_spectra, unscaled_components
from mlpselect._table.stand_ins import declared_codes, refuse_codes, without_codes
from mlpselect._table.table import Table, input_columns_of, number_rows, usable_part

AUTO_GROUPS = "auto"
INPUTS_WERE_NAMED = "inputs_were_named"  # in the attrs of an X that holds only chosen columns


def read_training_table(
    X: Any,
    Y: Any,
    specs: Sequence[Spec],
    options: Options,
    groups: Any = None,
    weights: Any = None,
    limits: Any = None,
    *,
    allows_gaps: bool = False,
    test: Any = None,
) -> Table:
    """Only the columns of X that some candidate uses are read; the others may hold anything.

    So may the rows that `leave_out` names. It may also name rows of `test`.
    """
    x_cells = read_cells(X, "X")
    is_asked = asks_for_found_groups(groups, x_cells.names)
    finds_groups = is_asked or (groups is None and isinstance(options.folds, int | str | None))
    groups = None if is_asked or groups is False else groups
    grouping = resolve_columns(groups, x_cells.names) if _names_columns(groups, x_cells) else []
    given = read_aligned(x_cells, Y, None if grouping else groups, weights)
    used, times = sorted(input_columns_of(specs, x_cells.names)), read_times(x_cells, options.order)
    given = dict(zip(given, named_alike(list(given.values()), used), strict=True))
    n_given, is_kept = given["X"].n_rows, rows_kept(given["X"], options, test)
    found = [*left_out_findings(given["X"], ~is_kept)]
    codes = declared_codes(options.missing, given["X"], given["Y"])
    given = {what: without_codes(cells.only(is_kept), codes) for what, cells in given.items()}
    x_cells, y_cells = given["X"], given["Y"]

    x, levels, is_usable = read_inputs(x_cells, used, options, allows_gaps)
    y, has_failed = read_results(y_cells)
    is_lost = has_failed & (np.isnan(y).all(axis=1) | (not allows_gaps or options.drop_missing))
    is_usable &= rows_to_keep(y, y_cells, is_lost, options.drop_missing, allows_gaps=allows_gaps)
    table = Table(
        x,
        y,
        read_weights(given["weights"]) if "weights" in given else np.ones(len(x)),
        _number_groups(given.get("groups"), x_cells, grouping),
        Schema(x_cells.names, levels, x_cells.named, x_cells.flat, x_cells.numbered),
        Schema(y_cells.names, (None,) * y.shape[1], y_cells.named, y_cells.flat, y_cells.numbered),
        np.flatnonzero(is_kept),
        n_given,
        is_filled=np.isnan(x) if allows_gaps else None,
        sample_names=x_cells.sample_names,
        times=None if times is None else times[1][is_kept],
        failed=x[has_failed & ~np.isnan(x).any(axis=1)] if has_failed.any() else None,
    )
    is_usable &= table.weights > 0
    if codes != ():
        rows = np.flatnonzero(is_usable)
        refuse_codes(*numbers_of(table, x[rows], y[rows]), lambda row: x_cells.place(rows[row]))
    if has_failed.any():
        found.append(Finding("failed_runs", rows=table.row_labels(np.flatnonzero(has_failed))))
    if dropped := [
        f"row {each}" for each in table.row_labels(np.flatnonzero(~is_usable & ~is_lost))
    ]:
        found.append(Finding("dropped_rows", dropped=len(dropped), given=n_given, rows=dropped))
    table = usable_part(table, np.flatnonzero(is_usable))
    refuse_blank_scans(table, used, options.ranges)
    if options.ranges is not None:
        table = replace(table, spectrum=spectrum_for(table.x, table.inputs, used, options.ranges))
    found += merged_levels(x_cells, levels)
    found += unscaled_components(table, [complete(spec, options) for spec in specs])
    spare = [] if len(used) == len(x_cells.names) else _labels(x_cells, options)
    if spare := [j for j in spare if j not in used and j not in grouping]:
        found.append(Finding("not_inputs", names=[x_cells.names[j] for j in spare]))
    if not _has_chosen_inputs(x_cells, specs, used, [*grouping, *spare]):
        found += beside_spectra(table)
    if times:
        found.append(Finding("ordered", name=times[0]))
    table = with_limits(table.noting(*found), limits, y_cells.attrs.get("per_cent", ()))
    return with_samples(table, used, are_asked_for=is_asked) if finds_groups else table


def numbers_of(table: Table, x: Floats, y: Floats) -> tuple[Floats, list[str]]:
    """Of rows like the table's: the numeric columns side by side, and their names."""
    inputs = table.inputs
    names = [inputs.names[j] for j in inputs.owners[inputs.is_numeric]]
    return np.hstack([x[:, inputs.is_numeric], y]), [*names, *table.outputs.names]


def _has_chosen_inputs(
    cells: Cells, specs: Sequence[Spec], used: list[int], labels: list[int]
) -> bool:
    """Leaving out only the columns that name or date the rows is no choice of the caller's."""
    if INPUTS_WERE_NAMED in cells.attrs or any(spec.inputs is None for spec in specs):
        return bool(cells.attrs.get(INPUTS_WERE_NAMED))
    return not labels or len({*used, *labels}) < len(cells.names)


def asks_for_found_groups(groups: Any, names: Iterable[str]) -> bool:
    """A column that answers to the word is meant before it."""
    if isinstance(groups, list | tuple) and len(groups) == 1:
        (groups,) = groups
    is_the_word = isinstance(groups, str) and groups == AUTO_GROUPS
    return is_the_word and not has_column(AUTO_GROUPS, list(names))


def _names_columns(groups: Any, x_cells: Cells) -> bool:
    return isinstance(groups, str) or (
        isinstance(groups, list | tuple)
        and 0 < len(groups) != x_cells.n_rows
        and all(isinstance(name, str) for name in groups)
        and len(groups) == len(set(groups)) <= len(x_cells.names)
    )


def with_default_inputs(X: Any, groups: Any, options: Options) -> Options:
    """Columns that name, date, group or number the rows are not inputs, unless `inputs` says so."""
    if options.inputs is not None:
        return options
    cells = read_cells(X, "X")
    labels = set(_labels(cells, options))
    if not asks_for_found_groups(groups, cells.names) and _names_columns(groups, cells):
        labels.update(group_labels(cells, resolve_columns(groups, cells.names)))
    others = tuple(n if cells.named else j for j, n in enumerate(cells.names) if j not in labels)
    return replace(options, inputs=others) if labels and others else options


def _labels(cells: Cells, options: Options) -> list[int]:
    """The columns that say which row this is. A command has left its own out already."""
    if INPUTS_WERE_NAMED in cells.attrs:
        return []
    declared, order = resolve_columns(options.categorical or (), cells.names), options.order
    named = None if order is None else order_column(cells, order)

    def is_one(j: int) -> bool:
        if not cells.named or cells.names[j][-1:].isdigit():  # as a spectrum's many channels do
            return cells.columns[j].dtype.kind not in "fiub" and holds_dates(cells, j)
        return names_samples(cells, j) or is_bookkeeping(cells, j) or holds_dates(cells, j)

    return [j for j in range(len(cells.names)) if j == named or (j not in declared and is_one(j))]


def _number_groups(labels: Cells | None, x_cells: Cells, grouping: list[int]) -> Indices | None:
    """By `labels`, in one or several columns, or else by those columns of X."""
    cells, columns = (labels, range(len(labels.names))) if labels else (x_cells, grouping)
    if not columns:
        return None
    codes = []
    for column in columns:
        own = cells.labels(column)
        missing = np.array([label is None for label in own])
        cells.refuse_missing(column, missing, " Give the row its group, or remove it.")
        codes.append(np.unique(np.array(own, dtype=str), return_inverse=True)[1])
    return number_rows(np.column_stack(codes))
