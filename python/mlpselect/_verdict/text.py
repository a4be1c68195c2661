"""The verdict in plain words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mlpselect._core.problem import count_weights
from mlpselect._result.candidate import Candidate
from mlpselect._selection.choice import TOLD_APART, Choice
from mlpselect._selection.contest import Contest, Entry

# A gain in U, for each output, that is worth a network: about a tenth off the RMSE.
_WORTHWHILE = 0.1


def outcome_of(contest: Contest, first: Choice, final: Choice, no_room: bool) -> str:
    """'network', 'linear_enough', 'too_few_rows' or 'no_rival'.

    `no_room` says that the automatic search met saturation.
    """
    if final.chosen.spec.hidden:
        return "network" if len(contest.ranked) > 1 else "no_rival"
    if not any(entry.spec.hidden for entry in contest.ranked):
        saturated = any(entry.is_saturated and entry.spec.hidden for entry in contest.entries)
        return "too_few_rows" if saturated or no_room else "no_rival"
    # Networks that lost by far in warm refits may not have been confirmed.
    scores = (final if any(e.spec.hidden for e in final.scores) else first).scores
    networks = [entry for entry in scores if entry.spec.hidden]
    assert final.chosen.fitted
    rows, linear = final.chosen.fitted.data.rows, scores[final.chosen]
    worthwhile = _WORTHWHILE * rows.y.shape[1]
    # Estimating q weights from n rows costs about q / 2n in U. If that would swallow a worthwhile
    # gain even for two units, a network's losing says nothing about the truth.
    cost = count_weights(rows.x.shape[1], (2,), rows.y.shape[1]) / (2 * final.chosen.distinct_rows)
    gain, error = max(scores[entry].lead_over(linear) for entry in networks)
    is_settled = cost <= worthwhile and gain + TOLD_APART * error <= worthwhile
    return "linear_enough" if is_settled else "too_few_rows"


def leaves_accuracy_unused(recommended: Candidate, first: Choice, outcome: str) -> bool:
    """Whether one fixed decay seems to cost a worthwhile gain.

    It does if the winner is held back by overfitting, which costs about half of what separates its
    training rows from its held-out ones, or if larger networks found more but could not keep it.
    """
    if outcome != "network":
        return outcome == "too_few_rows"
    assert recommended.model and recommended._scores
    stated = recommended._fresh or recommended._scores
    table = stated.tally.table
    overfitting = (recommended.model._trained.log_likelihood / len(table) - stated.u) / 2
    unkept = first.scores[first.best].u - stated.u
    return max(overfitting, unkept) > _WORTHWHILE * len(table.free_outputs)


def verdict_text(
    outcome: str,
    first: Choice,
    final: Choice,
    supported: Sequence[Entry],
    labels: Mapping[Entry, str],
) -> str:
    def name(entry: Entry) -> str:
        return labels[entry].replace("linear", "the linear model", 1)

    winner, score = final.chosen, final.scores[final.chosen]
    opening = {
        "linear_enough": f"Use {name(winner)}: the linear model is enough.",
        "too_few_rows": f"Use {name(winner)} for now: there are too few rows to tell whether a "
        "network would do better.",
        "no_rival": f"Use {name(winner)}, but no rival was scored.",
    }.get(outcome, f"Use {name(winner)}.")
    sentences = [
        opening.replace("the linear model: the linear model is", "the linear model: it is")
    ]
    where = " on fresh folds" if score.folds else ""
    if len(final.scores) > 1:
        if winner is final.best:
            sentences.append(f"It has the highest U{where}.")
        else:
            gap, error = final.gap(winner)
            sentences.append(
                f"It is the simplest candidate within one standard error of the best{where}, "
                f"{name(final.best)} (gap {gap:.3f} ± {error:.3f})."
            )
    if rival := final.best_simpler:
        lead, error = score.lead_over(final.scores[rival])
        sentences.append(
            f"It leads the best simpler one, {name(rival)}, by {lead:.3f} ± {error:.3f}."
        )
    if first.chosen is not winner:
        sentences.append(f"This overrules the warm refits, which chose {name(first.chosen)}.")
    if others := [name(entry) for entry in supported if entry is not winner]:
        sentences.append(f"The data cannot rule out {'; '.join(others)}.")
    if score.folds:
        sentences.append(f"On new rows, expect a log density of {score.u:.2f} ± {score.u_se:.2f}.")
    else:
        sentences.append(
            f"Its U of {score.u:.2f} ± {score.u_se:.2f} was not checked on fresh folds, and may "
            "flatter it."
        )
    return " ".join(sentences)
