"""Band processes: the evidence weighs a spectrum's bands, their widths and its pretreatments."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._core.band_process import BandFit, BandJob
from mlpselect._engines.band_kernels import Bands, bend_shapes
from mlpselect._engines.base import Engine, Family, Fitted, Request, Size, Traits
from mlpselect._engines.noise_covariance import correlation_across_gaps
from mlpselect._engines.pretreated import by_output, pretreated, spectrum_read_by
from mlpselect._errors import InputError
from mlpselect._predictors.band_process import BandKernel, BandMember
from mlpselect._predictors.law import Law
from mlpselect._predictors.mixture import Mixture
from mlpselect._runner.runner import Runner
from mlpselect._spec.band_process import BandProcess
from mlpselect._storage.container import Entry
from mlpselect._table.maps import InputMap
from mlpselect._table.scaling import number_rows
from mlpselect._table.spectrum import FEWEST_CHANNELS, Spectrum
from mlpselect._validation.folds import FoldHabits
from mlpselect._validation.training import TrainingSet

# The predictive variance is itself uncertain, so its tails are a little heavy.
_LAW = Law(math.inf, 16.0, 1.0, adds_uncertainty=True, reach=math.inf)
# Narrow bands pay where a constituent has a peak of its own, and wide ones where it has not.
BAND_COUNTS = (1, 4, 10, 40)
# The weights were fitted to these rows, so the evidence overstates its case, and the more so the
# more weights there are. A fit pays this much log evidence for each root of its number of bands.
_PRICE_OF_BANDS = 2.0
# Two fits' log evidence differs by luck in proportion to the root of the rows. Those within about
# this many such roots count nearly alike, since their mean errs less than the seeming best.
_TEMPERATURE = 2.0
_LEAST_SHARE = 0.03
# A round costs rows^3, and the bands' weights are well known long before the function is.
_WEIGHING_ROWS = 600
# The member holds its rows, and a square matrix of them for each output.
MOST_ROWS = 1_500
_CELLS_AT_ONCE = 20_000_000
_NO_BEND = 1e-3  # of the noise's variance: a Matérn kernel with less is left out
_MOST_SCORES = 10_000
_EXTREME = 1e60


@dataclass(frozen=True, eq=False)
class _Problem:
    """One request's rows under one pretreatment."""

    inputs: InputMap
    z: Floats
    y: Floats
    row_weights: Floats
    projection: Floats
    length_scales: Floats
    widths: list[Bands]
    jobs: list[BandJob]  # one for each of those

    def member(self, fits: Sequence[BandFit], shares: Floats) -> BandMember:
        """With the mean of the widths' kernels. `shares` are widths x outputs."""
        each = list(zip(self.widths, fits, shares[:, :, None], strict=True))
        columns = np.sum([s * bands.column_variances(f.weights) for bands, f, s in each], axis=0)
        bends = np.sum([s * f.weights[:, bands.count :] for bands, f, s in each], axis=0)
        noise = np.sum([s[:, 0] * f.noise for _, f, s in each], axis=0)
        bends[bends < _NO_BEND * noise[:, None]] = 0
        kernel = BandKernel(columns, self.projection, self.length_scales, bends)
        precisions = ~np.isnan(self.y.T) * self.row_weights / noise[:, None]
        bare = BandMember(self.inputs, kernel, self.z, precisions, precisions, np.diag(noise))
        pairs = zip(bare.whitenings, np.nan_to_num(self.y.T), strict=True)
        coefficients = np.array([w.T @ (w @ y) for w, y in pairs])
        covariance = bare.covariance
        if len(noise) > 1:
            # Each row's leave-one-out error in its own deviations, with 0 / 0 for a gap.
            with np.errstate(invalid="ignore"):
                errors = coefficients / [np.linalg.norm(w, axis=0) for w in bare.whitenings]
            covariance = correlation_across_gaps(errors.T) * np.sqrt(np.outer(noise, noise))
        member = replace(bare, coefficients=coefficients, covariance=covariance)
        vars(member)["whitenings"] = bare.whitenings
        return member


class BandProcessEngine(Engine):
    spec_type = BandProcess
    member_type = BandMember
    traits = Traits(FoldHabits(is_repeated=False))

    def size(self, spec: BandProcess, training: TrainingSet) -> Size:
        _spectrum(spec, training)
        inputs, outputs = training.standardised_for(spec).inputs, training.table.free_outputs
        return Size(Family.GAUSSIAN_PROCESS, (inputs.width + 1) * len(outputs))

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> list[Fitted]:
        fitted: list[Fitted] = []
        while waiting := requests[len(fitted) :]:
            batch = [list(_problems(waiting[0]))]
            cells = sum(job.x.size for problem in batch[0] for job in problem.jobs)
            batch += (list(_problems(each)) for each in waiting[1 : _CELLS_AT_ONCE // cells])
            jobs = [job for problems in batch for problem in problems for job in problem.jobs]
            fits = iter(runner.run(BandJob.run, jobs, label))
            for request, problems in zip(waiting, batch, strict=False):
                own = [list(islice(fits, len(problem.jobs))) for problem in problems]
                fitted.append(Fitted.of(request, _averaged(request, problems, own)))
        return fitted

    def read_member(self, entry: Entry, inputs: InputMap, outputs: int) -> BandMember:
        def moderate(name: str, *shape: int | range, least: float = 0) -> Floats:
            values = entry[name].array(*shape)
            entry[name].require(((least <= values) & (values <= _EXTREME)).all(), "moderate")
            return values

        width, some = inputs.width, range(1, _MOST_SCORES)
        rows = moderate("rows", range(1, MOST_ROWS + 1), width, least=-_EXTREME)
        projection = moderate("projection", width, some, least=-_EXTREME)
        lengths = moderate("length_scales", some, projection.shape[1], least=1 / _EXTREME)
        precisions = moderate("row_precisions", outputs, len(rows))
        entry["row_precisions"].require(precisions.any(axis=1).all(), "of a row for each output")
        return BandMember(
            inputs,
            BandKernel(
                moderate("column_variances", outputs, width),
                projection,
                lengths,
                moderate("bend_variances", outputs, len(lengths)),
            ),
            rows,
            precisions,
            moderate("coefficients", outputs, len(rows), least=-_EXTREME),
            entry["covariance"].covariance(outputs),
        )


def _spectrum(spec: BandProcess, training: TrainingSet) -> Spectrum:
    if spectrum := spectrum_read_by(training.table, spec, is_known=True):
        return spectrum
    raise InputError(f"a band process needs a spectrum: at least {FEWEST_CHANNELS} numeric inputs.")


def _problems(request: Request) -> Iterator[_Problem]:
    spec, training, rows = request.spec, request.training, request.data.rows
    assert isinstance(spec, BandProcess)
    spectrum, table = _spectrum(spec, training), training.table
    given = spec.bands or request.options.bands
    # Scans of one sample share the error of one reference value, and a copy of a row is no new
    # measurement. The evidence would take either as proof that there is no noise.
    samples = (
        number_rows(table.x[training.rows]) if table.groups is None else table.groups[training.rows]
    )
    scans = number_rows(np.column_stack([samples, np.nan_to_num(rows.y, nan=np.inf)]))
    firsts, generator = np.unique(scans, return_index=True)[1], np.random.default_rng(request.seed)
    held = np.sort(_first_of_each(rows.y[firsts], generator.permutation(len(firsts)), MOST_ROWS))
    y, weights = rows.y[firsts[held]], _means(rows.weights[:, None], scans)[held, 0]
    weights, order = (
        np.maximum(weights / weights.mean(), _EXTREME**-0.5),
        generator.permutation(len(y)),
    )
    is_weighed = np.cumsum(~np.isnan(y[order]), axis=0)[np.argsort(order)] <= _WEIGHING_ROWS
    weighed = np.where(is_weighed, y, np.nan)

    views = [v for v in pretreated(table, spec, training.rows, spectrum) if v.is_seen.any()]
    if not views:
        raise InputError("a band process needs spectra that differ once they are pretreated.")
    for view in views:
        z = _means(view.z, scans)[held]
        projection, lengths = bend_shapes(view, z)
        points = tuple((z @ projection) / lengths[:, None])
        widths = [Bands.of(view, spectrum, count) for count in ([given] if given else BAND_COUNTS)]
        jobs = [bands.job(z, points, weighed, weights) for bands in widths]
        yield _Problem(view.inputs, z, y, weights, projection, lengths, widths, jobs)


def _first_of_each(y: Floats, order: Indices, count: int) -> Indices:
    """That many rows, taken in this order from each output's, so that a rare one keeps its own."""
    is_measured = ~np.isnan(y[order])
    places = np.where(is_measured, np.cumsum(is_measured, axis=0), len(y)).min(axis=1)
    return order[np.argsort(places, kind="stable")[:count]]


def _means(values: Floats, numbers: Indices) -> Floats:
    order, counts = np.argsort(numbers, kind="stable"), np.bincount(numbers)
    if len(counts) == len(values):
        return values[order]
    return np.asarray(np.add.reduceat(values[order], counts.cumsum() - counts) / counts[:, None])


def _averaged(request: Request, problems: list[_Problem], fits: list[list[BandFit]]) -> Mixture:
    rows = (~np.isnan(problems[0].jobs[0].y)).sum(axis=0)
    evidence = np.array([[fit.log_evidence for fit in own] for own in fits])
    counts = np.array([[[bands.count] for bands in problem.widths] for problem in problems])
    merits = (evidence - _PRICE_OF_BANDS * np.sqrt(counts)) / (_TEMPERATURE * np.sqrt(rows))
    merits = np.maximum(merits, -_EXTREME)
    shares = _normalised(np.exp(merits - merits.max(axis=(0, 1))).sum(axis=1))
    shares = _normalised(shares * (shares >= _LEAST_SHARE))
    kept = [p for p in np.argsort(-shares.sum(axis=1), kind="stable") if shares[p].any()]
    members = [
        problems[p].member(fits[p], _normalised(np.exp(merits[p] - merits[p].max(axis=0))))
        for p in kept
    ]
    parts = [Mixture(request.data.outputs, _LAW, (each,), np.ones(1)) for each in members]
    return by_output(parts, shares[kept])


def _normalised(values: Floats) -> Floats:
    return np.asarray(values / values.sum(axis=0))


ENGINE = BandProcessEngine()
