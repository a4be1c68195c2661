"""SNV, Savitzky-Golay, PCA and PLS against SciPy and scikit-learn, and leaks between folds."""

import numpy as np
import pytest
from scipy import signal, stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import mlpselect as ms
from mlpselect._table.maps import apply_steps

pytestmark = pytest.mark.usefixtures("quiet")


def spectra(n=50):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 25)).cumsum(axis=1)
    Y = np.c_[X[:, 9] - X[:, 4], X[:, 20]] + rng.standard_normal((n, 2))
    return X, (Y - Y[:40].mean(axis=0)) / Y[:40].std(axis=0)


def test_snv_is_scipys_z_score_and_leaves_a_flat_row_at_zero():
    X = spectra()[0]
    np.testing.assert_allclose(apply_steps(X, ["snv"]), stats.zscore(X, axis=1, ddof=1))
    assert not apply_steps(np.full((1, 5), 0.1), ["snv"]).any()


@pytest.mark.parametrize("shape", [(1, 0, 0), (5, 2, 0), (11, 2, 1), (7, 3, 2), (25, 4, 3)])
def test_savitzky_golay_is_scipys_to_the_ends(shape):
    X, step = spectra()[0], "savgol:{}:{}:{}".format(*shape)
    np.testing.assert_allclose(apply_steps(X, [step]), signal.savgol_filter(X, *shape), atol=1e-9)


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("reduction", ["pca", "pls"])
def test_a_linear_model_on_components_is_scikit_learns(reduction, count):
    X, Y = spectra()
    steps = stats.zscore(signal.savgol_filter(X, 5, 2, 1), axis=1, ddof=1)
    peer = {
        "pca": make_pipeline(PCA(count), LinearRegression()),
        "pls": PLSRegression(count, scale=False, tol=1e-22, max_iter=10_000),
    }[reduction].fit(steps[:40], Y[:40])
    options = {"components": count, "reduction": reduction, "preprocess": "savgol:5:2:1,snv"}
    model = ms.fit(X[:40], Y[:40], 0, decay=0, **options)
    np.testing.assert_allclose(model.predict(X[40:]), peer.predict(steps[40:]), atol=1e-6)


def test_layers_fold_a_filter_and_components_in():
    X, Y = spectra()
    model = ms.fit(X, Y, 0, components=3, preprocess="savgol:7:2:1")
    ((weights, bias),) = model.layers
    np.testing.assert_allclose(X @ weights + bias, model.predict(X), atol=1e-10)


@pytest.mark.parametrize("prior", ["conjugate", "evidence"])
@pytest.mark.parametrize("reduction", ["pca", "pls"])
@pytest.mark.parametrize("call", ["select", "eliminate_inputs"])
def test_nothing_leaks_from_a_fresh_folds_held_out_rows(prior, reduction, call):
    """A row's prediction ignores its own outputs, and all of the rows held out with it."""
    X, Y = spectra()
    X = X[:, :6]
    preprocess = "snv" if call == "select" else None
    network = ms.Network(
        1, components=3, reduction=reduction, preprocess=preprocess, transform="yeo-johnson"
    )
    options = {"prior": prior, "refit": "fresh", "folds": [(range(40), range(40, 50))], "starts": 2}

    def predictions(X, Y):
        candidates = getattr(ms, call)(X, Y, network, **options).candidates
        return [each.held_out_predictions[0] for each in candidates[-3:]]

    changed_x, changed_y = X.copy(), Y.copy()
    changed_x[41:] = changed_x[41:, ::-1] * 3
    changed_y[40:] = 2 - changed_y[40:]
    # A fold's results pass through the scaling of all rows, which rounds their last digit.
    np.testing.assert_allclose(predictions(changed_x, changed_y), predictions(X, Y), 0, 1e-14)
