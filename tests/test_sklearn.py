"""The scikit-learn estimator."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import mlpselect as ms
from mlpselect.sklearn import AutoRegressor, MLPSelectRegressor

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
QUICK = {"starts": 2, "repeats": 1, "threads": 1}
NOISE = 0.1


def table(seed=0, rows=80):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (rows, 2))
    return x, np.tanh(3 * x[:, 0] - x[:, 1]) + NOISE * rng.standard_normal(rows)


def regressor(**parameters):
    return MLPSelectRegressor([0, 1], **QUICK | parameters)


@parametrize_with_checks([regressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("MLPSelectRegressor", regressor())


def test_every_option_is_a_parameter_with_the_same_default():
    parameters = MLPSelectRegressor().get_params()
    parameters["seed"] = parameters.pop("random_state")
    parameters["transform"] = parameters.pop("output_transform")
    assert parameters == {"candidates": None, "limits": None, **ms.Options()}


def test_it_predicts_as_select_does():
    (x, y), (new, _) = table(), table(1)
    fitted = regressor(random_state=7, output_transform="log").fit(x, y + 2)
    model = ms.select(x, y + 2, [0, 1], seed=7, transform="log", **QUICK).model
    mean, std = fitted.predict(new, return_std=True)
    np.testing.assert_array_equal(mean, model.predict(new))
    np.testing.assert_array_equal(std, model.std(new))
    assert fitted.network_.hidden == (1,)


def test_a_pipeline_gives_deviations_of_the_size_of_the_noise():
    (x, y), (new, _) = table(rows=300), table(1)
    pipeline = make_pipeline(StandardScaler(), regressor()).fit(x, y)
    mean, std = pipeline.predict(new, return_std=True)
    assert mean.shape == std.shape == (len(new),)
    assert np.median(std) == pytest.approx(NOISE, rel=0.2)


def test_parallel_jobs_score_as_serial_ones_do():
    script = """if True:
        import numpy as np
        from sklearn.model_selection import cross_val_score
        from mlpselect.sklearn import MLPSelectRegressor
        x = np.random.default_rng(0).normal(size=(60, 3))
        data = x[:, :2], np.tanh(2 * x[:, 0]) + 0.1 * x[:, 2]
        estimator = MLPSelectRegressor([0, 1], starts=2)
        serial, parallel = (cross_val_score(estimator, *data, cv=2, n_jobs=n) for n in (1, 2))
        assert serial.min() > 0.9 and np.allclose(serial, parallel), (serial, parallel)
    """
    # In a process of its own, which takes joblib's workers with it when it ends.
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


def test_a_grid_search_can_tune_an_option():
    search = GridSearchCV(regressor(confirm=False), {"decay": [0.01, 1e4]}, cv=2).fit(*table())
    assert search.best_params_ == {"decay": 0.01}


def test_a_weight_stands_for_copies_and_rows_keep_their_positions():
    x, y = table(rows=40)
    counts = np.random.default_rng(0).integers(0, 4, len(x))
    weighted = regressor().fit(x, y, sample_weight=counts)
    copied = regressor().fit(x.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.selection_.recommended.fresh_u == copied.selection_.recommended.fresh_u
    direct = ms.fit(x, y, 1, weights=counts, **QUICK)
    np.testing.assert_allclose(weighted.predict(x), direct.predict(x), atol=1e-3)
    chosen = weighted.selection_.recommended
    assert sorted(chosen.rows) == list(np.flatnonzero(counts))
    assert np.abs(chosen.held_out_predictions - y[chosen.rows]).max() < 5 * NOISE


@pytest.mark.parametrize("splitter", [KFold(3), TimeSeriesSplit(3), GroupKFold(3)], ids=repr)
def test_a_splitter_gives_the_folds(splitter):
    x, y = table()
    groups = np.arange(len(x)) // 4 if isinstance(splitter, GroupKFold) else None
    used = regressor(folds=splitter).fit(x, y, groups=groups).selection_.options.folds
    for ours, theirs in zip(used, splitter.split(x, y, groups), strict=True):
        assert list(map(list, ours)) == list(map(list, theirs))


def test_groups_are_routed_to_the_inner_folds():
    x, y = table()
    with sklearn.config_context(enable_metadata_routing=True):
        results = cross_validate(
            regressor().set_fit_request(groups=True),
            x,
            y,
            cv=GroupKFold(2),
            params={"groups": np.arange(len(x)) // 4},
            return_estimator=True,
        )
    assert "10 groups" in repr(results["estimator"][0].selection_)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_frames_keep_their_names_and_may_hold_categories(library):
    x, y = table()
    X = library.DataFrame({"a": x[:, 0], "b": x[:, 1], "kind": ["hot", "cold"] * 40})
    Y = library.DataFrame({"yield": y, "cost": x[:, 0] + table(1)[1]})
    fitted = regressor().fit(X, Y)
    assert list(fitted.feature_names_in_) == ["a", "b", "kind"]
    assert fitted.model_.output_names == ("yield", "cost")
    assert [each.shape for each in fitted.predict(X, return_std=True)] == [(80, 2), (80, 2)]
    assert cross_val_score(regressor(), X, Y["yield"], cv=2).min() > 0.9


def test_too_few_rows_for_the_conjugate_prior_fall_to_the_evidence_prior_with_a_warning():
    x = np.random.default_rng(0).normal(size=(12, 15))
    with pytest.warns(ms.SelectionWarning, match="so the evidence prior was used"):
        fitted = regressor(components="none").fit(x, x[:, 0] + 0.1 * x[:, 1])
    assert fitted.selection_.options.prior == "evidence"


@pytest.mark.parametrize(
    ("missing", "module", "extra"),
    [("sklearn", "sklearn", "sklearn"), ("matplotlib", "plot", "plot")],
)
def test_a_missing_extra_names_the_command_that_installs_it(missing, module, extra):
    script = f"import sys; sys.modules[{missing!r}] = None; import mlpselect.{module}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert f'pip install "mlpselect[{extra}]"' in done.stderr


@pytest.mark.parametrize("weight", [2, 0.5, np.float64(3), np.array(3.0)], ids=repr)
def test_one_weight_for_all_rows_changes_nothing(weight):
    x, y = table(rows=30)
    fitted = regressor().fit(x, y, sample_weight=weight)
    np.testing.assert_allclose(fitted.predict(x), regressor().fit(x, y).predict(x))


def test_pooled_copies_are_not_reported_as_dropped():
    x, y = table(rows=30)
    selection = regressor().fit(x.repeat(2, axis=0), y.repeat(2)).selection_
    assert selection.n_rows == 30
    assert "dropped_rows" not in [each.code for each in selection.warnings]


def test_frames_are_checked_as_in_select():
    x, y = table(rows=40)
    X, y = pd.DataFrame(x, [f"s{row}" for row in range(40)]), pd.Series(y)
    fitted = regressor().fit(X, y)
    np.testing.assert_array_equal(fitted.predict(X[[1, 0]]), fitted.predict(x))
    arrow = pa.table({"a": x[:, 0], "b": x[:, 1]})
    np.testing.assert_array_equal(regressor().fit(arrow, y).predict(arrow), fitted.predict(x))
    weights = pd.Series(range(1, 41), X.index)
    ahead, back = (regressor().fit(X, y, sample_weight=each) for each in (weights, weights[::-1]))
    np.testing.assert_array_equal(ahead.predict(X), back.predict(X))
    folds = cross_validate(regressor(leave_out=["s3"]), X, y, cv=2, return_estimator=True)
    assert [each.selection_.n_rows for each in folds["estimator"]] == [20, 19]


# The checks are of the wrapper, so they need only the linear model, which is fitted first.
@parametrize_with_checks(
    [AutoRegressor(threads=1, time_budget=1e-9, folds=2, output_transform="none")]
)
def test_scikit_learns_own_checks_of_the_auto_regressor(estimator, check):
    check(estimator)


def test_the_auto_regressor_predicts_as_train_does_with_gaps_on_both_sides():
    (x, y), (new, _) = table(rows=40), table(1, 10)
    Y = np.column_stack([y, x[:, 0] + table(2, 40)[1]])
    x[3, 0] = Y[5, 1] = Y[8, 0] = new[0, 1] = np.nan
    settings = {"limits": {0: (-2, 2)}, "folds": 3, "threads": 1}
    fitted = AutoRegressor(random_state=3, **settings).fit(x, Y)
    model = ms.train(x, Y, seed=3, **settings).model
    mean, std = fitted.predict(new, return_std=True)
    assert fitted.selection_.n_rows == 40
    assert fitted.selection_.outcome == "blend"
    assert np.isfinite([mean, std]).all()
    np.testing.assert_allclose(mean, model.predict(new))
    np.testing.assert_allclose(std, model.std(new))


def test_the_auto_regressor_pools_copies_that_have_gaps():
    x, y = table(rows=20)
    x[3, 0] = np.nan
    fitted = AutoRegressor(threads=1, time_budget=1e-9).fit(x.repeat(2, axis=0), y.repeat(2))
    assert fitted.selection_.n_rows == 20
