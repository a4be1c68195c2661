"""Where a spectrum lies among a table's columns, and how pretreatments are laid along it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices

FEWEST_CHANNELS = 3
# The usual window for near-infrared derivatives. A short spectrum is at least six windows long.
_WINDOW, _LEAST_WINDOW, _LEAST_WINDOWS = 15, 5, 6


class Layout(NamedTuple):
    columns: Indices  # the channels, and then the inputs beside them
    steps: tuple[str, ...]  # each with the part of those that it acts on
    is_kept: Bools
    is_beside: Bools


@dataclass(frozen=True, eq=False)
class Spectrum:
    columns: Indices  # encoded, in the order of the axis
    positions: Floats  # on the axis, or else the channels' numbers
    starts: Indices  # of the pieces between gaps
    kept: Bools  # which channels a model sees once the pretreatment is done

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def pieces(self) -> list[tuple[int, int]]:
        return list(pairwise([*self.starts.tolist(), len(self)]))

    @property
    def pretreatments(self) -> list[tuple[str, ...]]:
        """Those worth trying: with and without SNV, no derivative, the first and the second."""
        window = min(_WINDOW, max(len(self) // _LEAST_WINDOWS, _LEAST_WINDOW) | 1)
        filters = [(), (f"savgol:{window}:2:1",), (f"savgol:{window}:2:2",)]
        return [(*scatter, *each) for scatter in [(), ("snv",)] for each in filters]

    def within(self, columns: Indices) -> Spectrum | None:
        """The part of it that is among some columns. What is left out leaves a gap."""
        own = np.flatnonzero(np.isin(self.columns, columns))
        if len(own) < FEWEST_CHANNELS or not self.kept[own].any():
            return None
        is_start = np.isin(own, self.starts) | (np.diff(own, prepend=-2) > 1)
        return Spectrum(
            self.columns[own], self.positions[own], np.flatnonzero(is_start), self.kept[own]
        )

    def layout(self, columns: Indices, steps: Sequence[str]) -> Layout:
        """For a model that reads these columns. If none are channels, it has no steps."""
        own = self.within(columns)
        if own is None:
            is_kept = ~np.isin(columns, self.columns[~self.kept])
            return Layout(columns, (), is_kept, np.zeros(len(columns), bool))
        columns = np.concatenate([own.columns, columns[~np.isin(columns, own.columns)]])
        is_beside = np.arange(len(columns)) >= len(own)
        is_kept = np.append(own.kept, is_beside[len(own) :])
        return Layout(columns, own.placed(steps), is_kept, is_beside)

    def placed(self, steps: Sequence[str]) -> tuple[str, ...]:
        """Scatter is corrected over all channels. Filters and trends stop at a gap."""
        placed = []
        for step in steps:
            for first, end in self.pieces if ":" in step else [(0, len(self))]:
                placed.append(f"{_narrowed(step, end - first)}@{first}:{end}")
        return tuple(placed)

    def bands(self, count: int) -> Indices:
        """Each channel's band, or -1 if it is not kept. They are about equal, and span no gap."""
        kept = np.flatnonzero(self.kept)
        is_start = np.isin(kept, self.starts) | (np.diff(kept, prepend=-2) > 1)
        runs = np.split(kept, np.flatnonzero(is_start)[1:])
        bands, first = np.full(len(self), -1), 0
        for run in runs if len(runs) <= count else [kept]:
            own = min(max(round(count * len(run) / len(kept)), 1), len(run))
            bands[run] = first + np.arange(len(run)) * own // len(run)
            first += own
        return bands


def _narrowed(step: str, channels: int) -> str:
    """A piece that is shorter than a filter's window gets the widest window that fits."""
    kind, *numbers = step.split(":")
    if kind != "savgol":
        return step
    window = min(int(numbers[0]), channels - 1 + channels % 2)
    return f"savgol:{window}:{min(int(numbers[1]), window - 1)}:{numbers[2]}"
