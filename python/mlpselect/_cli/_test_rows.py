"""Which rows of a file --test-rows or --test-column sets aside for testing."""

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
from mlpselect._errors import InputError
from mlpselect._findings.wording import listing
from mlpselect._spec.words import read_range
from mlpselect._table.cells import read_cells
from mlpselect._table.columns import parse_columns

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
