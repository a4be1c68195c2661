"""The job that fits 1, 2, ... hidden units by maximum likelihood within a bounded set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mlpselect._arrays import Floats
from mlpselect._core.loader import native
from mlpselect._core.problem import Poll, Problem


@dataclass(frozen=True, eq=False)
class Rung:
    """The best fit of one size. Its objective is never above that of the size below."""

    theta: Floats
    objective: float
    converged: bool
    covariance: Floats  # of the noise, floor included


@dataclass(frozen=True, eq=False)
class LadderJob:
    largest: Problem  # one hidden layer, no decay
    bound: float  # on the size of every weight and bias
    eta: float  # the least norm of a unit's input weights; below `bound`
    starts: int  # for each size
    seed: int
    rough_seconds = 1.0

    @staticmethod
    def run(jobs: Sequence[LadderJob], threads: int, poll: Poll = None) -> list[list[Rung]]:
        ladders = native().bounded(jobs, threads, poll)
        return [[Rung(**rung) for rung in ladder] for ladder in ladders]
