"""Who a table's rows are: their names, their order, and those to leave out."""

from __future__ import annotations

import difflib
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect._arrays import Bools
from mlpselect._errors import InputError, SelectionWarning
from mlpselect._findings.finding import Finding
from mlpselect._findings.wording import listing
from mlpselect._table.cells import Cells, as_number, read_cells, row_label
from mlpselect._table.labels import has_label_header


def named_alike(given: Sequence[Cells], used: Collection[int]) -> list[Cells]:
    """All with the first names that an index has, or else those in a spare column of the first."""
    x, index = given[0], next((each.index for each in given if each.sample_names), None)
    spare = (j for j in sorted({*range(len(x.names))} - {*used}) if _holds_names(x, j))
    if index is None and (column := next(spare, None)) is not None:
        import pandas

        index = pandas.Index(x.columns[column], name=x.names[column])
    return [each if index is None else replace(each, index=index) for each in given]


def _holds_names(cells: Cells, column: int) -> bool:
    values = cells.columns[column]
    if values.dtype.kind not in "OUiu":
        return False
    if has_label_header(cells.names[column]):
        return all(np.ndim(value) == 0 for value in values)
    are_words = all(isinstance(value, str) and as_number(value) is None for value in values)
    return are_words and len(set(values)) == len(values)


def order_findings(given: Iterable[Cells]) -> Iterator[Finding]:
    """Rows are paired by position, so it is a doubt if two indexes would pair them otherwise."""
    indexed = [each for each in given if each.index is not None]
    for other in indexed[1:]:
        one = indexed[0]
        if one.n_rows != other.n_rows or one.index.equals(other.index):
            continue
        ours, theirs = (each.sample_names or each.index.tolist() for each in (one, other))
        if not (one.sample_names and other.sample_names):
            ours, theirs = list(map(str, ours)), list(map(str, theirs))
            # Numbers that only overlap come of resetting one index, and not the other.
            if Counter(ours) != Counter(theirs):
                continue
        shared = set(ours) & set(theirs)
        pairs = enumerate(zip(ours, theirs, strict=True))
        if moved := [row for row, (a, b) in pairs if a != b and (a in shared or b in shared)]:
            yield Finding(
                "index_order",
                first=one.what,
                second=other.what,
                row=moved[0] + 1,
                ours=ours[moved[0]],
                theirs=theirs[moved[0]],
            )


def warn_of_order(X: Any, Y: Any, depth: int) -> None:
    """For a model's methods, `depth` calls below the caller."""
    for finding in order_findings([read_cells(X, "X"), read_cells(Y, "Y")]):
        warnings.warn(finding.message, SelectionWarning, stacklevel=depth + 2)


def rows_named(cells: Cells, wanted: Sequence[str | int], elsewhere: Collection[str]) -> Bools:
    """Without names, a number is a label of the index, or else a position.

    `elsewhere` are the names of other rows, which are no mistake.
    """
    labels = labels_to_leave_out(cells)
    keys = {str(each) if cells.sample_names else each for each in wanted}
    if unknown := sorted(keys - {*labels, *elsewhere}, key=str):
        raise InputError(f"leave_out names {listing(unknown)}, {_why_unknown(cells, unknown[0])}")
    return np.array([label in keys for label in labels])


def labels_to_leave_out(cells: Cells) -> Sequence[str | int]:
    return cells.sample_names or (range(cells.n_rows) if cells.index is None else list(cells.index))


def _why_unknown(cells: Cells, name: str | int) -> str:
    if names := cells.sample_names:
        folded = {each.casefold(): each for each in names}
        close = difflib.get_close_matches(str(name).casefold(), folded, n=1)
        hint = f"Did you mean {folded[close[0]]!r}?" if close else f"There are {listing(names)}."
        return f"but no sample is called that. {hint}"
    if isinstance(name, str):
        return "but the table has no sample names. In Python, they are the index of X."
    if cells.index is None:
        return f"but the positions run from 0 to {cells.n_rows - 1}."
    return "but the index of X has no such label."


def left_out_findings(cells: Cells, is_left_out: Bools, which: str = "") -> Iterator[Finding]:
    if rows := np.flatnonzero(is_left_out).tolist():
        labels = [f"row {row_label(row, cells.sample_names)}" for row in rows]
        yield Finding("left_out", count=len(rows), given=cells.n_rows, which=which, rows=labels)
