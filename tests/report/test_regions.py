"""The maps and the front, against a mixture whose outputs are known."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import mlpselect as ms

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
RNG = np.random.default_rng(0)
X = pd.DataFrame(np.vstack([np.eye(3), RNG.dirichlet([1] * 3, 27)]) * 100, columns=[*"abc"])
Y = pd.DataFrame({"p": X.a, "q": X.b}) + RNG.normal(0, 0.5, (30, 2))
CORNERS = np.array([[0.5, 0.75**0.5], [0, 0], [1, 0]])


@pytest.fixture(scope="module")
def selection():
    plt.switch_backend("agg")
    yield ms.select(X, Y, [0], threads=1)
    plt.close("all")


def dots(ax, label):
    return next(each.get_offsets() for each in ax.collections if each.get_label() == label)


def test_two_parts_of_three_give_a_triangle_with_the_runs_that_were_done(selection):
    places = X.to_numpy() / 100 @ CORNERS
    own = ms.plot.contours(selection, ("a", "b"), "p")
    np.testing.assert_allclose(dots(own, "run"), places, atol=1e-9)
    given = ms.plot.contours(selection.model, output="p", runs=X.join(Y[:5]))
    np.testing.assert_allclose(dots(given, "run"), places[:5], atol=1e-9)


def test_the_overlay_is_green_just_where_all_limits_hold(selection):
    ax = ms.plot.overlay(selection, {"p": (20, 50), "q": (30, None)})
    predicted, likely = (each.get_paths()[0] for each in ax.collections[:2])
    recipes = np.array([[35, 45, 20], [20.4, 45, 34.6], [10, 45, 45], [55, 35, 10], [35, 20, 45]])
    assert predicted.contains_points(recipes / 100 @ CORNERS).tolist() == [1, 1, 0, 0, 0]
    assert likely.contains_points(recipes / 100 @ CORNERS).tolist() == [1, 0, 0, 0, 0]
    assert len(dots(ax, "run within limits")) == (Y.p.between(20, 50) & (Y.q >= 30)).sum()


def test_the_front_of_two_parts_is_where_they_fill_the_mixture(selection):
    ax = ms.plot.front(selection, {"p": "max", "q": "max"})
    np.testing.assert_allclose(ax.lines[0].get_xydata().sum(axis=1), 100, atol=2)
    np.testing.assert_allclose(dots(ax, "run"), Y)


@pytest.mark.parametrize(("name", "words"), [("overlay", "with limits"), ("front", "two goals")])
def test_goals_that_give_nothing_to_draw_are_refused(selection, name, words):
    with pytest.raises(ms.InputError, match=words):
        getattr(ms.plot, name)(selection, {"p": "max"})


def test_a_mixture_whose_widest_part_is_whole_is_still_a_triangle():
    rng = np.random.default_rng(1)
    oil, salt = rng.integers(10, 40, 22), rng.uniform(2, 20, 22).round(2)
    oil = np.where(salt > 11, oil.clip(max=20), oil)  # so that the water varies less than the oil
    parts = pd.DataFrame({"oil": oil, "water": 100 - oil - salt, "salt": salt})
    model = ms.fit(parts, oil + rng.normal(size=22), 0, threads=1)
    plt.switch_backend("agg")
    assert not ms.plot.contours(model).axison
