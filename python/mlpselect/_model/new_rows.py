"""What new rows hold that a model cannot take at face value: codes, and levels that it lacks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._findings.finding import Finding
from mlpselect._model.blocks import NewRows, new_rows
from mlpselect._model.trained import NEW_LEVEL, Trained
from mlpselect._table.cells import Cells, read_cells
from mlpselect._table.order import as_days
from mlpselect._table.schema import unseen_findings
from mlpselect._table.stand_ins import coded_cells, declared_codes, holds, without_codes

_LEAST_CODE, _MOST_ROWS_JUDGED = 9, 64


@dataclass(frozen=True, eq=False)
class Reading:
    x: NewRows
    is_blank: Bools | None = None  # rows that hold a code, and so get no answer
    is_new: Bools | None = None  # rows that hold a level which training did not have
    findings: list[Finding] = field(default_factory=list)

    def blanked(self, by_row: Floats) -> Floats:
        if self.is_blank is not None:
            by_row[self.is_blank] = np.nan
        return by_row

    def marked(self, distances: Floats) -> Floats:
        """A category of one level has no column, in which a new level could show."""
        if self.is_new is not None:
            distances[self.is_new] = np.maximum(distances[self.is_new], NEW_LEVEL)
        return distances


def read_new(trained: Trained, X: Any) -> Reading:
    """A declared code is a gap if the model takes gaps. Any other code blanks its row."""
    if type(X) is np.ndarray and not _may_hold_more(trained, X):
        return Reading(new_rows(trained, X))
    cells, schema, used = read_cells(X, "X"), trained.inputs, trained.used_inputs
    codes = declared_codes(trained.options.missing, cells)
    if codes and trained.predictor.input_law:
        X = cells = without_codes(cells, codes)
    findings = [*unseen_findings(schema, cells, used)]
    is_new = np.any([each.values["rows"] for each in findings], axis=0) if findings else None
    coded = _coded(trained, cells, codes)
    is_blank = np.any(list(coded.values()), axis=0) if coded else None
    if is_blank is not None:
        rows = [cells.row_label(row) for row in np.flatnonzero(is_blank).tolist()]
        findings.append(Finding("coded_rows", names=list(coded), rows=rows))
    x = new_rows(trained, X if type(X) is np.ndarray else cells)
    return Reading(x, is_blank, is_new, findings)


def _may_hold_more(trained: Trained, X: Any) -> bool:
    """Whether an array could hold anything but plain numbers."""
    if X.dtype.kind != "f" or any(trained.inputs.levels) or trained.options.missing:
        return True
    if trained.span is None or not X.size or max(X.max(), -X.min()) < _LEAST_CODE:
        return False
    low, high = trained.plausible
    return X.shape[1:] != low.shape or not ((X.min(axis=0) >= low) & (X.max(axis=0) <= high)).all()


def _coded(trained: Trained, cells: Cells, codes: Any) -> dict[str, Bools]:
    """For each input that holds a code, the rows in which it does."""
    schema, used, found = trained.inputs, trained.used_inputs, {}
    if trained.span is None and not codes:
        return {}
    sources, places = schema.match(cells, used), np.searchsorted(schema.owners, used)
    doubtful = list(range(len(used)))
    # A spectrum's many columns are looked at together.
    is_wide = not codes and cells.n_rows < len(used) * _MOST_ROWS_JUDGED and not any(schema.levels)
    if is_wide and (values := cells.plain_numbers(sources)) is not None:
        low, high = trained.plausible[:, places]
        doubtful = np.flatnonzero(((values < low) | (values > high)).any(axis=0)).tolist()
    for k in doubtful:
        column = cells.columns[sources[k]]
        if schema.levels[used[k]] is None and column.dtype.kind in "fiuO":
            own = holds(column, codes or ())
            if trained.span is not None and codes != () and as_days(cells, sources[k]) is None:
                own |= coded_cells(cells.numbers(sources[k]), *trained.span[:, places[k]])
            if own.any():
                found[schema.names[used[k]]] = own
    return found


def mostly_outside(trained: Trained, x: NewRows) -> list[Finding]:
    """Judged on some rows, spread over all."""
    step = 1 + len(x) // _MOST_ROWS_JUDGED
    distances = trained.distance(np.ascontiguousarray(x[::step]))
    return [Finding("mostly_outside")] * bool((distances > 1).mean() > 0.5)
