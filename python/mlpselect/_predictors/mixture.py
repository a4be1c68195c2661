"""The predictor that every engine gives: members, their shares, and one law."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap
from weakref import WeakKeyDictionary

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._predictors.core_networks import CoreNetworks
from mlpselect._predictors.densities import cholesky
from mlpselect._predictors.derivatives import shares_of_average, through_inputs
from mlpselect._predictors.forecast import Forecast, reach_of
from mlpselect._predictors.law import Law
from mlpselect._predictors.member import Member, VaryingNoise
from mlpselect._predictors.network import NetworkMember
from mlpselect._table.maps import OutputMap
from mlpselect._table.missing import DRAWS, AnyLevel, InputLaw

_NO_ROWS = np.empty(0, dtype=np.intp)
_ROWS_AT_ONCE = 256  # completed rows, unless the caller's own are more
# Outside the mixture, since the core's objects can be neither pickled nor copied.
_IN_THE_CORE: WeakKeyDictionary[Mixture, CoreNetworks | None] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Mixture:
    """It reads encoded rows x. Given an `input_law` they may hold NaN, which it averages over.

    So it does over a category's levels, given `any_level`, where a row has a new one.
    """

    outputs: OutputMap
    law: Law
    members: tuple[Member, ...]  # the leading one first
    shares: Floats
    input_law: InputLaw | None = field(default=None, kw_only=True)
    any_level: AnyLevel | None = field(default=None, kw_only=True)  # a model's schema gives it

    @classmethod
    def of(cls, parts: Sequence[Mixture], shares: Sequence[float]) -> Mixture:
        """The parts must have one output map and one law."""
        return replace(
            parts[0],
            members=tuple(member for part in parts for member in part.members),
            shares=np.concatenate([p.shares * s for p, s in zip(parts, shares, strict=True)]),
        )

    @property
    def noise(self) -> Floats:
        return np.array([member.covariance for member in self.members])

    @property
    def typical_noise(self) -> Floats:
        """The noise's scale matrix, over all members."""
        return np.asarray(np.einsum("c,cij->ij", self.shares, self.noise))

    def member_inputs(self, x: Floats) -> list[Floats]:
        """The standardised inputs of each member. Most share theirs."""
        known = {inputs: inputs(x) for inputs in {member.inputs for member in self.members}}
        return [known[member.inputs] for member in self.members]

    def forecast(self, x: Floats, *, with_uncertainty: bool = True) -> Forecast:
        return self.over_gaps(self._forecast(self.filled(x), with_uncertainty=with_uncertainty), x)

    def pooled(self, x: Floats) -> Forecast:
        """It has the mean and covariances of `forecast`, and is quicker, but gives no density."""
        if (networks := self._in_the_core()) is None:
            return self.forecast(x)
        centre, function = networks.moments(self.filled(x))
        one = Forecast(self.law, np.ones(1), centre[None], self.typical_noise[None], function[None])
        return self.over_gaps(one, x)

    def centre(self, x: Floats) -> Floats:
        """Standardised."""
        if not len(self.lacking(x)):
            return self._centre(x)
        centre = self._centre(self.filled(x))
        for rows, centres in self.possible_centres(x):
            centre[rows] = centres.mean(axis=0)
        return centre

    def draws(
        self, x: Floats, generator: np.random.Generator, count: int, *, noise: bool = True
    ) -> Floats:
        """Standardised."""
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
            step = max(len(rows), _ROWS_AT_ONCE) // DRAWS
            blocks = (law.completions(x[rows[i : i + step]]) for i in range(0, len(rows), step))
            each = [self.centre(np.concatenate(b)).reshape(*b.shape[:2], -1) for b in blocks]
            yield rows, np.hstack(each)

    def over_gaps(self, of_filled: Forecast, x: Floats) -> Forecast:
        """Moves a forecast to the mean of the possible centres, and adds their covariance."""
        for rows, centres in self.possible_centres(x):
            means, offsets = of_filled.means.copy(), centres - centres.mean(axis=0)
            means[:, rows] += centres.mean(axis=0) - of_filled.mean()[rows]
            if (uncertainty := of_filled.uncertainty) is not None:
                uncertainty = uncertainty.copy()
                uncertainty[:, rows] += np.einsum("cki,ckj->kij", offsets, offsets) / len(centres)
            of_filled = replace(of_filled, means=means, uncertainty=uncertainty)
        return of_filled

    def _gaps(self, x: Floats) -> Iterator[tuple[AnyLevel | InputLaw, Indices]]:
        """Each law, with the rows that it is the first to complete."""
        new = self.any_level.lacking(x) if self.any_level else _NO_ROWS
        if self.any_level and len(new):
            yield self.any_level, new
        if self.input_law and len(rows := self.input_law.lacking(x)):
            yield from [(self.input_law, own) for own in [np.setdiff1d(rows, new)] if len(own)]

    def _forecast(self, x: Floats, *, with_uncertainty: bool = True) -> Forecast:
        pairs = list(zip(self.members, self.member_inputs(x), strict=True))
        if with_uncertainty and any(isinstance(member, VaryingNoise) for member in self.members):
            centres, doubts, noise = map(np.array, zip(*starmap(_moments, pairs), strict=True))
            return Forecast(self.law, self.shares, centres, self.noise, doubts, noise)
        means = np.array([member.outputs(z) for member, z in pairs])
        uncertainty = np.array([m.uncertainty(z) for m, z in pairs]) if with_uncertainty else None
        return Forecast(self.law, self.shares, means, self.noise, uncertainty)

    def _centre(self, x: Floats) -> Floats:
        if networks := self._in_the_core():
            return networks.centre(x)
        return self._forecast(x, with_uncertainty=False).mean()

    def _in_the_core(self) -> CoreNetworks | None:
        """None unless this is a plain mixture of networks."""
        if self not in _IN_THE_CORE:
            networks = [member for member in self.members if isinstance(member, NetworkMember)]
            is_plain = type(self) is Mixture and len(networks) == len(self.members)
            reach = reach_of(self.law, self.shares, self.noise)
            _IN_THE_CORE[self] = CoreNetworks(networks, self.shares, reach) if is_plain else None
        return _IN_THE_CORE[self]

    def predict(self, x: Floats) -> Floats:
        return self.outputs.to_mean(self.centre(x))

    def log_density(self, x: Floats, y: Floats) -> Floats:
        forecast = self.forecast(x, with_uncertainty=self.law.adds_uncertainty)
        return forecast.log_density(self.outputs(y)) + self.outputs.log_slope(y)

    def _draws(
        self, x: Floats, generator: np.random.Generator, count: int, *, noise: bool = True
    ) -> Floats:
        """Each takes one member's function for all rows, then each row's noise."""
        chosen = generator.choice(len(self.members), count, p=self.shares)
        values = np.empty((count, len(x), len(self.outputs.free)))
        for c, (member, z) in enumerate(zip(self.members, self.member_inputs(x), strict=True)):
            own = int((chosen == c).sum())
            values[chosen == c] = member.outputs(z) + member.deviations(z, generator, own)
            if noise:
                scale = (
                    member.moments(z)[2] if isinstance(member, VaryingNoise) else member.covariance
                )
                values[chosen == c] += self._noise_draws(scale, generator, (own, *values.shape[1:]))
        return values

    def _slopes(self, x: Floats) -> Floats:
        means = self._forecast(x, with_uncertainty=False).means
        shares = shares_of_average(means, self.shares, reach_of(self.law, self.shares, self.noise))
        slopes = np.zeros((len(x), len(self.outputs.free), x.shape[1]))
        for member, z, share in zip(self.members, self.member_inputs(x), shares, strict=True):
            by_z = share[:, :, None] * member.slopes(z)
            slopes[:, :, member.inputs.columns] += through_inputs(member.inputs, x, by_z)
        return slopes

    @property
    def weighted_parts(self) -> Sequence[tuple[Mixture, Floats]]:
        """The plain mixtures whose centres, times a weight for each output, add up to `centre`."""
        return [(self, np.ones(len(self.outputs.free)))]

    def _noise_draws(
        self, scale: Floats, generator: np.random.Generator, shape: tuple[int, ...]
    ) -> Floats:
        """`scale` is one matrix, or one for each row."""
        plain, lower = generator.standard_normal(shape), cholesky(scale)
        noise = plain @ lower.T if scale.ndim == 2 else np.einsum("kij,ckj->cki", lower, plain)
        if math.isfinite(freedom := self.law.noise_freedom):
            noise /= np.sqrt(generator.chisquare(freedom, (*shape[:2], 1)) / freedom)
        return np.asarray(noise)


def _moments(member: Member, z: Floats) -> tuple[Floats, Floats, Floats]:
    if isinstance(member, VaryingNoise):
        return member.moments(z)
    uncertainty = member.uncertainty(z)
    return member.outputs(z), uncertainty, np.broadcast_to(member.covariance, uncertainty.shape)
