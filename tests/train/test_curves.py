"""Learned input curves, and tables on either side of where a method once switched."""

import numpy as np
import pytest

import mlpselect as ms

pytestmark = pytest.mark.usefixtures("quiet")


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def bent(n, seed):
    """Smooth in the log of one input and in a threshold of the other."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.exp(rng.uniform(-3, 3, n)), rng.uniform(-2, 2, n)])
    mean = np.sin(np.log(X[:, 0])) * (1 + np.maximum(X[:, 1], 0))
    return X, mean + 0.05 * rng.standard_normal(n), mean


def test_a_process_with_curves_finds_a_log_that_a_plain_one_misses():
    (X, y, _), (new, _, truth) = bent(150, 0), bent(1000, 1)
    plain, curved = (ms.fit(X, y, ms.GaussianProcess(curves=each)) for each in (False, True))
    assert rmse(curved, new, truth) < 0.7 * rmse(plain, new, truth)
    with pytest.raises(ms.InputError, match="noise_std"):
        ms.GaussianProcess(curves=True, noise_std=0.1)


def test_the_evidence_takes_a_smooth_kernel_for_a_simulator_and_not_for_a_kink():
    X, new = np.split(np.random.default_rng(0).uniform(-1, 1, (540, 2)), [40])
    smooth = ms.fit(X, np.sin(2 * X[:, 0] + X[:, 1]), ms.GaussianProcess(), limits={})
    assert rmse(smooth, new, np.sin(2 * new[:, 0] + new[:, 1])) < 1e-3
    kinked = ms.fit(X, np.abs(X).sum(axis=1), ms.GaussianProcess())
    assert not kinked._trained.predictor.members[0].are_smooth.any()


@pytest.mark.parametrize(
    "spec", [ms.GaussianProcess(curves=True), ms.Network(4, prior="sampled")], ids=str
)
def test_the_slopes_of_a_model_with_ramps_are_those_of_its_predictions(spec):
    X, y, _ = bent(80, 0)
    model, new = ms.fit(X, y, spec, starts=1, folds=2), 1.3 * bent(30, 1)[0]
    assert model._trained.predictor.members[0].ramps is not None
    slopes = [(model.predict(new + h) - model.predict(new - h)) / 2e-6 for h in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(model.jacobian(new), np.transpose(slopes), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("inputs", [151, pytest.param(1000, marks=pytest.mark.slow)])
def test_three_real_inputs_are_found_among_many(inputs):
    rng = np.random.default_rng(5)
    X = rng.standard_normal((600, inputs))
    y = X[:, :3] @ [1.5, -1, 1] + 0.5 * rng.standard_normal(600)
    assert rmse(ms.train(X[:100], y[:100]).model, X[100:], y[100:]) < 0.62


@pytest.mark.parametrize("seed", range(30, 34))
def test_a_product_of_powers_gets_its_log_in_any_order_of_the_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, 0.8, (560, 3))
    mean = X[:, 0] ** 1.5 * X[:, 1] / np.sqrt(X[:, 2])
    y = mean * rng.lognormal(0, 0.1, 560)
    for rows in (np.arange(60), np.argsort(y[:60])):
        model = ms.train(X[rows], y[rows]).model
        assert model.network.transform == "log"
        assert np.median(np.abs(model.predict(X[60:]) / mean[60:] - 1)) < 0.06
