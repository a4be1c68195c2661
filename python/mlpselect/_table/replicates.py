"""Finds rows that are not independent of each other: replicates, and the cells of a design."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._findings.finding import Finding
from mlpselect._table.labels import DATE_OR_TIME
from mlpselect._table.near_copies import number_samples
from mlpselect._table.samples import FEWEST_SAMPLES
from mlpselect._table.table import Table, number_rows
from mlpselect._table.ties import tied_pairs

# A group whose standardised inputs differ by less than this is one sample measured again.
_NEAR = 0.1
_FEWEST_ROWS_IN_A_CELL = 4
_SMALL_TABLE = 100  # samples, up to which a single repeated one is a design's centre
_FEWEST_NAMED = 4  # fewer names are those of sites or treatments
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


def with_samples(table: Table, columns: list[int], *, are_asked_for: bool = False) -> Table:
    """The table with each row's sample as its group, if any sample was measured more than once.

    A design of a few settings cannot spare a whole one. Nor can it spare its only repeated one,
    the centre points, without which its curvature is unknown. Unless asked for, those stay apart.
    """
    names = table.sample_names and [table.sample_names[row] for row in table.source_rows]
    x = table.x[:, np.isin(table.inputs.owners, columns)]
    samples = find_samples(x, table.y, names)
    if (count := int(samples.max()) + 1) == len(table):
        return table
    repeated = np.count_nonzero(np.bincount(samples) > 1)
    is_centre = repeated == 1 and count <= _SMALL_TABLE and len(table) - count < count / 2
    is_named = names and _FEWEST_NAMED <= len(set(names)) == count
    if not (are_asked_for or is_named) and (is_centre or count < FEWEST_SAMPLES):
        twins = rows_with_a_twin(samples)
        few = [Finding("replicates.few", count=twins, rows=len(table), samples=count)]
        return table if is_centre else table.noting(*few)
    grouped = replace(table, groups=samples, are_groups_found=not are_asked_for)
    return (
        grouped
        if are_asked_for
        else grouped.noting(Finding("replicates_grouped", rows=len(table), count=count))
    )


def find_samples(x: Floats, y: Floats, names: Sequence[str] | None) -> Indices:
    """A number for each row, shared by the repeats of a sample.

    Repeats have one name; or one output and close inputs; or inputs that form a cluster.
    """
    rows = np.arange(len(x))
    distinct = number_rows(x)
    labellings = [number_samples(x, y, distinct)]
    if names and not DATE_OR_TIME.fullmatch(names[0]):
        seen: dict[str | int, int] = {}
        named = np.array(
            [seen.setdefault(name or row, len(seen)) for row, name in enumerate(names)]
        )
        labellings += [named] * (len(seen) >= _FEWEST_NAMED)
    links = [np.column_stack([rows, np.unique(e, return_index=True)[1][e]]) for e in labellings]
    firsts = np.unique(distinct, return_index=True)[1]
    first, second = np.concatenate([*links, firsts[tied_pairs(x[firsts], y[firsts])]]).T
    if (first == second).all():
        return rows
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(first)), (first, second)), shape=(len(x), len(x)))
    return number_rows(connected_components(graph, directed=False)[1][:, None])


@dataclass(frozen=True, eq=False)
class Design:
    """Inputs that vary together, in a few combinations."""

    columns: tuple[str, ...]
    cells: Indices  # each row's combination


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
    best: tuple[list[int], Indices] | None = None
    for first in list(codes)[:_MOST_SEEDS]:
        members, cell = [first], codes[first]
        for _ in range(2):  # a column may prove tied only once others have joined
            for column, code in codes.items():
                if column in members:
                    continue
                joint = np.unique(cell * len(table) + code, return_inverse=True)[1]
                if joint.max() < most_cells and _are_tied(cell, code, joint):
                    members, cell = [*members, column], joint
        own = table.x[:, np.isin(owners, members)]
        # The 0/1 columns of one category are tied too, and so are all inputs of replicates.
        is_category = np.isin(own, (0, 1)).all() and own.sum(axis=1).max() == 1
        is_design = cell.max() >= 2 and not is_category and cell.max() < table.sample_numbers.max()
        if is_design and len(members) > (len(best[0]) if best else 1):
            best = members, cell
    return best and Design(tuple(table.inputs.names[j] for j in sorted(best[0])), best[1])


def _are_tied(first: Indices, second: Indices, joint: Indices) -> bool:
    """Whether far fewer pairs occur than would if the two columns were shuffled."""
    shares = np.outer(np.bincount(first), np.bincount(second)) / len(first) ** 2
    expected = (1 - (1 - shares) ** len(first)).sum()
    return bool(joint.max() + 1 <= 0.6 * expected)
