import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR

import mlpselect as ms

pytestmark = pytest.mark.usefixtures("quiet")

FOLDS = KFold(4, shuffle=True, random_state=0)


def table(n=40, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (n, 2))
    return X, X[:, 0] * X[:, 1] + 0.1 * rng.standard_normal(n)


def quadratic():
    return make_pipeline(PolynomialFeatures(2), Ridge(1e-3))


def beside_linear(X, Y, estimator, **options):
    return ms.select(X, Y, [0, estimator], **{"folds": FOLDS, "threads": 1} | options).candidates[1]


def test_it_is_fitted_to_raw_encoded_columns_on_the_same_folds():
    X, y = table()
    kinds = np.arange(40) % 3
    frame = pd.DataFrame({"a": 100 * X[:, 0], "kind": np.array(list("pqr"))[kinds], "b": X[:, 1]})
    encoded = np.column_stack([frame.a, kinds == 1, kinds == 2, frame.b])
    expected = cross_val_predict(Ridge(5), encoded, y, cv=FOLDS)
    np.testing.assert_allclose(beside_linear(frame, y, Ridge(5)).held_out_predictions, expected)


def test_its_predictions_of_two_values_get_no_link():
    X, y = table()
    y = (y > 8).astype(float)
    expected = cross_val_predict(Ridge(), X, y, cv=FOLDS)
    np.testing.assert_allclose(beside_linear(X, y, Ridge()).held_out_predictions, expected)


def test_each_fold_takes_its_density_from_the_errors_of_the_others():
    X, y = table()
    errors, expected = cross_val_predict(quadratic(), X, y, cv=FOLDS) - y, np.empty(40)
    for others, own in FOLDS.split(X):
        expected[own] = stats.t.logpdf(errors[own], 30, scale=np.sqrt(np.mean(errors[others] ** 2)))
    np.testing.assert_allclose(beside_linear(X, y, quadratic()).pointwise_u, expected, atol=1e-5)


def test_a_single_split_takes_each_halfs_density_from_the_other():
    X, y = table()
    errors = quadratic().fit(X[:20], y[:20]).predict(X[20:]) - y[20:]
    scales = np.sqrt((errors.reshape(2, 10) ** 2).mean(axis=1))[::-1].repeat(10)
    found = beside_linear(X, y, quadratic(), folds=[(np.arange(20), np.arange(20, 40))])
    np.testing.assert_allclose(found.pointwise_u, stats.t.logpdf(errors, 10, 0, scales), atol=1e-5)


@pytest.mark.parametrize(
    ("given", "same"),
    [(SVR(), MultiOutputRegressor(SVR())), [ExtraTreesRegressor(3, random_state=1)] * 2],
)
def test_several_outputs_are_fitted_together_only_if_it_can(given, same):
    X, y = table()
    Y = np.column_stack([y, np.sin(X[:, 0])])
    expected = cross_val_predict(same, X, Y, cv=FOLDS)
    np.testing.assert_allclose(beside_linear(X, Y, given).held_out_predictions, expected)


@pytest.mark.parametrize(
    ("estimator", "keyword"),
    [
        (Ridge(1e-9), "sample_weight"),
        (make_pipeline(StandardScaler(copy=False), Ridge(1e-9)), "ridge__sample_weight"),
        (TransformedTargetRegressor(Ridge(1e-9)), "sample_weight"),
        (KNeighborsRegressor(), None),
    ],
)
def test_row_weights_reach_those_that_take_them(estimator, keyword):
    (X, y), weights = table(), np.linspace(0.1, 3, 40)
    found = beside_linear(X, y, estimator, weights=weights)
    params = {keyword: weights} if keyword else {}
    expected = cross_val_predict(estimator, X, y, cv=FOLDS, params=params)
    np.testing.assert_allclose(found.held_out_predictions, expected)


def test_the_seed_fills_an_unset_random_state_and_the_callers_object_is_untouched():
    forest = make_pipeline(StandardScaler(), ExtraTreesRegressor(3))
    before = pickle.dumps(forest)
    first, again, other = (beside_linear(*table(), forest, seed=seed).u for seed in (1, 1, 2))
    assert first == again != other
    assert pickle.dumps(forest) == before


def test_labels_tell_yardsticks_apart():
    candidates = [0, Ridge(), Ridge(3), quadratic(), quadratic()]
    labels = [each.label for each in ms.select(*table(), candidates, folds=3).candidates]
    assert labels[1:3] == ["Ridge", "Ridge(alpha=3)"]
    assert labels[3:] == ["Ridge(alpha=0.001) (1)", "Ridge(alpha=0.001) (2)"]


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([0, Ridge], r"Give an instance: Ridge\(\)"),
        ([0, LogisticRegression()], "is a classifier"),
        ([0, StandardScaler()], "is not a regressor"),
        ([Ridge(), SVR()], "can only be a yardstick"),
        (quadratic(), "can only be a yardstick"),
    ],
)
def test_what_cannot_be_a_yardstick_or_has_nothing_to_measure_is_refused(candidates, message):
    with pytest.raises(ms.InputError, match=message):
        ms.select(*table(), candidates)


def test_fit_refuses_it():
    with pytest.raises(ms.InputError, match="can only be a yardstick"):
        ms.fit(*table(), Ridge())


def test_the_best_of_all_is_shown_with_test_figures_but_never_kept():
    (X, y), (new, new_y) = table(), table(20, seed=1)
    selection = ms.select(X, y, [0, quadratic()], test=(new, new_y), folds=FOLDS, threads=1)
    linear, yardstick = selection.candidates
    assert yardstick.fresh_u > linear.fresh_u + 1
    assert (selection.recommended, selection.supported) == (linear, (linear,))
    assert yardstick.model is None
    errors = quadratic().fit(X, y).predict(new) - new_y
    assert yardstick.test_rmse == pytest.approx([np.sqrt(np.mean(errors**2))])
    expected = stats.t.logpdf(errors, 40, scale=yardstick.rmse[0]).mean()
    assert yardstick.test_log_density == pytest.approx(expected, abs=1e-5)
    assert "Ridge" in repr(selection)
    assert repr(pickle.loads(pickle.dumps(selection))) == repr(selection)


class FailsFarAway(Ridge):
    def predict(self, X):
        return np.where(X[:, 0] > 50, np.nan, super().predict(X))


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (Ridge(-1), "InvalidParameterError"),
        (KNeighborsRegressor(35), "n_neighbors"),  # only in the folds
        (FailsFarAway(), "not finite"),  # only on the test rows
    ],
)
def test_one_that_fails_is_set_aside_with_its_reason(estimator, reason):
    X, y = table()
    selection = ms.select(X, y, [0, estimator, SVR()], folds=FOLDS, test=(100 * X, y), threads=1)
    _, failed, other = selection.candidates
    assert failed.test_rmse is None
    assert any(reason in flag.message for flag in failed.flags)
    assert other.test_rmse is not None
