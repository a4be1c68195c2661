"""`predict` is the conditional mean, and keeps to the limits that the values keep to."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import mlpselect as ms

pytestmark = pytest.mark.usefixtures("quiet")


def codes(result):
    return {notice.code: notice for notice in result.warnings}


def claims(rng, X):
    chance, size = 1 / (1 + np.exp(1 - X[:, 0])), np.exp(6 + 0.4 * X[:, 1])
    return (rng.random(len(X)) < chance) * rng.gamma(1.5, size / 1.5)


SKEWED = {
    "claims": claims,
    "lognormal": lambda rng, X: np.exp(0.7 * X[:, 0] + 0.9 * rng.normal(size=len(X))),
    "counts": lambda rng, X: 1.0 * rng.poisson(np.exp(0.7 * X[:, 0] - 0.3)),
}


def assert_totals_hold(predicted, observed):
    errors = np.asarray(predicted - observed)
    assert abs(errors.mean()) < 2 * errors.std() / np.sqrt(len(errors))


@pytest.mark.parametrize("name", SKEWED)
def test_the_predictions_of_a_skewed_output_add_up_to_its_total(name):
    rng = np.random.default_rng(3)
    X, new = rng.normal(size=(2, 300, 2))
    y = SKEWED[name](rng, X)
    result = ms.train(X, y)
    assert_totals_hold(result.held_out["y1"], result.held_out["y1_observed"])
    assert_totals_hold(result.model.predict(X), y)
    assert result.recommended.rmse[0] < 1.1 * min(each.rmse[0] for each in result.candidates)
    assert min(result.model.predict(3 * new).min(), result.model.interval(new)[0].min()) >= 0


@pytest.mark.parametrize("noise", ["gaussian", "student"])
@pytest.mark.parametrize("run", [ms.fit, lambda *given, **more: ms.select(*given, **more).model])
def test_under_a_log_the_mean_and_the_median_are_the_lognormal_ones(run, noise, tmp_path):
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2000, 1)), np.array([[-1.0], [0], [1]])
    model = run(x, np.exp(x[:, 0] + 0.8 * rng.normal(size=2000)), 0, transform="log", noise=noise)
    median = np.exp(new[:, 0])
    np.testing.assert_allclose(model.predict(new), median * np.exp(0.8**2 / 2), rtol=0.08)
    np.testing.assert_allclose(model.quantile(new, 0.5), median, rtol=0.08)
    np.testing.assert_allclose(model.quantile(new, 0.9), median * np.exp(0.8 * 1.2816), rtol=0.1)
    lower, upper = model.interval(new, noise=False)
    assert ((lower < model.predict(new)) & (model.predict(new) < upper)).all()
    slopes = (model.predict(new + 1e-5) - model.predict(new - 1e-5)) / 2e-5
    np.testing.assert_allclose(model.jacobian(new)[:, 0], slopes, rtol=1e-6)
    model.save(tmp_path / "m")
    assert b'"predicts":"mean"' in (tmp_path / "m").read_bytes().replace(b": ", b":")
    for copy in (ms.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(new), model.predict(new))
        np.testing.assert_array_equal(copy.quantile(new, 0.2), model.quantile(new, 0.2))


def test_quantiles_follow_lopsided_noise_and_are_the_intervals_of_even_noise():
    rng = np.random.default_rng(1)
    x, new = rng.normal(size=(1500, 1)), np.zeros((1, 1))
    model = ms.fit(x, x[:, 0] + rng.exponential(size=1500), 0)
    found = [model.quantile(new, q)[0] for q in (0.1, 0.5, 0.9)]
    np.testing.assert_allclose(found, -np.log([0.9, 0.5, 0.1]), atol=0.15)
    even = ms.fit(x, x[:, 0] + rng.normal(size=1500), 0)
    ends = [even.quantile(new, q) for q in (0.05, 0.95)]
    np.testing.assert_allclose(ends, even.interval(new, 0.9))
    with pytest.raises(ms.InputError, match="q must lie between"):
        even.quantile(new, 50)


@pytest.mark.parametrize("spelling", [(0, 1), ("no", "Yes")])
def test_yes_or_no_gives_a_probability_as_good_as_logistic_regressions(spelling):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(20_500, 3))
    y = rng.random(len(X)) < 1 / (1 + np.exp(2.9 - 1.5 * X[:, 0]))
    result = ms.train(X[:500], np.where(y[:500], *spelling[::-1]))
    ours = result.model.predict(X[500:])
    theirs = LogisticRegression().fit(X[:500], y[:500]).predict_proba(X[500:])[:, 1]
    assert log_loss(y[500:], ours) < 1.03 * log_loss(y[500:], theirs)
    assert "no_signal" not in codes(result)
    np.testing.assert_array_equal(result.model.quantile(X[500:600], 0.8), ours[:100] > 0.2)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_high_runs_that_lie_together_are_fitted(seed):
    u = np.random.default_rng(seed).random((100, 3))
    y = u[:, 0] + u[:, 2] + 3 * (u[:, 0] + u[:, 1] > 1.6)
    result = ms.train(u, y)
    assert abs(result.model.predict(u) - y).max() < 1.5
    assert "slips_discounted" not in codes(result)


@pytest.mark.parametrize("factor", [0.01, 10])
def test_gross_slips_are_discounted_and_named(factor):
    rng = np.random.default_rng(2)
    X = rng.uniform(-1, 1, (80, 3))
    truth = 50 + 10 * np.sin(2 * X[:, 0]) + 5 * X[:, 1] ** 2
    y = truth + 0.5 * rng.normal(size=80)
    y[[10, 41]] *= factor
    result = ms.train(X, y)
    assert np.sqrt(np.mean((result.model.predict(X) - truth) ** 2)) < 0.6
    assert "rows 11, 42" in codes(result)["slips_discounted"]


LIMITED = {
    "near zero": ("impurity", lambda x: 0.05 + 2 * x, (0, None)),
    "far from zero": ("height", lambda x: 170 + 10 * x, None),
    "both signs": ("shift", lambda x: x - 0.3, None),
    "close to 100, but no more": ("score", lambda x: 80.1 + 19.8 * x, None),
    "per cent": ("conversion (%)", lambda x: 60.1 + 39 * x, (0, 100)),
    "a pile-up": ("signal", lambda x: np.minimum(3000.5 + 1500 * x, 4095), (None, 4095)),
    "counts": ("defects", lambda x: (30 + 20 * x).round(), (0, None)),
}


@pytest.mark.parametrize("case", LIMITED)
def test_limits_are_inferred_only_where_the_values_plainly_keep_to_them(case):
    (name, of, limits), x = LIMITED[case], np.random.default_rng(0).random((60, 1))
    Y = {name: of(x[:, 0])}
    result = ms.select(x, Y, [0], test=([[5.0]], {name: [-1e3]}), missing=[])
    assert result.model.limits == ({name: limits} if limits else {})
    assert ("limits_inferred" in codes(result)) == bool(limits)
    assert ms.fit(x, Y, 0, limits={}).limits == {}
    low, high = limits or (None, None)
    far = np.array([[-50.0], [50]])
    for values in (result.model.predict(far), *result.model.interval(far)):
        np.testing.assert_array_equal(
            values, np.clip(values, -np.inf if low is None else low, high or np.inf)
        )


def test_optimize_keeps_to_an_inferred_limit_and_takes_a_goal_beyond_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((30, 2)), columns=["a", "b"])
    model = ms.fit(X, {"impurity": np.exp(-2 * X.a - 2 * X.b)}, 0)
    assert model.optimize({"impurity": "min"})[["impurity", "impurity_lower"]].min(axis=None) == 0
    unmet = model.optimize({"impurity": (None, -1)}).attrs["warnings"]
    assert "specification_unmet" in [each.code for each in unmet]


@pytest.mark.parametrize("decimals", [12, 1])
@pytest.mark.parametrize("limits", [None, dict.fromkeys("abc", (0, 100))])
def test_shares_keep_their_total_under_limits(decimals, limits):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 2))
    amounts = np.exp(x @ [[2, -2, 0], [0, 1, -2]] + 0.1 * rng.normal(size=(80, 3)))
    Y = pd.DataFrame(100 * amounts / amounts.sum(1, keepdims=True), columns=[*"abc"])
    model, new = ms.fit(x, Y.round(decimals), 0, limits=limits), 1.5 * x
    predicted = model.predict(new)
    assert predicted.min() == 0
    np.testing.assert_allclose(predicted.sum(axis=1), 100, atol=1e-8 if decimals > 1 else 0.1)
    assert decimals == 1 or np.allclose(model.sample(new, 20).sum(axis=2), 100)
    step = np.array([1e-6, 0])
    slopes = (model.predict(new + step) - model.predict(new - step)) / 2e-6
    np.testing.assert_allclose(model.jacobian(new)[:, :, 0], slopes, atol=1e-4)


def exported(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 2))
    amounts = np.exp(x @ [[2, -2, 0], [0, 1, -2]] + 0.5 * rng.normal(size=(80, 3)))
    if name == "shares":
        return x, ms.fit(x, 100 * amounts / amounts.sum(1, keepdims=True), 0)
    if name == "yes or no":
        return x, ms.fit(x, np.column_stack([amounts[:, 0] > 2, x[:, 1] + amounts[:, 1]]), 0)
    return x, ms.fit(x, amounts, 0, transform=name)


@pytest.mark.parametrize("name", ["shares", "yes or no", "log", "yeo-johnson"])
def test_an_export_gives_the_mean(name, tmp_path):
    x, model = exported(name)
    model.export(tmp_path / "m.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["Y"], {"X": 2 * x})
    np.testing.assert_allclose(found, model.predict(2 * x), rtol=1e-8, atol=1e-9)
