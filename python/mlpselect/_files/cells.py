"""How a file spells a cell: numbers in either decimal convention, and text marked as such."""

import re
from collections.abc import Iterable
from typing import Any

from mlpselect._table.values import is_missing, is_missing_text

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


def to_number(cell: str, mark: str) -> float | None:
    """The number in a cell whose decimal mark is `mark`, or None if it is no number."""
    if OTHER_MARK[mark] not in cell and "_" not in cell:  # float() takes "1_2" for 12
        try:
            return value if (value := float(cell.replace(mark, "."))) == value else None
        except ValueError:
            pass
    cell = cell.strip()
    return float(cell.translate(_TO_PYTHON[mark])) if _NUMBER[mark].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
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
    """The text, behind an apostrophe if it `is_live` or if `unmarked` would shorten it."""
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
    """The cell without an apostrophe that marks it as text. That of 'tis is part of the text."""
    if (bare := cell.lstrip("'")) == cell or not bare.strip():
        return cell
    return cell[1:] if is_live(bare) or is_missing(bare) or _is_amount(bare) else cell


def _is_amount(text: str) -> bool:
    return is_number(without_per_cent(text)) or bool(CLOCK.fullmatch(text))
