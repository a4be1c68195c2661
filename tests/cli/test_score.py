"""mlpselect score"""

import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main

INPUTS, OUTPUTS = ["a", "b"], ["fat", "=1+1"]


def table(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(100, 2))
    y = x @ [[1, 5], [2, -3]] + rng.normal(0, 0.1, (100, 2))
    return pd.DataFrame(np.hstack([x, y]), columns=INPUTS + OUTPUTS)


@pytest.fixture(scope="module")
def model():
    return ms.fit(table(0)[INPUTS], table(0)[OUTPUTS], 0)


@pytest.fixture
def score(model, tmp_path):
    def invoke(frame, *flags, model=model):
        model.save(tmp_path / "model")
        frame.to_csv(tmp_path / "new.csv", index=False)
        command = ["score", str(tmp_path / "model"), str(tmp_path / "new.csv"), *flags]
        return CliRunner().invoke(main, command, catch_exceptions=False)

    return invoke


def rmse(model, frame):
    return list(np.sqrt(((model.predict(frame[INPUTS]) - frame[OUTPUTS]) ** 2).mean()))


def figures(result, name):
    return [each[name] for each in json.loads(result.stdout)["figures"]]


def test_columns_are_found_by_name_and_every_format_agrees(score, model):
    new = table(1)
    shuffled = new.iloc[:, ::-1].rename(columns=str.upper).assign(sample="x")
    assert figures(score(shuffled, "--format", "json"), "rmse") == pytest.approx(rmse(model, new))
    written = pd.read_csv(io.StringIO(score(shuffled, "--format", "csv").stdout))
    assert list(written["rmse"]) == pytest.approx(rmse(model, new))
    assert list(written["output"]) == ["fat", "'=1+1"]
    assert f"{max(rmse(model, new)):.3g}" in score(shuffled).stdout


def test_a_drifted_instrument_shows_as_bias_and_lost_coverage(score):
    result = score(table(1).assign(fat=table(1)["fat"] + 1), "--format", "json", "--level", "0.5")
    assert figures(result, "bias") == pytest.approx([-1, 0], abs=0.05)
    assert figures(result, "coverage") == pytest.approx([0, 0.5], abs=0.2)


def test_targets_name_other_columns_and_serve_a_model_without_names(score, model):
    new = table(1)
    renamed = new.rename(columns={"fat": "lab"})
    refused = score(renamed)
    assert refused.exit_code == 2
    assert "--targets" in refused.stderr
    assert "one column for each" in score(renamed, "--targets", "lab").stderr
    nameless = ms.fit(table(0)[INPUTS].to_numpy(), table(0)[OUTPUTS].to_numpy(), 0)
    for each in (model, nameless):
        result = score(renamed, "--targets", "lab,4", "--format", "json", model=each)
        assert figures(result, "rmse") == pytest.approx(rmse(model, new))


def test_missing_values_are_refused_or_counted(score, model):
    new = table(1)
    new.loc[4, "fat"] = np.nan
    assert "1 of 100 rows, which count for the other outputs: line 6" in score(new).stderr
    result = score(new, "--drop-missing", "--format", "json")
    assert "1 of 100 rows" in result.stderr
    assert figures(result, "rmse") == pytest.approx(rmse(model, new.dropna()))


def test_one_row_outside_gives_valid_json_and_a_warning(score):
    result = score(table(1)[:1].assign(a=50.0), "--format", "json")
    assert figures(result, "slope") == [None, None]
    assert "outside the training data, 1 of 1: line 2" in result.stderr
