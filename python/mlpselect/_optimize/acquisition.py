"""What one more run is worth, with goals or without."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import erfcx

from mlpselect._arrays import Floats
from mlpselect._optimize.goals import Goal, log_between
from mlpselect._optimize.space import Space
from mlpselect._optimize.surrogate import Surrogate

# What one more run is worth: noisy expected improvement (Letham and others, 2019), in logs.
#
# Each scenario draws the true outputs at the runs that may be best, pending ones included. A new
# run is worth what it is expected to add to the scenario's best run that meets the limits. With
# several aims, each scenario looks along its own direction of the trade-off front. With limits
# alone, the aim is the margin by which they are all met.


_SCENARIOS = 128
_MOST_RIVALS = 32
_JITTER, _LEAST_VARIANCE = 1e-8, 1e-12  # of a standardised output
_BEYOND_WORST = 0.1  # of an aim's range: where gains are counted from
_GAINS_IN_MARGIN = (-2.0, 0.0)  # powers of ten, over which the scenarios integrate
# What a gain past an output's limit counts for. It decides only once no other gain is left, as when
# many results sit on the limit, and then leads to runs that are well onto it.
_PAST_A_LIMIT = 1e-3
_CELLS_AT_ONCE = 500_000


class Improvement:
    """The goals are in warped units, and each has its own surrogate."""

    def __init__(
        self,
        goals: Sequence[Goal],
        surrogates: Sequence[Surrogate],
        done: Floats,
        generator: np.random.Generator,
    ) -> None:
        self._goals, self._surrogates, self._generator = goals, surrogates, generator
        self._aims = [k for k, goal in enumerate(goals) if goal.has_aim]
        means = [each.means(done) for each in surrogates]
        gains = [_gain(goals[k], means[k].mean(axis=0)) for k in self._aims]
        reach = np.array([max(np.ptp(each), 1) for each in gains])
        self._origin = np.array([each.min() for each in gains]) - _BEYOND_WORST * reach
        ways = abs(generator.standard_normal((len(gains), _SCENARIOS, 1)))
        self._ways = reach[:, None, None] * ways / np.linalg.norm(ways, axis=0)
        self._steps = (
            10 ** generator.permutation(np.linspace(*_GAINS_IN_MARGIN, _SCENARIOS))[:, None]
        )

        if len(done) > _MOST_RIVALS:
            drawn = [
                _by_scenario(mean) + _by_scenario(each.variances(done)) ** 0.5 * self._normal(done)
                for mean, each in zip(means, surrogates, strict=True)
            ]
            places = np.argsort(np.argsort(-self._standing(drawn), axis=1), axis=1)
            done = done[np.argsort(-(1 / (1 + places) ** 2).sum(axis=0))[:_MOST_RIVALS]]
        self._rivals, self._normals = done[:0], [np.empty((_SCENARIOS, 0))] * len(goals)
        self.add(done)

    def add(self, z: Floats) -> None:
        """Runs that will have been made."""
        self._rivals = np.vstack([self._rivals, z])
        self._normals = [np.hstack([each, self._normal(z)]) for each in self._normals]
        self._whitening, values = [], []
        for each, normal in zip(self._surrogates, self._normals, strict=True):
            covariances = each.covariances(self._rivals, self._rivals)
            prior = 1 + np.exp(2 * each.logs[:, -2, None, None])
            root: Any = np.linalg.cholesky(
                covariances + _JITTER * prior * np.eye(len(self._rivals))
            )
            self._whitening.append(np.linalg.inv(root))
            values.append(
                _by_scenario(each.means(self._rivals)) + _mixed(normal, root.swapaxes(1, 2))
            )
        self._best = self._standing(values).max(axis=1, keepdims=True)

    def __call__(self, z: Floats) -> Floats:
        size = max(_CELLS_AT_ONCE // (_SCENARIOS + 8 * len(self._rivals)), 1)
        return np.concatenate([self._log_worth(z[i : i + size]) for i in range(0, len(z), size)])

    def _log_worth(self, z: Floats) -> Floats:
        total = np.zeros((_SCENARIOS, len(z))) + (0 if self._aims else np.log(self._steps))
        for k, (goal, each) in enumerate(zip(self._goals, self._surrogates, strict=True)):
            links = self._whitening[k] @ each.covariances(self._rivals, z)
            mean = _by_scenario(each.means(z)) + _mixed(self._normals[k], links)
            rest = np.maximum(each.variances(z) - (links**2).sum(axis=1), _LEAST_VARIANCE)
            size = _by_scenario(np.sqrt(rest))
            if goal.has_limits:
                room = 0 if self._aims else (self._best + self._steps) * _unit_of_margin(goal)
                total += log_between(
                    (goal.low + room - mean) / size, (goal.high - room - mean) / size
                )
            if goal.has_aim:
                place = self._aims.index(k)
                bar = self._origin[place] + self._ways[place] * self._best
                total += _log_expected_gain(goal, mean, size, bar)
        peak = total.max(axis=0)
        return np.asarray(peak + np.log(np.exp(total - peak).mean(axis=0)))

    def _standing(self, values: Sequence[Floats]) -> Floats:
        """How good each run is in each scenario. With aims, one that misses a limit has 0."""
        margins = [
            np.minimum(own - goal.low, goal.high - own) / _unit_of_margin(goal)
            for goal, own in zip(self._goals, values, strict=True)
        ]
        if not self._aims:
            return np.asarray(np.min(margins, axis=0))
        gains = np.array([_gain(self._goals[k], values[k]) for k in self._aims])
        along = ((gains - self._origin[:, None, None]) / self._ways).min(axis=0)
        return np.where(np.min(margins, axis=0) >= 0, np.maximum(along, 0), 0)

    def _normal(self, z: Floats) -> Floats:
        """In opposite pairs, which share a draw of the hyperparameters."""
        half = self._generator.standard_normal((_SCENARIOS // 2, 1, len(z)))
        return np.concatenate([half, -half], axis=1).reshape(_SCENARIOS, len(z))


def log_expected_excess(z: Floats) -> Floats:
    """Of a standard normal value over -z: log(density(z) + z probability(z))."""
    low = -np.minimum(abs(z), 1e4)
    ratio = math.sqrt(math.pi / 2) * erfcx(-low / math.sqrt(2))
    below = np.log1p(low * ratio) - z**2 / 2 - math.log(2 * math.pi) / 2
    is_above = z > 0
    below[is_above] = np.log(z[is_above] + np.exp(below[is_above]))
    return np.asarray(below)


def _log_expected_gain(goal: Goal, mean: Floats, size: Floats, bar: Floats) -> Floats:
    if goal.target is None:
        excess = log_expected_excess((goal.direction * mean - bar) / size)
        if goal.bound is not None:
            past = goal.direction * mean - np.maximum(goal.direction * goal.bound, bar)
            share = np.exp(np.minimum(log_expected_excess(past / size) - excess, 0))
            excess += np.log1p(-(1 - _PAST_A_LIMIT) * share)
        return np.asarray(np.log(size) + excess)
    # The gain is a triangle around the target. A box of its height and area stands for it.
    miss, off = np.maximum(-bar, _LEAST_VARIANCE), goal.target - mean
    return np.asarray(np.log(miss) + log_between((off - miss / 2) / size, (off + miss / 2) / size))


def _gain(goal: Goal, values: Floats) -> Floats:
    if goal.target is not None:
        return np.asarray(-abs(values - goal.target))
    most = math.inf if goal.bound is None else goal.direction * goal.bound
    return np.asarray(np.minimum(goal.direction * values, most))


def _unit_of_margin(goal: Goal) -> float:
    return max(min(1.0, (goal.high - goal.low) / 2), _LEAST_VARIANCE)


def _by_scenario(by_draw: Floats) -> Floats:
    return np.repeat(by_draw, _SCENARIOS // len(by_draw), axis=0)


def _mixed(normal: Floats, by_draw: Floats) -> Floats:
    """Each scenario's normal numbers times its draw's matrix."""
    grouped = normal.reshape(len(by_draw), -1, normal.shape[1])
    return np.asarray((grouped @ by_draw).reshape(_SCENARIOS, -1))


_PASSES = 4
_FINEST = 0.02  # of a range: closer values of an amount count as the same


def fill_space(space: Space, pool: Floats, made: Floats, count: int) -> list[int]:
    """A maximum projection design (Joseph, Gul and Ba, 2015), by exchanges.

    Its runs differ in every input, so it stays well spread if only some of them matter.
    """
    steps = np.where(space.whole, 1 / (space.widths + 1), _FINEST).clip(_FINEST)
    for j, values in space.values.items():
        steps[j] = max(1 / len(values), _FINEST)

    pool, made = space.scaled(pool), space.scaled(made)

    def crowding(run: Floats) -> Floats:
        changes = abs(pool - run)
        changes = np.where(space.inputs.is_category, changes > 0, changes / space.spans)
        return np.asarray(np.prod((1 + changes / steps) ** -2, axis=1))

    before = sum((crowding(run) for run in made), np.zeros(len(pool)))
    chosen, terms = np.full(count, -1), np.zeros((count, len(pool)))
    for _ in range(_PASSES):
        for place in range(count):
            terms[place], chosen[place] = 0, -1
            total = before + terms.sum(axis=0)
            total[chosen[chosen >= 0]] = np.inf
            chosen[place] = total.argmin()
            terms[place] = crowding(pool[chosen[place]])
    return list(chosen)


def most_informative(
    surrogates: Sequence[Surrogate], pool: Floats, pending: Floats, count: int, chances: Floats
) -> list[int]:
    """Each run in turn takes the most off the functions' variance over the pool (Cohn, 1996).

    `chances` are those of the pool's runs giving a result.
    """
    z, covariances = np.vstack([pool, pending]), []
    for each in surrogates:
        offsets = each.means(z) - each.means(z).mean(axis=0)
        total = sum((process.covariance(z, z) for process in each.processes), offsets.T @ offsets)
        covariances.append(total / len(offsets))
    noises = [each.noise.mean() + 1e-8 for each in surrogates]

    def observe(run: int) -> None:
        for covariance, noise in zip(covariances, noises, strict=True):
            covariance -= np.outer(
                covariance[run], covariance[run] / (covariance[run, run] + noise)
            )

    for run in range(len(pool), len(z)):
        observe(run)
    chosen: list[int] = []
    own = slice(len(pool))
    for _ in range(count):
        worth = chances * sum(
            chances @ covariance[own, own] ** 2 / (np.diagonal(covariance)[own] + noise)
            for covariance, noise in zip(covariances, noises, strict=True)
        )
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
        observe(chosen[-1])
    return chosen
