"""The candidate that `Model.compact` makes of another model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NoReturn

from mlpselect import _checks as checks
from mlpselect._errors import InputError
from mlpselect._spec.candidates import Network, Spec

NO_CANDIDATE = "a compact model is no candidate. Fit a model, and then compact it."


@dataclass(frozen=True, repr=False)
class Imitation(Spec):
    """`loss` is the share by which the worst output's RMSE is expected to rise, and
    `spread_error` the typical share by which the width of its intervals is off."""

    _engine = "compact"

    hidden: tuple[int, ...]
    _: KW_ONLY
    loss: float
    spread_error: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", Network(self.hidden).hidden)
        for name in ("loss", "spread_error"):
            check = checks.real_number(zero_allowed=True, most=1e300)
            object.__setattr__(self, name, check(name, getattr(self, name)))

    @classmethod
    def _from_word(cls, parts: Sequence[str], defaults: Mapping[str, Any]) -> NoReturn:
        raise InputError(NO_CANDIDATE)

    def __str__(self) -> str:
        return f"compact, {Network(self.hidden)}, {self.loss:.1%} loss"
