"""Venetian-blind folds, as the option `folds` spells them."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from mlpselect._checks import shown
from mlpselect._errors import InputError

_SPELLING = re.compile(r"venetian(?:[-_ ]blinds?)?(?::([0-9]{1,7})(?::([0-9]{1,7}))?)?")
_USUAL_COUNT = 10


class Blinds(NamedTuple):
    """Samples are dealt to the folds in turn, `thickness` neighbours at a time."""

    folds: int
    thickness: int

    def __str__(self) -> str:
        return f"venetian:{self.folds}" + f":{self.thickness}" * (self.thickness > 1)


def as_blinds(folds: Any, name: str = "folds") -> Blinds | None:
    """None for folds of any other kind."""
    if not (isinstance(folds, str) and folds.lower().startswith("venetian")):
        return None
    found = _SPELLING.fullmatch(folds.lower())
    blinds = found and Blinds(int(found[1] or _USUAL_COUNT), int(found[2] or 1))
    if not blinds or blinds.folds < 2 or blinds.thickness < 1:
        raise InputError(
            f"{name} must be 'venetian', 'venetian:5' for 5 folds (at least 2), or 'venetian:5:3' "
            f"to deal them 3 neighbouring samples at a time, not {shown(folds)}."
        )
    return blinds
