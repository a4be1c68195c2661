"""Which rows each fold leaves out, and which of them it scores."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpselect._arrays import Indices
from mlpselect._core import RowLists
from mlpselect._errors import InputError
from mlpselect._models.kind import Kind
from mlpselect._settings import Blinds, Options, as_blinds
from mlpselect._spec import Spec
from mlpselect._table.table import Table

# Exact leave-one-out is quadratic in the rows; above this many, the default is the linear form.
NEWTON_ROWS = 2_000
# Fresh folds are drawn again until about this many rows have been scored, since on a small table
# one draw's choice changes with the seed.
_ROWS_TO_SCORE = 240
_MOST_REPEATS = 8


@dataclass(frozen=True, eq=False)
class Folds:
    left_out: RowLists
    scored: RowLists

    @classmethod
    def of(cls, left_out: Sequence[Indices], scored: Sequence[Indices]) -> Folds:
        return cls(RowLists.of(left_out), RowLists.of(scored))

    def __len__(self) -> int:
        return len(self.left_out)

    def training_rows(self, fold: int, n_rows: int) -> Indices:
        return np.delete(np.arange(n_rows), self.left_out[fold])

    def require_outputs(self, table: Table) -> None:
        """Refuses folds whose gaps leave an output too few values to be fitted or scored."""
        if not table.n_gaps:
            return
        is_measured, left_out = ~np.isnan(table.y), self.left_out
        counts = np.tile(is_measured.sum(axis=0), (len(self), 1))
        np.subtract.at(counts, left_out.owners, is_measured[left_out.rows])
        worst = int(counts.min(axis=1).argmin())
        table.require_values(np.unique(self.scored.rows), "the held-out rows")
        table.require_values(self.training_rows(worst, len(table)), "a fold's training rows")

    def fewest_distinct(self, row_numbers: Indices) -> int:
        """The distinct rows of the smallest training fold, given a number for each distinct row."""
        counts = np.bincount(row_numbers)
        pairs = self.left_out.owners * len(counts) + row_numbers[self.left_out.rows]
        pairs, removed = np.unique(pairs, return_counts=True)
        gone = pairs[removed == counts[pairs % len(counts)]] // len(counts)
        return len(counts) - int(np.bincount(gone, minlength=1).max())


def with_scoring_defaults(
    options: Options, table: Table, specs: Sequence[Spec], kinds: Sequence[Kind]
) -> Options:
    """The options with `refit` and `folds` settled. All candidates get the same folds."""
    sees_outputs = "pls" in (options.reduction, *(spec.reduction for spec in specs))
    if sees_outputs and options.refit not in (None, "fresh"):
        raise InputError("PLS components see the outputs, so only refit='fresh' can score them.")
    refit, folds = options.refit, options.folds
    if refit is None and (sees_outputs or not any(kind.has_warm_refits for kind in kinds)):
        refit = "fresh"
    if folds is None:
        in_turn = refit != "fresh" and options.shuffle
        folds = (
            "loo" if in_turn else min(max(kind.n_folds for kind in kinds), max(table.n_samples, 2))
        )
    by_row = folds == "loo" and table.by_row.groups is None
    if refit == "newton" and not by_row:
        raise InputError(
            "refit='newton' leaves out one row at a time: it takes no folds or groups."
        )
    # Each refit passes over every output too, so many outputs count as more rows.
    is_large = len(table) ** 2 * max(len(table.free_outputs) / 2, 1) > NEWTON_ROWS**2
    refit = refit or ("newton" if by_row and is_large else "warm")
    return dataclasses.replace(options, refit=refit, folds=explicit_if_splitter(folds, table))


def explicit_if_splitter(folds: Any, table: Table) -> Any:
    """One of scikit-learn's splitters becomes its pairs of positions in the caller's table."""
    if not hasattr(folds, "split") or isinstance(folds, str):
        return folds
    kept = table.source_rows
    try:
        pairs = list(_ask(folds, table, np.arange(len(table))))
        if len(kept) == table.n_given or _knows_its_rows(folds, table, pairs):
            # Such a splitter may have a fold for the very rows that were dropped.
            dropped = np.delete(np.arange(table.n_given), kept)
            is_gone = [len(test) and np.isin(test, dropped).all() for _, test in pairs]
            return tuple(pair for pair, gone in zip(pairs, is_gone, strict=True) if not gone)
    except ValueError as error:
        raise InputError(f"folds={folds!r} cannot split this table: {error}") from error
    return tuple((kept[train], kept[test]) for train, test in pairs)


def _ask(splitter: Any, table: Table, rows: Indices) -> Iterator[tuple[Indices, ...]]:
    by_group = [] if table.groups is None else [table.groups[rows]]
    for pair in splitter.split(table.x[rows], table.y[rows], *by_group):
        parts = map(np.asarray, pair)
        yield tuple(np.flatnonzero(part) if part.dtype == bool else part for part in parts)


def _knows_its_rows(splitter: Any, table: Table, pairs: list[tuple[Indices, ...]]) -> bool:
    """Whether it gives positions in the caller's table, whatever rows it is shown.

    PredefinedSplit does, where KFold counts the rows that are left.
    """
    reach = max((int(part.max(initial=-1)) + 1 for pair in pairs for part in pair), default=0)
    if reach >= len(table):
        return reach > len(table)
    again = _ask(splitter, table, np.arange(table.n_given) % len(table))
    return all(all(map(np.array_equal, *both)) for both in zip(pairs, again, strict=False))


def scoring_folds(table: Table, options: Options, kinds: Sequence[Kind]) -> Folds:
    """The folds that give each candidate its first scores, as `with_scoring_defaults` says."""
    if isinstance(options.folds, tuple):
        folds = _explicit_folds(table, options.folds)
    elif blinds := as_blinds(options.folds):
        folds = _venetian_blinds(table, blinds)
    elif options.folds == "loo":
        folds = _split(table, table.n_samples, options, repeats=1)
    else:
        is_repeated = options.refit == "fresh" and any(kind.repeats_folds for kind in kinds)
        by_default = _repeats_for(table) if is_repeated else 1
        folds = _split(table, options.folds, options, options.repeats or by_default)
    return _subsample(folds, options)


def fresh_folds(table: Table, options: Options, kinds: Sequence[Kind]) -> Folds:
    """The folds that confirm a choice and calibrate intervals. The caller's own are kept."""
    if isinstance(options.folds, tuple):
        return _explicit_folds(table, options.folds)
    if blinds := as_blinds(options.folds):
        return _venetian_blinds(table, blinds)
    count = 5 if len(table) > NEWTON_ROWS else max(kind.n_folds for kind in kinds)
    count = options.folds if isinstance(options.folds, int) else min(count, table.n_samples)
    return _split(table, count, options, options.repeats or _repeats_for(table))


def _repeats_for(table: Table) -> int:
    return min(max(round(_ROWS_TO_SCORE / table.n_samples), 1), _MOST_REPEATS)


def _split(table: Table, count: int, options: Options, repeats: int) -> Folds:
    units, what = table.n_samples, "rows" if table.groups is None else "groups"
    if units < 2:
        raise InputError("all rows are in one group, so none can be held out.")
    if count > units and not (table.are_groups_found and count <= len(table)):
        raise InputError(f"folds={count} is more than the table's {units} {what}.")
    count = min(count, units)
    shuffled = options.shuffle and count < units
    generator = np.random.default_rng([options.seed, 1])
    draws = []
    for repeat in range(repeats if shuffled else 1):
        places = generator.permutation(units) if shuffled else np.arange(units)
        draws.append(repeat * count + (places * count // units)[table.sample_numbers])
    return _as_folds(table, np.concatenate(draws))


def _venetian_blinds(table: Table, blinds: Blinds) -> Folds:
    fold_of = table.sample_numbers // blinds.thickness % blinds.folds
    if fold_of.max() + 1 < blinds.folds:
        what = "rows" if table.groups is None else "groups"
        raise InputError(f"the table's {table.n_samples} {what} are too few for folds='{blinds}'.")
    return _as_folds(table, fold_of)


def _as_folds(table: Table, fold_of: Indices) -> Folds:
    """From each row's fold, with one draw after another."""
    lists = RowLists(
        np.argsort(fold_of, kind="stable") % len(table), np.cumsum(np.bincount(fold_of))
    )
    return Folds(lists, lists)


def _explicit_folds(table: Table, pairs: tuple[Any, ...]) -> Folds:
    positions = np.full(table.n_given, -1)
    positions[table.source_rows] = np.arange(len(table))
    left_out, scored = [], []
    for number, pair in enumerate(pairs, start=1):
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"fold {number} must be a pair: (training rows, test rows).")
        train, test = (_fold_rows(rows, positions, number) for rows in pair)
        if len(shared := np.intersect1d(table.sample_numbers[train], table.sample_numbers[test])):
            row = table.source_rows[np.argmax(table.sample_numbers == shared[0])]
            what = "position" if table.groups is None else "the group of the row at position"
            raise InputError(f"fold {number} both trains and tests on {what} {row}.")
        left_out.append(np.delete(np.arange(len(table)), train))
        scored.append(test)
    if not scored or len(np.unique(table.sample_numbers[np.concatenate(scored)])) < 2:
        raise InputError("folds must test at least two rows (or groups) in all.")
    return Folds.of(left_out, scored)


def _fold_rows(given: Any, positions: Indices, number: int) -> Indices:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == positions.shape:
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or not len(rows):
        raise InputError(f"fold {number} must hold two non-empty lists of row positions.")
    if rows.min() < 0 or rows.max() >= len(positions):
        raise InputError(f"fold {number} has a position outside 0 to {len(positions) - 1}.")
    kept = np.unique(positions[rows])
    if kept[-1] < 0:
        raise InputError(f"fold {number} holds only rows that were dropped.")
    return kept[kept >= 0]


def _subsample(folds: Folds, options: Options) -> Folds:
    if options.subsample is None:
        return folds
    rows = np.unique(folds.scored.rows)
    if options.subsample > len(rows):
        raise InputError(f"subsample={options.subsample} is more than the {len(rows)} rows.")
    chosen = np.random.default_rng([options.seed, 2]).choice(rows, options.subsample, replace=False)
    is_chosen = np.isin(folds.scored.rows, chosen)
    needed, sizes = np.unique(folds.scored.owners[is_chosen], return_counts=True)
    return Folds(
        RowLists.of([folds.left_out[fold] for fold in needed]),
        RowLists(folds.scored.rows[is_chosen], np.cumsum(sizes)),
    )


# Each block of time is predicted from all before it. The first fit has two fifths of the rows.
_BLOCK_STARTS = (0.4, 0.55, 0.7, 0.85)
_FEWEST_DATED = 20  # samples, so that the first fit has eight


def forward_folds(table: Table) -> Folds | None:
    """Folds that predict later samples from earlier ones, or None if too few have a time."""
    if table.times is None:
        return None
    samples = table.sample_numbers
    firsts = np.full(samples.max() + 1, np.nan)
    np.fmin.at(firsts, samples, table.times)
    if len(known := firsts[~np.isnan(firsts)]) < _FEWEST_DATED:
        return None
    starts = np.unique(np.quantile(known, _BLOCK_STARTS, method="higher"))
    starts = starts[(known < starts[:, None]).mean(axis=1) >= _BLOCK_STARTS[0] / 2]
    blocks = np.searchsorted(starts, np.nan_to_num(firsts, nan=-np.inf), side="right")[samples]
    scored: list[Indices] = [np.flatnonzero(blocks == k + 1) for k in range(len(starts))]
    if not scored or len(np.unique(samples[blocks > 0])) < 2:
        return None
    later = [np.flatnonzero(blocks > k) for k in range(len(starts))]
    return Folds.of(later, scored)
