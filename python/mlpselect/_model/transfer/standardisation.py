"""The affine map from a new instrument's rows to those that the original would have given."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices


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
