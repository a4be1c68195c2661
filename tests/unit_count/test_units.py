import dataclasses
import math
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import mlpselect as ms
import tables


def two_units(n=300, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2))
    return x, np.tanh(2 * x[:, 0]) - np.tanh(x[:, 0] + 2 * x[:, 1]) + rng.normal(0, noise, n)


def estimate(X, Y, max_units=4, **settings):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.SelectionWarning)
        return ms.estimate_units(X, Y, max_units, **{"starts": 12, "threads": 1} | settings)


def codes(result):
    return {notice.code for notice in result.warnings}


@pytest.fixture(scope="module")
def found():
    return ms.estimate_units(*two_units(), 4, threads=1)


def test_the_true_size_is_found_without_a_warning(found):
    assert (found.units, found.warnings) == (2, ())
    assert list(found.n_parameters) == [5, 9, 13, 17]
    assert found.margin == pytest.approx(found.score[1] - max(found.score[[0, 2, 3]]))
    assert found.noise_covariance == pytest.approx(np.array([[0.01]]), rel=0.2)


def test_bic_is_right_on_long_tables_where_aic_is_not():
    results = [estimate(*tables.teacher(2000, seed), 6, starts=16) for seed in range(100, 105)]
    assert [each.units for each in results] == [5] * 5
    with pytest.warns(ms.SelectionWarning):
        assert sum(each.with_penalty("aic").units > 5 for each in results) >= 2


@pytest.mark.parametrize("known", [None, 2.0, [1.5, 3.0], [[1.75, 0.8], [0.8, 2.5]]])
def test_the_likelihood_is_scipys_and_never_falls(known):
    X, Y = tables.teacher(150, 0)
    result = estimate(X, Y, 3, noise_variance=known)
    for units in (1, 2, 3):
        (w, b), (v, c) = result.standardised_layers(units)
        fitted = np.tanh((X - X.mean(axis=0)) / X.std(axis=0) @ w + b) @ v + c
        errors = Y - Y.mean(axis=0) - fitted * Y.std(axis=0)
        covariance = errors.T @ errors / 150 if known is None else np.array(known)
        expected = multivariate_normal([0, 0], covariance).logpdf(errors).sum()
        # The core sees standardised values rounded to 4e-9.
        assert result.log_likelihood[units - 1] == pytest.approx(expected, abs=1e-3)
    assert result.noise_covariance == pytest.approx(multivariate_normal([0, 0], covariance).cov)
    assert (np.diff(result.log_likelihood) >= 0).all()


def test_a_change_of_units_shifts_the_likelihood_by_a_constant():
    x, y = two_units()
    plain = estimate(x, y, 2, noise_variance=0.01)
    scaled = estimate(x * [1e6, 1e-4] + 3, 1000 * y - 7, 2, noise_variance=1e4)
    assert scaled.log_likelihood == pytest.approx(plain.log_likelihood - 300 * math.log(1000))


def test_a_log_transform_adds_its_jacobian():
    x, y = two_units()
    logged = estimate(x, np.exp(y), 2, transform="log")
    assert logged.log_likelihood == pytest.approx(estimate(x, y, 2).log_likelihood - y.sum())


def test_the_named_penalties_follow_their_formulas(found):
    q = found.n_parameters
    assert found.penalty == pytest.approx(q / 2 * math.log(300))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.SelectionWarning)
        assert found.with_penalty("Hannan-Quinn").penalty == pytest.approx(q * np.log(np.log(300)))
        assert found.with_penalty("aic").penalty == pytest.approx(q)
    assert found.with_penalty(lambda k, n: 1000 * k * math.sqrt(n)).units == 1


@pytest.mark.parametrize(
    ("penalty", "complaint"),
    [
        ("bic", None),
        ("hannan-quinn", None),
        (lambda k, n: k * np.sqrt(n), None),
        (lambda k, n: k * n / math.log(n), None),
        (lambda k, n: k**2 * math.log(math.log(math.log(n))), None),
        ("aic", "does not grow without bound"),
        (lambda k, n: 50 * k + math.log(n), "does not grow without bound"),
        (lambda k, n: 50 * k * (1 - 1 / math.log(n)), "does not grow without bound"),
        (lambda k, n: min(k, 3) * math.log(n), "does not rise from 3 to 4"),
        (lambda k, n: -k * math.log(n), "does not rise from 1 to 2"),
        (lambda k, n: k * (n / 1000 + math.log(n)), "as fast as the rows"),
        (lambda k, n: k * math.exp(n / 100), "no finite value"),
    ],
)
def test_a_penalty_is_doubted_just_if_it_breaks_a_condition(found, penalty, complaint):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = found.with_penalty(penalty)
    assert ("penalty" in codes(result)) == (complaint is not None)
    if complaint:
        [warning] = caught
        assert (warning.category, warning.filename) == (ms.SelectionWarning, __file__)
        assert complaint in str(warning.message)


def test_an_estimate_at_the_largest_size_warns():
    with pytest.warns(ms.SelectionWarning, match="largest size tried"):
        result = ms.estimate_units(*two_units(), 1, starts=4)
    assert (result.units, result.margin) == (1, None)


@pytest.mark.parametrize(("limits", "code"), [({"bound": 1}, "at_bound"), ({"eta": 4}, "at_eta")])
def test_a_truth_outside_the_set_warns(limits, code):
    result = estimate(*two_units(), **limits)
    assert code in codes(result)
    hidden, last = result.standardised_layers()
    assert max(np.abs(part).max() for part in (*hidden, *last)) <= result.bound
    assert np.linalg.norm(hidden[0], axis=0).min() >= result.eta


def test_a_narrow_lead_warns(found):
    price = found.log_likelihood[1] - found.log_likelihood[0] - 1.5
    with pytest.warns(ms.SelectionWarning, match="The estimate, 2, leads 1 by only 1.50"):
        found.with_penalty(lambda k, n: k * price * math.log(n) / math.log(300))


def test_short_and_copied_tables_warn():
    x, y = two_units(16)
    assert "few_rows" in codes(estimate(x, y, 3))
    x, y = two_units(100)
    assert "copied_rows" in codes(estimate(np.tile(x, (2, 1)), np.tile(y, 2)))


def test_the_default_largest_size_follows_the_rows():
    assert estimate(*two_units(40), None, starts=2).max_units == 4
    assert estimate(*two_units(200), None, starts=2).max_units == 10


def test_noise_free_and_dependent_outputs_give_the_true_size():
    x, y = two_units(noise=0)
    exact = estimate(x, y)
    assert exact.units == 2
    assert np.isfinite(exact.log_likelihood).all()
    x, y = two_units()
    shares = estimate(x, np.column_stack([y, 100 - y]))
    assert (shares.units, codes(shares)) == (2, {"dependent_outputs"})
    assert shares.log_likelihood == pytest.approx(estimate(x, y).log_likelihood)


def test_frames_and_the_shared_options_work():
    x, y = two_units()
    frame = pd.DataFrame({"name": [f"s{i}" for i in range(300)], "a": x[:, 0], "b": x[:, 1]})
    frame.loc[4, "a"] = np.nan
    settings = {"inputs": ["a", "b"], "drop_missing": True, "activation": "logistic"}
    result = estimate(frame, pd.Series(y), **settings)
    assert (result.units, result.n_rows, codes(result)) == (2, 299, {"dropped_rows"})


def test_the_result_is_immutable_and_pickles_whatever_the_penalty(found):
    own = found.with_penalty(lambda k, n: 3 * k * math.log(n))
    copy = pickle.loads(pickle.dumps(own))
    assert repr(copy) == repr(own)
    pd.testing.assert_frame_equal(copy.to_frame(), own.to_frame())
    with pytest.raises(dataclasses.FrozenInstanceError):
        copy.units = 3
    for name in ("penalty", "log_likelihood", "score", "n_parameters"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(copy, name)[0] = 0


def test_the_printout_marks_the_estimate_and_shows_warnings(found):
    title, _, *rows = repr(found).splitlines()
    assert title.startswith("2 hidden units, by BIC (300 rows, noise estimated")
    assert [row.split()[0] for row in rows] == ["1", "*", "3", "4"]
    assert f"{found.log_likelihood[1]:.2f}" in rows[1]
    x, y = two_units()
    marked_up = estimate(x, pd.DataFrame({"y": y, "<b>": 2 * y}), 2)
    assert "Warning: The estimate, 2, is the largest" in repr(marked_up)
    assert "&lt;b&gt;" in marked_up._repr_html_()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_units": 0}, "max_units must be a whole number"),
        ({"max_units": 10**6}, "max_units must be a whole number"),
        ({"max_units": 15}, "to at most 14"),
        ({"penalty": "mdl"}, "penalty must be one of"),
        ({"penalty": 3.0}, "penalty must be one of"),
        ({"penalty": lambda k: k}, "two arguments"),
        ({"penalty": lambda k, n: math.nan}, r"penalty\(1, 60\) gave nan"),
        ({"bound": math.inf}, "bound must be a number"),
        ({"eta": 0}, "eta must be a number above 0"),
        ({"eta": 20}, "below bound=20"),
        ({"noise_variance": 0}, "above 0"),
        ({"noise_variance": math.nan}, "finite"),
        ({"noise_variance": 1e-60}, "times the variance"),
        ({"noise_variance": "1"}, "must be a number"),
        ({"noise_variance": [1, 2]}, "each of the 1 output"),
        ({"decay": 0.01}, "decay=0.01 does not apply"),
        ({"prior": "evidence"}, "does not apply"),
        ({"noise": "student"}, "does not apply"),
        ({"components": "auto"}, "Give a number"),
        ({"folds": 5}, "does not apply"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ms.InputError, match=message):
        estimate(*two_units(60), **settings)


def test_tables_without_room_for_a_unit_are_refused():
    with pytest.raises(ms.InputError, match="every input is constant"):
        estimate(np.ones((30, 2)), np.arange(30.0))
    with pytest.raises(ms.InputError, match="Get more rows"):
        estimate(*two_units(5), None)
