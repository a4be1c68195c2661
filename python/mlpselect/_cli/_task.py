"""From a file and the shared flags to the arguments of `select`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from mlpselect._arrays import Bools
from mlpselect._checks import shown
from mlpselect._cli._candidates import build_candidates
from mlpselect._cli._flags import LAYOUT_FLAGS, number_or_word
from mlpselect._cli._new_rows import complete_rows
from mlpselect._errors import InputError
from mlpselect._files.reading import Wanted
from mlpselect._files.tables import as_frame, picking, read_files, read_layouts
from mlpselect._findings.wording import listing
from mlpselect._spec.candidates import FIELD_CHECKS
from mlpselect._spec.options import DECLARED, NETWORK, Options, read_options
from mlpselect._spec.words import read_range
from mlpselect._table.cells import read_cells
from mlpselect._table.columns import find_columns, parse_columns
from mlpselect._table.table import asks_for_found_groups
from mlpselect._table.task import Task, limits_for, split_table, those_present
from mlpselect._train.entry import check_train_keywords

_TEST_MARKS = ("test", "1", "true", "yes")


def read_file(path: str, flags: Mapping[str, Any], categories: Sequence[str] = ()) -> pd.DataFrame:
    """The `categories`, and the columns of --categorical, are kept as written."""
    text = flags.get("categorical")

    def declared(names: list[str]) -> list[str]:
        def find(part: str) -> list[str]:
            return [names[j] for j in parse_columns(part, names)]

        parts = [text, *text.split(",")] if text and not categories else []
        return [*those_present(parts, find), *picking(categories)(names)]

    return as_frame(read_files(path, _layout(flags), Wanted(declared)))


def _layout(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: flags.get(name) for name in LAYOUT_FLAGS}


def read_task(path: str, flags: Mapping[str, Any]) -> Task:
    """Flags that a command does not have count as not given."""
    # Before the file, so that a senseless size is refused at once.
    build_candidates(flags, {})
    return task_from(read_file(path, flags), flags)


def check_settings(flags: Mapping[str, Any]) -> Options:
    """Refuses flags that would be wrong for any file."""
    options, varying = _split_options(flags)
    check_train_keywords(
        bool(flags.get("train")), build_candidates(flags, varying), read_limits(flags)
    )
    read_layouts(_layout(flags))
    return read_options(options)


def task_from(
    frame: pd.DataFrame, flags: Mapping[str, Any], other_targets: Sequence[str] = ()
) -> Task:
    """`other_targets` are not inputs either, unless --inputs says so."""
    options, varying = _split_options(flags)
    is_apart = bool(flags.get("train")) and flags.get("groups") == "none" and "none" not in frame
    flags = {**flags, "groups": None} if is_apart else flags

    def columns(text: str | None) -> list[str]:
        found = [] if text is None else parse_columns(text, list(frame.columns))
        return [frame.columns[j] for j in found]

    _refuse_target_in_rows(frame, flags["targets"])
    is_test, split_column = _test_rows(frame, flags)
    if is_test.all():
        raise InputError("every row is a test row, so none is left to train on.")
    excluded = columns(flags.get("exclude"))
    input_sets = [
        [name for name in columns(text) if name not in excluded]
        for text in flags.get("inputs") or ()
    ]
    if len(input_sets) > 1:
        varying["inputs"] = input_sets
    parts = [part for text in other_targets for part in (text, *text.split(","))]
    finds_groups = asks_for_found_groups(flags.get("groups"), frame.columns)
    task = split_table(
        frame[~is_test],
        targets=columns(flags["targets"]),
        inputs=list(dict.fromkeys(chain(*input_sets))) if input_sets else None,
        set_aside=[*those_present(parts, columns), *excluded, *split_column],
        groups=None if finds_groups else columns(flags.get("groups")),
        weights=columns(flags.get("weights")),
        categorical=columns(options.get("categorical")),
        options=options,
    )
    if is_test[: len(task.X)].any():
        task.notes.append("Row numbers in the results count only the training rows.")
    candidates = build_candidates(flags, varying)
    limits = read_limits(flags)
    return replace(
        task,
        candidates=candidates,
        test=_test_pair(task, frame[is_test], flags),
        groups=False if is_apart else task.groups,
        train=check_train_keywords(bool(flags.get("train")), candidates, limits),
        limits=limits_for(task, limits) if other_targets[1:] else limits,
    )


def read_limits(flags: Mapping[str, Any]) -> dict[str, tuple[float | None, ...]] | None:
    limits: dict[str, tuple[float | None, ...]] = {}
    for text in flags.get("limits") or ():
        name, _, ends = text.rpartition("=")
        try:
            low, high = (float(end) if end.strip() else None for end in ends.split(":"))
        except ValueError:
            name = ""
        if not name:
            raise InputError(
                f"--limits takes OUTPUT=LOW:HIGH, such as yield=0:100, not {shown(text)}."
            )
        limits[name.strip()] = low, high
    return limits or None


def _refuse_target_in_rows(frame: pd.DataFrame, targets: str) -> None:
    name = targets.split(",")[0].strip()
    in_rows = (frame.iloc[:, :2].astype(object) == name).any(axis=None)
    if in_rows and not name.isdigit() and not picking([name])(list(frame.columns)):
        raise InputError(
            f"{name!r} names a row, not a column. If each column is a sample, give --transpose."
        )


def _split_options(flags: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The options with one value, and the candidates' fields with several."""
    options, varying = {}, {}
    for name, declared in DECLARED.items():
        given = flags.get(name)
        if given is None or given == () or name == "inputs":
            continue
        values = list(given) if declared.metadata["kind"] == NETWORK else [given]
        if name in FIELD_CHECKS and name != "preprocess":
            values = [part.strip() for value in values for part in value.split(",")]
        if declared.metadata["type"] is object:
            values = [number_or_word(value) for value in values]
        if len(values) > 1 and flags.get("train"):
            if name != "transform":  # which has one for each output
                raise InputError(f"train takes one value of --{name}. Use select to compare them.")
            options[name] = values
        elif len(values) > 1:
            varying[name] = values
        else:
            options[name] = values[0]
    return options, varying


def _test_rows(frame: pd.DataFrame, flags: Mapping[str, Any]) -> tuple[Bools, list[str]]:
    """Which rows are for testing, and the column that says so, if one does."""
    if sum(flags.get(name) is not None for name in ("test", "test_rows", "test_column")) > 1:
        raise InputError("give only one of --test, --test-rows and --test-column.")
    is_test, names = np.zeros(len(frame), dtype=bool), list(frame.columns)
    if (text := flags.get("test_rows")) is not None:
        for item in text.split(","):
            if not (rows := read_range(item)):
                raise InputError(
                    f"--test-rows takes a list such as 173-215, and {shown(item)} does not fit."
                )
            if rows[0] < 1 or rows[-1] > len(frame):
                raise InputError(f"--test-rows {text}: the rows run from 1 to {len(frame)}.")
            is_test[rows[0] - 1 : rows[-1]] = True
    if (text := flags.get("test_column")) is None:
        return is_test, []
    name, value = text.rsplit("=", 1) if "=" in text and text not in names else (text, None)
    column, *others = parse_columns(name, names)
    if others:
        raise InputError(f"--test-column takes one column, and {name!r} names several.")
    labels = [(label or "").casefold() for label in read_cells(frame, "the table").labels(column)]
    marks = _TEST_MARKS if value is None else (value.strip().casefold(),)
    if not (is_test := np.isin(labels, marks)).any():
        raise InputError(
            f"no row of column {names[column]!r} holds {listing(marks)}; it holds "
            f"{listing(sorted(set(labels)))}. Use --test-column COLUMN=VALUE."
        )
    return is_test, [names[column]]


def _test_pair(
    task: Task, test: pd.DataFrame, flags: Mapping[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """From the file of --test, or else from `test`. What is skipped joins the task's notes."""
    if (path := flags.get("test")) is not None:
        alone = {**flags, "join": None, "on": None, "join_layout": None}
        test = read_file(path, alone, task.options.get("categorical") or ())
        task.notes.extend(f"{path}: {note}" for note in test.attrs["notes"])
    if test.empty:
        return None
    try:
        used = test.iloc[:, find_columns([*task.X, *task.Y], list(test.columns))]
    except InputError as error:
        raise InputError(f"in the test file, {error}") from None
    if not flags.get("train") or flags["drop_missing"]:
        used = used[complete_rows(used, "the test data", bool(flags["drop_missing"]), task.notes)]
    return used.iloc[:, : task.X.shape[1]], used.iloc[:, task.X.shape[1] :]
