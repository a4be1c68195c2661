"""One small network for another model's centre, and a smaller one for its spread."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._operations import Operation
from mlpselect._predictors.densities import cholesky
from mlpselect._predictors.network import NetworkMember
from mlpselect._table.maps import InputMap

MOST_LOG = 30.0  # a linear spread has no bound, and would overflow far outside


def bare_network(
    inputs: InputMap, hidden: tuple[int, ...], theta: Floats, outputs: int
) -> NetworkMember:
    """It gives values and slopes, and knows nothing of its own errors."""
    return NetworkMember(inputs, hidden, "tanh", theta, 0 * theta, np.eye(outputs), 0.0, 1, True)


@dataclass(frozen=True, eq=False)
class CompactMember:
    centre: NetworkMember
    # It gives the log of each output's variance, and then the log of its function's part over
    # its noise's. Both parts have the correlations of `covariance`.
    spread: NetworkMember
    covariance: Floats

    @property
    def inputs(self) -> InputMap:
        return self.centre.inputs

    @property
    def n_parameters(self) -> int:
        return self.centre.n_parameters + self.spread.n_parameters

    def outputs(self, z: Floats) -> Floats:
        return self.centre.outputs(z)

    def slopes(self, z: Floats) -> Floats:
        return self.centre.slopes(z)

    def operations(self) -> list[Operation]:
        return self.centre.operations()

    def moments(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        function, noise = (self._correlation * s[:, :, None] * s[:, None] for s in self._sizes(z))
        return self.outputs(z), function, noise

    def uncertainty(self, z: Floats) -> Floats:
        return self.moments(z)[1]

    def deviations(self, z: Floats, generator: np.random.Generator, count: int) -> Floats:
        """Random mixes of the inputs and the first units, so that near rows move together."""
        weights, biases = self.centre.layers[0]
        units = np.tanh(z @ weights + biases) if self.centre.hidden else z[:, :0]
        shapes = np.column_stack([np.ones(len(z)), z, units])
        shapes /= np.hypot.reduce(shapes, axis=1, keepdims=True)
        normal = generator.standard_normal((count, shapes.shape[1], len(self.covariance)))
        return np.asarray(shapes @ (normal @ cholesky(self._correlation).T) * self._sizes(z)[0])

    def record(self) -> dict[str, Any]:
        networks = {"centre": self.centre, "spread": self.spread}
        shapes = {key: {"hidden": n.hidden, "theta": n.theta} for key, n in networks.items()}
        return shapes | {"covariance": self.covariance}

    @property
    def _correlation(self) -> Floats:
        sizes = np.sqrt(np.diagonal(self.covariance))
        return np.asarray(self.covariance / np.outer(sizes, sizes))

    def _sizes(self, z: Floats) -> tuple[Floats, Floats]:
        """The deviations of the function and of the noise."""
        total, odds = np.hsplit(np.exp(self.spread.outputs(z).clip(-MOST_LOG, MOST_LOG)), 2)
        return np.sqrt(total * odds / (1 + odds)), np.sqrt(total / (1 + odds))
