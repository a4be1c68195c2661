"""A scikit-learn regressor among the candidates."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from mlpselect._errors import InputError, require
from mlpselect._spec.candidates import Spec
from mlpselect._spec.words import read_settings

_LONGEST_LABEL = 40


@dataclass(frozen=True, repr=False)
class Yardstick(Spec):
    """It is scored and shown, but never recommended or saved."""

    _engine = "yardstick"
    _other_words = ("sklearn",)

    estimator: Any  # the caller's own, of which only copies are fitted
    _: KW_ONLY
    inputs: tuple[str | int, ...] | None = None

    @classmethod
    def _from_word(cls, parts: Sequence[str], defaults: Mapping[str, Any]) -> list[Spec]:
        """One of scikit-learn's own regressors and its settings: a word never names an import."""
        if not parts:
            raise InputError("the name of a regressor must follow a colon, as in sklearn:Ridge.")
        regressor = _regressor_named(parts[0])
        parameters = inspect.signature(regressor).parameters
        if any(each.default is each.empty for each in parameters.values()):
            raise InputError(f"{regressor.__name__} needs arguments that only Python can give.")
        return [cls(regressor(**read_settings(parts[1:], list(parameters))), **defaults)]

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


def is_estimator(candidate: object) -> bool:
    """Of any kind, or the class of one."""
    return hasattr(candidate, "fit")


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


def require_a_model(specs: Sequence[Spec]) -> None:
    if all(isinstance(spec, Yardstick) for spec in specs):
        raise InputError(
            f"{specs[0]} can only be a yardstick, which is scored but never kept as the model. "
            "Give it to select beside a candidate such as 0, the linear model."
        )
