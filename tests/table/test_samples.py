"""Rows have names: they are shown, can be left out, and tell when two arguments disagree."""

import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mlpselect as ms

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
QUICK = {"starts": 2, "repeats": 1, "folds": 3, "threads": 1}
NAMES = [f"C{row + 7}" for row in range(60)]  # row 10 is C16


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 2)), NAMES, ["a", "b"])
    return X, (5 + X.a - X.b + 0.1 * rng.normal(size=60)).rename("y")


def said(result, code):
    return [each for each in result.warnings if each.code == code]


@pytest.mark.parametrize("index", [NAMES, range(60), pd.date_range("2020", periods=60)])
@pytest.mark.parametrize("which", ["Y", "weights", "groups", "test Y"])
def test_the_same_labels_in_another_order_are_aligned_or_refused(rows, index, which):
    X, y = (each.set_axis(index) for each in rows)
    given = {"Y": y, "weights": y, "groups": (2 * y).round(), "test Y": y}

    def run():
        keywords = {name: given[name] for name in ("weights", "groups")}
        return str(ms.select(X, given["Y"], [0], test=(X, given["test Y"]), **keywords, **QUICK))

    in_order, given[which] = run(), given[which].sort_values()
    if isinstance(index, range):
        with pytest.raises(ms.InputError, match=f"the index of {which} has labels of"):
            run()
    else:
        assert run() == in_order


def test_names_that_only_overlap_are_refused_but_numbers_after_a_reset_are_not(rows):
    X, y = rows
    with pytest.raises(ms.InputError, match="names that the other lacks"):
        ms.fit(X[1:], y[:-1], 0)
    X, y = X.reset_index(drop=True)[::2], y.reset_index(drop=True)[::2]
    assert ms.fit(X.reset_index(drop=True), y, 0).noise_covariance < 0.02


def test_leaving_out_is_as_if_the_rows_were_absent_whatever_they_hold(rows):
    X, y = rows
    X, gone = X.assign(kind=["p", "q"] * 30), ["C9", "C16"]
    expected = ms.select(X.drop(gone), y.drop(gone), [0], **QUICK)
    X = X.astype({"a": object})
    X.loc["C9", ["a", "kind"]], y["C16"] = ["spilt", "r"], np.nan
    selection = ms.select(X, y, [0], leave_out=gone, **QUICK)
    assert selection.recommended.u == expected.recommended.u
    assert list(selection.held_out.index) == [row for row in range(60) if row not in (2, 9)]
    assert "row 3 (sample 'C9'), row 10 (sample 'C16')" in said(selection, "left_out")[0]
    assert not said(selection, "dropped_rows")
    with pytest.raises(ms.InputError, match=r"row 10 \(sample 'C16'\)"):
        ms.fit(X, y, 0, leave_out="C9")


@pytest.mark.parametrize("function", [ms.select, ms.train])
def test_test_rows_are_left_out_and_named_too(rows, function):
    X, y = rows
    keywords = {"candidates": [0]} if function is ms.select else {"time_budget": 1e-3}
    result = function(
        X[:50], y[:50], test=(X[50:], y[50:]), leave_out=["C7", "C58"], threads=1, **keywords
    )
    tested = result.test_predictions
    assert result.n_rows == 49
    assert list(tested["sample"]) == [NAMES[50 + row] for row in tested.index]
    assert list(tested.index) == [0, *range(2, 10)]


def test_without_names_numbers_are_labels_or_positions(rows):
    X, y = (each.set_axis(range(100, 160)) for each in rows)
    by_label = ms.select(X, y, [0], leave_out=[103], **QUICK)
    by_place = ms.select(X.to_numpy(), y.to_numpy(), [0], leave_out=3, **QUICK)
    for selection in (by_label, by_place):
        assert set(range(60)) - set(selection.held_out.index) == {3}
        assert "sample" not in selection.held_out


def test_an_unknown_name_is_refused(rows):
    X, y = rows
    with pytest.raises(ms.InputError, match=r"'c16', but no sample .* Did you mean 'C16'"):
        ms.fit(X, y, 0, leave_out=["C8", "c16"])
    with pytest.raises(ms.InputError, match="has no sample names"):
        ms.fit(X.to_numpy(), y.to_numpy(), 0, leave_out="C16")
    with pytest.raises(ms.InputError, match="positions run from 0 to 59"):
        ms.fit(X.to_numpy(), y.to_numpy(), 0, leave_out=60)


def test_a_spare_column_names_the_rows_and_their_replicates_go_together(rows):
    X, y = rows
    frame = pl.DataFrame({"sample": np.repeat(NAMES[:30], 2), "a": list(X.a), "b": list(X.b)})
    selection = ms.select(frame, y.to_numpy(), [0], groups="sample", leave_out="C8", **QUICK)
    assert list(selection.held_out["sample"][:4]) == ["C7", "C7", "C9", "C9"]


def test_a_model_file_keeps_no_names(rows, tmp_path):
    ms.fit(*rows, 0, leave_out="C16", threads=1).save(tmp_path / "model")
    assert b'"C16"' not in (tmp_path / "model").read_bytes()


@pytest.mark.slow
def test_messages_frames_plots_and_the_report_show_the_name(rows, tmp_path):
    from matplotlib.figure import Figure

    from mlpselect import plot

    X, y = rows
    y["C16"] += 8
    selection = pickle.loads(pickle.dumps(ms.select(X, y, [0], **QUICK)))
    about_rows = [each for each in selection.warnings if re.search(r"rows? 10\b", each)]
    assert about_rows
    assert all("10 (sample 'C16')" in each for each in about_rows)
    assert list(selection.suspect_rows().loc[0, ["row", "sample"]]) == [9, "C16"]
    assert selection.held_out.loc[9, "sample"] == "C16"
    assert plot.rows(selection, ax=Figure().subplots()).texts[0].get_text() == "10 (C16)"
    selection.write_report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").count(">10 (C16)<") == 2


@pytest.mark.parametrize(
    ("value", "call"),
    [
        (-1, lambda X, y: ms.fit(X, y, 0, transform="log")),
        (-1, lambda X, y: ms.fit(X, X.a.array, 0, weights=y.to_numpy())),
        (-1, lambda X, y: ms.train(X, y, limits={"y": (0, None)})),
        (-1, lambda X, y: ms.train(X, X.a.abs(), test=(X, y.rename("a")), limits={0: (0, None)})),
        (1e30, lambda X, y: ms.fit(X.to_numpy(), y, 0)),
        (np.nan, lambda X, y: ms.fit(X, y.to_numpy(), 0)),
        (np.nan, lambda X, y: ms.fit(X, X.a + X.b**2, 0).predict(X.assign(a=y))),
    ],
)
def test_errors_show_the_name(rows, value, call):
    X, y = rows
    y["C16"] = value
    with pytest.raises(ms.InputError, match=r"row 10 \(sample 'C16'\)"):
        call(X, y)


def test_an_output_called_sample_keeps_its_column(rows):
    held_out = ms.select(rows[0], rows[1].rename("sample"), [0], **QUICK).held_out
    assert list(held_out.columns[:2]) == ["sample_", "sample"]
