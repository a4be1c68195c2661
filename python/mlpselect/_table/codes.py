"""Numbers, such as -99, that were typed where nothing was measured."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import listing
from mlpselect._table.cells import Cells, Column, as_label, as_number

Codes = tuple[float | str, ...] | None  # None: nothing was declared. Empty: there are none.

# Rows of nines or another digit, well logs' -999.25, the ends of 16-bit numbers, and 1e30 or so.
_CODE = re.compile(r"-9|-?99+(\.9+)?|-9\.99+|-999\.25|-?([78])\2{2,}|-?3276[78]|65535|-?1e\+[23]\d")
# With fewer distinct values a column may be the levels of a design, which lie where they are put.
_MANY_VALUES = 10
# A gap to the other values, in units of their range, that no smooth law leaves; and one that
# neither a long tail nor a design's levels do.
CLEAR_GAP, _WIDE_GAP = 0.5, 3.0
# Among values that hardly repeat, this many times the count of any other is no chance.
_SPIKE = 3
_AMID_VALUES = (999.9, 9999.9)  # weather records use them in columns that reach higher


def declared_codes(given: Codes, *tables: Cells) -> Codes:
    """Those of the option `missing`, or else those that a frame was read with."""
    read_with = (each.attrs["missing"] for each in tables if each.attrs.get("missing") is not None)
    found = next(read_with, None) if given is None else given
    return None if found is None else tuple(found)


def without_codes(cells: Cells, codes: Codes) -> Cells:
    """The same, with a missing value wherever a code stood."""
    if not codes:
        return cells
    return replace(cells, columns=[blanked(each, holds(each, codes)) for each in cells.columns])


def holds(column: Column, codes: Collection[float | str]) -> Bools:
    """Which cells are one of the codes. Words match in any letter case."""
    numbers = [code for code in codes if not isinstance(code, str)]
    if column.dtype.kind in "fiu":  # single precision rounds -99.9 differently
        return np.isin(
            column, np.array(numbers, column.dtype if column.dtype.kind == "f" else float)
        )
    words = {code.casefold() for code in codes if isinstance(code, str)}

    def is_code(cell: Any) -> bool:
        return as_number(cell) in numbers or (as_label(cell) or "").casefold() in words

    return np.array([is_code(cell) for cell in column], bool)


def blanked(column: Column, where: Bools) -> Column:
    if not where.any():
        return column
    return np.where(where, np.nan if column.dtype.kind in "fiu" else np.array(None), column)


def refuse_codes(
    values: Floats, names: Sequence[str], place: Callable[[int], str], beside: Floats | None = None
) -> None:
    """`beside` are further rows to judge by, such as the training rows."""
    both = values if beside is None else np.vstack([values, beside])
    if not both.size:
        return
    lowest, highest = np.fmin.reduce(both), np.fmax.reduce(both)
    may_hold_one = ((both == lowest).sum(axis=0) > 1) & (lowest < 0)
    may_hold_one |= looks_like_a_code(np.array([lowest, highest])).any(axis=0) | (lowest < -99)
    may_hold_one |= np.isin(both, _AMID_VALUES).any(axis=0)
    found = [
        (value, j)
        for j in np.flatnonzero(may_hold_one & (lowest < highest)).tolist()
        for value in _stand_ins(both[:, j])
        if (values[:, j] == value).any()
    ]
    if not found:
        return
    codes = list(dict.fromkeys(f"{value:.7g}" for value, _ in found))
    rows = np.flatnonzero(np.any([values[:, j] == value for value, j in found], axis=0))
    raise InputError(
        f"{' and '.join(codes)} may stand for 'not measured', in {len(rows):,} "
        f"row{'s' * (len(rows) > 1)} of {listing(list(dict.fromkeys(names[j] for _, j in found)))} "
        f"(first: {place(rows[0])}). If so, give missing=[{', '.join(codes)}] "
        f"(--missing={','.join(codes)}). If all values are real, give missing=[] (--missing none)."
    )


def looks_like_a_code(values: Floats) -> Bools:
    distinct = np.unique(values[np.abs(values) >= 9])
    return np.isin(values, [each for each in distinct if _CODE.fullmatch(f"{each:.7g}")])


def coded_cells(column: Floats, low: float, high: float) -> Bools:
    """Which values of new rows are codes, given the range of the training values."""
    far = np.maximum(low - column, column - high) > CLEAR_GAP * (high - low)
    # A setting of -9, 99 or 99.9 is plausible from further off.
    is_mild = (column >= -9) & (column < 100)
    far &= ~is_mild | (np.maximum(low - column, column - high) > _WIDE_GAP * (high - low))
    far[far] = looks_like_a_code(column[far])
    return np.asarray(far)


def _stand_ins(column: Floats) -> Iterator[float]:
    """Only a usual code, or a negative whole number at the end, can be told from a measurement."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    is_high = np.arange(len(values)) >= len(values) - _SPIKE
    near = np.flatnonzero((values < 0) | is_high | np.isin(values, _AMID_VALUES))
    near = near[(near < _SPIKE) | (counts[near] > 1) | (values[near] > 0)]
    usual = near[looks_like_a_code(values[near])].tolist()
    for i in sorted({0, *usual}) if len(values) > 2 else ():
        # One code must not hide another.
        codes = [i, *(j for j in usual if abs(values[j]) >= abs(values[i]) or i not in usual)]
        others, their_counts = np.delete(values, codes), np.delete(counts, codes)
        judge = _code_stands_out if i in usual else _end_stands_out
        if len(others) > 1 and judge(values[i], counts[i], others, their_counts):
            yield float(values[i])


def _gap(value: float, others: Floats) -> float:
    """Below zero inside their range."""
    return float(max(others[0] - value, value - others[-1]) / (others[-1] - others[0]))


def _code_stands_out(value: float, count: int, others: Floats, counts: Indices) -> bool:
    gap, are_many = _gap(value, others), len(others) >= _MANY_VALUES
    if gap > _WIDE_GAP or (value < 0 <= others[0] and (count > 1 or value != -9)):
        return True
    # Prices and percentages do pile up at 999 and 99.9.
    is_spike = count >= _SPIKE * counts.max() and (value < -9 or value in _AMID_VALUES)
    return are_many and (is_spike or (gap > CLEAR_GAP and (count > 1 or not -9 <= value < 100)))


def _end_stands_out(value: float, count: int, others: Floats, counts: Indices) -> bool:
    """Any other code, such as -1 or -200, has to repeat, in a column of measurements."""
    if value >= 0 or value != round(value) or count < 2 or len(others) < _MANY_VALUES:
        return False
    # Whole numbers or a grid may just run on below zero.
    is_apart = others[0] >= 0 and others[0] - value > 2 * np.median(np.diff(others))
    return bool(_gap(value, others) > _WIDE_GAP or (is_apart and count > np.median(counts)))
