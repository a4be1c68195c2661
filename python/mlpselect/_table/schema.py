"""The columns that a model was trained on, and how new data is matched to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices, frozen
from mlpselect._errors import InputError
from mlpselect._table.cells import Cells, as_number, read_cells
from mlpselect._table.columns import find_columns

Levels = tuple[str, ...] | None
MAX_LEVELS = 100


@dataclass(frozen=True)
class Schema:
    """A numeric column is encoded as itself; a categorical one, as 0 or 1 for each later level."""

    names: tuple[str, ...]
    levels: tuple[Levels, ...]
    named: bool  # False: the names were made up, and new data is matched by position
    flat: bool  # the data came in one dimension

    @cached_property
    def owners(self) -> Indices:
        """The column that each encoded column comes from."""
        widths = [1 if levels is None else len(levels) - 1 for levels in self.levels]
        return frozen(np.repeat(np.arange(len(widths)), widths))

    @cached_property
    def is_numeric(self) -> Bools:
        """For each encoded column."""
        return frozen(np.array([levels is None for levels in self.levels])[self.owners])

    @property
    def categories(self) -> Indices:
        """`owners`, but -1 for a number."""
        return np.where(self.is_numeric, -1, self.owners)

    def read(
        self, data: Any, what: str, needed: Sequence[int] | None = None, *, gaps: bool = False
    ) -> Floats:
        """New data, encoded. Columns that are not `needed` may be absent, and come out as zero."""
        cells = read_cells(data, what)
        wanted = range(len(self.names)) if needed is None else needed
        sources, encoded = self.match(cells, wanted), np.zeros((cells.n_rows, len(self.owners)))
        if not any(self.levels) and (values := cells.plain_numbers(sources)) is not None:
            encoded[:, wanted] = values
            return encoded
        for column, source in zip(wanted, sources, strict=True):
            values = encode(cells, source, self.levels[column])
            if not gaps:
                cells.refuse_missing(source, np.isnan(values.sum(axis=1)))
            encoded[:, self.owners == column] = values
        return encoded

    def match(self, cells: Cells, wanted: Sequence[int]) -> Sequence[int]:
        if self.named and cells.named:
            return find_columns([self.names[column] for column in wanted], cells.names)
        if len(cells.names) == len(self.names):
            return wanted
        if len(cells.names) == len(wanted):
            return range(len(wanted))
        hint = " Give a single row as a table of one row: [[...]]." if cells.flat else ""
        raise InputError(
            f"{cells.what} has {len(cells.names)} columns, but the model was trained on "
            f"{len(self.names)}.{hint}"
        )


def encode(cells: Cells, column: int, levels: Levels) -> Floats:
    """Rows by encoded columns, with NaN where the value is missing."""
    if levels is None:
        return cells.numbers(column)[:, None]
    positions = {None: -1} | {level.casefold(): i for i, level in enumerate(levels)}
    labels = cells.labels(column)
    # 2 and "2.0" are one code, unless several levels spell that number.
    numbers = [as_number(level) for level in levels]
    for label in set(labels):
        if label and (number := as_number(label)) is not None and numbers.count(number) == 1:
            positions.setdefault(label.casefold(), numbers.index(number))
    codes = np.array([positions.get(label and label.casefold(), -2) for label in labels])
    if (unseen := codes == -2).any():
        problem = f"holds {labels[unseen.argmax()]!r}, a level not seen in training,"
        known = ", ".join(map(repr, levels))
        raise InputError(f"{cells.complaint(column, problem, unseen)} The levels are {known}.")
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(1, len(levels)))


def find_levels(cells: Cells, column: int, declared: bool) -> Levels:
    """The column's categories, or None if it is meant to hold numbers."""
    declared = declared or column in cells.declared_categorical
    if not declared and cells.columns[column].dtype.kind in "fiubc":
        return None
    labels = [label for label in cells.labels(column) if label is not None]
    # Numbers with a stray word among them are a mistake to report, not categories.
    if not declared and (not labels or any(as_number(label) is not None for label in labels)):
        return None
    # Spellings that differ only in letter case are one level.
    spellings = {label.casefold(): label for label in sorted(labels, reverse=True)}
    levels = tuple(spellings[key] for key in sorted(spellings))
    if len(levels) > MAX_LEVELS or not (declared or _reads_as_categories(levels, len(labels))):
        cells.refuse_limits(column)
        raise InputError(
            f"column {cells.names[column]!r} of {cells.what} holds text, such as "
            f"{labels[0][:40]!r} in {cells.place(cells.labels(column).index(labels[0]))}, with "
            f"{len(levels)} distinct values. "
            "Leave it out if it holds sample names or dates, correct it if it should hold "
            f"numbers, or name it in categorical= (--categorical; at most {MAX_LEVELS} levels)."
        )
    return levels


def _reads_as_categories(levels: Sequence[str], n_rows: int) -> bool:
    # Dates, times and numbers with units (12%, <0.1) start with a digit or hold few letters.
    def is_word(level: str) -> bool:
        return level[0].isalpha() and sum(map(str.isdigit, level)) < 4

    return len(levels) <= min(20, n_rows / 4) and all(map(is_word, levels))
