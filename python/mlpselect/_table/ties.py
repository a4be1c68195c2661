"""Finds repeats by their output: one reference value, copied to rows with much the same inputs."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._table.scaling import standardise

# With fewer, rows of about the same output are bound to have about the same inputs.
_FEWEST_INPUTS = 3
_FEWEST_VALUES = 8  # of a continuous output
_LARGEST_TIE = 50  # rows. More, or over an eighth of the table, are a pile-up.
# Each tied row is also set beside this many times as many rows of about its output. By chance its
# tie is the nearest once in five times; the ties count if that is so three times in five.
_RIVALS, _LEAST_WINS, _FALSE_ALARM = 4, 0.6, 1e-3
_MOST_COMPONENTS, _MOST_ROWS, _MOST_TIES_JUDGED = 20, 500, 100  # these bound the time


def tied_pairs(x: Floats, y: Floats) -> Indices:
    """Pairs x 2: rows that share all their outputs, and lie closer than that explains."""
    from scipy.special import bdtrc

    values = np.where(np.isnan(y), np.inf, y)
    order = np.lexsort(values.T[::-1])
    starts = np.flatnonzero(
        np.r_[True, (values[order[1:]] != values[order[:-1]]).any(axis=1), True]
    )
    counts, none = np.diff(starts), np.empty((0, 2), np.intp)
    ties = np.flatnonzero((counts > 1) & (counts <= min(_LARGEST_TIE, len(y) / _FEWEST_VALUES * 2)))
    if (
        len(counts) < _FEWEST_VALUES
        or not len(ties)
        or (z := standardise(x)).shape[1] < _FEWEST_INPUTS
    ):
        return none

    def nearest(view: Floats, tie: int) -> tuple[Floats, Floats]:
        """Squared distances from its rows: to each other, and to their rivals."""
        first, end = starts[tie], starts[tie + 1]
        count = min(_RIVALS * (end - first - 1), len(y) - (end - first))
        low = int(np.clip(first - count // 2, 0, len(y) - count - (end - first)))
        near = view[order[low : low + count + end - first]]
        own = np.arange(first - low, end - low)
        squares = ((near[own, None] - near) ** 2).sum(axis=2)
        squares[np.arange(len(own)), own] = np.inf
        return squares[:, own], np.delete(squares, own, axis=1)

    def wins(view: Floats) -> float:
        each = (nearest(view, tie) for tie in judged)
        return float(np.mean([np.mean(own.min(1) < rivals.min(1)) for own, rivals in each]))

    judged = ties[:: 1 + len(ties) // _MOST_TIES_JUDGED]
    share, view = max(((wins(each), each) for each in _views(z)), key=lambda pair: pair[0])
    trials = int((counts[judged] - 1).sum())  # the two rows of a pair are one piece of evidence
    if (
        share < _LEAST_WINS
        or bdtrc(round(share * trials) - 1, trials, 1 / (1 + _RIVALS)) > _FALSE_ALARM
    ):
        return none
    pairs = []
    for tie in ties.tolist():
        own, rivals = nearest(view, tie)
        # Other samples share a rounded value by chance, and lie as far off as the rivals.
        is_near = (
            own
            <= np.minimum(np.maximum(rivals.min(1), 2 * own.min(1)), np.median(rivals, axis=1))[
                :, None
            ]
        )
        pairs.append(order[starts[tie] + np.argwhere(is_near)])
    return np.concatenate(pairs)


def _views(z: Floats) -> list[Floats]:
    """The inputs, and their leading components at equal size, where a baseline hardly counts."""
    part = z[:: 1 + len(z) // _MOST_ROWS]
    _, sizes, directions = np.linalg.svd(part, full_matrices=False)
    count = min(_MOST_COMPONENTS, len(part) // 4, int((sizes > 1e-6 * sizes[0]).sum()))
    even = z @ directions[:count].T / sizes[:count]
    return [z, *(even[:, :k] for k in {count, count // 2} if k >= _FEWEST_INPUTS)]
