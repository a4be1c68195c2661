"""Whether a model's held-out errors show that it predicts an output at all."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._validation.scores import Scores

_LEAST_R2 = 0.05  # less takes under 3% off a constant's RMSE


def unpredicted_outputs(scores: Scores, standard_errors: float = 1.0) -> list[str]:
    """Those that a constant predicts about as well.

    One outlier hides any gain in the squares, so a typical error that is halved counts too.
    """
    tally, table = scores.tally, scores.tally.table
    y = table.y[tally.rows]
    spreads, errors = np.abs(y - np.nanmedian(y, axis=0)), tally.by_row(np.abs(scores.errors))

    def is_gain(j: int, of_constant: Floats, of_model: Floats, least_share: float) -> bool:
        gain = of_constant[:, j] - of_model[:, j]
        return tally.mean(gain, j) > max(
            standard_errors * tally.standard_error(gain, j),
            least_share * tally.mean(of_constant[:, j], j),
        )

    def is_predicted(j: int) -> bool:
        is_halved = np.nanmedian(errors[:, j]) < np.nanmedian(spreads[:, j]) / 2
        return is_gain(j, tally.squared_deviations, scores.squared_errors, _LEAST_R2) or (
            bool(is_halved) and is_gain(j, spreads, errors, 0)
        )

    return [name for j, name in enumerate(table.outputs.names) if not is_predicted(j)]
