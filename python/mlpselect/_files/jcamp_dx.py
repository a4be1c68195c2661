"""The spectra of a JCAMP-DX file. The jcamp package decodes the numbers."""

from __future__ import annotations

import io
import re
from contextlib import redirect_stdout
from dataclasses import dataclass, field

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._extras import require
from mlpselect._files.cells import to_number

SIGNATURE = rb"(?is)(\xef\xbb\xbf)?\s*##\s*TITLE\s*=.*?##\s*(JCAMP|XYDATA|XYPOINTS)"
_MOST_POINTS = 1_000_000
# A difference that is followed by a plain value, which jcamp 1.3 would take for a plain value too.
_MIXED_FORMS = re.compile(r"(?m)^\s*[-+.\d].*[%J-Rj-r][\d.S-Zs]*([@A-Ia-i+-]| +\S)")
_CONCENTRATION = re.compile(r"\(\s*<?([^,()<>]+)>?\s*,([^,()]+)[,)]")


@dataclass(frozen=True, eq=False)
class Scan:
    name: str
    positions: Floats
    values: Floats
    units: str = ""
    references: dict[str, float] = field(default_factory=dict)


def read_jcamp(text: str) -> list[Scan]:
    """A scan for each block that holds a spectrum, named by its title."""
    text = re.sub(r"\$\$.*", "", re.sub(r"\r\n?", "\n", text))
    blocks = re.split(r"(?im)^\s*##\s*TITLE\s*=", text)[1:]
    scans = [_scan(block) for block in blocks if re.search(r"(?im)^##XY(DATA|POINTS)", block)]
    if not scans:
        raise InputError("this JCAMP-DX file has no spectrum given as ##XYDATA or ##XYPOINTS.")
    return scans


def _scan(block: str) -> Scan:
    title, _, body = block.partition("\n")
    name = title.strip()
    counts = re.findall(r"(?im)^##NPOINTS\s*=\s*(\d.*)", body)
    if any((to_number(count.strip(), ".") or 0) > _MOST_POINTS for count in counts):
        raise InputError(f"the spectrum {name!r} has more than {_MOST_POINTS:,} points.")
    if _MIXED_FORMS.search(re.split(r"(?im)^##XY(?:DATA|POINTS)", body)[1].partition("##")[0]):
        raise _damaged(name, "its lines mix differences with plain values")
    library, complaints = require("jcamp", "jcamp"), io.StringIO()
    try:
        with redirect_stdout(complaints):  # where it reports a failed check
            found = library.read(["##TITLE=", *re.split(r"(?im)^##END", body)[0].splitlines()])
    except Exception as error:  # it has no class of its own, and raises Exception itself
        raise _damaged(name, repr(error)) from error
    x, y = found["x"], found["y"]
    # Its check of each line's position is too strict for files that round them.
    if "Y-Check" in complaints.getvalue():
        raise _damaged(name, "a line's check value is wrong")
    if not len(x) == len(y) == found.get("npoints", len(x)):
        raise _damaged(name, f"it has {len(y)} values, not {found.get('npoints', len(x))}")
    if not (len(y) > 1 and np.isfinite([x, y]).all()):
        raise _damaged(name, "it lacks numbers")
    units = (str(found.get(key, "")).strip().lower() for key in ("yunits", "xunits"))
    given = _CONCENTRATION.findall(str(found.get("concentrations", "")))
    values = {what.strip(): to_number(amount.strip(), ".") for what, amount in given}
    references = {what: amount for what, amount in values.items() if amount is not None}
    return Scan(name, x, y, " against ".join(filter(None, units)), references)


def _damaged(name: str, why: str) -> InputError:
    return InputError(
        f"the JCAMP-DX spectrum {name!r} cannot be decoded: {why[:100]}. Export it again, without "
        "compression if you can."
    )
