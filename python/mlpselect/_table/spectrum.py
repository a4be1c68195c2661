"""Finds a spectrum among a table's columns, and lays pretreatments along it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._table.scaling import standardise
from mlpselect._table.schema import Schema, parse_columns, resolve_columns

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
    def is_whole(self) -> bool:
        """Whether it has no gap, and its columns stand in the order of its axis."""
        return len(self.starts) == 1 and bool((np.diff(self.columns) > 0).all())

    @property
    def pretreatments(self) -> list[tuple[str, ...]]:
        """The pretreatments worth trying: with and without SNV, and derivatives 0 to 2."""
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
        """How a model that reads these columns applies the steps to its channels."""
        own = self.within(columns)
        if own is None:
            is_kept = ~np.isin(columns, self.columns[~self.kept])
            return Layout(columns, (), is_kept, np.zeros(len(columns), bool))
        columns = np.concatenate([own.columns, columns[~np.isin(columns, own.columns)]])
        is_beside = np.arange(len(columns)) >= len(own)
        is_kept = np.append(own.kept, is_beside[len(own) :])
        return Layout(columns, own.placed(steps), is_kept, is_beside)

    def placed(self, steps: Sequence[str]) -> tuple[str, ...]:
        """The steps with their spans. Scatter takes all channels; filters stop at a gap."""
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
    """The step, with a filter's window narrowed to fit a piece of so many channels."""
    kind, *numbers = step.split(":")
    if kind != "savgol":
        return step
    window = min(int(numbers[0]), channels - 1 + channels % 2)
    return f"savgol:{window}:{min(int(numbers[1]), window - 1)}:{numbers[2]}"


_NUMBERED = re.compile(r"(-(?=\d)|.*?)(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)(\D*(?:cm\W*1\D*)?)", re.S)
# Fewer columns are as well served by the engines that weigh each input.
_FEWEST_RECOGNISED = 30
# Correlations of neighbours: over the samples, and along a sample. Columns that are named by an
# axis need less, which lets noisy spectra in. x1, x2, ... may be any correlated inputs.
_ALIKE, _SMOOTH, _ON_AN_AXIS = 0.95, 0.9, 0.6
# Where names do not tell: another quantity is this many times as far from its neighbour as nine
# in ten channels are, and a spectrum runs for at least so many channels without such a jump.
_JUMP, _SHORTEST_RUN = 8.0, 10
_STEPS_NEARBY = 5
_UNEVEN = 1.25  # the ratio of two steps, beyond what rounding their names explains
_MOST_ROWS = 500
_ALL, _NONE = "all", "none"


def find_spectrum(
    x: Floats, schema: Schema, columns: Indices, *, is_known: bool = False
) -> Spectrum | None:
    """The spectrum among these encoded columns of x, or None.

    If one `is_known` to be there, it may be short or rough.
    """
    x, least = x[:: 1 + len(x) // _MOST_ROWS], FEWEST_CHANNELS if is_known else _FEWEST_RECOGNISED
    numeric = np.asarray(columns, np.intp)[schema.is_numeric[columns]]
    if len(numeric) < least:
        return None
    families = numbered_families(numeric, [schema.names[j] for j in schema.owners[numeric]])
    longest = max((len(own) for own, _ in families), default=0)
    enough = max(least, min(longest, _FEWEST_RECOGNISED))
    families = [(own, at) for own, at in families if len(own) >= enough]
    found = []
    for own, positions in families or [(numeric, schema.owners[numeric].astype(float) + 1)]:
        is_axis = bool(families) and schema.named and not _only_count(positions)
        part = slice(None) if is_axis else _between_jumps(x[:, own])
        if is_known or (len(own[part]) >= least and is_smooth(x[:, own[part]], is_axis)):
            found.append((own[part], positions[part]))
    if not found:
        return None
    is_start = np.concatenate([np.append(True, _gaps(positions)) for _, positions in found])
    channels, positions = map(np.concatenate, zip(*found, strict=True))
    return Spectrum(channels, positions, np.flatnonzero(is_start), np.ones(len(channels), bool))


def is_denied(ranges: Sequence[str | int] | None) -> bool:
    """Whether the option says that the inputs are no spectrum."""
    return tuple(ranges or ()) == (_NONE,)


def spectrum_for(
    x: Floats, schema: Schema, used: Sequence[int], ranges: Sequence[str | int] | None
) -> Spectrum | None:
    """The spectrum among the `used` inputs, as the option `ranges` declares, cuts or denies it."""
    if is_denied(ranges):
        return None
    columns = schema.encoded(used)
    spectrum = find_spectrum(x, schema, columns)
    if ranges is None:
        return spectrum
    if not (spectrum := spectrum or find_spectrum(x, schema, columns, is_known=True)):
        raise InputError(f"ranges needs a spectrum: at least {FEWEST_CHANNELS} numeric inputs.")
    if tuple(ranges) == (_ALL,):
        return spectrum
    owners, wanted = schema.owners[spectrum.columns], []
    for item in ranges:
        is_text = isinstance(item, str)
        wanted += (
            parse_columns(str(item), schema.names)
            if is_text
            else resolve_columns([item], schema.names)
        )
    if strays := sorted(set(wanted) - set(owners)):
        raise InputError(
            f"ranges names {schema.names[strays[0]]!r}, which is not a channel of the spectrum "
            f"({schema.names[owners[0]]!r} to {schema.names[owners[-1]]!r}). Other inputs are "
            "always kept."
        )
    return replace(spectrum, kept=np.isin(owners, wanted))


def axis_findings(spectrum: Spectrum, schema: Schema) -> Iterator[Finding]:
    names = [schema.names[j] for j in schema.owners[spectrum.columns]]
    if len(spectrum.starts) > 1:
        yield Finding("spectrum_gaps", names=[names[k - 1] for k in spectrum.starts[1:]])
    for first, end in spectrum.pieces:
        if (is_back := np.diff(spectrum.columns[first:end]) < 0).any():
            yield Finding("irregular_axis.order", name=names[first + 1 + int(is_back.argmax())])
            break
    spacings = [_spacings(spectrum.positions[a:b]) for a, b in spectrum.pieces if b - a > 1]
    if spacings and max(most for _, most in spacings) > _UNEVEN * min(s for s, _ in spacings):
        steps = np.abs(np.delete(np.diff(spectrum.positions), spectrum.starts[1:] - 1))
        yield Finding("irregular_axis.spacing", least=steps.min(), most=steps.max())


def numbered_families(columns: Indices, names: Sequence[str]) -> list[tuple[Indices, Floats]]:
    """Columns whose names differ only in a number, sorted by it, with those numbers."""
    members: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for column, name in zip(columns, names, strict=True):
        if match := _NUMBERED.fullmatch(name.strip().lower()):
            sign = -1 if match[1] == "-" else 1
            number = sign * float(match[2].replace(",", "."))
            if np.isfinite(number):
                members[match[1] if sign > 0 else "", match[3]][column] = number
    families = []
    for own in members.values():
        numbers = np.array(list(own.values()))
        falls = (np.diff(numbers) < 0).sum() > len(numbers) / 2
        order = np.argsort(-numbers if falls else numbers, kind="stable")
        families.append((np.array(list(own))[order], numbers[order]))
    return families


def _only_count(positions: Floats) -> bool:
    """Whether the numbers in the names merely count the columns, as x1, x2, ... do."""
    return bool(positions[0] in (0, 1) and np.median(np.diff(positions)) == 1)


def _between_jumps(x: Floats) -> slice:
    """The columns that are left when other quantities at either end are cut off."""
    distances = np.abs(np.diff(x, axis=1)).mean(axis=0)
    jumps = np.flatnonzero(distances > _JUMP * np.quantile(distances, 0.9, method="lower"))
    edges = np.concatenate([[0], jumps + 1, [x.shape[1]]])
    runs = np.flatnonzero(np.diff(edges) >= _SHORTEST_RUN)
    return slice(edges[runs[0]], edges[runs[-1] + 1]) if len(runs) else slice(None)


def is_smooth(x: Floats, is_axis: bool = False) -> bool:
    """Whether neighbouring columns are as alike as a spectrum's channels."""
    across = standardise(x)
    if across.shape[1] < _FEWEST_RECOGNISED:
        return False
    # Of what varies between the samples: any columns can be put in the order of their means.
    if not (along := standardise(across.T).T).size:  # they differ only by an offset
        return True
    alike = np.median((across[:, 1:] * across[:, :-1]).mean(axis=0))
    smooth = np.median((along[:, 1:] * along[:, :-1]).mean(axis=1))
    return bool(
        alike > _ALIKE or smooth > _SMOOTH or (is_axis and max(alike, smooth) > _ON_AN_AXIS)
    )


def _rounding(positions: Floats) -> float:
    """The last decimal place of the numbers."""
    places = (k for k in range(6) if np.allclose(positions, positions.round(k), 0, 1e-9))
    return 10.0 ** -next(places, 6)


def _gaps(positions: Floats) -> Bools:
    """For each step, whether it is longer than the usual ones on both sides of it."""
    steps, near = np.abs(np.diff(positions)), _STEPS_NEARBY
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(steps, near, mode="reflect"), near)
    usual = np.median(windows, axis=1)
    longest = _UNEVEN * np.maximum(usual[: len(steps)], usual[near + 1 :])
    return np.asarray(steps - _rounding(positions) > longest)


def _spacings(positions: Floats) -> tuple[float, float]:
    """The least and the most that the spacing surely reaches, over stretches of a few channels."""
    reach = min(2 * _STEPS_NEARBY, len(positions) - 1)
    lengths, rounding = np.abs(positions[reach:] - positions[:-reach]), _rounding(positions)
    return (lengths.min() + rounding) / reach, (lengths.max() - rounding) / reach
