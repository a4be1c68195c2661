"""Gaussian processes: Matérn 5/2 with a length scale for each input (ARD), one for each output."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from mlpselect import _limits as limits
from mlpselect._arrays import Floats
from mlpselect._core import gaussian_process as core
from mlpselect._core.loader import native
from mlpselect._core.problem import Rows
from mlpselect._engines.base import Engine, Family, Fitted, Request, Size, Traits
from mlpselect._engines.noise_covariance import correlation_across_gaps, noise_correlation
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._predictors.forecast import Forecast
from mlpselect._predictors.gaussian_process import ProcessMember, count_hyperparameters
from mlpselect._predictors.law import Law
from mlpselect._predictors.mixture import Mixture
from mlpselect._runner.runner import Runner
from mlpselect._spec.gaussian_process import GaussianProcess
from mlpselect._storage.container import Entry
from mlpselect._table.maps import InputMap
from mlpselect._validation.folds import FoldHabits
from mlpselect._validation.scores import Scores
from mlpselect._validation.training import TrainingSet

# The predictive variance is itself uncertain, so its tails are a little heavy.
_LAW = Law(math.inf, 16.0, 1.0, adds_uncertainty=True, reach=math.inf)
# A standardised value further than this factor from 1 acts like 0 or infinity, and could overflow.
_EXTREME = 1e30


class GaussianProcessEngine(Engine):
    spec_type = GaussianProcess
    member_type = ProcessMember
    traits = Traits(FoldHabits(is_repeated=False))

    def size(self, spec: GaussianProcess, training: TrainingSet) -> Size:
        outputs, logs = _given_logs(spec, training).shape
        if (inputs := logs - 2) > limits.MAX_PROCESS_INPUTS:
            raise InputError(
                f"a Gaussian process takes at most {limits.MAX_PROCESS_INPUTS:,} inputs, not "
                f"{inputs:,}. Use components= (--components)."
            )
        return Size(Family.GAUSSIAN_PROCESS, count_hyperparameters(inputs, outputs))

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> list[Fitted]:
        jobs = [_job(request) for request in requests]
        parts = [job.by_output() for job in jobs]
        fits = iter(runner.run(core.ProcessJob.run, [*chain(*parts)], label))
        joined = [core.ProcessFit.joined([*islice(fits, len(own))]) for own in parts]
        return list(map(_collect, requests, jobs, joined))

    def findings(self, fitted: Fitted, scores: Scores | None) -> Iterator[Finding]:
        (member,) = fitted.predictor.members
        assert isinstance(member, ProcessMember)
        if not member.converged:
            yield Finding("not_converged.process")

    def read_member(self, entry: Entry, inputs: InputMap, outputs: int) -> ProcessMember:
        centres = entry["centres"].array(range(1, core.EXACT_ROWS + 1), inputs.width)
        most_draws = core.DRAWS if len(centres) <= core.SAMPLED_ROWS else 1
        logs = entry["logs"].array(outputs, range(1, most_draws + 1), inputs.width + 2)
        shape = (*logs.shape[:2], len(centres))
        weights = entry["centre_weights"].array(*shape, positive=True)
        constant = entry["constant_variance"].number()
        entry["constant_variance"].require(0 <= constant <= 1, "from 0 to 1")
        for name, values in ("logs", logs), ("centre_weights", np.log(weights)):
            entry[name].require((abs(values) <= 2 * math.log(_EXTREME)).all(), "moderate")
        entry["centres"].require((abs(centres) <= _EXTREME).all(), "moderate")
        return ProcessMember(
            inputs=inputs,
            centres=centres,
            constant_variance=constant,
            logs=logs,
            coefficients=entry["coefficients"].array(*shape),
            centre_weights=weights,
            covariance=entry["covariance"].covariance(outputs),
            converged=entry["converged"].flag(),
        )


def _job(request: Request) -> core.ProcessJob:
    assert isinstance(request.spec, GaussianProcess)
    rows = _without_copies(request.data.rows)
    # Noise that is estimated is that of a row of average weight.
    weights = rows.weights / (rows.weights.mean() if request.spec.noise_std is None else 1)
    weights = np.maximum(weights, 1 / _EXTREME)
    given = _given_logs(request.spec, request.training)
    job = core.ProcessJob.of(rows.x, rows.y, weights, request.seed, given, request.data.held_out)
    return job.lightened() if request.is_check else job


def _without_copies(rows: Rows) -> Rows:
    """Sorted, and with one weighted row wherever all rows of the same inputs agree exactly.

    The likelihood would take each such copy as proof that there is no noise.
    """
    # Infinity stands in for a gap, since NaN equals nothing.
    whole = np.column_stack([rows.x, np.where(np.isnan(rows.y), np.inf, rows.y)])
    distinct, kinds = np.unique(whole, axis=0, return_inverse=True)
    x, y = np.split(distinct, [rows.x.shape[1]], axis=1)
    y[np.isinf(y)] = np.nan
    like_next = (x[1:] == x[:-1]).all(axis=1)
    disagrees = np.append(like_next, False) | np.append(False, like_next)
    counts, totals = np.bincount(kinds.ravel()), np.bincount(kinds.ravel(), rows.weights)
    repeats = np.where(disagrees, counts, 1)
    return Rows(*(np.repeat(values, repeats, axis=0) for values in (x, y, totals / repeats)))


def _given_logs(spec: GaussianProcess, training: TrainingSet) -> Floats:
    """For each output, in standardised units, with NaN for what is to be estimated."""
    table, data = training.table, training.standardised_for(spec)
    inputs, outputs = data.inputs, data.outputs
    if isinstance(spec.components, int):
        count = max(spec.components, inputs.width)  # with any inputs beside a spectrum
        lengths = _each(spec, "length_scale", count, "component")[: inputs.width]
    else:
        chosen, columns = list(table.input_columns(spec)), inputs.columns
        if inputs.directions is not None:  # they pick the channels that vary
            columns = columns[inputs.directions.argmax(axis=0)]
        by_input = np.empty(len(table.inputs.names))
        by_input[chosen] = _each(spec, "length_scale", len(chosen), "input")
        lengths = by_input[table.inputs.owners[columns]]
    deviations = [
        _each(spec, name, len(table.outputs.names), "output")[outputs.free] / outputs.scale
        for name in ("signal_std", "noise_std")
    ]
    values = np.column_stack([np.tile(lengths / inputs.scale, (len(outputs.free), 1)), *deviations])
    return np.asarray(np.log(values.clip(1 / _EXTREME, _EXTREME)))


def _each(spec: GaussianProcess, name: str, count: int, thing: str) -> Floats:
    value = getattr(spec, name)
    if isinstance(value, tuple) and len(value) != count:
        raise InputError(
            f"{name} must be one number, or one for each {thing}: {count:,}, not {len(value):,}."
        )
    return np.full(count, np.nan if value is None else value)


def _collect(request: Request, job: core.ProcessJob, fit: core.ProcessFit) -> Fitted:
    member = ProcessMember(
        inputs=request.data.inputs,
        centres=job.x[job.centres],
        constant_variance=job.constant_variance,
        logs=fit.logs,
        coefficients=fit.coefficients,
        centre_weights=fit.weights,
        covariance=_noise_covariance(job, fit),
        converged=bool(fit.converged.all()),
    )
    predictor = Mixture(request.data.outputs, _LAW, (member,), np.ones(1))
    means = fit.probe_means.mean(axis=1).T
    variances = fit.probe_variances.mean(axis=1) + fit.probe_means.var(axis=1)
    uncertainty = member.correlated(variances.T)
    forecast = Forecast(_LAW, predictor.shares, means[None], predictor.noise, uncertainty[None])
    return Fitted.of(request, predictor, forecast, float(not member.converged))


def _noise_covariance(job: core.ProcessJob, fit: core.ProcessFit) -> Floats:
    """Each output's own variance, and the correlations of their leave-one-out residuals."""
    signal, noise = np.exp(2 * fit.logs[..., -2:]).mean(axis=1).T
    sizes = np.sqrt(noise + native().PROCESS_JITTER * (signal + job.constant_variance))
    if len(sizes) == 1:
        return np.outer(sizes, sizes)
    errors = fit.residuals.mean(axis=1) / np.sqrt(fit.variances.mean(axis=1))
    if np.isnan(job.y).any():
        errors = np.where(np.isnan(job.y[job.centres]), np.nan, errors.T)
        return correlation_across_gaps(errors) * np.outer(sizes, sizes)
    return noise_correlation(errors @ errors.T, len(job.centres)) * np.outer(sizes, sizes)


ENGINE = GaussianProcessEngine()
