"""A file's rows, before anything is known about headers or types."""

from __future__ import annotations

import datetime
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mlpselect._findings import listing
from mlpselect._table.values import Column

_EXCERPT_LENGTH = 60


class Duration(str):
    """A cell that its file types as a length of time, though it reads like a time of day."""


class Row(NamedTuple):
    line: int  # 1-based, where the row starts
    cells: list[str]

    def __str__(self) -> str:
        return f"line {self.line} ({excerpt(self.cells)})"


@dataclass
class Grid:
    rows: list[Row]  # all that are neither empty nor comments
    notes: list[str]
    empty: list[int]  # lines
    comments: list[Row] = field(default_factory=list)
    separator: str | None = None  # None in a workbook
    quotes_first_column: bool = False  # as R does with row names
    typed: dict[int, list[Any]] | None = None  # by line: a workbook's cells, with their numbers

    @classmethod
    def of(cls, typed: dict[int, list[Any]], notes: list[str]) -> Grid:
        """The grid of cells that are already apart. A number among them is never parsed again."""
        rows = [Row(line, list(map(str, cells))) for line, cells in typed.items()]
        rows = [row for row in rows if any(map(str.strip, row.cells))]
        empty = set(range(1, max(typed, default=0))) - {row.line for row in rows}
        return cls(rows, notes, sorted(empty), typed=typed)

    def columns(self, rows: list[Row]) -> list[Column]:
        """The cells of rows of one length, by column."""
        cells = [self.typed[row.line] if self.typed else row.cells for row in rows]
        return list(np.array(cells, dtype=object).T[: len(rows[0].cells)])

    def note_skipped(self, what: str, rows: list[Row]) -> None:
        if rows:
            where = name_lines([row.line for row in rows])
            self.notes.append(f"Skipped {what} on {where}: {excerpt(rows[0].cells)}.")


def as_cell(value: object) -> str | float:
    """A typed value as a number, or else as the text that a CSV file would hold."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    if isinstance(value, datetime.timedelta):
        return Duration(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()


def excerpt(cells: Sequence[str]) -> str:
    """The start of a row in quotes, with control characters escaped."""
    text = " ".join(cell.strip() for cell in cells if cell.strip())
    return repr(text if len(text) <= _EXCERPT_LENGTH else text[:_EXCERPT_LENGTH] + "...")


def name_lines(lines: Sequence[int | str], place: str = "line") -> str:
    """Line numbers for a message: "line 3", "lines 3, 8"."""
    return f"{place}{'s' * (len(lines) > 1)} {listing(lines, 5, str)}"
