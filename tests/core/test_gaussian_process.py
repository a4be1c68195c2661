"""The core's Gaussian process, against scikit-learn, finite differences and plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, optimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

from mlpselect._core import Rows, native
from mlpselect._models.gaussian_process import ProcessMember
from mlpselect._table.maps import InputMap
from steps import fitted

LOGS = np.log([0.8, 2.0, 5.0, 1.3, 0.3])
CONSTANT = 0.7
# With every hyperparameter given, a fit has no constant term.
FIXED = {"length_scales": np.exp(LOGS[:3]), "signal_std": [1.3], "noise_std": [0.3]}

pytestmark = pytest.mark.usefixtures("core")


def table(n, inputs=3, noise=0.2, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((n, inputs))
    y = np.sin(2 * x[:, :1].sum(axis=1)) + noise * generator.standard_normal(n)
    return x, y, generator.uniform(0.5, 2, n)


def kernel(logs=LOGS, constant=CONSTANT):
    matern = Matern(np.exp(logs[:-2]), nu=2.5)
    return ConstantKernel(np.exp(2 * logs[-2])) * matern + ConstantKernel(constant, "fixed")


def reference(x, y, weights, constant=CONSTANT):
    noise = np.exp(2 * LOGS[-1]) / weights
    return GaussianProcessRegressor(kernel(LOGS, constant), alpha=noise, optimizer=None).fit(x, y)


def fit(x, y, weights, **settings):
    return fitted("gaussian_process", Rows(x, y.reshape(len(y), -1), weights), **settings).members[
        0
    ]


def member_of(x, coefficients, weights, constant=CONSTANT):
    arrays = (each[None, None] for each in (LOGS, coefficients, weights))
    return ProcessMember(InputMap.identity(3), np.eye(1), x, constant, *arrays)


def process_of(core, x, coefficients, weights, constant=CONSTANT):
    return core.Process(member_of(x, coefficients, weights, constant).record(), 0, 0)


def likelihood(core, logs, x, y, weights, constant=CONSTANT, **form):
    arrays = (each[None, None] for each in (logs, y, weights))
    member = ProcessMember(InputMap.identity(x.shape[1]), np.eye(1), x, constant, *arrays, **form)
    return core.process_likelihood(member.record(), y)


def differences(function, at):
    return (
        np.array([function(at + h) - function(at - h) for h in 1e-6 * np.eye(at.shape[-1])]) / 2e-6
    )


# Sizes on both sides of a run of 8 and of a block of 48.
@pytest.mark.parametrize("n", [1, 8, 13, 53])
def test_predictions_are_those_of_scikit_learn(core, n):
    (x, y, weights), new = table(n), table(50, seed=1)[0]
    mean, sd = reference(x, y, weights, 0).predict(new, return_std=True)
    found = fit(x, y, weights, **FIXED).forecast(new)
    assert found.mean[:, 0] == pytest.approx(mean, abs=1e-8)
    assert found.function[:, 0, 0] == pytest.approx(sd**2, abs=1e-8)

    peer = reference(x, y, weights)
    mean, covariance = peer.predict(new, return_cov=True)
    process = process_of(core, x, peer.alpha_, weights)
    assert process.mean(new) == pytest.approx(mean, abs=1e-8)
    assert process.variance(new) == pytest.approx(np.diag(covariance), abs=1e-8)
    assert process.covariance(new, new[:11]) == pytest.approx(covariance[:, :11], abs=1e-8)


@pytest.mark.parametrize("n", [5, 53])
def test_the_likelihood_and_its_gradient(core, n):
    rows = table(n)
    found = likelihood(core, LOGS, *rows)
    expected = -reference(*rows).log_marginal_likelihood_value_ - n / 2 * np.log(2 * np.pi)
    assert found["value"] == pytest.approx(expected)
    slopes = differences(lambda logs: likelihood(core, logs, *rows)["value"], LOGS)
    assert found["gradient"] == pytest.approx(slopes, abs=1e-6)


def test_the_curvature_is_the_average_information(core):
    x, y, weights = table(53)

    def matrix(logs):
        return kernel(logs)(x) + np.diag(np.exp(2 * logs[-1]) / weights)

    u = differences(matrix, LOGS) @ np.linalg.solve(matrix(LOGS), y)
    found = likelihood(core, LOGS, x, y, weights)["information"]
    assert found == pytest.approx(u @ np.linalg.solve(matrix(LOGS), u.T) / 2, abs=1e-6)


def curved_kernel(logs, ramps, a, b):
    """Written out from the method, for three inputs."""
    owners, lows, highs, means = ramps.T
    owners = owners.astype(int)
    is_first, is_last = (np.diff(owners, **{end: -1}) != 0 for end in ("prepend", "append"))
    A, B = (
        np.clip((x[:, owners] - lows) / (highs - lows), -1.0 * is_first, 1.0 + is_last) - means
        for x in (a, b)
    )
    values = np.exp(logs)
    U, V = (each * values[13:] @ np.eye(3)[owners] for each in (A, B))
    return (
        CONSTANT
        + values[3] ** 2 * Matern(values[:3], nu=2.5)(U, V)
        + values[8] ** 2 * Matern(values[5:8], nu=1.5)(U, V)
        + values[9] ** 2 * U @ V.T
        + A * values[10:13][owners] ** 2 @ B.T
    )


@pytest.mark.parametrize("form", ["smooth", "curved"])
def test_the_other_kernels_are_as_the_method_says(core, form):
    (x, y, weights), new = table(53), 1.5 * table(50, seed=1)[0]
    x[:, 2] = x[:, 2] > 0
    if form == "curved":
        fields = {"ramps": fit(x, y, weights, curves=True).ramps}
        assert np.bincount(fields["ramps"][:, 0].astype(int)).tolist() == [8, 8, 1]
        logs = np.random.default_rng(0).normal(-0.5, 0.4, 13 + 17)
    else:
        fields, logs = {"are_smooth": np.ones(1)}, LOGS

    def between(logs, a, b):
        if form == "curved":
            return curved_kernel(logs, fields["ramps"], a, b)
        return CONSTANT + np.exp(2 * logs[3]) * RBF(np.exp(logs[:3]))(a, b)

    def matrix(logs):
        return between(logs, x, x) + np.diag(np.exp(2 * logs[4]) / weights)

    def value(logs):
        return (y @ np.linalg.solve(matrix(logs), y) + np.linalg.slogdet(matrix(logs))[1]) / 2

    found, alpha = likelihood(core, logs, x, y, weights, **fields), np.linalg.solve(matrix(logs), y)
    u = differences(matrix, logs) @ alpha
    assert found["value"] == pytest.approx(value(logs))
    assert found["gradient"] == pytest.approx(differences(value, logs), abs=1e-5)
    assert found["information"] == pytest.approx(
        u @ np.linalg.solve(matrix(logs), u.T) / 2, abs=1e-5
    )

    arrays = (each[None, None] for each in (logs, alpha, weights))
    member = ProcessMember(InputMap.identity(3), np.eye(1), x, CONSTANT, *arrays, **fields)
    to_rows = between(logs, new, x)
    covariance = between(logs, new, new) - to_rows @ np.linalg.solve(matrix(logs), to_rows.T)
    assert member.outputs(new)[:, 0] == pytest.approx(to_rows @ alpha, abs=1e-8)
    assert member.process(0, 0).variance(new) == pytest.approx(np.diag(covariance), abs=1e-7)
    slopes = differences(lambda at: between(logs, at, x) @ alpha, new).T
    assert member._alone.slopes(new, 0)[:, 0] == pytest.approx(slopes, abs=1e-6)


def test_slopes_are_those_of_the_mean():
    member, new = member_of(*table(13)), table(50, seed=1)[0]
    new[0] = member.centres[0]
    expected = differences(lambda at: member.outputs(at)[:, 0], new).T
    assert member._alone.slopes(new, 0)[:, 0] == pytest.approx(expected, abs=1e-7)


def test_far_from_the_rows_only_the_prior_is_left(core):
    (x, y, weights), far = table(9), np.full((1, 3), 1e200)
    assert process_of(core, x, y, weights).mean(far) == pytest.approx(CONSTANT * y.sum())
    assert not member_of(x, y, weights)._alone.slopes(far, 0).any()
    variance = process_of(core, x, y, weights, 0.0).variance(far)
    assert variance == pytest.approx(np.exp(2 * LOGS[-2]))


def test_a_weight_of_two_is_two_copies():
    (x, y, _), twice, new = table(9), [*range(9), 0], table(20, seed=1)[0]
    expected = reference(x[twice], y[twice], np.ones(10), 0).predict(new)
    for rows in (x, y, np.bincount(twice).astype(float)), (x[twice], y[twice], np.ones(10)):
        assert fit(*rows, **FIXED).outputs(new)[:, 0] == pytest.approx(expected, abs=1e-8)


def test_the_noises_correlation_is_that_of_leaving_each_row_out(core):
    x, y, weights = table(20)
    Y, errors = np.column_stack([y, y + table(20, seed=1)[1] / 3]), np.empty((20, 2))
    for i, rest in enumerate(~np.eye(20, dtype=bool)):
        mean, sd = reference(x[rest], Y[rest], weights[rest], 0).predict(x[[i]], return_std=True)
        errors[i] = (mean[0] - Y[i]) / np.sqrt(sd[0] ** 2 + 0.3**2 / weights[i])
    noise = core.held_out_noise(errors, np.ones(20), 20)
    found = fit(x, Y, weights, **FIXED | {"signal_std": [1.3] * 2, "noise_std": [0.3] * 2})
    expected = noise[0, 1] / np.sqrt(noise[0, 0] * noise[1, 1])
    assert expected > 0.3
    assert found.covariance[0, 1] / 0.3**2 == pytest.approx(expected)


def test_inducing_rows_give_the_projected_process():
    x, y, weights = table(210)
    member = fit(x, y, weights, **FIXED, exact_rows=100, inducing_rows=53)
    between = kernel(LOGS, 0)(member.centres, x)
    normal = 0.3**2 * kernel(LOGS, 0)(member.centres) + between * weights @ between.T
    expected = np.linalg.solve(normal, between @ (weights * y)) @ between
    assert len(member.centres) == 53
    assert member.coefficients[0, 0] @ between == pytest.approx(expected, abs=1e-5)
    nearest = between.argmax(axis=0)
    assert member.centre_weights[0, 0] == pytest.approx(np.bincount(nearest, weights))


def test_inducing_rows_are_distinct():
    x = np.repeat(table(100)[0], 4, axis=0)
    member = fit(x, *table(400)[1:], **FIXED, exact_rows=100, inducing_rows=80)
    assert len(np.unique(member.centres, axis=0)) == 80


def minus_log_posterior(x, y, weights, widening=1):
    p = x.shape[1]
    centre = np.log([*[2 * np.sqrt(p)] * p, 1, 0.2])
    precision = np.linalg.inv(linalg.block_diag(np.eye(p) + 1, 1, 1.5**2) * widening**2)

    def value(logs):
        misfit = likelihood(native(), logs, x, y, weights / weights.mean(), 1.0)["value"]
        return misfit + (logs - centre) @ precision @ (logs - centre) / 2

    return value


def test_the_climb_ends_at_the_mode(core):
    x, y, weights = table(32, inputs=2)
    settings, value = {"draws": 0}, minus_log_posterior(x, y, weights)
    fit, objectives = core.fit_standardised(
        "gaussian_process", settings, x, y[:, None], weights, 0, 1
    )
    (member,) = fit["members"]
    logs = member["logs"][0, 0]
    assert member["converged"]
    assert objectives[0] == pytest.approx(value(logs))
    assert objectives[0] - optimize.minimize(value, logs, tol=1e-2).fun < 0.05
    assert logs[1] > logs[0] + 1  # the second input is idle


def test_the_climb_on_a_long_table_ends_at_the_mode_of_all_its_rows(core):
    x, y, weights = table(500, inputs=1)
    y += 2 * np.abs(x[:, 0])  # a kink, which rules out the smooth kernel
    value = minus_log_posterior(x, y, weights, widening=3)
    logs = fit(x, y, weights).logs[0, 0]
    assert value(logs) - optimize.minimize(value, logs, tol=0.1).fun < 0.05


@pytest.mark.parametrize("is_brief", [False, True])
def test_draws_follow_the_posterior_and_leave_fixed_logs_alone(core, is_brief):
    x, y, weights = table(8, inputs=1)
    given = {"length_scales": np.exp([0.1]), "signal_std": np.exp([0.2])}
    logs = fit(x, y, weights, **given, draws=150, is_brief=is_brief).logs[0]
    np.testing.assert_allclose(logs[:, :2] - [0.1, 0.2], 0, atol=1e-15)
    grid, value = np.linspace(-8, 2, 60), minus_log_posterior(x, y, weights)
    shares = np.exp([-value(np.array([0.1, 0.2, noise])) for noise in grid])
    mean = np.average(grid, weights=shares)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=shares))
    # Three standard errors, were only half of the draws independent.
    assert logs[:, 2].mean() == pytest.approx(mean, abs=0.35 * sd)
    assert logs[:, 2].std() == pytest.approx(sd, rel=0.3)


def test_a_noise_free_output_with_repeated_rows_is_interpolated(core):
    x, new = np.tile(np.linspace(-1.5, 1.5, 12), 2)[:, None], np.linspace(-1, 1, 7)[:, None]
    mean = fit(x, np.sin(x), np.ones(24), draws=0).outputs(new)[:, 0]
    assert mean == pytest.approx(np.sin(new[:, 0]), abs=1e-3)


def test_without_inputs_the_noise_is_the_spread_of_the_output(core):
    x, y, _ = table(24, inputs=0, noise=1.0)
    member = fit(x, y, np.ones(24), draws=0)
    assert np.exp(member.logs[0, 0, -1]) == pytest.approx(y.std(ddof=1), rel=0.05)
    mean = member.outputs(x[:2])[:, 0]
    assert mean == pytest.approx(y.mean(), abs=0.02)


def test_threads_change_nothing():
    x, y, weights = table(10)
    one, three = (fit(x, np.column_stack([y, x[:, 1]]), weights, threads=t) for t in (1, 3))
    np.testing.assert_array_equal(one.coefficients, three.coefficients)


@pytest.mark.parametrize("name", ["centres", "logs", "coefficients", "centre_weights"])
def test_shapes_that_do_not_match_are_refused(name):
    member = member_of(*table(9))
    with pytest.raises(ValueError, match="wrong shape"):
        replace(member, **{name: getattr(member, name)[..., 1:]}).outputs(member.centres)
