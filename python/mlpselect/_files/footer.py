"""Rows that are no samples: remarks and summaries below the data, and totals among them."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._errors import InputError
from mlpselect._files.cells import is_word
from mlpselect._files.grid import Grid, Row
from mlpselect._files.header import Shape
from mlpselect._table.values import Column

_WORD = r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|gesamt|somme|suma)[.:]?"
_TOTAL = re.compile(_WORD, re.IGNORECASE)
_MAY_BE_TOTAL = re.compile(rf"(.* )?{_WORD}( .*)?", re.IGNORECASE)  # as in "North Total"
_SUMMARY = re.compile(
    r"(mean|average|avg|median|min(imum)?|max(imum)?|count|sd"
    r"|st(d|andard)?\.? ?(dev(iation)?)?|mittelwert|moyenne)[.:]?",
    re.IGNORECASE,
)
_SUMMARY_ROWS = 10  # the last rows of a table, among which a summary is expected
_ROUNDING = 0.01  # a sheet adds up unrounded values, and may show them to two or three digits


def without_footer(grid: Grid, body: list[Row], shape: Shape) -> list[Row]:
    """The rows, less the remarks below them. Refuses a summary, such as a row of means."""
    end = len(body)
    while end > 1 and _is_remark(body[end - 1], shape):
        end -= 1
    for at in range(max(1, end - _SUMMARY_ROWS), end):
        if _is_summary(body, at, shape):
            raise _doubt(body[at], "looks like a summary of the rows above it", len(body) - at)
    grid.note_skipped("the footer", body[end:])
    return body[:end]


def _is_remark(row: Row, shape: Shape) -> bool:
    words, numbers = shape.words(row), shape.count_numbers(row)
    filled = [cell.strip() for cell in row.cells if cell.strip()]
    if not shape.numeric or not any(map(is_word, filled)):
        return False
    if len(row.cells) <= shape.used[-1]:
        return not numbers or (len(words) >= numbers and is_word(filled[0]))
    if len(filled) == 1:  # a sample's name with no values is still a row
        return " " in filled[0] or (bool(words) and len(shape.used) > 1)
    return not numbers and len(set(words)) > 1


def _is_summary(body: list[Row], at: int, shape: Shape) -> bool:
    index, label = next(pair for pair in enumerate(body[at].cells) if pair[1].strip())
    if not _SUMMARY.fullmatch(label.strip()):
        return False
    # "average" and "max" may also be levels of a category, which then occur among the data.
    if any(row.cells[index : index + 1] == [label] for row in body[:at]):
        return False
    labels = (("".join(row.cells[index : index + 1]).strip(), row) for row in body[at:][:2])
    return all(
        _SUMMARY.fullmatch(text) or _TOTAL.fullmatch(text) or _is_remark(row, shape)
        for text, row in labels
    )


@np.errstate(all="ignore")
def find_totals(columns: Mapping[str, Column], rows: list[Row], below: int) -> Bools:
    """Which rows are totals by both label and values. Refuses a last row that is by only one.

    `below` counts the rows that follow the table in its file.
    """
    numbers = [cells for cells in columns.values() if cells.dtype == np.float64]
    is_total = np.zeros(len(rows), bool)
    for cells in (cells for cells in columns.values() if cells.dtype == object):
        labelled = [at for at, cell in enumerate(cells) if _MAY_BE_TOTAL.fullmatch(str(cell))]
        if not labelled or len(labelled) == len(cells):
            continue
        values = np.array(numbers).reshape(len(numbers), len(rows)).T
        terms = values.copy()
        terms[labelled] = np.nan
        # A subtotal reaches back to the one before it. If one fails, "total" is a category's level.
        starts = [0, *labelled[:-1]]
        if labelled[-1] > 1 and all(
            _adds_up(values[at], terms[start:at]) or _adds_up(values[at], terms[:at])
            for start, at in zip(starts, labelled, strict=True)
        ):
            is_total[labelled] = True
        elif (
            _TOTAL.fullmatch(label := cells[at := labelled[-1]])
            and label not in cells[:at]
            and len(cells) - at <= _SUMMARY_ROWS
        ):
            why = f"is called {label!r}, but does not add up the rows above it"
            raise _doubt(rows[at], why, below + len(cells) - at)
    if not is_total.any() and _ends_with_sums(numbers):
        raise _doubt(rows[-1], "holds the totals of the rows above it", below + 1)
    return is_total


def _adds_up(row: Floats, terms: Floats) -> bool:
    """Whether the row has a sum, and half of its numbers are sums or, like temperatures, means."""
    sums, counts = np.nansum(terms, axis=0), np.isfinite(terms).sum(axis=0)
    is_sum, is_mean = np.isclose(row, [sums, sums / counts], rtol=_ROUNDING, atol=0)
    return bool(row[is_sum].any() and 2 * (is_sum | is_mean).sum() >= np.isfinite(row).sum())


def _ends_with_sums(numbers: list[Column]) -> bool:
    filled = [values for values in numbers if np.isfinite(values[-1])]
    if not all(np.isclose(np.nansum(v[:-1]), v[-1], rtol=1e-4, atol=0) for v in filled):
        return False
    # Fewer terms, or a single column, could add up by chance.
    return sum(bool(v[-1] and np.count_nonzero(v[:-1]) >= 3) for v in filled) >= 2


def _doubt(row: Row, why: str, footer: int) -> InputError:
    return InputError(
        f"{row} {why}. Leave it out with --footer {footer}, or keep it with --footer 0."
    )
