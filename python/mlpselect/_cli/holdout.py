"""The rows that the --test flags set aside."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mlpselect._arrays import Bools
from mlpselect._checks import shown
from mlpselect._cli.reading import complete_rows, names_of, read_other_file
from mlpselect._errors import InputError
from mlpselect._findings import listing
from mlpselect._models.words import read_range
from mlpselect._table.cells import read_cells
from mlpselect._table.labels import (
    with_sample_names,
)
from mlpselect._table.schema import find_columns, parse_columns
from mlpselect._table.task import Task
from mlpselect._validation.kennard_stone import kennard_stone

_MARKS = ("test", "1", "true", "yes")
_TRUE, _FALSE = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_SAYS_TRAINING = re.compile(r"train|calib|learn|(?<![a-z])(cal|fit)(?![a-z])", re.IGNORECASE)
_SAYS_TEST = re.compile(r"test|valid|h[oe]ld.?out", re.IGNORECASE)


def find_test_rows(frame: pd.DataFrame, flags: Mapping[str, Any]) -> tuple[Bools, list[str]]:
    """Which rows are test rows, and the column that marks them, if one does."""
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
    """The labels that mean the value. Among truth values, false is also 0, F and no."""
    if value in labels or not {*labels} <= {*_TRUE, *_FALSE, ""}:
        return (value,)
    return next((words for words in (_TRUE, _FALSE) if value in words), (value,))


_SPELLING = re.compile(r"(?:([0-9]{1,9})|([0-9]*[.,]?[0-9]+) ?(%?))(:unscaled)?")


def chosen_test_rows(whole: Task, size: str, notes: list[str]) -> Bools:
    """The test rows by Kennard-Stone, of a task with all rows. A note lets the user repeat them."""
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


def read_test_rows(
    task: Task, frame: pd.DataFrame, is_test: Bools, flags: Mapping[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """The test rows' X and Y, from --test or else from `frame`. Notes go to the task."""
    if (path := flags.get("test")) is not None:
        frame = read_other_file(path, flags, task.options.get("categorical") or (), task.notes)
    elif not is_test.any():
        return None
    try:
        names = list(frame.columns[find_columns([*task.inputs, *task.Y], list(frame.columns))])
    except InputError as error:
        raise InputError(f"in the test file, {error}") from None
    unwanted = task.options.get("leave_out") or ()
    used = with_sample_names(frame, names, unwanted)[names]
    used = used if path is not None else used[is_test]
    if not flags.get("train") or flags["drop_missing"]:
        # A row that is left out may hold anything.
        is_kept = np.isin(names_of(used), unwanted)
        if not is_kept.all():
            is_kept[~is_kept] = complete_rows(
                used[~is_kept], "the test data", bool(flags["drop_missing"]), task.notes
            )
        used = used[is_kept]
    return used.iloc[:, : len(task.inputs)], used.iloc[:, len(task.inputs) :]
