"""Fits an evidence network to each output alone, and joins them as one predictor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NoReturn

import numpy as np

from mlpselect._arrays import Deferred, Floats
from mlpselect._core.evidence import EvidenceFit, EvidenceJob
from mlpselect._core.problem import Rows
from mlpselect._engines import evidence
from mlpselect._engines.base import Engine, Fitted, Request, Size
from mlpselect._engines.networks import member_of, noise_freedom
from mlpselect._engines.noise_covariance import correlation_across_gaps
from mlpselect._engines.pretreated import by_output
from mlpselect._errors import InputError
from mlpselect._predictors.blend import Blend, Moments
from mlpselect._predictors.forecast import Forecast
from mlpselect._predictors.laplace import WeightCovariance, weight_covariance
from mlpselect._predictors.mixture import Mixture
from mlpselect._predictors.network import NetworkMember
from mlpselect._runner.runner import Runner
from mlpselect._spec.network_each import NetworkEach
from mlpselect._storage.container import Entry
from mlpselect._table.maps import InputMap
from mlpselect._validation.training import Standardised, TrainingSet

# The prior variance of the weights that stand, at zero, for the other outputs.
_NO_VARIANCE = 1e-30


class NetworkEachEngine(Engine):
    spec_type = NetworkEach
    traits = evidence.ENGINE.traits
    policy = evidence.ENGINE.policy

    def size(self, spec: NetworkEach, training: TrainingSet) -> Size:
        rows = training.standardised_for(spec).rows
        own = evidence.ENGINE.size(spec.network, training)
        of_one = own.n_parameters - (rows.y.shape[1] - 1) * (spec.units + 1)
        return replace(own, n_parameters=of_one * rows.y.shape[1])

    def work(self, spec: NetworkEach, data: Standardised) -> float:
        alone = (replace(data, rows=rows) for rows in _rows_by_output(data.rows))
        return sum(evidence.ENGINE.work(spec.network, each) for each in alone)

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> list[Fitted]:
        jobs = [
            [evidence.ENGINE.job(_of_a_network(each), r) for r in _rows_by_output(each.data.rows)]
            for each in requests
        ]
        fits = iter(runner.run(EvidenceJob.run, [*chain(*jobs)], label))
        return [
            _collect(request, [*islice(fits, len(own))])
            for request, own in zip(requests, jobs, strict=True)
        ]

    def read_member(self, entry: Entry, inputs: InputMap, outputs: int) -> NoReturn:
        raise InputError("a network for each output is stored as a blend of networks.")

    def slimmed(self, predictor: Mixture) -> Mixture:
        assert isinstance(predictor, Blend)
        return Blend.by(predictor.recipe, [*map(evidence.ENGINE.slimmed, predictor.parts)])


def _of_a_network(request: Request) -> Request:
    assert isinstance(request.spec, NetworkEach)
    return replace(request, spec=request.spec.network)


def _rows_by_output(rows: Rows) -> list[Rows]:
    return [
        Rows(rows.x[own], y[own, None], rows.weights[own] / rows.weights[own].mean())
        for y, own in zip(rows.y.T, ~np.isnan(rows.y.T), strict=True)
    ]


def _collect(request: Request, fits: Sequence[Sequence[EvidenceFit]]) -> Fitted:
    data, network = request.data, _of_a_network(request)
    law, count = evidence.law_of(network.spec), len(fits)
    members = [[member_of(network, fit, fit.precisions) for fit in own] for own in fits]
    shares = [np.array([fit.weight for fit in own]) for own in fits]
    alone = list(zip(members, shares, strict=True))
    centres = np.hstack(
        [np.tensordot(s, [m.outputs(data.rows.x) for m in own], 1) for own, s in alone]
    )
    sizes = np.sqrt([s @ [m.covariance.item() for m in own] for own, s in alone])
    correlation = correlation_across_gaps((centres - data.rows.y) / sizes)
    parts = []
    for j, rows in enumerate(_rows_by_output(data.rows)):
        wide = (_widened(m, j, sizes, correlation) for m in members[j])
        if data.held_out is None:
            freedom = noise_freedom(network.spec)
            wide = (
                replace(
                    w, weight_covariance=Deferred.ready(_covariance(m, rows, freedom, j, count))
                )
                for w, m in zip(wide, members[j], strict=True)
            )
        parts.append(Mixture(data.outputs, law, tuple(wide), shares[j]))
    predictor = by_output(parts, np.eye(count))
    assert isinstance(predictor, Blend)
    if data.held_out is None:
        return Fitted.of(request, predictor)
    moments = Moments.of([*map(_probed, parts, fits, np.eye(count))])
    return Fitted.of(
        request, predictor, predictor.recipe.forecast(moments, predictor.typical_noise[None])
    )


def _probed(part: Mixture, fits: Sequence[EvidenceFit], is_own: Floats) -> Forecast:
    means = np.array([fit.probe_means for fit in fits]) * is_own
    uncertainty = np.array([fit.probe_covariances for fit in fits]) * np.diag(is_own)
    return Forecast(part.law, part.shares, means, part.noise, uncertainty)


def _padded(values: Floats, member: NetworkMember, output: int, count: int, fill: float) -> Floats:
    """`values` has a row for each weight of a network of one output."""
    last = member.hidden[-1] + 1
    places = np.repeat(
        [len(values) - last, len(values)], [output * last, (count - 1 - output) * last]
    )
    return np.insert(values, places, fill, axis=0)


def _widened(
    member: NetworkMember, output: int, sizes: Floats, correlation: Floats
) -> NetworkMember:
    """It predicts 0 for the other outputs."""
    sizes = np.where(np.arange(len(sizes)) == output, np.sqrt(member.covariance.item()), sizes)
    return replace(
        member,
        theta=_padded(member.theta, member, output, len(sizes), 0),
        precisions=_padded(member.precisions, member, output, len(sizes), 1 / _NO_VARIANCE),
        covariance=correlation * np.outer(sizes, sizes),
    )


def _covariance(
    member: NetworkMember, rows: Rows, noise_freedom: float, output: int, count: int
) -> WeightCovariance:
    own = weight_covariance(member, rows, noise_freedom)
    prior = own.prior_variances
    return WeightCovariance(
        _padded(own.factor, member, output, count, 0),
        None if prior is None else _padded(prior, member, output, count, _NO_VARIANCE),
    )


ENGINE = NetworkEachEngine()
