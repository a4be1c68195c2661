"""The search over starts, and fits of awkward tables."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import baseline
import steps
import tables
from mlpselect._core import Problem, RowLists, Rows
from steps import fitted_network, hold_out, search_job


def search(problem, starts=8, max_modes=4, **more):
    return steps.search([search_job(problem, starts, max_modes, 0, **more)], 1)[0]


@pytest.mark.parametrize(("units", "best"), [(1, -477.737), (2, -731.443), (3, -892.338)])
def test_nine_seeds_of_ten_find_the_best_tecator_mode(tecator, units, best):
    problem = Problem(tecator, (units,), decay=0.01)
    found = steps.search([search_job(problem, 48, 4, seed) for seed in range(10)], 2)
    assert sum(abs(fits[0].objective - best) < 1e-3 for fits in found) >= 9


def test_sixteen_starts_find_the_teacher(teacher):
    jobs = [search_job(Problem(teacher(500, s), (5,), decay=0.01), 16, 1, s) for s in range(10)]
    truth = np.linalg.det([[1.75, 0.8], [0.8, 2.5]])
    scales = [np.prod(tables.teacher(500, s)[1].var(axis=0)) for s in range(10)]
    found = [np.linalg.det(fits[0].covariance) for fits in steps.search(jobs, 2)]
    # Any other mode leaves at least twice the noise's determinant.
    assert (np.multiply(found, scales) < 1.3 * truth).sum() >= 9


def test_classes_are_distinct_minima_best_first(core, teacher):
    rows, sizes = teacher(200), (3, 7, 2)
    fits = search(Problem(rows, (7,), decay=0.01), starts=24)
    assert 1 < len(fits) <= 4
    assert [fit.objective for fit in fits] == sorted(fit.objective for fit in fits)
    for fit in fits:
        further = baseline.levenberg_marquardt(fit.theta, rows.x, rows.y, sizes)
        assert fit.converged
        assert fit.objective == pytest.approx(further.objective, abs=1e-3)
    for a, b in combinations([baseline.forward(fit.theta, rows.x, sizes) for fit in fits], 2):
        assert np.std(a - b) > 1e-3


def test_swapped_and_flipped_units_are_one_class(core, teacher):
    problem = Problem(teacher(200), (2,), decay=0.01)
    theta = search(problem)[0].theta
    hidden, output = theta[:8].reshape(2, 4), theta[8:].reshape(2, 3)
    twin = np.concatenate([-hidden[::-1].ravel(), (output[:, [1, 0, 2]] * [-1, -1, 1]).ravel()])
    (fit,) = search(problem, starts=0, given_starts=(theta, twin))
    assert fit.times_reached == 2


@pytest.mark.parametrize("starts", [0, 2])
@pytest.mark.parametrize("hidden", [(), (5,)])
def test_a_search_ends_no_higher_than_its_best_given_start(core, teacher, hidden, starts):
    problem = Problem(teacher(300), hidden, decay=0.01)
    best = search(problem, starts=24)[0]
    moved = best.theta + np.random.default_rng(0).normal(0, 0.01, best.theta.size)
    given = (np.zeros_like(moved), np.full_like(moved, np.nan), moved)
    fit = search(problem, starts, given_starts=given)[0]
    assert fit.converged
    assert fit.objective < best.objective + 1e-3


def test_a_search_without_any_start_is_refused(core, teacher):
    with pytest.raises(ValueError, match="needs a start"):
        search(Problem(teacher(20), (2,)), starts=0)


def test_starts_screened_on_some_rows_end_as_fits_of_all(core, teacher):
    rows = teacher(1000)
    problem = Problem(rows, (5,), decay=0.01)
    some = replace(problem, rows=Rows(rows.x[:300], rows.y[:300], rows.weights[:300]))
    screened = search(problem, starts=24, screening=some)[0]
    assert screened.objective == pytest.approx(search(problem, starts=24)[0].objective, abs=1e-3)


@pytest.mark.parametrize("hidden", [(), (4,)])
def test_a_singular_normal_matrix_is_no_obstacle(core, teacher, hidden):
    rows = teacher(80)
    redundant = replace(rows, x=np.column_stack([rows.x, rows.x[:, 0], np.zeros(80)]))
    problem, folds = Problem(redundant, hidden), RowLists.singles(np.arange(5))
    fit = fitted_network("conjugate", problem, 8).members[0]
    assert fit.objective < search(Problem(rows, ()))[0].objective + 1e-8
    assert (np.linalg.eigvalsh(fit.forecast(redundant.x[:5]).function) > 0).all()
    for newton in (False, True):
        refits = hold_out(problem, fit.theta, folds, newton=newton)
        assert np.abs(refits.residuals).max() < 10


@pytest.mark.parametrize("hidden", [(), (2,)])
def test_without_inputs_the_fit_is_the_mean(core, hidden):
    y = np.random.default_rng(0).normal(1, 2, size=(30, 2))
    rows = Rows(np.empty((30, 0)), y, np.ones(30))
    fit = fitted_network("conjugate", Problem(rows, hidden), 8).members[0]
    assert_allclose(fit.outputs(rows.x)[0], y.mean(axis=0), atol=1e-4)
    assert_allclose(fit.covariance, np.cov(y.T, ddof=0), atol=1e-6)


@pytest.mark.parametrize("freedom", [np.inf, 4.0])
def test_an_exact_fit_stops_at_the_noise_floor(core, teacher, freedom):
    rows = teacher(50)
    exact = replace(rows, y=rows.x[:, :2] + 1)
    (fit,) = search(Problem(exact, (), noise_freedom=freedom))
    floor = core.NOISE_FLOOR
    assert_allclose(fit.covariance, floor * np.eye(2), atol=floor / 100)


def test_student_noise_ignores_outliers(core, teacher):
    rows = teacher(300)
    spoilt = replace(rows, y=rows.y + 8.0 * (np.arange(300) % 30 == 0)[:, None])

    def error(freedom):
        problem = Problem(spoilt, (5,), decay=0.01, noise_freedom=freedom)
        return np.std(fitted_network("conjugate", problem, 24, 1).centre(rows.x) - rows.y)

    clean = search(Problem(rows, (5,), decay=0.01), starts=24)[0]
    noise = np.sqrt(clean.covariance.diagonal().mean())
    assert error(4.0) < 1.1 * noise < 1.5 * noise < error(np.inf)


def test_a_table_that_is_not_finite_has_an_infinite_objective(core, teacher):
    rows = teacher(20)
    rows.x[3, 1] = np.nan
    (fit,) = search(Problem(rows, (2,)))
    assert fit.objective == np.inf
    assert not fit.converged
