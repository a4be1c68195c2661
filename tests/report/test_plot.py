"""The plots show the selection's own numbers."""

import dataclasses
import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mlpselect as ms
from mlpselect import plot

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
OUTLIER = 11


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 3)), columns=["idle", "$x^$", "weak"])
    signal = np.tanh(2 * X[["$x^$"]].to_numpy() + 0.5 * X[["weak"]].to_numpy())
    Y = pd.DataFrame(signal * [1, -3] + rng.normal(0, 0.1, (100, 2)), columns=["$y_$", "b"])
    Y.iloc[OUTLIER, 0] += 0.7
    return X, Y


@pytest.fixture(scope="module")
def selection(data):
    X, Y = data
    test = (X[80:], Y[80:])
    return ms.select(X[:80], Y[:80], [2, 0, 1, 30], test=test, starts=2, repeats=1, threads=1)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_scores_run_from_the_simplest_with_their_standard_errors(selection, ax):
    plot.scores(selection, ax=ax)
    scored = [selection.candidates[i] for i in (1, 2, 0)]
    points, _, (bars,) = ax.containers[0]
    assert list(points.get_ydata()) == [each.u for each in scored]
    halves = [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()]
    assert halves == pytest.approx([each.u_se for each in scored])
    assert texts(ax.get_xticklabels())[0] == "linear\n(8)"
    assert texts(ax.texts) == ["saturated"]


@pytest.mark.parametrize("wild", [-4277.0, -1e300, -np.inf])
def test_one_wild_score_does_not_flatten_the_others(selection, ax, wild):
    bad = dataclasses.replace(selection.candidates[0], u=wild, u_se=-wild, fresh_u=None)
    plot.scores(dataclasses.replace(selection, candidates=(bad, *selection.candidates[1:])), ax=ax)
    low, high = ax.get_ylim()
    assert low < selection.candidates[1].u < selection.recommended.u < high < low + 5
    assert float(ax.texts[0].get_text()) == wild


def test_predictions_and_residuals_are_those_of_the_stated_errors(selection, data):
    X, Y = data
    left, right = Figure().subplots(1, 2)
    held_out, test = (
        c.get_offsets() for c in plot.predictions(selection, "b", ax=left).collections
    )
    assert sorted(held_out[:, 0]) == sorted(Y["b"][:80])
    np.testing.assert_allclose(test, np.c_[Y["b"], selection.model.predict(X)[:, 1]][80:])
    errors = plot.residuals(selection, 1, ax=right).collections[0].get_offsets()[:, 1]
    np.testing.assert_allclose(errors, held_out[:, 1] - held_out[:, 0])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(selection.recommended.fresh_rmse[1])


def test_coverage_counts_the_test_rows_inside_their_intervals(selection, data, ax):
    X, Y = (each[80:] for each in data)
    lower, upper = selection.model.interval(X)
    shown = {line.get_label(): line.get_xdata() for line in plot.coverage(selection, ax=ax).lines}
    np.testing.assert_allclose(shown["test"], 100 * (Y.ge(lower) & Y.le(upper)).mean())
    np.testing.assert_allclose(shown["held out"], 100 * selection.model.coverage.calibrated)


def test_the_planted_outlier_is_numbered_first(selection, ax):
    assert texts(plot.rows(selection, ax=ax).texts)[0] == str(OUTLIER + 1)


def test_inputs_are_ranked_by_their_effect(selection, ax):
    assert texts(plot.relevance(selection, ax=ax).get_yticklabels()) == ["$x^$", "weak", "idle"]


@pytest.mark.parametrize("name", plot.__all__)
def test_each_plot_makes_its_own_figure_and_takes_no_name_for_a_formula(selection, name):
    plt.switch_backend("agg")
    first, second = selection.output_names
    more = {
        "contours": [("$x^$", "weak")],
        "overlay": [{first: (0, None)}],
        "front": [{first: "max", second: "min"}],
    }
    axes = np.ravel(getattr(plot, name)(selection, *more.get(name, ())))
    for_each_output = dict.fromkeys(("predictions", "residuals", "sensitivity", "contours"), 2)
    assert len(axes) == (for_each_output | {"effects": 2 * 3}).get(name, 1)
    axes[0].figure.savefig(io.BytesIO(), format="svg")
    plt.close(axes[0].figure)


def test_mistakes_are_explained(selection, ax):
    with pytest.raises(ms.InputError, match="takes 2 axes, but ax holds 1"):
        plot.predictions(selection, ax=ax)
    with pytest.raises(ms.InputError, match="'c'"):
        plot.residuals(selection, "c", ax=ax)
    with pytest.raises(ms.InputError, match="ax must be matplotlib axes"):
        plot.scores(selection, ax=Figure())
