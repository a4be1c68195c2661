"""Rows that are like some real ones, and are none of them. All are encoded."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._model.domain.derived import find_derived
from mlpselect._model.domain.distance import distances_between
from mlpselect._table.scaling import centre_and_scale

_MOST_KNOWN = 2_000  # their distances from each other are all worked out
_ROWS_AT_ONCE = 64  # their distances to the known rows then stay in the cache
_NEIGHBOURS = 12  # enough for a local covariance, and few enough to follow a curve or a cluster
_REPLICATE = 0.03  # in deviations for each input: so close a row is no neighbour
_KEPT = 0.5  # the correlation with the row that it starts from, within that row's neighbourhood
_WIDER = 2.0  # new rows also fall beyond the known ones, which may themselves be made up
_SERVED = 0.98  # of the known rows get a made-up one. A few are themselves outside.
_TOO_NEAR = 0.2  # of a row's distance to the next: in one input, more would leave little room
_ROWS_PER_COMPONENT = 3  # as in the domain: later components are mostly noise
# Tight relations leave few made-up rows inside, so this many cells are tried, or 3 times the rows.
_CELLS_TRIED = 200_000


class MadeUp:
    """`categories` has, for each column, the input whose level it marks, or -1 for a number."""

    def __init__(
        self, x: Floats, categories: Indices, span: Floats, generator: np.random.Generator
    ) -> None:
        self.known = x = generator.permutation(np.unique(x, axis=0))[:_MOST_KNOWN]
        self._categories, self._span, self._generator = categories, span, generator
        self._sorted, self._is_whole = np.sort(x, axis=0), (x == x.round()).all(axis=0)
        self._has_levels = 2 * (1 + np.count_nonzero(np.diff(self._sorted, axis=0), 0)) <= len(x)
        self._centre, scale = centre_and_scale(x)
        self._scale = np.where(scale > 0, scale, 1)
        self._z = (x - self._centre) / self._scale
        gaps = distances_between(self._z, self._z) + np.diag(np.full(len(x), np.inf))
        self._room = _TOO_NEAR * gaps.min(axis=1)
        gaps[gaps < _REPLICATE * math.sqrt(x.shape[1])] = np.inf
        count = min(_NEIGHBOURS, len(x))
        self._neighbours = np.argpartition(gaps, count - 1, axis=1)[:, :count]
        self._derived = find_derived(x, categories >= 0)
        self._channels = np.flatnonzero(~self._has_levels & ~self._is_whole & (scale > 0))
        self._basis = None
        if len(x) < len(self._channels):
            axes = np.linalg.svd(self._z[:, self._channels], full_matrices=False)[2]
            self._basis = axes[: max(len(x) // _ROWS_PER_COMPONENT, 1)].T

    def rows(
        self,
        count: int,
        distance: Callable[[Floats], Floats],
        *,
        wide: bool = False,
        between_levels: bool = False,
    ) -> Floats:
        """At most `count` distinct ones: those inside the domain, and failing that the nearest.

        They follow the known rows' distribution, unless they are to be `wide`, and fill the domain.
        """
        found, sources, faults = self.known[:0], np.empty(0, np.intp), np.empty(0)
        for own, tried in self._tries(count, wide):
            x, is_kept = self._obeying(tried, between_levels)
            fault = np.where(is_kept, np.maximum(distance(x), 1), np.inf)
            found, sources = np.vstack([found, x]), np.r_[sources, own]
            faults = np.r_[faults, fault]
            firsts = np.sort(np.unique(_as_keys(found), return_index=True)[1])
            firsts = firsts[np.argsort(faults[firsts], kind="stable")]
            found, sources, faults = found[firsts], sources[firsts], faults[firsts]
            inside = sources[faults == 1]
            if len(inside) >= count and len(set(inside)) >= min(count, _SERVED * len(self.known)):
                break
        # Each known row gets its turn, or those in tight corners would be lost.
        by_source = np.argsort(sources, kind="stable")
        rising, turns = sources[by_source], np.empty(len(found))
        turns[by_source] = np.arange(len(found)) - np.searchsorted(rising, rising)
        order = np.lexsort([turns, faults])
        return np.asarray(found[order[faults[order] <= faults[0] + 1][:count]])

    def are_near_known(self, x: Floats) -> Bools:
        z, bar = (x - self._centre) / self._scale, (self._z**2).sum(axis=1) - self._room**2
        blocks = np.array_split(z, 1 + len(z) // _ROWS_AT_ONCE)
        closest = np.concatenate([(bar - 2 * each @ self._z.T).min(axis=1) for each in blocks])
        return np.asarray(closest + (z**2).sum(axis=1) < 0)

    def _tries(self, count: int, wide: bool) -> Iterator[tuple[Indices, Floats]]:
        """Ever more rows, with the known row that each started from.

        Each column's own distribution comes first. It breaks a spectrum, which a mix keeps.
        """
        own = np.resize(self._generator.permutation(len(self.known)), count)
        doublings = max(_CELLS_TRIED // (count * max(len(self._scale), 10)), 2).bit_length()
        for is_ranked in [False] if wide else [True, False]:
            for batches in 2 ** np.arange(doublings):
                mixes = (self._mixes(own, wide) for _ in range(batches))
                x = np.vstack([self._ranked(each) if is_ranked else each for each in mixes])
                yield np.tile(own, batches), x

    def _mixes(self, own: Indices, wide: bool) -> Floats:
        """One step of a Gaussian chain in each row's neighbourhood. Linear relations hold."""
        generator, (n, size), count = self._generator, self._neighbours.shape, len(own)
        shares = generator.standard_normal((count, size)) * math.sqrt((1 - _KEPT**2) / size)
        neighbours, kept = self._neighbours[own], np.full((count, 1), _KEPT)
        if wide:
            is_far = generator.random((count, size)) < generator.random((count, 1)) ** 2
            neighbours = np.where(is_far, generator.integers(n, size=(count, size)), neighbours)
            shares *= generator.uniform(0, _WIDER, (count, 1))
            kept = generator.uniform(0, _WIDER, (count, 1))
        shares += (1 - kept) / size - shares.mean(axis=1, keepdims=True)
        z = kept * self._z[own]
        for share, neighbour in zip(shares.T, neighbours.T, strict=True):
            z += share[:, None] * self._z[neighbour]
        if self._basis is not None:
            # A new spectrum has noise that no mix of fewer rows than channels has. Moved along
            # the channels, the noise keeps its size and its smoothness, and is new.
            rest = z[:, self._channels] - z[:, self._channels] @ self._basis @ self._basis.T
            places = np.arange(rest.shape[1]) + generator.integers(5, 25, (count, 1))
            z[:, self._channels] += np.take_along_axis(rest, places % rest.shape[1], 1) - rest
        x = self._centre + z * self._scale
        if wide:
            # Half of them take some values from anywhere in the range, and often from its ends.
            anywhere = self._span[0] + np.ptp(self._span, 0) * generator.uniform(-0.5, 1.5, x.shape)
            is_moved = generator.random(x.shape) < generator.uniform(-1, 1, (count, 1))
            x = np.where(is_moved, anywhere, x)
        return np.asarray(x)

    def _ranked(self, x: Floats) -> Floats:
        """Each amount becomes the known rows' quantile of its rank, between two of their values."""
        n, ranks = len(self.known), x.argsort(axis=0).argsort(axis=0)
        shares = (ranks + self._generator.uniform(0.25, 0.75, (len(x), 1))) / len(x)
        places = np.where(self._has_levels, np.floor(shares * n), shares * (n - 1))
        below, above = (
            np.take_along_axis(self._sorted, end(places).astype(np.intp), axis=0)
            for end in (np.floor, np.ceil)
        )
        values = below + places % 1 * (above - below)
        return np.where(self._categories < 0, values, x)

    def _obeying(self, x: Floats, between_levels: bool) -> tuple[Floats, Bools]:
        """With valid levels and derived columns, and whether a row could be given those."""
        for category in np.unique(self._categories[self._categories >= 0]):
            marks = x[:, (own := self._categories == category)]
            level = np.column_stack([1 - marks.sum(axis=1), marks]).argmax(axis=1)
            x[:, own] = level[:, None] == 1 + np.arange(own.sum())
        x, is_kept = self._snapped(x, between_levels), np.ones(len(x), bool)
        for derived in self._derived:
            j, wanted = derived.column, derived.value(x)
            x[:, j] = wanted + self._generator.choice(derived.errors, len(x))
            x[:, j] = self._snapped(x, between_levels, [j])[:, j]
            is_kept &= abs(x[:, j] - wanted) <= derived.tolerance
        return x, is_kept

    def _snapped(self, x: Floats, between_levels: bool, columns: list[int] | None = None) -> Floats:
        # Whole numbers of both signs are a design's codes, and the others are counts.
        is_whole = self._is_whole & ((self._span[0] >= 0) | (not between_levels))
        x = np.where(is_whole, x.round(), x).clip(*self._span) + 0.0
        for j in columns or np.flatnonzero(self._has_levels):
            if self._has_levels[j] and not between_levels:
                levels = np.unique(self._sorted[:, j]).clip(*self._span[:, j])
                x[:, j] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, x[:, j])]
        return np.asarray(x)


def _as_keys(x: Floats) -> Floats:
    """One value for each row, which sorts far sooner than wide rows do."""
    return np.ascontiguousarray(x).view(f"V{x.itemsize * x.shape[1]}").ravel()
