"""Any scikit-learn regressor among the candidates, with a Student t from its held-out errors."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._core import Record, native
from mlpselect._errors import InputError, require
from mlpselect._models.kind import Family, Kind, Size
from mlpselect._models.predictor import Forecast, Law, Mixture, Wrapper
from mlpselect._models.training import Standardised
from mlpselect._models.words import read_settings
from mlpselect._spec import Spec
from mlpselect._table.maps import MeanMap, encoded_columns
from mlpselect._table.table import Table

_LONGEST_LABEL = 40


@dataclass(frozen=True, repr=False)
class Yardstick(Spec):
    """It is scored and shown, but never recommended or saved."""

    _engine = "yardstick"
    _other_words = ("sklearn",)

    estimator: Any  # the caller's own, of which only copies are fitted
    _: KW_ONLY
    inputs: tuple[str | int, ...] | None = None

    def __repr__(self) -> str:
        return repr(self.estimator)

    def __str__(self) -> str:
        """A pipeline goes by its last step, and settings are shown if they are short."""
        last = self.estimator
        while hasattr(last, "steps"):
            last = last.steps[-1][1]
        text = repr(last).removesuffix("()")
        return text if len(text) <= _LONGEST_LABEL and "<" not in text else type(last).__name__


def _regressor_named(name: str) -> type:
    require("sklearn", "sklearn")
    from sklearn.utils import all_estimators

    known: dict[str, type] = {each.lower(): kind for each, kind in all_estimators("regressor")}
    if name.lower() not in known:
        close = difflib.get_close_matches(name.lower(), known, n=1)
        hint = f" Did you mean {known[close[0]].__name__}?" if close else ""
        raise InputError(f"scikit-learn has no regressor of that name.{hint}")
    return known[name.lower()]


def as_yardstick(estimator: Any) -> Yardstick:
    if isinstance(estimator, type):
        name = estimator.__name__
        raise InputError(f"the candidate {name} is a class. Give an instance: {name}().")
    require("sklearn", "sklearn")
    from sklearn.base import BaseEstimator, is_classifier, is_regressor

    name = type(estimator).__name__
    if not isinstance(estimator, BaseEstimator):
        raise InputError(f"the candidate {name} is not built on scikit-learn's BaseEstimator.")
    if not is_regressor(estimator):
        kind = "a classifier" if is_classifier(estimator) else "not a regressor"
        raise InputError(f"the candidate {name} is {kind}. Only a regressor can be a yardstick.")
    return Yardstick(estimator)


@dataclass(frozen=True, eq=False)
class _Estimators(Wrapper):
    """Fitted regressors of the raw `columns`: one for all free outputs, or one for each."""

    columns: Indices
    estimators: tuple[Any, ...]
    noise: Floats  # the covariance of its errors, so with all of its uncertainty

    def _centre(self, x: Floats) -> Floats:
        with _as_input_error():
            parts = [
                np.asarray(each.predict(x[:, self.columns]), float) for each in self.estimators
            ]
            values = np.column_stack(parts).reshape(len(x), len(self.noise))
        if not np.isfinite(values).all():
            raise InputError("it predicted values that are not finite.")
        return (values - self.outputs.offset[self.outputs.free]) / self.outputs.scale

    def _forecast(self, x: Floats) -> Forecast:
        noise = np.tile(self.noise, (len(x), 1, 1))
        return Forecast(self._centre(x), 0 * noise, noise)


class YardstickKind(Kind):
    spec_type = Yardstick
    is_yardstick = True

    def size(self, spec: Yardstick, data: Standardised) -> Size:
        return Size(Family.UNKNOWN, 0)

    def from_word(self, parts: Sequence[str], defaults: Mapping[str, Any]) -> list[Spec]:
        """One of scikit-learn's own regressors and its settings: a word never names an import."""
        if not parts:
            raise InputError("the name of a regressor must follow a colon, as in sklearn:Ridge.")
        regressor = _regressor_named(parts[0])
        parameters = inspect.signature(regressor).parameters
        if any(each.default is each.empty for each in parameters.values()):
            raise InputError(f"{regressor.__name__} needs arguments that only Python can give.")
        return [Yardstick(regressor(**read_settings(parts[1:], list(parameters))), **defaults)]

    def scored_here(
        self, spec: Yardstick, data: Standardised, folds: Any, seed: int
    ) -> Generator[float, None, tuple[Mixture, Record]]:
        table, rows, fold_of = data.table, folds.scored.rows, folds.scored.owners

        whole, means = _fit(spec, data, np.arange(len(table)), seed), []
        for fold in range(len(folds)):
            yield fold / len(folds)
            fitted = _fit(spec, data, folds.training_rows(fold, len(table)), seed + 1 + fold)
            means.append(fitted.centre(table.x[folds.scored[fold]]))
        mean, observed = np.concatenate(means), data.outputs(table.y[rows])
        errors, samples, d = mean - observed, table.sample_numbers[rows], mean.shape[1]
        noise, densities = np.empty((len(rows), d, d)), data.outputs.log_slope(table.y[rows])
        # Each fold's density comes from the other samples' errors. One that scores all is halved.
        parts = [np.flatnonzero(fold_of == fold) for fold in range(len(folds))]
        while parts:
            own = parts.pop()
            if not (is_other := ~np.isin(samples, samples[own])).any():
                parts += np.array_split(own, 2)
                continue
            freedom, noise[own] = _law_of_errors(table, rows[is_other], errors[is_other])
            densities[own] += native().log_student(errors[own], noise[own], freedom)
        freedom, covariance = _law_of_errors(table, rows, errors)
        result = {"mean": mean, "observed": observed, "function": 0 * noise, "noise": noise}
        result |= {"log_densities": densities, "unconverged": np.zeros(len(folds))}
        result["variance_factor"] = np.ones(len(folds))
        return replace(whole, law=Law(freedom=freedom), noise=covariance), result


@contextmanager
def _as_input_error() -> Iterator[None]:
    """Around the caller's own code, which may raise anything."""
    try:
        yield
    except Exception as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"it raised {type(error).__name__}: {reason}.") from error


def _fit(spec: Yardstick, data: Standardised, rows: Indices, seed: int) -> _Estimators:
    from sklearn.utils import get_tags

    table, estimators = data.table, []
    columns, y = encoded_columns(table, spec), table.y[np.ix_(rows, table.free_outputs)]
    with _as_input_error():
        at_once = y.shape[1] > 1 and get_tags(spec.estimator).target_tags.multi_output
        for target in [y] if at_once else y.T:
            estimator = _seeded_copy(spec.estimator, seed)
            weights = _weight_arguments(estimator, table.weights[rows])
            estimator.fit(table.x[np.ix_(rows, columns)], target, **weights)
            estimators.append(estimator)
    # Its predictions are the estimator's own, with no limit or link.
    outputs = replace(data.outputs, limits=None, mean=MeanMap.plain(table.y.shape[1]))
    return _Estimators(
        outputs, Law(), (), np.ones(0), columns, tuple(estimators), np.eye(y.shape[1])
    )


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


def _law_of_errors(table: Table, rows: Indices, errors: Floats) -> tuple[float, Floats]:
    """The degrees of freedom and the scale matrix that held-out errors show."""
    weights = table.weights[rows] / np.bincount(rows)[rows]  # a row of repeated folds counts once
    totals = np.bincount(table.sample_numbers[rows], weights)
    freedom = float(totals.sum() ** 2 / (totals @ totals))
    return freedom, native().held_out_noise(errors, weights, freedom)
