"""The model that searches: the package's Gaussian process, under a prior of its own.

Where `train` guards against overfitting, this must not be sure of what it has not seen. So its
prior expects shorter length scales, measured against the space and not the rows, which crowd
together as a campaign goes on.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._core import native
from mlpselect._models.gaussian_process import ProcessMember
from mlpselect._optimize.space import Space
from mlpselect._table.maps import InputMap, OutputMap
from mlpselect._table.scaling import Transform, centre_and_scale

if TYPE_CHECKING:
    from mlpselect._core.bindings import CoreProcess


_LENGTH_PER_ROOT_INPUT = 1.0  # where an input spread evenly over its range has a deviation of 1
_NOISE, _NOISE_SPREAD = 0.05, 2.0  # wide enough for a simulator and for a laboratory
_DRAWS = 8  # a power of two, so that they share the scenarios evenly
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
class Surrogate:
    """One output's processes, from coordinates to the values that `outputs` makes of y - centre."""

    member: ProcessMember  # the plain process, which predicts
    draws: list[CoreProcess]  # equally likely ones, which search
    outputs: OutputMap
    centre: float  # the power bends about it, so that the output's origin does not matter

    def standardised(self, y: float) -> float:
        return float(self.outputs(np.array([[y - self.centre]]))[0, 0]) if math.isfinite(y) else y

    def in_units(self, values: Floats) -> Floats:
        return self.outputs.unlimited(values[..., None])[..., 0] + self.centre


def likeliest_transform(
    z: Floats, y: Floats, n_inputs: int, seed: int, threads: int
) -> tuple[OutputMap, float]:
    """The map of centred results that makes them most probable, and minus that log density."""
    maps = [_output_map(y, power) for power in _POWERS]
    rows = np.random.default_rng(seed).permutation(len(y))[:_MOST_ROWS_FOR_POWERS]
    own = (y - y.mean())[rows, None]
    values = np.hstack([each(own) for each in maps])
    losses = _fit(z[rows], values, n_inputs, seed, threads, draws=0)[1]
    losses = losses - [each.log_slope(own).sum() for each in maps]
    return maps[losses.argmin()], float(losses.min())


def fit_surrogate(
    z: Floats,
    y: Floats,
    n_inputs: int,
    seed: int,
    threads: int,
    *,
    direction: int = 0,
    may_warp: bool = True,
) -> Surrogate:
    """`direction` is that of better results, if any. Warps are the power and the inputs' curves."""
    centred, how = y[:, None] - y.mean(), (n_inputs, seed, threads)
    outputs = likeliest_transform(z, y, *how)[0] if may_warp else _output_map(y, 1)
    if direction:
        # Runs gather where results are good, so their mean flatters the places not yet tried.
        worst = centred[(direction * y).argmin()]
        outputs = replace(outputs, offset=outputs.transform.forward(worst))
    (member,), _ = _fit(z, outputs(centred), *how)
    count = member.logs.shape[1]
    draws = [member.process(0, k) for k in range(0, count, max(count // _DRAWS, 1))]
    # Curves find thresholds and additive effects, but alone they are too sure of themselves. Where
    # the evidence is for a smooth function, their kinks would only blur its optimum.
    if may_warp and not np.any(member.are_smooth):
        curved = [each.process(0, 0) for each in _fit(z, outputs(centred), *how, curves=True)[0]]
        draws = draws[::2]
        draws += [curved[k % len(curved)] for k in range(len(draws))]
    return Surrogate(member, draws, outputs, y.mean())


def _output_map(y: Floats, power: float) -> OutputMap:
    unit = centre_and_scale(y[:, None])[1]
    transform = Transform("yeo-johnson", np.array([power]), np.where(unit > 0, unit, 1))
    offset, scale = centre_and_scale(transform.forward(y[:, None] - y.mean()))
    return OutputMap(transform, np.arange(1), np.diag(np.where(unit > 0, scale, 1)), offset)


def _fit(
    z: Floats, values: Floats, n_inputs: int, seed: int, threads: int, **settings: int
) -> tuple[list[ProcessMember], Floats]:
    """The members under the search's prior, and each output's minus log posterior."""
    length = _LENGTH_PER_ROOT_INPUT * math.sqrt(n_inputs)
    own = {"prior": {"length": length, "noise": _NOISE, "noise_spread": _NOISE_SPREAD}, **settings}
    fit, losses = native().fit_standardised(
        "gaussian_process", own, z, values, np.ones(len(z)), seed, threads
    )
    inputs = InputMap.identity(z.shape[1])
    members = [ProcessMember.from_record(each, inputs) for each in fit["members"]]
    return cast("list[ProcessMember]", members), losses
