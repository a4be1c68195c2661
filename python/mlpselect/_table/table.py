"""The training table, checked once on entry."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlpselect import _limits as limits
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings.finding import Finding, Notice, as_notices
from mlpselect._spec.candidates import Spec
from mlpselect._table.cells import row_label
from mlpselect._table.columns import resolve_columns
from mlpselect._table.gaps import measured_only, require_enough_values
from mlpselect._table.input_law import InputLaw, fit_input_law
from mlpselect._table.scaling import (
    centre_and_scale,
    constant_sums,
    dwarfing_row,
    independent_columns,
)
from mlpselect._table.schema import Schema
from mlpselect._table.span import span_of
from mlpselect._table.spectrum import Spectrum

MIN_ROWS = 3


@dataclass(frozen=True, eq=False)
class Table:
    x: Floats  # encoded, with any missing input filled in from the rest of its row
    y: Floats  # NaN where an output was not measured
    weights: Floats  # with mean 1
    groups: Indices | None  # numbered from 0 in order of appearance
    inputs: Schema
    outputs: Schema
    source_rows: Indices  # each row's position in the caller's data
    n_given: int
    limits: Floats | None = None  # of the outputs: a row of lows and one of highs, perhaps infinite
    is_filled: Bools | None = None  # for each cell of x. None: its models refuse missing inputs
    trust: Floats | None = None  # a factor of each row's weight in a fit, but not in a score
    spectrum: Spectrum | None = None  # None: a candidate's steps run along all of its inputs
    sample_names: tuple[str, ...] | None = None  # of each row in the caller's data
    notices: tuple[Notice, ...] = ()  # what only the reading of that data could show
    are_groups_found: bool = False  # by the package. The papers' warm scores then stay by row.
    times: Floats | None = None  # of each row, perhaps NaN, if the table is dated
    failed: Floats | None = None  # the encoded inputs of the runs that failed

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def n_gaps(self) -> int:
        """The output cells that were not measured."""
        return int(np.isnan(self.y).sum())

    @cached_property
    def has_filled_inputs(self) -> bool:
        return self.is_filled is not None and bool(self.is_filled.any())

    @property
    def given_x(self) -> Floats:
        """With NaN for a missing input."""
        if self.is_filled is None or not self.has_filled_inputs:
            return self.x
        return np.where(self.is_filled, np.nan, self.x)

    @cached_property
    def input_law(self) -> InputLaw:
        return fit_input_law(self.given_x, self.inputs)

    def filled_by(self, law: InputLaw) -> Table:
        return replace(self, x=law.filled(self.given_x))

    @cached_property
    def free_outputs(self) -> Indices:
        """The outputs to fit. Each of the others is a linear function of these.

        With gaps that is all of them, since any one may be all that a row has.
        """
        return np.arange(self.y.shape[1]) if self.n_gaps else independent_columns(self.y)

    @cached_property
    def is_two_valued(self) -> Bools:
        """For each output, whether its values all lie on its limits, as those of yes and no do."""
        if self.limits is None or len(self.free_outputs) < self.y.shape[1]:
            return np.zeros(self.y.shape[1], bool)
        return np.asarray(~((self.limits[0] < self.y) & (self.y < self.limits[1])).any(axis=0)) & (
            np.isfinite(self.limits).all(axis=0)
        )

    @cached_property
    def totals(self) -> Floats | None:
        """The sums of outputs that limits must not break, as sums x outputs of signs."""
        return None if self.limits is None else constant_sums(self.y)

    @cached_property
    def span(self) -> Floats:
        return span_of(self.x, self.inputs.categories)

    @cached_property
    def output_scale(self) -> Floats:
        return centre_and_scale(self.y)[1]

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.x.shape, self.y.shape)).encode())
        for values in (self.x, self.y, self.weights):
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()

    @property
    def sample_numbers(self) -> Indices:
        """What is held out and counted as one: a row's group, or else the row."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @cached_property
    def by_row(self) -> Table:
        """Without the groups that the caller did not give."""
        return replace(self, groups=None, are_groups_found=False) if self.are_groups_found else self

    def noting(self, *findings: Finding) -> Table:
        return replace(self, notices=(*self.notices, *as_notices(findings)))

    def row_labels(self, rows: Iterable[int]) -> list[str]:
        """For messages: their numbers in the caller's data, from 1, with any names."""
        return [row_label(self.source_rows[row], self.sample_names) for row in rows]

    def row_label(self, row: int | np.intp) -> str:
        return self.row_labels([int(row)])[0]

    def input_columns(self, *specs: Spec) -> list[int]:
        """The columns of the caller's X that any of the candidates reads."""
        return input_columns_of(specs, self.inputs.names)

    def require_values(self, rows: Indices, what: str) -> None:
        """Refuses rows whose gaps leave an output without a spread."""
        counts = np.count_nonzero(~np.isnan(self.y[rows]), axis=0)
        if counts.min() < min(2, len(rows)):
            raise InputError(
                f"output column {self.outputs.names[counts.argmin()]!r} has fewer than 2 values in "
                f"{what}. Measure it on more samples, use other folds, or leave it out."
            )

    def subset(self, rows: Indices) -> Table:
        weights = self.weights[rows]
        part = replace(
            self,
            x=self.x[rows],
            y=self.y[rows],
            weights=weights / weights.mean(),
            groups=None if self.groups is None else number_rows(self.groups[rows, None]),
            source_rows=self.source_rows[rows],
            is_filled=None if self.is_filled is None else self.is_filled[rows],
            times=None if self.times is None else self.times[rows],
            trust=None if self.trust is None else self.trust[rows],
        )
        return part.filled_by(part.input_law) if part.has_filled_inputs else part


def number_rows(values: Floats | Indices) -> Indices:
    """Equal rows get equal numbers, counted from 0 in order of appearance."""
    seen: dict[bytes, int] = {}
    rows = np.ascontiguousarray(values + 0)  # + 0 turns -0.0 into 0.0
    return np.array([seen.setdefault(row.tobytes(), len(seen)) for row in rows], dtype=np.intp)


def input_columns_of(specs: Sequence[Spec], names: Sequence[str]) -> list[int]:
    if any(spec.inputs is None for spec in specs):
        return list(range(len(names)))
    lists = (resolve_columns(spec.inputs or (), names) for spec in specs)
    return list(dict.fromkeys(column for columns in lists for column in columns))


def usable_part(table: Table, rows: Indices) -> Table:
    """Refuses rows that nothing can be fitted to."""
    if len(rows) < MIN_ROWS:
        raise InputError(
            f"the table has only {len(rows)} usable rows of {len(table)}; "
            f"at least {MIN_ROWS} are needed."
        )
    table = table.subset(rows)
    if table.weights.sum() ** 2 < 2 * table.weights @ table.weights:
        raise InputError(
            f"row {table.row_label(table.weights.argmax())} has so much of the weight that "
            "the table counts as fewer than 2 rows. Even the weights out."
        )
    _check_outputs(table)
    _check_inputs(table)
    return table


def _check_outputs(table: Table) -> None:
    names = table.outputs.names
    for name, spread, column in zip(names, table.output_scale, table.y.T, strict=True):
        values, rows = measured_only(column, np.arange(len(table)))
        require_enough_values(name, len(values), len(column))
        if spread == 0:
            raise InputError(
                f"output column {name!r} is constant ({values[0]:g} in every row), so there is "
                "nothing to predict. Leave it out."
            )
        if spread < limits.MIN_SPREAD:
            raise InputError(
                f"output column {name!r} varies by only {spread:g}. Use smaller units."
            )
        if (row := dwarfing_row(values)) is not None:
            raise InputError(
                f"output column {name!r} holds {values[row]:g} in row "
                f"{table.row_label(rows[row])}, so far from the other rows that they look alike "
                "beside it. If it stands for a missing value, blank it (--missing); else correct "
                "it, leave the row out, or fit the column's logarithm."
            )
    if len(table) - 1 <= len(table.free_outputs) < len(names):
        raise InputError(
            f"{len(table)} rows cannot tell {len(names)} outputs apart. Use more rows than "
            "outputs, or fit a few outputs at a time."
        )


def _check_inputs(table: Table) -> None:
    spreads = centre_and_scale(table.x)[1]
    if not spreads.any():
        raise InputError("every input is constant, so there is nothing to predict from.")
    if (tiny := (spreads > 0) & (spreads < limits.MIN_SPREAD)).any():
        name = table.inputs.names[table.inputs.owners[tiny.argmax()]]
        raise InputError(
            f"input column {name!r} varies by only {spreads[tiny.argmax()]:g}. Use smaller units."
        )
