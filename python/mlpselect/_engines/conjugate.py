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
from mlpselect._findings.finding import Finding
from mlpselect._predictors.densities import log_student
from mlpselect._predictors.law import Law
from mlpselect._runner import Runner
from mlpselect._spec.candidates import Network
from mlpselect._spec.options import Options
from mlpselect._validation.folds import FoldHabits, Folds
from mlpselect._validation.scores import Scores, Tally
from mlpselect._validation.training import TrainingSet

_UNCONVERGED_SHARE = 0.02

Count = TypeVar("Count", float, Floats)


class Conjugate(NetworkEngine):
    file_version = 1
    traits = Traits(FoldHabits(has_warm_refits=True), maximises_likelihood=True)
    policy = SearchPolicy(
        widths=((1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24), (2, 3, 4, 6, 8, 10, 12, 16)),
        most_layers=2,
        margin=1.0,  # wide, since warm scores drift upwards with size
        allowance=4.0e7,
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
    return Scores(
        tally,
        densities + data.outputs.log_slope(tally.table.y[rows]),
        data.outputs.to_data(mean),
        float(unconverged.mean()),
    )


ENGINE = Conjugate()
