"""Penalties on the log-likelihood, and the conditions under which they find the true size."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._unit_count.settings import PENALTIES, check_penalty

PenaltyLike = str | Callable[[int, int], float]

# Limits can only be probed. Each of these is the square of the one before, so even log log n
# gains as much from the second to the third as from the first to the second.
_LARGE_TABLES = (31_623, 10**9, 10**18)


class Penalty:
    """p_n(k) for k = 1, 2, ..., whose networks have the given numbers of weights."""

    def __init__(self, given: PenaltyLike, n_parameters: Sequence[int]) -> None:
        sizes = range(1, len(n_parameters) + 1)
        self._values: Callable[[int], list[float]]
        check_penalty(given)
        if isinstance(given, str):
            self.title, price = PENALTIES[given.lower()]
            self._values = lambda n: [q * price(n) for q in n_parameters]
        else:
            self.title = "the given penalty"
            self._values = lambda n: [given(k, n) for k in sizes]

    def values(self, n_rows: int) -> Floats:
        values = self._values(n_rows)
        for k, value in enumerate(values, start=1):
            if not (isinstance(value, numbers.Real) and math.isfinite(value)):
                raise InputError(f"penalty({k}, {n_rows}) gave {value!r}, not a finite number.")
        return np.array(values, dtype=float)

    def broken_conditions(self, n_rows: int) -> list[str]:
        """A phrase for each condition of Rynkiewicz's hypothesis H-4 that the penalty breaks."""
        broken = []
        if len(flat := np.flatnonzero(np.diff(self.values(n_rows)) <= 0)):
            broken.append(
                f"it does not rise from {flat[0] + 1} to {flat[0] + 2} units, so a spare unit "
                "costs nothing"
            )
        try:
            with np.errstate(all="ignore"):
                probes = np.array([self.values(n) for n in _LARGE_TABLES])
        except (ArithmeticError, LookupError, ValueError):
            return [
                *broken,
                "it has no finite value on very large tables, so its limits are unknown",
            ]
        earlier, later = np.diff(np.diff(probes, axis=1), axis=0)
        if (later <= np.maximum(0.6 * earlier, 1e-9)).any():
            broken.append(
                "the price of a unit does not grow without bound with the rows, so spare units "
                "keep being chosen however long the table"
            )
        per_row = np.abs(probes[1:]) / np.array(_LARGE_TABLES[1:])[:, None]
        if (per_row[1] > 0.9 * per_row[0]).any():
            broken.append(
                "it grows as fast as the rows, so true units can be missed however long the table"
            )
        return broken
