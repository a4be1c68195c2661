"""The inputs as things to set. Settings have a column for each, and number the levels."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError, SelectionWarning
from mlpselect._findings import Finding, as_notices, only_informs
from mlpselect._fitted.prediction import unused_name
from mlpselect._fitted.rebuilt import extent_of
from mlpselect._fitted.trained import Trained
from mlpselect._table.schema import Levels, Schema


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
        if not (extent := extent_of(domain, len(schema.owners))):
            raise InputError(
                "this model was saved by the first release, which kept its training spectra only "
                "after their pretreatment, so the inputs' ranges are unknown. Fit it again."
            )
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
        """The settings as the model's encoded rows."""
        places, codes = self._encoding
        x = np.column_stack([settings, np.zeros(len(settings))]).take(places, axis=1)
        x[:, codes > 0] = x[:, codes > 0] == codes[codes > 0]
        return x

    @cached_property
    def _encoding(self) -> tuple[Indices, Indices]:
        """For each encoded column: its input, or -1 for none, and the level it marks, or 0."""
        owners, places = self.schema.owners, np.full(len(self.schema.names), -1)
        places[list(self.used)] = range(len(self.used))
        codes = 1 + np.arange(len(owners)) - np.searchsorted(owners, owners)
        return np.where(self.schema.is_flag, -1, places[owners]), codes * ~self.schema.is_numeric

    def only(self, kept: Bools) -> Inputs:
        used = tuple(np.compress(kept, self.used).tolist())
        return Inputs(self.schema, used, self.rows[:, kept], self.low[kept], self.high[kept])

    def columns(self, settings: Floats, whole: Bools | None = None) -> dict[str, Any]:
        """A frame's columns, with levels by name. Inputs marked `whole` become integers."""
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
    """Encoded rows as settings."""
    columns = []
    for j in used:
        own = x[:, (schema.owners == j) & ~schema.is_flag]
        is_amount = schema.levels[j] is None
        shares = np.column_stack([1 - own.sum(axis=1), own])
        columns.append(own[:, 0] if is_amount else shares.argmax(axis=1))
    return np.column_stack(columns).astype(float)


def read_seed(seed: Any) -> np.random.Generator:
    return np.random.default_rng(int(checks.whole_number(0, 2**64 - 1)("seed", seed)))


def side_by_side(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """The columns of both. The left one keeps its index and its names."""
    added: dict[str, Any] = {}
    for name, column in right.items():
        taken = {*map(str, left.columns), *added, *(set(map(str, right.columns)) - {str(name)})}
        added[unused_name(str(name), taken)] = column.to_numpy()
    return pd.concat([left, pd.DataFrame(added, left.index)], axis=1)


def with_findings(frame: pd.DataFrame, findings: Iterable[Finding], depth: int = 1) -> pd.DataFrame:
    """The frame, with its notices. Serious ones warn; `depth` calls lead to the public one."""
    notices = frame.attrs["warnings"] = as_notices(findings)
    if serious := [notice for notice in notices if not only_informs(notice)]:
        warnings.warn("\n".join(serious), SelectionWarning, stacklevel=3 + depth)
    return frame
