"""Calibration figures, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import linregress
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

import mlpselect as ms
from mlpselect._fitted.figures import model_figures
from mlpselect._report.figures import figures_text
from mlpselect._result.frames import selection_figures

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
FIGURES = ["rmse", "bias", "sep", "slope", "r2", "rpd"]


def table(seed, rows=60):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return x, x @ [[1, 0], [2, -1], [0, 3]] + [5, -20] + rng.normal(size=(rows, 2))


def expected(observed, predicted):
    errors = predicted - observed
    return [
        root_mean_squared_error(observed, predicted),
        errors.mean(),
        errors.std(ddof=1),
        linregress(predicted, observed).slope,
        r2_score(observed, predicted),
        observed.std(ddof=1) / errors.std(ddof=1),
    ]


def test_each_set_agrees_with_least_squares():
    (x, y), (new_x, new_y), folds = table(0), table(1, 25), KFold(5)
    selection = ms.select(
        x, y, [0], test=(new_x, new_y), decay=0, folds=folds, tolerance=1e-12, limits={}
    )
    figures = selection_figures(selection).set_index(["output", "set"])
    line = LinearRegression().fit(x, y)
    sets = {
        "training": (y, line.predict(x)),
        "cross-validation": (y, cross_val_predict(line, x, y, cv=folds)),
        "test": (new_y, line.predict(new_x)),
    }
    assert len(figures) == 6
    for name, (observed, predicted) in sets.items():
        for j, output in enumerate(["y1", "y2"]):
            row = figures.loc[output, name]
            assert row["n"] == len(observed)
            assert list(row[FIGURES]) == pytest.approx(
                expected(observed[:, j], predicted[:, j]), abs=1e-5
            )


def test_weights_and_repeated_folds_count_as_in_the_candidate_table():
    x, y = table(2)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(x))
    selection = ms.select(x, y, [0], weights=weights, repeats=3)
    figures = selection_figures(selection).set_index("set")
    assert list(figures["n"]) == [60] * 4
    assert list(figures.loc["cross-validation", "rmse"]) == pytest.approx(
        list(selection.recommended.fresh_rmse)
    )
    r2 = r2_score(y, selection.model.predict(x), sample_weight=weights, multioutput="raw_values")
    assert list(figures.loc["training", "r2"]) == pytest.approx(list(r2))


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
def test_a_model_is_scored_on_new_rows_in_any_units(unit):
    (x, y), (new_x, new_y) = table(3), table(4, 200)
    model = ms.fit(x, y * unit, 0)
    figures = model_figures(model, new_x, new_y * unit, level=0.8)
    lower, upper = model.interval(new_x, 0.8)
    predicted = model.predict(new_x) / unit
    for j, row in figures.iterrows():
        found = row[FIGURES] / [unit, unit, unit, 1, 1, 1]
        assert list(found) == pytest.approx(expected(new_y[:, j], predicted[:, j]))
        assert row["coverage"] == np.mean(np.clip(new_y * unit, lower, upper) == new_y * unit, 0)[j]
        assert row["log_density"] == pytest.approx(model.log_density(new_x, new_y * unit).mean())


def test_what_one_row_cannot_define_is_left_empty():
    x, y = table(5)
    model = ms.fit(x, y, 0)
    figures = model_figures(model, x[:1], y[:1])
    assert list(figures["rmse"]) == pytest.approx(list(abs(model.predict(x[:1]) - y[:1])[0]))
    assert figures[["sep", "slope", "r2", "rpd"]].isna().all(axis=None)
    assert "nan" not in figures_text(figures)
