"""Derivatives of a model's predictions by its inputs, in the data's units."""

from __future__ import annotations

import math

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._predictors.forecast import AVERAGING_ROUNDS, reach_of
from mlpselect._predictors.mixture import Mixture
from mlpselect._table.inputs import InputMap
from mlpselect._table.spectra import apply_steps, filter_matrix, standard_normal_variate


def input_slopes(mixture: Mixture, x: Floats) -> Floats:
    """Rows x outputs x encoded columns."""
    forecast, outputs = mixture.forecast(x, with_uncertainty=False), mixture.outputs
    reach = reach_of(mixture.law, mixture.shares, mixture.noise)
    shares = _shares_of_average(forecast.means, mixture.shares, reach)
    slopes = np.zeros((len(x), len(outputs.free), x.shape[1]))
    for member, z, share in zip(mixture.members, mixture.member_inputs(x), shares, strict=True):
        by_z = share[:, :, None] * member.slopes(z)
        slopes[:, :, member.inputs.columns] += _through_inputs(member.inputs, x, by_z)
    stretch = np.exp(-outputs.transform.log_slope(outputs.to_data(forecast.mean())))
    return np.asarray(stretch[:, :, None] * (outputs.matrix.T @ slopes))


def _shares_of_average(values: Floats, weights: Floats, reach: Floats | None) -> Floats:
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


def _through_inputs(inputs: InputMap, x: Floats, slopes: Floats) -> Floats:
    slopes = slopes / inputs.scale
    if inputs.directions is not None:
        slopes = slopes @ inputs.directions.T
    for i, step in reversed(list(enumerate(inputs.steps))):
        if step == "snv":
            slopes = _through_snv(apply_steps(x[:, inputs.columns], inputs.steps[:i]), slopes)
        else:
            slopes = slopes @ filter_matrix(step, len(inputs.columns)).T
    return slopes


def _through_snv(spectra: Floats, slopes: Floats) -> Floats:
    """With v = SNV(x) and deviation s: dv/dx = (I - 11'/p - vv'/(p - 1)) / s."""
    unit = standard_normal_variate(spectra)[:, None] / math.sqrt(spectra.shape[1] - 1)
    deviation = np.where(unit.any(axis=2), spectra.std(axis=1, ddof=1)[:, None], np.inf)
    along = (slopes * unit).sum(axis=2, keepdims=True)
    centred = slopes - slopes.mean(axis=2, keepdims=True)
    return np.asarray((centred - along * unit) / deviation[:, :, None])
