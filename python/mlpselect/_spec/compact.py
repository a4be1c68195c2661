"""The candidate that `Model.compact` makes of another model."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from mlpselect import _checks as checks
from mlpselect._spec.candidates import Network, Spec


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

    def __str__(self) -> str:
        return f"compact, {Network(self.hidden)}, {self.loss:.1%} loss"
