"""What each kind of record holds. The names of kinds, fields and work are the pickles' format.

To add a field to a class, add it to its kind, and give it a default in the class or in `added`.
To rename an attribute, keep the field's name: "field=attribute".
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpselect._arrays import Deferred, frozen
from mlpselect._core import Rows
from mlpselect._engines import engine_named, name_of_reader
from mlpselect._findings import Flag, Notice
from mlpselect._fitted.calibration import Calibration, Coverage, ExpectedError, calibrate
from mlpselect._fitted.domain import DistanceParts, Domain, Extent, Leverage
from mlpselect._fitted.domain_fitting import fit_domain
from mlpselect._fitted.model import Mode, Model
from mlpselect._fitted.posterior import ParameterLaw
from mlpselect._fitted.prediction import Region
from mlpselect._fitted.trained import Trained
from mlpselect._models.network import NetworkMember, WeightCovariance
from mlpselect._models.predictor import Blend, Forecast, Law, Member, Mixture, Recipe
from mlpselect._predictors.laplace import weight_covariance
from mlpselect._registry import ENGINES
from mlpselect._result.assessment import Assessment, OuterFold
from mlpselect._result.candidate import Candidate
from mlpselect._result.selection import Comparison, Selection, TestRows
from mlpselect._selection.conclusion import calibrate_on_new_folds
from mlpselect._settings import DECLARED, Options
from mlpselect._spec import Network, Spec
from mlpselect._storage.container import flatten, unflatten
from mlpselect._table.maps import InputMap, MeanMap, OutputMap
from mlpselect._table.missing import AnyLevel, InputLaw
from mlpselect._table.scaling import Transform
from mlpselect._table.schema import Schema
from mlpselect._table.spectrum import Spectrum
from mlpselect._table.table import Table
from mlpselect._transfer.predictor import Standardisation, Transferred
from mlpselect._unit_count.estimate import UnitEstimate
from mlpselect._unit_count.ladder import Ladder
from mlpselect._validation.scores import FoldForecast, PathScores, Scores, Tally

Fields = dict[str, Any]


class UnknownError(Exception):
    """A record names something that only a later version has."""


@dataclass(frozen=True)
class Kind:
    write: Callable[[Any], Fields]
    read: Callable[[Fields], Any]
    made_of: type | None = None
    attributes: tuple[str, ...] = ()  # those that the record holds as they are


def _listed(made_of: Any, fields: str, added: Mapping[str, Any] | None = None) -> Kind:
    """The class is built from its attributes. `added` has the values that older records lack."""
    pairs = (each.rpartition("=") for each in fields.split())
    attributes = {field or attribute.lstrip("_"): attribute for field, _, attribute in pairs}

    def read(record: Fields) -> Any:
        known = {**(added or {}), **record}
        return made_of(**{name: known[f] for f, name in attributes.items() if f in known})

    def write(value: Any) -> Fields:
        return {field: getattr(value, name) for field, name in attributes.items()}

    return Kind(write, read, made_of, tuple(attributes.values()))


def _result(made_of: Any, fields: str, added: Mapping[str, Any] | None = None) -> Kind:
    """Its arrays are read-only, which a pickle forgets."""
    kind = _listed(made_of, fields, added)

    def read(record: Fields) -> Any:
        arrays = {name: frozen(v) for name, v in record.items() if isinstance(v, np.ndarray)}
        return kind.read(record | arrays)

    return dataclasses.replace(kind, read=read)


# Work that was put off stays put off. The order of its arguments is part of the format.
_WORK: dict[str, Callable[..., Any]] = {
    "calibrate": calibrate,
    "calibrate_on_new_folds": calibrate_on_new_folds,
    "fit_domain": fit_domain,
    "weight_covariance": weight_covariance,
}
_WORK_NAMES = {function: name for name, function in _WORK.items()}


def _write_deferred(deferred: Deferred[Any]) -> Fields:
    if (work := deferred.pending) is None:
        return {"value": deferred.get()}
    return {"work": _WORK_NAMES[work.func], "arguments": work.args}


def _read_deferred(record: Fields) -> Deferred[Any]:
    if "value" in record:
        return Deferred.ready(record["value"])
    return Deferred(_WORK[_known(record["work"], _WORK)], *record["arguments"])


def _write_spec(spec: Spec) -> Fields:
    return {"engine": spec._engine, "arguments": spec._arguments()}


def _read_spec(record: Fields) -> Spec:
    """Without an engine it is a network, whose prior may still be open."""
    name = record["engine"]
    made_of = Network if name is None else engine_named(_known(name, ENGINES)).spec_type
    return made_of(**{n: v for n, v in record["arguments"].items() if n in made_of._parameters()})


def _write_member(member: Member) -> Fields:
    """As in a model file, so that an engine has one way to write and one to read."""
    header, numbers = flatten(member.record())
    frame = {"inputs": member.inputs, "outputs": len(member.covariance)}
    return {"engine": name_of_reader(member), **frame, "header": header, "numbers": numbers}


def _read_member(record: Fields) -> Member:
    engine = engine_named(_known(record["engine"], ENGINES))
    entry = unflatten(record["header"], record["numbers"])
    return engine.read_member(entry, record["inputs"], record["outputs"])


def _known(name: str, names: Any) -> str:
    if name not in names:
        raise UnknownError(name)
    return name


_OF_SCORES = "tally log_densities predictions unconverged_share folds centres slips"

KINDS = {
    # What users give.
    "spec": Kind(_write_spec, _read_spec),
    "options": _listed(Options, " ".join(DECLARED)),  # their names are public
    # Results.
    "flag": _listed(Flag, "code message"),
    "notice": _listed(Notice, "message code"),
    "comparison": _listed(Comparison, "difference standard_error"),
    "selection": _result(
        Selection,
        "candidates recommended supported model verdict headline outcome stopped partial warnings "
        "options baseline _table _test _model_scores _further",
    ),
    "candidate": _result(
        Candidate,
        "network label n_parameters flags model u u_se gap gap_se fresh_u fresh_u_se cv aic bic "
        "msep log_evidence effective_parameters test_log_density rmse fresh_rmse test_rmse rows "
        "complexity fresh_gap fresh_gap_se pointwise_u held_out_predictions _scores _fresh",
    ),
    "assessment": _result(
        Assessment,
        "log_density log_density_se rmse rmse_se r_squared coverage coverage_se interval_width "
        "level folds rows pointwise_log_density predictions n_rows input_names output_names "
        "partial warnings options _n_groups",
    ),
    "outer_fold": _result(
        OuterFold, "rows network label stated_log_density log_density rmse warning_codes"
    ),
    "unit_estimate": _result(UnitEstimate, "units penalty penalty_name warnings _ladder"),
    "model": Kind(lambda model: {"trained": model._trained}, lambda r: Model(r["trained"]), Model),
    "mode": _result(Mode, "hidden weight objective times_reached symmetry_factor"),
    "coverage": _result(Coverage, "calibrated uncalibrated widening"),
    "region": _result(Region, "centre covariance radius level _trained"),
    "distance_parts": _result(DistanceParts, "ratios t2 q t2_limit q_limit"),
    "parameter_law": _result(
        ParameterLaw,
        "kind weight_names output_names precision_freedom _member _weight_factor _output_scale "
        "_scale",
    ),
    # Tables.
    "table": _listed(
        Table,
        "x y weights groups inputs outputs source_rows n_given limits spectrum is_filled trust "
        "sample_names notices are_groups_found times failed detected",
    ),
    "spectrum": _listed(Spectrum, "columns positions starts kept"),
    "test_rows": _listed(TestRows, "x y source_rows sample_names notices"),
    "rows": _listed(Rows, "x y weights"),
    "schema": _listed(Schema, "names levels named flat numbered"),
    "input_map": _listed(InputMap, "columns steps centre directions scale warp reference"),
    "output_map": _listed(OutputMap, "transform free matrix offset limits totals mean"),
    "mean_map": _listed(MeanMap, "shift gain softness"),
    "transform": _listed(Transform, "kind power unit"),
    # Models.
    "trained": _listed(
        Trained,
        "spec options inputs used_inputs outputs predictor n_rows log_likelihood fingerprint "
        "calibration domain span runs has_inferred_limits",
    ),
    "mixture": _listed(Mixture, "outputs law members shares input_law any_level"),
    "blended": _listed(Blend, "outputs law members shares parts recipe input_law any_level"),
    "transferred": _listed(
        Transferred,
        "outputs law members shares input_law any_level original standardisation stretch "
        "added_noise figures",
    ),
    "standardisation": _listed(Standardisation, "sources taps into back offset"),
    "input_law": _listed(InputLaw, "columns categories warp centre scale lowest highest loadings"),
    "any_level": _listed(AnyLevel, "categories"),
    "recipe": _listed(Recipe, "centre spread scale freedom"),
    "law": _listed(Law, "noise_freedom freedom inflation adds_uncertainty reach"),
    "member": Kind(_write_member, _read_member),
    # Not as a "member", whose record would work out the weights' covariance.
    "network_member": _listed(
        NetworkMember,
        "inputs hidden activation theta precisions covariance objective times_reached converged "
        "log_evidence effective_weights weight_covariance",
    ),
    "weight_covariance": _listed(WeightCovariance, "factor prior_variances"),
    "calibration": _listed(
        Calibration, "levels marginal joint coverage expected signed unpredicted"
    ),
    "expected_error": _listed(ExpectedError, "rmse kurtosis samples"),
    "domain": _listed(
        Domain,
        "columns steps centre scale q_unit basis deviations landmarks terms relations "
        "constant_columns constants tolerances limits leverage holes extent holds_rows",
    ),
    "extent": _listed(Extent, "span rows"),
    "leverage": _listed(Leverage, "member probes limit"),
    "deferred": Kind(_write_deferred, _read_deferred, Deferred),
    # Scores.
    "tally": _listed(Tally, "table entry_rows"),
    "scores": _listed(Scores, _OF_SCORES),
    "path_scores": _listed(PathScores, _OF_SCORES),
    "fold_forecast": _listed(FoldForecast, "rows outputs forecast unconverged_share"),
    "forecast": _listed(Forecast, "law shares means noise uncertainty varying_noise"),
    "ladder": _listed(
        Ladder,
        "members log_likelihood outputs noise_is_known bound eta n_rows distinct_rows notices "
        "options",
    ),
}
_NAMES = {kind.made_of: name for name, kind in KINDS.items()}


def name_of(value: object) -> str | None:
    if type(value) in _NAMES:
        return _NAMES[type(value)]
    if isinstance(value, Spec):
        return "spec"
    return "member" if name_of_reader(value) else None


def kind_named(name: str) -> Kind:
    return KINDS[_known(name, KINDS)]
