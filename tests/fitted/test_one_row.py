"""One row as a list, a Series or a dict of scalars."""

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=40), "kind": ["p", "q"] * 20, "b": RNG.normal(size=40)})
Y = pd.DataFrame({"u": X["a"] + RNG.normal(size=40), "v": X["b"] + RNG.normal(size=40)})


@pytest.mark.parametrize("form", [list, tuple, dict, np.array, lambda row: row[::-1]])
def test_one_row_gets_the_answers_of_a_table_of_one_row(form):
    model, row, table = ms.fit(X, Y, 0), form(X.iloc[7]), X.iloc[[7]]
    for name in ("predict", "predict_frame", "interval", "std", "distance", "sample"):
        np.testing.assert_array_equal(getattr(model, name)(row), getattr(model, name)(table))
    assert model.log_density(row, form(Y.iloc[7])) == model.log_density(table, Y.iloc[[7]])


def test_a_series_passes_its_name_on_and_a_short_row_is_refused():
    model = ms.fit(X, Y, 0)
    assert model.predict_frame(X.iloc[7]).index.tolist() == [7]
    with pytest.raises(ms.InputError, match="2 columns, but the model was trained on 3"):
        model.predict([1.0, 2.0])


def test_a_model_of_one_input_takes_a_flat_list_as_many_rows():
    model = ms.fit(X[["a"]], Y["u"], 0)
    expected = model.predict(X[:3])
    for rows in (X["a"][:3].tolist(), X["a"][:3]):
        np.testing.assert_array_equal(model.predict(rows), expected)
    for row in (X.iloc[2], {"a": X["a"][2]}):
        np.testing.assert_allclose(model.predict(row), expected[2:])
