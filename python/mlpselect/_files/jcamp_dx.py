"""The spectra of a JCAMP-DX file."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._files.cells import to_number

SIGNATURE = rb"(?is)(\xef\xbb\xbf)?\s*##\s*TITLE\s*=.*?##\s*(JCAMP|XY[ _-]?(DATA|POINTS))"
_MOST_POINTS = 1_000_000
_RECORD = re.compile(r"(?ms)^[ \t]*##([^=\n]*)=(.*?)(?=^[ \t]*##|\Z)")
_CONCENTRATION = re.compile(r"\(\s*<?([^,()<>]+)>?\s*,([^,()]+)[,)]")
_PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)"
# An exponent needs its sign here, since E alone is the squeezed digit 5.
_TOKEN = re.compile(rf"{_PLAIN}(?:[Ee][+-]\d+)?|[@%A-Za-s][\d.]*|[^\s,]")
# In the compressed forms a letter stands for a number's sign and first digit, and says its kind.
_DIGITS = [*map(str, range(10)), *map(str, range(-1, -10, -1))]
_SQUEEZED = dict(zip("@ABCDEFGHIabcdefghi", _DIGITS, strict=True))
_DIFFERENCE = dict(zip("%JKLMNOPQRjklmnopqr", _DIGITS, strict=True))
_COUNT = dict(zip("STUVWXYZs", _DIGITS[1:10], strict=True))


@dataclass(frozen=True, eq=False)
class Scan:
    name: str
    positions: Floats
    values: Floats
    units: str = ""
    references: dict[str, float] = field(default_factory=dict)


def read_jcamp(text: str) -> list[Scan]:
    """A scan for each block that holds a spectrum, named by its title."""
    blocks: list[dict[str, str]] = [{}]
    for label, value in _RECORD.findall(re.sub(r"\$\$.*", "", re.sub(r"\r\n?", "\n", text))):
        # The standard ignores letter case and these marks in a label.
        if (label := re.sub(r"[\s/_-]", "", label).upper()) in ("TITLE", "END"):
            blocks.append({})
        blocks[-1][label] = value.strip()
    scans = [_scan(block) for block in blocks if "XYDATA" in block or "XYPOINTS" in block]
    if not scans:
        raise InputError("this JCAMP-DX file has no spectrum given as ##XYDATA or ##XYPOINTS.")
    return scans


def _scan(block: dict[str, str]) -> Scan:
    name = block.get("TITLE", "").partition("\n")[0].strip()
    try:
        x, y = _points(block)
    except ValueError as error:
        raise InputError(
            f"the JCAMP-DX spectrum {name!r} cannot be decoded: {str(error)[:100]}. Export it "
            "again, without compression if you can."
        ) from None
    units = (block.get(label, "").lower() for label in ("YUNITS", "XUNITS"))
    given = _CONCENTRATION.findall(block.get("CONCENTRATIONS", ""))
    values = {what.strip(): to_number(amount.strip(), ".") for what, amount in given}
    references = {what: amount for what, amount in values.items() if amount is not None}
    return Scan(name, x, y, " against ".join(filter(None, units)), references)


@np.errstate(all="ignore")
def _points(block: dict[str, str]) -> tuple[Floats, Floats]:
    def number(label: str, default: object = "") -> float:
        if (value := to_number(block.get(label, str(default)).replace(",", "."), ".")) is None:
            raise ValueError(f"##{label} gives no number")
        return value

    form, *lines = (block.get("XYDATA") or block.get("XYPOINTS", "")).split("\n")
    if "++" in form:
        y = np.array(_ordinates(lines))
        x = np.linspace(number("FIRSTX"), number("LASTX"), len(y))
    elif form.replace(" ", "") == "(XY..XY)":
        x, y = np.array(re.findall(r"[^\s,;]+", " ".join(lines)), float).reshape(-1, 2).T
        x = x * number("XFACTOR", 1)
    else:
        raise ValueError(f"its data have the form {form}")
    if len(y) != (count := number("NPOINTS", "" if "++" in form else len(y))):
        raise ValueError(f"it has {len(y)} values, not {count:.0f}")
    y = y * number("YFACTOR", 1)
    if not (len(y) > 1 and np.isfinite([x, y]).all()):
        raise ValueError("it lacks numbers")
    return x, y


def _ordinates(lines: list[str]) -> list[float]:
    """The values of (X++(Y..Y)) lines, in any mix of the plain and the compressed forms."""
    values: list[float] = []
    step = None  # the last token's difference, if it was one
    for line in lines:
        tokens = line.replace(",", " ").split()
        if len(tokens) < 2 or not all(re.fullmatch(rf"{_PLAIN}([Ee]\d+)?", t) for t in tokens):
            tokens = _TOKEN.findall(line)
        for at, token in enumerate(tokens[1:]):
            first, rest = token[0], token[1:]
            if first in _COUNT and at:
                if len(values) + (count := int(_COUNT[first] + rest)) > _MOST_POINTS:
                    raise ValueError(f"it has more than {_MOST_POINTS:,} points")
                values += [values[-1] + (step or 0) * k for k in range(1, count)]
            elif first in _DIFFERENCE and values:
                step = float(_DIFFERENCE[first] + rest)
                values.append(values[-1] + step)
            else:
                value = float(_SQUEEZED.get(first, first) + rest)
                # After a line that ends in a difference, the next repeats its last value.
                if at or step is None:
                    values.append(value)
                elif not math.isclose(value, values[-1], abs_tol=1e-9):
                    raise ValueError("a line's check value is wrong")
                step = None
    return values
