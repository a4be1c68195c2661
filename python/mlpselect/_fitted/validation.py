"""What a report on later samples shows, sample by sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._fitted import prediction as uncertainty
from mlpselect._fitted.domain import DistanceParts
from mlpselect._fitted.figures import read_labelled
from mlpselect._fitted.trained import Trained
from mlpselect._table.spectrum import Spectrum, find_spectrum
from mlpselect._transfer.samples import sample_names

if TYPE_CHECKING:
    from mlpselect import Model


@dataclass(frozen=True, eq=False)
class Validation:
    trained: Trained
    level: float
    names: Sequence[str]
    observed: Floats
    predicted: Floats
    lower: Floats
    upper: Floats
    parts: DistanceParts
    x: Floats  # encoded, with any gap filled
    spectrum: Spectrum | None

    @classmethod
    def of(
        cls, model: Model, X: Any, Y: Any, level: float, names: Sequence[str] | None = None
    ) -> Validation:
        trained = model._trained
        (x, y, _), extent = read_labelled(trained, X, Y), trained.domain.get().extent
        filled = trained.predictor.filled(x)
        used = np.flatnonzero(np.isin(trained.inputs.owners, trained.used_inputs))
        lower, upper = uncertainty.interval(trained, x, level)
        return cls(
            trained,
            level,
            names or sample_names(X) or [f"row {row + 1}" for row in range(len(x))],
            y,
            trained.predictor.predict(x),
            lower,
            upper,
            trained.distance_parts(x),
            filled,
            find_spectrum(extent.rows if extent else filled, trained.inputs, used),
        )

    @property
    def distance(self) -> Floats:
        return np.asarray(np.max(list(self.parts.ratios.values()), axis=0))

    @property
    def missed(self) -> Bools:
        return (self.observed < self.lower) | (self.observed > self.upper)

    @property
    def outside(self) -> dict[int, str]:
        """Rows with their names, the furthest first."""
        rows = np.argsort(-self.distance)[: np.count_nonzero(self.distance > 1)]
        return {row: self.names[row] for row in rows.tolist()}
