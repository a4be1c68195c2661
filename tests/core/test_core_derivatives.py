"""The objective and its derivatives, against finite differences and plain NumPy."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import baseline
from mlpselect._core import Problem, Rows
from steps import fitted_network

every_depth = pytest.mark.parametrize("hidden", [(), (3,), (3, 2), (2, 3, 2)])
every_width = pytest.mark.parametrize("outputs", [1, 2, 3, 4])
both_activations = pytest.mark.parametrize("activation", ["tanh", "logistic"])


def draw(hidden, outputs, n=37, inputs=3, **settings):
    """A problem with uneven row weights, one of them zero, and weights to evaluate it at."""
    rng = np.random.default_rng([n, inputs, outputs, *hidden])
    weights = rng.uniform(0.5, 2, n)
    weights[n // 2] = 0
    rows = Rows(rng.normal(size=(n, inputs)), rng.standard_t(5, size=(n, outputs)), weights)
    sizes = (inputs, *hidden, outputs)
    return Problem(rows, hidden, decay=0.3, **settings), baseline.random_start(sizes, rng), sizes


def differences(function, theta, step=1e-5):
    """Central differences, with theta's axis last."""
    moves = step * np.eye(len(theta))
    return np.stack([function(theta + h) - function(theta - h) for h in moves], -1) / (2 * step)


def some_covariance(outputs):
    return 0.5 * np.eye(outputs) + 0.2


@every_depth
@every_width
@both_activations
def test_jacobian_matches_finite_differences(core, hidden, outputs, activation):
    problem, theta, sizes = draw(hidden, outputs, activation=activation)
    expected = differences(lambda t: baseline.forward(t, problem.rows.x, sizes, activation), theta)
    assert_allclose(core.jacobian(problem, theta), expected, atol=1e-8)


@every_depth
@every_width
@both_activations
@pytest.mark.parametrize("freedom", [math.inf, 4.0])
@pytest.mark.parametrize("known", [False, True])
def test_gradient_and_hessian_match_finite_differences(
    core, hidden, outputs, activation, freedom, known
):
    covariance = some_covariance(outputs) if known else None
    problem, theta, _ = draw(
        hidden, outputs, activation=activation, noise_freedom=freedom, noise_covariance=covariance
    )
    directions = np.random.default_rng(0).normal(size=(3, len(theta)))
    found = core.derivatives(problem, theta)

    def along_directions(name):
        return differences(
            lambda t: core.derivatives(problem, theta + t @ directions)[name], np.zeros(3)
        )

    assert_allclose(directions @ found["gradient"], along_directions("objective"), atol=1e-4)
    # The response of several outputs' Student scale matrix is an average over directions, which
    # the tests of the Newton step judge.
    if known or outputs == 1 or freedom == math.inf:
        expected = along_directions("gradient")
        assert_allclose(found["hessian"] @ directions.T, expected, atol=1e-5 * abs(expected).max())


@every_depth
@every_width
def test_objective_matches_the_baseline(core, hidden, outputs):
    problem, theta, sizes = draw(hidden, outputs)
    x, y = problem.rows.x, problem.rows.y
    counts = np.arange(len(x)) % 3
    found = core.derivatives(replace(problem, rows=Rows(x, y, counts * 1.0)), theta)
    repeated = (x.repeat(counts, 0), y.repeat(counts, 0), sizes, problem.decay)
    assert found["objective"] == pytest.approx(baseline.objective(theta, *repeated), abs=1e-7)
    assert_allclose(found["gradient"], baseline.gradient(theta, *repeated), atol=1e-6)


def test_student_objective_is_scipys_likelihood_at_the_best_scale(core):
    problem, theta, sizes = draw((3,), 2, noise_freedom=4.0)
    rows = problem.rows
    errors = baseline.forward(theta, rows.x, sizes) - rows.y

    def misfit(entries):
        factor = np.array([[entries[0], 0], entries[1:]])
        law = stats.multivariate_t(shape=factor @ factor.T, df=4)
        at_origin = stats.multivariate_t(shape=np.eye(2), df=4).logpdf([0, 0])
        return rows.weights @ (at_origin - law.logpdf(errors))

    expected = optimize.minimize(misfit, [1, 0, 1]).fun + problem.decay * theta @ theta / 2
    assert core.derivatives(problem, theta)["objective"] == pytest.approx(expected, abs=1e-6)


# The shapes leave every kind of remainder in the kernels' tiles, and span several blocks of rows.
@pytest.mark.parametrize(
    ("n", "inputs", "hidden", "outputs"),
    [
        (1, 1, (1,), 1),
        (9, 0, (2,), 2),
        (23, 6, (), 5),
        (64, 13, (7,), 2),
        (257, 2, (17,), 3),
        (600, 5, (4, 6), 1),
        (100, 4, (3, 2, 5), 10),
    ],
)
@both_activations
def test_normal_matrix_matches_the_plain_product(core, n, inputs, hidden, outputs, activation):
    covariance = some_covariance(outputs)
    problem, theta, sizes = draw(
        hidden, outputs, n, inputs, activation=activation, noise_covariance=covariance
    )
    rows = replace(problem.rows, weights=problem.rows.weights + 0.1)
    jacobian = baseline.jacobian(theta, rows.x, sizes, activation)
    weighted = rows.weights[:, None, None] * np.linalg.solve(covariance, jacobian)
    expected = np.tensordot(jacobian, weighted, axes=([0, 1], [0, 1]))
    assert_allclose(core.normal_matrix(replace(problem, rows=rows), theta), expected, atol=1e-10)


def test_tanh_matches_numpy_to_rounding(core):
    x = np.concatenate([np.linspace(-25, 25, 20001), [0, 1e-300, 1e-9, -1e300, 1e300]])
    problem = Problem(Rows(x[:, None], np.zeros((len(x), 1)), np.ones(len(x))), (1,))
    # The derivative by a unit's outgoing weight is the unit's value.
    jacobian = core.jacobian(problem, np.array([1.0, 0, 1, 0]))[:, 0]
    assert_allclose(jacobian[:, 2], np.tanh(x), rtol=0, atol=1e-15)


@pytest.mark.parametrize("hidden", [(), (1,), (5,), (3, 2)])
@pytest.mark.parametrize("freedom", [math.inf, 4.0])
def test_new_rows_get_the_laplace_prediction(core, teacher, hidden, freedom):
    rows, probe, sizes = teacher(90), teacher(300, seed=1).x, (3, *hidden, 2)
    problem = Problem(rows, hidden, decay=0.1, noise_freedom=freedom)
    (fit,) = fitted_network("conjugate", problem, 2, 1).members

    errors = baseline.forward(fit.theta, rows.x, sizes) - rows.y
    precision = np.linalg.inv(fit.covariance)
    distances = np.einsum("io,op,ip->i", errors, precision, errors)
    weights = (1 + 2 / freedom) / (1 + distances / freedom)
    assert_allclose((weights * errors.T) @ errors / len(errors), fit.covariance, rtol=1e-5)

    seen, new = (baseline.jacobian(fit.theta, x, sizes) for x in (rows.x, probe))
    a = np.einsum("i,ioa,iob->ab", weights, seen, precision @ seen) + 0.1 * np.eye(len(fit.theta))
    assert_allclose(fit.outputs(probe), baseline.forward(fit.theta, probe, sizes), atol=1e-12)
    expected = new @ np.linalg.solve(a, new.transpose(0, 2, 1))
    assert_allclose(fit.forecast(probe).function, expected, rtol=1e-5, atol=1e-9)
