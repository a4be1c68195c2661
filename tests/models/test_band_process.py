"""The band process against plain NumPy, and tuned PLS against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process.kernels import Matern
from sklearn.model_selection import KFold, cross_val_predict

import mlpselect as ms
from mlpselect._core import native
from spectral import mixtures

pytestmark = pytest.mark.usefixtures("quiet")


@pytest.mark.parametrize("rows", [5, 43])
def test_the_core_follows_mackays_fixed_point(rows):
    rng = np.random.default_rng(rows)
    x, points = rng.standard_normal((rows, 9)) / 2, rng.standard_normal((rows, 2))
    y, weights = x[:, :1] + 0.3 * rng.standard_normal((rows, 1)), rng.uniform(0.5, 2, rows)
    y[1] = np.nan
    fit = native().weigh_bands(x, np.array([2, 3, 9]), [points], y[:, 0], weights)

    x, points, y, weights = (np.delete(each, 1, 0) for each in (x, points, y[:, 0], weights))
    kernels = [band @ band.T for band in np.split(x, [2, 3], axis=1)] + [Matern(nu=2.5)(points)]
    kernels = np.array([*kernels, np.diag(1 / weights)])
    sizes = np.array([2.5, 2.5, 2.5, 2.5, 0.01])
    for done in range(20):
        inverse = np.linalg.inv(np.tensordot(sizes, kernels, 1) + 10)
        fits, traces = kernels @ (inverse @ y) @ (inverse @ y), (kernels * inverse).sum(axis=(1, 2))
        if done < 5:
            fits[:4], traces[:4] = fits[:4].sum(), traces[:4].sum()
        sizes *= fits / traces
    density = stats.multivariate_normal(cov=np.tensordot(sizes, kernels, 1) + 10).logpdf(y)
    np.testing.assert_allclose([*fit["weights"], fit["noise"]], sizes, rtol=1e-7, atol=1e-29)
    assert fit["log_evidence"] == pytest.approx(density + len(y) / 2 * np.log(2 * np.pi))


def test_a_member_is_the_posterior_of_its_kernel_and_its_draws_have_that_covariance():
    X, Y = mixtures(30)
    y = np.sin(4 * Y["fat"]).to_numpy()
    predictor = ms.fit(X[:25], y[:25], ms.BandProcess(4, preprocess="snv"))._trained.predictor
    (member,) = predictor.members
    z = member.inputs(X.to_numpy())
    prior = (z * member.column_variances[0]) @ z.T + 10
    for lengths, variance in zip(member.length_scales, member.bend_variances[0], strict=True):
        prior += variance * Matern(lengths, nu=2.5)(z @ member.projection)
    gain = np.linalg.solve(prior[:25, :25] + member.covariance * np.eye(25), prior[:25, 25:]).T
    covariance = prior[25:, 25:] - gain @ prior[:25, 25:]
    assert member.bend_variances.any()
    np.testing.assert_allclose(member.outputs(z[25:])[:, 0], gain @ stats.zscore(y[:25]), atol=1e-6)
    np.testing.assert_allclose(
        member.forecast(z[25:]).function.ravel(), np.diag(covariance), rtol=1e-4
    )
    draws = predictor.draws(X[25:].to_numpy(), np.random.default_rng(0), 20_000, noise=False)[
        ..., 0
    ]
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.05 * covariance.max())


def test_bands_find_a_peak_that_noisy_channels_drown():
    X, Y = mixtures(140)
    X.iloc[:, 25:] += np.random.default_rng(1).normal(0, 0.1, (140, 35))
    errors = [
        np.std(ms.fit(X[:40], Y["fat"][:40], spec).predict(X[40:]) - Y["fat"][40:])
        for spec in (ms.BandProcess(), ms.BandProcess(1), ms.PLS(tuned=True))
    ]
    assert errors[0] < min(0.03, 0.75 * errors[1], errors[2] / 2)


def test_scans_of_one_sample_are_not_taken_for_proof_of_no_noise():
    X, Y = mixtures(130)
    y = Y["fat"] + np.random.default_rng(0).normal(0, 0.1, 130)
    samples = np.repeat(np.arange(30), 3)
    scans = X.iloc[samples] + np.random.default_rng(1).normal(0, 1e-5, (90, 60))
    model = ms.fit(scans, y[samples], ms.BandProcess(), groups=samples)
    assert np.std(model.predict(X[30:]) - Y["fat"][30:]) < 0.05


@pytest.mark.parametrize("spec", [ms.BandProcess(), ms.PLS(tuned=True)], ids=str)
def test_units_and_threads_change_nothing(spec):
    X, Y = mixtures(30)
    X["heat"] = np.linspace(20, 30, 30)
    first = ms.fit(X, Y, spec, threads=1).predict(X)
    np.testing.assert_array_equal(ms.fit(X, Y, spec, threads=2).predict(X), first)
    other = X * np.append(np.full(60, 1e-60), 1e50)
    np.testing.assert_allclose(ms.fit(other, Y * 1e90, spec).predict(other) / 1e90, first, 1e-5)


def test_tuned_pls_has_scikit_learns_curve_and_its_best_fit():
    X, Y = mixtures(40, noise=2e-3)
    result = ms.select(X, Y, [ms.PLS(tuned=True)], shuffle=False, folds=2)
    curve = result.pls_curve()
    assert curve["preprocess"].nunique() == 6 and curve["factors"].max() == 25
    for j, (name, own) in enumerate(curve.groupby("output", sort=False)):
        best = own.loc[own["rmsecv"].idxmin()]
        assert own.index[own["chosen"]].tolist() == [best.name]
        for row in (best, own.iloc[3], own.iloc[-9])[::-1]:
            x, peer = result.pretreated(row.preprocess), PLSRegression(row.factors, scale=False)
            errors = cross_val_predict(peer, x, Y[name], cv=KFold(10)) - Y[name]
            assert row.rmsecv == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-6)
        expected = peer.fit(x, Y[name]).predict(x)
        np.testing.assert_allclose(result.model.predict(X)[:, j], expected, rtol=1e-7)


def test_a_fold_predicts_as_a_fit_to_its_training_rows_would():
    """With two outputs tuned PLS is a blend, whose heavy tails are no reason to shift its mean."""
    X, Y = mixtures(40, noise=2e-3)
    Y, spec, options = Y**3, ms.PLS(tuned=True), {"shuffle": False, "limits": {}}
    (found,) = ms.select(X, Y, [spec], folds=KFold(4), **options).candidates
    expected = [
        ms.fit(X.iloc[train], Y.iloc[train], spec, **options).predict(X.iloc[test])
        for train, test in KFold(4).split(X)
    ]
    np.testing.assert_allclose(found.held_out_predictions, np.vstack(expected), rtol=1e-7)


@pytest.mark.parametrize(
    ("spec", "columns", "message"),
    [
        (ms.BandProcess(), 2, "needs a spectrum"),
        (ms.BandProcess(preprocess="unskew"), 60, "takes no 'unskew'"),
    ],
)
def test_refusals(spec, columns, message):
    X, Y = mixtures(20)
    with pytest.raises(ms.InputError, match=message):
        ms.fit(pd.DataFrame(X.iloc[:, :columns]), Y, spec)
