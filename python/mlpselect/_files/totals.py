"""Rows that add up the rows above them."""

import re
from collections.abc import Mapping

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._table.cells import Column

_WORD = r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|gesamt|somme|suma)[.:]?"
TOTAL = re.compile(_WORD, re.IGNORECASE)
_MAY_BE_TOTAL = re.compile(rf"(.* )?{_WORD}( .*)?", re.IGNORECASE)  # as in "North Total"
SUMMARY_ROWS = 10  # the last rows of a table, among which a summary is expected
_ROUNDING = 0.01  # a sheet adds up unrounded values, and may show them to two or three digits


@np.errstate(all="ignore")
def find_totals(columns: Mapping[str, Column], lines: Indices, below: int) -> Bools:
    """Which rows are totals by both label and values. Refuses a last row that is by only one.

    `below` counts the rows that follow the table in its file.
    """
    numbers = [cells for cells in columns.values() if cells.dtype == np.float64]
    is_total = np.zeros(len(lines), bool)
    for cells in (cells for cells in columns.values() if cells.dtype == object):
        labelled = [at for at, cell in enumerate(cells) if _MAY_BE_TOTAL.fullmatch(str(cell))]
        if not labelled or len(labelled) == len(cells):
            continue
        values = np.array(numbers).reshape(len(numbers), len(lines)).T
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
            TOTAL.fullmatch(label := cells[at := labelled[-1]])
            and label not in cells[:at]
            and len(cells) - at <= SUMMARY_ROWS
        ):
            why = f"is called {label!r}, but does not add up the rows above it"
            raise _doubt(lines[at], why, below + len(cells) - at)
    if not is_total.any() and _ends_with_sums(numbers):
        raise _doubt(lines[-1], "holds the totals of the rows above it", below + 1)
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


def _doubt(line: int, why: str, footer: int) -> InputError:
    return InputError(
        f"line {line} {why}. Leave it out with --footer {footer}, or keep it with --footer 0."
    )
