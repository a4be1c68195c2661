"""Views of a table with several kinds of candidate, one set aside, a yardstick and test rows."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mlpselect as ms
from mlpselect import plot
from mlpselect._report.page import page_html
from mlpselect._text import aligned

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
QUICK = {"starts": 2, "repeats": 1, "folds": 4, "threads": 1}
RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (100, 2))
# The test rows are noisier than the training rows.
Y = np.tanh(2 * X[:, 0]) + RNG.normal(0, np.repeat([0.1, 0.3], [60, 40]))
DATA = {"X": X[:60], "Y": Y[:60], "X_test": X[60:], "Y_test": Y[60:]}


def select(candidates, **options):
    return ms.select(X[:60], Y[:60], candidates, test=(X[60:], Y[60:]), **QUICK, **options)


@pytest.fixture(scope="module")
def selection():
    set_aside = ms.Network(2, transform="log")
    return select([Ridge(), ms.GaussianProcess(), 1, set_aside, ms.Polynomial(3), ms.PLS(1), 0])


def shown_table(selection):
    rows = re.findall("<tr.*?</tr>", selection._repr_html_())
    headers, *cells = (re.findall("<t[hd][^>]*>(.*?)</t[hd]>", row) for row in rows)
    return pd.DataFrame(cells, columns=headers)


def test_no_column_mixes_warm_and_fresh_figures(selection):
    shown, scored = shown_table(selection), [0, 1, 2, 4, 5, 6]
    assert list(shown)[3:7] == ["fresh U", "gap to best", "RMSE y1", "warm U"]
    best = max(selection.candidates[i].fresh_u for i in scored[1:])
    for i in scored:
        each, row = selection.candidates[i], shown.iloc[i]
        assert row["fresh U"] == f"{each.fresh_u:.3f}"
        assert float(row["RMSE y1"]) == pytest.approx(each.fresh_rmse[0], rel=5e-3)
        gap = float(row["gap to best"].replace("best", "0").split()[0])
        assert gap == pytest.approx(best - each.fresh_u, abs=0.006)
    for column in ("warm U", "warm CV"):
        assert list(np.flatnonzero(shown[column])) == [2, 6]
    assert shown["warm U"][2] == f"{selection.candidates[2].u:.3f}"


def test_yardsticks_and_candidates_without_scores_are_marked(selection):
    shown = shown_table(selection)
    assert (shown[""][0], shown["model"][0], shown["weights"][0]) == ("~", "Ridge", "")
    assert (shown["fresh U"][3], shown["flags"][3]) == ("not scored", "not_fitted")
    assert "~ yardstick" in repr(selection)


def test_without_fresh_folds_the_warm_scores_stand_beside_the_star():
    selection = select([0, 1], confirm=False)
    shown = shown_table(selection)
    assert list(shown["U"]) == [f"{each.u:.3f}" for each in selection.candidates]
    assert not {"fresh U", "warm U"} & set(shown)


def test_the_views_say_when_rmse_decided():
    selection = select([0, 1], criterion="rmse")
    assert "* recommended by RMSE" in repr(selection)
    assert "the RMSE decides" in page_html(selection)


def test_each_figure_names_its_rows(selection):
    tested = selection.model.score(X[60:], Y[60:]).iloc[0]
    held_out = selection.model.coverage.calibrated[0]
    assert tested["coverage"] < held_out - 0.2
    for text in (repr(selection), selection._repr_html_(), page_html(selection)):
        assert f"on fresh folds; 95% intervals held {held_out:.0%} there" in text
        assert (
            f"RMSE {tested['rmse']:.3f} on test rows; 95% intervals held {tested['coverage']:.0%}"
        ) in text


def test_scores_run_from_simple_to_complex_with_each_kind_of_score_apart(selection):
    ax = plot.scores(selection, ax=Figure().add_subplot())
    names = [label.get_text().split()[0] for label in ax.get_xticklabels()]
    assert names[:6] == ["PLS", "linear", "polynomial", "1", "Gaussian", "Ridge"]
    drawn = {each.get_label(): list(each[0].get_ydata()) for each in ax.containers}
    each = selection.candidates
    assert drawn == {
        "warm refits": [each[6].u, each[2].u],
        "fresh folds": [each[i].fresh_u for i in (5, 6, 4, 2, 1)],
        "yardstick, on fresh folds": [each[0].fresh_u],
    }
    assert [text.get_text() for text in ax.texts] == ["not fitted"]


def repeated(selection, **names):
    code = html.unescape(re.search("<pre>(.*?)</pre>", page_html(selection), re.DOTALL)[1])
    exec(code, names := DATA | names)
    return names["selection"].to_frame()


def test_the_code_on_the_page_repeats_a_mixed_table(selection):
    pd.testing.assert_frame_equal(repeated(selection), selection.to_frame())


def test_two_priors_at_their_defaults_get_a_second_table_and_repeat():
    candidates = [0, ms.Network(1, prior="evidence"), ms.GaussianProcess()]
    first = ms.select(X[:60], Y[:60], candidates, repeats=1, threads=1)
    main, minor = (block.splitlines() for block in repr(first).split("\n\n")[1:3])
    assert "warm U" in main[0] and "AIC" not in main[0]
    assert "AIC" in minor[0] and "log evidence" in minor[0] and len(minor) == 3
    pd.testing.assert_frame_equal(repeated(first), first.to_frame())


def test_the_code_builds_nested_regressors_and_names_those_that_it_cannot():
    nested = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 200)))
    own = TransformedTargetRegressor(Ridge(), func=lambda y: -y, inverse_func=lambda y: -y)
    first = select([0, nested, BaggingRegressor(Ridge(np.float64(30)), 2), own])
    pd.testing.assert_frame_equal(repeated(first, regressor_4=own), first.to_frame())


def test_a_step_that_some_kinds_do_not_take_is_not_claimed_for_them():
    assert "-> 1 PCA components (not for 'PLS')" in repr(select([0, ms.PLS()], components=1))


def test_columns_are_padded_by_the_cells_that_a_terminal_gives_them():
    text = aligned(["name", "n"], [["温度", "1"], ["e\u0301", "2"]], ["name"])
    assert text.splitlines() == ["name  n", "温度  1", "e\u0301     2"]
