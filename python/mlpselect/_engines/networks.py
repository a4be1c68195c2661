"""What the engines that fit networks share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from mlpselect import _limits as limits
from mlpselect._arrays import Deferred, Floats
from mlpselect._core.problem import Fit, Problem, Rows, count_weights
from mlpselect._engines.base import Engine, Family, Fitted, Request, Size
from mlpselect._errors import InputError
from mlpselect._predictors.forecast import Forecast
from mlpselect._predictors.laplace import WeightCovariance, weight_covariance
from mlpselect._predictors.law import STUDENT_FREEDOM, Law
from mlpselect._predictors.mixture import Mixture
from mlpselect._predictors.network import NetworkMember
from mlpselect._spec.candidates import Network, Spec
from mlpselect._storage.container import Entry
from mlpselect._table.maps import InputMap
from mlpselect._validation.training import Standardised, TrainingSet

# On a table of more than twice this many rows, the starts compete on a random part of it.
_SCREENING_ROWS = 1_000
# The share of a start's steps that are then taken on all rows.
_SHARE_ON_ALL_ROWS = 0.15
# Rows beyond these count as no work, so that a long table still gets networks of a useful size.
_MOST_ROWS = 10_000
_PER_UNIT_VALUE = 100  # the activation and the passes over each unit, in multiplications
# Over six modes these give a variance to within about 12%.
_DRAWS_FOR_A_COVARIANCE = 24


class NetworkEngine(Engine):
    spec_type = Network
    member_type = NetworkMember
    screening_rows_per_weight: int
    # Of the starts, the share that a checking fold takes, and the fewest.
    check_starts: tuple[float, int]

    def size(self, spec: Network, training: TrainingSet) -> Size:
        rows = training.standardised_for(spec).rows
        count = count_weights(rows.x.shape[1], spec.hidden, rows.y.shape[1])
        if count > limits.MAX_WEIGHTS:
            raise InputError(
                f"the network of {spec} on {rows.x.shape[1]:,} inputs has {count:,} weights; the "
                f"limit is {limits.MAX_WEIGHTS:,}. Use fewer units, or components= (--components)."
            )
        return Size(Family.NETWORK if spec.hidden else Family.LINEAR, count)

    def work(self, network: Network, data: Standardised) -> float:
        (n, inputs), outputs = data.rows.x.shape, data.rows.y.shape[1]
        widths = [inputs, *network.hidden, outputs]
        weights = count_weights(inputs, network.hidden, outputs)
        screened = self._screening_rows(weights)
        counted = n if n <= 2 * screened else screened + _SHARE_ON_ALL_ROWS * min(n, _MOST_ROWS)
        step = self._work_of_a_solve(widths, weights, n, counted)
        # All outputs share the hidden units' values, and each has only its own last weights.
        per_output = weights - (outputs - 1) * (widths[-2] + 1)
        per_row = _PER_UNIT_VALUE * sum(widths[1:]) + 4 * outputs * per_output
        return float(step + counted * per_row)

    def slimmed(self, predictor: Mixture) -> Mixture:
        """A few draws stand in for each covariance of the weights, which grows as their square."""

        def slim(member: NetworkMember, seed: int) -> NetworkMember:
            if member.theta.size <= _DRAWS_FOR_A_COVARIANCE:
                return member
            draws = member.posterior.draw(np.random.default_rng(seed), _DRAWS_FOR_A_COVARIANCE)
            factor = draws.T / math.sqrt(_DRAWS_FOR_A_COVARIANCE)
            return replace(member, weight_covariance=Deferred.ready(WeightCovariance(factor)))

        members = networks_of(predictor)
        return replace(predictor, members=tuple(map(slim, members, range(len(members)))))

    def read_member(self, entry: Entry, inputs: InputMap, outputs: int) -> NetworkMember:
        def optional(name: str) -> float | None:
            return None if entry[name].is_null else entry[name].number()

        hidden, covariance = read_hidden(entry["hidden"]), entry["weight_covariance"]
        count, prior = count_weights(inputs.width, hidden, outputs), covariance["prior_variances"]
        entry.require(count <= limits.MAX_WEIGHTS, f"of at most {limits.MAX_WEIGHTS:,} weights")
        return NetworkMember(
            inputs=inputs,
            hidden=hidden,
            activation=entry["activation"].text("tanh", "logistic"),
            theta=entry["theta"].array(count),
            precisions=entry["precisions"].array(count),
            covariance=entry["covariance"].covariance(outputs),
            objective=entry["objective"].number(),
            times_reached=entry["times_reached"].whole(0, 2**63),
            converged=entry["converged"].flag(),
            log_evidence=optional("log_evidence"),
            effective_weights=optional("effective_weights"),
            weight_covariance=Deferred.ready(
                WeightCovariance(
                    covariance["factor"].array(count, range(1, count + 1)),
                    None if prior.is_null else prior.array(count, positive=True),
                )
            ),
        )

    def _work_of_a_solve(self, widths: list[int], weights: int, n: int, counted: float) -> float:
        # The normal matrix is symmetric, and so are both factors of each layer's own block.
        own_blocks = sum(((a + 1) * b) ** 2 for a, b in pairwise(widths))
        return counted * (weights**2 / 2 - own_blocks / 4) + weights**3 / 3

    def _job_fields(self, request: Request, rows: Rows | None = None) -> dict[str, Any]:
        settings, (share, fewest) = self.settings(request.options), self.check_starts
        starts, decay = settings["starts"], settings["decay"] or 0.0
        rows = rows or request.data.rows
        problem = problem_for(request.spec, rows, decay, request.options.tolerance)
        return {
            "problem": problem,
            "starts": min(starts, max(round(starts * share), fewest))
            if self._is_light(request)
            else starts,
            "max_modes": settings["max_modes"],
            "seed": request.seed,
            "screening": self._screening(problem, request.seed),
            "probe": request.data.held_out,
        }

    def _is_light(self, request: Request) -> bool:
        """Whether it takes only `check_starts`."""
        return request.is_check

    def _screening_rows(self, weights: int) -> int:
        return max(_SCREENING_ROWS, self.screening_rows_per_weight * weights)

    def _screening(self, problem: Problem, seed: int) -> Problem | None:
        rows, count = problem.rows, self._screening_rows(problem.n_weights)
        if len(rows.x) <= 2 * count or not problem.hidden:
            return None
        part = np.random.default_rng([seed, 3]).choice(len(rows.x), count, replace=False)
        fewer = Rows(rows.x[part], rows.y[part], rows.weights[part])
        return replace(problem, rows=fewer, decay=problem.decay * count / len(rows.x))


def noise_freedom(spec: Spec) -> float:
    return STUDENT_FREEDOM if spec.noise == "student" else math.inf


def problem_for(spec: Spec, rows: Rows, decay: float, tolerance: float) -> Problem:
    assert isinstance(spec, Network)
    return Problem(
        rows, spec.hidden, spec.activation, decay, tolerance, noise_freedom=noise_freedom(spec)
    )


def member_of(request: Request, fit: Fit, precisions: Floats, **evidence: Any) -> NetworkMember:
    network, data = request.spec, request.data
    assert isinstance(network, Network)
    member = NetworkMember(
        data.inputs,
        network.hidden,
        network.activation,
        fit.theta,
        precisions,
        fit.covariance,
        fit.objective,
        fit.times_reached,
        fit.converged,
        **evidence,
    )
    if data.held_out is not None:
        return member
    covariance = Deferred(weight_covariance, member, data.rows, noise_freedom(network))
    return replace(member, weight_covariance=covariance)


def mixed(
    request: Request,
    law: Law,
    fits: Sequence[Fit],
    members: Sequence[NetworkMember],
    shares: Floats,
) -> Fitted:
    predictor = Mixture(request.data.outputs, law, tuple(members), shares)
    means = np.array([fit.probe_means for fit in fits])
    uncertainty = np.array([fit.probe_covariances for fit in fits])
    unconverged = sum(share for fit, share in zip(fits, shares, strict=True) if not fit.converged)
    forecast = Forecast(law, shares, means, predictor.noise, uncertainty)
    return Fitted.of(request, predictor, forecast, float(unconverged))


def networks_of(predictor: Mixture) -> list[NetworkMember]:
    return [member for member in predictor.members if isinstance(member, NetworkMember)]


def read_hidden(entry: Entry) -> tuple[int, ...]:
    return tuple(each.whole(1, limits.MAX_UNITS) for each in entry.items(0, limits.MAX_LAYERS))
