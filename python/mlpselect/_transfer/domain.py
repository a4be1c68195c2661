"""The applicability domain on a new instrument."""

from __future__ import annotations

import math

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._fitted.domain import (
    DECIMALS,
    FACTORS,
    FLAT,
    Domain,
    Extent,
    length,
    limit_for,
    project,
)
from mlpselect._transfer.grids import Grids

_MOST_COMPONENTS = 50


def new_domain(
    old: Domain,
    grids: Grids,
    calibration: Floats,
    new: Floats,
    original: Floats | None,
    folds: list[Bools],
) -> Domain:
    """The calibration's domain, widened by how the instruments differ, with held-out limits."""
    known = grids.as_new(calibration)
    paired = None if original is None else grids.as_new(original)
    differences = new - (known.mean(axis=0) if paired is None else paired)
    differences[:, grids.new_others] = 0
    beside = np.isin(grids.old_others, old.columns)
    columns = np.r_[grids.new.columns, grids.new_others[beside]]
    scale = np.hypot(known.std(axis=0), differences.std(axis=0))[columns]
    scale = np.where(scale > FLAT * np.median(scale), scale, scale.max() or 1)

    def components(used: Bools) -> tuple[Floats, Floats, Floats]:
        rows = known if paired is None else np.vstack([known, paired[used]])
        clouds = [each[:, columns] / scale for each in (rows, differences[used])]
        factor = np.vstack([(c - c.mean(axis=0)) / math.sqrt(len(c)) for c in clouds])
        variances, mixes = (each[..., ::-1] for each in np.linalg.eigh(factor @ factor.T))
        most = min(len(old.deviations) + used.sum() - 1, _MOST_COMPONENTS, len(columns) // 2)
        count = np.clip((variances > FLAT**2).sum(), 1, most)
        deviations = np.sqrt(np.maximum(variances[:count], FLAT**2))
        centre = np.sum([cloud.mean(axis=0) for cloud in clouds], axis=0)
        return centre, factor.T @ mixes[:, :count] / deviations, deviations

    u, (t, residual) = new[:, columns] / scale, np.zeros((2, len(new)))
    for own in folds:
        centre, basis, deviations = components(~own)
        scores, residual[own] = project(u[own] - centre, basis, deviations)
        t[own] = length(scores)
    centre, basis, deviations = components(np.ones(len(new), bool))
    known = known + differences.mean(axis=0)
    landmarks = known[:, columns] / scale - centre
    # A few transfer samples do not reach the calibration's edges, where the old limits hold.
    t_limit, neighbour_limit = (
        limit_for(t, least=math.hypot(old.limits[part], np.median(t))) for part in (0, 2)
    )
    moved = dict(zip(grids.old_others.tolist(), grids.new_others.tolist(), strict=True))
    fixed = np.isin(old.constant_columns, grids.old_others)
    return Domain(
        columns=columns,
        steps=(),
        centre=centre * scale,
        scale=scale,
        q_unit=1.0,
        basis=basis.round(DECIMALS),
        deviations=deviations,
        landmarks=project(landmarks, basis, deviations)[0],
        terms=np.empty((0, FACTORS), np.intp),
        relations=np.empty((0, 0)),
        constant_columns=np.array([moved[j] for j in old.constant_columns[fixed]], np.intp),
        constants=old.constants[fixed],
        tolerances=old.tolerances[fixed],
        limits=np.array([t_limit, limit_for(residual, least=FLAT), neighbour_limit, 1.0]),
        leverage=None,
        extent=old.extent and _extent(old.extent, grids, differences),
        holds_rows=old.holds_rows,
    )


def _extent(old: Extent, grids: Grids, differences: Floats) -> Extent:
    span, rows = (grids.as_new(each) + differences.mean(axis=0) for each in (old.span, old.rows))
    return Extent(span, np.clip(rows, *span))
