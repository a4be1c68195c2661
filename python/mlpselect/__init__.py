"""Choose a small neural network for a table of numbers, and see how sure the choice is."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlpselect._pickles import serve_old_modules as _serve_old_modules

if TYPE_CHECKING:
    from mlpselect import datasets as datasets
    from mlpselect._batch.arguments import select_many as select_many
    from mlpselect._batch.predict import predict_many as predict_many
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
    from mlpselect._models.band_process import BandProcess as BandProcess
    from mlpselect._models.gaussian_process import GaussianProcess as GaussianProcess
    from mlpselect._models.pls import PLS as PLS
    from mlpselect._models.polynomial import Polynomial as Polynomial
    from mlpselect._optimize.suggest import suggest as suggest
    from mlpselect._result.assessment import Assessment as Assessment
    from mlpselect._result.assessment import OuterFold as OuterFold
    from mlpselect._result.candidate import Candidate as Candidate
    from mlpselect._result.selection import Comparison as Comparison
    from mlpselect._result.selection import Selection as Selection
    from mlpselect._selection.assessment import assess as assess
    from mlpselect._selection.elimination import eliminate_inputs as eliminate_inputs
    from mlpselect._selection.select import cross_validate as cross_validate
    from mlpselect._selection.select import fit as fit
    from mlpselect._selection.select import select as select
    from mlpselect._selection.train import train as train
    from mlpselect._settings import Options as Options
    from mlpselect._spec import Network as Network
    from mlpselect._unit_count.estimate import UnitEstimate as UnitEstimate
    from mlpselect._unit_count.estimate import estimate_units as estimate_units
    from mlpselect._validation.kennard_stone import kennard_stone as kennard_stone

__version__ = "0.2.0"

_serve_old_modules()
import_module("mlpselect._cpu")  # loads OpenMP, so that threadpoolctl finds it

# Each name is imported on first use, so that importing the package costs next to nothing.
_HOMES = {
    "_selection.assessment": ["assess"],
    "_result.assessment": ["Assessment", "OuterFold"],
    "_batch": ["predict_many", "select_many"],
    "_fitted.calibration": ["Coverage"],
    "_result.candidate": ["Candidate"],
    "_fitted.domain": ["DistanceParts"],
    "_optimize.suggest": ["suggest"],
    "_selection.elimination": ["eliminate_inputs"],
    "_errors": ["InputError", "RunWarning", "SelectionWarning", "TrainingRowsWarning"],
    "_files.tables": ["read_table"],
    "_fitted.model": ["Mode", "Model", "load"],
    "_spec": ["Network"],
    "_findings": ["Flag", "Notice"],
    "_models.pls": ["PLS"],
    "_models.polynomial": ["Polynomial"],
    "_models.band_process": ["BandProcess"],
    "_models.gaussian_process": ["GaussianProcess"],
    "_settings": ["Options"],
    "_fitted.posterior": ["ParameterLaw"],
    "_selection.train": ["train"],
    "_selection.select": ["cross_validate", "fit", "select"],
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
