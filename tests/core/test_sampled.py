"""The sampler's core, against NumPy, SciPy and posteriors that are known in closed form."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from mlpselect._core import Rows, native
from mlpselect._models.sampled import SampledMember, layout_of
from mlpselect._table.maps import InputMap
from steps import fitted


class Layout:
    def __init__(self, inputs, hidden, outputs):
        self.shapes, self.outputs = layout_of(inputs, hidden, outputs), outputs
        self.size = sum(map(math.prod, self.shapes))

    def split(self, weights):
        parts = np.split(weights, np.cumsum([*map(math.prod, self.shapes)])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]


def rows_of(n, inputs, outputs, missing=0.0):
    """The outputs are rounded, so that their noise has a floor."""
    rng = np.random.default_rng(n)
    x, y = rng.standard_normal((n, inputs)), np.round(rng.standard_normal((n, outputs)) * 2) / 2
    y[rng.random(y.shape) < missing] = np.nan
    return Rows(x, y, rng.uniform(0.5, 1.5, n))


def job_for(rows, hidden=(), theta=None, has_tails=True):
    """The rows in the sampler's own order, its prior, and the log posterior at `theta`."""
    settings = {"hidden": hidden, "chains": 4, "has_tails": has_tails}
    found = native().sampled_posterior(settings, rows.x, rows.y, rows.weights, theta)
    layout = Layout(rows.x.shape[1], hidden, rows.y.shape[1])
    return SimpleNamespace(**found, layout=layout, has_tails=has_tails)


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
    x, y = job.x, job.y
    own, logs, gaps = np.split(theta, np.cumsum([job.layout.size, len(job.gain_spreads)]))
    gains = np.exp(job.gain_spreads * logs)
    weights = job.centres + job.scales * own * gains[job.layer_gain] * gains[job.input_gain]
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
    return job.weights @ rows - theta @ theta / 2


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
    (n, inputs, hidden, outputs), rng = shape, np.random.default_rng(0)
    rows = rows_of(n, inputs, outputs, settings.get("missing", 0))
    size = len(job_for(rows, hidden).gradient)
    theta = (0.5 * rng.standard_normal(size)).astype(np.float32).astype(float)
    job = job_for(rows, hidden, theta, settings.get("has_tails", True))
    assert job.value == pytest.approx(log_posterior(job, theta), rel=1e-5)  # single precision
    differences = [
        (log_posterior(job, theta + step) - log_posterior(job, theta - step)) / 2e-5
        for step in 1e-5 * np.eye(size)
    ]
    np.testing.assert_allclose(job.gradient, differences, rtol=1e-3, atol=2e-3)


def test_predictions_are_the_moments_of_the_draws(core):
    layout, floors, rng = Layout(3, (5, 4), 3), np.array([0.1, 0.5, 1.0]), np.random.default_rng(1)
    draws, x = 0.4 * rng.standard_normal((4, layout.size)), rng.standard_normal((131, 3))
    member = SampledMember(InputMap.identity(3), np.eye(3), (5, 4), draws, floors, 0.0)
    each = [network(layout, weights, floors, x) for weights in draws]
    means = np.array([mean for mean, _, _ in each])
    noise = [s[:, :, None] * np.linalg.inv(m.T @ m) * s[:, None] for _, s, m in each]
    spread = [np.cov(row.T, ddof=0) for row in means.swapaxes(0, 1)]
    np.testing.assert_allclose(member.outputs(x), means.mean(axis=0), atol=1e-12)
    for found, expected in zip(
        member.forecast(x)[:3], (means.mean(axis=0), spread, np.mean(noise, axis=0)), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("missing", [0.0, 0.3])
def test_draws_follow_the_posterior_of_a_linear_model_with_known_noise(core, missing):
    """With the gains and the noise held, the coefficients are Gaussian given the cells seen."""
    rows, layout = rows_of(24, 2, 2, missing), Layout(2, (), 2)
    head, _, coupling, _ = layout.split(np.arange(layout.size))
    free, (centres, scales) = head[:, :2].ravel(), np.zeros((2, layout.size))
    scales[free], centres[coupling] = 1, -1.5
    known = {"centres": centres, "scales": scales, "gain_spreads": np.zeros(6), "floors": [0.2] * 2}
    settings = {"hidden": (), "chains": 2, "steps": 4000, "draws": 500, "energy_error": 1e-4}

    mixing = np.array([[1, 0], [-1.5, 1]])
    noise = np.kron(np.eye(24), (1 + 0.2**2) * np.linalg.inv(mixing.T @ mixing))
    seen = ~np.isnan(rows.y.ravel())
    design = np.kron(np.column_stack([rows.x, np.ones(24)]), np.eye(2))[seen]
    weighted = np.linalg.solve(noise[np.ix_(seen, seen)], design).T
    covariance = np.linalg.inv(weighted @ design + np.eye(6))
    mean = covariance @ weighted @ rows.y.ravel()[seen]

    draws = core.sampled_draws(settings | known, rows.x, rows.y, np.ones(24))
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws[:, free] - mean).T)
    # Four standard errors, of draws that are worth about 250 independent ones.
    np.testing.assert_allclose(white.mean(axis=1), 0, atol=0.25)
    np.testing.assert_allclose(np.cov(white), np.eye(6), atol=0.35)
    assert white.var() == pytest.approx(1, abs=0.15)


def test_draws_do_not_depend_on_the_threads(core):
    rows, settings = rows_of(200, 2, 2, missing=0.1), {"hidden": (3,), "chains": 3, "effort": 0.05}
    one, three = (fitted("sampled", rows, threads=t, **settings).members[0].draws for t in (1, 3))
    np.testing.assert_array_equal(one, three)
    assert len(np.unique(one, axis=0)) == 120


def test_draws_of_another_network_are_refused(core):
    draws, x = np.zeros((2, Layout(2, (2,), 1).size)), np.zeros((1, 2))
    with pytest.raises(ValueError, match="wrong shape"):
        SampledMember(InputMap.identity(2), np.eye(1), (3,), draws, np.ones(1), 0.0).outputs(x)


def test_long_tables_take_fewer_steps():
    few, more, most = (job_for(rows_of(n, 8, 1), (16, 16)).steps for n in (200, 2000, 20_000))
    assert 6000 == few > more > most == 1500


def test_the_noises_floor_is_half_the_rounding_step_of_most_rows():
    def floor(values):
        y = np.array(values, dtype=float)[:, None]
        return job_for(Rows(y[:, :0], y, np.ones(len(y)))).floors[0]

    assert floor([5, 5, 6, 6, 6, 7, 7, 5.5, np.nan, 3, 3, 4, 4, 7, 7, 8, 8]) == 0.5
    assert floor([0.1, 0.7, 0.7, 2.0, 3.5, 4.0]) == floor([2, 2, 2]) == 0.003
