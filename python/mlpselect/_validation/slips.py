"""Tells a few gross slips, such as a lost decimal point, from the tail of the noise."""

from __future__ import annotations

import math

import numpy as np

from mlpselect._arrays import Bools, Floats

_MOST_SLIPS, _FEWEST_IN_A_TAIL = 0.1, 5  # a share of the rows, which is the tail's length too
# A slip's error is at least this many times any honest one, and a tail like theirs leaves such a
# gap with a chance below exp(-_SURPRISE), 1 in 400.
_GROSS, _SURPRISE = 2.0, 6.0
# Of the rows. Those on so common a value, such as no claim, say nothing of the others' noise.
_PILE = 0.25
# Of their errors. If the models differ by more on such rows, then their neighbours bear them out.
_BORNE_OUT = 0.12


def find_slips(centres: Floats, observed: Floats, y: Floats) -> Bools:
    """Which rows all models, fitted without them, miss grossly and alike.

    `centres` is models x rows. `observed` is in their units, and `y` in the data's.
    """
    values, counts = np.unique(y, return_counts=True, equal_nan=False)
    is_piled = y == values[counts.argmax()] if counts.max() > _PILE * len(y) else False
    rows = np.flatnonzero(np.isfinite(centres - observed).all(axis=0) & ~np.asarray(is_piled))
    is_slip, tail = np.zeros(len(y), bool), max(int(_MOST_SLIPS * len(rows)), _FEWEST_IN_A_TAIL)
    ranks = np.arange(1, min(int(_MOST_SLIPS * len(rows)), len(rows) - tail - 1) + 1)
    if not len(ranks):
        return is_slip
    errors = (centres - observed)[:, rows]
    robust = errors[np.median(np.abs(errors), axis=1).argmin()]
    order = np.argsort(-np.abs(robust))
    logs = np.log(np.abs(robust[order]) + np.finfo(float).tiny)
    # In a Pareto tail, the k-th gap in logs times k is exponential, with Hill's estimate as mean.
    gaps, sums = logs[ranks - 1] - logs[ranks], np.cumsum(logs)
    hill = (sums[ranks + tail - 1] - sums[ranks - 1]) / tail - logs[ranks + tail]
    is_gap = (gaps > math.log(_GROSS)) & (ranks * gaps > _SURPRISE * hill)
    if len(found := order[: ranks[is_gap].max(initial=0)]):
        foreseen = (1 - errors[:, found] / robust[found]).mean(axis=1)
        is_slip[rows[found]] = abs(np.median(foreseen)) < _BORNE_OUT
    return is_slip
