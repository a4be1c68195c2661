"""Files that store their own names and types: Parquet and MATLAB's."""

import io
import pickle
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mlpselect._errors import InputError, require
from mlpselect._files.grid import as_cell
from mlpselect._files.settings import Layout
from mlpselect._files.workbook import blaming_the_file
from mlpselect._findings import listing
from mlpselect._table.values import Column

TOO_LARGE = "the table unpacks to more than the limit of 1 GiB."
# SciPy's reader trusts the file, and a damaged one can crash it, so it gets a process of its own.
# That takes the most cells and our import path, and gives the variables, or None for too many.
_LOAD_MAT = """
import sys
sys.path[:] = sys.argv[2:]
import io, math, pickle, scipy.io
file = io.BytesIO(sys.stdin.buffer.read())
fits = sum(math.prod(shape) for _, shape, _ in scipy.io.whosmat(file)) <= int(sys.argv[1])
pickle.dump(scipy.io.loadmat(file) if fits else None, sys.stdout.buffer)
"""


def read_parquet(content: bytes, layout: Layout, limit: int, notes: list[str]) -> pd.DataFrame:
    parquet = require("pyarrow.parquet", "parquet")
    with blaming_the_file("Parquet file"):
        source = parquet.ParquetFile(io.BytesIO(content), page_checksum_verification=True)
        if source.metadata.num_rows * source.metadata.num_columns > limit // 8:
            raise InputError(TOO_LARGE)
        frame: pd.DataFrame = source.read(use_threads=False).to_pandas(use_threads=False)
    index, frame = frame.index, frame.reset_index(drop=True)
    for at, name in reversed(list(enumerate(index.names))):
        level = pd.Series(index.get_level_values(at))
        # An index without a name only counts the rows, unless it holds text.
        if (name is None and level.dtype.kind in "iu") or (
            name in frame and level.equals(frame[name])
        ):
            continue
        name = "row" if name is None else name
        while name in frame:
            name = f"{name}_index"
        frame.insert(0, name, level)
    return frame


def read_mat(content: bytes, layout: Layout, limit: int, notes: list[str]) -> pd.DataFrame:
    """The largest matrix, and beside it each variable that has as many rows."""
    from scipy.io import matlab

    with blaming_the_file("MATLAB file"):
        if matlab.matfile_version(io.BytesIO(content))[0] == 2:
            raise InputError("this is a MATLAB 7.3 file. Save it again with save(..., '-v7').")
        command = [sys.executable, "-c", _LOAD_MAT, str(limit // 8), *map(str, sys.path)]
        done = subprocess.run(command, input=content, capture_output=True)
        if done.returncode:
            said = done.stderr.decode(errors="replace").splitlines()
            raise ValueError(said[-1] if said else "it crashed the reader")
        if (variables := pickle.loads(done.stdout)) is None:
            raise InputError(TOO_LARGE)
        stored = {name: value for name, value in variables.items() if not name.startswith("__")}
        arrays = dict(pair for name, value in stored.items() for pair in _arrays(name, value))
        marks = {name: _marks(value) for name, value in stored.items() if _is_data_set(value)}
    unread = [name for name in stored if not any(n.split(".")[0] == name for n in arrays)]
    if layout.sheet is not None:
        wanted = [name.strip().removesuffix(".data") for name in str(layout.sheet).split(",")]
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
        samples, headers, has_excluded = marks.get(name, ([], [], False))
        if array.shape == (1, n_rows) or (layout.transpose and array.shape[1] == n_rows):
            array = array.T
        if len(array) != n_rows:
            unread.append(name)
            continue
        if array is not arrays[name]:
            samples, headers = headers, samples
        if samples and not any(list(cells) == samples for _, cells in columns):
            has_names = any(header == "sample" for header, _ in columns)
            columns.append((f"{name}.sample" if has_names else "sample", np.array(samples, object)))
        if has_excluded:
            notes.append(
                f"Read all of {name!r}, also the rows or columns that it marks as excluded."
            )
        if not headers and array.shape[1] == 1:
            headers = [name]
        elif len(set(headers)) != array.shape[1]:
            headers = [f"{name}_{j + 1}" for j in range(array.shape[1])]
        elif any(header in headers for header, _ in columns):
            headers = [f"{name}_{header}" for header in headers]
        columns += zip(headers, array.T, strict=True)
    if unread:
        notes.append(
            f"Read the variables with {n_rows} rows, and not {listing(unread)}. --sheet chooses "
            "variables, and --transpose reads one sample to a column."
        )
    return pd.DataFrame(dict(enumerate(c for _, c in columns))).set_axis(
        [n for n, _ in columns], axis=1
    )


def _is_data_set(value: Any) -> bool:
    """Whether this is a DataSet object of Eigenvector's PLS_Toolbox."""
    fields = getattr(getattr(value, "dtype", None), "names", None) or ()
    return {"data", "label", "axisscale"} <= set(fields) and value.size == 1


def _marks(data_set: Any) -> tuple[list[str], list[str], bool]:
    """The names of its rows and of its columns, or none; and whether it excludes any of them."""
    shape = data_set["data"].item().shape

    def first_set(field: str, mode: int) -> list[Any]:
        cells = data_set[field].item()
        own = np.ravel(cells[mode].flat[0] if mode < len(cells) else [])
        return [np.asarray(each).item() if np.size(each) else "" for each in own]

    def names(field: str, mode: int) -> list[str]:
        found = [v.strip() if isinstance(v, str) else f"{v:.10g}" for v in first_set(field, mode)]
        return found if len(found) == shape[mode] else []

    has_excluded = "include" in data_set.dtype.names and any(
        0 < len(first_set("include", mode)) < shape[mode] for mode in (0, 1)
    )
    return names("label", 0), names("axisscale", 1) or names("label", 1), has_excluded


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Column]]:
    """The matrices of numbers and the lists of text in a variable, and in a struct's fields."""
    if not isinstance(value, np.ndarray) or not value.size or value.ndim > 2:
        return
    if _is_data_set(value):
        yield from _arrays(name, value["data"].item())
    elif value.dtype.names:
        for field in value.dtype.names if value.size == 1 else ():
            yield from _arrays(f"{name}.{field}", value[field].item())
    elif value.dtype.kind in "fiubU":
        yield name, value.reshape(len(value), -1)
    elif value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
        cells = [np.asarray(cell).item() if np.size(cell) else None for cell in value.flat]
        if all(isinstance(cell, str | int | float | None) for cell in cells):
            yield name, np.array(cells, dtype=object).reshape(len(value), -1)


def typed_cells(column: "pd.Series[Any]") -> Column:
    """The column as floats; or as text if it is not numbers, or too long for floats to hold."""
    kind = column.dtype.kind
    if kind == "f" or (kind in "iu" and not (column.astype(float).abs() > 2**53).any()):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    values = column.astype(object).where(column.notna(), None)
    return np.array(
        [as_cell(v if v is None or kind not in "iu" else str(v)) for v in values], object
    )


def as_written(cells: Column) -> Column:
    """The column as text, with whole numbers free of a decimal point."""
    if cells.dtype == object:
        return cells
    return np.array(["" if x != x else repr(x).removesuffix(".0") for x in cells.tolist()], object)
