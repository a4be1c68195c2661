"""From the files of a campaign to the arguments of `suggest`, and back to a sheet like them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mlpselect._cli._task import read_file
from mlpselect._decide.campaign import is_failure
from mlpselect._errors import InputError
from mlpselect._files.campaign_record import sheets_of
from mlpselect._files.settings import read_codes
from mlpselect._files.workbook_writer import RECORD_SHEET, TABLE_SHEET
from mlpselect._findings.finding import Finding
from mlpselect._findings.wording import listing
from mlpselect._table.arguments import FAILED
from mlpselect._table.cells import read_cells
from mlpselect._table.columns import find_columns, has_column, parse_columns
from mlpselect._table.labels import has_label_header, is_blank, is_block, is_bookkeeping, is_label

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
    paths: Sequence[str],
    goals: list[str],
    spaces: list[str],
    flags: Mapping[str, Any],
    kept: Mapping[str, Any],
) -> Sheets:
    """Columns that no flag names have the roles that the campaign has `kept`."""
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
    return Sheets(table[names], inputs, targets, categorical, offered, notes)


def _read_runs(path: str, flags: Mapping[str, Any], categories: Sequence[str]) -> pd.DataFrame:
    """A column that marks failures is read again without them, for its decimal marks and units."""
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
    """With the first file's spelling of the names."""
    try:
        found = find_columns(needed, list(frame.columns))
    except InputError as error:
        raise InputError(f"in {path!r}, {error}") from None
    renamed = frame.rename(columns=dict(zip(frame.columns[found], needed, strict=True)))
    renamed.attrs = {}
    return renamed
