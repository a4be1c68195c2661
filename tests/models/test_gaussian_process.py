import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

import mlpselect as ms
from mlpselect._cli import main
from mlpselect._models import kind_named
from steps import with_settings

pytestmark = pytest.mark.usefixtures("quiet")

UNITS = np.array([1.0, 50.0, 0.01])
FIXED = ms.GaussianProcess(length_scale=[0.7, 90, 0.05], signal_std=4, noise_std=0.5)


def truth(X):
    a, b, _ = (X / UNITS).T
    return 20 + 5 * np.sin(3 * a) + 2 * b


def table(n, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 3)) * UNITS
    return X, truth(X) + noise * rng.standard_normal(n)


def fit(X, Y, spec=None, **options):
    return ms.fit(X, Y, spec or ms.GaussianProcess(), **{"threads": 1, "folds": 3} | options)


def function_draws(model, X, count):
    """Standardised."""
    return model._trained.predictor.draws(X, np.random.default_rng(0), count, noise=False)


def function_variances(model, X):
    return np.einsum("kii->ki", model._trained.predictor.forecast(X).function)


def reference(X, y, weights=1.0):
    kernel = ConstantKernel(4.0**2) * Matern(FIXED.length_scale, nu=2.5)
    return GaussianProcessRegressor(kernel, alpha=0.5**2 / weights, optimizer=None).fit(X, y)


def test_at_fixed_hyperparameters_it_is_scikit_learns():
    (X, y), (new, observed) = table(40), table(9, seed=1)
    model = fit(X, y, FIXED)
    mean, sd = reference(X, y - y.mean()).predict(new, return_std=True)
    assert model.predict(new) == pytest.approx(y.mean() + mean, abs=1e-6)
    density = stats.t.logpdf(observed, 16, y.mean() + mean, np.hypot(sd, 0.5))
    assert model.log_density(new, observed) == pytest.approx(density, abs=1e-6)
    assert model.hyperparameters.to_numpy()[0] == pytest.approx([0.7, 90, 0.05, 4, 0.5])


def test_a_rows_noise_falls_with_its_weight():
    (X, y), new = table(30), table(9, seed=1)[0]
    weights = np.linspace(0.2, 1.8, 30)
    model = fit(X, y, FIXED, weights=weights)
    centre = model.predict(new[:1] + 1e6)
    expected = centre + reference(X, y - centre, weights).predict(new)
    assert model.predict(new) == pytest.approx(expected, abs=1e-6)


def test_folds_are_scored_as_a_fit_to_their_training_rows_would_be():
    X, y = table(30)
    train, test = np.arange(20), np.arange(20, 30)
    folds = [(train, test), (test, train)]
    (candidate,) = ms.select(X, y, [FIXED], folds=folds, threads=1).candidates
    densities = [fit(X[a], y[a], FIXED).log_density(X[b], y[b]) for a, b in folds]
    assert candidate.u == pytest.approx(np.concatenate(densities).mean())


def test_it_finds_the_noise_and_the_idle_input_of_each_output():
    X, y = table(260)
    other = np.sin(300 * X[:, 2]) + 0.1 * np.random.default_rng(1).standard_normal(260)
    found = fit(X, pd.DataFrame({"y": y, "other": other})).hyperparameters
    assert found.noise_std.to_numpy() == pytest.approx([0.5, 0.1], rel=0.15)
    lengths = found.to_numpy()[:, :3] / UNITS
    assert lengths[0, 2] > 5 * lengths[0, 0]
    assert lengths[1, 0] > 5 * lengths[1, 2]


def test_the_noises_correlation_is_found():
    X, _ = table(220)
    noise = np.random.default_rng(1).multivariate_normal([0, 0], [[1, -0.8], [-0.8, 1]], 220)
    model = fit(X, np.column_stack([truth(X), X[:, 1] / 10]) + noise)
    assert model.noise_covariance == pytest.approx(np.cov(noise.T), abs=0.1)


def test_on_few_rows_averaging_over_hyperparameters_gives_the_better_density():
    new, observed = table(300, noise=1.5, seed=99)

    def density():
        fits = (fit(*table(15, noise=1.5, seed=seed)) for seed in range(20))
        return np.mean([model.log_density(new, observed) for model in fits])

    averaged = density()
    with with_settings("gaussian_process", draws=0):
        assert averaged > density() + 0.1


def test_copies_of_rows_are_not_taken_for_proof_of_no_noise():
    (X, y), new = table(30), table(9, seed=1)[0]
    copied = fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert copied.predict(new) == pytest.approx(fit(X, y).predict(new), abs=1e-6)


def test_replicates_of_a_few_values_keep_their_noise():
    rng = np.random.default_rng(0)
    x = np.repeat(np.linspace(0, 1, 6), 40)
    y = (rng.uniform(size=240) < x).astype(float)
    within = pd.Series(y).groupby(x).var().mean()
    assert fit(x[:, None], y).noise_covariance[0, 0] == pytest.approx(within, rel=0.15)


@pytest.mark.parametrize("spec", [ms.GaussianProcess(), ms.GaussianProcess(noise_std=0)])
def test_a_noise_free_output_is_interpolated(spec):
    (X, y), (new, exact) = table(80, noise=0), table(50, noise=0, seed=1)
    model = fit(X, y, spec)
    assert model.predict(X) == pytest.approx(y, abs=0.01)
    assert np.sqrt(np.mean((model.predict(new) - exact) ** 2)) < 0.02


@pytest.mark.parametrize("exact_rows", [100, 10])
def test_without_a_varying_input_it_predicts_the_mean(exact_rows):
    X, y = table(30)
    X[:, 0] = 1
    candidates = [0, ms.GaussianProcess(inputs=[0])]
    with with_settings("gaussian_process", exact_rows=exact_rows):
        model = ms.select(X, y, candidates, folds=3, threads=1).candidates[-1].model
    assert list(model.hyperparameters) == ["signal_std", "noise_std"]
    assert model.predict(X[:2, :1]) == pytest.approx(y.mean(), abs=1e-6)
    assert model.sample(X[:2, :1], 500).std() == pytest.approx(y.std(), rel=0.3)
    assert not model.jacobian(X[:2, :1]).any()


def test_derivatives_are_those_of_the_predictions():
    X, y = table(25)
    model = fit(X, np.column_stack([y, y**2 + X[:, 1]]))
    steps = 1e-5 * np.diag(UNITS)
    slopes = [(model.predict(X[:4] + h) - model.predict(X[:4] - h)) / 2e-5 for h in steps]
    assert model.jacobian(X[:4]) * UNITS == pytest.approx(np.stack(slopes, axis=2), abs=1e-3)


def test_draws_of_the_function_have_scikit_learns_covariance():
    (X, y), new = table(20), table(5, seed=1)[0][[0, 1, 2, 3, 4, 0]]
    draws = y.std() * function_draws(fit(X, y, FIXED), new, 20_000)[..., 0]
    expected = reference(X, y).predict(new, return_cov=True)[1]
    assert np.cov(draws.T) == pytest.approx(expected, abs=0.04 * expected.max())


def test_draws_beyond_the_joint_rows_keep_their_variance():
    (X, y), new = table(20), table(2_300, seed=1)[0]
    model = fit(X, np.column_stack([y, X[:, 1]]), FIXED)
    draws = function_draws(model, new, 2_000)
    # Five standard errors of one row's variance.
    np.testing.assert_allclose(draws.var(axis=0), function_variances(model, new), rtol=0.16)


def test_a_long_table_is_fitted_through_inducing_rows():
    (X, y), new = table(600), table(200, seed=1)[0]
    exact = fit(X, y, FIXED)
    with with_settings("gaussian_process", exact_rows=500, inducing_rows=150):
        model = fit(X, y, FIXED)
    assert len(model._trained.predictor.members[0].centres) == 150
    assert np.std(model.predict(new) - exact.predict(new)) < 0.05  # a tenth of the noise
    ratios = function_variances(model, new) / function_variances(exact, new)
    assert 0.8 < np.median(ratios) < 1.5


def test_factors_too_large_to_keep_give_the_same_variances():
    (X, y), new = table(1_000), table(5, seed=1)[0]
    (member,) = fit(X, y, FIXED)._trained.predictor.members
    names = "logs", "coefficients", "centre_weights"
    many = replace(member, **{name: getattr(member, name).repeat(20, axis=1) for name in names})
    z = member.inputs(new)
    np.testing.assert_allclose(many.forecast(z).function, member.forecast(z).function)


def test_threads_and_the_order_of_rows_change_nothing():
    (X, y), new = table(30), table(9, seed=1)[0]
    Y = np.column_stack([y, X[:, 1] + y])
    expected = fit(X, Y).predict(new)
    assert (fit(X, Y, threads=2).predict(new) == expected).all()
    assert fit(X[::-1], Y[::-1]).predict(new) == pytest.approx(expected)


def test_it_wins_the_table_when_the_function_is_wavy():
    selection = ms.select(*table(60), [0, ms.Polynomial(2), ms.GaussianProcess()], threads=1)
    assert isinstance(selection.model.network, ms.GaussianProcess)
    assert selection.model.layers is None
    new, observed = table(1000, seed=1)
    lower, upper = selection.model.interval(new)
    assert 0.88 < ((lower < observed) & (observed < upper)).mean() < 0.995
    for twin in pickle.loads(pickle.dumps(selection)), copy.deepcopy(selection):
        assert (twin.model.interval(new)[0] == lower).all()


def test_a_search_that_did_not_converge_is_flagged(monkeypatch):
    kind = kind_named("gaussian_process")
    read = kind.predictor

    def stopped(result, data):
        result["predictor"]["members"][0]["converged"] = False
        return read(result, data)

    def flags():
        return ms.select(*table(20), [FIXED], folds=3, threads=1).candidates[0].flags

    assert "not_converged" not in flags()
    monkeypatch.setattr(kind, "predictor", stopped)
    assert "not_converged" in flags()


def test_every_way_of_writing_it_says_that_it_holds_the_rows(tmp_path, capsys):
    X, y = table(20)
    model = fit(X, y, FIXED)
    with pytest.warns(ms.TrainingRowsWarning, match="holds its training rows.* 20 rows"):
        model.save(tmp_path / "m")
    assert ms.load(tmp_path / "m").network == model.network
    with pytest.warns(ms.TrainingRowsWarning):
        model.export(tmp_path / "m.c", exact=True)
    assert "holds its training rows" in (tmp_path / "m.c").read_text()[:2000]
    with pytest.warns(ms.TrainingRowsWarning, match=r"one\.model"):
        tables = {"one": pd.DataFrame(X, columns=list("abc")).assign(y=y)}
        ms.select_many(tables, "y", [FIXED], save=tmp_path, threads=1)
    arguments = ["export", str(tmp_path / "m"), "--output", str(tmp_path / "m.c"), "--exact"]
    main(arguments, standalone_mode=False)
    assert "Note: A Gaussian process holds its training rows" in capsys.readouterr().err


def test_a_length_scale_is_given_for_each_input_that_it_reads():
    X, y = table(20)
    frame = pd.DataFrame({"a": X[:, 0], "same": 1.0, "kind": list("pqrs") * 5, "b": X[:, 1]})
    spec = ms.GaussianProcess(length_scale=[1, 2, 3, 4])
    assert fit(frame, y, spec).hyperparameters.to_numpy()[0, :-2] == pytest.approx([1, 3, 3, 3, 4])
    found = fit(frame, y, ms.GaussianProcess(length_scale=[7, 5], inputs=["b", "a"]))
    assert found.hyperparameters["length_scale[b]"].item() == pytest.approx(7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"length_scale": 0}, "length_scale must be a number above 0"),
        ({"signal_std": [1, "2"]}, "signal_std must be a number"),
        ({"noise_std": float("nan")}, "noise_std must be a number"),
        ({"length_scale": [1, 2]}, "one for each input: 3, not 2"),
        ({"length_scale": [1, 2, 3], "components": 2}, "one for each component: 2, not 3"),
        ({"noise_std": []}, "one for each output: 1, not 0"),
    ],
)
def test_bad_hyperparameters_are_refused(arguments, message):
    with pytest.raises(ms.InputError, match=message):
        fit(*table(20), ms.GaussianProcess(**arguments))


@pytest.mark.parametrize("size", [1e-150, 1e150])
@pytest.mark.parametrize("name", ["length_scale", "signal_std", "noise_std"])
def test_extreme_hyperparameters_still_give_finite_answers(name, size):
    X, y = table(12)
    model = fit(X, y, ms.GaussianProcess(**{name: size}))
    assert np.isfinite([*model.interval(X), model.log_density(X, y)]).all()


def test_too_many_inputs_are_refused():
    X = np.random.default_rng(0).standard_normal((10, 2001))
    with pytest.raises(ms.InputError, match="at most 2,000 inputs"):
        fit(X, X[:, 0])
