"""Give each column its type: float64 if it holds only numbers and gaps, and else text."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlpselect._errors import InputError
from mlpselect._files.cells import (
    CLOCK,
    OTHER_MARK,
    is_number,
    is_word,
    to_number,
    unmarked,
    without_per_cent,
)
from mlpselect._files.grid import Duration
from mlpselect._files.settings import Layout
from mlpselect._findings import listing
from mlpselect._table.labels import CODE
from mlpselect._table.values import (
    DETECTION_LIMIT,
    LIMIT_ADVICE,
    UNCALCULATED,
    Column,
    as_number,
    holds,
    is_missing,
    is_missing_text,
    substitute,
)

_TWO_READINGS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
_SAMPLE_CELLS = 200
_SAYS_CLOCK = re.compile(
    r"clock|uhr|stamp|dat[eu]|start|begin|stop|finish|(\b|_)(end|utc|gmt|at)(\b|_)|local|of.day"
    r"|sampl\w*.time",
    re.IGNORECASE,
)
_SAYS_DURATION = re.compile(r"duration|elapsed|dauer|durée|[(\[](h|min|s)", re.IGNORECASE)
_DAWN = 5  # hours; a series of durations starts below it, and a working day's log above


def _usual_mark(columns: Iterable[Column]) -> str:
    """The decimal mark of the columns that do not show their own."""
    with_commas = (texts for texts in map(_texts, columns) if "," in "".join(texts))
    with_commas = (list(map(without_per_cent, texts)) for texts in with_commas)
    evident = (_evident_mark(texts) for texts in with_commas if _mostly_numbers(texts))
    return "," if "," in evident else "."


@dataclass
class Converter:
    """Reads the cells that are still text, and keeps count of what it has assumed."""

    layout: Layout
    lines: list[int]
    notes: list[str] = field(default_factory=list)
    per_cent: list[str] = field(default_factory=list)  # the columns that lost that sign
    _durations: list[str] = field(default_factory=list)
    _gaps: dict[str, set[str]] = field(default_factory=dict)  # their spellings, by column
    _coded: Counter[str] = field(default_factory=Counter)
    _limits: Counter[str] = field(default_factory=Counter)
    _above: bool = False
    _kept_limits: list[str] = field(default_factory=list)

    def convert(
        self, columns: Mapping[str, Column], categories: Collection[str], separator: str | None
    ) -> dict[str, Column]:
        """The columns as floats or text. The `categories` stay text, so 1.1 and 1.10 differ."""
        mark = self.layout.decimal or _usual_mark(columns.values())
        if not self.layout.decimal and mark == ",":
            self.notes.append("Read commas in numbers as decimal marks.")
        elif not self.layout.decimal:
            amounts = {name: cells for name, cells in columns.items() if name not in categories}
            self._refuse_thousands_points(amounts, separator)
        converted = {
            name: self._column(name, cells, mark, name in categories)
            for name, cells in columns.items()
        }
        self._add_notes()
        return converted

    def _refuse_thousands_points(
        self, columns: Mapping[str, Column], separator: str | None
    ) -> None:
        """Refuses "1.200" where no cell shows that points are decimal marks, and there is a doubt.

        Semicolons go with decimal commas, and who writes three decimals does not write "850".
        """
        doubtful = []
        for name, cells in columns.items():
            texts = [text.strip() for text in _texts(cells)]
            if "." not in "".join(texts) or not _mostly_numbers(cells):
                continue
            if _evident_mark(texts) == ".":
                return
            if separator == ";" or any(re.fullmatch(r"[+\-−]?[1-9]\d\d?", t) for t in texts):
                doubtful += [(name, t) for t in texts if "." in t and _TWO_READINGS.fullmatch(t)]
        for name, text in doubtful:
            raise self._two_readings(name, columns[name], text)

    def _two_readings(self, name: str, cells: Column, text: str) -> InputError:
        line = self.lines[[str(cell).strip() for cell in cells].index(text)]
        text = _bare(text)
        return InputError(
            f"{text!r} in column {name!r}, line {line}, is {to_number(text, '.'):g} with "
            f"--decimal . and {to_number(text, ','):g} with --decimal , so give one of them."
        )

    def _column(self, name: str, cells: Column, usual_mark: str, is_category: bool) -> Column:
        if cells.dtype != object:
            return self._without_codes(name, cells, cells)
        cells = np.array([c.strip() if type(c) is str else c for c in cells.tolist()], object)
        texts = _texts(cells)
        mark = self.layout.decimal or _evident_mark(texts) or usual_mark
        if self.layout.missing:
            numbers = [to_number(without_per_cent(c), mark) if type(c) is str else c for c in cells]
            cells = self._without_codes(name, cells, np.array(numbers, object))
        if "'" in "".join(texts) and any(unmarked(text) != text for text in texts):
            return np.array([c if c != c else unmarked(c) for c in _as_text(cells)], object)
        if not is_category:
            cells = self._without_unit(name, cells)
            return self._read(name, cells, mark) if cells.dtype == object else cells
        # Only the decimal mark changes, so that a code is the same in any file.
        spelt = (str(c).replace(usual_mark, ".") if is_number(str(c)) else str(c) for c in cells)
        values = self._read(name, cells, mark)
        return np.array([s if v == v else v for s, v in zip(spelt, values, strict=True)], object)

    def _without_codes(self, name: str, cells: Column, numbers: Column) -> Column:
        """The cells, with NaN where a declared word stood, or where `numbers` has a code."""
        codes = self.layout.missing
        is_code = holds(numbers, codes) | holds(cells, [c for c in codes if isinstance(c, str)])
        self._coded[name] += int(is_code.sum())
        return np.where(is_code, math.nan, cells)

    def _without_unit(self, name: str, cells: Column) -> Column:
        """Per cents without their sign, and durations in hours, if every value is one."""

        def filled() -> Iterator[str]:
            return (text for text in map(str, cells) if not is_missing(text))

        if any(filled()) and all(without_per_cent(text) != text for text in filled()):
            self.per_cent.append(name)
            return np.array([without_per_cent(str(cell)) for cell in cells], object)
        if any(filled()) and all(map(CLOCK.fullmatch, filled())):
            hours = np.array([_hours(str(cell)) for cell in cells])
            if _are_durations(name, cells, hours):
                self._durations.append(name)
                return hours
        return cells

    def _read(self, name: str, cells: Column, mark: str) -> Column:
        """Floats if the cells are all numbers or gaps. Else text, with a note if most are not."""
        texts = _texts(cells)
        read = {text: to_number(text, mark) for text in dict.fromkeys(texts)}
        words = {text for text, number in read.items() if number is None}
        # Among coded levels, "-" is no gap.
        if words and (words & {"+", "++"} or not _mostly_numbers(cells)):
            return _as_text(cells)
        gaps = set(filter(is_missing, words)) - {UNCALCULATED}
        if all(t.isdigit() or t in gaps for t in read) and any(map(CODE.fullmatch, read)):
            self.notes.append(
                f"Kept column {name!r} as text: its digits look like codes, not amounts."
            )
            return _as_text(cells)
        if len(texts) == len(cells) and gaps == read.keys() and not all(map(is_missing_text, gaps)):
            return _as_text(cells)
        grouping = OTHER_MARK[mark]
        grouped = [t for t in read if grouping in t and to_number(_bare(t), mark) is not None]
        is_doubtful = grouped and all(_TWO_READINGS.fullmatch(_bare(text)) for text in grouped)
        if is_doubtful and not self.layout.decimal:
            raise self._two_readings(name, cells, grouped[0])
        read |= dict.fromkeys(gaps, math.nan)
        limits = {text: found for text in words if (found := DETECTION_LIMIT.fullmatch(text))}
        if limits and (rule := self.layout.detection_limits):
            for text, found in limits.items():
                read[text] = substitute(found["sign"], to_number(found["limit"], mark), rule)
            self._limits[name] = sum(text in limits and read[text] is not None for text in texts)
            self._above |= any(text[0] in ">≥" for text in limits)
        if not (words := {text for text in words if read[text] is None}):
            self._gaps[name] = gaps - {""}
            return np.array([read.get(cell, cell) for cell in cells.tolist()], dtype=np.float64)
        if words <= limits.keys() and not self.layout.detection_limits:
            self._kept_limits.append(name)
        elif words != {UNCALCULATED}:
            at = next(at for at, cell in enumerate(cells) if cell in words)
            self.notes.append(
                f"Kept column {name!r} as text: {cells[at]!r} on line {self.lines[at]} is not a "
                "number."
            )
        # Later checks look for the stray cell with float(), which must not trip over "1,5".
        if any(as_number(text) != read[text] for text in read.keys() - words - gaps):
            return np.array([c if c in words else read.get(c, c) for c in cells.tolist()], object)
        return np.array([math.nan if c in gaps or c != c else str(c) for c in cells], object)

    def _add_notes(self) -> None:
        """Adds to `notes` what was assumed: one note of each kind, not one for each column."""

        def counts(cells: Counter[str]) -> str:
            each = listing(list((+cells).items()), show=lambda pair: f"{pair[1]} in {pair[0]!r}")
            return f"{cells.total()} cell{'s' * (cells.total() != 1)} ({each})"

        if gaps := {name: spelt for name, spelt in self._gaps.items() if spelt}:
            spellings = listing(sorted(set().union(*gaps.values())))
            self.notes.append(f"Read {spellings} as missing in {listing(list(gaps))}.")
        for unit, names in (("per cent", self.per_cent), ("durations in hours", self._durations)):
            if names:
                self.notes.append(f"Read {listing(names)} as {unit}.")
        if self.layout.missing:
            codes = sorted(f"{c!r}".removesuffix(".0") for c in self.layout.missing)
            self.notes.append(
                f"Read {listing(codes, show=str)} as missing in {counts(self._coded)}."
                if self._coded.total()
                else f"No cell holds {listing(codes, show=str)}, which --missing declares."
            )
        if self._limits.total():
            rule = self.layout.detection_limits
            what = {"half": "half the limit", "sqrt2": "the limit over √2", "limit": "the limit"}
            above = ", and those above one as the limit" * (self._above and rule != "missing")
            self.notes.append(
                f"Read values below a detection limit as {what.get(str(rule), rule)}{above}: "
                f"{counts(self._limits)}."
            )
        if self._kept_limits:
            self.notes.append(
                f"Kept {listing(self._kept_limits)} as text, for values beyond a detection limit. "
                + LIMIT_ADVICE
            )


def _hours(text: str) -> float:
    if not (clock := CLOCK.fullmatch(text)):
        return math.nan
    days, (hours, minutes, *rest) = clock["days"] or "0", text[clock.start("hours") :].split(":")
    seconds = float(rest[0].replace(",", ".")) if rest else 0
    return 24 * float(days.split()[0]) + float(hours) + float(minutes) / 60 + seconds / 3600


def _are_durations(name: str, cells: Column, hours: Column) -> bool:
    """Whether cells such as 1:30:00 are lengths of time, and not times of day or ratios."""
    if any(isinstance(cell, Duration) or "day" in str(cell) for cell in cells):
        return True
    if _SAYS_CLOCK.search(name) or _SAYS_DURATION.search(name):
        return not _SAYS_CLOCK.search(name)
    hours = hours[~np.isnan(hours)]
    # A log's clock goes back only from one day to the next, and a setting about every other row.
    rises = len(hours) > 2 and (np.diff(hours) > 0).mean() >= 2 / 3
    is_day = hours.max() <= 24 and (hours.min() >= _DAWN or name.lower() in ("time", "zeit"))
    is_time = "time" in name.lower() or any(str(cell).count(":") == 2 for cell in cells)
    return is_time and not (rises and is_day)


def _bare(text: str) -> str:
    return text.lstrip("<>≤≥= ")


def _texts(cells: Column) -> list[str]:
    return (
        [cell for cell in cells.tolist() if isinstance(cell, str)] if cells.dtype == object else []
    )


def _evident_mark(texts: list[str]) -> str | None:
    """The decimal mark of most of the cells that can be read in only one way, if any can."""
    everything = "".join(texts)
    present = [mark for mark in OTHER_MARK if mark in everything]
    votes = dict.fromkeys(OTHER_MARK, 0)
    for text in texts if present else []:
        bare = _bare(text).removesuffix("%")
        readable = [mark for mark in votes if to_number(bare, mark) is not None]
        if len(readable) == 1:
            votes[readable[0]] += 1
            if readable == present:
                break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _mostly_numbers(cells: Sequence[Any] | Column) -> bool:
    sample = list(map(str, cells[:: len(cells) // _SAMPLE_CELLS + 1]))
    words = [cell for cell in sample if is_word(cell) and not DETECTION_LIMIT.fullmatch(cell)]
    return sum(not is_missing(cell) for cell in sample) >= 2 * len(words)


def _as_text(cells: Column) -> Column:
    texts = map(str, cells.tolist())
    return np.array([math.nan if is_missing_text(text) else text for text in texts], object)
