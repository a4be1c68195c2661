"""From encoded input columns to the standardised values that a model reads."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._spec.candidates import UNSKEW, Spec
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.spectra import (
    MAX_CHANNELS,
    apply_steps,
    pls_directions,
    preprocessed,
    principal_directions,
    read_steps,
    reference_for,
    slopes_before,
)
from mlpselect._table.table import Table
from mlpselect._table.transforms import Transform, fit_unskewing

KnownDirections = dict[tuple[object, ...], Floats]
_DIRECTIONS_KEPT = 50


@dataclass(frozen=True, eq=False)
class InputMap:
    """z = (steps(warp(x[:, columns])) - centre) @ directions / scale."""

    columns: Indices
    steps: tuple[str, ...]
    centre: Floats
    directions: Floats | None  # None: the columns themselves
    scale: Floats
    warp: Transform | None = None
    reference: Floats | None = None  # the spectrum that MSC corrects to

    @property
    def width(self) -> int:
        return len(self.scale)

    def warped(self, x: Floats) -> Floats:
        return self.warp.forward(x[:, self.columns]) if self.warp else x[:, self.columns]

    def centred(self, x: Floats) -> Floats:
        return apply_steps(self.warped(x), self.steps, self.reference) - self.centre

    def __call__(self, x: Floats) -> Floats:
        centred = self.centred(x)
        return (centred if self.directions is None else centred @ self.directions) / self.scale

    def as_affine(self, encoded_columns: int) -> tuple[Floats, Floats] | None:
        """(matrix, offset) with z = x @ matrix + offset, if there are such."""
        steps = read_steps(self.steps, len(self.columns), self.reference)
        if self.warp or not all(step.is_linear for step in steps):
            return None
        part = np.eye(self.width) if self.directions is None else self.directions
        part = part / self.scale
        offset = -self.centre @ part
        part = slopes_before(steps, self.centre[None], part.T[None])[0].T
        matrix = np.zeros((encoded_columns, self.width))
        matrix[self.columns] = part
        return matrix, offset


def encoded_columns(table: Table, spec: Spec) -> Indices:
    """The columns of `table.x` that the candidate reads."""
    starts = np.searchsorted(table.inputs.owners, np.arange(len(table.inputs.names) + 1)).tolist()
    chosen = table.input_columns(spec)
    return np.array([k for j in chosen for k in range(starts[j], starts[j + 1])], dtype=np.intp)


def fit_input_map(
    table: Table, spec: Spec, rows: Indices, targets: Floats, known: KnownDirections
) -> InputMap:
    """From the given rows alone. `targets` are their standardised outputs, which PLS needs.

    `known` keeps these rows' principal directions from one call to the next.
    """
    owners, columns = table.inputs.owners, encoded_columns(table, spec)
    steps = spec._spectral_steps
    is_kept, is_beside = np.ones(len(columns), bool), np.zeros(len(columns), bool)
    if table.spectrum:
        columns, steps, is_kept, is_beside = table.spectrum.layout(columns, steps)
    elif steps and len(columns) > MAX_CHANNELS:
        raise InputError(
            f"preprocess takes at most {MAX_CHANNELS:,} channels, not {len(columns):,}. "
            "Average neighbouring channels first."
        )
    elif steps and any(table.inputs.levels[j] for j in owners[columns]):
        raise InputError("preprocess works along spectra, so its inputs cannot be categorical.")
    x = table.x[np.ix_(rows, columns)]
    warp = fit_unskewing(x) if UNSKEW in (spec.preprocess or ()) else None
    x = warp.forward(x) if warp else x
    reference = reference_for(x, steps)
    x, centre, scale = preprocessed(x, steps, reference)
    varies = (scale > 0) & is_kept
    if steps and not varies.any() and len(rows) == len(table):
        raise InputError(
            f"after preprocess={'+'.join(spec._spectral_steps)!r} every row has the same inputs, "
            "so there is nothing to predict from. Leave preprocess out."
        )
    if not steps and not (isinstance(spec.components, int) and varies.any()):
        warp = warp and Transform(warp.kind, warp.power[varies], warp.unit[varies])
        return InputMap(columns[varies], steps, centre[varies], None, scale[varies], warp)

    if table.spectrum and varies.all() and not isinstance(spec.components, int):
        return InputMap(columns, steps, centre, None, scale, warp, reference)

    # Inputs beside a spectrum have units of their own, so they stay out of its components.
    centred, whole = (x - centre) * (varies & ~is_beside), np.flatnonzero(varies & is_beside)
    unit = np.where(varies, scale, 1) if spec._is_scaled else scale.max()
    if not isinstance(spec.components, int) or not centred.any():
        whole = whole[:0]
        directions = np.eye(len(columns))[:, varies]
    elif spec.reduction == "pls":
        directions = pls_directions(centred / unit, targets, spec.components)
    else:
        count = max(spec.components, _DIRECTIONS_KEPT)
        if (key := (spec.inputs, spec.preprocess, count)) not in known:
            known[key] = principal_directions(centred / unit, count)
        directions = known[key][:, : spec.components].copy()
    if spec._is_scaled:
        directions = directions / np.reshape(unit, (-1, 1))
    if len(whole):
        directions = np.column_stack([directions, np.arange(len(columns))[:, None] == whole])
    scale = centre_and_scale((x - centre) * varies @ directions)[1]
    return InputMap(columns, steps, centre, directions, scale, warp, reference)
