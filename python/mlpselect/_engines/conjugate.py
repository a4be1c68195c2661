"""Rossi and Vila's conjugate prior: one fixed weight decay, and a mixture of modes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._core.conjugate import HeldOutJob, Refits, SearchJob
from mlpselect._core.problem import Fit
from mlpselect._engines.base import Fitted, Request, SearchPolicy, Size, Traits
from mlpselect._engines.networks import (
    NetworkEngine,
    member_of,
    mixed,
    networks_of,
    noise_freedom,
    problem_for,
)
from mlpselect._findings import Finding
from mlpselect._predictors.densities import log_student
from mlpselect._predictors.law import Law
from mlpselect._predictors.mixture import Mixture
from mlpselect._runner.runner import Runner
from mlpselect._spec.candidates import Network
from mlpselect._spec.options import Options
from mlpselect._validation.folds import FoldHabits, Folds
from mlpselect._validation.scores import Scores, Tally
from mlpselect._validation.smearing import is_off_centre
from mlpselect._validation.training import TrainingSet

_UNCONVERGED_SHARE = 0.02
# In log likelihood. A mode this much better has seven times the share of the other.
_BETTER_MODE = 1.0
_MOST_FOLDS_TRIED = 10  # one draw of the folds

Count = TypeVar("Count", float, Floats)


class Conjugate(NetworkEngine):
    traits = Traits(FoldHabits(has_warm_refits=True), maximises_likelihood=True)
    policy = SearchPolicy(
        widths=((1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24), (2, 3, 4, 6, 8, 10, 12, 16)),
        most_layers=2,
        margin=1.0,  # wide, since warm scores drift upwards with size
        allowance=4.0e7,
        ceiling=1.6e8,
        fewest_starts=4,
        prunes_itself=False,
    )
    screening_rows_per_weight = 10
    check_starts = (1 / 3, 8)

    def settings(self, options: Options) -> Mapping[str, Any]:
        return {
            "decay": 0.01 if options.decay is None else options.decay,
            "starts": options.starts or 48,
            "max_modes": options.max_modes or 4,
        }

    def size(self, spec: Network, training: TrainingSet) -> Size:
        size, rows = super().size(spec, training), training.standardised_for(spec).rows
        last_width = spec.hidden[-1] if spec.hidden else rows.x.shape[1]
        return replace(size, free_weights=size.n_parameters - (rows.y.shape[1] - 1) * last_width)

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> list[Fitted]:
        jobs = [SearchJob(**self._job_fields(request)) for request in requests]
        return list(map(_collect, requests, jobs, runner.run(SearchJob.run, jobs, label)))

    def warm_scores(
        self, fits: Sequence[Fitted], tally: Tally, folds: Folds, options: Options, runner: Runner
    ) -> list[Scores]:
        decay = self.settings(options)["decay"]
        jobs = [
            HeldOutJob(
                problem_for(each.spec, each.data.rows, decay, options.tolerance),
                member.theta,
                folds.left_out,
                folds.scored,
                newton=options.refit == "newton",
            )
            for each in fits
            for member in networks_of(each.predictor)
        ]
        refits = iter(runner.run(HeldOutJob.run, jobs, "Holding rows out"))
        return [
            _mix_modes(each, [next(refits) for _ in each.predictor.members], tally, folds)
            for each in fits
        ]

    def repaired(
        self, request: Request, fitted: Fitted, folds: Sequence[Mixture], runner: Runner
    ) -> Fitted | None:
        table, own = request.training.table, networks_of(fitted.predictor)

        def likelihood(predictor: Mixture) -> float:
            return float(table.weights @ predictor.log_density(table.x, table.y))

        # A fold's fit has not seen all rows. To beat the fit on them, it must be in a better mode.
        to_beat = likelihood(fitted.predictor) + _BETTER_MODE if folds else math.inf
        better = [each for each in folds[:_MOST_FOLDS_TRIED] if likelihood(each) > to_beat]
        if not better:
            return None
        starts = (*(_carried_over(each, request) for each in better), *(m.theta for m in own))
        job = SearchJob(**self._job_fields(request) | {"given_starts": starts, "screening": None})
        (fits,) = runner.run(SearchJob.run, [job], "Refitting from the folds' modes")
        return (
            _collect(request, job, fits)
            if fits[0].objective < own[0].objective - _BETTER_MODE
            else None
        )

    def findings(self, fitted: Fitted, scores: Scores | None) -> Iterator[Finding]:
        leader = networks_of(fitted.predictor)[0]
        if not leader.converged:
            key = "not_converged.both" if scores else "not_converged.fit"
            yield Finding(key, share=scores and scores.unconverged_share)
        elif scores and scores.unconverged_share > _UNCONVERGED_SHARE:
            yield Finding("not_converged.refits", share=scores.unconverged_share)
        if scores and leader.hidden and leader.times_reached == 1:
            yield Finding("best_mode_once")


def _collect(request: Request, job: SearchJob, fits: Sequence[Fit]) -> Fitted:
    freedom = noise_freedom(request.spec)
    shape = _shape(len(request.data.rows.y)) if math.isinf(freedom) else (freedom, 1.0)
    law = Law(freedom, *shape, adds_uncertainty=False, reach=math.inf)
    noise = np.array([fit.covariance for fit in fits])
    shares = np.exp(_log_shares(np.array([fit.objective for fit in fits]), noise))
    members = [member_of(request, fit, np.full(fit.theta.size, job.problem.decay)) for fit in fits]
    return mixed(request, law, fits, members, shares)


def _carried_over(fold: Mixture, request: Request) -> Floats:
    """The fold's best weights, for the scaling and components of all rows."""
    member, rows, table = networks_of(fold)[0], request.data.rows, request.training.table

    def affine(source: Floats, target: Floats) -> Floats:
        return np.asarray(
            np.linalg.lstsq(np.c_[source, np.ones(len(source))], target, rcond=None)[0]
        )

    into, out_of = affine(rows.x, member.inputs(table.x)), affine(fold.outputs(table.y), rows.y)
    layers = [np.vstack(layer) for layer in member.layers]  # the biases are the last row
    for place, (first, second) in {0: (into, layers[0]), -1: (layers[-1], out_of)}.items():
        layers[place] = first @ second[:-1]
        layers[place][-1] += second[-1]
    return np.concatenate([layer.T.ravel() for layer in layers], dtype=float)


def _shape(n_rows: Count) -> tuple[Count, Count]:
    """Rossi and Vila's equation 28: 2m + 2 degrees of freedom, and the scale matrix S / (m + 1)."""
    return 2 * n_rows + 2, n_rows / (n_rows + 1)


def _log_shares(objective: Floats, covariance: Floats) -> Floats:
    """Equation 31 for modes along the first axis: log K = -2F - (d + 1)/2 log det S + constant."""
    d = covariance.shape[-1]
    log_k = -2 * objective - (d + 1) / 2 * np.linalg.slogdet(covariance)[1]
    return np.asarray(log_k - np.logaddexp.reduce(log_k, axis=0))


def _mix_modes(fitted: Fitted, refits: Sequence[Refits], tally: Tally, folds: Folds) -> Scores:
    """Each fold weighs the modes by its own training rows."""
    data, rows, fold_of = fitted.data, folds.scored.rows, folds.scored.owners
    residuals = np.array([each.residuals for each in refits])
    covariance = np.array([each.covariance for each in refits])
    objective = np.array([each.objective for each in refits])
    log_shares = _log_shares(objective, covariance)
    scale = covariance[:, fold_of]
    if math.isinf(fitted.predictor.law.noise_freedom):
        left_out = np.bincount(folds.left_out.owners, data.rows.weights[folds.left_out.rows])
        freedom, inflation = _shape((data.rows.weights.sum() - left_out)[fold_of])
        each = log_student(residuals, scale * inflation[:, None, None], freedom)
    else:
        each = log_student(residuals, scale, fitted.predictor.law.freedom)
    shares = np.exp(log_shares)
    unconverged = (shares * ~np.array([each.converged for each in refits])).sum(axis=0)
    mean = data.rows.y[rows] + np.einsum("ck,ckd->kd", shares[:, fold_of], residuals)
    densities = np.logaddexp.reduce(each + log_shares[:, fold_of], axis=0)
    densities += data.outputs.log_slope(tally.table.y[rows])
    centres = data.outputs.unlimited(mean)  # as the papers define CV
    scores = Scores(tally, densities, centres, float(unconverged.mean()), centres=centres)
    return scores.smeared(data.outputs) if is_off_centre(fitted.predictor, tally.table) else scores


ENGINE = Conjugate()
