"""The bounded fits, against NumPy and SciPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize

from mlpselect._core import Problem, Rows, native

pytestmark = pytest.mark.usefixtures("core")


def rows_of(seed, n=120, inputs=2, outputs=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, inputs))
    y = np.tanh(x @ rng.normal(0, 2, (inputs, 2))) @ rng.normal(size=(2, outputs))
    y += 0.5 * x[:, :1] + rng.normal(0, 0.3, y.shape)
    return Rows(x, y / y.std(axis=0), np.ones(n))


def split(theta, rows, units):
    first = units * (rows.x.shape[1] + 1)
    return theta[:first].reshape(units, -1), theta[first:].reshape(-1, units + 1)


def input_norms(theta, rows, units):
    return np.linalg.norm(split(theta, rows, units)[0][:, :-1], axis=1)


def objective(theta, problem, units):
    rows = problem.rows
    hidden, last = split(theta, rows, units)
    sums = rows.x @ hidden[:, :-1].T + hidden[:, -1]
    values = np.tanh(sums) if problem.activation == "tanh" else 1 / (1 + np.exp(-sums))
    errors = values @ last[:, :-1].T + last[:, -1] - rows.y
    if problem.noise_covariance is not None:
        return np.trace(np.linalg.solve(problem.noise_covariance, errors.T @ errors)) / 2
    return len(errors) / 2 * np.linalg.slogdet(errors.T @ errors / len(errors))[1]


def climb(problem, bound, eta, starts=8, seed=0, threads=1):
    rungs = native().bounded(problem, bound, eta, starts, seed, threads, None)
    return [SimpleNamespace(**rung) for rung in rungs]


@pytest.mark.parametrize("seed", range(16))
def test_fits_stay_in_the_set_and_never_get_worse_with_size(seed):
    rng = np.random.default_rng([seed, 1])
    inputs, outputs = rng.integers(1, 5), rng.integers(1, 4)
    rows = rows_of(seed, rng.integers(50, 300), inputs, outputs)
    known = 0.1 * np.eye(outputs) + 0.02 if seed % 2 else None
    problem = Problem(rows, (4,), ("tanh", "logistic")[seed // 2 % 2], noise_covariance=known)
    bound = rng.choice([0.5, 2, 20])
    eta = bound * rng.choice([0.01, 0.3, 0.9])
    rungs = climb(problem, bound, eta, starts=int(rng.choice([1, 3, 11])), seed=seed)

    assert len(rungs) == 4
    for units, rung in enumerate(rungs, start=1):
        assert np.abs(rung.theta).max() <= bound
        assert input_norms(rung.theta, rows, units).min() >= eta
        # The noise floor, 1e-10 in each variance, is all that the two differ by.
        assert rung.objective == pytest.approx(objective(rung.theta, problem, units), abs=1e-5)
    assert (np.diff([rung.objective for rung in rungs]) <= 0).all()


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize(("bound", "eta"), [(1.0, 0.1), (6.0, 3.0), (1.5, 1.2)])
def test_scipy_cannot_improve_a_fit_that_presses_on_the_set(bound, eta, outputs):
    problem = Problem(rows_of(3, outputs=outputs), (3,), tolerance=1e-9)
    rung = climb(problem, bound, eta)[-1]
    at_bound = np.abs(rung.theta).max() == pytest.approx(bound)
    assert at_bound or input_norms(rung.theta, problem.rows, 3).min() == pytest.approx(eta)

    further = minimize(
        objective,
        rung.theta,
        (problem, 3),
        method="SLSQP",
        bounds=[(-bound, bound)] * len(rung.theta),
        constraints={"type": "ineq", "fun": lambda t: input_norms(t, problem.rows, 3) - eta},
    )
    assert rung.converged
    assert further.fun > rung.objective - 1e-4


def test_threads_do_not_change_the_fits_but_the_seed_does():
    problem = Problem(rows_of(5, outputs=2), (4,))
    one, three, other = (
        np.concatenate([rung.theta for rung in climb(problem, 20, 0.1, 20, seed, threads)])
        for seed, threads in [(0, 1), (0, 3), (1, 1)]
    )
    assert np.array_equal(one, three)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize("change", [{"hidden": ()}, {"hidden": (2, 2)}, {"decay": 0.01}])
def test_other_problems_are_refused(change):
    with pytest.raises(ValueError, match="a ladder needs"):
        climb(Problem(rows_of(0), **{"hidden": (2,)} | change), 20, 0.1)
