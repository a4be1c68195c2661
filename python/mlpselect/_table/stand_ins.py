"""Finds numbers, such as -99, that were typed where nothing was measured."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._findings.finding import Finding

_NINES = re.compile(r"-9|-?99+(\.9+)?|-9\.99+")
# With fewer distinct values a column may be the levels of a design, which lie where they are put.
_MANY_VALUES = 10
# A gap to the other values, in units of their range, that no smooth law leaves; and one that
# neither a long tail nor a design's levels do.
_CLEAR_GAP, _WIDE_GAP = 0.5, 3.0
# Among values that hardly repeat, this many times the count of any other is no chance.
_SPIKE = 3
_MOST_NAMED = 3


def stand_in_findings(
    values: Floats, names: Sequence[str], label: Callable[[int], str], beside: Floats | None = None
) -> Iterator[Finding]:
    """One for each stand-in. `beside` are training rows, if `values` are test rows."""
    both = values if beside is None else np.vstack([values, beside])
    lowest, highest = np.fmin.reduce(both), np.fmax.reduce(both)
    may_hold_one = ((both == lowest).sum(axis=0) > 1) | ((both == highest).sum(axis=0) > 1)
    columns: dict[float, list[int]] = {}
    for j in np.flatnonzero((may_hold_one | _near_nines(both).any(axis=0)) & (lowest < highest)):
        for value in stand_ins(both[:, j]):
            if (values[:, j] == value).any():
                columns.setdefault(value, []).append(int(j))
    for value, own in sorted(columns.items(), key=lambda each: -len(each[1]))[:_MOST_NAMED]:
        rows = np.flatnonzero((values[:, own] == value).any(axis=1))
        yield Finding(
            "stand_in",
            value=float(text) if _NINES.fullmatch(text := f"{value:.7g}") else value,  # float32
            count=len(rows),
            which="" if beside is None else "test ",
            names=[names[j] for j in own],
            row=label(rows[0]),
        )


def stand_ins(column: Floats) -> Iterator[float]:
    """Only an end of the range or a row of nines can be told from a measurement."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    near = np.flatnonzero(_near_nines(values)).tolist()
    nines = [i for i in near if _NINES.fullmatch(f"{values[i]:.7g}")]
    for i in sorted({0, len(values) - 1, *nines}) if len(values) > 2 else ():
        # One code must not hide another.
        codes = [i, *(j for j in nines if abs(values[j]) >= abs(values[i]) or i not in nines)]
        others, their_counts = np.delete(values, codes), np.delete(counts, codes)
        judge = _nines_stand_out if i in nines else _end_stands_out
        if len(others) > 1 and judge(values[i], counts[i], others, their_counts):
            yield float(values[i])


def _near_nines(values: Floats) -> Bools:
    """A quick sieve: just below a power of ten."""
    return np.asarray((np.log10(np.fmax(np.abs(values), 1)) % 1 > 0.995) | (values == -9))


def _gap(value: float, others: Floats) -> float:
    """Below zero inside their range."""
    return float(max(others[0] - value, value - others[-1]) / (others[-1] - others[0]))


def _nines_stand_out(value: float, count: int, others: Floats, counts: Indices) -> bool:
    gap, are_many = _gap(value, others), len(others) >= _MANY_VALUES
    if gap > _WIDE_GAP or (value < 0 <= others[0] and (count > 1 or value != -9)):
        return True
    # Percentages do pile up at 99 and 99.9.
    is_spike = count >= _SPIKE * counts.max() and (value < -9 or value > 100)
    return are_many and (is_spike or (count > 1 and gap > _CLEAR_GAP))


def _end_stands_out(value: float, count: int, others: Floats, counts: Indices) -> bool:
    """Any other code has to repeat, in a column of measurements."""
    if not 1 < count < counts.sum() or len(others) < _MANY_VALUES:
        return False
    if _gap(value, others) > _WIDE_GAP:
        return True
    # Such as -1 for an amount. Whole numbers or a grid may just run on below zero.
    is_apart = others[0] - value > 2 * np.median(np.diff(others)) and value == round(value)
    return bool(value < 0 <= others[0] and is_apart and count > np.median(counts))
