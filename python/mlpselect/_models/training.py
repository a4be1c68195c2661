"""A table as the core takes it, and its rows as each candidate sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlpselect._core import Record, RowLists, Rows, native
from mlpselect._errors import InputError
from mlpselect._spec import UNSKEW, Spec
from mlpselect._table.maps import InputMap, OutputMap, encoded_columns, pools_of, step_records
from mlpselect._table.scaling import Transform, centre_and_scale
from mlpselect._table.spectrum import Spectrum, find_spectrum
from mlpselect._table.table import Table

# Below so many cells, standardising a table takes less time than handing it to a thread.
_CELLS_WORTH_A_THREAD = 100_000
_CELLS_COMPLETED_AT_ONCE = 100_000  # each is drawn many times


@dataclass(frozen=True, eq=False)
class Dataset:
    """The arrays of a table. cpp/core/models/training.hpp describes them."""

    record: Record

    @classmethod
    def of(cls, table: Table) -> Dataset:
        weights = table.weights * (1 if table.trust is None else table.trust)
        y, samples = table.y[:, table.free_outputs], table.sample_numbers
        record = {"x": table.x, "y": y, "weights": weights, "samples": samples}
        if table.has_filled_inputs:
            record |= _completions(table)
        return cls(record)

    @cached_property
    def in_the_core(self) -> object:
        return native().Dataset(self.record)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.record,)


def _completions(table: Table) -> Record:
    """The cells that were filled in, and draws of each. The outputs have no part in those."""
    is_gap = np.isnan(x := table.given_x)
    rows = np.flatnonzero(is_gap.any(axis=1))
    blocks = np.array_split(rows, min(len(rows), 1 + x[rows].size // _CELLS_COMPLETED_AT_ONCE))
    draws = np.hstack([table.input_law.completions(x[own])[:, is_gap[own]] for own in blocks])
    return {
        "gaps": RowLists(is_gap.nonzero()[1], is_gap.sum(axis=1).cumsum()),
        "completions": draws.T,
    }


@dataclass(frozen=True, eq=False)
class Standardised:
    """All rows as one candidate sees them."""

    table: Table
    view: Record  # from which the core does the same in each fold
    inputs: InputMap
    outputs: OutputMap
    rows: Rows


class TrainingSet:
    def __init__(self, table: Table) -> None:
        self.table, self.dataset = table, Dataset.of(table)
        self._known: dict[tuple[Any, ...], Standardised] = {}

    def standardised_for(self, spec: Spec) -> Standardised:
        """Raises InputError if the table cannot be treated as the candidate asks."""
        key = spec.inputs, spec.preprocess, spec.components, spec.reduction, spec.transform
        if key not in self._known:
            self._known[key] = self._standardised(spec)
        return self._known[key]

    def _standardised(self, spec: Spec) -> Standardised:
        table, steps = self.table, spec._spectral_steps
        view = view_of(table, spec, table.spectrum, steps) | {
            "components": spec.components if isinstance(spec.components, int) else None,
            "reduction": spec.reduction or "pca",
            "scaled": spec._is_scaled,
            "pools": pools_of(table, spec) if table.pools_levels else None,
            "transform": _transform_kinds(table, spec.transform or "none"),
        }
        is_large = table.x.size > _CELLS_WORTH_A_THREAD
        found = native().standardise(self.dataset.in_the_core, view, int(is_large))
        if steps and not found["x"].size:
            raise InputError(
                f"after preprocess={'+'.join(steps)!r} every row has the same inputs, "
                "so there is nothing to predict from. Leave preprocess out."
            )
        inputs, rows = (
            InputMap.from_record(found["inputs"]),
            Rows(found["x"], found["y"], found["weights"]),
        )
        return Standardised(table, view, inputs, _output_map(table, found), rows)


def require_spanned(spec: Spec, data: Standardised) -> None:
    if isinstance(spec.components, int) and 0 < (width := data.inputs.width) < spec.components:
        raise InputError(
            f"components={spec.components} is more than the {width} that these "
            f"{len(data.table)} rows of inputs span. Ask for at most {width}."
        )


def view_of(table: Table, spec: Spec, spectrum: Spectrum | None, steps: Sequence[str]) -> Record:
    """The candidate's columns under these steps, for cpp/core/preprocess/input_map.hpp."""
    columns = encoded_columns(table, spec)
    is_kept, is_beside = np.ones(len(columns), bool), np.zeros(len(columns), bool)
    if spectrum:
        columns, steps, is_kept, is_beside = spectrum.layout(columns, steps)
    elif steps and not table.inputs.is_numeric[columns].all():
        raise InputError("preprocess works along spectra, so its inputs cannot be categorical.")
    return {
        "columns": columns,
        "steps": step_records(steps, len(columns)),
        "unskew": UNSKEW in (spec.preprocess or ()),
        "is_kept": is_kept,
        "is_beside": is_beside,
    }


def pretreatments_of(spec: Spec, spectrum: Spectrum | None) -> list[tuple[str, ...]]:
    """Those that a candidate which may choose is to try."""
    if UNSKEW in (spec.preprocess or ()):
        raise InputError(f"{spec._in_a_sentence} takes no 'unskew', which would bend a spectrum.")
    return (
        spectrum.pretreatments if spectrum and spec.preprocess is None else [spec._spectral_steps]
    )


def spectrum_read_by(table: Table, spec: Spec, *, is_known: bool = False) -> Spectrum | None:
    """The part of the spectrum that it reads. One that `is_known` to be there may be rough."""
    columns = encoded_columns(table, spec)
    if table.found_spectrum:
        return table.found_spectrum.within(columns)
    return find_spectrum(table.x, table.inputs, columns, is_known=True) if is_known else None


def _transform_kinds(table: Table, kind: str | tuple[str, ...]) -> tuple[str, ...]:
    free, names = table.free_outputs, table.outputs.names
    if kind == "none":
        return ("none",)
    if len(free) < len(names):
        raise InputError(
            f"transform={kind!r} would break the linear relation among the outputs. "
            f"Fit only {', '.join(repr(names[j]) for j in free)}."
        )
    if isinstance(kind, tuple) and len(kind) != len(names):
        raise InputError(f"transform lists {len(kind)} kinds, but there are {len(names)} outputs.")
    if (has_no_log := (np.array(kind) == "log") & (table.y <= 0)).any():
        row, column = np.argwhere(has_no_log)[0]
        raise InputError(
            f"transform='log' needs positive outputs, but column {names[column]!r} is "
            f"{table.y[row, column]:g} in row {table.row_label(row)}. Use 'yeo-johnson'."
        )
    return (kind,) if isinstance(kind, str) else kind


def _output_map(table: Table, found: Record) -> OutputMap:
    """The core sees only the free outputs. The others are linear functions of those."""
    free, count = table.free_outputs, len(table.outputs.names)
    transform, offset, matrix = (
        Transform(**found["transform"]),
        found["offset"],
        np.diag(found["scale"]),
    )
    if len(free) < count:
        transform = Transform("none", np.ones(count), np.ones(count))
        offset, scale = centre_and_scale(table.y)
        offset[free], scale[free] = found["offset"], found["scale"]
        standardised = (table.y - offset) / np.where(scale > 0, scale, np.inf)
        matrix = np.linalg.lstsq(standardised[:, free], standardised, rcond=None)[0]
        matrix[:, free] = np.eye(len(free))
        matrix *= scale
    return OutputMap(transform, free, matrix, offset, table.limits, table.totals)
