"""The core's jobs for the conjugate prior: the search for modes, and warm refits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._core.loader import native
from mlpselect._core.problem import SECONDS_PER_OPERATION, Fit, Poll, Problem, RowLists


@dataclass(frozen=True, eq=False)
class SearchJob:
    problem: Problem
    starts: int
    max_modes: int
    seed: int
    screening: Problem | None = None  # on fewer rows, for the starts to compete on
    given_starts: tuple[Floats, ...] = ()
    probe: Floats | None = None  # inputs of new rows

    @property
    def rough_seconds(self) -> float:
        return (self.screening or self.problem).rough_seconds(self.starts)

    @staticmethod
    def run(jobs: Sequence[SearchJob], threads: int, poll: Poll = None) -> list[list[Fit]]:
        found = native().search(jobs, threads, poll)
        return [[_as_fit(**fit) for fit in fits] for fits in found]


def _as_fit(probe_means: Floats, probe_covariances: Floats, **rest: Any) -> Fit:
    outputs = len(rest["covariance"])
    return Fit(
        probe_means=probe_means.reshape(-1, outputs),
        probe_covariances=probe_covariances.T.reshape(-1, outputs, outputs),
        **rest,
    )


@dataclass(frozen=True, eq=False)
class Refits:
    """One mode refitted on each fold. Residuals have a row per scored row; the rest, per fold."""

    residuals: Floats  # prediction - observation
    covariance: Floats  # of the noise, from the fold's training rows
    objective: Floats
    steps: Indices  # zero where one Newton step stood in for the refit
    converged: Bools


@dataclass(frozen=True, eq=False)
class HeldOutJob:
    problem: Problem
    theta: Floats
    left_out: RowLists
    scored: RowLists
    newton: bool = False

    @property
    def rough_seconds(self) -> float:
        values, count = self.problem.rows.y.size, self.theta.size
        refits = (
            1 if self.newton else min(len(self.left_out.rows), len(self.left_out) * values / 10)
        )
        return SECONDS_PER_OPERATION * values * count * (count / 10 + refits)

    @staticmethod
    def run(jobs: Sequence[HeldOutJob], threads: int, poll: Poll = None) -> list[Refits]:
        refits = []
        for result in native().hold_out(jobs, threads, poll):
            residuals = result.pop("residuals").T
            outputs = residuals.shape[1]
            covariance = result.pop("covariance").T.reshape(-1, outputs, outputs)
            refits.append(Refits(residuals, covariance, **result))
        return refits
