"""Statistics and power transforms of columns, which hold up at gaps and extreme magnitudes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._core import native

# What is left of a column, as a share of its spread, for it to count as a mix of the others.
_DEPENDENT = 1e-6
ROUNDED = 0.02  # the same, for it to be a mix of them but for rounding
# Past a gap of this ratio, scaling leaves the nearer values too few digits to be fitted.
_DWARFING = 1e5
_EPSILON = np.finfo(float).eps


def centre_and_scale(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation (divisor n). A column constant to rounding gets 0.

    Cells that are NaN are left out, and a column of nothing else gets 0 for both.
    """
    if (gaps := np.isnan(values)).any():
        own = (column[~its] for column, its in zip(values.T, gaps.T, strict=True))
        each = [centre_and_scale(c[:, None] if len(c) else np.zeros((1, 1))) for c in own]
        return np.concatenate([c for c, _ in each]), np.concatenate([s for _, s in each])
    centre = values[0] + (values - values[0]).sum(axis=0) / len(values)
    centred = values - centre
    reach = np.abs(centred).max(axis=0)
    varies = reach > 2 * _EPSILON * np.abs(centre)
    relative = centred / np.where(varies, reach, 1)
    return centre, reach * np.sqrt((relative**2).sum(axis=0) / len(values)) * varies


def independent_columns(values: Floats, tolerance: float = _DEPENDENT) -> Indices:
    """The earliest columns of which all others are linear functions."""
    if values.shape[1] == 1:
        return np.flatnonzero(values.max(axis=0) > values.min(axis=0))
    centre, scale = centre_and_scale(values)
    columns = (values - centre) / np.where(scale > 0, scale, 1) / np.sqrt(len(values))
    basis = np.empty((len(values), 0))
    kept = []
    for j, column in enumerate(columns.T):
        rest = column - basis @ (basis.T @ column)
        if (length := np.linalg.norm(rest)) > tolerance:
            basis = np.column_stack([basis, rest / length])
            kept.append(j)
    return np.array(kept, dtype=np.intp)


def constant_sums(values: Floats) -> Floats | None:
    """The sums of columns that are constant but for rounding, as sums x columns of signs."""
    values = values[~np.isnan(values).any(axis=1)]
    if not 2 < values.shape[1] + 1 < len(values):
        return None
    free, (centre, scale) = independent_columns(values, ROUNDED), centre_and_scale(values)
    sums, centred = [], values - centre
    for j in np.setdiff1d(np.flatnonzero(scale), free):
        signs = np.eye(len(scale))[j]
        signs[free] = -np.linalg.lstsq(centred[:, free], centred[:, j], rcond=None)[0].round()
        if np.abs(signs).max() == 1 and (centred @ signs).std() < ROUNDED * scale[j]:
            sums.append(signs + 0)
    return np.array(sums) if sums else None


def standardise(values: Floats) -> Floats:
    """The columns that vary, each with mean 0 and deviation 1."""
    centre, scale = centre_and_scale(values)
    return np.asarray((values - centre)[:, scale > 0] / scale[scale > 0])


def dwarfing_row(values: Floats, ratio: float = _DWARFING, share: float = 0.25) -> int | None:
    """The row of the furthest of a few values, such as 1e30 for "missing", that dwarf the others.

    They are at most `share` of the rows, and `ratio` times as far from the median as any other.
    """
    ordered = np.sort(values)
    middle = (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2
    distances = np.abs(values - middle)
    outer = np.sort(distances)[-1 - max(1, int(share * len(values))) :]
    if outer[-1] <= ratio * outer[0]:
        return None
    rounding = 16 * _EPSILON * abs(middle)
    has_gap = ((outer[:-1] > rounding) & (outer[1:] > ratio * outer[:-1])).any()
    return int(distances.argmax()) if has_gap else None


# A row that is the highest in so many columns, or in such a share of them, would be on show.
_MANY_ENDS, _MOST_ENDS = 10, 0.75
_POOLED = 3  # rows, of which none then shows


def span_of(x: Floats, categories: Indices) -> Floats:
    """Each column's range, as a row of lows and one of highs. `categories` is -1 for a number.

    Ends that would disclose one row, such as the brightest spectrum, are means of a few rows.
    """
    span = np.nan_to_num([np.fmin.reduce(x), np.fmax.reduce(x)])
    varies = (span[0] < span[1]) & (categories < 0)
    least = max(min(_MANY_ENDS, _MOST_ENDS * varies.sum()), 2)
    for ends, sign in zip(span, (1, -1), strict=True):
        if ((x == ends) & varies).sum(axis=1).max() < least:
            continue
        distinct = np.unique(x, axis=0)
        is_held = (distinct == ends) & ((distinct == ends).sum(axis=0) == 1) & varies
        if is_held.sum(axis=1).max() >= least:
            means = sign * np.sort(sign * distinct, axis=0)[:_POOLED].mean(axis=0)
            means = np.where((x == x.round()).all(axis=0), means.round(), means)
            ends[:] = np.where(is_held.any(axis=0) & ~np.isnan(means), means, ends)
    return np.sort(span, axis=0)


SKEWED = 1.0  # as a log-normal quantity is whose 95% span a factor of 3.5
MAX_EXPONENT = 700.0
FARTHEST = 1e18  # in deviations: it keeps the square of every term finite


@dataclass(frozen=True, eq=False)
class Transform:
    """'none', 'log', or 'yeo-johnson' of y / unit with one power for each output."""

    kind: str
    power: Floats
    unit: Floats

    @property
    def is_linear(self) -> Bools:
        """For each column."""
        return np.asarray((self.power == 1) & (self.kind != "log"))

    def of_column(self, j: int) -> Transform:
        return Transform(self.kind, self.power[[j]], self.unit[[j]])

    def forward(self, y: Floats) -> Floats:
        if self.kind == "none":
            return y
        if self.kind == "log":
            return np.log(np.where(y <= 0, 1, y))  # log_slope gives such rows no density
        power = self._power_at(y)
        logs = np.log1p(np.abs(y) / self.unit)
        grown = np.expm1(np.minimum(power * logs, MAX_EXPONENT / 2))
        bent = np.where(power > 0, grown / np.where(power > 0, power, 1), logs)
        return np.asarray(np.sign(y) * bent)

    def inverse(self, t: Floats) -> Floats:
        if self.kind == "none":
            return t
        if self.kind == "log":
            return np.exp(np.minimum(t, MAX_EXPONENT))
        power, size = self._power_at(t), np.abs(t)
        logs = np.where(power > 0, np.log1p(power * size) / np.where(power > 0, power, 1), size)
        logs = np.minimum(logs, MAX_EXPONENT - np.log(np.maximum(self.unit, 1)))
        return np.asarray(np.sign(t) * np.expm1(logs) * self.unit)

    def log_slope(self, y: Floats) -> Floats:
        if self.kind == "none":
            return np.zeros_like(y)
        if self.kind == "log":
            return np.where(y > 0, -self.forward(y), -np.inf)
        logs = np.log1p(np.abs(y) / self.unit)
        return np.asarray((self._power_at(y) - 1) * logs - np.log(self.unit))

    def _power_at(self, values: Floats) -> Floats:
        return np.where(values >= 0, self.power, 2 - self.power)


def fit_unskewing(x: Floats) -> Transform | None:
    """A power for each clearly skewed column and 1 for the others, or None if there is none."""
    found = native().fit_unskewing(x)
    return Transform(**found) if found else None


def skewness(values: Floats) -> float:
    centre, scale = centre_and_scale(values[:, None])
    return float(np.mean(((values - centre) / scale) ** 3))


def measured_only(column: Floats, *beside: Any) -> tuple[Any, ...]:
    """One output's measured values, followed by the same rows of each array `beside` it."""
    is_measured = ~np.isnan(column)
    return tuple(each[is_measured] for each in (column, *beside))


def mean_where_measured(values: Floats | Bools, y: Floats, weights: Floats | None = None) -> Floats:
    """Each column's weighted mean over the rows where `y` has that output, or else NaN."""
    if not (gaps := np.isnan(y)).any():
        return np.asarray(np.average(values, axis=0, weights=weights))
    counts = ~gaps * (1.0 if weights is None else weights[:, None])
    with np.errstate(invalid="ignore"):
        return np.asarray((np.where(gaps, 0, values) * counts).sum(axis=0) / counts.sum(axis=0))


def root_mean_squares(errors: Floats, y: Floats, weights: Floats | None = None) -> Floats:
    """Each column's weighted RMS over the rows where `y` has that output, without overflow."""
    gaps = np.isnan(y)
    counts = ~gaps * (1.0 if weights is None else weights[:, None])
    lengths = np.hypot.reduce(np.sqrt(counts) * np.where(gaps, 0, errors), axis=0, initial=0)
    with np.errstate(invalid="ignore"):
        return np.asarray(lengths / np.sqrt(counts.sum(axis=0)))


def number_rows(values: Floats | Indices) -> Indices:
    """A number for each row, shared by equal rows, and counted from 0 in order of appearance."""
    seen: dict[bytes, int] = {}
    rows = np.ascontiguousarray(values + 0)  # + 0 turns -0.0 into 0.0
    keys = rows.view(f"V{rows[:1].nbytes}").ravel().tolist() if rows.size else [b""] * len(rows)
    return np.array([seen.setdefault(key, len(seen)) for key in keys], dtype=np.intp)
