"""Training and test rows by the rule of Kennard and Stone."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._settings import read_options
from mlpselect._spec import Network
from mlpselect._table.cells import read_cells
from mlpselect._table.reading import asks_for_found_groups, read_training_table, with_default_inputs
from mlpselect._table.replicates import with_samples
from mlpselect._table.scaling import centre_and_scale

MAX_ROWS = 10_000  # the work grows with their square
# Distances within this share of each other tie, and the earlier row wins. A designed experiment is
# full of ties, which rounding would otherwise break differently in other units.
_TIE = 1e-9


def kennard_stone(
    X: Any,
    test_size: float = 0.25,
    *,
    groups: Any = None,
    scale: bool = True,
    categorical: Any = None,
) -> tuple[Indices, Indices]:
    """Split the rows so that the training ones span the inputs, and the test ones lie among them.

    Training starts from the two samples furthest apart, and keeps taking the one furthest from all
    that it has. So a test error on the rest is that of interpolation, and flatters a model that
    will meet samples beyond its training rows.

    Parameters
    ----------
    X : array, list or frame, shape (rows, inputs)
    test_size : float or int
        A share of the samples, or a number of them.
    groups : optional
        As for `train`: a sample's replicates are found and stay on one side, unless this is False.
    scale : bool
        Give every input a deviation of 1 first. False takes distances in the data's units.
    categorical : list of str or int, optional
        As in `Options`.

    Returns
    -------
    train, test : ndarray
        Row positions, each in increasing order.

    References
    ----------
    R. W. Kennard and L. A. Stone, "Computer aided design of experiments" (1969).

    Examples
    --------
    >>> kennard_stone([[0], [1], [2], [5], [9], [10]], 2)
    (array([0, 2, 3, 5]), array([1, 4]))
    """
    points, samples = _read_samples(X, groups, checks.yes_or_no("scale", scale), categorical)
    chosen = _furthest_first(points, len(points) - _count_test_samples(test_size, len(points)))
    is_training = np.isin(samples, chosen)
    return np.flatnonzero(is_training), np.flatnonzero(~is_training)


def _read_samples(X: Any, groups: Any, scale: bool, categorical: Any) -> tuple[Floats, Indices]:
    """The mean inputs of each sample, and each row's sample."""
    cells = read_cells(X, "X")
    if cells.n_rows > MAX_ROWS:
        raise InputError(
            f"a Kennard–Stone split takes at most {MAX_ROWS:,} rows, not "
            f"{cells.n_rows:,}. Among so many, random test rows serve as well."
        )
    options = with_default_inputs(X, groups, read_options({"categorical": categorical}))
    specs, stand_in = [Network(0, inputs=options.inputs)], np.arange(cells.n_rows)
    finds_groups = groups is None or asks_for_found_groups(groups, cells.names)
    options, given = replace(options, missing=(), order=False), False if finds_groups else groups
    table = read_training_table(X, stand_in, specs, options, given, limits={}, allows_gaps=True)
    if finds_groups:  # with no outputs to go by
        table = with_samples(
            replace(table, y=0 * table.y), table.input_columns(*specs), are_asked_for=True
        )
    centre, spread = centre_and_scale(table.x)
    z = (table.x - centre)[:, spread > 0] / (spread[spread > 0] if scale else spread.max())
    samples = table.sample_numbers
    sums = np.column_stack([np.bincount(samples, column) for column in z.T])
    return sums / np.bincount(samples)[:, None], samples


def _count_test_samples(test_size: Any, samples: int) -> int:
    if checks.is_whole(test_size):
        count = int(test_size)
    elif isinstance(test_size, numbers.Real) and 0 < float(test_size) < 1:
        count = round(float(test_size) * samples)
    else:
        raise InputError(
            "test_size must be a share such as 0.25, or a whole number of samples, "
            f"not {checks.shown(test_size)}."
        )
    if not 1 <= count <= samples - 2:
        raise InputError(
            f"a test size of {checks.shown(test_size)} must take at least one of the {samples} "
            "samples, and leave at least two to train on."
        )
    return count


def _furthest_first(points: Floats, count: int) -> list[int]:
    from scipy.spatial.distance import cdist

    def distances(row: int, first: int = 0) -> Floats:
        return np.asarray(cdist(points[[row]], points[first:], "sqeuclidean")[0])

    def furthest(values: Floats) -> int:
        return int(np.argmax(values >= (1 - _TIE) * values.max()))

    chosen = [furthest(np.array([distances(row, row).max() for row in range(len(points))]))]
    nearest = np.full(len(points), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, distances(chosen[-1]))
        nearest[chosen[-1]] = -1
        chosen.append(furthest(nearest))
    return chosen
