"""What a finished contest of sizes and kinds comes to: the model, the outcome, and the words."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from mlpselect._findings import Finding
from mlpselect._selection.assembly import log_likelihood
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import Decision, decide
from mlpselect._selection.search import Growth
from mlpselect._selection.shortlist import decide_contest
from mlpselect._selection.stacking import Mix, average_sizes
from mlpselect._spec.labels import labels_for
from mlpselect._validation.scores import Scores
from mlpselect._verdict import doubts, sentences
from mlpselect._verdict.flags import set_aside_findings
from mlpselect._verdict.outcome import WORTHWHILE, outcome_of


@dataclass(frozen=True, eq=False)
class Judgement:
    decision: Decision[Entry]
    labels: Mapping[Entry, str]
    outcome: str
    sentences: Sequence[str]  # the headline first
    stopped: str | None
    doubts: Sequence[Finding]  # about the recommendation
    findings: Sequence[Finding] = ()  # about the run
    mix: Mix | None = None  # handed back in place of the chosen entry's own model
    baseline: Entry | None = None
    # The entries that the model is made of, if not the chosen one, and how their scores make its.
    parts: Sequence[Entry] = ()
    combine: Callable[[list[Scores]], Scores] = field(default=itemgetter(0))


def judge(contest: Contest, growth: Growth) -> Judgement:
    decision, entries = decide_contest(contest), contest.entries
    specs, prior, winner = [entry.spec for entry in entries], contest.options.prior, decision.chosen
    labels = dict(zip(entries, labels_for(specs, prior), strict=True))
    names = dict(zip(entries, labels_for(specs, prior, in_a_sentence=True), strict=True))
    mix = average_sizes(decision)
    scores = mix.scores if mix else decision.scores[winner]

    stopped, is_unfinished = growth.stopped, decision.best in growth.cut_short
    if is_unfinished:
        stopped = f"{stopped} U was still improving: name larger candidates to go on."
    of_scores = list(doubts.about_the_scores(contest, scores, winner.spec.noise))
    against_u = [*doubts.more_accurate_rivals(decision, scores, labels)]
    has_heavy_tails = any(finding.code == "heavy_tails" for finding in of_scores)
    if not has_heavy_tails and decision.criterion == "u":
        against_u += doubts.punished_rival(decision, labels)
    # A search that ended by its scores has looked past the edge.
    edge = () if stopped and not is_unfinished else doubts.at_edge(contest, winner)

    has_rivals = not all(entry.is_linear for entry in decision.scores)
    is_doubted = has_rivals and (has_heavy_tails or bool(against_u))
    outcome = outcome_of(contest, decision, growth, is_doubted=is_doubted)
    if mix:
        outcome = "network" if any(entry.spec.hidden for entry in mix.shares) else outcome
        words = [
            sentences.mix_headline(mix, names),
            f"It scores higher than the recommended single candidate, {names[winner]}.",
            *sentences.reasons(decision, names, "That one"),
        ]
    else:
        words = [sentences.headline(outcome, names[winner]), *sentences.reasons(decision, names)]
    warm = {entry: entry.warm for entry in contest.ranked if entry.warm}
    if (
        len(warm) == len(contest.ranked)
        and (first := decide(warm, decision.criterion).chosen) is not winner
    ):
        words.append(f"This overrules the warm refits, which chose {names[first]}.")
    yardsticks = [entry for entry in entries if entry.has_finite_score and not entry.is_ranked]
    words += sentences.against_yardsticks(scores, yardsticks, names, decision.criterion)
    words.append(sentences.expectation(scores))
    if _decay_costs_accuracy(contest, decision, outcome):
        words.append("For predictions, try prior='evidence' (--prior evidence): it may do better.")
    words.append("For the best predictions, use train.")
    return Judgement(
        decision,
        labels,
        outcome.partition(".")[0],
        words,
        stopped,
        [*edge, *doubts.lead_on_few_rows(decision, labels), *against_u, *of_scores],
        [*growth.findings, *set_aside_findings(entries, labels)],
        mix,
        parts=list(mix.shares) if mix else (),
        combine=mix.of_scores if mix else itemgetter(0),
    )


def _decay_costs_accuracy(contest: Contest, decision: Decision[Entry], outcome: str) -> bool:
    """Whether one fixed decay, which all candidates had, seems to cost a worthwhile gain.

    It does if the winner is held back by overfitting, which costs about half of what separates its
    training rows from its held-out ones, or if larger networks found more but could not keep it.
    """
    ranked, table, winner = contest.ranked, contest.table, decision.chosen
    if not all(entry.engine.traits.maximises_likelihood for entry in ranked):
        return False
    if outcome != "network":
        return outcome == "too_few_rows"
    assert winner.fitted
    stated = decision.scores[winner].u
    overfitting = (log_likelihood(table, winner.fitted) / len(table) - stated) / 2
    unkept = max(entry.scores.u for entry in ranked if entry.scores) - stated
    return max(overfitting, unkept) > WORTHWHILE * len(table.free_outputs)
