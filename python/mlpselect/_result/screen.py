"""The samples of a calibration that deserve a second look: odd spectra, and doubtful references."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._findings import Finding, listing
from mlpselect._table.doubts import FEWEST_SAMPLES, oddness_in
from mlpselect._table.spectrum import Spectrum
from mlpselect._validation.scores import Scores

if TYPE_CHECKING:
    import pandas


ODD, DOUBTFUL = "odd_spectrum", "doubtful_reference"
# A reference is doubtful at this many times the error that nine in ten stay below. For Gaussian
# errors that is four deviations; heavy tails, which are the model's own, move it further out.
_USUAL, _TIMES = 0.9, 2.5
_ROUNDING = 1e-6  # of an output's deviation: no error below this is doubted
_MOST_NAMED = 5


class Listed(NamedTuple):
    row: int  # of the table
    finding: str
    distance: float  # over the limit
    channel: str | None = None
    output: str | None = None
    observed: float = np.nan
    predicted: float = np.nan


def screen(scores: Scores, spectrum: Spectrum) -> list[Listed]:
    """The odd spectra and then the doubtful references of the others, each kind the worst first."""
    tally, table = scores.tally, scores.tally.table
    oddness, schema = oddness_in(table, spectrum), table.inputs
    odd = [
        Listed(row, ODD, oddness.ratios[row], schema.names[schema.owners[oddness.channels[row]]])
        for row in np.flatnonzero(oddness.is_odd).tolist()
    ]
    ratios = _doubt(scores, ~oddness.is_odd[tally.rows])
    predicted, doubtful = tally.by_row(scores.predictions), []
    for k in np.flatnonzero(ratios.max(axis=1) > 1):
        row, j = int(tally.rows[k]), int(ratios[k].argmax())
        values = table.outputs.names[j], table.y[row, j], predicted[k, j]
        doubtful.append(Listed(row, DOUBTFUL, ratios[k, j], None, *values))
    return [each for kind in (odd, doubtful) for each in sorted(kind, key=lambda e: -e.distance)]


def _doubt(scores: Scores, is_ordinary: Bools) -> Floats:
    """Each scored row's held-out errors, over each output's limit."""
    tally, errors = scores.tally, np.abs(scores.errors)
    sizes = tally.by_row(np.abs(scores.scaled_errors) if scores.is_fresh else errors)
    is_large = tally.by_row(errors) > _ROUNDING * tally.table.output_scale
    ratios = np.zeros(sizes.shape)
    for j, column in enumerate(sizes.T):
        own = is_ordinary & ~np.isnan(tally.table.y[tally.rows, j])
        if own.sum() >= FEWEST_SAMPLES and (usual := np.quantile(column[own], _USUAL)) > 0:
            ratios[own, j] = column[own] / (_TIMES * usual)
    return np.asarray(ratios * is_large)


def screen_frame(scores: Scores, spectrum: Spectrum) -> pandas.DataFrame:
    import pandas

    table = scores.tally.table
    frame = pandas.DataFrame(screen(scores, spectrum), columns=list(Listed._fields))
    frame = frame.astype({"row": int} | dict.fromkeys(["distance", "observed", "predicted"], float))
    frame["row"] = table.source_rows[frame["row"].to_numpy()]
    if table.sample_names:
        frame.insert(1, "sample", [table.sample_names[row] for row in frame["row"]])
    return frame


def screen_findings(scores: Scores, spectrum: Spectrum) -> Iterator[Finding]:
    def in_words(each: Listed) -> str:
        label = f"row {scores.tally.table.row_label(each.row)}"
        if each.finding == ODD:
            return f"{label}, most at {each.channel!r}"
        return f"{label}, whose {each.output!r} is {each.observed:g} against {each.predicted:.4g}"

    listed = screen(scores, spectrum)
    for finding, code in ((ODD, "odd_spectra"), (DOUBTFUL, "doubtful_references")):
        if own := [each for each in listed if each.finding == finding]:
            yield Finding(code, cases=listing(own, _MOST_NAMED, in_words, "; "))
