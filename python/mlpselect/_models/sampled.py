"""Networks whose weights are sampled, with noise that depends on the inputs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from knobs import K

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._core import Record
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._models.kind import MOST_ROWS_COUNTED, Family, Kind, SearchPolicy, Size
from mlpselect._models.predictor import Member, Mixture
from mlpselect._models.program import Pairs, Spread, Values, join, offsets_of, ramp_values
from mlpselect._models.training import Standardised
from mlpselect._settings import Options
from mlpselect._spec import Network
from mlpselect._table.maps import InputMap

_CHAINS, DRAWS = 4, 120
_LIGHT_EFFORT = 0.5  # a fold that only checks takes this share of the steps and of the chains
# Shares of the steps. A chain on few rows settles early, and a fold only sets a weight in a blend.
_BRIEF_EFFORT, _BRIEF_IN_A_FOLD = 0.4, 0.25
# Beside each input it reads ramps of it, which give a curve. Small or wide tables cannot afford
# them.
_MOST_RAMPS, _ROWS_PER_RAMP = 6, 12
_DISAGREEMENT = 1.0
_LOG_SCALE_LIMIT = 15.0  # of the noise, as in the core


def layout_of(inputs: int, hidden: Sequence[int], d: int) -> list[tuple[int, ...]]:
    """The shapes of a draw's parts: each layer, the shortcut, the couplings, and the tail.

    A layer has a row for each source and a last row of biases. The last layer has a column for each
    output's mean and then one for the log of each output's noise scale.
    """
    layers = [(a + 1, b) for a, b in pairwise([inputs, *hidden, 2 * d])]
    return [*layers, (inputs, d), (d * (d - 1) // 2,), (1,)]


@dataclass(frozen=True, eq=False)
class SampledMember(Member):
    kind = "sampled"
    hidden: tuple[int, ...]
    draws: Floats  # of the weights: a row for each, chain after chain
    floors: Floats  # of each output's noise scale
    # The variance between the chains' predictions, over that of a new observation within a chain.
    disagreement: float
    ramps: Floats | None = None  # that it reads after its inputs, as for a Gaussian process

    @classmethod
    def from_record(cls, record: Record, inputs: InputMap) -> Member:
        return super().from_record(record | {"hidden": tuple(record["hidden"])}, inputs)

    def faults(self) -> Iterator[tuple[str, str]]:
        if (self.floors <= 0).any():
            yield "floors", "positive"

    @property
    def n_parameters(self) -> int:
        return int(self.draws.shape[1])

    def thinned(self, z: Floats, variances: Floats, most: int) -> Member:
        """The draws whose mean is nearest to that of all, chosen one at a time (kernel herding)."""
        if (count := max(most // self.n_parameters, 1)) >= len(self.draws):
            return self
        means = np.array([replace(self, draws=draw[None]).outputs(z) for draw in self.draws])
        gaps = ((means - means.mean(axis=0)) / np.sqrt(variances)).reshape(len(means), -1)
        products, chosen = gaps @ gaps.T, list[int]()
        for _ in range(count):
            costs = np.diagonal(products) + 2 * products[chosen].sum(axis=0)
            costs[chosen] = np.inf
            chosen.append(int(costs.argmin()))
        return replace(self, draws=self.draws[chosen])

    def program(self, z: Values) -> Values:
        return self._of_each_draw(z)[0].fold("add", len(self.floors)) / len(self.draws)

    def spread_program(self, z: Values, pairs: Pairs) -> Spread:
        count, d = len(self.draws), pairs.outputs
        means, log_scales = self._of_each_draw(z)
        squares = (log_scales.clip(-_LOG_SCALE_LIMIT, _LOG_SCALE_LIMIT) * 2)("exp")
        lower = np.tile(np.eye(d), (count, 1, 1))
        lower[:, np.tri(d, k=-1, dtype=bool)] = self._parts()[-2]
        roots = np.linalg.inv(lower)
        couplings = pairs.entries(np.einsum("cik,cjk->cij", roots, roots)).ravel()
        noise = pairs.outer((squares + self.floors**2)("sqrt")) * couplings
        function = pairs.outer(offsets_of(means, d))
        return function.fold("add", len(pairs)) / count, noise.fold("add", len(pairs)) / count

    def _parts(self) -> list[Floats]:
        ramps = 0 if self.ramps is None else len(self.ramps)
        shapes = layout_of(self.inputs.width + ramps, self.hidden, len(self.floors))
        parts = np.split(self.draws, np.cumsum([*map(math.prod, shapes)])[:-1], axis=1)
        return [part.reshape(len(part), *shape) for part, shape in zip(parts, shapes, strict=True)]

    def _of_each_draw(self, z: Values) -> tuple[Values, Values]:
        """The means, and the logs of the noise's scales."""
        (*hidden, head, shortcut, _, _), d = self._parts(), len(self.floors)
        z = z if self.ramps is None else join([z, ramp_values(z, self.ramps)])

        def through(last: Floats) -> Values:
            first, *later = [*hidden, last]
            values = z.affine(np.hstack(list(first[:, :-1])), first[:, -1].ravel())
            for layer in later:
                values = values("tanh").affine(layer[:, :-1], layer[:, -1].ravel())
            return values

        return through(head[:, :, :d]) + z @ np.hstack(list(shortcut)), through(head[:, :, d:])


class Sampled(Kind):
    spec_type = Network
    member_type = SampledMember
    n_folds, repeats_folds = 5, False
    policy = SearchPolicy(((), (16,)))  # spare units cost only time

    def defaults(self, options: Options) -> Mapping[str, Any]:
        return {"decay": None, "starts": options.starts or _CHAINS, "max_modes": None}

    def check_options(self, options: Options) -> None:
        for name in ("decay", "max_modes", "tolerance"):
            if options[name] != getattr(Options, name):
                raise InputError(f"sampled networks have no use for {name}. Leave it out.")
        if options.refit not in (None, "fresh"):
            raise InputError(
                f"refit={options.refit!r} needs one best fit, which a sampled network does not "
                "have. It is scored on fresh folds only. Leave refit out."
            )
        if (options.starts or 0) > DRAWS:
            raise InputError(
                f"a sampled network keeps {DRAWS} draws, so starts, its number of chains, can be "
                f"at most {DRAWS}, not {options.starts:,}."
            )

    def size(self, spec: Network, data: Standardised) -> Size:
        if spec.hidden and spec.activation == "logistic":
            raise InputError("sampled networks have tanh units only. Leave activation out.")
        inputs, d = data.inputs.width, len(data.outputs.free)
        if (count := sum(map(math.prod, layout_of(inputs, spec.hidden, d)))) > checks.MAX_WEIGHTS:
            raise InputError(
                f"the sampled network of {spec} on {inputs:,} inputs and {d} "
                f"outputs has {count:,} weights; the limit is {checks.MAX_WEIGHTS:,}. Use "
                "fewer units or outputs, or components= (--components)."
            )
        return Size(Family.NETWORK if spec.hidden else Family.LINEAR, count)

    def settings(
        self, spec: Network, data: Standardised, options: Options, is_light: bool
    ) -> Record:
        effort = _LIGHT_EFFORT if is_light else 1
        chains = math.ceil(min(self.defaults(options)["starts"], DRAWS) * effort)
        has_tails = spec.noise != "gaussian"
        rows, inputs = data.rows.x.shape
        ramps = (
            min(K("NR", _MOST_RAMPS), rows // (K("RR", _ROWS_PER_RAMP) * max(inputs, 1)))
            if spec.hidden
            else 0
        )
        own = {"hidden": spec.hidden, "chains": chains, "effort": effort, "has_tails": has_tails}
        return own | {"ramps": ramps, "rc": K("RC", -1), "rs": K("RS", 1.5)}

    def brief_settings(self, is_light: bool) -> Record:
        return {"chains": 1, "effort": _BRIEF_IN_A_FOLD} if is_light else {"effort": _BRIEF_EFFORT}

    def work(self, spec: Network, data: Standardised) -> float:
        """A step is cheap, but a chain takes a hundred times as many as a descent."""
        shapes = layout_of(data.inputs.width, spec.hidden, len(data.outputs.free))
        return 100.0 * min(len(data.rows.x), MOST_ROWS_COUNTED) * sum(map(math.prod, shapes))

    def findings(self, predictor: Mixture, unconverged_share: float | None) -> Iterator[Finding]:
        (member,) = predictor.members
        if isinstance(member, SampledMember) and member.disagreement > _DISAGREEMENT:
            yield Finding("chains_disagree", ratio=math.sqrt(member.disagreement))
