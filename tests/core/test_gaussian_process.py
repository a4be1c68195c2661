"""The core's Gaussian process, against scikit-learn, finite differences and plain NumPy."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from mlpselect._core.gaussian_process import ProcessJob
from scipy import optimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from mlpselect._core import gaussian_process

LOGS = np.log([0.8, 2.0, 5.0, 1.3, 0.3])
CONSTANT = 0.7

pytestmark = pytest.mark.usefixtures("core")


def table(n, inputs=3, noise=0.2, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((n, inputs))
    y = np.sin(2 * x[:, :1].sum(axis=1)) + noise * generator.standard_normal(n)
    return x, y, generator.uniform(0.5, 2, n)


def kernel(logs=LOGS):
    matern = Matern(np.exp(logs[:-2]), nu=2.5)
    return ConstantKernel(np.exp(2 * logs[-2])) * matern + ConstantKernel(CONSTANT)


def reference(x, y, weights):
    noise = np.exp(2 * LOGS[-1]) / weights
    return GaussianProcessRegressor(kernel(), alpha=noise, optimizer=None).fit(x, y)


def fixed_job(x, y, weights):
    return replace(ProcessJob.of(x, y[:, None], weights, 0, LOGS[None]), constant_variance=CONSTANT)


def run(job):
    return ProcessJob.run([job], 1)[0]


def differences(function, at):
    return (
        np.array([function(at + h) - function(at - h) for h in 1e-6 * np.eye(at.shape[-1])]) / 2e-6
    )


# Sizes on both sides of a run of 8 and of a block of 48.
@pytest.mark.parametrize("n", [1, 8, 13, 53])
def test_predictions_are_those_of_scikit_learn(core, n):
    (x, y, weights), new = table(n), table(50, seed=1)[0]
    mean, covariance = reference(x, y, weights).predict(new, return_cov=True)
    fit = run(replace(fixed_job(x, y, weights), probe=new))
    assert fit.probe_means[0, 0] == pytest.approx(mean, abs=1e-8)
    assert fit.probe_variances[0, 0] == pytest.approx(np.diag(covariance), abs=1e-8)
    process = core.condition_process(LOGS, CONSTANT, x, weights)
    found = core.process_means(LOGS[None], CONSTANT, x, fit.coefficients[0], new)[0]
    assert found == pytest.approx(mean, abs=1e-8)
    assert process.variance(new) == pytest.approx(np.diag(covariance), abs=1e-8)
    assert process.covariance(new, new[:11]) == pytest.approx(covariance[:, :11], abs=1e-8)


@pytest.mark.parametrize("n", [5, 53])
def test_the_likelihood_and_its_gradient(core, n):
    rows = table(n)
    found = core.process_likelihood(LOGS, CONSTANT, *rows)
    expected = -reference(*rows).log_marginal_likelihood_value_ - n / 2 * np.log(2 * np.pi)
    assert found["value"] == pytest.approx(expected)
    slopes = differences(lambda logs: core.process_likelihood(logs, CONSTANT, *rows)["value"], LOGS)
    assert found["gradient"] == pytest.approx(slopes, abs=1e-6)


def test_the_curvature_is_the_average_information(core):
    x, y, weights = table(53)

    def matrix(logs):
        return kernel(logs)(x) + np.diag(np.exp(2 * logs[-1]) / weights)

    u = differences(matrix, LOGS) @ np.linalg.solve(matrix(LOGS), y)
    found = core.process_likelihood(LOGS, CONSTANT, x, y, weights)["information"]
    assert found == pytest.approx(u @ np.linalg.solve(matrix(LOGS), u.T) / 2, abs=1e-6)


def test_slopes_are_those_of_the_mean(core):
    (x, coefficients, _), new = table(13), table(50, seed=1)[0]
    new[0] = x[0]
    process = (LOGS[None], CONSTANT, x, coefficients[None])
    expected = differences(lambda at: core.process_means(*process, at)[0], new).T
    assert core.process_slopes(*process, new)[0] == pytest.approx(expected, abs=1e-7)


def test_far_from_the_rows_only_the_prior_is_left(core):
    (x, y, weights), far = table(9), np.full((1, 3), 1e200)
    process = (LOGS[None], CONSTANT, x, y[None], far)
    assert core.process_means(*process)[0] == pytest.approx(CONSTANT * y.sum())
    assert not core.process_slopes(*process)[0].any()
    variance = core.condition_process(LOGS, 0.0, x, weights).variance(far)
    assert variance == pytest.approx(np.exp(2 * LOGS[-2]))


def test_a_weight_of_two_is_two_copies(core):
    (x, y, _), twice = table(9), [*range(9), 0]
    weighted = run(fixed_job(x, y, np.bincount(twice).astype(float))).coefficients[0, 0]
    copied = run(fixed_job(x[twice], y[twice], np.ones(10))).coefficients[0, 0]
    assert weighted == pytest.approx(np.bincount(twice, copied))


def test_residuals_are_those_of_leaving_each_row_out():
    x, y, weights = table(9)
    fit = run(fixed_job(x, y, weights))
    for i, rest in enumerate(~np.eye(9, dtype=bool)):
        mean, sd = reference(x[rest], y[rest], weights[rest]).predict(x[[i]], return_std=True)
        assert fit.residuals[0, 0, i] == pytest.approx(mean[0] - y[i])
        assert fit.variances[0, 0, i] == pytest.approx(sd[0] ** 2 + 0.3**2 / weights[i])


def test_inducing_rows_give_the_projected_process():
    (x, y, weights), centres = table(210), np.arange(0, 210, 4)
    fit = run(replace(fixed_job(x, y, weights), centres=centres))
    between = kernel()(x[centres], x)
    normal = 0.3**2 * between[:, centres] + between * weights @ between.T
    expected = np.linalg.solve(normal, between @ (weights * y)) @ between
    assert fit.coefficients[0, 0] @ between == pytest.approx(expected, abs=1e-5)
    nearest = between.argmax(axis=0)
    assert fit.weights[0, 0] == pytest.approx(np.bincount(nearest, weights))


def test_a_long_table_has_bounded_work_and_distinct_inducing_rows():
    x = np.repeat(table(5000)[0], 4, axis=0)
    job = ProcessJob.of(x, x[:, :1], np.ones(len(x)), 0)
    assert max(map(len, job.stages)) == gaussian_process.SEARCHED_ROWS
    assert len(np.unique(x[job.centres], axis=0)) == gaussian_process.INDUCING_ROWS


def minus_log_posterior(core, job):
    def value(logs):
        offset = (logs - job.prior_centres[0]) * job.free
        misfit = core.process_likelihood(logs, 1.0, job.x, job.y[:, 0], job.weights)["value"]
        return misfit + offset @ job.prior_precision @ offset / 2

    return value


def test_the_climb_ends_at_the_mode_of_the_last_stage(core):
    x, y, weights = table(32, inputs=2)
    job = ProcessJob.of(x, y[:, None], weights, 0)
    fit = run(replace(job, draws=0, stages=(np.arange(16), np.arange(32))))
    value = minus_log_posterior(core, job)
    assert fit.converged.all()
    assert fit.objective[0] == pytest.approx(value(fit.logs[0, 0]))
    assert fit.objective[0] - optimize.minimize(value, fit.logs[0, 0], tol=1e-2).fun < 0.05
    assert fit.logs[0, 0, 1] > fit.logs[0, 0, 0] + 1  # the second input is idle


def test_draws_follow_the_posterior_and_leave_fixed_logs_alone(core):
    x, y, weights = table(8, inputs=1)
    job = ProcessJob.of(x, y[:, None], weights, 0, np.array([[0.1, 0.2, np.nan]]))
    logs = run(replace(job, draws=150)).logs[0]
    assert (logs[:, :2] == [0.1, 0.2]).all()
    grid, value = np.linspace(-8, 2, 60), minus_log_posterior(core, job)
    shares = np.exp([-value(np.array([0.1, 0.2, noise])) for noise in grid])
    mean = np.average(grid, weights=shares)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=shares))
    # Three standard errors, were only half of the draws independent.
    assert logs[:, 2].mean() == pytest.approx(mean, abs=0.35 * sd)
    assert logs[:, 2].std() == pytest.approx(sd, rel=0.3)


def test_a_noise_free_output_with_repeated_rows_is_interpolated(core):
    x, new = np.tile(np.linspace(-1.5, 1.5, 12), 2)[:, None], np.linspace(-1, 1, 7)[:, None]
    fit = run(replace(ProcessJob.of(x, np.sin(x), np.ones(24), 0), draws=0))
    mean = core.process_means(fit.logs[0], 1.0, x, fit.coefficients[0], new)[0]
    assert mean == pytest.approx(np.sin(new[:, 0]), abs=1e-3)


def test_without_inputs_the_noise_is_the_spread_of_the_output(core):
    x, y, _ = table(24, inputs=0, noise=1.0)
    fit = run(replace(ProcessJob.of(x, y[:, None], np.ones(24), 0), draws=0))
    assert np.exp(fit.logs[0, 0, -1]) == pytest.approx(y.std(ddof=1), rel=0.05)
    mean = core.process_means(fit.logs[0], 1.0, x, fit.coefficients[0], x[:2])[0]
    assert mean == pytest.approx(y.mean(), abs=0.02)


def test_results_depend_on_neither_threads_nor_other_jobs():
    x, y, weights = table(10)
    job = replace(ProcessJob.of(x, np.column_stack([y, x[:, 1]]), weights, 0), draws=2)
    together = ProcessJob.run([fixed_job(x, y, weights), pickle.loads(pickle.dumps(job))], 3)
    assert pickle.dumps(together[1]) == pickle.dumps(run(job))


def test_an_error_in_the_progress_callback_stops_one_long_fit():
    def poll(share):
        raise RuntimeError(f"at {share}")

    x, y, weights = table(200)
    job = replace(ProcessJob.of(x, y[:, None], weights, 0), draws=1_000_000)
    with pytest.raises(RuntimeError, match="at 0"):
        ProcessJob.run([job], 1, poll)


@pytest.mark.parametrize(
    "change", [{"centres": np.array([9])}, {"weights": np.ones(3)}, {"free": np.ones(2)}]
)
def test_shapes_that_do_not_match_are_refused(change):
    with pytest.raises(ValueError, match=r"rows|log"):
        run(replace(fixed_job(*table(9)), **change))
