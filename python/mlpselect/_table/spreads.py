"""What the inputs' spreads and order say of them: a spectrum, or columns in mixed units."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._findings.finding import Finding
from mlpselect._spec.candidates import Spec
from mlpselect._spec.regressions import PLS
from mlpselect._table.labels import has_label_header
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.spectrum_search import find_spectrum

if TYPE_CHECKING:
    from mlpselect._table.table import Table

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
