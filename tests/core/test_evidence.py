"""The evidence fit, against plain NumPy and the linear model's closed form."""

import math
import pickle
import time
from itertools import pairwise

import numpy as np
import pytest
from mlpselect._core.evidence import EvidenceJob
from scipy import stats

from mlpselect._core import Problem, Rows

pytestmark = pytest.mark.usefixtures("core")


def smooth_rows(n, inputs=3, outputs=2, noise=0.1, seed=0):
    """Only the first two inputs matter, and the outputs' noise is correlated."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, inputs))
    y = np.column_stack([np.sin(x[:, 0] + o) + np.tanh(x[:, 1]) for o in range(outputs)])
    y += noise * rng.standard_normal((n, outputs)) @ np.triu(np.ones((outputs, outputs)))
    return Rows(x, y, np.ones(n))


def fit(rows, hidden, starts=1, probe=None, **problem):
    job = EvidenceJob(Problem(rows, hidden, **problem), starts, starts, 0, probe)
    return EvidenceJob.run([job], 1)[0]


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
    (mode,) = fit(rows, hidden, probe=probe, **problem)

    log_evidence, inverse, _ = laplace(mode, rows, hidden, **problem)
    network = (probe, hidden, outputs, problem.get("activation", "tanh"))
    slopes = jacobian(mode.theta, *network)
    assert mode.log_evidence == pytest.approx(log_evidence, abs=1e-5)
    assert mode.effective_weights == pytest.approx(np.sum(1 - mode.precisions * np.diag(inverse)))
    np.testing.assert_allclose(mode.probe_means, forward(mode.theta, *network), atol=1e-10)
    np.testing.assert_allclose(
        mode.probe_covariances, slopes @ inverse @ slopes.transpose(0, 2, 1), rtol=1e-5, atol=1e-8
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
        np.std(fit(rows, (4,), probe=rows.x, noise_freedom=freedom)[0].probe_means - clean.y)
        for freedom in (4, math.inf)
    ]
    assert errors[0] < 0.06 < errors[1] / 2


@pytest.mark.parametrize(("n", "hidden"), [(60, ()), (4, ()), (60, (3,)), (15, (10,))])
def test_noise_free_outputs_are_fitted(n, hidden):
    x = np.random.default_rng(0).standard_normal((n, 3))
    y = x[:, :2] @ [[1, 0.3], [-0.5, 1]]
    (mode,) = fit(Rows(x, y, np.ones(n)), hidden, probe=x)
    assert np.isfinite(mode.log_evidence)
    assert np.isfinite(mode.probe_covariances).all()
    np.testing.assert_allclose(mode.probe_means, y, atol=0.02 if n > 4 else 0.5)


@pytest.mark.parametrize("hidden", [(), (3,), (3, 2)])
def test_without_inputs_the_fit_is_the_mean(hidden):
    y = smooth_rows(40).y
    (mode,) = fit(Rows(np.empty((40, 0)), y, np.ones(40)), hidden, probe=np.empty((1, 0)))
    np.testing.assert_allclose(mode.probe_means[0], y.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(mode.covariance, np.cov(y.T), rtol=0.05)


def test_modes_are_ordered_and_their_shares_sum_to_one():
    job = EvidenceJob(Problem(smooth_rows(60), (6,)), starts=6, max_modes=4, seed=0)
    (modes,) = EvidenceJob.run([job], 1)
    evidences = [mode.log_evidence for mode in modes]
    assert 1 < len(modes) <= 4
    assert evidences == sorted(evidences, reverse=True)
    assert sum(mode.weight for mode in modes) == pytest.approx(1)


def test_starts_that_reach_one_function_are_one_mode():
    rows = smooth_rows(100, outputs=1)
    (mode,) = fit(Rows(rows.x, np.tanh(2 * rows.x[:, :1]) + 0.1 * rows.y, rows.weights), (1,), 4)
    assert (mode.times_reached, mode.weight) == (4, 1)


def test_a_result_depends_on_nothing_but_its_job():
    jobs = [EvidenceJob(Problem(smooth_rows(40), hidden), 3, 3, 7) for hidden in [(2,), (9, 5)]]
    together = EvidenceJob.run(jobs, 3)
    for job, modes in zip(pickle.loads(pickle.dumps(jobs)), together, strict=True):
        for mode, alone in zip(modes, EvidenceJob.run([job], 1)[0], strict=True):
            np.testing.assert_array_equal(mode.theta, alone.theta)


def test_a_long_job_stops_when_its_poll_raises():
    def interrupt(_):
        raise KeyboardInterrupt

    job = EvidenceJob(Problem(smooth_rows(500), (40, 40)), 1000, 1, 0)
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        EvidenceJob.run([job], 2, interrupt)
    assert time.monotonic() - began < 60  # the whole job would take many minutes
