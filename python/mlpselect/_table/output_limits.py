"""The values that outputs cannot pass: as the caller gives them, or as the values keep to."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._findings.finding import Finding
from mlpselect._table.cells import row_label
from mlpselect._table.columns import resolve_columns
from mlpselect._table.table import Table

_PER_CENT = re.compile(r"%|per.?cent|(?<![a-z])pct(?![a-z])", re.IGNORECASE)
# Two equal values at an end are chance in rounded data. A pile also towers over the next values,
# which the end of a tail never does.
_LEAST_PILE, _TOWERING, _NEXT_VALUES = 3, 2, 3


def with_limits(table: Table, given: Any, per_cent: Collection[str] = ()) -> Table:
    """The table with its outputs' limits. Only given ones refuse a value."""
    names = table.outputs.names
    limits, findings = settle_limits(given, names, table.y, per_cent)
    if limits is not None:
        refuse_beyond(limits, table.y, names, table.source_rows, table.sample_names, "Y")
    return replace(table, limits=limits).noting(*findings)


def settle_limits(
    given: Any, names: Sequence[str], y: Floats, per_cent: Collection[str] = ()
) -> tuple[Floats | None, list[Finding]]:
    """A row of lows and one of highs, or None if all are infinite; and a note of those inferred.

    Outputs that `given` does not name get the limits that they plainly keep to, unless it is empty.
    `per_cent` names those whose cells were written so.
    """
    if not isinstance(given, Mapping | None):
        raise InputError(f"limits must map outputs to (low, high), not {checks.shown(given)}.")
    pairs: dict[int, tuple[float, float]] = {}
    for key, pair in (given or {}).items():
        try:
            columns = resolve_columns(checks.column_list("limits", key), names)
        except InputError as error:
            raise InputError(f"limits names an unknown output: {error}") from None
        pairs |= dict.fromkeys(columns, _read_pair(key, pair))
    limits, inferred = np.tile([[-math.inf], [math.inf]], len(names)), []
    for j, name in enumerate(names) if given is None or given else ():
        limits[:, j] = pairs.get(j) or _plain_range(
            y[:, j], name in per_cent or bool(_PER_CENT.search(name))
        )
        if j not in pairs and np.isfinite(limits[:, j]).any():
            inferred.append(f"{name!r} {_in_words(*limits[:, j])}")
    findings = [Finding("limits_inferred", ranges=inferred)] if inferred else []
    return limits if np.isfinite(limits).any() else None, findings


def _plain_range(column: Floats, is_per_cent: bool) -> tuple[float, float]:
    """(low, high), infinite where the values show no limit."""
    column = column[~np.isnan(column)]
    values, counts = np.unique(column, return_counts=True)
    if len(values) < 2:
        return -math.inf, math.inf
    if values.tolist() == [0, 1] or (len(values) == 2 and counts.min() >= _LEAST_PILE):
        return values[0], values[1]
    low, high = -math.inf, math.inf
    is_share = is_per_cent and values[0] >= 0 and values[-1] <= 100
    # A quantity that could be negative would seldom stop within a deviation of zero.
    if is_share or 0 <= values[0] <= column.std() or _are_counts(values):
        low = 0
    if is_share:
        high = 100
    if _is_pile(counts) and values[0] < 0:
        low = values[0]
    return low, values[-1] if _is_pile(counts[::-1]) and not is_share else high


def _are_counts(values: Floats) -> bool:
    return bool(values[0] >= 0 and (values == values.round()).all())


def _is_pile(counts: Any) -> bool:
    """Whether the first of these counts of distinct values is a pile-up."""
    return bool(counts[0] >= max(_LEAST_PILE, _TOWERING * counts[1 : 1 + _NEXT_VALUES].max()))


def _in_words(low: float, high: float) -> str:
    if math.isinf(low) or math.isinf(high):
        return f"at {low:g} or above" if math.isinf(high) else f"at {high:g} or below"
    return f"from {low:g} to {high:g}"


def _read_pair(key: object, pair: Any) -> tuple[float, float]:
    ends = checks.at_most(3, "limits", pair) if checks.is_list(pair) else ()
    if len(ends) == 2 and all(end is None or isinstance(end, numbers.Real) for end in ends):
        low, high = (
            open if end is None else float(end)
            for end, open in zip(ends, (-math.inf, math.inf), strict=True)
        )
        if low < high:
            return low, high
    raise InputError(
        f"the limits of {key!r} must be (low, high), with low below high and None for an open "
        f"end, not {checks.shown(pair)}."
    )


def refuse_beyond(
    limits: Floats,
    y: Floats,
    names: tuple[str, ...],
    rows: Any,
    samples: tuple[str, ...] | None,
    what: str,
) -> None:
    if (beyond := (y < limits[0]) | (y > limits[1])).any():
        row, j = np.argwhere(beyond)[0]
        raise InputError(
            f"column {names[j]!r} of {what} holds {y[row, j]:g} in row "
            f"{row_label(rows[row], samples)}, beyond its "
            f"limits of {limits[0, j]:g} to {limits[1, j]:g}. Correct the value or the limits."
        )
