"""From a file and the shared flags to the arguments of `select`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from mlpselect._arrays import Bools
from mlpselect._checks import shown
from mlpselect._cli._flags import LAYOUT_FLAGS, build_candidates, number_or_word
from mlpselect._cli._rows import chosen_test_rows, complete_rows, find_test_rows
from mlpselect._errors import InputError
from mlpselect._files.cells import is_number
from mlpselect._files.tables import Wanted, as_frame, hinting, picking, read_files, read_layouts
from mlpselect._spec.candidates import FIELD_CHECKS, Spec
from mlpselect._spec.options import DECLARED, NETWORK, Options, read_options
from mlpselect._spec.words import check_count, read_range
from mlpselect._table.cells import read_cells
from mlpselect._table.labels import with_sample_names
from mlpselect._table.reading import asks_for_found_groups
from mlpselect._table.schema import find_columns, has_column, parse_columns
from mlpselect._table.task import Task, limits_for, split_table, those_present
from mlpselect._table.values import read_codes
from mlpselect._train.entry import check_train_keywords

# Where only the numbers of components are named: the linear model and the smallest networks.
_SIZES_FOR_COMPONENTS = "0-3"


def read_file(path: str, flags: Mapping[str, Any], categories: Sequence[str] = ()) -> pd.DataFrame:
    """The `categories` are kept as written, and so are the columns whose values are codes."""
    text = flags.get("categorical")
    # Several columns of groups are a design's settings, and so amounts.
    codes = [flags.get("groups"), (flags.get("test_column") or "").partition("=")[0]]

    def declared(names: list[str]) -> list[str]:
        def find(part: str) -> list[str]:
            return [names[j] for j in parse_columns(part, names)]

        parts = [text, *text.split(",")] if text and not categories else []
        alone = [found for code in codes if len(found := those_present([code or ""], find)) == 1]
        return [*those_present(parts, find), *picking(categories)(names), *chain(*alone)]

    return as_frame(read_files(path, _layout(flags), Wanted(declared)), flags.get("missing"))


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
    check_train_keywords(bool(flags.get("train")), candidates)
    read_limits(flags)
    read_layouts(_layout(flags))
    return read_options(options)


def task_from(
    frame: pd.DataFrame, flags: Mapping[str, Any], other_targets: Sequence[str] = ()
) -> Task:
    """`other_targets` are not inputs either, unless --inputs says so."""
    with hinting(frame.attrs.get("notes", ())):
        return _task_from(frame, flags, other_targets)


def _task_from(frame: pd.DataFrame, flags: Mapping[str, Any], other_targets: Sequence[str]) -> Task:
    options, varying = _split_options(flags)
    is_apart = flags.get("groups") == "none" and "none" not in frame
    given, flags = flags, {**flags, "groups": None} if is_apart else flags

    def columns(text: str | None) -> list[str]:
        found = [] if text is None else parse_columns(text, list(frame.columns))
        return [frame.columns[j] for j in found]

    _refuse_target_in_rows(frame, flags["targets"])
    notes = _range_notes(flags, list(frame.columns))
    is_test, split_column = find_test_rows(frame, flags)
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
    if (order := options.get("order")) is not None:
        is_none = order == "none" and "none" not in frame
        options["order"] = False if is_none else columns(order)[0]
    if "leave_out" in options:
        options["leave_out"] = _split_names(options["leave_out"], frame)
    task = split_table(
        frame,
        targets=columns(flags["targets"]),
        inputs=list(dict.fromkeys(chain(*input_sets))) if input_sets else None,
        set_aside=[*those_present(parts, columns), *excluded, *split_column],
        groups=None if finds_groups else columns(flags.get("groups")),
        weights=columns(flags.get("weights")),
        categorical=columns(options.get("categorical")),
        options=options,
        rows=~is_test,
    )
    task.notes.extend(notes)
    if is_test[: len(task.X)].any():
        task.notes.append("Row numbers in the results count only the training rows.")
    candidates = _candidates(flags, varying, task.notes)
    limits = read_limits(flags)
    return replace(
        task,
        candidates=candidates,
        options=_with_rows_left_out(task),
        test=_test_pair(task, frame, is_test, flags),
        groups=False if is_apart else task.groups,
        train=check_train_keywords(bool(flags.get("train")), candidates),
        limits=limits_for(task, limits) if other_targets[1:] else limits,
    )


def _split_names(text: str, frame: pd.DataFrame) -> list[str]:
    """At the commas, but for those inside a sample's name."""
    cells = frame.select_dtypes(exclude="number").to_numpy().ravel()
    whole = [cell for cell in set(cells) if isinstance(cell, str) and "," in cell and cell in text]
    name = "|".join([*map(re.escape, sorted(whole, key=len, reverse=True)), "[^,]+"])
    return [found.strip() for found in re.findall(rf"\s*({name})\s*(?:,|$)", text) if found.strip()]


def _with_rows_left_out(task: Task) -> dict[str, Any]:
    """Where samples have no names, --leave-out takes the row numbers that messages give."""
    wanted, rows = task.options.get("leave_out"), task.X.index
    if not wanted or rows.nlevels > 1:
        return task.options
    ranges = list(map(read_range, wanted))
    if not all(each and each[0] >= 1 and each[-1] <= len(rows) for each in ranges):
        raise InputError(
            "no column that is left out of the inputs names the samples, so --leave-out takes row "
            f"numbers from 1 to {len(rows)}, and not {shown(','.join(wanted))}."
        )
    return task.options | {"leave_out": [int(rows[number - 1]) for number in chain(*ranges)]}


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
            ends = re.split("[:–-]", part)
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
    if list(flags.get("limits") or ()) == ["none"]:
        return {}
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
        given = read_codes(given) if name == "missing" else given
        if given is None or (given == () and name != "missing") or name == "inputs":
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
    task: Task, frame: pd.DataFrame, is_test: Bools, flags: Mapping[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """From the file of --test, or else from `frame`. What is skipped joins the task's notes."""
    if (path := flags.get("test")) is not None:
        alone = {**flags, "join": None, "on": None, "join_layout": None}
        frame = read_file(path, alone, task.options.get("categorical") or ())
        task.notes.extend(f"{path}: {note}" for note in frame.attrs["notes"])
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
        is_kept = np.isin(read_cells(used, "").sample_names or [""] * len(used), unwanted)
        if not is_kept.all():
            is_kept[~is_kept] = complete_rows(
                used[~is_kept], "the test data", bool(flags["drop_missing"]), task.notes
            )
        used = used[is_kept]
    return used.iloc[:, : len(task.inputs)], used.iloc[:, len(task.inputs) :]
