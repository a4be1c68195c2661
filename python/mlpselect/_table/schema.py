"""The columns that a model was trained on, and how new data is matched to them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices, frozen
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._table.cells import Cells, as_number, read_cells
from mlpselect._table.columns import find_columns, fold
from mlpselect._table.labels import as_days

Levels = tuple[str, ...] | None
MAX_LEVELS = 100
UNSEEN = -1.0  # in all the columns of a category, for a level that training did not have


@dataclass(frozen=True)
class Schema:
    """A numeric column is encoded as itself; a categorical one, as 0 or 1 for each later level."""

    names: tuple[str, ...]
    levels: tuple[Levels, ...]
    named: bool  # False: the names were made up, and new data is matched by position
    flat: bool  # the data came in one dimension
    numbered: bool = False  # not `named`, but from a frame with the labels 0, 1, ...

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
        ours, theirs = _labels(self), _labels(cells)
        # Labels 0, 1, ... may be all that is left of an array, so they count only if they recur.
        if (self.named and cells.named) or not set(ours).isdisjoint(theirs):
            return find_columns([ours[column] for column in wanted], theirs)
        if len(cells.names) == len(self.names):
            return wanted
        if len(cells.names) == len(wanted):
            return range(len(wanted))
        hint = " Give a single row as a table of one row: [[...]]." if cells.flat else ""
        raise InputError(
            f"{cells.what} has {len(cells.names)} columns, but the model was trained on "
            f"{len(self.names)}.{hint}"
        )


def _labels(columns: Schema | Cells) -> Sequence[str]:
    if columns.numbered:
        return [str(j) for j in range(len(columns.names))]
    return columns.names if columns.named else ()


def encode(cells: Cells, column: int, levels: Levels) -> Floats:
    """Rows by encoded columns, with NaN where the value is missing."""
    if levels is None:
        days = as_days(cells, column)
        return (cells.numbers(column) if days is None else days)[:, None]
    labels, are_numbers = cells.labels(column), cells.columns[column].dtype.kind in "fiu"
    positions: dict[str | None, int] = {None: -1}
    for label in dict.fromkeys(filter(None, labels)):
        found = _levels_meant(label, levels, are_numbers)
        if len(found) > 1:
            problem = f"holds {label!r}, which could be {' or '.join(map(repr, found))},"
            rows = np.array([each == label for each in labels])
            raise InputError(f"{cells.complaint(column, problem, rows)} Give the level's own text.")
        positions[label] = levels.index(found[0]) if found else -2
    codes = np.array([positions[label] for label in labels])
    marks = codes[:, None] == np.arange(1, len(levels))
    return np.select([codes[:, None] == -1, codes[:, None] == -2], [np.nan, UNSEEN], marks)


def unseen_findings(schema: Schema, cells: Cells, used: Sequence[int]) -> Iterator[Finding]:
    """One for each category that has a new level in these rows."""
    for j, column in (
        zip(used, schema.match(cells, used), strict=True) if any(schema.levels) else ()
    ):
        if known := schema.levels[j]:
            labels, are_numbers = cells.labels(column), cells.columns[column].dtype.kind in "fiu"
            distinct = dict.fromkeys(filter(None, labels))
            if new := [each for each in distinct if not _levels_meant(each, known, are_numbers)]:
                rows = np.array([each in new for each in labels])
                yield Finding(
                    "unseen_level", name=schema.names[j], levels=new, known=known, rows=rows
                )


def _levels_meant(label: str, levels: Sequence[str], was_a_number: bool) -> list[str]:
    """The level spelt so; else those spelt alike or of that value. A number has no spelling."""
    number = as_number(label)
    alike = [
        level
        for level in levels
        if _plain(level) == _plain(label) or (number is not None and as_number(level) == number)
    ]
    return [label] if label in alike and not was_a_number else alike


def _plain(label: str) -> str:
    """Without what differs from one typist to the next: case, spacing, width and a full stop."""
    return fold(label).removesuffix(".")


def merged_spellings(cells: Cells, column: int, levels: tuple[str, ...]) -> list[list[str]]:
    """The sets of texts in a training column that became one level."""
    spellings: dict[str, list[str]] = {}
    for text in sorted({str(cell) for cell in cells.columns[column] if isinstance(cell, str)}):
        for level in _levels_meant(text.strip(), levels, was_a_number=False):
            spellings.setdefault(level, []).append(text)
    return [texts for texts in spellings.values() if len(texts) > 1]


def find_levels(cells: Cells, column: int, declared: bool) -> Levels:
    """The column's categories, or None if it is meant to hold numbers."""
    declared = declared or column in cells.declared_categorical
    is_amount = cells.columns[column].dtype.kind in "fiubc"
    if not declared and (is_amount or as_days(cells, column) is not None):
        return None
    labels = [label for label in cells.labels(column) if label is not None]
    # Numbers with a stray word among them are a mistake to report, not categories.
    if not declared and (not labels or any(as_number(label) is not None for label in labels)):
        return None
    # Unless the column is declared, spellings that differ only as typists do are one level.
    spellings = {
        (_plain(label), label * declared): label for label in sorted(set(labels), reverse=True)
    }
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


# With fewer, a fold's training rows may hold too few to give a mean and a spread.
_FEWEST_VALUES = 5
_ADVICE = (
    " Fill them in, leave those rows out with drop_missing=True (--drop-missing), or use train, "
    "which learns from rows with only some outputs."
)


def rows_to_keep(
    y: Floats, cells: Cells, is_lost: Bools, drop_missing: bool, *, allows_gaps: bool
) -> Bools:
    """`is_lost` marks the runs that failed, whose gaps are no mistake."""
    gaps = np.isnan(y)
    if allows_gaps and not drop_missing:
        for column in np.flatnonzero(gaps.all(axis=0)).tolist():
            require_enough_values(cells.names[column], 0, len(y))
        return np.asarray(~gaps.all(axis=1))
    for column in () if drop_missing else range(y.shape[1]):
        cells.refuse_missing(column, gaps[:, column] & ~is_lost, _ADVICE)
    return np.asarray(~gaps.any(axis=1))


def read_measured(outputs: Schema, Y: Any, what: str, free: Indices) -> Floats:
    """The outputs of new rows. Each row needs one of those that are fitted."""
    cells = read_cells(Y, what)
    sources = outputs.match(cells, range(len(outputs.names)))
    y = np.column_stack([cells.numbers(source) for source in sources])
    advice = " A row needs at least one output to be scored on. Leave it out."
    cells.refuse_missing(sources[free[0]], np.asarray(np.isnan(y[:, free]).all(axis=1)), advice)
    return y


def require_enough_values(name: str, count: int, n_rows: int) -> None:
    if count < min(_FEWEST_VALUES, n_rows):
        raise InputError(
            f"output column {name!r} has a value in only {count} of {n_rows} rows; at least "
            f"{_FEWEST_VALUES} are needed. Leave it out."
        )


def measured_only(column: Floats, *beside: Any) -> tuple[Any, ...]:
    """One output's values without its gaps, and the same rows of other arrays."""
    is_measured = ~np.isnan(column)
    return tuple(each[is_measured] for each in (column, *beside))


def mean_where_measured(values: Floats | Bools, y: Floats, weights: Floats | None = None) -> Floats:
    """Of each column, over the rows where `y` has that output. NaN if there are none."""
    if not (gaps := np.isnan(y)).any():
        return np.asarray(np.average(values, axis=0, weights=weights))
    counts = ~gaps * (1.0 if weights is None else weights[:, None])
    with np.errstate(invalid="ignore"):
        return np.asarray((np.where(gaps, 0, values) * counts).sum(axis=0) / counts.sum(axis=0))


def root_mean_squares(errors: Floats, y: Floats, weights: Floats | None = None) -> Floats:
    """As `mean_where_measured`. It cannot overflow."""
    gaps = np.isnan(y)
    counts = ~gaps * (1.0 if weights is None else weights[:, None])
    lengths = np.hypot.reduce(np.sqrt(counts) * np.where(gaps, 0, errors), axis=0, initial=0)
    with np.errstate(invalid="ignore"):
        return np.asarray(lengths / np.sqrt(counts.sum(axis=0)))
