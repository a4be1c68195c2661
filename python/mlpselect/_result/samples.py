"""What the reports of a calibration and of later samples show, sample by sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from mlpselect._arrays import Floats
from mlpselect._fitted.domain import DistanceParts
from mlpselect._fitted.figures import read_labelled
from mlpselect._fitted.prediction import interval
from mlpselect._fitted.rebuilt import calibration_rows
from mlpselect._fitted.trained import Trained
from mlpselect._result.screen import ODD
from mlpselect._result.spectra import band_effects, calibration_of, leading_steps
from mlpselect._table.cells import read_cells
from mlpselect._table.maps import apply_steps
from mlpselect._table.spectrum import Spectrum, find_spectrum, is_denied

if TYPE_CHECKING:
    from mlpselect._fitted.model import Model
    from mlpselect._result.selection import Selection

CALIBRATION = "calibration"


class Samples(NamedTuple):
    label: str
    x: Floats  # encoded, with no gaps
    parts: DistanceParts | None  # None for rows that were rebuilt from the model
    marked: dict[int, str]  # rows that are to stand out, with their names


class Remark(NamedTuple):
    """A line of a report's list of samples to look at."""

    name: str
    finding: str
    distance: float
    where: str = ""
    values: tuple[float, ...] = ()  # the reference and the prediction, if one is at fault


class Spectra:
    """Sets of spectra, the calibration's first, with the model's pretreatment and bands."""

    def __init__(self, trained: Trained, spectrum: Spectrum, *sets: Samples) -> None:
        self._spectrum, self.sets, self.steps = spectrum, sets, leading_steps(trained)
        self.bands = band_effects(trained, sets[0].x, spectrum, 20)

    def of(self, samples: Samples, is_pretreated: bool) -> tuple[Floats, Floats]:
        """The axis, and the samples' spectra on it."""
        spectrum, values = self._spectrum, samples.x[:, self._spectrum.columns]
        if not is_pretreated:
            return spectrum.positions, values
        steps = spectrum.placed(self.steps)
        values = apply_steps(values, steps, self.sets[0].x[:, spectrum.columns])
        return spectrum.positions[spectrum.kept], values[:, spectrum.kept]


class Review(NamedTuple):
    figures: pd.DataFrame  # of the test samples, or else cross-validated
    is_tested: bool
    spectra: Spectra
    listed: list[Remark]


def calibration_review(selection: Selection) -> Review | None:
    """The spectra, distances and outliers that a report shows, or None without a spectrum."""
    if (found := calibration_of(selection)) is None:
        return None
    trained, spectrum, own, test, screened = found
    names, listed = _names(own.positions, own.names, "row"), []
    for each in screened:
        where = each.output or f"most at {each.channel}"
        values = (each.observed, each.predicted) if each.output else ()
        listed.append(
            Remark(names[each.row], each.finding.replace("_", " "), each.distance, where, values)
        )
    odd = {each.row: names[each.row] for each in screened if each.finding == ODD}
    sets = [Samples(CALIBRATION, own.x, trained.distance_parts(own.x), odd)]
    if test:
        outside = _outside(test.distance, _names(test.positions, test.names, "test row"))
        sets.append(Samples("test", test.x, trained.distance_parts(test.x), outside))
        listed += [
            Remark(name, "test sample outside", test.distance[k]) for k, name in outside.items()
        ]
    figures = selection.figures()
    figures = figures[figures["set"] == ("test" if test else "cross-validation")].assign(
        coverage=selection.test_coverage if test else selection.model.coverage.calibrated
    )
    figures = _with_ranges(figures, (test or own).y, (test or own).distance)
    return Review(figures, test is not None, Spectra(trained, spectrum, *sets), listed)


@dataclass(frozen=True, eq=False)
class Validation:
    """A model's answers for later samples whose reference values are known."""

    level: float
    fingerprint: str
    names: Sequence[str]
    observed: Floats
    predicted: Floats
    bounds: tuple[Floats, Floats]
    distance: Floats
    samples: Samples  # those outside the domain are marked
    spectra: Spectra | None
    listed: list[Remark]
    n_samples: int

    @classmethod
    def of(
        cls, model: Model, X: Any, Y: Any, level: float, names: Sequence[str] | None = None
    ) -> Validation:
        trained = model._trained
        (x, y, numbers), domain = read_labelled(trained, X, Y), trained.domain.get()
        names = _names(range(len(x)), names or read_cells(X, "X").sample_names, "row")
        predicted, (lower, upper) = trained.predictor.predict(x), interval(trained, x, level)
        distance, filled = trained.distance(x), trained.predictor.filled(x)
        later = Samples(
            "these samples", filled, trained.distance_parts(x), _outside(distance, names)
        )
        listed = [Remark(name, "outside", distance[k]) for k, name in later.marked.items()]
        for k, j in np.argwhere(((y < lower) | (y > upper)) & (distance <= 1)[:, None]).tolist():
            where, values = model.output_names[j], (y[k, j], predicted[k, j])
            listed.append(Remark(names[k], "beyond its interval", distance[k], where, values))
        used, spectra = np.flatnonzero(np.isin(trained.inputs.owners, trained.used_inputs)), None
        rows = domain.extent.rows if domain.extent else filled
        if not is_denied(trained.options.ranges) and (
            found := find_spectrum(rows, trained.inputs, used)
        ):
            rebuilt = calibration_rows(domain, np.median(filled, axis=0))
            spectra = Spectra(trained, found, Samples(CALIBRATION, rebuilt, None, {}), later)
        answers = y, predicted, (lower, upper), distance
        count = len(np.unique(numbers))
        return cls(level, trained.fingerprint, names, *answers, later, spectra, listed, count)

    def with_ranges(self, figures: pd.DataFrame) -> pd.DataFrame:
        return _with_ranges(figures, self.observed, self.distance)


def _with_ranges(figures: pd.DataFrame, y: Floats, distance: Floats) -> pd.DataFrame:
    """Each output's figures, with its `lowest` and `highest` value and its count `outside`."""
    outside = ((distance > 1)[:, None] & ~np.isnan(y)).sum(axis=0)
    return figures.assign(lowest=np.fmin.reduce(y), highest=np.fmax.reduce(y), outside=outside)


def _names(positions: Any, names: Sequence[str] | None, word: str) -> list[str]:
    return [(names[k] if names else "") or f"{word} {k + 1}" for k in positions]


def _outside(distance: Floats, names: Sequence[str]) -> dict[int, str]:
    """The rows outside the domain with their names, the furthest first."""
    return {k: names[k] for k in np.argsort(-distance)[: np.count_nonzero(distance > 1)].tolist()}
