"""Where `train` spends its effort."""

import numpy as np
import pytest

import mlpselect as ms
from mlpselect._selection import train as race
from trained import train


@pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
def test_brief_fits_predict_about_as_well_as_thorough_ones(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (1_100, 2))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + 0.1 * rng.standard_normal(len(X))
    brief = ms.train(X[:100], y[:100]).model.log_density(X[100:], y[100:]).mean()
    monkeypatch.setattr(race, "_FEW_ROWS", 0)
    thorough = ms.train(X[:100], y[:100]).model.log_density(X[100:], y[100:]).mean()
    assert brief != thorough
    assert brief > thorough - 0.1  # about three times their scatter over tables like this


@pytest.mark.slow
def test_many_outputs_on_a_long_table_still_get_a_network_of_useful_size():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2_500, 5))
    truth = np.tanh(X @ rng.standard_normal((5, 4))) @ rng.standard_normal((4, 20))
    Y = truth + 0.1 * rng.standard_normal(truth.shape)
    model = train(X[:2_000], Y[:2_000]).model
    assert np.sqrt(np.mean((model.predict(X[2_000:]) - truth[2_000:]) ** 2)) < 0.02
