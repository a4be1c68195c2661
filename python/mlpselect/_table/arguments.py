"""Reads each of the arguments that have an entry for every row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect import _limits as limits
from mlpselect._arrays import Bools, Floats
from mlpselect._errors import InputError
from mlpselect._findings.finding import Finding
from mlpselect._spec.options import Options
from mlpselect._table.cells import Cells, read_cells
from mlpselect._table.columns import resolve_columns
from mlpselect._table.samples import aligned, named_alike, rows_named
from mlpselect._table.schema import Levels, encode, find_levels, merged_spellings
from mlpselect._table.stand_ins import blanked, holds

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
