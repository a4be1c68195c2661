"""Tables with one sample to a column."""

import re
from collections.abc import Mapping

import numpy as np

from mlpselect._checks import MAX_COLUMNS
from mlpselect._files.cells import is_number, is_word
from mlpselect._files.grid import Grid, Row
from mlpselect._files.header import Shape
from mlpselect._files.layout import lacks_corner, squared, without_trimmings
from mlpselect._table.labels import has_label_header
from mlpselect._table.values import Column, as_number

_AXIS_NAME = re.compile(
    r"wave ?(len|num)|wvl|lambda|λ|raman|shift|channel|m/z|\bnm\b|cm\W{0,2}[1¹]|1/cm|2.?theta",
    re.IGNORECASE,
)
_VARIABLES_NAME = re.compile(r"(variable|parameter|analyte|feature|property)s?", re.IGNORECASE)
_FEWEST_CHANNELS = 10


def transposed(grid: Grid) -> Grid:
    """The grid whose lines are this one's columns, without the titles and remarks around them."""
    rows = without_trimmings(grid, None)
    shape = Shape.of(rows)
    # A variable may be mostly missing, but unlike a title it has more than a name.
    inside = [row for row in rows if shape.is_full(row) or _is_sparse_variable(row, shape)] or rows
    first, last = next(filter(shape.is_full, inside), inside[0]).line, inside[-1].line
    grid.note_skipped("the title", [row for row in rows if row.line < first])
    grid.note_skipped("the comments", grid.comments)
    grid.note_skipped("the footer", [row for row in rows if row.line > last])
    top, *rest = [row for row in rows if first <= row.line <= last]
    cornerless = bool(rest) and lacks_corner(grid, top, rest, shape)
    rows = squared(grid, None, rest if cornerless else [top, *rest], shape)
    columns = [column.tolist() for column in grid.columns(rows)]
    if cornerless:
        names = ["", *top.cells, *[""] * len(columns)]
        columns = [[name, *cells] for name, cells in zip(names, columns, strict=False)]
    by_line = dict(enumerate(columns, 1))
    if len(columns) > 2 and _only_counts(*([str(c).strip() for c in each] for each in columns[:3])):
        del by_line[1]
        grid.notes.append("Skipped the first column, which counts the rows.")
    grid.notes.append(
        "Read one sample to a column, so from here on a line means a column of the file."
    )
    return Grid.of(by_line, grid.notes)


def _is_sparse_variable(row: Row, shape: Shape) -> bool:
    return len(row.cells) >= shape.width and shape.count_numbers(row) > 0


def _only_counts(first: list[str], second: list[str], third: list[str]) -> bool:
    """Whether the first column is a frame's index, before the one that names the variables."""
    counts = any(first == ["", *map(str, range(n, n + len(first) - 1))] for n in (0, 1))
    is_axis = _AXIS_NAME.search(second[0]) or (is_word(second[0]) and is_number(third[0]))
    return counts and bool(is_axis or all(map(is_word, second[1:])))


def names_samples(first: Column) -> bool:
    """Whether the first row of a transposed file holds the samples' names, and no variable."""
    if first.dtype != object:
        return len(first) > 2 and bool((np.diff(first) == 1).all())
    return len(set(first)) == len(first) and all(as_number(cell) is None for cell in first)


def transposition_hint(columns: Mapping[str, Column], row_names: str | None) -> list[str]:
    """A note if the first column looks like a list of channels or variables."""
    for name, cells in list(columns.items())[: 2 if row_names else 1]:
        if len(columns) < 4 or len(cells) > MAX_COLUMNS:
            break
        is_corner = name == row_names or has_label_header(name)
        if _VARIABLES_NAME.fullmatch(name) and cells.dtype == object:
            is_axis = len(set(cells)) == len(cells)
        elif _AXIS_NAME.search(name) or len(columns) > len(cells) or is_corner:
            values = np.array(
                [as_number(c) for c in cells] if cells.dtype == object else cells, float
            )
            steps = np.diff(values[np.isfinite(values)])
            # Whole numbers that step by one, or unevenly, are only numbering the samples.
            is_axis = len(steps) >= _FEWEST_CHANNELS and abs(np.sign(steps).sum()) == len(steps)
            strides = is_axis and abs(steps[0]) > 1 and not np.ptp(steps)
            is_axis &= bool(_AXIS_NAME.search(name) or (steps % 1).any() or strides)
        else:
            continue
        if is_axis:
            return [
                f"Column {name!r} looks like a list of channels or variables. If each column is a "
                "sample, give --transpose."
            ]
    return []
