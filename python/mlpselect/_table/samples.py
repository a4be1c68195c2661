"""Who a table's rows are: their names, their order, and those to leave out."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Bools
from mlpselect._checks import is_list
from mlpselect._errors import InputError
from mlpselect._findings.finding import Finding
from mlpselect._findings.wording import listing
from mlpselect._table.cells import UNCALCULATED, Cells, as_label, as_number, read_cells, row_label
from mlpselect._table.labels import DATE_OR_TIME, has_label_header, says_sample

if TYPE_CHECKING:
    import pandas as pd

FEWEST_SAMPLES = 8  # below which scores by group are flagged as unsure


def named_alike(given: Sequence[Cells], used: Collection[int]) -> list[Cells]:
    """All with the first names that an index has, or else those in a spare column of the first."""
    x, index = given[0], next((each.index for each in given if each.sample_names), None)
    if index is None and (column := name_column(x, used)) is not None:
        import pandas

        index = pandas.Index(_names_in(x, column), name=x.names[column])
    return [each if index is None else replace(each, index=index) for each in given]


def with_sample_names(
    frame: pd.DataFrame, used: Collection[str], sought: Collection[str | int] = ()
) -> pd.DataFrame:
    """The names in a column that is not `used` join the index, and so follow any choice of rows."""
    import pandas

    cells = read_cells(frame, "the table")
    column = name_column(cells, [j for j, name in enumerate(cells.names) if name in used], sought)
    if cells.sample_names or column is None:
        return frame
    names = pandas.Index(_names_in(cells, column), name=cells.names[column])
    return frame.set_index(names, append=True)


def name_column(
    cells: Cells, used: Collection[int], sought: Collection[str | int] = ()
) -> int | None:
    """The spare column that best names the rows: first of all, one with the `sought` names."""
    ranks, wanted = {}, set(map(str, sought))
    for j in sorted({*range(len(cells.names))} - {*used}):
        header, is_corner = cells.names[j], cells.names[j] == cells.attrs.get("row_names")
        is_titled = is_corner or has_label_header(header)
        if not (is_titled or cells.columns[j].dtype.kind in "OU"):
            continue
        names = _names_in(cells, j)
        distinct, counts = set(names) - {""}, list(map(str, range(len(names) + 1)))
        if not is_titled and all(as_number(name) is not None for name in distinct):
            continue
        if is_corner and not says_sample(header) and names in (counts[:-1], counts[1:]):
            continue
        is_sought = bool(wanted) and wanted <= distinct
        # As for a label: replicates share a name, but fewer names than this are a category's.
        is_label = says_sample(header) or (is_titled and len(distinct) >= FEWEST_SAMPLES)
        if is_sought or (distinct and is_label) or 4 * len(distinct) > len(names):
            is_date = all(map(DATE_OR_TIME.fullmatch, distinct))
            ranks[j] = (is_sought, not is_date, says_sample(header), is_titled, len(distinct))
    return max(ranks, key=ranks.__getitem__, default=None)


def _names_in(cells: Cells, column: int) -> list[str]:
    """A spare column may hold anything."""
    names = (None if is_list(cell) else as_label(cell) for cell in cells.columns[column])
    return [name if name and name != UNCALCULATED else "" for name in names]


def aligned(first: Cells, other: Cells) -> Cells:
    """`other`, with its rows in the order of `first` if both have sample names."""
    if first.index is None or other.index is None or first.n_rows != other.n_rows:
        return other
    if first.index.equals(other.index):
        return other
    are_named = first.sample_names and other.sample_names
    ours, theirs = (each.sample_names or list(map(str, each.index)) for each in (first, other))
    shared, are_same = set(ours) & set(theirs), Counter(ours) == Counter(theirs)
    pairs = enumerate(zip(ours, theirs, strict=True))
    moved = [row for row, (a, b) in pairs if a != b and (a in shared or b in shared)]
    # Numbers that only overlap come of resetting one index, and not the other.
    if not moved or not (are_named or are_same):
        return other
    if are_named and are_same:
        rows = np.argsort(theirs, kind="stable")[np.argsort(ours, kind="stable").argsort()]
        # Rows of one name could be paired in any order, unless they hold the same.
        cells = zip(theirs, *(map(as_label, column) for column in other.columns), strict=True)
        if len(set(cells)) == len(shared):
            return replace(
                other,
                columns=[column[rows] for column in other.columns],
                index=first.index,
                lines=None,
            )
    why = "Its names repeat" if are_same else "Each has names that the other lacks"
    raise InputError(
        f"the index of {other.what} has labels of {first.what} in another order: row "
        f"{moved[0] + 1} is {ours[moved[0]]!r} in {first.what} and {theirs[moved[0]]!r} in "
        f"{other.what}. {why if are_named else 'They only number the rows'}, so rows could be "
        f"paired by label or by position. For the first, reorder {other.what} with "
        ".loc[X.index]. For the second, pass it as an array (.to_numpy()), or reset both indexes."
    )


def read_beside(X: Any, Y: Any, what: str = "Y") -> Cells:
    """Y, in the order of X."""
    return aligned(read_cells(X, "X"), read_cells(Y, what))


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
