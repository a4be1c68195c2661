"""Band processes: the evidence weighs a spectrum's bands, their widths and its pretreatments."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._core import Record
from mlpselect._errors import InputError
from mlpselect._models.kind import Family, Kind, Size
from mlpselect._models.predictor import Member
from mlpselect._models.program import (
    Pairs,
    Spread,
    Values,
    inverse_factor,
    join,
    matern,
    matern_among,
)
from mlpselect._models.training import Standardised, pretreatments_of, spectrum_read_by, view_of
from mlpselect._settings import Options
from mlpselect._spec import Spec
from mlpselect._table.scaling import number_rows
from mlpselect._table.spectrum import FEWEST_CHANNELS, Spectrum, is_denied
from mlpselect._table.table import Table

# Narrow bands pay where a constituent has a peak of its own, and wide ones where it has not.
_BAND_COUNTS = (1, 4, 10, 40)
_MOST_GROUPS_BESIDE = 20
MOST_HELD_SPECTRA = 1_500  # with a square matrix of them for each output
_CONSTANT_VARIANCE = 10.0  # as in the core
_EXTREME = 1e60  # in standardised units: far past any fit, and short of overflow in the kernel


@dataclass(frozen=True, repr=False)
class BandProcess(Spec):
    """A candidate for spectra: a Gaussian process in which the evidence weighs each band.

    Each output has weights of its own. A saved or exported one holds its training spectra.

    Parameters
    ----------
    bands : int, optional
        The spectrum is cut into this many equal bands. By default several widths are tried.
    preprocess : optional
        As for `Network`. By default six pretreatments are fitted, and averaged by their evidence.
    inputs, transform : optional
        As for `Network`.

    Examples
    --------
    >>> print(BandProcess(10))
    band process of 10 bands
    """

    _engine = "band_process"

    bands: int | None = None
    _: KW_ONLY
    inputs: tuple[str | int, ...] | None = None
    preprocess: tuple[str, ...] | None = None
    transform: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.bands is not None:
            bands = checks.whole_number(1, checks.MAX_BANDS)("bands", self.bands)
            object.__setattr__(self, "bands", bands)
        super().__post_init__()

    @property
    def _in_a_sentence(self) -> str:
        return f"the {self}"

    def __str__(self) -> str:
        size = f" of {self.bands} band{'s' * (self.bands != 1)}" if self.bands else ""
        return "band process" + size


@dataclass(frozen=True, eq=False)
class BandMember(Member):
    """Output j's kernel is z diag(column_variances[j]) z', plus Matérn kernels and a constant."""

    kind = "band_process"
    column_variances: Floats  # outputs x inputs
    projection: Floats  # inputs x scores, which the Matérn kernels read
    length_scales: Floats  # kernels x scores
    bend_variances: Floats  # outputs x kernels
    rows: Floats  # the training spectra
    row_precisions: Floats  # outputs x rows: 1 / noise variance, or 0 for a row without the output
    coefficients: Floats  # outputs x rows: the mean is their sum with the kernel

    def faults(self) -> Iterator[tuple[str, str]]:
        least = dict.fromkeys(("rows", "projection", "coefficients"), -_EXTREME)
        least |= dict.fromkeys(("column_variances", "bend_variances", "row_precisions"), 0)
        for name, low in (least | {"length_scales": 1 / _EXTREME}).items():
            if ((values := getattr(self, name)) < low).any() or (values > _EXTREME).any():
                yield name, f"from {low:g} to {_EXTREME:g}"

    @property
    def n_parameters(self) -> int:
        """Each output has a coefficient for each input that it reads, and a mean."""
        return int(np.count_nonzero(self.column_variances)) + len(self.covariance)

    @property
    def held_rows(self) -> Floats:
        return self.rows

    def disclosure(self, *, with_spread: bool) -> str:
        return (
            f"A band process holds its training rows: {len(self.rows):,} spectra, or their "
            "scores, are in this file, and their reference values can be worked out from it."
        )

    def program(self, z: Values) -> Values:
        weights = self.coefficients @ self.rows * self.column_variances
        values = z.affine(weights.T, _CONSTANT_VARIANCE * self.coefficients.sum(axis=1))
        for k in np.flatnonzero(self.bend_variances.any(axis=0)).tolist():
            values += self._bend(z, k) @ (self.coefficients.T * self.bend_variances[:, k])
        return values

    def spread_program(self, z: Values, pairs: Pairs) -> Spread:
        def variance(j: int) -> Values:
            weighted, bends = z * self.column_variances[j], self.bend_variances[j]
            to_rows = weighted @ self.rows.T + _CONSTANT_VARIANCE
            for k in np.flatnonzero(bends).tolist():
                to_rows += self._bend(z, k) * bends[k]
            explained = to_rows @ self._whitening(j).T
            prior: Values = weighted.dot(z) + float(bends.sum() + _CONSTANT_VARIANCE)
            left: Values = prior - explained.dot(explained)
            return left

        zero = z.program.values(0.0)
        each = [variance(j) if is_needed else zero for j, is_needed in enumerate(pairs.is_needed)]
        return pairs.outer(join(each)("max", 0)("sqrt")) * pairs.correlation(self.covariance), None

    def _bend(self, z: Values, k: int) -> Values:
        return matern(z @ self.projection, self.rows @ self.projection, self.length_scales[k])

    def _whitening(self, j: int) -> Floats:
        """W, with W'W the inverse covariance of the rows' values of output j."""
        own = np.flatnonzero(self.row_precisions[j])
        rows = self.rows[own]
        square = (rows * self.column_variances[j]) @ rows.T + _CONSTANT_VARIANCE
        for lengths, variance in zip(self.length_scales, self.bend_variances[j], strict=True):
            square += variance * matern_among(rows @ self.projection * (math.sqrt(5) / lengths))
        whitening = np.zeros((len(own), len(self.rows)))
        whitening[:, own] = inverse_factor(square + np.diag(1 / self.row_precisions[j, own]))
        return whitening


class BandProcessKind(Kind):
    spec_type = BandProcess
    member_type = BandMember
    repeats_folds = False

    def size(self, spec: BandProcess, data: Standardised) -> Size:
        pretreatments_of(spec, _spectrum(spec, data.table))
        return Size(Family.GAUSSIAN_PROCESS, (data.inputs.width + 1) * len(data.outputs.free))

    def settings(
        self, spec: BandProcess, data: Standardised, options: Options, is_light: bool
    ) -> Record:
        table, given = data.table, spec.bands or options.bands
        if is_denied(options.ranges):
            raise InputError(
                "a band process needs a spectrum, and ranges='none' says there is none."
            )
        spectrum = _spectrum(spec, table)
        views = [
            view_of(table, spec, spectrum, steps) for steps in pretreatments_of(spec, spectrum)
        ]
        # An input beside the spectrum is a band by itself.
        others = int(views[0]["is_beside"].sum())
        beside = len(spectrum) + np.arange(others) * min(others, _MOST_GROUPS_BESIDE) // max(
            others, 1
        )
        widths = [
            np.r_[spectrum.bands(count), beside] for count in ([given] if given else _BAND_COUNTS)
        ]
        samples = number_rows(table.x) if table.groups is None else table.groups
        scans = number_rows(np.column_stack([samples, np.nan_to_num(data.rows.y, nan=np.inf)]))
        return {
            "views": views,
            "widths": np.array(widths),
            "scans": scans,
            "most_rows": MOST_HELD_SPECTRA,
        }

    def work(self, spec: BandProcess, data: Standardised) -> float:
        return float(min(len(data.rows.x), MOST_HELD_SPECTRA) ** 3 * len(data.outputs.free))


def _spectrum(spec: BandProcess, table: Table) -> Spectrum:
    if spectrum := spectrum_read_by(table, spec, is_known=True):
        return spectrum
    raise InputError(f"a band process needs a spectrum: at least {FEWEST_CHANNELS} numeric inputs.")
