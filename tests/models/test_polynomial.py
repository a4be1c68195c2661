import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.preprocessing import PolynomialFeatures

import mlpselect as ms
from mlpselect._core import native

pytestmark = pytest.mark.usefixtures("quiet")

BOX_BEHNKEN = np.array(
    [run for run in itertools.product([-1.0, 0, 1], repeat=3) if np.count_nonzero(run) == 2]
    + [(0, 0, 0)] * 3
)


def surface(X):
    return X[:, :3] @ [3, 2, 1] - X[:, :3] ** 2 @ [6, 4, 3] + 3 * X[:, 0] * X[:, 1]


def noisy(n, inputs, noise, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, inputs))
    return X, surface(X) + noise * rng.standard_normal(n)


@pytest.mark.parametrize(("inputs", "degree"), [(1, 5), (3, 2), (4, 3)])
def test_the_terms_are_scikit_learns(inputs, degree):
    z = np.random.default_rng(0).standard_normal((20, inputs))
    terms = ms.fit(z, np.sin(z[:, 0]), ms.Polynomial(degree))._trained.predictor.members[0].terms
    powers = [np.bincount(term, minlength=inputs + 1)[1:].tolist() for term in terms]
    assert powers == PolynomialFeatures(degree, include_bias=False).fit(z).powers_.tolist()


def test_terms_that_the_values_make_redundant_are_left_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "switch": rng.integers(0, 2, 60),
            "level": rng.integers(0, 3, 60),
            "kind": rng.choice(["a", "b", "c"], 60),
        }
    )
    # Up to degree 4, the 2 x 3 x 3 cells each get their own mean, and higher degrees add nothing.
    counts = [ms.fit(X, rng.random(60), ms.Polynomial(k)).n_parameters for k in (1, 2, 4, 9)]
    assert counts == [5, 11, 18, 18]


def test_with_a_strong_signal_the_density_is_that_of_least_squares():
    (X, y), (new, new_y) = noisy(18, 3, 0.01), noisy(20, 3, 0.01, seed=1)
    model = ms.fit(X, y, ms.Polynomial(2))
    design, at = (PolynomialFeatures(2).fit_transform(each) for each in (X, new))
    coefficients, (squares,) = np.linalg.lstsq(design, y, rcond=None)[:2]
    leverage = np.einsum("ki,ij,kj->k", at, np.linalg.inv(design.T @ design), at)
    # The prior on the noise's share is uniform, which costs one of the 8 degrees of freedom.
    law = stats.t(7, at @ coefficients, np.sqrt(squares / 7 * (1 + leverage)))
    np.testing.assert_allclose(model.predict(new), law.mean(), atol=1e-3)
    np.testing.assert_allclose(model.log_density(new, new_y), law.logpdf(new_y), atol=0.02)


def test_a_weak_signal_is_shrunk_as_by_direct_integration():
    rng = np.random.default_rng(0)
    X, new = rng.standard_normal((12, 20)), rng.standard_normal((5, 20))
    y = X[:, 0] + rng.standard_normal(12)
    z, at = ((each - X.mean(axis=0)) / X.std(axis=0) for each in (X, new))
    means, log_chances, centred = [], [], y - y.mean()
    for share in (np.arange(2000) + 0.5) / 2000:  # of the noise in the output's deviation
        variance = (share**-2 - 1) / 20
        K = np.eye(12) + variance * z @ z.T
        alpha = np.linalg.solve(K, centred)
        means.append(y.mean() + variance * at @ z.T @ alpha)
        log_chances.append(-np.linalg.slogdet(K)[1] / 2 - 11 / 2 * np.log(centred @ alpha))
    expected = np.average(means, axis=0, weights=np.exp(log_chances))
    np.testing.assert_allclose(ms.fit(X, y, ms.Polynomial(1)).predict(new), expected, atol=1e-4)


@pytest.mark.parametrize(("n", "degree"), [(14, 2), (30, 4)])
def test_an_exact_polynomial_is_recovered_even_with_more_terms_than_rows(n, degree):
    (X, y), (new, truth) = noisy(n, 3, 0), noisy(50, 3, 0, seed=1)
    model = ms.fit(1e4 + X, y, ms.Polynomial(degree))
    np.testing.assert_allclose(model.predict(1e4 + new), truth, atol=1e-4)


@pytest.mark.parametrize(("n", "inputs"), [(14, 3), (30, 10)])
def test_its_own_intervals_hold_on_new_rows(n, inputs):
    inside = []
    for seed in range(40):
        X, y = noisy(n + 50, inputs, 1, seed)
        predictor = ms.fit(X[:n], y[:n], ms.Polynomial(2))._trained.predictor
        forecast = predictor.forecast(X[n:])
        sizes = (predictor.outputs(y[n:, None]) - forecast.mean) / np.sqrt(
            forecast.covariance()[:, 0]
        )
        inside.append(np.abs(sizes) < stats.t.ppf(0.95, predictor.law.freedom))
    # Before calibration, and for a truth far sparser than the prior expects.
    assert 0.8 < np.mean(inside) < 0.97


def test_each_output_is_shrunk_as_if_alone_and_their_noise_is_related():
    rng = np.random.default_rng(0)
    X, covariance = rng.uniform(-1, 1, (400, 3)), np.array([[1, 0.09], [0.09, 0.01]])
    Y = np.column_stack([surface(X), X[:, 0]]) + rng.multivariate_normal([0, 0], covariance, 400)
    model = ms.fit(X, Y, ms.Polynomial(3))
    alone = [ms.fit(X, y, ms.Polynomial(3)).predict(X) for y in Y.T]
    np.testing.assert_allclose(model.predict(X), np.transpose(alone), atol=1e-7)
    np.testing.assert_allclose(model.noise_covariance, covariance, rtol=0.15)


def test_fewer_errors_than_outputs_give_a_usable_correlation():
    errors = np.random.default_rng(0).standard_normal((5, 12))
    noise = native().held_out_noise(errors, np.ones(5), 5)
    sizes = np.sqrt(noise.diagonal())
    assert np.linalg.eigvalsh(noise / np.outer(sizes, sizes))[0] > 0.5


def test_row_weights_act_as_in_weighted_least_squares():
    X, y = noisy(60, 3, 0.02)
    weights, design = np.linspace(0.05, 1, 60) ** 2, PolynomialFeatures(2).fit_transform(X)
    roots = np.sqrt(weights)
    expected = design @ np.linalg.lstsq(design * roots[:, None], y * roots, rcond=None)[0]
    model = ms.fit(X, y, ms.Polynomial(2), weights=weights)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-3)
    assert np.abs(ms.fit(X, y, ms.Polynomial(2)).predict(X) - expected).max() > 1e-2


def test_a_design_that_never_varies_two_inputs_together_is_unsure_of_corners():
    star = np.vstack([np.eye(3), -np.eye(3), np.zeros((1, 3))]).repeat(2, axis=0)
    y = surface(star) + 0.01 * np.random.default_rng(0).standard_normal(14)
    on_axis, in_corner = ms.fit(star, y, ms.Polynomial(2)).std([[1, 0, 0], [1, 1, 0]])
    assert in_corner > 30 * on_axis


def test_it_is_chosen_on_a_box_behnken_design():
    y = surface(BOX_BEHNKEN) + np.random.default_rng(0).standard_normal(15)
    candidates = [0, ms.Polynomial(2), ms.Network(2, prior="evidence")]
    selection = ms.select(BOX_BEHNKEN, y, candidates, repeats=2, threads=1)
    assert selection.model.network == ms.Polynomial(2)


def test_too_many_terms_are_refused():
    X, y = noisy(20, 300, 1)
    with pytest.raises(ms.InputError, match="limit of 2,000 terms"):
        ms.fit(X, y, ms.Polynomial(10))
    assert ms.fit(X, y, ms.Polynomial(2, components=3)).n_parameters == 10


@pytest.mark.parametrize("degree", [0, 11, 2.5, "2", None, True])
def test_a_bad_degree_is_refused(degree):
    with pytest.raises(ms.InputError, match="degree"):
        ms.Polynomial(degree)


def test_three_rows_give_a_model_that_loads_and_far_rows_stay_finite(tmp_path):
    ms.fit(*noisy(3, 3, 0.1), ms.Polynomial(3)).save(tmp_path / "m")
    assert np.isfinite(ms.load(tmp_path / "m").interval(np.full((1, 3), 1e150))).all()


@pytest.mark.parametrize("spec", [ms.Polynomial(2), ms.PLS(3)])
def test_draws_have_the_stated_covariance_and_share_their_function(spec):
    (X, y), far = noisy(16, 6, 1), np.full((2, 6), 8.0)
    model = ms.fit(X, np.column_stack([y, X[:, 0] + 0.1 * y]), spec, repeats=1)
    draws, stated = model.sample(far, 20_000), model.covariance(far)[0]
    sizes = np.sqrt(np.outer(stated.diagonal(), stated.diagonal()))
    np.testing.assert_allclose(np.cov(draws[:, 0].T) / sizes, stated / sizes, atol=0.04)
    assert np.corrcoef(draws[:, :, 0].T)[0, 1] > 0.8
