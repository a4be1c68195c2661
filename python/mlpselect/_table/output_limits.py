"""The values that outputs cannot pass."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._table.cells import row_label
from mlpselect._table.columns import resolve_columns
from mlpselect._table.table import Table

# Data keep to an end of their range if they come this near it, in their own deviations.
_NEAR_AN_END = 0.3
_USUAL_HIGHS = (1, 100)


def with_limits(table: Table, given: Any) -> Table:
    if given is None:
        return table
    if not isinstance(given, Mapping):
        raise InputError(f"limits must map outputs to (low, high), not {checks.shown(given)}.")
    names = table.outputs.names
    limits = np.tile([[-math.inf], [math.inf]], len(names))
    for key, pair in given.items():
        try:
            columns = resolve_columns(checks.column_list("limits", key), names)
        except InputError as error:
            raise InputError(f"limits names an unknown output: {error}") from None
        limits[:, columns] = np.reshape(_read_pair(key, pair), (2, 1))
    refuse_beyond(limits, table.y, names, table.source_rows, table.sample_names, "Y")
    return replace(table, limits=limits) if np.isfinite(limits).any() else table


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


def plain_range(values: Floats) -> tuple[int | None, int | None]:
    """The limits of a quantity that is never negative, or of a share, if the values reach them."""
    values = values[~np.isnan(values)]
    near = _NEAR_AN_END * values.std()
    if values.min() < 0:
        return None, None
    high = next((each for each in _USUAL_HIGHS if each - near <= values.max() <= each), None)
    return (0 if values.min() <= near else None), high
