"""Doubts that held-out scores raise by themselves, for a candidate or for a nested assessment."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._findings import Finding
from mlpselect._table.scaling import measured_only
from mlpselect._table.table import Table
from mlpselect._validation.scores import Scores
from mlpselect._validation.signal import centred_ranks, unpredicted_outputs

FEWEST_TO_SPARE_SOME = 10
# In log density: how far below the median a row must lie, and how much such rows must move U.
_FAR_BELOW, _NOTICEABLE = 10.0, 0.2
# With fewer, a standard error is itself uncertain by over a quarter.
_FEWEST_UNITS = 8
# Of neighbouring errors' ranks: the least that matters, and the same in standard errors of chance.
_SERIAL_CORRELATION, _BEYOND_CHANCE = 0.3, 3.0


def few_rows_dominate(scores: Scores, noise: str | None) -> Iterator[Finding]:
    values, shares = scores.pointwise, scores.tally.shares
    if len(values) < FEWEST_TO_SPARE_SOME or not np.isfinite(values).all():
        return
    far = values < np.median(values) - _FAR_BELOW
    shift = np.average(values[~far], weights=shares[~far]) - scores.u
    if shift > _NOTICEABLE:
        yield Finding(
            "few_rows_dominate.score",
            rows=row_labels(scores, np.argsort(values)[: far.sum()]),
            shift=shift,
            is_gaussian=noise != "student",
        )


def row_labels(scores: Scores, places: Indices) -> list[str]:
    return scores.tally.table.row_labels(scores.tally.rows[places])


def few_units(scores: Scores) -> Iterator[Finding]:
    """Many rows can carry little evidence, if they are in few groups or few have any weight."""
    tally = scores.tally
    if tally.effective_units >= min(_FEWEST_UNITS, len(tally.table)) - 0.5:
        return
    what = "rows" if tally.table.groups is None else "groups"
    if tally.n_units >= min(_FEWEST_UNITS, len(tally.table)):
        yield Finding("few_units.weights", what=what, count=tally.effective_units)
    else:
        yield Finding(f"few_units.{what}", count=tally.n_units)


def separates_neighbours(table: Table, folds: object, shuffle: bool) -> bool:
    """Whether folds that the caller did not lay out train on a held-out row's neighbours.

    Dated rows are tested forward too, so there it does no harm.
    """
    is_open = table.by_row.groups is None and table.times is None
    return is_open and (isinstance(folds, str) or (shuffle and isinstance(folds, int)))


def serial_errors(scores: Scores) -> Iterator[Finding]:
    tally, table = scores.tally, scores.tally.table
    correlations = [0.0] * len(table.outputs.names)
    for j, errors in enumerate(tally.by_row(scores.errors).T):
        own, steps = tally.measured[:, j], np.diff(measured_only(table.y[:, j])[0])
        # In a table sorted by an output, errors follow the order whatever the model.
        if (steps >= 0).all() or (steps <= 0).all():
            return
        is_pair = np.diff(tally.rows[own]) == 1
        if table.groups is not None:  # repeats share an error, and are held out together
            is_pair &= np.diff(table.groups[tally.rows[own]]) != 0
        if len(pairs := np.flatnonzero(is_pair)) >= 2:
            least = max(_SERIAL_CORRELATION, _BEYOND_CHANCE / math.sqrt(len(pairs)))
            correlation = _rank_correlation_of(pairs, errors[own])
            correlations[j] = correlation if correlation > least else 0
    if highest := max(correlations):
        yield Finding(
            "serial_errors",
            name=table.outputs.names[correlations.index(highest)],
            correlation=highest,
        )


def _rank_correlation_of(pairs: Indices, errors: Floats) -> float:
    """Between the rows at `pairs` and the rows after them."""
    ranks = centred_ranks(errors)
    return float(np.mean(ranks[pairs] * ranks[pairs + 1]) / (np.mean(ranks**2) or 1))


def no_signal(scores: Scores) -> Iterator[Finding]:
    if names := unpredicted_outputs(scores):
        yield Finding("no_signal", names=names)
