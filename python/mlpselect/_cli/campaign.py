"""A campaign's files and kept definition, for the commands suggest, train and plot."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import mlpselect
from mlpselect._cli.flags import read_limits
from mlpselect._cli.goals import check_picture, read_goal_flags, read_space_flags, show_frame
from mlpselect._cli.messages import say, say_notes
from mlpselect._cli.output import check_table_writable, write_frame
from mlpselect._cli.reading import read_file
from mlpselect._cli.saved import told_by
from mlpselect._cli.task import read_task, task_from
from mlpselect._errors import InputError, require
from mlpselect._files.campaign_record import (
    FIELDS,
    read_record,
    record_text,
    sheets_of,
)
from mlpselect._files.workbook import RECORD_SHEET, TABLE_SHEET
from mlpselect._findings import Finding, listing
from mlpselect._fitted.model import categorical_inputs
from mlpselect._optimize.campaign import is_failure
from mlpselect._table.cells import read_cells
from mlpselect._table.labels import (
    has_label_header,
    is_blank,
    is_block,
    is_bookkeeping,
    is_label,
)
from mlpselect._table.reading import FAILED
from mlpselect._table.schema import find_columns, fold, has_column, parse_columns
from mlpselect._table.task import Task
from mlpselect._table.values import as_number, read_codes

_NONE = "none"
_BY_ENTRY = ("goal", "space", "constraint", "limits")
_REMARKS = {"note", "notes", "comment", "comments", "remark", "remarks"}
# In a shorter table a category's levels may all differ, as samples' names do.
_ROWS_THAT_SHOW_NAMES = 12


def suggest(files: tuple[str, ...], output: str | None, form: str, **flags: Any) -> None:
    kept, source = _latest_record(files)
    flags |= _changed_by(kept, flags)
    check_table_writable(output, *files, flags["candidates"], flags.get("join"))
    if kept:
        say_notes([f"The campaign, as kept with {source!r}: {_as_flags(kept)}"])
    goals, space = read_goal_flags(flags["goal"]), read_space_flags(flags["space"])
    limits = read_limits(flags)
    sheets = _read_sheets(files, list(goals), list(space), flags, kept)
    flags |= {"targets": sheets.targets, "inputs": sheets.inputs, "categorical": sheets.categorical}
    say_notes([*_changes(kept, flags), *sheets.notes])
    runs = mlpselect.suggest(
        sheets.table[sheets.inputs],
        sheets.table[sheets.targets] if sheets.targets else None,
        goals,
        n=flags["n"],
        space=space,
        constraints=flags["constraint"],
        limits=limits,
        candidates=sheets.candidates,
        keep_relations=flags["keep_relations"],
        inputs=sheets.inputs,
        categorical=sheets.categorical or None,
        missing=read_codes(flags["missing"]),
        seed=flags["seed"] or 0,
        threads=flags["threads"],
    )
    show_frame(sheets.to_fill_in(runs) if output is None and form == "csv" else runs, form)
    if output is not None:
        record = record_text(_to_keep(flags, output), kept.get("round", 0) + 1)
        write_frame(sheets.to_fill_in(runs), output, record)


def read_runs_task(paths: Sequence[str], flags: Mapping[str, Any]) -> Task:
    """The task of train in these files. A campaign's definition stands in for absent flags."""
    kept, _ = _latest_record(paths)
    if not (flags["targets"] or kept.get("targets")):
        raise InputError("name the result columns, with --targets.")
    if not (kept or paths[1:]):
        return read_task(paths[0], flags)
    lent = {name: kept.get(name) for name in ("missing", "detection_limits")}
    lent |= {name: ",".join(kept.get(name, ())) for name in ("targets", "categorical")}
    flags = {**flags, **{name: value for name, value in lent.items() if value and not flags[name]}}
    table = _stacked(paths, flags, [])
    names = list(table.columns)
    targets = [names[j] for j in parse_columns(flags["targets"], names)]
    if table[targets].isna().all(axis=None):
        raise InputError("no run has a result so far. Fill in the sheets, and then train.")
    own = [
        t for t in kept.get("limits", ()) if t == _NONE or has_column(t.rpartition("=")[0], targets)
    ]
    flags["limits"] = flags["limits"] or own
    # Any other column may be a result, which would leak into the model as an input.
    known = [*kept.get("inputs", names), *targets]
    others = [name for name in names if not (has_column(name, known) or is_block(name))]
    task = task_from(table, flags, others)
    if others and not flags["inputs"]:
        task.notes.append(
            f"Not inputs of the campaign: {listing(others)}. --inputs overrides this."
        )
    say_notes(task.notes)
    return task


def plot(kind: str, model: str, files: tuple[str, ...], output: str, **flags: Any) -> None:
    from mlpselect._report.effects import save_picture

    check_picture("--output", output, model, *files)
    if kind == "front" and flags["pair"]:
        raise InputError("a front moves all inputs, so leave out --pair. --at holds one.")
    if kind == "contours" and flags["goal"]:
        raise InputError("contours show no goal. Leave out --goal, or draw an overlay.")
    require("matplotlib", "plot").use("agg")
    loaded, (kept, _) = mlpselect.load(model), _latest_record(files)
    goals = read_goal_flags(_entries("goal", kept, flags["goal"]))
    flags["missing"] = flags["missing"] or kept.get("missing") or ()
    flags["detection_limits"] = flags["detection_limits"] or kept.get("detection_limits") or None
    runs = _stacked(files, flags, categorical_inputs(loaded)) if files else None
    say_notes([] if runs is None else runs.attrs["notes"])
    at = read_space_flags(flags["at"], "--at")
    pair = parse_columns(flags["pair"], loaded.input_names) if flags["pair"] else None
    with told_by(say_notes):
        if kind == "front":
            rules = kept.get("constraint")
            axes = mlpselect.plot.front(loaded, goals, space=at, constraints=rules, runs=runs)
        elif kind == "overlay":
            axes = mlpselect.plot.overlay(loaded, goals, pair, at=at, runs=runs)
        else:
            axes = mlpselect.plot.contours(loaded, pair, at=at, runs=runs)
    save_picture((axes[0] if isinstance(axes, list) else axes).figure, output)
    say(f"Wrote {output}")


def _stacked(paths: Sequence[str], flags: Mapping[str, Any], codes: Sequence[str]) -> pd.DataFrame:
    """The files' rows as one table. Each must have the columns in which the first has settings."""
    first, *rest = frames = [_read_runs(path, flags, codes) for path in paths]
    if not rest:
        return first
    excluded = parse_columns(flags["exclude"], list(first.columns)) if flags.get("exclude") else ()
    needed = [n for j, n in enumerate(first.columns) if j not in excluded and _is_setting(first, n)]
    alike = [
        _like(
            frame,
            [n for n in first.columns if n in needed or has_column(n, list(frame.columns))],
            path,
        )
        for frame, path in zip(frames, paths, strict=True)
    ]
    table = pd.concat(alike, ignore_index=True)
    sizes = [f"{len(frame)} of {path!r}" for frame, path in zip(frames, paths, strict=True)]
    notes = [note for frame in frames for note in frame.attrs["notes"]]
    notes.append(f"Rows are counted through the files: {listing(sizes, show=str)}.")
    lines = range(1, len(table) + 1)
    table.attrs = {**first.attrs, "notes": notes, "lines": lines, "place": "row"}
    return table


def _latest_record(paths: Sequence[str]) -> tuple[dict[str, Any], str]:
    """The record of the highest round, and its file. Both are empty if no file has one."""
    records = {path: record for path in paths if (record := read_record(path))}
    for path, record in records.items():
        if record["candidates"]:
            record["candidates"] = os.path.normpath(_folder(path) / record["candidates"])
    source = max(records, key=lambda path: records[path]["round"], default="")
    for path, record in records.items():
        if record["round"] == records[source]["round"] and record != records[source]:
            raise InputError(
                f"{source!r} and {path!r} define the campaign differently, and neither is the "
                "later. Delete the definition that no longer holds: the sheet 'mlpselect "
                "campaign', or the file NAME.campaign.json."
            )
    return records.get(source, {}), source


def _changed_by(kept: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """The definition that the flags make of the kept one, but for the columns' roles."""
    definition: dict[str, Any] = {name: _entries(name, kept, flags[name]) for name in _BY_ENTRY}
    if flags["limits"] or kept.get("limits") == [_NONE]:  # no limits at all, as against inferred
        definition["limits"] = [t for t in definition["limits"] if t != _NONE] or [_NONE]
    for name, default in (
        ("candidates", None),
        ("detection_limits", None),
        ("missing", flags["missing"]),
    ):
        definition[name] = flags[name] or kept.get(name) or default
    if definition["candidates"] == _NONE:
        definition["candidates"] = None
    keeps = flags["keep_relations"]
    return definition | {
        "keep_relations": kept.get("keep_relations", True) if keeps is None else keeps
    }


def _entries(flag: str, kept: Mapping[str, Any], texts: Sequence[str]) -> list[str]:
    """The flag's kept texts that the new ones do not replace, and then those."""
    given = [text for text in texts if text.lower() != _NONE]
    old = kept.get(flag, []) if len(given) == len(texts) else []
    replaced = {_subject(flag, text) for text in given}
    return [text for text in old if _subject(flag, text) not in replaced] + given


def _to_keep(definition: Mapping[str, Any], output: str) -> dict[str, Any]:
    """The definition to record. The candidates' path starts from the table's folder."""
    offered = definition["candidates"]
    relative = offered and os.path.relpath(os.path.expanduser(offered), _folder(output))
    moved = {**definition, "candidates": relative}
    return {name: moved[name] or empty() for name, empty in FIELDS.items()}


def _changes(kept: Mapping[str, Any], definition: Mapping[str, Any]) -> list[str]:
    """A sentence for each flag that differs from what was kept."""
    return [
        f"Changed the campaign from {old or 'no ' + _flag(name)} to {new or 'no ' + _flag(name)}."
        for name in (FIELDS if kept else ())
        for old, new in [(_as_flags(kept, [name]), _as_flags(definition, [name]))]
        if old != new and (FIELDS[name] is not list or {*kept[name]} != {*(definition[name] or ())})
    ]


def _as_flags(definition: Mapping[str, Any], names: Sequence[str] = tuple(FIELDS)) -> str:
    words = []
    for name in names:
        if isinstance(value := definition[name], bool):
            words += [_flag(f"no_{name}")] * (not value)
        elif value:
            parts = [value] if isinstance(value, str) else value
            texts = parts if name in _BY_ENTRY else [",".join(parts)]
            words += [word for text in texts for word in (_flag(name), text)]
    return shlex.join(words)


def _subject(flag: str, text: str) -> object:
    """The key by which a flag's new text replaces a kept one: its column, or its terms."""
    if flag != "constraint":
        return fold(text.rpartition("=")[0])
    sides = re.split(r"([<>=≤≥]+)", "".join(fold(text).split()))
    return tuple(side if as_number(side) is None else "" for side in sides)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _folder(path: str) -> Path:
    return Path(path).expanduser().parent


@dataclass(frozen=True)
class _Sheets:
    table: pd.DataFrame
    inputs: list[str]
    targets: list[str]
    categorical: list[str]
    candidates: pd.DataFrame | None
    notes: list[str]

    def to_fill_in(self, runs: pd.DataFrame) -> pd.DataFrame:
        """The suggested runs under the campaign's own columns, with the results left empty."""
        offered = [] if self.candidates is None else list(self.candidates.columns)
        known = [name for name in [*self.inputs, *offered] if name not in self.targets]
        sheet = runs[list(dict.fromkeys(known))].reindex(columns=self.table.columns)
        sheet.attrs = runs.attrs
        return sheet


def _read_sheets(
    paths: Sequence[str],
    goals: list[str],
    spaces: list[str],
    flags: Mapping[str, Any],
    kept: Mapping[str, Any],
) -> _Sheets:
    """The campaign's runs and roles. Columns that no flag names have the roles that were `kept`."""
    codes = [] if flags["categorical"] else kept.get("categorical", [])
    frames = [_read_runs(path, flags, codes) for path in paths]
    offered = read_file(flags["candidates"], flags, codes) if flags["candidates"] else None
    notes = [note for frame in frames for note in frame.attrs["notes"]]
    if frames:
        first = frames[0]
    else:
        results = [*goals, *map(str.strip, filter(None, (flags["targets"] or "").split(",")))]
        given = spaces if offered is None else list(offered.columns)
        first = pd.DataFrame(columns=list(dict.fromkeys([*given, *results])))
    names = list(first.columns)

    def columns(text: str | None) -> list[str]:
        return [names[j] for j in parse_columns(text, names)] if text else []

    def found(wanted: Sequence[str]) -> list[str]:
        return [names[j] for j in find_columns(wanted, names)]

    def role(flag: str) -> list[str]:
        text = ",".join(flags[flag]) if flag == "inputs" else flags[flag]
        return columns(text) if text or not kept else found(kept[flag])

    aimed_at = found(goals)
    targets = list(dict.fromkeys([*role("targets"), *aimed_at]))
    if frames and not targets:
        raise InputError("name the result columns, with --goal or --targets.")
    categorical, left_out = role("categorical"), [*targets, *columns(flags["exclude"])]
    named = role("inputs")
    spanned = [name for name in names if has_column(name, spaces)]
    if blocks := [n for n in names if is_block(n) and n not in [*left_out, *spanned]]:
        notes.append(Finding("blocks_left_out", names=blocks).message)
        left_out += blocks
    if not flags["inputs"]:
        shown = first if frames or offered is None else offered
        sure = [*named, *spanned, *categorical]
        # A column that appears in a later round may as well be a result.
        rest = [name for name in shown.columns if name not in [*left_out, *sure]]
        named = []
        if unused := [name for name in rest if kept or not _is_setting(shown, name)]:
            notes.append(f"Not used as inputs: {listing(unused)}. --inputs overrides this.")
        left_out += unused
    inputs = [name for name in named or names if name not in left_out]
    if not inputs:
        raise InputError("there is no input. Give a file of runs, --candidates or --space.")
    others = [_like(f, [*inputs, *targets], path) for f, path in zip(frames, paths, strict=True)]
    table = pd.concat([first, *others[1:]], ignore_index=True) if others[1:] else first
    if offered is not None:
        offered = _like(offered, inputs, flags["candidates"]).drop(columns=targets, errors="ignore")
    categorical = [name for name in categorical if name in inputs]
    return _Sheets(table[names], inputs, targets, categorical, offered, notes)


def _read_runs(path: str, flags: Mapping[str, Any], categories: Sequence[str]) -> pd.DataFrame:
    """The file's frame, in which the word "failed" keeps no column from being read as numbers."""
    if not flags["sheet"] and {TABLE_SHEET, RECORD_SHEET} <= sheets_of(path).keys():
        flags = {**flags, "sheet": TABLE_SHEET}  # whatever sheets were added since
    frame = read_file(path, flags, categories)
    marks = frame.apply(lambda column: column.map(is_failure)).astype(bool)
    if not (words := set(frame.to_numpy()[marks.to_numpy()])):
        return frame
    codes = [*(read_codes(flags["missing"]) or ()), *sorted(words)]
    numbers = read_file(path, {**flags, "missing": codes}, categories)
    numbers.attrs["missing"] = frame.attrs.get("missing")
    for name in marks.columns[marks.any()]:
        numbers[name] = numbers[name].astype(object).mask(marks[name], FAILED[0])
    return numbers


def _is_setting(table: pd.DataFrame, name: str) -> bool:
    if name.casefold() in _REMARKS or name == table.attrs.get("row_names"):
        return False
    if table.empty:
        return not has_label_header(name)
    cells = read_cells(table[[name]], "the table")
    if is_blank(cells, 0) or is_bookkeeping(cells, 0) or name in table.attrs.get("references", ()):
        return False
    is_words = table[name].dtype.kind not in "fiub" and not has_label_header(name)
    if is_words and all(label[0].isalpha() for label in cells.labels(0) if label):
        return len(table) < _ROWS_THAT_SHOW_NAMES or bool(table[name].dropna().duplicated().any())
    return not is_label(cells, 0)


def _like(frame: pd.DataFrame, needed: list[str], path: str) -> pd.DataFrame:
    """The frame, with the `needed` columns spelt as in the first file."""
    try:
        found = find_columns(needed, list(frame.columns))
    except InputError as error:
        raise InputError(f"in {path!r}, {error}") from None
    renamed = frame.rename(columns=dict(zip(frame.columns[found], needed, strict=True)))
    renamed.attrs = {}
    return renamed
