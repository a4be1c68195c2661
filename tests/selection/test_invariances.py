"""Units, origins and the order of rows and columns change only what they must."""

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
from made_up import curved

pytestmark = [
    pytest.mark.usefixtures("quiet"),
    pytest.mark.parametrize("prior", ["conjugate", "evidence"]),
    pytest.mark.parametrize("seed", range(3)),
]
QUICK = {"starts": 4, "repeats": 1, "threads": 1}


@pytest.mark.parametrize("noise", ["gaussian", "student"])
def test_units_and_origins_move_u_by_the_log_of_the_outputs_units(seed, prior, noise):
    rng, (X, Y) = np.random.default_rng(seed), curved(50, seed)
    x_unit, y_unit = 10.0 ** rng.uniform(-100, 100, 3), 10.0 ** rng.uniform(-100, 100, 2)
    x, y = (X + rng.uniform(-99, 99, 3)) * x_unit, (Y + rng.uniform(-99, 99, 2)) * y_unit
    plain, moved = (
        ms.select(*table, [0, 2], prior=prior, noise=noise, **QUICK) for table in [(X, Y), (x, y)]
    )
    for before, after in zip(plain.candidates, moved.candidates, strict=True):
        assert after.u == pytest.approx(before.u - np.log(y_unit).sum(), abs=1e-4)
        assert (after.cv, after.gap) == pytest.approx((before.cv, before.gap), abs=1e-4)
    assert moved.recommended.network == plain.recommended.network
    np.testing.assert_allclose(moved.model.std(x), plain.model.std(X) * y_unit, rtol=1e-3)


@pytest.mark.parametrize("transform", ["log", "yeo-johnson"])
def test_units_commute_with_output_transforms(seed, prior, transform):
    X, Y = curved(50, seed)
    unit = 10.0 ** np.random.default_rng(seed).uniform(-100, 100, 2)
    plain, moved = (
        ms.fit(X, y, 2, prior=prior, transform=transform, **QUICK)
        for y in (np.exp(Y), np.exp(Y) * unit)
    )
    np.testing.assert_allclose(moved.predict(X), plain.predict(X) * unit, rtol=1e-4)


def test_a_model_answers_each_row_alike_in_any_order_of_rows_and_named_columns(seed, prior):
    rng, (X, Y) = np.random.default_rng(seed), curved(50, seed)
    X, Y = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(Y, columns=list("uv"))
    X["kind"] = rng.choice(list("pqr"), 50)
    model, order = ms.fit(X, Y, 2, prior=prior, **QUICK), rng.permutation(50)[:20]
    x, y = X.iloc[order, rng.permutation(4)], Y.iloc[order, ::-1]
    np.testing.assert_allclose(model.log_density(x, y), model.log_density(X, Y)[order])
    np.testing.assert_allclose(model.interval(x), np.array(model.interval(X))[:, order])


def test_the_order_of_training_rows_and_columns_does_not_change_the_scores(seed, prior):
    """Starts are drawn by position, so this holds where the search has but one mode to find."""
    rng, (X, Y) = np.random.default_rng(seed), curved(30, seed)
    weights, rows, columns = rng.uniform(0.5, 2, 30), rng.permutation(30), rng.permutation(3)

    def scored(x, y, weights):
        return ms.cross_validate(
            ms.fit(x, y, 0, weights=weights, prior=prior), x, y, weights=weights, folds="loo"
        )

    plain, moved = scored(X, Y, weights), scored(X[rows][:, columns], Y[rows, ::-1], weights[rows])
    np.testing.assert_allclose(moved.pointwise_u, plain.pointwise_u[rows], atol=1e-3)
    np.testing.assert_allclose(moved.rmse, plain.rmse[::-1], rtol=1e-3)


def test_a_networks_fit_does_not_depend_on_the_order_of_rows_and_columns(seed, prior):
    rng, (X, Y) = np.random.default_rng(seed), curved(120, seed)
    rows, columns = rng.permutation(120), rng.permutation(3)
    plain = ms.fit(X, Y, 2, prior=prior, threads=1).predict(X)
    moved = ms.fit(X[rows][:, columns], Y[rows, ::-1], 2, prior=prior, threads=1)
    # A tenth of the noise: the searches start apart, and stop at a tolerance.
    np.testing.assert_allclose(moved.predict(X[:, columns])[:, ::-1], plain, atol=0.01)
