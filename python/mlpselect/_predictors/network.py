"""One fitted network of a mixture. It reads and gives standardised values."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mlpselect._arrays import Deferred, Floats
from mlpselect._core.loader import native
from mlpselect._core.problem import Problem, Rows
from mlpselect._operations import Affine, Operation, Tanh
from mlpselect._predictors.laplace import WeightCovariance
from mlpselect._table.maps import InputMap

Layer = tuple[Floats, Floats]  # weights (fan-in x fan-out) and biases


@dataclass(frozen=True, eq=False)
class NetworkMember:
    inputs: InputMap
    hidden: tuple[int, ...]
    activation: str
    theta: Floats  # layer after layer and unit after unit: its weights, then its bias
    precisions: Floats  # the prior's, one for each weight
    covariance: Floats  # of the noise; under Student noise, its scale matrix
    objective: float
    times_reached: int
    converged: bool
    log_evidence: float | None = None
    effective_weights: float | None = None
    # None in a fold, where the core has forecast the held-out rows already.
    weight_covariance: Deferred[WeightCovariance] | None = None

    @property
    def layers(self) -> list[Layer]:
        layers, first = [], 0
        for fan_in, units in pairwise([self.inputs.width, *self.hidden, len(self.covariance)]):
            block = self.theta[first : first + (fan_in + 1) * units].reshape(units, fan_in + 1)
            layers.append((block[:, :-1].T, block[:, -1]))
            first += block.size
        return layers

    @property
    def n_parameters(self) -> int:
        return self.theta.size

    @property
    def symmetries(self) -> int:
        """How many weight vectors give this function by swapping and flipping units."""
        return math.prod(math.factorial(units) * 2**units for units in self.hidden)

    def outputs(self, z: Floats) -> Floats:
        *hidden, (last_weights, last_biases) = self.layers
        for weights, biases in hidden:
            sums = z @ weights + biases
            z = np.tanh(sums) if self.activation == "tanh" else (1 + np.tanh(sums / 2)) / 2
        return z @ last_weights + last_biases

    def slopes(self, z: Floats) -> Floats:
        *hidden, (last_weights, _) = self.layers
        # The logistic function is (1 + tanh(s / 2)) / 2.
        gain = 1.0 if self.activation == "tanh" else 0.5
        unit_slopes = []
        for weights, biases in hidden:
            bent = np.tanh(gain * (z @ weights + biases))
            unit_slopes.append(gain**2 * (1 - bent**2))
            z = gain * bent + 1 - gain
        slopes = np.broadcast_to(last_weights.T, (len(z), *last_weights.T.shape))
        for (weights, _), unit_slope in zip(hidden[::-1], unit_slopes[::-1], strict=True):
            slopes = (slopes * unit_slope[:, None]) @ weights.T
        return slopes

    @property
    def posterior(self) -> WeightCovariance:
        assert self.weight_covariance
        return self.weight_covariance.get()

    def uncertainty(self, z: Floats) -> Floats:
        return self.posterior.of_outputs(self, z)

    def deviations(self, z: Floats, generator: np.random.Generator, count: int) -> Floats:
        return np.asarray(np.inner(self.posterior.draw(generator, count), self.jacobian(z)))

    def operations(self) -> list[Operation]:
        """A logistic unit is written as (1 + tanh(s / 2)) / 2."""
        layers = self.layers
        for i in range(len(layers) - 1) if self.activation == "logistic" else []:
            (weights, biases), (next_weights, next_biases) = layers[i : i + 2]
            layers[i] = weights / 2, biases / 2
            layers[i + 1] = next_weights / 2, next_biases + next_weights.sum(axis=0) / 2
        steps: list[Operation] = [Affine(*layers[0])]
        for layer in layers[1:]:
            steps += [Tanh(), Affine(*layer)]
        return steps

    def record(self) -> dict[str, Any]:
        return {
            "hidden": self.hidden,
            "activation": self.activation,
            "theta": self.theta,
            "precisions": self.precisions,
            "covariance": self.covariance,
            "objective": self.objective,
            "times_reached": self.times_reached,
            "converged": self.converged,
            "log_evidence": self.log_evidence,
            "effective_weights": self.effective_weights,
            "weight_covariance": {
                "factor": self.posterior.factor,
                "prior_variances": self.posterior.prior_variances,
            },
        }

    def jacobian(self, z: Floats) -> Floats:
        """The outputs' derivatives by theta: rows x outputs x weights."""
        return np.stack(native().jacobian(self.problem_at(z), self.theta), axis=1)

    def problem_at(self, z: Floats) -> Problem:
        """For the core's derivatives at rows whose outputs are not known."""
        return self.problem(Rows(z, np.zeros((len(z), len(self.covariance))), np.ones(len(z))))

    def problem(self, rows: Rows) -> Problem:
        """Least squares on `rows` at this member's noise covariance."""
        return Problem(rows, self.hidden, self.activation, noise_covariance=self.covariance)
