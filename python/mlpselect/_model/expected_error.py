"""The error that a model promises, kept so that later samples can be tested against it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._table.gaps import mean_where_measured, root_mean_squares
from mlpselect._validation.scores import Scores

GAUSSIAN_KURTOSIS = 3.0


@dataclass(frozen=True, eq=False)
class ExpectedError:
    """Of held-out errors in the data's units. Each array has an entry for each output."""

    rmse: Floats
    kurtosis: Floats
    samples: Floats

    @classmethod
    def of_scores(cls, fresh: Scores) -> ExpectedError:
        tally = fresh.tally
        weights = tally.table.weights[tally.entry_rows]
        return cls.of(fresh.errors, weights, tally.effective_units * tally.measured.mean(axis=0))

    @classmethod
    def of(cls, errors: Floats, weights: Floats | None, samples: Floats) -> ExpectedError:
        """`errors` has NaN for a gap."""
        rmse = np.nan_to_num(root_mean_squares(errors, errors, weights))
        fourths = (errors / np.where(rmse > 0, rmse, 1)) ** 4
        kurtosis = np.fmax(mean_where_measured(fourths, errors, weights), GAUSSIAN_KURTOSIS)
        return cls(rmse, kurtosis, np.maximum(samples, 1.0))
