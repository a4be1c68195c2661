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
    Domain,
    distances_between,
    fit_leverage,
    length,
    limit_for,
    products,
    project,
)
from mlpselect._fitted.made_up import Extent
from mlpselect._predictors.member import Member
from mlpselect._spec.candidates import Spec
from mlpselect._table.doubts import without_odd_spectra
from mlpselect._table.maps import preprocessed, without_reference
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.table import Table

_FOLDS = 10
_MOST_CELLS = 900  # they pool into at most 300 landmarks, which bounds the files and the exports
# Rows this close, in deviations per component, may be replicates. They share a cell.
_TWINS = 0.25
_MOST_TWINS = 10
_POOLED = 3  # whoever knows one of two samples could work out the other from their mean


def fit_landmarks(
    scores: Floats, groups: Indices | None, least: float
) -> tuple[Floats, float, list[Bools]]:
    """The landmarks, the limit of the distance to them, and the folds that set it."""
    cells = distances_between(scores, scores[chosen := _spread_rows(scores)]).argmin(axis=1)
    # A crowd in one cell is a cluster that new rows will fall in too. Each of its rows counts as a
    # sample, and elsewhere each cell does.
    _, firsts, copies = np.unique(scores.round(6), axis=0, return_index=True, return_inverse=True)
    is_crowd = np.bincount(cells[firsts], minlength=len(chosen)) > _MOST_TWINS
    samples = np.where(is_crowd[cells], len(chosen) + firsts[copies.ravel()], cells)
    if groups is not None and groups.max() + 1 >= _FOLDS:
        samples = groups

    def landmarks(is_used: Bools) -> Floats:
        members = [np.flatnonzero(is_used & (cells == cell)) for cell in np.unique(cells[is_used])]
        return _pooled(
            np.array([scores[own].mean(axis=0) for own in members]),
            [set(samples[own if is_crowd[cells[own[0]]] else own[:1]]) for own in members],
        )

    folds = [samples % _FOLDS == fold for fold in np.unique(samples % _FOLDS)]
    folds, everything = folds if len(folds) > 1 else [], landmarks(np.ones(len(scores), bool))
    held_out = distances_between(scores, everything).min(axis=1)
    for own in folds:
        held_out[own] = distances_between(scores[own], landmarks(~own)).min(axis=1)
    return everything, limit_for(held_out, least), folds


def _spread_rows(scores: Floats) -> Indices:
    """From the centre, takes the row farthest from those taken until only their twins are left."""
    chosen = [int(length(scores).argmin())]
    gaps = np.full(len(scores), np.inf)
    while len(chosen) < _MOST_CELLS:
        gaps = np.minimum(gaps, length(scores - scores[chosen[-1]]))
        if gaps.max() <= _TWINS * math.sqrt(scores.shape[1]):
            break
        # Rounded, so that the ties of a regular design do not hang on the last bit.
        chosen.append(int(gaps.round(6).argmax()))
    return np.array(chosen, dtype=np.intp)


def _pooled(means: Floats, samples: list[set[int]]) -> Floats:
    """From the outside in, a cell of too few samples joins the nearest by Ward's criterion."""
    counts = np.ones(len(means))
    for i in np.argsort(-length(means).round(6), kind="stable"):
        if len(samples[i]) >= _POOLED or np.count_nonzero(counts) == 1:
            continue
        own, counts[i] = counts[i], 0
        costs = ((means - means[i]) ** 2).sum(axis=1) * counts / (counts + own)
        j = np.where(counts, costs, np.inf).round(6).argmin()
        counts[j] += own
        means[j] += (means[i] - means[j]) * own / counts[j]
        samples[j] |= samples[i]
    # The mean of a crowd, or of evenly spaced runs, is itself a row. So the means are rounded to
    # the width of a cell, on a lattice that misses the centre.
    width = 2 * _TWINS
    return np.unique((np.floor((means[counts > 0] / width).round(6)) + 0.5) * width, axis=0)


# Settings are apart by at least this share of the range, and their scatter fills at most so much.
_LEAST_STEP, _MOST_SCATTER = 0.04, 0.3
_ROWS_PER_LEVEL = 2
# A hole is at least this much of the range, and chance would seldom leave it among so many values
# beside it. A gap that wide is found in only a few places of a column.
_LEAST_HOLE, _BY_CHANCE = 0.1, 3e-4
# The values on its sides stretch over this much of its width. A setting's scatter is less.
_LEAST_STRETCH = 1 / 3
_CELLS = 10  # to a hole's width, in it and on each side
_MARKED = 0.85  # of a hole's width: a model still holds just past the last rows


def levels_of(column: Floats) -> Floats:
    """The settings that the values scatter around; if there are none, the distinct values."""
    values = np.unique(column)
    steps = np.diff(values)
    breaks = np.flatnonzero(steps > _LEAST_STEP * np.ptp(values))
    is_tight = steps[breaks].sum() >= (1 - _MOST_SCATTER) * np.ptp(values)
    if not is_tight or _ROWS_PER_LEVEL * (len(breaks) + 1) > len(column):
        return values
    return np.array([each.mean() for each in np.split(values, breaks + 1)])


def half_steps(u: Floats) -> Floats:
    """For each column that is a factor of three settings or more, half its usual step; else 0."""
    halves = np.zeros(u.shape[1])
    for j, column in enumerate(u.T):
        levels = levels_of(column)
        if 2 < len(levels) <= min(1 / _LEAST_STEP, len(column) / _ROWS_PER_LEVEL):
            halves[j] = np.median(np.diff(levels)) / 2
    return halves


def find_holes(u: Floats) -> Floats | None:
    """A row for each: the column, the hole's middle, and half the width that is marked."""
    holes = []
    for j, column in enumerate(u.T):
        values = np.unique(column)
        for i in np.flatnonzero(np.diff(values) > _LEAST_HOLE * np.ptp(values)):
            width = values[i + 1] - values[i]
            if _is_hole(width, values[i] - values[i::-1], values[i + 1 :] - values[i + 1]):
                holes.append((j, values[i] + width / 2, _MARKED * width / 2))
    return np.array(holes) if holes else None


def _is_hole(width: float, *sides: Floats) -> bool:
    """Each side holds its values' rising distances from the gap, starting with 0."""
    runs = [np.split(side, np.flatnonzero(np.diff(side) > width / 2) + 1)[0] for side in sides]
    if np.sqrt(runs[0][-1] * runs[1][-1]) < _LEAST_STRETCH * width:
        return False
    # Cells are counted, and not values, since replicates say no more than one value does.
    cells = [np.ceil(side / width * _CELLS - 0.5) for side in sides]
    room = sum(int(min(each[-1], _CELLS)) for each in cells)
    taken = sum(len(np.unique(each[each <= _CELLS])) - 1 for each in cells)
    return math.comb(room, taken) / math.comb(room + _CELLS - 1, taken) < _BY_CHANCE


_MOST_TERMS = 250
_ROWS_PER_TERM = 3
_FEW_LEVELS = 20
_SCREENING_ROWS = 800
_REPLICATE = 0.03  # in deviations for each input
_POINTS_BETWEEN, _LARGER_BETWEEN = 50, 1.5  # as the margin that a limit leaves on few rows
# In deviations: the reach of an input without a long tail, the greatest spread of a relation, and
# the room that an exact one leaves for new values that were rounded.
_COMPACT = 2.5
_TIGHT = 0.15
_SLACK = 0.01
_LEAST_LIMIT = 3.0


def fit_relations(u: Floats, folds: list[Bools]) -> tuple[Indices, Floats, float]:
    """The terms, their mixes, and the limit of the mixes' joint length.

    Exact quadratic relations, all quadratic ones, and all relations are each scaled to a limit of
    their own, since the looser ones stray much further on held-out rows.
    """
    terms = _terms(u)
    values, quadratic = products(u, terms), int((terms[:, 2] == 0).sum())
    tiers = {(quadratic, _SLACK), (quadratic, _TIGHT), (len(terms), _TIGHT)} if quadratic else set()
    blocks, ratios = [], []
    for count, spread in sorted(tiers):
        held_out, used = np.zeros(len(u)), values[:, :count]
        for own in folds:
            held_out[own] = length(used[own] @ _relations(used[~own], spread))
        limit = limit_for(held_out, least=_LEAST_LIMIT)
        blocks.append(np.pad(_relations(used, spread) / limit, [(0, len(terms) - count), (0, 0)]))
        ratios.append(held_out / limit)
    if not any(block.size for block in blocks):
        return terms[:0], np.empty((0, 0)), 1.0
    return terms, np.hstack(blocks), limit_for(length(np.transpose(ratios)), least=1)


def _terms(u: Floats) -> Indices:
    """1, the inputs, their squares and products, and higher powers, as far as the rows allow."""
    degrees = {j + 1: _highest_power(column) for j, column in enumerate(u.T)}
    curved = [j for j in degrees if degrees[j] >= 2]
    most = min(_MOST_TERMS, _count_samples(u) // _ROWS_PER_TERM)
    terms: list[tuple[int, ...]] = [(), *((j,) for j in degrees), *((j, j) for j in curved)]
    if not curved or len(terms) > most:
        return np.empty((0, FACTORS), dtype=np.intp)
    blocks: list[Sequence[tuple[int, ...]]] = [
        _pairs(u, curved, most - len(terms)),
        *([(j,) * k for j in curved if degrees[j] >= k] for k in range(3, FACTORS + 1)),
    ]
    for block in blocks:
        if len(terms) + len(block) <= most:
            terms += block
    return np.array([term + (0,) * (FACTORS - len(term)) for term in terms], dtype=np.intp)


def _count_samples(u: Floats) -> int:
    """Replicates count once: any few samples lie on some polynomial, however often measured."""
    rows = u[:: len(u) // (2 * _MOST_TERMS * _ROWS_PER_TERM) + 1]
    is_close = distances_between(rows, rows) <= _REPLICATE * np.sqrt(u.shape[1])
    return int((~np.tril(is_close, -1).any(axis=1)).sum())


def _highest_power(column: Floats) -> int:
    """On k settings the k-th power is a mix of the lower ones, and with scatter it nearly is.

    That relates the input to no other, and would mark every value between the settings. So the
    powers stop before one whose own part is much larger between the values than on them.
    """
    count = len(np.unique(column))
    # High powers of a long-tailed input would describe only its few largest values.
    most = min(FACTORS if count > _FEW_LEVELS and abs(column).max() < _COMPACT else 3, count - 1)
    points = np.append(column, np.linspace(column.min(), column.max(), _POINTS_BETWEEN))
    powers, n = np.vander(points, most + 1, increasing=True), len(column)
    for k in range(2, most + 1):
        mix = np.linalg.lstsq(powers[:n, :k], powers[:n, k], rcond=None)[0]
        own = np.abs(powers[:, k] - powers[:, :k] @ mix)
        if own[n:].max() > _LARGER_BETWEEN * own[:n].max():
            return k - 1
    return most


def _pairs(u: Floats, inputs: list[int], room: int) -> list[tuple[int, int]]:
    """All, or if there is no room, those whose product is most nearly linear in the inputs."""
    pairs = list(combinations(inputs, 2))
    if len(pairs) <= room:
        return pairs
    rows = np.column_stack([np.ones(len(u)), u])[:: len(u) // _SCREENING_ROWS + 1]
    values, basis = rows[:, np.transpose(pairs)].prod(axis=1), np.linalg.qr(rows)[0]
    rest = length((values - basis @ (basis.T @ values)).T)
    return [pairs[i] for i in np.argsort(rest, kind="stable")[: min(room, len(inputs))]]


def _relations(values: Floats, spread: float) -> Floats:
    """Mixes of the terms that stay near zero, each scaled to a deviation of at most 1."""
    centred = values[:, 1:] - (centre := values[:, 1:].mean(axis=0))
    variances, mixes = np.linalg.eigh(centred.T @ centred / len(values))
    tight = variances < spread**2
    mixes = mixes[:, tight] / np.sqrt(np.abs(variances[tight]) + _SLACK**2)
    return np.vstack([-centre @ mixes, mixes])


# These bound the time taken, the model file and the exported code.
_MOST_ROWS = 3_000
_MOST_COMPONENTS = 40

_ROWS_PER_COMPONENT = 3
# In deviations: the least spread of a component, and the room that an exact linear relation
# leaves for new values that were rounded.
_FLAT = 1e-4
_LEAST_RESIDUAL = 1e-3
# Of a constant's size: wider than the rounding of single precision.
_CONSTANT_TOLERANCE = 1e-6
_ZERO_TOLERANCE = 1e-12
_CELL_MARGIN = 1.2  # for the scatter of the settings, and landmarks that stand for their twins


def fit_domain(table: Table, specs: Sequence[Spec], member: Member) -> Domain:
    """`member` is the leading one.

    Spectra are seen as the models see them, unless those differ in their inputs or steps.
    """
    leader, owners = specs[0], table.inputs.owners
    used = dict.fromkeys(j for spec in specs for j in table.input_columns(spec))
    columns = np.concatenate([np.flatnonzero(owners == j) for j in used])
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

    basis, deviations = _components(u, components)
    basis = basis.round(DECIMALS)
    scores = u @ basis / deviations
    plain = u[:, :0] if components or steps else u
    # The middle of a design's cell is as far from its runs as the design means any row to be.
    halves = half_steps(plain)[:, None] * basis[: plain.shape[1]] / deviations
    in_a_cell = _CELL_MARGIN * float(np.linalg.norm(halves))
    groups = None if table.groups is None else table.groups[rows]
    landmarks, neighbour_limit, folds = fit_landmarks(scores, groups, least=max(1, in_a_cell))
    t, residual = _held_out_lengths(u, scores, folds)
    terms, relations, relation_limit = fit_relations(plain, folds)
    limits = [
        limit_for(t, least=1),
        limit_for(residual, least=_LEAST_RESIDUAL * (_FLAT if components else 1)),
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
        tolerances=np.where(constants, _CONSTANT_TOLERANCE * np.abs(constants), _ZERO_TOLERANCE),
        limits=np.array(limits),
        holes=find_holes(plain),
        leverage=None,
        holds_rows=False,
    )
    return replace(
        domain,
        extent=Extent.of(np.where(is_used, table.x, 0)).made_up(
            table.inputs.categories, domain.distance
        ),
        leverage=fit_leverage(member, member.inputs(table.x[rows])),
    )


def _sample(x: Floats) -> Indices:
    """Each column's extremes stay in, so that a column is constant only if it was."""
    if len(x) <= _MOST_ROWS:
        return np.arange(len(x))
    drawn = np.random.default_rng(0).choice(len(x), _MOST_ROWS, replace=False)
    return np.unique(np.concatenate([drawn, x.argmin(axis=0), x.argmax(axis=0)]))


def _components(u: Floats, count: int | None) -> tuple[Floats, Floats]:
    """Principal directions of centred rows, and the deviations (divisor n - 1) along them."""
    _, sizes, directions = np.linalg.svd(u, full_matrices=False)
    deviations = sizes / math.sqrt(max(len(u) - 1, 1))
    if count is None:
        most = min(_MOST_COMPONENTS, len(u) // _ROWS_PER_COMPONENT)
        count = min(most, int((deviations > _FLAT).sum()))
    count = max(count, 1)
    return np.ascontiguousarray(directions[:count].T), np.maximum(deviations[:count], _FLAT**3)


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
