"""What a transfer puts before and after the original model's steps."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Indices
from mlpselect._export.program import Values
from mlpselect._export.reading import Row
from mlpselect._export.spreads import Pairs
from mlpselect._model.transfer.predictor import Transferred


class _EncodedRow(Row):
    def encoded(self, columns: Indices) -> Values:
        return self.x.take(columns)


def as_original(row: Row, predictor: Transferred) -> Row:
    if (mapping := predictor.standardisation) is None:
        return type(row)(row.x, predictor.original)
    columns = np.flatnonzero(np.isin(row.trained.inputs.owners, row.trained.used_inputs))
    x, width = row.encoded(columns), len(mapping.offset)
    taken = x.take(np.searchsorted(columns, mapping.sources.T))
    values = (taken * mapping.taps.T.ravel()).fold("add", width) + mapping.offset
    if len(mapping.back):
        values += x @ mapping.into[columns] @ mapping.back
    return _EncodedRow(values, predictor.original)


def with_transfer_error(
    function: Values, noise: Values, predictor: Transferred, pairs: Pairs
) -> tuple[Values, Values]:
    """From the original's covariances, as `Transferred._forecast`."""
    stretch = pairs.entries(np.outer(predictor.stretch, predictor.stretch))
    factor = predictor.original.predictor.law.variance_factor
    return (
        function * stretch + pairs.entries(predictor.bias_covariance),
        noise * (factor * stretch) + pairs.entries(predictor.added_noise),
    )
