"""Files that store their own names and types: Parquet, ARFF and MATLAB's."""

import math
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from mlpselect._errors import InputError
from mlpselect._extras import require
from mlpselect._files.grid import as_cell
from mlpselect._files.settings import Layout
from mlpselect._files.text import decode
from mlpselect._files.workbook import blaming_the_file
from mlpselect._findings.wording import listing
from mlpselect._table.cells import Column

_TOO_LARGE = "the table unpacks to more than the limit of 1 GiB."
# liac-arff refuses dates and ranges, and cuts the fraction off a value declared an integer.
_ARFF_TYPE = re.compile(
    r"""^([ \t]*@attribute)[ \t]+('[^'\n]*'|"[^"\n]*"|[^\s{]+)"""
    r"[ \t]*(?:(date\b.*)|((?:integer|real)\b.*))?",
    re.IGNORECASE | re.MULTILINE,
)


def read_parquet(file: BinaryIO, layout: Layout, limit: int, notes: list[str]) -> pd.DataFrame:
    parquet = require("pyarrow.parquet", "parquet")
    with blaming_the_file("Parquet file"):
        source = parquet.ParquetFile(file)
        if source.metadata.num_rows * source.metadata.num_columns > limit // 8:
            raise InputError(_TOO_LARGE)
        frame: pd.DataFrame = source.read(use_threads=False).to_pandas(use_threads=False)
        # An index without a name only counts the rows, unless it holds text.
        counts = frame.index.names == [None] and frame.index.dtype.kind in "iu"
        return frame.reset_index(drop=counts, names="row" if frame.index.names == [None] else None)


def read_arff(file: BinaryIO, layout: Layout, limit: int, notes: list[str]) -> pd.DataFrame:
    arff = require("arff", "arff")
    text = _ARFF_TYPE.sub(
        lambda m: f"{m[1]} {m[2]} {'string' if m[3] else 'real' if m[4] else ''}",
        "".join(decode(file, layout.encoding, notes)),
    )
    if text.count("\n") * text.lower().count("@attribute") > limit // 8:  # rows may be sparse
        raise InputError(_TOO_LARGE)
    with blaming_the_file("ARFF file"):
        content = arff.loads(text)
        frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
        nominal = [name for name, kind in content["attributes"] if isinstance(kind, list)]
        return frame.astype(dict.fromkeys(nominal, "category"))


def read_mat(file: BinaryIO, layout: Layout, limit: int, notes: list[str]) -> pd.DataFrame:
    """The largest matrix, and beside it each variable that has as many rows."""
    from scipy.io import matlab

    with blaming_the_file("MATLAB file"):
        if matlab.matfile_version(file)[0] == 2:
            raise InputError("this is a MATLAB 7.3 file. Save it again with save(..., '-v7').")
        if sum(math.prod(shape) for _, shape, _ in matlab.whosmat(file)) > limit // 8:
            raise InputError(_TOO_LARGE)
        stored = {k: v for k, v in matlab.loadmat(file).items() if not k.startswith("__")}
        arrays = dict(pair for name, value in stored.items() for pair in _arrays(name, value))
    unread = [name for name in stored if not any(n.split(".")[0] == name for n in arrays)]
    if layout.sheet is not None:
        wanted = [name.strip() for name in str(layout.sheet).split(",")]
        if absent := [name for name in wanted if name not in arrays]:
            raise InputError(
                f"there is no matrix {absent[0]!r}. There is {listing(list(arrays), 30)}."
            )
        arrays, unread = {name: arrays[name] for name in wanted}, []
    if not arrays:
        raise InputError(
            "it holds no matrix. Write a MATLAB table with writetable, or save its table2array."
        )
    largest = max(arrays.values(), key=np.size)
    n_rows = largest.size if 1 in largest.shape else largest.shape[layout.transpose]
    columns: list[tuple[str, Column]] = []
    for name, array in arrays.items():
        if array.shape == (1, n_rows) or (layout.transpose and array.shape[1] == n_rows):
            array = array.T
        if len(array) != n_rows:
            unread.append(name)
        elif array.shape[1] == 1:
            columns.append((name, array[:, 0]))
        else:
            columns += [(f"{name}_{j}", column) for j, column in enumerate(array.T, 1)]
    if unread:
        notes.append(
            f"Read the variables with {n_rows} rows, and not {listing(unread)}. --sheet chooses "
            "variables, and --transpose reads one sample to a column."
        )
    return pd.DataFrame(dict(enumerate(c for _, c in columns))).set_axis(
        [n for n, _ in columns], axis=1
    )


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Column]]:
    """The matrices of numbers and the lists of text in a variable, and in a struct's fields."""
    if not isinstance(value, np.ndarray) or not value.size or value.ndim > 2:
        return
    if value.dtype.names:
        for field in value.dtype.names if value.size == 1 else ():
            yield from _arrays(f"{name}.{field}", value[field].item())
    elif value.dtype.kind in "fiubU":
        yield name, value.reshape(len(value), -1)
    elif value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
        cells = [np.asarray(cell).item() if np.size(cell) else None for cell in value.flat]
        if all(isinstance(cell, str | int | float | None) for cell in cells):
            yield name, np.array(cells, dtype=object).reshape(len(value), -1)


def typed_cells(column: "pd.Series[Any]") -> Column:
    """Numbers stay numbers, unless they are whole and too long for a float to hold."""
    kind = column.dtype.kind
    if kind == "f" or (kind in "iu" and not (column.astype(float).abs() > 2**53).any()):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    values = column.astype(object).where(column.notna(), None)
    return np.array(
        [as_cell(v if v is None or kind not in "iu" else str(v)) for v in values], object
    )


def as_written(cells: Column) -> Column:
    if cells.dtype == object:
        return cells
    return np.array(["" if x != x else repr(x).removesuffix(".0") for x in cells.tolist()], object)
