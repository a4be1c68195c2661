"""The verdict as a code. It claims no more than the table of scores has tested."""

from __future__ import annotations

from mlpselect._core.problem import count_weights
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import TOLD_APART, Decision
from mlpselect._selection.search import Growth

# A gain in U, for each output, that is worth a network: about a tenth off the RMSE.
WORTHWHILE = 0.1


def outcome_of(
    contest: Contest, decision: Decision[Entry], growth: Growth, *, is_doubted: bool
) -> str:
    """The code, or CODE.CASE. `is_doubted` says that U may have passed over a better model."""
    winner = decision.chosen
    if winner.spec.hidden != ():
        return winner.engine.outcome if len(contest.ranked) > 1 else "no_rival"
    if growth.is_cut_short:
        return "inconclusive.cut_short"
    if is_doubted:
        return "inconclusive.doubted"
    if rivals := [entry for entry in contest.fair_rivals(winner) if entry in decision.scores]:
        is_settled = not growth.met_saturation and _would_have_shown(contest, decision, rivals)
        return "linear_enough" if is_settled else "too_few_rows"
    if growth.met_saturation or any(e.is_saturated and not e.is_linear for e in contest.entries):
        return "too_few_rows"
    if not all(entry.is_linear for entry in contest.ranked):
        return "inconclusive.unfair"
    return "only_linear" if len(contest.ranked) > 1 else "no_rival"


def _would_have_shown(contest: Contest, decision: Decision[Entry], rivals: list[Entry]) -> bool:
    """Whether the rows were enough to show a worthwhile gain, had a rival offered one."""
    linear, outputs = decision.chosen, len(contest.table.free_outputs)
    worthwhile = WORTHWHILE * (outputs if decision.criterion == "u" else 1)
    gain, error = max(decision.lead(entry, linear) for entry in rivals)
    return can_afford_a_network(contest, linear) and gain + TOLD_APART * error <= worthwhile


def can_afford_a_network(contest: Contest, linear: Entry) -> bool:
    """Estimating q weights from n rows costs about q / 2n in U. If that would swallow a worthwhile
    gain even for two units, a network's losing says nothing about the truth."""
    inputs = contest.training.standardised_for(linear.spec).inputs.width
    outputs = len(contest.table.free_outputs)
    return count_weights(inputs, (2,), outputs) / (2 * linear.distinct_rows) <= WORTHWHILE * outputs
