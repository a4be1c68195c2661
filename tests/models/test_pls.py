import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict

import mlpselect as ms

pytestmark = pytest.mark.usefixtures("quiet")


def spectra(n, seed=0, channels=120):
    """Six substances, of which the weakest is wanted."""
    rng = np.random.default_rng(seed)
    amounts, places = rng.uniform(0, 1, (n, 6)), np.linspace(0, 1, channels)
    peaks = np.exp(-(((places - np.linspace(0.1, 0.9, 6)[:, None]) / 0.15) ** 2))
    X = amounts * 0.5 ** np.arange(6) @ peaks + 1e-3 * rng.standard_normal((n, channels))
    return X, amounts[:, 5] + 0.01 * rng.standard_normal(n)


def best_by_scikit_learn(X, y, most, **folds):
    errors = [
        cross_val_predict(PLSRegression(k, scale=False), X, y, **folds) - y
        for k in range(1, most + 1)
    ]
    return 1 + np.argmin(np.square(errors).sum(axis=1))


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("channels", "factors"), [(120, 1), (120, 20), (12, 12)])
def test_predictions_are_scikit_learns(channels, factors, scale):
    (X, y), (new, _) = spectra(40, 0, channels), spectra(10, 1, channels)
    model = ms.fit(X, y, ms.PLS(factors, scale=scale))
    expected = PLSRegression(factors, scale=scale).fit(X, y).predict(new)
    np.testing.assert_allclose(model.predict(new), expected, atol=1e-9)
    assert model.factors == factors


def test_several_outputs_share_their_factors():
    X, y = spectra(40)
    Y = np.column_stack([y, 100 * X[:, 10] ** 2])
    expected = PLSRegression(4, tol=1e-26, max_iter=10_000).fit(X, Y).predict(X)
    np.testing.assert_allclose(
        ms.fit(X, Y, ms.PLS(4, scale=True), limits={}).predict(X), expected, rtol=1e-6
    )


def test_a_whole_weight_is_a_repeated_row():
    (X, y), counts = spectra(30), np.arange(30) % 3 + 1
    expected = PLSRegression(5, scale=False).fit(X.repeat(counts, 0), y.repeat(counts)).predict(X)
    np.testing.assert_allclose(ms.fit(X, y, ms.PLS(5), weights=counts).predict(X), expected)


def test_factors_are_chosen_on_runs_of_rows_when_unshuffled():
    X, y = spectra(40, channels=12)
    model = ms.fit(X, y, ms.PLS(), shuffle=False)
    assert model.factors == best_by_scikit_learn(X, y, 12, cv=KFold(10))
    assert f"{model.factors} factors" in repr(model)


def test_factors_and_noise_come_from_held_out_groups():
    rng, groups = np.random.default_rng(0), np.arange(10).repeat(4)
    X = rng.standard_normal((10, 12))[groups] + 0.01 * rng.standard_normal((40, 12))
    y = rng.standard_normal(10)[groups]
    model = ms.fit(X, y, ms.PLS(), groups=groups)
    assert model.factors == best_by_scikit_learn(X, y, 12, cv=LeaveOneGroupOut(), groups=groups)
    assert model.noise_covariance > 100 * ms.fit(X, y, ms.PLS(), groups=False).noise_covariance


def test_u_follows_accuracy_however_closely_the_training_rows_are_fitted():
    X, y = spectra(40)
    few, many = ms.select(X, y, [ms.PLS(5), ms.PLS(25)], repeats=1, threads=1).candidates
    assert np.abs(many.model.predict(X) - y).max() < many.rmse[0] / 100
    assert many.rmse < few.rmse
    assert many.u > few.u
    # That of a Gaussian whose deviation is the RMSE.
    assert many.u == pytest.approx(-np.log(many.rmse[0] * np.sqrt(2 * np.pi * np.e)), abs=0.15)


@pytest.mark.parametrize("components", [2, "auto"])
def test_the_options_for_components_do_not_apply(components):
    X, y = spectra(30)
    found = ms.select(X, y, ms.PLS(6), components=components, reduction="pca", folds=3).model
    np.testing.assert_array_equal(found.predict(X), ms.fit(X, y, ms.PLS(6)).predict(X))


def test_more_factors_than_the_rows_allow_are_refused():
    with pytest.raises(ms.InputError, match="at most 9"):
        ms.fit(*spectra(10), ms.PLS(10))


@pytest.mark.parametrize("given", [{"factors": 0}, {"factors": 2.5}, {"scale": "no"}])
def test_bad_arguments_are_refused(given):
    with pytest.raises(ms.InputError, match=next(iter(given))):
        ms.PLS(**given)
