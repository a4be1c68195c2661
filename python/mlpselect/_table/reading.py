"""From a call's arguments to its table: one reading, for every function and command."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import Finding, as_notices
from mlpselect._settings import Options, complete
from mlpselect._spec import Spec
from mlpselect._table.cells import Cells, as_days, declared_codes, read_cells, without_codes
from mlpselect._table.doubts import (
    beside_spectra,
    has_filter,
    refuse_blank_scans,
    unscaled_components,
)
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
from mlpselect._table.scaling import number_rows
from mlpselect._table.schema import (
    Levels,
    Schema,
    find_levels,
    for_all_columns,
    has_column,
    merged_spellings,
    resolve_columns,
)
from mlpselect._table.spectrum import spectrum_for
from mlpselect._table.table import (
    FEW_OUTPUTS,
    MIN_ROWS,
    MOST_PLAIN_INPUTS,
    Table,
    input_columns_of,
    refuse_beyond,
    require_enough_values,
    settle_limits,
    usable_part,
)
from mlpselect._table.values import holds, refuse_codes

FAILED = ("failed",)  # in place of a result
AUTO_GROUPS = "auto"
INPUTS_WERE_NAMED = "inputs_were_named"  # in the attrs of an X that holds only chosen columns
_LEAST_WEIGHT = 1e-100  # of the largest, so that no fold's weights underflow to nothing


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
    """The checked table, with its columns' roles, its samples and its spectrum settled.

    Columns of X that no candidate uses may hold anything. So may the rows that `leave_out` names,
    which may also be rows of `test`.
    """
    x_cells = read_cells(X, "X")
    is_asked = asks_for_found_groups(groups, x_cells.names)
    finds_groups = is_asked or (groups is None and isinstance(options.folds, int | str | None))
    groups = None if is_asked or groups is False else groups
    grouping = resolve_columns(groups, x_cells.names) if _names_columns(groups, x_cells) else []
    given = _read_aligned(x_cells, Y, None if grouping else groups, weights)
    most = checks.MAX_REDUCED_OUTPUTS if allows_gaps else checks.MAX_OUTPUTS
    if (count := len(given["Y"].names)) > most:
        advice = "" if allows_gaps else f" train takes up to {checks.MAX_REDUCED_OUTPUTS:,}."
        raise InputError(f"Y has {count:,} columns; the limit is {most:,}.{advice}")
    used, times = sorted(input_columns_of(specs, x_cells.names)), read_times(x_cells, options.order)
    given = dict(zip(given, named_alike(list(given.values()), used), strict=True))
    n_given, is_kept = x_cells.n_rows, _rows_kept(given["X"], options, test)
    found = [*left_out_findings(given["X"], ~is_kept)]
    codes = declared_codes(options.missing, given["X"], given["Y"])
    given = {what: without_codes(cells.only(is_kept), codes) for what, cells in given.items()}
    x_cells, y_cells = given["X"], given["Y"]

    x, inputs = _read_inputs(x_cells, used, options)
    y, has_failed = read_results(y_cells)
    table = Table(
        x,
        y,
        _read_weights(given["weights"]) if "weights" in given else np.ones(len(x)),
        _number_groups(given.get("groups", x_cells), None if "groups" in given else grouping),
        inputs,
        Schema(y_cells.names, (None,) * y.shape[1], y_cells.named, y_cells.flat, y_cells.numbered),
        np.flatnonzero(is_kept),
        n_given,
        is_filled=np.isnan(x) if allows_gaps else None,
        sample_names=x_cells.sample_names,
        times=None if times is None else times[1][is_kept],
        failed=x[has_failed & ~np.isnan(x).any(axis=1)] if has_failed.any() else None,
    )
    is_usable = _usable_rows(table, given, has_failed, options.drop_missing)
    rows = np.flatnonzero(is_usable)
    if allows_gaps and _has_many_outputs(y[rows], len(inputs.encoded(used)), options):
        table = replace(table, has_many_outputs=True)
    if codes != ():
        refuse_codes(*numbers_of(table, x[rows], y[rows]), lambda row: x_cells.place(rows[row]))
    if failed := table.row_labels(np.flatnonzero(has_failed)):
        found.append(Finding("failed_runs", rows=failed))
    unused = np.flatnonzero(~is_usable & ~has_failed)
    if len(unused) and not options.drop_missing and np.isnan(y[unused]).all():
        found.append(Finding("dropped_rows.pending", rows=table.row_labels(unused)))
    elif dropped := [f"row {n}" for n in table.row_labels(unused)]:
        found.append(Finding("dropped_rows", dropped=len(dropped), given=n_given, rows=dropped))

    specs = [complete(spec, options) for spec in specs]
    table = _with_spectrum(usable_part(table, rows), used, specs, options)
    found += _merged_levels(x_cells, inputs.levels)
    found += unscaled_components(table, specs)
    spare = [] if len(used) == len(x_cells.names) else _labels(x_cells, options)
    if spare := [j for j in spare if j not in used and j not in grouping]:
        found.append(Finding("not_inputs", names=[x_cells.names[j] for j in spare]))
    if not _has_chosen_inputs(x_cells, specs, used, [*grouping, *spare]):
        found += beside_spectra(table)
    if times:
        found.append(Finding("ordered", name=times[0]))
    names = table.outputs.names
    is_curve = table.has_many_outputs and not table.has_distinct_outputs
    if limits is None and is_curve and table.y.min() < 0:
        limits = {}  # a curve that changes sign has no limit where it happens not to
    ends, inferred = settle_limits(limits, names, table.y, y_cells.attrs.get("per_cent", ()))
    if ends is not None:
        refuse_beyond(ends, table.y, names, table.source_rows, table.sample_names, "Y")
    table = replace(table, limits=ends, notices=as_notices([*found, *inferred]))
    return with_samples(table, used, are_asked_for=is_asked) if finds_groups else table


def _has_many_outputs(y: Floats, n_inputs: int, options: Options) -> bool:
    """Whether `train` is to reduce them. It does not if that loses a feature, unless it must."""
    rows, count = y.shape
    is_plain = not np.isnan(y).any() and options.transform in (None, "none") and not options.noise
    if count > checks.MAX_OUTPUTS and not is_plain:
        raise InputError(
            f"over {checks.MAX_OUTPUTS} outputs are fitted through their components, which takes "
            "no missing value, transform= or noise=. Leave incomplete rows out with "
            "drop_missing=True (--drop-missing), and transform Y beforehand."
        )
    must = count > checks.MAX_OUTPUTS or count >= rows > MIN_ROWS
    return is_plain and (must or (count > FEW_OUTPUTS and n_inputs <= MOST_PLAIN_INPUTS))


def _read_aligned(x: Cells, Y: Any, groups: Any, weights: Any) -> dict[str, Cells]:
    """The arguments by their names, X first, and all with their rows in its order."""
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
    return {what: aligned(x, cells) for what, cells in given.items()}


def read_pair(test: Any) -> list[Cells]:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise InputError("test must be a pair: (X, Y).")
    x = read_cells(test[0], "test X")
    return [x, aligned(x, read_cells(test[1], "test Y"))]


def _rows_kept(cells: Cells, options: Options, test: Any) -> Bools:
    """The rows that `leave_out` does not name."""
    if not options.leave_out:
        return np.ones(cells.n_rows, dtype=bool)
    elsewhere = () if test is None else named_alike(read_pair(test), ())[0].sample_names
    is_kept = ~rows_named(cells, options.leave_out, elsewhere or ())
    if not is_kept.any():
        raise InputError("leave_out names every row.")
    return is_kept


def _read_inputs(cells: Cells, used: list[int], options: Options) -> tuple[Floats, Schema]:
    """The encoded inputs, with NaN for a gap and 0 in an unused column; and their schema."""
    declared = set(resolve_columns(options.categorical or (), cells.names))

    def checked(column: int) -> Levels:
        levels = find_levels(cells, column, column in declared)
        is_text = levels is None and cells.columns[column].dtype.kind not in "fiub"
        if is_text and as_days(cells, column) is None:
            cells.numbers(column)  # so that it is refused together with the others
        return levels

    found = dict(zip(used, for_all_columns(partial(checked, j) for j in used), strict=True))
    levels = tuple(map(found.get, range(len(cells.names))))
    schema = Schema(cells.names, levels, cells.named, cells.flat, cells.numbered)
    if cells.n_rows * len(schema.owners) > checks.MAX_CELLS:
        raise InputError(
            f"with a column for each level, X has more than {checks.MAX_CELLS:,} values, which is "
            "the limit. Merge rare levels, or use fewer rows."
        )
    return schema.encode(cells, used, used), schema


def read_results(cells: Cells) -> tuple[Floats, Bools]:
    """The outputs, with NaN where one is missing or has failed; and the rows that failed."""
    has_failed, columns = np.zeros(cells.n_rows, bool), range(len(cells.names))
    if (plain := cells.plain_numbers(columns)) is not None:
        return np.ascontiguousarray(plain), has_failed
    for column in cells.columns:
        has_failed |= holds(column, FAILED)
    cells = without_codes(cells, FAILED)
    return np.column_stack([cells.numbers(j) for j in columns]), has_failed


def _usable_rows(table: Table, given: dict[str, Cells], has_failed: Bools, drops: bool) -> Bools:
    """The rows to train on. Refuses gaps, unless the table takes them or `drops` their rows."""
    x_gaps, y_gaps, has_weight = np.isnan(table.x), np.isnan(table.y), table.weights > 0
    if table.is_filled is not None and not drops:
        if empty := [repr(table.inputs.names[j]) for j in table.inputs.owners[x_gaps.all(axis=0)]]:
            words = (
                "columns {} are empty. Leave them" if empty[1:] else "column {} is empty. Leave it"
            )
            raise InputError(f"input {words.format(', '.join(empty))} out.")
        for j in np.flatnonzero(y_gaps.all(axis=0)):
            require_enough_values(table.outputs.names[j], 0, len(table))
        return np.asarray(has_weight & ~y_gaps.all(axis=1))
    is_complete = ~(x_gaps.any(axis=1) | y_gaps.any(axis=1))
    if not (drops or is_complete.all()):
        advice = (
            " Fill them in, leave those rows out with drop_missing=True (--drop-missing), or use "
            "train, which learns from rows with only some"
        )
        inputs = dict(zip(table.inputs.owners.tolist(), x_gaps.T, strict=True)).items()
        outputs = enumerate(y_gaps.T & ~has_failed)
        for_all_columns(
            partial(given[what].refuse_missing, j, gaps, f"{advice} {role}.")
            for what, role, columns in (("X", "inputs", inputs), ("Y", "outputs", outputs))
            for j, gaps in columns
        )
    return np.asarray(has_weight & is_complete)


def _with_spectrum(table: Table, used: list[int], specs: list[Spec], options: Options) -> Table:
    """The table with its spectrum. Steps follow its axis if `ranges` or a filter calls for it."""
    if not (spectrum := spectrum_for(table.x, table.inputs, used, options.ranges)):
        return table
    filtered = (table.inputs.encoded(table.input_columns(s)) for s in specs if has_filter(s))
    parts = filter(None, map(spectrum.within, filtered))
    is_followed = options.ranges is not None or not all(part.is_whole for part in parts)
    table = replace(table, detected=spectrum, spectrum=spectrum if is_followed else None)
    refuse_blank_scans(table)
    return table


def _merged_levels(cells: Cells, levels: Sequence[Levels]) -> Iterator[Finding]:
    for column, its in enumerate(levels):
        if its and (merged := merged_spellings(cells, column, its)):
            yield Finding(
                "levels_merged",
                name=cells.names[column],
                spellings=[" = ".join(map(repr, texts)) for texts in merged],
                by_case=any(len({text.strip() for text in texts}) > 1 for texts in merged),
            )


def _read_weights(cells: Cells) -> Floats:
    if len(cells.names) > 1:
        raise InputError(f"weights must be one column, not {len(cells.names)}.")
    values = cells.numbers(0)
    cells.refuse_missing(0, np.isnan(values), " Give it a weight; 0 leaves the row out.")
    if (negative := values < 0).any():
        raise InputError(cells.complaint(0, "is negative", negative))
    return np.where(values > 0, np.maximum(values, _LEAST_WEIGHT * values.max()), 0)


def numbers_of(table: Table, x: Floats, y: Floats) -> tuple[Floats, list[str]]:
    """The numeric inputs and the outputs of these rows, side by side; and their names."""
    inputs = table.inputs
    names = [inputs.names[j] for j in inputs.owners[inputs.is_numeric]]
    return np.hstack([x[:, inputs.is_numeric], y]), [*names, *table.outputs.names]


def _has_chosen_inputs(
    cells: Cells, specs: Sequence[Spec], used: list[int], labels: list[int]
) -> bool:
    """Whether the caller chose the inputs, beyond leaving out the rows' `labels`."""
    if INPUTS_WERE_NAMED in cells.attrs or any(spec.inputs is None for spec in specs):
        return bool(cells.attrs.get(INPUTS_WERE_NAMED))
    return not labels or len({*used, *labels}) < len(cells.names)


def asks_for_found_groups(groups: Any, names: Iterable[str]) -> bool:
    """Whether `groups` is the word "auto", and no column has that name."""
    if isinstance(groups, list | tuple) and len(groups) == 1:
        (groups,) = groups
    is_the_word = isinstance(groups, str) and groups == AUTO_GROUPS
    return is_the_word and not has_column(AUTO_GROUPS, list(names))


def _names_columns(groups: Any, x_cells: Cells) -> bool:
    """Whether `groups` names columns of X, and is not a label for each row."""
    return isinstance(groups, str) or (
        isinstance(groups, list | tuple)
        and 0 < len(groups) != x_cells.n_rows
        and all(isinstance(name, str) for name in groups)
        and len(groups) == len(set(groups)) <= len(x_cells.names)
    )


def with_default_inputs(X: Any, groups: Any, options: Options) -> Options:
    """The options, with `inputs` set to leave out the columns that label or group the rows."""
    if options.inputs is not None:
        return options
    cells = read_cells(X, "X")
    labels = set(_labels(cells, options))
    if not asks_for_found_groups(groups, cells.names) and _names_columns(groups, cells):
        labels.update(group_labels(cells, resolve_columns(groups, cells.names)))
    others = tuple(n if cells.named else j for j, n in enumerate(cells.names) if j not in labels)
    return replace(options, inputs=others) if labels and others else options


def read_blocks(X: Any, blocks: Any, options: Options) -> tuple[Indices | None, Options]:
    """Each row's block, and the options with any columns that name it left out of the inputs."""
    cells = read_cells(X, "X")
    if not _names_columns(blocks, cells):
        if (labels := read_cells(blocks, "blocks")).n_rows != cells.n_rows:
            raise InputError(
                f"X has {cells.n_rows} rows but blocks has {labels.n_rows}; they must match."
            )
        return _number_groups(aligned(cells, labels), None), options
    columns = resolve_columns(blocks, cells.names)
    used = resolve_columns(options.inputs or range(len(cells.names)), cells.names)
    if not (
        inputs := tuple(cells.names[j] if cells.named else j for j in used if j not in columns)
    ):
        raise InputError("blocks names every input. A block is no setting.")
    return _number_groups(cells, columns), replace(options, inputs=inputs)


def _labels(cells: Cells, options: Options) -> list[int]:
    """The columns that name, date or number the rows. A command has left its own out already."""
    if INPUTS_WERE_NAMED in cells.attrs:
        return []
    declared, order = resolve_columns(options.categorical or (), cells.names), options.order
    named = None if order is None else order_column(cells, order)

    def is_one(j: int) -> bool:
        if not cells.named or cells.names[j][-1:].isdigit():  # as a spectrum's many channels do
            return cells.columns[j].dtype.kind not in "fiub" and holds_dates(cells, j)
        return names_samples(cells, j) or is_bookkeeping(cells, j) or holds_dates(cells, j)

    return [j for j in range(len(cells.names)) if j == named or (j not in declared and is_one(j))]


def _number_groups(cells: Cells, columns: list[int] | None) -> Indices | None:
    """A number for each combination of labels in these columns, by default all. None if none."""
    codes = []
    for column in range(len(cells.names)) if columns is None else columns:
        own = cells.labels(column)
        missing = np.array([label is None for label in own])
        cells.refuse_missing(column, missing, " Give the row its group, or remove it.")
        codes.append(np.unique(np.array(own, dtype=str), return_inverse=True)[1])
    return number_rows(np.column_stack(codes)) if codes else None
