"""Write a frame as an .xlsx workbook, in which no text becomes a formula."""

import io
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlpselect._errors import InputError, require
from mlpselect._files.atomic import WriteError, write_atomically

if TYPE_CHECKING:
    import pandas


TABLE_SHEET, RECORD_SHEET = "mlpselect", "mlpselect campaign"
_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14  # of a sheet
_NOT_WRITTEN = (
    *(".xls", ".xlsm", ".xlsb", ".ods", ".parquet", ".feather", ".arff", ".mat", ".npy", ".npz"),
    *(".h5", ".pkl", ".xml", ".html", ".pdf", ".docx", ".gz", ".bz2", ".xz", ".zip"),
)


def names_workbook(path: str | None) -> bool:
    """Also refuses, before any work is done, what could not be written as its name promises."""
    ending = Path(path or "").suffix.lower()
    if ending in _NOT_WRITTEN:
        raise InputError(f"--output cannot write {ending} files. End the name in .xlsx or .csv.")
    if ending == ".xlsx":
        require("openpyxl", "excel")
    return ending == ".xlsx"


def write_workbook(
    path: str | os.PathLike[str], frame: "pandas.DataFrame", record: str | None = None
) -> None:
    """A campaign's `record` goes on a second sheet, a line to a row."""
    openpyxl = require("openpyxl", "excel")
    if len(frame) >= _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS:
        raise WriteError(
            f"cannot write {os.fspath(path)}: a sheet holds {_MOST_ROWS:,} rows of "
            f"{_MOST_COLUMNS:,} columns. End the name in .csv."
        )
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet(TABLE_SHEET)

    def as_cell(value: Any) -> Any:
        if value is None or (isinstance(value, int | float) and math.isfinite(value)):
            return value
        text = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value))
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = "s"
        return cell if text else None

    try:
        sheet.append([as_cell(str(name)) for name in frame.columns])
        for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False):
            sheet.append(list(map(as_cell, row)))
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
