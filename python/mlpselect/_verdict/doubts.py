"""What qualifies a recommendation. It reads the table of scores that decided, and no other."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from mlpselect._findings import Finding
from mlpselect._selection.accuracy import clearly_more_accurate
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import Decision
from mlpselect._validation.scores import Scores
from mlpselect._verdict import error_flags, score_flags

_FEW_ROWS_SHARE = 0.01


def about_the_scores(contest: Contest, scores: Scores, noise: str | None) -> Iterator[Finding]:
    """`scores` are those of the model that is handed back."""
    yield from score_flags.no_signal(scores)
    yield from score_flags.few_units(scores)
    yield from error_flags.small_table(scores)
    yield from error_flags.odd_rows(scores)
    if noise != "student" and (names := error_flags.heavy_tailed_outputs(scores)):
        yield Finding("heavy_tails", names=names)
    options = contest.options
    if score_flags.separates_neighbours(contest.table, options.folds, options.shuffle):
        yield from score_flags.serial_errors(scores)


def at_edge(contest: Contest, winner: Entry) -> Iterator[Finding]:
    ranked = contest.ranked
    if len(ranked) > 1 and winner.spec.hidden:
        networks = [entry for entry in contest.entries if entry.spec.hidden]
        if winner.size >= max(entry.size for entry in networks):
            yield Finding("at_edge.largest")
        elif winner is ranked[0] and winner.size < ranked[-1].size:
            yield Finding("at_edge.smallest")


def lead_on_few_rows(decision: Decision[Entry], labels: Mapping[Entry, str]) -> Iterator[Finding]:
    scores, rival = decision.scores[decision.chosen], decision.best_simpler
    is_short = len(scores.pointwise) < score_flags.FEWEST_TO_SPARE_SOME
    if rival is None or is_short or decision.criterion != "u":
        return
    leads = scores.pointwise - decision.scores[rival].pointwise
    few, rest = np.split(np.argsort(-leads), [max(2, round(_FEW_ROWS_SHARE * len(leads)))])
    if scores.tally.shares[rest] @ leads[rest] <= 0:
        yield Finding(
            "few_rows_dominate.lead",
            rival=labels[rival],
            rows=score_flags.row_labels(scores, few),
            is_gaussian=decision.chosen.spec.noise != "student",
        )


def more_accurate_rivals(
    decision: Decision[Entry], ours: Scores, labels: Mapping[Entry, str]
) -> Iterator[Finding]:
    """`ours` are the scores of the model that is handed back."""
    scores: dict[Entry | None, Scores] = {None: ours}
    scores.update(decision.scores.items())
    outputs, cases = ours.tally.table.outputs.names, []
    for j, output in enumerate(outputs):
        if rivals := [entry for entry in clearly_more_accurate(scores, None, j) if entry]:
            theirs, rival = min((scores[entry].rmse[j], labels[entry]) for entry in rivals)
            cases.append((output, rival, ours.rmse[j], theirs))
    if cases:
        by_u, several = decision.criterion == "u", len(outputs) > 1
        yield Finding("output_worse", cases=cases, by_u=by_u, several=several)


def punished_rival(decision: Decision[Entry], labels: Mapping[Entry, str]) -> Iterator[Finding]:
    """One with the smaller typical error, whose few large errors a Gaussian density punishes."""

    def typical(entry: Entry) -> float:
        return float(
            np.log(np.nanmedian(decision.scores[entry].squared_errors, axis=0) + 1e-300).mean()
        )

    rival = min(decision.scores, key=typical)
    may_be_punished = rival is not decision.chosen and rival.spec.noise != "student"
    if may_be_punished and (outputs := error_flags.heavy_tailed_outputs(decision.scores[rival])):
        yield Finding("heavy_tails.rival", names=outputs, rival=labels[rival])
