"""The single-precision solver, against plain NumPy and the double-precision one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import baseline
from mlpselect._core import Problem, Rows

LENGTHS = (37, 70, 32, 9)  # every build has four lanes or more


def draw(n, hidden, outputs, activation="tanh"):
    """A teacher's noisy rows with uneven weights, and a start near the teacher."""
    rng = np.random.default_rng([n, outputs, *hidden])
    sizes, x = (3, *hidden, outputs), rng.normal(size=(n, 3))
    theta = rng.normal(size=baseline.n_parameters(sizes))
    y = baseline.forward(theta, x, sizes, activation) + 0.3 * rng.normal(size=(n, outputs))
    weights = rng.uniform(0.5, 2, n) * (np.arange(n) != n // 2)
    problem = Problem(Rows(x, y, weights), hidden, activation, decay=0.3 + n / 100)
    return problem, theta + 0.1 * rng.normal(size=len(theta)), sizes


def in_lanes(core, drawn, cycles=0):
    return core.in_lanes([each[0] for each in drawn], [each[1] for each in drawn], cycles)


@pytest.mark.parametrize("hidden", [(1,), (7,), (3, 2), (2, 3, 2)])
@pytest.mark.parametrize("outputs", [1, 2, 5])
@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_each_lane_has_its_own_objective_gradient_and_step(core, hidden, outputs, activation):
    drawn = [draw(n, hidden, outputs, activation) for n in LENGTHS]
    for (problem, theta, sizes), found in zip(drawn, in_lanes(core, drawn), strict=True):
        x, y, weights = problem.rows.x, problem.rows.y, problem.rows.weights
        errors = baseline.forward(theta, x, sizes, activation) - y
        covariance = errors.T * weights @ errors / weights.sum()
        slopes = baseline.jacobian(theta, x, sizes, activation)
        pulled = weights[:, None, None] * (np.linalg.inv(covariance) @ slopes)
        gradient = np.einsum("iow,io->w", pulled, errors) + problem.decay * theta
        normal = np.einsum("iow,iov->wv", pulled, slopes) + problem.decay * np.eye(len(theta))
        value = weights.sum() * np.linalg.slogdet(covariance)[1] + problem.decay * theta @ theta
        assert found["objective"] == pytest.approx(value / 2, abs=2e-3)
        assert_allclose(found["gradient"], gradient, atol=2e-4 * np.abs(gradient).max())
        step = np.linalg.solve(normal, gradient)
        assert_allclose(found["step"], step, atol=0.02 * np.abs(step).max())


@pytest.mark.parametrize(("hidden", "outputs"), [((2,), 1), ((2,), 3), ((2, 2), 2)])
def test_cycles_reach_the_minimum_of_the_double_precision_solver(core, hidden, outputs):
    drawn = [draw(n, hidden, outputs) for n in (150, 200, 260)]
    for (problem, theta, _), found in zip(drawn, in_lanes(core, drawn, 12), strict=True):
        assert found["after"] < found["objective"] - 1
        assert found["after"] == pytest.approx(core.minimise(problem, theta)["objective"], abs=0.01)


def test_a_lane_is_untouched_by_its_place_and_its_neighbours(core):
    drawn = [draw(n, (3,), 2) for n in LENGTHS]
    drawn[1][1][:] = np.nan
    (alone,), beside = in_lanes(core, drawn[2:3], 3), in_lanes(core, drawn, 3)[2]
    assert alone["after"] == beside["after"] < beside["objective"]
    np.testing.assert_array_equal(alone["step"], beside["step"])
