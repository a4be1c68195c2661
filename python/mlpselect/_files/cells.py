"""What a cell holds: a number in either decimal convention, a missing value or a word."""

import re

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
