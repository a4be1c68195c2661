"""Conditions on several inputs at once, and the least move that makes settings obey them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices

EXACT = 1e-11  # in a rule's own unit
_STEP = 1e-7  # of an input's range, for the slope of a curved rule
# A bound or a limit that was hit stays in force for a round, so that the steps do not zigzag. A new
# round lets go of those that were not needed after all.
_ROUNDS, _STEPS = 3, 8
_RIDGE = 1e-13
FOLLOWS = 1e8  # the give of a derived input, which moves before any other does


@dataclass(frozen=True, eq=False)
class Rule:
    """low <= value(settings) <= high, in a unit that makes the value vary by about 1."""

    text: str
    value: Callable[[Floats], Floats]
    low: float
    high: float
    columns: Indices  # the amounts that it depends on
    weights: Floats | None = None  # its slope by each of those, if it is straight
    tolerance: float = 10 * EXACT
    derived: int | None = None  # the input that is worked out from the others
    is_mixture: bool = False
    is_log: bool = False  # whether it takes logarithms, which need positive values

    def excess(self, settings: Floats) -> Floats:
        values = self.value(settings)
        return np.asarray(values - values.clip(self.low, self.high))

    def slopes(self, settings: Floats, low: Floats, widths: Floats) -> Floats:
        slopes = np.zeros(settings.shape)
        if self.weights is not None:
            slopes[:, self.columns] = self.weights
            return slopes
        here = self.value(settings)
        for j in self.columns:
            # A logarithm bends on the scale of the value itself, which may be decades smaller.
            moved = settings.copy()
            step = _STEP * (np.minimum(widths[j], moved[:, j]) if low[j] > 0 else widths[j])
            moved[:, j] += step
            slopes[:, j] = (self.value(moved) - here) / step
        return slopes


def obey(rules: Sequence[Rule], settings: Floats) -> Bools:
    kept = np.ones(len(settings), dtype=bool)
    for rule in rules:
        kept &= abs(rule.excess(settings)) <= rule.tolerance
    return kept


def project(
    rules: Sequence[Rule], settings: Floats, low: Floats, high: Floats, give: Floats
) -> Floats:
    """Newton steps of least length, within the bounds. Not every row need arrive.

    `give` says how readily each input moves, as a variance in units of its range. 0 holds it.
    """
    settings, widths = settings.copy(), np.where(high > low, high - low, 1)
    if not rules:
        return settings
    is_equation = np.array([rule.low == rule.high for rule in rules])
    give, busy = np.broadcast_to(give, settings.shape), np.arange(len(settings))
    for _ in range(_ROUNDS):
        free, in_force = give.copy(), np.tile(is_equation, (len(settings), 1))
        for _ in range(_STEPS):
            excess = np.column_stack([rule.excess(settings[busy]) for rule in rules])
            is_off = (abs(excess) > EXACT).any(axis=1)
            busy, excess = busy[is_off], excess[is_off]
            if not len(busy):
                return settings
            in_force[busy] |= abs(excess) > EXACT
            slopes = np.stack([rule.slopes(settings[busy], low, widths) for rule in rules], axis=1)
            slopes *= widths * in_force[busy][:, :, None]
            ways = slopes * free[busy][:, None]
            normal = ways @ slopes.swapaxes(1, 2)
            normal += _RIDGE * (1 + normal) * np.eye(len(rules))
            sizes = np.linalg.solve(normal, excess[:, :, None])
            moved = settings[busy] - widths * (sizes * ways).sum(axis=1)
            settings[busy] = moved.clip(low, high)
            free[busy] *= settings[busy] == moved
    return settings
