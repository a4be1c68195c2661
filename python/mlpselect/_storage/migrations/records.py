"""Builds today's objects from the records of version 1, which pickles of the second release hold.

Each record was a call of `restore` of its own, so its fields arrive already migrated.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from mlpselect._arrays import Deferred
from mlpselect._core import Problem, Rows, native
from mlpselect._models.network import NetworkMember, WeightCovariance
from mlpselect._models.predictor import AVERAGING_ROUNDS, Forecast
from mlpselect._settings import Options
from mlpselect._spec import Network, Spec
from mlpselect._storage.container import Numbers
from mlpselect._storage.converter import Fields
from mlpselect._storage.migrations.model_files import member, spec_name
from mlpselect._storage.result_records import RESULTS
from mlpselect._table.scaling import Transform
from mlpselect._table.spectrum import spectrum_for
from mlpselect._validation.scores import HeldOut


def from_version_1(name: str, old: Fields) -> Any:
    return _CHANGED[name](old) if name in _CHANGED else _built(name, old)


def _built(name: str, old: Fields, /, **changed: Any) -> Any:
    return RESULTS.layout(name).make(old | changed)


def _member(old: Fields) -> Any:
    """It was written as in a model file."""
    header = json.loads(json.dumps(old["header"]), object_hook=Numbers(old["numbers"]).value_of)
    return RESULTS.read(member(old["engine"], header, lambda: old["inputs"]))


def _network_member(old: Fields) -> Any:
    deferred = old.get("weight_covariance")
    return _built("network_member", old, weight_covariance=deferred and deferred.get())


def _deferred(old: Fields) -> Any:
    if old.get("work") == "weight_covariance":  # no longer put off
        return Deferred(_weight_covariance, *old["arguments"])
    return _built("deferred", old)


def _weight_covariance(fit: NetworkMember, rows: Rows, noise_freedom: float) -> WeightCovariance:
    problem = Problem(
        rows,
        fit.hidden,
        fit.activation,
        noise_covariance=fit.covariance,
        noise_freedom=noise_freedom,
    )
    factor, prior = native().weight_covariance(problem, fit.theta, fit.precisions)
    return WeightCovariance(factor, prior if prior.size else None)


def _settle_activation(fitted: Iterable[Spec], options: Options) -> None:
    """Leaves tanh units open where the option gives them, as today's fitted networks do.

    It changes the networks in place, since other objects of the pickle already hold them.
    """
    for spec in fitted:
        if isinstance(spec, Network) and spec.activation != "logistic":
            object.__setattr__(spec, "activation", None if options.activation == "tanh" else "tanh")


def _with_networks(name: str, holders: str, old: Fields) -> Any:
    _settle_activation((each.network for each in old[holders]), old["options"])
    return _built(name, old)


def _trained(old: Fields) -> Any:
    _settle_activation([old["spec"]], old["options"])
    predictor = replace(old["predictor"], threads=old["options"].threads)
    return _built("trained", old, predictor=predictor)


def _table(old: Fields) -> Any:
    """A spectrum used to be looked for at each use."""
    every_input = range(len(old["inputs"].names))
    return _built("table", old, detected=spectrum_for(old["x"], old["inputs"], every_input, None))


def _forecast(old: Fields) -> Forecast:
    """The moments of the mixture, from those of each member."""
    law, shares, means, noise = old["law"], old["shares"], old["means"], old["noise"]
    mean = np.tensordot(shares, means, 1)
    if math.isfinite(law.reach) and len(shares) > 1:
        reach = law.reach * np.sqrt(np.einsum("c,cii->i", shares, noise))
        for _ in range(AVERAGING_ROUNDS):
            pull = shares[:, None, None] / np.hypot(1, (means - mean) / reach)
            mean = (pull * means).sum(axis=0) / pull.sum(axis=0)
    offsets = means - mean
    function = offsets[..., :, None] * offsets[..., None, :]
    if old["uncertainty"] is not None:
        function += old["uncertainty"]
    varying = old.get("varying_noise")
    noise = np.broadcast_to(noise[:, None] if varying is None else varying, function.shape)
    function, noise = (np.tensordot(shares, each, 1) for each in (function, noise))
    return Forecast(mean, function, noise, law.variance_factor)


def _scores(name: str, old: Fields) -> Any:
    if not old.get("folds"):
        return _built(name, old, centres=old["predictions"])
    held_out = _held_out(old["folds"], old["tally"].table.y)
    centres = held_out.outputs.unlimited(held_out.forecast.mean)
    return _built(name, old, centres=centres, held_out=held_out)


def _held_out(folds: Sequence[Any], y: Any) -> HeldOut:
    """Each fold had standardised units of its own. All now take those of the first."""
    outputs, sizes = folds[0].outputs, np.array([len(fold.rows) for fold in folds])
    each = []
    for fold in folds:
        mean, function, noise, factor = fold.forecast
        mean = (fold.outputs.to_transformed(mean) - outputs.offset)[:, outputs.free] / outputs.scale
        change = fold.outputs.matrix[:, outputs.free] / outputs.scale
        function, noise = (change.T @ covariance @ change for covariance in (function, noise))
        each.append((mean, function, noise, np.full((len(mean), 1, 1), factor)))
    if outputs.transform.kind == "yeo-johnson":
        power = np.repeat([fold.outputs.transform.power for fold in folds], sizes, axis=0)
        unit = np.repeat([fold.outputs.transform.unit for fold in folds], sizes, axis=0)
        outputs = replace(outputs, transform=Transform("yeo-johnson", power, unit))
    observed = outputs(y[np.concatenate([fold.rows for fold in folds])])
    forecast = Forecast(*map(np.concatenate, zip(*each, strict=True)))
    return HeldOut(outputs, forecast, observed, sizes)


# The other records still have their names, and their fields or defaults for them.
_CHANGED: dict[str, Callable[[Fields], Any]] = {
    "spec": lambda old: _built(spec_name(old["engine"]), old["arguments"]),
    "member": _member,
    "network_member": _network_member,
    "blended": lambda old: _built("blend", old),
    "deferred": _deferred,
    "trained": _trained,
    "selection": lambda old: _with_networks("selection", "candidates", old),
    "assessment": lambda old: _with_networks("assessment", "folds", old),
    "table": _table,
    "rows": lambda old: Rows(old["x"], old["y"], old["weights"]),
    "forecast": _forecast,
    "fold_forecast": lambda old: SimpleNamespace(**old),
    "scores": lambda old: _scores("scores", old),
    "path_scores": lambda old: _scores("path_scores", old),
}
