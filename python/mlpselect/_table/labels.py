"""The columns that name or date a row, and the names that rows go by."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._checks import is_list
from mlpselect._errors import InputError
from mlpselect._findings import Finding, listing
from mlpselect._table.cells import Cells, date_readings, day_or_month, read_cells, row_label
from mlpselect._table.schema import are_sample_names, resolve_columns
from mlpselect._table.values import UNCALCULATED, as_label, as_number

if TYPE_CHECKING:
    import pandas as pd


_LABEL_HEADER = re.compile(
    r"(.*[ _.-])?(id|nr|date|datum|datetime|timestamp)|(sample|specimen|row|run|serial|case)"
    r"[ _.-]?(id|name|code|no\.?|nr\.?|num|number|#)?|unnamed.*|no\.?|#|name|index|label|rownames",
    re.IGNORECASE,
)
DATE_OR_TIME = re.compile(r"\d{1,4}([-/. ])(\d{1,2}|[^\W\d]{3,9})\1\d{1,4}.*|\d{1,2}:\d\d.*")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
# As numbers, these would lose their leading zeros or their last digits.
CODE = re.compile(r"0\d+|\d{17,}")
# What design software writes beside the factors: a header, less its punctuation, and its cells.
# The last spellings of the orders and point types are Minitab's German, French and Spanish.
_BOOKKEEPING = {
    r"runno(instdorder|stdrp)": r"[\d.]+",
    r"(std|standard|run|random|design)ord(er)?|exp(eriment)?(no|number)"
    r"|(std|dlauf)rfolge?|ordrestd|ordessai|orden(est|corrida)": r"\d+",
    r"(pt|point)type|cent(er|re)(pt|point)"
    r"|punkttyp|zentrpunkt|typept|tipopt|ptcentr(al)?": r"-1|\d",
    r"type": r"fact(orial)?|cent(er|re)|axial",
    r"(pt|point|space|build)type": (
        r"(ib)?fact(orial)?|cent(er|re)|axial(cb)?|cube|corner|star|vertex|(cent|third)?edge"
        r"|plane(cent)?|interior|centroid|tripblend|model|lack of fit|replicate|unknown"
    ),
    r"inclexcl": r"incl|excl",
}
_MAY_NUMBER_RUNS = re.compile(r"std|run|order|standard|trial|exp|experiment")
_BLOCK = re.compile(r"(random)?(blocks?|blk|blocs?|bloques?|blöcke)(no|nr|number|id|ccd|v)?")
_DATE_HEADER = re.compile(r"(.*[ _.-])?(date|datum|datetime|timestamp)", re.IGNORECASE)
FEWEST_GROUPS = 8  # below which scores by group are flagged as unsure


def has_label_header(name: str) -> bool:
    return bool(_LABEL_HEADER.fullmatch(name.strip()))


def says_sample(name: str) -> bool:
    return has_label_header(name) and bool(re.search("sample|specimen", name, re.IGNORECASE))


def names_samples(cells: Cells, column: int) -> bool:
    """Whether header and values both show the samples' names, and not a category's few IDs."""
    name = cells.names[column]
    if not (says_sample(name) or re.fullmatch(r"(.*[ _.-])?id", name.strip(), re.IGNORECASE)):
        return False
    return is_label(cells, column) and (says_sample(name) or len(set(_texts(cells, column))) > 20)


def is_numeric_label(name: str, values: np.ndarray) -> bool:
    """Whether a column of numbers names or dates the rows, which its header must say too."""
    if not has_label_header(name):
        return False
    values = values[np.isfinite(values)]
    whole = (values == np.round(values)).all()
    if whole and len(values) and _letters(name) == "run":  # which may also be a run's length
        return is_numbering(values) or bool((np.diff(values) > 0).all())
    return bool(whole or re.search("dat|time", name.lower()))


def is_bookkeeping(cells: Cells, column: int) -> bool:
    """Whether header and values both show a design's run order, point type or pattern."""
    name = _letters(cells.names[column])
    if name == "pattern":
        return _are_patterns(_texts(cells, column))
    if _MAY_NUMBER_RUNS.fullmatch(name):
        texts = _texts(cells, column)
        is_once_each = all(map(str.isdecimal, texts)) and len(set(texts)) == len(texts) > 0
        return is_once_each and is_numbering(np.array(texts, float))
    return any(
        {bool(re.fullmatch(cell, text.lower())) for text in _texts(cells, column)} == {True}
        for header, cell in _BOOKKEEPING.items()
        if re.fullmatch(header, name)
    )


def scan_of(name: str) -> str:
    """The sample of a scan that is numbered as OPUS does: X for X.0, X.1 and so on."""
    return re.sub(r"(?<=.)\.\d+$", "", name)


def is_block(name: str) -> bool:
    """Whether this is the header of a design's block column, which nobody can set."""
    return bool(_BLOCK.fullmatch(_letters(name)))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def is_numbering(values: np.ndarray) -> bool:
    """Whether whole numbers follow each other, but for the gaps of rows that were taken out."""
    distinct = np.unique(values)
    # Amounts that recur soon fill half of their range by chance, but seldom four fifths.
    filled = 0.5 if len(distinct) == len(values) else 0.8
    return bool(len(distinct) > filled * np.ptp(distinct))


def _are_patterns(texts: Sequence[str]) -> bool:
    """Whether each text has a mark for each factor, as in JMP: a sign, or a level from 1."""
    if len(set(map(len, texts))) != 1 or len(texts[0]) < 2:
        return False
    return all(
        len(marks) > 1 and (marks <= {*"+-−0aA"} or marks == {*"123456789"[: len(marks)]})
        for marks in map(set, zip(*texts, strict=True))
    )


def is_label(cells: Cells, column: int) -> bool:
    """Whether the column names or dates the rows, by its header or its values."""
    name, values = cells.names[column], cells.columns[column]
    if values.dtype.kind in "fiub":
        return is_numeric_label(name, values.astype(float))
    texts = _texts(cells, column)
    if has_label_header(name) or all(map(DATE_OR_TIME.fullmatch, texts)):
        return bool(texts)
    if _are_codes(texts):
        return len(set(texts)) > len(texts) / 2
    is_text = all(as_number(text) is None and text[0].isalpha() for text in texts)
    return is_text and are_sample_names(texts)


def is_blank(cells: Cells, column: int) -> bool:
    """Whether the column is empty, but for a remark here and there."""
    values = cells.columns[column]
    if values.dtype.kind in "fiub":
        return bool(np.isnan(values).all())
    texts = _texts(cells, column)
    are_remarks = (as_number(text) is None and text != UNCALCULATED for text in texts)
    return len(texts) <= cells.n_rows / 4 and all(are_remarks)


def may_be_label(cells: Cells, column: int) -> bool:
    """Whether numbers that could be amounts look like a row count, dates or padded codes."""
    values = cells.columns[column]
    if values.dtype.kind not in "fiu":
        return _are_codes(_texts(cells, column))
    counts_rows = values[0] in (0, 1) and (values == values[0] + np.arange(len(values))).all()
    return bool(counts_rows or all(_COMPACT_DATE.fullmatch(f"{each:.9g}") for each in values))


def _texts(cells: Cells, column: int) -> list[str]:
    return [text for text in map(as_label, cells.columns[column]) if text is not None]


def _are_codes(texts: Sequence[str]) -> bool:
    return all(map(str.isdigit, texts)) and any(map(CODE.fullmatch, texts))


def group_labels(cells: Cells, groups: Sequence[int]) -> list[int]:
    """The columns of `groups` that are no inputs. Several numeric ones are a design's settings."""
    return [
        column
        for column in groups
        if len(groups) == 1
        or cells.columns[column].dtype.kind not in "fiub"
        or is_label(cells, column)
    ]


def order_column(cells: Cells, order: str | int | bool | None) -> int | None:
    """The column that `order` names, or by default the first that holds dates."""
    if order is None:
        dated = (j for j in range(len(cells.names)) if holds_dates(cells, j))
        return next(dated, None)
    if order is False:
        return None
    column, *others = resolve_columns([order], cells.names)
    if others:
        raise InputError(f"order takes one column, and {order!r} names several.")
    return column


def holds_dates(cells: Cells, column: int) -> bool:
    """Whether it has dates, or numbers under a header that says so."""
    values = cells.columns[column]
    if values.dtype.kind in "fiu":
        return bool(_DATE_HEADER.fullmatch(cells.names[column].strip()))
    return bool(date_readings(values))


def read_times(cells: Cells, order: str | int | bool | None) -> tuple[str, Floats] | None:
    """The name of what orders the rows, and each row's time, with NaN where it is not known."""
    index = cells.index
    if isinstance(order, str) and order == getattr(index, "name", None):
        cells, order = Cells("X", (str(order),), [np.asarray(index)], len(index), True, False), 0
    if (column := order_column(cells, order)) is None:
        is_dated = order is None and getattr(index, "inferred_type", "").startswith("date")
        return (
            (str(index.name or "the index"), date_readings(np.asarray(index))[0])
            if is_dated
            else None
        )
    name, readings = cells.names[column], date_readings(cells.columns[column])
    if not readings:
        return name, cells.numbers(column)
    # Where day and month could be swapped, rows that run in order show which is meant.
    steps = [np.diff(each[~np.isnan(each)]) for each in readings]
    is_sorted = [bool((each >= 0).all() or (each <= 0).all()) for each in steps]
    if len(readings) > 1 and not any(is_sorted):
        raise day_or_month(cells, column, " order=False (--order none) ignores them.")
    return name, readings[is_sorted.index(True) if any(is_sorted) else 0]


def named_alike(given: Sequence[Cells], used: Collection[int]) -> list[Cells]:
    """The arguments, all with the first index of sample names, or a spare column of the first."""
    x, index = given[0], next((each.index for each in given if each.sample_names), None)
    if index is None and (column := name_column(x, used)) is not None:
        import pandas

        index = pandas.Index(_names_in(x, column), name=x.names[column])
    return [each if index is None else replace(each, index=index) for each in given]


def with_sample_names(
    frame: pd.DataFrame,
    used: Collection[str],
    sought: Collection[str | int] = (),
    cells: Cells | None = None,
) -> pd.DataFrame:
    """The frame with sample names from a column that is not `used` added to its index."""
    import pandas

    cells = cells or read_cells(frame, "the table")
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
        is_label = says_sample(header) or (is_titled and len(distinct) >= FEWEST_GROUPS)
        if is_sought or (distinct and is_label) or 4 * len(distinct) > len(names):
            is_date = all(map(DATE_OR_TIME.fullmatch, distinct))
            ranks[j] = (is_sought, not is_date, says_sample(header), is_titled, len(distinct))
    return max(ranks, key=ranks.__getitem__, default=None)


def _names_in(cells: Cells, column: int) -> list[str]:
    """The column as names, with "" for a cell that is none."""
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
    """Which rows `leave_out` names. `elsewhere` are test rows' names, which are no mistake."""
    labels = labels_to_leave_out(cells)
    keys = {str(each) if cells.sample_names else each for each in wanted}
    if unknown := sorted(keys - {*labels, *elsewhere}, key=str):
        raise InputError(f"leave_out names {listing(unknown)}, {_why_unknown(cells, unknown[0])}")
    return np.array([label in keys for label in labels])


def labels_to_leave_out(cells: Cells) -> Sequence[str | int]:
    """What `leave_out` calls each row: its name, its label in the index, or its position."""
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
