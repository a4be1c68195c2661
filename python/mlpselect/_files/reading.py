"""From one file to typed columns: choose the format and the layout, parse, and convert."""

import io
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from mlpselect._arrays import Indices
from mlpselect._errors import InputError
from mlpselect._files import arff, formats, jcamp_dx, scans
from mlpselect._files.cells import MISSING_TEXT, to_number
from mlpselect._files.columns import (
    Converter,
    mostly_numbers,
    plain_gaps,
    refuse_thousands_points,
    usual_mark,
)
from mlpselect._files.delimited import text_grid
from mlpselect._files.grid import Grid, Row, name_lines
from mlpselect._files.layout import arrange, name_columns, second_header
from mlpselect._files.settings import Layout
from mlpselect._files.text import Text, decode
from mlpselect._files.totals import find_totals
from mlpselect._files.transposed import names_samples, transposed, transposition_hint
from mlpselect._files.workbook import read_xls, read_xlsx
from mlpselect._table.cells import Column

MAX_BYTES = 2**30
_WORKBOOKS = {b"PK\x03\x04": read_xlsx, b"\xd0\xcf\x11\xe0": read_xls}
_TYPED_FORMATS = {
    rb"PAR1[\0-\x08\x0e-\x1f]": formats.read_parquet,
    rb"(?s)MATLAB \d.{116}[\0-\2]{2}(IM|MI)": formats.read_mat,
    rb"(?i)(\xef\xbb\xbf)?(\s|%[^\n]*\n)*@relation\s": arff.read_arff,
    jcamp_dx.SIGNATURE: scans.read_jcamp_file,
}
_SIGNATURE_BYTES = 2**17  # an ARFF file may start with pages of comments

# Chooses among a table's column names, before the cells are parsed.
Pick = Callable[[list[str]], Collection[str]]


@dataclass(frozen=True)
class Wanted:
    categories: Pick = lambda names: ()  # to stay text, even if they look like numbers
    copies: Pick = lambda names: ()  # to be given as written, too


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    written: dict[str, Column]
    lines: Indices
    notes: list[str]
    row_names: str | None = None
    nominal: list[str] = field(default_factory=list)  # the columns that the file calls categories
    place: str = "line"  # what `lines` count
    per_cent: list[str] = field(default_factory=list)  # the columns whose cells had that sign
    references: list[str] = field(default_factory=list)  # those of a file joined to spectra


def read_file(path: str | os.PathLike[str], layout: Layout, wanted: Wanted) -> Table:
    notes: list[str] = []
    if os.path.isdir(folder := Path(path).expanduser()):
        frame = scans.read_folder(folder, layout, notes)
        return _from_frame(frame, layout, wanted, notes)
    with _opened(path) as file:
        start = file.read(_SIGNATURE_BYTES)
        file.seek(0)
        scans.refuse_instrument_file(start)
        for signature, read in _TYPED_FORMATS.items():
            if re.match(signature, start):
                _refuse_idle_flags(layout, read)
                return _from_frame(read(file, layout, MAX_BYTES, notes), layout, wanted, notes)
        if start[:4] in _WORKBOOKS:
            grid = _WORKBOOKS[start[:4]](file, layout.sheet, MAX_BYTES, notes)
        elif layout.sheet is not None:
            raise InputError("--sheet applies to workbooks, and this is a text file.")
        elif not (text := Text(decode(file, layout.encoding, notes))).blocks:
            raise InputError("the file is empty.")
        else:
            grid = text_grid(text, layout.separator, layout.header, notes)
        if not layout.transpose:
            table = _from_grid(grid, layout, wanted)
            notes += transposition_hint(table.columns, table.row_names)
            return table
        table = _from_grid(transposed(grid), layout, wanted)
    name, first = next(iter(table.columns.items()))
    if table.row_names or not names_samples(first):
        return table
    notes.append(f"Took {name!r} as the samples' names.")
    return replace(table, row_names=name)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Every refusal inside gets the file's name."""
    name, place = repr(os.fspath(path)), Path(path).expanduser()
    try:
        with place.open("rb") as opened:
            # A pipe has no size, and can be read only once.
            file = opened if place.is_file() else io.BytesIO(opened.read(MAX_BYTES + 1))
            if file.seek(0, os.SEEK_END) > MAX_BYTES:
                raise InputError("the file is larger than the limit of 1 GiB.")
            file.seek(0)
            yield file
    except FileNotFoundError:
        raise InputError(f"{name}: there is no such file.") from None
    except OSError as error:
        raise InputError(f"{name}: the file cannot be read ({error.strerror}).") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error.__cause__


def _from_grid(grid: Grid, layout: Layout, wanted: Wanted) -> Table:
    body = arrange(grid, layout)
    names, is_named, row_names = name_columns(body)
    sample = list(zip(*(row.cells for row in body.rows), strict=True))
    shown = [
        n for n, named, cells in zip(names, is_named, sample, strict=True) if named or any(cells)
    ]
    categories = set(wanted.categories(shown))
    copies = categories | set(wanted.copies(shown))
    mark = layout.decimal or usual_mark(sample if grid.separator else [])
    gaps = {
        at: found
        for at, cells in enumerate(sample)
        if names[at] not in copies and (found := plain_gaps(cells, mark)) is not None
    }
    seen = set().union(*gaps.values())
    parsed = grid.source.columns(
        body.lines, body.rows, dict.fromkeys(gaps, seen | MISSING_TEXT), mark
    )
    for cells in parsed[len(names) :]:
        if (stray := _first_filled(cells)) is not None:
            raise InputError(
                f"line {body.lines[stray]} has more cells than the table's {len(names)} columns. "
                "Correct the line, or check --separator and --header."
            )
    columns = {}
    for name, named, cells in zip(names, is_named, parsed, strict=False):
        if named or _first_filled(cells) is not None:
            columns[name] = cells
            if name == row_names:
                grid.notes.append(f"Took the first column, {name!r}, as row names.")
            elif body.header and not named:
                grid.notes.append(f"Named a column without a header {name!r}.")
    if body.header:
        _refuse_repeated_header(body.header, parsed, body.lines, mark)
    if not layout.decimal and mark == ".":
        mark = usual_mark(c for c in columns.values() if c.dtype == object and mostly_numbers(c))
    if not layout.decimal and mark == ".":
        # pandas has parsed a text file's numbers by now, but the sample shows how they were spelt.
        spelt: Sequence[Any] = sample if grid.separator else parsed
        refuse_thousands_points(
            {n: cells for n, cells in zip(names, spelt, strict=False) if n not in categories},
            [row.line for row in body.rows] if grid.separator else body.lines.tolist(),
            grid.separator,
        )
    # A gap outside the sample is taken to be spelt like those inside.
    spellings = {
        names[at]: found or seen
        for at, found in gaps.items()
        if found
        or (
            parsed[at].dtype.kind == "f"
            and all(map(str.strip, seen))
            and np.isnan(parsed[at]).any()
        )
    }
    lines = body.lines
    converter = Converter(layout, lines, mark, [], spellings)
    converted = converter.convert(columns, categories)
    below = int((grid.lines > lines[-1]).sum())
    if layout.footer != 0 and (is_total := find_totals(converted, lines, below)).any():
        grid.notes.append(f"Skipped the totals on {name_lines(lines[is_total].tolist())}.")
        # Again, since the word "Total" may have kept a column of numbers as text.
        lines, columns = lines[~is_total], {n: cells[~is_total] for n, cells in columns.items()}
        converter = Converter(layout, lines, mark, [], spellings)
        converted = converter.convert(columns, categories)
    grid.notes.extend(converter.notes)
    written = {name: cells for name, cells in columns.items() if name in copies}
    place = "column" if layout.transpose else "line"
    return Table(converted, written, lines, grid.notes, row_names, [], place, converter.per_cent)


def _first_filled(cells: Column) -> int | None:
    return next((at for at, cell in enumerate(cells) if str(cell).strip()), None)


def _refuse_repeated_header(header: Row, columns: list[Column], lines: Indices, mark: str) -> None:
    rows = np.arange(len(lines))
    for name, cells in zip(header.cells, columns, strict=False):
        if name.strip() and len(rows):
            number = to_number(name, mark)
            same = cells[rows] == (np.nan if number is None else number)
            rows = rows[same | (cells[rows] == name) if cells.dtype == object else same]
    if len(rows):
        raise second_header(Row(lines[rows[0]], header.cells))


def _refuse_idle_flags(layout: Layout, read: object) -> None:
    idle = ["separator", "header", "footer"]
    if read is not formats.read_mat:
        idle += ["transpose"] if read is scans.read_jcamp_file else ["sheet", "transpose"]
    if given := [name for name in idle if getattr(layout, name)]:
        raise InputError(
            f"--{given[0]} does not apply to this format, which stores its own layout."
        )


def _from_frame(frame: pd.DataFrame, layout: Layout, wanted: Wanted, notes: list[str]) -> Table:
    names = [" ".join(str(name).split()) for name in frame.columns]
    if frame.empty:
        raise InputError("there are no rows of data.")
    if (repeated := pd.Index(names).duplicated()).any():
        raise InputError(f"more than one column is called {names[repeated.argmax()]!r}.")
    series = {name: column for name, (_, column) in zip(names, frame.items(), strict=True)}
    columns = {name: formats.typed_cells(column) for name, column in series.items()}
    nominal = [name for name, column in series.items() if column.dtype == "category"]
    categories = {*wanted.categories(names), *nominal}
    categories |= {*names} & {frame.attrs.get("sample_column")}  # 007 is not 7
    written = {
        name: formats.as_written(columns[name]) for name in {*categories, *wanted.copies(names)}
    }
    columns |= {name: written[name] for name in categories if name in columns}
    lines = np.arange(1, len(frame) + 1)
    mark = layout.decimal or usual_mark(c for c in columns.values() if c.dtype == object)
    converter = Converter(layout, lines, mark, notes, {})
    converted = converter.convert(columns, categories)
    scan_names = frame.attrs.get("sample_column")
    place = "scan" if scan_names else "row"
    return Table(converted, written, lines, notes, scan_names, nominal, place, converter.per_cent)
