"""Numbers as text."""

from __future__ import annotations

import math


def number(value: float | None, decimals: int = 3) -> str:
    if value is None:
        return ""
    return f"{value:.{decimals}f}" if abs(value) < 1e6 else f"{value:.2e}"


def significant(value: float | None, digits: int = 3) -> str:
    if value is None or not math.isfinite(value) or not 1e-4 <= abs(value) < 1e6:
        return "" if value is None else f"{value:.{digits}g}"
    return number(value, max(0, digits - 1 - math.floor(math.log10(abs(value)))))


def with_error(value: float | None, error: float | None) -> str:
    """The digits follow the standard error."""
    if value is None or error is None:
        return ""
    decimals = 3 if error < 0.1 else 2 if error < 10 else 0
    return f"{number(value, decimals)} ± {number(error, decimals)}"


def told_apart(observed: float, predicted: float) -> list[str]:
    """With as many digits as it takes to show their difference."""
    error = abs(predicted - observed)
    digits = next((k for k in range(4, 16) if error > abs(observed) * 10.0 ** (2 - k)), 4)
    return [significant(observed, digits), significant(predicted, digits)]
