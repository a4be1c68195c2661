"""The evidence fit, against plain NumPy and the linear model's closed form."""

import math
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from mlpselect._core import Problem, Rows
from steps import fitted_network

pytestmark = pytest.mark.usefixtures("core")


def smooth_rows(n, inputs=3, outputs=2, noise=0.1, seed=0):
    """Only the first two inputs matter, and the outputs' noise is correlated."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, inputs))
    y = np.column_stack([np.sin(x[:, 0] + o) + np.tanh(x[:, 1]) for o in range(outputs)])
    y += noise * rng.standard_normal((n, outputs)) @ np.triu(np.ones((outputs, outputs)))
    return Rows(x, y, np.ones(n))


def fit(rows, hidden, starts=1, **problem):
    return fitted_network("evidence", Problem(rows, hidden, **problem), starts).members


def forward(theta, x, hidden, outputs, activation="tanh"):
    for layer, (fan_in, units) in enumerate(pairwise([x.shape[1], *hidden, outputs])):
        block, theta = np.split(theta, [(fan_in + 1) * units])
        block = block.reshape(units, fan_in + 1)
        x = x @ block[:, :-1].T + block[:, -1]
        if layer < len(hidden):
            x = np.tanh(x) if activation == "tanh" else 1 / (1 + np.exp(-x))
    return x


def jacobian(theta, *network):
    """Rows x outputs x weights, by complex steps, which are exact to rounding."""
    steps = 1e-30j * np.eye(len(theta))
    return np.stack([forward(theta + step, *network).imag / 1e-30 for step in steps], axis=-1)


def laplace(mode, rows, hidden, activation="tanh", noise_freedom=math.inf):
    """The log evidence, inverse(A), and the noise covariance that one more update would give."""
    d, v = rows.y.shape[1], noise_freedom
    errors = forward(mode.theta, rows.x, hidden, d, activation) - rows.y
    slopes = jacobian(mode.theta, rows.x, hidden, d, activation)
    precision = np.linalg.inv(mode.covariance)
    if math.isinf(v):
        law, counts = stats.multivariate_normal(cov=mode.covariance), rows.weights
    else:
        law = stats.multivariate_t(shape=mode.covariance, df=v)
        counts = rows.weights * (v + d) / (v + np.sum(errors @ precision * errors, axis=1))
    a = np.einsum("i,ioq,op,ipr->qr", counts, slopes, precision, slopes, optimize=True)
    a += np.diag(mode.precisions)
    log_evidence = (
        rows.weights @ law.logpdf(errors)
        - mode.precisions @ mode.theta**2 / 2
        + (np.log(mode.precisions).sum() - np.linalg.slogdet(a)[1]) / 2
    )
    inverse = np.linalg.inv(a)
    scatter = errors.T * counts @ errors
    scatter += np.einsum("i,ioq,ipq->op", counts, slopes @ inverse, slopes)
    return log_evidence, inverse, scatter / rows.weights.sum()


@pytest.mark.parametrize(
    ("n", "outputs", "hidden", "problem"),
    [
        (90, 1, (), {}),
        (300, 2, (4,), {}),
        (70, 3, (3, 2), {"activation": "logistic"}),
        (120, 2, (3,), {"noise_freedom": 4}),
        # More weights than observations: these are solved in the space of the rows.
        (21, 1, (12,), {}),
        (27, 3, (8, 7), {}),
        (25, 2, (14,), {"noise_freedom": 4}),
        (270, 1, (16, 14), {"activation": "logistic"}),
    ],
)
def test_reported_figures_match_numpy(n, outputs, hidden, problem):
    rng = np.random.default_rng(n)
    rows = smooth_rows(n, outputs=outputs)
    rows = Rows(rows.x, rows.y, rng.choice([0, 0.5, 1, 2], n, p=[0.1, 0.2, 0.5, 0.2]))
    probe = rng.standard_normal((11, 3))
    (mode,) = fit(rows, hidden, **problem)

    log_evidence, inverse, _ = laplace(mode, rows, hidden, **problem)
    network = (probe, hidden, outputs, problem.get("activation", "tanh"))
    slopes = jacobian(mode.theta, *network)
    assert mode.log_evidence == pytest.approx(log_evidence, abs=1e-5)
    assert mode.effective_weights == pytest.approx(np.sum(1 - mode.precisions * np.diag(inverse)))
    np.testing.assert_allclose(mode.outputs(probe), forward(mode.theta, *network), atol=1e-10)
    np.testing.assert_allclose(
        mode.forecast(probe).function,
        slopes @ inverse @ slopes.transpose(0, 2, 1),
        rtol=1e-5,
        atol=1e-8,
    )


def test_linear_evidence_is_the_marginal_likelihood():
    rows = smooth_rows(40)
    (mode,) = fit(rows, (), starts=3)
    design = np.kron(np.eye(2), np.column_stack([rows.x, np.ones(40)]))
    covariance = design / mode.precisions @ design.T + np.kron(mode.covariance, np.eye(40))
    stacked = rows.y.T.ravel()
    assert mode.converged
    assert mode.log_evidence == pytest.approx(
        stats.multivariate_normal(cov=covariance).logpdf(stacked)
    )
    posterior_mean = design.T @ np.linalg.solve(covariance, stacked) / mode.precisions
    np.testing.assert_allclose(mode.theta, posterior_mean, atol=1e-7)


@pytest.mark.parametrize("freedom", [math.inf, 4])
@pytest.mark.parametrize(("n", "hidden"), [(200, ()), (200, (4,)), (40, (16,))])
def test_noise_covariance_is_a_fixed_point(n, hidden, freedom):
    rows = smooth_rows(n)
    (mode,) = fit(rows, hidden, noise_freedom=freedom)
    updated = laplace(mode, rows, hidden, noise_freedom=freedom)[2]
    np.testing.assert_allclose(mode.covariance, updated, rtol=0.1)


def test_irrelevant_inputs_get_the_highest_precisions():
    for mode in fit(smooth_rows(150, inputs=6), (5,), starts=3):
        assert mode.precisions[2:6].min() > 100 * mode.precisions[:2].max()


def test_a_weight_of_two_counts_a_row_twice():
    rows = smooth_rows(50)
    twice = np.r_[0:50, 0:20]
    (repeated,) = fit(Rows(rows.x[twice], rows.y[twice], np.ones(70)), ())
    (weighted,) = fit(Rows(rows.x, rows.y, np.bincount(twice).astype(float)), ())
    np.testing.assert_allclose(weighted.theta, repeated.theta, atol=1e-8)
    assert weighted.log_evidence == pytest.approx(repeated.log_evidence)


def test_student_noise_ignores_outliers():
    rows, clean = smooth_rows(150, outputs=1), smooth_rows(150, outputs=1, noise=0)
    rows.y[:8] += 6
    errors = [
        np.std(fit(rows, (4,), noise_freedom=freedom)[0].outputs(rows.x) - clean.y)
        for freedom in (4, math.inf)
    ]
    assert errors[0] < 0.06 < errors[1] / 2


@pytest.mark.parametrize(("n", "hidden"), [(60, ()), (4, ()), (60, (3,)), (15, (10,))])
def test_noise_free_outputs_are_fitted(n, hidden):
    x = np.random.default_rng(0).standard_normal((n, 3))
    y = x[:, :2] @ [[1, 0.3], [-0.5, 1]]
    (mode,) = fit(Rows(x, y, np.ones(n)), hidden)
    assert np.isfinite(mode.log_evidence)
    assert np.isfinite(mode.forecast(x).function).all()
    np.testing.assert_allclose(mode.outputs(x), y, atol=0.02 if n > 4 else 0.5)


@pytest.mark.parametrize("hidden", [(), (3,), (3, 2)])
def test_without_inputs_the_fit_is_the_mean(hidden):
    y = smooth_rows(40).y
    (mode,) = fit(Rows(np.empty((40, 0)), y, np.ones(40)), hidden)
    np.testing.assert_allclose(mode.outputs(np.empty((1, 0)))[0], y.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(mode.covariance, np.cov(y.T), rtol=0.05)


def test_modes_are_ordered_and_their_shares_sum_to_one():
    mixture = fitted_network("evidence", Problem(smooth_rows(60), (6,)), starts=6, max_modes=4)
    modes = mixture.members
    evidences = [mode.log_evidence for mode in modes]
    assert 1 < len(modes) <= 4
    assert evidences == sorted(evidences, reverse=True)
    assert mixture.shares.sum() == pytest.approx(1)


def test_starts_that_reach_one_function_are_one_mode():
    rows = smooth_rows(100, outputs=1)
    (mode,) = fit(Rows(rows.x, np.tanh(2 * rows.x[:, :1]) + 0.1 * rows.y, rows.weights), (1,), 4)
    assert mode.times_reached == 4


@pytest.mark.parametrize("hidden", [(2,), (9, 5)])
def test_threads_change_nothing(hidden):
    problem = Problem(smooth_rows(40), hidden)
    one, three = (fitted_network("evidence", problem, 3, seed=7, threads=t) for t in (1, 3))
    for mode, same in zip(one.members, three.members, strict=True):
        np.testing.assert_array_equal(mode.theta, same.theta)
