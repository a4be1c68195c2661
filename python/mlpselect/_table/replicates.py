"""Finds the rows that are not independent: repeats of one sample, and the cells of a design."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._findings import Finding
from mlpselect._table.labels import DATE_OR_TIME, FEWEST_SAMPLES
from mlpselect._table.scaling import standardise
from mlpselect._table.table import Table, number_rows

# Finds samples that were measured again: small, tight clusters of rows with empty space around.
#
# Distinct rows are joined by single linkage. A cluster counts if rows strewn at random would seldom
# leave such a gap around so many, which holds for any number of repeats and of inputs.


_ROWS_AT_ONCE = 600  # a longer table is judged on samples of it
_PATCHES = 3
_MOST_LEVELS = 20  # an input with no more values is a setting, which a repeat would copy exactly
# Of the inputs' spread. A cluster that holds many of the rows must be tighter, or it is a
# population and no sample.
_MOST_JITTER, _JITTER_OF_MANY, _MANY = 0.25, 0.1, 1 / 8
_LARGEST_SHARE = 0.5  # of the rows: a larger cluster is the bulk of a skewed table
_CHANCE = 0.3  # a bound on the share of random rows that lie in clusters which count
# Among n random rows, chance clusters of at least 2 and 3 rows give surprises of about 0.2 n and
# 0.06 n, with deviations of 0.7 √n and 0.55 √n. Evidence is 3.5 deviations more.
_BY_CHANCE = {2: (0.2, 3.5 * 0.7), 3: (0.06, 3.5 * 0.55)}
_MOST_SURPRISE = 2.0  # for each row of a cluster, so that a few cannot speak for the whole table
_LONG_TAIL = 4  # times as far above the median as below it
_ROWS_PER_SLOPE = 5  # with fewer, a regression explains half of any noise too often
_FEWEST_ROWS, _FEWEST_CLUSTERS = 8, 3
_MOST_DIMENSIONS = 4  # a higher estimate would make too much of gaps in flat clouds
_LOOSEST = 2.5  # in typical widths: how far apart two repeats may lie
_LONGEST_CHAIN = 0.2  # of the rows: one fold of five
_REACHES = (1, 0.7, 0.5, 0.35, 0.25)  # of that distance. Rows that still form a chain are copies.
_FARTHEST = 1e30  # so that powers of a distance stay finite


@dataclass(frozen=True, eq=False)
class _Cluster:
    rows: list[int]
    link: float  # the longest that holds it together
    width: float  # the typical distance between two of its rows
    gap: float  # to the nearest other row
    surprise: float  # minus the log of its chance


def number_samples(x: Floats, y: Floats, distinct: Indices) -> Indices:
    """A number for each row, shared by its copies. `distinct` numbers the exact ones."""
    firsts = np.unique(distinct, return_index=True)[1]
    samples = _join_near_copies(x[firsts])[distinct]
    # In few dimensions samples overlap, but those that share an error stand apart in the outputs.
    if samples.max() == distinct.max() and x.shape[1] < _MOST_DIMENSIONS and not np.isnan(y).any():
        samples = _join_near_copies(np.column_stack([x, y[:, :1]])[firsts])[distinct]
    if samples.max() == distinct.max() or _differences_matter(x, y, samples):
        return distinct
    return samples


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


def _join_near_copies(x: Floats) -> Indices:
    """A number for each row of `x`, whose rows all differ."""
    numbers = np.arange(len(x))
    if len(x) < _FEWEST_ROWS:
        return numbers
    z = _scaled(x)
    # Again on one row of each cluster, since scans may be repeated within repeated preparations.
    while clusters := _evident_clusters(z):
        _, kept, joined = np.unique(_join(z, clusters), return_index=True, return_inverse=True)
        z, numbers = z[kept], joined[numbers]
    return numbers


def _scaled(x: Floats) -> Floats:
    """Settings a step apart, and other inputs in units of their spread.

    A long tail would make all other values look alike, so it is left out of the spread, and
    amounts that span decades are compared by their ratios.
    """
    ordered = np.sort(x, axis=0)
    z = np.empty(x.shape)
    for j, column in enumerate(x.T):
        values = ordered[np.r_[True, np.diff(ordered[:, j]) > 0], j]
        if len(values) <= min(_MOST_LEVELS, len(x) / 2):
            z[:, j] = np.searchsorted(values, column)
            continue
        low, middle, high = values[[len(values) // 10, len(values) // 2, -1 - len(values) // 10]]
        if values[0] > 0 and high - middle > _LONG_TAIL * (middle - low):
            z[:, j] = np.log(column / low) / math.log(high / low)
        else:
            z[:, j] = (column - low) / (high - low)
        z[:, j] *= 2.56  # a Gaussian's middle 80%, in deviations
    return z.clip(-_FARTHEST, _FARTHEST)


def _evident_clusters(z: Floats) -> list[_Cluster]:
    """Large clusters show in a random sample, and small ones where all rows of a region are."""
    if len(z) < _FEWEST_ROWS:
        return []
    order = np.random.default_rng(0).permutation(len(z))
    views = [(order[:_ROWS_AT_ONCE], min(len(z), _ROWS_AT_ONCE))]
    if len(z) > _ROWS_AT_ONCE:
        squares = np.einsum("ij,ij->i", z, z) - 2 * z[order[:_PATCHES]] @ z.T
        size = _ROWS_AT_ONCE // _PATCHES
        views.append((np.unique(np.argpartition(squares, size)[:, :size]), size))
    for rows, size in views:
        clusters = _clusters(z, rows, _LARGEST_SHARE * size)
        for least, (rate, margin) in _BY_CHANCE.items():
            own = [each for each in clusters if len(each.rows) >= least]
            surprise = sum(min(c.surprise, _MOST_SURPRISE * len(c.rows)) for c in own)
            needed = rate * len(rows) + margin * math.sqrt(len(rows))
            if len(own) >= _FEWEST_CLUSTERS and surprise > needed:
                return own
    return []


def _clusters(z: Floats, rows: Indices, most_rows: float) -> list[_Cluster]:
    """Among the given rows, the most surprising. One that is wholly made of others is not one."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    centred = z[rows] - np.median(z[rows], axis=0)
    lengths = (centred**2).sum(axis=1)
    squares = np.maximum(lengths[:, None] + lengths - 2 * centred @ centred.T, 1e-14)
    dimension = _dimension(squares)
    # Single linkage numbers each merged cluster after the rows and the earlier ones.
    members = [[i] for i in range(len(rows))]
    links = [0.0] * len(rows)
    best: list[list[_Cluster]] = [[] for _ in rows]
    for *ends, gap, _ in linkage(np.sqrt(squareform(squares, checks=False))).tolist():
        a, b = map(int, ends)
        for i in (a, b):
            count = len(members[i])
            if not 1 < count <= most_rows or count == sum(len(each.rows) for each in best[i]):
                continue
            least = max(-math.log(_CHANCE), sum(each.surprise for each in best[i]))
            if _surprise(count, (gap / links[i]) ** dimension) <= least:
                continue
            own = centred[members[i]]
            width, varying = math.sqrt(2 * own.var(axis=0, ddof=1).sum()), (own[0] != own[-1]).sum()
            surprise = _surprise(count, (gap / links[i]) ** min(dimension, varying))
            jitter = _MOST_JITTER if count <= _MANY * len(z) else _JITTER_OF_MANY
            if surprise > least and width < jitter * math.sqrt(2 * varying):
                best[i] = [_Cluster(rows[members[i]].tolist(), links[i], width, gap, surprise)]
        links.append(gap)
        members.append(members[a] + members[b])
        best.append(best[a] + best[b])
    return best[-1]


def _surprise(count: int, room: float) -> float:
    """Of a cluster whose gap is `room` times its longest link, in volume.

    On a line of random points the spacings are exponential, so a run of m has such a gap on both
    sides with probability 1 / C(m - 1 + 2 room, m - 1). A row lies in m runs of that length, and
    the lengths share the chance as 1 / (m (m - 1)), which sums to 1.
    """
    room = min(room, 1e9)  # beyond which the difference below loses its digits
    ways = math.lgamma(count + 2 * room) - math.lgamma(count) - math.lgamma(1 + 2 * room)
    return ways - math.log(count**2 * (count - 1))


def _dimension(squares: Floats) -> float:
    """Levina and Bickel's estimate, by a median, which ignores the jump at a cluster's edge."""
    nearest = np.sort(np.partition(squares, _FEWEST_ROWS - 1)[:, :_FEWEST_ROWS])[:, 1:]
    spacings = np.arange(1, _FEWEST_ROWS - 1) * np.diff(np.log(nearest)) / 2
    return math.log(2) / float(
        np.clip(np.median(spacings), math.log(2) / _MOST_DIMENSIONS, math.log(2))
    )


def _join(z: Floats, clusters: list[_Cluster]) -> Indices:
    """The clusters show how near copies lie, and all rows that lie as near are joined too."""
    reach = np.median([min(_LOOSEST * each.width, (each.link + each.gap) / 2) for each in clusters])
    # A cluster that is far looser than the others is two samples that lie close by chance.
    usual = np.median([each.width for each in clusters])
    sets = [each.rows for each in clusters if each.width <= _LOOSEST * usual]
    # Where a campaign has closed in on its best settings, chains of neighbours join a whole region.
    for share in _REACHES:
        joined = _linked(z, sets, share * float(reach))
        if np.bincount(joined).max() <= max(_LONGEST_CHAIN * len(z), *map(len, sets)):
            break
    return joined


def _linked(z: Floats, clusters: list[list[int]], reach: float) -> Indices:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    tree, is_met, sets = KDTree(z), np.zeros(len(z), dtype=bool), [*clusters]
    for row in range(len(z)):
        if not is_met[row]:
            sets.append(tree.query_ball_point(z[row], reach))
            is_met[sets[-1]] = True
    ends = np.concatenate(sets), np.repeat([each[0] for each in sets], list(map(len, sets)))
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(len(z), len(z)))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)


# With fewer, rows of about the same output are bound to have about the same inputs.
_FEWEST_INPUTS = 3
_FEWEST_VALUES = 8  # of a continuous output
_LARGEST_TIE = 50  # rows. More, or over an eighth of the table, are a pile-up.
# Each tied row is also set beside this many times as many rows of about its output. By chance its
# tie is the nearest once in five times; the ties count if that is so three times in five.
_RIVALS, _LEAST_WINS, _FALSE_ALARM = 4, 0.6, 1e-3
_MOST_COMPONENTS, _MOST_ROWS, _MOST_TIES_JUDGED = 20, 500, 100  # these bound the time


def tied_pairs(x: Floats, y: Floats) -> Indices:
    """Pairs x 2: rows that share all their outputs, and lie closer than that explains."""
    from scipy.special import bdtrc

    values = np.where(np.isnan(y), np.inf, y)
    order = np.lexsort(values.T[::-1])
    starts = np.flatnonzero(
        np.r_[True, (values[order[1:]] != values[order[:-1]]).any(axis=1), True]
    )
    counts, none = np.diff(starts), np.empty((0, 2), np.intp)
    ties = np.flatnonzero((counts > 1) & (counts <= min(_LARGEST_TIE, len(y) / _FEWEST_VALUES * 2)))
    if (
        len(counts) < _FEWEST_VALUES
        or not len(ties)
        or (z := standardise(x)).shape[1] < _FEWEST_INPUTS
    ):
        return none

    def nearest(view: Floats, tie: int) -> tuple[Floats, Floats]:
        """Squared distances from its rows: to each other, and to their rivals."""
        first, end = starts[tie], starts[tie + 1]
        count = min(_RIVALS * (end - first - 1), len(y) - (end - first))
        low = int(np.clip(first - count // 2, 0, len(y) - count - (end - first)))
        near = view[order[low : low + count + end - first]]
        own = np.arange(first - low, end - low)
        squares = ((near[own, None] - near) ** 2).sum(axis=2)
        squares[np.arange(len(own)), own] = np.inf
        return squares[:, own], np.delete(squares, own, axis=1)

    def wins(view: Floats) -> float:
        each = (nearest(view, tie) for tie in judged)
        return float(np.mean([np.mean(own.min(1) < rivals.min(1)) for own, rivals in each]))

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
        is_near = (
            own
            <= np.minimum(np.maximum(rivals.min(1), 2 * own.min(1)), np.median(rivals, axis=1))[
                :, None
            ]
        )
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
