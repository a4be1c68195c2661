"""A selection's frames of predictions, as arrays to draw and sum up."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._table.gaps import root_mean_squares

if TYPE_CHECKING:
    import pandas

    from mlpselect import Selection


@dataclass(frozen=True)
class Predictions:
    """With repeated folds a row has several entries, which share its weight."""

    rows: Indices
    predicted: Floats
    observed: Floats
    log_densities: Floats
    weights: Floats
    names: Mapping[int, str]  # of the rows, if they have any

    @classmethod
    def of(cls, frame: pandas.DataFrame) -> Predictions:
        """By position, since a column gives up its name to an output that has the same."""
        has_names = frame.dtypes.iloc[0].kind != "f"
        names = dict(zip(frame.index, frame.iloc[:, 0], strict=True)) if has_names else {}
        values = frame.iloc[:, int(has_names) :].to_numpy()
        predicted, observed = np.hsplit(values[:, :-2], 2)
        return cls(frame.index.to_numpy(), predicted, observed, values[:, -2], values[:, -1], names)

    def label(self, row: int) -> str:
        return row_and_name(row, self.names)

    @property
    def u(self) -> float:
        return float(np.average(self.log_densities, weights=self.weights))

    @property
    def rmse(self) -> Floats:
        return root_mean_squares(self.predicted - self.observed, self.observed, self.weights)

    def by_row(self) -> Predictions:
        """One entry for each row: the mean of its repeats."""
        rows, first, counts = np.unique(self.rows, return_index=True, return_counts=True)
        return Predictions(
            rows,
            np.add.reduceat(self.predicted, first) / counts[:, None],
            self.observed[first],
            np.add.reduceat(self.log_densities, first) / counts,
            np.add.reduceat(self.weights, first),
            self.names,
        )


def row_and_name(row: int, names: Mapping[int, str]) -> str:
    """Its number from 1, and its name if it has one."""
    return f"{row + 1} ({name})" if (name := names.get(row)) else str(row + 1)


def held_out_rows(selection: Selection) -> Predictions:
    return Predictions.of(selection.held_out)


def tested_rows(selection: Selection) -> Predictions | None:
    frame = selection.test_predictions
    return None if frame is None else Predictions.of(frame)


def ran_fresh_folds(selection: Selection) -> bool:
    return selection.recommended.fresh_u is not None


class Accuracy(NamedTuple):
    """Of a selection's model on one set of rows, for each output."""

    name: str
    where: str
    rmse: Floats
    coverage: Floats | None = None
    uncalibrated: Floats | None = None


def accuracy_of(selection: Selection) -> list[Accuracy]:
    """Coverage is left out if its calibration would first have to run folds."""
    is_fresh = ran_fresh_folds(selection)
    where = "on fresh folds" if is_fresh else "held out"
    is_calibrated = is_fresh and not selection.options.subsample
    coverage = selection.model.coverage if is_calibrated else None
    shares = (coverage.calibrated, coverage.uncalibrated) if coverage else ()
    held_out = Accuracy("held_out", where, held_out_rows(selection).rmse, *shares)
    if (test := tested_rows(selection)) is None:
        return [held_out]
    covered = selection.test_coverage if is_calibrated else None
    return [held_out, Accuracy("test", "on test rows", test.rmse, covered)]
