"""Finds curved relations among inputs: polynomials that stay near zero on the training rows."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._model.domain.distance import FACTORS, length, limit_for, products
from mlpselect._model.domain.levels import levels_of

_MOST_TERMS = 250
_ROWS_PER_TERM = 3
_FEW_LEVELS = 20
_SCREENING_ROWS = 800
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
    # On k settings, the k-th power is a mix of the lower ones whatever the data.
    counts = {j + 1: len(levels_of(column)) for j, column in enumerate(u.T)}
    curved = [j for j in counts if counts[j] > 2]
    most = min(_MOST_TERMS, len(u) // _ROWS_PER_TERM)
    terms: list[tuple[int, ...]] = [(), *((j,) for j in counts), *((j, j) for j in curved)]
    if not curved or len(terms) > most:
        return np.empty((0, FACTORS), dtype=np.intp)
    # High powers of a long-tailed input would describe only its few largest values.
    compact = [j for j in curved if counts[j] > _FEW_LEVELS and abs(u[:, j - 1]).max() < _COMPACT]
    blocks: list[Sequence[tuple[int, ...]]] = [
        _pairs(u, curved, most - len(terms)),
        [(j, j, j) for j in curved if counts[j] > 3],
        *([(j,) * power for j in compact] for power in range(4, FACTORS + 1)),
    ]
    for block in blocks:
        if len(terms) + len(block) <= most:
            terms += block
    return np.array([term + (0,) * (FACTORS - len(term)) for term in terms], dtype=np.intp)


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
