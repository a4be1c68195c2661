"""The core's job for a sampled network, and its draws. All values are standardised."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._core.loader import native
from mlpselect._core.problem import Poll, Rows

# A gain multiplies a group of weights, and its log is Gaussian: these are (centre, spread).
_INPUT_SPREAD = 1.0
_FIRST_GAIN = 0.0, 1.0
_LATER_GAIN = 0.0, 0.7
_MEAN_GAIN = -0.5, 1.0
_NOISE_GAIN = -1.0, 1.0
_SHORTCUT_GAIN = -1.0, 1.0
_LATER_BIAS_SPREAD = 0.5
_LOG_NOISE = -1.5, 1.5
_COUPLING_SPREAD = 2.0
_LOG_SPARE_FREEDOM = math.log(6), 1.0  # of the degrees of freedom beyond 2
# Chains start from the prior, with all that follows the hidden layers at this share of it.
_START = 0.1

_LEAST_FLOOR = 0.003
# At half a step, a density gains nothing by piling up on the values that an output can take.
_FLOOR_IN_STEPS = 0.5

STEPS, FEWEST_STEPS = 6000, 1500
DRAWS = 120
# Of one chain, in multiplications of the forward pass. It is a count, never the clock.
_ALLOWANCE = 5e9
_PER_UNIT, _PER_CELL, _ROWS_PER_STEP = 8, 30, 40
_MULTIPLICATIONS_PER_SECOND = 1e10
_FIRST_ROWS = 192
_MEMORY = 50.0
_ENERGY_ERROR = 0.02


@dataclass(frozen=True)
class Layout:
    """The order of the weights: each layer's, the shortcut's, the couplings, and the tail's.

    A layer has a row for each source and a last row of biases. The last layer, the head, has a
    column for each output's mean and then one for the log of each output's noise scale.
    """

    inputs: int
    hidden: tuple[int, ...]
    outputs: int

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        d = self.outputs
        layers = pairwise([self.inputs, *self.hidden, 2 * d])
        return [*((a + 1, b) for a, b in layers), (self.inputs, d), (d * (d - 1) // 2,), (1,)]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    def split(self, weights: Floats | Indices) -> list[Any]:
        """Views of the parts of the last axis."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])
        parts = zip(np.split(weights, ends[:-1], axis=-1), self.shapes, strict=True)
        return [part.reshape(*weights.shape[:-1], *shape) for part, shape in parts]

    def work(self, rows: int) -> float:
        """Of one step, in multiplications of the forward pass."""
        per_row = self.size + _PER_UNIT * sum(self.hidden) + _PER_CELL * self.outputs
        return float((rows + _ROWS_PER_STEP) * per_row)


@dataclass(frozen=True, eq=False)
class Draws:
    layout: Layout
    weights: Floats  # a row for each draw, chain after chain
    floors: Floats  # of each output's noise scale

    def means(self, x: Floats) -> Floats:
        """Draws x rows x outputs."""
        return np.array(native().sampled_means(self, x))

    def moments(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """For each row: the mean and covariance of `means`, and the noise's mean scale matrix."""
        mean, uncertainty, noise = native().sampled_moments(self, x)
        shape = len(x), self.layout.outputs, self.layout.outputs
        return mean.T, uncertainty.T.reshape(shape), noise.T.reshape(shape)

    @property
    def freedom(self) -> float:
        """The median of the noise's degrees of freedom."""
        return 2 + math.exp(np.median(self.weights[:, -1]))


@dataclass(frozen=True, eq=False)
class Prior:
    """A weight is its centre, plus a standard normal times its scale and two gains.

    A gain is the exponential of a standard normal times its spread. Gain 0 is always 1.
    """

    centres: Floats
    scales: Floats
    layer_gain: Indices
    input_gain: Indices
    gain_spreads: Floats
    start_spreads: Floats
    held: Indices  # at their centres for the first part of the warm-up

    @classmethod
    def of(cls, layout: Layout) -> Prior:
        size, d = layout.size, layout.outputs
        centres, scales, starts = np.zeros(size), np.ones(size), np.full(size, _START)
        layer_gain, input_gain = np.zeros((2, size), dtype=np.intp)
        spreads = [0.0, *[_INPUT_SPREAD] * layout.inputs]
        *hidden, head, shortcut, coupling, tail = places = layout.split(np.arange(size))

        def gained(block: Floats, centre: float, spread: float) -> None:
            scales[block] = math.exp(centre) / math.sqrt(max(len(block), 1))
            layer_gain[block] = len(spreads)
            spreads.append(spread)

        for i, layer in enumerate(hidden):
            gained(layer[:-1], *(_LATER_GAIN if i else _FIRST_GAIN))
            scales[layer[-1]] = _LATER_BIAS_SPREAD if i else 1
            starts[layer] = 1
        gained(head[:-1, :d], *_MEAN_GAIN)
        gained(head[:-1, d:], *_NOISE_GAIN)
        gained(shortcut, *_SHORTCUT_GAIN)
        for block in places[0][:-1], shortcut:
            input_gain[block] = 1 + np.arange(layout.inputs)[:, None]
        centres[head[-1, d:]], scales[head[-1, d:]] = _LOG_NOISE
        scales[coupling] = _COUPLING_SPREAD
        centres[tail], scales[tail] = _LOG_SPARE_FREEDOM
        # Left free from the start, uneven noise and tails explain away what the mean should fit.
        held = np.concatenate([head[:-1, d:].ravel(), tail])
        return cls(centres, scales, layer_gain, input_gain, np.array(spreads), starts, held)


@dataclass(frozen=True)
class Schedule:
    """Of one chain. cpp/core/engines/sampled.hpp explains the fields."""

    steps: int
    warm_up: int
    release: int
    draws: int
    first_rows: int
    memory: float
    energy_error: float

    @classmethod
    def of(cls, step_work: float, chains: int, effort: float) -> Schedule:
        steps = round(effort * min(max(_ALLOWANCE / step_work, FEWEST_STEPS), STEPS))
        draws = math.ceil(DRAWS / chains)
        return cls(steps, steps // 2, 3 * steps // 8, draws, _FIRST_ROWS, _MEMORY, _ENERGY_ERROR)


@dataclass(frozen=True, eq=False)
class SampledJob:
    layout: Layout
    rows: Rows  # in random order, since the warm-up starts on the first; NaN in y is missing
    floors: Floats
    has_tails: bool
    prior: Prior
    schedule: Schedule
    chains: int
    seed: int

    @classmethod
    def of(
        cls,
        rows: Rows,
        hidden: tuple[int, ...],
        seed: int,
        *,
        chains: int,
        has_tails: bool = True,
        effort: float = 1.0,
    ) -> SampledJob:
        """`effort` multiplies the number of steps."""
        (n, inputs), generator = rows.x.shape, np.random.default_rng([seed, 7])
        layout, order = Layout(inputs, hidden, rows.y.shape[1]), generator.permutation(n)
        return cls(
            layout,
            Rows(rows.x[order], rows.y[order], rows.weights[order]),
            np.array([max(_FLOOR_IN_STEPS * rounding_step(y), _LEAST_FLOOR) for y in rows.y.T]),
            has_tails,
            Prior.of(layout),
            Schedule.of(layout.work(n), chains, effort),
            chains,
            seed,
        )

    @property
    def rough_seconds(self) -> float:
        work = self.chains * self.schedule.steps * self.layout.work(len(self.rows.x))
        return work / _MULTIPLICATIONS_PER_SECOND

    @staticmethod
    def run(jobs: Sequence[SampledJob], threads: int, poll: Poll = None) -> list[Draws]:
        found = native().sample_networks(jobs, threads, poll)
        return [Draws(job.layout, w.T, job.floors) for job, w in zip(jobs, found, strict=True)]


def rounding_step(values: Floats) -> float:
    """The median over rows of the gap to the next value, taking 0 for a value seen only once."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 2:
        return 0.0
    gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
    nearest = np.minimum(gaps[:-1], gaps[1:]) * (counts > 1)
    return float(np.median(np.repeat(nearest, counts)))
