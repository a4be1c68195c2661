"""Between the data's units and the standardised values that a model reads and gives."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from mlpselect._arrays import Floats, Indices, frozen
from mlpselect._core import Record, native
from mlpselect._errors import InputError
from mlpselect._spec import Spec
from mlpselect._table.scaling import (
    Transform,
    centre_and_scale,
)
from mlpselect._table.table import Table

_FEWEST_FOR_SCATTER = 3
MSC = "msc"
_STEP = re.compile(
    r"(snv|msc|detrend:(?P<trend>\d)|savgol:(?P<window>\d{1,4}):(?P<order>\d\d?):\d\d?)"
    r"(@(?P<first>\d{1,9}):(?P<end>\d{1,9}))?"
)


class Step(NamedTuple):
    """A pretreatment of `count` values from `first` on. It leaves the others as they are."""

    word: str  # as it was written
    kind: str
    first: int
    size: int
    # For a filter, a column of taps for each place in its window. For a trend, orthonormal columns.
    table: Floats | None


def read_steps(steps: Sequence[str], width: int) -> list[Step]:
    """A step is a word of `preprocess`. After WORD@FIRST:END it acts on that part of a row."""

    def read(step: str) -> Step:
        word, _, span = step.partition("@")
        first, end = map(int, span.split(":")) if span else (0, width)
        (kind, *numbers), table = word.split(":"), None
        if kind == "savgol":
            if int(numbers[0]) > end - first:
                raise InputError(f"preprocess={word!r} has a window wider than the {width} inputs.")
            table = _taps(*map(int, numbers))
        elif kind == "detrend":
            trends = np.polynomial.legendre.legvander(
                np.linspace(-1, 1, end - first), int(numbers[0])
            )
            table = np.linalg.qr(trends)[0]
        elif end - first < _FEWEST_FOR_SCATTER:
            raise InputError(f"preprocess={word!r} needs spectra, but there are {width} inputs.")
        return Step(step, kind, first, end - first, table)

    return list(map(read, steps))


def step_records(steps: Sequence[str], width: int) -> list[Record]:
    """The steps as the core takes them."""
    return [step._asdict() | {"count": step.size} for step in read_steps(steps, width)]


@lru_cache(maxsize=16)
def _taps(window: int, order: int, derivative: int) -> Floats:
    """Savitzky-Golay: the value, or derivative per channel, of a window's fitted polynomial."""
    half = max(window // 2, 1)
    places = (np.arange(window) - window // 2) / half
    coefficients = np.linalg.pinv(np.polynomial.polynomial.polyvander(places, order))
    slopes = np.polynomial.polynomial.polyder(coefficients, derivative, scl=1 / half)
    return frozen(np.asarray(np.polynomial.polynomial.polyval(places, slopes), float))


def apply_steps(x: Floats, steps: Sequence[str], training: Floats | None = None) -> Floats:
    """The rows after the steps. MSC corrects to the mean of the `training` rows, or their own."""
    first_msc = next((i for i, step in enumerate(steps) if step.startswith(MSC)), None)
    reference = (
        None
        if training is None or first_msc is None
        else apply_steps(training, steps[:first_msc]).mean(axis=0)
    )
    return native().pretreat(step_records(steps, x.shape[1]), x, reference)[0] if steps else x


def preprocessed(x: Floats, steps: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    """The rows after the steps, and each column's mean and deviation (0 if only rounding)."""
    values, rounding = native().pretreat(step_records(steps, x.shape[1]), x, None)
    centre, scale = centre_and_scale(values)
    return values, centre, np.where(scale < rounding, 0, scale)


@dataclass(frozen=True, eq=False)
class InputMap:
    """z = (steps(warp(x[:, columns])) - centre) @ directions / scale."""

    columns: Indices
    steps: tuple[str, ...]
    centre: Floats
    directions: Floats | None  # None: the columns themselves
    scale: Floats
    warp: Transform | None = None
    reference: Floats | None = None  # the spectrum that MSC corrects to

    @classmethod
    def identity(cls, width: int) -> InputMap:
        return cls(np.arange(width), (), np.zeros(width), None, np.ones(width))

    @classmethod
    def from_record(cls, record: Record) -> InputMap:
        steps, warp = tuple(step["word"] for step in record["steps"] or ()), record["warp"]
        return cls(**record | {"steps": steps, "warp": warp and Transform(**warp)})

    def record(self) -> Record:
        return vars(self) | {"steps": step_records(self.steps, len(self.columns))}

    @property
    def width(self) -> int:
        return len(self.scale)

    def __call__(self, x: Floats) -> Floats:
        return native().InputMap(self.record())(x)

    def as_affine(self, encoded_columns: int) -> tuple[Floats, Floats] | None:
        """(matrix, offset) with z = x @ matrix + offset, if there are such."""
        if self.warp or any(step.startswith(("snv", MSC)) for step in self.steps):
            return None
        origin = np.zeros((self.width, encoded_columns))
        matrix = native().InputMap(self.record()).slopes(origin, np.eye(self.width)).T
        return matrix, self(np.zeros((1, encoded_columns)))[0]


def encoded_columns(table: Table, spec: Spec) -> Indices:
    """The columns of `table.x` that the candidate reads, but for those of pooled levels."""
    if spec.inputs is None:
        return np.flatnonzero(~table.is_pooled)
    starts = np.searchsorted(table.inputs.owners, np.arange(len(table.inputs.names) + 1)).tolist()
    chosen = table.input_columns(spec)
    columns = np.array([k for j in chosen for k in range(starts[j], starts[j + 1])], dtype=np.intp)
    return columns[~table.is_pooled[columns]]


def pools_of(table: Table, spec: Spec) -> list[Indices]:
    """The columns of pooled levels, for each category that the candidate reads."""
    owners = np.where(table.is_pooled, table.inputs.owners, -1)
    return [np.flatnonzero(owners == j) for j in np.intersect1d(owners, table.input_columns(spec))]


def without_reference(steps: Sequence[str]) -> tuple[str, ...]:
    """SNV takes out the same offset and nearly the same gain as MSC, and learns nothing."""
    return tuple(step.replace(MSC, "snv") for step in steps)


def are_steps_of(steps: Sequence[str], width: int) -> bool:
    """For a model file: whether these are spelt out in full, and fit into a row."""
    for step in steps:
        if not (match := _STEP.fullmatch(step)):
            return False
        first, end = int(match["first"] or 0), int(match["end"] or width)
        least = int(match["window"] or (1 if match["trend"] else _FEWEST_FOR_SCATTER))
        if match["window"] and (least % 2 == 0 or int(match["order"]) >= least):
            return False
        if not first + least <= end <= width:
            return False
    return True


_DIFFERENCE = 1e-6  # in deviations: a central difference is then good to about 1e-10


@dataclass(frozen=True, eq=False)
class MeanMap:
    """The mean is the transform undone at gain * t + shift, and then clipped to the limits.

    Each array has an entry for each output. The clip is soft for one that takes only two values.
    """

    shift: Floats
    gain: Floats
    softness: Floats  # in the data's units

    @classmethod
    def plain(cls, count: int) -> MeanMap:
        return cls(np.zeros(count), np.ones(count), np.zeros(count))

    @property
    def rows(self) -> tuple[Floats, Floats, Floats]:
        return self.shift, self.gain, self.softness

    @cached_property
    def is_plain(self) -> bool:
        return not (self.shift.any() or self.softness.any())


def soft_clip(y: Floats, low: Any, high: Any, softness: Any) -> Floats:
    """The mean of y plus logistic noise of that scale, once it is clipped."""
    below, above = (np.logaddexp(0, (y - end) / softness) for end in (low, high))
    return np.asarray(np.clip(low + softness * (below - above), low, high))


@dataclass(frozen=True, eq=False)
class OutputMap:
    """transform(y) = z @ matrix + offset, where z has a column for each free output.

    With a `projection`, z holds components instead, and `free` only counts them.
    """

    transform: Transform
    free: Indices
    matrix: Floats  # free outputs by all outputs
    offset: Floats
    limits: Floats | None = None  # as in the table
    totals: Floats | None = None  # likewise
    mean: MeanMap | None = None  # None in a fold, and in a stored model that predicts its centre
    projection: Floats | None = None  # all outputs by components: z = (y - offset) @ projection
    rest: Floats | None = None  # for each output, the deviation of what the components leave out

    @property
    def scale(self) -> Floats:
        if self.projection is not None:
            return np.asarray(np.hypot.reduce(self.matrix, axis=1, initial=0))
        return np.diagonal(self.matrix[:, self.free])

    def __call__(self, y: Floats) -> Floats:
        if self.projection is not None:
            return np.asarray((y - self.offset) @ self.projection)
        return (self.transform.forward(y) - self.offset)[:, self.free] / self.scale

    def to_transformed(self, z: Floats) -> Floats:
        # NumPy's matrix product is slow over a single column.
        spread = z * self.matrix[0] if len(self.matrix) == 1 else z @ self.matrix
        return np.asarray(spread + self.offset)

    def unlimited(self, z: Floats) -> Floats:
        """In the data's units."""
        return self.transform.inverse(self.to_transformed(z))

    def to_data(self, z: Floats) -> Floats:
        """Values that rows could have: within the limits, and with their totals."""
        return self.keeping_totals(y := self.unlimited(z), self.within_limits(y))

    def to_mean(self, z: Floats) -> Floats:
        """The prediction for these standardised centres."""
        return self.keeping_totals(*self.mean_and_clipped(self.to_transformed(z)))

    def mean_of(self, centres: Floats) -> Floats:
        """The prediction for centres in the data's units."""
        with np.errstate(all="ignore"):
            return self.keeping_totals(*self.mean_and_clipped(self.transform.forward(centres)))

    def mean_and_clipped(self, t: Floats) -> tuple[Floats, Floats]:
        """For transformed centres: each output's mean, before and after the limits."""
        if self.mean is None or self.mean.is_plain:
            return (y := self.transform.inverse(t)), self.within_limits(y)
        y = self.transform.inverse(self.mean.gain * t + self.mean.shift)
        clipped = self.within_limits(y)
        if self.limits is not None and (soft := self.mean.softness > 0).any():
            ends, softness = self.limits[:, soft], self.mean.softness[soft]
            clipped[..., soft] = soft_clip(y[..., soft], ends[0], ends[1], softness)
        return y, clipped

    def within_limits(self, y: Floats) -> Floats:
        return y if self.limits is None else np.clip(y, *self.limits)

    def keeping_totals(self, y: Floats, clipped: Floats) -> Floats:
        """`clipped`, with the totals of y. Each term gives in proportion to its room."""
        if self.totals is None or self.limits is None:
            return clipped
        for signs in self.totals:
            excess = ((clipped - y) @ signs)[..., None]
            ends = np.where(excess * signs > 0, *self.limits)
            # A term with no limit on that side has as much room as all the terms' values.
            size = (np.abs(clipped) @ np.abs(signs))[..., None] + np.abs(excess)
            room = np.minimum(np.abs(clipped - ends), size) * np.abs(signs)
            whole = np.maximum(room.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
            clipped = self.within_limits(clipped - excess * signs * (room / whole))
        return clipped

    def mean_slopes(self, z: Floats) -> Floats:
        """The derivatives of `to_mean`: rows x outputs x free outputs."""
        y, clipped = self.mean_and_clipped(self.to_transformed(z))
        gain = 1 if self.mean is None else self.mean.gain
        stretch = gain * np.exp(-self.transform.log_slope(y)) * (clipped == y)
        slopes = stretch[:, :, None] * self.matrix.T
        is_bent = self.totals is not None or (self.mean and self.mean.softness.any())
        if is_bent and (rows := (clipped != y).any(axis=1)).any():
            for k, step in enumerate(_DIFFERENCE * np.eye(len(self.free))):
                change = self.to_mean(z[rows] + step) - self.to_mean(z[rows] - step)
                slopes[rows, :, k] = change / (2 * _DIFFERENCE)
        return np.asarray(slopes)

    def deviations(self, covariances: Floats, *, noise: bool = True) -> Floats:
        """Of every transformed output, from each row's covariance of z. `rest` counts as noise."""
        size = np.abs(self.matrix).max(axis=0)
        unit = self.matrix / np.where(size > 0, size, 1)
        if self.rest is None:
            return np.asarray(size * np.sqrt(np.einsum("io,kij,jo->ko", unit, covariances, unit)))
        # The components' errors count as unrelated. A fit's own correlations cancel by chance at
        # some outputs, whose intervals were then far too narrow.
        own = size * np.sqrt(np.einsum("kii->ki", covariances) @ unit**2)
        return np.asarray(np.hypot(own, self.rest * noise))

    def log_slope(self, y: Floats) -> Floats:
        """What a density of z gains, in logs, by becoming a density of the free outputs."""
        slopes = self.transform.log_slope(y)[:, self.free]
        if (gaps := np.isnan(y[:, self.free])).any():
            return np.asarray(np.where(gaps, 0, slopes - np.log(self.scale)).sum(axis=1))
        return np.asarray(slopes.sum(axis=1) - np.log(self.scale).sum())
