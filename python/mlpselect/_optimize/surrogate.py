"""The model that searches: a Gaussian process for one output, over draws of its hyperparameters.

Where `train` guards against overfitting, this must not be sure of what it has not seen. So its
prior expects shorter length scales, measured against the space and not the rows, which crowd
together as a campaign goes on.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._core import Record, native
from mlpselect._optimize.space import Space
from mlpselect._table.scaling import Transform, centre_and_scale

if TYPE_CHECKING:
    from mlpselect._core.bindings import CoreProcess


_LENGTH_PER_ROOT_INPUT = 1.0  # where an input spread evenly over its range has a deviation of 1
_NOISE, _NOISE_SPREAD = 0.05, 2.0  # wide enough for a simulator and for a laboratory
_DRAWS = 8
_POWERS = (1.0, 0.0, 0.5, 1.5, 2.0)  # Yeo-Johnson's, of the standardised output
_MOST_ROWS_FOR_POWERS = 200


class Coordinates:
    """Two levels of a category are as far apart as the ends of a range are from its middle."""

    def __init__(self, space: Space) -> None:
        inputs = self._inputs = space.inputs
        self._scaled = space.scaled
        low = space.scaled(np.fmin(space.low, inputs.low))
        high = space.scaled(np.fmax(space.high, inputs.high))
        self._amounts = ~inputs.is_category & (high > low)
        self._low, self._width = low[self._amounts], (high - low)[self._amounts]
        self.n_inputs = max(int((high > low).sum()), 1)

    def __call__(self, settings: Floats) -> Floats:
        amounts = self._scaled(settings)[:, self._amounts]
        blocks = [(amounts - self._low) / self._width * math.sqrt(12)]
        for j, levels in enumerate(self._inputs.levels):
            if levels is not None:
                blocks.append(math.sqrt(1.5) * (settings[:, [j]] == np.arange(len(levels))))
        z = np.hstack(blocks)
        return z if z.shape[1] else np.zeros((len(z), 1))


@dataclass(frozen=True, eq=False)
class Warp:
    """From an output to the standardised values that the process is fitted to."""

    centre: float
    scale: float
    transform: Transform
    shift: float = 0.0
    stretch: float = 1.0

    @classmethod
    def of(cls, y: Floats, power: float) -> Warp:
        centre, scale = (float(each[0]) for each in centre_and_scale(y[:, None]))
        bend = Transform("yeo-johnson", np.array([power]), np.ones(1))
        plain = cls(centre, scale or abs(centre) or 1, bend)
        return replace(plain, shift=plain(y).mean(), stretch=plain(y).std() if scale else 1)

    def __call__(self, y: Floats) -> Floats:
        bent = self.transform.forward((y - self.centre) / self.scale)
        return (bent - self.shift) / self.stretch

    def inverse(self, values: Floats) -> Floats:
        return self.transform.inverse(values * self.stretch + self.shift) * self.scale + self.centre

    def log_slope(self, y: Floats) -> float:
        slopes = self.transform.log_slope((y - self.centre) / self.scale)
        return float((slopes - math.log(self.stretch)).sum())


@dataclass(frozen=True, eq=False)
class Surrogate:
    """It reads coordinates and gives warped values. The first axis is that of the draws."""

    warp: Warp
    centres: Floats
    logs: Floats
    processes: list[CoreProcess]

    @property
    def noise(self) -> Floats:
        """Variances."""
        return np.exp(2 * self.logs[:, -1])

    def means(self, z: Floats) -> Floats:
        return np.array([process.mean(z) for process in self.processes])

    def variances(self, z: Floats) -> Floats:
        return np.array([process.variance(z) for process in self.processes])

    def covariances(self, a: Floats, b: Floats) -> Floats:
        return np.array([process.covariance(a, b) for process in self.processes])


def likeliest_warp(
    z: Floats, y: Floats, n_inputs: int, seed: int, threads: int
) -> tuple[Warp, float]:
    """The warp under which the results are most probable, and minus the log of that density."""
    warps = [Warp.of(y, power) for power in _POWERS]
    rows = np.random.default_rng(seed).permutation(len(y))[:_MOST_ROWS_FOR_POWERS]
    values = np.column_stack([warp(y[rows]) for warp in warps])
    losses = _fit(z[rows], values, n_inputs, seed, threads, draws=0)[1]
    losses = losses - [warp.log_slope(y[rows]) for warp in warps]
    return warps[losses.argmin()], float(losses.min())


def fit_surrogate(
    z: Floats, y: Floats, n_inputs: int, seed: int, threads: int, *, may_warp: bool = True
) -> Surrogate:
    warp = likeliest_warp(z, y, n_inputs, seed, threads)[0] if may_warp else Warp.of(y, 1)
    fit = _fit(z, warp(y)[:, None], n_inputs, seed, threads)[0]
    kept = range(0, count := fit["logs"].shape[1], max(count // _DRAWS, 1))
    processes = [native().Process(fit, 0, draw) for draw in kept]
    return Surrogate(warp, fit["centres"], fit["logs"][0, kept], processes)


def _fit(
    z: Floats, values: Floats, n_inputs: int, seed: int, threads: int, **settings: int
) -> tuple[Record, Floats]:
    """The fitted member's fields, and each output's objective."""
    prior = {
        "length": _LENGTH_PER_ROOT_INPUT * math.sqrt(n_inputs),
        "noise": _NOISE,
        "noise_spread": _NOISE_SPREAD,
    }
    own = {"prior": prior, **settings}
    fit, objectives = native().fit_standardised(
        "gaussian_process", own, z, values, np.ones(len(z)), seed, threads
    )
    return fit["members"][0], objectives
