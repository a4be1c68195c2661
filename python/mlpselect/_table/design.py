"""Designed experiments: knowing one, its coded units and its cube, and taking out its blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._table.labels import is_block
from mlpselect._table.table import Table

Term = tuple[int, ...]  # the columns whose product it is

_MOST_LEVELS = 5  # those of a central composite design
_MOST_RUNS = 100  # with more, leaving one out hardly shrinks the region
_MOST_FACTORS = 15  # all that 16 runs can screen
_LOST_RUNS = 2.5  # each moves the correlation of two factors by about 1 / runs
_CUBE_POINTS = 2_000  # for a mean over the cube to about 2%
_DEPENDENT = 1e-9  # of a column's length: far above rounding, and far below any real setting


def are_factors(x: Floats) -> bool:
    """Whether the columns that vary are set as a design's are: at few levels, and uncorrelated."""
    if len(x) > _MOST_RUNS or not 2 <= (x := x[:, np.ptp(x, axis=0) > 0]).shape[1] <= _MOST_FACTORS:
        return False
    if any(len(np.unique(column)) > _MOST_LEVELS for column in x.T):
        return False
    correlations = np.corrcoef(((x - x[0]) / np.ptp(x, axis=0)).T)
    return bool(abs(np.triu(correlations, 1)).max() <= _LOST_RUNS / len(x))


def varying_columns(table: Table, inputs: Sequence[int]) -> Indices:
    """The encoded columns of those inputs, without constants and flags."""
    columns = table.inputs.encoded(inputs)
    return np.compress(((np.ptp(table.x, axis=0) > 0) & ~table.inputs.is_flag)[columns], columns)


def is_design(table: Table, columns: Indices) -> bool:
    """Whether these encoded columns are a design's factors, with no block among them."""
    schema = table.inputs
    return (
        not (table.has_filled_inputs or table.has_many_outputs or table.spectrum)
        and are_factors(table.x[:, columns[schema.is_numeric[columns]]])
        and not any(is_block(schema.names[j]) for j in schema.owners[columns])
    )


def coding(x: Floats, categories: Indices) -> tuple[Floats, Floats]:
    """Each column's middle and half range. Axial runs lie beyond those, and levels average to 0."""
    middle, half = (x.max(axis=0) + x.min(axis=0)) / 2, np.ptp(x, axis=0) / 2
    for j, column in enumerate(x.T):
        levels, counts = np.unique(column, return_counts=True)
        if categories[j] >= 0:
            middle[j] = 1 / (1 + (categories == categories[j]).sum())
        elif len(levels) == _MOST_LEVELS and counts[[1, 3]].min() > counts[[0, 4]].max():
            middle[j], half[j] = (levels[3] + levels[1]) / 2, (levels[3] - levels[1]) / 2
    return middle, half


def cube(x: Floats, categories: Indices, *, corners: bool = False) -> Floats:
    """Rows spread evenly between the coded -1 and 1, with the runs' own categories."""
    generator, (middle, half) = np.random.default_rng(0), coding(x, categories)
    u = generator.uniform(-1, 1, (_CUBE_POINTS, x.shape[1]))
    amounts = middle + half * (np.sign(u) if corners else u)
    return np.where(categories < 0, amounts, x[np.arange(_CUBE_POINTS) % len(x)])


def terms_of(x: Floats, owners: Indices, degree: int) -> Iterator[Term]:
    """Low degrees first. A column of k values has k - 1 powers, and levels exclude each other."""
    counts = [len(np.unique(column)) for column in x.T]
    for size in range(degree + 1):
        for term in sorted(
            combinations_with_replacement(range(len(counts)), size), key=lambda t: -len(set(t))
        ):
            has_room = all(term.count(j) < counts[j] for j in term)
            if has_room and len({owners[j] for j in term}) == len(set(term)):
                yield term


def values_of(u: Floats, terms: Sequence[Term]) -> Floats:
    return np.column_stack([u[:, list(term)].prod(axis=1) for term in terms])


def contrasts(blocks: Indices) -> Floats:
    """Rows x (blocks - 1): columns for shifts that add up to zero over the blocks."""
    marks = 1.0 * (blocks[:, None] == np.unique(blocks))
    return np.asarray(marks[:, 1:] - marks[:, :1])


def are_estimable(matrix: Floats) -> Bools:
    """For each column, whether it is more than a mix of those before it."""
    root = np.asarray(np.linalg.qr(matrix, "r"))
    basis, found = root[:, :0], np.zeros(matrix.shape[1], bool)
    for j, column in enumerate(root.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)  # twice, for what rounding left
        if (size := np.linalg.norm(rest)) > _DEPENDENT * np.sqrt(len(matrix)):
            basis, found[j] = np.column_stack([basis, rest / size]), True
    return found


def without_blocks(table: Table, inputs: Sequence[int], blocks: Indices) -> Table:
    """The table with each result moved to the average block.

    The shifts are fitted by least squares beside a quadratic, or a plane if the rows are too few.
    """
    columns, y, told = varying_columns(table, inputs), table.y.copy(), []
    if blocks.max() == blocks.min():
        return table
    x, owners = table.x[:, columns], table.inputs.owners[columns]
    middle, half = coding(x, table.inputs.categories[columns])
    terms = [*terms_of(x, owners, 2 if len(columns) <= _MOST_FACTORS else 1)]
    values, marks, first = values_of((x - middle) / half, terms), contrasts(blocks), len(x.T) + 1
    matrix = np.hstack([values[:, :first], marks, values[:, first:]])
    shifts = slice(first, first + marks.shape[1])
    for j, name in enumerate(table.outputs.names):
        rows = ~np.isnan(y[:, j])
        if not (kept := are_estimable(matrix[rows]))[shifts].all():
            raise InputError(
                f"the blocks cannot be told from the inputs' effects on {name!r}: an input changes "
                "only with the block, or a block has too few results. Merge blocks, or leave "
                "that input out."
            )
        kept[shifts.stop :] &= kept.sum() < rows.sum()
        root = np.sqrt(table.weights[rows])
        fit = np.linalg.lstsq((matrix * kept)[rows] * root[:, None], y[rows, j] * root, rcond=None)
        y[:, j] -= (own := marks @ fit[0][shifts]) * table.varies[j]
        told.append(f"{np.ptp(own):.3g} in {name!r}")
    y = y if table.limits is None else y.clip(*table.limits)
    found = Finding("blocks_averaged", count=marks.shape[1] + 1, spans=told)
    return replace(table, y=y, blocks=blocks, measured=table.y).noting(found)
