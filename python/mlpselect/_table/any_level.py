"""A level that training did not have is taken for any of those that it had."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._table.schema import UNSEEN

_DRAWS = 120  # up to six levels, and many other counts, share them equally


@dataclass(frozen=True, eq=False)
class AnyLevel:
    """It completes rows as an `InputLaw` does."""

    categories: Indices  # for each encoded column, the input whose level it marks, or -1

    def lacking(self, x: Floats) -> Indices:
        """The rows with such a level."""
        return np.flatnonzero((x[:, self.categories >= 0] == UNSEEN).any(axis=1))

    def filled(self, x: Floats) -> Floats:
        """With each level's chance in its column."""
        levels = np.bincount(self.categories + 1)[self.categories + 1] + 1
        return np.where((x == UNSEEN) & (self.categories >= 0), 1 / levels, x)

    def completions(self, x: Floats) -> Floats:
        """Draws x rows x encoded columns."""
        drawn = np.repeat(x[None], _DRAWS, axis=0)
        for category in np.unique(self.categories[self.categories >= 0]):
            columns = np.flatnonzero(self.categories == category)
            levels = np.random.default_rng(category).permutation(_DRAWS) % (len(columns) + 1)
            marks = levels[:, None, None] == np.arange(1, len(columns) + 1)
            drawn[..., columns] = np.where(x[:, columns] == UNSEEN, marks, x[:, columns])
        return drawn
