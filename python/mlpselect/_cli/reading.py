"""Reads the files that commands name, and finds a model's columns and usable rows in them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from mlpselect._arrays import Bools
from mlpselect._cli.flags import LAYOUT_FLAGS
from mlpselect._errors import InputError
from mlpselect._files.grid import name_lines
from mlpselect._files.tables import Wanted, as_frame, hinting, picking, read_files
from mlpselect._findings import listing
from mlpselect._fitted.model import Model, has_numbered_inputs
from mlpselect._table.cells import read_cells, with_name
from mlpselect._table.labels import (
    is_label,
)
from mlpselect._table.schema import find_columns, has_column, parse_columns, those_present

_ADVICE = " Fill them in, or leave those rows out with --drop-missing."


def read_file(path: str, flags: Mapping[str, Any], categories: Sequence[str] = ()) -> pd.DataFrame:
    """The file's frame. `categories`, and the flags' columns of codes, are kept as written."""
    text = flags.get("categorical")
    # Several columns of groups are a design's settings, and so amounts.
    codes = [flags.get("groups"), (flags.get("test_column") or "").partition("=")[0]]

    def declared(names: list[str]) -> list[str]:
        def find(part: str) -> list[str]:
            return [names[j] for j in parse_columns(part, names)]

        parts = [text, *text.split(",")] if text and not categories else []
        alone = [found for code in codes if len(found := those_present([code or ""], find)) == 1]
        keys = [by, *by.split(",")] if (by := flags.get("by")) else []
        return [*those_present([*parts, *keys], find), *picking(categories)(names), *chain(*alone)]

    return as_frame(read_files(path, layout_of(flags), Wanted(declared)), flags.get("missing"))


def layout_of(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: flags.get(name) for name in LAYOUT_FLAGS}


def read_other_file(
    path: str, flags: Mapping[str, Any], categories: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    """The frame of a second file, such as --test names. It is not joined, and its notes name it."""
    frame = read_file(path, {**flags, "join": None, "on": None, "join_layout": None}, categories)
    notes.extend(f"{path}: {note}" for note in frame.attrs["notes"])
    return frame


def usable_rows(
    model: Model, used: pd.DataFrame, what: str, drop_missing: bool, notes: list[str]
) -> Bools:
    """Which rows of `used`, the inputs and then any outputs, the model can take.

    Others are refused, or on request noted.
    """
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


def names_of(rows: pd.DataFrame) -> Sequence[str]:
    """The rows' sample names, which are empty if there are none."""
    return read_cells(rows, "the table").sample_names or [""] * len(rows)


def places_of(rows: pd.DataFrame) -> str:
    """For a message: "lines 3 (sample 'A7'), 8 (sample 'B2')"."""
    places = list(map(with_name, lines_of(rows), names_of(rows)))
    return name_lines(places, rows.attrs.get("place", "line"))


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
