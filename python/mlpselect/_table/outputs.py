"""Between outputs in the data's units and the standardised values that a network gives."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.table import Table
from mlpselect._table.transforms import Transform, fit_transform, fit_transforms

_STEP = 1e-6  # in deviations: a central difference is then good to about 1e-10


@dataclass(frozen=True, eq=False)
class MeanMap:
    """The mean is the transform undone at gain * t + shift, and then clipped to the limits.

    Each array has an entry for each output. The clip is soft for one that takes only two values.
    """

    shift: Floats
    gain: Floats
    softness: Floats  # in the data's units

    @classmethod
    def plain(cls, count: int) -> MeanMap:
        return cls(np.zeros(count), np.ones(count), np.zeros(count))

    @property
    def rows(self) -> tuple[Floats, Floats, Floats]:
        return self.shift, self.gain, self.softness

    @cached_property
    def is_plain(self) -> bool:
        return not (self.shift.any() or self.softness.any())


def soft_clip(y: Floats, low: Any, high: Any, softness: Any) -> Floats:
    """The mean of y plus logistic noise of that scale, once it is clipped."""
    below, above = (np.logaddexp(0, (y - end) / softness) for end in (low, high))
    return np.asarray(np.clip(low + softness * (below - above), low, high))


@dataclass(frozen=True, eq=False)
class OutputMap:
    """transform(y) = z @ matrix + offset, where z has a column for each free output."""

    transform: Transform
    free: Indices
    matrix: Floats  # free outputs by all outputs
    offset: Floats
    limits: Floats | None = None  # as in the table
    totals: Floats | None = None  # likewise
    mean: MeanMap | None = None  # None in a fold, and in a stored model that predicts its centre

    @property
    def scale(self) -> Floats:
        return np.diagonal(self.matrix[:, self.free])

    def __call__(self, y: Floats) -> Floats:
        return (self.transform.forward(y) - self.offset)[:, self.free] / self.scale

    def to_transformed(self, z: Floats) -> Floats:
        # NumPy's matrix product is slow over a single column.
        spread = z * self.matrix[0] if len(self.matrix) == 1 else z @ self.matrix
        return np.asarray(spread + self.offset)

    def unlimited(self, z: Floats) -> Floats:
        """In the data's units."""
        return self.transform.inverse(self.to_transformed(z))

    def to_data(self, z: Floats) -> Floats:
        """Values that rows could have: within the limits, and with their totals."""
        return self.keeping_totals(y := self.unlimited(z), self.within_limits(y))

    def to_mean(self, z: Floats) -> Floats:
        """The prediction for these standardised centres."""
        return self.keeping_totals(*self.mean_and_clipped(self.to_transformed(z)))

    def mean_of(self, centres: Floats) -> Floats:
        """The prediction for centres in the data's units."""
        with np.errstate(all="ignore"):
            return self.keeping_totals(*self.mean_and_clipped(self.transform.forward(centres)))

    def mean_and_clipped(self, t: Floats) -> tuple[Floats, Floats]:
        """For transformed centres: each output's mean, before and after the limits."""
        if self.mean is None or self.mean.is_plain:
            return (y := self.transform.inverse(t)), self.within_limits(y)
        y = self.transform.inverse(self.mean.gain * t + self.mean.shift)
        clipped = self.within_limits(y)
        if self.limits is not None and (soft := self.mean.softness > 0).any():
            ends, softness = self.limits[:, soft], self.mean.softness[soft]
            clipped[..., soft] = soft_clip(y[..., soft], ends[0], ends[1], softness)
        return y, clipped

    def within_limits(self, y: Floats) -> Floats:
        return y if self.limits is None else np.clip(y, *self.limits)

    def keeping_totals(self, y: Floats, clipped: Floats) -> Floats:
        """`clipped`, with the totals of y. Each term gives in proportion to its room."""
        if self.totals is None or self.limits is None:
            return clipped
        for signs in self.totals:
            excess = ((clipped - y) @ signs)[..., None]
            ends = np.where(excess * signs > 0, *self.limits)
            # A term with no limit on that side has as much room as all the terms' values.
            size = (np.abs(clipped) @ np.abs(signs))[..., None] + np.abs(excess)
            room = np.minimum(np.abs(clipped - ends), size) * np.abs(signs)
            whole = np.maximum(room.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
            clipped = self.within_limits(clipped - excess * signs * (room / whole))
        return clipped

    def mean_slopes(self, z: Floats) -> Floats:
        """The derivatives of `to_mean`: rows x outputs x free outputs."""
        y, clipped = self.mean_and_clipped(self.to_transformed(z))
        gain = 1 if self.mean is None else self.mean.gain
        stretch = gain * np.exp(-self.transform.log_slope(y)) * (clipped == y)
        slopes = stretch[:, :, None] * self.matrix.T
        is_bent = self.totals is not None or (self.mean and self.mean.softness.any())
        if is_bent and (rows := (clipped != y).any(axis=1)).any():
            for k, step in enumerate(_STEP * np.eye(len(self.free))):
                change = self.to_mean(z[rows] + step) - self.to_mean(z[rows] - step)
                slopes[rows, :, k] = change / (2 * _STEP)
        return np.asarray(slopes)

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
    return OutputMap(transform, free, matrix * scale, offset, table.limits, table.totals)
