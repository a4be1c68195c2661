"""With nothing set, decisions are right on derived columns, decades, blocks, limits and noise."""

import itertools
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlpselect as ms
from processes import codes, fitted, uniform

pytestmark = pytest.mark.usefixtures("figures")
DERIVED = {
    "total": lambda X: X.a + X.b,
    "mean": lambda X: (X.a + X.b) / 2,
    "fahrenheit": lambda X: 1.8 * X.a + 32,
    "product": lambda X: X.a * X.b,
}


@pytest.fixture
def figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def suggest(*arguments, **more):
    return ms.suggest(*arguments, threads=1, **more)


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize("kind", DERIVED)
def test_a_derived_column_follows_everywhere(kind, place):
    # The widest input has no part in the relation, and so is looked at after it.
    X, derive = uniform(40, "abc", 1, 9).eval("c = 100 * c"), DERIVED[kind]
    X.insert(place if kind != "product" else 2, "d", derive(X))
    Y = pd.DataFrame({"y": X.a + 2 * X.b + X.c / 300})
    model, beyond = fitted(X, Y, 1), {"a": (10.0, 12.0)}
    curve = model.effects("a", settings=True)
    assert curve.b.iloc[8:17].std() < 1e-3
    assert model.sensitivity().input[0] == "b"
    best, runs = (
        model.optimize({"y": "max"}, space=beyond),
        suggest(X, Y, {"y": "max"}, space=beyond),
    )
    for frame in curve, model.optimize({"y": "max"}), suggest(X, Y, {"y": "max"}), best, runs:
        np.testing.assert_allclose(frame.d, derive(frame), rtol=1e-4)
    assert best.a[0] == pytest.approx(12, abs=0.01)


@pytest.mark.usefixtures("quiet")
def test_the_report_takes_a_derived_column(tmp_path):
    X = uniform(30, "abc").eval("c = 50 * c\ntotal = a + b")
    y = X.a + np.random.default_rng(1).normal(0, 0.1, 30)
    ms.select(X, y.rename("y"), [ms.Polynomial(1)]).write_report(tmp_path / "r.html")
    assert "What each input does" in (tmp_path / "r.html").read_text("utf-8")


def growth(X):
    return pd.DataFrame({"y": -((np.log10(X.dose.clip(1e-9)) + 6.3) ** 2) - (X.time - 0.4) ** 2})


def test_a_campaign_over_decades_starts_evenly_and_closes_in():
    space = {"dose": (1e-8, 1e-2), "time": (0.0, 1.0)}
    X = suggest(None, None, n=6, space=space)
    assert np.diff(np.sort(np.log10(X.dose))).max() < 2
    for _ in range(3):
        X = pd.concat([X, suggest(X, growth(X), {"y": "max"}, n=2, space=space)[[*space]]])
    assert growth(X).y.max() > -0.02


def test_a_wide_range_with_a_linear_effect_is_searched_linearly():
    space = {"flow": (0.001, 10.0)}
    X = suggest(None, None, n=8, space=space)
    for _ in range(2):
        X = pd.concat(
            [X, suggest(X, {"y": (X.flow - 7) ** 2}, {"y": "min"}, space=space)[["flow"]]]
        )
    assert abs(X.flow - 7).min() < 0.3


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize("controls", [0, 3])
def test_a_peak_among_decades_is_found_and_drawn(controls):
    X = uniform(60, ["dose", "time"], 0, 1).eval("dose = 10 ** (6 * dose - 8)")
    X.loc[X.index < controls, "dose"] = 0
    Y = growth(X) + np.random.default_rng(1).normal(0, 0.05, (60, 1))
    model = ms.train(X, Y, folds=3, threads=1).model
    curve = model.effects("dose")
    assert np.log10(curve.value[curve.prediction.idxmax()]) == pytest.approx(-6.3, abs=0.3)
    assert 1e-6 < curve.attrs["at"]["dose"] < 1e-4
    assert np.log10(model.optimize({"y": "max"}).dose[0]) == pytest.approx(-6.3, abs=0.3)
    scale = "symlog" if controls else "log"
    assert [ax.get_xscale() for ax in ms.plot.effects(model)] == [scale, "linear"]
    assert ms.plot.contours(model, ("time", "dose")).get_yscale() == scale


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize(("hidden", "transform"), [(0, None), (3, None), (0, "log"), (3, "log")])
def test_noise_gets_no_indices(hidden, transform):
    X, rng = uniform(40, "abc", 1, 2), np.random.default_rng(4)
    Y = pd.DataFrame({"y": X.a + rng.normal(0, 0.05, 40), "noise": rng.lognormal(0, 0.5, 40)})
    for name, has_signal in ("y", True), ("noise", False):
        indices = ms.fit(X, Y[name], hidden, transform=transform, threads=1).sensitivity()
        assert indices.total_upper.any() == has_signal
        assert ("no_signal" in codes(indices)) != has_signal


@pytest.mark.usefixtures("quiet")
def test_the_command_the_plot_and_the_report_say_which_output_has_no_signal(tmp_path):
    X, noise = uniform(40, "ab"), np.random.default_rng(4).normal(0, [0.1, 1], (40, 2))
    selection = ms.select(X, pd.DataFrame({"y": X.a, "z": 0.0}) + noise, [0], threads=1)
    selection.model.save(tmp_path / "m")
    command = [sys.executable, "-m", "mlpselect", "effects", tmp_path / "m"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert ["no signal" in line for line in lines[1:]] == [False, False, True, True]
    assert [len(ax.patches) for ax in ms.plot.sensitivity(selection)] == [4, 0]
    selection.write_report(tmp_path / "r.html")
    assert "There is no signal in" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.usefixtures("quiet")
def test_one_wild_held_out_prediction_does_not_hide_the_signal():
    X = uniform(60, "ab", 0, 1)
    Y = pd.DataFrame({"y": X.a + 3 * X.b})
    X.loc[0, "a"] = 25.0  # a slip, from which the fold without it extrapolates
    assert fitted(X, Y, 1).sensitivity().input[0] == "b"


@pytest.fixture(scope="module")
def noisy():
    X = uniform(600, "ab")
    return fitted(X, {"y": X.a + X.b, "z": X.a}, 1, noise=0.2)


def test_an_aim_leaves_a_limit_met_nine_times_in_ten(noisy):
    best = noisy.optimize({"y": "max", "z": (None, 0.3)})
    assert best.probability[0] == pytest.approx(0.9, abs=1e-3)
    assert stats.norm.cdf(0.3, best.a[0], 0.2) == pytest.approx(0.9, abs=0.03)
    both = noisy.optimize({"y": ["max", (None, 1)], "z": (None, 0)})
    assert both.probability[0] >= 0.9 - 1e-9
    assert codes(best) == codes(both) == []


def test_a_narrow_limit_gets_the_best_chance_and_the_aim_still_counts(noisy):
    best = noisy.optimize({"y": "max", "z": (-0.2, 0.2)})
    assert best.probability[0] == pytest.approx(0.68, abs=0.05)
    assert (best.b[0] > 0.95, best.unmet[0], codes(best)) == (True, "", ["less_likely"])


@pytest.mark.parametrize(
    ("name", "labels"), [("Block", [1, 2]), ("Blocks", ["Mon", "Tue"]), ("blk", [-1, 1])]
)
def test_a_block_is_no_setting(name, labels):
    X = uniform(40, "a").assign(**{name: labels * 20})
    Y = pd.DataFrame({"y": [0, 2] * 20 - (X.a - 0.3) ** 2})
    model = fitted(X, Y)
    best = model.optimize({"y": "max"})
    assert name not in best
    assert (best.a[0], best.y[0]) == pytest.approx((0.3, 1), abs=0.02)
    assert best.y_lower[0] < 0.02 < 1.98 < best.y_upper[0]
    assert model.optimize({"y": (1.5, None)}, space={name: labels[1]}).probability[0] > 0.99
    runs = suggest(X, Y, {"y": "max"})
    assert (name in runs, "blocks_left_out" in codes(runs)) == (False, True)


GRID = pd.DataFrame(itertools.product([10.0, 30, 50, 70], [2.0, 4, 6]), columns=["heat", "time"])


@pytest.mark.parametrize(
    "where", [{"candidates": GRID}, {"space": {name: list(GRID[name].unique()) for name in GRID}}]
)
def test_a_run_recorded_slightly_off_is_not_given_again(where):
    done = GRID.iloc[[0, 2, 3, 7, 8, 9, 11]]
    y = -(((done.heat - 50) / 20) ** 2) - (done.time / 2 - 2) ** 2
    recorded = done + np.random.default_rng(1).normal(0, [0.7, 0.03], done.shape)
    runs = suggest(recorded, {"y": [*y[:-1], "failed"]}, {"y": "max"}, n=5, **where)
    assert runs.merge(done).empty


def test_suggest_keeps_to_the_limits_that_the_results_keep_to():
    X = uniform(14, "ab", 0, 1)
    Y = pd.DataFrame({"conversion (%)": 60 + 38 * X.a, "impurity": X.b + 0.001})
    arguments = X, Y, {"conversion (%)": "max", "impurity": "min"}
    more = {"n": 3, "space": {"a": (0.0, 3.0), "b": (-2.0, 1.0)}}
    kept, free = suggest(*arguments, **more), suggest(*arguments, limits={}, **more)
    assert kept["conversion (%)_upper"].max() <= 100 < free["conversion (%)_upper"].max()
    assert free.impurity_lower.min() < 0 <= kept.impurity_lower.min()
    assert set(codes(kept)) - set(codes(free)) == {"limits_inferred"}


def test_on_a_ceiling_the_other_aim_leads():
    X = uniform(30, "ab", 0, 1)
    Y = pd.DataFrame({"conversion": (200 * X.a).clip(upper=100), "cost": 5 + X.a + X.b})
    runs = suggest(X, Y, {"conversion": "max", "cost": "min"}, n=3)
    assert runs.a.max() < 0.7
    assert runs.b.max() < 0.1


@pytest.mark.parametrize("goal", ["max", 100, (100, None)])
def test_with_many_results_on_a_ceiling_the_runs_still_reach_it(goal):
    X = uniform(30, "ab", 0, 1)
    runs = suggest(X, {"y": (200 * X.a).clip(upper=100)}, {"y": goal}, n=4)
    assert runs.a.min() > 0.48
    assert runs.y_upper.max() == 100


def test_only_a_given_limit_refuses():
    X, Y = {"x": [1.5, 2, 3, 4, 5, 6]}, {"y": [0, 0, 0, 5, 5, 5]}
    assert "limits_inferred" not in codes(suggest(X, Y, {"y": (8, None)}))
    with pytest.raises(ms.InputError, match="holds 5 in row 4"):
        suggest(X, Y, {"y": "max"}, limits={"y": (0, 4)})
    with pytest.raises(ms.InputError, match="contradicts the given limits"):
        suggest(X, Y, {"y": (8, None)}, limits={"y": (0, 6)})


@pytest.mark.usefixtures("quiet")
def test_far_past_a_limit_a_run_is_sure_to_be_on_it():
    X = uniform(40, "ab", 0, 1)
    Y = pd.DataFrame({"y": 5 + 10 * X.a + np.random.default_rng(1).normal(0, 0.2, 40)})
    model = ms.train(X, Y, limits={"y": (4, None)}, folds=3, threads=1).model
    best = model.optimize({"y": (None, 4.01)}, space={"a": -0.4})
    assert (best.y[0], best.y_lower[0]) == pytest.approx((4, 4), abs=0.01)
    share = (model.sample(best[["a", "b"]], 2000) <= 4.01).mean()
    assert best.probability[0] == pytest.approx(share, abs=0.1)
    assert share > 0.8
