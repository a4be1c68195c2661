"""What a model knows of its training inputs, to tell which settings make sense."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._model.domain.made_up import MadeUp
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.span import span_of

# These bound the model file. Wide tables have fewer rows.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 400, 150_000, 10
# Rows to choose from, for each that is kept, and the cells that they may take.
_SPARE, _SPARE_CELLS = 15, 5_000
_MOST_SWAPS = 40  # each corrects the totals by a few deviations
_SQUARES = 0.1  # their weight: enough to keep the swaps from taking only extreme rows
_SKEWED = 0.1  # of a deviation: so large a gap in a mean shows in the effects


class Extent:
    """Both arrays have every encoded column. `span` is a row of lows and one of highs."""

    def __init__(self, span: Floats, rows: Floats | Callable[[], Floats]) -> None:
        self.span, self._rows = span, rows

    @property
    def rows(self) -> Floats:
        """Made up at first use, since predictions and intervals do not need them."""
        if callable(rows := self._rows):
            self._rows = rows = rows()
        return rows

    @classmethod
    def of(cls, x: Floats) -> Extent:
        """With the rows themselves."""
        span = np.nan_to_num([np.fmin.reduce(x), np.fmax.reduce(x)])
        # A cell that is filled in would break the relations among the inputs.
        is_complete = ~np.isnan(x).any(axis=1)
        rows = x[is_complete] if is_complete.sum() >= min(_FEWEST_ROWS, len(x)) else x
        return cls(span, np.where(np.isnan(rows), span.mean(axis=0), rows))

    def made_up(self, categories: Indices, distance: Callable[[Floats], Floats]) -> Extent:
        """With rows that have the distribution, levels and relations of these, and are others."""
        span = span_of(np.vstack([self.rows, _beyond(self.span, self.rows)]), categories)
        return Extent(span, lambda: self._others(categories, span, distance))

    def _others(
        self, categories: Indices, span: Floats, distance: Callable[[Floats], Floats]
    ) -> Floats:
        # With a seed that anyone could know, the mixing could be undone.
        seed = list(hashlib.sha256(b"extent" + self.rows.tobytes()).digest())
        maker = MadeUp(self.rows, categories, span, np.random.default_rng(seed))
        most = min(max(_MOST_CELLS // span.shape[1], _FEWEST_ROWS), _MOST_ROWS)
        count = min(len(maker.known), most)
        tried = count + min(_SPARE * count, _SPARE_CELLS // span.shape[1])

        def within(measure: Callable[[Floats], Floats]) -> Floats:
            rows = maker.rows(tried, measure)
            return rows[: max(np.count_nonzero(measure(rows) <= 1), count)]

        others = within(lambda x: np.where(maker.are_near_known(x), np.inf, distance(x)))
        rows, (centre, scale) = _balanced(others, count, self.rows), centre_and_scale(self.rows)
        is_skewed = (abs(rows.mean(axis=0) - centre) > _SKEWED * scale)[scale > 0].any()
        # If most of a grid was run, what is left would show the runs as clearly. Then any point of
        # it will do, as often as the runs were repeated.
        if (len(rows) < count or is_skewed) and maker.are_near_known(
            grid := within(distance)
        ).mean() > 0.5:
            count = min(len(self.rows), most)
            rows = _balanced(grid[np.arange(3 * count) % len(grid)], count, self.rows)
        return rows


def _beyond(span: Floats, rows: Floats) -> Floats:
    """The ends that no row has, with NaN for the others: rows with gaps may reach further."""
    return np.where((span[:, None] == rows).any(axis=1), np.nan, span)


def _balanced(rows: Floats, count: int, real: Floats) -> Floats:
    """The first `count`, with some swapped for later ones to match the real means and spreads."""
    centre, scale = centre_and_scale(real)
    z = ((rows - centre) / np.where(scale > 0, scale, np.inf))[:, scale > 0]
    gaps, order = np.hstack([z, _SQUARES * (z**2 - 1)]), np.arange(len(rows))
    products = gaps @ gaps.T
    for _ in range(_MOST_SWAPS if len(rows) > count else 0):
        own, spare = order[:count], order[count:]
        pull, sizes = 2 * gaps @ gaps[own].sum(axis=0), np.diag(products)
        changes = (sizes + pull)[spare] + (sizes - pull)[own, None]
        changes -= 2 * products[np.ix_(own, spare)]
        i, j = np.unravel_index(changes.argmin(), changes.shape)
        if changes[i, j] >= 0:
            break
        order[[i, count + j]] = order[[count + j, i]]
    return rows[order[:count]]
