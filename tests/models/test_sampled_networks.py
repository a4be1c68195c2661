"""Sampled networks, as a user meets them."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import mlpselect as ms
from mlpselect._core import Rows
from mlpselect._models import kind_named
from steps import fitted

QUICK = {"prior": "sampled", "starts": 2, "threads": 1, "folds": 3}


def fanning(n, seed):
    """The noise grows tenfold along the first input."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 1, (n, 2))
    return X, np.sin(4 * X[:, 0]) + X[:, 1] + (0.05 + 0.45 * X[:, 0]) * rng.standard_normal(n)


def related(n, seed, correlation=0.9):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 2))
    truth = np.column_stack([np.sin(2 * X[:, 0]), X[:, 0] * X[:, 1]])
    noise = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n)
    return X, truth + 0.2 * noise, truth


@pytest.fixture(scope="module")
def fan():
    return ms.fit(*fanning(200, 0), (16, 16), prior="sampled", threads=1)


def test_intervals_hold_where_the_noise_is_least_and_where_it_is_most(fan):
    X, y = fanning(5000, 1)
    lower, upper = fan.interval(X)
    inside, quiet, noisy = (lower <= y) & (y <= upper), X[:, 0] < 0.2, X[:, 0] > 0.8
    assert 0.90 <= inside[quiet].mean() <= 0.99
    assert 0.90 <= inside[noisy].mean() <= 0.99
    assert (upper - lower)[noisy].mean() > 3 * (upper - lower)[quiet].mean()


def test_the_log_density_is_near_that_of_the_truth(fan):
    X, y = fanning(2000, 2)
    truth = stats.norm(np.sin(4 * X[:, 0]) + X[:, 1], 0.05 + 0.45 * X[:, 0]).logpdf(y).mean()
    # One noise for all rows would lose 0.15 even with the true function.
    assert truth - 0.1 < fan.log_density(X, y).mean() < truth


def test_draws_have_the_stated_mean_and_deviation_of_their_row(fan):
    X = np.array([[0.05, 0.5], [0.95, 0.5], [1.5, 2.0]])
    draws = fan.sample(X, 20_000)
    np.testing.assert_allclose(draws.std(axis=0), fan.std(X), rtol=0.05)
    np.testing.assert_allclose((draws.mean(axis=0) - fan.predict(X)) / fan.std(X), 0, atol=0.03)


def test_a_pickle_and_a_file_predict_the_same(fan, tmp_path):
    X, y = fanning(20, 3)
    fan.save(tmp_path / "fan.model")
    assert (tmp_path / "fan.model").stat().st_size < 700_000
    for copy in ms.load(tmp_path / "fan.model"), pickle.loads(pickle.dumps(fan)):
        np.testing.assert_array_equal(copy.interval(X), fan.interval(X))
        np.testing.assert_array_equal(copy.log_density(X, y), fan.log_density(X, y))


def test_the_noise_is_correlated_between_outputs():
    X, Y, _ = related(150, 0)
    noise = ms.fit(X, Y, 6, **QUICK).noise_covariance
    np.testing.assert_allclose(noise, [[0.04, 0.036], [0.036, 0.04]], rtol=0.3)


def test_the_data_choose_the_tails():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 1))

    def freedom(noise):
        rows = Rows(x, x + 0.2 * noise[:, None], np.ones(400))
        return fitted("sampled", rows, hidden=(), chains=1, has_tails=True).law.freedom

    assert freedom(rng.standard_t(2.5, 400)) < 4
    assert freedom(rng.standard_normal(400)) > 12


def test_gaussian_noise_can_be_asked_for():
    X, y = fanning(40, 0)
    model = ms.fit(X, y, 0, noise="gaussian", **QUICK)
    # A Gaussian's log density is a parabola, whose third differences vanish.
    along = model.log_density(X[[0] * 4], np.arange(4.0))
    assert np.diff(along, 3)[0] == pytest.approx(0, abs=1e-8)


def test_a_row_informs_the_outputs_that_it_has():
    X, Y, truth = related(160, 1)
    Y[:80, 0] = Y[80:, 1] = np.nan  # no row is complete
    rows = Rows(X, Y, np.ones(160))
    predicted = fitted("sampled", rows, hidden=(8,), chains=2, has_tails=True).centre(X)
    assert np.sqrt(((predicted - truth) ** 2).mean(axis=0)).max() < 0.15  # the noise is 0.2


def test_rows_count_by_their_weights():
    X = np.tile(np.linspace(0, 1, 30), 2)[:, None]
    y = X[:, 0] + np.repeat([0.0, 1.0], 30) + 0.3 * np.random.default_rng(0).standard_normal(60)
    weights = np.repeat([1.0, 4.0], 30)
    model = ms.fit(X, y, 0, weights=weights, noise="gaussian", **QUICK)
    expected = np.polyval(np.polyfit(X[:, 0], y, 1, w=np.sqrt(weights)), 0.5)
    assert model.predict([[0.5]])[0] == pytest.approx(expected, abs=0.06)


def test_an_output_on_a_few_values_does_not_collapse_the_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (400, 2))
    y = np.round(0.7 * X[:, 0] + 0.15 * rng.standard_normal(400))
    densities = ms.fit(X[:150], y[:150], 8, **QUICK).log_density(X[150:], y[150:])
    assert densities.max() < 0  # as the log of a value's probability would be
    assert densities.mean() > -0.7


def test_select_tries_the_linear_model_and_one_wide_network():
    X, Y, _ = related(60, 2)
    selection = ms.select(X, Y, **QUICK)
    assert [each.network.hidden for each in selection.candidates] == [(), (16, 16)]
    assert selection.model.network.hidden == (16, 16)
    assert not any("chains_disagree" in each.flags for each in selection.candidates)


def test_threads_executors_and_checkpoints_change_nothing(tmp_path):
    X, y = fanning(30, 0)
    network, plain = ms.Network(2, prior="sampled"), {"starts": 2, "threads": 1}
    expected = ms.fit(X, y, network, **plain).predict(X)
    with ThreadPoolExecutor(2) as executor:
        for more in {"threads": 2}, {"executor": executor}, *[{"checkpoint": tmp_path}] * 2:
            np.testing.assert_array_equal(
                ms.fit(X, y, network, **plain | more).predict(X), expected
            )


def test_chains_that_find_different_functions_are_reported(monkeypatch):
    kind = kind_named("sampled")
    read = kind.predictor

    def with_one_chain_astray(result, data):
        result["predictor"]["members"][0]["disagreement"] = 4.0
        return read(result, data)

    monkeypatch.setattr(kind, "predictor", with_one_chain_astray)
    with pytest.warns(ms.SelectionWarning, match="chains found different functions"):
        ms.fit(*fanning(40, 0), 0, **QUICK)


def test_disagreement_is_the_variance_between_chains_over_that_within():
    X, y = fanning(40, 0)
    mixture = ms.fit(X, y, 3, **QUICK)._trained.predictor
    (member,) = mixture.members
    z = member.inputs(X)
    means = [replace(member, draws=draw[None]).outputs(z) for draw in member.draws]
    chains = np.reshape(means, (2, -1, 40))
    within = chains.var(axis=1).mean() + mixture.law.variance_factor * member.covariance.item()
    between = chains.mean(axis=1).var(axis=0, ddof=1).mean()
    assert member.disagreement == pytest.approx(between / within)


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ({"decay": 0.1}, "no use for decay"),
        ({"max_modes": 2}, "no use for max_modes"),
        ({"activation": "logistic"}, "tanh units only"),
        ({"starts": 500}, "at most 120"),
        ({"refit": "warm"}, "fresh folds only"),
    ],
)
def test_options_that_it_cannot_follow_are_refused(option, complaint):
    with pytest.raises(ms.InputError, match=complaint):
        ms.fit(*fanning(30, 0), 2, **QUICK | option)
