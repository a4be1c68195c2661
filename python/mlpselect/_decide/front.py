"""The trade-off (Pareto) front. A regret is 0 at an aim's best, and 1 at its worst on the front."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices

_MOST_DIRECTIONS = 24
_ALIKE = 1e-3  # in regret: closer points are one point of the front


def front_weights(aims: int, count: int, generator: np.random.Generator) -> Floats:
    """For Chebyshev sums, which also reach where the front is not convex. The first are equal."""
    shares = np.vstack(
        [np.full(aims, 1 / aims), np.eye(aims), generator.dirichlet([1] * aims, 999)]
    )
    chosen = _farthest(shares, [0], min(count, _MOST_DIRECTIONS))
    return np.asarray(1 / np.maximum(shares[chosen], _ALIKE) / aims).clip(max=1 / _ALIKE)


def spread_on_front(regrets: Floats, is_leader: Bools, count: int) -> Indices:
    """The leaders, and then whichever others fill the widest gaps. None beats another.

    The best compromise must come first, and the order is kept.
    """
    if count == 1:
        return np.zeros(1, dtype=np.intp)
    front, left = [], np.argsort(regrets.sum(axis=1), kind="stable")
    while len(left):
        front.append(left[0])
        left = left[(regrets[left] < regrets[left[0]]).any(axis=1)]
    places = np.unique([0, *front])
    leaders = np.flatnonzero(is_leader[places] | (places == 0))
    first = leaders[_farthest(regrets[places[leaders]], [0], count)].tolist()
    return np.sort(places[_farthest(regrets[places], first, count)])


def _farthest(points: Floats, chosen: list[int], count: int) -> list[int]:
    gaps = np.min([np.linalg.norm(points - points[each], axis=1) for each in chosen], axis=0)
    while len(chosen) < count and gaps.max() > _ALIKE:
        chosen = [*chosen, int(gaps.argmax())]
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return chosen
