"""Encoded rows that are like the training rows, and are none of them."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._fitted.domain import distances_between
from mlpselect._table.scaling import centre_and_scale, span_of

_MOST_COLUMNS = 100  # more are a spectrum's channels, which nobody sets one by one
# These are as in `_decide.relations`, which must find the same equations in the made-up rows.
_MOST_IN_A_QUADRATIC = 12
_ROUNDING, _SPARE_ROWS, _FEWEST_VALUES = 0.02, 4, 4
_EXACT = 1e-9  # of a deviation

Formula = Callable[[Floats], Floats]


class Derived(NamedTuple):
    column: int
    value: Formula  # of whole rows
    errors: Floats  # that the known rows' rounding leaves
    tolerance: float


def find_derived(x: Floats, is_category: Bools) -> list[Derived]:
    """In the order in which to work them out. `x` has distinct rows."""
    scale, found = centre_and_scale(x)[1], []
    free = (scale > 0) & (x.shape[1] <= _MOST_COLUMNS)
    # People put a derived column after those that it comes from.
    for j in np.flatnonzero(free & ~is_category)[::-1].tolist():
        free[j] = False
        formulas = list(_formulas(x, j, free.copy(), is_category))
        errors = [x[:, j] - formula(x) for formula in formulas]
        free[j] = not formulas
        if formulas:
            best = int(np.abs(errors).max(axis=1).argmin())
            tolerance = float(abs(errors[best]).max() + _EXACT * scale[j])
            found.append(Derived(j, formulas[best], errors[best], tolerance))
    return found[::-1]


def _formulas(x: Floats, j: int, others: Bools, is_category: Bools) -> Iterator[Formula]:
    """Those that give column j to within its rounding."""
    (centre, scale), amounts = centre_and_scale(x), others & ~is_category
    is_positive = x.min(axis=0) > 0
    # A mixture's total needs no rows to spare.
    totals = x[:, amounts].sum(axis=1) + x[:, j]
    if np.ptp(totals) <= _ROUNDING * scale[j]:
        yield lambda rows: np.median(totals) - rows[:, amounts].sum(axis=1)

    def straight(rows: Floats, own: Bools = others) -> Floats:
        return np.column_stack([np.ones(len(rows)), (rows[:, own] - centre[own]) / scale[own]])

    def logs(rows: Floats) -> Floats:
        own = amounts & is_positive
        ratios = np.maximum(rows[:, own] / centre[own], np.finfo(float).tiny)
        return np.column_stack([np.ones(len(rows)), np.log(ratios)])

    def quadratic(rows: Floats) -> Floats:
        terms = straight(rows, amounts)
        left, right = np.triu_indices(terms.shape[1])
        return np.asarray(terms[:, left] * terms[:, right])

    forms: list[tuple[Formula, bool]] = [(straight, False)]
    # On fewer settings a curve only describes a design, such as its aliases.
    if len(np.unique(x[:, j])) >= _FEWEST_VALUES:
        forms += [(logs, False)]
        forms += [(logs, True), (straight, True)] if is_positive[j] else []
        forms += [(quadratic, False)] if amounts.sum() <= _MOST_IN_A_QUADRATIC else []
    for basis, as_log in forms:
        if formula := _fitted(x, np.log(x[:, j]) if as_log else x[:, j], basis, as_log):
            yield formula


def _fitted(x: Floats, target: Floats, basis: Formula, as_log: bool) -> Formula | None:
    (centre,), (scale,) = centre_and_scale(target[:, None])
    terms, wanted = basis(x), (target - centre) / (scale or 1)
    mix, _, rank, _ = np.linalg.lstsq(terms, wanted, rcond=_EXACT)
    spare = len(x) - rank
    if spare < _SPARE_ROWS or np.linalg.norm(terms @ mix - wanted) > _ROUNDING * np.sqrt(spare):
        return None

    def formula(rows: Floats) -> Floats:
        values = centre + scale * (basis(rows) @ mix)
        return np.asarray(np.exp(values.clip(max=target.max() + 1)) if as_log else values)

    return formula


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
