"""Whether a model's held-out errors show that it predicts an output at all."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._validation.scores import Scores

_LEAST_R2 = 0.05  # less takes under 3% off a constant's RMSE
_BY_CHANCE = 2.0  # further standard errors for a rank correlation, since it is a second try


def unpredicted_outputs(scores: Scores, standard_errors: float = 1.0) -> list[str]:
    """Those that a constant predicts about as well.

    One outlier hides any gain in the squares, so a typical error that is halved counts too, and so
    do predictions that put the rows in order.
    """
    tally, table = scores.tally, scores.tally.table
    y = table.y[tally.rows]
    predicted = tally.by_row(scores.predictions)
    spreads, errors = np.abs(y - np.nanmedian(y, axis=0)), tally.by_row(np.abs(scores.errors))

    def is_gain(j: int, of_constant: Floats, of_model: Floats, least_share: float) -> bool:
        gain = of_constant[:, j] - of_model[:, j]
        return tally.mean(gain, j) > max(
            standard_errors * tally.standard_error(gain, j),
            least_share * tally.mean(of_constant[:, j], j),
        )

    def is_in_order(j: int) -> bool:
        own = tally.measured[:, j]
        units = min(own.sum(), tally.effective_units)
        least = max(_LEAST_R2, (standard_errors + _BY_CHANCE) ** 2 / units) ** 0.5
        return bool(least < 1 and rank_correlation(predicted[own, j], y[own, j]) > least)

    def is_predicted(j: int) -> bool:
        is_halved = np.nanmedian(errors[:, j]) < np.nanmedian(spreads[:, j]) / 2
        return (
            is_in_order(j)
            or is_gain(j, tally.squared_deviations, scores.squared_errors, _LEAST_R2)
            or (bool(is_halved) and is_gain(j, spreads, errors, 0))
        )

    return [name for j, name in enumerate(table.outputs.names) if not is_predicted(j)]


def rank_correlation(first: Sequence[float] | Floats, second: Sequence[float] | Floats) -> float:
    """Spearman's, with ties sharing their ranks. NaN if either column does not vary."""
    a, b = centred_ranks(first), centred_ranks(second)
    spread = math.sqrt((a @ a) * (b @ b))
    return float(a @ b / spread) if spread else math.nan


def centred_ranks(values: Sequence[float] | Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places] - len(values) / 2)
