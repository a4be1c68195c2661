"""The verdict says no more than was tested."""

import warnings

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
from made_up import curved, straight

pytestmark = pytest.mark.usefixtures("quiet")


def codes(result):
    return {notice.code: notice for notice in result.warnings}


def step(rng):
    X = rng.uniform(-1, 1, (80, 3))
    return X, (X[:, 0] > 0) + 0.05 * rng.standard_normal(80)


def wild_tanh(rng):
    X = rng.standard_normal((80, 3))
    return X, np.tanh(2 * X[:, 0] - X[:, 1]) + 0.3 * rng.standard_t(2, 80)


@pytest.mark.parametrize("make", [step, wild_tanh])
def test_the_linear_model_never_wins_unwarned_where_large_errors_sway_u(make):
    selections = [ms.select(*make(np.random.default_rng(s)), range(3), starts=8) for s in range(5)]
    linear = [each for each in selections if each.recommended.network.hidden == ()]
    assert linear
    for each in linear:
        assert {"heavy_tails", "output_worse"} & set(codes(each))
        assert each.outcome == "inconclusive"
        assert "enough" not in each.verdict


def test_gaussian_errors_are_not_called_heavy_tailed_nor_student_noise_advised_twice():
    plain = (ms.select(*straight(60, seed), [0], repeats=1) for seed in range(40))
    assert sum("heavy_tails" in codes(each) for each in plain) <= 2
    X, y = wild_tanh(np.random.default_rng(0))
    assert "heavy_tails" in codes(ms.select(X, y, [1], starts=4))
    assert "heavy_tails" not in codes(ms.select(X, y, [1], starts=4, noise="student"))


def test_a_choice_by_u_names_the_more_accurate_rival_and_the_criterion_follows_it():
    # Many weak factors: each one lowers the error, but PLS on so few rows is overconfident.
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((50, 20))
    X = factors * 0.8 ** np.arange(20) @ rng.standard_normal((20, 200))
    X, y = X + 0.003 * rng.standard_normal(X.shape), factors @ 0.85 ** np.arange(20)
    candidates = [ms.Network(0, components=k, reduction="pls") for k in (5, 10, 25)]
    by_u, by_rmse = (ms.select(X, y, candidates, criterion=each) for each in ("u", "rmse"))
    lowest = min(by_rmse.candidates, key=lambda each: each.fresh_rmse[0])
    assert by_u.recommended.fresh_rmse[0] > 1.5 * lowest.fresh_rmse[0]
    assert lowest.label in codes(by_u)["output_worse"]
    assert "criterion='rmse'" in codes(by_u)["output_worse"]
    assert by_rmse.recommended is lowest
    assert by_rmse.model is lowest.model
    assert "lowest RMSE" in by_rmse.verdict
    assert "output_worse" not in codes(by_rmse)


@pytest.mark.parametrize("rival", [ms.Network(2, components=1), ms.Network(2, inputs=[0]), 1])
def test_a_rival_with_fewer_inputs_or_units_than_outputs_shows_nothing(rival):
    selection = ms.select(*straight(300), [0, rival], starts=4)
    assert selection.outcome == "inconclusive"
    assert "enough" not in selection.verdict


def test_linear_models_alone_are_rivals_but_say_nothing_of_networks():
    candidates = [ms.Network(0, components=k) for k in (1, 2, 3)]
    selection = ms.select(*straight(), candidates)
    assert selection.outcome == "only_linear"
    assert "no rival" not in selection.verdict


def test_the_headline_names_the_model_that_is_handed_back():
    mixed = 0
    for seed in range(6):
        selection = ms.select(*curved(30, seed, noise=0.4), [0, 2, 4], prior="evidence")
        sizes = {mode.hidden for mode in selection.model.modes}
        mixed += selection.model is not selection.recommended.model
        assert selection.verdict.startswith(selection.headline)
        for size in (), (2,), (4,):
            assert (str(ms.Network(size)) in selection.headline) == (size in sizes)
        assert (selection.outcome == "network") == (sizes != {()})
    assert mixed


def test_test_rows_well_below_the_promise_are_a_warning():
    X, Y = straight(240, outputs=1)
    noisier = Y[120:] + 1.4 * np.random.default_rng(5).standard_normal((120, 1))
    selection = ms.select(X[:120], Y[:120], [0], test=(X[120:], noisier))
    held = selection.model.score(X[120:], noisier).coverage[0]
    found = [notice for notice in selection.warnings if notice.code == "test_worse"]
    assert f"held only {held:.0%} of the 120 test rows" in found[0]
    assert "on the 120 test rows" in found[1]
    for seed in range(10):
        X, Y = straight(160, seed)
        assert not ms.select(X[:120], Y[:120], [0], test=(X[120:], Y[120:])).warnings


@pytest.mark.parametrize(("rows", "is_small"), [(8, True), (20, True), (40, False)])
def test_a_small_table_gets_a_caution(rows, is_small):
    assert ("small_table" in codes(ms.select(*straight(rows, outputs=1), [0]))) == is_small


def test_one_row_that_widens_all_intervals_is_named():
    X, y = straight(20, outputs=1)
    plain = ms.select(X, y, [0])
    y[3] += 12
    odd = ms.select(X, y, [0])
    assert np.ptp(odd.model.interval(X[:1])) > 3 * np.ptp(plain.model.interval(X[:1]))
    assert "without row 4 " in codes(odd)["wide_intervals"]
    assert "wide_intervals" not in codes(plain)


def test_an_r_squared_near_zero_is_no_signal_at_any_length():
    near_zero = 0
    for seed in range(60):
        X, y = straight([10, 20, 2000][seed % 3], seed, outputs=1, slope=[0.6, 0.3, 0.04][seed % 3])
        selection = ms.select(X, y, [0], repeats=1)
        if selection.figures().set_index("set").r2["cross-validation"] < 0.02:
            near_zero += 1
            assert "no_signal" in codes(selection)
    assert near_zero > 20


def test_a_column_is_never_reworded():
    X, Y = curved()
    frame = pd.DataFrame(X, columns=["linear_speed", "b", "c"])
    candidates = [ms.Network(size, inputs=list(frame)[:k]) for size, k in [(0, 1), (2, 3)]]
    verdict = ms.select(frame, Y, candidates, starts=4).verdict
    assert "Use 2 units, inputs linear_speed b c." in verdict
    assert "the linear model, inputs linear_speed" in verdict


@pytest.mark.parametrize("option", [{"time_budget": 9}, {"refit": "warm"}, {"subsample": 20}])
def test_fit_says_which_options_it_ignores_unless_they_were_passed_on(option):
    X, Y = curved(60)
    selection = ms.select(X, Y, [0, ms.Network(1, prior="evidence")], starts=2, **option)
    with pytest.warns(ms.SelectionWarning, match=f"{next(iter(option))} had no effect"):
        ms.fit(X, Y, 0, **option)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for each in selection.candidates:
            again = ms.fit(X, Y, each.network, **selection.options)
            np.testing.assert_array_equal(again.predict(X), each.model.predict(X))


def test_a_network_that_names_no_activation_takes_the_option():
    X, Y = curved(40)
    settings = {"activation": "logistic", "starts": 2}
    assert ms.Network(2).activation is None
    assert ms.Network(2) != ms.Network(2, activation="tanh")
    model = ms.fit(X, Y, ms.Network(2), **settings)
    assert model.network.activation == "logistic"
    np.testing.assert_array_equal(model.predict(X), ms.fit(X, Y, 2, **settings).predict(X))
    assert ms.fit(X, Y, ms.Network(2, activation="tanh"), **settings).network.activation == "tanh"
