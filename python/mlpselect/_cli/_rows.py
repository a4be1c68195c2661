"""Which rows of a file are usable, and which are set aside for testing."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlpselect._arrays import Bools
from mlpselect._checks import shown
from mlpselect._errors import InputError
from mlpselect._files.grid import name_lines
from mlpselect._files.tables import hinting
from mlpselect._findings import listing
from mlpselect._fitted.categories import has_numbered_inputs
from mlpselect._fitted.model import Model
from mlpselect._spec.words import read_range
from mlpselect._table.cells import read_cells, with_name
from mlpselect._table.labels import is_label
from mlpselect._table.schema import find_columns, has_column, parse_columns
from mlpselect._table.task import Task
from mlpselect._validation.kennard_stone import kennard_stone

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


_MARKS = ("test", "1", "true", "yes")
_TRUE, _FALSE = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_SAYS_TRAINING = re.compile(r"train|calib|learn|(?<![a-z])(cal|fit)(?![a-z])", re.IGNORECASE)
_SAYS_TEST = re.compile(r"test|valid|h[oe]ld.?out", re.IGNORECASE)


def find_test_rows(frame: pd.DataFrame, flags: Mapping[str, Any]) -> tuple[Bools, list[str]]:
    """The rows, and the column that marks them, if one does."""
    ways = ("test", "test_rows", "test_column", "test_kennard_stone")
    if sum(flags.get(name) is not None for name in ways) > 1:
        raise InputError(
            "give only one of --test, --test-rows, --test-column and --test-kennard-stone."
        )
    if (text := flags.get("test_column")) is not None:
        return _marked(frame, text)
    is_test = np.zeros(len(frame), dtype=bool)
    for item in [] if (text := flags.get("test_rows")) is None else text.split(","):
        if not (rows := read_range(item)):
            raise InputError(
                f"--test-rows takes a list such as 173-215, and {shown(item)} does not fit."
            )
        if rows[0] < 1 or rows[-1] > len(frame):
            raise InputError(f"--test-rows {text}: the rows run from 1 to {len(frame)}.")
        is_test[rows[0] - 1 : rows[-1]] = True
    return is_test, []


def _marked(frame: pd.DataFrame, text: str) -> tuple[Bools, list[str]]:
    names = list(frame.columns)
    given, value = text.rsplit("=", 1) if "=" in text and text not in names else (text, None)
    column, *others = parse_columns(given, names)
    if others:
        raise InputError(f"--test-column takes one column, and {given!r} names several.")
    name = names[column]
    labels = [(label or "").casefold() for label in read_cells(frame, "the table").labels(column)]
    marks = _MARKS if value is None else _spellings(value.strip().casefold(), labels)
    if not (is_test := np.isin(labels, marks)).any():
        raise InputError(
            f"no row of column {name!r} holds {listing(marks)}; it holds "
            f"{listing(sorted(set(labels)))}. Use --test-column COLUMN=VALUE."
        )
    is_plain = _SAYS_TEST.search(name) or is_test.mean() < 0.5
    if value is None and "test" not in labels and (_SAYS_TRAINING.search(name) or not is_plain):
        choices = " or ".join(
            f"--test-column {shlex.quote(f'{name}={label}')} ({count} rows)"
            for label, count in Counter(labels).most_common(3)[::-1]
        )
        raise InputError(
            f"{labels[is_test.argmax()]} in column {name!r} could mark the training rows or the "
            f"test rows. Say which value marks the test rows: {choices}."
        )
    return is_test, [name]


def _spellings(value: str, labels: list[str]) -> tuple[str, ...]:
    """In a column of truth values, false also finds 0, F and no."""
    if value in labels or not _are_truths(labels):
        return (value,)
    return next((words for words in (_TRUE, _FALSE) if value in words), (value,))


def _are_truths(labels: list[str]) -> bool:
    return {*labels} <= {*_TRUE, *_FALSE, ""}


_SPELLING = re.compile(r"(?:([0-9]{1,9})|([0-9]*[.,]?[0-9]+) ?(%?))(:unscaled)?")


def chosen_test_rows(whole: Task, size: str, notes: list[str]) -> Bools:
    """Of a task that still has all the rows. A note lets the user repeat the split."""
    if not (found := _SPELLING.fullmatch(size.strip().lower())):
        raise InputError(
            "--test-kennard-stone takes a number of samples, or a share such as 0.25 or 25%, "
            f"perhaps followed by :unscaled; not {shown(size)}."
        )
    count, share, percent, unscaled = found.groups()
    _, test = kennard_stone(
        whole.X[whole.inputs],
        int(count) if count else float(share.replace(",", ".")) / (100 if percent else 1),
        groups=whole.groups,
        scale=not unscaled,
        categorical=whole.options["categorical"],
    )
    runs = np.split(test + 1, np.flatnonzero(np.diff(test) > 1) + 1)
    listed = ",".join(f"{run[0]}" + f"-{run[-1]}" * (len(run) > 1) for run in runs)
    notes.append(f"Kennard–Stone chose --test-rows {listed}.")
    return np.isin(np.arange(len(whole.X)), test)
