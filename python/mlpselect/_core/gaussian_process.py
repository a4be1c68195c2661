"""The core's job for a Gaussian process, and its result. All values are standardised.

A process's `logs` are the logarithms of its length scales, its signal's deviation and its noise's.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._core.loader import native
from mlpselect._core.problem import Poll

# Each step of the search costs rows^3, and hyperparameters are well known long before the function.
STARTING_ROWS = 300
SEARCHED_ROWS = 1000
# The exact process holds two square matrices, of 72 MB each at this size.
EXACT_ROWS = 3000
INDUCING_ROWS = 1500
# On few rows the most probable hyperparameters overfit, and averaging over them is cheap.
SAMPLED_ROWS = 200
DRAWS = 16

# The prior of each log is Gaussian. Rows lie about sqrt(2 inputs) apart, so the length scales'
# centre grows with that. They share a part of their spread: together they say how smooth the
# function is, and apart how much each input matters.
_LENGTH_PER_ROOT_INPUT = 2.0
_SHARED_SPREAD = 1.0
_OWN_SPREAD = 1.0
_SIGNAL, _SIGNAL_SPREAD = 1.0, 1.0
_NOISE, _NOISE_SPREAD = 0.2, 1.5
# Those spreads guard against overfitting. With more rows than this for each log there is little to
# guard against, and they would only hold back the very long scales of an input that is nearly
# linear or idle. So they widen in proportion.
_ROWS_PER_LOG = 10
_MOST_WIDENING = 3.0
# Offsets of (log length scales, log signal, log noise): smooth, and rough with little noise.
_STARTS = ((0.0, 0.0, 0.0), (-1.5, 0.0, -1.0))

_NO_WEIGHT = 1e-30

_MULTIPLICATIONS_PER_SECOND = 7e9
_STEPS_PER_CLIMB = 15
_STEPS_PER_DRAW = 17


@dataclass(frozen=True, eq=False)
class ProcessFit:
    """The leading axes are outputs x draws of the hyperparameters."""

    logs: Floats
    coefficients: Floats  # the mean is their sum with the kernel at each of the job's centres
    weights: Floats  # of the centres, for the function's variance
    residuals: Floats  # prediction - observation at each centre, left out alone
    variances: Floats  # of those residuals
    probe_means: Floats
    probe_variances: Floats  # of the function
    objective: Floats  # for each output: minus the log posterior at the mode
    converged: Bools

    @classmethod
    def joined(cls, fits: Sequence[ProcessFit]) -> ProcessFit:
        return cls(*(np.concatenate([getattr(fit, f.name) for fit in fits]) for f in fields(cls)))


@dataclass(frozen=True, eq=False)
class ProcessJob:
    x: Floats
    y: Floats
    weights: Floats  # a row's noise variance is the process's over its weight
    constant_variance: float  # the prior's, of the constant mean
    prior_centres: Floats  # outputs x logs
    prior_precision: Floats
    free: Floats  # 0 for a log that stays at its centre, otherwise 1
    starts: Floats  # offsets from the centre, one a row
    stages: tuple[Indices, ...]  # the rows that the starts compete on; then those to climb on
    draws: int  # 0 takes the mode
    centres: Indices
    seed: int
    probe: Floats  # inputs of new rows

    @classmethod
    def of(
        cls,
        x: Floats,
        y: Floats,
        weights: Floats,
        seed: int,
        given: Floats | None = None,
        probe: Floats | None = None,
    ) -> ProcessJob:
        """`given` has each output's logs, with NaN in the columns that are to be estimated."""
        (n, inputs), generator = x.shape, np.random.default_rng(seed)
        centre, precision = _prior(inputs)
        if given is None:
            given = np.full((y.shape[1], inputs + 2), np.nan)
        free = np.isnan(given[0])
        order = generator.permutation(n)
        searched = min(n, SEARCHED_ROWS)
        # Fewer rows can favour another mode, so a first stage must save much to be worth that.
        sizes = (STARTING_ROWS, searched) if searched > 1.5 * STARTING_ROWS else (searched,)
        widening = np.clip(searched / (_ROWS_PER_LOG * (inputs + 2)), 1, _MOST_WIDENING)
        return cls(
            x,
            y,
            weights,
            constant_variance=float(free.any()),
            prior_centres=np.where(free, centre, given),
            prior_precision=precision / widening**2,
            free=free.astype(float),
            starts=np.repeat(_STARTS, [inputs, 1, 1], axis=1),
            stages=tuple(np.sort(order[:size]) for size in sizes if free.any()),
            draws=DRAWS if n <= SAMPLED_ROWS and free.any() else 0,
            centres=np.arange(n) if n <= EXACT_ROWS else _inducing_rows(x, order),
            seed=int(generator.integers(2**63)),
            probe=x[:0] if probe is None else probe,
        )

    def lightened(self) -> ProcessJob:
        """For a fold that only checks: the first stage alone, and a quarter of the draws."""
        return replace(self, stages=self.stages[:1], draws=self.draws // 4)

    def by_output(self) -> list[ProcessJob]:
        """With gaps (NaN) in `y`, a job for each output, for `ProcessFit.joined` to join.

        They keep the same centres. A row without the output gets no weight there, and takes no part
        in the search, where its noise would still count.
        """
        if not np.isnan(self.y).any():
            return [self]
        jobs = []
        order = np.random.default_rng(self.seed).permutation(len(self.x))
        for j, gaps in enumerate(np.isnan(self.y).T):
            own = order[~gaps[order]]
            jobs.append(
                replace(
                    self,
                    y=np.nan_to_num(self.y[:, [j]]),
                    weights=np.where(gaps, _NO_WEIGHT, self.weights),
                    prior_centres=self.prior_centres[[j]],
                    stages=tuple(np.sort(own[: len(rows)]) for rows in self.stages),
                )
            )
        return jobs

    @property
    def rough_seconds(self) -> float:
        (n, inputs), centres = self.x.shape, len(self.centres)
        steps = [_STEPS_PER_CLIMB] * len(self.stages)
        if steps:
            steps[0] *= len(self.starts)
            steps[-1] += _STEPS_PER_DRAW * self.draws
        work = sum(
            count * len(rows) ** 2 * (len(rows) / 2 + 5 * inputs + 60)
            for count, rows in zip(steps, self.stages, strict=True)
        )
        work += centres**3 / 3 + (n > centres) * n * centres * (centres + 4 * inputs)
        return float(self.y.shape[1] * work / _MULTIPLICATIONS_PER_SECOND)

    @staticmethod
    def run(jobs: Sequence[ProcessJob], threads: int, poll: Poll = None) -> list[ProcessFit]:
        return [
            ProcessFit(
                **{name: np.array([np.transpose(o[name]) for o in fits]) for name in fits[0]}
            )
            for fits in native().fit_processes(jobs, threads, poll)
        ]


def _prior(inputs: int) -> tuple[Floats, Floats]:
    length = _LENGTH_PER_ROOT_INPUT * math.sqrt(inputs)
    centre = np.log(np.repeat([length, _SIGNAL, _NOISE], [inputs, 1, 1]))
    precision = np.diag(
        np.repeat([_OWN_SPREAD, _SIGNAL_SPREAD, _NOISE_SPREAD], [inputs, 1, 1]) ** -2
    )
    # The inverse of own^2 I + shared^2 1 1', by Sherman and Morrison.
    ratio = (_SHARED_SPREAD / _OWN_SPREAD) ** 2
    precision[:inputs, :inputs] -= ratio / (1 + inputs * ratio) / _OWN_SPREAD**2
    return centre, precision


def _inducing_rows(x: Floats, order: Indices) -> Indices:
    """The first rows in `order` with inputs of their own."""
    firsts = np.sort(np.unique(x[order], axis=0, return_index=True)[1])
    return np.sort(order[firsts[:INDUCING_ROWS]])
