"""Ranges of wavelengths, among columns that are named by theirs."""

import re
from collections.abc import Sequence

_CHANNEL = re.compile(r"\s*(-?\d+(?:[.,]\d*)?(?:e[+-]?\d+)?)\s*(nm|[µμu]m|cm-1|ppm)?\s*", re.I)


def channels_between(
    ends: Sequence[str], names: Sequence[str], positions: Sequence[str]
) -> list[int]:
    """The columns whose numbers lie between the ends. Empty if that is not what they mean.

    `positions` are the ends that could also be positions. Off the axis, that is what they are.
    """
    first, last = map(_wavelength, ends)
    if first is None or last is None:
        return []
    axis = {at: value for at, name in enumerate(names) if (value := _wavelength(name)) is not None}
    values = list(axis.values())
    if not values or any(not min(values) <= int(end) <= max(values) for end in positions):
        return []
    # Wavenumbers are stored falling, and yet people write their ranges either way.
    low, high = sorted([first, last]) if values[0] > values[-1] else (first, last)
    inside = [at for at, value in axis.items() if low <= value <= high]
    return inside if len(inside) > 1 else []


def _wavelength(name: str) -> float | None:
    match = _CHANNEL.fullmatch(name)
    return float(match[1].replace(",", ".")) if match else None
