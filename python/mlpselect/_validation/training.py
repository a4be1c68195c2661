"""Training rows, standardised for each candidate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._core.problem import Rows
from mlpselect._spec.candidates import Spec
from mlpselect._table.maps import (
    InputMap,
    KnownDirections,
    OutputMap,
    fit_input_map,
    fit_output_map,
)
from mlpselect._table.missing import InputLaw, fit_input_law
from mlpselect._table.scaling import snap
from mlpselect._table.table import Table


@dataclass(frozen=True, eq=False)
class Standardised:
    """Training rows as one candidate sees them, and perhaps other rows to predict."""

    inputs: InputMap
    outputs: OutputMap
    rows: Rows
    held_out: Floats | None


class TrainingSet:
    """Some rows of a table. All scaling and preprocessing is learnt from them alone."""

    def __init__(
        self, table: Table, rows: Indices | None = None, held_out_rows: Indices | None = None
    ) -> None:
        self.rows = np.arange(len(table)) if rows is None else rows
        self.input_law: InputLaw | None = None
        if table.has_filled_inputs and rows is not None:
            self.input_law = fit_input_law(table.given_x[rows], table.inputs)
        self.table = table.filled_by(self.input_law) if self.input_law else table
        self.held_out_rows = held_out_rows
        self._known: dict[tuple[Any, ...], Standardised] = {}
        self._directions: KnownDirections = {}

    def standardised_for(self, spec: Spec) -> Standardised:
        key = spec.inputs, spec.preprocess, spec.components, spec.reduction, spec.transform
        if key not in self._known:
            table, rows = self.table, self.rows
            table.require_values(rows, "a fold's training rows")
            outputs = fit_output_map(table, spec.transform, rows)
            y = snap(outputs(table.y[rows]))
            inputs = fit_input_map(table, spec, rows, np.nan_to_num(y), self._directions)
            held_out = None if self.held_out_rows is None else inputs(table.x[self.held_out_rows])
            weights = table.weights[rows] * (1 if table.trust is None else table.trust[rows])
            weights /= weights.mean()
            standardised = Rows(snap(inputs(table.x[rows])), y, weights)
            self._known[key] = Standardised(inputs, outputs, standardised, held_out)
        return self._known[key]
