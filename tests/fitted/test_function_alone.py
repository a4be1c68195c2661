"""noise=False: the error bars of the function, for every kind of model."""

from functools import cache

import numpy as np
import pytest

import mlpselect as ms
from made_up import curved, straight
from trained import QUICK, train

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
KINDS = {
    "conjugate": ms.Network(2),
    "student": ms.Network(2, noise="student"),
    "evidence": ms.Network(3, prior="evidence"),
    "sampled": ms.Network((8, 8), prior="sampled"),
    "process": ms.GaussianProcess(),
    "polynomial": ms.Polynomial(1),
    "pls": ms.PLS(3),
    "blend": None,
}


def table(kind, n, seed):
    """The inputs, the outputs, and the function behind them."""
    if kind in ("polynomial", "pls"):
        X, truth = straight(n, seed)[0], np.array([[1.0, 0], [2, 1], [0, -1]])
        return X, X @ truth + straight(n, seed, slope=0)[1], X @ truth
    return *curved(n, seed), curved(n, seed, noise=0)[1]


@cache
def model(kind):
    X, Y, _ = table(kind, 80, 0)
    return train(X, Y).model if kind == "blend" else ms.fit(X, Y, KINDS[kind], starts=4, **QUICK)


@pytest.mark.parametrize("kind", KINDS)
def test_the_interval_is_narrower_and_holds_the_function(kind):
    X, _, truth = table(kind, 300, 1)
    (lower, upper), (low, high) = model(kind).interval(X), model(kind).interval(X, noise=False)
    assert np.median((high - low) / (upper - lower)) < 0.85
    assert ((lower <= low) & (high <= upper)).mean() > 0.999
    # All rows share one fitted function, so this is far less sure than 300 rows suggest.
    assert ((low <= truth) & (truth <= high)).mean() > 0.8
    np.testing.assert_allclose(high - low, 2 * 1.96 * model(kind).std(X, noise=False), rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_draws_have_the_stated_deviation_and_agree_on_a_row_given_twice(kind):
    X = table(kind, 6, 1)[0][[0, 0, 1, 2, 3, 4, 5]]
    draws, std = model(kind).sample(X, 3000, noise=False), model(kind).std(X, noise=False)
    np.testing.assert_allclose(draws.std(axis=0), std, rtol=0.15)
    assert np.abs((draws[:, 0] - draws[:, 1]) / std[0]).max() < 0.05
    noise = model(kind).covariance(X) - model(kind).covariance(X, noise=False)
    assert (np.linalg.eigvalsh(noise) > 0).all()


def test_a_lines_variance_is_the_leverage_times_the_noise():
    X, Y = straight(60, outputs=1)
    line, design = ms.fit(X, Y, 0, decay=1e-9, **QUICK), np.c_[np.ones(60), X]
    leverage = np.diag(design @ np.linalg.pinv(design))
    ratio = (line.std(X, noise=False) / line.std(X))[:, 0] ** 2
    np.testing.assert_allclose(ratio, leverage / (1 + leverage), rtol=1e-4)


def test_noise_is_true_or_false_here():
    with pytest.raises(ms.InputError, match="noise"):
        model("polynomial").interval([[0, 0, 0]], noise="student")


def test_draws_do_not_depend_on_the_blocks_they_are_scaled_in(monkeypatch):
    X = table("blend", 7, 1)[0]
    whole = model("blend").sample(X, 9)
    monkeypatch.setattr("mlpselect._fitted.prediction._CELLS_OF_A_BLOCK", 20)
    np.testing.assert_array_equal(model("blend").sample(X, 9), whole)
