"""Rows like a model's training rows, rebuilt from the landmarks of its domain."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._model.domain.distance import Domain
from mlpselect._table.spectra import apply_steps

_NUDGE = 1e-6  # of a spectrum's deviation
# Of the largest gain of the steps, squared: what they pass less of than this is not restored.
_LEAST_GAIN = 1e-9


def calibration_rows(domain: Domain, typical: Floats) -> Floats:
    """Encoded. Made-up landmarks are means, which vary too little, so the extent's rows join in."""
    rows = rows_at(domain.landmarks, domain, typical)
    return rows if domain.holds_rows or not domain.extent else np.vstack([rows, domain.extent.rows])


def rows_at(scores: Floats, domain: Domain, typical: Floats) -> Floats:
    """What the domain's pretreatment removed, such as an offset, is that of `typical`."""
    treated = (scores * domain.deviations) @ domain.basis.T * domain.scale + domain.centre
    rows = np.tile(typical, (len(treated), 1))
    rows[:, domain.columns] = (
        _untreated(domain, treated, typical[domain.columns]) if domain.steps else treated
    )
    return rows


def _untreated(domain: Domain, treated: Floats, typical: Floats) -> Floats:
    """The least change of `typical` that gives each row, to first order."""
    nudge = _NUDGE * (typical.std() or 1)
    moved = typical + nudge * np.eye(len(typical) + 1, len(typical))
    results = apply_steps(moved, domain.steps)
    slopes = (results[:-1] - results[-1]) / nudge
    gram = slopes @ slopes.T
    gram += _LEAST_GAIN * np.abs(gram).sum(axis=0).max() * np.eye(len(gram))
    return np.asarray(typical + np.linalg.solve(gram, slopes @ (treated - results[-1]).T).T)
