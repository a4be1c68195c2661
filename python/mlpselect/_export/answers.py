"""Made-up rows to ask a model about, and what it says of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._fitted.domain import Extent
from mlpselect._fitted.made_up import MadeUp
from mlpselect._fitted.trained import Trained
from mlpselect._transfer.predictor import Transferred

# Made-up rows are in turn like the known ones, all over the domain, and between levels too.
KINDS = 3
_MARGIN = 0.05  # of the range
_PARTS = 5  # of the known rows, if one part is held out
_ROWS_PER_INPUT = 5  # with fewer, new rows lie in directions that no made-up row takes
_SPREADINGS = 12  # each reaches about a quarter of the points that are left
_FEWEST_GIVEN_ROWS = 40  # or a quarter of the training rows


def questions_for(
    trained: Trained, given: Floats | None, counts: tuple[int, int], rng: np.random.Generator
) -> Floats:
    """Encoded rows: `counts[0]` to validate on, then `counts[1]` to train on. Few ones repeat."""
    domain = trained.domain.get()
    if given is not None and len(given) < min(_FEWEST_GIVEN_ROWS, trained.n_rows / 4):
        raise InputError(f"X has too few rows to imitate the model on: {len(given)}.")
    if not (extent := domain.extent if given is None else Extent.of(given)):
        raise InputError(
            "this model was saved by the first release, which kept too little of its training "
            "inputs to imitate it on. Give them: compact(X) (--compact --rows)."
        )
    rows = (extent := extent if given is not None else _held(trained, extent)).rows
    # New rows also fall a little beyond the range, though not across zero.
    beyond = extent.span + _MARGIN * np.ptp(extent.span, axis=0) * [[-1], [1]]
    beyond = np.where(beyond * extent.span > 0, beyond, extent.span)
    span = np.where((rows == rows.round()).all(axis=0), extent.span, beyond)
    # Where rows are few for their width, only others can show what a new one will do.
    is_sparse = 2 * _PARTS <= len(rows) < _ROWS_PER_INPUT * rows.shape[1]
    sources = np.split(rng.permutation(rows), [len(rows) // _PARTS]) if is_sparse else [rows, rows]
    drawn = []
    for own, count in zip(sources, (each // KINDS for each in counts), strict=True):
        maker = MadeUp(own, trained.inputs.categories, span, rng)
        kinds = [
            maker.rows(count, domain.distance, wide=kind > 0, between_levels=kind > 1)
            for kind in range(KINDS)
        ]
        # On a grid that was mostly run, few of those reach the points that were not, which are the
        # very ones that will be asked about. So all points of the grid start further draws.
        for _ in range(_SPREADINGS * int(maker.are_near_known(kinds[1]).mean() > 0.5)):
            further = MadeUp(kinds[1], trained.inputs.categories, span, rng)
            grid = np.vstack([kinds[1], further.rows(2 * count, domain.distance, wide=True)])
            kinds[1] = np.unique(grid, axis=0)
        each = [rows[np.resize(rng.permutation(len(rows)), count)] for rows in kinds]
        drawn.append(np.stack(each, axis=1).reshape(KINDS * count, -1))
    return np.vstack(drawn)


def _held(trained: Trained, extent: Extent) -> Extent:
    """The extent of a process's real rows, which reach further, if they can be recovered."""
    varies = np.flatnonzero(np.ptp(extent.span, axis=0))
    for member in () if isinstance(trained.predictor, Transferred) else trained.predictor.members:
        inputs = member.inputs
        is_plain = inputs.directions is None and not inputs.steps
        if (
            is_plain
            and (z := member.held_rows) is not None
            and np.isin(varies, inputs.columns).all()
        ):
            values, rows = z * inputs.scale + inputs.centre, np.tile(extent.span[0], (len(z), 1))
            rows[:, inputs.columns] = inputs.warp.inverse(values) if inputs.warp else values
            # They come back with rounding errors, which must not cross zero or break a count.
            rows = np.where(extent.span[0] == 0, rows.clip(0), rows)
            is_whole = (extent.rows == extent.rows.round()).all(axis=0)
            return Extent.of(np.where(is_whole, rows.round(), rows))
    return extent


_ROWS_AT_ONCE = 1_000
_MEDIAN_SIZE = 0.6745  # of a Gaussian error, in deviations
_OUTLIER = 5.0  # in deviations, by the median. Student's t at 5 degrees passes it once in 300.


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's standardised moments at some rows. All but the last are rows x free outputs."""

    centres: Floats
    function: Floats  # its variance
    noise: Floats  # its scale, squared
    errors: Floats  # the mean square that a new row's error will have, if it is no outlier
    stretch: Floats  # the square of the slope of the data's units
    correlation: Floats

    @classmethod
    def of(cls, trained: Trained, x: Floats) -> Answers:
        predictor, outputs = trained.predictor, trained.predictor.outputs
        by_row, total = [], np.zeros(predictor.typical_noise.shape)
        for rows in np.array_split(x, 1 + len(x) // _ROWS_AT_ONCE):
            forecast = predictor.forecast(rows)
            whole, function = forecast.covariance(), forecast.covariance(noise=False)
            noise = np.einsum("kii->ki", forecast.noise)
            by_row.append([forecast.mean, np.einsum("kii->ki", function), noise])
            deviations = np.sqrt(np.einsum("kii->ki", whole))
            total += (whole / deviations[:, :, None] / deviations[:, None]).sum(axis=0)
        centres, function, noise = np.concatenate(by_row, axis=1)
        slopes = outputs.transform.log_slope(outputs.to_data(centres))[:, outputs.free]
        stretch = np.exp(-2 * slopes)
        variances = function + predictor.law.variance_factor * noise
        errors = variances * _share_of_variance(
            trained, (variances * stretch)[::KINDS].mean(axis=0)
        )
        # Without noise they vanish at the training rows, where no imitation could match them.
        errors = np.maximum(errors, np.median(errors[::KINDS], axis=0))
        return cls(centres, function, noise, errors, stretch, (total + total.T) / (2 * len(x)))


def _share_of_variance(trained: Trained, mean_variance: Floats) -> Floats:
    """The mean square of the held-out errors that are no outliers, over the model's variance.

    Outliers widen the intervals and raise the RMSE, and any imitation looks close beside them.
    """
    calibration, outputs = trained.calibration.get(), trained.predictor.outputs
    squares = calibration.marginal[:, outputs.free] ** 2
    ordinary = squares <= (_OUTLIER * calibration.multiples(0.5)[outputs.free] / _MEDIAN_SIZE) ** 2
    share = squares.mean(axis=0, where=ordinary)
    if calibration.expected is None:
        return np.asarray(share)
    # The calibration never narrows intervals much, and made-up rows can be less sure than real
    # ones. The RMSE knows of neither.
    by_rmse = (calibration.expected.rmse[outputs.free] / outputs.scale) ** 2 / mean_variance
    return np.asarray(share * np.clip(by_rmse / squares.mean(axis=0), 1e-12, 1))
