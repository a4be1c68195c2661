"""Takes a frame or a series of any library apart into arrays."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlpselect._errors import InputError

# Where Arrow keeps the index of a pandas frame that it was made from.
_ARROW_INDEX = re.compile(r"__index_level_\d+__")


class Frame(NamedTuple):
    labels: Sequence[Any]
    columns: Sequence[NDArray[Any]]
    is_category: Sequence[bool] = ()
    flat: bool = False  # it was a series
    pandas_index: Any = None
    attrs: Mapping[str, Any] = {}


def as_frame(data: Any, what: str) -> Frame | None:
    """None if `data` is no frame or series."""
    if isinstance(data, np.ndarray | list | tuple | range):
        return None
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        return _from_pandas(data)
    return _through_narwhals(data, what)


def _from_pandas(data: Any) -> Frame:
    """Every command reads one, and Narwhals would double the time for each column."""
    series = [data] if data.ndim == 1 else [column for _, column in data.items()]
    return Frame(
        [column.name for column in series],
        [np.asarray(column) for column in series],
        [column.dtype.name == "category" for column in series],
        data.ndim == 1,
        data.index,
        data.attrs,
    )


def _through_narwhals(data: Any, what: str) -> Frame | None:
    import narwhals.stable.v2 as nw
    from narwhals.exceptions import DuplicateError

    try:
        if hasattr(data, "column_names") and hasattr(data, "__arrow_c_stream__"):  # a RecordBatch
            data = nw.from_arrow(data, backend="pyarrow")
        frame = nw.from_native(data, pass_through=True, allow_series=True)
        if isinstance(frame, nw.LazyFrame):
            frame = frame.collect()
    except DuplicateError as error:
        raise InputError(f"{what} has more than one column of the same name. {error}") from None
    if not isinstance(frame, nw.DataFrame | nw.Series):
        # Such as a DataArray of xarray.
        is_series = hasattr(data, "to_numpy") and getattr(data, "name", None) not in (None, "")
        return Frame([data.name], [np.asarray(data)], flat=True) if is_series else None
    given: list[Any] = [frame] if isinstance(frame, nw.Series) else list(frame.iter_columns())
    series = [column for column in given if not _ARROW_INDEX.fullmatch(str(column.name))]
    is_category = [column.dtype in (nw.Categorical, nw.Enum) for column in series]
    return Frame(
        [column.name for column in series],
        # Arrow's to_numpy turns a missing category into one of the levels.
        [
            np.array(column.to_list(), dtype=object) if is_listed else column.to_numpy()
            for column, is_listed in zip(series, is_category, strict=True)
        ],
        is_category,
        isinstance(frame, nw.Series),
        nw.maybe_get_index(frame),
    )
