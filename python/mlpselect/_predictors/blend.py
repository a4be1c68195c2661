"""A predictor over predictors, which share one map of the outputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._predictors.forecast import Forecast
from mlpselect._predictors.law import Law
from mlpselect._predictors.mixture import Mixture

LEAST_VARIANCE = 1e-30  # standardised
# Towards 2 degrees of freedom the variance has no bound, and says nothing of an interval's width.
_LEAST_FREEDOM_OF_A_VARIANCE = 3.0


@dataclass(frozen=True, eq=False)
class Moments:
    """What each part says of some rows. The matrices are parts x rows x d x d."""

    centres: Floats  # parts x rows x d
    function: Floats
    noise: Floats  # its scale matrix

    @classmethod
    def of(cls, forecasts: Sequence[Forecast]) -> Moments:
        return cls(
            np.array([each.mean() for each in forecasts]),
            np.array([each.covariance(noise=False) for each in forecasts]),
            np.array([np.einsum("c,ckij->kij", each.shares, each.row_noise) for each in forecasts]),
        )

    def without_correlations(self) -> tuple[Floats, Floats]:
        return self.centres, self.variances

    @property
    def variances(self) -> Floats:
        return np.asarray(
            np.maximum(_diagonal(self.function) + _diagonal(self.noise), LEAST_VARIANCE)
        )


@dataclass(frozen=True, eq=False)
class Recipe:
    """The centre is a weighted mean of the parts'. The variance is a weighted geometric mean of
    theirs, times `scale`, so a part can lend the shape of its noise without its level."""

    centre: Floats  # parts x d
    spread: Floats  # parts x d
    scale: Floats  # d
    freedom: float  # of the Student density

    @property
    def law(self) -> Law:
        of_noise = max(self.freedom, _LEAST_FREEDOM_OF_A_VARIANCE)
        return Law(of_noise, self.freedom, 1.0, adds_uncertainty=True, reach=math.inf)

    def mean(self, centres: Floats) -> Floats:
        return np.asarray(np.einsum("pd,pkd->kd", self.centre, centres))

    def disagreement(self, centres: Floats) -> Floats:
        return np.asarray(np.einsum("pd,pkd->kd", self.centre, (centres - self.mean(centres)) ** 2))

    def forecast(self, parts: Moments, typical_noise: Floats) -> Forecast:
        variances = parts.variances
        pooled = self.scale * np.exp(np.einsum("pd,pkd->kd", self.spread, np.log(variances)))
        # Each part's matrices, in units of its own deviations, keep their correlations and their
        # division into function and noise.
        roots = np.sqrt(pooled / variances)
        own = roots * np.sqrt(self.spread)[:, None]
        function = np.einsum("pki,pkij,pkj->kij", own, parts.function, own)
        # Noise stays correlated between outputs that different parts predict.
        noise = np.einsum(
            "p,pki,pkij,pkj->kij", self.spread.mean(axis=1), roots, parts.noise, roots
        )
        wanted = (own**2 * _diagonal(parts.noise)).sum(axis=0)
        stretch = np.sqrt(wanted / np.maximum(_diagonal(noise), LEAST_VARIANCE))
        noise *= stretch[:, :, None] * stretch[:, None]
        mean = self.mean(parts.centres)
        apart = np.sqrt(self.centre)[:, None] * (parts.centres - mean)
        function += np.einsum("pki,pkj->kij", apart, apart)
        return Forecast(
            self.law, np.ones(1), mean[None], typical_noise, function[None], noise[None]
        )

    def typical_noise(self, parts: Sequence[Mixture | Forecast]) -> Floats:
        """1 x d x d."""
        noise = np.array([part.typical_noise for part in parts])[:, None]
        at_rest = Moments(np.zeros(noise.shape[:-1]), np.zeros(noise.shape), noise)
        return np.asarray(self.forecast(at_rest, noise[0]).row_noise[0])


@dataclass(frozen=True, eq=False)
class Blend(Mixture):
    """`members` are those of all parts, end to end."""

    parts: tuple[Mixture, ...]
    recipe: Recipe

    @classmethod
    def by(cls, recipe: Recipe, parts: Sequence[Mixture]) -> Blend:
        flat = Mixture.of(parts, recipe.centre.mean(axis=1).tolist())
        return cls(flat.outputs, recipe.law, flat.members, flat.shares, tuple(parts), recipe)

    @property
    def typical_noise(self) -> Floats:
        return np.asarray(self.recipe.typical_noise(self.parts)[0])

    @property
    def weighted_parts(self) -> Sequence[tuple[Mixture, Floats]]:
        each = zip(self.parts, self.recipe.centre, strict=True)
        return [(plain, own * w) for part, w in each for plain, own in part.weighted_parts]

    def _forecast(self, x: Floats, *, with_uncertainty: bool = True) -> Forecast:
        noise = self.typical_noise[None]
        if with_uncertainty:
            return self.recipe.forecast(Moments.of([part.pooled(x) for part in self.parts]), noise)
        return Forecast(self.law, np.ones(1), self._centre(x)[None], noise, None)

    def _centre(self, x: Floats) -> Floats:
        return np.asarray(sum(weights * part.centre(x) for part, weights in self._in_centre()))

    def _slopes(self, x: Floats) -> Floats:
        return np.asarray(sum(w[:, None] * part.slopes(x) for part, w in self._in_centre()))

    def _draws(
        self, x: Floats, generator: np.random.Generator, count: int, *, noise: bool = True
    ) -> Floats:
        """Each takes the shape of one part's draw of the function, at the blend's own size."""
        parts = Moments.of([part.forecast(x) for part in self.parts])
        forecast = self.recipe.forecast(parts, self.typical_noise[None])
        wanted = _diagonal(forecast.covariance(noise=False))
        chosen = generator.choice(len(self.parts), count, p=self.recipe.centre.mean(axis=1))
        values = np.empty((count, *wanted.shape))
        for p in np.unique(chosen):
            own = self.parts[p].draws(x, generator, int((chosen == p).sum()), noise=False)
            stretch = np.sqrt(wanted / np.maximum(_diagonal(parts.function[p]), LEAST_VARIANCE))
            values[chosen == p] = forecast.mean() + (own - parts.centres[p]) * stretch
        if noise:
            values += self._noise_draws(forecast.row_noise[0], generator, values.shape)
        return values

    def _in_centre(self) -> list[tuple[Mixture, Floats]]:
        return [(part, weights) for part, weights in self.weighted_parts if weights.any()]


def _diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
