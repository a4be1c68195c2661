"""Finds curved relations among inputs: polynomials that stay near zero on the training rows."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._model.domain.distance import FACTORS, distances_between, length, limit_for, products

_MOST_TERMS = 250
_ROWS_PER_TERM = 3
_FEW_LEVELS = 20
_SCREENING_ROWS = 800
_REPLICATE = 0.03  # in deviations for each input
_POINTS_BETWEEN, _LARGER_BETWEEN = 50, 1.5  # as the margin that a limit leaves on few rows
# In deviations: the reach of an input without a long tail, the greatest spread of a relation, and
# the room that an exact one leaves for new values that were rounded.
_COMPACT = 2.5
_TIGHT = 0.15
_SLACK = 0.01
_LEAST_LIMIT = 3.0


def fit_relations(u: Floats, folds: list[Bools]) -> tuple[Indices, Floats, float]:
    """The terms, their mixes, and the limit of the mixes' joint length.

    Exact quadratic relations, all quadratic ones, and all relations are each scaled to a limit of
    their own, since the looser ones stray much further on held-out rows.
    """
    terms = _terms(u)
    values, quadratic = products(u, terms), int((terms[:, 2] == 0).sum())
    tiers = {(quadratic, _SLACK), (quadratic, _TIGHT), (len(terms), _TIGHT)} if quadratic else set()
    blocks, ratios = [], []
    for count, spread in sorted(tiers):
        held_out, used = np.zeros(len(u)), values[:, :count]
        for own in folds:
            held_out[own] = length(used[own] @ _relations(used[~own], spread))
        limit = limit_for(held_out, least=_LEAST_LIMIT)
        blocks.append(np.pad(_relations(used, spread) / limit, [(0, len(terms) - count), (0, 0)]))
        ratios.append(held_out / limit)
    if not any(block.size for block in blocks):
        return terms[:0], np.empty((0, 0)), 1.0
    return terms, np.hstack(blocks), limit_for(length(np.transpose(ratios)), least=1)


def _terms(u: Floats) -> Indices:
    """1, the inputs, their squares and products, and higher powers, as far as the rows allow."""
    degrees = {j + 1: _highest_power(column) for j, column in enumerate(u.T)}
    curved = [j for j in degrees if degrees[j] >= 2]
    most = min(_MOST_TERMS, _count_samples(u) // _ROWS_PER_TERM)
    terms: list[tuple[int, ...]] = [(), *((j,) for j in degrees), *((j, j) for j in curved)]
    if not curved or len(terms) > most:
        return np.empty((0, FACTORS), dtype=np.intp)
    blocks: list[Sequence[tuple[int, ...]]] = [
        _pairs(u, curved, most - len(terms)),
        *([(j,) * k for j in curved if degrees[j] >= k] for k in range(3, FACTORS + 1)),
    ]
    for block in blocks:
        if len(terms) + len(block) <= most:
            terms += block
    return np.array([term + (0,) * (FACTORS - len(term)) for term in terms], dtype=np.intp)


def _count_samples(u: Floats) -> int:
    """Replicates count once: any few samples lie on some polynomial, however often measured."""
    rows = u[:: len(u) // (2 * _MOST_TERMS * _ROWS_PER_TERM) + 1]
    is_close = distances_between(rows, rows) <= _REPLICATE * np.sqrt(u.shape[1])
    return int((~np.tril(is_close, -1).any(axis=1)).sum())


def _highest_power(column: Floats) -> int:
    """On k settings the k-th power is a mix of the lower ones, and with scatter it nearly is.

    That relates the input to no other, and would mark every value between the settings. So the
    powers stop before one whose own part is much larger between the values than on them.
    """
    count = len(np.unique(column))
    # High powers of a long-tailed input would describe only its few largest values.
    most = min(FACTORS if count > _FEW_LEVELS and abs(column).max() < _COMPACT else 3, count - 1)
    points = np.append(column, np.linspace(column.min(), column.max(), _POINTS_BETWEEN))
    powers, n = np.vander(points, most + 1, increasing=True), len(column)
    for k in range(2, most + 1):
        mix = np.linalg.lstsq(powers[:n, :k], powers[:n, k], rcond=None)[0]
        own = np.abs(powers[:, k] - powers[:, :k] @ mix)
        if own[n:].max() > _LARGER_BETWEEN * own[:n].max():
            return k - 1
    return most


def _pairs(u: Floats, inputs: list[int], room: int) -> list[tuple[int, int]]:
    """All, or if there is no room, those whose product is most nearly linear in the inputs."""
    pairs = list(combinations(inputs, 2))
    if len(pairs) <= room:
        return pairs
    rows = np.column_stack([np.ones(len(u)), u])[:: len(u) // _SCREENING_ROWS + 1]
    values, basis = rows[:, np.transpose(pairs)].prod(axis=1), np.linalg.qr(rows)[0]
    rest = length((values - basis @ (basis.T @ values)).T)
    return [pairs[i] for i in np.argsort(rest, kind="stable")[: min(room, len(inputs))]]


def _relations(values: Floats, spread: float) -> Floats:
    """Mixes of the terms that stay near zero, each scaled to a deviation of at most 1."""
    centred = values[:, 1:] - (centre := values[:, 1:].mean(axis=0))
    variances, mixes = np.linalg.eigh(centred.T @ centred / len(values))
    tight = variances < spread**2
    mixes = mixes[:, tight] / np.sqrt(np.abs(variances[tight]) + _SLACK**2)
    return np.vstack([-centre @ mixes, mixes])
