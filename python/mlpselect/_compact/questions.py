"""Made-up rows to ask the model about: like its training rows, and inside their domain."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._model.domain.extent import Extent
from mlpselect._model.domain.made_up import MadeUp
from mlpselect._model.trained import Trained
from mlpselect._model.transfer.predictor import Transferred
from mlpselect._predictors.band_process import BandMember
from mlpselect._predictors.gaussian_process import ProcessMember

# Of made-up row, which take turns: like the known ones, all over the domain, and between levels.
KINDS = 3
_MARGIN = 0.05  # of the range
_PARTS = 5  # of the known rows, if one part is held out
_ROWS_PER_INPUT = 5  # with fewer, new rows lie in directions that no made-up row takes
_FEWEST_GIVEN_ROWS = 40  # or a quarter of the training rows


def questions_for(
    trained: Trained, given: Floats | None, counts: tuple[int, int], rng: np.random.Generator
) -> Floats:
    """Encoded: so many to judge by, and then so many to teach. Where there are few, they repeat."""
    domain = trained.domain.get()
    if given is not None and len(given) < min(_FEWEST_GIVEN_ROWS, trained.n_rows / 4):
        raise InputError(f"X has too few rows to imitate the model on: {len(given)}.")
    if not (extent := domain.extent if given is None else Extent.of(given)):
        raise InputError(
            "this model was saved by the first release, which kept too little of its training "
            "inputs to imitate it on. Give them: compact(X) (--compact --rows)."
        )
    rows = (extent := extent if given is not None else _held(trained, extent)).rows
    # New rows also fall a little beyond the range, though not across zero.
    beyond = extent.span + _MARGIN * np.ptp(extent.span, axis=0) * [[-1], [1]]
    beyond = np.where(beyond * extent.span > 0, beyond, extent.span)
    span = np.where((rows == rows.round()).all(axis=0), extent.span, beyond)
    # Where rows are few for their width, only others can show what a new one will do.
    is_sparse = 2 * _PARTS <= len(rows) < _ROWS_PER_INPUT * rows.shape[1]
    sources = np.split(rng.permutation(rows), [len(rows) // _PARTS]) if is_sparse else [rows, rows]
    drawn = []
    for own, count in zip(sources, (each // KINDS for each in counts), strict=True):
        maker = MadeUp(own, trained.inputs.categories, span, rng)
        kinds = [
            maker.rows(count, domain.distance, wide=kind > 0, between_levels=kind > 1)
            for kind in range(KINDS)
        ]
        each = [rows[np.resize(rng.permutation(len(rows)), count)] for rows in kinds]
        drawn.append(np.stack(each, axis=1).reshape(KINDS * count, -1))
    return np.vstack(drawn)


def _held(trained: Trained, extent: Extent) -> Extent:
    """Of a process's real rows, if it reads all columns plainly. They reach further."""
    varies = np.flatnonzero(np.ptp(extent.span, axis=0))
    for member in () if isinstance(trained.predictor, Transferred) else trained.predictor.members:
        inputs = member.inputs
        is_plain = inputs.directions is None and not inputs.steps
        if (
            is_plain
            and isinstance(member, ProcessMember | BandMember)
            and np.isin(varies, inputs.columns).all()
        ):
            z = member.centres if isinstance(member, ProcessMember) else member.rows
            values, rows = z * inputs.scale + inputs.centre, np.tile(extent.span[0], (len(z), 1))
            rows[:, inputs.columns] = inputs.warp.inverse(values) if inputs.warp else values
            # They come back with rounding errors, which must not cross zero or break a count.
            rows = np.where(extent.span[0] == 0, rows.clip(0), rows)
            is_whole = (extent.rows == extent.rows.round()).all(axis=0)
            return Extent.of(np.where(is_whole, rows.round(), rows))
    return extent
