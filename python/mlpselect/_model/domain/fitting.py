"""Learns the domain from the training inputs. Its limits come from held-out rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._model.domain.distance import DECIMALS, Domain, length, limit_for, project
from mlpselect._model.domain.extent import Extent
from mlpselect._model.domain.landmarks import fit_landmarks
from mlpselect._model.domain.levels import find_holes, half_steps
from mlpselect._model.domain.leverage import fit_leverage
from mlpselect._model.domain.relations import fit_relations
from mlpselect._predictors.member import Member
from mlpselect._spec.candidates import Spec
from mlpselect._table.odd_spectra import without_odd_spectra
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.spectra import preprocessed, without_reference
from mlpselect._table.table import Table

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
