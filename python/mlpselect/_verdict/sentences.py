"""The verdict in plain words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from mlpselect._selection.contest import Entry
from mlpselect._selection.decision import TOLD_APART, Decision
from mlpselect._selection.stacking import Mix
from mlpselect._validation.scores import Scores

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


def headline(outcome: str, name: str) -> str:
    return _HEADLINES.get(outcome, "Use {name}.").format(name=name)


def mix_headline(mix: Mix, names: Names) -> str:
    if len(mix.shares) == 1:
        return headline("network", names[next(iter(mix.shares))])
    parts = "; ".join(f"{share:.0%} {names[entry]}" for entry, share in mix.shares.items())
    return f"Use the model that mixes sizes ({parts})."


def reasons(decision: Decision[Entry], names: Names, subject: str = "It") -> Iterator[str]:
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


def against_yardsticks(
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
