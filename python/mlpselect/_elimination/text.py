"""The labels and the verdict of an elimination, which speak of inputs and not of sizes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mlpselect._findings import listing
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import Decision
from mlpselect._selection.shortlist import decide_contest
from mlpselect._validation.signal import unpredicted_outputs
from mlpselect._verdict import doubts, sentences
from mlpselect._verdict.judgement import Judgement

_NAMES_IN_A_LABEL = 3
_NAMES_IN_A_VERDICT = 30

# For each entry, the fewest inputs first: its own columns, and then those of each fold.
Subsets = Sequence[Sequence[list[int]]]


def judge_inputs(contest: Contest, subsets: Subsets, stopped: str | None) -> Judgement:
    names, decision, labels = contest.table.inputs.names, decide_contest(contest), {}
    for i, entry in enumerate(contest.entries):
        own, before = subsets[i][0], subsets[min(i + 1, len(subsets) - 1)][0]
        labels[entry] = _label(len(own), [names[j] for j in before if j not in own])
    winner = decision.chosen
    return Judgement(
        decision,
        labels,
        "all_inputs" if winner is contest.entries[-1] else "inputs_removed",
        list(_sentences(contest, decision, subsets)),
        stopped,
        [
            *doubts.lead_on_few_rows(decision, labels),
            *doubts.about_the_scores(contest, decision.scores[winner], winner.spec.noise),
        ],
    )


def _label(count: int, removed: Sequence[str]) -> str:
    if not removed:
        return f"all {_inputs(count)}" if count > 1 else _inputs(count)
    shown = ", ".join(removed) if len(removed) <= _NAMES_IN_A_LABEL else f"{len(removed)} more"
    return f"{_inputs(count)} (less {shown})"


def _inputs(count: int) -> str:
    return f"{count} input{'s' * (count != 1)}"


def _sentences(contest: Contest, decision: Decision[Entry], subsets: Subsets) -> Iterator[str]:
    table, winner, best = contest.table, decision.chosen, decision.best
    by_entry = dict(zip(contest.entries, subsets, strict=True))
    (kept, *in_folds), every, scores = by_entry[winner], subsets[-1][0], decision.scores[winner]

    def listed(columns: Sequence[int]) -> str:
        return listing([table.inputs.names[j] for j in columns], _NAMES_IN_A_VERDICT)

    # The last step keeps an input even if none matters.
    if len(unpredicted_outputs(scores)) == len(table.outputs.names):
        yield "No set of inputs clearly predicts better than the outputs' mean does."
        yield f"The best that was found is {listed(kept)}."
    elif len(kept) == len(every):
        yield "Keep every input."
    else:
        yield f"Keep {len(kept)} of the {len(every)} inputs: {listed(kept)}."
    if best is winner:
        yield f"That many give the {sentences.BEST_BY[decision.criterion]} on fresh folds."
    else:
        yield (
            f"They are the fewest within one standard error of the best, {len(by_entry[best][0])} "
            f"(gap {sentences.lead_in_words(decision, best, winner)})."
        )
    if (fewest := min(len(by_entry[entry][0]) for entry in decision.supported)) < len(kept):
        yield f"The data cannot rule out as few as {fewest}."
    if shaky := [j for j in kept if 5 * sum(j in each for each in in_folds) < 4 * len(in_folds)]:
        yield (
            f"Over a fifth of the folds kept others in place of {listed(shaky)}, so this is not "
            "the only set that would do."
        )
    yield sentences.expectation(scores)
