"""The spectra behind a calibration, with their distances and whatever the screen listed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._model.trained import Trained
from mlpselect._result.screen import Listed, screen
from mlpselect._table.spectrum import Spectrum
from mlpselect._validation.signal import unpredicted_outputs

if TYPE_CHECKING:
    from mlpselect._result.selection import Selection


class Spectra(NamedTuple):
    x: Floats  # encoded, with no gaps
    y: Floats
    positions: Indices  # in the caller's table
    names: Sequence[str] | None
    distance: Floats


class Calibration(NamedTuple):
    trained: Trained
    spectrum: Spectrum
    own: Spectra
    test: Spectra | None
    listed: Sequence[Listed]


def calibration_of(selection: Selection) -> Calibration | None:
    """None unless the inputs were treated as a spectrum."""
    table, test, trained = selection._table, selection._test, selection.model._trained
    if table.spectrum is None:
        return None
    own = Spectra(
        table.x, table.y, table.source_rows, table.sample_names, trained.distance(table.x)
    )
    tested = (
        None
        if test is None
        else Spectra(
            trained.predictor.filled(test.x),
            test.y,
            np.arange(len(test.y)) if test.source_rows is None else test.source_rows,
            test.sample_names,
            trained.distance(test.x),
        )
    )
    listed = screen(selection._model_scores, table.spectrum)
    return Calibration(trained, table.spectrum, own, tested, listed)


def outputs_without_signal(selection: Selection) -> list[str]:
    return unpredicted_outputs(selection._model_scores)
