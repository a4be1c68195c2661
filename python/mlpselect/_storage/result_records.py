"""The records that pickles hold besides a model's. Their names and fields are the stored format."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlpselect._arrays import Deferred
from mlpselect._findings import Flag, Notice
from mlpselect._fitted.calibration import calibrate
from mlpselect._fitted.domain import DistanceParts
from mlpselect._fitted.model import Mode, Model
from mlpselect._fitted.posterior import ParameterLaw
from mlpselect._fitted.prediction import Region
from mlpselect._models.predictor import Forecast
from mlpselect._result.assessment import Assessment, OuterFold
from mlpselect._result.candidate import Candidate
from mlpselect._result.selection import Comparison, Selection, TestRows
from mlpselect._selection.conclusion import calibrate_on_new_folds, domain_of, equations_of
from mlpselect._storage.converter import Converter, Fields, Layout, NewerError
from mlpselect._storage.model_records import MODELS
from mlpselect._table.spectrum import Spectrum
from mlpselect._table.table import Table
from mlpselect._unit_count.estimate import UnitEstimate
from mlpselect._unit_count.ladder import Ladder
from mlpselect._validation.scores import HeldOut, PathScores, Scores, Tally

# Work that was put off stays put off. The order of its arguments is part of the format.
_WORK: dict[str, Callable[..., Any]] = {
    "calibrate": calibrate,
    "calibrate_on_new_folds": calibrate_on_new_folds,
    "fit_domain": domain_of,
    "fit_equations": equations_of,
}
_WORK_NAMES = {function: name for name, function in _WORK.items()}


def _deferred(value: Any = None, work: str | None = None, arguments: Any = ()) -> Deferred[Any]:
    if work is None:
        return Deferred.ready(value)
    if work not in _WORK:
        raise NewerError(work)
    return Deferred(_WORK[work], *arguments)


def _fields_of_deferred(deferred: Deferred[Any]) -> Fields:
    if (work := deferred.pending) is None:
        return {"value": deferred.get()}
    return {"work": _WORK_NAMES[work.func], "arguments": work.args}


RESULTS = Converter(
    {
        **MODELS.layouts,
        "deferred": Layout(Deferred, _deferred, _fields_of_deferred),
        "model": Layout(Model, write=lambda model: {"trained": model._trained}),
        "selection": Layout(Selection),
        "candidate": Layout(Candidate, is_read_only=True),
        "assessment": Layout(Assessment, is_read_only=True),
        "outer_fold": Layout(OuterFold, is_read_only=True),
        "unit_estimate": Layout(UnitEstimate, is_read_only=True),
        "region": Layout(Region, is_read_only=True),
        "distance_parts": Layout(DistanceParts, is_read_only=True),
        "parameter_law": Layout(ParameterLaw, is_read_only=True),
        "mode": Layout(Mode),
        "comparison": Layout(Comparison),
        "flag": Layout(Flag),
        "notice": Layout(Notice),
        # What the results' methods work from.
        "table": Layout(Table),
        "spectrum": Layout(Spectrum),
        "test_rows": Layout(TestRows),
        "scores": Layout(Scores),
        "path_scores": Layout(PathScores),
        "tally": Layout(Tally),
        "held_out": Layout(HeldOut),
        "forecast": Layout(Forecast),
        "ladder": Layout(Ladder),
    }
)
# Each has a container of its own, so that the pickler writes it once however many results share it.
SHARED = (Selection, Candidate, Model, Scores, Table)
