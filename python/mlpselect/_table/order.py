"""When each row was measured, if the table says."""

from __future__ import annotations

import datetime
import re
import warnings
from typing import Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._table.cells import Cells, as_label
from mlpselect._table.columns import resolve_columns

_DATE = re.compile(r"\d{1,4}([-/. ])(\d{1,2}|[^\W\d]{3,9})\1\d{1,4}([ T,].*)?|(19|20)\d\d-[01]\d")
_DATE_HEADER = re.compile(r"(.*[ _.-])?(date|datum|datetime|timestamp)", re.IGNORECASE)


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
    return bool(_readings(values))


def read_times(cells: Cells, order: str | int | bool | None) -> tuple[str, Floats] | None:
    """The name of what orders the rows, and each row's time, with NaN where it is not known."""
    index = cells.index
    if isinstance(order, str) and order == getattr(index, "name", None):
        cells, order = Cells("X", (str(order),), [np.asarray(index)], len(index), True, False), 0
    if (column := order_column(cells, order)) is None:
        is_dated = order is None and getattr(index, "inferred_type", "").startswith("date")
        return (
            (str(index.name or "the index"), _readings(np.asarray(index))[0]) if is_dated else None
        )
    name, readings = cells.names[column], _readings(cells.columns[column])
    if not readings:
        return name, cells.numbers(column)
    # Where day and month could be swapped, rows that run in order show which is meant.
    steps = [np.diff(each[~np.isnan(each)]) for each in readings]
    is_sorted = [bool((each >= 0).all() or (each <= 0).all()) for each in steps]
    if len(readings) > 1 and not any(is_sorted):
        raise _day_or_month(cells, column, " order=False (--order none) ignores them.")
    return name, readings[is_sorted.index(True) if any(is_sorted) else 0]


def as_days(cells: Cells, column: int) -> Floats | None:
    """A column of dates as an amount: days since 1970. None for any other column."""
    if len(readings := _readings(cells.columns[column])) > 1:
        raise _day_or_month(cells, column, "")
    return readings[0] if readings else None


def _readings(values: Any) -> list[Floats]:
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


def _day_or_month(cells: Cells, column: int, remedy: str) -> InputError:
    return InputError(
        f"the dates in column {cells.names[column]!r} could have the day or the month first. "
        f"Write them as 2024-01-31.{remedy}"
    )
