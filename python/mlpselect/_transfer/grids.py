"""Matches a new instrument's columns and wavelengths to those that a model reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._fitted.trained import Trained
from mlpselect._table.cells import Cells
from mlpselect._table.schema import Schema, find_columns
from mlpselect._table.spectrum import numbered_families

TAPS = 5  # a quartic through so many channels gives a value, a slope and a curvature
FEWEST_CHANNELS = 10
_GAP = 3.0  # times the steps beside it


@dataclass(frozen=True, eq=False)
class Axis:
    columns: Indices  # by rising wavelength
    wavelengths: Floats

    def __str__(self) -> str:
        first, last = self.wavelengths[[0, -1]]
        return f"{len(self.columns):,} channels from {first:g} to {last:g}"


@dataclass(frozen=True, eq=False)
class Grids:
    """Both instruments' columns. The axes hold encoded ones, and are empty without a spectrum."""

    inputs: Schema  # the new instrument's
    used_inputs: tuple[int, ...]
    old: Axis
    new: Axis
    old_others: Indices  # the encoded columns beside the spectrum
    new_others: Indices
    is_resampled: bool

    def stencils(self) -> tuple[Indices, Floats]:
        """For each old channel, the nearest new ones, and 3 x channels x TAPS weights.

        Those give the value, the slope and half the curvature there, per usual step.
        """
        places = self.new.wavelengths
        nearest = _nearest(self.old.wavelengths, places)
        offsets = (places[nearest] - self.old.wavelengths[:, None]) / np.median(np.diff(places))
        weights = np.linalg.inv(offsets[..., None] ** np.arange(TAPS))[:, :3].swapaxes(0, 1)
        is_on_a_channel = offsets[:, 0] == 0
        weights[0, is_on_a_channel] = np.eye(TAPS)[0]  # exactly
        return self.new.columns[nearest], np.asarray(weights, dtype=float)

    def as_new(self, x: Floats) -> Floats:
        """Rows of the old instrument, laid out as the new one's."""
        moved = np.zeros((len(x), len(self.inputs.owners)))
        moved[:, self.new_others] = x[:, self.old_others]
        moved[:, self.new.columns] = [
            np.interp(self.new.wavelengths, self.old.wavelengths, row[self.old.columns])
            for row in x
        ]
        return moved


def _axis_among(names: Sequence[str], columns: Iterable[int]) -> Axis:
    """The largest family of columns whose names differ only in a number, if it is large enough."""
    among = np.fromiter(columns, np.intp)
    families = numbered_families(among, [names[j] for j in among])
    own, numbers = max(families, key=lambda each: len(each[0]), default=(among[:0], np.empty(0)))
    wavelengths, order = np.unique(numbers, return_index=True)
    if len(own) < FEWEST_CHANNELS or len(order) < len(own):
        return Axis(own[:0], wavelengths[:0])
    return Axis(own[order], wavelengths)


def match_grids(trained: Trained, cells: Cells) -> Grids:
    """The new instrument's columns beside the model's. Raises if they do not cover those."""
    schema, used = trained.inputs, trained.used_inputs
    plain = (j for j in used if not (schema.levels[j] or j in schema.flagged))
    old = _axis_among(schema.names, plain)
    others = sorted(set(used) - set(old.columns.tolist()))
    old_others = np.flatnonzero(np.isin(schema.owners, others))
    encoded = replace(old, columns=np.searchsorted(schema.owners, old.columns))
    try:
        schema.match(cells, used)
        return Grids(schema, used, encoded, encoded, old_others, old_others, is_resampled=False)
    except InputError as error:
        new = _axis_among(cells.names, range(len(cells.names)))
        if not (len(old.columns) and schema.named and cells.named and len(new.columns)):
            advice = " To resample, the columns of both must be named by their wavelengths."
            raise InputError(
                f"{cells.what} does not have the model's inputs: {error}"
                + advice * bool(len(old.columns))
            ) from None
    _require_cover(old, new, cells.what)
    found = find_columns([schema.names[j] for j in others], cells.names)
    places = dict(zip(found, others, strict=True))
    kept = sorted({*places, *new.columns.tolist()})
    inputs = Schema(
        tuple(cells.names[j] for j in kept),
        tuple(schema.levels[places[j]] if j in places else None for j in kept),
        named=True,
        flat=False,
        flagged=tuple(k for k, j in enumerate(kept) if places.get(j) in schema.flagged),
    )
    needed = np.unique(_nearest(old.wavelengths, new.wavelengths))
    channels, beside = np.searchsorted(kept, new.columns[needed]), np.searchsorted(kept, [*places])
    return Grids(
        inputs,
        tuple(sorted([*channels.tolist(), *beside.tolist()])),
        encoded,
        Axis(np.searchsorted(inputs.owners, channels), new.wavelengths[needed]),
        old_others,
        np.array([e for j in beside for e in np.flatnonzero(inputs.owners == j)], np.intp),
        is_resampled=True,
    )


def _nearest(wanted: Floats, places: Floats) -> Indices:
    """The TAPS nearest places, the nearest first."""
    width = min(2 * TAPS, len(places))
    first = np.clip(np.searchsorted(places, wanted) - TAPS, 0, len(places) - width)
    around = first[:, None] + np.arange(width)
    order = np.argsort(np.abs(places[around] - wanted[:, None]), axis=1, kind="stable")
    return np.asarray(np.take_along_axis(around, order[:, :TAPS], axis=1))


def _require_cover(old: Axis, new: Axis, what: str) -> None:
    """Raises unless each old wavelength is within half a step of a new one, gaps apart."""
    places, steps = new.wavelengths, np.diff(new.wavelengths)
    beside = np.minimum(np.r_[steps[1], steps[:-1]], np.r_[steps[1:], steps[-2]])
    reach = np.where(steps > _GAP * beside, beside, steps) * (0.5 + 1e-9)
    nearest = _nearest(old.wavelengths, places)[:, 0]
    offsets = old.wavelengths - places[nearest]
    missed = old.wavelengths[np.abs(offsets) > reach.take(nearest - (offsets < 0), mode="clip")]
    if len(missed):
        raise InputError(
            f"{what} does not cover the model's wavelengths. The model reads {old}, and {what} has "
            f"{new}, with nothing at {len(missed):,} of them, from {missed[0]:g} to "
            f"{missed[-1]:g}. Check that both are in the same unit, or train again on the range "
            "that both instruments have."
        )
