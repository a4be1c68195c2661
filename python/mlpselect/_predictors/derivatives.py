"""The chain rule through a mixture's average, and through what is done to its inputs."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._predictors.forecast import AVERAGING_ROUNDS
from mlpselect._table.maps import InputMap, read_steps, slopes_before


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
    steps = read_steps(inputs.steps, len(inputs.columns), inputs.reference)
    slopes = slopes_before(steps, inputs.warped(x), slopes)
    if inputs.warp:
        slopes = slopes * np.exp(inputs.warp.log_slope(x[:, inputs.columns]))[:, None]
    return slopes
