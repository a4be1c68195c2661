"""From a file and the shared flags to the arguments of `select`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import pandas as pd

from mlpselect._checks import shown
from mlpselect._cli._candidates import build_candidates
from mlpselect._cli._flags import LAYOUT_FLAGS, number_or_word
from mlpselect._cli._kennard_stone import chosen_test_rows
from mlpselect._cli._new_rows import complete_rows
from mlpselect._cli._test_rows import find_test_rows
from mlpselect._errors import InputError
from mlpselect._files.cells import is_number
from mlpselect._files.reading import Wanted
from mlpselect._files.tables import as_frame, picking, read_files, read_layouts
from mlpselect._spec.candidates import FIELD_CHECKS, Spec
from mlpselect._spec.options import DECLARED, NETWORK, Options, read_options
from mlpselect._spec.words import check_count, read_range
from mlpselect._table.columns import find_columns, has_column, parse_columns
from mlpselect._table.table import asks_for_found_groups
from mlpselect._table.task import Task, limits_for, split_table, those_present
from mlpselect._train.entry import check_train_keywords

# Where only the numbers of components are named: the linear model and the smallest networks.
_SIZES_FOR_COMPONENTS = "0-3"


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
    candidates = _candidates(flags, varying, [])
    check_train_keywords(bool(flags.get("train")), candidates, read_limits(flags))
    read_layouts(_layout(flags))
    return read_options(options)


def task_from(
    frame: pd.DataFrame, flags: Mapping[str, Any], other_targets: Sequence[str] = ()
) -> Task:
    """`other_targets` are not inputs either, unless --inputs says so."""
    options, varying = _split_options(flags)
    is_apart = bool(flags.get("train")) and flags.get("groups") == "none" and "none" not in frame
    given, flags = flags, {**flags, "groups": None} if is_apart else flags

    def columns(text: str | None) -> list[str]:
        found = [] if text is None else parse_columns(text, list(frame.columns))
        return [frame.columns[j] for j in found]

    _refuse_target_in_rows(frame, flags["targets"])
    notes = _range_notes(flags, list(frame.columns))
    is_test, split_column = find_test_rows(frame, flags, notes)
    if (size := flags.get("test_kennard_stone")) is not None:
        whole = task_from(frame, {**given, "test_kennard_stone": None}, other_targets)
        is_test = chosen_test_rows(whole, size, notes)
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
    task.notes.extend(notes)
    if is_test[: len(task.X)].any():
        task.notes.append("Row numbers in the results count only the training rows.")
    candidates = _candidates(flags, varying, task.notes)
    limits = read_limits(flags)
    return replace(
        task,
        candidates=candidates,
        test=_test_pair(task, frame[is_test], flags),
        groups=False if is_apart else task.groups,
        train=check_train_keywords(bool(flags.get("train")), candidates, limits),
        limits=limits_for(task, limits) if other_targets[1:] else limits,
    )


def _candidates(
    flags: Mapping[str, Any], varying: Mapping[str, Sequence[Any]], notes: list[str]
) -> list[Spec] | None:
    if "components" in varying and flags.get("hidden") is None and flags.get("model") is None:
        flags = {**flags, "hidden": _SIZES_FOR_COMPONENTS}
        notes.append(
            f"Compared the numbers of components under --hidden {_SIZES_FOR_COMPONENTS}. "
            "--hidden and --model name other candidates."
        )
    return build_candidates(flags, varying)


def _range_notes(flags: Mapping[str, Any], names: list[str]) -> list[str]:
    """Among names that are numbers, 900:1000 could be wavelengths or positions."""
    notes = []
    lists = [("exclude", flags.get("exclude")), *(("inputs", t) for t in flags.get("inputs") or ())]
    for flag, text in lists if any(map(is_number, names)) else ():
        for part in (text or "").split(","):
            ends = part.split(":")
            is_range = len(ends) == 2 and all(map(is_number, ends))
            if is_range and not all(has_column(end, names) for end in ends):
                with suppress(InputError):  # whoever uses the columns will say why not
                    found = parse_columns(part, names)
                    notes.append(
                        f"--{flag} {part.strip()} is the {len(found)} columns from "
                        f"{names[found[0]]!r} to {names[found[-1]]!r}."
                    )
    return notes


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
        if name == "components":
            values = [count for value in values for count in _counts(value)]
        if declared.metadata["type"] is object:
            values = [number_or_word(value) for value in values]
        if len(values) > 1 and flags.get("train"):
            if name != "transform":  # which has one for each output
                own = ", or give auto to let train choose" * (name == "components")
                raise InputError(
                    f"train takes one value of --{name}. Use select to compare them{own}."
                )
            options[name] = values
        elif len(values) > 1:
            varying[name] = values
        else:
            options[name] = values[0]
    return options, varying


def _counts(text: str) -> list[str]:
    counts = read_range(text)
    check_count(len(counts))
    return list(map(str, counts)) or [text]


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
