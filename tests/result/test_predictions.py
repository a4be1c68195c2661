"""The frames of held-out and test predictions."""

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 2))
    return x, pd.DataFrame(x @ [[1, 2], [3, -1]] + rng.normal(0, 0.3, (50, 2)), columns=["a", "b"])


def test_held_out_predictions_are_those_of_least_squares_without_the_row(data):
    x, y = data
    frame = ms.select(x, y, [0], decay=0, folds="loo", refit="fresh", threads=1).held_out
    design = np.c_[np.ones(len(x)), x]
    hat = design @ np.linalg.pinv(design)
    expected = y - (y - hat @ y.to_numpy()) / (1 - np.diag(hat))[:, None]
    np.testing.assert_allclose(frame[["a", "b"]], expected, atol=1e-6)
    np.testing.assert_array_equal(frame[["a_observed", "b_observed"]], y)


def test_weighted_means_over_repeats_are_the_stated_figures(data):
    x, y = data
    weights = np.arange(len(x)) % 3
    selection = ms.select(x, y, [0], weights=weights, repeats=3, threads=1)
    frame, stated = selection.held_out, selection.recommended
    assert list(frame.index) == list(np.repeat(np.flatnonzero(weights), 3))
    assert np.average(frame["log_density"], weights=frame["weight"]) == pytest.approx(
        stated.fresh_u
    )
    squares = (frame["b"] - frame["b_observed"]) ** 2
    assert np.average(squares, weights=frame["weight"]) == pytest.approx(stated.fresh_rmse[1] ** 2)
    assert selection.weighted and not selection.searched
    assert selection.test_predictions is selection.test_coverage is selection.n_groups is None


def test_the_test_rows_agree_with_the_models_own_methods(data):
    x, y = data
    test = x[30:], y[30:] + np.array([0.5, 0])
    selection = ms.select(x[:30], y[:30], [0], test=test, threads=1)
    frame, model = selection.test_predictions, selection.model
    np.testing.assert_allclose(frame[["a", "b"]], model.predict(test[0]))
    np.testing.assert_allclose(frame["log_density"], model.log_density(*test))
    np.testing.assert_allclose(selection.test_coverage, model.score(*test)["coverage"])


def test_outputs_keep_their_names(data):
    x, y = data
    frame = ms.select(x, y.set_axis(["weight", "row"], axis=1), [0], threads=1).held_out
    assert list(frame.reset_index()) == [
        *("row_", "weight", "row", "weight_observed", "row_observed", "log_density", "weight_")
    ]
