"""The one loop over fresh folds: selection, elimination, calibration and assessment all use it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._table.table import Table
from mlpselect._validation.folds import Folds
from mlpselect._validation.scores import FoldForecast, Scores, Tally
from mlpselect._validation.training import TrainingSet

# Each fold holds its own copy of the table, so only so many are made at a time.
_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Fold:
    number: int
    training: TrainingSet
    seed: int


# For each fold, what each of some models says of its held-out rows, having seen only its training
# rows. It is handed several folds at once, so that their fits can share the threads.
Procedure = Callable[[Sequence[Fold]], Iterable[Sequence[FoldForecast]]]


class FoldLoop:
    def __init__(self, table: Table, folds: Folds, seed: int) -> None:
        self.table, self.folds, self._seed = table, folds, seed
        table.require_values(np.unique(folds.scored.rows), "the held-out rows")
        self._tally = Tally(table, folds.scored.rows)
        self._at_once = max(1, _CELLS_AT_ONCE // (table.x.size + table.y.size))
        self._first_batch = self._batch(0)  # kept, with its scalings and components

    def run(self, procedure: Procedure) -> list[Scores]:
        """The scores of each of the procedure's models."""
        by_fold = list(procedure(self._first_batch))
        for first in range(self._at_once, len(self.folds), self._at_once):
            by_fold += procedure(self._batch(first))
        return [Scores.of_forecasts(self._tally, each) for each in zip(*by_fold, strict=True)]

    def _batch(self, first: int) -> list[Fold]:
        table, folds = self.table, self.folds
        return [
            Fold(
                number,
                TrainingSet(table, folds.training_rows(number, len(table)), folds.scored[number]),
                (self._seed + 1 + number) % 2**64,
            )
            for number in range(first, min(first + self._at_once, len(folds)))
        ]
