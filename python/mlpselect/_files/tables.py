"""Read a table from a file as people save it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mlpselect import _checks as checks
from mlpselect._errors import InputError, for_reader
from mlpselect._files.join import join_tables
from mlpselect._files.reading import FileTable, Pick, read_file
from mlpselect._files.settings import Layout, read_layout
from mlpselect._table.schema import resolve_columns, those_present
from mlpselect._table.values import read_codes

_JOIN = ("join", "on", "join_layout")
_SHARED_BY_JOIN = ("decimal", "encoding", "missing", "detection_limits")


class _Lines(tuple[int, ...]):
    """A tuple that pandas need not walk each time it deep-copies ``attrs``.

    An array or a range would not do: pandas compares ``attrs``, and writes them as JSON.
    Frames that the first release pickled name this class.
    """

    def __deepcopy__(self, memo: object) -> _Lines:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return tuple, (tuple(self),)  # so that a pickled frame names nothing private


class Wanted(NamedTuple):
    categories: Pick  # the columns that stay text, even if they look like numbers


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | str | None = None,
    footer: int | None = None,
    encoding: str | None = None,
    transpose: bool = False,
    missing: float | str | Iterable[float | str] | None = None,
    detection_limits: str | None = None,
    categorical: str | int | Iterable[str | int] | None = None,
    join: str | os.PathLike[str] | None = None,
    on: str | None = None,
    join_layout: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, aligned text, Excel, Parquet, ARFF or MATLAB file of up to 1 GiB.

    The layout is found from the content. The keywords settle what a file leaves open, and each
    is also a command-line flag.

    Parameters
    ----------
    path : str or path
        Spectra may also be a JCAMP-DX file, or a folder with a scan in each file.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1. By default, the only one with data.
        For a MATLAB file, the variables to read, with commas between. For JCAMP-DX, a word in
        the titles of the spectra to read, or ``"all"``.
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
    encoding : str, optional
        Of text that is not UTF-8, UTF-16 or Windows-1252, such as ``"cp1250"``.
    transpose : bool
        The file has one sample to a column. `header` and `footer` then count columns.
    missing : number, str or list of these, optional
        Codes that mean "not measured" in any column, such as -99. An empty list says that there
        are none, and ``attrs["missing"]`` passes that on to whatever is fitted to the frame.
    detection_limits : {"half", "sqrt2", "limit", "zero", "missing"}, optional
        What a cell such as ``<0.1`` is read as. By default its column stays text.
    categorical : list of columns, optional
        Columns to keep as written, so that the codes 1.1 and 1.10 differ.
    join : str or path, optional
        A second file, such as one of reference values, whose columns are added.
    on : str, optional
        The column of sample names to join by, ``"first=second"`` if the files call it
        differently, or ``"order"``. By default, the names or a unique column that both have.
    join_layout : dict, optional
        Keywords for the second file, such as ``{"sheet": "lab"}``. It shares only `decimal`,
        `encoding`, `missing` and `detection_limits` with the first.

    Returns
    -------
    pandas.DataFrame
        Columns of numbers are float64 and the others text; missing values are NaN.
        ``attrs["notes"]`` says what was skipped or assumed, ``attrs["lines"]`` holds each row's
        line in the file, and ``attrs["row_names"]`` is the column of row names, or None.
        Where there are any, ``attrs["per_cent"]`` lists the columns read from cells such as
        ``12%``, and ``attrs["references"]`` those of a file that was joined to spectra.

    Raises
    ------
    InputError
        If the file cannot be read, or could be read in more than one way.

    Examples
    --------
    >>> frame = read_table("samples.xlsx", sheet="March")  # doctest: +SKIP
    """
    keywords = {
        name: value for name, value in locals().items() if name not in ("path", "categorical")
    }
    keywords["missing"] = read_codes(missing)  # an iterator can be read only once
    declared = () if categorical is None else checks.column_list("categorical", categorical)
    frame = as_frame(read_files(path, keywords, Wanted(picking(declared))), keywords["missing"])
    for at in resolve_columns(declared, list(frame.columns)):
        frame.isetitem(at, pd.Categorical(frame.iloc[:, at]))
    return frame


def picking(columns: Iterable[str | int]) -> Pick:
    """A function from a file's column names to those among `columns`. It skips absent ones."""
    return lambda names: those_present(
        columns, lambda c: [names[j] for j in resolve_columns([c], names)]
    )


def read_layouts(keywords: Mapping[str, Any]) -> tuple[Layout, Layout]:
    """The layouts of a file and of the one joined to it, from the keywords of `read_table`."""
    join, on, second = map(keywords.get, _JOIN)
    if join is None and (on is not None or second):
        raise InputError("--on and --join-layout need a second file: give --join.")
    if not isinstance(join, str | os.PathLike | None) or not isinstance(on, str | None):
        raise InputError("join must be the path of a file, and on the name of a column.")
    if not isinstance(second, Mapping | None):
        raise InputError(f"join_layout must be a dict, such as {{'header': 2}}, not {second!r}.")
    first = {name: value for name, value in keywords.items() if name not in _JOIN}
    shared = {name: keywords.get(name) for name in _SHARED_BY_JOIN}
    return read_layout(first), read_layout({**shared, **(second or {})})


def read_files(
    path: str | os.PathLike[str], keywords: Mapping[str, Any], wanted: Wanted
) -> FileTable:
    """The table of one file, or of two that are joined."""
    layout, second_layout = read_layouts(keywords)
    join, on = keywords.get("join"), keywords.get("on")
    if join is None:
        return read_file(path, layout, wanted.categories)

    def categories(names: list[str]) -> list[str]:
        # Positions count through both files.
        both = list(dict.fromkeys([*first.columns, *names]))
        return [name for name in wanted.categories(both) if name in names]

    first = read_file(path, layout, wanted.categories)
    try:
        second = read_file(join, second_layout, categories)
    except InputError as error:
        advice = " Lay out the joined file with join_layout={'header': 2} (--join-layout header=2)."
        raise InputError(f"{error}{advice * os.path.isfile(join)}") from error.__cause__
    with hinting(first.notes):
        # The notes go into reports, whose readers need not learn of the user's folders.
        names = Path(path).name, Path(join).name
        if names[0] == names[1] or not all(names):
            names = os.fspath(path), os.fspath(join)
        return join_tables(first, second, on, names)


@contextmanager
def hinting(notes: Iterable[str]) -> Iterator[None]:
    """Adds to a refusal the notes that suggest a flag, since one of them may be its cause."""
    try:
        yield
    except InputError as error:
        flags = [
            flag for flag in ("--encoding.", "--transpose.") if for_reader(flag) not in str(error)
        ]
        if hints := [note for note in notes if note.endswith(tuple(flags))]:
            raise InputError(" ".join([str(error), *hints])) from error.__cause__
        raise


def as_frame(table: FileTable, missing: object = None) -> pd.DataFrame:
    """The frame that `read_table` returns, with its `attrs`."""
    frame = pd.DataFrame(table.columns)
    for name in table.nominal:
        frame[name] = frame[name].astype("category")
    lines = _Lines(table.lines)
    frame.attrs.update(notes=table.notes, lines=lines, row_names=table.row_names)
    if (codes := read_codes(missing)) is not None:
        frame.attrs["missing"] = list(codes)
    if table.place != "line":
        frame.attrs["place"] = table.place
    for key, names in {"per_cent": table.per_cent, "references": table.references}.items():
        if names:
            frame.attrs[key] = names
    return frame
