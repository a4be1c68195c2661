"""Between outputs in the data's units and the standardised values that a network gives."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.table import Table
from mlpselect._table.transforms import Transform, fit_transform, fit_transforms


@dataclass(frozen=True, eq=False)
class OutputMap:
    """transform(y) = z @ matrix + offset, where z has a column for each free output."""

    transform: Transform
    free: Indices
    matrix: Floats  # free outputs by all outputs
    offset: Floats
    limits: Floats | None = None  # as in the table

    @property
    def scale(self) -> Floats:
        return np.diagonal(self.matrix[:, self.free])

    def __call__(self, y: Floats) -> Floats:
        return (self.transform.forward(y) - self.offset)[:, self.free] / self.scale

    def to_transformed(self, z: Floats) -> Floats:
        # NumPy's matrix product is slow over a single column.
        spread = z * self.matrix[0] if len(self.matrix) == 1 else z @ self.matrix
        return np.asarray(spread + self.offset)

    def to_data(self, z: Floats) -> Floats:
        return self.within_limits(self.transform.inverse(self.to_transformed(z)))

    def within_limits(self, y: Floats) -> Floats:
        return y if self.limits is None else np.clip(y, *self.limits)

    def is_on_a_limit(self, y: Floats) -> Bools:
        return (
            np.zeros(y.shape, bool)
            if self.limits is None
            else (y == self.limits[0]) | (y == self.limits[1])
        )

    def deviations(self, covariances: Floats) -> Floats:
        """Of every transformed output, from each row's covariance of z."""
        size = np.abs(self.matrix).max(axis=0)
        unit = self.matrix / size
        return np.asarray(size * np.sqrt(np.einsum("io,kij,jo->ko", unit, covariances, unit)))

    def log_slope(self, y: Floats) -> Floats:
        """What a density of z gains, in logs, by becoming a density of the free outputs."""
        slopes = self.transform.log_slope(y)[:, self.free]
        if (gaps := np.isnan(y[:, self.free])).any():
            return np.asarray(np.where(gaps, 0, slopes - np.log(self.scale)).sum(axis=1))
        return np.asarray(slopes.sum(axis=1) - np.log(self.scale).sum())


def fit_output_map(table: Table, kind: str | tuple[str, ...] | None, rows: Indices) -> OutputMap:
    """From the given rows alone."""
    free, names = table.free_outputs, table.outputs.names
    if kind not in (None, "none") and len(free) < len(names):
        raise InputError(
            f"transform={kind!r} would break the linear relation among the outputs. "
            f"Fit only {', '.join(repr(names[j]) for j in free)}."
        )
    if isinstance(kind, tuple) and len(kind) != len(names):
        raise InputError(f"transform lists {len(kind)} kinds, but there are {len(names)} outputs.")
    if (has_no_log := (np.array(kind) == "log") & (table.y <= 0)).any():
        row, column = np.argwhere(has_no_log)[0]
        raise InputError(
            f"transform='log' needs positive outputs, but column {names[column]!r} is "
            f"{table.y[row, column]:g} in row {table.row_label(row)}. Use 'yeo-johnson'."
        )
    y = table.y[rows]
    transform = (
        fit_transforms(kind, y) if isinstance(kind, tuple) else fit_transform(kind or "none", y)
    )
    values = transform.forward(table.y[rows])
    offset, scale = centre_and_scale(values)
    if not scale.all():  # constant within this fold
        scale = np.where(scale > 0, scale, centre_and_scale(transform.forward(table.y))[1])
    matrix = np.eye(len(names))[free]
    if len(free) < len(names):
        standardised = (values - offset) / scale
        matrix[:] = np.linalg.lstsq(standardised[:, free], standardised, rcond=None)[0]
        matrix[:, free] = np.eye(len(free))
    return OutputMap(transform, free, matrix * scale, offset, table.limits)
