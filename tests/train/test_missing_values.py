"""Missing inputs and outputs in `train`, and in its model's predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
from mlpselect._table.missing import fit_input_law
from mlpselect._table.schema import Schema
from trained import codes, new_rows, quick_train, result

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning")


def plant(n, seed, gaps=0.0):
    """`twin` nearly gives `a` away, and `idle` does nothing."""
    rng = np.random.default_rng(seed)
    a, b, idle, scatter, noise = rng.normal(size=(5, n))
    kind = rng.choice(["p", "q"], n)
    X = pd.DataFrame({"a": a, "twin": a + scatter / 10, "b": b, "idle": idle, "kind": kind})
    y = pd.Series(np.tanh(2 * a) + b + (kind == "q") + noise / 10, name="y")
    return X.mask(rng.random(X.shape) < gaps), y


@pytest.fixture(scope="module")
def found():
    return quick_train(*plant(100, 0, gaps=0.08))


def test_rows_with_missing_inputs_are_kept_and_do_not_blur_the_whole_ones(found):
    assert found.n_rows == 100
    assert f"{plant(100, 0, 0.08)[0].isna().sum().sum()}, in 'a'" in codes(found)["missing_inputs"]
    assert found.model.score(*plant(400, 1)).rmse[0] < 0.16  # the noise is 0.1


@pytest.mark.parametrize(
    ("name", "least", "most"),
    # The function's deviation from each: 1 from b, 0.5 from kind, and under 0.2 from a.
    [("b", 0.8, 1.4), ("kind", 0.4, 0.7), ("a", 0.1, 0.35), ("idle", 0.08, 0.2)],
)
def test_an_interval_widens_by_what_the_missing_input_could_change(found, name, least, most):
    X, y = plant(300, 1)
    lacking = X.assign(**{name: None if name == "kind" else np.nan})
    assert least < np.median(found.model.std(lacking)) < most
    assert found.model.score(lacking, y).coverage[0] > 0.88
    assert found.model.outside(lacking).mean() < 0.1


def test_draws_and_bounds_agree_on_a_row_with_a_gap(found):
    X = plant(4, 1)[0].assign(b=np.nan)
    np.testing.assert_allclose(
        found.model.sample(X, 2000).std(axis=0), found.model.std(X), rtol=0.2
    )


def test_a_row_is_predicted_alike_alone_and_from_a_file_or_a_pickle(found, tmp_path):
    X = plant(30, 1, gaps=0.3)[0]
    X.iloc[0] = np.nan
    expected = found.model.predict_frame(X)
    assert np.isfinite(expected.to_numpy(float)).all()
    found.model.save(tmp_path / "m")
    for model in ms.load(tmp_path / "m"), pickle.loads(pickle.dumps(found.model)):
        assert model.takes_missing_inputs
        pd.testing.assert_frame_equal(model.predict_frame(X), expected)
    alone = pd.concat([found.model.predict_frame(X[i : i + 1]) for i in range(8)])
    pd.testing.assert_frame_equal(alone, expected[:8], rtol=1e-5)


def test_a_model_of_whole_rows_takes_gaps_too():
    model, (X, Y) = result("limited").model, new_rows("limited", 200)
    lacking = X.assign(heat=np.nan)
    assert np.median(model.std(lacking) / model.std(X)) > 3
    assert model.score(lacking, Y).coverage[0] > 0.88


def test_a_gap_is_filled_by_the_gaussian_conditional_mean():
    covariance = np.array([[1, 0.8, 0.3], [0.8, 1, 0], [0.3, 0, 1]])
    x = np.random.default_rng(0).multivariate_normal([0, 0, 0], covariance, 2000)
    law = fit_input_law(x, Schema(("a", "b", "c"), (None,) * 3, True, False))
    row, slopes = (
        np.array([[np.nan, 1, -1]]),
        np.linalg.solve(covariance[1:, 1:], covariance[0, 1:]),
    )
    assert law.filled(row)[0, 0] == pytest.approx(slopes @ [1, -1], abs=0.05)
    deviation = np.sqrt(1 - slopes @ covariance[0, 1:])
    assert law.completions(row)[:, 0, 0].std() == pytest.approx(deviation, abs=0.05)


def test_select_and_its_models_refuse_missing_inputs_and_point_to_train():
    with pytest.raises(ms.InputError, match=r"no value.*train"):
        ms.select(*plant(40, 0, gaps=0.1), [0])
    model = ms.fit(*plant(40, 0), 0)
    assert not model.takes_missing_inputs
    with pytest.raises(ms.InputError, match="no value"):
        model.predict(plant(10, 1, gaps=0.3)[0])


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_an_input_without_any_finite_value_is_refused(value):
    X, y = plant(40, 0)
    with pytest.raises(ms.InputError, match="'b'"):
        ms.train(X.assign(b=value), y)


def test_drop_missing_leaves_the_rows_out():
    X, y = plant(60, 0, gaps=0.05)
    assert quick_train(X, y, drop_missing=True, time_budget=1e-9).n_rows == len(X.dropna())


def test_an_output_measured_seldom_learns_from_a_related_one():
    def rows(n, seed):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (n, 3))
        shared = np.tanh(2 * X[:, :1] - X[:, 1:2]) + np.tanh(X[:, 1:2] + 2 * X[:, 2:])
        return X, shared * [1, -1] + 0.1 * rng.normal(size=(n, 2))

    (X, Y), (new, truth) = rows(80, 0), rows(400, 1)
    Y[14:, 1] = np.nan
    joint, alone = quick_train(X, Y), quick_train(X[:14], Y[:14, 1])
    assert joint.n_rows == 80
    assert "66 of 160 output cells" in codes(joint)["missing_outputs"]
    assert joint.figures().query("set == 'cross-validation'").n.tolist() == [80, 14]
    assert joint.model.score(new, truth).rmse[1] < 0.8 * alone.model.score(new, truth[:, 1]).rmse[0]
