"""Choose a small neural network for a table of numbers, and see how sure the choice is."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlpselect._core.thread_limit import answer_to_threadpoolctl as _answer_to_threadpoolctl
from mlpselect._pickles.first_release import serve_old_modules as _serve_old_modules

if TYPE_CHECKING:
    from mlpselect import datasets as datasets
    from mlpselect._assessment.result import Assessment as Assessment
    from mlpselect._assessment.result import OuterFold as OuterFold
    from mlpselect._assessment.run import assess as assess
    from mlpselect._batch.arguments import select_many as select_many
    from mlpselect._elimination.backward import eliminate_inputs as eliminate_inputs
    from mlpselect._errors import InputError as InputError
    from mlpselect._errors import RunWarning as RunWarning
    from mlpselect._errors import SelectionWarning as SelectionWarning
    from mlpselect._errors import TrainingRowsWarning as TrainingRowsWarning
    from mlpselect._files.tables import read_table as read_table
    from mlpselect._findings import Flag as Flag
    from mlpselect._findings import Notice as Notice
    from mlpselect._fitted.calibration import Coverage as Coverage
    from mlpselect._fitted.domain import DistanceParts as DistanceParts
    from mlpselect._fitted.model import Mode as Mode
    from mlpselect._fitted.model import Model as Model
    from mlpselect._fitted.model import load as load
    from mlpselect._fitted.posterior import ParameterLaw as ParameterLaw
    from mlpselect._fitted.prediction import Region as Region
    from mlpselect._optimize.suggest import suggest as suggest
    from mlpselect._result.candidate import Candidate as Candidate
    from mlpselect._result.selection import Comparison as Comparison
    from mlpselect._result.selection import Selection as Selection
    from mlpselect._select import cross_validate as cross_validate
    from mlpselect._select import fit as fit
    from mlpselect._select import select as select
    from mlpselect._spec.band_process import BandProcess as BandProcess
    from mlpselect._spec.candidates import Network as Network
    from mlpselect._spec.gaussian_process import GaussianProcess as GaussianProcess
    from mlpselect._spec.options import Options as Options
    from mlpselect._spec.regressions import PLS as PLS
    from mlpselect._spec.regressions import Polynomial as Polynomial
    from mlpselect._train.entry import train as train
    from mlpselect._unit_count.estimate import UnitEstimate as UnitEstimate
    from mlpselect._unit_count.estimate import estimate_units as estimate_units
    from mlpselect._validation.kennard_stone import kennard_stone as kennard_stone

__version__ = "0.2.0"

_serve_old_modules()
_answer_to_threadpoolctl()

# Each name is imported on first use, so that importing the package costs next to nothing.
_HOMES = {
    "_assessment.run": ["assess"],
    "_assessment.result": ["Assessment", "OuterFold"],
    "_batch": ["select_many"],
    "_fitted.calibration": ["Coverage"],
    "_result.candidate": ["Candidate"],
    "_fitted.domain": ["DistanceParts"],
    "_optimize.suggest": ["suggest"],
    "_elimination.backward": ["eliminate_inputs"],
    "_errors": ["InputError", "RunWarning", "SelectionWarning", "TrainingRowsWarning"],
    "_files.tables": ["read_table"],
    "_fitted.model": ["Mode", "Model", "load"],
    "_spec.candidates": ["Network"],
    "_findings": ["Flag", "Notice"],
    "_spec.regressions": ["PLS", "Polynomial"],
    "_spec.band_process": ["BandProcess"],
    "_spec.gaussian_process": ["GaussianProcess"],
    "_spec.options": ["Options"],
    "_fitted.posterior": ["ParameterLaw"],
    "_train.entry": ["train"],
    "_select": ["cross_validate", "fit", "select"],
    "_result.selection": ["Comparison", "Selection"],
    "_fitted.prediction": ["Region"],
    "_unit_count.estimate": ["UnitEstimate", "estimate_units"],
    "_validation.kennard_stone": ["kennard_stone"],
}
_SUBMODULES = ["datasets", "plot", "sklearn"]

if not TYPE_CHECKING:
    __all__ = sorted(name for names in [*_HOMES.values(), ["datasets"]] for name in names)

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return import_module(f"mlpselect.{name}")
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"mlpselect.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'mlpselect' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
