"""Model.optimize, against closed forms and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlpselect as ms
from mlpselect._optimize.goals import log_box
from mlpselect._optimize.space import sobol_points
from processes import beam, bowls, codes, fitted, mixture, oven, twins, uniform


@pytest.fixture(scope="module")
def noisy():
    """The two outputs have noise of 0.3, with a correlation of 0.8."""
    X = uniform(600, "ab")
    noise = np.random.default_rng(5).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 600)
    return fitted(X, X.set_axis(["y", "z"], axis=1) + 0.3 * noise, degree=1)


@pytest.mark.parametrize(
    ("goals", "arguments", "expected"),
    [
        ({"near": "min"}, {}, (0.3, -0.2)),
        ({"near": "min"}, {"space": {"a": (None, 0), "b": 0.5}}, (0, 0.5)),
        ({"near": "min"}, {"space": {"a": [-0.4, 0.1, 0.8]}}, (0.1, -0.2)),
        ({"near": "min"}, {"constraints": "a + b >= 0.5"}, (0.5, 0)),
        ({"near": "min"}, {"constraints": ["a = 2b"]}, (0.16, 0.08)),
        ({"near": "min", "sum": (0.5, None)}, {}, (0.5, 0)),
        ({"sum": 0.7}, {"space": {"a": 0.2}}, (0.2, 0.5)),
    ],
)
def test_the_best_setting_is_the_one_that_algebra_gives(goals, arguments, expected):
    best = bowls().optimize(goals, **arguments)
    np.testing.assert_allclose(best[["a", "b"]], [expected], atol=0.01)
    pd.testing.assert_frame_equal(
        best[[*(frame := bowls().predict_frame(best))]], frame, check_flags=False
    )


def test_whole_numbers_and_categories():
    best = oven().optimize({"yield": "max"})
    assert (best.gas[0], best.passes[0], codes(best)) == ("argon", 3, ["whole_numbers"])
    freed = oven().optimize(
        {"yield": "max"}, space={"passes": (1.0, 6.0), "gas": ["air", "helium"]}
    )
    assert (freed.gas[0], freed.passes[0]) == ("helium", pytest.approx(3.3, abs=0.02))


@pytest.mark.parametrize(
    ("space", "expected"),
    [({}, [50, 30, 20]), ({"oil": (0, 30)}, [30, 40, 30]), ({"wax": [10, 44]}, [43, 44, 13])],
)
def test_a_mixture_keeps_its_total(space, expected):
    best = mixture().optimize({"gloss": "max"}, space=space).iloc[0, :3].to_numpy(float)
    np.testing.assert_allclose(best, expected, atol=0.2)
    assert best.sum() == pytest.approx(100, abs=1e-7)


def test_a_product_stays_a_product():
    best = beam().optimize({"stiffness": "max"}, space={"area": (None, 4), "height": (1, 2.5)})
    np.testing.assert_allclose(best.iloc[0, :3].to_numpy(float), [1.6, 2.5, 4], atol=0.01)


def test_it_stays_among_the_rows_unless_the_space_leads_out():
    best = twins().optimize({"y": "max"}, space={"a": -0.5})
    assert not best.outside[0]
    assert best.b[0] < 0
    with pytest.warns(ms.SelectionWarning, match="outside the training rows"):
        assert twins().optimize({"y": "max"}, space={"c": (0, 5)}).c[0] == 5


def test_competing_aims_give_the_line_between_the_bowls():
    front = bowls().optimize({"near": "min", "far": "min"}, n=5)
    np.testing.assert_allclose(front.b, -0.2, atol=0.03)
    np.testing.assert_allclose(
        [front.a[0], front.a.min(), front.a.max()], [-0.1, -0.5, 0.3], 0, 0.03
    )
    assert front.sort_values("near").far.is_monotonic_decreasing


def test_alternatives_differ_and_come_best_first():
    best = bowls().optimize({"near": "min"}, n=4)
    assert best.near.is_monotonic_increasing
    assert len(best[["a", "b"]].round(1).drop_duplicates()) == 4


def test_the_probability_is_joint_and_the_highest(noisy):
    best = noisy.optimize({"y": (0, 0.6), "z": (-0.6, 0)})
    law = stats.multivariate_normal(cov=[[1, 0.8], [0.8, 1]])
    # Were the outputs independent, it would be 0.47.
    assert best.probability[0] == pytest.approx(law.cdf([1, 1], lower_limit=[-1, -1]), abs=0.04)
    np.testing.assert_allclose(best[["a", "b"]], [[0.3, -0.3]], atol=0.06)


def test_a_least_probability_backs_off_from_the_limit(noisy):
    best = noisy.optimize({"y": ["max", (None, 0.5)]}, probability=0.9)
    assert best.y[0] == pytest.approx(0.5 - 0.3 * stats.norm.ppf(0.9), abs=0.04)
    with pytest.warns(ms.SelectionWarning, match=r"probability of 0.9\. The best has 0.[23]"):
        noisy.optimize({"y": (0, 0.2)}, probability=0.9)


@pytest.mark.parametrize("seed", range(3))
def test_the_mass_of_a_box_is_scipys(seed):
    rng = np.random.default_rng(seed)
    correlation, low = np.corrcoef(rng.standard_normal((3, 6))), rng.uniform(-2, 0, 3)
    high = np.add(low, [1, 2, np.inf])
    found = log_box(
        low[None], high[None].clip(max=1e3), correlation[None], sobol_points(1024, 3, rng)
    )
    expected = stats.multivariate_normal(cov=correlation).cdf(high, lower_limit=low)
    assert np.exp(found[0]) == pytest.approx(expected, abs=2e-3)


def test_a_limit_out_of_reach_is_named_with_the_nearest():
    with pytest.warns(ms.SelectionWarning, match="No setting meets the limit of 'near' at most -1"):
        best = bowls().optimize({"near": (None, -1), "sum": (-1, 1)})
    assert best.unmet[0] == "near"
    np.testing.assert_allclose(best[["a", "b"]], [[0.3, -0.2]], atol=0.01)


def test_limits_in_each_others_way_say_how_far_to_ease():
    # The bowls' centres are 0.8 apart, so 0.2 from one is 0.6 from the other.
    with pytest.warns(
        ms.SelectionWarning, match=r"'near' to about 0.3[56].*'far' to about 0.3[56]"
    ):
        best = bowls().optimize({"near": (None, 0.04), "far": (None, 0.04)})
    assert best.probability[0] < 0.01


@pytest.mark.parametrize(
    ("goals", "arguments", "message"),
    [
        ({}, {}, "no goal"),
        ({"yeild": "max"}, {}, "'yeild'"),
        ({"yield": "most"}, {}, "'yield'.*'most'"),
        ({"yield": ["max", "min"]}, {}, "'yield' contradict"),
        ({"yield": (2, 1)}, {}, "'yield' contradicts"),
        ({"yield": [3, (0, 1)]}, {}, "3 contradicts 'yield'"),
        ({"yield": "max"}, {"probability": 0.9}, "no goal has"),
        ({"yield": "max"}, {"space": {"cold": 1}}, "'cold'"),
        ({"yield": "max"}, {"space": {"heat": (1, 0)}}, "'heat' is empty"),
        ({"yield": "max"}, {"space": {"gas": []}}, "'gas' is empty"),
        ({"yield": "max"}, {"constraints": "cold <= 1"}, "'cold'"),
        ({"yield": "max"}, {"constraints": "gas <= 1"}, "category 'gas'"),
        ({"yield": "max"}, {"constraints": "heat * passes <= 1"}, "only be added"),
        ({"yield": "max"}, {"constraints": "heat +"}, "cannot be read"),
        ({"yield": "max"}, {"constraints": "2.2 <= passes <= 2.8"}, "empty.*'passes'.*steps"),
        (
            {"yield": "max"},
            {"constraints": ["heat >= 0.5", "passes <= 5", "heat <= 0"]},
            "'heat >= 0.5' together with the constraint 'heat <= 0'",
        ),
    ],
)
def test_bad_requests_are_named(goals, arguments, message):
    with pytest.raises(ms.InputError, match=message):
        oven().optimize(goals, **arguments)
