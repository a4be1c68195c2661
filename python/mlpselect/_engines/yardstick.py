"""Any scikit-learn regressor, with a Student t density from its held-out errors."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._engines.base import Engine, Family, Fitted, Request, Size, Traits
from mlpselect._engines.noise_covariance import equal_samples, held_out_noise
from mlpselect._errors import InputError
from mlpselect._predictors.estimator import EstimatorMember, as_input_error
from mlpselect._predictors.law import Law
from mlpselect._predictors.mixture import Mixture
from mlpselect._runner.runner import Runner
from mlpselect._spec.yardstick import Yardstick
from mlpselect._storage.container import Entry
from mlpselect._table.maps import InputMap, MeanMap, OutputMap, encoded_columns
from mlpselect._validation.scores import FoldForecast, Scores
from mlpselect._validation.training import TrainingSet


class YardstickEngine(Engine):
    spec_type = Yardstick
    traits = Traits(competes=False)

    def size(self, spec: Yardstick, training: TrainingSet) -> Size:
        return Size(Family.UNKNOWN, 0)

    def fit(self, requests: Sequence[Request], runner: Runner, label: str) -> list[Fitted]:
        return runner.run_here(_fit, requests, label)

    def read_member(self, entry: Entry, inputs: InputMap, outputs: int) -> NoReturn:
        raise InputError("a yardstick is never saved.")

    def finished(self, scores: Scores) -> Scores:
        parts = (part for fold in scores.folds for part in _with_noise_of_others(fold, scores))
        return Scores.of_forecasts(scores.tally, tuple(parts))

    def with_noise(self, fitted: Fitted, scores: Scores) -> Fitted:
        predictor, (member,) = fitted.predictor, fitted.predictor.members
        assert isinstance(member, EstimatorMember)
        law, noise = _law_of_errors(scores, np.arange(len(scores.predictions)), predictor.outputs)
        members = (replace(member, covariance=noise),)
        return replace(fitted, predictor=replace(predictor, law=law, members=members))


def _fit(request: Request) -> Fitted:
    """With the outputs' own spread for noise, until the held-out errors are known."""
    from sklearn.utils import get_tags

    spec, table, rows = request.spec, request.training.table, request.training.rows
    assert isinstance(spec, Yardstick)
    columns, y = encoded_columns(table, spec), table.y[np.ix_(rows, table.free_outputs)]
    estimators = []
    with as_input_error():
        at_once = y.shape[1] > 1 and get_tags(spec.estimator).target_tags.multi_output
        for target in [y] if at_once else y.T:
            estimator = _seeded_copy(spec.estimator, request.seed)
            weights = _weight_arguments(estimator, request.data.rows.weights)
            estimator.fit(table.x[np.ix_(rows, columns)], target, **weights)
            estimators.append(estimator)
    raw = InputMap(columns, (), np.zeros(len(columns)), None, np.ones(len(columns)))
    # Its predictions are the estimator's own, with no limit or link.
    outputs = replace(request.data.outputs, limits=None, mean=MeanMap.plain(table.y.shape[1]))
    member = EstimatorMember(raw, outputs, tuple(estimators), np.eye(y.shape[1]))
    return Fitted.of(request, Mixture(member.output_map, _law(math.inf), (member,), np.ones(1)))


def _seeded_copy(estimator: Any, seed: int) -> Any:
    from sklearn.base import clone

    copy = clone(estimator)
    unset = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(unset, seed % 2**32))


def _weight_arguments(estimator: Any, row_weights: Floats) -> dict[str, Floats]:
    if not np.ptp(row_weights):
        return {}
    if hasattr(estimator, "steps"):
        step, last = estimator.steps[-1]
        return {f"{step}__{k}": v for k, v in _weight_arguments(last, row_weights).items()}
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return {"sample_weight": row_weights / row_weights.mean()}
    # A search, or a transform of the outputs, hands its other arguments to the estimator inside.
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    hands_on = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return _weight_arguments(inner, row_weights) if hands_on and inner is not None else {}


def _with_noise_of_others(fold: FoldForecast, scores: Scores) -> Iterator[FoldForecast]:
    """From the samples that the fold does not score. One that scores them all is halved."""
    samples, forecast = scores.tally.table.sample_numbers, fold.forecast
    others = np.flatnonzero(~np.isin(samples[scores.tally.entry_rows], samples[fold.rows]))
    if len(others):
        law, noise = _law_of_errors(scores, others, fold.outputs)
        yield replace(fold, forecast=replace(forecast, law=law, noise=noise[None]))
        return
    assert forecast.uncertainty is not None
    for half in np.array_split(np.arange(len(fold.rows)), 2):
        part = replace(
            forecast, means=forecast.means[:, half], uncertainty=forecast.uncertainty[:, half]
        )
        yield from _with_noise_of_others(replace(fold, rows=fold.rows[half], forecast=part), scores)


def _law_of_errors(scores: Scores, entries: Indices, outputs: OutputMap) -> tuple[Law, Floats]:
    table, rows = scores.tally.table, scores.tally.entry_rows[entries]
    errors = scores.errors[np.ix_(entries, outputs.free)] / outputs.scale
    weights = table.weights[rows] / np.bincount(rows)[rows]  # a row of repeated folds counts once
    freedom = equal_samples(table.sample_numbers[rows], weights)
    return _law(freedom), held_out_noise(errors, weights, freedom)


def _law(freedom: float) -> Law:
    return Law(math.inf, freedom, 1.0, adds_uncertainty=False, reach=math.inf)


ENGINE = YardstickEngine()
