import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlpselect as ms
from made_up import curved

SIZES = [3, 0, 2, 1, (2, 2)]


@pytest.fixture(scope="module")
def selection():
    return ms.select(*curved(), SIZES, test=curved(50, seed=1), threads=2)


def test_candidates_keep_their_order_and_the_true_size_is_recommended(selection):
    assert [c.network.hidden for c in selection.candidates] == [(3,), (), (2,), (1,), (2, 2)]
    assert selection.recommended is selection.candidates[2]
    assert selection.recommended in selection.supported
    assert selection.candidates[1] not in selection.supported
    assert selection.model is selection.recommended.model
    assert selection.verdict.startswith("Use 2 units.")


def test_results_do_not_depend_on_the_threads(selection):
    alone = ms.select(*curved(), SIZES, test=curved(50, seed=1), threads=1)
    pd.testing.assert_frame_equal(alone.to_frame(), selection.to_frame(), check_exact=True)


def test_a_candidate_scores_the_same_alone_as_among_others(selection):
    (alone,) = ms.select(*curved(), [2]).candidates
    np.testing.assert_allclose(alone.pointwise_u, selection.recommended.pointwise_u, atol=1e-3)
    assert alone.fresh_u == pytest.approx(selection.recommended.fresh_u, abs=0.01)


def test_the_recorded_options_repeat_the_run(selection):
    assert (selection.options.refit, selection.options["folds"]) == ("warm", "loo")
    again = ms.select(*curved(), SIZES, test=curved(50, seed=1), **selection.options)
    assert again.to_dict() == selection.to_dict()


def test_test_rows_give_msep_in_units_of_the_training_covariance(selection):
    (_, Y), (X_test, Y_test) = curved(), curved(50, seed=1)
    for candidate in selection.candidates:
        errors = candidate.model.predict(X_test) - Y_test
        squares = np.einsum("ni,ij,nj->n", errors, np.linalg.inv(np.cov(Y.T)), errors)
        assert candidate.msep == pytest.approx(squares.mean())
        np.testing.assert_allclose(candidate.test_rmse, np.sqrt(np.mean(errors**2, axis=0)))


@pytest.mark.parametrize(("name", "pick"), [("u", max), ("cv", min), ("aic", min), ("bic", min)])
def test_best_follows_each_criterion(selection, name, pick):
    assert selection.best(name) is pick(selection.candidates, key=lambda c: getattr(c, name))


def test_a_comparison_is_paired_row_by_row(selection):
    differences = selection.candidates[2].pointwise_u - selection.candidates[1].pointwise_u
    assert selection.compare(2, 0) == pytest.approx((differences.mean(), stats.sem(differences)))
    with pytest.raises(ms.InputError, match="not exactly one of the candidates"):
        selection.compare(2, 9)


def test_rank_correlations_are_spearmans_with_better_agreeing_with_better(selection):
    signed = selection.to_frame()[["u", "cv", "aic", "bic", "msep"]] * [1, -1, -1, -1, -1]
    pd.testing.assert_frame_equal(selection.rank_correlations(), signed.corr("spearman"))


def test_results_are_immutable_and_pickle(selection):
    with pytest.raises(dataclasses.FrozenInstanceError):
        selection.recommended.u = 0
    with pytest.raises(ValueError, match="read-only"):
        selection.recommended.pointwise_u[0] = 0
    copy = pickle.loads(pickle.dumps(selection))
    assert str(copy) == str(selection)
    assert copy.recommended is copy.candidates[2]


def test_the_plain_form_is_strict_json(selection):
    plain = json.loads(json.dumps(selection.to_dict(), allow_nan=False))
    assert plain["recommended"]["hidden"] == [2]
    assert plain["recommended"]["u"] == selection.recommended.u


@pytest.mark.usefixtures("quiet")
def test_candidates_may_differ_in_their_inputs_by_name_or_position():
    X, Y = curved()
    frame = pd.DataFrame(X, columns=list("abc")).assign(junk=np.cos(np.arange(120) ** 2))
    subsets = [["a", "b", "c"], [0, 1, 2], ["a", "junk"], None]
    result = ms.select(frame, Y, [ms.Network(2, inputs=each) for each in subsets])
    by_name, by_position, poor, every = result.candidates
    assert by_name.u == by_position.u > poor.u + 1
    assert (result.recommended, every.label) == (by_name, "2 units, all inputs")
    assert result.model.input_names == ("a", "b", "c")


def test_the_callers_arrays_are_left_alone():
    X, Y = curved()
    ms.select(X, Y, [0], components=2)
    np.testing.assert_array_equal(np.c_[X, Y], np.column_stack(curved()))


def test_every_public_name_can_be_imported():
    assert {"select", "fit", "Network", "datasets"} <= set(ms.__all__)
    assert all(getattr(ms, name) is not None for name in ms.__all__)
