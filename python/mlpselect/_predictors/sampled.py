"""All the draws of a sampled network, as one member. It reads and gives standardised values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._core.sampled import Draws
from mlpselect._operations import Affine, Operation, Sum, Tanh
from mlpselect._table.maps import InputMap

_CELLS_AT_ONCE = 2_000_000
LOG_SCALE_LIMIT = 15.0  # of the noise, as in the core


@dataclass(frozen=True, eq=False)
class SampledMember:
    inputs: InputMap
    draws: Draws
    covariance: Floats  # the noise's scale matrix, averaged over training rows
    # The variance between the chains' predictions, over that of a new observation within a chain.
    disagreement: float

    @property
    def n_parameters(self) -> int:
        return self.draws.layout.size

    def moments(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        return self.draws.moments(z)

    def outputs(self, z: Floats) -> Floats:
        return np.concatenate([self.draws.means(part).mean(axis=0) for part in self._parts(z)])

    def uncertainty(self, z: Floats) -> Floats:
        return self.draws.moments(z)[1]

    def slopes(self, z: Floats) -> Floats:
        shortcut, networks = self._mean_functions()
        total = np.zeros((len(z), *shortcut.T.shape))
        for *hidden, last in networks:
            values, unit_slopes = z, []
            for layer in hidden:
                values = np.tanh(values @ layer.weights + layer.biases)
                unit_slopes.append(1 - values**2)
            slopes = last.weights.T
            for layer, unit_slope in zip(hidden[::-1], unit_slopes[::-1], strict=True):
                slopes = np.tensordot(slopes * unit_slope[:, None], layer.weights.T, 1)
            total += slopes
        return total + shortcut.T

    def deviations(self, z: Floats, generator: np.random.Generator, count: int) -> Floats:
        chosen = generator.integers(len(self.draws.weights), size=count)
        means = map(self.draws.means, self._parts(z))
        return np.concatenate([each[chosen] - each.mean(axis=0) for each in means], axis=1)

    def operations(self) -> list[Operation]:
        count, d = len(self.draws.weights), self.draws.layout.outputs
        averaging = Affine(np.tile(np.eye(d), (count, 1)) / count, np.zeros(d))
        return [*self.operations_of_draws()[0], averaging]

    def operations_of_draws(self) -> tuple[list[Operation], list[Operation]]:
        """They give every draw's outputs, and the logs of every draw's noise scales."""
        d = self.draws.layout.outputs
        *hidden, head, shortcut, _, _ = self.draws.layout.split(self.draws.weights)

        def through(last: Floats) -> list[Operation]:
            first, *later = (Affine(w[:, :-1], w[:, -1].ravel()) for w in [*hidden, last])
            side_by_side = Affine(np.hstack(list(first.weights)), first.biases)
            return [side_by_side, *(step for layer in later for step in (Tanh(), layer))]

        direct = Affine(np.hstack(list(shortcut)), np.zeros(len(shortcut) * d))
        return [Sum([[direct], through(head[:, :, :d])])], through(head[:, :, d:])

    def couplings(self) -> Floats:
        """Each draw's scale matrix of the noise, once that is divided by its scales."""
        d, below = self.draws.layout.outputs, self.draws.layout.split(self.draws.weights)[-2]
        lower = np.tile(np.eye(d), (len(below), 1, 1))
        lower[:, np.tri(d, k=-1, dtype=bool)] = below
        roots = np.linalg.inv(lower)
        return np.asarray(roots @ roots.swapaxes(1, 2), dtype=float)

    def record(self) -> dict[str, Any]:
        return {
            "hidden": self.draws.layout.hidden,
            "draws": self.draws.weights,
            "floors": self.draws.floors,
            "covariance": self.covariance,
            "disagreement": self.disagreement,
        }

    def _mean_functions(self) -> tuple[Floats, list[list[Affine]]]:
        """The mean shortcut, and each draw's layers. All of their outputs add up to `outputs`."""
        layout, count = self.draws.layout, len(self.draws.weights)
        *hidden, head, shortcut, _, _ = layout.split(self.draws.weights)
        networks = zip(*hidden, head[:, :, : layout.outputs] / count, strict=True)
        return shortcut.mean(axis=0), [[Affine(w[:-1], w[-1]) for w in each] for each in networks]

    def _parts(self, z: Floats) -> list[Floats]:
        layout = self.draws.layout
        width = len(self.draws.weights) * layout.outputs + sum(layout.hidden)
        return np.array_split(z, 1 + len(z) * width // _CELLS_AT_ONCE)
