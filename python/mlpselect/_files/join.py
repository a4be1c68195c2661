"""Put a second file's columns, such as reference values, beside a table's rows."""

import math
import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from mlpselect._arrays import Indices
from mlpselect._errors import InputError
from mlpselect._files.reading import Table
from mlpselect._findings.wording import listing
from mlpselect._table.cells import UNCALCULATED, Column
from mlpselect._table.columns import find_columns
from mlpselect._table.labels import has_label_header

BY_ORDER = "order"
_NAMES_LISTED = 20


def possible_keys(names: list[str], on: str | None) -> list[str]:
    """The columns to keep as written, so that the samples 1.1 and 1.10 differ."""
    given = {part.strip().casefold() for part in [on, *on.split("=")]} if on else set()
    return [
        n for at, n in enumerate(names) if not at or has_label_header(n) or n.casefold() in given
    ]


def join_tables(left: Table, right: Table, on: str | None, files: tuple[str, str]) -> Table:
    notes = [*left.notes, *(f"{files[1]}: {note}" for note in right.notes)]
    keys = _choose_keys(left, right, on, files)
    if keys is None:
        if len(left.lines) != len(right.lines):
            raise InputError(
                f"{files[0]!r} has {len(left.lines)} rows and {files[1]!r} has {len(right.lines)}, "
                "so they cannot be joined by order. Name the column of sample names with --on."
            )
        ours = theirs = np.arange(len(left.lines))
        notes.append(f"Joined {files[1]!r} by the order of the rows.")
    else:
        ours, theirs = _match(left, right, keys, files, notes)
    columns = {name: cells[ours] for name, cells in left.columns.items()}
    written = {name: cells[ours] for name, cells in left.written.items()}
    nominal = list(left.nominal)
    for name, cells in right.columns.items():
        is_copy = name in columns and pd.Series(columns[name]).equals(pd.Series(cells[theirs]))
        if is_copy or name in (keys and keys[1], right.row_names):
            continue
        new = name
        while new in columns or (new != name and new in right.columns):
            new += "_joined"
        if new != name:
            notes.append(f"Both files have {name!r}, so that of {files[1]!r} is called {new!r}.")
        columns[new] = cells[theirs]
        written |= {new: right.written[name][theirs]} if name in right.written else {}
        nominal += [new] * (name in right.nominal)
    row_names = left.row_names or (keys[0] if keys else None)
    return Table(columns, written, left.lines[ours], notes, row_names, nominal, left.place)


def _choose_keys(
    left: Table, right: Table, on: str | None, files: tuple[str, str]
) -> tuple[str, str] | None:
    """Each file's column of sample names, or None to go by order."""
    if on == BY_ORDER and not (on in left.columns and on in right.columns):
        return None
    if on is not None:
        first, second = (on, on) if on in left.columns or "=" not in on else on.split("=", 1)
        return _find(first, left, files[0]), _find(second, right, files[1])
    ours, theirs = _name_columns(left), _name_columns(right)
    if not ours or not theirs:
        return None
    pairs = [(a, b) for a in ours for b in theirs if a.casefold() == b.casefold()]
    pairs = pairs or [(a, b) for a in ours for b in theirs if _are_words(ours[a], theirs[b])]
    if len(pairs) != 1:
        raise InputError(
            f"the samples may be named by {listing(list(ours))} in {files[0]!r}, and by "
            f"{listing(list(theirs))} in {files[1]!r}. Give --on COLUMN, --on FIRST=SECOND or "
            f"--on {BY_ORDER}."
        )
    return pairs[0]


def _find(name: str, table: Table, file: str) -> str:
    names = list(table.columns)
    try:
        return names[find_columns([name.strip()], names)[0]]
    except InputError as error:
        raise InputError(f"--on, in {file!r}: {error}") from None


def _name_columns(table: Table) -> Mapping[str, Column]:
    """The columns that may name the samples: by their header, or as text that seldom repeats."""
    return {
        name: cells
        for name, cells in table.columns.items()
        if name == table.row_names
        or has_label_header(name)
        or (cells.dtype == object and 4 * len(set(cells)) > len(cells) and _are_words(cells, cells))
    }


def _are_words(ours: Column, theirs: Column) -> bool:
    """Row numbers agree by accident, but names do not."""
    shared = set(ours.tolist()) & set(theirs.tolist())
    return any(isinstance(name, str) and any(map(str.isalpha, name)) for name in shared)


def _sample_names(table: Table, key: str, file: str) -> list[str]:
    cells = zip(table.written.get(key, table.columns[key]), table.columns[key], strict=True)
    names = ["" if isinstance(v, float) and math.isnan(v) else str(c).strip() for c, v in cells]
    if UNCALCULATED in names:
        raise InputError(f"{file!r}: {key!r} holds formulas that were never calculated.")
    # A column of whole numbers with a gap in it is saved as 1.0, 2.0, ...
    return [re.sub(r"^(\d+)\.0$", r"\1", name) for name in names]


def _match(
    left: Table, right: Table, keys: tuple[str, str], files: tuple[str, str], notes: list[str]
) -> tuple[Indices, Indices]:
    ours, theirs = map(_sample_names, (left, right), keys, files)
    if repeated := _repeated(theirs):
        raise InputError(
            f"{files[1]!r} has more than one row for {listing(repeated, _NAMES_LISTED)}. Keep one "
            f"row for each sample, swap the two files, or give --on {BY_ORDER}."
        )
    row_of = {name: row for row, name in enumerate(theirs) if name}
    rows = [row for row, name in enumerate(ours) if name in row_of]
    if not rows:
        raise InputError(
            f"no name in {keys[0]!r} of {files[0]!r} ({listing(ours, 3)}) is in {keys[1]!r} of "
            f"{files[1]!r} ({listing(theirs, 3)}). Check --on."
        )
    notes.append(f"Joined {len(rows)} rows to {files[1]!r} by {keys[0]!r}.")
    matched = {ours[row] for row in rows}
    for names, file, other in ((ours, *files), (theirs, *files[::-1])):
        if alone := [name for name in names if name not in matched]:
            notes.append(
                f"Left out {len(alone)} row{'s' * (len(alone) > 1)} of {file!r} with no match in "
                f"{other!r}: {listing(list(dict.fromkeys(alone)), _NAMES_LISTED)}."
            )
    if repeated := _repeated([ours[row] for row in rows]):
        notes.append(
            f"{files[0]!r} has several rows for {listing(repeated, _NAMES_LISTED)}, which share "
            f"their joined values. Hold them out together: groups= (--groups) {keys[0]!r}."
        )
    return np.array(rows), np.array([row_of[ours[row]] for row in rows])


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]
