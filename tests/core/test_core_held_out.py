"""Warm refits and the Newton step that can stand in for them."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import baseline
from mlpselect._core import Problem, RowLists, Rows
from steps import hold_out, search, search_job


def best_theta(problem):
    return search([search_job(problem, 16)])[0][0].theta


def each_row(rows, step=1):
    return RowLists.singles(np.arange(0, len(rows.x), step))


@pytest.mark.parametrize("hidden", [(2,), (3,)])
def test_refits_match_the_baseline(core, tecator, hidden):
    problem, folds = Problem(tecator, hidden, decay=0.01), each_row(tecator, step=9)
    theta = best_theta(problem)
    found = hold_out(problem, theta, folds)
    expected = baseline.leave_one_out(
        theta, tecator.x, tecator.y, (13, *hidden, 2), tolerance=1e-9, rows=folds.rows
    )
    assert found.converged.all()
    assert_allclose(found.objective, expected.objective, rtol=0, atol=1e-4)
    assert_allclose(found.residuals, -expected.residuals, atol=1e-3)
    assert_allclose(found.covariance, expected.scatter / 171, rtol=2e-3)


@pytest.mark.parametrize("newton", [False, True])
def test_linear_refits_match_the_closed_form(core, tecator, newton):
    problem = Problem(tecator, ())
    found = hold_out(problem, best_theta(problem), each_row(tecator), newton=newton)
    basis, _ = np.linalg.qr(np.column_stack([tecator.x, np.ones(172)]))
    errors = basis @ basis.T @ tecator.y - tecator.y
    held_out = errors / (1 - (basis**2).sum(axis=1, keepdims=True))
    covariance = (errors.T @ errors - errors[:, :, None] * held_out[:, None]) / 171
    assert_allclose(found.residuals, held_out, atol=1e-7)
    assert_allclose(found.covariance, covariance, atol=1e-8)
    assert_allclose(found.objective, 171 / 2 * np.linalg.slogdet(covariance)[1], rtol=0, atol=0.01)
    assert (found.steps == 0).mean() > 0.6 if newton else (found.steps > 0).all()


@pytest.mark.parametrize("size", [1, 3, 40])
@pytest.mark.parametrize("freedom", [math.inf, 4.0])
@pytest.mark.parametrize("known", [None, 0.02 * np.eye(2)])
def test_a_refit_is_a_fit_of_the_remaining_rows(core, teacher, size, freedom, known):
    rng = np.random.default_rng(size)
    rows = replace(teacher(300), weights=rng.uniform(0.5, 2, 300))
    problem = Problem(rows, (2,), decay=0.1, noise_covariance=known, noise_freedom=freedom)
    theta = best_theta(problem)
    left_out = [rng.choice(300, size, replace=False) for _ in range(3)]
    scored = [np.array([fold[0], 7]) for fold in left_out]
    found = hold_out(problem, theta, RowLists.of(left_out), RowLists.of(scored))
    for f, fold in enumerate(left_out):
        rest = Rows(*(np.delete(values, fold, 0) for values in (rows.x, rows.y, rows.weights)))
        expected = core.minimise(replace(problem, rows=rest, tolerance=1e-10), theta)
        errors = baseline.forward(expected["theta"], rows.x, (3, 2, 2)) - rows.y
        assert found.objective[f] == pytest.approx(expected["objective"], abs=1e-4)
        assert_allclose(found.residuals[2 * f : 2 * f + 2], errors[scored[f]], atol=1e-3)


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("freedom", [math.inf, 4.0])
@pytest.mark.parametrize(("hidden", "activation"), [((5,), "tanh"), ((2, 2), "logistic")])
def test_a_newton_step_gets_most_of_the_way(core, teacher, size, freedom, hidden, activation):
    rows = replace(teacher(1200), weights=np.random.default_rng(0).uniform(0.5, 2, 1200))
    problem = Problem(rows, hidden, activation, decay=0.1, noise_freedom=freedom)
    (fit,) = search([search_job(problem, 4)])[0]
    folds = RowLists.of(list(np.arange(40 * size).reshape(40, size)))
    exact = hold_out(problem, fit.theta, folds)
    quick = hold_out(problem, fit.theta, folds, newton=True)
    assert (quick.steps == 0).mean() > 0.7

    def share_missed(name, unmoved):
        missed = getattr(quick, name) - getattr(exact, name)
        return np.linalg.norm(missed) / np.linalg.norm(getattr(exact, name) - unmoved)

    errors = baseline.forward(fit.theta, rows.x, (3, *hidden, 2), activation) - rows.y
    assert share_missed("residuals", errors[folds.rows]) < 0.1
    assert share_missed("covariance", fit.covariance) < 0.1
    assert_allclose(quick.objective, exact.objective, rtol=0, atol=0.03)


def test_a_row_that_holds_the_fit_in_place_is_refitted_exactly(core, teacher):
    rows = teacher(1000)
    rows.x[0] = [40, -40, 40]
    problem, folds = Problem(rows, (), decay=0.01), each_row(rows, step=100)
    theta = best_theta(problem)
    quick = hold_out(problem, theta, folds, newton=True)
    assert np.flatnonzero(quick.steps).tolist() == [0]
    assert_allclose(quick.residuals[0], hold_out(problem, theta, folds).residuals[0], atol=1e-8)
