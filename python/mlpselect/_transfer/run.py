"""Model.transfer: from a model and a few samples to a model for another instrument."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Bools, Deferred, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._fitted.rebuilt import calibration_rows
from mlpselect._fitted.trained import Trained
from mlpselect._table.cells import declared_codes, read_cells, without_codes
from mlpselect._table.scaling import root_mean_squares, span_of
from mlpselect._table.schema import read_measured
from mlpselect._table.values import refuse_codes
from mlpselect._transfer import samples
from mlpselect._transfer.domain import new_domain
from mlpselect._transfer.errors import Carried, corrected_and_calibrated, held_out_corrected
from mlpselect._transfer.grids import FEWEST_CHANNELS, Grids, match_grids
from mlpselect._transfer.predictor import FIGURES, MOST_TRANSFERS, Standardisation, Transferred
from mlpselect._transfer.standardisation import Estimators, averaged

if TYPE_CHECKING:
    import pandas


_Fit = Callable[[Floats, Floats], list[Standardisation]]

_MOST_FOLDS = 20
# Estimators are weighted by their held-out mean square to this power. The best of a few samples
# is partly luck, so equals share, while one with twice the error gets a sixteenth.
_POWER = -2
# Of the error with a correction alone: what moving the spectra too must bring it below.
_WORTH_MOVING = 0.8
_STILL_INSIDE = 0.8  # the share of samples that shows the instrument to be as it was
_WEAK = 0.7  # of an output's deviation: an error that leaves half of its variance unexplained


def transfer(
    trained: Trained, X_new: Any, Y: Any, X_original: Any
) -> tuple[Trained, list[Finding]]:
    grids, new, y, original = _read(trained, X_new, Y, X_original)
    numbers = samples.number_samples(X_new, new if original is None else original, y)
    samples.require_enough(trained, numbers, y, is_paired=original is not None)
    folds = [numbers % _MOST_FOLDS == fold for fold in np.unique(numbers % _MOST_FOLDS)]
    observed = None if y is None else trained.predictor.outputs(y)
    if original is not None:
        carried = _standardise(trained, grids, new, original, folds, samples.sample_names(X_new))
    else:
        assert observed is not None
        carried = _resample(trained, grids, new, observed, folds, numbers)
    predictor, calibration = corrected_and_calibrated(trained, carried, y, original, folds, numbers)
    moved = replace(
        trained,
        inputs=grids.inputs,
        used_inputs=grids.used_inputs,
        predictor=predictor,
        span=None if trained.span is None else _span(trained, grids, new),
        runs=None,
        equations=None,
        calibration=Deferred.ready(calibration),
        domain=carried.domain,
    )
    return moved, list(_findings(trained, predictor, grids))


def _span(trained: Trained, grids: Grids, new: Floats) -> Floats:
    """The new instrument's lows and highs, by which codes for "not measured" show."""
    is_alike = grids.inputs == trained.inputs
    rows = np.vstack([new, trained.span]) if is_alike and trained.span is not None else new
    return span_of(rows, grids.inputs.categories)


def _read(
    trained: Trained, X_new: Any, Y: Any, X_original: Any
) -> tuple[Grids, Floats, Floats | None, Floats | None]:
    if Y is None and X_original is None:
        raise InputError(
            "a transfer needs the samples' reference values as Y= (--targets), or their spectra "
            "from the original instrument as X_original= (--original), or both."
        )
    if isinstance(trained.predictor, Transferred) and trained.predictor.depth >= MOST_TRANSFERS:
        raise InputError(
            f"this model has been transferred {MOST_TRANSFERS} times. Start from an earlier one."
        )
    cells = read_cells(X_new, "X_new")
    codes, grids = declared_codes(trained.options.missing, cells), match_grids(trained, cells)
    new = grids.inputs.read(without_codes(cells, codes), "X_new", grids.used_inputs)
    y = original = None
    if len(new) > samples.MOST_SAMPLES:
        raise InputError(
            f"a transfer takes at most {samples.MOST_SAMPLES:,} samples, not {len(new):,}."
        )
    outputs = trained.predictor.outputs
    if X_original is not None:
        if not len(grids.old.columns):
            raise InputError(
                f"X_original is for a model of spectra: {FEWEST_CHANNELS} inputs or more whose "
                "names differ only in a number. Give reference values (Y) alone."
            )
        original = trained.inputs.read(X_original, "X_original", trained.used_inputs)
        counts = len(new), len(original)
        original = original[samples.paired_order(X_new, X_original, "X_original", counts)]
    if Y is not None:
        y = read_measured(
            trained.outputs, without_codes(read_cells(Y, "Y"), codes), "Y", outputs.free
        )
        y = y[samples.paired_order(X_new, Y, "Y", (len(new), len(y)))]
        if codes != ():
            refuse_codes(y, trained.outputs.names, cells.place)
        if not (possible := np.isfinite(outputs.log_slope(y))).all():
            raise InputError(f"row {possible.argmin() + 1} of Y must be positive for this model.")
    if codes != ():
        refuse_codes(new, [grids.inputs.names[j] for j in grids.inputs.owners], cells.place)
    return grids, new, y, original


def _standardise(
    trained: Trained,
    grids: Grids,
    new: Floats,
    original: Floats,
    folds: list[Bools],
    names: list[str] | None,
) -> Carried:
    """The samples after a standardisation whose stages average their versions by held-out error."""
    domain, centre = trained.domain.get(), trained.predictor.centre
    calibration = calibration_rows(domain, original.mean(axis=0))
    estimators = Estimators(grids, calibration)
    untouched, channels = estimators.resampling(new), grids.old.columns
    samples.require_same_samples(untouched[:, channels], original[:, channels], names)
    wanted = centre(original)

    def weigh(fit: _Fit) -> tuple[Floats, Floats]:
        """The share of each map that `fit` gives, and their mean's held-out rows."""
        by_fold = [[each(new[own]) for each in fit(new[~own], original[~own])] for own in folds]
        order = np.argsort(np.concatenate([np.flatnonzero(own) for own in folds]))
        rows = np.concatenate(by_fold, axis=1)[:, order]
        squares = np.array([((centre(each) - wanted) ** 2).mean(axis=0) for each in rows])
        merits = _POWER * np.log(squares + np.finfo(float).tiny).mean(axis=1)
        shares = np.exp(merits - np.logaddexp.reduce(merits))
        return shares, np.tensordot(shares, rows, 1)

    def both_stages(ours: Floats, theirs: Floats) -> list[Standardisation]:
        return estimators.filtered(
            averaged(estimators.piecewise(ours, theirs), first), ours, theirs
        )

    first = weigh(estimators.piecewise)[0]
    second, held_out = weigh(both_stages)
    return Carried(
        averaged(both_stages(new, original), second),
        untouched,
        held_out,
        Deferred.ready(new_domain(domain, grids, calibration, new, original, folds)),
    )


def _resample(
    trained: Trained,
    grids: Grids,
    new: Floats,
    observed: Floats,
    folds: list[Bools],
    numbers: Indices,
) -> Carried:
    """The samples without pairs: resampled, and moved to the calibration's mean if that helps."""
    is_as_before = not grids.is_resampled and (trained.distance(new) <= 1).mean() >= _STILL_INSIDE
    if is_as_before or not len(grids.old.columns):
        return Carried(None, new, new, trained.domain)
    domain, width = trained.domain.get(), len(trained.inputs.owners)
    plain = Estimators(grids, np.empty((0, width)))
    untouched = plain.resampling(new)
    calibration = calibration_rows(domain, untouched.mean(axis=0))
    own_domain = Deferred.ready(new_domain(domain, grids, calibration, new, None, folds))
    shifted = plain.shifted(plain.resampling, new, calibration)

    def log_error(rows: Floats) -> float:
        predicted = trained.predictor.centre(rows)
        errors = (
            held_out_corrected(predicted, observed, folds, numbers, is_standardised=False)
            - observed
        )
        return float(np.log(root_mean_squares(errors, observed) + np.finfo(float).tiny).mean())

    if log_error(shifted(new)) < log_error(untouched) + np.log(_WORTH_MOVING):
        return Carried(shifted, untouched, shifted(new), own_domain)
    standardisation = plain.resampling if grids.is_resampled else None
    return Carried(standardisation, untouched, untouched, own_domain)


def _findings(trained: Trained, predictor: Transferred, grids: Grids) -> Iterator[Finding]:
    if grids.is_resampled:
        yield Finding("resampled", new=str(grids.new), old=str(grids.old))
    # The original's standardised outputs had a deviation of 1.
    weak = predictor.outputs.free[np.diag(predictor.added_noise) > _WEAK**2]
    if len(weak):
        yield Finding("weak_transfer", names=[trained.outputs.names[j] for j in weak], share=_WEAK)


def transfer_figures(trained: Trained) -> pandas.DataFrame | None:
    import pandas

    if not isinstance(trained.predictor, Transferred):
        return None
    frame = pandas.DataFrame(trained.predictor.figures, columns=list(FIGURES), copy=True)
    frame.insert(0, "output", list(trained.outputs.names))
    return frame.astype({"samples": int})
