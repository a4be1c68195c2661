"""From the files of a campaign to the arguments of `suggest`, and back to a sheet like them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mlpselect._cli._task import read_file
from mlpselect._decide.campaign import FAILED, is_failure
from mlpselect._errors import InputError
from mlpselect._findings.wording import listing
from mlpselect._table.cells import read_cells
from mlpselect._table.columns import find_columns, has_column, parse_columns
from mlpselect._table.labels import has_label_header, is_blank, is_label

_REMARKS = {"note", "notes", "comment", "comments", "remark", "remarks"}
# In a shorter table a category's levels may all differ, as samples' names do.
_ROWS_THAT_SHOW_NAMES = 12


@dataclass(frozen=True)
class Sheets:
    table: pd.DataFrame
    inputs: list[str]
    targets: list[str]
    categorical: list[str]
    candidates: pd.DataFrame | None
    notes: list[str]

    def to_fill_in(self, runs: pd.DataFrame) -> pd.DataFrame:
        """The campaign's columns and no others, so that the sheet can join it as it is."""
        offered = [] if self.candidates is None else list(self.candidates.columns)
        known = [name for name in [*self.inputs, *offered] if name not in self.targets]
        sheet = runs[list(dict.fromkeys(known))].reindex(columns=self.table.columns)
        sheet.attrs = runs.attrs
        return sheet


def read_sheets(
    paths: Sequence[str], goals: list[str], spaces: list[str], flags: Mapping[str, Any]
) -> Sheets:
    frames = [_read_runs(path, flags) for path in paths]
    offered = None if flags["candidates"] is None else read_file(flags["candidates"], flags)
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

    aimed_at = [names[j] for j in find_columns(goals, names)]
    targets = list(dict.fromkeys([*columns(flags["targets"]), *aimed_at]))
    if frames and not targets:
        raise InputError("name the result columns, with --goal or --targets.")
    categorical, left_out = columns(flags["categorical"]), [*targets, *columns(flags["exclude"])]
    named = columns(",".join(flags["inputs"]))
    if not named:
        shown = first if frames or offered is None else offered
        sure = [*categorical, *(name for name in names if has_column(name, spaces))]
        unused = [
            n for n in shown.columns if n not in [*left_out, *sure] and not _is_setting(shown, n)
        ]
        if unused:
            notes.append(f"Not used as inputs: {listing(unused)}. --inputs overrides this.")
        left_out += unused
    inputs = [name for name in named or names if name not in left_out]
    if not inputs:
        raise InputError("there is no input. Give a file of runs, --candidates or --space.")
    others = [_like(f, [*inputs, *targets], path) for f, path in zip(frames, paths, strict=True)]
    table = pd.concat([first, *others[1:]], ignore_index=True) if others[1:] else first
    if offered is not None:
        offered = _like(offered, inputs, flags["candidates"]).drop(columns=targets, errors="ignore")
    return Sheets(table[names], inputs, targets, categorical, offered, notes)


def _read_runs(path: str, flags: Mapping[str, Any]) -> pd.DataFrame:
    """A column that marks failures is read again without them, for its decimal marks and units."""
    frame = read_file(path, flags)
    marks = frame.apply(lambda column: column.map(is_failure)).astype(bool)
    if not (words := set(frame.to_numpy()[marks.to_numpy()])):
        return frame
    codes = ",".join([*filter(None, [flags.get("missing")]), *sorted(words)])
    numbers = read_file(path, {**flags, "missing": codes})
    for name in marks.columns[marks.any()]:
        numbers[name] = numbers[name].astype(object).mask(marks[name], FAILED)
    return numbers


def _is_setting(table: pd.DataFrame, name: str) -> bool:
    if name.casefold() in _REMARKS or name == table.attrs.get("row_names"):
        return False
    if table.empty:
        return not has_label_header(name)
    cells = read_cells(table[[name]], "the table")
    if is_blank(cells, 0):
        return False
    is_words = table[name].dtype.kind not in "fiub" and not has_label_header(name)
    if is_words and all(label[0].isalpha() for label in cells.labels(0) if label):
        return len(table) < _ROWS_THAT_SHOW_NAMES or bool(table[name].dropna().duplicated().any())
    return not is_label(cells, 0)


def _like(frame: pd.DataFrame, needed: list[str], path: str) -> pd.DataFrame:
    """With the first file's spelling of the names."""
    try:
        found = find_columns(needed, list(frame.columns))
    except InputError as error:
        raise InputError(f"in {path!r}, {error}") from None
    renamed = frame.rename(columns=dict(zip(frame.columns[found], needed, strict=True)))
    renamed.attrs = {}
    return renamed
