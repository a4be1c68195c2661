"""A fit's training spectra under each pretreatment that its candidate leaves open."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._predictors.blend import Blend, Recipe
from mlpselect._predictors.mixture import Mixture
from mlpselect._spec.candidates import UNSKEW, Spec
from mlpselect._table.maps import InputMap, encoded_columns, preprocessed, reference_for
from mlpselect._table.spectrum import Layout, Spectrum, find_spectrum
from mlpselect._table.table import Table


@dataclass(frozen=True, eq=False)
class Pretreated:
    steps: tuple[str, ...]  # as `preprocess` takes them
    inputs: InputMap  # of all columns, with no directions
    z: Floats  # zero in the columns that are not seen
    is_seen: Bools  # kept, and not constant
    is_beside: Bools


def spectrum_read_by(table: Table, spec: Spec, *, is_known: bool = False) -> Spectrum | None:
    columns = encoded_columns(table, spec)
    if table.spectrum:
        return table.spectrum.within(columns)
    found = find_spectrum(table.x, table.inputs, columns)
    return found or find_spectrum(table.x, table.inputs, columns, is_known=is_known)


def pretreated(
    table: Table, spec: Spec, rows: Indices, spectrum: Spectrum | None, *, is_open: bool = True
) -> Iterator[Pretreated]:
    """Everything is learnt from these rows. Several are tried only if the choice `is_open`."""
    if UNSKEW in (spec.preprocess or ()):
        raise InputError(f"{spec._in_a_sentence} takes no 'unskew', which would bend a spectrum.")
    columns = encoded_columns(table, spec)
    everything = np.ones(len(columns), bool)
    is_open = is_open and spec.preprocess is None
    for steps in spectrum.pretreatments if spectrum and is_open else [spec._spectral_steps]:
        own, placed, is_kept, is_beside = (
            spectrum.layout(columns, steps)
            if spectrum
            else Layout(columns, steps, everything, ~everything)
        )
        x = table.x[np.ix_(rows, own)]
        reference = reference_for(x, placed)
        x, centre, scale = preprocessed(x, placed, reference)
        is_seen = is_kept & (scale > 0)
        inputs = InputMap(own, placed, centre, None, np.where(is_seen, scale, 1), None, reference)
        yield Pretreated(steps, inputs, (x - centre) / inputs.scale * is_seen, is_seen, is_beside)


def by_output(parts: Sequence[Mixture], shares: Floats) -> Mixture:
    """`shares` are parts x outputs. The parts have one law."""
    if len(parts) == 1:
        return parts[0]
    freedom = max(parts[0].law.freedom, 3.0)  # a blend's noise has a variance
    return Blend.by(Recipe(shares, shares, np.ones(shares.shape[1]), freedom), parts)
