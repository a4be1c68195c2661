"""What a spectrum's axis means for the filters that run along it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from mlpselect._errors import InputError
from mlpselect._findings.finding import Finding
from mlpselect._findings.wording import listing
from mlpselect._spec.band_process import BandProcess
from mlpselect._spec.candidates import Spec
from mlpselect._spec.regressions import PLS
from mlpselect._table.inputs import encoded_columns
from mlpselect._table.spectrum_search import axis_findings, find_spectrum, spectrum_for
from mlpselect._table.table import Table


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
