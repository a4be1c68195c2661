"""Networks whose weights are sampled, with noise that depends on the inputs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mlpselect import _limits as limits
from mlpselect._arrays import Floats
from mlpselect._core.sampled import DRAWS, Draws, Layout, SampledJob
from mlpselect._engines.base import Engine, Family, Fitted, Request, SearchPolicy, Size, Traits
from mlpselect._engines.networks import read_hidden
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._predictors.law import Law
from mlpselect._predictors.mixture import Mixture
from mlpselect._predictors.sampled import SampledMember
from mlpselect._runner.runner import Runner
from mlpselect._spec.candidates import Network
from mlpselect._spec.options import Options
from mlpselect._storage.container import Entry
from mlpselect._table.maps import InputMap
from mlpselect._validation.folds import FoldHabits
from mlpselect._validation.scores import Scores
from mlpselect._validation.training import Standardised, TrainingSet

CHAINS = 4
# A fold that only checks takes this share of the steps and of the chains.
_CHECK_EFFORT = 0.5
# Towards 2 degrees of freedom the variance has no bound, and says nothing of an interval's width.
_LEAST_FREEDOM_OF_A_VARIANCE = 3.0
# The typical noise and the chains' disagreement are taken on this many training rows.
_SUMMARY_ROWS, _SUMMARY_ROWS_IN_A_FOLD = 500, 30
_DISAGREEMENT = 1.0


class Sampled(Engine):
    spec_type = Network
    member_type = SampledMember
    traits = Traits(FoldHabits(count=5, is_repeated=False))
    policy = SearchPolicy.of_one_size((16, 16))

    def settings(self, options: Options) -> Mapping[str, Any]:
        return {"decay": None, "starts": options.starts or CHAINS, "max_modes": None}

    def check_options(self, options: Options) -> None:
        for name in ("decay", "max_modes", "tolerance"):
            if options[name] != getattr(Options, name):
                raise InputError(f"sampled networks have no use for {name}. Leave it out.")
        if options.refit not in (None, "fresh"):
            raise InputError(
                f"refit={options.refit!r} needs one best fit, which a sampled network does not "
                "have. It is scored on fresh folds only. Leave refit out."
            )
        if (options.starts or 0) > DRAWS:
            raise InputError(
                f"a sampled network keeps {DRAWS} draws, so starts, its number of chains, can be "
                f"at most {DRAWS}, not {options.starts:,}."
            )

    def size(self, spec: Network, training: TrainingSet) -> Size:
        if spec.hidden and spec.activation != "tanh":
            raise InputError("sampled networks have tanh units only. Leave activation out.")
        layout = _layout(spec, training.standardised_for(spec))
        if layout.size > limits.MAX_WEIGHTS:
            raise InputError(
                f"the sampled network of {spec} on {layout.inputs:,} inputs and {layout.outputs} "
                f"outputs has {layout.size:,} weights; the limit is {limits.MAX_WEIGHTS:,}. Use "
                "fewer units or outputs, or components= (--components)."
            )
        return Size(Family.NETWORK if spec.hidden else Family.LINEAR, layout.size)

    def work(self, network: Network, data: Standardised) -> float:
        return _layout(network, data).work(len(data.rows.x))

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> list[Fitted]:
        jobs = [
            SampledJob.of(
                request.data.rows,
                request.spec.hidden or (),
                request.seed,
                chains=math.ceil(min(self.settings(request.options)["starts"], DRAWS) * effort),
                has_tails=request.spec.noise != "gaussian",
                effort=effort,
            )
            for request in requests
            for effort in [_CHECK_EFFORT if request.is_check else 1]
        ]
        return list(map(_collect, requests, jobs, runner.run(SampledJob.run, jobs, label)))

    def findings(self, fitted: Fitted, scores: Scores | None) -> Iterator[Finding]:
        (member,) = fitted.predictor.members
        assert isinstance(member, SampledMember)
        if member.disagreement > _DISAGREEMENT:
            yield Finding("chains_disagree", ratio=math.sqrt(member.disagreement))

    def read_member(self, entry: Entry, inputs: InputMap, outputs: int) -> SampledMember:
        layout = Layout(inputs.width, read_hidden(entry["hidden"]), outputs)
        entry.require(
            layout.size <= limits.MAX_WEIGHTS, f"of at most {limits.MAX_WEIGHTS:,} weights"
        )
        draws = Draws(
            layout,
            entry["draws"].array(range(1, 2 * DRAWS), layout.size),
            entry["floors"].array(outputs, positive=True),
        )
        covariance, disagreement = entry["covariance"], entry["disagreement"]
        return SampledMember(inputs, draws, covariance.covariance(outputs), disagreement.number())


def _layout(network: Network, data: Standardised) -> Layout:
    return Layout(data.rows.x.shape[1], network.hidden, data.rows.y.shape[1])


def _collect(request: Request, job: SampledJob, draws: Draws) -> Fitted:
    freedom = draws.freedom if job.has_tails else math.inf
    law = Law(
        max(freedom, _LEAST_FREEDOM_OF_A_VARIANCE),
        freedom,
        1.0,
        adds_uncertainty=True,
        reach=math.inf,
    )
    count = _SUMMARY_ROWS if request.data.held_out is None else _SUMMARY_ROWS_IN_A_FOLD
    x, row_weights = job.rows.x[:count], job.rows.weights[:count]
    noise = np.average(draws.moments(x)[2], axis=0, weights=row_weights)
    apart = disagreement(draws.means(x), job.chains, law.variance_factor * np.diagonal(noise))
    member = SampledMember(request.data.inputs, draws, noise, apart)
    return Fitted.of(request, Mixture(request.data.outputs, law, (member,), np.ones(1)))


def disagreement(means: Floats, chains: int, noise_variances: Floats) -> float:
    """Of the worst output. Weights differ by symmetry, so predictions are compared."""
    if chains < 2:
        return 0.0
    by_chain = means.reshape(chains, -1, *means.shape[1:])
    between = by_chain.mean(axis=1).var(axis=0, ddof=1).mean(axis=0)
    return float((between / (by_chain.var(axis=1).mean(axis=(0, 1)) + noise_variances)).max())


ENGINE = Sampled()
