"""A fitted Gaussian process. It reads and gives standardised values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._core.loader import native
from mlpselect._operations import Affine, MaternSum, Operation
from mlpselect._predictors.joint_draws import Doubt, joint_deviations
from mlpselect._table.maps import InputMap

if TYPE_CHECKING:
    from mlpselect._core.native import ConditionedProcess

# Factors of up to this many cells in all are kept between calls. Larger ones are made each time.
_KEPT_CELLS = 19_000_000  # 152 MB
# Outside the member, since the core's objects can be neither pickled nor copied.
_KEPT: WeakKeyDictionary[ProcessMember, list[list[ConditionedProcess]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class ProcessMember:
    """For each output, the mean of a process for each draw of its hyperparameters."""

    inputs: InputMap
    centres: Floats  # the training rows' inputs, or the inducing rows'
    constant_variance: float
    # These three are outputs x draws x their own axis.
    logs: Floats  # of the length scales, the signal's deviation and the noise's
    coefficients: Floats
    centre_weights: Floats
    covariance: Floats  # of the noise. The functions' errors have its correlations too.
    converged: bool

    @property
    def n_parameters(self) -> int:
        return count_hyperparameters(self.inputs.width, len(self.logs))

    @property
    def keeps_factors(self) -> bool:
        return self.coefficients.size * sum(self.centres.shape) <= _KEPT_CELLS

    def outputs(self, z: Floats) -> Floats:
        return np.column_stack([self._means(j, z).mean(axis=0) for j in range(len(self.logs))])

    def slopes(self, z: Floats) -> Floats:
        slopes = np.zeros((len(z), len(self.logs), self.inputs.width))
        for j, k in np.ndindex(self.logs.shape[:2]):
            logs, coefficients = self.logs[j, [k]], self.coefficients[j, [k]]
            slopes[:, j] += native().process_slopes(logs, 0.0, self.centres, coefficients, z)[0]
        return np.asarray(slopes / self.logs.shape[1])

    def uncertainty(self, z: Floats) -> Floats:
        each = self._conditioned()  # one output's factors are let go before the next are made
        variances = [self._variance(j, next(each), z) for j in range(len(self.logs))]
        return self.correlated(np.column_stack(variances))

    def correlated(self, variances: Floats) -> Floats:
        """Each row's covariance between the outputs, from its variances."""
        sizes = np.sqrt(variances)
        return np.asarray(self._correlation * sizes[:, :, None] * sizes[:, None, :])

    def deviations(self, z: Floats, generator: np.random.Generator, count: int) -> Floats:
        doubts = (
            Doubt(
                partial(self._between, j, processes),
                partial(self._variance, j, processes),
                np.exp(2 * self.logs[j, :, -2].max()) + self.constant_variance,
            )
            for j, processes in enumerate(self._conditioned())
        )
        return joint_deviations(doubts, self._correlation, z, generator, count)

    def operations(self) -> list[Operation]:
        outputs, draws, _ = self.logs.shape
        constants = self.constant_variance * self.coefficients.sum(axis=2).mean(axis=1)
        averaging = Affine(np.repeat(np.eye(outputs), draws, axis=0) / draws, constants)
        return [self.kernel_sums(), averaging]

    def kernel_sums(self) -> MaternSum:
        """The mean of each output's each draw, less its constant."""
        outputs, draws, size = self.logs.shape
        scaled = self.coefficients * np.exp(2 * self.logs[..., -2:-1])
        lengths = np.exp(self.logs[..., :-2]).reshape(outputs * draws, size - 2)
        return MaternSum(self.centres, lengths, scaled.reshape(outputs * draws, -1).T)

    def record(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "inputs"}

    @property
    def _correlation(self) -> Floats:
        sizes = np.sqrt(np.diagonal(self.covariance))
        return np.asarray(self.covariance / np.outer(sizes, sizes))

    def _means(self, j: int, z: Floats) -> Floats:
        """Of one output: draws x rows."""
        logs, coefficients = self.logs[j], self.coefficients[j]
        return np.array(
            native().process_means(logs, self.constant_variance, self.centres, coefficients, z)
        )

    def _variance(self, j: int, processes: list[ConditionedProcess], z: Floats) -> Floats:
        within = np.mean([process.variance(z) for process in processes], axis=0)
        return np.asarray(self._means(j, z).var(axis=0) + within)

    def _between(self, j: int, processes: list[ConditionedProcess], a: Floats, b: Floats) -> Floats:
        """One output's covariance between rows, the draws' disagreement included."""
        left, right = self._means(j, a), self._means(j, b)
        total: Floats = (left - left.mean(axis=0)).T @ (right - right.mean(axis=0))
        for process in processes:
            total += process.covariance(a, b)
        return total / len(processes)

    def _conditioned(self) -> Iterator[list[ConditionedProcess]]:
        """For each output, the process of each draw."""
        made = (
            [
                native().condition_process(logs, self.constant_variance, self.centres, weights)
                for logs, weights in zip(*draws, strict=True)
            ]
            for draws in zip(self.logs, self.centre_weights, strict=True)
        )
        if not self.keeps_factors:
            return made
        if self not in _KEPT:
            _KEPT[self] = list(made)
        return iter(_KEPT[self])


def count_hyperparameters(inputs: int, outputs: int) -> int:
    """Each output has its length scales, a signal, a noise and a mean."""
    return (inputs + 3) * outputs
