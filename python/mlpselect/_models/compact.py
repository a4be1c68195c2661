"""Compact models: a small network for another model's centre, and a smaller one for its spread."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NoReturn

from mlpselect import _checks as checks
from mlpselect._errors import InputError
from mlpselect._models.kind import Kind
from mlpselect._models.network import NetworkMember
from mlpselect._models.predictor import Member
from mlpselect._models.program import Pairs, Spread, Values
from mlpselect._models.training import Standardised
from mlpselect._spec import Network, Spec

_MOST_LOG = 30.0  # as in the core: a linear spread has no bound, and would overflow far outside
_NO_CANDIDATE = "a compact model is no candidate. Fit a model, and then compact it."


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


@dataclass(frozen=True, eq=False)
class CompactMember(Member):
    kind = "compact"
    centre: NetworkMember
    # It gives the log of each output's variance, and then the log of its function's part over
    # its noise's. Both parts have the correlations of `covariance`.
    spread: NetworkMember

    def record(self) -> dict[str, Any]:
        networks = {"centre": self.centre, "spread": self.spread}
        shapes = {key: {"hidden": n.hidden, "theta": n.theta} for key, n in networks.items()}
        return shapes | {"covariance": self.covariance}

    def faults(self) -> Iterator[tuple[str, str]]:
        d = len(self.covariance)
        for name, own, outputs in ("centre", self.centre, d), ("spread", self.spread, 2 * d):
            shape = own.inputs.width, own.activation, len(own.covariance)
            if shape != (self.inputs.width, "tanh", outputs):
                yield name, f"a tanh network from the same inputs to {outputs} outputs"

    @property
    def n_parameters(self) -> int:
        return self.centre.n_parameters + self.spread.n_parameters

    def program(self, z: Values) -> Values:
        return self.centre.program(z)

    def spread_program(self, z: Values, pairs: Pairs) -> Spread:
        d, correlation = pairs.outputs, pairs.correlation(self.covariance)
        grown = self.spread.program(z).clip(-_MOST_LOG, _MOST_LOG)("exp")
        total, odds = grown.take(range(d)), grown.take(range(d, 2 * d))
        noise = total / (odds + 1)
        function, noise = (
            pairs.outer(each("sqrt")) * correlation for each in (noise * odds, noise)
        )
        return function, noise


class CompactKind(Kind):
    """Its models are made by `Model.compact`, from another model and not from a table."""

    spec_type = Imitation
    member_type = CompactMember

    def size(self, spec: Imitation, data: Standardised) -> NoReturn:
        raise InputError(_NO_CANDIDATE)

    def from_word(self, parts: Sequence[str], defaults: Mapping[str, Any]) -> NoReturn:
        raise InputError(_NO_CANDIDATE)
