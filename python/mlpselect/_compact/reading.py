"""What the small network reads of a row."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._predictors.mixture import Mixture
from mlpselect._table.inputs import InputMap
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.spectra import preprocessed, principal_directions

_WIDE = 60  # beyond this many inputs, the first layer alone would take most of the weights
_COMPONENTS = 15
_RCOND = 1e-6  # directions in which the rows hardly vary would only blow up new rows' noise


def input_map_for(predictor: Mixture, x: Floats, centres: Floats) -> InputMap:
    """The model's own if it has only one. Otherwise it takes after that of the weightiest member."""
    maps = [member.inputs for member in predictor.members]
    chief = maps[int(predictor.shares.argmax())]
    if all(_reads_the_same(chief, each, x[:5]) for each in maps) and chief.width <= _WIDE:
        return chief
    columns = np.unique(np.concatenate([each.columns for each in maps]))
    warp, steps, reference = None, chief.steps[:0], None
    if len(columns) == len(chief.columns):
        columns, warp, steps, reference = chief.columns, chief.warp, chief.steps, chief.reference
    values, centre, scale = preprocessed(
        warp.forward(x[:, columns]) if warp else x[:, columns], steps, reference
    )
    if len(columns) <= _WIDE:
        return InputMap(
            columns, steps, centre, None, np.where(scale > 0, scale, 1), warp, reference
        )
    unit = np.where(scale > 0, scale, np.inf)[:, None]
    scaled = (values - centre) / unit.T
    linear = np.linalg.lstsq(scaled, centres - centres.mean(axis=0), rcond=_RCOND)[0]
    directions = np.column_stack([linear, principal_directions(scaled, _COMPONENTS)]) / unit
    sizes = centre_and_scale((values - centre) @ directions)[1]
    return InputMap(
        columns, steps, centre, directions[:, sizes > 0], sizes[sizes > 0], warp, reference
    )


def _reads_the_same(one: InputMap, other: InputMap, x: Floats) -> bool:
    return one is other or (one.width == other.width and np.allclose(one(x), other(x)))
