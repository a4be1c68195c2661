"""Checks of single settings. Each returns the value in its plain form, or raises InputError."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from mlpselect._errors import InputError

# Sizes past which a request is refused at once. All lie well above real use.
MAX_ROWS = 10_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000
MAX_OUTPUTS = 200
MAX_REDUCED_OUTPUTS = 10_000  # for train, which fits their components
MAX_LAYERS = 16
MAX_UNITS = 1_000
MAX_WEIGHTS = 10_000
MAX_DEGREE = 10
MAX_TERMS = 2_000  # of a polynomial
MAX_FACTORS = 200  # of PLS
MAX_PROCESS_INPUTS = 2_000  # of a Gaussian process
MAX_STEPS = 8  # of preprocessing
MAX_CANDIDATES = 1_000
MAX_STARTS = 100_000
MAX_MODES = 1_000
MAX_REPEATS = 100
MAX_LISTED_FOLDS = 1_000_000
MAX_OUTER_FOLDS = 1_000
MAX_ELIMINATED = 2_000  # inputs at the start of a backward elimination
MAX_ESTIMATED_UNITS = 100  # every size up to it is searched, each at a cubic cost
MAX_THREADS = 1_024
MAX_DRAWN_VALUES = 100_000_000
# Beyond these a variance overflows or underflows.
MAX_MAGNITUDE = 1e153
MIN_SPREAD = 1e-155
MAX_BANDS = 100

Check = Callable[[str, Any], Any]
_LONGEST_SHOWN = 80


def shown(value: Any) -> str:
    """Short enough for a message."""
    if is_whole(value) and abs(int(value)) > 10**_LONGEST_SHOWN:
        return "so long a number"
    text = repr(value)
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."


def is_list(value: object) -> bool:
    is_scalar = isinstance(value, str | bytes) or getattr(value, "shape", None) == ()
    return isinstance(value, Iterable) and not is_scalar


def at_most(most: int, name: str, items: Iterable[Any]) -> tuple[Any, ...]:
    """Stops reading at the limit, so that an endless iterator is refused too."""
    taken = tuple(islice(items, most + 1))
    if len(taken) > most:
        raise InputError(f"{name} has more than {most:,} entries, which is the limit.")
    return taken


def is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def whole_number(least: int, most: int, *words: str) -> Check:
    def check(name: str, value: Any) -> int | str:
        if isinstance(value, str) and value.lower() in words:
            return value.lower()
        if is_whole(value) and least <= value <= most:
            return int(value)
        others = "".join(f", or {word!r}" for word in words)
        raise InputError(
            f"{name} must be a whole number from {least:,} to {most:,}{others}, not {shown(value)}."
        )

    return check


def real_number(*, zero_allowed: bool, most: float = 1e12) -> Check:
    def check(name: str, value: Any) -> float:
        is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if is_real and 0 <= value <= most and (zero_allowed or value != 0):
            return float(value)
        least = "of 0 or more" if zero_allowed else "above 0"
        limit = f", up to {most:g}" if math.isfinite(most) else ""
        raise InputError(f"{name} must be a number {least}{limit}, not {shown(value)}.")

    return check


def one_of(*words: str) -> Check:
    def check(name: str, value: Any) -> str:
        if isinstance(value, str) and value.lower() in words:
            return value.lower()
        choices = ", ".join(map(repr, words))
        raise InputError(f"{name} must be one of {choices}, not {shown(value)}.")

    return check


def yes_or_no(name: str, value: Any) -> bool:
    if isinstance(value, bool) or (getattr(value, "shape", None) == () and value.dtype == bool):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {shown(value)}.")


def column_list(name: str, value: Any) -> tuple[str | int, ...]:
    items = at_most(MAX_COLUMNS, name, value) if is_list(value) else (value,)
    if not items or not all(isinstance(item, str) or is_whole(item) for item in items):
        raise InputError(
            f"{name} must list one or more column names or positions, not {shown(value)}."
        )
    return tuple(str(item) if isinstance(item, str) else int(item) for item in items)


def sample_list(name: str, value: Any) -> tuple[str | int, ...]:
    items = at_most(MAX_ROWS, name, value) if is_list(value) else (value,)
    if not all(isinstance(item, str) or is_whole(item) for item in items):
        raise InputError(f"{name} must list sample names or whole numbers, not {shown(value)}.")
    return tuple(item.strip() if isinstance(item, str) else int(item) for item in items)


def code_list(name: str, value: Any) -> tuple[float | str, ...]:
    """Text that is a number becomes that number."""
    codes: list[float | str] = []
    for code in at_most(MAX_COLUMNS, name, value) if is_list(value) else (value,):
        if isinstance(code, bool) or not isinstance(code, str | numbers.Real):
            raise InputError(f"{name} takes numbers or words, such as -99, not {shown(code)}.")
        try:
            codes.append(float(code) if math.isfinite(float(code)) else str(code))
        except (ValueError, OverflowError):
            codes.append(str(code).strip())
    return tuple(codes)


def draws_and_seed(draws: Any, seed: Any, values_in_a_draw: int) -> tuple[int, int]:
    most = max(1, MAX_DRAWN_VALUES // values_in_a_draw)
    return int(whole_number(1, most)("draws", draws)), int(whole_number(0, 2**64 - 1)("seed", seed))


def probability(name: str, value: Any) -> float:
    if isinstance(value, numbers.Real) and value < 1 and not value <= 0:
        return float(value)
    raise InputError(f"{name} must lie between 0 and 1, such as 0.95, not {shown(value)}.")
