"""From one file to typed columns: choose the format and the layout, parse, and convert."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlpselect._errors import InputError
from mlpselect._files import arff, formats, instruments, jcamp_dx, scans
from mlpselect._files.columns import Converter
from mlpselect._files.delimited import read_lines, text_grid
from mlpselect._files.footer import find_totals
from mlpselect._files.grid import Grid, name_lines
from mlpselect._files.layout import arrange, name_columns
from mlpselect._files.settings import Layout
from mlpselect._files.transposed import names_samples, transposed, transposition_hint
from mlpselect._files.workbook import read_xls, read_xlsx
from mlpselect._table.values import Column

MAX_BYTES = 2**30
_WORKBOOKS = {b"PK\x03\x04": read_xlsx, b"\xd0\xcf\x11\xe0": read_xls}
_TYPED_FORMATS = {
    rb"PAR1[\0-\x08\x0e-\x1f]": formats.read_parquet,
    rb"(?s)MATLAB \d.{116}[\0-\2]{2}(IM|MI)": formats.read_mat,
    rb"(?i)(\xef\xbb\xbf)?(\s|%[^\n]*\n)*@relation\s": arff.read_arff,
    jcamp_dx.SIGNATURE: scans.read_jcamp_file,
}

# Chooses among a table's column names, before the cells are parsed.
Pick = Callable[[list[str]], Collection[str]]


@dataclass(frozen=True)
class FileTable:
    columns: dict[str, Column]  # floats, or text
    written: dict[str, Column]  # the same, before any text was read as numbers
    lines: list[int]
    notes: list[str]
    row_names: str | None = None
    nominal: list[str] = field(default_factory=list)  # the columns that the file calls categories
    place: str = "line"  # what `lines` count
    per_cent: list[str] = field(default_factory=list)  # the columns whose cells had that sign
    references: list[str] = field(default_factory=list)  # those of a file joined to spectra


def read_file(path: str | os.PathLike[str], layout: Layout, categories: Pick) -> FileTable:
    """The table in a file of any format, or in a folder of scans. `categories` stay text."""
    notes: list[str] = []
    if os.path.isdir(place := Path(path).expanduser()):
        return _from_frame(scans.read_folder(place, layout, notes), layout, categories, notes)
    try:
        with place.open("rb") as file:
            # A pipe has no size, so one more byte than the limit shows that it is too large.
            size = place.stat().st_size if place.is_file() else MAX_BYTES
            if size > MAX_BYTES or len(content := file.read(size + 1)) > MAX_BYTES:
                raise InputError("the file is larger than the limit of 1 GiB.")
        if instruments.is_opus(content):
            _refuse_idle_flags(layout, None)
            return _from_frame(scans.read_opus_file(place, notes), layout, categories, notes)
        instruments.refuse_instrument_file(content, place)
        return _from_bytes(content, layout, categories, notes)
    except FileNotFoundError:
        raise InputError(f"{os.fspath(path)!r}: there is no such file.") from None
    except OSError as error:
        why = f"the file cannot be read ({error.strerror})."
        raise InputError(f"{os.fspath(path)!r}: {why}") from error
    except InputError as error:
        raise InputError(f"{os.fspath(path)!r}: {error}") from error.__cause__


def _from_bytes(content: bytes, layout: Layout, categories: Pick, notes: list[str]) -> FileTable:
    for signature, read in _TYPED_FORMATS.items():
        if re.match(signature, content[: 2**17]):  # an ARFF file may start with pages of comments
            _refuse_idle_flags(layout, read)
            return _from_frame(read(content, layout, MAX_BYTES, notes), layout, categories, notes)
    if content[:4] in _WORKBOOKS:
        grid = _WORKBOOKS[content[:4]](content, layout.sheet, MAX_BYTES, notes)
    elif layout.sheet is not None:
        raise InputError("--sheet applies to workbooks, and this is a text file.")
    else:
        grid = text_grid(read_lines(content, layout.encoding, notes), layout.separator, notes)
    table = _from_grid(transposed(grid) if layout.transpose else grid, layout, categories)
    name, first = next(iter(table.columns.items()))
    if not layout.transpose:
        notes += transposition_hint(table.columns, table.row_names)
    elif not table.row_names and names_samples(first):
        notes.append(f"Took {name!r} as the samples' names.")
        return replace(table, row_names=name)
    return table


def _from_grid(grid: Grid, layout: Layout, categories: Pick) -> FileTable:
    header, rows = arrange(grid, layout)
    written, row_names = name_columns(header, grid.columns(rows), grid.notes)
    as_text = set(categories(list(written)))
    converter = Converter(layout, [row.line for row in rows])
    columns = converter.convert(written, as_text, grid.separator)
    below = sum(row.line > rows[-1].line for row in grid.rows)
    if layout.footer != 0 and (is_total := find_totals(columns, rows, below)).any():
        lines = np.array(converter.lines)
        grid.notes.append(f"Skipped the totals on {name_lines(lines[is_total].tolist())}.")
        # Again, since the word "Total" may have kept a column of numbers as text.
        written = {name: cells[~is_total] for name, cells in written.items()}
        converter = Converter(layout, lines[~is_total].tolist())
        columns = converter.convert(written, as_text, grid.separator)
    grid.notes += converter.notes
    place = "column" if layout.transpose else "line"
    return FileTable(
        columns, written, converter.lines, grid.notes, row_names, [], place, converter.per_cent
    )


def _refuse_idle_flags(layout: Layout, read: object) -> None:
    idle = ["separator", "header", "footer"]
    if read is not formats.read_mat:
        idle += ["transpose"] if read is scans.read_jcamp_file else ["sheet", "transpose"]
    if given := [name for name in idle if getattr(layout, name)]:
        raise InputError(
            f"--{given[0]} does not apply to this format, which stores its own layout."
        )


def _from_frame(
    frame: pd.DataFrame, layout: Layout, categories: Pick, notes: list[str]
) -> FileTable:
    names = [" ".join(str(name).split()) for name in frame.columns]
    if frame.empty:
        raise InputError("there are no rows of data.")
    if (repeated := pd.Index(names).duplicated()).any():
        raise InputError(f"more than one column is called {names[repeated.argmax()]!r}.")
    series = {name: column for name, (_, column) in zip(names, frame.items(), strict=True)}
    written = {name: formats.typed_cells(column) for name, column in series.items()}
    nominal = [name for name, column in series.items() if column.dtype == "category"]
    scan_names = frame.attrs.get("sample_column")
    kept = {*categories(names), *nominal, scan_names}  # the scan 007 is not 7
    as_text = [name for name in names if name in kept]
    written |= {name: formats.as_written(written[name]) for name in as_text}
    converter = Converter(layout, list(range(1, len(frame) + 1)), notes)
    columns = converter.convert(written, as_text, None)
    place = "scan" if scan_names else "row"
    return FileTable(
        columns, written, converter.lines, notes, scan_names, nominal, place, converter.per_cent
    )
