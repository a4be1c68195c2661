"""A file's rows, before anything is known about headers or types."""

import datetime
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from mlpselect._arrays import Indices
from mlpselect._table.cells import Column

_LINES_LISTED = 5
_EXCERPT_LENGTH = 60


class Duration(str):
    """A cell that its file types as a length of time, though it reads like a time of day."""


class Row(NamedTuple):
    line: int  # 1-based, where the row starts
    cells: list[str]


class Source(Protocol):
    def columns(
        self, lines: Indices, rows: list[Row], gaps: Mapping[int, Collection[str]], mark: str
    ) -> list[Column]:
        """Read the given lines. `rows` are some of them, cut or padded to the table's width.

        A cell comes as text or as a number. Only in the columns of `gaps` may text be turned into
        numbers, with the decimal mark `mark`, and into NaN where it is among the column's gaps.
        """


@dataclass
class Grid:
    source: Source
    lines: Indices  # of every row that is neither empty nor a comment
    rows: list[Row]  # those that the layout is chosen from: of a long text file, a sample
    notes: list[str]
    comments: list[Row] = field(default_factory=list)
    empty: list[int] = field(default_factory=list)
    separator: str | None = None  # None in a workbook
    quotes_first_column: bool = False  # as R does with row names


@dataclass(frozen=True)
class Values:
    """Cells that are already apart, by line. A number among them is never parsed again."""

    by_line: dict[int, list[Any]]

    def grid(self, notes: list[str]) -> Grid:
        rows = [Row(line, list(map(str, cells))) for line, cells in self.by_line.items()]
        rows = [row for row in rows if any(map(str.strip, row.cells))]
        lines = np.array([row.line for row in rows], dtype=np.intp)
        empty = np.setdiff1d(np.arange(1, lines.max(initial=0)), lines).tolist()
        return Grid(self, lines, rows, notes, empty=empty)

    def columns(self, lines: Indices, *_: object) -> list[Column]:
        return list(np.array([self.by_line[line] for line in lines.tolist()], dtype=object).T)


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
    """Quote the start of a row for a message, with control characters escaped."""
    text = " ".join(cell.strip() for cell in cells if cell.strip())
    return repr(text if len(text) <= _EXCERPT_LENGTH else text[:_EXCERPT_LENGTH] + "...")


def name_lines(lines: Sequence[int | str], place: str = "line") -> str:
    """Write line numbers for a message: "line 3", "lines 3, 8"."""
    more = f" and {len(lines) - _LINES_LISTED} more" if len(lines) > _LINES_LISTED else ""
    listed = ", ".join(map(str, lines[:_LINES_LISTED]))
    return f"{place}{'s' * (len(lines) > 1)} {listed}{more}"
