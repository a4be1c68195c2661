"""What is doubtful in a table: its columns, the way it was read, and its odd spectra."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices, medians
from mlpselect._errors import InputError
from mlpselect._findings import Finding, listing
from mlpselect._spec import Spec
from mlpselect._table.labels import has_label_header, is_numeric_label
from mlpselect._table.replicates import find_design
from mlpselect._table.scaling import (
    ROUNDED,
    centre_and_scale,
    dwarfing_row,
    independent_columns,
    measured_only,
    number_rows,
)
from mlpselect._table.spectrum import Spectrum, axis_findings
from mlpselect._table.table import Table

_FEW_VALUES = 10
_COMMON_VALUE = 0.25
# Shares of an output's variance that one input leaves. A coarse grid explains any error.
_EXACT_COPY, _NEARLY_A_COPY = 1e-9, 0.02
# A code such as -999: how many times further out than the other values, and in how many rows.
_CODE_RATIO, _CODE_SHARE = 30, 0.15
_FEWEST_ROWS_TO_JUDGE = 10


def reading_findings(table: Table) -> Iterator[Finding]:
    """What the reading noted, and the table's gaps, categories and doubtful columns."""
    yield from (Finding(notice.code, worded=str(notice)) for notice in table.notices)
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
    if labels := [
        names[j]
        for j, values in zip(table.inputs.owners, table.x.T, strict=True)
        # Inputs that are not in use are all zero.
        if not table.inputs.levels[j] and is_numeric_label(names[j], values) and values.any()
    ]:
        yield Finding("label_as_input", names=labels)
    yield from _extreme_values(table)
    if len(table.outputs.names) > 1:
        yield from _dependent_outputs(table)


def _dependent_outputs(table: Table) -> Iterator[Finding]:
    outputs = table.outputs.names
    if constant := np.compress(~table.varies, outputs).tolist():
        yield Finding("constant_outputs", names=constant)
    if table.has_many_outputs:
        return
    if dependent := [
        outputs[j] for j in np.flatnonzero(table.varies) if j not in table.free_outputs
    ]:
        yield Finding(
            "dependent_outputs", names=dependent, others=[outputs[j] for j in table.free_outputs]
        )
    clear = table.free_outputs if table.n_gaps else independent_columns(table.y, ROUNDED)
    nearly = [outputs[j] for j in table.free_outputs if j not in clear]
    if nearly and len(table) >= len(outputs) + _FEWEST_ROWS_TO_JUDGE:
        yield Finding("nearly_dependent_outputs", names=nearly, share=ROUNDED)


def _extreme_values(table: Table) -> Iterator[Finding]:
    """A finding for the first input, and the first output, in which a few values dwarf the rest."""
    # Few columns reach far enough from their median to be worth a closer look.
    distances = np.sort(np.abs(table.x - medians(table.x)), axis=0)
    is_far = distances[-1] > _CODE_RATIO * distances[(len(table) - 1) // 2]
    inputs = zip(table.inputs.owners, table.x.T, table.inputs.is_numeric & is_far, strict=True)
    for which, columns in {
        "Input": ((table.inputs.names[j], column) for j, column, is_one in inputs if is_one),
        "Output": _outputs_to_check(table),
    }.items():
        for name, column in columns:
            values, rows = measured_only(column, np.arange(len(table)))
            row = dwarfing_row(values)
            if row is None and len(values) >= _FEWEST_ROWS_TO_JUDGE:
                row = dwarfing_row(values, _CODE_RATIO, _CODE_SHARE)
            # One stray output shows in the scores. A repeated one hides in the noise.
            if row is not None and (which == "Input" or (values == values[row]).sum() > 1):
                label = table.row_label(rows[row])
                yield Finding("extreme_value", which=which, name=name, value=values[row], row=label)
                break


def _outputs_to_check(table: Table) -> list[tuple[str, Floats]]:
    """Not those of curves, which may well start at an input, and end all but at zero."""
    columns = np.flatnonzero(table.varies & (not table.has_many_outputs))
    return [(table.outputs.names[j], table.y[:, j]) for j in columns]


def leak_findings(table: Table, columns: list[int]) -> Iterator[Finding]:
    """A finding for each output that one of these inputs gives away, but for rounding."""
    encoded = table.inputs.encoded(columns)
    for name, column in _outputs_to_check(table):
        y, x = measured_only(column, table.x[:, encoded])
        centre, scale = centre_and_scale(both := np.column_stack([x, y]))
        z = (both - centre) / np.where(scale > 0, scale, np.inf)
        correlations = np.abs(z[:, -1] @ z[:, :-1]) / len(y)
        best, left = correlations.argmax(), 1 - correlations.max() ** 2
        # Rounding to a step adds a twelfth of its square to the variance. Twice that is let pass.
        if left < _NEARLY_A_COPY and left <= _EXACT_COPY + _rounding(y) + _rounding(x[:, best]):
            source = table.inputs.names[table.inputs.owners[encoded[best]]]
            yield Finding("output_among_inputs", name=name, source=source)


def untested_findings(table: Table, columns: list[int], are_own_folds: bool) -> Iterator[Finding]:
    """The replicates and designs that scores of single rows do not test."""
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


# A column with a tenth of another's spread has a hundredth of its say in the components.
_MIXED = 10
# So many numbered columns are a second instrument's, or scores, and no lab results.
_FEWEST_IN_A_SERIES = 10


def mixed_units(table: Table, spec: Spec) -> Finding | None:
    """A finding if the spreads of the candidate's inputs differ too much for components.

    Along a spectrum the spread may rise and fall a long way, so there only a jump counts.
    """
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
    if table.found_spectrum and table.found_spectrum.within(columns):
        jump = int(np.abs(np.diff(logs)).argmax())
        pair = sorted([jump, jump + 1], key=lambda k: logs[k])
    small, large = pair
    if (ratio := float(spreads[columns[large]]) / float(spreads[columns[small]])) <= _MIXED:
        return None
    return Finding("mixed_units", large=names[large], small=names[small], ratio=ratio)


def unscaled_components(table: Table, specs: Iterable[Spec]) -> Iterator[Finding]:
    """The first `mixed_units` of the candidates that reduce their inputs, and have no steps."""
    reduced = {
        spec.inputs: spec
        for spec in specs
        if spec.preprocess is None
        and (isinstance(spec.components, int) or not getattr(spec, "scale", True))
    }
    return islice(filter(None, (mixed_units(table, spec) for spec in reduced.values())), 1)


def beside_spectra(table: Table) -> Iterator[Finding]:
    """A finding if single columns of numbers, perhaps other lab results, stand by a spectrum."""
    schema, spectrum = table.inputs, table.found_spectrum
    if not (schema.named and spectrum):
        return
    columns = np.flatnonzero(schema.is_numeric & (np.ptp(table.x, axis=0) > 0))
    rest = [schema.names[j] for j in schema.owners[np.setdiff1d(columns, spectrum.columns)]]
    series = Counter(map(_stem, rest))
    others = [n for n in rest if series[_stem(n)] < _FEWEST_IN_A_SERIES and not has_label_header(n)]
    if 0 < len(others) < len(spectrum):
        first, last = (schema.names[j] for j in schema.owners[spectrum.columns[[0, -1]]])
        yield Finding("beside_spectra", names=others, count=len(spectrum), first=first, last=last)


def _stem(name: str) -> str:
    return re.sub(r"[\d.,]+", "#", name)


def refuse_blank_scans(table: Table) -> None:
    """Refuses a few scans whose channels all hold one value, since they are no measurements."""
    if not (spectrum := table.found_spectrum):
        return
    rows = np.flatnonzero(np.ptp(table.x[:, spectrum.columns], axis=1) == 0)
    if 0 < len(rows) < len(table) / 2:
        raise InputError(
            f"the scan in row {listing(table.row_labels(rows), 5, str)} is blank: every channel "
            f"holds {table.x[rows[0], spectrum.columns[0]]:g}. Scan it again, or name it in "
            "leave_out= (--leave-out). If the inputs are no spectrum, give ranges='none'."
        )


def spectrum_findings(table: Table, specs: Sequence[Spec]) -> Iterator[Finding]:
    """The gaps, disorder and uneven spacing of the spectrum, if anything works along its axis."""
    is_followed = table.spectrum or any(
        has_filter(spec) or getattr(spec, "tuned", False) or hasattr(spec, "bands")
        for spec in specs
    )
    if is_followed and table.found_spectrum:
        yield from axis_findings(table.found_spectrum, table.inputs)


def has_filter(spec: Spec) -> bool:
    """Whether a step of the candidate, such as a derivative, depends on the channels' order."""
    return any(":" in step for step in spec.preprocess or ())


# Odd spectra are found in a way that a few alike cannot hide.
FEWEST_SAMPLES = 15
_FOLDS = 10
_SAMPLES_PER_COMPONENT, _MOST_COMPONENTS = 5, 20
_DIRECTIONS = 60  # that the folds are worked in: the components, and room for odd shapes
_CORE, _ROUNDS = 0.75, 3  # so up to a quarter of the spectra may be odd
# Faults are rare. More spectra than this share, if they are like each other, are another kind of
# sample that the calibration is meant for.
_RARE = 0.1
# Odd is this many times the usual distance, and this many robust deviations out in its logarithm.
# The second is the larger in a collection as mixed as soils.
_LEAST_RATIO, _DEVIATIONS = 3.5, 3.0
_MAD_TO_DEVIATION = 1.4826
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class Oddness:
    ratios: Floats  # each row's distance from the others, over the limit
    channels: Indices  # where each row strays most

    @property
    def is_odd(self) -> Bools:
        return self.ratios > 1


def find_oddness(spectra: Floats, samples: Indices) -> Oddness:
    """How odd each spectrum is, by its held-out distance (T² and Q in one) from a trimmed core.

    Rows with one number in `samples`, and equal rows, are held out together.
    """
    copies = number_rows(spectra)
    units = number_rows(samples[np.unique(copies, return_index=True)[1]][copies, None])
    if units.max() + 1 < FEWEST_SAMPLES:  # a few batches are no samples, and each has many spectra
        units = copies
    centred = spectra - np.median(spectra, axis=0)
    if units.max() + 1 < FEWEST_SAMPLES or spectra.shape[1] < 2:
        return Oddness(np.zeros(len(spectra)), np.zeros(len(spectra), np.intp))
    count = min((units.max() + 1) // _SAMPLES_PER_COMPONENT, _MOST_COMPONENTS, len(centred.T) // 2)
    u = _in_units_of_noise(centred / np.abs(centred).max(), count)
    axes = _directions(u, _DIRECTIONS)
    scores = u @ axes
    beyond = ((u - scores @ axes.T) ** 2).sum(axis=1)

    def judged(core: Bools) -> Floats:
        distances = _held_out_distances(scores, beyond, core, units % _FOLDS, count)
        return np.asarray(distances / max(np.median(distances), _NEGLIGIBLE))

    ratios = among_all = judged(np.ones(len(u), bool))
    for round_ in range(2 * _ROUNDS - 1):
        # The core is first narrowed, and then takes back all that is ordinary.
        ratios = judged(
            ratios <= max(np.quantile(ratios, _CORE), _LEAST_RATIO * (round_ >= _ROUNDS))
        )
    if np.mean(ratios > _limit(ratios)) > _RARE:
        ratios = judged(among_all <= _limit(among_all))
    ratios = ratios / _limit(ratios)
    u = u - u[ratios <= 1].mean(axis=0)
    basis = axes @ _directions(u[ratios <= 1] @ axes, count)
    return Oddness(ratios, np.abs(u - u @ basis @ basis.T).argmax(axis=1))


def oddness_in(table: Table, spectrum: Spectrum) -> Oddness:
    """How odd each row's spectrum is, judged on the channels that the models keep."""
    columns = spectrum.columns[spectrum.kept]
    found = find_oddness(table.x[:, columns], table.sample_numbers)
    return Oddness(found.ratios, columns[found.channels])


def without_odd_spectra(table: Table, columns: Indices) -> Table:
    """The table without the rows whose spectra, among these encoded columns, are odd."""
    spectrum = table.found_spectrum and table.found_spectrum.within(columns)
    if not spectrum or not (is_odd := oddness_in(table, spectrum).is_odd).any():
        return table
    return table.subset(np.flatnonzero(~is_odd))


def _limit(ratios: Floats) -> float:
    """The ratio above which a spectrum is odd."""
    spread = _MAD_TO_DEVIATION * np.median(np.abs(np.log(np.maximum(ratios, _NEGLIGIBLE))))
    return max(_LEAST_RATIO, math.exp(_DEVIATIONS * spread))


def _directions(u: Floats, count: int) -> Floats:
    """The leading principal directions, columns x count, from the smaller Gram matrix."""
    if len(u) >= u.shape[1]:
        return np.asarray(np.linalg.eigh(u.T @ u)[1][:, ::-1][:, :count])
    return np.asarray(np.linalg.qr(u.T @ np.linalg.eigh(u @ u.T)[1][:, ::-1][:, :count])[0])


def _in_units_of_noise(centred: Floats, count: int) -> Floats:
    """Each channel over its noise, so that a noisy end cannot drown a fault elsewhere."""
    basis = _directions(centred, count)
    noise = np.median(np.abs(centred - centred @ basis @ basis.T), axis=0)
    return np.asarray(centred / np.maximum(noise, max(np.median(noise), _NEGLIGIBLE)))


def _held_out_distances(
    scores: Floats, beyond: Floats, core: Bools, folds: Indices, count: int
) -> Floats:
    """Each row's Mahalanobis distance from the `core` rows of the other folds."""
    squares = np.empty(len(scores))
    for fold in np.unique(folds):
        own, others = folds == fold, core & (folds != fold)
        offsets = scores - scores[others].mean(axis=0)
        variances, axes = np.linalg.eigh(offsets[others].T @ offsets[others] / others.sum())
        variances = np.maximum(variances, 0)
        # All that lies past the components counts as much as one of them.
        rest = variances[:-count].sum() + beyond[others].mean() + _NEGLIGIBLE * variances[-1]
        rest = max(rest, _NEGLIGIBLE)
        squares[own] = ((offsets[own] @ axes) ** 2 / (variances + rest)).sum(axis=1)
        squares[own] += beyond[own] / rest
    return np.sqrt(squares)
