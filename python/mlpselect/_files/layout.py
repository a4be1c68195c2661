"""Choose a grid's header and its rows of data, noting all that is left out."""

from __future__ import annotations

import re
from collections import Counter

from mlpselect._errors import InputError
from mlpselect._files.cells import is_number, is_word, unmarked
from mlpselect._files.delimited import SPACES
from mlpselect._files.footer import without_footer
from mlpselect._files.grid import Grid, Row, name_lines
from mlpselect._files.header import Shape, count_subheaders, find_header, first_data_row
from mlpselect._files.settings import Layout
from mlpselect._table.values import Column, is_missing

_RULE = re.compile(r"\s*(```\w*|:?[-=_+]{3,}:?)\s*")


def arrange(grid: Grid, layout: Layout) -> tuple[Row | None, list[Row]]:
    """The header, if there is one, and the rows of data, all of one length."""
    rows = without_trimmings(grid, layout.footer)
    names, body, shape = _split_at_header(grid, rows, layout)
    if comments := [row.line for row in grid.comments if row is not names]:
        grid.notes.append(f"Skipped the comments on {name_lines(comments)}.")
    if body and layout.footer is None:
        body = without_footer(grid, body, shape)
    if not body:
        raise InputError("there are column names but no rows of data. If not, give --header none.")
    if names and lacks_corner(grid, names, body, shape):
        names = Row(names.line, ["", *names.cells])
    body = squared(grid, names, body, shape)
    if inside := [line for line in grid.empty if body[0].line < line < body[-1].line]:
        grid.notes.append(f"Skipped the empty {name_lines(inside)}.")
    if names:
        _refuse_second_header(names, body, set(inside), shape)
    return names, body


def without_trimmings(grid: Grid, footer: int | None) -> list[Row]:
    """The rows, less a given footer and rulings such as "-----"."""
    rows = grid.rows[:-footer] if footer else grid.rows
    grid.note_skipped("the footer", grid.rows[len(rows) :])
    rules = {r.line: r for r in rows if all(map(_RULE.fullmatch, filter(None, r.cells)))}
    grid.note_skipped("the ruling", list(rules.values()))
    if len(rules) == len(rows):
        raise InputError("there are no rows of data.")
    return [row for row in rows if row.line not in rules]


def _split_at_header(
    grid: Grid, rows: list[Row], layout: Layout
) -> tuple[Row | None, list[Row], Shape]:
    """The header, the rows below it and below its units, and their shape."""
    names: Row | None
    header = layout.header
    if isinstance(header, int):
        names = next((row for row in grid.comments + rows if row.line == header), None)
        if names is None:
            raise InputError(f"--header {header} points to a line that is empty or past the end.")
        shape = Shape.of([row for row in rows if row.line > header] or rows, layout.missing)
    else:
        shape = Shape.of(rows, layout.missing)
        at = None if header == "none" else find_header(rows, shape)
        names = None if at is None else rows[at]
    first = names.line if names else rows[first_data_row(rows, shape)].line
    if names is None and header is None:
        names = _commented_header(grid, first, shape)
        # A short header is no title: unquoted decimal commas, say, have multiplied the cells.
        for row in rows if grid.separator not in (None, SPACES) else []:
            if row.line == first - 1 and len(row.cells) > 1 and all(map(is_word, row.cells)):
                raise _header_misfit(row, shape.used[-1] + 1)
    grid.note_skipped("the title", [row for row in rows if row.line < first])
    body = [row for row in rows if row.line >= first and row is not names]
    if names is None:
        grid.notes.append("Found no header, so the columns are named c1, c2, ...")
    elif header is None and shape.count_numbers(names):
        grid.notes.append(f"Took the numbers on line {names.line} as column names.")
    if names and body:
        count = count_subheaders(names, body, shape, given=header is not None)
        what = "the units" if count == 1 and not shape.count_numbers(body[0]) else "more headers"
        grid.note_skipped(what, body[:count])
        body = body[count:]
    return names, body, shape


def _commented_header(grid: Grid, first_line: int, shape: Shape) -> Row | None:
    """The comment that names the columns, as ``numpy.savetxt`` writes it."""
    for row in reversed([row for row in grid.comments if row.line < first_line]):
        fits = len(row.cells) == shape.used[-1] + 1 and not shape.is_units(row)
        if fits and shape.is_names(row):
            return row
    above = [row for row in grid.comments if row.line == first_line - 1]
    if above and len(above[0].cells) == shape.used[-1] + 1 and shape.words(above[0]):
        return above[0]
    return None


def lacks_corner(grid: Grid, names: Row, body: list[Row], shape: Shape) -> bool:
    """Whether the header has no cell above the row names, as R's ``write.table`` saves it."""
    if len(names.cells) != shape.used[-1]:
        return False
    first = [row.cells[0].strip() for row in body]
    counted = first == [str(rank + 1) for rank in range(len(body))]
    named = grid.quotes_first_column or counted or not any(map(is_number, first))
    return named and len(set(first)) == len(first)


def _header_misfit(names: Row, needed: int) -> InputError:
    return InputError(
        f"the header on line {names.line} has {len(names.cells)} names, but the rows have "
        f"{needed} cells. Give each column one name, in quotes if it holds the separator, or "
        "check --header and --separator."
    )


def _extent(cells: list[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)


def squared(grid: Grid, names: Row | None, body: list[Row], shape: Shape) -> list[Row]:
    """The rows, all of one length. Only empty cells may be added or removed."""
    needed = max(shape.used[-1] + 1, _extent(names.cells) if names else 0)
    usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    if names and max(len(row.cells) for row in body) < needed:
        raise _header_misfit(names, usual)
    width = max(needed, usual)
    if names and len(names.cells) < width:
        width = max(needed, len(names.cells))
        if len(names.cells) < needed:
            raise _header_misfit(names, needed)
    result, closed_up = [], []
    for row in body:
        if len(row.cells) != width:
            cells = row.cells
            filled = [cell for cell in cells if cell.strip()]
            if grid.separator == "\t" and _extent(cells) > needed == len(filled):
                cells = filled
                closed_up.append(row.line)
            if not _extent(cells) <= needed <= len(cells):
                last = ", or leave it out with --footer 1" if row is body[-1] else ""
                raise InputError(
                    f"{row} has {len(cells)} cells, but the table has {needed} columns. Correct "
                    f"the line{last}, or check --separator and --header."
                )
            row = Row(row.line, cells[:needed] + [""] * (width - needed))
        result.append(row)
    if closed_up:
        grid.notes.append(f"Read repeated tabs as one on {name_lines(closed_up)}.")
    return result


def _refuse_second_header(names: Row, body: list[Row], empty: set[int], shape: Shape) -> None:
    """Refuses a row that repeats the names, or has words for numbers below an empty line."""
    named = [(at, name.strip()) for at, name in enumerate(names.cells) if name.strip()]
    for row in body:
        is_words = row.line - 1 in empty and len(set(shape.words(row))) > 1
        if (is_words and not shape.count_numbers(row)) or (
            named and all(row.cells[at].strip() == name for at, name in named)
        ):
            raise InputError(
                f"{row} looks like the header of a second table. Delete the line, or read that "
                f"table alone with --header {row.line}."
            )


def name_columns(
    header: Row | None, columns: list[Column], notes: list[str]
) -> tuple[dict[str, Column], str | None]:
    """The columns that have a name or a value, by name; and the one that names the rows."""
    given = [" ".join(unmarked(cell.strip()).split()) for cell in header.cells] if header else []
    repeated = [name for name, count in Counter(given).items() if name and count > 1]
    if header and repeated:
        raise InputError(
            f"the header on line {header.line} has {repeated[0]!r} more than once. Rename the "
            "columns, or give the right line, or none, with --header."
        )
    given += [""] * len(columns)
    filled = [at for at, own in enumerate(columns) if given[at] or any(str(c).strip() for c in own)]
    named, row_names = {}, None
    for at in filled:
        is_corner = at == filled[0] < filled[-1] and given[at] in ("", "Unnamed: 0")
        names_rows = bool(header) and is_corner and _are_row_names(list(map(str, columns[at])))
        name = given[at] or ("row" if names_rows else f"c{at - filled[0] + 1}")
        while header and not given[at] and name in given:
            name += "_"
        named[name] = columns[at]
        if names_rows:
            row_names = name
            notes.append(f"Took the first column, {name!r}, as row names.")
        elif header and not given[at]:
            notes.append(f"Named a column without a header {name!r}.")
    return named, row_names


def _are_row_names(cells: list[str]) -> bool:
    are_names = all(cell.strip().isdigit() or not is_number(cell) for cell in cells)
    return are_names and not all(map(is_missing, cells))
