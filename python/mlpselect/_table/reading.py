"""From a call's arguments to its table: one reading, for every function and command."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect import _limits as limits
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import Options, complete
from mlpselect._table.cells import Cells, read_cells
from mlpselect._table.codes import blanked, declared_codes, holds, refuse_codes, without_codes
from mlpselect._table.columns import has_column, resolve_columns
from mlpselect._table.doubts import beside_spectra, refuse_blank_scans, unscaled_components
from mlpselect._table.labels import (
    aligned,
    group_labels,
    holds_dates,
    is_bookkeeping,
    left_out_findings,
    named_alike,
    names_samples,
    order_column,
    read_times,
    rows_named,
)
from mlpselect._table.replicates import with_samples
from mlpselect._table.schema import (
    Levels,
    Schema,
    encode,
    find_levels,
    merged_spellings,
    rows_to_keep,
)
from mlpselect._table.spectrum import spectrum_for
from mlpselect._table.table import Table, input_columns_of, number_rows, usable_part, with_limits

FAILED = ("failed",)  # in place of a result
_LEAST_WEIGHT = 1e-100  # of the largest, so that no fold's weights underflow to nothing
_MISSING_ADVICE = (
    " Fill them in, leave those rows out with drop_missing=True (--drop-missing), or use train, "
    "which learns from rows with only some inputs."
)


def read_aligned(x: Cells, Y: Any, groups: Any, weights: Any) -> dict[str, Cells]:
    """By their names, X first, and all in its order."""
    given = {"X": x, "Y": read_cells(Y, "Y")}
    if weights is not None:
        is_for_all = np.isscalar(weights) or getattr(weights, "shape", None) == ()
        given["weights"] = read_cells([weights] * x.n_rows if is_for_all else weights, "weights")
    if groups is not None:
        given["groups"] = read_cells(groups, "groups")
    for cells in given.values():
        if cells.n_rows != x.n_rows:
            raise InputError(
                f"X has {x.n_rows} rows but {cells.what} has {cells.n_rows}; they must match."
            )
    if (count := len(given["Y"].names)) > limits.MAX_OUTPUTS:
        raise InputError(f"Y has {count} columns; the limit is {limits.MAX_OUTPUTS}.")
    return {what: aligned(x, cells) for what, cells in given.items()}


def read_pair(test: Any) -> list[Cells]:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise InputError("test must be a pair: (X, Y).")
    x = read_cells(test[0], "test X")
    return [x, aligned(x, read_cells(test[1], "test Y"))]


def rows_kept(cells: Cells, options: Options, test: Any) -> Bools:
    if not options.leave_out:
        return np.ones(cells.n_rows, dtype=bool)
    elsewhere = () if test is None else named_alike(read_pair(test), ())[0].sample_names
    is_kept = ~rows_named(cells, options.leave_out, elsewhere or ())
    if not is_kept.any():
        raise InputError("leave_out names every row.")
    return is_kept


def read_inputs(
    cells: Cells, used: list[int], options: Options, allows_gaps: bool
) -> tuple[Floats, tuple[Levels, ...], Bools]:
    """The encoded columns, their levels, and the rows that can be kept."""
    declared, is_used = set(resolve_columns(options.categorical or (), cells.names)), set(used)
    is_usable = np.ones(cells.n_rows, dtype=bool)

    def read(column: int, levels: Levels) -> Floats:
        values = encode(cells, column, levels)
        missing = np.isnan(values.sum(axis=1))
        if allows_gaps and not options.drop_missing:
            if missing.all():
                raise InputError(f"input column {cells.names[column]!r} is empty. Leave it out.")
            return values
        if not options.drop_missing:
            cells.refuse_missing(column, missing, _MISSING_ADVICE)
        is_usable[missing] = False
        return values

    levels = tuple(
        find_levels(cells, j, j in declared) if j in is_used else None
        for j in range(len(cells.names))
    )
    if not any(levels) and (plain := cells.plain_numbers(used)) is not None:
        x = np.zeros((cells.n_rows, len(levels)))
        x[:, used] = plain
    else:
        unused = np.zeros((cells.n_rows, 1))
        x = np.hstack([read(j, each) if j in is_used else unused for j, each in enumerate(levels)])
    return x, levels, is_usable


def merged_levels(cells: Cells, levels: Sequence[Levels]) -> Iterator[Finding]:
    for column, its in enumerate(levels):
        if its and (merged := merged_spellings(cells, column, its)):
            yield Finding(
                "levels_merged",
                name=cells.names[column],
                spellings=[" = ".join(map(repr, texts)) for texts in merged],
                by_case=any(len({text.strip() for text in texts}) > 1 for texts in merged),
            )


def read_weights(cells: Cells) -> Floats:
    if len(cells.names) > 1:
        raise InputError(f"weights must be one column, not {len(cells.names)}.")
    values = cells.numbers(0)
    cells.refuse_missing(0, np.isnan(values), " Give it a weight; 0 leaves the row out.")
    if (negative := values < 0).any():
        raise InputError(cells.complaint(0, "is negative", negative))
    return np.where(values > 0, np.maximum(values, _LEAST_WEIGHT * values.max()), 0)


def read_results(cells: Cells) -> tuple[Floats, Bools]:
    """The outputs, with NaN where one is missing or has failed; and the rows that failed."""
    marks = [holds(each, FAILED) if each.dtype.kind in "OU" else None for each in cells.columns]
    has_failed = np.any(
        [np.zeros(cells.n_rows, bool), *(m for m in marks if m is not None)], axis=0
    )
    pairs = zip(cells.columns, marks, strict=True)
    cells = replace(
        cells, columns=[each if own is None else blanked(each, own) for each, own in pairs]
    )
    return np.column_stack([cells.numbers(j) for j in range(len(marks))]), np.asarray(has_failed)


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
