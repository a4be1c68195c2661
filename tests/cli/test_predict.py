import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mlpselect._cli import main
from varied_models import model, new_rows, plant


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict(name, table, *flags, **layout):
    model(name).save("m.model")
    table.to_csv("new.csv", index=False, **layout)
    return CliRunner().invoke(main, ["predict", "m.model", "new.csv", *flags])


def cells(result):
    assert result.exit_code == 0, result.output
    header, *rows = csv.reader(io.StringIO(result.stdout))
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


@pytest.mark.parametrize("rows", [1, 12, 2400])
def test_columns_are_matched_by_name_and_the_others_carried_as_written(rows):
    X, Y = plant(rows, 1)
    others = {
        "sample": np.resize(["007", "010", "12"], rows).tolist(),
        "batch": np.resize(["1.10", "1e3", "-2.50"], rows).tolist(),
        "note": np.resize(["NA", "", "a b"], rows).tolist(),
    }
    table = X.iloc[:, ::-1].rename(columns=str.upper).assign(**others, y=Y.y)
    found = cells(predict("evidence", table, "--level", "0.8"))
    expected = model("evidence").predict_frame(X, 0.8)
    assert list(found) == [*others, "y_observed", *expected]
    assert {name: found[name] for name in others} == others
    for name in expected.columns[:-1]:
        np.testing.assert_allclose(np.array(found[name], float), expected[name], rtol=1e-9)


def test_outside_rows_are_marked_and_explained():
    X = new_rows("linear")[0][:3].assign(fixed=[7, 8, 7])
    result = predict("linear", X, "--output", "out.csv", sep=";", decimal=",")
    assert pd.read_csv("out.csv").outside.tolist() == [False, True, False]
    assert "Line 3 changes an input that was constant" in " ".join(result.stderr.split())
    assert not result.stdout


def test_missing_values_are_refused_with_their_place_or_left_out():
    X = new_rows("linear")[0][:4]
    X.loc[2, "b"] = np.nan
    refused = predict("linear", X)
    assert refused.exit_code == 2
    assert "'b' of 'new.csv' has no value (NaN) in row 3, line 4" in refused.stderr
    result = predict("linear", X, "--drop-missing")
    assert cells(result)["row"] == ["1", "2", "4"]
    assert "Left out 1 of 4 rows of 'new.csv' for a missing value: line 4" in result.stderr


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda X: X.rename(columns={"fixed": "fixt"}), [], "Did you mean 'fixt'"),
        (lambda X: X, ["--level", "95"], "between 0 and 1"),
        (lambda X: X, ["--output", "new.csv"], "would overwrite"),
    ],
)
def test_bad_input_exits_with_2(change, flags, message):
    result = predict("linear", change(new_rows("linear")[0]), *flags)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_model_without_names_takes_columns_in_order():
    X = new_rows("pls")[0]
    table = pd.DataFrame(X).add_prefix("nm")
    table.insert(0, "sample", range(12))
    found = np.array(cells(predict("pls", table))["y1"], float)
    np.testing.assert_allclose(found, model("pls").predict(X))
    assert "16 columns without names" in predict("pls", table.iloc[:, :-1]).stderr


def test_formulas_stay_text():
    X = new_rows("awkward")[0].assign(**{"+name": "=cmd()", "other": "-1+1"})
    found = cells(predict("awkward", X))
    assert (found["'+name"][0], found["other"][0]) == ("'=cmd()", "'-1+1")
    assert "'@SUM(A1) /*_lower" in found


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_exits_with_1():
    result = predict("linear", new_rows("linear")[0], "--output", "/dev/full")
    assert (result.exit_code, "No space left" in result.stderr) == (1, True)
