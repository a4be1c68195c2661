"""Finds samples that were measured again: small, tight clusters of rows with empty space around.

Distinct rows are joined by single linkage. A cluster counts if rows strewn at random would seldom
leave such a gap around so many, which holds for any number of repeats and of inputs.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._table.scaling import standardise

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
