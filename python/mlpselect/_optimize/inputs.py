"""The inputs as things to set. Settings have a column for each, and number the levels."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats
from mlpselect._errors import InputError, SelectionWarning
from mlpselect._findings import Finding, as_notices, only_informs
from mlpselect._fitted.domain import Domain, Extent
from mlpselect._fitted.prediction import unused_name
from mlpselect._table.schema import Levels, Schema

if TYPE_CHECKING:
    from mlpselect._fitted.trained import Trained


MOST_SETTINGS = 1_000


def read_seed(seed: Any) -> np.random.Generator:
    return np.random.default_rng(int(checks.whole_number(0, 2**64 - 1)("seed", seed)))


def side_by_side(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """The left one keeps its index and its names."""
    added: dict[str, Any] = {}
    for name, column in right.items():
        taken = {*map(str, left.columns), *added, *(set(map(str, right.columns)) - {str(name)})}
        added[unused_name(str(name), taken)] = column.to_numpy()
    return pd.concat([left, pd.DataFrame(added, left.index)], axis=1)


def with_findings(frame: pd.DataFrame, findings: Iterable[Finding]) -> pd.DataFrame:
    """From the function behind a public one, so that the warning points at that one's caller."""
    notices = frame.attrs["warnings"] = as_notices(findings)
    if serious := [notice for notice in notices if not only_informs(notice)]:
        warnings.warn("\n".join(serious), SelectionWarning, stacklevel=4)
    return frame


# The scale on which an input is searched and drawn: linear, or logarithmic if it spans decades.
#
# The log scale is asinh(x / bend), which also has a place for a control at 0. 0 is linear.


_LEAST_SPAN = 100  # over fewer decades, even steps miss little and read better
_CLEARLY = 2  # times as even: a merely skewed input, such as a mixture's part, stays linear
_WELL_BELOW = 1e-6  # of the least value, so that without a 0 the scale is a plain logarithm


def bend_of(values: Floats) -> float:
    """That of the scale on which these values lie more evenly."""
    values = np.unique(values[~np.isnan(values)])
    sizes = abs(values[values != 0])
    if len(values) < 3 or values[0] < 0 < values[-1] or sizes.max() < _LEAST_SPAN * sizes.min():
        return 0.0

    def unevenness(places: Floats) -> float:
        shares = (places - places[0]) / np.ptp(places)
        return float(abs(shares - np.linspace(0, 1, len(places))).mean())

    bend = log_bend(values)
    return bend if _CLEARLY * unevenness(np.arcsinh(values / bend)) < unevenness(values) else 0.0


def log_bend(values: Floats) -> float:
    return float(abs(values[values != 0]).min() * (_WELL_BELOW if values.all() else 1))


def to_scale(settings: Floats, bends: Floats) -> Floats:
    places, is_log = settings.astype(float), bends > 0
    places[..., is_log] = np.arcsinh(places[..., is_log] / bends[is_log])
    return places


def from_scale(places: Floats, bends: Floats) -> Floats:
    settings, is_log = places.astype(float), bends > 0
    settings[..., is_log] = np.sinh(settings[..., is_log]) * bends[is_log]
    return settings


# Landmarks come back from their scores with rounding errors, of about this share of a deviation.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Inputs:
    schema: Schema
    used: tuple[int, ...]
    rows: Floats  # settings that were run
    low: Floats  # NaN if there are no rows
    high: Floats

    @classmethod
    def of_model(cls, trained: Trained) -> Inputs:
        schema, used, domain = trained.inputs, trained.used_inputs, trained.domain.get()
        extent = domain.extent or _from_landmarks(domain, len(schema.owners))
        low, high = decode(schema, used, extent.span)
        for place, j in enumerate(used):
            if levels := schema.levels[j]:
                low[place], high[place] = 0, len(levels) - 1
        return cls(schema, used, decode(schema, used, extent.rows), low, high)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.schema.names[j] for j in self.used)

    @cached_property
    def levels(self) -> tuple[Levels, ...]:
        return tuple(self.schema.levels[j] for j in self.used)

    @cached_property
    def is_category(self) -> Bools:
        return np.array([levels is not None for levels in self.levels])

    @cached_property
    def is_whole(self) -> Bools:
        """Counts and switches. Whole numbers of both signs are a design's codes, as in -1, 0, 1."""
        values = np.vstack([self.rows, self.low, self.high])
        return np.asarray((values == values.round()).all(axis=0) & (self.low >= 0))

    @property
    def typical(self) -> Floats:
        """Each amount's mean, which keeps linear relations, and each category's commonest level."""
        centre = self.rows.mean(axis=0).clip(self.low, self.high)
        for j in np.flatnonzero(self.is_category):
            centre[j] = np.bincount(self.rows[:, j].astype(np.intp)).argmax()
        return np.asarray(centre)

    def encode(self, settings: Floats) -> Floats:
        """As the model reads them."""
        owners = self.schema.owners
        by_input = np.zeros((len(settings), len(self.schema.names)))
        by_input[:, self.used] = settings
        x, is_level = by_input[:, owners], np.isin(owners, np.compress(self.is_category, self.used))
        numbers = 1 + np.arange(len(owners)) - np.searchsorted(owners, owners)
        x[:, is_level] = x[:, is_level] == numbers[is_level]
        return x

    def only(self, kept: Bools) -> Inputs:
        used = tuple(np.compress(kept, self.used).tolist())
        return Inputs(self.schema, used, self.rows[:, kept], self.low[kept], self.high[kept])

    def columns(self, settings: Floats, whole: Bools | None = None) -> dict[str, Any]:
        """For a frame. Those marked `whole` become integers."""
        columns: dict[str, Any] = {}
        for j, (name, levels) in enumerate(zip(self.names, self.levels, strict=True)):
            values = settings[:, j]
            if levels is not None:
                columns[name] = [levels[int(code)] for code in values]
            elif whole is not None and whole[j] and abs(values).max(initial=0) < 2**53:
                columns[name] = values.astype(np.int64)
            else:
                columns[name] = values
        return columns


def decode(schema: Schema, used: tuple[int, ...], x: Floats) -> Floats:
    columns = []
    for j in used:
        own = x[:, schema.owners == j]
        is_amount = schema.levels[j] is None
        shares = np.column_stack([1 - own.sum(axis=1), own])
        columns.append(own[:, 0] if is_amount else shares.argmax(axis=1))
    return np.column_stack(columns).astype(float)


def _from_landmarks(domain: Domain, width: int) -> Extent:
    if domain.steps:
        raise InputError(
            "this model was saved by the first release, which kept its training spectra only after "
            "their pretreatment, so the inputs' ranges are unknown. Fit it again."
        )
    values = domain.landmarks * domain.deviations @ domain.basis.T * domain.scale + domain.centre
    is_whole = (abs(values - values.round()) <= _ROUNDING * domain.scale).all(axis=0)
    rows = np.zeros((len(values), width))
    rows[:, domain.columns] = np.where(is_whole, values.round(), values)
    rows[:, domain.constant_columns] = domain.constants
    return Extent.of(rows)
