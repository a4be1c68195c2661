"""The rule that picks a candidate: a pure function of one table of scores."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from mlpselect._selection.contest import Contest, Entry
from mlpselect._validation.scores import Scores

# A candidate this many standard errors behind another has been told apart from it.
TOLD_APART = 2.0
# A gain in U, for each output, that is worth a network: about a tenth off the RMSE.
WORTHWHILE = 0.1

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Decision(Generic[Key]):
    scores: Mapping[Key, Scores]  # simplest first
    criterion: str
    best: Key
    chosen: Key

    @property
    def is_fresh(self) -> bool:
        return self.scores[self.chosen].is_fresh

    @property
    def best_simpler(self) -> Key | None:
        """The best of the candidates that are simpler than the chosen one."""
        keys = list(self.scores)
        simpler = keys[: keys.index(self.chosen)]
        return max(simpler, key=lambda key: self.scores[key].merit(self.criterion), default=None)

    @cached_property
    def supported(self) -> list[Key]:
        """The candidates that the data can tell neither from the best nor from the chosen one."""
        return [
            key for key in self.scores if key in (self.best, self.chosen) or self._is_close(key)
        ]

    def lead(self, first: Key, second: Key) -> tuple[float, float]:
        return self.scores[first].lead_over(self.scores[second], self.criterion)

    def _is_close(self, key: Key) -> bool:
        leads = (self.lead(leader, key) for leader in (self.best, self.chosen))
        return all(lead <= TOLD_APART * error for lead, error in leads)


def decide(scores: Mapping[Key, Scores], criterion: str = "u") -> Decision[Key]:
    """Takes the simplest whose gap to the best is within that gap's standard error.

    Erratic scores have a wide standard error, which must not lift a candidate over a simpler one
    that scores higher. So only those count that beat all simpler ones.
    """
    first, *later = scores
    records = [first]
    for key in later:
        if scores[key].merit(criterion) > scores[records[-1]].merit(criterion):
            records.append(key)
    best = records[-1]
    gaps = ((key, *scores[best].lead_over(scores[key], criterion)) for key in records)
    chosen = next((key for key, gap, error in gaps if gap <= error), best)
    return Decision(scores, criterion, best, chosen)


_WORTH_SAYING = 1.25  # ratio of RMSE


def is_clearly_more_accurate(lower: Scores, higher: Scores, output: int) -> bool:
    """By errors alone, since U also weighs the error bars and can favour the larger error.

    A few wild rows make squared errors unsure, so absolute errors may vouch for the gain.
    """
    if not higher.rmse[output] > _WORTH_SAYING * lower.rmse[output]:
        return False
    tally, squares = (
        lower.tally,
        np.array([each.squared_errors[:, output] for each in (higher, lower)]),
    )
    gains = (np.subtract(*each) for each in (squares, np.sqrt(squares)))
    return any(tally.mean(g, output) > TOLD_APART * tally.standard_error(g, output) for g in gains)


def decide_contest(contest: Contest) -> Decision[Entry]:
    """The decision on the fresh scores, or without any on the warm ones."""
    ranked = contest.ranked
    fresh = {e: e.fresh for e in ranked if e.fresh and math.isfinite(e.fresh.u)}
    # A poor fit is what would be handed back, so it must win by its own, lower score.
    to_beat = max((own.u for e, own in fresh.items() if not e.has_poor_fit), default=-math.inf)
    losers = [e for e in fresh if e.has_poor_fit and e.warm and e.warm.u < to_beat]
    fresh = {e: own for e, own in fresh.items() if e not in losers}
    return decide(fresh or {e: e.scores for e in ranked if e.scores}, contest.options.criterion)
