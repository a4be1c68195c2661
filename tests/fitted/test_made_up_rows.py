"""The landmarks and the rows in a model file are like the training rows, and are none of them."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import mlpselect as ms
from export.written import header_of, scores_of

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")


def uniform(*shape):
    return np.random.default_rng(0).uniform(1, 3, shape)


@pytest.fixture
def domain_of(tmp_path):
    def saved(X, **keywords):
        y = np.random.default_rng(1).normal(size=len(X))
        ms.fit(X, y, ms.Polynomial(1), folds=2, threads=1, **keywords).save(tmp_path / "m.model")
        return header_of(tmp_path / "m.model")["domain"]

    return saved


SPARSE = {
    "recipes": uniform(27, 5).round(2),
    "replicates": np.repeat(uniform(27, 5), 12, axis=0),
    "jitter": np.repeat(uniform(20, 5), 5, axis=0) + 0.01 * uniform(100, 5),
    "few": np.repeat(uniform(4, 5), 10, axis=0),
    "levels": (2 * uniform(27, 5)).round(),
    "mixture": np.random.default_rng(0).multinomial(20, [0.2] * 5, 27) * 5.0,
}


@pytest.mark.parametrize("name", SPARSE)
def test_nothing_lies_near_a_training_row(name, domain_of):
    domain, X = domain_of(SPARSE[name]), SPARSE[name]
    # In deviations, of which the rows are 1 to 2 apart.
    for points in domain["landmarks"], scores_of(domain["extent"]["rows"], domain):
        gaps = cdist(points, scores_of(X, domain)).min(axis=1)
        assert gaps.min() > 0.1
        assert np.median(gaps) > 0.5


def test_a_landmark_stands_for_several_groups(domain_of):
    groups = np.repeat(np.arange(12), 12)
    X = uniform(12, 6)[groups] + 0.02 * uniform(144, 6)
    assert len(domain_of(X, groups=groups)["landmarks"]) <= 12 / 3


def test_means_spreads_correlations_and_kinds_of_value_are_kept(domain_of):
    a, b, c, d = uniform(4, 150)
    X = pd.DataFrame({"a": a, "near": a + 0.4 * b, "count": (9 * c).round(), "dose": 100**d})
    X["setting"] = np.resize([0.25, 0.5, 1.75], len(X))
    made_up = pd.DataFrame(domain_of(X)["extent"]["rows"], columns=X.columns)
    assert (abs(made_up.mean() - X.mean()) < 0.02 * X.std()).all()
    np.testing.assert_allclose(made_up.std(), X.std(), rtol=0.1)
    assert made_up.dose.median() == pytest.approx(X.dose.median(), rel=0.5)
    assert made_up.a.corr(made_up.near) == pytest.approx(X.a.corr(X.near), abs=0.04)
    assert (made_up["count"] % 1 == 0).all()
    assert set(made_up.setting) == set(X.setting)


@pytest.mark.parametrize("n", [12, 60])
@pytest.mark.parametrize(
    "formula",
    [
        lambda x: 100 - x.sum(axis=1),
        lambda x: x[:, 0] * x[:, 1],
        lambda x: x[:, 0] ** 1.5 / x[:, 2],
        lambda x: np.exp(x[:, 1]),
    ],
)
def test_an_exact_relation_holds_in_them(formula, n, domain_of):
    rows = domain_of(np.c_[uniform(n, 3), formula(uniform(n, 3))])["extent"]["rows"]
    assert len(rows) == n
    np.testing.assert_allclose(rows[:, 3], formula(rows[:, :3]), rtol=1e-7)


def test_a_grid_that_was_mostly_run_does_not_show_which_cells_were(domain_of):
    grid = np.array([*itertools.product([10.0, 20, 30], repeat=3)])
    rows = domain_of(grid[4:])["extent"]["rows"]
    assert not cdist(rows, grid).min(axis=1).any()
    assert 0 < np.count_nonzero(cdist(rows, grid[:4]).min(axis=1) == 0) < len(rows) / 3


def test_the_span_is_the_range_unless_that_is_one_row(domain_of):
    X = uniform(40, 6)
    np.testing.assert_array_equal(domain_of(X)["extent"]["span"], [X.min(axis=0), X.max(axis=0)])
    X[0] = 4 + X[0]
    low, high = domain_of(X)["extent"]["span"]
    np.testing.assert_array_equal(low, X.min(axis=0))
    assert (high < X[0] - 1).all()


def test_dummy_columns_that_add_up_to_one_keep_their_shares(domain_of):
    X = np.eye(30)[np.random.default_rng(0).integers(30, size=200)]
    rows = domain_of(X)["extent"]["rows"]
    assert (rows.sum(axis=1) == 1).all()
    np.testing.assert_allclose(rows.mean(axis=0), X.mean(axis=0), atol=0.035)
