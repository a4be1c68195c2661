"""Workbooks: .xlsx is read and written through openpyxl, and .xls is read through xlrd."""

from __future__ import annotations

import datetime
import io
import math
import os
import re
import warnings
import zipfile
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from mlpselect._errors import InputError, require
from mlpselect._files.atomic import WriteError, write_atomically
from mlpselect._files.cells import is_number, marked, marked_name
from mlpselect._files.grid import Grid, Row, as_cell
from mlpselect._findings import listing
from mlpselect._table.values import FORMULA_ADVICE, UNCALCULATED

# openpyxl's streaming mode reports neither of these, and its other mode fills every merged range.
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s[^<>]*?ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
_NEEDS_CALCULATING = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_STRICT = re.compile(rb"purl\.oclc\.org/ooxml/(\w+)/")
TABLE_SHEET, RECORD_SHEET = "mlpselect", "mlpselect campaign"
_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14  # of a sheet

Range = tuple[int, int, int, int]  # first column, first row, last column, last row; from 1


@dataclass(frozen=True)
class _Sheet:
    title: str
    visible: bool
    values: Callable[[], Iterable[Sequence[object]]]
    original: Any

    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        for line, values in enumerate(self.values(), 1):
            cells = [as_cell(value) for value in values]
            while cells and cells[-1] == "":
                cells.pop()
            if cells:
                yield line, cells


@contextmanager
def blaming_the_file(kind: str, advice: str = "Save the table as .xlsx or CSV.") -> Iterator[None]:
    """Turns whatever a library raises inside into an InputError about a damaged file."""
    try:
        with warnings.catch_warnings():
            # Libraries warn about styles and extensions, which do not affect the values.
            warnings.simplefilter("ignore")
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # damage surfaces as zip, zlib, XML, key and type errors
        raise InputError(f"this is a damaged {kind} ({str(error)[:200]!r}). {advice}") from error


def read_xlsx(content: bytes, wanted: str | int | None, limit: int, notes: list[str]) -> Grid:
    openpyxl, file = require("openpyxl", "excel"), io.BytesIO(content)

    def values(sheet: Any) -> Any:
        sheet.reset_dimensions()  # some writers record a size that would cut the table short
        return sheet.iter_rows(values_only=True)

    with blaming_the_file("workbook or another kind of archive"), zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise InputError("the workbook unpacks to more than the limit of 1 GiB.")
        file = _transitional(archive) or file
        # A sheet is chosen by its formulas, since their results may be absent.
        book = openpyxl.load_workbook(file, read_only=True)
        sheets = [
            _Sheet(each.title, each.sheet_state == "visible", partial(values, each), each)
            for each in book.worksheets
        ]
        sheet = _choose_sheet(sheets, wanted, notes)
        rows, xml = dict(sheet.rows()), archive.read(sheet.original._worksheet_path)
        if _FORMULA.search(xml):
            results = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet.title]
            settings = (archive.read(n) for n in archive.namelist() if n.endswith("workbook.xml"))
            stale = any(map(_NEEDS_CALCULATING.search, settings))
            _put_results(rows, sheet.original, results, stale, notes)
        merged = [openpyxl.utils.range_boundaries(ref.decode()) for ref in _MERGED.findall(xml)]
    if rows and sheet.title == TABLE_SHEET:
        _keep_text(rows)
    return _grid(rows, merged, limit, notes)


def _transitional(archive: zipfile.ZipFile) -> io.BytesIO | None:
    """A strict workbook with the usual namespaces, the only ones that openpyxl knows."""
    if not any(_STRICT.search(archive.read(n)) for n in archive.namelist() if n.endswith(".rels")):
        return None
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as usual:
        for name in archive.namelist():
            xml = _STRICT.sub(rb"schemas.openxmlformats.org/\1/2006/", archive.read(name))
            usual.writestr(name, xml)
    return copy


def _keep_text(rows: dict[int, list[Any]]) -> None:
    """Marks the columns of text in a sheet that we wrote, so that "NA" and "1.10" stay text."""
    names, *body = rows.values()
    names[:] = [marked_name(name) if isinstance(name, str) else name for name in names]
    for at in range(len(names)):
        filled = [cells for cells in body if at < len(cells) and cells[at] != UNCALCULATED]
        if all(type(cells[at]) is str for cells in filled):
            for cells, text in zip(filled, marked(cells[at] for cells in filled), strict=True):
                cells[at] = text


def _put_results(
    rows: dict[int, list[Any]], formulas: Any, results: Any, stale: bool, notes: list[str]
) -> None:
    """Replaces each formula by its saved result, or by UNCALCULATED if it has none.

    A program that calculates nothing saves no result, or 0 and a `stale` request to calculate.
    """
    results.reset_dimensions()
    absent, zeros, calculated = [], [], set()
    for written, saved in zip(formulas.iter_rows(), results.iter_rows(), strict=True):
        for formula, result in zip(written, saved, strict=True):
            if formula.data_type == "f":
                rows[formula.row][formula.column - 1] = as_cell(result.value)
                if result.value is None and result.data_type != "str":
                    absent.append(formula)
                elif stale and result.value == 0:
                    zeros.append(formula)
                else:
                    calculated.add(formula.column)
    absent += [cell for cell in zeros if cell.column not in calculated]
    bounds = require("openpyxl.utils", "excel").range_boundaries
    width, last = max(map(len, rows.values()), default=0), max(rows, default=0)
    for cell in absent:
        # An array formula is saved in its first cell, and the rest of its range as plain zeros.
        left, top, right, bottom = bounds(getattr(cell.value, "ref", cell.coordinate))
        for cells in filter(None, map(rows.get, range(top, min(bottom, last) + 1))):
            cells += [""] * (width - len(cells))
            cells[left - 1 : right] = [UNCALCULATED] * len(cells[left - 1 : right])
    if absent:
        places = listing([cell.coordinate for cell in absent], 5, str)
        notes.append(f"The formulas in {places} were never calculated. {FORMULA_ADVICE}")


def read_xls(content: bytes, wanted: str | int | None, limit: int, notes: list[str]) -> Grid:
    xlrd = require("xlrd", "excel")

    def value(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            style = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
            if re.search(r"(?i)\[(h+|m+|s+)\]", style):
                return datetime.timedelta(milliseconds=round(cell.value * 86_400_000))
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        is_whole = cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer()
        return int(cell.value) if is_whole else cell.value

    def values(sheet: Any) -> Iterator[list[object]]:
        return (list(map(value, row)) for row in sheet.get_rows())

    with blaming_the_file("or locked workbook"):
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
        sheets = [_Sheet(s.name, not s.visibility, partial(values, s), s) for s in book.sheets()]
        sheet = _choose_sheet(sheets, wanted, notes)
        rows = dict(sheet.rows())
    merged = [
        (left + 1, top + 1, right, end) for top, end, left, right in sheet.original.merged_cells
    ]
    return _grid(rows, merged, limit, notes)


def _grid(rows: dict[int, list[Any]], merged: list[Range], limit: int, notes: list[str]) -> Grid:
    """The grid of the rows, padded to one length, with each merged range filled."""
    width = max(map(len, rows.values()), default=0)
    if width * len(rows) > limit // 8:
        raise InputError(f"{len(rows)} rows of {width} cells are more than the limit of 1 GiB.")
    for cells in rows.values():
        cells.extend([""] * (width - len(cells)))
    grid = Grid.of(rows, notes)
    lines, shown, room, count = [row.line for row in grid.rows], grid.rows, width * len(rows), 0
    for left, top, right, bottom in merged:
        if top not in rows or not 0 < left <= width or (value := rows[top][left - 1]) == "":
            continue
        covered: list[Row] = shown[bisect_left(lines, top) : bisect_left(lines, bottom + 1)]
        span = max(min(right, width) - left + 1, 1)
        if (room := room - span * len(covered)) < 0:
            raise InputError("this is a damaged workbook, whose merged cells overlap.")
        for line, texts in covered:
            rows[line][left - 1 : left - 1 + span] = [value] * span
            # The layout sees one column of the range, or a title would look like a header.
            texts[left - 1] = str(value)
        count += 1
    if count:
        notes.append(
            f"Filled {count} range{'s' * (count > 1)} of merged cells with the value shown."
        )
    return grid


def _choose_sheet(sheets: list[_Sheet], wanted: str | int | None, notes: list[str]) -> _Sheet:
    if wanted is None:
        return _only_table(sheets, notes)
    numbered = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    named = {sheet.title.strip().casefold(): sheet for sheet in sheets}
    choices = named | numbered if isinstance(wanted, int) else numbered | named
    if (key := str(wanted).strip().casefold()) in choices:
        return choices[key]
    titles = ", ".join(repr(sheet.title) for sheet in sheets)
    raise InputError(
        f"there is no sheet {wanted!r}. Give --sheet one of {titles}, or its number from 1."
    )


def _only_table(sheets: list[_Sheet], notes: list[str]) -> _Sheet:
    """The one sheet with a table. Hidden sheets, and those of words alone, give way."""

    def has_numbers(sheet: _Sheet) -> bool:
        texts = (str(cell) for _, cells in sheet.rows() for cell in cells)
        return any(is_number(text) or text.startswith("=") for text in texts)

    filled = [sheet for sheet in sheets if any(sheet.rows())]
    visible = [sheet for sheet in filled if sheet.visible] or filled
    tables = list(filter(has_numbers, visible)) or visible or sheets[:1]
    if len(tables) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in tables)
        raise InputError(f"several sheets hold data: {titles}. Choose one with --sheet NAME.")
    if others := ", ".join(repr(sheet.title) for sheet in filled if sheet not in tables):
        notes.append(f"Read the sheet {tables[0].title!r}, and not {others}. --sheet chooses.")
    return tables[0]


def write_workbook(
    path: str | os.PathLike[str], frame: pd.DataFrame, record: str | None = None
) -> None:
    """Writes the frame so that no text becomes a formula, and any `record` on a second sheet."""
    openpyxl = require("openpyxl", "excel")
    if len(frame) >= _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS:
        raise WriteError(
            f"cannot write {os.fspath(path)}: a sheet holds {_MOST_ROWS:,} rows of "
            f"{_MOST_COLUMNS:,} columns. End the name in .csv."
        )
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet(TABLE_SHEET)

    def stored(value: Any) -> Any:
        if value is None or (isinstance(value, int | float) and math.isfinite(value)):
            return value
        text = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value))
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = "s"
        return cell if text else None

    try:
        sheet.append([stored(str(name)) for name in frame.columns])
        for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False):
            sheet.append(list(map(stored, row)))
        if record is not None:
            second = book.create_sheet(RECORD_SHEET)
            # The reader takes the sheet that has numbers, or else the one that is visible.
            if frame.select_dtypes("number").isna().to_numpy().all():
                second.sheet_state = "hidden"
            for line in record.split("\n"):
                second.append([line])
        book.save(content)
    except OSError as error:  # the rows pass through a temporary file
        raise WriteError(f"cannot write {os.fspath(path)}: {error.strerror}.") from error
    write_atomically(path, content.getvalue())
