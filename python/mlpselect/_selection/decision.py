"""The rule that picks a candidate: a pure function of one table of scores."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from mlpselect._validation.scores import Scores

# A candidate this many standard errors behind another has been told apart from it.
TOLD_APART = 2.0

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
        """The best of those that are simpler than the chosen one."""
        keys = list(self.scores)
        simpler = keys[: keys.index(self.chosen)]
        return max(simpler, key=lambda key: self.scores[key].merit(self.criterion), default=None)

    @property
    def supported(self) -> list[Key]:
        """Those that the data can tell neither from the best nor from the chosen one."""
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
