"""A campaign's definition: what its files have kept, as changed by this call's flags."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlpselect._errors import InputError
from mlpselect._files.campaign_record import FIELDS, read_record
from mlpselect._table.cells import as_number
from mlpselect._table.columns import fold

_NONE = "none"
_BY_ENTRY = ("goal", "space", "constraint", "limits")


def latest_record(paths: Sequence[str]) -> tuple[dict[str, Any], str]:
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


def changed_by(kept: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """The `FIELDS`, except the columns' roles, which only the table can settle."""
    definition: dict[str, Any] = {}
    for name in _BY_ENTRY:
        given = [text for text in flags[name] if text.lower() != _NONE]
        old = kept.get(name, []) if len(given) == len(flags[name]) else []
        replaced = {_subject(name, text) for text in given}
        definition[name] = [t for t in old if _subject(name, t) not in replaced] + given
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


def to_keep(definition: Mapping[str, Any], output: str) -> dict[str, Any]:
    """The candidates' path starts from the table's folder, so that both can move together."""
    offered = definition["candidates"]
    relative = offered and os.path.relpath(os.path.expanduser(offered), _folder(output))
    moved = {**definition, "candidates": relative}
    return {name: moved[name] or empty() for name, empty in FIELDS.items()}


def changes(kept: Mapping[str, Any], definition: Mapping[str, Any]) -> list[str]:
    """A sentence for each flag that differs from what was kept."""
    return [
        f"Changed the campaign from {old or 'no ' + _flag(name)} to {new or 'no ' + _flag(name)}."
        for name in (FIELDS if kept else ())
        for old, new in [(as_flags(kept, [name]), as_flags(definition, [name]))]
        if old != new and (FIELDS[name] is not list or {*kept[name]} != {*(definition[name] or ())})
    ]


def as_flags(definition: Mapping[str, Any], names: Sequence[str] = tuple(FIELDS)) -> str:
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
    """What an entry is about: a column, or a constraint but for its bounds."""
    if flag != "constraint":
        return fold(text.rpartition("=")[0])
    sides = re.split(r"([<>=≤≥]+)", "".join(fold(text).split()))
    return tuple(side if as_number(side) is None else "" for side in sides)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _folder(path: str) -> Path:
    return Path(path).expanduser().parent
