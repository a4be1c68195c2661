"""Each kind of member's uncertainty and noise, as steps of a program."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._core.band_process import CONSTANT_VARIANCE
from mlpselect._core.loader import native
from mlpselect._errors import InputError
from mlpselect._export.operations import carried_out, matern, rates_of
from mlpselect._export.program import Values, join
from mlpselect._operations import Monomials
from mlpselect._predictors.band_process import BandMember
from mlpselect._predictors.compact import MOST_LOG, CompactMember
from mlpselect._predictors.gaussian_process import ProcessMember
from mlpselect._predictors.member import Member
from mlpselect._predictors.network import NetworkMember
from mlpselect._predictors.polynomial import PolynomialMember
from mlpselect._predictors.sampled import LOG_SCALE_LIMIT, SampledMember


@dataclass(frozen=True, eq=False)
class Pairs:
    """The entries of a covariance between `outputs` that are worked out, the diagonal first."""

    outputs: int
    first: Indices
    second: Indices
    is_needed: Bools  # for each output. The variance of any other may be left at 0.

    @classmethod
    def of(cls, outputs: int, *, crossed: bool) -> Pairs:
        above = np.triu_indices(outputs if crossed else 0, 1)
        first, second = (np.concatenate([np.arange(outputs), each]) for each in above)
        return cls(outputs, first, second, np.ones(outputs, bool))

    @property
    def are_crossed(self) -> bool:
        return len(self) > self.outputs

    def only_for(self, outputs: Bools) -> Pairs:
        return self if self.are_crossed else replace(self, is_needed=self.is_needed & outputs)

    def __len__(self) -> int:
        return len(self.first)

    def entries(self, matrices: Floats) -> Floats:
        return matrices[..., self.first, self.second]

    def outer(self, values: Values) -> Values:
        """Of each run of `outputs` values."""
        starts = np.arange(0, values.size, self.outputs)[:, None]
        return values.take(starts + self.first) * values.take(starts + self.second)

    def dots(self, left: list[Values], right: list[Values]) -> Values:
        zero, each = left[0].program.values(0.0), zip(self.first, self.second, strict=True)
        return join([left[i].dot(right[j]) if self.is_needed[i] else zero for i, j in each])

    def diagonal(self, values: Values) -> Values:
        return values.take(range(self.outputs))

    def correlation(self, covariance: Floats) -> Floats:
        sizes = np.sqrt(np.diagonal(covariance))
        return self.entries(covariance / np.outer(sizes, sizes))


class Spread(NamedTuple):
    function: Values
    noise: Values | None = None  # None: the member's `covariance`


@singledispatch
def spread_of(member: Member, z: Values, pairs: Pairs) -> Spread:
    raise InputError("this model's intervals cannot be exported. Use compact() (--compact).")


@spread_of.register
def _of_a_network(member: NetworkMember, z: Values, pairs: Pairs) -> Spread:
    posterior, slopes = member.posterior, by_weights(member, z, np.eye(pairs.outputs))
    moves = [each @ posterior.factor for each in slopes]
    if posterior.prior_variances is None:
        return Spread(pairs.dots(moves, moves))
    prior = pairs.dots([each * posterior.prior_variances for each in slopes], slopes)
    # The core's nudge, which keeps the difference positive through rounding.
    return Spread(prior * (1 + 1e-12 * (pairs.first == pairs.second)) - pairs.dots(moves, moves))


def by_weights(member: NetworkMember, z: Values, mixes: Floats) -> list[Values]:
    """For each row of `mixes`, the derivatives of that mix of the outputs by all the weights."""
    layers, sources, slopes = member.layers, [z], []
    for weights, biases in layers[:-1]:
        # The logistic function is (1 + tanh(s / 2)) / 2.
        gain = 1.0 if member.activation == "tanh" else 0.5
        bent = sources[-1].affine(gain * weights, gain * biases)("tanh")
        slopes.append((1 - bent * bent) * gain**2)
        sources.append(bent * gain + (1 - gain))

    source_of, unit_of, first_source, first_unit = [], [], 1, 0
    for fan_in, units in (weights.shape for weights, _ in layers):
        source_of.append(np.tile([*range(first_source, first_source + fan_in), 0], units))
        unit_of.append(np.repeat(first_unit + np.arange(units), fan_in + 1))
        first_source, first_unit = first_source + fan_in, first_unit + units
    read = join([z.program.values(1.0), *sources]).take(np.concatenate(source_of))

    derivatives = []
    for mix in mixes:
        by_sums = [z.program.values(mix)]
        for (weights, _), slope in zip(layers[:0:-1], slopes[::-1], strict=True):
            by_sums.append(slope * (by_sums[-1] @ weights.T if by_sums[1:] else weights @ mix))
        derivatives.append(join(by_sums[::-1]).take(np.concatenate(unit_of)) * read)
    return derivatives


@spread_of.register
def _of_a_polynomial(member: PolynomialMember, z: Values, pairs: Pairs) -> Spread:
    terms, roots = carried_out(z, [Monomials(member.terms)]) - member.term_means, {}
    of_means = np.sqrt(np.diagonal(member.covariance) / member.n_rows)
    for spread in member.spreads:
        offsets = 0 if spread.term_offsets is None else spread.term_offsets
        scaled = (terms - offsets) * spread.term_scales
        for j, along, across in zip(spread.outputs, spread.along, spread.across, strict=True):
            of_means[j] /= np.sqrt(spread.row_share)
            roots[j] = scaled * across
            if along.size:
                roots[j] += (scaled @ spread.directions * (along - across)) @ spread.directions.T
    each = [roots[j] for j in range(pairs.outputs)]
    products = pairs.dots(each, each) + pairs.entries(np.outer(of_means, of_means))
    return Spread(products * pairs.correlation(member.covariance))


@spread_of.register
def _of_a_process(member: ProcessMember, z: Values, pairs: Pairs) -> Spread:
    (outputs, draws, _), rows = member.logs.shape, member.centres
    constant, kernel_sums = member.constant_variance, member.kernel_sums()
    rates = rates_of(kernel_sums.length_scales).reshape(outputs, draws, -1)
    signal, noise = np.moveaxis(np.exp(2 * member.logs[..., -2:]), -1, 0)

    def variance(j: int, k: int) -> Values:
        if not pairs.is_needed[j]:
            return z.program.values(0.0)
        size, prior = float(signal[j, k]), float(signal[j, k] + constant)
        nugget = noise[j, k] / member.centre_weights[j, k] + native().PROCESS_JITTER * prior
        tables = rows, rates[j, k], nugget / size, [constant / size]
        return prior - matern(z, rows, rates[j, k]).then("explained", 1, *tables) * size

    variances = join([variance(j, k) for k, j in np.ndindex(draws, outputs)])("max", 0)
    means = carried_out(z, [kernel_sums]) + constant * member.coefficients.sum(axis=2).ravel()
    offsets = _offsets(means.take(np.arange(means.size).reshape(outputs, draws).T), outputs)
    sizes = ((variances + offsets * offsets).fold("add", outputs) / draws)("sqrt")
    return Spread(pairs.outer(sizes) * pairs.correlation(member.covariance))


@spread_of.register
def _of_a_band_process(member: BandMember, z: Values, pairs: Pairs) -> Spread:
    kernel, variances = member.kernel, []
    scores, rates = z @ kernel.projection, rates_of(kernel.length_scales)
    for j, (columns, bends) in enumerate(
        zip(kernel.column_variances, kernel.bend_variances, strict=True)
    ):
        weighted = z * columns
        to_rows = weighted @ member.rows.T + CONSTANT_VARIANCE
        for k in np.flatnonzero(bends):
            to_rows += matern(scores, member.scores, rates[k]) * bends[k]
        explained = to_rows @ member.whitenings[j].T
        prior = weighted.dot(z) + (bends.sum() + CONSTANT_VARIANCE)
        left = prior - explained.dot(explained)
        variances.append(left if pairs.is_needed[j] else z.program.values(0.0))
    sizes = join(variances)("max", 0)("sqrt")
    return Spread(pairs.outer(sizes) * pairs.correlation(member.covariance))


@spread_of.register
def _of_sampled_networks(member: SampledMember, z: Values, pairs: Pairs) -> Spread:
    count = len(member.draws.weights)
    means, log_scales = (carried_out(z, each) for each in member.operations_of_draws())
    squares = (log_scales.clip(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT) * 2)("exp")
    scales = (squares + member.draws.floors**2)("sqrt")
    noise = pairs.outer(scales) * pairs.entries(member.couplings()).ravel()
    function = pairs.outer(_offsets(means, pairs.outputs))
    return Spread(function.fold("add", len(pairs)) / count, noise.fold("add", len(pairs)) / count)


@spread_of.register
def _of_an_imitation(member: CompactMember, z: Values, pairs: Pairs) -> Spread:
    d, correlation = pairs.outputs, pairs.correlation(member.covariance)
    grown = carried_out(z, member.spread.operations()).clip(-MOST_LOG, MOST_LOG)("exp")
    total, odds = grown.take(range(d)), grown.take(range(d, 2 * d))
    noise = total / (odds + 1)
    return Spread(*(pairs.outer(each("sqrt")) * correlation for each in (noise * odds, noise)))


def _offsets(draws: Values, outputs: int) -> Values:
    return draws - draws.fold("add", outputs) / (draws.size // outputs)
