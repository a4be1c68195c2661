"""The settings that best meet the goals."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._fitted.prediction import Reading, prediction_frame, unused_name
from mlpselect._fitted.trained import Trained
from mlpselect._optimize.constraints import relation_rules
from mlpselect._optimize.evolution import Judge, Tried, evolve
from mlpselect._optimize.goals import (
    Chance,
    Goal,
    front_weights,
    read_goals,
    refuse_passing,
    spread_on_front,
)
from mlpselect._optimize.inputs import (
    Inputs,
    decode,
    read_seed,
    side_by_side,
    with_findings,
)
from mlpselect._optimize.space import Space, by_column, read_space
from mlpselect._optimize.surrogate import Coordinates, fit_surrogate
from mlpselect._table.labels import is_block

_MOST_SETTINGS, _STARTS, _POPULATION = 1_000, 1024, 40
_MOST_BLOCKS = 24  # each costs a prediction, so a sample stands for more
_GENERATIONS, _PER_INPUT, _MOST_GENERATIONS = 30, 8, 200
_TRUSTED = 0.99  # of the distance's limit, so that a setting stays inside when it is rounded
_MARGIN = 1e-9  # in deviations: a prediction's last digits depend on the rows beside it
LIKELY = 0.9  # that a run meets the limits: an aim would otherwise push it onto one, where half do
# Of the best probability, where that is lower. The very best would leave the aim no say.
_NEARLY, _TINY = 0.97, 1e-300
_RISK = 0.2  # of failing, at most. The edge itself, where half of the runs fail, is too near.
_FOR_A_MISS = 1e-3  # in deviations, so that the nearest setting misses no limit by a mere hair
_NO_CHANCE = -1e3  # stands for the logarithm where the predictions miss, which saves working it out
_APART = (0.1, 0.01, 0.0)  # of some input's range, for alternatives: the first that gives enough
# The columns of the facts. The predictions follow.
_DISTANCE, _LOG_CHANCE, _PREDICTIONS = 0, 1, 2


def optimize(
    trained: Trained,
    goals: Any,
    space: Any,
    constraints: Any,
    n: Any,
    probability: Any,
    level: Any,
    seed: Any,
) -> pd.DataFrame:
    count = int(checks.whole_number(1, _MOST_SETTINGS)("n", n))
    level, wanted = checks.probability("level", level), read_goals(goals, trained.outputs.names)
    least = None if probability is None else checks.probability("probability", probability)
    _check_goals(trained, wanted, least)
    blocks = Blocks(Inputs.of_model(trained), space)
    inputs = blocks.inputs
    allowed = read_space(inputs, blocks.space, constraints, relations := relation_rules(inputs))
    allowed.require_few_enough()
    home = read_space(inputs, relations=relations)
    search = _Search(trained, blocks, wanted, allowed, home, least, read_seed(seed))
    settings = search.best(count)
    frame = _frame(trained, blocks, allowed, search.limits, settings, level)
    findings = [*allowed.notes, *search.obstacles()]
    findings += [Finding("blocks_left_out.averaged", names=blocks.names)] * bool(blocks.names)
    if outside := int((blocks.each(trained.domain.get().distance, settings).min(0) > 1).sum()):
        findings.append(Finding("settings_outside", count=outside, of=len(settings)))
    if len(settings) < count:
        findings.append(Finding("fewer_settings", count=len(settings), wanted=count))
    return with_findings(frame, findings)


class Blocks:
    """The block columns that predictions are averaged over, and the other `inputs`."""

    def __init__(self, every: Inputs, space: Any) -> None:
        named = by_column("space", space, every.names)
        found = np.array([is_block(n) and j not in named for j, n in enumerate(every.names)])
        found &= ~found.all()
        self.names: list[str] = np.compress(found, every.names).tolist()
        self.space = {every.names[j]: entry for j, entry in named.items()}
        self.inputs = every.only(~found)
        codes = np.unique(every.encode(every.rows * found), axis=0)
        self._codes = codes[:: -(-len(codes) // _MOST_BLOCKS)]

    def each(self, of: Callable[[Floats], Floats], settings: Floats) -> Floats:
        """A function of the model's rows at these settings, with a first axis for the blocks."""
        return np.array([of(x) for x in self.rows(settings)])

    def rows(self, settings: Floats) -> Floats:
        return np.asarray(self.inputs.encode(settings) + self._codes[:, None])


class _Search:
    """Ranks settings by whether they are inside the domain, then by limits, and then by aims."""

    def __init__(
        self,
        trained: Trained,
        blocks: Blocks,
        goals: Sequence[Goal],
        space: Space,
        home: Space,
        least: float | None,
        generator: np.random.Generator,
    ) -> None:
        self.trained, self.space, self.generator, self.least = trained, space, generator, least
        self.home = replace(home, whole=np.zeros_like(home.whole))
        self.aims = [goal for goal in goals if goal.has_aim]
        self.limits = [goal for goal in goals if goal.has_limits]
        self.blocks, self.chance = blocks, Chance(trained, self.limits) if self.limits else None
        self.may_ease = least is None and bool(self.aims and self.limits)
        if self.may_ease:
            self.least = LIKELY
        spread = blocks.each(trained.predictor.predict, space.inputs.rows).mean(axis=0).std(axis=0)
        self.scales = np.where(spread > 0, spread, 1)
        self.risk = None if trained.runs is None else _risk_of_failure(trained.runs, self.home)
        starts = space.sample(_STARTS, generator)
        self.tried, self.trusted = Tried(starts, self._measure(starts)), _TRUSTED
        if self.tried.facts[:, _DISTANCE].min() > self.trusted:
            self._run([lambda facts: facts[:, [_DISTANCE]].T])
            if (nearest := self.tried.facts[:, _DISTANCE].min()) > self.trusted:
                self.trusted = 1.0 if nearest <= 1 else math.inf

    def best(self, count: int) -> Floats:
        """Up to `count` settings: alternatives for one aim, or points of the trade-off front."""
        losses: list[Judge] = [partial(self._loss, goal) for goal in self.aims]
        judges = [self._judge(each) for each in losses or [lambda facts: -facts[:, _LOG_CHANCE]]]
        self._run(judges)
        if len(self.limits) > 1 and self._falls_short():
            self._run([*self._each_alone(), *self._each_spared(), self._judge(_nothing)])
            if not self._falls_short():
                self._run(judges)
        nearest = self.tried.best(self._judge(_nothing))[None]
        if (
            self.may_ease
            and self._falls_short()
            and not self._shortfall(self.limits, nearest).any()
        ):
            self.least = _NEARLY * max(math.exp(nearest[0, _LOG_CHANCE]), _TINY)
            self._run(judges)
        if len(judges) == 1 or self._falls_short():
            return self._alternatives(judges[0], count)
        extremes = np.array([self.tried.best(judge) for judge in judges])
        payoffs = np.array([loss(extremes) for loss in losses])
        # From the best that each aim can have to the worst that another's best leaves it.
        ideal, reach = payoffs.min(axis=1), np.maximum(np.ptp(payoffs, axis=1), 0.01)

        def regrets(facts: Floats) -> Floats:
            return np.asarray((np.transpose([loss(facts) for loss in losses]) - ideal) / reach)

        def worst(weights: Floats, facts: Floats) -> Floats:
            each = regrets(facts)
            return np.asarray((each * weights).max(axis=1) + 1e-3 * each.sum(axis=1))

        weights = front_weights(len(losses), count, self.generator)
        self._run(judges := [self._judge(partial(worst, each)) for each in weights])
        order = self.tried.ranked(judges[0])
        order = order[~judges[0](self.tried.facts[order])[:2].any(axis=0)]
        leaders = np.isin(order, [self.tried.ranked(judge)[0] for judge in judges])
        chosen = spread_on_front(regrets(self.tried.facts[order]), leaders, count)
        return self.tried.settings[order[chosen]]

    def obstacles(self) -> list[Finding]:
        """Why no setting meets the limits, if none does."""
        if not self.limits:
            return []
        nearest = self.tried.best(self._judge(_nothing))[None]
        if not self._shortfall(self.limits, nearest, margin=0).any():
            chance = math.exp(nearest[0, _LOG_CHANCE])
            if self.may_ease:
                note = Finding("less_likely", wanted=LIKELY, chance=self.least)
                return [] if self.least == LIKELY else [note]
            if self.least is None or chance >= self.least:
                return []
            return [Finding("specification_unmet.unlikely", wanted=self.least, chance=chance)]
        found = []
        for goal, judge in zip(self.limits, self._each_alone(), strict=True):
            if judge((best := self.tried.best(judge))[None])[1].any():
                value = best[_PREDICTIONS + goal.column]
                found.append(Finding("specification_unmet", limit=goal.limits_text, best=value))
        if found:
            return found
        eased = [
            f"the limit of {goal.name!r} to about {best[_PREDICTIONS + goal.column]:.4g}"
            for goal, judge in zip(self.limits, self._each_spared(), strict=True)
            if not judge((best := self.tried.best(judge))[None])[:2].any()
        ]
        missed = [
            goal.limits_text for goal in self.limits if self._shortfall([goal], nearest).any()
        ]
        if eased:
            return [Finding("specification_unmet.together", limits=", or ".join(eased))]
        return [Finding("specification_unmet.several", limits=" and ".join(missed))]

    def _falls_short(self) -> bool:
        judge = self._judge(_nothing)
        return bool(judge(self.tried.best(judge)[None]).any())

    def _each_alone(self) -> list[Judge]:
        return [self._meeting([goal]) for goal in self.limits]

    def _each_spared(self) -> list[Judge]:
        """A judge for each limit, which meets all others and then comes near to that one."""
        return [
            self._meeting([each for each in self.limits if each is not goal], [goal])
            for goal in self.limits
        ]

    def _run(self, judges: Sequence[Judge]) -> None:
        rounds = min(_GENERATIONS + _PER_INPUT * self.space.n_free, _MOST_GENERATIONS)
        self.tried = evolve(
            self.space, self._measure, judges, self.tried, self.generator, _POPULATION, rounds
        )

    def _measure(self, settings: Floats) -> Floats:
        """The facts of each setting: its distance, its log chance and its predictions."""
        predicted = self.blocks.each(self.trained.predictor.predict, settings).mean(axis=0)
        facts = np.column_stack(
            [self._distance(settings), np.full(len(settings), _NO_CHANCE), predicted]
        )
        if self.chance and (meets := self._shortfall(self.limits, facts, margin=0) == 0).any():
            facts[meets, _LOG_CHANCE] = _log_chance(self.chance, self.blocks, settings[meets])
        return facts

    def _distance(self, settings: Floats) -> Floats:
        """The distance from the domain, or the risk of failure if that is larger.

        Past an input's range, where only the caller's space can lead, it is that of the nearest
        setting within the range.
        """
        home = self.home
        if (is_beyond := ((settings < home.low) | (settings > home.high)).any(axis=1)).any():
            settings = settings.copy()
            settings[is_beyond] = home.repair(settings[is_beyond])[0]
        distance = self.blocks.each(self.trained.domain.get().distance, settings).min(0)
        return np.asarray(np.maximum(distance, self.risk(settings)) if self.risk else distance)

    def _loss(self, goal: Goal, facts: Floats) -> Floats:
        predicted, scale = facts[:, _PREDICTIONS + goal.column], self.scales[goal.column]
        if goal.target is None:
            return np.asarray(-goal.direction * predicted / scale)
        # Many settings hit a target, and so small a charge picks the one deepest in the domain.
        return np.asarray(abs(predicted - goal.target) / scale + 0.01 * facts[:, _DISTANCE])

    def _shortfall(self, goals: Sequence[Goal], facts: Floats, margin: float = _MARGIN) -> Floats:
        """By how many deviations each row's predictions miss these limits, in total."""
        total = np.zeros(len(facts))
        for goal in goals:
            predicted = facts[:, _PREDICTIONS + goal.column]
            miss = np.maximum(goal.low - predicted, predicted - goal.high)
            miss = miss / self.scales[goal.column] + margin * (miss != 0)
            total += np.where(miss > 0, miss + _FOR_A_MISS, 0)
        return total

    def _excess_distance(self, facts: Floats) -> Floats:
        return np.asarray(np.maximum(facts[:, _DISTANCE] - self.trusted, 0))

    def _judge(self, loss: Any) -> Judge:
        def judge(facts: Floats) -> Floats:
            shortfall = self._shortfall(self.limits, facts)
            if self.least is not None:
                shortfall += np.maximum(math.log(self.least) - facts[:, _LOG_CHANCE], 0)
            return np.array([self._excess_distance(facts), shortfall, loss(facts)])

        return judge

    def _meeting(self, *ranks: Sequence[Goal]) -> Judge:
        return lambda facts: np.array(
            [self._excess_distance(facts), *(self._shortfall(goals, facts) for goals in ranks)]
        )

    def _alternatives(self, judge: Judge, count: int) -> Floats:
        """The best, and then the best that differ from it. They meet the limits if it does."""
        order = self.tried.ranked(judge)
        faults: Bools = judge(self.tried.facts[order])[:2] > 0
        settings = self.tried.settings[order[(faults <= faults[:, [0]]).all(axis=0)]]
        chosen, gaps = [0], self.space.gaps(settings, settings[:1])
        for apart in _APART:
            while len(chosen) < count and (gaps > apart).any():
                chosen.append(int((gaps > apart).argmax()))
                gaps = np.minimum(gaps, self.space.gaps(settings, settings[chosen[-1:]]))
        return settings[sorted(chosen)]


def _risk_of_failure(runs: Floats, home: Space) -> Callable[[Floats], Floats]:
    """For any settings, a distance that passes 1 where a run may well fail."""
    inputs, z = home.inputs, Coordinates(home)
    made = z(decode(inputs.schema, inputs.used, runs[:, :-1]))
    process = fit_surrogate(made, runs[:, -1], z.n_inputs, 0, 1, may_warp=False)
    return lambda settings: process.in_units(process.member.outputs(z(settings))[:, 0]) / _RISK


def _nothing(facts: Floats) -> Floats:
    return np.zeros(len(facts))


def _check_goals(trained: Trained, goals: Sequence[Goal], least: float | None) -> None:
    if not goals:
        raise InputError("there is no goal. Give one, such as {'yield': 'max'} (--goal yield=max).")
    if least is not None and not any(goal.has_limits for goal in goals):
        raise InputError("probability is that of meeting the limits, but no goal has (low, high).")
    if not trained.has_inferred_limits:
        refuse_passing(goals, trained.predictor.outputs.limits, "the model's")


def _log_chance(chance: Chance, blocks: Blocks, settings: Floats) -> Floats:
    by_block = blocks.each(chance.log_probability, settings)
    return np.asarray(np.logaddexp.reduce(by_block) - math.log(len(by_block)))


def _frame(
    trained: Trained,
    blocks: Blocks,
    space: Space,
    limits: Sequence[Goal],
    settings: Floats,
    level: float,
) -> pd.DataFrame:
    """The result. Over blocks it has the mean prediction, widest bounds and least distance."""
    every = pd.concat(prediction_frame(trained, Reading(x), level) for x in blocks.rows(settings))
    ways = ["mean", "min", "max"] * len(trained.outputs.names) + ["min", "min"]
    predicted = every.groupby(level=0).agg(dict(zip(every.columns, ways, strict=False))).copy()
    if limits:
        values = predicted[[goal.name for goal in limits]].to_numpy()
        missed = [
            ", ".join(g.name for g, v in zip(limits, row, strict=True) if not g.low <= v <= g.high)
            for row in values
        ]
        chance = np.exp(_log_chance(Chance(trained, limits), blocks, settings))
        for name, column in ("probability", chance), ("unmet", missed):
            predicted.insert(
                predicted.shape[1] - 2, unused_name(name, [*predicted.columns]), column
            )
    return side_by_side(pd.DataFrame(space.inputs.columns(settings, space.whole)), predicted)
