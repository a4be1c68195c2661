"""Mixes networks of several sizes, where their held-out densities say that this predicts better."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._engines.base import Fitted
from mlpselect._predictors.forecast import Forecast
from mlpselect._selection.contest import Entry
from mlpselect._selection.decision import Decision
from mlpselect._validation.scores import Scores

_TEMPERATURE = 0.07  # in U, for each output
_EM_STEPS = 5
_MOST_ENTRIES = 8
_LEAST_SHARE = 0.04


@dataclass(frozen=True, eq=False)
class Mix:
    shares: Mapping[Entry, float]  # the leading entry first
    scores: Scores

    @property
    def parts(self) -> tuple[list[Fitted], list[float]]:
        return [entry.fitted for entry in self.shares if entry.fitted], list(self.shares.values())

    def of_scores(self, scores: Sequence[Scores]) -> Scores:
        """The same mix of the entries' scores on other folds."""
        return mix_entries(self.shares, dict(zip(self.shares, scores, strict=True))).scores


def mix_entries(shares: Mapping[Entry, float], scores: Mapping[Entry, Scores]) -> Mix:
    """The entries must share their output transform and noise law."""
    each = [scores[entry] for entry in shares]
    folds = tuple(
        replace(same[0], forecast=Forecast.mix([f.forecast for f in same], list(shares.values())))
        for same in zip(*(one.folds for one in each), strict=True)
    )
    return Mix(shares, Scores.of_forecasts(each[0].tally, folds))


def average_sizes(decision: Decision[Entry]) -> Mix | None:
    """None if the chosen entry alone does as well, or if its kind or the best's is not mixed."""
    kinds = {decision.best.engine, decision.chosen.engine}
    if decision.criterion != "u" or not all(engine.traits.is_stacked for engine in kinds):
        return None
    entries = [entry for entry in decision.scores if _law_of(entry) == _law_of(decision.best)]
    shares = stacking_shares([decision.scores[entry] for entry in entries])
    order = [i for i in np.argsort(-shares, kind="stable") if shares[i] > 0]
    if [entries[i] for i in order] == [decision.chosen]:
        return None
    mix = mix_entries({entries[i]: float(shares[i]) for i in order}, decision.scores)
    gain, error = mix.scores.lead_over(decision.scores[decision.chosen])
    # A linear model is worth keeping for its own sake, unless the gain is clear.
    return mix if gain > (error if decision.chosen.is_linear else 0) else None


def stacking_shares(scores: Sequence[Scores]) -> Floats:
    """Shares by U, moved a few steps of EM towards those of the best held-out mixture.

    Following EM to its end fits the folds' luck, and leaves too few networks to average.
    """
    tally = scores[0].tally
    u = np.array([each.u for each in scores])
    shares = np.exp((u - u.max()) / (_TEMPERATURE * len(tally.table.free_outputs)))
    densities = np.array([each.pointwise for each in scores])
    with np.errstate(divide="ignore"):
        for _ in range(_EM_STEPS):
            joint = densities + np.log(shares)[:, None]
            shares = np.exp(joint - np.logaddexp.reduce(joint, axis=0)) @ tally.shares
    shares[np.argsort(-shares, kind="stable")[_MOST_ENTRIES:]] = 0
    shares[shares < _LEAST_SHARE * shares.sum()] = 0
    return np.asarray(shares / shares.sum())


def _law_of(entry: Entry) -> tuple[object, ...]:
    return entry.engine, entry.spec.transform or "none", entry.spec.noise or "gaussian"
