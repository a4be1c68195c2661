"""A model's predictor as it serves on another instrument."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._fitted.trained import Trained
from mlpselect._models.predictor import Forecast, Law, Mixture, Wrapper
from mlpselect._table.maps import OutputMap


@dataclass(frozen=True, eq=False)
class Standardisation:
    """old = sum(new[sources] * taps) + new @ into @ back + offset, between encoded rows."""

    sources: Indices  # old columns x taps
    taps: Floats
    into: Floats  # new columns x factors
    back: Floats  # factors x old columns
    offset: Floats

    def __call__(self, x: Floats) -> Floats:
        local = sum(x[:, at] * tap for at, tap in zip(self.sources.T, self.taps.T, strict=True))
        return np.asarray(local + x @ self.into @ self.back + self.offset)

    def pulled_back(self, slopes: Floats) -> Floats:
        """Derivatives by the old columns, on the last axis, as derivatives by the new ones."""
        pulled = slopes @ self.back.T @ self.into.T
        for at, tap in zip(self.sources.T, self.taps.T, strict=True):
            np.add.at(pulled.T, at, (slopes * tap).T)
        return np.asarray(pulled)


FIGURES = ("samples", "rmse_before", "rmse_after", "bias", "slope")
MOST_TRANSFERS = 20  # of one model, one after another


@dataclass(frozen=True, eq=False)
class Transferred(Wrapper):
    """`members` are the original's, and read its columns. `outputs` holds the bias and slope."""

    original: Trained
    standardisation: Standardisation | None
    stretch: Floats  # of the original's deviations, for each free output
    added_noise: Floats  # the covariance of what the transfer leaves
    figures: Floats  # outputs x FIGURES

    @classmethod
    def around(
        cls,
        original: Trained,
        standardisation: Standardisation | None,
        outputs: OutputMap,
        stretch: Floats,
        added_noise: Floats,
        figures: Floats,
    ) -> Transferred:
        inner = original.predictor
        freedom = min(inner.law.freedom, max(float(figures[:, 0].min()) - 1, 3.0))
        law = Law(freedom=freedom)
        return cls(
            outputs,
            law,
            inner.members,
            inner.shares,
            original,
            standardisation,
            stretch,
            added_noise,
            figures,
            input_law=None if standardisation else inner.input_law,
        )

    @property
    def typical_noise(self) -> Floats:
        inner = self.original.predictor
        return self._stretched(inner.law.variance_factor * inner.typical_noise) + self.added_noise

    @property
    def weighted_parts(self) -> Sequence[tuple[Mixture, Floats]]:
        """They read what `as_original` gives."""
        return self.original.predictor.weighted_parts

    @property
    def depth(self) -> int:
        inner = self.original.predictor
        return 1 + (inner.depth if isinstance(inner, Transferred) else 0)

    def as_original(self, x: Floats) -> Floats:
        return self.standardisation(x) if self.standardisation else x

    def member_inputs(self, x: Floats) -> list[Floats]:
        return self.original.predictor.member_inputs(self.as_original(x))

    def _centre(self, x: Floats) -> Floats:
        return self.original.predictor.centre(self.as_original(x))

    def _slopes(self, x: Floats) -> Floats:
        slopes = self.original.predictor.slopes(self.as_original(x))
        return self.standardisation.pulled_back(slopes) if self.standardisation else slopes

    def _forecast(self, x: Floats) -> Forecast:
        mean, function, noise, factor = self.original.predictor.forecast(self.as_original(x))
        function = self._stretched(function) + self.bias_covariance
        return Forecast(mean, function, self._stretched(factor * noise) + self.added_noise)

    def _draws(
        self, x: Floats, generator: np.random.Generator, count: int, *, noise: bool = True
    ) -> Floats:
        centre = self._centre(x)
        values = self.original.predictor.draws(self.as_original(x), generator, count, noise=noise)
        values = centre + (values - centre) * self.stretch
        draw = partial(
            generator.multivariate_normal, 0 * self.stretch, method="eigh", check_valid="ignore"
        )
        values += draw(self.bias_covariance, (count, 1))
        return values + noise * draw(self.added_noise, values.shape[:2])

    @property
    def bias_covariance(self) -> Floats:
        """All rows share the error of a mean over the transfer samples."""
        return np.asarray(self.added_noise / self.figures[:, 0].min())

    def _stretched(self, covariance: Floats) -> Floats:
        return np.asarray(covariance * np.outer(self.stretch, self.stretch))
