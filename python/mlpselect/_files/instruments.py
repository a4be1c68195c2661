"""Instruments' own files: Bruker's are read, and the others are refused by name."""

import math
import re
from pathlib import Path

import numpy as np

from mlpselect._errors import InputError, require
from mlpselect._files.jcamp_dx import Scan
from mlpselect._files.workbook import blaming_the_file
from mlpselect._findings import listing

_OPUS = b"\n\n\xfe\xfe"
# brukeropus's keys of finished spectra, as against interferograms and single beams. Further ones
# of a kind are a_2, a_3, ...
_FINISHED = re.compile(r"(a|t|r|km|logr|atr|ra|e|pas|arit|aria)(_\w+)?")
# How each maker's files start, and else how their names end.
_SIGNATURES = {
    rb"Spectral (Data|Exte) File\r?\n?\0": "Thermo OMNIC",
    rb"PEPE2D ": "PerkinElmer",
    rb"WDF1\0": "Renishaw WiRE",
}
_ENDINGS = {
    "spa|spg|srs": "Thermo OMNIC",
    "spc": "SPC (GRAMS or Shimadzu)",
    "nir|cal": "FOSS",
    "asd": "ASD",
    "jws": "JASCO",
    "ispd": "Shimadzu",
    "dsw|bsw": "Agilent Cary",
    "l6s|ngs": "Horiba LabSpec",
}


def refuse_instrument_file(start: bytes, path: Path, what: str = "this") -> None:
    makers = [maker for signature, maker in _SIGNATURES.items() if re.match(signature, start)]
    if b"\0" in start[:512]:
        makers += [m for ends, m in _ENDINGS.items() if path.suffix[1:].lower() in ends.split("|")]
    if makers:
        raise InputError(
            f"{what} is a binary {makers[0]} file. Export the spectra from the instrument's "
            "software as JCAMP-DX, or as text with a wavelength and a value on each line."
        )


def is_opus(start: bytes) -> bool:
    return start.startswith(_OPUS)


def read_opus(path: Path, notes: list[str]) -> Scan:
    """The finished spectrum that was saved last, named by its file."""
    library = require("brukeropus", "opus")
    with blaming_the_file("OPUS file", "Copy it from the instrument again, or leave it out."):
        file = library.read_opus(str(path))
        # Without these, an earlier version of the spectrum would be taken for the last.
        lost = [*file.unmatched_data_blocks, *file.parse_error_blocks]
        if any(_FINISHED.fullmatch(block.get_data_key() or "") for block in lost):
            raise ValueError("a spectrum in it is incomplete")
        found = [each for each in file.iter_data() if _FINISHED.fullmatch(each.key)]
        last = max(found, key=lambda each: each.block.start, default=None)
        # brukeropus takes all points for floats, whatever their format (DPF) says.
        if last is None or file.series_keys or getattr(last, "dpf", 1) != 1:
            held = listing([each.label for each in file.iter_all_data()]) or "no spectrum"
            raise InputError(
                f"this OPUS file holds {held}. Only one finished scan in decimal numbers, such as "
                "an absorbance, is read. Export it from OPUS as JCAMP-DX, or leave the file out."
            )
        x, y = np.asarray(last.x, float), np.asarray(last.y, float)
        # The positions will name columns, for which a hundredth of a step is fine enough.
        x = x.round(2 - math.floor(math.log10(abs(x[1] - x[0]))))
        scan = Scan(path.name, x, y, f"{last.label.lower()} against {_axis(last.dxu)}")
    note = "Where an OPUS file holds several versions of its spectrum, took the one saved last."
    notes += [note] * (len(found) > 1 and note not in notes)
    return scan


def _axis(code: str) -> str:
    return {"WN": "wavenumber", "MI": "micrometres"}.get(code, code)
