"""From whatever a caller holds (arrays, lists, frames) to named columns of cells."""

from __future__ import annotations

import math
import numbers
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlpselect import _limits as limits
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError


class Caution(str):
    """A note that a command shows as a warning."""


# Where Arrow keeps the index of a pandas frame that it was made from.
_ARROW_INDEX = re.compile(r"__index_level_\d+__")


class Frame(NamedTuple):
    labels: Sequence[Any]
    columns: Sequence[NDArray[Any]]
    is_category: Sequence[bool] = ()
    flat: bool = False  # it was a series
    pandas_index: Any = None
    attrs: Mapping[str, Any] = {}


def as_frame(data: Any, what: str) -> Frame | None:
    """None if `data` is no frame or series."""
    if isinstance(data, np.ndarray | list | tuple | range):
        return None
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        return _from_pandas(data)
    return _through_narwhals(data, what)


def _from_pandas(data: Any) -> Frame:
    """Every command reads one, and Narwhals would double the time for each column."""
    series = [data] if data.ndim == 1 else [column for _, column in data.items()]
    return Frame(
        [column.name for column in series],
        [np.asarray(column) for column in series],
        [column.dtype.name == "category" for column in series],
        data.ndim == 1,
        data.index,
        data.attrs,
    )


def _through_narwhals(data: Any, what: str) -> Frame | None:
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
        # Such as a DataArray of xarray.
        is_series = hasattr(data, "to_numpy") and getattr(data, "name", None) not in (None, "")
        return Frame([data.name], [np.asarray(data)], flat=True) if is_series else None
    given: list[Any] = [frame] if isinstance(frame, nw.Series) else list(frame.iter_columns())
    series = [column for column in given if not _ARROW_INDEX.fullmatch(str(column.name))]
    is_category = [column.dtype in (nw.Categorical, nw.Enum) for column in series]
    return Frame(
        [column.name for column in series],
        # Arrow's to_numpy turns a missing category into one of the levels.
        [
            np.array(column.to_list(), dtype=object) if is_listed else column.to_numpy()
            for column, is_listed in zip(series, is_category, strict=True)
        ],
        is_category,
        isinstance(frame, nw.Series),
        nw.maybe_get_index(frame),
    )


Column = NDArray[Any]
_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}  # as a file holds booleans

# What read_table puts for a workbook's formula that has no saved result.
UNCALCULATED = "#UNCALCULATED!"
FORMULA_ADVICE = (
    "Open the workbook in a spreadsheet program, recalculate it (Excel: Ctrl+Alt+F9; "
    "LibreOffice: Ctrl+Shift+F9) and save it."
)
DETECTION_LIMIT = re.compile(
    r"(?P<sign>[<>≤≥]|B(?=[DLQ]))=? ?"  # the B of BDL is "below"
    r"(?P<limit>[+\-−]?[.,]?\d[\d.,]*(e[+-]?\d+)?|[LU]{1,2}O[DQ]|M?DL|[QR]L|LQ)",
    re.IGNORECASE,
)
LIMIT_ADVICE = (
    "--detection-limits half, sqrt2, limit or zero puts a number in their place, and "
    "--detection-limits missing with --drop-missing leaves their rows out (in Python, "
    "read_table's detection_limits=)."
)


@dataclass(frozen=True)
class Cells:
    what: str  # the argument's name, for messages
    names: tuple[str, ...]
    columns: Sequence[Column]
    n_rows: int
    named: bool
    flat: bool  # given in one dimension
    declared_categorical: frozenset[int] = frozenset()
    numbered: bool = False  # not `named`, but the columns have the labels 0, 1, ...
    index: Any = None  # of pandas
    attrs: Mapping[str, Any] = field(default_factory=dict)  # of pandas
    lines: Sequence[int] | None = None  # of each row given, in the file that it came from
    source_rows: Indices | None = None  # after `only`: each row's position among those given

    @cached_property
    def sample_names(self) -> tuple[str, ...] | None:
        """Of each row given. Whole numbers without a title only count the rows."""
        levels = [level for level in _levels(self.index) if not _counts_rows(level)]
        parts = [
            [as_label(cell) or "" for cell in level]
            if level.dtype.kind == "f"
            else [text.strip() if isinstance(text, str) else "" for text in level.astype(str)]
            for level in levels
        ]
        return tuple(map(" ".join, zip(*parts, strict=True))) or None

    def only(self, is_kept: Bools) -> Cells:
        """Messages go on counting the rows as they were given."""
        if is_kept.all():
            return self
        rows, columns = np.flatnonzero(is_kept), [column[is_kept] for column in self.columns]
        return replace(self, columns=columns, n_rows=len(rows), source_rows=rows)

    def row_label(self, row: int) -> str:
        row = row if self.source_rows is None else int(self.source_rows[row])
        line = "" if self.lines is None else f", line {self.lines[row]} of the file"
        return f"{row_label(row, self.sample_names)}{line}"

    def place(self, row: int) -> str:
        return f"row {self.row_label(row)}"

    def complaint(self, column: int, problem: str, rows: Bools) -> str:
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
        if (huge := np.abs(values) > limits.MAX_MAGNITUDE).any():
            problem = f"exceeds {limits.MAX_MAGNITUDE:g}"
            raise InputError(self.complaint(column, problem, huge) + " Use larger units.")
        return values

    def plain_numbers(self, columns: Sequence[int]) -> Floats | None:
        """Those columns at once, which wide tables need. None unless every value is usable."""
        chosen = [self.columns[column] for column in columns]
        if any(cells.dtype.kind not in "fiub" for cells in chosen):
            return None
        with np.errstate(over="ignore"):
            values = np.array(chosen, dtype=np.float64).reshape(len(chosen), self.n_rows).T
        return values if (np.abs(values) <= limits.MAX_MAGNITUDE).all() else None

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
    """What follows the word "row" in every message."""
    return with_name(position + 1, sample_names[position] if sample_names else "")


def with_name(number: int, name: str) -> str:
    return f"{number} (sample {name[:40]!r})" if name else str(number)


def as_number(cell: Any) -> float | None:
    """NaN for a missing cell, and None for one that is no number."""
    if cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return math.nan
    if isinstance(cell, np.datetime64 | np.timedelta64 | complex | np.complexfloating):
        return None
    if isinstance(cell, str) and "_" in cell:  # float() would read a name such as 12_3 as 123
        return None
    try:
        return float(cell)
    except (TypeError, ValueError):
        return math.nan if isinstance(cell, str) and not cell.strip() else None
    except OverflowError:
        return math.inf


def as_label(cell: Any) -> str | None:
    number = as_number(cell)
    if number is not None and math.isnan(number):
        return None
    is_real = isinstance(cell, numbers.Real) and not isinstance(cell, bool)
    if is_real and number is not None and number.is_integer():
        return str(int(cell))
    return str(cell).strip()


def read_cells(data: Any, what: str) -> Cells:
    """Unnamed columns are called x1, x2, ... after `what`. Nothing is copied or changed."""
    if isinstance(data, Cells):
        return data
    if isinstance(data, Mapping):
        cells = _from_frame(what, Frame(list(data), [_as_array(data[name], what) for name in data]))
    elif isinstance(data, np.ndarray) and (fields := data.dtype.names):
        cells = _from_frame(what, Frame(fields, [_as_array(data[name], what) for name in fields]))
    elif frame := as_frame(data, what):
        cells = _from_frame(what, frame)
    else:
        array = _as_array(data, what)
        if array.ndim not in (1, 2):
            raise InputError(f"{what} must be a column or a table, but has shape {array.shape}.")
        table = array[:, None] if array.ndim == 1 else array
        _check_size(what, *table.shape)
        names = _default_names(what, table.shape[1])
        cells = Cells(what, names, list(table.T), len(table), named=False, flat=array.ndim == 1)
    if not cells.columns or not cells.n_rows:
        raise InputError(f"{what} is empty: it has no {'rows' if cells.columns else 'columns'}.")
    return cells


def _default_names(what: str, count: int) -> tuple[str, ...]:
    stem = what.split()[-1].lower()
    return tuple(f"{stem}{j + 1}" for j in range(count))


def _check_size(what: str, rows: int, columns: int) -> None:
    if rows > limits.MAX_ROWS or columns > limits.MAX_COLUMNS or rows * columns > limits.MAX_CELLS:
        raise InputError(
            f"{what} has {rows:,} rows and {columns:,} columns; the limits are "
            f"{limits.MAX_ROWS:,} rows, {limits.MAX_COLUMNS:,} columns and "
            f"{limits.MAX_CELLS:,} values in all."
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


def _from_frame(what: str, frame: Frame) -> Cells:
    labels, columns = list(frame.labels), frame.columns
    n_rows = columns[0].size if columns else 0
    _check_size(what, n_rows, len(columns))
    # A frame made from an array has the labels 0, 1, ..., which are no names.
    numbered = labels == list(range(len(labels)))
    named = not numbered and not (frame.flat and labels[0] in (None, ""))
    names = tuple(map(str, labels)) if named else _default_names(what, len(labels))
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"{what} has more than one column called {twice!r}.")
    for name, column in zip(names, columns, strict=True):
        if column.shape != (n_rows,):
            raise InputError(
                f"column {name!r} of {what} has shape {column.shape}, not ({n_rows},)."
            )
    return Cells(
        what,
        names,
        columns,
        n_rows,
        named,
        frame.flat,
        frozenset(np.flatnonzero(frame.is_category).tolist()),
        numbered,
        frame.pandas_index,
        frame.attrs,
        _lines(frame),
    )


def _levels(index: Any) -> list[Any]:
    return [] if index is None else [index.get_level_values(k) for k in range(index.nlevels)]


def _counts_rows(level: Any) -> bool:
    return level.name is None and level.dtype.kind in "iu"


def _lines(frame: Frame) -> Sequence[int] | None:
    """read_table's line numbers, followed through any selection of rows by the frame's index."""
    counts = [level for level in _levels(frame.pandas_index) if _counts_rows(level)]
    if "lines" not in frame.attrs or "place" in frame.attrs or not counts:
        return None
    lines, rows = np.asarray(frame.attrs["lines"]), np.asarray(counts[0])
    return lines[rows].tolist() if ((rows >= 0) & (rows < len(lines))).all() else None
