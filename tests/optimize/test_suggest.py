"""suggest, on functions whose best runs are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.spatial.distance import pdist

import mlpselect as ms
from mlpselect._optimize.acquisition import Improvement, log_expected_excess
from mlpselect._optimize.goals import Goal
from mlpselect._optimize.surrogate import fit_surrogate
from processes import codes, oven_yield, recipes, uniform

BOX = {"a": (-1.0, 1.0), "b": (-1.0, 1.0)}
X = uniform(20, "ab")


def bowl(runs):
    return pd.DataFrame({"y": (runs.a - 0.3) ** 2 + (runs.b + 0.2) ** 2})


def suggest(*arguments, **more):
    return ms.suggest(*arguments, threads=1, **more)


def test_a_campaign_closes_in_on_the_best():
    runs = suggest(None, None, n=6, space=BOX)
    for _ in range(3):
        runs = pd.concat([runs, suggest(runs, bowl(runs), {"y": "min"}, n=3, space=BOX)[[*BOX]]])
    # Fifteen random runs come this near once in about 30 campaigns.
    assert bowl(runs).y.min() < 0.003


def test_a_batch_is_varied_and_the_same_on_any_threads():
    runs = suggest(X, bowl(X), {"y": "min"}, n=4, space=BOX)
    assert list(runs) == ["a", "b", "y", "y_lower", "y_upper"]
    assert pdist(runs[[*BOX]], "chebyshev").min() > 0.019
    pd.testing.assert_frame_equal(
        runs, ms.suggest(X, bowl(X), {"y": "min"}, n=4, space=BOX, threads=2)
    )


def test_a_lucky_result_does_not_lead_it_astray():
    rows = uniform(60, "ab")
    Y = bowl(rows) + 0.15 * np.random.default_rng(1).standard_normal((60, 1))
    assert bowl(suggest(rows, Y, {"y": "min"})).y[0] < 0.1


@pytest.mark.parametrize(
    ("goals", "constraints", "expected"),
    [
        ({"y": "min"}, "a + b >= 0.5", (0.5, 0)),
        ({"y": "min", "sum": (0.5, None)}, None, (0.5, 0)),
        ({"sum": 1.5}, "a = b", (0.75, 0.75)),
        ({"sum": (1.4, 1.6)}, "a = b", (0.75, 0.75)),
    ],
)
def test_goals_and_constraints_with_an_output_partly_measured(goals, constraints, expected):
    Y = bowl(X).assign(sum=(X.a + X.b).mask(X.index % 3 == 0))
    run = suggest(X, Y, goals, space=BOX, constraints=constraints)
    np.testing.assert_allclose(run[[*BOX]], [expected], atol=0.1)


def test_competing_aims_are_sought_along_their_front():
    Y = bowl(X).assign(z=(X.a + 0.5) ** 2 + (X.b + 0.2) ** 2)
    runs = suggest(X, Y, {"y": "min", "z": "min"}, n=3)
    assert abs(runs.b + 0.2).max() < 0.15
    assert runs.a.between(-0.6, 0.4).all()
    assert np.ptp(runs.a) > 0.2


def test_categories_and_whole_numbers():
    space = {"heat": (-1.0, 1.0), "passes": range(1, 7), "gas": ["air", "argon", "helium"]}
    runs = suggest(None, None, n=24, space=space)
    assert runs.gas.value_counts().between(6, 10).all()
    run = suggest(runs, {"y": oven_yield(runs)}, {"y": "max"}, space=space)
    assert (run.gas[0], run.passes.dtype.kind) == ("argon", "i")
    assert oven_yield(run)[0] > 1.8


def test_a_mixture_keeps_its_total_unless_it_is_freed():
    rows = recipes(12)
    arguments = rows, {"y": rows.oil + rows.wax / 2 + rows.water / 4}, {"y": "max"}
    runs = suggest(*arguments, n=2)
    np.testing.assert_allclose(runs[[*rows]].sum(axis=1), 100)
    assert codes(runs) == ["relation_kept", "best_run", "expected_gain"]
    assert abs(suggest(*arguments, keep_relations=False)[[*rows]].sum(axis=1)[0] - 100) > 1


@pytest.mark.parametrize(("mark", "argument"), [(np.nan, "pending"), ("Failed", "failed")])
def test_a_pending_or_failed_run_is_not_given_again(mark, argument):
    first = suggest(X, bowl(X), {"y": "min"}, space=BOX)[[*BOX]]
    apart = suggest(X, bowl(X), {"y": "min"}, space=BOX, **{argument: first})
    marked = suggest(pd.concat([X, first]), {"y": [*bowl(X).y, mark]}, {"y": "min"}, space=BOX)
    pd.testing.assert_frame_equal(apart, marked)
    assert abs(apart[[*BOX]] - first).max(axis=None) > 0.019


def test_candidates_keep_their_index_and_other_columns():
    offered = pd.DataFrame(
        {"b": [0.9, -0.2, -0.2, 0.5], "a": [-0.9, 0.3, 0.3, 0.9], "shelf": list("wxyz")},
        index=[7, 5, 3, 1],
    )
    run = suggest(X, bowl(X), {"y": "min"}, candidates=offered)
    assert run.shelf.to_dict() == {5: "x"}
    with pytest.warns(ms.SelectionWarning, match="Only 2 distinct"):
        runs = suggest(X, bowl(X), {"y": "min"}, n=3, candidates=offered, failed=offered[1:2])
    assert sorted(runs.index) == [1, 7]


def test_without_goals_it_goes_where_nothing_is_known():
    x = np.r_[np.linspace(0, 0.3, 8), np.linspace(0.8, 1, 6)]
    assert 0.45 < suggest({"x": x}, {"y": np.sin(9 * x)}).x[0] < 0.65


def test_a_first_design_fills_every_input_and_a_second_fills_its_gaps():
    first = suggest(None, None, {"y": "min"}, n=8, space=BOX)
    assert codes(first) == ["space_filling"]
    both = pd.concat([first, suggest(None, None, n=8, space=BOX, pending=first[[*BOX]])])[[*BOX]]
    # Of 16 random points, the nearest two are about 0.1 apart.
    assert pdist(both).min() > 0.22
    assert np.diff(np.sort(both, axis=0), axis=0).max() < 0.35  # with a step for rounding


def test_taking_runs_in_turn_conditions_as_all_at_once_does():
    rng = np.random.default_rng(0)
    done, z = rng.uniform(0, 3, (12, 2)), rng.uniform(0, 3, (30, 2))
    process = fit_surrogate(done, np.sin(3 * done).sum(1) + rng.normal(0, 0.3, 12), 2, 0, 1)
    worth = Improvement([Goal("y", 0, direction=1)], [process], done, z[:2], rng)
    (outlook,) = worth.at(z)
    for rows in [5], [9, 17]:
        worth.take([outlook], rows)
    rivals = np.vstack([done, z[[0, 1, 5, 9, 17]]])
    links = outlook.scenarios.covariances(rivals, z)
    explained = links * np.linalg.solve(outlook.scenarios.covariances(rivals, rivals), links)
    variances = np.array([draw.variance(z) for draw in process.draws])
    for each in outlook, *worth.at(z):
        np.testing.assert_allclose(each.variances, variances - explained.sum(1), atol=1e-3)
        np.testing.assert_allclose(each.means, outlook.means, atol=1e-5)


@pytest.mark.parametrize("direction", [1, -1])
def test_far_from_the_runs_the_search_expects_worse_than_their_mean(direction):
    z = X.to_numpy()
    y = 1e3 + np.sin(4 * z).sum(axis=1)
    process = fit_surrogate(z, y, 2, 0, 1, direction=direction)
    assert process.standardised(y[(direction * y).argmin()]) == pytest.approx(0)
    far = process.in_units(process.member.outputs(np.full((1, 2), 1e3))).item()
    assert direction * far < direction * y.mean()


def test_a_large_batch_is_varied_and_mostly_near_the_best():
    runs = suggest(X, bowl(X), {"y": "min"}, n=60, space=BOX)
    assert len(runs) == 60
    assert pdist(runs[[*BOX]], "chebyshev").min() > 0.039
    assert bowl(runs).y.median() < 0.1


@pytest.mark.parametrize("z", [-30, -4, 0, 0.5, 9])
def test_the_expected_gain_is_its_integral(z):
    area = integrate.quad(lambda gain: gain * np.exp(z * gain - gain**2 / 2), 0, 25)[0]
    expected = np.log(area) + stats.norm.logpdf(z)
    assert log_expected_excess(np.array([z], float))[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "more", "message"),
    [
        ((None, None), {}, "space .*must name the inputs"),
        ((X, bowl(X), {"z": "min"}), {}, "'z'"),
        ((X, bowl(X)[1:]), {}, "20 rows but Y has 19"),
        ((X, X), {}, "'a' is among both"),
        ((X, {"y": ["burnt", *range(19)]}), {}, "'burnt'.*'failed'"),
        ((X, bowl(X)), {"constraints": "a + b >= 3"}, "space is empty"),
        ((X, bowl(X)), {"candidates": X, "space": {"a": (2, 3)}}, "none of the 20 .*'a'"),
        ((X, bowl(X)), {"candidates": X[:2], "pending": X[:2]}, "no run is left"),
        ((X, bowl(X)), {"n": 0}, "n must"),
    ],
)
def test_bad_requests_are_named(arguments, more, message):
    with pytest.raises(ms.InputError, match=message):
        suggest(*arguments, **more)
