"""A table's columns: their names and levels, and how new data and typed names are matched."""

from __future__ import annotations

import difflib
import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices, frozen
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._table.cells import Cells, as_days, read_cells
from mlpselect._table.values import as_number

Levels = tuple[str, ...] | None
MAX_LEVELS = 10_000
UNSEEN = -1.0  # in all the columns of a category, for a level that training did not have
_CHANNEL = re.compile(r"\s*(-?\d+(?:[.,]\d*)?(?:e[+-]?\d+)?)\s*(nm|[µμu]m|cm-1|ppm)?\s*", re.I)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?")
_POSITION = re.compile(r"[0-9]{1,9}")
_DASHED = re.compile(r"\s*(\d+\.?\d*) ?[-–] ?(\d+\.?\d*)\s*")
_NAMES_LISTED = 12
# A date, a time, or a number with a unit. One with a `mark`, such as 2WD, 65+ or 1st, may be a
# name.
_AMOUNT = re.compile(
    r"[$€£~<>≤≥]?=?\s*[+-]?[\d.,]*\d((?P<mark>[A-Z]+|\+|st|nd|rd|th)|\s*([^\d+–-]+([23]|-1)?)?)"
    r"|\d{1,4}([-/. ])(\d{1,2}|[^\W\d]{3,9})\5\d{1,4}.*|\d{1,2}:\d\d.*"
)
_MOST_MARKED_NUMBERS = 20  # more are readings, such as 230V
# Rows for each distinct text, from which they are levels however they come: few samples have so
# many repeats.
_FEWEST_IN_A_LEVEL = 4
_NEARLY_ALL = 0.9
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Schema:
    """A numeric column is encoded as itself; a categorical one, as 0 or 1 for each later level.

    A `flagged` column is followed by a flag, which is 1 where its value is missing.
    """

    names: tuple[str, ...]
    levels: tuple[Levels, ...]
    named: bool  # False: the names were made up, and new data is matched by position
    flat: bool  # the data came in one dimension
    numbered: bool = False  # not `named`, but from a frame with the labels 0, 1, ...
    flagged: tuple[int, ...] = ()

    @cached_property
    def owners(self) -> Indices:
        """The column that each encoded column comes from."""
        widths = [1 if levels is None else len(levels) - 1 for levels in self.levels]
        columns = np.arange(len(widths))
        return frozen(np.repeat(columns, np.array(widths, int) + np.isin(columns, self.flagged)))

    @cached_property
    def is_flag(self) -> Bools:
        """For each encoded column."""
        is_last = np.diff(self.owners, append=len(self.names)) > 0
        return frozen(is_last & np.isin(self.owners, self.flagged))

    @property
    def is_plain(self) -> bool:
        """Whether encoding leaves the columns as they are."""
        return not (self.flagged or any(self.levels))

    @cached_property
    def is_numeric(self) -> Bools:
        """For each encoded column."""
        is_amount = np.array([levels is None for levels in self.levels], bool)
        return frozen(is_amount[self.owners] & ~self.is_flag)

    @property
    def categories(self) -> Indices:
        """`owners`, but -1 for a number. A flag is a category of its own."""
        return np.where(self.is_numeric, -1, self.owners + len(self.names) * self.is_flag)

    def with_flags(self, x: Floats) -> Floats:
        """Encoded rows, from those without the flags, which have NaN for a gap."""
        if not self.flagged:
            return x
        whole = x[:, np.cumsum(~self.is_flag) - 1]
        return np.ascontiguousarray(np.where(self.is_flag, np.isnan(whole), whole))

    def keys(self, columns: Iterable[int]) -> tuple[str | int, ...]:
        """How the caller would name these columns."""
        return tuple(self.names[j] if self.named else int(j) for j in columns)

    def encoded(self, columns: Iterable[int]) -> Indices:
        """The encoded columns that come from these columns."""
        is_wanted = np.zeros(len(self.names), bool)
        is_wanted[list(columns)] = True
        return np.flatnonzero(is_wanted[self.owners])

    def read(
        self, data: Any, what: str, needed: Sequence[int] | None = None, *, gaps: bool = False
    ) -> Floats:
        """New data, encoded. Columns that are not `needed` may be absent, and come out as zero."""
        cells = read_cells(data, what)
        wanted = range(len(self.names)) if needed is None else needed
        sources = self.match(cells, wanted)
        encoded = self.encode(cells, wanted, sources)
        if not gaps and (is_gap := np.isnan(encoded)).any():
            source_of = dict(zip(wanted, sources, strict=True))
            first = int(is_gap.any(axis=0).argmax())
            cells.refuse_missing(source_of[self.owners[first]], is_gap[:, first])
        return encoded

    def encode(self, cells: Cells, wanted: Sequence[int], sources: Sequence[int]) -> Floats:
        """Rows x encoded columns: the `wanted` from their `sources`, and zero in the others."""
        encoded = np.zeros((cells.n_rows, len(self.owners)))
        if self.is_plain and (values := cells.plain_numbers(sources)) is not None:
            encoded[:, wanted] = values
            return encoded

        def write(column: int, source: int) -> None:
            own = _encode(cells, source, self.levels[column])
            flag = np.isnan(own[:, :1])[:, : int(column in self.flagged)]
            encoded[:, self.owners == column] = np.hstack([own, flag])

        for_all_columns(partial(write, *pair) for pair in zip(wanted, sources, strict=True))
        return encoded

    def match(self, cells: Cells, wanted: Sequence[int]) -> Sequence[int]:
        """For each `wanted` column of the schema, the column of `cells` that holds it."""
        ours, theirs = _labels(self), _labels(cells)
        # Labels 0, 1, ... may be all that is left of an array, so they count only if they recur.
        if (self.named and cells.named) or not set(ours).isdisjoint(theirs):
            return find_columns([ours[column] for column in wanted], theirs)
        if len(cells.names) == len(self.names):
            return wanted
        if len(cells.names) == len(wanted):
            return range(len(wanted))
        hint = " Give a single row as a table of one row: [[...]]." if cells.flat else ""
        raise InputError(
            f"{cells.what} has {len(cells.names)} columns, but the model was trained on "
            f"{len(self.names)}.{hint}"
        )


def for_all_columns(steps: Iterable[Callable[[], _Result]]) -> list[_Result]:
    """Each step's result. If any are refused, one error gives all the reasons."""
    results, errors = [], []
    for step in steps:
        try:
            results.append(step())
        except InputError as error:
            errors.append(error)
    if len(reasons := list(dict.fromkeys(map(str, errors)))) > 1:
        # Each reason names its column before any other text in quotes.
        names = (re.search(r"'.*?'|\".*?\"", reason) for reason in reasons[_NAMES_LISTED:])
        rest = ", ".join(name[0] for name in names if name)
        lines = [
            *(f"({k}) {each}" for k, each in enumerate(reasons[:_NAMES_LISTED], 1)),
            *[f"The others are {rest}."] * bool(rest),
        ]
        raise InputError(" ".join([f"{len(reasons):,} columns cannot be used:", *lines]))
    if errors:
        raise errors[0]
    return results


def _labels(columns: Schema | Cells) -> Sequence[str]:
    if columns.numbered:
        return [str(j) for j in range(len(columns.names))]
    return columns.names if columns.named else ()


def _encode(cells: Cells, column: int, levels: Levels) -> Floats:
    """Rows by encoded columns, with NaN where the value is missing."""
    if levels is None:
        days = as_days(cells, column)
        return (cells.numbers(column) if days is None else days)[:, None]
    labels, are_numbers = cells.labels(column), cells.columns[column].dtype.kind in "fiu"
    positions: dict[str | None, int] = {None: -1}
    meant, places = _levels_meant(levels, are_numbers), _unique_places(levels)
    for label in dict.fromkeys(filter(None, labels)):
        found = meant(label)
        if len(found) > 1:
            problem = f"holds {label!r}, which could be {' or '.join(map(repr, found))},"
            rows = np.array([each == label for each in labels])
            raise InputError(f"{cells.complaint(column, problem, rows)} Give the level's own text.")
        positions[label] = places[found[0]] if found else -2
    codes = np.array([positions[label] for label in labels])
    marks = (codes[:, None] == np.arange(1, len(levels))).astype(float)
    marks[codes == -1], marks[codes == -2] = np.nan, UNSEEN
    return np.asarray(marks)


def unseen_findings(schema: Schema, cells: Cells, used: Sequence[int]) -> Iterator[Finding]:
    """A finding for each categorical input that has a new level in these rows."""
    for j, column in (
        zip(used, schema.match(cells, used), strict=True) if any(schema.levels) else ()
    ):
        if known := schema.levels[j]:
            labels, are_numbers = cells.labels(column), cells.columns[column].dtype.kind in "fiu"
            distinct, meant = dict.fromkeys(filter(None, labels)), _levels_meant(known, are_numbers)
            if new := [each for each in distinct if not meant(each)]:
                rows = np.isin([each or "" for each in labels], new)
                yield Finding(
                    "unseen_level", name=schema.names[j], levels=new, known=known, rows=rows
                )


def _levels_meant(levels: Sequence[str], are_numbers: bool) -> Callable[[str], list[str]]:
    """Gives the levels that a label may mean: its own, or else those of like spelling or value."""

    def key(label: str) -> str | float:
        number = as_number(label)
        return _plain(label) if number is None or number != number else number

    alike: dict[str | float, list[str]] = {}
    for level in levels:
        alike.setdefault(key(level), []).append(level)

    def meant(label: str) -> list[str]:
        found = alike.get(key(label), [])
        return [label] if label in found and not are_numbers else found

    return meant


def _plain(label: str) -> str:
    """The label without differences of case, spacing, width and a final full stop."""
    return fold(label).removesuffix(".")


def merged_spellings(cells: Cells, column: int, levels: tuple[str, ...]) -> list[list[str]]:
    """The sets of texts in a training column that became one level."""
    spellings: dict[str, list[str]] = {}
    meant = _levels_meant(levels, are_numbers=False)
    for text in sorted({str(cell) for cell in cells.columns[column] if isinstance(cell, str)}):
        for level in meant(text.strip()):
            spellings.setdefault(level, []).append(text)
    return [texts for texts in spellings.values() if len(texts) > 1]


def find_levels(cells: Cells, column: int, declared: bool) -> Levels:
    """The column's categories, or None if it is meant to hold numbers."""
    declared = declared or column in cells.declared_categorical
    is_amount = cells.columns[column].dtype.kind in "fiubc"
    if not declared and (is_amount or as_days(cells, column) is not None):
        return None
    labels = [label for label in cells.labels(column) if label is not None]
    # Numbers with a stray word among them are a mistake to report, not categories.
    if not declared and any(
        2 * sum(as_number(label) is not None for label in some) >= len(some)
        for some in (labels, set(labels))
    ):
        return None
    # Unless the column is declared, spellings that differ only as typists do are one level.
    spellings = {
        (_plain(label), label * declared): label for label in sorted(set(labels), reverse=True)
    }
    levels = tuple(spellings[key] for key in sorted(spellings))
    if len(levels) > MAX_LEVELS or not (declared or _reads_as_categories(labels)):
        cells.refuse_limits(column)
        raise InputError(
            f"column {cells.names[column]!r} of {cells.what} holds text, such as "
            f"{labels[0][:40]!r} in {cells.place(cells.labels(column).index(labels[0]))}, with "
            f"{len(levels)} distinct values. "
            "Leave it out if it holds sample names or dates, correct it if it should hold "
            f"numbers, or name it in categorical= (--categorical) (at most {MAX_LEVELS:,} levels)."
        )
    return levels


def are_sample_names(labels: Sequence[str]) -> bool:
    """Whether the texts recur only as a sample's repeats do: equally often, or side by side."""
    counts = Counter(labels)
    if len(labels) >= _FEWEST_IN_A_LEVEL * len(counts):
        return False
    alike, runs = max(Counter(counts.values()).values()), sum(1 for _ in groupby(labels))
    return max(alike / len(counts), len(counts) / runs) >= _NEARLY_ALL


def _reads_as_categories(labels: Sequence[str]) -> bool:
    """Whether undeclared text is neither samples' names nor amounts."""
    if are_sample_names(plain := [*map(_plain, labels)]):
        return False
    count = len(set(plain))
    amounts = [match for match in map(_AMOUNT.fullmatch, set(labels)) if match]
    if count <= _MOST_MARKED_NUMBERS:
        amounts = [match for match in amounts if not match["mark"]]
    # Bands such as 18-24 have open ends, such as <18.
    return 2 * len(amounts) <= count


def read_measured(outputs: Schema, Y: Any, what: str, free: Indices) -> Floats:
    """New rows' outputs, with NaN for gaps. Each row needs one of the `free` (fitted) ones."""
    cells = read_cells(Y, what)
    sources = outputs.match(cells, range(len(outputs.names)))
    y = np.column_stack([cells.numbers(source) for source in sources])
    advice = " A row needs at least one output to be scored on. Leave it out."
    cells.refuse_missing(sources[free[0]], np.asarray(np.isnan(y[:, free]).all(axis=1)), advice)
    return y


def find_column(name: str, names: Sequence[str]) -> int:
    """Return the index of `name`: an exact match, else one that differs in case or spaces."""
    matches = _matches(name, names)
    if not matches:
        raise _unknown(name, names)
    if len(matches) > 1:
        found = _listing([names[index] for index in matches])
        raise InputError(f"{name!r} matches more than one column: {found}. Give the exact name.")
    return matches[0]


def those_present(wanted: Iterable[Any], find: Callable[[Any], list[str]]) -> list[str]:
    """All that `find` gives for each of the `wanted`, passing over those that it refuses."""
    found = []
    for each in wanted:
        with suppress(InputError):
            found += find(each)
    return found


def has_column(name: str, names: Sequence[str]) -> bool:
    return bool(_matches(name, names))


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The index of each name, as `find_column` finds it. No column may stand for two."""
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
    """The index of each name that occurs once."""
    counts = Counter(names)
    return {name: index for index, name in enumerate(names) if counts[name] == 1}


def fold(name: str) -> str:
    """The name in one letter case, with single spaces and plain characters."""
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
    """The indices of one name, position or range."""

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
    channels = [] if _matches(item, names) else _channels_between(ends, names, positions)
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


def _channels_between(
    ends: Sequence[str], names: Sequence[str], positions: Sequence[str]
) -> list[int]:
    """The columns whose names are wavelengths between the ends. Empty if none are meant.

    `positions` are the ends that could also be positions, as they are if off the axis.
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
