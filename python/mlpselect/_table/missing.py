"""What a missing input, or a level that training lacked, may have been."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices, frozen
from mlpselect._table.scaling import Transform, centre_and_scale, fit_unskewing, span_of
from mlpselect._table.schema import UNSEEN, Schema

DRAWS = 32  # evenly spread ones, which give a smooth function's deviation to a few percent
# These bound the model file and the time taken.
_MOST_FACTORS = 20
_MOST_CELLS, _ROWS = 500_000, (200, 2_000)
# Of filling and learning in turn. Each leaves about the missing share of the last one's error.
_ROUNDS = 5
# Of the correlations: from none to nearly all, which an input that another gives away needs.
_SHARES_KEPT = 1 - np.geomspace(1, 1e-3, 25)
# More columns are as a rule a spectrum's channels, whose straight relations a warp of each would
# bend. It would also take a third of train's time.
_MOST_WARPED = 90


@dataclass(frozen=True, eq=False)
class InputLaw:
    """A Gaussian of (warp(x[:, columns]) - centre) / scale, cut off at the training range.

    Its covariance is loadings @ loadings.T + diag(own). Rows x are encoded, with NaN for a gap.
    """

    columns: Indices
    categories: Indices  # for each column, the input whose level it marks, or -1 for a number
    warp: Transform | None
    centre: Floats
    scale: Floats  # 0 for a constant
    lowest: Floats  # warped, as the next
    highest: Floats
    loadings: Floats  # columns x factors

    @cached_property
    def own(self) -> Floats:
        """The variance that no factor explains."""
        return np.asarray(1 - (self.loadings**2).sum(axis=1))

    def lacking(self, x: Floats) -> Indices:
        """The rows with a gap."""
        if not np.isnan(x.sum()):
            return np.empty(0, dtype=np.intp)
        return np.flatnonzero(np.isnan(x[:, self.columns]).any(axis=1))

    def filled(self, x: Floats) -> Floats:
        """The rows with each gap at its conditional mean: for a category, the levels' chances."""
        rows, x = self.lacking(x), x.copy()
        z = self._standardised(x[rows])
        for own, gaps, mean, _ in self._conditionals(z):
            z[np.ix_(own, gaps)] = mean
        x[rows] = self._into_gaps(x[rows], z)
        return x

    def completions(self, x: Floats) -> Floats:
        """The rows with their gaps drawn, DRAWS x rows x encoded columns, each row on its own."""
        z = self._standardised(x)
        drawn = np.repeat(z[None], DRAWS, axis=0)
        for own, gaps, mean, spread in self._conditionals(z):
            drawn[:, own[:, None], gaps] = self._draws(gaps, mean, spread)
        whole = self._into_gaps(np.tile(x, (DRAWS, 1)), drawn.reshape(-1, z.shape[1]))
        return whole.reshape(DRAWS, *x.shape)

    def _draws(self, gaps: Indices, mean: Floats, spread: Floats) -> Floats:
        normal = _even_draws(len(gaps))
        lower = np.linalg.cholesky(spread @ spread.T + np.diag(self.own[gaps]))
        drawn = mean + (normal @ lower.T)[:, None]
        categories = self.categories[gaps]
        for category in np.unique(categories[categories >= 0]):
            marks = np.flatnonzero(categories == category)
            centre, scale = self.centre[gaps[marks]], self.scale[gaps[marks]]
            chances = np.clip(centre + scale * mean[:, marks], 0, 1).cumsum(axis=1)
            chances /= np.maximum(chances[:, -1:], 1)
            evenly = (normal[:, marks[0]].argsort().argsort() + 0.5) / DRAWS
            is_level = np.diff(1.0 * (evenly[:, None, None] < chances), prepend=0)
            drawn[:, :, marks] = (is_level - centre) / np.where(scale > 0, scale, np.inf)
        return np.asarray(drawn)

    def _conditionals(self, z: Floats) -> Iterator[tuple[Indices, Indices, Floats, Floats]]:
        """For each pattern of gaps: its rows, its columns, their means, and the loadings left."""
        patterns: dict[bytes, list[int]] = {}
        for row, is_gap in enumerate(np.isnan(z)):
            if is_gap.any():
                patterns.setdefault(is_gap.tobytes(), []).append(row)
        weighted = self.loadings / self.own[:, None]
        pulls, identity = np.nan_to_num(z) @ weighted, np.eye(self.loadings.shape[1])
        for key, rows in patterns.items():
            is_gap = np.frombuffer(key, dtype=bool)
            precision = identity + weighted[~is_gap].T @ self.loadings[~is_gap]
            root = np.linalg.inv(np.linalg.cholesky(precision)).T
            spread = self.loadings[is_gap] @ root
            yield np.array(rows), np.flatnonzero(is_gap), pulls[rows] @ root @ spread.T, spread

    def _standardised(self, x: Floats) -> Floats:
        values = self.warp.forward(x[:, self.columns]) if self.warp else x[:, self.columns]
        values = np.clip(values, self.lowest, self.highest)
        return np.asarray((values - self.centre) / np.where(self.scale > 0, self.scale, np.inf))

    def _into_gaps(self, x: Floats, z: Floats) -> Floats:
        values = np.clip(self.centre + self.scale * z, self.lowest, self.highest)
        values, given = self.warp.inverse(values) if self.warp else values, x[:, self.columns]
        x[:, self.columns] = np.where(np.isnan(given), values, given)
        return x


def fit_input_law(x: Floats, schema: Schema, is_read: Bools | None = None) -> InputLaw:
    """The distribution of the encoded columns that are read; by default, all."""
    columns = np.arange(x.shape[1]) if is_read is None else np.flatnonzero(is_read)
    values = x[:, columns]
    warp = fit_unskewing(values) if len(columns) <= _MOST_WARPED else None
    values = warp.forward(values) if warp else values
    centre, scale = centre_and_scale(values)
    span = span_of(values, schema.categories[columns])
    law = InputLaw(
        columns,
        schema.categories[columns],
        warp,
        centre,
        scale,
        np.fmin(span[0], centre),
        np.fmax(span[1], centre),
        np.zeros((len(columns), 1)),
    )
    generator = np.random.default_rng(0)
    count = int(np.clip(_MOST_CELLS // len(columns), *_ROWS))
    z = law._standardised(x[generator.permutation(len(x))[:count]] if len(x) > count else x)
    for _ in range(_ROUNDS if np.isnan(z).any() else 1):
        whole = z.copy()
        # Drawn, since means alone would make the inputs seem to tell more of each other.
        for rows, gaps, mean, spread in law._conditionals(z):
            shared = generator.standard_normal((len(rows), spread.shape[1])) @ spread.T
            apart = generator.standard_normal(mean.shape) * np.sqrt(law.own[gaps])
            whole[np.ix_(rows, gaps)] = mean + (shared + apart) * (scale[gaps] > 0)
        law = replace(law, loadings=_loadings(whole))
    return law


def _loadings(z: Floats) -> Floats:
    """The factor loadings, columns x factors, of the correlations shrunk towards none."""
    centre, scale = centre_and_scale(z)
    unit = (z - centre) / np.where(scale > 0, scale, np.inf) / np.sqrt(len(z))
    left, sizes, directions = np.linalg.svd(unit, full_matrices=False)
    squares, count = len(z) * (left * sizes) ** 2, int((scale > 0).sum())
    kept = min(_SHARES_KEPT, key=lambda share: _held_out_loss(share, squares, count))
    return np.ascontiguousarray((directions.T * sizes)[:, :_MOST_FACTORS] * np.sqrt(kept))


def _held_out_loss(kept: float, squares: Floats, columns: int) -> float:
    """Twice the mean negative log density of a row under the shrunk correlations of the others.

    `squares` are of the rows' principal scores. Leaving a row out is a change of rank one.
    """
    rows, directions = squares.shape
    stretch = rows / max(rows - 1, 1)
    variances = kept * stretch * squares.mean(axis=0) + 1 - kept
    distances = stretch**2 * squares @ (1 / variances)
    left = np.maximum(1 - kept * distances / rows, np.finfo(float).eps)
    volume = np.log(variances).sum() + (columns - directions) * np.log1p(-kept)
    return float(volume + np.mean(np.log(left) + distances / left))


@lru_cache(maxsize=64)
def _even_draws(count: int) -> Floats:
    """DRAWS x count: a Latin hypercube in opposite pairs, uncorrelated as far as DRAWS allow."""
    half = np.array([NormalDist().inv_cdf((k + 0.5) / DRAWS) for k in range(DRAWS // 2, DRAWS)])
    generator, half = np.random.default_rng(0), half / np.sqrt(np.mean(half**2))
    draws = generator.permuted(np.tile(half, (count, 1)), axis=1).T
    draws = draws * generator.choice([-1, 1], draws.shape)
    for first in range(0, count, len(half)):
        block = slice(first, first + len(half))
        left, _, right = np.linalg.svd(draws[:, block], full_matrices=False)
        draws[:, block] = left @ right * np.sqrt(len(half))
    return frozen(np.vstack([draws, -draws]))


_LEVEL_DRAWS = 120  # up to six levels, and many other counts, share them equally


@dataclass(frozen=True, eq=False)
class AnyLevel:
    """Completes rows as an `InputLaw` does, taking an unseen level for any of the known ones."""

    categories: Indices  # for each encoded column, the input whose level it marks, or -1

    def lacking(self, x: Floats) -> Indices:
        """The rows with an unseen level."""
        return np.flatnonzero((x[:, self.categories >= 0] == UNSEEN).any(axis=1))

    def filled(self, x: Floats) -> Floats:
        """The rows with each known level's equal chance in place of an unseen one."""
        levels = np.bincount(self.categories + 1)[self.categories + 1] + 1
        return np.where((x == UNSEEN) & (self.categories >= 0), 1 / levels, x)

    def completions(self, x: Floats) -> Floats:
        """The rows with unseen levels drawn, as draws x rows x encoded columns."""
        drawn = np.repeat(x[None], _LEVEL_DRAWS, axis=0)
        for category in np.unique(self.categories[self.categories >= 0]):
            columns = np.flatnonzero(self.categories == category)
            generator, count = np.random.default_rng(category), len(columns) + 1
            levels = generator.permutation(max(_LEVEL_DRAWS, count))[:_LEVEL_DRAWS] % count
            marks = levels[:, None, None] == np.arange(1, len(columns) + 1)
            drawn[..., columns] = np.where(x[:, columns] == UNSEEN, marks, x[:, columns])
        return drawn
