import numpy as np
import pytest
from scipy import optimize, special, stats

import baseline
import mlpselect as ms
from made_up import curved, straight

pytestmark = pytest.mark.usefixtures("quiet")


def student_log_density(error, training_errors):
    m = len(training_errors)
    scale = training_errors.T @ training_errors / (m + 1)
    return stats.multivariate_t(shape=scale, df=2 * m + 2).logpdf(error)


def least_squares_fold(X, Y, train, test):
    design = np.c_[X, np.ones(len(X))]
    errors = Y - design @ np.linalg.lstsq(design[train], Y[train], rcond=None)[0]
    return np.atleast_1d(student_log_density(errors[test], errors[train]))


def linear_candidate(X, Y, **options):
    return ms.select(X, Y, [0], decay=0, confirm=False, **options).recommended


@pytest.mark.parametrize("outputs", [1, 3])
def test_linear_leave_one_out_has_its_closed_form(outputs):
    X, Y = straight(40, outputs=outputs)
    n, design = len(X), np.c_[X, np.ones(len(X))]
    hat = design @ np.linalg.pinv(design)
    residuals = Y - hat @ Y
    held_out = residuals / (1 - np.diag(hat))[:, None]
    scatter = residuals.T @ residuals
    u = [
        stats.multivariate_t(shape=(scatter - np.outer(r, e)) / n, df=2 * n).logpdf(e)
        for r, e in zip(residuals, held_out, strict=True)
    ]
    found = linear_candidate(X, Y)
    np.testing.assert_allclose(found.held_out_predictions, Y - held_out, atol=1e-6)
    np.testing.assert_allclose(found.pointwise_u, u, atol=1e-6)
    assert found.u_se == pytest.approx(stats.sem(u))
    precision = np.linalg.inv(np.atleast_2d(np.cov(Y.T)))
    assert found.cv == pytest.approx(np.einsum("ni,ij,nj", held_out, precision, held_out) / n)
    np.testing.assert_allclose(found.rmse, np.sqrt(np.mean(held_out**2, axis=0)), rtol=1e-6)


def test_each_fold_weighs_the_modes_by_its_own_rows():
    X, Y = straight(40, outputs=1, slope=0, seed=3)
    model = ms.fit(X, Y, 1, decay=0.5, tolerance=1e-10)
    assert len(model.modes) > 1
    x, y, sizes = (X - X.mean(0)) / X.std(0), (Y - Y.mean(0)) / Y.std(0), (3, 1, 1)
    found = ms.cross_validate(model, X, Y)
    for row in range(0, 40, 8):
        train, log_k, log_p = np.arange(40) != row, [], []
        for member in model._trained.predictor.members:
            theta = optimize.minimize(
                baseline.objective, member.theta, (x[train], y[train], sizes, 0.5), tol=1e-9
            ).x
            errors = y - baseline.forward(theta, x, sizes)
            log_k.append(-40 * np.log(np.sum(errors[train] ** 2)) - 0.5 * theta @ theta)
            log_p.append(student_log_density(errors[row] * Y.std(), errors[train] * Y.std()))
        expected = special.logsumexp(special.log_softmax(log_k) + log_p)
        assert found.pointwise_u[row] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("refit", ["warm", "fresh"])
def test_unshuffled_folds_are_contiguous_blocks(refit):
    X, Y = straight(40)
    blocks = np.split(np.arange(40), 4)
    expected = [least_squares_fold(X, Y, np.delete(np.arange(40), b), b) for b in blocks]
    found = linear_candidate(X, Y, folds=4, shuffle=False, refit=refit)
    np.testing.assert_allclose(found.pointwise_u, np.concatenate(expected), atol=1e-6)


@pytest.mark.parametrize("refit", ["warm", "fresh"])
def test_explicit_folds_train_on_their_training_rows_alone(refit):
    X, Y = straight(40)
    pairs = [(np.arange(end), np.arange(end, end + 5)) for end in (20, 30)]
    selection = ms.select(X, Y, [0], decay=0, folds=pairs, refit=refit)
    expected = np.concatenate([least_squares_fold(X, Y, *pair) for pair in pairs])
    np.testing.assert_array_equal(selection.recommended.rows, [*range(20, 25), *range(30, 35)])
    np.testing.assert_allclose(selection.recommended.pointwise_u, expected, atol=1e-6)
    assert selection.recommended.fresh_u == pytest.approx(expected.mean(), abs=1e-6)


def test_groups_are_held_out_together_and_summed_before_the_standard_error():
    X, Y = straight(40)
    groups = np.arange(40) % 8
    expected = np.empty(40)
    for group in range(8):
        expected[groups == group] = least_squares_fold(X, Y, groups != group, groups == group)
    found = ms.select(X, Y, [0], decay=0, groups=[f"s{g}" for g in groups]).recommended
    np.testing.assert_allclose(found.pointwise_u, expected, atol=1e-6)
    assert found.u_se == pytest.approx(stats.sem(np.bincount(groups, expected) / 5), rel=1e-5)
    assert found.fresh_u == pytest.approx(expected.mean(), abs=1e-6)


def test_a_subsample_scores_the_same_rows_of_every_candidate_as_the_whole_loop_does():
    X, Y = curved()
    whole = ms.select(X, Y, [0, 2], confirm=False)
    part = ms.select(X, Y, [0, 2], confirm=False, subsample=15)
    rows = part.candidates[0].rows
    assert len(rows) == 15
    for few, every in zip(part.candidates, whole.candidates, strict=True):
        np.testing.assert_array_equal(few.rows, rows)
        np.testing.assert_allclose(few.pointwise_u, every.pointwise_u[rows], atol=1e-3)


def test_a_fresh_fold_never_sees_its_own_rows():
    X, Y = curved(60)
    options = {"folds": 3, "shuffle": False, "refit": "fresh", "components": 2, "starts": 4}
    before = ms.select(X, Y, [2], **options).recommended.held_out_predictions
    X[0], Y[:20] = 9, Y[:20] + 5
    after = ms.select(X, Y, [2], **options).recommended.held_out_predictions
    np.testing.assert_allclose(after[1:20], before[1:20], atol=1e-12)
    assert not np.allclose(after[20:], before[20:])


def test_cross_validate_gives_what_select_gives():
    X, Y = curved()
    options = {"decay": 0.1, "starts": 8, "seed": 5, "tolerance": 1e-7}
    selected = ms.select(X, Y, [2], **options).recommended
    model = ms.fit(X, Y, 2, **options)
    alone = ms.cross_validate(model, X, Y)
    np.testing.assert_allclose(alone.pointwise_u, selected.pointwise_u, atol=1e-3)
    assert (alone.bic, alone.fresh_u) == (pytest.approx(selected.bic, abs=0.01), None)
    assert ms.cross_validate(model, X, Y, confirm=True).fresh_u == selected.fresh_u


def test_cross_validate_refits_on_another_table_and_keeps_the_fitting_options():
    model = ms.fit(*curved(), 2, starts=8)
    X, Y = curved(seed=1)
    selected = ms.select(X, Y, [2], starts=8).recommended
    assert ms.cross_validate(model, X, Y).u == pytest.approx(selected.u, abs=1e-4)
    with pytest.raises(ms.InputError, match="decay"):
        ms.cross_validate(model, X, Y, decay=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must be"),
        ({"folds": 41}, "more than the table's 40 rows"),
        ({"folds": [([0, 1, 2], [2, 3])]}, "both trains and tests on position 2"),
        ({"folds": [([0, 1, 2], [40, 41])]}, "outside 0 to 39"),
        ({"folds": [[0, 1, 2]]}, "must be a pair"),
        ({"folds": [(range(20), range(20, 40))], "groups": [0, 1] * 20}, "the group of the row"),
        ({"groups": [1] * 40}, "one group"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"subsample": 41}, "more than the 40 rows"),
        ({"refit": "newton", "folds": 5}, "one row at a time"),
        ({"prior": "evidence", "refit": "warm"}, "fresh folds only"),
        ({"prior": "evidence", "decay": 0.1}, "sets its own"),
    ],
)
def test_senseless_folds_are_refused(options, message):
    with pytest.raises(ms.InputError, match=message):
        ms.select(*straight(40), [0], **options)
