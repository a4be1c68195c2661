"""What the table itself, and the way it was read, mean for any result."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import Finding, Notice, listing
from mlpselect._spec.band_process import BandProcess
from mlpselect._spec.candidates import Spec
from mlpselect._spec.regressions import PLS
from mlpselect._table.labels import has_label_header, is_numeric_label
from mlpselect._table.maps import encoded_columns
from mlpselect._table.replicates import find_design
from mlpselect._table.scaling import (
    ROUNDED,
    centre_and_scale,
    dwarfing_row,
    independent_columns,
    standardise,
)
from mlpselect._table.schema import measured_only
from mlpselect._table.spectrum import axis_findings, find_spectrum, spectrum_for
from mlpselect._table.table import Table

if TYPE_CHECKING:
    from mlpselect._table.table import Table


_FEW_VALUES = 10
_COMMON_VALUE = 0.25
# Shares of an output's variance that one input leaves. A coarse grid explains any error.
_EXACT_COPY, _NEARLY_A_COPY = 1e-9, 0.02
# A code such as -999: how many times further out than the other values, and in how many rows.
_CODE_RATIO, _CODE_SHARE = 30, 0.15
_FEWEST_ROWS_TO_JUDGE = 10


class _Worded(Finding):
    """One that was put into words when the table was read."""

    def __init__(self, notice: Notice) -> None:
        super().__init__(notice.code)
        self._notice = notice

    @property
    def message(self) -> str:
        return self._notice.message


def reading_findings(table: Table) -> Iterator[Finding]:
    yield from map(_Worded, table.notices)
    if table.n_gaps:
        rows = int(np.isnan(table.y).any(axis=1).sum())
        yield Finding("missing_outputs", cells=table.n_gaps, of=table.y.size, rows=rows)
    names = table.inputs.names
    if categorical := [n for n, each in zip(names, table.inputs.levels, strict=True) if each]:
        yield Finding("categorical", names=categorical)
    if table.is_filled is not None and table.has_filled_inputs:
        owners, firsts = np.unique(table.inputs.owners, return_index=True)
        counts = table.is_filled[:, firsts].sum(axis=0)
        lacking = [names[j] for j in owners[counts > 0]]
        yield Finding("missing_inputs", count=int(counts.sum()), names=lacking)
    yield from _doubtful_inputs(table)
    yield from _doubtful_outputs(table)


def _doubtful_outputs(table: Table) -> Iterator[Finding]:
    outputs = table.outputs.names
    if dependent := [name for j, name in enumerate(outputs) if j not in table.free_outputs]:
        yield Finding(
            "dependent_outputs", names=dependent, others=[outputs[j] for j in table.free_outputs]
        )
    clear = table.free_outputs if table.n_gaps else independent_columns(table.y, ROUNDED)
    nearly = [outputs[j] for j in table.free_outputs if j not in clear]
    if nearly and len(table) >= len(outputs) + _FEWEST_ROWS_TO_JUDGE:
        yield Finding("nearly_dependent_outputs", names=nearly, share=ROUNDED)
    # One stray value shows in the scores. A repeated one widens the noise, and hides in it.
    for name, column in zip(outputs, table.y.T, strict=True):
        values, rows = measured_only(column, np.arange(len(table)))
        if (row := _extreme_row(values)) is not None and (values == values[row]).sum() > 1:
            yield Finding(
                "extreme_output", name=name, value=values[row], row=table.row_label(rows[row])
            )
            break


def _extreme_row(values: Floats) -> int | None:
    row = dwarfing_row(values)
    if row is None and len(values) >= _FEWEST_ROWS_TO_JUDGE:
        return dwarfing_row(values, _CODE_RATIO, _CODE_SHARE)
    return row


def _doubtful_inputs(table: Table) -> Iterator[Finding]:
    """Inputs that are not in use are all zero, and pass."""
    labels: list[str] = []
    extremes: list[Finding] = []
    for owner, values in zip(table.inputs.owners, table.x.T, strict=True):
        name = table.inputs.names[owner]
        if table.inputs.levels[owner] or not values.any():
            continue
        if is_numeric_label(name, values):
            labels.append(name)
        if not extremes and (row := _extreme_row(values)) is not None:
            extremes.append(
                Finding("extreme_input", name=name, value=values[row], row=table.row_label(row))
            )
    if labels:
        yield Finding("label_as_input", names=labels)
    yield from extremes


def leak_findings(table: Table, columns: list[int]) -> Iterator[Finding]:
    """Inputs that give an output away, but for rounding. `columns` are the inputs in use."""
    encoded = np.flatnonzero(np.isin(table.inputs.owners, columns))
    for name, column in zip(table.outputs.names, table.y.T, strict=True):
        y, x = measured_only(column, table.x[:, encoded])
        centre, scale = centre_and_scale(x)
        z = (x - centre) / np.where(scale > 0, scale, np.inf)
        correlations = np.abs(z.T @ standardise(y[:, None])[:, 0]) / len(y)
        best, left = correlations.argmax(), 1 - correlations.max() ** 2
        # Rounding to a step adds a twelfth of its square to the variance. Twice that is let pass.
        if left < _NEARLY_A_COPY and left <= _EXACT_COPY + _rounding(y) + _rounding(x[:, best]):
            source = table.inputs.names[table.inputs.owners[encoded[best]]]
            yield Finding("output_among_inputs", name=name, source=source)


def untested_findings(table: Table, columns: list[int], are_own_folds: bool) -> Iterator[Finding]:
    """What scores of single rows leave open, where no fresh folds follow them."""
    if table.are_groups_found:
        yield Finding("replicates.warm", rows=len(table), count=table.sample_numbers.max() + 1)
    if are_own_folds and table.by_row.groups is None and (design := find_design(table, columns)):
        yield Finding("designed", names=list(design.columns), cells=design.cells.max() + 1)


def _rounding(values: Floats) -> float:
    """A sixth of the square of the values' last decimal place, as a share of their variance."""
    steps = 10.0 ** (np.floor(np.log10(np.ptp(values))) - np.arange(7))
    units = values[:, None] / steps
    step = steps[(np.abs(units - units.round()) < 1e-4).all(axis=0)].max(initial=0)
    return float((step / values.std()) ** 2 / 6)


def discrete_outputs(table: Table) -> list[str]:
    """The outputs with few distinct values, or with one value in a large share of the rows."""
    names = []
    for j in table.free_outputs:
        counts = np.unique(measured_only(table.y[:, j])[0], return_counts=True)[1]
        few = len(counts) <= min(_FEW_VALUES, counts.sum() / 3)
        if few or counts.max() >= max(_COMMON_VALUE * counts.sum(), _FEW_VALUES):
            names.append(table.outputs.names[j])
    return names


_FEWEST_CHANNELS = 30
_NEIGHBOURS_CORRELATION = 0.95
# A column with a tenth of another's spread has a hundredth of its say in the components.
_MIXED = 10
# So many numbered columns are a second instrument's, or scores, and no lab results.
_FEWEST_IN_A_SERIES = 10


def is_smooth(x: Floats) -> bool:
    """Many columns, most of which are nearly the same as their neighbour."""
    if x.shape[1] < _FEWEST_CHANNELS:
        return False
    centre, scale = centre_and_scale(x)
    z = (x - centre) / np.where(scale > 0, scale, 1)
    return bool(np.median((z[:, 1:] * z[:, :-1]).mean(axis=0)) > _NEIGHBOURS_CORRELATION)


def mixed_units(table: Table, spec: Spec) -> Finding | None:
    """Along a spectrum the spread may rise and fall a long way, so there only a jump counts."""
    owners, spreads = table.inputs.owners, centre_and_scale(table.x)[1]
    is_read = np.isin(owners, table.input_columns(spec))
    if table.spectrum:  # what is beside it stays out of the components
        is_read &= np.isin(np.arange(len(owners)), table.spectrum.columns)
    columns = np.flatnonzero(is_read & table.inputs.is_numeric & (spreads > 0))
    logs = np.log(spreads[columns])
    if len(columns) < 2:
        return None
    names = [table.inputs.names[j] for j in owners[columns]]
    pair = [int(logs.argmin()), int(logs.argmax())]
    if _channels(table, columns):
        jump = int(np.abs(np.diff(logs)).argmax())
        pair = sorted([jump, jump + 1], key=lambda k: logs[k])
    small, large = pair
    if (ratio := float(spreads[columns[large]]) / float(spreads[columns[small]])) <= _MIXED:
        return None
    return Finding("mixed_units", large=names[large], small=names[small], ratio=ratio)


def unscaled_components(table: Table, specs: Iterable[Spec]) -> Iterator[Finding]:
    """For candidates that the caller reduces. Whoever gives any step has thought of the columns."""
    reduced = {spec.inputs: spec for spec in specs if _is_reduced(spec) and spec.preprocess is None}
    found = (mixed_units(table, spec) for spec in reduced.values())
    yield from [finding for finding in found if finding][:1]


def _is_reduced(spec: Spec) -> bool:
    return not spec.scale if isinstance(spec, PLS) else isinstance(spec.components, int)


def beside_spectra(table: Table) -> Iterator[Finding]:
    """Single columns of numbers, in a table that is otherwise a spectrum."""
    schema = table.inputs
    columns = np.flatnonzero(schema.is_numeric & (np.ptp(table.x, axis=0) > 0))
    if not schema.named or not (channels := _channels(table, columns)):
        return
    rest = [schema.names[j] for j in schema.owners[np.setdiff1d(columns, channels)]]
    series = Counter(map(_stem, rest))
    others = [n for n in rest if series[_stem(n)] < _FEWEST_IN_A_SERIES and not has_label_header(n)]
    if 0 < len(others) < len(channels):
        first, last = (schema.names[schema.owners[channels[k]]] for k in (0, -1))
        yield Finding("beside_spectra", names=others, count=len(channels), first=first, last=last)


def _stem(name: str) -> str:
    return re.sub(r"[\d.,]+", "#", name)


def _channels(table: Table, columns: Indices) -> list[int]:
    """Those of a spectrum: they vary together, or their numbers are more than a count."""
    if len(columns) < _FEWEST_CHANNELS:
        return []
    found = find_spectrum(table.x, table.inputs, columns, is_known=True)
    if found is None or len(found.columns) < _FEWEST_CHANNELS:
        return []
    is_an_axis = found.positions.max() > 2 * len(table.inputs.names)
    return list(found.columns) if is_an_axis or is_smooth(table.x[:, found.columns]) else []


def refuse_blank_scans(table: Table, used: list[int], ranges: Sequence[str | int] | None) -> None:
    """A scan whose channels all hold one value is no measurement."""
    columns = np.flatnonzero(np.isin(table.inputs.owners, used) & table.inputs.is_numeric)
    # Most neighbouring columns are equal in such a row, which spares other tables the search.
    may_be = (np.diff(table.x[:, columns]) == 0).sum(axis=1) > len(columns) / 2
    if not 0 < may_be.mean() < 0.5:
        return
    spectrum = spectrum_for(table.x[~may_be], table.inputs, used, ranges)
    if spectrum and len(rows := np.flatnonzero(np.ptp(table.x[:, spectrum.columns], axis=1) == 0)):
        raise InputError(
            f"the scan in row {listing(table.row_labels(rows), 5, str)} is blank: every channel "
            f"holds {table.x[rows[0], spectrum.columns[0]]:g}. Scan it again, or name it in "
            "leave_out= (--leave-out). If the inputs are no spectrum, give ranges='none'."
        )


def spectrum_findings(table: Table, specs: Sequence[Spec]) -> Iterator[Finding]:
    if table.spectrum:
        yield from axis_findings(table.spectrum, table.inputs)
        return
    found: dict[str, Finding] = {}
    filtering = (s for s in specs if _follows_axis(s) or any(":" in w for w in s._spectral_steps))
    for spec in {(each.inputs, _follows_axis(each)): each for each in filtering}.values():
        spectrum = find_spectrum(table.x, table.inputs, encoded_columns(table, spec))
        for each in axis_findings(spectrum, table.inputs) if spectrum else ():
            if not _follows_axis(spec):
                each = _when_ignored(each)
            found.setdefault(each.code, each)
    yield from found.values()


def _follows_axis(spec: Spec) -> bool:
    """The others filter their inputs as they stand, unless the table has a spectrum."""
    return isinstance(spec, BandProcess) or (isinstance(spec, PLS) and spec.tuned)


def _when_ignored(finding: Finding) -> Finding:
    if finding.code == "spectrum_gaps":
        return Finding("axis_ignored", **finding.values)
    if finding.code == "channels_reordered":
        return Finding("axis_ignored.order", **finding.values)
    return finding
