"""The values that cut a long table into a batch's tables, and that lead a new row to its model."""

from __future__ import annotations

import datetime
import numbers
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd

from mlpselect._arrays import Indices
from mlpselect._errors import InputError
from mlpselect._findings import listing
from mlpselect._table.task import KEYS

Plain = int | float | str | None
Key = tuple[Plain, ...]


def plain(value: Any) -> Plain:
    """The value as JSON holds it, with every digit and character. None if it is missing."""
    if isinstance(value, str):
        return str(value) if value.strip() else None
    if pd.isna(value) is True:
        return None
    if isinstance(value, datetime.date | np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    if isinstance(value, numbers.Integral) and not isinstance(value, bool | np.timedelta64):
        return int(value)
    if isinstance(value, float | np.floating) and np.isfinite(value):
        return int(value) if float(value).is_integer() else float(str(value))
    return str(value)


def label(key: Iterable[Any]) -> str:
    return ", ".join("" if each is None else str(each) for each in map(plain, key))


def rows_by_key(columns: Sequence[pd.Series[Any]]) -> dict[Key, Indices]:
    """The positions of each key's rows. Keys come in the order of their first rows."""
    values = []
    for column in columns:
        codes, distinct = column.array.factorize(use_na_sentinel=False)
        values.append(np.array([plain(distinct[i]) for i in range(len(distinct))], object)[codes])
    found: dict[Key, list[int]] = {}
    for row, key in enumerate(zip(*values, strict=True)):
        found.setdefault(key, []).append(row)
    return {key: np.array(rows) for key, rows in found.items()}


def cut(frame: pd.DataFrame, by: Sequence[str]) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    """Each key, by column, with its table."""
    columns, rest = [frame[name] for name in by], without_keys(frame, by)
    return [
        (
            {
                name: None if own is None else column.iloc[rows[0]]
                for name, column, own in zip(by, columns, key, strict=True)
            },
            rest.take(rows),
        )
        for key, rows in rows_by_key(columns).items()
    ]


def without_keys(frame: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """A key is neither an input nor a sample's name. Its column stays, so that positions do."""
    frame = frame.assign(**{name: np.nan for name in by if name in frame})
    if levels := [name for name in by if name in frame.index.names]:
        frame = frame.reset_index(levels, drop=True)
    frame.attrs[KEYS] = list(by)
    return frame


def require_whole(key: dict[str, Any], table: Any) -> None:
    if blank := [name for name, value in key.items() if plain(value) is None]:
        raise InputError(f"{len(table)} rows belong to no table: they lack {listing(blank)}.")


def matcher(known: Iterable[Plain]) -> Callable[[Plain], Plain]:
    """A function from a value to the known one that it stands for, or to None.

    Text matches text exactly. A file does not say which it holds, so a number also matches text
    that reads as that number, unless several do, as "1" and "01".
    """
    exact = set(known)
    alike: dict[Decimal | None, list[Plain]] = {}
    for each in exact:
        alike.setdefault(_as_number(each), []).append(each)

    def match(value: Plain) -> Plain:
        if value in exact or (number := _as_number(value)) is None:
            return value if value in exact else None
        found = alike.get(number, [])
        is_text = isinstance(value, str) and any(isinstance(each, str) for each in found)
        return found[0] if len(found) == 1 and not is_text else None

    return match


def _as_number(value: Plain) -> Decimal | None:
    try:  # not float, which takes long serial numbers for one another
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and "_" not in str(value) else None
