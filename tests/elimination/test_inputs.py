"""Relevance, and backward elimination."""

import pickle

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms

pytestmark = pytest.mark.usefixtures("quiet")
QUICK = {"starts": 4, "repeats": 1, "threads": 1}


def relevance(X, Y, network=0, **options):
    frame = ms.select(X, Y, [network], confirm=False, **QUICK | options).relevance()
    assert list(frame.columns) == ["input", "relevance"]
    assert frame.relevance.is_monotonic_decreasing
    return frame.set_index("input").relevance


def test_relevance_of_a_linear_model_is_its_standardised_coefficient():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 3)) * [1, 1000, 0.001]
    y = X @ [0.8, -0.0005, 100] + 0.3 * rng.standard_normal(3000)
    # 2,000 pairs of rows estimate a mean square to about 3%.
    assert relevance(X, y)[["x1", "x2", "x3"]].tolist() == pytest.approx([0.8, 0.5, 0.1], rel=0.07)


def test_relevance_does_not_depend_on_units():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((80, 3)) @ [[1, 0.8, 0], [0, 0.6, 0], [0, 0, 1]]
    y = np.tanh(X[:, 0]) + 0.3 * X[:, 2] + 0.1 * rng.standard_normal(80)
    moved = relevance(X * [1e-9, 5, 1e9] + [0, 100, 0], 7 * y - 3, 2)
    pd.testing.assert_series_equal(moved, relevance(X, y, 2), rtol=1e-6)


def test_near_copies_whose_weights_cancel_are_not_relevant():
    rng = np.random.default_rng(2)
    X = rng.standard_normal((60, 3))
    X[:, 2] = X[:, 1] + 1e-3 * rng.standard_normal(60)
    y = X[:, 0] + rng.standard_normal(60)
    weights = ms.fit(X, y, 0, decay=0).layers[0][0].ravel()
    assert abs(weights[1]) > 10 * abs(weights[0])  # the trap is there
    found = relevance(X, y, decay=0)
    assert found["x1"] > 3 * max(found["x2"], found["x3"])


def test_exact_copies_share_their_relevance():
    rng = np.random.default_rng(3)
    X = rng.standard_normal((300, 2))[:, [0, 0, 1]]
    found = relevance(X, X[:, 0] + 0.1 * rng.standard_normal(300))
    assert found[["x1", "x2", "x3"]].tolist() == pytest.approx([0.5, 0.5, 0], abs=0.05)


def test_relevance_is_by_original_column_under_components():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((80, 60)).cumsum(axis=1)
    y = X[:, 40] - X[:, 30] + 0.3 * rng.standard_normal(80)
    found = relevance(X, y, components=20)
    assert len(found) == 60
    assert min(abs(int(found.index[0][1:]) - peak) for peak in (31, 41)) <= 1


def mixed_table(seed=0, n=120, noise_inputs=3):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((n, noise_inputs))).add_prefix("noise")
    X["even"], X["weak"] = rng.uniform(-2, 2, (2, n))
    X["kind"] = rng.choice(["u", "v", "w"], n)
    mean = X.even**2 + 0.3 * X.weak + (X.kind == "v")
    return X, mean + 0.1 * rng.standard_normal(n)


def test_ten_noise_inputs_rank_last_under_the_evidence_prior():
    found = relevance(*mixed_table(noise_inputs=10), 4, prior="evidence", folds=2)
    assert found.index[:3].tolist() == ["even", "kind", "weak"]
    assert found.iloc[3] < found.iloc[2] / 5


@pytest.mark.parametrize("prior", ["conjugate", "evidence"])
def test_elimination_keeps_the_inputs_that_matter_and_one_of_two_copies(prior):
    X, y = mixed_table(n=200)
    X["copy"], X["flat"] = X.even, 1.0
    selection = ms.eliminate_inputs(X, y, 3, prior=prior, folds=5, test=(X[:9], y[:9]), threads=1)
    kept = selection.recommended.network.inputs
    assert set(kept) in ({"even", "weak", "kind"}, {"copy", "weak", "kind"})
    assert selection.verdict.startswith("Keep 3 of the 8 inputs")
    assert selection.outcome == "inputs_removed"
    assert selection.recommended.test_rmse < 0.2
    np.testing.assert_allclose(selection.model.predict(X[list(kept)]), y, atol=0.5)
    subsets = [set(each.network.inputs) for each in selection.candidates]
    assert all(fewer < more for fewer, more in zip(subsets, subsets[1:], strict=False))  # noqa: RUF007
    assert repr(pickle.loads(pickle.dumps(selection))) == repr(selection)


def test_scores_are_not_flattered_by_choosing_among_many_noise_inputs():
    rng = np.random.default_rng(5)
    X, y = rng.standard_normal((40, 60)), rng.standard_normal(40)
    selection = ms.eliminate_inputs(X, y, 0, folds=5, **QUICK)
    five = next(each for each in selection.candidates if len(each.network.inputs) == 5)
    assert ms.select(X, y, [five.network], **QUICK).recommended.fresh_rmse < 0.95 * y.std()
    assert five.rmse > y.std()
    assert "No set of inputs clearly predicts better" in selection.verdict


def test_two_inputs_are_found_among_more_inputs_than_rows():
    rng = np.random.default_rng(6)
    X = rng.standard_normal((50, 60))
    y = X[:, 7] - 0.5 * X[:, 33] + 0.1 * rng.standard_normal(50)
    selection = ms.eliminate_inputs(X, y, 0, folds=5, **QUICK)
    assert selection.recommended.network.inputs == (7, 33)
    assert "saturated" in selection.candidates[-1].flags
    assert len(selection.candidates) < 20


def test_components_shrink_with_the_inputs():
    X, y = mixed_table()
    selection = ms.eliminate_inputs(X.drop(columns="kind"), y, 0, components=4, **QUICK)
    assert [each.network.components for each in selection.candidates] == [1, 2, 3, 4, 4]


def test_a_spent_time_budget_gives_a_partial_elimination():
    selection = ms.eliminate_inputs(*mixed_table(), 1, time_budget=1e-9, **QUICK)
    assert selection.partial
    assert [each.label for each in selection.candidates] == ["all 6 inputs"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"refit": "warm"}, "fresh folds only"),
        ({"preprocess": "snv"}, "whole spectra"),
        ({"components": "auto"}, "give a number"),
    ],
)
def test_what_cannot_be_eliminated_is_refused(options, message):
    with pytest.raises(ms.InputError, match=message):
        ms.eliminate_inputs(*mixed_table(), 1, **options)


def test_the_error_of_a_gap_is_the_larger_of_those_between_rows_and_between_folds():
    selection = ms.eliminate_inputs(*mixed_table(), 2, folds=4, shuffle=False, **QUICK)
    best, by_fold_won = selection.best(), []
    for each in selection.candidates:
        differences = best.pointwise_u - each.pointwise_u
        by_row = differences.std(ddof=1) / 120**0.5
        by_fold = differences.reshape(4, 30).mean(axis=1).std(ddof=1) / 2
        assert each.gap_se == pytest.approx(max(by_row, by_fold))
        by_fold_won.append(by_fold > by_row)
    assert any(by_fold_won)
