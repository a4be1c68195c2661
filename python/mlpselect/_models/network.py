"""Networks at modes of their weights, by Rossi and Vila's conjugate prior or MacKay's evidence."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._core import Record, count_weights, native
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._models.kind import MOST_ROWS_COUNTED, Family, Kind, SearchPolicy, Size
from mlpselect._models.predictor import IN_THE_SPREAD, STUDENT_FREEDOM, Member, Mixture
from mlpselect._models.training import Standardised
from mlpselect._settings import Options
from mlpselect._spec import Network, Spec
from mlpselect._table.maps import InputMap

if TYPE_CHECKING:
    from mlpselect._models.program import Pairs, Spread, Values

Layer = tuple[Floats, Floats]  # weights (fan-in x fan-out) and biases

_UNCONVERGED_SHARE = 0.02
# As in the core: on a table of more than twice this many rows, the starts compete on a part of it.
_SCREENING_ROWS = 1_000
_SHARE_ON_ALL_ROWS = 0.15  # of a start's steps then
_PER_UNIT_VALUE = 100  # the activation and the passes over each unit, in multiplications
# With more weights than this share of the observations, the evidence works in the rows' space.
_ROW_SPACE = 0.8
# The options that bring the evidence prior in, for networks that are saturated without it.
UNSATURABLE: dict[str, Any] = {
    "prior": "evidence",
    "decay": None,
    "refit": None,
    "tolerance": Options.tolerance,
}


@dataclass(frozen=True, eq=False)
class WeightCovariance:
    """F F', or, with more weights than observations, diag(prior_variances) - F F'."""

    factor: Floats
    prior_variances: Floats | None = None

    def draw(self, count: int, seed: int = 0) -> Floats:
        """Deviations from the fitted weights, one a row."""
        return native().draw_weights(self.factor, self.prior_variances, count, seed)


@dataclass(frozen=True, eq=False)
class NetworkMember(Member):
    kind = "network"
    hidden: tuple[int, ...]
    activation: str
    theta: Floats  # layer after layer and unit after unit: its weights, then its bias
    precisions: Floats  # the prior's, one for each weight
    objective: float = 0.0
    times_reached: int = 1
    converged: bool = True
    log_evidence: float | None = None
    effective_weights: float | None = None
    weight_covariance: WeightCovariance | None = None  # None: it knows nothing of its own errors

    @classmethod
    def from_record(cls, record: Record, inputs: InputMap) -> Member:
        posterior = WeightCovariance(**record["weight_covariance"])
        own = {"hidden": tuple(record["hidden"]), "weight_covariance": posterior}
        return super().from_record(record | own, inputs)

    def record(self) -> Record:
        posterior = self.weight_covariance
        return super().record() | {"weight_covariance": posterior and vars(posterior)}

    def faults(self) -> Iterator[tuple[str, str]]:
        if self.activation not in ("tanh", "logistic"):
            yield "activation", "'tanh' or 'logistic'"
        if self.precisions.shape != self.theta.shape or self.theta.ndim != 1:
            yield "precisions", "one for each weight"
        if not (posterior := self.weight_covariance) or not posterior.factor.size:
            yield "weight_covariance", "given"
        elif posterior.prior_variances is not None and (posterior.prior_variances <= 0).any():
            yield "weight_covariance.prior_variances", "positive"

    @property
    def network(self) -> NetworkMember:
        return self

    @property
    def layers(self) -> list[Layer]:
        layers, first = [], 0
        for fan_in, units in pairwise([self.inputs.width, *self.hidden, len(self.covariance)]):
            block = self.theta[first : first + (fan_in + 1) * units].reshape(units, fan_in + 1)
            layers.append((block[:, :-1].T, block[:, -1]))
            first += block.size
        return layers

    @property
    def n_parameters(self) -> int:
        return self.theta.size

    @property
    def symmetries(self) -> int:
        """How many weight vectors give this function by swapping and flipping units."""
        return math.prod(math.factorial(units) * 2**units for units in self.hidden)

    @property
    def posterior(self) -> WeightCovariance:
        assert self.weight_covariance
        return self.weight_covariance

    def disclosure(self, *, with_spread: bool) -> str | None:
        # The factor's columns are then the rows' derivatives, and the first is the first row's.
        return IN_THE_SPREAD if with_spread and self.posterior.prior_variances is not None else None

    def program(self, z: Values) -> Values:
        return self._units(z)[0][-1].affine(*self.layers[-1])

    def spread_program(self, z: Values, pairs: Pairs) -> Spread:
        posterior, slopes = self.posterior, self.by_weights(z, np.eye(pairs.outputs))
        moves = [each @ posterior.factor for each in slopes]
        if posterior.prior_variances is None:
            return pairs.dots(moves, moves), None
        prior = pairs.dots([each * posterior.prior_variances for each in slopes], slopes)
        # The core's nudge, which keeps the difference positive through rounding.
        return prior * (1 + 1e-12 * (pairs.first == pairs.second)) - pairs.dots(moves, moves), None

    def by_weights(self, z: Values, mixes: Floats) -> list[Values]:
        """For each row of `mixes`, the derivatives of that mix of outputs by all the weights."""
        from mlpselect._models.program import join

        layers, (sources, slopes) = self.layers, self._units(z)
        source_of, unit_of, first_source, first_unit = [], [], 1, 0
        for fan_in, units in (weights.shape for weights, _ in layers):
            source_of.append(np.tile([*range(first_source, first_source + fan_in), 0], units))
            unit_of.append(np.repeat(first_unit + np.arange(units), fan_in + 1))
            first_source, first_unit = first_source + fan_in, first_unit + units
        read = join([z.program.values(1.0), *sources]).take(np.concatenate(source_of))
        derivatives = []
        for mix in mixes:
            by_sums = [z.program.values(mix)]
            for (weights, _), slope in zip(layers[:0:-1], slopes[::-1], strict=True):
                by_sums.append(slope * (by_sums[-1] @ weights.T if by_sums[1:] else weights @ mix))
            derivatives.append(join(by_sums[::-1]).take(np.concatenate(unit_of)) * read)
        return derivatives

    def _units(self, z: Values) -> tuple[list[Values], list[Values]]:
        """What each layer reads, and each hidden layer's slopes."""
        # The logistic function is (1 + tanh(s / 2)) / 2.
        gain, sources, slopes = 1.0 if self.activation == "tanh" else 0.5, [z], []
        for weights, biases in self.layers[:-1]:
            bent = sources[-1].affine(gain * weights, gain * biases)("tanh")
            slopes.append((1 - bent * bent) * gain**2)
            sources.append(bent * gain + (1 - gain))
        return sources, slopes


def bare_network(
    inputs: InputMap, hidden: tuple[int, ...], theta: Floats, outputs: int
) -> NetworkMember:
    """A network of tanh units that only gives values."""
    return NetworkMember(inputs, np.eye(outputs), hidden, "tanh", theta, 0 * theta)


class _Networks(Kind):
    spec_type: ClassVar[type[Spec]] = Network
    member_type = NetworkMember
    screening_rows_per_weight: ClassVar[int]

    def size(self, spec: Any, data: Standardised) -> Size:
        inputs = data.inputs.width
        count = count_weights(inputs, spec.hidden, len(data.outputs.free))
        if count > checks.MAX_WEIGHTS:
            raise InputError(
                f"the network of {spec} on {inputs:,} inputs has {count:,} weights; the "
                f"limit is {checks.MAX_WEIGHTS:,}. Use fewer units, or components= (--components)."
            )
        return Size(Family.NETWORK if spec.hidden else Family.LINEAR, count)

    def settings(self, spec: Any, data: Standardised, options: Options, is_light: bool) -> Record:
        return {
            "hidden": spec.hidden,
            "activation": spec.activation,
            "tolerance": options.tolerance,
            "noise_freedom": STUDENT_FREEDOM if spec.noise == "student" else math.inf,
            **self.defaults(options),
        }

    def work(self, spec: Any, data: Standardised) -> float:
        return self._work(
            [data.inputs.width, *spec.hidden, len(data.outputs.free)], len(data.rows.x)
        )

    def _work(self, widths: list[int], n: int) -> float:
        outputs, weights = widths[-1], count_weights(widths[0], widths[1:-1], widths[-1])
        screened = max(_SCREENING_ROWS, self.screening_rows_per_weight * weights)
        counted = (
            n if n <= 2 * screened else screened + _SHARE_ON_ALL_ROWS * min(n, MOST_ROWS_COUNTED)
        )
        # All outputs share the hidden units' values, and each has only its own last weights.
        per_output = weights - (outputs - 1) * (widths[-2] + 1)
        per_row = _PER_UNIT_VALUE * sum(widths[1:]) + 4 * outputs * per_output
        return self._work_of_a_solve(widths, weights, n, counted) + counted * per_row

    def _work_of_a_solve(self, widths: list[int], weights: int, n: int, counted: float) -> float:
        # The normal matrix is symmetric, and so are both factors of each layer's own block.
        own_blocks = sum(((a + 1) * b) ** 2 for a, b in pairwise(widths))
        return counted * (weights**2 / 2 - own_blocks / 4) + weights**3 / 3


class Conjugate(_Networks):
    """One fixed weight decay, and a mixture of modes."""

    has_warm_refits = True
    policy = SearchPolicy(
        ((1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24), (2, 3, 4, 6, 8, 10, 12, 16)),
        allowance=4e7,
        ceiling=1e9,
        prunes_itself=False,
    )
    screening_rows_per_weight = 10

    def defaults(self, options: Options) -> Mapping[str, Any]:
        decay = 0.01 if options.decay is None else options.decay
        return {"decay": decay, "starts": options.starts or 48, "max_modes": options.max_modes or 4}

    def size(self, spec: Network, data: Standardised) -> Size:
        size, last_width = super().size(spec, data), [data.inputs.width, *spec.hidden][-1]
        free = size.n_parameters - (len(data.outputs.free) - 1) * last_width
        return Size(size.family, size.n_parameters, free)

    def findings(self, predictor: Mixture, unconverged_share: float | None) -> Iterator[Finding]:
        leader, share = predictor.members[0].network, unconverged_share
        if leader and not leader.converged:
            yield Finding(
                "not_converged.fit" if share is None else "not_converged.both", share=share
            )
        elif share and share > _UNCONVERGED_SHARE:
            yield Finding("not_converged.refits", share=share)


class Evidence(_Networks):
    """A weight decay for each input and layer (ARD), set by the data."""

    n_folds, repeats_folds, has_relevances = 5, False, True
    policy = SearchPolicy(
        ((1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48), *[(4, 6, 8, 12, 16, 20, 24, 32)] * 2),
        allowance=3e8,
        ceiling=1e9,
    )
    screening_rows_per_weight = 4

    def defaults(self, options: Options) -> Mapping[str, Any]:
        starts = options.starts or 6
        return {"decay": None, "starts": starts, "max_modes": options.max_modes or starts}

    def check_options(self, options: Options) -> None:
        if options.decay is not None:
            raise InputError("the evidence prior sets its own weight decay. Leave decay out.")
        if options.tolerance != Options.tolerance:
            raise InputError("the evidence prior has its own stopping rule. Leave tolerance out.")
        if options.refit not in (None, "fresh"):
            raise InputError(
                f"refit={options.refit!r} flatters large networks under the evidence prior, "
                "which is scored on fresh folds only. Leave refit out."
            )

    def settings(self, spec: Any, data: Standardised, options: Options, is_light: bool) -> Record:
        """`fold_starts` stand in for `starts` in every fold."""
        own = super().settings(spec, data, options, is_light)
        return own | {"fold_starts": min(own["starts"], max(round(own["starts"] / 2), 3))}

    def brief_settings(self, is_light: bool) -> Record:
        return {"is_brief": True, "fold_starts": 2}  # the fewest that can disagree

    def _work_of_a_solve(self, widths: list[int], weights: int, n: int, counted: float) -> float:
        values = n * widths[-1]
        if weights > _ROW_SPACE * values:
            return values**2 * (widths[0] + 2 * sum(widths[1:]) + values / 2)
        return super()._work_of_a_solve(widths, weights, n, counted)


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
        units = checks.whole_number(1, checks.MAX_UNITS)("units", self.units)
        object.__setattr__(self, "units", units)
        super().__post_init__()

    @property
    def network(self) -> Network:
        return Network(self.units, prior="evidence", **self._options())

    def __str__(self) -> str:
        return f"{self.network} for each output"


class NetworkEachKind(Evidence):
    spec_type = NetworkEach

    def size(self, spec: NetworkEach, data: Standardised) -> Size:
        own, d = super().size(spec.network, data), len(data.outputs.free)
        return Size(own.family, (own.n_parameters - (d - 1) * (spec.units + 1)) * d)

    def settings(
        self, spec: NetworkEach, data: Standardised, options: Options, is_light: bool
    ) -> Record:
        return super().settings(spec.network, data, options, is_light)

    def work(self, spec: NetworkEach, data: Standardised) -> float:
        counts = np.count_nonzero(~np.isnan(data.rows.y), axis=0).tolist()
        return sum(self._work([data.inputs.width, spec.units, 1], n) for n in counts)
