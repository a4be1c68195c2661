"""Spectra that come one by one, as a folder of scans or as JCAMP-DX blocks, made into a table."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._files.instruments import is_opus, read_opus, refuse_instrument_file
from mlpselect._files.jcamp_dx import SIGNATURE, Scan, read_jcamp
from mlpselect._files.settings import Layout
from mlpselect._findings import listing
from mlpselect._table.labels import scan_of
from mlpselect._table.values import as_number

NAME_COLUMN = "sample"
_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".asc", ".dpt", ".prn", ".xy")
_JCAMP_ENDINGS = (".jdx", ".dx", ".jcm", ".jcamp")
_FEWEST_POINTS = 5
_MOST_BYTES = 2**26
_SAME_PLACE = 0.05  # of a step: what rounding does to a wavelength
# The name of what a spectrometer measures to correct a sample's spectrum. "Dark" or "white" at the
# end of a name could describe the sample.
_CORRECTION = re.compile(
    r"((.*[\W_])?(dark|white|ref(erence)?|background)[\W_]?(spectrum|scan|current|ref(erence)?)"
    r"|(.*[\W_])?(reference|background)|dark|white|ref|bkg)\W*",
    re.IGNORECASE,
)


def read_jcamp_file(content: bytes, layout: Layout, _: int, notes: list[str]) -> pd.DataFrame:
    return _as_table(_samples(_jcamp_scans(content, layout), layout, notes), notes)


def read_opus_file(path: Path, notes: list[str]) -> pd.DataFrame:
    return _as_table([read_opus(path, notes)], notes)


def _samples(scans: list[Scan], layout: Layout, notes: list[str]) -> list[Scan]:
    """The scans that --sheet asks for, or else all but the dark and reference spectra."""
    if layout.sheet is None:
        kept = [
            s for s in scans if s.references or not _CORRECTION.fullmatch(scan_of(s.name))
        ] or scans
    else:
        word = str(layout.sheet).casefold()
        if not (kept := [s for s in scans if word == "all" or word in s.name.casefold()]):
            titles = listing([scan.name for scan in scans])
            raise InputError(f"no title holds {layout.sheet!r}. There is {titles}.")
    if skipped := list(dict.fromkeys(scan.name for scan in scans if scan not in kept)):
        note = f"Did not take {listing(skipped)} for samples. --sheet all keeps every spectrum."
        notes += [note] * (note not in notes)
    return kept


def read_folder(folder: Path, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """A row for each scan, named after its file."""
    scans: list[Scan] = []
    others: list[Path] = []
    titles: set[frozenset[str]] = set()
    files = (each for each in folder.iterdir() if each.is_file() and each.name[0] != ".")
    for path in sorted(files, key=_natural_order):
        found = _scans_in(path, layout, notes)
        if len(found) > 1:
            found = _samples(found, layout, notes)
            # Titles that differ in more than a number, and recur from file to file, name roles.
            roles = frozenset(re.sub(r"\d+", "", scan.name) for scan in found)
            if len(roles) > 1 and roles in titles and layout.sheet is None:
                raise InputError(
                    f"the files in {str(folder)!r} each hold {listing([s.name for s in found])}. "
                    "Give --sheet a word from the title of the sample's spectrum, or --sheet all."
                )
            titles.add(roles)
        name = path.name if scan_of(path.name) != path.name else path.stem
        scans += [replace(found[0], name=name)] if len(found) == 1 else found
        others += [] if found else [path]
        if scans and len(scans) * len(scans[0].values) > checks.MAX_CELLS:
            raise InputError(f"the scans of {str(folder)!r} pass {checks.MAX_CELLS:,} values.")
    if not scans:
        for path in others:
            refuse_instrument_file(_start(path), path, repr(str(path)))
        raise InputError(
            f"{str(folder)!r} is a directory, and holds no scans: text files of two columns, "
            "wavelength and value, JCAMP-DX or Bruker OPUS files."
        )
    if others:
        notes.append(
            f"Passed over files that are not scans: {listing([p.name for p in others], 20)}."
        )
    if layout.sheet is None:
        scans = _samples(scans, layout, notes)
    try:
        return _as_table(scans, notes)
    except InputError as error:
        raise InputError(f"{str(folder)!r}: {error}") from None


def _natural_order(path: Path) -> list[str]:
    """A sorting key by which s2 comes before s10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.stem.casefold()), path.name]


def _jcamp_scans(content: bytes, layout: Layout) -> list[Scan]:
    return read_jcamp(content.decode(layout.encoding or "utf-8-sig", errors="replace"))


def _start(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(512)
    return b""


def _scans_in(path: Path, layout: Layout, notes: list[str]) -> list[Scan]:
    if path.suffix.lower() not in (*_ENDINGS, *_JCAMP_ENDINGS) and not is_opus(_start(path)):
        return []
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"a file in a folder of scans may have {_MOST_BYTES // 2**20} MiB.")
        if is_opus(content := path.read_bytes()):
            return [read_opus(path, notes)]
        if path.suffix.lower() in _JCAMP_ENDINGS or re.match(SIGNATURE, content):
            return _jcamp_scans(content, layout)
    except OSError as error:
        raise InputError(f"{str(path)!r} cannot be read ({error.strerror}).") from error
    except InputError as error:
        raise InputError(f"{str(path)!r}: {error}") from error.__cause__
    return _two_columns(path, content)


def _two_columns(path: Path, content: bytes) -> list[Scan]:
    """The scan in a text file, if it has a run of lines that hold two numbers each."""
    # Only digits matter, which every encoding has in the same place, but for UTF-16's zeros.
    lines = content.replace(b"\0", b"").decode("ascii", errors="ignore").splitlines()
    rows = (_cells(line) for line in lines if line.strip())
    runs = [list(run) for is_point, run in groupby(rows, _is_point) if is_point]
    runs = [run for run in runs if len(run) >= _FEWEST_POINTS]
    if len(runs) > 1:
        raise InputError(
            f"{str(path)!r}: the points break off after {runs[0][-1][0]}, and start again. Keep "
            "one whole scan in each file."
        )
    if not runs:
        return []
    points = np.array([[_number(cell) for cell in row] for row in runs[0]], dtype=float)
    if (unread := ~np.isfinite(points).all(axis=1)).any():
        raise InputError(
            f"{str(path)!r}: point {unread.argmax() + 1} of this scan is "
            f"{listing([cell[:40] for cell in runs[0][unread.argmax()]])}, and not two numbers. "
            "Correct it, or take the file out of the folder."
        )
    return [Scan(path.stem, *points.T)]


def _cells(line: str) -> list[str]:
    """The line's cells. A comma is a decimal mark if something else divides the line."""
    line = line.replace('"', "").strip(" \t;,")
    cells = re.split(r"\s*,\s+|\s+,\s*|\s*;\s*|\s+", line)
    return cells if len(cells) > 1 else line.split(",")


def _is_point(cells: list[str]) -> bool:
    return len(cells) == 2 and _number(cells[0]) is not None


def _number(cell: str) -> float | None:
    return as_number(cell.replace(",", "."))


def _as_table(scans: Sequence[Scan], notes: list[str]) -> pd.DataFrame:
    # The odd one out is measured against what most have.
    usual = Counter(len(scan.positions) for scan in scans).most_common(1)[0][0]
    model = next(scan for scan in scans if len(scan.positions) == usual)
    if len(np.unique(model.positions)) < usual:
        raise InputError(f"the scan {model.name!r} has more than one value at some wavelength.")
    units = {scan.units: scan.name for scan in scans if scan.units}
    if len(units) > 1:
        cases = "; ".join(f"{name!r} is in {unit}" for unit, name in list(units.items())[:3])
        raise InputError(f"the scans differ in their units: {cases}. Export them alike.")
    values = np.array([_on_the_grid(scan, model) for scan in scans])
    notes.append(
        f"Read {len(scans)} scan{'s' * (len(scans) > 1)} of {_grid(model)}"
        f"{''.join(f', in {unit}' for unit in units)}."
    )
    parts = [
        pd.DataFrame({NAME_COLUMN: [scan.name for scan in scans]}, dtype=object),
        pd.DataFrame([scan.references for scan in scans]),
        pd.DataFrame(values, columns=[f"{place:.10g}" for place in model.positions]),
    ]
    frame = pd.concat(parts, axis=1)
    frame.attrs["sample_column"] = NAME_COLUMN
    return frame


def _on_the_grid(scan: Scan, model: Scan) -> Floats:
    """The scan's values, in the order of the model's wavelengths."""
    own, wanted = np.argsort(scan.positions), np.argsort(model.positions)
    room = _SAME_PLACE * np.diff(model.positions[wanted]).min()
    if len(own) != len(wanted) or abs(scan.positions[own] - model.positions[wanted]).max() > room:
        raise InputError(
            f"the scans are not at the same wavelengths: {scan.name!r} has {_grid(scan)}, and "
            f"{model.name!r} has {_grid(model)}. Keep each instrument's scans apart."
        )
    return np.asarray(scan.values[own][np.argsort(wanted)])


def _grid(scan: Scan) -> str:
    return f"{len(scan.positions)} points from {scan.positions[0]:g} to {scan.positions[-1]:g}"
