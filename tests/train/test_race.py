"""Where `train` spends its effort."""

import numpy as np
import pytest

from trained import train


@pytest.mark.slow
def test_many_outputs_on_a_long_table_still_get_a_network_of_useful_size():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2_500, 5))
    truth = np.tanh(X @ rng.standard_normal((5, 4))) @ rng.standard_normal((4, 20))
    Y = truth + 0.1 * rng.standard_normal(truth.shape)
    model = train(X[:2_000], Y[:2_000]).model
    assert np.sqrt(np.mean((model.predict(X[2_000:]) - truth[2_000:]) ** 2)) < 0.02
