"""What cells hold: numbers in either decimal convention, missing values or text."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlpselect._errors import InputError
from mlpselect._findings.wording import listing
from mlpselect._table.labels import CODE

_MISSING_NUMBER = re.compile(
    r"|n\.?[ad]\.?|n/[ad]|[+-]?nan|<na>|null|none|nil|missing|\\n|\?+|\*+|\.+|[-–—]+"
    r"|#(n/a|nv|div/0!|value!|ref!|num!|name\?|null!|wert!|zahl!)",
    re.IGNORECASE,
)
# Fewer spellings, because "none" and "-" are ordinary levels of a category.
_MISSING_TEXT = frozenset(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "?"])
_GROUPING_SPACES = " \u00a0\u202f\u2009'’"
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[+\-−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING_SPACES}]\d{{3}})+)"
        rf"(?:[{mark}]\d+|\.(?<=[{mark}]))?|[{mark}]\d+)(?:e[+\-−]?\d+|d[+-]\d+)?"
        r"|[+\-−]?inf(?:inity)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}
_TO_PYTHON = {
    mark: str.maketrans(f"{mark}−dD", ".-ee", other + _GROUPING_SPACES)
    for mark, other in _OTHER_MARK.items()
}
_TWO_READINGS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")


def is_missing(cell: str) -> bool:
    return bool(_MISSING_NUMBER.fullmatch(cell.strip()))


def to_number(cell: str, mark: str) -> float | None:
    """Read a cell whose decimal mark is `mark`; None if it is no number."""
    cell = cell.strip()
    return float(cell.translate(_TO_PYTHON[mark])) if _NUMBER[mark].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number under either decimal mark."""
    cell = cell.strip()
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def is_plain_amounts(cells: list[str], mark: str) -> bool:
    """Tell whether a sample of a column holds ordinary numbers, with no hint of codes."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if not filled or _plain_numbers(filled, mark) is None or _holds_codes(filled):
        return False
    # Elsewhere in the column, numbers of one length may be padded with zeros.
    return not (all(map(str.isdigit, filled)) and set(map(len, filled)) == {len(filled[0])} != {1})


def convert_columns(
    columns: dict[str, list[str]], lines: Sequence[int], marks: dict[str, str], notes: list[str]
) -> dict[str, NDArray[Any]]:
    """Give each column its type: float64 if it holds only numbers and gaps, else objects."""
    converted = {
        name: _convert(name, cells, marks[name], lines, notes) for name, cells in columns.items()
    }
    # One note for them all, since a wide table may have gaps in every column.
    gaps = {
        name: spellings
        for name, values in converted.items()
        if values.dtype.kind == "f"
        and (
            spellings := {columns[name][at].strip() for at in np.isnan(values).nonzero()[0]} - {""}
        )
    }
    if gaps:
        spelt = listing(sorted(set().union(*gaps.values())))
        notes.append(f"Read {spelt} as missing in {listing(list(gaps))}.")
    return converted


def decimal_marks(
    columns: dict[str, list[str]], lines: Sequence[int], decimal: str | None, notes: list[str]
) -> dict[str, str]:
    """Choose each column's decimal mark, refusing to guess what "1,234" means."""
    if decimal:
        return dict.fromkeys(columns, decimal)
    with_commas = [
        name for name, cells in columns.items() if "," in "".join(cells) and _mostly_numbers(cells)
    ]
    evident = {name: _evident_mark(columns[name]) for name in with_commas}
    usual = "," if "," in evident.values() else "."
    if usual == ",":
        notes.append("Read commas in numbers as decimal marks.")
        evident |= {name: _evident_mark(columns[name]) for name in columns.keys() - evident.keys()}
    marks = {name: evident.get(name) or usual for name in columns}
    for name, cells in columns.items():
        grouping = _OTHER_MARK[marks[name]]
        if name not in evident or grouping not in "".join(cells) or not _mostly_numbers(cells):
            continue
        grouped = [
            (line, cell.strip())
            for line, cell in zip(lines, cells, strict=True)
            if grouping in cell and to_number(cell, marks[name]) is not None
        ]
        if grouped and all(_TWO_READINGS.fullmatch(cell) for _, cell in grouped):
            line, cell = grouped[0]
            raise InputError(
                f"{cell!r} in column {name!r}, line {line}, is {to_number(cell, '.'):g} with "
                f"--decimal . and {to_number(cell, ','):g} with --decimal , so give one of them."
            )
    return marks


def _evident_mark(cells: list[str]) -> str | None:
    """Return the mark of most of the cells that can be read in only one way."""
    text = "".join(cells)
    present = [mark for mark in _OTHER_MARK if mark in text]
    votes = dict.fromkeys(_OTHER_MARK, 0)
    for cell in cells if present else []:
        readable = [mark for mark in votes if _NUMBER[mark].fullmatch(cell.strip())]
        if len(readable) == 1:
            votes[readable[0]] += 1
            if readable == present:
                break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _mostly_numbers(cells: list[str]) -> bool:
    sample = cells[:: len(cells) // 200 + 1]
    return sum(map(is_number, sample)) >= sum(map(is_word, sample))


def _plain_numbers(cells: list[str], mark: str) -> NDArray[np.float64] | None:
    """Convert a column in one sweep if float() reads every cell rightly."""
    text = "\0".join(cells)
    if "_" in text or _OTHER_MARK[mark] in text:  # float() takes "1_2" for 12
        return None
    if mark == ",":
        cells = text.replace(",", ".").split("\0")
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return None


def _holds_codes(cells: list[str]) -> bool:
    return all(cell.strip().isdigit() or is_missing(cell) for cell in cells) and any(
        CODE.fullmatch(cell.strip()) for cell in set(cells)
    )


def _convert(
    name: str, cells: list[str], mark: str, lines: Sequence[int], notes: list[str]
) -> NDArray[Any]:
    if _holds_codes(cells):
        notes.append(f"Kept column {name!r} as text: its digits look like codes, not amounts.")
        return _as_text(cells)
    if (plain := _plain_numbers(cells, mark)) is not None:
        return plain
    distinct = set(cells)
    gaps = set(filter(is_missing, distinct))
    if gaps == distinct and not _MISSING_TEXT.issuperset(map(str.strip, gaps)):
        return _as_text(cells)
    values = _plain_numbers(["nan" if cell in gaps else cell for cell in cells], mark)
    if values is None:
        numbers = [math.nan if cell in gaps else to_number(cell, mark) for cell in cells]
        if None in numbers:
            return _with_words(name, cells, numbers, mark, lines, notes)
        values = np.array(numbers, dtype=np.float64)
    return values


def _with_words(
    name: str,
    cells: list[str],
    numbers: list[float | None],
    mark: str,
    lines: Sequence[int],
    notes: list[str],
) -> NDArray[np.object_]:
    found = [
        cell
        for cell, number in zip(cells, numbers, strict=True)
        if number is not None and not math.isnan(number)
    ]
    if len(found) < numbers.count(None):
        return _as_text(cells)
    stray = numbers.index(None)
    notes.append(
        f"Kept column {name!r} as text: {cells[stray].strip()!r} on line {lines[stray]} "
        "is not a number."
    )
    # Later checks look for the stray cell with float(), which must not trip over "1,5".
    as_written = mark == "." or "." not in "".join(found)
    keep_spelling = as_written and _plain_numbers(found, ".") is not None
    return np.array(
        [
            cell.strip() if number is None or (keep_spelling and not math.isnan(number)) else number
            for cell, number in zip(cells, numbers, strict=True)
        ],
        dtype=object,
    )


def _as_text(cells: list[str]) -> NDArray[np.object_]:
    stripped = map(str.strip, cells)
    return np.array([math.nan if cell in _MISSING_TEXT else cell for cell in stripped], object)
