"""Encoded rows rebuilt from a domain's landmarks, for work that the training rows would serve."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._fitted.domain import Domain, Extent
from mlpselect._fitted.domain_fitting import fit_landmarks
from mlpselect._fitted.made_up import made_up_extent
from mlpselect._table.maps import apply_steps


def rows_at(scores: Floats, domain: Domain, typical: Floats) -> Floats:
    """The rows with these scores. What pretreatment removes, such as an offset, is `typical`'s."""
    values = (scores * domain.deviations) @ domain.basis.T * domain.scale + domain.centre
    if domain.steps:
        # The least change of `typical` that gives each pretreated row, to first order.
        own = typical[domain.columns]
        nudge = 1e-6 * (own.std() or 1)
        results = apply_steps(own + nudge * np.eye(len(own) + 1, len(own)), domain.steps)
        slopes = (results[:-1] - results[-1]) / nudge
        gram = slopes @ slopes.T
        gram += 1e-9 * np.abs(gram).sum(axis=0).max() * np.eye(len(gram))
        values = own + np.linalg.solve(gram, slopes @ (values - results[-1]).T).T
    rows = np.tile(typical, (len(values), 1))
    rows[:, domain.columns] = values
    return rows


def calibration_rows(domain: Domain, typical: Floats) -> Floats:
    """Rows that vary as the training rows did. Made-up landmarks alone would vary too little."""
    rows = rows_at(domain.landmarks, domain, typical)
    return rows if domain.holds_rows or not domain.extent else np.vstack([rows, domain.extent.rows])


def extent_of(domain: Domain, width: int) -> Extent | None:
    """The domain's extent. The first release kept none, but its landmarks were training rows."""
    if domain.extent or domain.steps:
        return domain.extent
    typical, rounding = np.zeros((2, width))
    typical[domain.constant_columns], rounding[domain.columns] = (
        domain.constants,
        1e-9 * domain.scale,
    )
    rows = rows_at(domain.landmarks, domain, typical)
    return Extent.of(np.where((abs(rows - rows.round()) <= rounding).all(0), rows.round(), rows))


def made_up_domain(old: Domain, categories: Indices) -> Domain:
    """The domain itself, or if it holds training rows, one with made-up points in their place."""
    if not old.holds_rows:
        return old
    scores = old.landmarks
    if extent := extent_of(old, len(categories)):
        own = old.standardised(extent.rows) @ old.basis / old.deviations
        if 2 * len(own) < len(scores):
            # A wide table kept few whole rows. They lend the landmarks what the scores leave out.
            typical, lenders = extent.rows.mean(axis=0), np.arange(len(scores)) % len(own)
            rest = extent.rows - rows_at(own, old, typical)
            rows = rows_at(scores, old, typical) + rest[lenders]
            is_whole = (extent.rows == extent.rows.round()).all(axis=0)
            extent = Extent(extent.span, np.where(is_whole, rows.round(), rows).clip(*extent.span))
        scores = np.vstack([scores, own])
    landmarks, limit, _ = fit_landmarks(scores, None, least=old.limits[2])
    limits = np.array([*old.limits[:2], limit, old.limits[3]])
    new = replace(old, landmarks=landmarks, limits=limits, holds_rows=False)
    return replace(new, extent=extent and made_up_extent(extent, categories, new.distance))
