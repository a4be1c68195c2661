"""A candidate of `train` for outputs that have little in common."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from mlpselect import _checks as checks
from mlpselect import _limits as limits
from mlpselect._spec.candidates import Network, Spec


@dataclass(frozen=True, repr=False)
class NetworkEach(Spec):
    """An evidence network of one hidden layer for each output, fitted to that output's rows."""

    _engine = "network_each"
    _has_a_word = False

    units: int
    _: KW_ONLY
    inputs: tuple[str | int, ...] | None = None
    components: int | str | None = None
    reduction: str | None = None
    preprocess: tuple[str, ...] | None = None
    transform: str | tuple[str, ...] | None = None
    noise: str | None = None

    def __post_init__(self) -> None:
        units = checks.whole_number(1, limits.MAX_UNITS)("units", self.units)
        object.__setattr__(self, "units", units)
        super().__post_init__()

    @property
    def network(self) -> Network:
        return Network(self.units, prior="evidence", activation="tanh", **self._options())

    def __str__(self) -> str:
        return f"{self.network} for each output"
