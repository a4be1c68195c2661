"""Intervals, regions and draws hold their level; the weights' covariance is the right one."""

from dataclasses import replace

import numpy as np
import pytest

import mlpselect as ms
from made_up import curved, straight
from mlpselect._core import Problem, Rows, native
from mlpselect._fitted import calibration
from mlpselect._models.network import WeightCovariance

pytestmark = pytest.mark.usefixtures("quiet")
QUICK = {"starts": 4, "threads": 1}


@pytest.fixture(
    scope="module",
    params=[{}, {"prior": "evidence"}, {"noise": "student"}, {"transform": "log"}],
    ids=str,
)
def case(request):
    X, Y = curved(2400, seed=1)
    Y = Y @ [[1, 8], [0, 3]]  # correlated noise, in different units
    Y = np.exp(Y / [1, 10]) if "transform" in request.param else Y
    return ms.fit(X[:400], Y[:400], 2, **QUICK | request.param), X[400:], Y[400:]


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95, 0.999])
def test_intervals_and_regions_hold_their_level(case, level):
    model, X, Y = case
    tolerance = 3 * np.sqrt(level * (1 - level) * (1 / 400 + 1 / 2000))
    lower, upper = model.interval(X, level)
    np.testing.assert_allclose(((lower < Y) & (upper > Y)).mean(axis=0), level, atol=tolerance)
    assert model.region(X, level).contains(Y).mean() == pytest.approx(level, abs=tolerance)


def test_deviations_and_draws_agree_with_new_errors(case):
    model, X, Y = case
    errors = (Y - model.predict(X)) / model.std(X)
    np.testing.assert_allclose((np.abs(errors) < 1.96).mean(axis=0), 0.95, atol=0.035)
    draws = model.sample(X[:500], 200)
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    assert ((lower < Y[:500]) & (upper > Y[:500])).mean() == pytest.approx(0.94, abs=0.035)
    drawn = ((draws - model.predict(X[:500])) / model.std(X[:500])).reshape(-1, 2)
    assert np.corrcoef(drawn.T)[0, 1] == pytest.approx(np.corrcoef(errors.T)[0, 1], abs=0.03)


@pytest.mark.parametrize("prior", ["conjugate", "evidence"])
def test_intervals_hold_on_average_over_tables_of_thirty_rows(prior):
    shares = []
    for seed in range(12):
        X, Y = curved(530, seed, outputs=1)
        lower, upper = ms.fit(X[:30], Y[:30], 2, prior=prior, **QUICK).interval(X[30:])
        shares.append(((lower < Y[30:]) & (upper > Y[30:])).mean())
    assert 0.91 < np.mean(shares) < 0.985


def test_a_linear_models_variance_has_the_textbook_leverage():
    X, Y = straight(40, outputs=1)
    model = ms.fit(X, Y, 0, decay=0)
    design, new = np.c_[X, np.ones(40)], np.c_[5 * X[:6], np.ones(6)]
    leverage = np.einsum("ki,ij,kj->k", new, np.linalg.inv(design.T @ design), new)
    expected = model.noise_covariance[0, 0] * (1 + leverage) * model.coverage.widening**2
    np.testing.assert_allclose(model.std(5 * X[:6])[:, 0] ** 2, expected, rtol=1e-6)


def test_draws_for_one_far_row_given_twice_share_the_weights_uncertainty():
    model = ms.fit(*straight(40, outputs=1), 0)
    draws = model.sample([[50, 50, 50]] * 2, 4000)[:, :, 0]
    assert np.corrcoef(draws.T)[0, 1] > 0.98
    assert draws.std() == pytest.approx(model.std([[50, 50, 50]]).item(), rel=0.05)


@pytest.mark.parametrize("noise", ["gaussian", "student"])
def test_row_space_and_dense_covariances_are_the_inverse_of_the_same_matrix(noise):
    X, Y = curved(10)
    mixture = ms.fit(X, Y, 12, prior="evidence", noise=noise, **QUICK)._trained.predictor
    member, freedom = mixture.members[0], mixture.law.noise_freedom
    rows = Rows(member.inputs(X), mixture.outputs(Y), np.ones(10))
    problem = Problem(rows, (12,), noise_covariance=member.covariance, noise_freedom=freedom)
    jacobian = native().jacobian(problem, member.theta)
    errors = rows.y - member.outputs(rows.x)
    distances = np.sum(errors @ np.linalg.inv(member.covariance) * errors, axis=1)
    trust = np.ones(10) if noise == "gaussian" else (freedom + 2) / (freedom + distances)
    normal = np.einsum(
        "k,kip,ij,kjq->pq", trust, jacobian, np.linalg.inv(member.covariance), jacobian
    )
    inverse = np.linalg.inv(normal + np.diag(member.precisions))
    z = member.inputs(curved(5, seed=1)[0])
    slopes = native().jacobian(Problem(Rows(z, rows.y[:5], np.ones(5)), (12,)), member.theta)
    expected = slopes @ inverse @ slopes.transpose(0, 2, 1)
    np.testing.assert_allclose(member.forecast(z).function, expected, rtol=1e-4)

    # Each row ten times over at a tenth of its weight is the same problem, in the dense form.
    tenfold = Rows(np.tile(rows.x, (10, 1)), np.tile(rows.y, (10, 1)), np.full(100, 0.1))
    for given, in_row_space in [(rows, True), (tenfold, False)]:
        own = replace(problem, rows=given)
        factor, prior = native().weight_covariance(own, member.theta, member.precisions)
        assert (prior.size > 0) == in_row_space
        covariance = WeightCovariance(factor, prior if in_row_space else None)
        found = replace(member, weight_covariance=covariance).forecast(z).function
        np.testing.assert_allclose(found, expected, rtol=1e-4)
        variances = np.inner(covariance.draw(5000), slopes).var(axis=0)
        np.testing.assert_allclose(variances, np.einsum("kii->ki", expected), rtol=0.1)


def test_the_multiple_is_the_conformal_rank_and_grows_past_the_largest_error():
    levels, quantiles = calibration._quantiles(
        np.arange(1.0, 40)[:, None], np.arange(39), np.ones(39)
    )
    multiples = [calibration._at_level(p, levels, quantiles)[0] for p in (0.5, 0.95, 0.975, 0.999)]
    assert multiples[:3] == pytest.approx([20, 38, 39])
    assert multiples[3] > 39


@pytest.mark.parametrize("prior", ["conjugate", "evidence"])
def test_rows_of_next_to_no_weight_do_not_widen_the_intervals(prior):
    X, Y = straight(400)
    Y[200:] += 30 * np.random.default_rng(1).standard_normal((200, 2))
    weighted = ms.fit(X, Y, 0, prior=prior, weights=np.repeat([1, 1e-8], 200))
    without = ms.fit(X[:200], Y[:200], 0, prior=prior)
    widths = [np.diff(model.interval(X), axis=0).mean(axis=1) for model in (weighted, without)]
    # The folds differ, and move a 95% quantile of 200 errors by a few percent.
    np.testing.assert_allclose(*widths, rtol=0.1)
    np.testing.assert_allclose(weighted.coverage.calibrated, 0.95, atol=0.03)
