"""Read a table from a file as people save it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlpselect._errors import InputError
from mlpselect._files.cells import convert_columns, decimal_marks
from mlpselect._files.delimited import SPACES, decode_lines, split_cells
from mlpselect._files.layout import Table, arrange
from mlpselect._files.long_files import read_long_file
from mlpselect._files.workbook import read_workbook

MAX_BYTES = 2**30
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}
_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"


class _Lines(tuple[int, ...]):
    """A tuple that pandas need not walk each time it deep-copies ``attrs``."""

    def __deepcopy__(self, memo: object) -> "_Lines":
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return tuple, (tuple(self),)  # so that a pickled frame names nothing private


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | str | None = None,
    footer: int | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, aligned text or .xlsx file of up to 1 GiB.

    The layout is found from the content. The keywords settle what a file leaves open, and each
    is also a command-line flag.

    Parameters
    ----------
    path : str or path
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1. By default, the only one with data.
    separator : str, optional
        One character, ``"tab"``, or ``"space"`` for aligned text.
    decimal : {".", ","}, optional
        The decimal mark. The other mark may then separate thousands.
    header : int or "none", optional
        The line that holds the column names, counted from 1. With ``"none"`` the columns are
        named c1, c2, ...
    footer : int, optional
        The number of rows to leave out at the end, not counting empty lines and comments.
        0 keeps them all.

    Returns
    -------
    pandas.DataFrame
        Columns of numbers are float64 and the others text; missing values are NaN.
        ``attrs["notes"]`` says what was skipped or assumed, ``attrs["lines"]`` holds each row's
        line in the file, and ``attrs["row_names"]`` is the column of row names, or None.

    Raises
    ------
    InputError
        If the file cannot be read, or could be read in more than one way.

    Examples
    --------
    >>> frame = read_table("samples.xlsx", sheet="March")  # doctest: +SKIP
    """
    layout = (sheet, separator, decimal, header, footer)
    return read_table_and_text(path, lambda name: False, *layout)[0]


def read_table_and_text(
    path: str | os.PathLike[str],
    needs_text: Callable[[str], bool],
    sheet: str | int | None,
    separator: str | None,
    decimal: str | None,
    header: int | str | None,
    footer: int | None,
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """As `read_table`, and also the cells as written of the columns whose names `needs_text`."""
    separator, header_line = _checked_separator(separator), _checked_header(header)
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , and not {decimal!r}.")
    if footer is not None and not (isinstance(footer, int) and footer >= 0):
        raise InputError(f"--footer must be a number of rows, 0 or more, and not {footer!r}.")
    notes: list[str] = []
    try:
        content = _read_bytes(Path(path).expanduser())
        columns, table = _read_columns(
            content, sheet, separator, decimal, header_line, footer, needs_text, notes
        )
        if footer is None:
            _refuse_unlabelled_total(columns, table)
    except InputError as error:
        raise InputError(f"{os.fspath(path)!r}: {error}") from error.__cause__
    frame = pd.DataFrame(columns)
    notes += table.notes
    frame.attrs.update(notes=notes, lines=_Lines(table.lines), row_names=table.row_names)
    return frame, {name: cells for name, cells in table.columns.items() if needs_text(name)}


def _checked_separator(separator: str | None) -> str | None:
    if separator is None:
        return None
    mark = _SEPARATOR_NAMES.get(str(separator).lower(), str(separator))
    if len(mark) != 1 or mark in '"\r\n\0':
        raise InputError(f"--separator must be one character, tab or space, and not {separator!r}.")
    return mark


def _checked_header(header: int | str | None) -> int | Literal["none"] | None:
    if header is None:
        return None
    text = str(int(header) if isinstance(header, bool) else header).strip().lower()
    if text == "none" or header is False:
        return "none"
    if not (text.isdecimal() and int(text) >= 1):
        raise InputError(f"--header must be a line number from 1, or none, and not {header!r}.")
    return int(text)


def _read_columns(
    content: bytes,
    sheet: str | int | None,
    separator: str | None,
    decimal: str | None,
    header: int | Literal["none"] | None,
    footer: int | None,
    needs_text: Callable[[str], bool],
    notes: list[str],
) -> tuple[dict[str, NDArray[Any]], Table]:
    if content.startswith(_XLS_SIGNATURE):
        raise InputError("this is an old .xls or a locked workbook. Save it as .xlsx or CSV.")
    if content.startswith(_ZIP_SIGNATURE):
        grid = read_workbook(content, sheet, decimal or ".", MAX_BYTES)
    elif sheet is not None:
        raise InputError("--sheet applies to workbooks, and this is a text file.")
    else:
        lines = decode_lines(content, notes)
        if not footer and (result := read_long_file(lines, separator, decimal, header, needs_text)):
            return result
        grid = split_cells(lines, separator)
    table = arrange(grid, header, footer)
    marks = decimal_marks(table.columns, table.lines, decimal, table.notes)
    return convert_columns(table.columns, table.lines, marks, table.notes), table


def _refuse_unlabelled_total(columns: dict[str, NDArray[Any]], table: Table) -> None:
    totals = 0
    for values in columns.values():
        if values.dtype != np.float64 or not np.isfinite(values[-1]):
            continue
        with np.errstate(all="ignore"):
            if not np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4, atol=0):
                return
        # Fewer terms, or a single column, could add up by chance.
        totals += bool(values[-1] and np.count_nonzero(values[:-1]) >= 3)
    if totals >= 2:
        raise InputError(
            f"line {table.lines[-1]} holds the totals of the rows above it. Leave it out with "
            f"--footer {table.footer_rows + 1}, or keep it with --footer 0."
        )


def _read_bytes(path: Path) -> bytes:
    too_large = InputError("the file is larger than the limit of 1 GiB.")
    try:
        if path.is_dir():
            raise InputError("this is a directory, not a file.")
        size = path.stat().st_size
        if size > MAX_BYTES:
            raise too_large
        with path.open("rb") as file:
            content = file.read() if size else file.read(MAX_BYTES + 1)  # a pipe has no size
    except FileNotFoundError:
        raise InputError("there is no such file.") from None
    except OSError as error:
        raise InputError(f"the file cannot be read ({error.strerror}).") from error
    if len(content) > MAX_BYTES:
        raise too_large
    if not content or content.isspace():
        raise InputError("the file is empty.")
    return content
