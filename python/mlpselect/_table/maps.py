"""Between the data's units and the standardised values that a model reads and gives."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from mlpselect._arrays import Floats, Indices, frozen
from mlpselect._errors import InputError
from mlpselect._spec.candidates import UNSKEW, Spec
from mlpselect._table.scaling import (
    Transform,
    centre_and_scale,
    fit_transform,
    fit_transforms,
    fit_unskewing,
)
from mlpselect._table.table import Table

MAX_CHANNELS = 5_000  # for preprocessing, whose matrices are channels x channels
_NEGLIGIBLE = 1e-11  # of the first component's size
_ROUNDING = 32 * np.finfo(float).eps
_FEWEST_FOR_SCATTER = 3
MSC = "msc"
_STEP = re.compile(
    r"(snv|msc|detrend:(?P<trend>\d)|savgol:(?P<window>\d{1,4}):(?P<order>\d\d?):\d\d?)"
    r"(@(?P<first>\d{1,9}):(?P<end>\d{1,9}))?"
)


@dataclass(frozen=True, eq=False)
class Step:
    """A pretreatment of the values from `first` on. It leaves the others as they are."""

    first: int
    count: int

    is_linear = True

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.count)

    def of(self, spectra: Floats) -> Floats:
        raise NotImplementedError

    def pulled_back(self, spectra: Floats, slopes: Floats) -> Floats:
        """From slopes by its results, rows x outputs x channels, to those by `spectra`."""
        raise NotImplementedError


class Snv(Step):
    is_linear = False

    def of(self, spectra: Floats) -> Floats:
        return standard_normal_variate(spectra)

    def pulled_back(self, spectra: Floats, slopes: Floats) -> Floats:
        """With v = SNV(x) and deviation s: dv/dx = (I - 11'/p - vv'/(p - 1)) / s."""
        unit = self.of(spectra)[:, None] / math.sqrt(self.count - 1)
        deviation = np.where(unit.any(axis=2), spectra.std(axis=1, ddof=1)[:, None], np.inf)
        along = (slopes * unit).sum(axis=2, keepdims=True)
        centred = slopes - slopes.mean(axis=2, keepdims=True)
        return np.asarray((centred - along * unit) / deviation[:, :, None])


@dataclass(frozen=True, eq=False)
class Msc(Step):
    """Fits each row as offset + gain * reference, and undoes both. A gain of 0 is left in."""

    reference: Floats

    is_linear = False

    @property
    def gauge(self) -> Floats:
        """Its product with a centred row is the gain."""
        centred = self.reference - self.reference.mean()
        length = math.hypot(*centred) or math.inf
        return np.asarray(centred / length / length)

    def of(self, spectra: Floats) -> Floats:
        return np.asarray(self._shapes_and_gains(spectra)[0] + self.reference.mean())

    def pulled_back(self, spectra: Floats, slopes: Floats) -> Floats:
        shapes, gains = self._shapes_and_gains(spectra)
        along = (slopes * shapes[:, None]).sum(axis=2, keepdims=True)
        centred = slopes - slopes.mean(axis=2, keepdims=True)
        return np.asarray((centred - along * self.gauge) / gains[:, None])

    def _shapes_and_gains(self, spectra: Floats) -> tuple[Floats, Floats]:
        centred = spectra - spectra[:, :1]
        centred -= centred.mean(axis=1, keepdims=True)
        gains = centred @ self.gauge[:, None]
        gains[gains == 0] = 1
        return centred / gains, gains


@dataclass(frozen=True, eq=False)
class Detrend(Step):
    order: int

    @property
    def basis(self) -> Floats:
        """Orthonormal polynomials: channels x terms."""
        places = np.linspace(-1, 1, self.count)
        return np.asarray(np.linalg.qr(np.polynomial.legendre.legvander(places, self.order))[0])

    def of(self, spectra: Floats) -> Floats:
        basis = self.basis
        return spectra - spectra @ basis @ basis.T

    def pulled_back(self, spectra: Floats, slopes: Floats) -> Floats:
        return self.of(slopes)


@dataclass(frozen=True, eq=False)
class Filter(Step):
    word: str
    is_banded: bool  # the same numbers but for rounding, and with no limit on the channels

    @property
    def taps(self) -> Floats:
        """A column for each place in the window."""
        return filter_matrix(self.word, int(self.word.split(":")[1]))

    def of(self, spectra: Floats) -> Floats:
        return np.asarray(spectra @ self._matrix)

    def pulled_back(self, spectra: Floats, slopes: Floats) -> Floats:
        return np.asarray(slopes.reshape(-1, self.count) @ self._matrix.T).reshape(slopes.shape)

    @property
    def _matrix(self) -> Any:
        if not self.is_banded:
            return filter_matrix(self.word, self.count)
        from scipy.sparse import csc_array

        taps, channels = self.taps, np.arange(self.count)
        first = np.clip(channels - len(taps) // 2, 0, self.count - len(taps))
        sources = (first[:, None] + np.arange(len(taps))).ravel()
        ends = np.arange(self.count + 1) * len(taps)
        return csc_array((taps.T[channels - first].ravel(), sources, ends))


def read_steps(steps: Sequence[str], width: int, reference: Floats | None = None) -> list[Step]:
    """A step is a word of `preprocess`. After WORD@FIRST:END it acts on that part of a row."""

    def read(step: str) -> Step:
        word, _, span = step.partition("@")
        first, end = map(int, span.split(":")) if span else (0, width)
        kind, _, order = word.partition(":")
        if kind == "savgol":
            return Filter(first, end - first, word, bool(span))
        if kind == "detrend":
            return Detrend(first, end - first, int(order))
        if end - first < _FEWEST_FOR_SCATTER:
            raise InputError(f"preprocess={word!r} needs spectra, but there are {width} inputs.")
        if kind == "snv":
            return Snv(first, end - first)
        assert reference is not None
        return Msc(first, end - first, reference[first:end])

    return list(map(read, steps))


def apply_steps(x: Floats, steps: Sequence[str], reference: Floats | None = None) -> Floats:
    return reduce(_after, read_steps(steps, x.shape[1], reference), x)


def slopes_before(steps: Sequence[Step], x: Floats, slopes: Floats) -> Floats:
    """From slopes by the steps' results, rows x outputs x values, to those by x."""
    slopes, sources = slopes.copy(), accumulate(steps[:-1], _after, initial=x)
    for step, values in reversed(list(zip(steps, sources, strict=False))):
        slopes[..., step.span] = step.pulled_back(values[:, step.span], slopes[..., step.span])
    return slopes


def _after(x: Floats, step: Step) -> Floats:
    if step.count == x.shape[1]:
        return step.of(x)
    x = x.copy()
    x[:, step.span] = step.of(x[:, step.span])
    return x


def reference_for(x: Floats, steps: Sequence[str]) -> Floats | None:
    """If MSC is among the steps, the mean of the rows as they reach it."""
    places = [i for i, step in enumerate(steps) if step.startswith(MSC)]
    return apply_steps(x, steps[: places[0]]).mean(axis=0) if places else None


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


def preprocessed(
    x: Floats, steps: Sequence[str], reference: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """The rows after the steps, with each column's mean and deviation.

    A step can cancel all that varied, as a derivative does an offset. The rounding that is left
    gets a deviation of 0, since scaling would blow it up into an input.
    """
    values = apply_steps(x, steps, reference)
    centre, scale = centre_and_scale(values)
    if each := read_steps(steps, x.shape[1], reference):
        end = max(step.span.stop for step in each)
        size = 1 if any(isinstance(step, Snv) for step in each) else np.abs(x[:, :end]).max()
        scale[:end][scale[:end] < _ROUNDING * size] = 0
    return values, centre, scale


def standard_normal_variate(x: Floats) -> Floats:
    """Each row less its mean, over its deviation (divisor channels - 1). A flat row gives zeros."""
    centre, scale = centre_and_scale(x.T)
    scale = np.where(scale > 0, scale, np.inf) * math.sqrt(x.shape[1] / (x.shape[1] - 1))
    return (x - centre[:, None]) / scale[:, None]


@lru_cache(maxsize=4)
def filter_matrix(step: str, channels: int) -> Floats:
    """A Savitzky-Golay filter as the matrix that rows are multiplied by.

    Each channel takes the value, or derivative per channel, of the polynomial fitted to the window
    around it. At the ends the window stays inside the spectrum.
    """
    window, order, derivative = map(int, step.split(":")[1:])
    if window > channels:
        raise InputError(f"preprocess={step!r} has a window wider than the {channels} inputs.")
    half = window // 2
    places = (np.arange(window) - half) / max(half, 1)
    coefficients = np.linalg.pinv(np.polynomial.polynomial.polyvander(places, order))
    slopes = np.polynomial.polynomial.polyder(coefficients, derivative, scl=1 / max(half, 1))
    taps = np.polynomial.polynomial.polyval(places, slopes)
    matrix = np.zeros((channels, channels))
    for channel in range(channels):
        first = min(max(channel - half, 0), channels - window)
        matrix[first : first + window, channel] = taps[:, channel - first]
    return frozen(matrix)


def principal_directions(centred: Floats, count: int) -> Floats:
    """Inputs by components; fewer than `count` if the rows span no more."""
    _, sizes, directions = np.linalg.svd(centred, full_matrices=False)
    rank = int((sizes > _NEGLIGIBLE * sizes[0]).sum())
    return _with_fixed_signs(directions[: min(count, rank)].T)


def pls_directions(centred: Floats, y: Floats, count: int) -> Floats:
    """PLS2's rotations: each score has the most covariance with what is left of the outputs."""
    rest = centred.copy()
    rotations, loadings = np.empty((2, centred.shape[1], 0))
    first_size = 0.0
    for _ in range(count):
        left, sizes, _ = np.linalg.svd(rest.T @ y, full_matrices=False)
        first_size = first_size or sizes[0]
        if not sizes[0] > _NEGLIGIBLE * first_size:
            break
        weight = left[:, 0]
        score = rest @ weight
        loading = rest.T @ score / (score @ score)
        rest -= np.outer(score, loading)
        rotations = np.column_stack([rotations, weight - rotations @ (loadings.T @ weight)])
        loadings = np.column_stack([loadings, loading])
    return _with_fixed_signs(rotations)


def _with_fixed_signs(directions: Floats) -> Floats:
    largest = directions[np.abs(directions).argmax(axis=0), np.arange(directions.shape[1])]
    return np.asarray(directions * np.sign(largest))


KnownDirections = dict[tuple[object, ...], Floats]
_DIRECTIONS_KEPT = 50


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

    @property
    def width(self) -> int:
        return len(self.scale)

    def warped(self, x: Floats) -> Floats:
        return self.warp.forward(x[:, self.columns]) if self.warp else x[:, self.columns]

    def centred(self, x: Floats) -> Floats:
        return apply_steps(self.warped(x), self.steps, self.reference) - self.centre

    def __call__(self, x: Floats) -> Floats:
        centred = self.centred(x)
        return (centred if self.directions is None else centred @ self.directions) / self.scale

    def as_affine(self, encoded_columns: int) -> tuple[Floats, Floats] | None:
        """(matrix, offset) with z = x @ matrix + offset, if there are such."""
        steps = read_steps(self.steps, len(self.columns), self.reference)
        if self.warp or not all(step.is_linear for step in steps):
            return None
        part = np.eye(self.width) if self.directions is None else self.directions
        part = part / self.scale
        offset = -self.centre @ part
        part = slopes_before(steps, self.centre[None], part.T[None])[0].T
        matrix = np.zeros((encoded_columns, self.width))
        matrix[self.columns] = part
        return matrix, offset


def encoded_columns(table: Table, spec: Spec) -> Indices:
    """The columns of `table.x` that the candidate reads."""
    starts = np.searchsorted(table.inputs.owners, np.arange(len(table.inputs.names) + 1)).tolist()
    chosen = table.input_columns(spec)
    return np.array([k for j in chosen for k in range(starts[j], starts[j + 1])], dtype=np.intp)


def fit_input_map(
    table: Table, spec: Spec, rows: Indices, targets: Floats, known: KnownDirections
) -> InputMap:
    """From the given rows alone. `targets` are their standardised outputs, which PLS needs.

    `known` keeps these rows' principal directions from one call to the next.
    """
    owners, columns = table.inputs.owners, encoded_columns(table, spec)
    steps = spec._spectral_steps
    is_kept, is_beside = np.ones(len(columns), bool), np.zeros(len(columns), bool)
    if table.spectrum:
        columns, steps, is_kept, is_beside = table.spectrum.layout(columns, steps)
    elif steps and len(columns) > MAX_CHANNELS:
        raise InputError(
            f"preprocess takes at most {MAX_CHANNELS:,} channels, not {len(columns):,}. "
            "Average neighbouring channels first."
        )
    elif steps and any(table.inputs.levels[j] for j in owners[columns]):
        raise InputError("preprocess works along spectra, so its inputs cannot be categorical.")
    x = table.x[np.ix_(rows, columns)]
    warp = fit_unskewing(x) if UNSKEW in (spec.preprocess or ()) else None
    x = warp.forward(x) if warp else x
    reference = reference_for(x, steps)
    x, centre, scale = preprocessed(x, steps, reference)
    varies = (scale > 0) & is_kept
    if steps and not varies.any() and len(rows) == len(table):
        raise InputError(
            f"after preprocess={'+'.join(spec._spectral_steps)!r} every row has the same inputs, "
            "so there is nothing to predict from. Leave preprocess out."
        )
    if not steps and not (isinstance(spec.components, int) and varies.any()):
        warp = warp and Transform(warp.kind, warp.power[varies], warp.unit[varies])
        return InputMap(columns[varies], steps, centre[varies], None, scale[varies], warp)

    if table.spectrum and varies.all() and not isinstance(spec.components, int):
        return InputMap(columns, steps, centre, None, scale, warp, reference)

    # Inputs beside a spectrum have units of their own, so they stay out of its components.
    centred, whole = (x - centre) * (varies & ~is_beside), np.flatnonzero(varies & is_beside)
    unit = np.where(varies, scale, 1) if spec._is_scaled else scale.max()
    if not isinstance(spec.components, int) or not centred.any():
        whole = whole[:0]
        directions = np.eye(len(columns))[:, varies]
    elif spec.reduction == "pls":
        directions = pls_directions(centred / unit, targets, spec.components)
    else:
        count = max(spec.components, _DIRECTIONS_KEPT)
        if (key := (spec.inputs, spec.preprocess, count)) not in known:
            known[key] = principal_directions(centred / unit, count)
        directions = known[key][:, : spec.components].copy()
    if spec._is_scaled:
        directions = directions / np.reshape(unit, (-1, 1))
    if len(whole):
        directions = np.column_stack([directions, np.arange(len(columns))[:, None] == whole])
    scale = centre_and_scale((x - centre) * varies @ directions)[1]
    return InputMap(columns, steps, centre, directions, scale, warp, reference)


_STEP_OUTPUTS = 1e-6  # in deviations: a central difference is then good to about 1e-10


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
    """transform(y) = z @ matrix + offset, where z has a column for each free output."""

    transform: Transform
    free: Indices
    matrix: Floats  # free outputs by all outputs
    offset: Floats
    limits: Floats | None = None  # as in the table
    totals: Floats | None = None  # likewise
    mean: MeanMap | None = None  # None in a fold, and in a stored model that predicts its centre

    @property
    def scale(self) -> Floats:
        return np.diagonal(self.matrix[:, self.free])

    def __call__(self, y: Floats) -> Floats:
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
            for k, step in enumerate(_STEP_OUTPUTS * np.eye(len(self.free))):
                change = self.to_mean(z[rows] + step) - self.to_mean(z[rows] - step)
                slopes[rows, :, k] = change / (2 * _STEP_OUTPUTS)
        return np.asarray(slopes)

    def deviations(self, covariances: Floats) -> Floats:
        """Of every transformed output, from each row's covariance of z."""
        size = np.abs(self.matrix).max(axis=0)
        unit = self.matrix / size
        return np.asarray(size * np.sqrt(np.einsum("io,kij,jo->ko", unit, covariances, unit)))

    def log_slope(self, y: Floats) -> Floats:
        """What a density of z gains, in logs, by becoming a density of the free outputs."""
        slopes = self.transform.log_slope(y)[:, self.free]
        if (gaps := np.isnan(y[:, self.free])).any():
            return np.asarray(np.where(gaps, 0, slopes - np.log(self.scale)).sum(axis=1))
        return np.asarray(slopes.sum(axis=1) - np.log(self.scale).sum())


def fit_output_map(table: Table, kind: str | tuple[str, ...] | None, rows: Indices) -> OutputMap:
    """From the given rows alone."""
    free, names = table.free_outputs, table.outputs.names
    if kind not in (None, "none") and len(free) < len(names):
        raise InputError(
            f"transform={kind!r} would break the linear relation among the outputs. "
            f"Fit only {', '.join(repr(names[j]) for j in free)}."
        )
    if isinstance(kind, tuple) and len(kind) != len(names):
        raise InputError(f"transform lists {len(kind)} kinds, but there are {len(names)} outputs.")
    if (has_no_log := (np.array(kind) == "log") & (table.y <= 0)).any():
        row, column = np.argwhere(has_no_log)[0]
        raise InputError(
            f"transform='log' needs positive outputs, but column {names[column]!r} is "
            f"{table.y[row, column]:g} in row {table.row_label(row)}. Use 'yeo-johnson'."
        )
    y = table.y[rows]
    transform = (
        fit_transforms(kind, y) if isinstance(kind, tuple) else fit_transform(kind or "none", y)
    )
    values = transform.forward(table.y[rows])
    offset, scale = centre_and_scale(values)
    if not scale.all():  # constant within this fold
        scale = np.where(scale > 0, scale, centre_and_scale(transform.forward(table.y))[1])
    matrix = np.eye(len(names))[free]
    if len(free) < len(names):
        standardised = (values - offset) / scale
        matrix[:] = np.linalg.lstsq(standardised[:, free], standardised, rcond=None)[0]
        matrix[:, free] = np.eye(len(free))
    return OutputMap(transform, free, matrix * scale, offset, table.limits, table.totals)
