"""MacKay's evidence framework: a weight decay for each input and layer (ARD), set by the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlpselect._core.evidence import EvidenceFit, EvidenceJob
from mlpselect._core.problem import Rows
from mlpselect._engines.base import Fitted, Request, SearchPolicy, Traits
from mlpselect._engines.networks import NetworkEngine, member_of, mixed, noise_freedom
from mlpselect._errors import InputError
from mlpselect._predictors.law import Law
from mlpselect._runner.runner import Runner
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import Options
from mlpselect._validation.folds import FoldHabits

# The predictive covariance is itself uncertain, so its tails are a little heavy.
_FREEDOM = 16.0
# With more weights than this share of the observations, the core works in the space of the rows.
_ROW_SPACE = 0.8
# The options that bring this engine in, for networks that are saturated without it.
UNSATURABLE: dict[str, Any] = {
    "prior": "evidence",
    "decay": None,
    "refit": None,
    "tolerance": Options.tolerance,
}


class Evidence(NetworkEngine):
    traits = Traits(FoldHabits(count=5, is_repeated=False), is_stacked=True)
    policy = SearchPolicy(
        widths=((1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48), (4, 6, 8, 12, 16, 20, 24, 32)),
        most_layers=3,
        margin=0.5,
        allowance=3.0e8,
        ceiling=4.0e8,
        fewest_starts=2,
        prunes_itself=True,
    )
    screening_rows_per_weight = 4
    check_starts = (1 / 2, 3)

    def settings(self, options: Options) -> Mapping[str, Any]:
        starts = options.starts or 6
        return {"decay": None, "starts": starts, "max_modes": options.max_modes or starts}

    def check_options(self, options: Options) -> None:
        if options.decay is not None:
            raise InputError("the evidence prior sets its own weight decay. Leave decay out.")
        if options.tolerance != Options.tolerance:
            raise InputError("the evidence prior has its own stopping rule. Leave tolerance out.")
        if options.refit not in (None, "fresh"):
            raise InputError(
                f"refit={options.refit!r} flatters large networks under the evidence prior, "
                "which is scored on fresh folds only. Leave refit out."
            )

    def _is_light(self, request: Request) -> bool:
        return request.training.held_out_rows is not None

    def job(self, request: Request, rows: Rows | None = None) -> EvidenceJob:
        """`rows` take the place of the request's own."""
        return EvidenceJob(**self._job_fields(request, rows))

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> list[Fitted]:
        jobs = list(map(self.job, requests))
        return list(map(_collect, requests, runner.run(EvidenceJob.run, jobs, label)))

    def _work_of_a_solve(self, widths: list[int], weights: int, n: int, counted: float) -> float:
        values = n * widths[-1]
        if weights > _ROW_SPACE * values:
            return values**2 * (widths[0] + 2 * sum(widths[1:]) + values / 2)
        return super()._work_of_a_solve(widths, weights, n, counted)


def law_of(spec: Spec) -> Law:
    freedom = noise_freedom(spec)
    return Law(freedom, min(freedom, _FREEDOM), 1.0, adds_uncertainty=True, reach=2.0)


def _collect(request: Request, fits: Sequence[EvidenceFit]) -> Fitted:
    law, rows, outputs = law_of(request.spec), request.data.rows, request.data.outputs
    y = np.where(
        np.isnan(rows.y).any(axis=1, keepdims=True),
        request.training.table.y[request.training.rows],
        outputs.unlimited(rows.y),
    )
    to_data_units = float(rows.weights @ outputs.log_slope(y))
    members = [
        member_of(
            request,
            fit,
            fit.precisions,
            log_evidence=fit.log_evidence + to_data_units,
            effective_weights=fit.effective_weights,
        )
        for fit in fits
    ]
    return mixed(request, law, fits, members, np.array([fit.weight for fit in fits]))


ENGINE = Evidence()
