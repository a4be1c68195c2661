"""Points that stand for the training rows and are none of them (microaggregation)."""

from __future__ import annotations

import math

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._model.domain.distance import distances_between, length, limit_for

_FOLDS = 10
_MOST_CELLS = 900  # they pool into at most 300 landmarks, which bounds the files and the exports
# Rows this close, in deviations per component, may be replicates. They share a cell.
_TWINS = 0.25
_MOST_TWINS = 10
_POOLED = 3  # whoever knows one of two samples could work out the other from their mean


def fit_landmarks(
    scores: Floats, groups: Indices | None, least: float
) -> tuple[Floats, float, list[Bools]]:
    """The landmarks, the limit of the distance to them, and the folds that set it."""
    cells = distances_between(scores, scores[chosen := _spread_rows(scores)]).argmin(axis=1)
    # A crowd in one cell is a cluster that new rows will fall in too. Each of its rows counts as a
    # sample, and elsewhere each cell does.
    _, firsts, copies = np.unique(scores.round(6), axis=0, return_index=True, return_inverse=True)
    is_crowd = np.bincount(cells[firsts], minlength=len(chosen)) > _MOST_TWINS
    samples = np.where(is_crowd[cells], len(chosen) + firsts[copies.ravel()], cells)
    if groups is not None and groups.max() + 1 >= _FOLDS:
        samples = groups

    def landmarks(is_used: Bools) -> Floats:
        members = [np.flatnonzero(is_used & (cells == cell)) for cell in np.unique(cells[is_used])]
        return _pooled(
            np.array([scores[own].mean(axis=0) for own in members]),
            [set(samples[own if is_crowd[cells[own[0]]] else own[:1]]) for own in members],
        )

    folds = [samples % _FOLDS == fold for fold in np.unique(samples % _FOLDS)]
    folds, everything = folds if len(folds) > 1 else [], landmarks(np.ones(len(scores), bool))
    held_out = distances_between(scores, everything).min(axis=1)
    for own in folds:
        held_out[own] = distances_between(scores[own], landmarks(~own)).min(axis=1)
    return everything, limit_for(held_out, least), folds


def _spread_rows(scores: Floats) -> Indices:
    """From the centre, takes the row farthest from those taken until only their twins are left."""
    chosen = [int(length(scores).argmin())]
    gaps = np.full(len(scores), np.inf)
    while len(chosen) < _MOST_CELLS:
        gaps = np.minimum(gaps, length(scores - scores[chosen[-1]]))
        if gaps.max() <= _TWINS * math.sqrt(scores.shape[1]):
            break
        # Rounded, so that the ties of a regular design do not hang on the last bit.
        chosen.append(int(gaps.round(6).argmax()))
    return np.array(chosen, dtype=np.intp)


def _pooled(means: Floats, samples: list[set[int]]) -> Floats:
    """From the outside in, a cell of too few samples joins the nearest by Ward's criterion."""
    counts = np.ones(len(means))
    for i in np.argsort(-length(means).round(6), kind="stable"):
        if len(samples[i]) >= _POOLED or np.count_nonzero(counts) == 1:
            continue
        own, counts[i] = counts[i], 0
        costs = ((means - means[i]) ** 2).sum(axis=1) * counts / (counts + own)
        j = np.where(counts, costs, np.inf).round(6).argmin()
        counts[j] += own
        means[j] += (means[i] - means[j]) * own / counts[j]
        samples[j] |= samples[i]
    # The mean of a crowd, or of evenly spaced runs, is itself a row. So the means are rounded to
    # the width of a cell, on a lattice that misses the centre.
    width = 2 * _TWINS
    return np.unique((np.floor((means[counts > 0] / width).round(6)) + 0.5) * width, axis=0)
