"""What a finished contest comes to: the model to hand back, the outcome, and the words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mlpselect._core import count_weights
from mlpselect._errors import for_reader
from mlpselect._findings import Finding
from mlpselect._models import kind_named
from mlpselect._models.kind import Family, Size
from mlpselect._models.predictor import Blend
from mlpselect._selection import doubts
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import TOLD_APART, WORTHWHILE, Decision, decide, decide_contest
from mlpselect._selection.ladder import Growth
from mlpselect._spec import Spec, labels_for
from mlpselect._validation.scores import Scores

if TYPE_CHECKING:
    from mlpselect._validation.stacking import Stack

Names = Mapping[Entry, str]
_HEADLINES = {
    "linear_enough": "Use {name}: it is enough.",
    "too_few_rows": "Use {name} for now: there are too few rows to tell whether a network would "
    "do better.",
    "inconclusive.cut_short": "Use {name} for now: the search was cut short, so a network may well "
    "do better.",
    "inconclusive.doubted": "Use {name} only after a look at the warnings: a rival may predict "
    "better than its score says.",
    "inconclusive.unfair": "Use {name} for now: every rival had fewer inputs than it, or too few "
    "units for all outputs, so a larger network may do better.",
    "only_linear": "Use {name}, of these linear models: whether a network would do better was not "
    "tested.",
    "no_rival": "Use {name}, but no rival was scored.",
}
BEST_BY = {"u": "highest U", "rmse": "lowest RMSE"}


@dataclass(frozen=True, eq=False)
class Verdict:
    decision: Decision[Entry]
    labels: Names
    outcome: str
    sentences: Sequence[str]  # the headline first
    stopped: str | None
    doubts: Sequence[Finding]  # about the recommendation
    findings: Sequence[Finding] = ()  # about the run
    blend: Entry | None = None  # is handed back, whether or not it is the chosen entry
    parts: Sequence[Entry] = ()  # of that
    baseline: Entry | None = None  # of `train`


def blend_of(parts: Sequence[Entry], spec: Spec, found: Stack) -> Entry:
    """The entry of a blend whose parts are all fitted."""
    size = Size(Family.BLEND, sum(entry.size.n_parameters for entry in parts))
    predictor = Blend.by(found.recipe, [entry.fit for entry in parts])
    data = parts[0].data
    return Entry(
        spec,
        kind_named("blend"),
        size,
        data,
        len(data.table),
        predictor=predictor,
        fresh=found.scores,
    )


def judge(contest: Contest, growth: Growth) -> Verdict:
    """The verdict of `select`."""
    decision, entries = decide_contest(contest), contest.entries
    specs, prior, winner = [entry.spec for entry in entries], contest.options.prior, decision.chosen
    labels = dict(zip(entries, labels_for(specs, prior), strict=True))
    names = dict(zip(entries, labels_for(specs, prior, in_a_sentence=True), strict=True))
    blend, shares = _blend_of_sizes(decision)
    scores = blend.best_known if blend else decision.scores[winner]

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
    outcome = _outcome(
        contest, decision, growth, has_rivals and (has_heavy_tails or bool(against_u))
    )
    if blend:
        outcome = "network" if any(entry.spec.hidden for entry in shares) else outcome
        listed = "; ".join(f"{share:.0%} {names[entry]}" for entry, share in shares.items())
        words = [
            f"Use the model that mixes sizes ({listed}).",
            f"It scores higher than the recommended single candidate, {names[winner]}.",
            *_reasons(decision, names, "That one"),
        ]
    else:
        words = [
            _HEADLINES.get(outcome, "Use {name}.").format(name=names[winner]),
            *_reasons(decision, names),
        ]
    warm = {entry: entry.warm for entry in contest.ranked if entry.warm}
    if (
        len(warm) == len(contest.ranked)
        and (first := decide(warm, decision.criterion).chosen) is not winner
    ):
        words.append(f"This overrules the warm refits, which chose {names[first]}.")
    yardsticks = [entry for entry in entries if entry.has_finite_score and not entry.is_ranked]
    words += [
        *_against_yardsticks(scores, yardsticks, names, decision.criterion),
        expectation(scores),
    ]
    if _decay_costs_accuracy(contest, decision, outcome):
        words.append(for_reader("For predictions, try prior='evidence': it may do better."))
    return Verdict(
        decision,
        labels,
        outcome.partition(".")[0],
        [*words, "For the best predictions, use train."],
        stopped,
        [*edge, *doubts.lead_on_few_rows(decision, labels), *against_u, *of_scores],
        [*growth.findings, *doubts.set_aside_findings(entries, labels)],
        blend,
        list(shares),
    )


def _blend_of_sizes(decision: Decision[Entry]) -> tuple[Entry | None, dict[Entry, float]]:
    """A blend of evidence networks and each one's share, unless the chosen one does as well."""
    chosen, best = decision.chosen, decision.best
    alike = [
        e
        for e in decision.scores
        if e.kind is best.kind and e.spec.transform == best.spec.transform
    ]
    if (
        decision.criterion != "u"
        or not best.kind.has_relevances
        or chosen not in alike
        or len(alike) < 2
    ):
        return None, {}
    from mlpselect._validation.stacking import stack

    found = stack([decision.scores[entry] for entry in alike])
    parts, scores = [alike[p] for p in found.parts], found.scores.smeared(best.data.outputs)
    gain, error = scores.lead_over(decision.scores[chosen], "rmse")
    # A linear model is worth keeping for its own sake, unless the gain is clear.
    if len(parts) < 2 or scores.u <= decision.scores[chosen].u or gain <= error * chosen.is_linear:
        return None, {}
    shares = dict(zip(parts, found.recipe.centre.mean(axis=1), strict=True))
    return blend_of(parts, parts[0].spec, found._replace(scores=scores)), shares


def _outcome(contest: Contest, decision: Decision[Entry], growth: Growth, is_doubted: bool) -> str:
    """CODE or CODE.CASE, which claims no more than was tested.

    If it `is_doubted`, U may have passed over a better model.
    """
    winner, ranked = decision.chosen, contest.ranked
    if winner.spec.hidden != ():
        return winner.kind.outcome if len(ranked) > 1 else "no_rival"
    if growth.is_cut_short or is_doubted:
        return "inconclusive.cut_short" if growth.is_cut_short else "inconclusive.doubted"
    if rivals := [entry for entry in decision.scores if entry.can_match(winner)]:
        worthwhile = WORTHWHILE * (
            len(contest.table.free_outputs) if decision.criterion == "u" else 1
        )
        gain, error = max(decision.lead(entry, winner) for entry in rivals)
        is_settled = can_afford_a_network(winner) and gain + TOLD_APART * error <= worthwhile
        return "linear_enough" if is_settled and not growth.met_saturation else "too_few_rows"
    if growth.met_saturation or any(e.is_saturated and not e.is_linear for e in contest.entries):
        return "too_few_rows"
    if not all(entry.is_linear for entry in ranked):
        return "inconclusive.unfair"
    return "only_linear" if len(ranked) > 1 else "no_rival"


def can_afford_a_network(linear: Entry) -> bool:
    """Whether two units on the linear model's inputs could have shown a worthwhile gain.

    Estimating q weights from n rows costs about q / 2n in U.
    """
    inputs, outputs = linear.data.inputs.width, len(linear.data.outputs.free)
    return count_weights(inputs, (2,), outputs) / (2 * linear.distinct_rows) <= WORTHWHILE * outputs


def _reasons(decision: Decision[Entry], names: Names, subject: str = "It") -> Iterator[str]:
    winner, where = decision.chosen, " on fresh folds" * decision.is_fresh
    if winner is not decision.best:
        yield (
            f"{subject} is the simplest candidate within one standard error of the best{where}, "
            f"{names[decision.best]} (gap {lead_in_words(decision, decision.best, winner)})."
        )
    elif len(decision.scores) > 1:
        yield f"{subject} has the {BEST_BY[decision.criterion]}{where}."
    if rival := decision.best_simpler:
        lead = lead_in_words(decision, winner, rival)
        yield f"It leads the best simpler one, {names[rival]}, by {lead}."
    if others := [names[entry] for entry in decision.supported if entry is not winner]:
        yield f"The data cannot rule out {'; '.join(others)}."


def lead_in_words(decision: Decision[Entry], first: Entry, second: Entry) -> str:
    lead, error = decision.lead(first, second)
    if decision.criterion == "u":
        return f"{lead:.3f} ± {error:.3f}"
    return f"{-math.expm1(-lead):.1%} ± {error * math.exp(-lead):.1%} in RMSE"


def _against_yardsticks(
    ours: Scores, yardsticks: Sequence[Entry], names: Names, criterion: str
) -> Iterator[str]:
    for entry in yardsticks:
        assert entry.fresh
        lead, error = ours.lead_over(entry.fresh, criterion)
        if not abs(lead) > TOLD_APART * error:
            yield f"The data cannot tell it from the yardstick {names[entry]}."
        else:
            how = "better" if lead < 0 else "worse"
            yield f"The yardstick {names[entry]} scores clearly {how}."


def expectation(scores: Scores) -> str:
    if scores.is_fresh:
        return f"On new rows, expect a log density of {scores.u:.2f} ± {scores.u_se:.2f}."
    return (
        f"Its U of {scores.u:.2f} ± {scores.u_se:.2f} was not checked on fresh folds, and may "
        "flatter it."
    )


def _decay_costs_accuracy(contest: Contest, decision: Decision[Entry], outcome: str) -> bool:
    """Whether one fixed decay, which all candidates had, seems to cost a worthwhile gain.

    It does if the winner is held back by overfitting, which costs about half of what separates its
    training rows from its held-out ones, or if larger networks found more but could not keep it.
    """
    ranked, table, winner = contest.ranked, contest.table, decision.chosen
    if not all(entry.kind.has_warm_refits for entry in ranked):
        return False
    if outcome != "network":
        return outcome == "too_few_rows"
    stated = decision.scores[winner].u
    overfitting = (winner.log_likelihood / len(table) - stated) / 2
    unkept = max(entry.scores.u for entry in ranked if entry.scores) - stated
    return max(overfitting, unkept) > WORTHWHILE * len(table.free_outputs)
