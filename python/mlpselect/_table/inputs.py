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
    filter_matrix,
    pls_directions,
    preprocessed,
    principal_directions,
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

    @property
    def width(self) -> int:
        return len(self.scale)

    def warped(self, x: Floats) -> Floats:
        return self.warp.forward(x[:, self.columns]) if self.warp else x[:, self.columns]

    def centred(self, x: Floats) -> Floats:
        return apply_steps(self.warped(x), self.steps) - self.centre

    def __call__(self, x: Floats) -> Floats:
        centred = self.centred(x)
        return (centred if self.directions is None else centred @ self.directions) / self.scale

    def as_affine(self, encoded_columns: int) -> tuple[Floats, Floats] | None:
        """(matrix, offset) with z = x @ matrix + offset, if there are such."""
        if "snv" in self.steps or self.warp:
            return None
        part = np.eye(self.width) if self.directions is None else self.directions
        part = part / self.scale
        offset = -self.centre @ part
        for step in reversed(self.steps):
            part = filter_matrix(step, len(self.columns)) @ part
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
    if steps and len(columns) > MAX_CHANNELS:
        raise InputError(
            f"preprocess takes at most {MAX_CHANNELS:,} channels, not {len(columns):,}. "
            "Average neighbouring channels first."
        )
    if steps and any(table.inputs.levels[j] for j in owners[columns]):
        raise InputError("preprocess works along spectra, so its inputs cannot be categorical.")
    x = table.x[np.ix_(rows, columns)]
    warp = fit_unskewing(x) if UNSKEW in (spec.preprocess or ()) else None
    x, centre, scale = preprocessed(warp.forward(x) if warp else x, steps)
    varies = scale > 0
    if steps and not varies.any() and len(rows) == len(table):
        raise InputError(
            f"after preprocess={'+'.join(steps)!r} every row has the same inputs, so there is "
            "nothing to predict from. Leave preprocess out."
        )
    if not steps and not (isinstance(spec.components, int) and varies.any()):
        warp = warp and Transform(warp.kind, warp.power[varies], warp.unit[varies])
        return InputMap(columns[varies], steps, centre[varies], None, scale[varies], warp)

    centred = (x - centre) * varies
    if not isinstance(spec.components, int) or not varies.any():
        directions = np.eye(len(columns))[:, varies]
    elif spec.reduction == "pls":
        directions = pls_directions(centred / scale.max(), targets, spec.components)
    else:
        count = max(spec.components, _DIRECTIONS_KEPT)
        if (key := (spec.inputs, spec.preprocess, count)) not in known:
            known[key] = principal_directions(centred / scale.max(), count)
        directions = known[key][:, : spec.components].copy()
    return InputMap(
        columns, steps, centre, directions, centre_and_scale(centred @ directions)[1], warp
    )
