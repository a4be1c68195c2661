"""Tells the gaps between a factor's settings, which a model is meant to bridge, from holes."""

from __future__ import annotations

import math

import numpy as np

from mlpselect._arrays import Floats

# Settings are apart by at least this share of the range, and their scatter fills at most so much.
_LEAST_STEP, _MOST_SCATTER = 0.04, 0.3
_ROWS_PER_LEVEL = 2
# A hole is at least this much of the range, and chance would seldom leave it among so many values
# beside it. A gap that wide is found in only a few places of a column.
_LEAST_HOLE, _BY_CHANCE = 0.1, 3e-4
# The values on its sides stretch over this much of its width. A setting's scatter is less.
_LEAST_STRETCH = 1 / 3
_CELLS = 10  # to a hole's width, in it and on each side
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
    holes = []
    for j, column in enumerate(u.T):
        values = np.unique(column)
        for i in np.flatnonzero(np.diff(values) > _LEAST_HOLE * np.ptp(values)):
            width = values[i + 1] - values[i]
            if _is_hole(width, values[i] - values[i::-1], values[i + 1 :] - values[i + 1]):
                holes.append((j, values[i] + width / 2, _MARKED * width / 2))
    return np.array(holes) if holes else None


def _is_hole(width: float, *sides: Floats) -> bool:
    """Each side holds its values' rising distances from the gap, starting with 0."""
    runs = [np.split(side, np.flatnonzero(np.diff(side) > width / 2) + 1)[0] for side in sides]
    if np.sqrt(runs[0][-1] * runs[1][-1]) < _LEAST_STRETCH * width:
        return False
    # Cells are counted, and not values, since replicates say no more than one value does.
    cells = [np.ceil(side / width * _CELLS - 0.5) for side in sides]
    room = sum(int(min(each[-1], _CELLS)) for each in cells)
    taken = sum(len(np.unique(each[each <= _CELLS])) - 1 for each in cells)
    return math.comb(room, taken) / math.comb(room + _CELLS - 1, taken) < _BY_CHANCE
