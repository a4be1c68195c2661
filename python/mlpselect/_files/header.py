"""Find the header among titles, units and data, from where the numbers are."""

import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import dropwhile, groupby, pairwise
from statistics import correlation, median

from mlpselect._errors import InputError
from mlpselect._files.cells import is_number, is_word, to_number, without_per_cent
from mlpselect._files.grid import Row
from mlpselect._table.labels import has_label_header
from mlpselect._table.values import DETECTION_LIMIT, is_missing

_SAMPLE_CELLS, _FEWEST_ROWS, _MOST_ROWS = 6_000, 12, 60
_MOST_AXES = 3
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°µμ²³‰].*|[^\W\d]{1,4}\d?([/·*^][\w^-]{1,5})+|1/\w+|-+|units?"
    r"|[kcmnhMG]?(m[23]?|g|s|[lL]|Pa|N|Nm|J|Wh?|V|A|Hz|bar|mol)|[CFKht]|deg ?[CF]?|rad|rpm"
    r"|pp[mb]|psi|min|sec|hr|days?|years?|ft|in|lbs?|mph|dB|pct|a\.?u\.?|AU|EUR|USD"
)
_TYPE_OR_ROLE = re.compile(
    r"[cds]|continuous|discrete|string|str|text|char(acter)?|nominal|ordinal|categor(y|ical)|factor"
    r"|num(eric(al)?|ber)?|real|double|(float|int)\d*|integer|bool(ean)?|logical|object|date(time)?"
    r"|time|<\w+>|class|meta|ignore|weight|id|label|(in|out)put|feature|predictor|target|response"
    r"|(meta)?data|type|role|variable|parameter|objective|result"
    r"|(in)?dependent|\d+[dns]",  # the last is USGS's width and type
    re.IGNORECASE,
)
_AXIS_LABEL = re.compile(
    r"(wave ?(length|number)|(raman )?shift|pixel|channel|energy|frequency)?s?\W*"
    r"(nm|[µμu]m|k?ev|[mgt]?hz|cm\W{0,2}[1¹]|1/cm)?\W*",
    re.IGNORECASE,
)
# An axis, or else its reciprocal, is this straight in spite of a spectrometer's calibration.
_STRAIGHT = 0.999


@dataclass(frozen=True)
class Shape:
    """What a typical data row looks like."""

    width: int
    used: list[int]  # columns that are usually filled
    numeric: list[int]  # those of them that usually hold numbers
    missing: Collection[object]  # the declared codes
    per_cent: Collection[int]  # the columns whose numbers usually carry that sign

    @classmethod
    def of(cls, rows: list[Row], missing: Collection[object] = ()) -> "Shape":
        sample = [row.cells for row in rows[:: len(rows) // _sample_size(rows) + 1]]
        counts = [sum(map(is_number, map(without_per_cent, cells))) for cells in sample]
        weights: Counter[int] = Counter()
        for cells, count in zip(sample, counts, strict=True):
            weights[len(cells)] += count if any(counts) else len(cells)
        width = max(weights, key=weights.__getitem__)
        rich = [pair for pair in zip(sample, counts, strict=True) if len(pair[0]) == width]
        most = max(count for _, count in rich)
        typical = [cells for cells, count in rich if 2 * count >= most]
        used, numeric, per_cent = [], [], set()
        for index, column in enumerate(zip(*typical, strict=True)):
            if 2 * sum(bool(cell.strip()) for cell in column) >= len(column):
                used.append(index)
                if sum(without_per_cent(c) != c for c in column) > sum(map(is_number, column)):
                    per_cent.add(index)
                    column = tuple(map(without_per_cent, column))
                words = sum(is_word(cell) and cell.strip() not in missing for cell in column)
                if sum(map(is_number, column)) >= max(1, words):
                    numeric.append(index)
        return cls(width, used or list(range(width)), numeric, missing, per_cent)

    def in_numeric(self, row: Row) -> list[str]:
        """The row's cells in the numeric columns, without "%" or the "<" of a detection limit."""
        # "<0.1" is a reading below a detection limit, so it marks a row as data.
        cells = [
            (without_per_cent(row.cells[at]) if at in self.per_cent else row.cells[at]).strip()
            for at in self.numeric
            if at < len(row.cells)
        ]
        return [_limit(cell) if cell.startswith(tuple("<>≤≥Bb")) else cell for cell in cells]

    def words(self, row: Row) -> list[str]:
        """The words that stand where numbers belong."""
        return [cell for cell in self.in_numeric(row) if is_word(cell) and cell not in self.missing]

    def count_numbers(self, row: Row) -> int:
        return sum(map(is_number, self.in_numeric(row)))

    def is_full(self, row: Row) -> bool:
        """Whether the row spans the table, as a title does not. Its corner may be empty."""
        filled = [at for at in self.used if at < len(row.cells) and row.cells[at].strip()]
        return 2 * len(filled) > len(self.used) or (bool(filled) and filled == self.used[1:])

    def is_data(self, row: Row) -> bool:
        return self.is_full(row) and self.count_numbers(row) > 0 and not self.words(row)

    def is_names(self, row: Row) -> bool:
        if len(self.words(row)) > self.count_numbers(row):
            return self.is_full(row)
        # R leaves out the corner, which shifts the names off their columns.
        return len(row.cells) == self.used[-1] > 1 and all(map(is_word, row.cells))

    def is_units(self, row: Row) -> bool:
        cells = [cell for cell in self.in_numeric(row) if cell and cell != "1"]
        units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells if without_per_cent(cell) == cell)
        return bool(self.words(row)) and not any(map(is_number, cells)) and 2 * units >= len(cells)


def find_header(rows: list[Row], shape: Shape) -> int | None:
    """The header's index in `rows`, or None if the table has none."""
    if not shape.numeric:
        return next((at for at, row in enumerate(rows) if shape.is_full(row)), 0)
    data = next((at for at, row in enumerate(rows) if shape.is_data(row)), None)
    if data is None:  # every row has a stray word
        data = next(at for at, row in enumerate(rows) if shape.count_numbers(row))
    names = next((at for at in reversed(range(data)) if shape.is_names(rows[at])), None)
    after = 0 if names is None else names + 1
    top = next((at for at in range(after, data) if _spans(rows[at], shape)), data)
    below = _data_below(rows, top, shape)
    if names is None or not _could_name_columns(rows[names], shape):
        verdict = _is_numeric_header(rows[top], below, shape)
        if verdict is None and names is None:
            raise InputError(
                f"{rows[top]} could be column names or data. "
                f"Give --header {rows[top].line} or --header none."
            )
        if verdict:
            return top
    elif len(shape.numeric) >= 5 and _is_axis(rows[top], below, shape):
        raise _two_headers(rows[names], rows[top])
    return None if names is None else _above_units(rows, names, shape)


def count_subheaders(names: Row, body: list[Row], shape: Shape, *, given: bool) -> int:
    """The number of lines of units, types, roles or further axes below the names."""
    for at, row in enumerate(body[:_MOST_ROWS]):
        words, numbers = set(shape.words(row)), shape.count_numbers(row)
        if shape.is_units(row) or _is_types_or_roles(row):
            continue
        if numbers:
            # Three numbers may rise by chance, unless beside a word or below more numbers.
            enough = numbers >= (3 if shape.count_numbers(names) or words else 5)
            if not (enough and _is_axis(row, _data_below(body, at, shape), shape)):
                return at
        elif len(words) < 2 and "".join(row.cells).strip("-–— "):
            # One word, such as "lost", may stand for a sample's values.
            recurs = any(words & set(shape.words(r)) for r in body[at + 1 : at + _MOST_ROWS])
            if not (given and words) or recurs:
                return at
    return min(len(body), _MOST_ROWS)


def first_data_row(rows: list[Row], shape: Shape) -> int:
    """The index at which a table without a header starts."""
    for at, row in enumerate(rows):
        first = next(cell for cell in row.cells if cell.strip())
        sparse_data = not shape.words(row) and (shape.count_numbers(row) or is_missing(first))
        if len(row.cells) != shape.width and not shape.count_numbers(row):
            continue
        if _spans(row, shape) or (sparse_data and len(row.cells) > shape.used[-1]):
            return at
    return 0


def _limit(cell: str) -> str:
    found = DETECTION_LIMIT.fullmatch(cell)
    return cell if not found else found["limit"] if is_number(found["limit"]) else "?"


def _sample_size(rows: list[Row]) -> int:
    return min(max(_SAMPLE_CELLS // len(rows[len(rows) // 2].cells), _FEWEST_ROWS), _MOST_ROWS)


def _data_below(rows: list[Row], at: int, shape: Shape) -> list[Row]:
    """The rows to compare row `at` with, less those right below it that could be axes too."""
    below = list(filter(shape.is_data, rows[at + 1 : at + _sample_size(rows)]))
    for count, row in enumerate(below[:_MOST_AXES]):
        values = _distinct_values(row, shape)
        if len(values) < 3 or not _is_ordered(values):
            rest = below[count:]
            return rest if count and _is_remote(below[0], rest, shape) else below
    return below


def _distinct_values(row: Row, shape: Shape) -> list[float]:
    """The row's numbers, less neighbours that rounding has made equal."""
    return [value for value, _ in groupby(_values(row, shape).values())]


def _is_types_or_roles(row: Row) -> bool:
    cells = [cell.strip() for cell in row.cells if cell.strip()]
    known = sum(bool(_TYPE_OR_ROLE.fullmatch(cell)) for cell in cells)
    if len(cells) > 2 and {cell.lower() for cell in cells} == {"x", "y"}:
        return True
    return 2 * known > len(cells) and not any(map(is_number, cells))


def _spans(row: Row, shape: Shape) -> bool:
    return shape.is_full(row) and len(row.cells) >= shape.used[-1]


def _could_name_columns(row: Row, shape: Shape) -> bool:
    names = [cell.strip() for cell in row.cells if cell.strip()]
    return (
        shape.is_names(row)
        and len(set(names)) == len(names) >= len(shape.used) - 1
        and not names[0].endswith(":")
    )


def _above_units(rows: list[Row], lowest: int, shape: Shape) -> int:
    """The header's index: the `lowest` row of words, or one above it if that gives units."""
    for at in reversed(range(max(lowest - _FEWEST_ROWS, 0), lowest)):
        if not (_is_types_or_roles(rows[at + 1]) or shape.is_units(rows[at + 1])):
            break
        described = any(map(_is_types_or_roles, rows[at + 1 : lowest + 1]))
        is_names = _could_name_columns(rows[at], shape) and not shape.is_units(rows[at])
        if described and is_names and not _is_types_or_roles(rows[at]):
            return at if rows[at].line + lowest - at == rows[lowest].line else lowest
    if lowest == 0:
        return lowest
    upper, lower = rows[lowest - 1 : lowest + 1]
    aligned = upper.line + 1 == lower.line and len(upper.cells) == len(lower.cells)
    if shape.is_units(lower) and _spans(upper, shape):
        bracketed = lower.cells[-1].strip().endswith((")", "]"))
        return lowest - 1 if aligned or bracketed else lowest
    if (
        aligned
        and _could_name_columns(upper, shape)
        and all(map(str.strip, shape.in_numeric(upper)))
    ):
        raise _two_headers(upper, lower)
    return lowest


def _two_headers(upper: Row, lower: Row) -> InputError:
    return InputError(
        f"{upper} and {lower} could each hold the column names. "
        f"Give --header {upper.line} or --header {lower.line}."
    )


def _is_numeric_header(row: Row, below: list[Row], shape: Shape) -> bool | None:
    """Whether a first row of numbers holds names, such as wavelengths. None if in doubt."""
    axis, words = list(_values(row, shape).values()), shape.words(row)
    others = [list(_values(other, shape).values()) for other in below]
    corner = [row.cells[at] for at in shape.used if at not in shape.numeric and at < len(row.cells)]
    is_named = bool(words) or any(not c.strip() or has_label_header(c) for c in corner)
    above_fractions = any(value % 1 for values in others for value in values)
    # A frame made from an array has the labels 0, 1, ..., perhaps in another order.
    are_labels = above_fractions and len(axis) > 1 and sorted(axis) == list(range(len(axis)))
    is_even = _is_even(axis) and 2 * sum(map(_is_even, others)) < len(others)
    is_far = (_is_ordered(axis) or bool(words)) and _is_remote(row, below, shape)
    # One sign of an axis may be chance, and two are not.
    is_long = len(axis) >= 5 and _is_ordered(axis) and (above_fractions or is_far or is_named)
    signs = are_labels + is_even + is_far
    if _is_regular_alone(row, below, shape) or (signs and signs + is_named + is_long > 1):
        return True
    is_odd = are_labels or (is_even and len(axis) > 3) or (is_far and len(axis) + len(below) > 4)
    return None if words or is_odd or (is_named and is_long) else False


def _values(row: Row, shape: Shape) -> dict[int, float]:
    values = {}
    for index, cell in zip(shape.numeric, shape.in_numeric(row), strict=False):
        value = to_number(cell.replace(",", "."), ".")
        if value is not None and math.isfinite(value):
            values[index] = value
    return values


def _is_ordered(values: list[float]) -> bool:
    steps = [second - first for first, second in pairwise(values)]
    return bool(steps) and (min(steps) > 0 or max(steps) < 0)


def _is_regular(row: Row, shape: Shape) -> bool:
    """Whether most of the row rises or falls as an axis does, in whatever unit."""
    slopes = groupby(pairwise(_distinct_values(row, shape)), key=lambda pair: pair[1] > pair[0])
    pairs = max((list(run) for _, run in slopes), key=len, default=[])
    run = [first for first, _ in pairs[:1]] + [second for _, second in pairs]
    if 2 * len(run) <= len(shape.numeric):
        return False
    label = row.cells[0].strip() if any(map(str.isalpha, row.cells[0])) else ""
    if len(label) > 1 and _AXIS_LABEL.fullmatch(label):
        return len(run) >= 5
    forms = [run, [1 / value for value in run]] if all(run) else [run]
    return len(run) >= 10 and any(
        abs(correlation(range(len(run)), [v / max(map(abs, form)) for v in form])) > _STRAIGHT
        for form in forms
    )


def _is_regular_alone(row: Row, below: list[Row], shape: Shape) -> bool:
    """Whether the row is regular, and past any further axes no sample is."""
    if not _is_regular(row, shape):
        return False
    samples = list(dropwhile(bool, (_is_regular(other, shape) for other in below)))
    return bool(samples) and not any(samples)


def _is_even(values: list[float]) -> bool:
    steps = [abs(second - first) for first, second in pairwise(values)]
    return len(steps) > 1 and _is_ordered(values) and max(steps) <= 1.02 * min(steps)


def _is_remote(row: Row, below: list[Row], shape: Shape) -> bool:
    """Whether most of the row's numbers lie far from all others in their columns."""
    others = [_values(other, shape) for other in below]
    far = []
    for index, value in _values(row, shape).items():
        if column := [values[index] for values in others if index in values]:
            centre = median(column)
            # A few rows understate the spread, so their size counts as well.
            spread = max(max(column) - min(column), abs(centre) / len(column))
            far.append(abs(value - centre) > 3 * spread)
    return bool(far) and sum(far) >= 0.8 * len(far)


def _is_axis(row: Row, below: list[Row], shape: Shape) -> bool:
    """Whether a row below the names holds wavelengths or channel numbers."""
    values = _distinct_values(row, shape)
    others = [list(_values(other, shape).values()) for other in below]
    if _is_regular_alone(row, below, shape):
        return True
    if not _is_ordered(values) or 2 * len(values) <= shape.count_numbers(row):
        return False
    if values[0] <= 2 and values == [values[0] // 1 + at for at in range(len(shape.numeric))]:
        return len(others) > 2 and all(any(v % 1 for v in each) for each in others)  # numbering
    # Where the samples' values rise too, as on a growth curve, it takes more than a far row.
    stands_out = _is_even(values) or 2 * sum(map(_is_ordered, others)) < len(others)
    return stands_out and _is_remote(row, below, shape)
