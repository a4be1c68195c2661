"""Give each column its type: float64 if it holds only numbers and gaps, and else text."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlpselect._arrays import Indices
from mlpselect._errors import InputError
from mlpselect._files.cells import (
    CLOCK,
    MISSING_TEXT,
    OTHER_MARK,
    is_missing,
    is_missing_text,
    is_number,
    is_word,
    to_number,
    unmarked,
    without_per_cent,
)
from mlpselect._files.grid import Duration
from mlpselect._files.settings import SUBSTITUTES, Layout
from mlpselect._findings import listing
from mlpselect._table.cells import DETECTION_LIMIT, LIMIT_ADVICE, UNCALCULATED, Column
from mlpselect._table.labels import CODE

_TWO_READINGS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
_SAMPLE_CELLS = 200
_SAYS_CLOCK = re.compile(
    r"clock|uhr|stamp|dat[eu]|start|begin|stop|finish|(\b|_)(end|utc|gmt|at)(\b|_)|local|of.day"
    r"|sampl\w*.time",
    re.IGNORECASE,
)
_SAYS_DURATION = re.compile(r"duration|elapsed|dauer|durée|[(\[](h|min|s)", re.IGNORECASE)
_DAWN = 5  # hours; a series of durations starts below it, and a working day's log above


def usual_mark(columns: Iterable[Sequence[Any] | Column]) -> str:
    """The decimal mark of the columns that do not show their own."""
    with_commas = (texts for texts in map(_texts, columns) if "," in "".join(texts))
    with_commas = (list(map(without_per_cent, texts)) for texts in with_commas)
    evident = (_evident_mark(texts) for texts in with_commas if mostly_numbers(texts))
    return "," if "," in evident else "."


def refuse_thousands_points(
    columns: Mapping[str, Sequence[Any] | Column], lines: Sequence[int], separator: str | None
) -> None:
    """Refuses "1.200" where no cell shows that points are decimal marks, and there is a doubt.

    Semicolons go with decimal commas, and who writes three decimals does not write "850".
    """
    doubtful = []
    for name, cells in columns.items():
        texts = [text.strip() for text in _texts(cells)]
        if not any("." in text for text in texts) or not mostly_numbers(cells):
            continue
        if _evident_mark(texts) == ".":
            return
        if separator == ";" or any(re.fullmatch(r"[+\-−]?[1-9]\d\d?", t) for t in texts):
            doubtful += [
                (cell.strip(), name, line)
                for cell, line in zip(cells, lines, strict=True)
                if isinstance(cell, str) and "." in cell and _TWO_READINGS.fullmatch(cell.strip())
            ]
    if doubtful:
        raise _two_readings(*doubtful[0])


def _two_readings(cell: str, name: str, line: int) -> InputError:
    return InputError(
        f"{cell!r} in column {name!r}, line {line}, is {to_number(cell, '.'):g} with "
        f"--decimal . and {to_number(cell, ','):g} with --decimal , so give one of them."
    )


def plain_gaps(sample: Sequence[str], mark: str) -> set[str] | None:
    """The gaps in a sample of ordinary numbers. None if it has more in it, or a hint of codes."""
    text = "".join(sample)
    if "_" in text or OTHER_MARK[mark] in text or not text.isascii():  # float() takes "1_2" for 12
        return None
    gaps, filled = set(), []
    for cell in sample:
        try:
            if math.isnan(float(cell.replace(mark, "."))):
                raise ValueError
            filled.append(cell.strip())
        except ValueError:
            if not is_missing(cell) or cell == UNCALCULATED:
                return None
            gaps.add(cell)
    # Elsewhere in the column, numbers of one length may be padded with zeros.
    one_length = len(set(map(len, filled))) == 1 and len(filled[0]) > 1
    are_codes = all(map(str.isdigit, filled)) and (one_length or any(map(CODE.fullmatch, filled)))
    return gaps if filled and not are_codes else None


@dataclass
class Converter:
    """Reads the cells that are still text, and keeps count of what it has assumed."""

    layout: Layout
    lines: Indices
    mark: str
    notes: list[str]
    gaps: dict[str, set[str]]  # the spellings of a missing number, by column
    per_cent: list[str] = field(default_factory=list)  # the columns that lost that sign
    _durations: list[str] = field(default_factory=list)
    _coded: Counter[str] = field(default_factory=Counter)
    _limits: Counter[str] = field(default_factory=Counter)
    _above: bool = False
    _kept_limits: list[str] = field(default_factory=list)

    def convert(self, columns: Mapping[str, Column], written: Collection[str]) -> dict[str, Column]:
        """The `written` columns stay text, so that 1.1 and 1.10 differ."""
        if self.mark == "," and not self.layout.decimal:
            self.notes.append("Read commas in numbers as decimal marks.")
        converted = {
            name: self._column(name, cells, name in written) for name, cells in columns.items()
        }
        self._add_notes()
        return converted

    def _column(self, name: str, cells: Column, written: bool) -> Column:
        if cells.dtype == object:
            cells = np.array([c.strip() if type(c) is str else c for c in cells.tolist()], object)
            if words := {code for code in self.layout.missing if isinstance(code, str)}:
                found = np.array([unmarked(str(cell)) in words for cell in cells])
                cells = self._without(name, cells, found)
            if any(unmarked(text) != text for text in _texts(cells)):  # the column is text
                return np.array([c if c != c else unmarked(c) for c in _as_text(cells)], object)
            cells = cells if written else self._without_unit(name, cells)
        values = (
            self._read(name, cells) if cells.dtype == object else cells.astype(float, copy=False)
        )
        if codes := {code for code in self.layout.missing if not isinstance(code, str)}:
            if values.dtype == object:
                numbers = (to_number(c, self.mark) if isinstance(c, str) else c for c in values)
                found = np.array([number in codes for number in numbers])
            else:
                found = np.isin(values, list(codes))
            values = self._without(name, values, found)
        if not written:
            return values
        # Only the decimal mark changes, so that a code is the same in any file.
        spelt = (str(c).replace(self.mark, ".") if is_number(str(c)) else str(c) for c in cells)
        return np.array(
            [s if v == v else math.nan for s, v in zip(spelt, values, strict=True)], object
        )

    def _without(self, name: str, cells: Column, coded: Column) -> Column:
        self._coded[name] += int(coded.sum())
        return np.where(coded, math.nan, cells)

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

    def _read(self, name: str, cells: Column) -> Column:
        if not mostly_numbers(cells):
            return _as_text(cells)
        texts = _texts(cells)
        distinct = set(texts)
        if "+" in distinct or "++" in distinct:  # coded levels, among which "-" is no gap
            return _as_text(cells)
        gaps = set(filter(is_missing, distinct)) - {UNCALCULATED}
        if all(map(str.isdigit, distinct - gaps)) and any(map(CODE.fullmatch, distinct)):
            self.notes.append(
                f"Kept column {name!r} as text: its digits look like codes, not amounts."
            )
            return _as_text(cells)
        if len(texts) == len(cells) and gaps == distinct and not all(map(is_missing_text, gaps)):
            return _as_text(cells)
        mark = self._column_mark(name, cells, texts)
        read = {text: math.nan if text in gaps else to_number(text, mark) for text in distinct}
        limits = {
            t: m for t, n in read.items() if n is None and (m := DETECTION_LIMIT.fullmatch(t))
        }
        if limits and self.layout.detection_limits:
            share = SUBSTITUTES[self.layout.detection_limits]
            read |= {text: _substitute(limit, share, mark) for text, limit in limits.items()}
            self._limits[name] = sum(text in limits and read[text] is not None for text in texts)
            self._above |= any(text[0] in ">≥" for text in limits)
        words = {text for text, number in read.items() if number is None}
        if not words and not any(isinstance(cell, bool) for cell in cells):
            self.gaps[name] = self.gaps.get(name, set()) | gaps
            return np.array([read.get(cell, cell) for cell in cells.tolist()], dtype=np.float64)
        if words and words <= limits.keys() and not self.layout.detection_limits:
            self._kept_limits.append(name)
        elif words != {UNCALCULATED}:
            at = next(i for i, cell in enumerate(cells) if cell in words or isinstance(cell, bool))
            self.notes.append(
                f"Kept column {name!r} as text: {str(cells[at])!r} on line {self.lines[at]} is "
                "not a number."
            )
        # Later checks look for the stray cell with float(), which must not trip over "1,5".
        numbers = distinct - words - gaps
        if (numbers and plain_gaps([*numbers, "0.0"], ".") is None) or (
            mark == "," and "." in "".join(numbers)
        ):
            return np.array([c if c in words else read.get(c, c) for c in cells.tolist()], object)
        return np.array([math.nan if c in gaps or c != c else str(c) for c in cells], object)

    def _column_mark(self, name: str, cells: Column, texts: list[str]) -> str:
        """Choose the column's decimal mark, refusing to guess what "1,234" means."""
        if self.layout.decimal:
            return self.layout.decimal
        mark = _evident_mark(texts) or self.mark
        grouping = OTHER_MARK[mark]
        grouped = [t for t in texts if grouping in t and to_number(_bare(t), mark) is not None]
        if grouped and all(_TWO_READINGS.fullmatch(_bare(text)) for text in grouped):
            line = self.lines[cells.tolist().index(grouped[0])]
            raise _two_readings(_bare(grouped[0]), name, line)
        return mark

    def _add_notes(self) -> None:
        """One note of each kind, since a wide table may call for it in every column."""

        def counts(cells: Counter[str]) -> str:
            each = listing(list((+cells).items()), show=lambda pair: f"{pair[1]} in {pair[0]!r}")
            return f"{cells.total()} cell{'s' * (cells.total() != 1)} ({each})"

        if gaps := {
            name: spelt
            for name, found in self.gaps.items()
            if (spelt := set(map(str.strip, found)) - {""})
        }:
            spellings = listing(sorted(set().union(*gaps.values())))
            self.notes.append(f"Read {spellings} as missing in {listing(list(gaps))}.")
        for unit, names in {
            "per cent": self.per_cent,
            "durations in hours": self._durations,
        }.items():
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


def _substitute(limit: re.Match[str], share: float, mark: str) -> float | None:
    """Above a limit there is no half or zero, only the limit. "<LOD" has no limit to halve."""
    if limit["sign"] in ">≥" and not math.isnan(share):
        share = 1.0
    if not share > 0:
        return share
    value = to_number(limit["limit"], mark)
    return None if value is None else share * value


def _bare(text: str) -> str:
    return text.lstrip("<>≤≥= ")


def _texts(cells: Sequence[Any] | Column) -> list[str]:
    return [cell for cell in cells if isinstance(cell, str)]


def _evident_mark(texts: list[str]) -> str | None:
    """Return the mark of most of the cells that can be read in only one way."""
    everything = "".join(texts)
    present = [mark for mark in OTHER_MARK if mark in everything]
    votes = dict.fromkeys(OTHER_MARK, 0)
    for text in texts if present else []:
        readable = [mark for mark in votes if to_number(_bare(text), mark) is not None]
        if len(readable) == 1:
            votes[readable[0]] += 1
            if readable == present:
                break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def mostly_numbers(cells: Sequence[Any] | Column) -> bool:
    sample = list(map(str, cells[:: len(cells) // _SAMPLE_CELLS + 1]))
    words = [cell for cell in sample if is_word(cell) and not DETECTION_LIMIT.fullmatch(cell)]
    return sum(not is_missing(cell) for cell in sample) >= 2 * len(words)


def _as_text(cells: Column) -> Column:
    gaps = MISSING_TEXT
    texts = list(map(str, cells.tolist()))
    if "#" in "".join(texts):
        gaps = gaps.union(filter(is_missing_text, texts))
    return np.array([math.nan if text in gaps else text for text in texts], object)
