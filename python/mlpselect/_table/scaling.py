"""Centring and scaling that hold up at extreme magnitudes."""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats, Indices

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


def snap(standardised: Floats) -> Floats:
    """Rounds to 4e-9 of a deviation.

    A change of units moves the last bits of the standardised values, and a search can amplify that
    into another mode. After rounding, the core nearly always sees exactly the same numbers.
    """
    return np.asarray(np.rint(standardised * 2.0**28) / 2.0**28)


def independent_columns(values: Floats, tolerance: float = _DEPENDENT) -> Indices:
    """The earliest columns of which all others are linear functions."""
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
    """Sums x columns of 1, -1 and 0: those that the complete rows keep to, but for rounding."""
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
    """Only the columns that vary."""
    centre, scale = centre_and_scale(values)
    return np.asarray((values - centre)[:, scale > 0] / scale[scale > 0])


def dwarfing_row(values: Floats, ratio: float = _DWARFING, share: float = 0.25) -> int | None:
    """The furthest of a few values, such as a code of 1e30 for "missing", that dwarf all others.

    They are at most `share` of the rows, and `ratio` times as far from the median as any other.
    """
    middle = np.median(values)
    distances = np.abs(values - middle)
    order = np.argsort(distances)
    outer = distances[order[-1 - max(1, int(share * len(values))) :]]
    rounding = 16 * _EPSILON * abs(middle)
    has_gap = ((outer[:-1] > rounding) & (outer[1:] > ratio * outer[:-1])).any()
    return int(order[-1]) if has_gap else None
