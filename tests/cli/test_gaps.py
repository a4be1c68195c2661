"""The commands take the missing inputs and outputs that the functions take."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main


def run(line):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("gaps"), np.random.default_rng(0)
    a, b, *noise = rng.normal(size=(4, 40))
    table = pd.DataFrame({"a": a, "b": b, "y": a + b + noise[0] / 9, "z": a - b + noise[1] / 9})
    for name, rows in {"a": [1, 35], "y": [5, 9, 36], "z": [12, 37]}.items():
        table.loc[rows, name] = np.nan
    table.to_csv(folder / "t.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        line = "train t.csv --targets y,z --test-rows 33-40 --threads 1 --save m --format json"
        yield table, json.loads(run(line).stdout)


@pytest.fixture
def table(trained):
    return trained[0]


def test_train_keeps_rows_with_gaps(trained):
    assert trained[1]["n_rows"] == 32


def test_predict_fills_in_a_missing_input_unless_asked_to_drop_it(table):
    result = run("predict m t.csv")
    predicted = pd.read_csv(io.StringIO(result.stdout))[["y", "z"]]
    np.testing.assert_allclose(predicted, ms.load("m").predict(table[["a", "b"]]))
    assert "missing in 2 of 40 rows, whose intervals allow for that: lines 3, 37" in result.stderr
    assert len(run("predict m t.csv --drop-missing").stdout.splitlines()) == 1 + 38


def test_score_takes_rows_with_only_some_outputs(table):
    model = ms.load("m")
    scored = pd.read_csv(io.StringIO(run("score m t.csv --format csv").stdout))
    expected = model.score(table[["a", "b"]], table[["y", "z"]])
    assert scored["n"].tolist() == [37, 38]
    assert scored["rmse"].tolist() == pytest.approx(expected["rmse"].tolist())
    table.assign(z=table["y"]).to_csv("none.csv", index=False)
    refused = CliRunner().invoke(main, ["score", "m", "none.csv"])
    assert refused.exit_code == 2
    assert "line 7" in refused.stderr
