"""What one more run is worth: its expected improvement, what it teaches, or the gap it fills."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import erfcx

from mlpselect._arrays import Floats
from mlpselect._optimize.goals import Goal, log_between
from mlpselect._optimize.space import Space
from mlpselect._optimize.surrogate import Surrogate

_SCENARIOS = 128
_MOST_RIVALS = 32
_JITTER, _LEAST_VARIANCE = 1e-8, 1e-12  # of a standardised output
_BEYOND_WORST = 0.1  # of an aim's range: where gains are counted from
_GAINS_IN_MARGIN = (-2.0, 0.0)  # powers of ten, over which the scenarios integrate
# What a gain past an output's limit counts for. It decides only once no other gain is left, as when
# many results sit on the limit, and then leads to runs that are well onto it.
_PAST_A_LIMIT = 1e-3
_PASSES = 4
_FINEST = 0.02  # of a range: closer values of an amount count as the same


class Outlook:
    """One output at the points z, given its values in each scenario at the rivals."""

    def __init__(self, scenarios: _Scenarios, z: Floats) -> None:
        self.scenarios, self.z = scenarios, z
        self.means = _by_scenario(np.array([each.mean(z) for each in scenarios.draws]))
        self.variances = np.array([each.variance(z) for each in scenarios.draws])
        self._links = np.empty((len(self.variances), 0, len(z)))
        if len(scenarios.rivals):
            links = scenarios.whitening @ scenarios.covariances(scenarios.rivals, z)
            self._condition(links, scenarios.normals)

    @property
    def deviations(self) -> Floats:
        return _by_scenario(np.sqrt(np.maximum(self.variances, _LEAST_VARIANCE)))

    def take(self, rows: list[int], normals: Floats) -> None:
        """Makes those points rivals, by one more block of the rivals' Cholesky factorisation."""
        known, own, unit = self.scenarios, self._links[:, :, rows].swapaxes(1, 2), np.eye(len(rows))
        rest = known.covariances(self.z[rows], self.z) - own @ self._links
        block = rest[:, :, rows]
        inverse = np.linalg.inv(
            np.linalg.cholesky(block + unit * (known.jitter - block.clip(max=0)))
        )
        padded = np.pad(known.whitening, [(0, 0), (0, 0), (0, len(rows))])
        known.whitening = np.hstack(
            [padded, np.dstack([-inverse @ own @ known.whitening, inverse])]
        )
        known.rivals = np.vstack([known.rivals, self.z[rows]])
        known.normals = np.hstack([known.normals, normals])
        self._condition(inverse @ rest, normals)

    def _condition(self, links: Floats, normals: Floats) -> None:
        """`links` are the points' covariances with those independent normal numbers."""
        by_draw = normals.reshape(len(links), -1, normals.shape[1])
        self.means = self.means + (by_draw @ links).reshape(self.means.shape)
        self.variances = self.variances - np.einsum("drk,drk->dk", links, links)
        self._links = np.hstack([self._links, links])


class _Scenarios:
    """Draws of one output at the rivals, held as the normal numbers that their whitening gives."""

    def __init__(self, surrogate: Surrogate, width: int) -> None:
        self.draws, self.rivals = surrogate.draws, np.empty((0, width))
        self.normals = np.empty((_SCENARIOS, 0))
        self.whitening = np.empty((len(self.draws), 0, 0))
        self.jitter = _JITTER * (1 + surrogate.member.hyperparameters()[1][0, 0] ** 2)

    def covariances(self, a: Floats, b: Floats) -> Floats:
        return np.array([each.covariance(a, b) for each in self.draws])


class Improvement:
    """Noisy expected improvement (Letham and others, 2019). The goals are in warped units.

    Each scenario draws the true outputs at the rivals: the runs that may be best, pending ones
    included. A new run is worth what it is expected to add to the scenario's best rival that meets
    the limits. With several aims, each scenario looks along its own direction of the trade-off
    front. With limits alone, the aim is the margin by which they are all met.
    """

    def __init__(
        self,
        goals: Sequence[Goal],
        surrogates: Sequence[Surrogate],
        done: Floats,
        pending: Floats,
        generator: np.random.Generator,
    ) -> None:
        self._goals, self._generator = goals, generator
        self._scenarios = [_Scenarios(each, done.shape[1]) for each in surrogates]
        self._aims = [k for k, goal in enumerate(goals) if goal.has_aim]
        outlooks = self.at(done)
        gains = [_gain(goals[k], outlooks[k].means.mean(axis=0)) for k in self._aims]
        reach = np.array([max(np.ptp(each), 1) for each in gains])
        self._origin = np.array([each.min() for each in gains]) - _BEYOND_WORST * reach
        ways = abs(generator.standard_normal((len(gains), _SCENARIOS, 1)))
        self._ways = reach[:, None, None] * ways / np.linalg.norm(ways, axis=0)
        self._steps = generator.permutation(np.logspace(*_GAINS_IN_MARGIN, _SCENARIOS))[:, None]
        self._best = np.full((_SCENARIOS, 1), -np.inf)
        drawn = [each.means + each.deviations * self._normal(len(done)) for each in outlooks]
        places = np.argsort(np.argsort(-self._standing(drawn), axis=1), axis=1)
        self.leaders = np.argsort(-(1 / (1 + places) ** 2).sum(axis=0))[:_MOST_RIVALS]
        rivals = np.vstack([done[self.leaders], pending])
        self.take(self.at(rivals), list(range(len(rivals))))

    def at(self, z: Floats) -> list[Outlook]:
        return [Outlook(each, z) for each in self._scenarios]

    def take(self, outlooks: Sequence[Outlook], rows: list[int]) -> None:
        """Counts those points as runs that will have been made. Other outlooks go out of date."""
        for each in outlooks:
            each.take(rows, self._normal(len(rows)))
        standing = self._standing([each.means[:, rows] for each in outlooks])
        self._best = np.maximum(self._best, standing.max(axis=1, keepdims=True))

    def log_worth(self, outlooks: Sequence[Outlook]) -> Floats:
        """The logarithm of each point's expected improvement."""
        total = np.zeros(outlooks[0].means.shape) + (0 if self._aims else np.log(self._steps))
        for k, (goal, each) in enumerate(zip(self._goals, outlooks, strict=True)):
            mean, size = each.means, each.deviations
            if goal.has_limits:
                room = 0 if self._aims else (self._best + self._steps) * _unit_of_margin(goal)
                low, high = goal.low + room - mean, goal.high - room - mean
                total += log_between(low / size, high / size)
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

    def _normal(self, count: int) -> Floats:
        """Scenarios x count normal numbers, in antithetic pairs that share hyperparameters."""
        half = self._generator.standard_normal((_SCENARIOS // 2, 1, count))
        return np.hstack([half, -half]).reshape(_SCENARIOS, count)


def log_expected_excess(z: Floats) -> Floats:
    """log E[max(z + e, 0)] for standard normal e, with all its digits far into the tail."""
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


def fill_space(space: Space, pool: Floats, made: Floats, count: int) -> list[int]:
    """The pool's rows that form a maximum projection design (Joseph, Gul and Ba, 2015).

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
    """The rows that in turn take the most off the posterior variance over the pool (Cohn, 1996).

    `chances` are those of the pool's runs giving a result.
    """
    z, covariances = np.vstack([pool, pending]), []
    for each in surrogates:
        offsets = np.array([draw.mean(z) for draw in each.draws])
        offsets -= offsets.mean(axis=0)
        total = sum((draw.covariance(z, z) for draw in each.draws), offsets.T @ offsets)
        covariances.append(total / len(offsets))
    noises = [each.member.covariance[0, 0] + _JITTER for each in surrogates]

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
