"""What a cell holds: a number in either decimal convention, a missing value or a word."""

import re
from collections.abc import Iterable
from typing import Any

from mlpselect._table.cells import UNCALCULATED

# A spreadsheet's error values in any language, and a number too wide for its column.
_ERROR = (
    r"#[¡¿]?[^\W\da-z_][^\Wa-z]*([/. ][^\Wa-z]+)?[!?]|#\w/\w|##+|Err:5\d\d"
    r"|#(NV|YOK|HIÁNYZIK|NEDOSTUPNÝ|NENÍ_K_DISPOZICI|GETTING_DATA)"
)
_MISSING_NUMBER = re.compile(
    r"(?i:|n\.?[ad]\.?|n/[ad]|[+-]?nan|<na>|null|none|nil|missing|\\n|\?+|\*+|\.+|[-–—]+"
    r"|-?nan\(ind\)|-?1[.,]#(ind|qnan)0*"  # as Microsoft's C prints NaN
    rf"|#(nv|error|div/0!?|value!|ref!|num!|name\?|null!|wert!|zahl!))|{_ERROR}"
)
_ERROR_VALUE = re.compile(_ERROR)
# Fewer spellings, because "none" and "-" are ordinary levels of a category.
MISSING_TEXT = frozenset(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "?"])
_LIVE = re.compile(r"[\t\r]|\s*[=+\-@]|#(?!\d*$)")
_PLAIN_NUMBER = re.compile(r"(0|[1-9]\d{0,14})(\.\d*[1-9])?")  # as a label, it is spelt the same
CLOCK = re.compile(r"(?P<days>\d+ days?,? )?(?P<hours>\d+):[0-5]\d(?P<seconds>:[0-5]\d([.,]\d+)?)?")
_GROUPING_SPACES = " \u00a0\u202f\u2009'’"
OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[+\-−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING_SPACES}]\d{{3}})+)"
        rf"(?:[{mark}]\d+|\.(?<=[{mark}]))?|[{mark}]\d+)(?:e[+\-−]?\d+|d[+-]\d+)?"
        r"|[+\-−]?(?a:inf(?:inity)?)",
        re.IGNORECASE,
    )
    for mark, other in OTHER_MARK.items()
}
_TO_PYTHON = {
    mark: str.maketrans(f"{mark}−dD", ".-ee", other + _GROUPING_SPACES)
    for mark, other in OTHER_MARK.items()
}


def is_missing(cell: str) -> bool:
    return bool(_MISSING_NUMBER.fullmatch(cell.strip()))


def is_missing_text(cell: str) -> bool:
    is_error = cell.startswith("#") and cell != UNCALCULATED and _ERROR_VALUE.fullmatch(cell)
    return cell in MISSING_TEXT or bool(is_error)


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


def without_per_cent(cell: str) -> str:
    """The number in "12.5 %"; any other cell as it is."""
    text = cell.rstrip()
    if text.endswith("%") and is_number(text[:-1].lstrip("<>≤≥= ")):
        return text[:-1].strip()
    return cell


def is_live(text: str) -> bool:
    """Whether a spreadsheet would run the text, or a row that starts with it is a comment."""
    return bool(_LIVE.match(text))


def marked_name(text: str) -> str:
    """The text, behind an apostrophe if it `is_live`.

    What `unmarked` would shorten gets one too, so that it undoes this for any text.
    """
    return f"'{text}" if is_live(text) or unmarked(text) != text else text


def marked(column: Iterable[Any]) -> list[Any]:
    """A column's cells as `marked_name` gives them, also marking text that reads as a value."""
    cells = list(column)
    # Words such as "none" are gaps only among numbers.
    has_numbers = any(isinstance(cell, str) and is_number(cell) for cell in cells)

    def mark(text: str) -> str:
        is_gap = is_missing(text) if has_numbers else is_missing_text(text)
        changes = is_gap or (_is_amount(text) and not _PLAIN_NUMBER.fullmatch(text))
        return f"'{text}" if changes and text.strip() else marked_name(text)

    return [mark(cell) if isinstance(cell, str) else cell for cell in cells]


def unmarked(cell: str) -> str:
    """Without an apostrophe that marks it as text. That of 'tis is part of the text."""
    if (bare := cell.lstrip("'")) == cell or not bare.strip():
        return cell
    return cell[1:] if is_live(bare) or is_missing(bare) or _is_amount(bare) else cell


def _is_amount(text: str) -> bool:
    return is_number(without_per_cent(text)) or bool(CLOCK.fullmatch(text))
