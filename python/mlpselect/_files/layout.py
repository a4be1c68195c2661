"""Choose a grid's header and its rows of data, noting all that is left out."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Indices
from mlpselect._errors import InputError
from mlpselect._files.cells import is_missing, is_number, is_word, unmarked
from mlpselect._files.delimited import SPACES
from mlpselect._files.grid import Grid, Row, excerpt, name_lines
from mlpselect._files.header import Shape, count_subheaders, find_header, first_data_row
from mlpselect._files.settings import Layout
from mlpselect._files.totals import SUMMARY_ROWS, TOTAL

_RULE = re.compile(r"\s*(```\w*|:?[-=_+]{3,}:?)\s*")
_SUMMARY = re.compile(
    r"(mean|average|avg|median|min(imum)?|max(imum)?|count|sd"
    r"|st(d|andard)?\.? ?(dev(iation)?)?|mittelwert|moyenne)[.:]?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Body:
    """Where a table's data lie."""

    header: Row | None
    lines: Indices
    rows: list[Row]  # the grid's sample of them, all of one length


def arrange(grid: Grid, layout: Layout) -> Body:
    """Find the header and the data rows."""
    footer = layout.footer
    rows, lines = without_trimmings(grid, footer)
    names, body, shape = _split_at_header(grid, rows, layout)
    if comments := [row.line for row in grid.comments if row is not names]:
        grid.notes.append(f"Skipped the comments on {name_lines(comments)}.")
    if body and footer is None:
        body = _without_footer(grid, body, shape)
    if not body:
        raise InputError("there are column names but no rows of data. If not, give --header none.")
    # A given footer may end between two rows of the sample.
    first, last = body[0].line, lines[-1] if footer else body[-1].line
    lines = lines[(lines >= first) & (lines <= last)]
    if names and lacks_corner(grid, names, body, shape):
        names = Row(names.line, ["", *names.cells])
    body = squared(grid, names, body, shape)
    empty = set(grid.empty)
    if inside := sorted(line for line in empty if first < line < last):
        grid.notes.append(f"Skipped the empty {name_lines(inside)}.")
    for row in body[1:] if names else []:
        if row.line - 1 in empty and len(set(shape.words(row))) > 1 > shape.count_numbers(row):
            raise second_header(row)
    return Body(names, lines, body)


def without_trimmings(grid: Grid, footer: int | None) -> tuple[list[Row], Indices]:
    """The rows and lines, less a given footer and rulings such as "-----"."""
    rows, lines = grid.rows, grid.lines
    if footer and rows:
        lines, cut = lines[:-footer], lines[-footer:].tolist()
        rows, seen = [r for r in rows if r.line < cut[0]], [r for r in rows if r.line >= cut[0]]
        grid.notes.append(f"Skipped the footer on {name_lines(cut)}: {excerpt(seen[0].cells)}.")
    rules = {r.line: r for r in rows if all(map(_RULE.fullmatch, filter(None, r.cells)))}
    note_skipped(grid, "the ruling", list(rules.values()))
    if len(rules) == len(rows):
        raise InputError("there are no rows of data.")
    return [row for row in rows if row.line not in rules], lines[~np.isin(lines, list(rules))]


def note_skipped(grid: Grid, what: str, rows: list[Row]) -> None:
    if rows:
        where = name_lines([row.line for row in rows])
        grid.notes.append(f"Skipped {what} on {where}: {excerpt(rows[0].cells)}.")


def _split_at_header(
    grid: Grid, rows: list[Row], layout: Layout
) -> tuple[Row | None, list[Row], Shape]:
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
    note_skipped(grid, "the title", [row for row in rows if row.line < first])
    body = [row for row in rows if row.line >= first and row is not names]
    if names is None:
        grid.notes.append("Found no header, so the columns are named c1, c2, ...")
    elif header is None and shape.count_numbers(names):
        grid.notes.append(f"Took the numbers on line {names.line} as column names.")
    if names and body:
        count = count_subheaders(names, body, shape, given=header is not None)
        what = "the units" if count == 1 and not shape.count_numbers(body[0]) else "more headers"
        note_skipped(grid, what, body[:count])
        body = body[count:]
    return names, body, shape


def _commented_header(grid: Grid, first_line: int, shape: Shape) -> Row | None:
    """Return the comment that names the columns, as ``numpy.savetxt`` writes it."""
    for row in reversed([row for row in grid.comments if row.line < first_line]):
        fits = len(row.cells) == shape.used[-1] + 1 and not shape.is_units(row)
        if fits and shape.is_names(row):
            return row
    above = [row for row in grid.comments if row.line == first_line - 1]
    if above and len(above[0].cells) == shape.used[-1] + 1 and shape.words(above[0]):
        return above[0]
    return None


def _without_footer(grid: Grid, body: list[Row], shape: Shape) -> list[Row]:
    end = len(body)
    while end > 1 and _is_remark(body[end - 1], shape):
        end -= 1
    for at in range(max(1, end - SUMMARY_ROWS), end):
        if _is_summary(body, at, shape):
            raise InputError(
                f"line {body[at].line} ({excerpt(body[at].cells)}) looks like a summary of the "
                f"rows above it. Leave it out with --footer {len(body) - at}, or keep it with "
                "--footer 0."
            )
    note_skipped(grid, "the footer", body[end:])
    return body[:end]


def _is_remark(row: Row, shape: Shape) -> bool:
    words, numbers = shape.words(row), shape.count_numbers(row)
    filled = [cell.strip() for cell in row.cells if cell.strip()]
    if not shape.numeric or not any(map(is_word, filled)):
        return False
    if len(row.cells) <= shape.used[-1]:
        return not numbers or (len(words) >= numbers and is_word(filled[0]))
    if len(filled) == 1:  # a sample's name with no values is still a row
        return " " in filled[0] or (bool(words) and len(shape.used) > 1)
    return not numbers and len(set(words)) > 1


def _is_summary(body: list[Row], at: int, shape: Shape) -> bool:
    index, label = next(pair for pair in enumerate(body[at].cells) if pair[1].strip())
    if not _SUMMARY.fullmatch(label.strip()):
        return False
    # "average" and "max" may also be levels of a category, which then occur among the data.
    if any(row.cells[index : index + 1] == [label] for row in body[:at]):
        return False
    labels = (("".join(row.cells[index : index + 1]).strip(), row) for row in body[at:][:2])
    return all(
        _SUMMARY.fullmatch(text) or TOTAL.fullmatch(text) or _is_remark(row, shape)
        for text, row in labels
    )


def lacks_corner(grid: Grid, names: Row, body: list[Row], shape: Shape) -> bool:
    """Recognise R's ``write.table``, whose header has no cell above the row names."""
    if len(names.cells) != shape.used[-1]:
        return False
    first = [row.cells[0].strip() for row in body]
    ranks = grid.lines.searchsorted([row.line for row in body])
    counted = first == [str(rank) for rank in ranks - ranks[0] + 1]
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
    """Give all rows one length. Only empty cells may be added or removed."""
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
                    f"line {row.line} ({excerpt(cells)}) has {len(cells)} cells, but the table "
                    f"has {needed} columns. Correct the line{last}, or check --separator and "
                    "--header."
                )
            row = Row(row.line, cells[:needed] + [""] * (width - needed))
        result.append(row)
    if closed_up:
        grid.notes.append(f"Read repeated tabs as one on {name_lines(closed_up)}.")
    return result


def second_header(row: Row) -> InputError:
    return InputError(
        f"line {row.line} ({excerpt(row.cells)}) looks like the header of a second table. "
        f"Delete the line, or read that table alone with --header {row.line}."
    )


def name_columns(body: Body) -> tuple[list[str], list[bool], str | None]:
    """Return every column's name, whether that is from the header, and the column of row names."""
    header, width = body.header, len(body.rows[0].cells)
    given = [" ".join(unmarked(cell.strip()).split()) for cell in header.cells] if header else []
    given = (given + [""] * width)[:width]
    repeated = [name for name, count in Counter(given).items() if name and count > 1]
    if header and repeated:
        raise InputError(
            f"the header on line {header.line} has {repeated[0]!r} more than once. Rename the "
            "columns, or give the right line, or none, with --header."
        )
    filled = [at for at in range(width) if given[at] or any(r.cells[at].strip() for r in body.rows)]
    first = filled[0] if filled else 0
    cells = [row.cells[first] for row in body.rows]
    has_row_names = (
        header is not None
        and len(filled) > 1
        and given[first] in ("", "Unnamed: 0")
        and all(cell.strip().isdigit() or not is_number(cell) for cell in cells)
        and not all(map(is_missing, cells))
    )
    names, taken = [], set(given)
    for at in range(width):
        name = given[at] or ("row" if has_row_names and at == first else f"c{at - first + 1}")
        while not given[at] and name in taken:
            name += "_"
        names.append(name)
    return names, list(map(bool, given)), names[first] if has_row_names else None
