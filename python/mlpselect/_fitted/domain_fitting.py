"""Learns the applicability domain from the training inputs. Its limits come from held-out rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._fitted.domain import (
    DECIMALS,
    FACTORS,
    FLAT,
    REPLICATE,
    ROWS_PER_TERM,
    Domain,
    Extent,
    fit_leverage,
    length,
    limit_for,
    products,
    project,
    squared_distances,
)
from mlpselect._fitted.made_up import made_up_extent
from mlpselect._models.predictor import Member
from mlpselect._spec import Spec
from mlpselect._table.design import cube, is_design
from mlpselect._table.doubts import without_odd_spectra
from mlpselect._table.maps import preprocessed, without_reference
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.table import Table

_FOLDS = 10
# These bound the time taken, the model file and the exported code.
_MOST_ROWS, _MOST_COMPONENTS, _MOST_CELLS, _MOST_TERMS = 3_000, 40, 900, 250
_CELL = 0.25  # its radius, in deviations per component: rows so close may be replicates
_CROWD = 10  # rows in one cell: more are a cluster, which new rows will fall in too
_POOLED = 3  # samples in a landmark: whoever knows one of two could work out the other
_CUBE_MARGIN = 1.1  # for the points of a cube that were not tried
_LEAST_STEP = 0.04  # of a range, between a factor's settings
# In deviations: the room that an exact relation leaves for new values that were rounded, and the
# greatest spread of a loose one.
_SLACK, _TIGHT = 0.01, 0.15


def fit_domain(table: Table, specs: Sequence[Spec], member: Member) -> Domain:
    """The domain of the candidates `specs`, of which `member` is the leading fit.

    Spectra are seen as the models see them, unless those differ in their inputs or steps.
    """
    leader, owners = specs[0], table.inputs.owners
    used = dict.fromkeys(j for spec in specs for j in table.input_columns(spec))
    columns = np.concatenate([np.flatnonzero(owners == j) for j in used])
    if not table.is_pooled[columns].all():  # a rare level's few rows show no region of its own
        columns = columns[~table.is_pooled[columns]]
    is_used = np.isin(owners, list(used))
    table = without_odd_spectra(table, np.sort(columns))
    alike = len({(each.inputs, each._spectral_steps) for each in specs}) == 1
    steps = leader._spectral_steps if alike else ()
    components = leader.components if alike and isinstance(leader.components, int) else None
    steps = without_reference(steps)
    if table.spectrum:
        columns, steps, _, is_beside = table.spectrum.layout(columns, steps)
        components = None if is_beside.any() else components

    rows = _sample(table.x[:, columns])
    raw_centre, raw_scale = centre_and_scale(table.x[np.ix_(rows, columns)])
    constants, constant_columns = raw_centre[raw_scale == 0], columns[raw_scale == 0]
    if not steps and raw_scale.any():
        columns = columns[raw_scale > 0]
    x, centre, scale = preprocessed(table.x[np.ix_(rows, columns)], steps)
    widest = float(scale.max()) or 1.0
    in_one_unit = components and not leader._is_scaled
    scale = np.full(len(scale), widest) if in_one_unit else np.where(scale > 0, scale, widest)
    u = (x - centre) / scale

    has_cube = not (components or steps) and is_design(table, columns)
    # A design spans every factor on purpose, however few its runs.
    basis, deviations = _components(u, int(np.linalg.matrix_rank(u)) if has_cube else components)
    basis = basis.round(DECIMALS)
    scores = u @ basis / deviations
    plain = u[:, :0] if components or steps else u
    # The middle of a design's cell is as far from its runs as the design means any row to be.
    halves = np.c_[[*map(_half_step, plain.T)]] * basis[: plain.shape[1]] / deviations
    in_a_cell = 1.2 * float(np.linalg.norm(halves))
    groups = None if table.groups is None else table.groups[rows]
    landmarks, neighbour_limit, folds = fit_landmarks(scores, groups, least=max(1, in_a_cell))
    t, residual = _held_out_lengths(u, scores, folds)
    terms, relations, relation_limit = _null_polynomials(plain, folds)
    limits = [
        limit_for(t, least=1),
        limit_for(residual, least=_SLACK / 10 * (FLAT if components else 1)),
        neighbour_limit,
        relation_limit,
    ]
    domain = Domain(
        columns=columns,
        steps=steps,
        centre=centre,
        scale=scale,
        q_unit=widest if in_one_unit else 1.0,
        basis=basis,
        deviations=deviations,
        landmarks=landmarks,
        terms=terms,
        relations=relations,
        constant_columns=constant_columns,
        constants=constants,
        # Wider than the rounding of single precision.
        tolerances=np.where(constants, 1e-6 * np.abs(constants), 1e-12),
        limits=np.array(limits),
        holes=find_holes(_without_channels(plain, columns, table)),
        leverage=None,
        holds_rows=False,
    )
    if has_cube:
        domain = _holding_the_cube(domain, table)
    real = Extent.of(np.where(is_used, table.x, 0))
    return replace(
        domain,
        extent=made_up_extent(real, table.inputs.categories, domain.distance),
        leverage=fit_leverage(member, member.inputs(table.x[rows])),
    )


def _without_channels(u: Floats, columns: Indices, table: Table) -> Floats:
    """With zeros for a spectrum, among whose many channels chance leaves some hole."""
    return u * ~np.isin(columns, table.spectrum.columns) if table.spectrum and u.size else u


def _holding_the_cube(domain: Domain, table: Table) -> Domain:
    """A design stands for all that lies between its levels, though no run is there."""
    domain = replace(domain, terms=domain.terms[:0], relations=np.empty((0, 0)), holes=None)
    cubes = (cube(table.x, table.inputs.categories, corners=each) for each in (False, True))
    x = np.vstack([table.x, *cubes])
    needed = _CUBE_MARGIN * domain.ratios(x)[:, : len(domain.limits)].max(axis=0)
    # T² ends with the design. Held-out runs would put its limit at several times that.
    return replace(domain, limits=domain.limits * np.r_[needed[0], np.maximum(needed[1:], 1)])


def _sample(x: Floats) -> Indices:
    """The rows to fit to. They hold each column's extremes, so that none turns constant."""
    if len(x) <= _MOST_ROWS:
        return np.arange(len(x))
    drawn = np.random.default_rng(0).choice(len(x), _MOST_ROWS, replace=False)
    return np.unique(np.concatenate([drawn, x.argmin(axis=0), x.argmax(axis=0)]))


def _components(u: Floats, count: int | None) -> tuple[Floats, Floats]:
    """Principal directions of centred rows, and the deviations (divisor n - 1) along them."""
    _, sizes, directions = np.linalg.svd(np.linalg.qr(u, "r"), full_matrices=False)
    deviations = sizes / math.sqrt(max(len(u) - 1, 1))
    if count is None:
        most = min(_MOST_COMPONENTS, len(u) // ROWS_PER_TERM)
        count = min(most, int((deviations > FLAT).sum()))
    count = max(count, 1)
    return np.ascontiguousarray(directions[:count].T), np.maximum(deviations[:count], FLAT**3)


def _held_out_lengths(u: Floats, scores: Floats, folds: list[Bools]) -> tuple[Floats, Floats]:
    """Each row's T and root of Q, under components found without its fold."""
    t, residual = np.zeros((2, len(u)))
    if u.shape[1] > len(u):  # the same distances in fewer columns
        u = np.linalg.qr(u.T)[1].T
    for own in folds:
        centre = u[~own].mean(axis=0)
        components = _components(u[~own] - centre, scores.shape[1])
        own_scores, residual[own] = project(u[own] - centre, *components)
        t[own] = length(own_scores)
    # The only rows of a rare category are infinitely far from the rest, which sets no limit.
    return np.clip(t, length(scores), 2 * length(scores)), residual


def fit_landmarks(
    scores: Floats, groups: Indices | None, least: float
) -> tuple[Floats, float, list[Bools]]:
    """The landmarks, the limit of the distance to them, and the folds that set it."""
    cells = _cells(scores)
    # Each distinct row of a crowd counts as a sample, and elsewhere each cell does.
    _, firsts, copies = np.unique(scores.round(6), axis=0, return_index=True, return_inverse=True)
    is_crowd = (np.bincount(cells[firsts], minlength=cells.max() + 1) > _CROWD)[cells]
    samples = np.where(is_crowd, cells.max() + 1 + firsts[copies.ravel()], cells)
    if groups is not None and groups.max() + 1 >= _FOLDS:
        samples = groups
    members: list[set[int]] = [set() for _ in range(cells.max() + 1)]
    for cell, sample, counts in zip(cells.tolist(), samples.tolist(), is_crowd, strict=True):
        if counts or not members[cell]:
            members[cell].add(sample)
    weights = 1 / np.bincount(cells)[cells]
    pools = _pools(_means(scores, cells, weights), members)[cells]

    def landmarks(used: Bools) -> Floats:
        # The mean of a crowd, or of evenly spaced runs, is itself a row. So the means are rounded
        # to the width of a cell, on a lattice that misses the centre.
        means = _means(scores[used], pools[used], weights[used])
        return np.asarray((np.floor((means / (2 * _CELL)).round(6)) + 0.5) * 2 * _CELL)

    folds = [samples % _FOLDS == fold for fold in np.unique(samples % _FOLDS)]
    squares, everything = np.empty(len(scores)), np.ones(len(scores), bool)
    for own in folds:
        others = landmarks(~own if len(folds) > 1 else everything)
        squares[own] = squared_distances(scores[own], others).min(axis=1)
    limit = limit_for(np.sqrt(squares), least)
    return np.unique(landmarks(everything), axis=0), limit, folds if len(folds) > 1 else []


def _cells(scores: Floats) -> Indices:
    """Each row's cell, by farthest-point clustering (Gonzalez, 1985) from the central row."""
    sizes = (scores**2).sum(axis=1)
    centres, squares = [int(sizes.argmin())], np.full(len(scores), np.inf)
    cells, doubled = np.zeros(len(scores), np.intp), np.asfortranarray(2 * scores)
    for cell in range(_MOST_CELLS):
        # Rounded, so that the ties of a regular design do not hang on the last bit.
        own = np.rint((sizes + sizes[centres[-1]] - doubled @ scores[centres[-1]]) * 1e6)
        cells[own < squares] = cell
        centres.append(int(np.minimum(squares, own, out=squares).argmax()))
        if squares[centres[-1]] <= 1e6 * _CELL**2 * scores.shape[1]:
            break
    return cells


def _means(rows: Floats, labels: Indices, weights: Floats) -> Floats:
    """The weighted mean of each label's rows, for the labels that occur."""
    totals = np.bincount(labels, weights)
    sums = np.transpose([np.bincount(labels, weights * column) for column in rows.T])
    return np.asarray(sums[totals > 0] / totals[totals > 0, None])


def _pools(means: Floats, samples: list[set[int]]) -> Indices:
    """Each cell's pool. From the outside in, one of too few samples joins the nearest (Ward)."""
    counts, pools = np.ones(len(means)), np.arange(len(means))
    for i in np.argsort(-length(means).round(6), kind="stable").tolist():
        if len(samples[i]) >= _POOLED or np.count_nonzero(counts) == 1:
            continue
        own, counts[i], offsets = counts[i], 0, means - means[i]
        costs = np.einsum("ij,ij->i", offsets, offsets) * counts / (counts + own)
        j = np.where(counts, costs, np.inf).round(6).argmin()
        counts[j] += own
        means[j] -= offsets[j] * own / counts[j]
        samples[j] |= samples[i]
        pools[pools == i] = j
    return pools


def _half_step(column: Floats) -> float:
    """Half the usual step of a factor with three settings or more, and 0 for any other column."""
    levels = np.unique(column)
    steps = np.diff(levels)
    breaks = np.flatnonzero(steps > _LEAST_STEP * np.ptp(levels))
    # The values scatter around settings if most of the range is empty, and each is repeated.
    if steps[breaks].sum() >= 0.7 * np.ptp(levels) and 2 * (len(breaks) + 1) <= len(column):
        levels = np.array([each.mean() for each in np.split(levels, breaks + 1)])
    is_factor = 2 < len(levels) <= min(1 / _LEAST_STEP, len(column) / 2)
    return float(np.median(np.diff(levels)) / 2) if is_factor else 0.0


def find_holes(u: Floats) -> Floats | None:
    """A row for each hole in a column: the column, the middle, and half the width to be marked."""
    holes = []
    for j, column in enumerate(u.T):
        values = np.unique(column)
        for i in np.flatnonzero(np.diff(values) > 0.1 * np.ptp(values)):
            width = values[i + 1] - values[i]
            sides = values[i] - values[i::-1], values[i + 1 :] - values[i + 1]
            if _is_hole(*(side / width for side in sides)):
                # A model still holds just past the last rows.
                holes.append((j, values[i] + width / 2, 0.85 * width / 2))
    return np.array(holes) if holes else None


def _is_hole(*sides: Floats) -> bool:
    """Whether chance would seldom leave a gap. Each side has its values' distances, in gaps."""
    runs = [np.split(side, np.flatnonzero(np.diff(side) > 1 / 2) + 1)[0] for side in sides]
    if np.sqrt(runs[0][-1] * runs[1][-1]) < 1 / 3:  # the scatter around two settings of a factor
        return False
    # Tenths of the gap are counted, and not values, since replicates say no more than one does.
    tenths = [np.ceil(side * 10 - 0.5) for side in sides]
    room = sum(int(min(each[-1], 10)) for each in tenths)
    taken = sum(len(np.unique(each[each <= 10])) - 1 for each in tenths)
    return math.comb(room, taken) / math.comb(room + 9, taken) < 3e-4


def _null_polynomials(u: Floats, folds: list[Bools]) -> tuple[Indices, Floats, float]:
    """Terms, their mixes that stay near zero in training, and the limit of the mixes' length.

    Unlike `find_relations`, this also describes loose relations and those of no known form. Exact
    quadratic ones have a limit of their own, since the others stray further on held-out rows.
    """
    terms = _terms(u)
    values, quadratic = products(u, terms), int((terms[:, 2] == 0).sum())
    of_all, of_folds = values.T @ values, [values[own].T @ values[own] for own in folds]
    blocks, ratios = [], []
    for count, spread in (quadratic, _SLACK), (len(terms), _TIGHT):
        if not (count and (mixes := _null_mixes(of_all[:count, :count], spread)).size):
            continue
        held_out = np.zeros(len(u))
        for own, gram in zip(folds, of_folds, strict=True):
            others = _null_mixes((of_all - gram)[:count, :count], spread)
            held_out[own] = length(values[own, :count] @ others)
        limit = limit_for(held_out, least=3)
        blocks.append(np.pad(mixes / limit, [(0, len(terms) - count), (0, 0)]))
        ratios.append(held_out / limit)
    if not blocks:
        return terms[:0], np.empty((0, 0)), 1.0
    return terms, np.hstack(blocks), limit_for(length(np.transpose(ratios)), least=1)


def _null_mixes(gram: Floats, spread: float) -> Floats:
    """Terms x mixes whose deviation is below `spread`, scaled to 1 at most. The first term is 1."""
    centre = gram[0, 1:] / gram[0, 0]
    variances, mixes = np.linalg.eigh(gram[1:, 1:] / gram[0, 0] - np.outer(centre, centre))
    tight = variances < spread**2
    mixes = mixes[:, tight] / np.sqrt(np.abs(variances[tight]) + _SLACK**2)
    return np.vstack([-centre @ mixes, mixes])


def _terms(u: Floats) -> Indices:
    """1, the inputs, their squares and products, and higher powers, as far as the rows allow."""
    some = u[np.linspace(0, len(u) - 1, min(len(u), (ROWS_PER_TERM + 1) * _MOST_TERMS), dtype=int)]
    # Replicates count once: any few samples lie on some polynomial, however often measured.
    first_twins = (squared_distances(some, some) <= REPLICATE**2 * u.shape[1]).argmax(axis=1)
    most = min(_MOST_TERMS, int((first_twins == np.arange(len(some))).sum()) // ROWS_PER_TERM)
    degrees = {j + 1: _highest_power(column) for j, column in enumerate(u.T) if u.shape[1] < most}
    curved = [j for j in degrees if degrees[j] >= 2]
    terms: list[tuple[int, ...]] = [(), *((j,) for j in degrees), *((j, j) for j in curved)]
    if not curved or len(terms) > most:
        return np.empty((0, FACTORS), dtype=np.intp)
    terms += _pairs(some, curved, most - len(terms))
    for k in range(3, FACTORS + 1):
        powers = [(j,) * k for j in curved if degrees[j] >= k]
        terms += powers if len(terms) + len(powers) <= most else []
    return np.array([term + (0,) * (FACTORS - len(term)) for term in terms], dtype=np.intp)


def _highest_power(column: Floats) -> int:
    """The degree up to which a standardised column's powers may enter a relation.

    On k settings the k-th power is a mix of the lower ones, and with scatter it nearly is. That
    would mark every value between the settings, so the degree stops before a power whose
    orthogonal polynomial is much larger between the values than on them.
    """
    count, n = len(np.unique(column)), len(column)
    # High powers of a long-tailed input would describe only its few largest values.
    most = min(FACTORS if count > 20 and abs(column).max() < 2.5 else 3, count - 1)
    points = np.append(column, np.linspace(column.min(), column.max(), 50))
    powers = np.vander(points, most + 1, increasing=True)
    sizes = abs(powers @ np.linalg.pinv(np.linalg.qr(powers[:n], "r")))
    bulges = sizes[n:].max(axis=0) > 1.5 * sizes[:n].max(axis=0)
    return int(bulges.argmax()) - 1 if bulges.any() else most


def _pairs(u: Floats, inputs: list[int], room: int) -> list[tuple[int, int]]:
    """All pairs, or if there is no room, those whose product is most nearly linear in u."""
    pairs = list(combinations(inputs, 2))
    if len(pairs) <= room:
        return pairs
    values, basis = products(u, np.array(pairs)), np.linalg.qr(np.c_[np.ones(len(u)), u])[0]
    rest = length((values - basis @ (basis.T @ values)).T)
    return [pairs[i] for i in np.argsort(rest, kind="stable")[: min(room, len(inputs))]]
