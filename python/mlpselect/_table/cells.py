"""From whatever a caller holds (arrays, lists, frames) to named columns of cells."""

from __future__ import annotations

import datetime
import re
import sys
import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._table.values import (
    DETECTION_LIMIT,
    FORMULA_ADVICE,
    LIMIT_ADVICE,
    UNCALCULATED,
    Codes,
    Column,
    as_label,
    as_number,
    blanked,
    holds,
)

# Where Arrow keeps the index of a pandas frame that it was made from.
_ARROW_INDEX = re.compile(r"__index_level_\d+__")


_DATE = re.compile(r"\d{1,4}([-/. ])(\d{1,2}|[^\W\d]{3,9})\1\d{1,4}([ T,].*)?|(19|20)\d\d-[01]\d")
_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}  # as a file holds booleans


@dataclass(frozen=True)
class Cells:
    """The columns of one argument, such as X, with what messages need to name its rows."""

    what: str  # the argument's name, for messages
    names: tuple[str, ...]
    columns: Sequence[Column]
    n_rows: int
    named: bool
    flat: bool  # given in one dimension
    declared_categorical: Collection[int] = ()
    numbered: bool = False  # not `named`, but the columns have the labels 0, 1, ...
    index: Any = None  # of pandas
    attrs: Mapping[str, Any] = field(default_factory=dict)  # of pandas
    lines: Sequence[int] | None = None  # of each row given, in the file that it came from
    source_rows: Indices | None = None  # after `only`: each row's position among those given

    @cached_property
    def sample_names(self) -> tuple[str, ...] | None:
        """The name of each row given, from the index. Untitled whole numbers are no names."""
        levels = [level for level in _levels(self.index) if not _counts_rows(level)]
        parts = [
            [as_label(cell) or "" for cell in level]
            if level.dtype.kind == "f"
            else [text.strip() if isinstance(text, str) else "" for text in level.astype(str)]
            for level in levels
        ]
        return tuple(map(" ".join, zip(*parts, strict=True))) or None

    def only(self, is_kept: Bools) -> Cells:
        """The marked rows. Messages go on counting the rows as they were given."""
        if is_kept.all():
            return self
        rows, columns = np.flatnonzero(is_kept), [column[is_kept] for column in self.columns]
        return replace(self, columns=columns, n_rows=len(rows), source_rows=rows)

    def pick(self, names: Sequence[str], what: str) -> Cells:
        """These columns, as the argument `what`.

        It takes a fraction of the time that pandas does.
        """
        place = {name: j for j, name in enumerate(self.names)}
        at = [place[name] for name in names]
        return replace(
            self,
            what=what,
            names=tuple(names),
            columns=[self.columns[j] for j in at],
            declared_categorical={k for k, j in enumerate(at) if j in self.declared_categorical},
            attrs=dict(self.attrs),
        )

    def row_label(self, row: int) -> str:
        row = row if self.source_rows is None else int(self.source_rows[row])
        line = "" if self.lines is None else f", line {self.lines[row]} of the file"
        return f"{row_label(row, self.sample_names)}{line}"

    def place(self, row: int) -> str:
        return f"row {self.row_label(row)}"

    def complaint(self, column: int, problem: str, rows: Bools) -> str:
        """A sentence that names the column, its problem, and the first of the marked rows."""
        count, first = int(rows.sum()), self.place(int(rows.argmax()))
        where = first if count == 1 else f"{count} rows (first: {first})"
        return f"column {self.names[column]!r} of {self.what} {problem} in {where}."

    def numbers(self, column: int) -> Floats:
        """The column as floats, with NaN where a value is missing."""
        cells = self.columns[column]
        if cells.dtype.kind in "fiub":
            with np.errstate(over="ignore"):
                values = cells.astype(np.float64)
        else:
            parsed = [as_number(cell) for cell in cells]
            if not any(value is not None and value == value for value in parsed):
                truths = (_TRUTHS.get(str(cell).strip().casefold()) for cell in cells)
                parsed = [
                    own if truth is None else truth
                    for own, truth in zip(parsed, truths, strict=True)
                ]
            text = np.array([value is None for value in parsed], dtype=bool)
            if text.any():
                self.refuse_uncalculated(column)
                self.refuse_limits(column)
                found = f"holds {str(cells[text.argmax()])[:40]!r}, which is not a number,"
                raise InputError(self.complaint(column, found, text))
            values = np.array(parsed, dtype=np.float64)
        if (infinite := np.isinf(values)).any():
            raise InputError(self.complaint(column, "is infinite", infinite))
        if (huge := np.abs(values) > checks.MAX_MAGNITUDE).any():
            problem = f"exceeds {checks.MAX_MAGNITUDE:g}"
            raise InputError(self.complaint(column, problem, huge) + " Use larger units.")
        return values

    def plain_numbers(self, columns: Sequence[int]) -> Floats | None:
        """Rows x those columns as floats, if all hold only usable numbers; else None."""
        chosen = [self.columns[column] for column in columns]
        if any(cells.dtype.kind not in "fiub" for cells in chosen):
            return None
        with np.errstate(over="ignore"):
            values = np.array(chosen, dtype=np.float64).reshape(len(chosen), self.n_rows).T
        return values if (np.abs(values) <= checks.MAX_MAGNITUDE).all() else None

    def labels(self, column: int) -> list[str | None]:
        """The column as category names, the same for 3, 3.0 and '3'. None where missing."""
        self.refuse_uncalculated(column)
        return [as_label(cell) for cell in self.columns[column]]

    def refuse_uncalculated(self, column: int) -> None:
        rows = np.array([isinstance(c, str) and c == UNCALCULATED for c in self.columns[column]])
        if rows.any():
            problem = "holds a formula that was never calculated"
            raise InputError(f"{self.complaint(column, problem, rows)} {FORMULA_ADVICE}")

    def refuse_limits(self, column: int) -> None:
        cells = self.columns[column]
        rows = np.array([bool(DETECTION_LIMIT.fullmatch(str(cell).strip())) for cell in cells])
        if rows.any():
            problem = f"holds {str(cells[rows.argmax()])[:40]!r}, which is not a number,"
            advice = f" For values beyond a detection limit, {LIMIT_ADVICE}"
            raise InputError(self.complaint(column, problem, rows) + advice)

    def refuse_missing(self, column: int, missing: Bools, advice: str = "") -> None:
        if missing.any():
            raise InputError(self.complaint(column, "has no value (NaN)", missing) + advice)


def row_label(position: int, sample_names: Sequence[str] | None) -> str:
    """What follows the word "row" in every message: its number from 1, and any name."""
    return with_name(position + 1, sample_names[position] if sample_names else "")


def with_name(number: int, name: str) -> str:
    return f"{number} (sample {name[:40]!r})" if name else str(number)


def read_cells(data: Any, what: str) -> Cells:
    """The data's columns, uncopied. Unnamed ones are called x1, x2, ... after `what`."""
    if isinstance(data, Cells):
        return data
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        cells = _from_pandas(data, what)
    elif isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.dtype.names):
        labels = list(data if isinstance(data, Mapping) else data.dtype.names or ())
        cells = _from_columns(what, labels, [_as_array(data[name], what) for name in labels])
    elif isinstance(data, np.ndarray | list | tuple | range):
        cells = _from_array(data, what)
    else:
        cells = _through_narwhals(data, what)
    if not cells.columns or not cells.n_rows:
        raise InputError(f"{what} is empty: it has no {'rows' if cells.columns else 'columns'}.")
    return cells


def as_rows(data: Any, names: Sequence[str]) -> Any:
    """One row of these columns as a table, and anything else as it is.

    For a single column, a flat list is many rows, and so is a Series that is not labelled by it.
    """
    if isinstance(data, Mapping):
        is_row = not any(map(_is_sequence, data.values()))
        return {name: [each] for name, each in data.items()} if is_row else data
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series):
        is_row = len(names) > 1 or (data.name != names[0] and names[0] in data.index)
        return data.to_frame().T.infer_objects() if is_row else data
    if len(names) > 1 and isinstance(data, list | tuple) and data and not _is_sequence(data[0]):
        return [data]
    return data[None] if len(names) > 1 and type(data) is np.ndarray and data.ndim == 1 else data


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def as_pandas(data: Any, what: str) -> Any:
    """Any table as a pandas frame whose columns have the names that `read_cells` gives."""
    import pandas

    is_frame = isinstance(data, pandas.DataFrame)
    if is_frame and all(isinstance(name, str) for name in data.columns.tolist()):
        return data
    cells = read_cells(data, what)
    if is_frame:
        return data.set_axis(list(cells.names), axis=1)
    return pandas.DataFrame(dict(zip(cells.names, cells.columns, strict=True)))


def _from_array(data: Any, what: str) -> Cells:
    array = _as_array(data, what)
    if array.ndim not in (1, 2):
        raise InputError(f"{what} must be a column or a table, but has shape {array.shape}.")
    table = array[:, None] if array.ndim == 1 else array
    _check_size(what, *table.shape)
    names = _default_names(what, table.shape[1])
    return Cells(what, names, list(table.T), len(table), named=False, flat=array.ndim == 1)


def _from_pandas(data: Any, what: str) -> Cells:
    # Not through Narwhals, which would double the time for each column.
    series = [data] if data.ndim == 1 else [column for _, column in data.items()]
    return _from_columns(
        what,
        [column.name for column in series],
        [np.asarray(column) for column in series],
        flat=data.ndim == 1,
        declared_categorical={j for j, each in enumerate(series) if each.dtype.name == "category"},
        index=data.index,
        attrs=data.attrs,
        lines=_lines(data.index, data.attrs),
    )


def _through_narwhals(data: Any, what: str) -> Cells:
    import narwhals.stable.v2 as nw
    from narwhals.exceptions import DuplicateError

    try:
        if hasattr(data, "column_names") and hasattr(data, "__arrow_c_stream__"):  # a RecordBatch
            data = nw.from_arrow(data, backend="pyarrow")
        frame = nw.from_native(data, pass_through=True, allow_series=True)
        if isinstance(frame, nw.LazyFrame):
            frame = frame.collect()
    except DuplicateError as error:
        raise InputError(f"{what} has more than one column of the same name. {error}") from None
    if not isinstance(frame, nw.DataFrame | nw.Series):
        if hasattr(data, "to_numpy") and getattr(data, "name", None) not in (None, ""):  # xarray's
            return _from_columns(what, [data.name], [np.asarray(data)], flat=True)
        return _from_array(data, what)
    given: list[Any] = [frame] if isinstance(frame, nw.Series) else list(frame.iter_columns())
    series = [column for column in given if not _ARROW_INDEX.fullmatch(str(column.name))]
    categories = {j for j, each in enumerate(series) if each.dtype in (nw.Categorical, nw.Enum)}
    return _from_columns(
        what,
        [column.name for column in series],
        # Arrow's to_numpy turns a missing category into one of the levels.
        [
            np.array(column.to_list(), dtype=object) if j in categories else column.to_numpy()
            for j, column in enumerate(series)
        ],
        flat=isinstance(frame, nw.Series),
        declared_categorical=categories,
        index=nw.maybe_get_index(frame),
    )


def _default_names(what: str, count: int) -> tuple[str, ...]:
    stem = what.split()[-1].lower()
    return tuple(f"{stem}{j + 1}" for j in range(count))


def _check_size(what: str, rows: int, columns: int) -> None:
    if rows > checks.MAX_ROWS or columns > checks.MAX_COLUMNS or rows * columns > checks.MAX_CELLS:
        raise InputError(
            f"{what} has {rows:,} rows and {columns:,} columns; the limits are "
            f"{checks.MAX_ROWS:,} rows, {checks.MAX_COLUMNS:,} columns and "
            f"{checks.MAX_CELLS:,} values in all."
        )


def _as_array(data: Any, what: str) -> Column:
    if hasattr(data, "toarray"):
        raise InputError(f"{what} is sparse. Pass {what}.toarray() instead.")
    if isinstance(data, range):
        _check_size(what, len(data[: sys.maxsize]), 1)
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.array(None), data.data)
    try:
        return np.asarray(data)
    except ValueError:
        lengths = [np.size(np.array(row, dtype=object)) for row in data]
        row = next((i for i, length in enumerate(lengths) if length != lengths[0]), 0)
        raise InputError(
            f"the rows of {what} differ in shape: row 1 has {lengths[0]} values, "
            f"row {row + 1} has {lengths[row]}."
        ) from None


def _from_columns(
    what: str, labels: list[Any], columns: list[Column], *, flat: bool = False, **fields: Any
) -> Cells:
    n_rows = columns[0].size if columns else 0
    _check_size(what, n_rows, len(columns))
    # A frame made from an array has the labels 0, 1, ..., which are no names.
    numbered = labels == list(range(len(labels)))
    named = not numbered and not (flat and labels[0] in (None, ""))
    names = tuple(map(str, labels)) if named else _default_names(what, len(labels))
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"{what} has more than one column called {twice!r}.")
    for name, column in zip(names, columns, strict=True):
        if column.shape != (n_rows,):
            raise InputError(
                f"column {name!r} of {what} has shape {column.shape}, not ({n_rows},)."
            )
    return Cells(what, names, columns, n_rows, named, flat, numbered=numbered, **fields)


def _levels(index: Any) -> list[Any]:
    return [] if index is None else [index.get_level_values(k) for k in range(index.nlevels)]


def _counts_rows(level: Any) -> bool:
    return level.name is None and level.dtype.kind in "iu"


def _lines(index: Any, attrs: Mapping[str, Any]) -> Sequence[int] | None:
    """read_table's line numbers, followed through any selection of rows by the frame's index."""
    counts = [level for level in _levels(index) if _counts_rows(level)]
    if "lines" not in attrs or "place" in attrs or not counts:
        return None
    lines, rows = np.asarray(attrs["lines"]), np.asarray(counts[0])
    return lines[rows].tolist() if ((rows >= 0) & (rows < len(lines))).all() else None


def declared_codes(given: Codes, *tables: Cells) -> Codes:
    """The codes of the option `missing`, or else those that a frame was read with."""
    read_with = (each.attrs["missing"] for each in tables if each.attrs.get("missing") is not None)
    found = next(read_with, None) if given is None else given
    return None if found is None else tuple(found)


def without_codes(cells: Cells, codes: Codes) -> Cells:
    """The cells, with a missing value wherever a code stood."""
    if not codes:
        return cells
    return replace(cells, columns=[blanked(each, holds(each, codes)) for each in cells.columns])


def as_days(cells: Cells, column: int) -> Floats | None:
    """A column of dates as an amount: days since 1970. None for any other column."""
    if len(readings := date_readings(cells.columns[column])) > 1:
        raise day_or_month(cells, column, "")
    return readings[0] if readings else None


def date_readings(values: Any) -> list[Floats]:
    """Days since 1970, for each different way in which all the cells read as dates."""
    if values.dtype.kind not in "MOU":
        return []
    first = next((cell for cell in values if as_label(cell) not in (None, "NaT")), None)
    is_text = isinstance(first, str) and _DATE.fullmatch(first.strip())
    if not (is_text or isinstance(first, datetime.date | np.datetime64)):
        return []
    import pandas

    given = pandas.Series(values)
    ways: list[dict[str, Any]] = [{}]
    if is_text:
        given = given.map(as_label)
        is_iso = str(first).strip()[:4].isdigit()
        ways = [{"format": "ISO8601"}, {"yearfirst": True}] if is_iso else [{}, {"dayfirst": True}]
    found: list[Floats] = []
    for way in ways:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # pandas remarks on the format it infers
            dates = pandas.to_datetime(given, errors="coerce", utc=True, **way)
        days = (dates - pandas.Timestamp(0, tz="UTC")) / pandas.Timedelta(days=1)
        is_new = not any(np.array_equal(days, each, equal_nan=True) for each in found)
        if is_new and dates.notna().sum() == given.notna().sum():
            found.append(np.asarray(days, dtype=np.float64))
    return found


def day_or_month(cells: Cells, column: int, remedy: str) -> InputError:
    return InputError(
        f"the dates in column {cells.names[column]!r} could have the day or the month first. "
        f"Write them as 2024-01-31.{remedy}"
    )
