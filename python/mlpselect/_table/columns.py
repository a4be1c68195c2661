"""Turns the names, positions and ranges that people type into column indices."""

import difflib
import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from mlpselect._errors import InputError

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


_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?")
_POSITION = re.compile(r"[0-9]{1,9}")
_DASHED = re.compile(r"\s*(\d+\.?\d*) ?[-–] ?(\d+\.?\d*)\s*")
_NAMES_LISTED = 12


def find_column(name: str, names: Sequence[str]) -> int:
    """Return the index of `name`: an exact match, else one that differs in case or spaces."""
    matches = _matches(name, names)
    if not matches:
        raise _unknown(name, names)
    if len(matches) > 1:
        found = _listing([names[index] for index in matches])
        raise InputError(f"{name!r} matches more than one column: {found}. Give the exact name.")
    return matches[0]


def has_column(name: str, names: Sequence[str]) -> bool:
    return bool(_matches(name, names))


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """As `find_column` for each, but no column may stand for two names."""
    exact = _unique_places(names)
    indices = [exact[name] if name in exact else find_column(name, names) for name in wanted]
    claimed: dict[int, str] = {}
    for name, index in zip(wanted, indices, strict=True):
        if claimed.setdefault(index, name) != name:
            raise InputError(
                f"{claimed[index]!r} and {name!r} both match only the column {names[index]!r}. "
                "One of them is missing."
            )
    return indices


def resolve_columns(items: Iterable[str | int], names: Sequence[str]) -> list[int]:
    """Return the indices of names, inclusive ``first:last`` ranges and 0-based positions."""
    indices: list[int] = []
    exact = _unique_places(names)
    for item in [items] if isinstance(items, str) else items:
        if isinstance(item, str) and item in exact:
            indices.append(exact[item])
        elif isinstance(item, str):
            indices += _expand(str(item), names, by_position=False)
        elif isinstance(item, bool) or not hasattr(item, "__index__"):
            raise InputError(f"a column is given by its name or its position, not by {item!r}.")
        elif 0 <= item < len(names):
            indices.append(operator.index(item))
        else:
            raise InputError(
                f"there is no column at position {item}: positions run from 0 to {len(names) - 1}."
            )
    return _without_repeats(indices, names)


def parse_columns(text: str, names: Sequence[str]) -> list[int]:
    """Return the indices in a comma-separated list of names, ranges and 1-based positions."""
    pieces = text.split(",")
    # A range may join two names that both hold commas.
    longest = 1 + 2 * max((name.count(",") for name in names), default=0)
    indices: list[int] = []
    while pieces:
        for count in range(min(longest, len(pieces)), 0, -1):
            item = ",".join(pieces[:count])
            if count == 1 or _is_spelt_out(item, names):
                break
        del pieces[:count]
        if item.strip():
            indices += _expand(item, names, by_position=True)
    if not indices:
        raise InputError(f"{text!r} names no column. The columns are {_listing(names)}.")
    return _without_repeats(indices, names)


def _unique_places(names: Sequence[str]) -> dict[str, int]:
    counts = Counter(names)
    return {name: index for index, name in enumerate(names) if counts[name] == 1}


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _value(name: str) -> str | float:
    folded = fold(name)
    return float(folded.replace(",", ".")) if _NUMBER.fullmatch(folded) else folded


def _matches(
    name: str, names: Sequence[str], keys: Sequence[Callable[[str], object]] = (str, fold, _value)
) -> list[int]:
    """Find the columns equal to `name` under the strictest of `keys` that finds any."""
    for key in keys:
        wanted = key(name)
        if matches := [index for index, other in enumerate(names) if key(other) == wanted]:
            return matches
    return []


def _range_ends(item: str) -> list[tuple[str, str]]:
    return [(item[:at], item[at + 1 :]) for at, letter in enumerate(item) if letter == ":"]


def _is_spelt_out(item: str, names: Sequence[str]) -> bool:
    """Tell whether `item` is a name or a range of names. "1,5" is not the header "1.5"."""
    return any(
        all(_matches(name, names, [fold]) for name in reading)
        for reading in [(item,), *_range_ends(item)]
    )


def _expand(item: str, names: Sequence[str], *, by_position: bool) -> Sequence[int]:
    def is_position(end: str) -> bool:
        return by_position and bool(_POSITION.fullmatch(end.strip())) and not _matches(end, names)

    def locate(end: str) -> int:
        if not is_position(end):
            return find_column(end, names)
        if not 1 <= int(end.strip()) <= len(names):
            raise InputError(
                f"there is no column {end!r}: positions run from 1 to {len(names)}, "
                f"and the names are {_listing(names)}."
            )
        return int(end.strip()) - 1

    def known_ends(ends: tuple[str, str]) -> int:
        return sum(bool(_matches(end, names)) or is_position(end) for end in ends)

    ends = max(_range_ends(item), key=known_ends, default=(item, item))
    if (dashed := _DASHED.fullmatch(item)) and not _matches(item, names):
        ends = dashed[1], dashed[2]
    positions = [end.strip() for end in ends if is_position(end) and int(end.strip()) <= len(names)]
    channels = [] if _matches(item, names) else channels_between(ends, names, positions)
    exact = [at for end in ends for at in _matches(end, names)]
    if channels and not (len(exact) == 2 and exact[0] <= exact[1]):
        return channels
    if _matches(item, names) or not known_ends(ends):
        ends = (item, item)
    first, last = map(locate, ends)
    if all(_POSITION.fullmatch(end.strip()) for end in ends) and sum(map(is_position, ends)) == 1:
        raise InputError(f"the range {item!r} mixes a column's name with a position. Use names.")
    if first > last:
        raise InputError(
            f"the range {item!r} runs backwards: {names[last]!r} comes before {names[first]!r}. "
            "Swap its ends."
        )
    return range(first, last + 1)


def _without_repeats(indices: list[int], names: Sequence[str]) -> list[int]:
    seen: set[int] = set()
    for index in indices:
        if index in seen:
            raise InputError(f"column {names[index]!r} is given more than once.")
        seen.add(index)
    return indices


def _unknown(name: str, names: Sequence[str]) -> InputError:
    folded = {fold(other): other for other in names}
    wanted = fold(name)
    close = difflib.get_close_matches(wanted, folded, n=1)
    close += [other for other in folded if wanted and other.startswith(wanted)]
    if close:
        return InputError(f"there is no column {name!r}. Did you mean {folded[close[0]]!r}?")
    return InputError(f"there is no column {name!r}. The columns are {_listing(names)}.")


def _listing(names: Sequence[str]) -> str:
    shown = [repr(name) for name in names]
    if len(shown) > _NAMES_LISTED:
        shown[_NAMES_LISTED // 2 : -_NAMES_LISTED // 2] = ["..."]
    return ", ".join(shown)
