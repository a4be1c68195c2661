"""`train` and `select` as scikit-learn regressors. They need the ``sklearn`` extra."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._errors import InputError, SaturatedError, require
from mlpselect._findings import Finding, warn_once
from mlpselect._models.network import UNSATURABLE
from mlpselect._result.selection import Selection
from mlpselect._selection.select import read_arguments, select_on_table
from mlpselect._selection.train import read_train_arguments, train_on_table
from mlpselect._settings import DECLARED, NOT_FOR_TRAIN, Options
from mlpselect._table.cells import read_cells
from mlpselect._table.labels import labels_to_leave_out, named_alike, read_beside
from mlpselect._table.replicates import with_samples
from mlpselect._table.table import MIN_ROWS, Table

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["AutoRegressor", "MLPSelectRegressor"]

_Same = TypeVar("_Same", bound="_Regressor")

# To scikit-learn, whatever has an attribute called `transform` is a transformer.
_RENAMED = {"seed": "random_state", "transform": "output_transform"}


# It reads an estimator's parameters from the signature of __init__, which this writes.
def _parameters(*firsts: str, without: Collection[str] = ()) -> Any:
    options = (
        (_RENAMED.get(name, name), Any, dataclasses.field(default=each.default, kw_only=True))
        for name, each in DECLARED.items()
        if name not in without
    )
    fields = [*((first, Any, dataclasses.field(default=None)) for first in firsts), *options]
    return dataclasses.make_dataclass("_Parameters", fields, eq=False, repr=False)


_SelectParameters: Any = _parameters("candidates", "limits")
_TrainParameters: Any = _parameters("limits", without=NOT_FOR_TRAIN)


class _Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self: _Same, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> _Same:
        """Compare the candidates on held-out rows, and keep the recommended one.

        Parameters
        ----------
        X : array or frame, shape (rows, inputs)
        y : array, series or frame, shape (rows,) or (rows, outputs)
        sample_weight : array, shape (rows,), or one number, optional
            A weight of k is the same as k copies of the row.
        groups : array of labels, or names of columns of X, optional
            Rows with the same labels are held out together.
        """
        options = {
            name: getattr(self, _RENAMED.get(name, name), declared.default)
            for name, declared in DECLARED.items()
        }
        if not checks.is_whole(self.random_state):
            options["seed"] = int(check_random_state(self.random_state).randint(2**31 - 1))
        if self.leave_out is not None:
            options["leave_out"] = _those_here(self.leave_out, X, y)
        if _is_frame(X):
            validate_data(self, X, y, skip_check_array=True)
        else:
            rules = self._array_rules() | {"ensure_min_samples": MIN_ROWS}
            X, _ = validate_data(
                self, X, y, validate_separately=(rules, rules | {"ensure_2d": False})
            )
        if sample_weight is not None and not np.any(np.asarray(sample_weight)):
            raise InputError("sample_weight is zero in every row; some weight must be above zero.")

        if hasattr(sample_weight, "iloc"):
            sample_weight = read_beside(X, sample_weight, "weights").numbers(0)
        selection = self._select(X, y, groups, sample_weight, options)
        self.selection_, self.model_ = selection, selection.model
        self.network_ = selection.recommended.network
        warn_once(selection.warnings)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predictions, shaped as y was. With `return_std`, also `Model.std` in the same shape."""
        check_is_fitted(self, "model_")
        X = validate_data(
            self, X, reset=False, skip_check_array=_is_frame(X), **self._array_rules()
        )
        predictions = self.model_.predict(X)
        return (predictions, self.model_.std(X)) if return_std else predictions

    def _array_rules(self) -> dict[str, Any]:
        """Missing values and categories are left to `select`, whose messages name their place."""
        return {"ensure_all_finite": False, "dtype": None if self.categorical else "numeric"}


class MLPSelectRegressor(_Regressor, _SelectParameters):  # type: ignore[misc]
    """Selects a small network when it is fitted, and predicts with it.

    Parameters
    ----------
    candidates : iterable of Network, int or tuple, optional
        As for `select`. By default the search is automatic.
    limits : mapping, optional
        For an output, the (low, high) that it cannot pass.
    random_state : int, RandomState or None, default 0
        The seed of the starts and folds.
    output_transform : {"log", "yeo-johnson"}, optional
        The option `transform`.
    **options
        Every other option of `select` is a parameter of the same name: see `mlpselect.Options`.

    Attributes
    ----------
    selection_ : Selection
    model_ : Model
        The one that predicts. It also has intervals, and can be saved and exported.
    network_ : Network
        The recommended one.
    n_features_in_ : int
    feature_names_in_ : ndarray
        If X had column names.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-2, 2, (200, 2))
    >>> y = np.tanh(3 * x[:, 0] - x[:, 1]) + 0.1 * rng.standard_normal(200)
    >>> MLPSelectRegressor(range(3)).fit(x, y).network_
    Network(1)
    """

    def _select(
        self, X: Any, y: Any, groups: Any, sample_weight: Any, options: dict[str, Any]
    ) -> Selection:
        given = False if groups is None else groups

        def select_with(options: Mapping[str, Any]) -> Selection:
            table, networks, settings, _ = read_arguments(
                X, y, self.candidates, None, given, sample_weight, self.limits, options
            )
            table = _with_samples(table, groups, sample_weight, settings)
            return select_on_table(table, networks, settings)

        try:
            selection = select_with(options)
        except SaturatedError:
            selection = select_with(options | UNSATURABLE)
            notices = (Finding("saturated.all").notice(), *selection.warnings)
            selection = dataclasses.replace(selection, warnings=notices)
        return selection


class AutoRegressor(_Regressor, _TrainParameters):  # type: ignore[misc]
    """Runs `train` when it is fitted: the model that predicts best, with nothing to choose.

    X and y may hold NaN.

    Parameters
    ----------
    limits : mapping, optional
        For an output, the (low, high) that it cannot pass.
    random_state, output_transform, **options
        As for `MLPSelectRegressor`, less the options that `train` sets itself.

    Attributes
    ----------
    selection_, model_, network_, n_features_in_, feature_names_in_
        As for `MLPSelectRegressor`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _select(
        self, X: Any, y: Any, groups: Any, sample_weight: Any, options: dict[str, Any]
    ) -> Selection:
        table, settings, _ = read_train_arguments(
            X, y, None, False if groups is None else groups, sample_weight, self.limits, options
        )
        return train_on_table(_with_samples(table, groups, sample_weight, settings), settings)


def _with_samples(table: Table, groups: Any, sample_weight: Any, settings: Options) -> Table:
    """Samples are found once the copies are pooled, so that a weight is the same as copies."""
    table = _with_copies_pooled(table, sample_weight, settings)
    if groups is None and isinstance(settings.folds, int | str | None):
        return with_samples(table, list(range(len(table.inputs.names))))
    return table


def _are_own_folds(settings: Options) -> bool:
    return settings.shuffle and isinstance(settings.folds, int | str | None)


def _those_here(leave_out: Any, X: Any, y: Any) -> list[str | int]:
    """A fold of cross-validation holds only some of the samples."""
    cells = named_alike([read_cells(X, "X"), read_cells(y, "Y")], ())[0]
    if not cells.sample_names and cells.index is None:
        raise InputError("leave_out needs a frame's index here, since folds renumber the rows.")
    here = set(map(str, labels_to_leave_out(cells)))
    return [name for name in checks.sample_list("leave_out", leave_out) if str(name) in here]


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _with_copies_pooled(table: Table, sample_weight: Any, settings: Options) -> Table:
    """Copies of a row become one row that carries their total weight.

    In scikit-learn a weight stands for copies, and resampling makes copies. Left apart, a held-out
    row would be predicted from its own copy. Where the first copy lay must not decide the folds,
    so rows of unequal weight come out sorted.
    """
    if not _are_own_folds(settings):
        return table
    groups = np.zeros(len(table)) if table.groups is None else table.groups
    cells = np.column_stack([table.given_x, table.y, groups])
    cells[np.isnan(cells)] = np.inf  # so that one gap equals another
    _, firsts, copy_of = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    given = np.asarray(1 if sample_weight is None else sample_weight, float).ravel()
    given = np.broadcast_to(given, table.n_given)
    weights = np.zeros(len(table))
    weights[firsts] = np.bincount(copy_of.ravel(), given[table.source_rows])
    if len(firsts) < MIN_ROWS:
        return table
    rows = firsts if np.ptp(weights[firsts]) > 0 else np.sort(firsts)
    return dataclasses.replace(table, weights=weights).subset(rows)
