"""The chain rule through a mixture's average, and through what is done to its inputs."""

from __future__ import annotations

import math

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._predictors.forecast import AVERAGING_ROUNDS
from mlpselect._table.inputs import InputMap
from mlpselect._table.spectra import apply_steps, filter_matrix, standard_normal_variate


def shares_of_average(values: Floats, weights: Floats, reach: Floats | None) -> Floats:
    """The derivative of `average` by each member's value, carried through each of its rounds."""
    shares = np.broadcast_to(weights[:, None, None], values.shape)
    if reach is None:
        return shares
    mean = (shares * values).sum(axis=0)
    for _ in range(AVERAGING_ROUNDS):
        offsets = (values - mean) / reach
        damping = 1 / np.hypot(1, offsets)
        pull = weights[:, None, None] * damping
        pull /= pull.sum(axis=0)
        mean = (pull * values).sum(axis=0)
        via_pull = -pull * offsets * damping**2 * (values - mean) / reach
        shares = pull + via_pull - via_pull.sum(axis=0) * shares
    return shares


def through_inputs(inputs: InputMap, x: Floats, slopes: Floats) -> Floats:
    slopes = slopes / inputs.scale
    if inputs.directions is not None:
        slopes = slopes @ inputs.directions.T
    for i, step in reversed(list(enumerate(inputs.steps))):
        if step == "snv":
            slopes = _through_snv(apply_steps(inputs.warped(x), inputs.steps[:i]), slopes)
        else:
            slopes = slopes @ filter_matrix(step, len(inputs.columns)).T
    if inputs.warp:
        slopes = slopes * np.exp(inputs.warp.log_slope(x[:, inputs.columns]))[:, None]
    return slopes


def _through_snv(spectra: Floats, slopes: Floats) -> Floats:
    """With v = SNV(x) and deviation s: dv/dx = (I - 11'/p - vv'/(p - 1)) / s."""
    unit = standard_normal_variate(spectra)[:, None] / math.sqrt(spectra.shape[1] - 1)
    deviation = np.where(unit.any(axis=2), spectra.std(axis=1, ddof=1)[:, None], np.inf)
    along = (slopes * unit).sum(axis=2, keepdims=True)
    centred = slopes - slopes.mean(axis=2, keepdims=True)
    return np.asarray((centred - along * unit) / deviation[:, :, None])
