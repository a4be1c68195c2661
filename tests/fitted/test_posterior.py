import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlpselect as ms
import tables

N = 80
X, Y = tables.teacher(N, 1)


def standardised_outputs(theta, x, sizes):
    z, first = (x - x.mean(axis=0)) / x.std(axis=0), 0
    for layer, (fan_in, units) in enumerate(pairwise(sizes)):
        block = theta[first : first + (fan_in + 1) * units].reshape(units, fan_in + 1)
        z = (np.tanh(z) if layer else z) @ block[:, :-1].T + block[:, -1]
        first += block.size
    return z


def information(theta, x, sizes, precision):
    steps = 1e-5 * np.eye(len(theta))
    slopes = [
        standardised_outputs(theta + step, x, sizes) - standardised_outputs(theta - step, x, sizes)
        for step in steps
    ]
    jacobian = np.array(slopes) / 2e-5
    return np.einsum("aio,op,bip->ab", jacobian, precision, jacobian)


@pytest.fixture(scope="module")
def model():
    return ms.fit(X, Y, 2, starts=8, threads=1)


@pytest.mark.parametrize("hidden", [(), (3,), (3, 2)])
def test_both_laws_follow_equations_20_and_23(hidden):
    model = ms.fit(X, Y, hidden or 0, starts=8, decay=0.05, threads=1)
    sizes = (3, *hidden, 2)
    for mode in range(len(model.modes)):
        posterior, prior = model.posterior(mode), model.prior(mode)
        theta = posterior.weight_mean
        errors = Y - Y.mean(axis=0) - standardised_outputs(theta, X, sizes) * Y.std(axis=0)
        scatter = errors.T @ errors
        standardised = scatter / np.outer(Y.std(axis=0), Y.std(axis=0))
        objective = N / 2 * np.linalg.slogdet(standardised / N)[1] + 0.025 * theta @ theta
        assert objective == pytest.approx(model.modes[mode].objective, abs=1e-4)

        summed = information(theta, X, sizes, N * np.linalg.inv(standardised))
        expected = np.linalg.inv(2 * (summed + 0.05 * np.eye(len(theta))))
        assert posterior.weight_covariance == pytest.approx(expected, abs=1e-5 * expected.max())
        assert prior.weight_covariance == pytest.approx(2 * posterior.weight_covariance)
        assert np.array_equal(prior.weight_mean, theta)

        for law, alpha, beta in [(posterior, N + 1.5, scatter), (prior, (N + 3) / 2, scatter / 2)]:
            wishart = stats.wishart(law.precision_freedom, law.precision_scale)
            assert law.precision_freedom == 2 * alpha
            assert wishart.mean() == pytest.approx(alpha * np.linalg.inv(beta), rel=1e-5)
            assert law.precision_mean == pytest.approx(wishart.mean())


@pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
def test_with_far_more_weights_than_rows_only_the_decay_holds_the_rest():
    law = ms.fit(X[:8], Y[:8, 0], 5, starts=2, decay=0.01).posterior()
    variances = np.linalg.eigvalsh(law.weight_covariance)
    assert variances[8:] == pytest.approx(np.full(26 - 8, 1 / (2 * 0.01)))
    assert (variances[:8] < 49).all()


def test_the_posterior_precision_gives_the_predictive_density():
    """Equation 28 is the Gaussian noise, averaged over the Wishart law."""
    linear = ms.fit(X[:12], Y[:12], 0)
    precisions = linear.posterior().sample_precision(100_000)
    errors = Y[12:15] - linear.predict(X[12:15])
    distances = np.einsum("io,kop,ip->ki", errors, precisions, errors)
    densities = np.sqrt(np.linalg.det(precisions))[:, None] * np.exp(-distances / 2) / (2 * np.pi)
    error = densities.std(axis=0) / np.sqrt(len(densities))
    assert (
        abs(densities.mean(axis=0) - np.exp(linear.log_density(X[12:15], Y[12:15]))) < 4 * error
    ).all()


def test_draws_have_the_stated_laws(model):
    law = model.prior()
    whitened = np.linalg.solve(
        np.linalg.cholesky(law.weight_covariance), (law.sample_weights(20_000) - law.weight_mean).T
    )
    # Each entry's standard error is at most 0.01.
    assert whitened @ whitened.T / 20_000 == pytest.approx(np.eye(14), abs=0.045)
    mix = np.array([1.0, -2.0])
    ratios = mix @ law.sample_precision(5000) @ mix / (mix @ law.precision_scale @ mix)
    assert stats.kstest(ratios, stats.chi2(law.precision_freedom).cdf).pvalue > 0.001


def test_draws_follow_the_seed_and_survive_pickling(model):
    law = model.posterior()
    copy = pickle.loads(pickle.dumps(law))
    for name in ("sample_weights", "sample_precision"):
        assert np.array_equal(getattr(law, name)(3, seed=4), getattr(copy, name)(3, seed=4))
        assert not np.array_equal(getattr(law, name)(3, seed=4), getattr(law, name)(3, seed=5))
    with pytest.raises(ValueError, match="read-only"):
        copy.weight_mean[0] = 0


def test_weights_are_named_in_order_and_one_output_keeps_its_axes():
    frame = pd.DataFrame({"a": X[:, 0], "same": 1.0, "kind": np.where(X[:, 1] > 3, "p", "q")})
    law = ms.fit(frame, pd.Series(Y[:, 0], name="y"), 1, starts=4).posterior()
    assert law.weight_names == (
        *("a -> h1.1", "kind=q -> h1.1", "bias -> h1.1"),
        *("h1.1 -> y", "bias -> y"),
    )
    assert law.sample_precision(1).shape == (1, 1, 1)
    assert law.sample_weights(1).shape == (1, 5)
    assert "posterior; Gaussian in 5 weights" in repr(law)


def test_dependent_outputs_are_left_out():
    frame = pd.DataFrame({"a": Y[:, 0], "rest": 100 - Y[:, 0]})
    law = ms.fit(X, frame, 0, components=2).posterior()
    assert law.output_names == ("a",)
    assert law.weight_names == ("z1 -> a", "z2 -> a", "bias -> a")


def test_what_has_no_such_law_is_refused(model):
    with pytest.raises(ms.InputError, match="mode must be a whole number from 0"):
        model.posterior(len(model.modes))
    with pytest.raises(ms.InputError, match="draws must be"):
        model.prior().sample_weights(10**12)
    for settings in ({"noise": "student"}, {"prior": "evidence"}):
        with pytest.raises(ms.InputError, match="only for prior='conjugate' with Gaussian noise"):
            ms.fit(X, Y, 1, starts=2, **settings).posterior()
