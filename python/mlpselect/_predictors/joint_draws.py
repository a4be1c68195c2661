"""Draws of Gaussian functions, one for each output, that are joint over the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._predictors.densities import cholesky

# Draws are exactly joint over this many distinct rows. Any others follow those, and add a rest.
_JOINT_ROWS = 1_000
_ROWS_AT_ONCE = 4_000
# As a share of the prior variance: a covariance's smaller eigenvalues are rounding.
_ROUNDING = 1e-13


class Doubt(NamedTuple):
    """Of one output's function."""

    between: Callable[[Floats, Floats], Floats]  # the covariance of two sets of rows
    variance: Callable[[Floats], Floats]
    prior_variance: float


def joint_deviations(
    doubts: Iterable[Doubt],
    correlation: Floats,
    z: Floats,
    generator: np.random.Generator,
    count: int,
) -> Floats:
    """Count x rows x outputs."""
    distinct, places = np.unique(z, axis=0, return_inverse=True)
    anchors = distinct[np.sort(generator.permutation(len(distinct))[:_JOINT_ROWS])]
    mixing = cholesky(correlation).T
    shared, values = (
        generator.standard_normal((count, len(rows), len(mixing))) @ mixing
        for rows in (anchors, distinct)
    )
    for j, doubt in enumerate(doubts):
        # The symmetric root, so that a normal number stands for the same row in every output.
        sizes, axes = np.linalg.eigh(doubt.between(anchors, anchors))
        kept = sizes > _ROUNDING * doubt.prior_variance
        whitening, normal = axes[:, kept] / np.sqrt(sizes[kept]), shared[..., j] @ axes[:, kept]
        for first in range(0, len(distinct), _ROWS_AT_ONCE):
            block = slice(first, first + _ROWS_AT_ONCE)
            root = doubt.between(distinct[block], anchors) @ whitening
            rest = np.sqrt(np.maximum(doubt.variance(distinct[block]) - (root**2).sum(axis=1), 0))
            values[:, block, j] = normal @ root.T + rest * values[:, block, j]
    return values[:, places.ravel()]
