"""Synthetic rows, encoded, that are like the training rows and are none of them."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._fitted.domain import REPLICATE, ROWS_PER_TERM, Extent, squared_distances
from mlpselect._fitted.relations import EXACT, MOST_INPUTS, find_relations
from mlpselect._table.scaling import centre_and_scale, span_of

_MOST_KNOWN = 1_000  # their distances from each other are all worked out
_NEIGHBOURS = 12  # enough for a local covariance, and few enough to follow a curve or a cluster
_TOO_NEAR = 0.2  # of a row's distance to the next: in one input, more would leave little room
_ROUNDS = 10
_MOST_ROWS, _MOST_CELLS = 400, 150_000  # these bound the model file


class MadeUp:
    """`categories` has, for each column, the input whose level it marks, or -1 for a number."""

    def __init__(
        self, x: Floats, categories: Indices, span: Floats, generator: np.random.Generator
    ) -> None:
        self.known = x = generator.permutation(np.unique(x, axis=0))[:_MOST_KNOWN]
        self._categories, self._span, self._generator = categories, span, generator
        self._is_whole = (x == x.round()).all(axis=0)
        values = enumerate(map(np.unique, x.T))
        self._levels = {j: own.clip(*span[:, j]) for j, own in values if 2 * len(own) <= len(x)}
        self._centre, scale = centre_and_scale(x)
        self._scale = np.where(scale > 0, scale, 1)
        self._z = (x - self._centre) / self._scale
        squares = squared_distances(self._z, self._z)
        np.fill_diagonal(squares, np.inf)
        self._room = _TOO_NEAR**2 * squares.min(axis=1)
        squares[squares < REPLICATE**2 * x.shape[1]] = np.inf
        count = min(_NEIGHBOURS, len(x))
        self._neighbours = np.argpartition(squares, count - 1, axis=1)[:, :count]
        self._relations = find_relations(x, categories >= 0)
        self._channels = np.setdiff1d(
            np.flatnonzero(~self._is_whole & (scale > 0)), [*self._levels]
        )
        self._signal = None
        if len(x) < len(self._channels):
            axes = np.linalg.svd(self._z[:, self._channels], full_matrices=False)[2]
            self._signal = axes[: max(len(x) // ROWS_PER_TERM, 1)].T

    def rows(
        self,
        count: int,
        distance: Callable[[Floats], Floats],
        *,
        wide: bool = False,
        between_levels: bool = False,
    ) -> Floats:
        """At most `count` distinct rows whose distance is 1 or less, and failing that the nearest.

        They follow the known rows' distribution, unless they are to be `wide`, and fill the domain.
        Each known row starts equally many, and one that falls outside is drawn again from there.
        """
        sources = np.resize(self._generator.permutation(len(self.known)), count)
        found, faults = self._steps(sources, wide), np.full(count, np.inf)
        # Matching each column's quantiles would break a spectrum, and may break a tight table.
        matched = 0 if wide or found.shape[1] > MOST_INPUTS else _ROUNDS // 2
        if matched:
            drawn = np.sort(found, axis=0)
            quantiles = np.quantile(self.known, (np.arange(count) + 0.5) / count, axis=0)
        for attempt in range(_ROUNDS):
            if not len(left := np.flatnonzero(faults > 1)):
                break
            places = np.tile(left, min(count // len(left), _ROUNDS))
            x = self._steps(sources[places], wide)
            for j in np.flatnonzero((self._categories < 0) & (attempt < matched)):
                x[:, j] = np.interp(x[:, j], drawn[:, j], quantiles[:, j])
            x, is_valid = self._made_valid(x, between_levels)
            own = np.where(is_valid, np.maximum(distance(x), 1), np.inf)
            best = own.reshape(-1, len(left)).argmin(axis=0) * len(left) + np.arange(len(left))
            best = best[own[best] <= faults[left]]
            found[places[best]], faults[places[best]] = x[best], own[best]
        # As bytes, wide rows sort far sooner.
        keys = np.ascontiguousarray(found).view(f"V{found[0].nbytes}").ravel()
        order = np.sort(np.unique(keys, return_index=True)[1])
        order = order[np.argsort(faults[order], kind="stable")]
        return np.asarray(found[order[faults[order] <= faults.min() + 1]])

    def are_near_known(self, x: Floats) -> Bools:
        """Whether each row would give a known one away."""
        z = (x - self._centre) / self._scale
        return np.asarray((squared_distances(z, self._z) < self._room).any(axis=1))

    def _steps(self, sources: Indices, wide: bool) -> Floats:
        """From each of those rows, one step of a Gaussian chain with its neighbours' covariance."""
        generator, (n, size), count = self._generator, self._neighbours.shape, len(sources)
        neighbours, kept = self._neighbours[sources], np.full((count, 1), 0.5)
        shares = generator.standard_normal((count, size)) * np.sqrt((1 - kept**2) / size)
        if wide:  # up to twice as far, and towards rows that are no neighbours
            is_far = generator.random((count, size)) < generator.random((count, 1)) ** 2
            neighbours = np.where(is_far, generator.integers(n, size=(count, size)), neighbours)
            reach, kept = generator.uniform(0, 2, (2, count, 1))
            shares *= reach
        shares += (1 - kept) / size - shares.mean(axis=1, keepdims=True)
        z = kept * self._z[sources]
        if self._signal is None:
            for share, neighbour in zip(shares.T, neighbours.T, strict=True):
                z += share[:, None] * self._z[neighbour]
        else:
            mixes = np.zeros((count, n))  # the rows are few, so one product is quicker
            np.add.at(mixes, (np.arange(count)[:, None], neighbours), shares)
            z += mixes @ self._z
            # A new spectrum has noise that no mix of fewer rows than channels has. Moved along
            # the channels, the noise keeps its size and its smoothness, and is new.
            spectra, shifts = z.take(self._channels, axis=1), generator.integers(5, 25, count)
            rest = spectra - spectra @ self._signal @ self._signal.T
            for shift in np.unique(shifts):
                own = rest[shifts == shift]
                spectra[shifts == shift] += np.roll(own, -shift, axis=1) - own
            z[:, self._channels] = spectra
        x = self._centre + z * self._scale
        if wide:
            # Half of them take some values from anywhere in the range, and often from its ends.
            anywhere = self._span[0] + np.ptp(self._span, 0) * generator.uniform(-0.5, 1.5, x.shape)
            x = np.where(
                generator.random(x.shape) < generator.uniform(-1, 1, (count, 1)), anywhere, x
            )
        return np.asarray(x)

    def _made_valid(self, x: Floats, between_levels: bool) -> tuple[Floats, Bools]:
        """The rows with valid levels and derived columns, and whether each could be given those."""
        for category in np.unique(self._categories[self._categories >= 0]):
            marks = x[:, (own := self._categories == category)]
            level = np.column_stack([1 - marks.sum(axis=1), marks]).argmax(axis=1)
            x[:, own] = level[:, None] == 1 + np.arange(own.sum())
        x, is_valid = self._snapped(x, between_levels), np.ones(len(x), bool)
        for each in self._relations:
            rounding = each.residuals(self.known)
            x[:, each.column] = exact = each.solved(x, self._generator.choice(rounding, len(x)))
            x = self._snapped(x, between_levels)
            if each.total is not None and each.column not in self._channels:
                # A part in steps cannot make up a total, so one that takes any value does.
                tied = [j for r in self._relations if r is not each for j in (r.column, *r.sources)]
                for j in np.setdiff1d(np.intersect1d(each.sources, self._channels), tied)[:1]:
                    x[:, j] += exact - x[:, each.column]
                    x = self._snapped(x, between_levels)
            is_valid &= abs(each.residuals(x)) <= abs(rounding).max() + 10 * EXACT
        return x, is_valid

    def _snapped(self, x: Floats, between_levels: bool) -> Floats:
        """Within the span, with whole counts, and on a factor's nearest setting."""
        # Whole numbers of both signs are a design's codes, and the others are counts.
        is_whole = self._is_whole & ((self._span[0] >= 0) | (not between_levels))
        x = np.where(is_whole, x.round(), x).clip(*self._span) + 0.0
        for j, levels in () if between_levels else self._levels.items():
            x[:, j] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, x[:, j])]
        return np.asarray(x)


def made_up_extent(
    real: Extent, categories: Indices, distance: Callable[[Floats], Floats]
) -> Extent:
    """An extent of other rows, with the distribution, levels and relations of the real ones."""
    # Rows with gaps are not among `real.rows`, and may have set an end of the span.
    ends = np.where((real.span[:, None] == real.rows).any(axis=1), np.nan, real.span)
    span = span_of(np.vstack([real.rows, ends]), categories)

    def rows() -> Floats:
        # With a seed that anyone could know, the mixing could be undone.
        seed = list(hashlib.sha256(b"extent" + real.rows.tobytes()).digest())
        maker = MadeUp(real.rows, categories, span, np.random.default_rng(seed))
        most = int(np.clip(_MOST_CELLS // span.shape[1], 10, _MOST_ROWS))
        count = min(len(maker.known), most)
        tried = count + min(15 * count, 5_000 // span.shape[1])
        # If most of a grid was run, what is left would show the runs as clearly. Then any point of
        # it will do, as often as the runs were repeated.
        if maker.are_near_known(grid := maker.rows(tried, distance)).mean() > 0.5:
            count = min(len(real.rows), most)
            return _balanced(grid[np.arange(3 * count) % len(grid)], count, real.rows)
        others = maker.rows(tried, lambda x: np.where(maker.are_near_known(x), np.inf, distance(x)))
        return _balanced(others[: max(count, (distance(others) <= 1).sum())], count, real.rows)

    return Extent(span, rows)


def _balanced(rows: Floats, count: int, real: Floats) -> Floats:
    """The first `count`, with some swapped for later ones to match the real means and spreads."""
    centre, scale = centre_and_scale(real)
    z = (rows - centre)[:, scale > 0] / scale[scale > 0]
    # The squares count just enough to keep the swaps from taking only extreme rows.
    moments, order = np.hstack([z, 0.1 * (z**2 - 1)]), np.arange(len(rows))
    for _ in range(math.ceil(math.sqrt(count)) * 2 if len(rows) > count else 0):
        own, spare = moments[order[:count]], moments[order[count:]]
        excess = own.sum(axis=0)
        left = squared_distances(own - excess, spare)  # the squared excess after each swap
        i, j = np.unravel_index(left.argmin(), left.shape)
        if left[i, j] >= excess @ excess:
            break
        order[[i, count + j]] = order[[count + j, i]]
    return rows[order[:count]]
