"""A predictor's centre and intervals, as steps of a program."""

from __future__ import annotations

from itertools import compress

import numpy as np

from mlpselect._export.operations import carried_out
from mlpselect._export.program import Values, join, weighted_sum
from mlpselect._export.reading import Row, as_mean, in_data_units
from mlpselect._export.spreads import Pairs, Spread, spread_of
from mlpselect._export.transferred import as_original, with_transfer_error
from mlpselect._model.transfer.predictor import Transferred
from mlpselect._predictors.blend import LEAST_VARIANCE, Blend
from mlpselect._predictors.forecast import AVERAGING_ROUNDS, reach_of
from mlpselect._predictors.member import Member
from mlpselect._predictors.mixture import Mixture

_NO_INPUTS = np.zeros((1, 0))


def prediction(row: Row) -> Values:
    return as_mean(_transformed_centre(row), row.trained.predictor.outputs)


def interval(row: Row, level: float) -> tuple[Values, Values]:
    predictor = row.trained.predictor
    outputs, size = predictor.outputs, np.abs(predictor.outputs.matrix).max(axis=0)
    # An output that is a mix of the others needs their covariances.
    pairs = Pairs.of(len(outputs.free), crossed=len(outputs.free) < len(size))
    function, noise = _covariances(row, predictor, pairs)
    unit, times = outputs.matrix / size, 1 + (pairs.first != pairs.second)[:, None]
    variances = (function + noise * predictor.law.variance_factor) @ (
        unit[pairs.first] * unit[pairs.second] * times
    )
    half = variances("max", 0)("sqrt") * (size * row.trained.calibration.get().multiples(level))
    centre = _transformed_centre(row)
    return in_data_units(centre - half, outputs), in_data_units(centre + half, outputs)


def _transformed_centre(row: Row) -> Values:
    predictor = row.trained.predictor
    return _centre(row, predictor).affine(predictor.outputs.matrix, predictor.outputs.offset)


def _centre(row: Row, predictor: Mixture) -> Values:
    if isinstance(predictor, Transferred):
        return _centre(as_original(row, predictor), predictor.original.predictor)
    parts = [(_average(row, part), w) for part, w in predictor.weighted_parts if w.any()]
    return weighted_sum([centre for centre, _ in parts], np.array([w for _, w in parts]))


def _average(row: Row, mixture: Mixture) -> Values:
    each = [_outputs(row, member) for member in mixture.members]
    mean, values = weighted_sum(each, mixture.shares), join(each)
    reach = reach_of(mixture.law, mixture.shares, mixture.noise)
    for _ in range(0 if reach is None else AVERAGING_ROUNDS):
        offsets = (values - mean) / reach
        pull = np.repeat(mixture.shares, mean.size) / (offsets * offsets + 1)("sqrt")
        mean = (pull * values).fold("add", mean.size) / pull.fold("add", mean.size)
    return mean


def _outputs(row: Row, member: Member) -> Values:
    if not member.inputs.width:
        return row.x.program.values(member.outputs(_NO_INPUTS))
    return carried_out(row.standardised(member.inputs), member.operations())


def _covariances(row: Row, predictor: Mixture, pairs: Pairs) -> tuple[Values, Values]:
    """The function's, with the members' disagreement, and the noise's scale matrix."""
    if isinstance(predictor, Transferred):
        own = _covariances(as_original(row, predictor), predictor.original.predictor, pairs)
        return with_transfer_error(*own, predictor, pairs)
    if isinstance(predictor, Blend):
        return _of_a_blend(row, predictor, pairs)
    members, shares = predictor.members, predictor.shares
    spreads = [_spread(row, predictor, member, pairs) for member in members]
    function = weighted_sum([each.function for each in spreads], shares)
    if len(members) > 1:
        offsets = join([_outputs(row, member) for member in members]) - _average(row, predictor)
        function += (pairs.outer(offsets) * np.repeat(shares, len(pairs))).fold("add", len(pairs))
    constant = row.x.program.values
    if not any(each.noise for each in spreads):
        return function, constant(pairs.entries(predictor.typical_noise))
    noise = [
        each.noise or constant(pairs.entries(member.covariance))
        for each, member in zip(spreads, members, strict=True)
    ]
    return function, weighted_sum(noise, shares)


def _spread(row: Row, mixture: Mixture, member: Member, pairs: Pairs) -> Spread:
    if member.inputs.width:
        return spread_of(member, row.standardised(member.inputs), pairs)
    alone = Mixture(mixture.outputs, mixture.law, (member,), np.ones(1))
    forecast = alone.forecast(np.zeros((1, len(row.trained.inputs.owners))))
    fixed = forecast.covariance(noise=False), forecast.row_noise
    return Spread(*(row.x.program.values(pairs.entries(each)) for each in fixed))


def _of_a_blend(row: Row, blend: Blend, pairs: Pairs) -> tuple[Values, Values]:
    """As `Recipe.forecast`."""
    recipe, d = blend.recipe, pairs.outputs
    lends = np.asarray(recipe.spread.any(axis=1))
    shares = recipe.spread[lends]
    parts = [
        _covariances(row, part, pairs.only_for(own > 0))
        for part, own in zip(compress(blend.parts, lends), shares, strict=True)
    ]
    variances = join([pairs.diagonal(f + n) for f, n in parts])("max", LEAST_VARIANCE)
    pooled = (variances("log") * shares.ravel()).fold("add", d)("exp") * recipe.scale
    roots = (pooled / variances)("sqrt")
    own = pairs.outer(roots * np.sqrt(shares).ravel())
    functions, noises = map(join, zip(*parts, strict=True))
    function, noise = ((each * own).fold("add", len(pairs)) for each in (functions, noises))
    if pairs.are_crossed:
        each = noises * pairs.outer(roots) * np.repeat(shares.mean(axis=1), len(pairs))
        shape = each.fold("add", len(pairs))
        stretch = pairs.diagonal(noise) / pairs.diagonal(shape)("max", LEAST_VARIANCE)
        noise = shape * pairs.outer(stretch("sqrt"))
    offsets = join([_centre(row, part) for part in blend.parts]) - _centre(row, blend)
    apart = pairs.outer(offsets * np.sqrt(recipe.centre).ravel())
    return function + apart.fold("add", len(pairs)), noise
