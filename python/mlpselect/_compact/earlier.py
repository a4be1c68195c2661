"""Takes the training rows out of a domain that an earlier release fitted."""

from __future__ import annotations

import contextlib
from dataclasses import replace

import numpy as np

from mlpselect._decide.inputs import Inputs
from mlpselect._errors import InputError
from mlpselect._model.domain.distance import Domain
from mlpselect._model.domain.extent import Extent
from mlpselect._model.domain.landmarks import fit_landmarks
from mlpselect._model.trained import Trained
from mlpselect._model.transfer.calibration_rows import rows_at


def made_up_domain(trained: Trained) -> Domain:
    """The model's own, unless that holds rows. Then it is much as today's code would fit it."""
    old = trained.domain.get()
    if not old.holds_rows:
        return old
    scores, extent = old.landmarks, None
    # The first release kept nothing of a spectrum before its pretreatment.
    with contextlib.suppress(InputError):
        known = Inputs.of_model(trained)
        extent = old.extent or Extent.of(known.encode(known.rows))
    if extent:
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
    return replace(new, extent=extent and extent.made_up(trained.inputs.categories, new.distance))
