"""Finds the rows that are not independent: repeats of one sample, and the cells of a design."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._findings import Finding
from mlpselect._table.labels import DATE_OR_TIME, FEWEST_GROUPS
from mlpselect._table.scaling import number_rows, standardise
from mlpselect._table.table import Table

_FEWEST_ROWS = 8
# The rows whose surroundings are looked at: fewer in a long table, which bounds the memory.
_MOST_PROBES, _FEWEST_PROBES, _MOST_DISTANCES = 200, 20, 4_000_000
_MOST_LEVELS = 20  # an input with no more values is a setting, which a repeat would copy exactly
_LONG_TAIL = 4  # times as far above the median as below it
# Of the inputs' spread. A cluster that holds many of the rows must be tighter, or it is a
# population and no sample.
_MOST_JITTER, _JITTER_OF_MANY, _MANY = 0.25, 0.07, 1 / 8
_MOST_DIMENSIONS = 4  # a higher estimate would make too much of gaps in flat clouds
_SURPRISING = 2.5  # minus the log of the chance of a gap that counts
_LEAST_GAP = 2.0  # as a ratio of distances. Where rows merely thin out, it is less.
_ROWS_PER_SLOPE = 5  # with fewer, a regression explains half of any noise too often


def number_samples(x: Floats, y: Floats, distinct: Indices) -> Indices:
    """A number for each row, shared by its exact and near copies. `distinct` numbers the exact."""
    firsts = np.unique(distinct, return_index=True)[1]
    if len(firsts) < _FEWEST_ROWS:
        return distinct
    # In few dimensions samples overlap, but those that share an error stand apart in the outputs.
    adds_output = x.shape[1] < _MOST_DIMENSIONS and not np.isnan(y).any()
    z = _scaled(np.hstack([x, y[:, : int(adds_output)]])[firsts])
    for view in [z[:, : x.shape[1]], z][: 1 + adds_output]:
        if (joined := _join_near_copies(view)) is not None:
            return distinct if _differences_matter(x, y, joined[distinct]) else joined[distinct]
    return distinct


def _scaled(x: Floats) -> Floats:
    """The columns in comparable units: settings a step apart, and others by their spread.

    A long tail would make all other values look alike, so it is left out of the spread, and
    amounts that span decades are compared by their ratios.
    """
    z = np.empty(x.shape)
    for j, (column, ordered) in enumerate(zip(x.T, np.sort(x.T), strict=True)):
        values = ordered[np.append(True, ordered[1:] > ordered[:-1])]
        if (count := len(values)) <= min(_MOST_LEVELS, len(x) / 2):
            z[:, j] = np.searchsorted(values, column)
            continue
        low, middle, high = values[count // 10], values[count // 2], values[-1 - count // 10]
        if values[0] > 0 and high - middle > _LONG_TAIL * (middle - low):
            column, low, high = np.log(column), math.log(low), math.log(high)
        z[:, j] = 2.56 * (column - middle) / (high - low)  # a Gaussian's middle 80%, in deviations
    return np.minimum(np.maximum(z, -1e30), 1e30)  # so that squares stay finite


def _join_near_copies(z: Floats) -> Indices | None:
    """A number for each row, shared within a cluster. None if the rows form no clusters."""
    numbers = None
    # Again on one row of each cluster, since scans may be repeated within repeated preparations.
    while len(z) >= _FEWEST_ROWS and (reach := _reach_of_copies(z)):
        from scipy.spatial import KDTree

        tree, leaders = KDTree(z), np.full(len(z), -1)
        is_alone = tree.query(z, [2], distance_upper_bound=2 * reach)[0][:, 0] > reach
        leaders[is_alone] = np.flatnonzero(is_alone)
        for row in np.flatnonzero(~is_alone).tolist():
            if leaders[row] < 0:
                leaders[tree.query_ball_point(z[row], reach)] = row
        kept, joined = np.unique(leaders, return_inverse=True)
        if len(kept) == len(z):  # rounding can feign a gap among huge values
            break
        z, numbers = z[kept], joined if numbers is None else joined[numbers]
    return numbers


def _reach_of_copies(z: Floats) -> float:
    """How far apart a sample's repeats lie, or 0 if too few rows have empty space around theirs.

    Among random rows in D dimensions, k D log(d[k + 1] / d[k]) is exponential with mean 1, where
    d[k] is the distance to the k-th neighbour (Levina and Bickel). Its median gives D, and a large
    value shows a gap around k copies. The values of k share the chance as 1 / (k (k + 1)).
    """
    count = min(max(_MOST_DISTANCES // len(z), _FEWEST_PROBES), _MOST_PROBES)
    probes = z[:: 1 + (len(z) - 1) // count]
    squares = -2 * probes @ z.T
    squares += (z**2).sum(axis=1)
    closest = squares.argmin(axis=1)  # the probe itself, or what rounding cannot tell from it
    itself, squares[np.arange(len(probes)), closest] = z[closest], np.inf
    # Neighbours that share their settings differ in fewer dimensions.
    varying = (itself != z[squares.argmin(axis=1)]).sum(axis=1)
    squares.sort()
    nearest = squares[:, : max(len(z) // 2, _FEWEST_ROWS - 1)]
    nearest = np.maximum(nearest + (probes**2).sum(axis=1)[:, None], 1e-14)
    rows, places = np.nonzero(nearest[:, 1:] > _LEAST_GAP**2 * nearest[:, :-1])
    needed = 0.1 * len(probes) + 1.25 * math.sqrt(len(probes))  # chance, and 3.5 deviations more
    if len(rows) < needed:
        return 0
    k, nearest = places + 1, nearest[:, : max(places.max() + 2, _FEWEST_ROWS - 1)]
    spacings = np.arange(1, nearest.shape[1]) * np.diff(np.log(nearest)) / 2
    usual = np.median(spacings[:, : _FEWEST_ROWS - 2]) / math.log(2)
    dimension = np.minimum(1 / min(max(usual, 1 / _MOST_DIMENSIONS), 1), varying[rows])
    surprise = dimension * spacings[rows, places] - np.log(k * (k + 1))
    jitter = np.where(k < _MANY * len(z), _MOST_JITTER, _JITTER_OF_MANY)
    is_tight = nearest.cumsum(axis=1)[rows, places] / k < 2 * varying[rows] * jitter**2
    is_gap = is_tight & (surprise > _SURPRISING)
    rows, firsts = np.unique(rows[is_gap], return_index=True)
    if len(rows) < needed:
        return 0
    inside, outside = (np.sqrt(nearest[rows, places[is_gap][firsts] + i]) for i in (0, 1))
    # The fewer rows show a gap, the likelier it is that others are close without being copies.
    share = len(rows) / len(probes) / 2
    return float(np.quantile(np.minimum(3 * inside, (inside + outside) / 2), share))


def _differences_matter(x: Floats, y: Floats, samples: Indices) -> bool:
    """Whether an output varies mostly within the clusters, and follows the inputs there.

    Then the small differences are what is being studied, as with wear at a few operating points.
    """

    def within(values: Floats) -> Floats:
        means = np.column_stack([np.bincount(samples, each) for each in values.T])
        return np.asarray(values - (means / np.bincount(samples)[:, None])[samples])

    freedom = len(x) - samples.max() - 1
    if freedom < _ROWS_PER_SLOPE * x.shape[1] or not (y := standardise(y)).size:
        return False
    x, y = within(standardise(x)), within(y)
    spread = (y**2).sum(axis=0)
    left = ((y - x @ np.linalg.lstsq(x, y, rcond=None)[0]) ** 2).sum(axis=0)
    return bool(((spread > len(y) / 2) & (left < spread / 2)).any())


# With fewer, rows of about the same output are bound to have about the same inputs.
_FEWEST_INPUTS = 3
_FEWEST_VALUES = 8  # of a continuous output
_LARGEST_TIE = 50  # rows. More, or over a quarter of the table, are a pile-up.
# Each tied row is also set beside this many times as many rows of about its output. By chance its
# tie is the nearest once in five times; the ties count if that is so three times in five.
_RIVALS, _LEAST_WINS, _FALSE_ALARM = 4, 0.6, 1e-3
_MOST_COMPONENTS, _MOST_ROWS, _MOST_TIES_JUDGED = 20, 500, 30  # these bound the time


def _tied_pairs(x: Floats, y: Floats) -> Indices:
    """The pairs of rows, pairs x 2, that share all outputs and lie closer than that explains."""
    none = np.empty((0, 2), np.intp)
    if x.shape[1] < _FEWEST_INPUTS:
        return none
    values = np.where(np.isnan(y), np.inf, y)
    order = np.lexsort(values.T[::-1])
    is_new = (values[order[1:]] != values[order[:-1]]).any(axis=1)
    starts = np.flatnonzero(np.concatenate([[True], is_new, [True]]))
    counts = np.diff(starts)
    ties = np.flatnonzero((counts > 1) & (counts <= min(_LARGEST_TIE, len(y) / 4)))
    if len(counts) < _FEWEST_VALUES or not len(ties):
        return none
    if (z := standardise(x)).shape[1] < _FEWEST_INPUTS:
        return none

    def nearest(view: Floats, tie: int) -> tuple[Floats, Floats]:
        """Squared distances from its rows: to each other, and to their rivals."""
        first, end = starts[tie], starts[tie + 1]
        count = min(_RIVALS * (end - first - 1), len(y) - (end - first))
        low = min(max(first - count // 2, 0), len(y) - count - (end - first))
        near = view[order[low : low + count + end - first]]
        own = np.arange(first - low, end - low)
        squares = ((near[own, None] - near) ** 2).sum(axis=2)
        squares[np.arange(len(own)), own] = np.inf
        return squares[:, own], np.hstack([squares[:, : first - low], squares[:, end - low :]])

    def wins(view: Floats) -> float:
        each = (nearest(view, tie) for tie in judged)
        return float(np.mean([np.mean(own.min(1) < rivals.min(1)) for own, rivals in each]))

    from scipy.special import bdtrc

    judged = ties[:: 1 + len(ties) // _MOST_TIES_JUDGED]
    share, view = max(((wins(each), each) for each in _views(z)), key=lambda pair: pair[0])
    trials = int((counts[judged] - 1).sum())  # the two rows of a pair are one piece of evidence
    if (
        share < _LEAST_WINS
        or bdtrc(round(share * trials) - 1, trials, 1 / (1 + _RIVALS)) > _FALSE_ALARM
    ):
        return none
    pairs = []
    for tie in ties.tolist():
        own, rivals = nearest(view, tie)
        # Other samples share a rounded value by chance, and lie as far off as the rivals.
        reach = np.minimum(np.maximum(rivals.min(1), 2 * own.min(1)), np.median(rivals, axis=1))
        is_near = own <= reach[:, None]
        pairs.append(order[starts[tie] + np.argwhere(is_near)])
    return np.concatenate(pairs)


def _views(z: Floats) -> list[Floats]:
    """The inputs, and their leading components at equal size, where a baseline hardly counts."""
    part = z[:: 1 + len(z) // _MOST_ROWS]
    _, sizes, directions = np.linalg.svd(part, full_matrices=False)
    count = min(_MOST_COMPONENTS, len(part) // 4, int((sizes > 1e-6 * sizes[0]).sum()))
    even = z @ directions[:count].T / sizes[:count]
    return [z, *(even[:, :k] for k in {count, count // 2} if k >= _FEWEST_INPUTS)]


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


def with_samples(table: Table, columns: list[int], *, are_asked_for: bool = False) -> Table:
    """The table with each row's sample as its group, if any sample was measured more than once.

    A design of a few settings cannot spare a whole one. Nor can it spare its only repeated one,
    the centre points, without which its curvature is unknown. Unless asked for, those stay apart.
    """
    names = table.sample_names and [table.sample_names[row] for row in table.source_rows]
    x = table.x[:, table.inputs.encoded(columns)]
    samples = find_samples(x, table.y, names)
    if (count := int(samples.max()) + 1) == len(table):
        return table
    repeated = np.count_nonzero(np.bincount(samples) > 1)
    is_centre = repeated == 1 and count <= _SMALL_TABLE and len(table) - count < count / 2
    is_named = names and _FEWEST_NAMED <= len(set(names)) == count
    if not (are_asked_for or is_named) and (is_centre or count < FEWEST_GROUPS):
        twins = int((np.bincount(samples)[samples] > 1).sum())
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
    distinct = number_rows(x)
    firsts, samples = np.unique(distinct, return_index=True)[1], number_samples(x, y, distinct)
    links = [firsts[_tied_pairs(x[firsts], y[firsts])]]
    if names and not DATE_OR_TIME.fullmatch(names[0]):
        seen: dict[str | int, int] = {}
        namesakes = [(row, seen.setdefault(name or row, row)) for row, name in enumerate(names)]
        links += [np.array(namesakes)] * (len(seen) >= _FEWEST_NAMED)
    first, second = samples[np.concatenate(links)].T
    if (first == second).all():
        return samples if samples is distinct else number_rows(samples[:, None])
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(first)), (first, second)), shape=(len(x), len(x)))
    return number_rows(connected_components(graph, directed=False)[1][samples, None])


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
        own = table.x[:, table.inputs.encoded(members)]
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
