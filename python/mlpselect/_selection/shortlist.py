"""Which candidates get fresh folds, and so a place in the one table of scores that decides."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from mlpselect._selection.accuracy import clearly_more_accurate
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import Decision, decide


def decide_contest(contest: Contest) -> Decision[Entry]:
    """On the fresh scores, or without any on the warm ones."""
    ranked, criterion = contest.ranked, contest.options.criterion
    fresh = {e: e.fresh for e in ranked if e.fresh and math.isfinite(e.fresh.u)}
    return decide(fresh or {e: e.scores for e in ranked if e.scores}, criterion)


def confirm(contest: Contest) -> None:
    """Starts from the warm leaders, and goes on to whichever entries could change the verdict."""
    ranked, warm = contest.ranked, decide_contest(contest)
    wanted = {*_with_neighbours(ranked, warm), *(entry for entry in ranked if entry.is_linear)}
    while waiting := [entry for entry in ranked if entry in wanted and entry.fresh is None]:
        contest.confirm(waiting)
        fresh = decide_contest(contest)
        wanted = set(_still_in_the_running(contest, warm, fresh) if fresh.is_fresh else ranked)


def _still_in_the_running(
    contest: Contest, warm: Decision[Entry], fresh: Decision[Entry]
) -> Iterator[Entry]:
    ranked, close, criterion = contest.ranked, fresh.supported, fresh.criterion
    yield from _with_neighbours(ranked, fresh)
    # A warm score flatters, so one that falls short rules its entry out. The flattery grows with
    # size, so an entry is also out once a smaller one beyond the best has lost.
    to_beat = fresh.scores[fresh.best].merit(criterion)
    hopeful = {*warm.supported, *(e for e in ranked if warm.scores[e].merit(criterion) > to_beat)}
    for place, entry in enumerate(ranked):
        if entry in hopeful and (place <= ranked.index(fresh.best) or ranked[place - 1] in close):
            yield entry
    # The verdict also speaks of the most accurate rival, and of the best that could show a curve.
    for output in range(len(contest.table.outputs.names)):
        yield from clearly_more_accurate(warm.scores, fresh.chosen, output)[:1]
    if fresh.chosen.is_linear and (rivals := contest.fair_rivals(fresh.chosen)):
        yield decide({entry: warm.scores[entry] for entry in rivals}, criterion).chosen


def _with_neighbours(ranked: Sequence[Entry], decision: Decision[Entry]) -> Iterator[Entry]:
    for place in (ranked.index(decision.chosen), ranked.index(decision.best)):
        yield from ranked[max(place - 1, 0) : place + 2]
