"""The flags that only the recommended candidate gets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from mlpselect._findings.finding import Finding
from mlpselect._selection.choice import TOLD_APART, Choice
from mlpselect._selection.contest import Contest, Entry
from mlpselect._validation.scores import Scores
from mlpselect._verdict import score_flags

_CLEARLY_WORSE = 1.25  # ratio of RMSE
_FEW_ROWS_SHARE = 0.01


def winner_flags(
    contest: Contest, first: Choice, final: Choice, labels: Mapping[Entry, str]
) -> Iterator[Finding]:
    winner, ranked = final.chosen, contest.ranked
    if len(ranked) > 1 and winner.spec.hidden:
        if winner.size.n_parameters >= max(
            e.size.n_parameters for e in contest.entries if e.spec.hidden
        ):
            yield Finding("at_edge.largest")
        elif winner is ranked[0] and winner.size.n_parameters < ranked[-1].size.n_parameters:
            yield Finding("at_edge.smallest")
    yield from _lead_hangs_on_few_rows(final, labels)
    if len(contest.table.outputs.names) > 1:
        yield from _output_worse(contest, first, final, labels)
    scores, options = final.scores[winner], contest.options
    yield from score_flags.no_signal(scores)
    yield from score_flags.few_units(scores)
    if score_flags.separates_neighbours(contest.table, options.folds, options.shuffle):
        yield from score_flags.serial_errors(scores)


def _lead_hangs_on_few_rows(final: Choice, labels: Mapping[Entry, str]) -> Iterator[Finding]:
    scores = final.scores[final.chosen]
    rival = final.best_simpler
    if rival is None or len(scores.pointwise) < score_flags.FEWEST_TO_SPARE_SOME:
        return
    leads = scores.pointwise - final.scores[rival].pointwise
    few, rest = np.split(np.argsort(-leads), [max(2, round(_FEW_ROWS_SHARE * len(leads)))])
    if scores.tally.shares[rest] @ leads[rest] <= 0:
        yield Finding(
            "few_rows_dominate.lead",
            rival=labels[rival],
            rows=score_flags.source_rows(scores, few),
            is_gaussian=final.chosen.spec.noise != "student",
        )


def _output_worse(
    contest: Contest, first: Choice, final: Choice, labels: Mapping[Entry, str]
) -> Iterator[Finding]:
    winner, ranked = final.chosen, contest.ranked
    # Warm scores flatter larger networks, so those count only if they were scored afresh.
    rivals = [(e, first) for e in ranked[: ranked.index(winner)] if e not in final.scores]
    rivals += [(entry, final) for entry in final.scores]
    findings = []
    for output, name in enumerate(contest.table.outputs.names):
        better = [
            (choice.scores[entry].rmse[output], choice.scores[winner].rmse[output], labels[entry])
            for entry, choice in rivals
            if _is_clearly_worse(choice.scores[winner], choice.scores[entry], output)
        ]
        if better:
            theirs, ours, rival = min(better)
            findings.append((name, rival, ours, theirs))
    if findings:
        yield Finding("output_worse", cases=findings)


def _is_clearly_worse(ours: Scores, theirs: Scores, output: int) -> bool:
    if not ours.rmse[output] > _CLEARLY_WORSE * theirs.rmse[output]:
        return False
    excess = ours.squared_errors[:, output] - theirs.squared_errors[:, output]
    return ours.tally.mean(excess) > TOLD_APART * ours.tally.standard_error(excess)
