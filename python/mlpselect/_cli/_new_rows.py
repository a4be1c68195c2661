"""Finds a model's columns, and the usable rows, in a table of new rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mlpselect._arrays import Bools
from mlpselect._errors import InputError
from mlpselect._files.grid import name_lines
from mlpselect._files.tables import hinting
from mlpselect._findings.wording import listing
from mlpselect._model.categories import has_numbered_inputs
from mlpselect._model.model import Model
from mlpselect._table.cells import read_cells, with_name
from mlpselect._table.columns import find_columns, has_column
from mlpselect._table.labels import is_label

_ADVICE = " Fill them in, or leave those rows out with --drop-missing."


def usable_rows(
    model: Model, used: pd.DataFrame, what: str, drop_missing: bool, notes: list[str]
) -> Bools:
    """As `complete_rows`, but gaps that the model can take stay. Any outputs follow the inputs."""
    if drop_missing:
        return complete_rows(used, what, True, notes)
    X, Y = used.iloc[:, : len(model.input_names)], used.iloc[:, len(model.input_names) :]
    if not model.takes_missing_inputs:
        complete_rows(X, what, False, notes)
    elif (gaps := X.isna().any(axis=1)).any():
        notes.append(
            f"An input is missing in {gaps.sum()} of {len(X)} rows, whose intervals allow for "
            f"that: {places_of(X[gaps])}."
        )
    if not Y.empty:
        read_cells(Y, what).refuse_missing(0, Y.isna().all(axis=1).to_numpy(), _ADVICE)
    if (gaps := Y.isna().any(axis=1)).any():
        notes.append(
            f"An output is missing in {gaps.sum()} of {len(Y)} rows, which count for the other "
            f"outputs: {places_of(Y[gaps])}."
        )
    return np.ones(len(X), dtype=bool)


def complete_rows(used: pd.DataFrame, what: str, drop_missing: bool, notes: list[str]) -> Bools:
    """Which rows have every value. The others are refused, or on request noted."""
    cells, missing = read_cells(used, what), used.isna().to_numpy()
    complete = np.asarray(~missing.any(axis=1))
    if not drop_missing:
        for j, column in enumerate(missing.T):
            cells.refuse_missing(j, column, _ADVICE)
    elif not complete.any():
        raise InputError(f"every row of {what} lacks a value.")
    elif not complete.all():
        notes.append(
            f"Left out {(~complete).sum()} of {len(used)} rows of {what} for a missing value: "
            f"{places_of(used[~complete])}."
        )
    return complete


def lines_of(rows: pd.DataFrame) -> list[int]:
    """Where some rows of a frame from `read_table` lie in its file."""
    lines = rows.attrs["lines"]
    return [lines[row] for row in rows.index.get_level_values(0)]


def places_of(rows: pd.DataFrame) -> str:
    """For a message: "lines 3 (sample 'A7'), 8 (sample 'B2')"."""
    names = read_cells(rows, "the table").sample_names or [""] * len(rows)
    return name_lines(list(map(with_name, lines_of(rows), names)), rows.attrs.get("place", "line"))


def input_columns(model: Model, table: pd.DataFrame, path: str, notes: list[str]) -> list[str]:
    """The file's name for each of the model's inputs."""
    names = list(table.columns)
    try:
        return [names[j] for j in find_columns(model.input_names, names)]
    except InputError as error:
        if (trained_on := model.unnamed_columns) is None:
            first = [label or "" for label in read_cells(table, repr(path)).labels(0)]
            turned = " It names a row, so give --transpose." * has_column(
                model.input_names[0], first
            )
            with hinting(notes):
                raise InputError(f"{path!r} lacks an input of the model: {error}{turned}") from None
    labels = {name: str(j) for j, name in enumerate(trained_on)}
    if has_numbered_inputs(model) and not set(names).isdisjoint(labels.values()):
        return [names[j] for j in find_columns([labels[n] for n in model.input_names], names)]
    return _by_position(model, trained_on, table, path, notes)


def _by_position(
    model: Model, trained_on: Sequence[str], table: pd.DataFrame, path: str, notes: list[str]
) -> list[str]:
    cells = read_cells(table, repr(path))
    names = [
        name
        for j, name in enumerate(cells.names)
        if not (is_label(cells, j) or name == table.attrs["row_names"])
    ]
    if len(names) == len(trained_on):
        theirs = dict(zip(trained_on, names, strict=True))
        names = [theirs[name] for name in model.input_names]
    if len(names) != len(model.input_names):
        raise InputError(
            f"the model was trained on {len(trained_on)} columns without names, and "
            f"{path!r} has {len(names)} columns of data. Give just the inputs in the same order, "
            f"or call them {listing(model.input_names)}."
        )
    notes.append(f"The model's inputs have no names. Taken in order: {listing(names)}.")
    return names
