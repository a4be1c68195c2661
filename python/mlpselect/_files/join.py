"""Put a second file's columns, such as reference values, beside a table's rows."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mlpselect._arrays import Indices
from mlpselect._errors import InputError
from mlpselect._files.cells import is_number, unmarked
from mlpselect._files.reading import FileTable
from mlpselect._findings import listing
from mlpselect._table.labels import has_label_header, is_numbering, scan_of
from mlpselect._table.schema import Schema, find_columns, fold
from mlpselect._table.spectrum import find_spectrum
from mlpselect._table.values import UNCALCULATED, Column

BY_ORDER = "order"
_NAMES_LISTED = 20
_CONTAINER = re.compile(r"(vial|tube|well|cup|bottle|plot|lot|batch|code)(\W*(no|nr))?\W*$", re.I)
_FEWEST_WAVELENGTHS = 10  # fewer numbers in a header are as likely to be times or sieve sizes


def join_tables(
    left: FileTable, right: FileTable, on: str | None, files: tuple[str, str]
) -> FileTable:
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
        names = _both_names(left, right, files, keys, are_given=bool(on))
        ours, theirs = _match(*names, keys, files, notes)
        left = _named_by_sample(left, keys[0], names[0], ours, files[0], notes)
    columns = {name: cells[ours] for name, cells in left.columns.items()}
    written = {name: cells[ours] for name, cells in left.written.items()}
    nominal, per_cent = list(left.nominal), list(left.per_cent)
    for name, cells in right.columns.items():
        is_copy = name in columns and pd.Series(columns[name]).equals(pd.Series(cells[theirs]))
        if is_copy or name in (keys and keys[1], right.row_names):
            continue
        new = name
        while new in columns or (new != name and new in right.columns):
            new += "_joined"
        if new != name:
            notes.append(f"Both files have {name!r}, so that of {files[1]!r} is called {new!r}.")
        columns[new], written[new] = cells[theirs], right.written[name][theirs]
        nominal += [new] * (name in right.nominal)
        per_cent += [new] * (name in right.per_cent)
    row_names = left.row_names or (keys[0] if keys and (on or _only_names(left, keys[0])) else None)
    references = {
        (True, False): [name for name in columns if name not in left.columns],
        (False, True): [name for name in left.columns if name not in right.columns],
    }.get((_holds_spectra(left), _holds_spectra(right)), [])
    lines = [left.lines[row] for row in ours]
    return FileTable(
        columns, written, lines, notes, row_names, nominal, left.place, per_cent, references
    )


def _named_by_sample(
    table: FileTable, key: str, names: list[str], rows: Indices, file: str, notes: list[str]
) -> FileTable:
    """The table with each numbered scan called by its sample. Notes which `rows` are repeats."""
    cells, samples = table.columns[key], [names[row] for row in rows]
    scans = [row for row in rows if cells[row] != names[row] == scan_of(str(cells[row]))]
    if scans and cells.dtype == object:
        notes.append(
            f"Took names such as {cells[scans[0]]!r} for scans of one sample, "
            f"{names[scans[0]]!r}: {len(rows)} scans of {len(set(samples))} samples."
        )
        named = {key: np.array(names, dtype=object)}
        return replace(table, columns=table.columns | named, written=table.written | named)
    if repeated := _repeated(samples):
        notes.append(
            f"{file!r} has several rows for {listing(repeated, _NAMES_LISTED)}, which share "
            "their joined values."
        )
    return table


def _only_names(table: FileTable, key: str) -> bool:
    """Whether a key does no more than name the rows. A time or a dose is an input as well."""
    cells = pd.Series(table.columns[key]).dropna().to_numpy()
    if cells.dtype == object or has_label_header(key) or _CONTAINER.search(key):
        return True
    return not (cells % 1).any() and is_numbering(cells)


def _holds_spectra(table: FileTable) -> bool:
    numbers = {name: cells for name, cells in table.columns.items() if cells.dtype != object}
    wavelengths = [name for name in numbers if is_number(name)]
    if table.place == "scan" or (len(wavelengths) >= _FEWEST_WAVELENGTHS and "0" not in numbers):
        return True
    frame = pd.DataFrame(numbers).replace([np.inf, -np.inf], np.nan)
    x = frame.fillna(frame.median()).fillna(0).to_numpy(float)
    schema = Schema(tuple(numbers), (None,) * len(numbers), named=True, flat=False)
    return find_spectrum(x, schema, np.arange(len(numbers))) is not None


def _choose_keys(
    left: FileTable, right: FileTable, on: str | None, files: tuple[str, str]
) -> tuple[str, str] | None:
    """Each file's column of sample names, or None to go by order."""
    if on == BY_ORDER and not (on in left.columns and on in right.columns):
        return None
    if on is not None:
        first, second = (on, on) if on in left.columns or "=" not in on else on.split("=", 1)
        return _find(first, left, files[0]), _find(second, right, files[1])

    names = partial(_both_names, left, right, files)

    def refusal(why: str) -> InputError:
        return InputError(f"{why} Give --on COLUMN, --on FIRST=SECOND or --on {BY_ORDER}.")

    ours, theirs = _name_columns(left), _name_columns(right)
    shared = _shared_columns(left, right)
    named = [(a, b) for a, b in shared if a in ours and b in theirs]
    named = named or [(a, b) for a in ours for b in theirs if _are_words(ours[a], theirs[b])]
    keys = named + [pair for pair in shared if pair not in named and _is_key(*names(pair))]
    if len({_pairing(*names(pair)) for pair in keys}) > 1 or (ours and theirs and not keys):
        candidates = [listing(each) for each in zip(*keys, strict=True)]
        first, second = candidates or (listing(list(ours)), listing(list(theirs)))
        raise refusal(
            f"the samples may be named by {first} in {files[0]!r}, and by {second} in {files[1]!r}."
        )
    if keys or len(left.lines) != len(right.lines):
        return keys[0] if keys else None
    sets = _by_values(right)
    alike = [(name, sets[values]) for values, name in _by_values(left).items() if values in sets]
    for a, b in shared + alike:
        if any(x and y and x != y for x, y in zip(*names((a, b)), strict=True)):
            raise refusal(
                f"{a!r} of {files[0]!r} and {b!r} of {files[1]!r} differ row by row, so the files "
                "may be in different orders."
            )
    return None


def _by_values(table: FileTable) -> dict[frozenset[float], str]:
    """The columns in which no number recurs, by their sets of numbers."""
    sets = {frozenset(cells): n for n, cells in table.columns.items() if not _is_count(table, n)}
    return {values: name for values, name in sets.items() if len(values) == len(table.lines)}


def _shared_columns(left: FileTable, right: FileTable) -> list[tuple[str, str]]:
    """Pairs of columns with one header."""

    def headers(table: FileTable) -> dict[str, str]:
        made_up = any(note.startswith("Found no header") for note in table.notes)
        return {} if made_up else {fold(name): name for name in table.columns}

    ours, theirs = headers(left), headers(right)
    pairs = [(name, theirs[key]) for key, name in ours.items() if key in theirs]
    return [(a, b) for a, b in pairs if not (_is_count(left, a) and _is_count(right, b))]


def _is_count(table: FileTable, name: str) -> bool:
    """Whether this is a frame's index or R's row numbers, which say no more than the order."""
    cells = table.columns[name]
    return name == table.row_names and cells.dtype != object and bool((np.diff(cells) == 1).all())


def _is_key(ours: list[str], theirs: list[str]) -> bool:
    """Whether no name recurs in the second file, and most of one file's names are in the other."""
    first, second = {*ours} - {""}, {*theirs} - {""}
    is_filled = 2 * len(second) > len(theirs) and not _repeated(theirs)
    return is_filled and 2 * len(first & second) > min(len(first), len(second))


def _pairing(ours: list[str], theirs: list[str]) -> tuple[int | None, ...]:
    """For each of our rows, the row of theirs with its name."""
    return tuple(map({name: row for row, name in enumerate(theirs) if name}.get, ours))


def _find(name: str, table: FileTable, file: str) -> str:
    names = list(table.columns)
    try:
        return names[find_columns([name.strip()], names)[0]]
    except InputError as error:
        raise InputError(f"--on, in {file!r}: {error}") from None


def _name_columns(table: FileTable) -> Mapping[str, Column]:
    """The columns that may name the samples: by their header, or as text that seldom repeats."""
    return {
        name: cells
        for name, cells in table.columns.items()
        if (name == table.row_names and not _is_count(table, name))
        or (has_label_header(name) and name != table.row_names)
        or (cells.dtype == object and 4 * len(set(cells)) > len(cells) and _are_words(cells, cells))
    }


def _are_words(ours: Column, theirs: Column) -> bool:
    """Whether the columns share a name with letters, which cannot agree by accident."""
    shared = {*ours.tolist(), *(scan_of(n) for n in ours if isinstance(n, str))} & set(
        theirs.tolist()
    )
    return any(isinstance(name, str) and any(map(str.isalpha, name)) for name in shared)


def _both_names(
    left: FileTable,
    right: FileTable,
    files: tuple[str, str],
    keys: tuple[str, str],
    are_given: bool = False,
) -> tuple[list[str], list[str]]:
    """Each file's keys: names as written, so that 1.1 and 1.10 differ, and amounts by value."""
    pairs = list(zip((left, right), keys, strict=True))
    are_names = all(key == next(iter(t.columns)) or has_label_header(key) for t, key in pairs)
    is_text = are_given or are_names or any(t.columns[key].dtype == object for t, key in pairs)
    ours, theirs = (
        _sample_names((t.written if is_text else t.columns)[key], t.columns[key], key, file)
        for (t, key), file in zip(pairs, files, strict=True)
    )
    if left.columns[keys[0]].dtype == object:
        known = set(theirs)
        ours = [scan_of(n) if n not in known and scan_of(n) in known else n for n in ours]
    return ours, theirs


def _sample_names(written: Column, values: Column, key: str, file: str) -> list[str]:
    cells = zip(map(unmarked, map(str, written)), values, strict=True)
    names = ["" if isinstance(v, float) and math.isnan(v) else c.strip() for c, v in cells]
    if UNCALCULATED in names:
        raise InputError(f"{file!r}: {key!r} holds formulas that were never calculated.")
    # A column of whole numbers with a gap in it is saved as 1.0, 2.0, ...
    return [re.sub(r"^(\d+)\.0$", r"\1", name) for name in names]


def _match(
    ours: list[str],
    theirs: list[str],
    keys: tuple[str, str],
    files: tuple[str, str],
    notes: list[str],
) -> tuple[Indices, Indices]:
    """The rows of each file that pair up by their sample names."""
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
    return np.array(rows), np.array([row_of[ours[row]] for row in rows])


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]
