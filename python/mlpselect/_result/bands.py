"""Which stretches of a spectrum a model's predictions rest on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect import _limits as limits
from mlpselect._arrays import Floats
from mlpselect._model.trained import Trained
from mlpselect._result.spectra import required_spectrum
from mlpselect._table.spectrum import Spectrum

if TYPE_CHECKING:
    import pandas

    from mlpselect._result.selection import Selection

_MOST_ROWS = 200


def bands_frame(selection: Selection, count: Any) -> pandas.DataFrame:
    spectrum = required_spectrum(selection)
    count = checks.whole_number(1, limits.MAX_BANDS)("count", count)
    return band_effects(selection.model._trained, selection._table.x, spectrum, count)


def band_effects(trained: Trained, x: Floats, spectrum: Spectrum, count: int) -> pandas.DataFrame:
    """A band's effect is the deviation of its channels times the model's slopes, summed."""
    import pandas

    bands, x = spectrum.bands(count), x[:: 1 + (len(x) - 1) // _MOST_ROWS]
    outputs, schema = trained.predictor.outputs, trained.inputs
    names = [schema.names[j] for j in schema.owners[spectrum.columns]]
    slopes = outputs.matrix.T @ trained.predictor.slopes(x)[:, :, spectrum.columns]
    slopes *= np.exp(-outputs.transform.log_slope(trained.predictor.predict(x)))[:, :, None]
    terms = slopes * _without_scatter(x[:, spectrum.columns])[:, None]
    rows = [
        (name, names[a], names[b], *spectrum.positions[[a, b]], own[:, a : b + 1].sum(axis=1).std())
        for name, own in zip(trained.outputs.names, terms.swapaxes(0, 1), strict=True)
        for a, b in (np.flatnonzero(bands == band)[[0, -1]] for band in range(bands.max() + 1))
    ]
    frame = pandas.DataFrame(rows, columns=["output", "first", "last", "start", "end", "effect"])
    totals = frame.groupby("output")["effect"].transform("sum")
    return frame.assign(share=(frame["effect"] / totals).fillna(0))


def _without_scatter(spectra: Floats) -> Floats:
    """Less a curved baseline and a multiple of the mean spectrum, as in extended MSC.

    Those move every channel, and the model takes them out again: left in, they would give each band
    a large effect that another one cancels.
    """
    mean = spectra.mean(axis=0)
    curves = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(mean)), 2)
    basis = np.linalg.qr(np.column_stack([curves, mean]))[0]
    return np.asarray(spectra - spectra @ basis @ basis.T)
