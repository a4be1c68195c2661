"""Model.effects and Model.sensitivity, against closed forms."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import mlpselect as ms
from processes import beam, bowls, codes, fitted, mixture, oven, oven_yield, twins, uniform


def test_a_curve_is_the_function_with_the_others_held():
    curve = bowls().effects("a", at={"b": 0.3}).query("output == 'near'")
    np.testing.assert_allclose(curve.prediction, (curve.value - 0.3) ** 2 + 0.25, atol=0.005)
    assert len(curve) == 25
    assert set(curve.moves_with) == {""}


def test_the_band_is_that_of_the_function():
    curves = oven().effects(level=0.8, settings=True)
    lower, upper = oven().interval(curves[["heat", "passes", "gas"]], 0.8, noise=False)
    np.testing.assert_allclose(curves[["lower", "upper"]], np.hstack([lower, upper]))


def test_each_category_has_its_effect():
    levels = oven().effects("gas")
    assert levels.category.tolist() == ["air", "argon", "helium"]
    np.testing.assert_allclose(levels.prediction - levels.prediction[0], [0, 2, 1], atol=0.01)


def test_a_pair_gives_a_grid():
    grid = oven().effects(pair=("heat", "gas"), points=7, at={"passes": 2})
    X = grid.assign(heat=grid.value, gas=grid.category_2, passes=2)
    assert len(grid) == 21
    np.testing.assert_allclose(grid.prediction, oven_yield(X), atol=0.01)


def test_the_rest_of_a_mixture_keeps_its_proportions():
    curve = mixture().effects("oil", settings=True)
    np.testing.assert_allclose(curve.oil + curve.wax + curve.water, 100)
    assert np.ptp(curve.wax / curve.water) < 1e-3


def test_a_derived_input_follows():
    curve = beam().effects("width", settings=True)
    np.testing.assert_allclose(curve.area, curve.width * curve.height, rtol=1e-6)


def test_a_correlated_input_follows_and_an_independent_one_does_not():
    curve = twins().effects("a", settings=True)
    # In the rows, a - b has a deviation of 0.087. Were b held, the gap would reach 1.
    assert abs(curve.a - curve.b).max() < 3 * 0.087
    assert curve.outside.mean() <= 0.1
    assert set(twins().effects("c").moves_with) == {""}


def test_the_indices_of_a_product_and_a_slope():
    X = uniform(200, "abcd")
    indices = fitted(X, {"y": X.a + 3 * X.a * X.b + X.c, "z": X.d}).sensitivity()
    y = indices.query("output == 'y'").set_index("input").sort_index()
    # The three terms have variances of 1/3, 1 and 1/3.
    np.testing.assert_allclose(y.first_order, [0.2, 0, 0.2, 0], atol=0.02)
    np.testing.assert_allclose(y.total, [0.8, 0.6, 0.2, 0], atol=0.02)
    assert y.interacts_with.tolist() == ["b", "a", "", ""]
    assert y.interaction["a"] == pytest.approx(0.6, abs=0.05)
    assert indices.query("output == 'z'").input.iloc[0] == "d"
    assert codes(indices) == []


def test_the_space_says_how_far_an_input_varies():
    indices = bowls().sensitivity(space={"a": (-0.25, 0.25), "b": (-0.5, 0.5)})
    np.testing.assert_allclose(indices.query("output == 'sum'").total, [0.8, 0.2], atol=0.01)


def test_noise_widens_the_intervals_of_the_indices():
    X = uniform(40, "ab")
    sure, unsure = (fitted(X, {"y": X.a + X.b}, 1, noise).sensitivity() for noise in (0.01, 1))
    assert (sure.total_upper - sure.total_lower).max() < 0.05
    assert (unsure.total_upper - unsure.total_lower).min() > 0.2


@pytest.mark.parametrize(
    ("model", "names"), [(twins, {"a", "b"}), (mixture, {"oil", "wax", "water"})]
)
def test_dependent_inputs_are_named(model, names):
    with pytest.warns(ms.SelectionWarning, match="doubtful"):
        indices = model().sensitivity()
    assert set(indices.input[indices.dependent]) == names


def test_the_plots_show_the_frames():
    plt.switch_backend("agg")
    line = ms.plot.effects(bowls(), "far", inputs="b").lines[0]
    curve = bowls().effects("b").query("output == 'far'")
    np.testing.assert_allclose(line.get_xydata(), curve[["value", "prediction"]])
    bars = [bar.get_width() for bar in ms.plot.sensitivity(oven()).patches[:3]]
    np.testing.assert_allclose(bars, oven().sensitivity().total)
    assert ms.plot.contours(bowls(), ("b", "a"), "sum").get_xlabel() == "b"
    plt.close("all")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inputs": "hear"}, "'hear'"),
        ({"pair": ["heat"]}, "two inputs"),
        ({"at": {"gas": "neon"}}, "'neon'.*'argon'"),
        ({"at": {"heat": (0, 1)}}, "one value of 'heat'"),
        ({"points": 1}, "points"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ms.InputError, match=message):
        oven().effects(**arguments)
