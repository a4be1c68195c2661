"""What a cell stands for: a number, a name, a missing value, or one beyond a detection limit.

Files, frames and arrays all go by these rules.
"""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import listing

Column = NDArray[Any]
Codes = tuple[float | str, ...] | None  # None: nothing was declared. Empty: there are none.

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
# What read_table puts for a workbook's formula that has no saved result.
UNCALCULATED = "#UNCALCULATED!"
FORMULA_ADVICE = (
    "Open the workbook in a spreadsheet program, recalculate it (Excel: Ctrl+Alt+F9; "
    "LibreOffice: Ctrl+Shift+F9) and save it."
)
DETECTION_LIMIT = re.compile(
    r"(?P<sign>[<>≤≥]|B(?=[DLQ]))=? ?"  # the B of BDL is "below"
    r"(?P<limit>[+\-−]?[.,]?\d[\d.,]*(e[+-]?\d+)?|[LU]{1,2}O[DQ]|M?DL|[QR]L|LQ)",
    re.IGNORECASE,
)
# What "<limit" is read as, in units of the limit.
SUBSTITUTES = {"half": 0.5, "sqrt2": math.sqrt(0.5), "limit": 1.0, "zero": 0.0, "missing": math.nan}
LIMIT_ADVICE = (
    "--detection-limits half, sqrt2, limit or zero puts a number in their place, and "
    "--detection-limits missing with --drop-missing leaves their rows out. These are options for "
    "reading the file."
)

# Rows of nines or another digit, well logs' -999.25, the ends of 16-bit numbers, and 1e30 or so.
_USUAL_CODE = re.compile(
    r"-9|-?99+(\.9+)?|-9\.99+|-999\.25|-?([78])\2{2,}|-?3276[78]|65535|-?1e\+[23]\d"
)
# With fewer distinct values a column may be the levels of a design, which lie where they are put.
_MANY_VALUES = 10
# A gap to the other values, in units of their range, that no smooth law leaves; and one that
# neither a long tail nor a design's levels do.
CLEAR_GAP, _WIDE_GAP = 0.5, 3.0
# Among values that hardly repeat, this many times the count of any other is no chance.
_SPIKE = 3
_AMID_VALUES = (999.9, 9999.9)  # weather records use them in columns that reach higher


def as_number(cell: Any) -> float | None:
    """The cell as a float: NaN if it is missing, and None if it is no number."""
    if cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return math.nan
    if isinstance(cell, np.datetime64 | np.timedelta64 | complex | np.complexfloating):
        return None
    if isinstance(cell, str) and "_" in cell:  # float() would read a name such as 12_3 as 123
        return None
    try:
        return float(cell)
    except (TypeError, ValueError):
        return math.nan if isinstance(cell, str) and not cell.strip() else None
    except OverflowError:
        return math.inf


def as_label(cell: Any) -> str | None:
    """The cell as a name, the same for 3, 3.0 and '3'. None if it is missing."""
    number = as_number(cell)
    if number is not None and math.isnan(number):
        return None
    is_real = isinstance(cell, numbers.Real) and not isinstance(cell, bool)
    if is_real and number is not None and number.is_integer():
        return str(int(cell))
    return str(cell).strip()


def is_missing(cell: str) -> bool:
    """Whether the text means "missing" in a column of numbers."""
    return bool(_MISSING_NUMBER.fullmatch(cell.strip()))


def is_missing_text(cell: str) -> bool:
    """Whether the text means "missing" in a column of words."""
    is_error = cell.startswith("#") and cell != UNCALCULATED and _ERROR_VALUE.fullmatch(cell)
    return cell in MISSING_TEXT or bool(is_error)


def substitute(sign: str, limit: float | None, rule: str) -> float | None:
    """The number for a cell such as "<0.1". None if the rule needs a limit, which "<LOD" lacks."""
    share = SUBSTITUTES[rule]
    if sign in ">≥" and rule != "missing":  # above a limit there is no half or zero
        share = 1.0
    if not share > 0:
        return share
    return None if limit is None else share * limit


def read_codes(given: object) -> Codes:
    """The codes that --missing declares: None if it is not given, and empty for "none"."""
    codes = None if given is None else checks.code_list("--missing", given)
    return () if codes in (("none",), ("",)) else codes


def holds(column: Column, codes: Collection[float | str]) -> Bools:
    """Which cells are one of the codes. Words match in any letter case."""
    amounts = [code for code in codes if not isinstance(code, str)]
    if column.dtype.kind in "fiu":  # single precision rounds -99.9 differently
        return np.isin(
            column, np.array(amounts, column.dtype if column.dtype.kind == "f" else float)
        )
    if not codes:
        return np.zeros(len(column), bool)
    words = {code.casefold() for code in codes if isinstance(code, str)}

    def is_code(cell: Any) -> bool:
        return as_number(cell) in amounts or (as_label(cell) or "").casefold() in words

    return np.array([is_code(cell) for cell in column], bool)


def blanked(column: Column, where: Bools) -> Column:
    """The column, with a missing value in the marked cells."""
    if not where.any():
        return column
    return np.where(where, np.nan if column.dtype.kind in "fiu" else np.array(None), column)


def refuse_codes(
    values: Floats, names: Sequence[str], place: Callable[[int], str], beside: Floats | None = None
) -> None:
    """Refuses values such as -99 that seem to mean "not measured", and were not declared.

    `place` names a row. `beside` are further rows to judge by, such as the training rows.
    """
    both = values if beside is None else np.vstack([values, beside])
    if not both.size:
        return
    lowest, highest = np.fmin.reduce(both), np.fmax.reduce(both)
    # A quick screen of the ends, since the search below sorts a whole column.
    may_hold_one = (lowest < -99) | ((lowest < 0) & ((both == lowest).sum(axis=0) > 1))
    may_hold_one |= _are_usual_codes(lowest) | _are_usual_codes(highest)
    for code in _AMID_VALUES:
        may_hold_one |= (both == code).any(axis=0)
    found = [
        (value, j)
        for j in np.flatnonzero(may_hold_one & (lowest < highest)).tolist()
        for value in _stand_ins(both[:, j])
        if (values[:, j] == value).any()
    ]
    if not found:
        return
    codes = list(dict.fromkeys(f"{value:.7g}" for value, _ in found))
    rows = np.flatnonzero(np.any([values[:, j] == value for value, j in found], axis=0))
    raise InputError(
        f"{' and '.join(codes)} may stand for 'not measured', in {len(rows):,} "
        f"row{'s' * (len(rows) > 1)} of {listing(list(dict.fromkeys(names[j] for _, j in found)))} "
        f"(first: {place(rows[0])}). If so, give missing=[{', '.join(codes)}] "
        f"(--missing={','.join(codes)}). If all values are real, give missing=[] (--missing none)."
    )


def _are_usual_codes(values: Floats) -> Bools:
    return np.array([bool(_USUAL_CODE.fullmatch(f"{each:.7g}")) for each in values.tolist()], bool)


def coded_cells(column: Floats, low: float, high: float) -> Bools:
    """Which values of new rows are codes, given the range of the training values."""
    far = np.maximum(low - column, column - high) > CLEAR_GAP * (high - low)
    # A setting of -9, 99 or 99.9 is plausible from further off.
    is_mild = (column >= -9) & (column < 100)
    far &= ~is_mild | (np.maximum(low - column, column - high) > _WIDE_GAP * (high - low))
    far[far] = _are_usual_codes(column[far])
    return np.asarray(far)


def _stand_ins(column: Floats) -> Iterator[float]:
    """The values that seem to be codes: usual ones, or a negative whole number at the end."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    is_high = np.arange(len(values)) >= len(values) - _SPIKE
    near = np.flatnonzero((values < 0) | is_high | np.isin(values, _AMID_VALUES))
    near = near[(near < _SPIKE) | (counts[near] > 1) | (values[near] > 0)]
    usual = near[_are_usual_codes(values[near])].tolist()
    for i in sorted({0, *usual}) if len(values) > 2 else ():
        # One code must not hide another.
        codes = [i, *(j for j in usual if abs(values[j]) >= abs(values[i]) or i not in usual)]
        others, their_counts = np.delete(values, codes), np.delete(counts, codes)
        judge = _code_stands_out if i in usual else _end_stands_out
        if len(others) > 1 and judge(values[i], counts[i], others, their_counts):
            yield float(values[i])


def _gap(value: float, others: Floats) -> float:
    """The distance from the sorted `others`, in units of their range. Negative inside it."""
    return float(max(others[0] - value, value - others[-1]) / (others[-1] - others[0]))


def _code_stands_out(value: float, count: int, others: Floats, counts: Indices) -> bool:
    """Whether a usual code is too far from the other values, or too frequent, to be one."""
    gap, are_many = _gap(value, others), len(others) >= _MANY_VALUES
    if gap > _WIDE_GAP or (value < 0 <= others[0] and (count > 1 or value != -9)):
        return True
    # Prices and percentages do pile up at 999 and 99.9.
    is_spike = count >= _SPIKE * counts.max() and (value < -9 or value in _AMID_VALUES)
    return are_many and (is_spike or (gap > CLEAR_GAP and (count > 1 or not -9 <= value < 100)))


def _end_stands_out(value: float, count: int, others: Floats, counts: Indices) -> bool:
    """Whether the lowest value, such as -1 or -200, recurs and lies apart from the others."""
    if value >= 0 or value != round(value) or count < 2 or len(others) < _MANY_VALUES:
        return False
    # Whole numbers or a grid may just run on below zero.
    is_apart = others[0] >= 0 and others[0] - value > 2 * np.median(np.diff(others))
    return bool(_gap(value, others) > _WIDE_GAP or (is_apart and count > np.median(counts)))
