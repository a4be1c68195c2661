"""Reads the pickles of the first release, which name its private modules and classes.

Those modules are gone, so a finder serves stand-ins under their names. As soon as the stand-in of
a public class has its state, it turns into today's object by way of records of version 1.
"""

from __future__ import annotations

import math
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

import mlpselect
from mlpselect._storage.migrations.records import from_version_1

_MODULES = {
    "_assess.result": "Assessment OuterFold",
    "_core.jobs": "Rows",
    "_data.inputs": "InputMap",
    "_data.outputs": "OutputMap",
    "_data.schema": "Schema",
    "_data.table": "Table",
    "_data.transforms": "Transform",
    "_deferred": "Deferred",
    "_elimination.run": "_PathScores",
    "_network": "Network",
    "_notices": "Flag Notice",
    "_options": "Options",
    "_predictive.calibration": "Calibration Coverage calibrate",
    "_predictive.domain": "DistanceParts Domain",
    "_predictive.domain_fitting": "fit_domain",
    "_predictive.forecast": "Forecast",
    "_predictive.laplace": "WeightCovariance",
    "_predictive.law": "Law",
    "_predictive.leverage": "Leverage",
    "_predictive.member": "Member",
    "_predictive.mixture": "Mixture",
    "_predictive.scores": "FoldForecast Scores Tally",
    "_predictive.uncertainty": "Region",
    "_results.candidate": "Candidate",
    "_results.model": "Mode Model",
    "_results.posterior": "ParameterLaw",
    "_results.selection": "Comparison Selection TestRows",
    "_search.fitting": "Fitted Standardised",
    "_units.estimate": "UnitEstimate",
    "_units.ladder": "Ladder",
    "_verdict.assembly": "_calibrate_on_new_folds _weight_covariances",
}
_SERVED = {f"mlpselect.{part}" for name in _MODULES for part in (name, name.partition(".")[0])}
_PUBLIC = (
    "Assessment", "Candidate", "Comparison", "Coverage", "DistanceParts", "Flag", "Mode", "Model",
    "Network", "Notice", "Options", "OuterFold", "ParameterLaw", "Region", "Selection",
)  # fmt: skip
# The pickles of these hold only the arguments and attributes that are public.
_UNCHANGED = ("Comparison", "Flag", "Notice")


def stand_in_for_module(name: str) -> ModuleSpec | None:
    loader: Any = _Loader()
    return ModuleSpec(name, loader, is_package=True) if name in _SERVED else None


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for name in _MODULES.get(module.__name__.removeprefix("mlpselect."), "").split():
            setattr(module, name, _stand_in(name))


class _Old:
    """A private object or function of the release. Unpickling fills in its attributes."""

    def __new__(cls, *items: Any) -> Any:
        old = super().__new__(cls)
        vars(old)["items"] = items  # of a named tuple
        return old


def _stand_in(name: str) -> Any:
    if name == "UnitEstimate":
        return _unit_estimate
    today: Any = getattr(mlpselect, name) if name in _PUBLIC else None
    if today is None:
        return type(name, (_Old,), {})
    if name in _UNCHANGED:
        return today

    def become_todays(self: Any, state: Any) -> None:
        # Unpickling has already handed this object on, so it must change in place.
        fields = state[1] if isinstance(state, tuple) else state  # (None, slots)
        built = _convert(name, fields)
        object.__setattr__(self, "__class__", today)
        for attribute in [*getattr(built, "__dict__", ()), *getattr(today, "__slots__", ())]:
            object.__setattr__(self, attribute, getattr(built, attribute))

    return type(name, (today,), {"__slots__": (), "__setstate__": become_todays})


def _today(value: Any) -> Any:
    """What is shared stays shared: each old object is converted once."""
    if type(value) in (tuple, list):
        return type(value)(_today(each) for each in value)
    if not isinstance(value, _Old):
        return value
    state = vars(value)
    if "today" not in state:
        state["today"] = _convert(type(value).__name__, state)
    return state["today"]


def _convert(name: str, state: dict[str, Any]) -> Any:
    fields = {key.lstrip("_"): value for key, value in state.items()}
    if name in _RESHAPED:
        return _RESHAPED[name](fields)
    return _record(_KINDS[name], **fields)


def _record(kind: str, /, **fields: Any) -> Any:
    return from_version_1(kind, {name: _today(value) for name, value in fields.items()})


def _trained(old: dict[str, Any]) -> Any:
    members = tuple(
        _member(vars(member), weight_covariance=covariance)
        for member, covariance in zip(old["members"], _covariances(old), strict=True)
    )
    vars(old["members"][0])["today"] = members[0]  # the domain refers to it
    shares = np.array([member.weight for member in old["members"]])
    predictor = _record(
        "mixture", outputs=old["output_map"], law=old["law"], members=members, shares=shares
    )
    kept = "options inputs used_inputs outputs n_rows log_likelihood fingerprint calibration domain"
    fields = {name: old[name] for name in kept.split()}
    return _record("trained", spec=old["network"], predictor=predictor, **fields)


def _covariances(mixture: dict[str, Any]) -> list[Any]:
    """The release put off those of all members together."""
    state = mixture["weight_covariances"]._state
    if isinstance(state, tuple):
        return [_record("deferred", value=each) for each in state[0]]
    return [
        _record(
            "deferred",
            work="weight_covariance",
            arguments=(member, fitted.data.rows, fitted.law.noise_freedom),
        )
        for fitted in state.args[0]
        for member in fitted.members
    ]


def _member(old: dict[str, Any], **added: Any) -> Any:
    return _record("network_member", **old, **added)


def _deferred(old: dict[str, Any]) -> Any:
    if isinstance(state := old["state"], tuple):
        return _record("deferred", value=state[0])
    # The domain's fourth argument was the covariances, which its member now holds.
    return _record("deferred", work=state.func.__name__.lstrip("_"), arguments=state.args[:3])


def _network(old: dict[str, Any]) -> Any:
    """Its activation was "tanh" unless one was given."""
    activation = None if old["activation"] == "tanh" else old["activation"]
    return _record("spec", engine=None, arguments=old | {"activation": activation})


def _selection(old: dict[str, Any]) -> Any:
    """The release had no headline, and no gaps in fresh U."""
    confirmed = [each for each in old["candidates"] if each._fresh and math.isfinite(each._fresh.u)]
    for candidate in confirmed:
        best = max(confirmed, key=lambda each: each._fresh.u)
        gap, error = best._fresh.lead_over(candidate._fresh)
        object.__setattr__(candidate, "fresh_gap", gap)
        object.__setattr__(candidate, "fresh_gap_se", error)
    first_sentence = old["verdict"].partition(". ")[0].rstrip(".") + "."
    return _record("selection", headline=first_sentence, **old)


def _unit_estimate(*values: Any) -> Any:
    names = ("units", "penalty", "penalty_name", "warnings", "ladder")
    return _record("unit_estimate", **dict(zip(names, values, strict=True)))


_RESHAPED: dict[str, Any] = {
    "Deferred": _deferred,
    "Forecast": lambda old: _record("forecast", shares=old["weights"], **old),
    "Member": _member,
    "Mixture": _trained,
    "Model": lambda old: _record("model", trained=old["mixture"]),
    "Network": _network,
    "Region": lambda old: _record("region", trained=old["mixture"], **old),
    "Selection": _selection,
    "TestRows": lambda old: _record("test_rows", x=old["items"][0], y=old["items"][1]),
}
# The other classes' attributes are their records' fields. A reader passes over any that are spare.
_KINDS = {
    "Assessment": "assessment",
    "Calibration": "calibration",
    "Candidate": "candidate",
    "Coverage": "coverage",
    "DistanceParts": "distance_parts",
    "Domain": "domain",
    "FoldForecast": "fold_forecast",
    "InputMap": "input_map",
    "Ladder": "ladder",
    "Law": "law",
    "Leverage": "leverage",
    "Mode": "mode",
    "Options": "options",
    "OuterFold": "outer_fold",
    "OutputMap": "output_map",
    "ParameterLaw": "parameter_law",
    "Rows": "rows",
    "Schema": "schema",
    "Scores": "scores",
    "Table": "table",
    "Tally": "tally",
    "Transform": "transform",
    "WeightCovariance": "weight_covariance",
    "_PathScores": "path_scores",
}
