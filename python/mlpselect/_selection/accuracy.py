"""Compares errors alone, since U also weighs the error bars and can favour the larger error."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._selection.decision import TOLD_APART, Key
from mlpselect._validation.scores import Scores, Tally

_WORTH_SAYING = 1.25  # ratio of RMSE


def clearly_more_accurate(scores: Mapping[Key, Scores], than: Key, output: int) -> list[Key]:
    """In the table's order."""
    ours = scores[than]
    return [key for key, theirs in scores.items() if _is_clearly_lower(theirs, ours, output)]


def _is_clearly_lower(lower: Scores, higher: Scores, output: int) -> bool:
    """A few wild rows make squared errors unsure, so absolute errors may vouch for the gain."""
    if not higher.rmse[output] > _WORTH_SAYING * lower.rmse[output]:
        return False
    squares = lower.squared_errors[:, output], higher.squared_errors[:, output]
    return _is_clear(lower.tally, output, *squares) or _is_clear(
        lower.tally, output, *np.sqrt(squares)
    )


def _is_clear(tally: Tally, output: int, lower: Floats, higher: Floats) -> bool:
    return tally.mean(higher - lower, output) > TOLD_APART * tally.standard_error(
        higher - lower, output
    )
