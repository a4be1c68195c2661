import pickle

import numpy as np
import pytest

import mlpselect as ms
from mlpselect._models.network import NetworkEach

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (50, 2))
    shared = rng.standard_normal((50, 1))
    noise = 0.1 * (shared + 0.5 * rng.standard_normal((50, 2)))
    return x, np.column_stack([np.tanh(2 * x[:, 0]), 5 * np.tanh(x[:, 1] - 1)]) + noise


@pytest.fixture(scope="module")
def selection(table):
    return ms.select(*table, [NetworkEach(2)])


def test_each_output_is_its_own_network(table, selection):
    (x, y), joined = table, selection.model._trained.predictor
    for j in range(2):
        alone = ms.fit(x, y[:, j], 2, prior="evidence")._trained.predictor
        np.testing.assert_allclose(joined.predict(x)[:, j], alone.predict(x)[:, 0], atol=1e-6)
        own, wanted = (each.forecast(x).covariance(noise=False) for each in (joined, alone))
        np.testing.assert_allclose(own[:, j, j], wanted[:, 0, 0], rtol=0.2)


def test_the_noise_keeps_its_correlation(selection):
    noise = selection.model._trained.predictor.typical_noise
    # The truth is 0.8, and an estimate from 50 rows is shrunk towards 0.
    assert 0.5 < noise[0, 1] / np.sqrt(noise[0, 0] * noise[1, 1]) < 0.9


def test_folds_give_the_noises_size(selection):
    np.testing.assert_allclose(selection.recommended.fresh_rmse, 0.112, rtol=0.3)


def test_it_saves_and_pickles(table, selection, tmp_path):
    selection.model.save(tmp_path / "model")
    for again in ms.load(tmp_path / "model"), pickle.loads(pickle.dumps(selection)).model:
        np.testing.assert_allclose(again.interval(table[0]), selection.model.interval(table[0]))
