"""A fitted band process of one pretreatment. It reads and gives standardised values."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._core.band_process import CONSTANT_VARIANCE
from mlpselect._core.loader import native
from mlpselect._errors import InputError
from mlpselect._operations import Affine, MaternSum, Operation, Sum
from mlpselect._predictors.joint_draws import Doubt, joint_deviations
from mlpselect._predictors.polynomial import in_blocks
from mlpselect._table.maps import InputMap

_FARTHEST = 700.0  # exp(-s) is nothing by then
_LARGEST_VALUE = 1e100  # far outside any data; it keeps a variance finite


@dataclass(frozen=True, eq=False)
class BandKernel:
    """For output j: the sum of z z' column_variances[j], of Matérn 5/2 kernels, and a constant."""

    column_variances: Floats  # outputs x inputs
    projection: Floats  # inputs x scores, which the Matérn kernels read
    length_scales: Floats  # kernels x scores
    bend_variances: Floats  # outputs x kernels

    def between(self, j: int, a: Floats, b: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        values = (a * self.column_variances[j]) @ b.T + CONSTANT_VARIANCE
        a, b = a @ self.projection, b @ self.projection
        for lengths, variance in zip(self.length_scales, self.bend_variances[j], strict=True):
            if variance:
                s = np.minimum(math.sqrt(5) * cdist(a / lengths, b / lengths), _FARTHEST)
                values += variance * ((s / 3 + 1) * s + 1) * np.exp(-s)
        return np.asarray(values)

    def variance(self, j: int, z: Floats) -> Floats:
        return np.asarray(
            z**2 @ self.column_variances[j] + self.bend_variances[j].sum() + CONSTANT_VARIANCE
        )

    def whitening(self, j: int, rows: Floats, noise: Floats) -> Floats:
        """W, with W'W the inverse covariance of the rows' values. Infinite noise drops a row."""
        from scipy.linalg import lapack

        own = np.flatnonzero(np.isfinite(noise))
        square = self.between(j, rows[own], rows[own]) + np.diag(noise[own])
        factor, failure = lapack.dpotrf(square, lower=True)
        if failure or not np.isfinite(factor).all():
            raise InputError("a band process's kernel is singular. Look for extreme spectra.")
        whitening = np.zeros((len(own), len(rows)))
        whitening[:, own] = lapack.dtrtri(factor, lower=True)[0]
        return whitening


@dataclass(frozen=True, eq=False)
class BandMember:
    inputs: InputMap
    kernel: BandKernel
    rows: Floats  # the training spectra
    row_precisions: Floats  # outputs x rows: 1 / noise variance, or 0 for a row without the output
    coefficients: Floats  # outputs x rows: the mean is their sum with the kernel
    covariance: Floats  # of the noise. The functions' errors have its correlations too.

    @property
    def n_parameters(self) -> int:
        """Each output has a coefficient for each input that it reads, and a mean."""
        return int(np.count_nonzero(self.kernel.column_variances)) + len(self.covariance)

    @cached_property
    def whitenings(self) -> list[Floats]:
        with np.errstate(divide="ignore"):
            noise = 1 / self.row_precisions
        return [self.kernel.whitening(j, self.rows, own) for j, own in enumerate(noise)]

    @cached_property
    def scores(self) -> Floats:
        return self.rows @ self.kernel.projection

    def outputs(self, z: Floats) -> Floats:
        logs, coefficients, to_outputs = self._bends
        bends = native().process_means(
            logs, 0.0, self.scores, coefficients, z @ self.kernel.projection
        )
        line = self._line
        return z @ line.weights + line.biases + np.column_stack(bends) @ to_outputs

    def slopes(self, z: Floats) -> Floats:
        logs, coefficients, to_outputs = self._bends
        bends = native().process_slopes(
            logs, 0.0, self.scores, coefficients, z @ self.kernel.projection
        )
        by_scores = np.einsum("cks,cd->kds", np.array(bends), to_outputs)
        return np.asarray(self._line.weights.T + by_scores @ self.kernel.projection.T)

    def uncertainty(self, z: Floats) -> Floats:
        sizes = np.empty((len(z), len(self.covariance)))
        for j in range(len(self.covariance)):
            for block in in_blocks(len(z), sum(self.rows.shape)):
                sizes[block, j] = np.sqrt(self._variance(j, z[block]))
        return np.asarray(self._correlation * sizes[:, :, None] * sizes[:, None, :])

    def deviations(self, z: Floats, generator: np.random.Generator, count: int) -> Floats:
        doubts = (
            Doubt(
                partial(self._between, j),
                partial(self._variance, j),
                float(self.kernel.variance(j, self.rows).mean()),
            )
            for j in range(len(self.covariance))
        )
        return joint_deviations(doubts, self._correlation, z, generator, count)

    def operations(self) -> list[Operation]:
        logs, coefficients, to_outputs = self._bends
        projection = self.kernel.projection
        bends: list[Operation] = [
            Affine(projection, np.zeros(projection.shape[1])),
            MaternSum(self.scores, np.exp(logs[:, :-2]), coefficients.T),
            Affine(to_outputs, np.zeros(len(self.covariance))),
        ]
        return [Sum([[self._line], bends])]

    def record(self) -> dict[str, Any]:
        own = ("rows", "row_precisions", "coefficients", "covariance")
        kernel = {each.name: getattr(self.kernel, each.name) for each in fields(self.kernel)}
        return kernel | {name: getattr(self, name) for name in own}

    @cached_property
    def _line(self) -> Affine:
        weights = self.coefficients @ self.rows * self.kernel.column_variances
        return Affine(weights.T, CONSTANT_VARIANCE * self.coefficients.sum(axis=1))

    @cached_property
    def _bends(self) -> tuple[Floats, Floats, Floats]:
        """For each Matérn kernel in use: the core's logs, the coefficients, and its output."""
        is_used = self.kernel.bend_variances > 0
        is_used[0, 0] = True  # no export has empty tables
        outputs, kernels = np.nonzero(is_used)
        logs = np.pad(np.log(self.kernel.length_scales[kernels]), [(0, 0), (0, 2)])
        coefficients = self.coefficients[outputs] * self.kernel.bend_variances[is_used][:, None]
        return logs, coefficients, np.eye(len(is_used))[outputs]

    @property
    def _correlation(self) -> Floats:
        sizes = np.sqrt(np.diagonal(self.covariance))
        return np.asarray(self.covariance / np.outer(sizes, sizes))

    def _explained(self, j: int, z: Floats) -> Floats:
        return self.kernel.between(j, z, self.rows) @ self.whitenings[j].T

    def _variance(self, j: int, z: Floats) -> Floats:
        z = z.clip(-_LARGEST_VALUE, _LARGEST_VALUE)
        explained = (self._explained(j, z) ** 2).sum(axis=1)
        return np.asarray(np.maximum(self.kernel.variance(j, z) - explained, 0))

    def _between(self, j: int, a: Floats, b: Floats) -> Floats:
        return self.kernel.between(j, a, b) - self._explained(j, a) @ self._explained(j, b).T
