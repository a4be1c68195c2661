"""Tells the gaps between a factor's settings, which a model is meant to bridge, from holes."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats

# Settings are apart by at least this share of the range, and their scatter fills at most so much.
_LEAST_STEP, _MOST_SCATTER = 0.04, 0.3
_ROWS_PER_LEVEL = 2
# A hole is this much of the range, and this many times the spacing of the values beside it. Chance
# gives that in one place of 10,000.
_LEAST_HOLE, _BEYOND_CHANCE = 0.1, 12.0
_VALUES_BESIDE = 10
_MARKED = 0.85  # of a hole's width: a model still holds just past the last rows


def levels_of(column: Floats) -> Floats:
    """The settings that the values scatter around; if there are none, the distinct values."""
    values = np.unique(column)
    steps = np.diff(values)
    breaks = np.flatnonzero(steps > _LEAST_STEP * np.ptp(values))
    is_tight = steps[breaks].sum() >= (1 - _MOST_SCATTER) * np.ptp(values)
    if not is_tight or _ROWS_PER_LEVEL * (len(breaks) + 1) > len(column):
        return values
    return np.array([each.mean() for each in np.split(values, breaks + 1)])


def half_steps(u: Floats) -> Floats:
    """For each column that is a factor of three settings or more, half its usual step; else 0."""
    halves = np.zeros(u.shape[1])
    for j, column in enumerate(u.T):
        levels = levels_of(column)
        if 2 < len(levels) <= min(1 / _LEAST_STEP, len(column) / _ROWS_PER_LEVEL):
            halves[j] = np.median(np.diff(levels)) / 2
    return halves


def find_holes(u: Floats) -> Floats | None:
    """A row for each: the column, the hole's middle, and half the width that is marked."""
    holes, k = [], _VALUES_BESIDE
    for j, column in enumerate(u.T):
        values = levels_of(column)
        for i in np.flatnonzero(np.diff(values) > _LEAST_HOLE * np.ptp(values)):
            if k <= i < len(values) - 1 - k:
                width = values[i + 1] - values[i]
                spacing = (values[i + 1 + k] - values[i - k] - width) / (2 * k)
                if width > _BEYOND_CHANCE * spacing:
                    holes.append((j, values[i] + width / 2, _MARKED * width / 2))
    return np.array(holes) if holes else None
