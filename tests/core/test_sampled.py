"""The sampler's core, against NumPy, SciPy and posteriors that are known in closed form."""

import math
from dataclasses import replace

import numpy as np
import pytest
from mlpselect._core.sampled import Draws, Layout, SampledJob, rounding_step
from scipy import stats

from mlpselect._core import Rows


def job_for(n, inputs, hidden, outputs, *, missing=0.0, steps=40, draws=2, chains=1, **settings):
    rng = np.random.default_rng(n)
    x, y = rng.standard_normal((n, inputs)), rng.standard_normal((n, outputs))
    y[rng.random(y.shape) < missing] = np.nan
    job = SampledJob.of(Rows(x, y, rng.uniform(0.5, 1.5, n)), hidden, 0, chains=chains, **settings)
    return with_steps(replace(job, floors=np.full(outputs, 0.2)), steps, draws)


def with_steps(job, steps, draws, **changes):
    shorter = {"steps": steps, "warm_up": steps // 4, "release": steps // 8, "draws": draws}
    return replace(job, schedule=replace(job.schedule, **shorter, **changes))


def network(layout, weights, floors, x):
    """The means, the noise's scales, and I + T."""
    *hidden, head, shortcut, coupling, _ = layout.split(weights)
    values, d = x, layout.outputs
    for layer in hidden:
        values = np.tanh(values @ layer[:-1] + layer[-1])
    values, mixing = values @ head[:-1] + head[-1], np.eye(d)
    mixing[np.tril_indices(d, -1)] = coupling
    return values[:, :d] + x @ shortcut, np.hypot(np.exp(values[:, d:]), floors), mixing


def log_posterior(job, theta):
    prior, (x, y) = job.prior, (job.rows.x, job.rows.y)
    own, logs, gaps = np.split(theta, np.cumsum([job.layout.size, len(prior.gain_spreads)]))
    gains = np.exp(prior.gain_spreads * logs)
    weights = prior.centres + prior.scales * own * gains[prior.layer_gain] * gains[prior.input_gain]
    means, scales, mixing = network(job.layout, weights, job.floors, x)
    residuals, seen, given = (y - means) / scales, ~np.isnan(y), np.zeros(y.shape)
    given[~seen] = gaps
    for j in range(y.shape[1]):
        filled = given[:, j] - residuals[:, :j] @ mixing[j, :j]
        residuals[:, j] = np.where(seen[:, j], residuals[:, j], filled)
    innovations, rows = residuals @ mixing.T, -(np.log(scales) * seen).sum(axis=1)
    freedom = 2 + math.exp(weights[-1]) if job.has_tails else np.inf
    for cells in np.unique(seen.sum(axis=1)[seen.any(axis=1)]):
        these = seen.sum(axis=1) == cells
        values = innovations[these][seen[these]].reshape(-1, cells)
        law = stats.multivariate_t(np.zeros(cells), df=freedom)
        rows[these] += law.logpdf(values) + cells * math.log(2 * math.pi) / 2
    return job.rows.weights @ rows - theta @ theta / 2


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((211, 5, (7, 6), 3), {"missing": 0.3}),
        ((30, 2, (16,), 1), {}),
        ((9, 3, (), 2), {"has_tails": False}),
        ((50, 0, (2, 1, 3), 2), {"missing": 0.2, "has_tails": False}),
    ],
)
def test_the_log_posterior_is_scipys_and_its_gradient_that_of_differences(core, shape, settings):
    job, rng = job_for(*shape, **settings), np.random.default_rng(0)
    size = job.layout.size + len(job.prior.gain_spreads) + np.isnan(job.rows.y).sum()
    theta = (0.5 * rng.standard_normal(size)).astype(np.float32).astype(float)
    found = core.sampled_posterior(job, theta)
    assert found["value"] == pytest.approx(log_posterior(job, theta), rel=1e-5)  # single precision
    differences = [
        (log_posterior(job, theta + step) - log_posterior(job, theta - step)) / 2e-5
        for step in 1e-5 * np.eye(size)
    ]
    np.testing.assert_allclose(found["gradient"], differences, rtol=1e-3, atol=2e-3)


def test_predictions_are_the_moments_of_the_draws(core):
    layout, rng = Layout(3, (5, 4), 3), np.random.default_rng(1)
    draws = Draws(layout, 0.4 * rng.standard_normal((4, layout.size)), np.array([0.1, 0.5, 1.0]))
    x = rng.standard_normal((131, 3))
    each = [network(layout, weights, draws.floors, x) for weights in draws.weights]
    means = np.array([mean for mean, _, _ in each])
    noise = [s[:, :, None] * np.linalg.inv(m.T @ m) * s[:, None] for _, s, m in each]
    spread = [np.cov(row.T, ddof=0) for row in means.swapaxes(0, 1)]
    np.testing.assert_allclose(draws.means(x), means, atol=1e-12)
    for found, expected in zip(
        draws.moments(x), (means.mean(axis=0), spread, np.mean(noise, axis=0)), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("missing", [0.0, 0.3])
def test_draws_follow_the_posterior_of_a_linear_model_with_known_noise(core, missing):
    """With the gains and the noise held, the coefficients are Gaussian given the cells seen."""
    job = job_for(24, 2, (), 2, missing=missing, chains=2, has_tails=False)
    head, _, coupling, _ = job.layout.split(np.arange(job.layout.size))
    free, (centres, scales) = head[:, :2].ravel(), np.zeros((2, job.layout.size))
    scales[free], centres[coupling] = 1, -1.5
    known = replace(job.prior, centres=centres, scales=scales, gain_spreads=np.zeros(7))
    rows = replace(job.rows, weights=np.ones(24))
    job = with_steps(replace(job, prior=known, rows=rows), 4000, 500, energy_error=1e-4)

    mixing = np.array([[1, 0], [-1.5, 1]])
    noise = np.kron(np.eye(24), (1 + 0.2**2) * np.linalg.inv(mixing.T @ mixing))
    seen = ~np.isnan(rows.y.ravel())
    design = np.kron(np.column_stack([rows.x, np.ones(24)]), np.eye(2))[seen]
    weighted = np.linalg.solve(noise[np.ix_(seen, seen)], design).T
    covariance = np.linalg.inv(weighted @ design + np.eye(6))
    mean = covariance @ weighted @ rows.y.ravel()[seen]

    (draws,) = SampledJob.run([job], 1)
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws.weights[:, free] - mean).T)
    # Four standard errors, of draws that are worth about 250 independent ones.
    np.testing.assert_allclose(white.mean(axis=1), 0, atol=0.25)
    np.testing.assert_allclose(np.cov(white), np.eye(6), atol=0.35)
    assert white.var() == pytest.approx(1, abs=0.15)


def test_draws_depend_on_neither_the_threads_nor_the_other_jobs(core):
    job, other = job_for(200, 2, (3,), 2, missing=0.1, chains=3), job_for(10, 1, (), 1)
    (alone,), (_, beside) = SampledJob.run([job], 1), SampledJob.run([other, job], 3)
    np.testing.assert_array_equal(alone.weights, beside.weights)
    assert len(np.unique(alone.weights, axis=0)) == 6


def test_an_exception_from_the_poll_stops_a_long_chain(core):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        SampledJob.run([job_for(20, 1, (2,), 1, steps=10**12)], 1, interrupt)


def test_a_job_whose_shapes_do_not_match_is_refused(core):
    job = job_for(10, 2, (2,), 1)
    with pytest.raises(ValueError, match="prior does not match"):
        SampledJob.run([replace(job, layout=Layout(2, (3,), 1))], 1)
    with pytest.raises(ValueError, match="schedule"):
        SampledJob.run([with_steps(job, 4, 5)], 1)


def test_the_rounding_step_is_that_of_most_rows():
    grades = np.array([5, 5, 6, 6, 6, 7, 7, 5.5, np.nan, 3, 3, 4, 4, 7, 7, 8, 8])
    assert rounding_step(grades) == 1
    assert rounding_step(np.array([0.1, 0.7, 0.7, 2.0, 3.5, 4.0])) == 0
    assert rounding_step(np.full(3, 2.0)) == 0
