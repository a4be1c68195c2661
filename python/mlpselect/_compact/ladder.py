"""Fits ever larger networks to exact values, until one is close enough on values kept aside."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise, takewhile

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._compact.questions import KINDS
from mlpselect._core.loader import native
from mlpselect._core.problem import Problem, Rows, count_weights
from mlpselect._predictors.compact import bare_network
from mlpselect._predictors.network import NetworkMember
from mlpselect._table.inputs import InputMap

ROWS_PER_WEIGHT = 6  # values without noise fix a weight with few
_FEWEST_ROWS = 2_000  # they cost a small network little
# Each has about half as many weights again as the last. Two layers need fewer than one, if large.
_ONE_LAYER = (1, 2, 3, 4, 6)
_FIRST_OF_TWO, _GROWTH = 6, 1.25
_STEPS_AT_ONCE, _MOST_ROUNDS = 15, 8
_DECAY = 0.01


@dataclass(frozen=True, eq=False)
class Lesson:
    """The first `kept_aside` rows were drawn apart from the others, and only judge."""

    inputs: InputMap
    z: Floats
    targets: Floats
    variances: Floats  # by which each target's squared error is judged
    stretch: Floats  # by which each counts in the total
    kept_aside: int

    @cached_property
    def weights(self) -> Floats:
        """Half for each of the two ways to judge. They are near 1."""
        typical, total = self.variances.mean(axis=0), (self.stretch * self.variances).mean(axis=0)
        return np.asarray((1 / self.variances + self.stretch / total) * typical / 2)

    def misfit(self, network: NetworkMember) -> Floats:
        """For each output, the squared errors over the variances, on the worst kind of row.

        A density loses that ratio row by row, and an RMSE in total. The larger counts.
        """
        rows, by_kind = slice(self.kept_aside), (-1, KINDS, self.targets.shape[1])
        gaps = network.outputs(self.z[rows]) - self.targets[rows]
        squares, variances, stretch = (
            each.reshape(by_kind) for each in (gaps**2, self.variances[rows], self.stretch[rows])
        )
        in_total = (squares * stretch).sum(axis=0) / (variances * stretch).sum(axis=0)
        return np.asarray(np.maximum((squares / variances).mean(axis=0), in_total).max(axis=0))

    def problem(self, hidden: tuple[int, ...]) -> Problem:
        outputs = self.targets.shape[1]
        # A row tells of every output, and costs as much. The outputs share much of what it tells.
        needed = ROWS_PER_WEIGHT * count_weights(self.inputs.width, hidden, outputs) / outputs**0.5
        rows = slice(self.kept_aside, self.kept_aside + max(round(needed), _FEWEST_ROWS))
        given = Rows(self.z[rows], self.targets[rows], self.weights[rows].mean(axis=1))
        typical = np.diag(self.variances.mean(axis=0))
        return Problem(given, hidden, decay=_DECAY, noise_covariance=typical)


def sizes(inputs: int, outputs: int, most_weights: int) -> list[tuple[int, ...]]:
    """From the linear model up to the largest network that is allowed."""

    def is_allowed(hidden: tuple[int, ...]) -> bool:
        return count_weights(inputs, hidden, outputs) <= most_weights

    if not inputs:
        return [()]
    two_layers = ((width, math.ceil(2 * width / 3)) for width in count(_FIRST_OF_TWO))
    deep: list[tuple[int, ...]] = []
    for hidden in reversed(list(takewhile(is_allowed, two_layers))):
        if not deep or hidden[0] * _GROWTH <= deep[0][0]:
            deep.insert(0, hidden)
    return [*filter(is_allowed, [(), *((width,) for width in _ONE_LAYER)]), *deep]


def smallest_within(
    lesson: Lesson, allowed: float, ladder: list[tuple[int, ...]], rng: np.random.Generator
) -> NetworkMember:
    """Or the closest, if none has a misfit as low as `allowed`."""
    fits: list[NetworkMember] = []
    for hidden in ladder:
        start = _grown(lesson, fits[-1] if fits else None, hidden, rng)
        fits.append(_fitted(lesson, start, allowed, is_last=hidden == ladder[-1]))
        if lesson.misfit(fits[-1]).max() <= allowed:
            break
    return min(fits, key=lambda network: lesson.misfit(network).max())


def _fitted(lesson: Lesson, network: NetworkMember, allowed: float, is_last: bool) -> NetworkMember:
    problem, misfit = lesson.problem(network.hidden), math.inf
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        theta = native().minimise(problem, network.theta, _STEPS_AT_ONCE)["theta"]
        trial = bare_network(lesson.inputs, network.hidden, theta, len(network.covariance))
        before, misfit = misfit, lesson.misfit(trial).max()
        if misfit >= before:
            break
        network, pace = trial, misfit / before
        # Progress slows, so at half the remaining rounds a size has had its chance.
        is_hopeless = misfit * pace ** (rounds_left / 2) > allowed
        if misfit <= allowed or (pace > 0.98 if is_last else is_hopeless):
            break
    return network


def _grown(
    lesson: Lesson, smaller: NetworkMember | None, hidden: tuple[int, ...], rng: np.random.Generator
) -> NetworkMember:
    """Random, but with the function of a smaller network of the same depth if there is one."""
    outputs, blocks = lesson.targets.shape[1], []
    for fan_in, units in pairwise([lesson.inputs.width, *hidden, outputs]):
        weights = rng.standard_normal((units, fan_in)) / math.sqrt(max(2 * fan_in, 1))
        blocks.append(np.column_stack([weights, rng.normal(0, 0.5, units)]))
    blocks[-1][:, :-1] *= 0.1
    blocks[-1][:, -1] = lesson.targets.mean(axis=0)
    if smaller and len(smaller.hidden) == len(hidden):
        for block, (weights, biases) in zip(blocks, smaller.layers, strict=True):
            fan_in, units = weights.shape
            block[:units] *= 0.01
            block[:units, :fan_in], block[:units, -1] = weights.T, biases
    theta = np.concatenate([block.ravel() for block in blocks])
    return bare_network(lesson.inputs, hidden, theta, outputs)
