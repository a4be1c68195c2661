"""The core's job of weighing a spectrum's bands by the evidence. The outputs are standardised."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._core.loader import native
from mlpselect._core.problem import Poll

# Wide for a standardised output, so that the level is as good as free.
CONSTANT_VARIANCE = 10.0
_MULTIPLICATIONS_PER_SECOND = 1e10


@dataclass(frozen=True, eq=False)
class BandFit:
    """The leading axis is the outputs."""

    weights: Floats  # of the bands' kernels, then of the Matérn kernels
    noise: Floats  # the variance for a row of weight 1
    log_evidence: Floats  # without its constant


@dataclass(frozen=True, eq=False)
class BandJob:
    x: Floats  # each band's linear kernel has a mean diagonal of 1
    ends: Indices  # of each band among the columns
    points: tuple[Floats, ...]  # for each Matérn kernel: the rows, in units of its length scale
    y: Floats  # NaN leaves a row out for that output
    row_weights: Floats
    constant_variance: float = CONSTANT_VARIANCE
    first_noise: float = 0.01
    # Of the prior variance. Below it, rounding in the inverse would steer the weights.
    least_noise: float = 1e-11
    # The weights part only once their common size is known, and stop short of the evidence's peak,
    # which on few rows is overfitted.
    tied_rounds: int = 5
    free_rounds: int = 15

    @property
    def first_weight(self) -> float:
        return CONSTANT_VARIANCE / (len(self.ends) + len(self.points))

    @property
    def rough_seconds(self) -> float:
        rows, rounds = (~np.isnan(self.y)).sum(axis=0), self.tied_rounds + self.free_rounds
        work = rows**2.0 * (self.x.shape[1] + rounds * (rows / 2 + 5 * len(self.ends)))
        return float(work.sum() / _MULTIPLICATIONS_PER_SECOND)

    @staticmethod
    def run(jobs: Sequence[BandJob], threads: int, poll: Poll = None) -> list[BandFit]:
        return [
            BandFit(**{name: np.array([each[name] for each in fits]) for name in fits[0]})
            for fits in native().weigh_bands(jobs, threads, poll)
        ]
