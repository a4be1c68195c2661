"""What is wanted of the outputs, the probability of meeting it, and the trade-offs."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._fitted.calibration import Calibration
from mlpselect._fitted.prediction import covariance_among
from mlpselect._fitted.trained import Trained
from mlpselect._optimize.space import by_column, read_number, sobol_points

_DIRECTIONS = {"max": 1, "min": -1}


@dataclass(frozen=True)
class Goal:
    """An output may have an aim, which is a direction or a target, and limits as well."""

    name: str
    column: int
    direction: int = 0
    target: float | None = None
    low: float = -math.inf
    high: float = math.inf
    bound: float | None = None  # what the output cannot pass in its `direction`

    def passes(self, limits: Floats) -> bool:
        """Whether it asks for values that the outputs' limits rule out."""
        return bool(self.low > limits[1, self.column] or self.high < limits[0, self.column])

    def merit(self, values: Floats) -> Floats:
        """The values on a scale where higher is nearer to the aim."""
        return self.direction * values if self.target is None else -abs(values - self.target)

    @property
    def has_aim(self) -> bool:
        return bool(self.direction) or self.target is not None

    @property
    def has_limits(self) -> bool:
        return math.isfinite(self.low) or math.isfinite(self.high)

    @property
    def limits_text(self) -> str:
        return f"{self.name!r} {self.range_text}"

    @property
    def range_text(self) -> str:
        if math.isfinite(self.low) and math.isfinite(self.high):
            return f"from {self.low:g} to {self.high:g}"
        side, end = ("least", self.low) if math.isfinite(self.low) else ("most", self.high)
        return f"at {side} {end:g}"


def read_goals(given: Any, names: tuple[str, ...]) -> list[Goal]:
    return [_goal(names[j], j, entry) for j, entry in by_column("goals", given, names).items()]


def meets(goals: Sequence[Goal], outputs: Floats) -> Bools:
    """Whether the outputs, along the last axis, keep to all limits. A missing one does not."""
    is_met = np.ones(outputs.shape[:-1], dtype=bool)
    for goal in (each for each in goals if each.has_limits):
        is_met &= (goal.low <= outputs[..., goal.column]) & (outputs[..., goal.column] <= goal.high)
    return is_met


def refuse_passing(goals: Sequence[Goal], limits: Floats | None, whose: str) -> None:
    for goal in goals:
        if limits is not None and goal.passes(limits):
            low, high = limits[:, goal.column]
            raise InputError(
                f"the goal of {goal.limits_text} contradicts {whose} limits for it, {low:g} to "
                f"{high:g}. Change the goal, or set other limits with limits= (--limits)."
            )


def _goal(name: str, column: int, entry: Any) -> Goal:
    goal, what = Goal(name, column), f"the goal for {name!r}"
    parts = checks.at_most(10, what, entry) if checks.is_list(entry) else (entry,)
    for part in [parts] if _are_limits(parts) else parts:
        if isinstance(part, list | tuple) and _are_limits(part):
            low, high = (
                free if end is None or end == free else read_number(what, end)
                for end, free in zip(part, (-math.inf, math.inf), strict=True)
            )
            goal = replace(goal, low=max(goal.low, low), high=min(goal.high, high))
            continue
        if isinstance(part, str) and part.lower() in _DIRECTIONS:
            aimed = replace(goal, direction=_DIRECTIONS[part.lower()], target=None)
        elif isinstance(part, numbers.Real) and not isinstance(part, bool):
            aimed = replace(goal, direction=0, target=read_number(what, part))
        else:
            raise InputError(
                f"{what} must be 'max', 'min', a target or (low, high), not {checks.shown(part)}."
            )
        if goal.has_aim and aimed != goal:
            raise InputError(f"the goals for {name!r} contradict each other: {list(parts)}.")
        goal = aimed
    if goal.low > goal.high:
        raise InputError(
            f"{what} contradicts itself: at least {goal.low:g}, but at most {goal.high:g}."
        )
    if goal.target is not None and not goal.low <= goal.target <= goal.high:
        raise InputError(f"the target of {goal.target:g} contradicts {goal.limits_text}.")
    if not (goal.has_aim or goal.has_limits):
        raise InputError(f"{what} asks for nothing. Give it a low or a high end, or leave it out.")
    return Goal(name, column, target=goal.low) if goal.low == goal.high else goal


def _are_limits(parts: Any) -> bool:
    return len(parts) == 2 and all(end is None or isinstance(end, numbers.Real) for end in parts)


_FAR = 1e3  # in deviations: as good as infinite, with a finite logarithm
_POINTS = 128  # of the integral over several outputs, which they get right to about 0.001
_JITTER = 1e-8  # outputs that add up to a total have a singular correlation


class Chance:
    """The probability that a run meets all limits: calibrated tails, in a Gaussian copula."""

    def __init__(self, trained: Trained, goals: Sequence[Goal]) -> None:
        self._trained, self._columns = trained, [goal.column for goal in goals]
        self._ends = _transformed_ends(trained, goals)
        count = _POINTS if len(goals) > 1 else 1
        self._uniform = sobol_points(count, len(goals), np.random.default_rng(0)).clip(1e-9)

    def log_probability(self, x: Floats) -> Floats:
        calibration, own = self._trained.calibration.get(), self._columns
        covariance = covariance_among(self._trained, x, own)
        sizes = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        # Not the region's centre, which stops at a limit: far past one, a run is sure to be on it.
        predictor = self._trained.predictor
        centre = predictor.outputs.to_transformed(predictor.centre(x))
        multiples = (self._ends[:, None] - centre[:, own]) / sizes
        multiples = multiples.clip(-_FAR, _FAR) * calibration.coverage.widening[own]
        low, high = np.stack(
            [_as_normal(calibration, j, multiples[..., k]) for k, j in enumerate(own)], axis=2
        )
        correlation = covariance / sizes[:, :, None] / sizes[:, None]
        return log_box(low, high, correlation, self._uniform)


def log_box(low: Floats, high: Floats, correlation: Floats, uniform: Floats) -> Floats:
    """Each row's log probability that standard normal values lie in its box (Genz, 1992)."""
    root = np.linalg.cholesky(correlation + _JITTER * np.eye(low.shape[1]))
    drawn = np.zeros((len(low), *uniform.shape))
    total = np.zeros(drawn.shape[:2])
    for k in range(low.shape[1]):
        shift = (drawn @ root[:, k, :, None])[..., 0]
        a, b = ((end[:, [k]] - shift) / root[:, [k], k] for end in (low, high))
        mass, sign = log_between(a, b), np.where(a + b > 0, -1, 1)
        below = log_ndtr(np.minimum(sign * a, sign * b))
        share = np.logaddexp(below, mass + np.log(uniform[:, k]))
        drawn[..., k] = sign * ndtri_exp(np.minimum(share, -1e-16))
        total += mass
    return np.asarray(np.logaddexp.reduce(total, axis=1) - math.log(len(uniform)))


def log_between(low: Floats, high: Floats) -> Floats:
    """log P(low < z < high) for standard normal z, from the lower tail, which keeps its digits."""
    low, high = low.clip(-_FAR, _FAR), high.clip(-_FAR, _FAR)
    near, far = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
    return np.asarray(near + np.log(-np.expm1(np.minimum(far - near, -1e-300))))


def _as_normal(calibration: Calibration, output: int, multiples: Floats) -> Floats:
    """The inverse of `Calibration.multiples`, as normal scores."""
    levels, table, size = calibration.levels, calibration.marginal[:, output], abs(multiples)
    inside = np.log1p(-np.interp(size, [0, *table], [0, *levels]))
    beyond = np.where(size > table[-1], math.log1p(-levels[-1]) * size / table[-1], inside)
    return np.asarray(-np.sign(multiples) * ndtri_exp(beyond - math.log(2)))


def _transformed_ends(trained: Trained, goals: Sequence[Goal]) -> Floats:
    """The goals' transformed lows and highs. One that an output cannot pass is infinite."""
    outputs, columns = trained.predictor.outputs, [goal.column for goal in goals]
    ends = np.ones((2, len(trained.outputs.names)))
    ends[:, columns] = np.transpose([(goal.low, goal.high) for goal in goals])
    if outputs.limits is not None:
        ends[0, ends[0] <= outputs.limits[0]] = -np.inf
        ends[1, ends[1] >= outputs.limits[1]] = np.inf
    if outputs.transform.kind == "log":
        ends[ends <= 0] = -np.inf
    is_finite = np.isfinite(ends)
    moved = outputs.transform.forward(np.where(is_finite, ends, 1))
    return np.asarray(np.where(is_finite, moved, ends)[:, columns])


_MOST_DIRECTIONS = 24
_ALIKE = 1e-3  # in regret: closer points are one point of the front


def front_weights(aims: int, count: int, generator: np.random.Generator) -> Floats:
    """Spread weights for Chebyshev scalarisations of the aims. The first row is even."""
    shares = np.vstack(
        [np.full(aims, 1 / aims), np.eye(aims), generator.dirichlet([1] * aims, 999)]
    )
    chosen = _farthest(shares, [0], min(count, _MOST_DIRECTIONS))
    return np.asarray(1 / np.maximum(shares[chosen], _ALIKE) / aims).clip(max=1 / _ALIKE)


def spread_on_front(regrets: Floats, is_leader: Bools, count: int) -> Indices:
    """The rows, in order, of up to `count` Pareto-optimal points: leaders, then those between.

    Row 0 must be the best compromise.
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
    """`chosen`, and then in turn the point that is farthest from all those so far."""
    gaps = np.min([np.linalg.norm(points - points[each], axis=1) for each in chosen], axis=0)
    while len(chosen) < count and gaps.max() > _ALIKE:
        chosen = [*chosen, int(gaps.argmax())]
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return chosen
