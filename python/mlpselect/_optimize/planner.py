"""Chooses a batch one run at a time, each in the light of those before it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._fitted.prediction import unused_name
from mlpselect._optimize.acquisition import Improvement, fill_space, most_informative
from mlpselect._optimize.campaign import Campaign
from mlpselect._optimize.evolution import Tried, evolve, nearby
from mlpselect._optimize.goals import Goal, meets
from mlpselect._optimize.progress import best_rows, expected_gains, gain_findings
from mlpselect._optimize.space import Space, distinct, log_bend
from mlpselect._optimize.surrogate import Coordinates, Surrogate, fit_surrogate, likeliest_transform

# A model needs a result for each input and one more, though never more than the second figure:
# by then it knows which results are good, if not yet why.
_RESULTS_NEEDED = (4, 10)
_FEWEST_VALUES = 3  # of one output
_POOL, _POOL_OF_A_DESIGN = 512, 4096
_MOST_SEARCHES = 10  # for a batch: in a larger one, each search gives several runs
_POPULATION, _GENERATIONS, _MOST_GENERATIONS = 32, 8, 30
# As a share of a range, in some input: from the batch's other runs, and from one that failed.
_APART = 0.02
_SAME = 1e-6
_SLIGHTLY = 0.05  # of a range: how far a recorded setting may be from the one that was planned
_DECADES = 1e3  # a range such as 1 to 100 is seldom meant in factors, but one this wide is
_CLEAR_EVIDENCE = 1.0  # in log density: a Bayes factor below 3 is hardly worth a mention
_NEW, _CLOSE, _REPEAT, _BARRED = range(4)
_QUANTILE = 1.96
# A first design has two runs for each input and two more, which is a run more than a slope and a
# curvature for each would take. With 8, a few can fail and still leave enough for a model.
_LEAST_DESIGN = 8
_LEVELS = 20  # of a range in a first design, at least: rounding moves a run by 2.5% of it at most
_SCENARIOS_OF_A_DRAW = 128  # with 8 draws, a chance is right to about 0.015


class Planner:
    def __init__(
        self,
        campaign: Campaign,
        goals: Sequence[Goal],
        space: Space,
        limits: Floats | None,
        seed: int,
        threads: int,
    ) -> None:
        self._campaign, self._seed, self._threads = campaign, seed, threads
        self._generator = np.random.default_rng(seed)
        no_limits = np.tile([[-math.inf], [math.inf]], len(campaign.outputs))
        self._limits = no_limits if limits is None else limits
        is_measured, n_inputs = ~np.isnan(campaign.results), Coordinates(space).n_inputs
        has_enough = len(campaign.done) >= np.clip(n_inputs + 1, *_RESULTS_NEEDED)
        measured = {
            j: (campaign.done[own], y[own])
            for j, (y, own) in enumerate(zip(campaign.results.T, is_measured.T, strict=True))
            if has_enough and own.sum() >= _FEWEST_VALUES and np.ptp(y[own]) > 0
        }
        wanted = [measured[goal.column] for goal in goals if goal.column in measured]
        self.space = self._on_likeliest_scales(space, wanted or list(measured.values()))
        self._z = Coordinates(self.space)
        fit = partial(fit_surrogate, n_inputs=self._z.n_inputs, seed=seed, threads=threads)
        directions = {goal.column: goal.direction for goal in goals}
        self._surrogates = {
            j: fit(self._z(runs), y, direction=directions.get(j, 0))
            for j, (runs, y) in measured.items()
        }
        self._done, self._pending, self._failed = map(
            self._with_planned, (campaign.done, campaign.pending, campaign.failed)
        )
        self._goals = [goal for goal in goals if goal.column in self._surrogates]
        self._fills = not (self._goals if goals else self._surrogates)
        self.findings = [Finding("space_filling")] * self._fills
        if not self._fills and (idle := [g.name for g in goals if g not in self._goals]):
            self.findings.append(Finding("goal_unused", names=idle))
        # Whether a run gives a result is one more output, which must be above a half.
        self._success = None
        if len(campaign.failed) and not self._fills:
            outcomes = np.repeat([1.0, 0.0], [len(campaign.done), len(campaign.failed)])
            runs = np.vstack([campaign.done, campaign.failed])
            self._success = fit(self._z(runs), outcomes, may_warp=False)

    @property
    def usual_count(self) -> int:
        """One run, or those that a first design still lacks."""
        made = len(self._campaign.done) + len(self._campaign.pending)
        return max(self._fills * max(2 * self._z.n_inputs + 2, _LEAST_DESIGN) - made, 1)

    def anywhere(self, count: int) -> Floats:
        """Up to `count` runs from the whole space."""
        space, generator = self.space, self._generator
        if not self._goals:
            pool = space.sample(_POOL_OF_A_DESIGN if self._fills else 2 * _POOL, generator)
            if self._fills:
                pool = space.coarse(pool, max(_LEVELS, 2 * (count + len(space.inputs.rows))))
            return pool[self.among(pool, count)]
        worth, done = self._improvement(), self._campaign.done
        leaders = done[np.resize(worth.leaders, _POOL // 2)]
        around, found = space.repair(nearby(space, leaders, generator))
        pool, runs = distinct(np.vstack([space.sample(_POOL, generator), around[found]])), done[:0]
        starts, generations = pool, min(_GENERATIONS + space.n_free, _MOST_GENERATIONS)

        def measure(settings: Floats) -> Floats:
            loss = -worth.log_worth(worth.at(self._z(settings)))
            return np.column_stack([self._staleness(settings, runs), loss])

        for share in np.array_split(range(count), min(count, _MOST_SEARCHES)):
            tried = Tried(starts, measure(starts))
            tried = evolve(
                space, measure, [np.transpose], tried, generator, _POPULATION, generations
            )
            best = distinct(tried.settings[tried.ranked(np.transpose)])
            runs = np.vstack([runs, best[self._best_of(worth, best, runs, len(share))]])
            starts = np.vstack([pool, best[: _POOL // 2 : 4]])
        if not len(runs):
            raise _nothing_left()
        return runs

    def among(self, pool: Floats, count: int) -> Indices:
        """The rows of up to `count` runs of the pool."""
        staleness = self._staleness(pool, pool[:0])
        firsts = np.sort(np.unique(pool, axis=0, return_index=True)[1])
        if not len(rows := firsts[staleness[firsts] < _BARRED]):
            raise _nothing_left()
        if (is_new := staleness[rows] < _REPEAT).sum() >= count:
            rows = rows[is_new]
        count, campaign = min(count, len(rows)), self._campaign
        if self._goals:
            worth = self._improvement()
            blocks = np.array_split(self._z(pool[rows]), 1 + len(rows) // _POOL_OF_A_DESIGN)
            losses = np.concatenate([-worth.log_worth(worth.at(z)) for z in blocks])
            rows = rows[np.lexsort([losses, staleness[rows]])]
            return rows[self._best_of(worth, pool[rows], pool[:0], count)]
        most = _POOL_OF_A_DESIGN if self._fills else 2 * _POOL
        rows = self._generator.permutation(rows)[:most]
        if self._fills:
            made = np.vstack([campaign.done, campaign.pending, campaign.failed])
            return rows[fill_space(self.space, pool[rows], made, count)]
        z, surrogates = self._z(pool[rows]), list(self._surrogates.values())
        chances = np.ones(len(z))
        if self._success is not None:
            mean, size = _centre_and_deviation(self._success, z)
            chances = ndtr((mean - self._success.standardised(0.5)) / size)
        return rows[most_informative(surrogates, z, self._z(campaign.pending), count, chances)]

    def predictions(self, runs: Floats) -> pd.DataFrame:
        columns: dict[str, Floats] = {}
        for j, name in enumerate(names := self._campaign.outputs):
            ends = np.full((3, len(runs)), np.nan)
            if each := self._surrogates.get(j):
                mean, size = _centre_and_deviation(each, self._z(runs))
                ends = each.in_units(mean + _QUANTILE * np.outer([0, -1, 1], size))
                ends = ends.clip(*self._limits[:, j])
            columns[name] = ends[0]
            for ending, values in ("_lower", ends[1]), ("_upper", ends[2]):
                columns[unused_name(name + ending, {*names, *columns})] = values
        return pd.DataFrame(columns)

    def prospects(self, runs: Floats) -> tuple[dict[str, float], list[Finding]]:
        """The gain in each aim that the runs are expected to bring, with its notice.

        With no aim, or no run within the limits, the notice has the chance of getting one.
        """
        campaign, goals = self._campaign, self._goals
        if not goals:
            return {}, []
        if not (best := best_rows(campaign.results, goals)):
            chance = meets(goals, self._scenarios(runs, with_noise=True)).any(axis=1).mean()
            return {}, [Finding("expected_gain.chance", chance=round(chance * 20) / 20)]
        rivals = campaign.done[[*best.values(), *self._improvement().leaders]]
        drawn = self._scenarios(np.vstack([rivals, campaign.pending, runs]), with_noise=False)
        gains = expected_gains(goals, drawn, {name: k for k, name in enumerate(best)}, len(runs))
        return gains, gain_findings(gains)

    def _scenarios(self, settings: Floats, *, with_noise: bool) -> Floats:
        """Joint draws of the outputs that have goals, as scenarios x settings x outputs."""
        z, columns = self._z(settings), {}
        for j in (goal.column for goal in self._goals):
            each, blocks = self._surrogates[j], []
            for draw in each.draws:
                sizes, axes = np.linalg.eigh(draw.covariance(z, z))
                sizes = np.sqrt(sizes.clip(min=0) + with_noise * each.member.covariance[0, 0])
                normals = self._generator.standard_normal((_SCENARIOS_OF_A_DRAW, len(z)))
                blocks.append(draw.mean(z) + normals * sizes @ axes.T)
            columns[j] = each.in_units(np.vstack(blocks)).clip(*self._limits[:, j])
        drawn = np.zeros((min(map(len, columns.values())), len(z), max(columns) + 1))
        for j, own in columns.items():
            drawn[..., j] = self._generator.permutation(own)[: len(drawn)]
        return drawn

    def _on_likeliest_scales(
        self, space: Space, measured: Sequence[tuple[Floats, Floats]]
    ) -> Space:
        """The space with a log scale for inputs that span decades, unless results favour none."""
        bends = space.bends.copy()
        for j in np.flatnonzero(space.is_given & (space.high >= _DECADES * space.low)):
            values = np.r_[space.low[j], space.high[j], space.inputs.rows[:, j]]
            if space.low[j] > 0 and j not in space.values and values.min() >= 0:
                bends[j] = log_bend(values)

        def loss(bends: Floats) -> float:
            z = Coordinates(replace(space, bends=bends))
            fits = (
                likeliest_transform(z(runs), y, z.n_inputs, self._seed, self._threads)
                for runs, y in measured
            )
            return sum(each for _, each in fits)

        least = loss(bends) if bends.any() else 0
        for j in np.flatnonzero(bends):
            linear = bends * (np.arange(len(bends)) != j)
            if (own := loss(linear)) < least - _CLEAR_EVIDENCE:
                bends, least = linear, own
        return replace(space, bends=bends)

    def _with_planned(self, runs: Floats) -> Floats:
        """The runs as recorded, and the candidates or steps that they are slightly off from."""
        from scipy.spatial import KDTree

        space, offered = self.space, self._campaign.candidates
        if offered is None:
            planned, reach = space.snap(runs), np.full(len(runs), _SLIGHTLY)
        else:
            tree = KDTree(space.shares(offered := distinct(offered)))
            planned = offered[tree.query(space.shares(runs), p=np.inf)[1]]
            # Among crowded candidates, a run must also be much nearer than any other of them is.
            others = tree.query(space.shares(planned), [2], p=np.inf)[0][:, 0]
            reach = np.minimum(others / 2, _SLIGHTLY)
        off = abs(space.shares(planned) - space.shares(runs)).max(axis=1)
        if 2 * (off < reach).sum() < len(runs):  # most were not planned so: nearness may be chance
            reach = np.minimum(reach, _APART)
        return np.vstack([runs, planned[off < reach]])

    def _best_of(self, worth: Improvement, ranked: Floats, batch: Floats, count: int) -> list[int]:
        """The rows of up to `count` more runs for the batch, each the best after those before."""
        pool = ranked[: 4 * _POOL if count > 1 else 1]
        outlooks, staleness = worth.at(self._z(pool)), self._staleness(pool, batch)
        chosen: list[int] = []
        while len(chosen) < count and staleness.min() < _BARRED:
            chosen.append(int(np.lexsort([-worth.log_worth(outlooks), staleness])[0]))
            worth.take(outlooks, chosen[-1:])
            staleness = np.maximum(staleness, _nearness(self.space.gaps(pool, pool[chosen[-1:]])))
        return chosen

    def _improvement(self) -> Improvement:
        goals = [_within(goal, *self._limits[:, goal.column]) for goal in self._goals]
        campaign = self._campaign
        surrogates = [self._surrogates[goal.column] for goal in goals]
        if self._success is not None:
            goals.append(Goal("success", -1, low=0.5))
            surrogates.append(self._success)
        warped = [_warped(goal, each) for goal, each in zip(goals, surrogates, strict=True)]
        unknown = self._z(np.vstack([campaign.pending, campaign.failed]))
        return Improvement(warped, surrogates, self._z(campaign.done), unknown, self._generator)

    def _staleness(self, settings: Floats, batch: Floats) -> Indices:
        """For each setting, the worst that applies of _NEW, _CLOSE, _REPEAT and _BARRED."""
        gaps = self.space.gaps(settings, np.vstack([self._pending, self._failed, batch]))
        is_repeat = self.space.gaps(settings, self._done) <= _SAME
        return np.asarray(np.maximum(_nearness(gaps), _REPEAT * is_repeat))


def _nearness(gaps: Floats) -> Indices:
    """The staleness of settings with these gaps to a run that is pending or has failed."""
    return np.select([gaps <= _SAME, gaps < _APART], [_BARRED, _CLOSE], _NEW)


def _within(goal: Goal, floor: float, ceiling: float) -> Goal:
    """The goal for a surrogate, whose values past the output's limits stand for results on them."""
    if goal.target in (floor, ceiling):
        goal = replace(goal, target=None, direction=1 if goal.target == ceiling else -1)
    bound = ceiling if goal.direction > 0 else floor
    eased = replace(
        goal,
        low=goal.low if goal.low > floor else -math.inf,
        high=goal.high if goal.high < ceiling else math.inf,
        bound=bound if goal.direction and math.isfinite(bound) else None,
    )
    return eased if eased.has_aim or eased.has_limits else goal


def _warped(goal: Goal, surrogate: Surrogate) -> Goal:
    moved = surrogate.standardised
    target, bound = (None if each is None else moved(each) for each in (goal.target, goal.bound))
    return replace(goal, target=target, bound=bound, low=moved(goal.low), high=moved(goal.high))


def _centre_and_deviation(surrogate: Surrogate, z: Floats) -> tuple[Floats, Floats]:
    """The mean and the deviation of a new warped result at each point."""
    forecast = surrogate.member.forecast(z)
    return forecast.mean[:, 0], np.sqrt(forecast.covariance()[:, 0, 0])


def _nothing_left() -> InputError:
    return InputError(
        "no run is left to suggest: every one that is allowed is pending or has failed. Widen the "
        "space, or add candidates."
    )
