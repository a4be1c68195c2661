"""What the core's jobs are made of. All of it pickles."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mlpselect._arrays import Floats, Indices

SECONDS_PER_OPERATION = 1e-9

Poll = Callable[[float], None] | None


@dataclass(frozen=True, eq=False)
class Rows:
    x: Floats
    y: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class Problem:
    rows: Rows
    hidden: tuple[int, ...]
    activation: str = "tanh"
    decay: float = 0.0
    tolerance: float = 1e-6
    noise_covariance: Floats | None = None  # None: estimated from the residuals
    noise_freedom: float = math.inf  # finite: Student noise, whose scale matrix is the "covariance"

    @property
    def n_weights(self) -> int:
        return count_weights(self.rows.x.shape[1], self.hidden, self.rows.y.shape[1])

    def rough_seconds(self, starts: int) -> float:
        """On one thread, to within a factor of ten or so. It bears only on bundling."""
        operations = self.rows.y.size * self.n_weights**2 * (starts if self.hidden else 1)
        return SECONDS_PER_OPERATION * operations


@dataclass(frozen=True, eq=False)
class Fit:
    """The best fit of one mode class."""

    theta: Floats
    objective: float
    times_reached: int
    converged: bool
    covariance: Floats  # of the noise, floor included
    probe_means: Floats  # the outputs at the job's probe rows: rows x outputs
    probe_covariances: Floats  # J inverse(A) J' there, A = normal matrix + decay: rows x d x d


@dataclass(frozen=True, eq=False)
class RowLists:
    """Lists of row numbers end to end, with the position at which each list ends."""

    rows: Indices
    ends: Indices

    @classmethod
    def of(cls, lists: Sequence[Indices]) -> RowLists:
        return cls(np.concatenate(lists), np.cumsum([len(rows) for rows in lists]))

    @classmethod
    def singles(cls, rows: Indices) -> RowLists:
        return cls(rows, np.arange(1, len(rows) + 1))

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, position: int) -> Indices:
        return self.rows[self.ends[position - 1] if position else 0 : self.ends[position]]

    @property
    def owners(self) -> Indices:
        """The list that each entry of `rows` belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.ends, prepend=0))


def count_weights(inputs: int, hidden: Sequence[int], outputs: int) -> int:
    return sum((fan_in + 1) * units for fan_in, units in pairwise([inputs, *hidden, outputs]))
