"""Differential evolution over a space, for several tasks at once.

It needs no slopes, so the corners of the distance and the steps of whole numbers do not stall it.
Each generation is one call of the model, and every trial is repaired into the space first.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._optimize.space import Space

Measure = Callable[[Floats], Floats]  # settings -> a row of facts for each
# Facts -> losses x rows. A later loss counts only where the earlier ones tie.
Judge = Callable[[Floats], Floats]

_ELITE_SHARE, _CROSSOVER, _LOCAL_SHARE = 0.2, 0.9, 0.3
_PATIENCE, _SETTLED = 8, 1e-5  # generations in which no population's median loss changes by this
_LOCAL_STEPS = (-3.0, -0.5)  # powers of ten, as shares of the range


@dataclass(frozen=True, eq=False)
class Tried:
    settings: Floats
    facts: Floats

    def ranked(self, judge: Judge) -> Indices:
        return np.asarray(np.lexsort(judge(self.facts)[::-1]))

    def best(self, judge: Judge) -> Floats:
        return np.asarray(self.facts[self.ranked(judge)[0]])


def evolve(
    space: Space,
    measure: Measure,
    judges: Sequence[Judge],
    tried: Tried,
    generator: np.random.Generator,
    size: int,
    generations: int,
) -> Tried:
    """All that was tried, old and new. Each judge has a population, at first its best."""
    members = np.array([np.resize(tried.ranked(judge)[:size], size) for judge in judges])
    settings, facts, history = tried.settings[members], tried.facts[members], [tried]
    records: list[Floats] = []
    for _ in range(generations):
        losses = [judge(own) for judge, own in zip(judges, facts, strict=True)]
        records.append(np.concatenate([np.median(each, axis=1) for each in losses]))
        if len(records) > _PATIENCE and abs(records[-1] - records[-1 - _PATIENCE]).max() < _SETTLED:
            break
        trials = [_trials(space, *each, generator) for each in zip(settings, losses, strict=True)]
        children, found = space.repair(np.vstack(trials))
        children = np.where(found[:, None], children, settings.reshape(children.shape))
        history.append(new := Tried(children, measure(children)))
        for task, judge in enumerate(judges):
            own = slice(task * size, (task + 1) * size)
            changes = judge(new.facts[own]) - losses[task]
            wins = changes[(changes != 0).argmax(axis=0), np.arange(size)] < 0
            settings[task, wins], facts[task, wins] = children[own][wins], new.facts[own][wins]
    return Tried(np.vstack([t.settings for t in history]), np.vstack([t.facts for t in history]))


def nearby(space: Space, settings: Floats, generator: np.random.Generator) -> Floats:
    """The settings after random steps of every size. Now and then an input jumps anywhere."""
    sizes = 10 ** generator.uniform(*_LOCAL_STEPS, (len(settings), 1))
    steps = sizes * generator.standard_normal(settings.shape) * space.spans
    jumps = generator.random(settings.shape) < 0.5 / max(space.n_free, 1)
    moved = space.unscaled(space.scaled(settings) + steps * ~space.inputs.is_category)
    return np.where(jumps, space.at(generator.random(settings.shape)), moved)


def _trials(space: Space, parents: Floats, losses: Floats, rng: np.random.Generator) -> Floats:
    """A trial for each parent: current-to-pbest/1/bin (Zhang and Sanderson), or a local step."""
    size = len(parents)
    elite = parents[np.lexsort(losses[::-1])[(rng.random(size) * _ELITE_SHARE * size).astype(int)]]
    first, second = parents[rng.permutation(size)], parents[rng.permutation(size)]
    own, best, first, second = map(space.scaled, (parents, elite, first, second))
    moved = own + rng.uniform(0.4, 1, (size, 1)) * (best - own + first - second)
    moved = np.where(space.inputs.is_category, elite, space.unscaled(moved))
    crossed = np.where(rng.random(parents.shape) < _CROSSOVER, moved, parents)
    return np.where(rng.random((size, 1)) < _LOCAL_SHARE, nearby(space, elite, rng), crossed)
