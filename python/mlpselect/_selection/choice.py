"""The rule that picks a candidate, and its check on fresh folds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._selection.contest import Contest, Entry
from mlpselect._validation.scores import Scores

# A candidate this many standard errors behind the best has been told apart from it.
TOLD_APART = 2.0
_NOTICEABLE = 0.05  # in U


@dataclass(frozen=True, eq=False)
class Choice:
    """The simplest entry whose gap to the best is within that gap's standard error."""

    scores: Mapping[Entry, Scores]  # simplest first
    best: Entry
    chosen: Entry

    @property
    def best_simpler(self) -> Entry | None:
        """The best of the entries that are simpler than the chosen one."""
        entries = list(self.scores)
        simpler = entries[: entries.index(self.chosen)]
        return max(simpler, key=lambda entry: self.scores[entry].u, default=None)

    def gap(self, entry: Entry) -> tuple[float, float]:
        return self.scores[self.best].lead_over(self.scores[entry])


def choose(scores: Mapping[Entry, Scores]) -> Choice:
    best = max(scores, key=lambda entry: scores[entry].u)
    chosen = next(e for e in scores if e is best or _is_within(scores[e], scores[best], 1))
    return Choice(scores, best, chosen)


def choose_by_first_scores(ranked: Sequence[Entry]) -> Choice:
    return choose({entry: entry.scores for entry in ranked if entry.scores})


def choose_by_fresh_scores(ranked: Sequence[Entry], warm: Choice) -> Choice | None:
    """A poor fit cannot overrule the warm choice: its fresh score is that of better fits."""
    eligible = [e for e in ranked if e in (warm.chosen, warm.best) or not has_poor_fit(e)]
    scores = {e: e.fresh for e in eligible if e.fresh and math.isfinite(e.fresh.u)}
    return choose(scores) if scores else None


def has_poor_fit(entry: Entry) -> bool:
    """Warm scores flatter, so fresh folds beat them only by reaching modes that the fit missed."""
    warm, fresh = entry.scores, entry.fresh
    if not (warm and fresh and np.array_equal(warm.tally.rows, fresh.tally.rows)):
        return False
    lead, error = fresh.lead_over(warm)
    return bool(entry.spec.hidden) and lead > max(TOLD_APART * error, _NOTICEABLE)


def confirm(contest: Contest) -> None:
    """Gives fresh scores to the warm choice, the warm best, their neighbours and the linear model.

    Warm scores flatter large networks, so all of those may be too large. The check therefore goes
    on to whichever entries could still change its answer.
    """
    ranked = contest.ranked
    warm = choose_by_first_scores(ranked)
    rivals = _with_neighbours(ranked, warm) | {e for e in ranked if not e.spec.hidden}
    while waiting := [entry for entry in ranked if entry in rivals and entry.fresh is None]:
        contest.confirm(waiting)
        fresh = choose_by_fresh_scores(ranked, warm)
        if fresh is None:
            rivals = set(ranked)
            continue
        simpler = ranked[: ranked.index(fresh.best)]
        rivals = {entry for entry in simpler if warm.scores[entry].u > fresh.scores[fresh.best].u}
        in_the_running = [e for e in ranked if e.fresh is None or e in fresh.scores]
        rivals |= _with_neighbours(in_the_running, fresh)


def supported(ranked: Sequence[Entry], first: Choice, final: Choice) -> list[Entry]:
    """The entries that the data cannot tell from the best, nor from the chosen one."""

    def is_close(entry: Entry) -> bool:
        scores = final.scores if entry in final.scores else first.scores
        leaders = (scores[final.best], scores[final.chosen])
        return entry is final.best or all(_is_within(scores[entry], e, TOLD_APART) for e in leaders)

    def is_beyond_a_loser(position: int) -> bool:
        # A flattering warm score does not count once a smaller network has lost on fresh folds.
        between = ranked[ranked.index(final.best) : position]
        return ranked[position] not in final.scores and any(
            entry in final.scores and not is_close(entry) for entry in between
        )

    return [e for i, e in enumerate(ranked) if is_close(e) and not is_beyond_a_loser(i)]


def _is_within(scores: Scores, best: Scores, standard_errors: float) -> bool:
    gap, error = best.lead_over(scores)
    return gap <= standard_errors * error


def _with_neighbours(ranked: Sequence[Entry], choice: Choice) -> set[Entry]:
    places = [ranked.index(choice.chosen), ranked.index(choice.best)]
    return {entry for place in places for entry in ranked[max(place - 1, 0) : place + 2]}
