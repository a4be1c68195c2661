"""What a fitted model says of encoded rows. The core works it out; this holds the stored fields."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._core import Record, default_threads, native
from mlpselect._table.maps import InputMap, OutputMap

if TYPE_CHECKING:
    from mlpselect._core.bindings import CorePredictor
    from mlpselect._models.network import NetworkMember
    from mlpselect._models.program import Pairs, Spread, Values
    from mlpselect._table.missing import AnyLevel, InputLaw

# Tails heavy enough to ignore gross outliers, with a variance that is still finite.
STUDENT_FREEDOM = 4.0
# As in the core, for the exports.
AVERAGING_ROUNDS, LEAST_VARIANCE = 12, 1e-30
# Rows times stored numbers: what takes about as long as starting a thread and stopping it.
_WORK_OF_A_THREAD = 2_000_000
_ROWS_AT_ONCE = 256  # completed rows, unless the caller's own are more
_NO_ROWS = np.empty(0, dtype=np.intp)


@dataclass(frozen=True)
class Law:
    """A member's predictive distribution: a Student t, or with infinite `freedom` a Gaussian.

    Its scale matrix is `inflation` times the noise's, and may add the function's covariance.
    """

    noise_freedom: float = math.inf
    freedom: float = math.inf
    inflation: float = 1.0
    adds_uncertainty: bool = True
    # In noise deviations: how far from the others a member can be and still pull the mean in full.
    reach: float = math.inf

    @property
    def variance_factor(self) -> float:
        """The noise's covariance over its scale matrix."""
        return 1 / (1 - 2 / self.noise_freedom)


class Forecast(NamedTuple):
    """The standardised moments of some rows. The matrices are rows x outputs x outputs."""

    mean: Floats
    function: Floats  # the posterior covariance of the mean
    noise: Floats  # its scale matrix
    variance_factor: float | Floats = 1.0  # the noise's covariance over that, perhaps row by row

    def covariance(self, *, noise: bool = True) -> Floats:
        return self.function + self.variance_factor * self.noise if noise else self.function


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted function, from the values that `inputs` makes to d standardised outputs.

    A subclass adds the fields that its kind stores, under the names that the core gives them.
    """

    kind: ClassVar[str]
    inputs: InputMap
    covariance: Floats  # of a typical row's noise; under Student noise, its scale matrix

    @classmethod
    def from_record(cls, record: Record, inputs: InputMap) -> Member:
        own: Record = {each.name: record.get(each.name) for each in fields(cls)}
        return cls(**own | {"inputs": inputs})

    def record(self) -> Record:
        """Its fields as plain values and arrays."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "inputs"}

    def faults(self) -> Iterator[tuple[str, str]]:
        """Each field that no fit could give, and what it should be. The core checks shapes."""
        yield from ()

    @property
    def n_parameters(self) -> int:
        raise NotImplementedError

    def program(self, z: Values) -> Values:
        """Its outputs, as an export works them out."""
        raise NotImplementedError

    def spread_program(self, z: Values, pairs: Pairs) -> Spread:
        """The same for its function's covariance, and its noise's if that varies."""
        raise NotImplementedError

    def disclosure(self, *, with_spread: bool) -> str | None:
        """A sentence, if training rows can be read from its centre or else from its spread."""
        return None

    @property
    def held_rows(self) -> Floats | None:
        """The standardised training rows, if it holds them as they are."""
        return None

    @property
    def network(self) -> NetworkMember | None:
        """Itself, if it is one network at a mode, with layers and a covariance of their weights."""
        return None

    @property
    def factors(self) -> int | None:
        return None

    def hyperparameters(self) -> tuple[Floats, Floats] | None:
        """For each output, in standardised units: length scales, and the signal and the noise."""
        return None

    def thinned(self, z: Floats, variances: Floats, most: int) -> Member:
        """With nearly the same outputs at z from about `most` numbers, if it can spare some."""
        return self

    def outputs(self, z: Floats) -> Floats:
        return self._alone.centre(z, 0)

    def forecast(self, z: Floats) -> Forecast:
        return Forecast(*self._alone.moments(z, 0))

    @cached_property
    def _alone(self) -> CorePredictor:
        own = self.record() | {"kind": self.kind, "inputs": 0, "weight": 1.0}
        identity = InputMap.identity(self.inputs.width).record()
        return native().Predictor({"input_maps": [identity], "law": Law(), "members": [own]})


IN_THE_SPREAD = (
    "A fit with more parameters than observations holds its training rows: their inputs can be "
    "worked out from the uncertainty of its parameters, which is in this file."
)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Members, their shares and one law. Results are standardised unless they say otherwise.

    Given an `input_law`, rows may hold NaN, which it averages over. So it does over a category's
    levels, given `any_level`, where a row has a new one.
    """

    outputs: OutputMap
    law: Law
    members: tuple[Member, ...]  # the leading one first
    shares: Floats
    input_law: InputLaw | None = field(default=None, kw_only=True)
    any_level: AnyLevel | None = field(default=None, kw_only=True)  # a model's schema gives it
    threads: int | None = field(default=None, kw_only=True)  # the most, which its options give

    def record(self, maps: list[InputMap]) -> Record:
        """Its law and members. Each of those has the place of its inputs among `maps`."""
        each = zip(self.members, self.shares.tolist(), strict=True)
        own = [
            m.record() | {"kind": m.kind, "inputs": maps.index(m.inputs), "weight": w}
            for m, w in each
        ]
        return {"law": asdict(self.law), "members": own}

    @property
    def typical_noise(self) -> Floats:
        """The noise's scale matrix, over all members."""
        return np.tensordot(self.shares, [member.covariance for member in self.members], 1)

    @property
    def reach(self) -> Floats | None:
        """Of the members' robust average, for each output. None for their plain weighted mean."""
        if math.isinf(self.law.reach) or len(self.members) == 1:
            return None
        return self.law.reach * np.sqrt(np.diagonal(self.typical_noise))

    @property
    def weighted_parts(self) -> Sequence[tuple[Mixture, Floats]]:
        """The plain mixtures whose centres, times a weight for each output, add up to `centre`."""
        return [(self, np.ones(len(self.outputs.free)))]

    @property
    def has_student_noise(self) -> bool:
        """Whether any part was fitted under it. A blend's own law says only how sure it is."""
        return any(math.isfinite(part.law.noise_freedom) for part, _ in self.weighted_parts)

    def member_inputs(self, x: Floats) -> list[Floats]:
        """The standardised inputs of each member. Most share theirs."""
        known = {inputs: inputs(x) for inputs in {member.inputs for member in self.members}}
        return [known[member.inputs] for member in self.members]

    def predict(self, x: Floats) -> Floats:
        """The mean, in the data's units."""
        return self.outputs.to_mean(self.centre(x))

    def log_density(self, x: Floats, y: Floats) -> Floats:
        """In the data's units."""
        observed, added = self.outputs(y), None
        if len(self.lacking(x)):
            shifts, added = self._over_gaps(x)
            x, observed = self.filled(x), observed - shifts
        return self._log_density(x, observed, added) + self.outputs.log_slope(y)

    def forecast(self, x: Floats) -> Forecast:
        if not len(self.lacking(x)):
            return self._forecast(x)
        own, (shifts, added) = self._forecast(self.filled(x)), self._over_gaps(x)
        return own._replace(mean=own.mean + shifts, function=own.function + added)

    def centre(self, x: Floats) -> Floats:
        if not len(self.lacking(x)):
            return self._centre(x)
        centre = self._centre(self.filled(x))
        for rows, centres in self.possible_centres(x):
            centre[rows] = centres.mean(axis=0)
        return centre

    def draws(
        self, x: Floats, generator: np.random.Generator, count: int, *, noise: bool = True
    ) -> Floats:
        values = self._draws(filled := self.filled(x), generator, count, noise=noise)
        for rows, centres in self.possible_centres(x):
            chosen = generator.integers(len(centres), size=(count, len(rows)))
            values[:, rows] += (centres - self._centre(filled[rows]))[chosen, np.arange(len(rows))]
        return values

    def slopes(self, x: Floats) -> Floats:
        """Of `centre`: rows x standardised outputs x encoded columns.

        What a missing input may have been is held fixed, and its own slope is NaN.
        """
        slopes = self._slopes(self.filled(x))
        for law, rows in self._gaps(x):
            whole = law.completions(x[rows])
            mean = sum(map(self.slopes, whole)) / len(whole)
            slopes[rows] = np.where(np.isnan(x[rows, None]), np.nan, mean)
        return slopes

    def lacking(self, x: Floats) -> Indices:
        """The rows with a missing input or a new level."""
        each = [rows for _, rows in self._gaps(x)]
        return np.concatenate(each) if each else _NO_ROWS

    def filled(self, x: Floats) -> Floats:
        for law in (self.any_level, self.input_law):
            x = law.filled(x) if law and len(law.lacking(x)) else x
        return x

    def possible_centres(self, x: Floats) -> Iterator[tuple[Indices, Floats]]:
        """Some of the lacking rows, with draws x rows x outputs: each a way to complete them."""
        for law, rows in self._gaps(x):
            from mlpselect._table.missing import DRAWS

            step = max(len(rows), _ROWS_AT_ONCE) // DRAWS
            blocks = (law.completions(x[rows[i : i + step]]) for i in range(0, len(rows), step))
            each = [self.centre(np.concatenate(b)).reshape(*b.shape[:2], -1) for b in blocks]
            yield rows, np.hstack(each)

    def _gaps(self, x: Floats) -> Iterator[tuple[AnyLevel | InputLaw, Indices]]:
        """Each law, with the rows that it is the first to complete."""
        new = self.any_level.lacking(x) if self.any_level else _NO_ROWS
        if self.any_level and len(new):
            yield self.any_level, new
        if self.input_law and len(rows := self.input_law.lacking(x)):
            yield from [(self.input_law, own) for own in [np.setdiff1d(rows, new)] if len(own)]

    def _over_gaps(self, x: Floats) -> tuple[Floats, Floats]:
        """Each row's mean possible centre less its centre when filled, and their covariance."""
        d = len(self.outputs.free)
        shifts, added = np.zeros((len(x), d)), np.zeros((len(x), d, d))
        for rows, centres in self.possible_centres(x):
            offsets = centres - centres.mean(axis=0)
            shifts[rows] = centres.mean(axis=0) - self._centre(self.filled(x[rows]))
            added[rows] = np.einsum("cki,ckj->kij", offsets, offsets) / len(centres)
        return shifts, added

    # The rest take rows without gaps.

    def _centre(self, x: Floats) -> Floats:
        return self._core.centre(x, self._threads_for(x))

    def _forecast(self, x: Floats) -> Forecast:
        return Forecast(*self._core.moments(x, self._threads_for(x)), self.law.variance_factor)

    def _log_density(self, x: Floats, observed: Floats, added: Floats | None) -> Floats:
        return self._core.log_density(x, observed, added, self._threads_for(x))

    def _slopes(self, x: Floats) -> Floats:
        return self._core.slopes(x, self._threads_for(x))

    def _draws(
        self, x: Floats, generator: np.random.Generator, count: int, *, noise: bool
    ) -> Floats:
        return self._core.draws(x, count, noise, int(generator.integers(2**63)))

    @cached_property
    def _core(self) -> CorePredictor:
        maps = list(dict.fromkeys(member.inputs for member in self.members))
        return native().Predictor(self.record(maps) | {"input_maps": [m.record() for m in maps]})

    @cached_property
    def _work_of_a_row(self) -> int:
        fields = (each for member in self.members for each in vars(member).values())
        stored = sum(each.size for each in fields if isinstance(each, np.ndarray))
        return 20 * len(self.members[0].inputs.columns) + 4 * stored

    def _threads_for(self, x: Floats) -> int:
        worthwhile = len(x) * self._work_of_a_row // _WORK_OF_A_THREAD
        return (
            worthwhile
            if worthwhile < 2
            else min(worthwhile, self.threads or worthwhile, default_threads())
        )


@dataclass(frozen=True, eq=False)
class Wrapper(Mixture):
    """A predictor whose moments come from Python, with one Student t about them."""

    def _log_density(self, x: Floats, observed: Floats, added: Floats | None) -> Floats:
        mean, function, noise, _ = self._forecast(x)
        scale = function + noise + (0 if added is None else added)
        return native().log_student(observed - mean, scale, self.law.freedom)


@dataclass(frozen=True, eq=False)
class Recipe:
    """Stacking weights. The mean is a weighted mean of the parts'.

    The variance is a weighted geometric mean of theirs, times `scale`, so a part can lend its
    noise's shape without its level.
    """

    centre: Floats  # parts x d
    spread: Floats  # parts x d
    scale: Floats  # d
    freedom: float  # of the Student density

    @property
    def law(self) -> Law:
        """Towards 2 degrees of freedom a variance has no bound, so the noise counts at least 3."""
        return Law(max(self.freedom, 3.0), self.freedom)

    def forecast(self, parts: Sequence[Forecast]) -> Forecast:
        return Forecast(
            *native().pool(self, [each[:3] for each in parts]), self.law.variance_factor
        )


@dataclass(frozen=True, eq=False)
class Blend(Mixture):
    """`members` are those of all parts, end to end."""

    parts: tuple[Mixture, ...]
    recipe: Recipe

    @classmethod
    def by(cls, recipe: Recipe, parts: Sequence[Mixture]) -> Blend:
        members = tuple(member for part in parts for member in part.members)
        each = zip(parts, recipe.centre.mean(axis=1), strict=True)
        shares = np.concatenate([part.shares * share for part, share in each])
        return cls(parts[0].outputs, recipe.law, members, shares, tuple(parts), recipe)

    def record(self, maps: list[InputMap]) -> Record:
        return {"parts": [part.record(maps) for part in self.parts], "recipe": asdict(self.recipe)}

    @property
    def typical_noise(self) -> Floats:
        return self._core.typical_noise

    @property
    def weighted_parts(self) -> Sequence[tuple[Mixture, Floats]]:
        each = zip(self.parts, self.recipe.centre, strict=True)
        return [(plain, own * w) for part, w in each for plain, own in part.weighted_parts]


def predictor_from(record: Record, outputs: OutputMap, member_type: type[Member]) -> Mixture:
    """From the record that a fit in the core gives."""
    maps = [InputMap.from_record(each) for each in record["input_maps"]]

    def read(own: Record) -> Mixture:
        if "parts" in own:
            return Blend.by(Recipe(**own["recipe"]), [*map(read, own["parts"])])
        members = [member_type.from_record(each, maps[each["inputs"]]) for each in own["members"]]
        shares = np.array([each["weight"] for each in own["members"]])
        return Mixture(outputs, Law(**own["law"]), tuple(members), shares)

    return read(record)


def distance_as_if_complete(errors: Floats, scale: Floats) -> Floats:
    """Each row's squared Mahalanobis distance. One with gaps gets one as rare among complete rows.

    Its cube root is nearly Gaussian (Wilson and Hilferty, 1931).
    """
    distance, d, own = (
        native().distances(errors, scale),
        errors.shape[1],
        (~np.isnan(errors)).sum(axis=1),
    )
    deviation = (np.cbrt(distance / own) - 1 + 2 / (9 * own)) * np.sqrt(own / d)
    return np.where(own < d, d * np.maximum(1 - 2 / (9 * d) + deviation, 0) ** 3, distance)
