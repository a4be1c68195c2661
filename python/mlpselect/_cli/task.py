"""From a file and the shared flags to the arguments of `select`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, product
from typing import Any

import pandas as pd

from mlpselect._checks import shown
from mlpselect._cli.flags import number_or_word, read_limits
from mlpselect._cli.holdout import chosen_test_rows, find_test_rows, read_test_rows
from mlpselect._cli.messages import say, say_notes
from mlpselect._cli.reading import layout_of, read_file
from mlpselect._errors import InputError, require
from mlpselect._files.cells import is_number
from mlpselect._files.tables import hinting, picking, read_layouts
from mlpselect._models.words import check_count, read_range, read_word
from mlpselect._selection.train import check_train_keywords
from mlpselect._settings import DECLARED, NETWORK, Options, read_options
from mlpselect._spec import FIELD_CHECKS, Spec
from mlpselect._table.reading import asks_for_found_groups
from mlpselect._table.schema import has_column, parse_columns, those_present
from mlpselect._table.task import Task, limits_for, split_table
from mlpselect._table.values import read_codes

# Where only the numbers of components are named: the linear model and the smallest networks.
_SIZES_FOR_COMPONENTS = "0-3"


def read_task(path: str, flags: Mapping[str, Any]) -> Task:
    """The task in a file, whose notes are printed. A flag that is absent counts as not given."""
    # Before the file, so that a senseless size is refused at once.
    build_candidates(flags, {})
    task = task_from(read_file(path, flags), flags)
    say_notes(task.notes)
    return task


def check_settings(flags: Mapping[str, Any]) -> Options:
    """The options. Refuses flags that would be wrong for any file."""
    options, varying = _split_options(flags)
    candidates = _candidates(flags, varying, [])
    check_train_keywords(bool(flags.get("train")), candidates)
    read_limits(flags)
    read_layouts(layout_of(flags))
    return read_options(options)


def task_from(
    frame: pd.DataFrame, flags: Mapping[str, Any], other_targets: Sequence[str] = ()
) -> Task:
    """The task in a frame. `other_targets` are not inputs either, unless --inputs says so."""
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
    excluded = columns(flags.get("exclude")) + columns(flags.get("blocks"))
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
    blocks = columns(flags.get("blocks"))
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
        test=read_test_rows(task, frame, is_test, flags),
        blocks=frame.loc[~is_test, blocks].set_axis(task.X.index) if blocks else None,
        groups=False if is_apart else task.groups,
        train=check_train_keywords(bool(flags.get("train")), candidates),
        limits=limits_for(task, limits) if other_targets[1:] else limits,
    )


def _split_names(text: str, frame: pd.DataFrame) -> list[str]:
    """The names in a list, which is split at the commas that are not inside a sample's name."""
    cells = frame.select_dtypes(exclude="number").to_numpy().ravel()
    whole = [cell for cell in set(cells) if isinstance(cell, str) and "," in cell and cell in text]
    name = "|".join([*map(re.escape, sorted(whole, key=len, reverse=True)), "[^,]+"])
    return [found.strip() for found in re.findall(rf"\s*({name})\s*(?:,|$)", text) if found.strip()]


def _with_rows_left_out(task: Task) -> dict[str, Any]:
    """The options, with the row numbers of --leave-out as labels if samples have no names."""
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
    """Notes on what ranges such as 900:1000 took, as they may be wavelengths or positions."""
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


def build_candidates(
    flags: Mapping[str, Any], varying: Mapping[str, Sequence[Any]]
) -> list[Spec] | None:
    """Every word with every combination of those of its fields that were given several values."""
    words = [
        (word, f"--{name}")
        for name in ("hidden", "model")
        if flags.get(name) is not None
        for word in flags[name].strip(" ,").split(",")
    ]
    if not words:
        if varying:
            raise InputError(
                f"to compare several values of --{next(iter(varying))}, name the candidates with "
                "--hidden or --model."
            )
        return None
    check_count(len(words) * math.prod(map(len, varying.values())))
    # A kind without a field comes out the same for each of its values. Two copies of a regressor
    # are not equal, but they print alike.
    candidates: dict[tuple[str, str], Spec] = {}
    for values in product(*varying.values()):
        for word, flag in words:
            for each in read_word(word, flag, dict(zip(varying, values, strict=True))):
                candidates.setdefault((repr(each), repr(each.inputs)), each)
            check_count(len(candidates))
    for name, given in varying.items():
        taken = {getattr(each, name) for each in candidates.values()}
        if len(taken) == 1 < len(set(map(str, given))):
            raise InputError(
                f"--{name} has several values, but they apply to none of the candidates."
            )
    return list(candidates.values())


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """Yields the value for ``executor=``. The cluster is left running."""
    if address is None:
        yield None
        return
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {address!r} could not be reached: {error}. "
            "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
        ) from None
    with client:
        if not client.nthreads():
            say("Note: The cluster has no workers yet. The work waits for them.")
        yield client.get_executor()
