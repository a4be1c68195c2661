"""What the small network reads of a row."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._model.trained import Trained
from mlpselect._predictors.mixture import Mixture
from mlpselect._table.inputs import InputMap
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.spectra import principal_directions

_WIDE = 60  # beyond this many inputs, the first layer alone would take most of the weights
_ROWS = 400  # at which slopes are taken, and along which they are followed
_MOST_DIRECTIONS = 12  # besides one for each output
_NEGLIGIBLE = 1e-3  # of a prediction's variance
_COMPONENTS = 4  # the spread grows along these, whether or not the centre changes
_FLAT = 1e-6  # directions in which the rows hardly vary would only blow up new rows' noise


def input_map_for(trained: Trained, maps: list[InputMap], x: Floats, variances: Floats) -> InputMap:
    """The one of `maps`, if they are all alike. `variances` are those of the errors at x."""
    predictor = trained.predictor
    if not maps:
        columns = np.flatnonzero(np.isin(trained.inputs.owners, trained.used_inputs))
        return _along_the_slopes(predictor, columns, x[:_ROWS], variances[:_ROWS])
    chief = maps[int(predictor.shares.argmax())]
    if all(_reads_the_same(chief, each, x[:5]) for each in maps) and chief.width <= _WIDE:
        return chief
    columns = np.unique(np.concatenate([each.columns for each in maps]))
    if len(columns) > _WIDE or any(each.steps for each in maps):
        return _along_the_slopes(predictor, columns, x[:_ROWS], variances[:_ROWS])
    warp = chief.warp if np.array_equal(columns, chief.columns) else None
    centre, scale = centre_and_scale(warp.forward(x[:, columns]) if warp else x[:, columns])
    return InputMap(columns, (), centre, None, np.where(scale > 0, scale, 1), warp)


def _along_the_slopes(
    predictor: Mixture, columns: Indices, x: Floats, variances: Floats
) -> InputMap:
    """The directions in which the model changes most over these rows (its active subspace).

    They are mixes of its own slopes, so they also hold in directions that no known row has taken.
    """
    centre, scale = centre_and_scale(x[:, columns])
    unit = np.where(scale > 0, scale, np.inf)
    centred, outputs = x[:, columns] - centre, variances.shape[1]
    some = slice(_ROWS // min(outputs, 8))
    slopes = predictor.slopes(x[some])[:, :, columns] / np.sqrt(variances[some])[:, :, None]
    slopes = slopes.reshape(-1, len(columns)) / np.sqrt(len(slopes))
    mixes, sizes, _ = np.linalg.svd(slopes @ centred.T / np.sqrt(len(x)), full_matrices=False)
    left_out = np.cumsum(sizes[::-1] ** 2)[::-1]
    count = min(int((left_out > _NEGLIGIBLE).sum()), outputs + _MOST_DIRECTIONS)
    components = principal_directions(centred / unit, _COMPONENTS) / unit[:, None]
    directions = np.column_stack([slopes.T @ mixes[:, :count], components])
    directions /= np.linalg.norm(centred @ directions, axis=0)
    _, sizes, turns = np.linalg.svd(centred @ directions, full_matrices=False)
    # More digits would say nothing, and they are most of an exported C file.
    directions = np.char.mod("%.7g", directions @ turns[sizes > _FLAT].T).astype(float)
    return InputMap(columns, (), centre, directions, (centred @ directions).std(axis=0))


def _reads_the_same(one: InputMap, other: InputMap, x: Floats) -> bool:
    return one is other or (one.width == other.width and np.allclose(one(x), other(x)))
