"""The labels and the verdict of an elimination, which speak of inputs and not of sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlpselect._findings.finding import Notice
from mlpselect._findings.wording import listing
from mlpselect._result.candidate import Candidate
from mlpselect._result.selection import Selection
from mlpselect._verdict.score_flags import unpredicted_outputs

_NAMES_IN_A_LABEL = 3
_NAMES_IN_A_VERDICT = 30
# These compare sizes of network.
_NOT_ABOUT_INPUTS = ("at_edge", "output_worse", "saturated")


def in_terms_of_inputs(selection: Selection, subsets: Sequence[Sequence[list[int]]]) -> Selection:
    """`subsets` has, for each candidate, its own columns and then those of each fold."""
    names = selection._table.inputs.names
    renamed = {}
    for i, candidate in enumerate(selection.candidates):
        own, before = subsets[i][0], subsets[min(i + 1, len(subsets) - 1)][0]
        flags = tuple(f for f in candidate.flags if f == "saturated" or f not in _NOT_ABOUT_INPUTS)
        label = _label(len(own), [names[j] for j in before if j not in own])
        renamed[candidate] = replace(candidate, label=label, flags=flags)

    winner = renamed[selection.recommended]
    assert winner.model and winner._fresh
    own_codes = {flag.code for flag in selection.recommended.flags} | {*_NOT_ABOUT_INPUTS}
    result = replace(
        selection,
        candidates=tuple(renamed.values()),
        recommended=winner,
        supported=tuple(renamed[each] for each in selection.supported),
        model=winner.model,
        _model_scores=winner._fresh,
        warnings=(
            *(Notice(f"{winner.label}: {flag.message}", flag.code) for flag in winner.flags),
            *(notice for notice in selection.warnings if notice.code not in own_codes),
        ),
    )
    outcome = "inputs_removed" if winner is not result.candidates[-1] else "all_inputs"
    return replace(result, verdict=_verdict(result, subsets), outcome=outcome)


def _label(count: int, removed: Sequence[str]) -> str:
    if not removed:
        return f"all {_inputs(count)}" if count > 1 else _inputs(count)
    shown = ", ".join(removed) if len(removed) <= _NAMES_IN_A_LABEL else f"{len(removed)} more"
    return f"{_inputs(count)} (less {shown})"


def _inputs(count: int) -> str:
    return f"{count} input{'s' * (count != 1)}"


def _verdict(selection: Selection, subsets: Sequence[Sequence[list[int]]]) -> str:
    names, winner = selection._table.inputs.names, selection.recommended
    by_candidate = dict(zip(selection.candidates, subsets, strict=True))
    (kept, *in_folds), every = by_candidate[winner], subsets[-1][0]

    def size(candidate: Candidate) -> int:
        return len(by_candidate[candidate][0])

    def listed(columns: Sequence[int]) -> str:
        return listing([names[j] for j in columns], _NAMES_IN_A_VERDICT)

    sentences = ["Partial result."] if selection.partial else []
    # The last step keeps an input even if none matters.
    if len(unpredicted_outputs(selection._model_scores)) == len(selection.output_names):
        sentences.append("No set of inputs clearly predicts better than the outputs' mean does.")
        sentences.append(f"The best that was found is {listed(kept)}.")
    elif len(kept) == len(every):
        sentences.append("Keep every input.")
    else:
        sentences.append(f"Keep {len(kept)} of the {len(every)} inputs: {listed(kept)}.")
    if (best := selection.best()) is winner:
        sentences.append("That many give the highest U on fresh folds.")
    else:
        sentences.append(
            f"They are the fewest within one standard error of the best, {size(best)} "
            f"(gap {winner.gap:.3f} ± {winner.gap_se:.3f})."
        )
    if fewer := [str(size(each)) for each in selection.supported if size(each) < len(kept)]:
        sentences.append(f"The data cannot rule out as few as {fewer[0]}.")
    if shaky := [j for j in kept if 5 * sum(j in each for each in in_folds) < 4 * len(in_folds)]:
        sentences.append(
            f"Over a fifth of the folds kept others in place of {listed(shaky)}, so this is not "
            "the only set that would do."
        )
    sentences.append(f"On new rows, expect a log density of {winner.u:.2f} ± {winner.u_se:.2f}.")
    return " ".join(sentences)
