"""The training table, and the limits that its outputs keep to."""

from __future__ import annotations

import hashlib
import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._core import native
from mlpselect._errors import InputError
from mlpselect._findings import Finding, Notice, as_notices
from mlpselect._pickles import recorded
from mlpselect._spec import Spec
from mlpselect._table.cells import row_label
from mlpselect._table.scaling import (
    centre_and_scale,
    constant_sums,
    dwarfing_row,
    independent_columns,
    measured_only,
    number_rows,
    span_of,
)
from mlpselect._table.schema import Schema, resolve_columns
from mlpselect._table.spectrum import Spectrum

if TYPE_CHECKING:
    from mlpselect._table.missing import InputLaw

MIN_ROWS = 3
# With fewer, a fold's training rows may hold too few of an output to give a mean and a spread.
_FEWEST_VALUES = 5
# Up to so many outputs, `train` can afford a process for each, and tries no components.
FEW_OUTPUTS = 12
# Up to so many, it also fits them as they are. At 100 that took 20 times as long as components.
_MOST_DISTINCT_OUTPUTS = 32
MOST_PLAIN_INPUTS = 150  # beside many outputs: more are read as components
_MOST_RARE_COLUMNS = 10  # of a category: the models' own priors shrink so few just as well


@recorded
@dataclass(frozen=True, eq=False)
class Table:
    """Everything that is known of the training data, as `read_training_table` settles it."""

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
    detected: Spectrum | None = None  # among the inputs in use, on reading, unless it was denied
    has_many_outputs: bool = False  # so that `train` fits their components
    pools_levels: bool = False  # which makes the inputs depend on the outputs, so no refit is warm
    blocks: Indices | None = None  # each row's, if `y` has been moved to the average block
    measured: Floats | None = None  # `y` before that

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def found_spectrum(self) -> Spectrum | None:
        """The spectrum that the inputs hold, whether or not pretreatments follow its axis."""
        return self.spectrum or self.detected

    @cached_property
    def is_pooled(self) -> Bools:
        """For each encoded column, whether a model sees its level only through a shrunk effect.

        A level of sqrt(rows) or more keeps its own column, and so can have a shape of its own.
        """
        if not self.pools_levels or not any(self.inputs.levels):
            return np.zeros(self.x.shape[1], bool)
        owners, is_level = self.inputs.owners, ~(self.inputs.is_numeric | self.inputs.is_flag)
        is_rare = is_level & ((self.x == 1).sum(axis=0) < math.sqrt(len(self)))
        most = max(_MOST_RARE_COLUMNS, self.y.shape[1])  # a pool takes a column for each output
        return np.asarray(is_rare & (np.bincount(owners, is_rare)[owners] > most))

    def flagging(self, columns: Iterable[int]) -> Table:
        """The table, which had no flags, with one for each of these inputs."""
        inputs = replace(self.inputs, flagged=tuple(sorted(columns)))
        x, failed = inputs.with_flags(self.given_x), self.failed
        failed = None if failed is None else inputs.with_flags(failed)
        table = replace(
            self, x=x, inputs=inputs, is_filled=np.isnan(x), failed=failed, detected=None
        )
        return table.filled_by(table.input_law)

    @cached_property
    def n_gaps(self) -> int:
        """The number of output cells that were not measured."""
        return int(np.isnan(self.y).sum())

    @cached_property
    def has_filled_inputs(self) -> bool:
        return self.is_filled is not None and bool(self.is_filled.any())

    @property
    def given_x(self) -> Floats:
        """`x` as it was given, with NaN for a missing input."""
        if self.is_filled is None or not self.has_filled_inputs:
            return self.x
        return np.where(self.is_filled, np.nan, self.x)

    @cached_property
    def input_law(self) -> InputLaw:
        from mlpselect._table.missing import fit_input_law

        return fit_input_law(self.given_x, self.inputs)

    def filled_by(self, law: InputLaw) -> Table:
        return replace(self, x=law.filled(self.given_x))

    @cached_property
    def free_outputs(self) -> Indices:
        """The outputs to fit. Each of the others is a linear function of these.

        With gaps that is all of them, since any one may be all that a row has. Of many outputs
        it is a few, evenly spread, which stand for all in checks and pictures.
        """
        if self.has_many_outputs:
            varying = np.flatnonzero(self.varies)
            return np.unique(varying[np.linspace(0, len(varying) - 1, FEW_OUTPUTS).astype(int)])
        return np.arange(self.y.shape[1]) if self.n_gaps else independent_columns(self.y)

    @cached_property
    def has_distinct_outputs(self) -> bool:
        """Whether all that vary can be fitted as they are: they are few, and independent."""
        if self.y.shape[1] > min(_MOST_DISTINCT_OUTPUTS, len(self) - 2):
            return False
        return bool(len(independent_columns(self.y)) == self.varies.sum())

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
        return None if self.limits is None or self.has_many_outputs else constant_sums(self.y)

    @cached_property
    def span(self) -> Floats:
        return span_of(self.x, self.inputs.categories)

    @cached_property
    def output_covariance(self) -> Floats:
        """Of the free outputs, each in units of its `output_scale`."""
        y, scale = self.y[:, self.free_outputs], self.output_scale[self.free_outputs]
        if self.n_gaps:
            return native().scatter_across_gaps((y - centre_and_scale(y)[0]) / scale)
        return np.atleast_2d(np.cov((y / scale).T, aweights=self.weights))

    @cached_property
    def output_scale(self) -> Floats:
        """Each output's deviation, or 1 if it is constant."""
        return np.where(self.varies, centre_and_scale(self.y)[1], 1.0)

    @cached_property
    def varies(self) -> Bools:
        """For each output."""
        return np.asarray(centre_and_scale(self.y)[1] > 0)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.x.shape, self.y.shape)).encode())
        for values in (self.x, self.y, self.weights):
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()

    @property
    def sample_numbers(self) -> Indices:
        """For each row, the unit that it is held out with: its group, or else itself."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @cached_property
    def n_samples(self) -> int:
        return int(self.sample_numbers.max()) + 1

    @cached_property
    def by_row(self) -> Table:
        """The table without the groups that were found, and not given."""
        return replace(self, groups=None, are_groups_found=False) if self.are_groups_found else self

    def noting(self, *findings: Finding) -> Table:
        return replace(self, notices=(*self.notices, *as_notices(findings)))

    def row_labels(self, rows: Iterable[int]) -> list[str]:
        """How messages name the rows: by their numbers in the caller's data, and any names."""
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
        """The table of these rows, with its weights, groups and filled inputs made anew."""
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
            blocks=None if self.blocks is None else self.blocks[rows],
            measured=None if self.measured is None else self.measured[rows],
        )
        return part.filled_by(part.input_law) if part.has_filled_inputs else part


def input_columns_of(specs: Sequence[Spec], names: Sequence[str]) -> list[int]:
    if any(spec.inputs is None for spec in specs):
        return list(range(len(names)))
    lists = (resolve_columns(spec.inputs or (), names) for spec in specs)
    return list(dict.fromkeys(column for columns in lists for column in columns))


def usable_part(table: Table, rows: Indices) -> Table:
    """The table of these rows. Refuses one that nothing can be fitted to."""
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


def require_enough_values(name: str, count: int, n_rows: int) -> None:
    if count < min(_FEWEST_VALUES, n_rows):
        raise InputError(
            f"output column {name!r} has a value in only {count} of {n_rows} rows; at least "
            f"{_FEWEST_VALUES} are needed. Leave it out."
        )


def _check_outputs(table: Table) -> None:
    names, spreads = table.outputs.names, table.output_scale * table.varies
    # Only `train` allows gaps, and only it takes constants.
    takes_constants = table.is_filled is not None and not table.n_gaps and table.varies.any()
    is_checked = table.varies if takes_constants else np.ones(len(names), bool)
    if table.has_many_outputs and takes_constants and not table.has_distinct_outputs:
        # A curve's tail may be all but zero in most rows. A wild value makes its column the widest.
        is_checked = np.arange(len(names)) == spreads.argmax()
    for j in np.flatnonzero(is_checked):
        name, spread, column = names[j], spreads[j], table.y[:, j]
        values, rows = measured_only(column, np.arange(len(table)))
        require_enough_values(name, len(values), len(column))
        if spread == 0:
            raise InputError(
                f"output column {name!r} is constant ({values[0]:g} in every row), so there is "
                "nothing to predict. Leave it out."
            )
        if spread < checks.MIN_SPREAD:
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
    if not table.has_many_outputs and len(table) - 1 <= len(table.free_outputs) < sum(spreads > 0):
        raise InputError(
            f"{len(table)} rows cannot tell {len(names)} outputs apart. Use more rows than "
            "outputs, or fit a few outputs at a time."
        )


def _check_inputs(table: Table) -> None:
    spreads = centre_and_scale(table.x)[1]
    if not spreads.any():
        raise InputError("every input is constant, so there is nothing to predict from.")
    if (tiny := (spreads > 0) & (spreads < checks.MIN_SPREAD)).any():
        name = table.inputs.names[table.inputs.owners[tiny.argmax()]]
        raise InputError(
            f"input column {name!r} varies by only {spreads[tiny.argmax()]:g}. Use smaller units."
        )


_PER_CENT = re.compile(r"%|per.?cent|(?<![a-z])pct(?![a-z])", re.IGNORECASE)
# Two equal values at an end are chance in rounded data. A pile also towers over the next values,
# which the end of a tail never does.
_LEAST_PILE, _TOWERING, _NEXT_VALUES = 3, 2, 3


def settle_limits(
    given: Any, names: Sequence[str], y: Floats, per_cent: Collection[str] = ()
) -> tuple[Floats | None, list[Finding]]:
    """A row of lows and one of highs, or None if all are infinite; and a note of those inferred.

    Outputs that `given` does not name get the limits that they plainly keep to, unless it is empty.
    `per_cent` names those whose cells were written so.
    """
    if not isinstance(given, Mapping | None):
        raise InputError(f"limits must map outputs to (low, high), not {checks.shown(given)}.")
    pairs: dict[int, tuple[float, float]] = {}
    for key, pair in (given or {}).items():
        try:
            columns = resolve_columns(checks.column_list("limits", key), names)
        except InputError as error:
            raise InputError(f"limits names an unknown output: {error}") from None
        pairs |= dict.fromkeys(columns, _read_pair(key, pair))
    limits, inferred = np.array([[-math.inf], [math.inf]]).repeat(len(names), 1), []
    for j, name in enumerate(names) if given is None or given else ():
        limits[:, j] = pairs.get(j) or _plain_range(
            y[:, j], name in per_cent or bool(_PER_CENT.search(name))
        )
        if j not in pairs and np.isfinite(limits[:, j]).any():
            inferred.append(f"{name!r} {_in_words(*limits[:, j])}")
    findings = [Finding("limits_inferred", ranges=inferred)] if inferred else []
    return limits if np.isfinite(limits).any() else None, findings


def _plain_range(column: Floats, is_per_cent: bool) -> tuple[float, float]:
    """(low, high), infinite where the values show no limit."""
    column = column[~np.isnan(column)]
    values, counts = np.unique(column, return_counts=True)
    if len(values) < 2:
        return -math.inf, math.inf
    if values.tolist() == [0, 1] or (len(values) == 2 and counts.min() >= _LEAST_PILE):
        return values[0], values[1]
    low, high = -math.inf, math.inf
    is_share = is_per_cent and values[0] >= 0 and values[-1] <= 100
    are_counts = values[0] >= 0 and (values == values.round()).all()
    # A quantity that could be negative would seldom stop within a deviation of zero.
    if is_share or 0 <= values[0] <= column.std() or are_counts:
        low = 0
    if is_share:
        high = 100
    if _is_pile(counts) and values[0] < 0:
        low = values[0]
    return low, values[-1] if _is_pile(counts[::-1]) and not is_share else high


def _is_pile(counts: Any) -> bool:
    """Whether the first of these counts of distinct values is a pile-up."""
    return bool(counts[0] >= max(_LEAST_PILE, _TOWERING * counts[1 : 1 + _NEXT_VALUES].max()))


def _in_words(low: float, high: float) -> str:
    if math.isinf(low) or math.isinf(high):
        return f"at {low:g} or above" if math.isinf(high) else f"at {high:g} or below"
    return f"from {low:g} to {high:g}"


def _read_pair(key: object, pair: Any) -> tuple[float, float]:
    ends = checks.at_most(3, "limits", pair) if checks.is_list(pair) else ()
    if len(ends) == 2 and all(end is None or isinstance(end, numbers.Real) for end in ends):
        low, high = (
            open if end is None else float(end)
            for end, open in zip(ends, (-math.inf, math.inf), strict=True)
        )
        if low < high:
            return low, high
    raise InputError(
        f"the limits of {key!r} must be (low, high), with low below high and None for an open "
        f"end, not {checks.shown(pair)}."
    )


def refuse_beyond(
    limits: Floats,
    y: Floats,
    names: tuple[str, ...],
    rows: Any,
    samples: tuple[str, ...] | None,
    what: str,
) -> None:
    if (beyond := (y < limits[0]) | (y > limits[1])).any():
        row, j = np.argwhere(beyond)[0]
        raise InputError(
            f"column {names[j]!r} of {what} holds {y[row, j]:g} in row "
            f"{row_label(rows[row], samples)}, beyond its "
            f"limits of {limits[0, j]:g} to {limits[1, j]:g}. Correct the value or the limits."
        )
