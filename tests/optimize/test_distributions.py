"""`Model.sensitivity` with a distribution for an input."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlpselect as ms


@pytest.fixture(scope="module")
def product():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"load": rng.uniform(0, 10, 80), "span": rng.uniform(-2, 8, 80)})
    return ms.fit(x, x["load"] * x["span"] + rng.normal(0, 0.01, 80), ms.Polynomial(2))


@pytest.mark.parametrize("span", [stats.expon(scale=0.5), stats.poisson(2)])
def test_the_indices_of_a_product_match_their_closed_form(product, span):
    load = stats.norm(5, 2)
    found = product.sensitivity(space={"load": load, "span": span}).set_index("input")
    alone = np.array([load.var() * span.mean() ** 2, span.var() * load.mean() ** 2])
    whole = alone.sum() + (joint := load.var() * span.var())
    expected = np.column_stack([alone, alone + joint]) / whole
    # The estimators' error on 4,096 points.
    np.testing.assert_allclose(
        found.loc[["load", "span"], ["first_order", "total"]], expected, atol=0.02
    )


@pytest.mark.parametrize("law", [stats.norm(5, -1), stats.gamma, stats.norm([1, 2], 1)])
def test_a_distribution_without_valid_parameters_is_refused(product, law):
    with pytest.raises(ms.InputError, match="the distribution of 'load' needs valid parameters"):
        product.sensitivity(space={"load": law})
