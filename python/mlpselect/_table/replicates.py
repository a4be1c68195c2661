"""Finds rows that are not independent of each other: replicates, and the cells of a design."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._table.labels import has_label_header
from mlpselect._table.table import Table, number_rows

# A group whose standardised inputs differ by less than this is one sample measured again.
_NEAR = 0.1
_FEWEST_ROWS_IN_A_CELL = 4
# Of the inputs with few values, a design is sought among so many, starting from so many.
_MOST_FACTORS, _MOST_SEEDS = 100, 20


def distinct_rows(table: Table, z: Floats) -> Indices:
    """A number for each distinct row of standardised inputs. A group of near copies is one row."""
    if table.groups is not None and z.size:
        first_rows = z[np.unique(table.groups, return_index=True)[1]][table.groups]
        if np.mean((z - first_rows) ** 2) < _NEAR**2:
            return number_rows(first_rows)
    return number_rows(z)


def rows_with_a_twin(numbers: Indices) -> int:
    return int((np.bincount(numbers)[numbers] > 1).sum())


def column_naming(table: Table, samples: Indices) -> str | None:
    """An input that is only a label, and puts the rows into just these samples."""
    schema = table.inputs
    for j, name in enumerate(schema.names):
        if schema.named and (schema.levels[j] or has_label_header(name)):
            labels = number_rows(table.x[:, schema.owners == j])
            if np.array_equal(labels, number_rows(samples[:, None])):
                return name
    return None


@dataclass(frozen=True)
class Design:
    """Inputs that vary together, in a few combinations."""

    columns: tuple[str, ...]
    cells: int


def find_design(table: Table, columns: list[int]) -> Design | None:
    """The most inputs that take far fewer joint values than their own values would allow."""
    owners, most_cells = table.inputs.owners, len(table) // _FEWEST_ROWS_IN_A_CELL
    codes = {}
    for column in columns:
        values = table.x[:, owners == column]
        values = values @ np.arange(1, values.shape[1] + 1)
        distinct, code = np.unique(values, return_inverse=True)
        if 1 < len(distinct) <= most_cells:
            codes[column] = code
        if len(codes) == _MOST_FACTORS:
            break
    best: tuple[list[int], int] = ([], 0)
    for first in list(codes)[:_MOST_SEEDS]:
        members, cell = [first], codes[first]
        for _ in range(2):  # a column may prove tied only once others have joined
            for column, code in codes.items():
                if column in members:
                    continue
                joint = np.unique(cell * len(table) + code, return_inverse=True)[1]
                if joint.max() < most_cells and _are_tied(cell, code, joint):
                    members, cell = [*members, column], joint
        if len(members) > max(len(best[0]), 1):
            best = members, int(cell.max()) + 1
    if not best[0] or best[1] < 3:
        return None
    return Design(tuple(table.inputs.names[j] for j in sorted(best[0])), best[1])


def _are_tied(first: Indices, second: Indices, joint: Indices) -> bool:
    """Whether far fewer pairs occur than would if the two columns were shuffled."""
    shares = np.outer(np.bincount(first), np.bincount(second)) / len(first) ** 2
    expected = (1 - (1 - shares) ** len(first)).sum()
    return bool(joint.max() + 1 <= 0.6 * expected)
