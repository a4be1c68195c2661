"""The range of each column, as a file may hold it."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats, Indices

# A row that is the highest in so many columns, or in such a share of them, would be on show.
_MANY_ENDS, _MOST_ENDS = 10, 0.75
_POOLED = 3  # rows, of which none then shows


def span_of(x: Floats, categories: Indices) -> Floats:
    """A row of lows and one of highs. Where those would be one row's, as the brightest spectrum's
    are, they are the means of the most extreme values. `categories` is -1 for a number."""
    span = np.nan_to_num([np.fmin.reduce(x), np.fmax.reduce(x)])
    varies = (span[0] < span[1]) & (categories < 0)
    least = max(min(_MANY_ENDS, _MOST_ENDS * varies.sum()), 2)
    for ends, sign in zip(span, (1, -1), strict=True):
        if ((x == ends) & varies).sum(axis=1).max() < least:
            continue
        distinct = np.unique(x, axis=0)
        is_held = (distinct == ends) & ((distinct == ends).sum(axis=0) == 1) & varies
        if is_held.sum(axis=1).max() >= least:
            means = sign * np.sort(sign * distinct, axis=0)[:_POOLED].mean(axis=0)
            means = np.where((x == x.round()).all(axis=0), means.round(), means)
            ends[:] = np.where(is_held.any(axis=0) & ~np.isnan(means), means, ends)
    return np.sort(span, axis=0)
