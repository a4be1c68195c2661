"""mlpselect transfer, and score's tests and report."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main
from spectral import references, replacement, samples, scan

GRID = np.arange(1100, 1700, 10.0)
FEW, LATER = samples(10, 1), samples(30, 2)


def named(spectra, *more):
    names = pd.DataFrame({"sample": [f"<S{i}>" for i in range(len(spectra))]})
    return pd.concat([names, spectra, *more], axis=1)


@pytest.fixture(scope="module")
def model():
    return ms.fit(scan(samples(50, 0), 0, GRID), references(samples(50, 0)), ms.PLS(7), threads=1)


@pytest.fixture
def run(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("old.model")

    def invoke(command, **files):
        for name, frame in files.items():
            frame.to_csv(f"{name}.csv", index=False)
        return CliRunner().invoke(main, command.split(), catch_exceptions=False)

    return invoke


def error_of_the_new_model(grid=GRID):
    scored = ms.load("new.model").score(replacement(LATER, 5, grid), references(LATER))
    return scored["rmse"].max()


def test_pairs_are_matched_by_name_and_another_grid_is_noted(run):
    grid = np.arange(1096, 1704, 8.0)
    new, old = named(replacement(FEW, 3, grid)), named(scan(FEW, 4, GRID))[::-1]
    result = run("transfer old.model new.csv --original old.csv --save new.model", new=new, old=old)
    assert "Paired the samples by name" in result.stderr
    assert "Note: The new instrument's 76 channels" in result.stderr
    assert "RMSE after" in result.stdout
    assert error_of_the_new_model(grid) < 0.06


def test_reference_values_are_found_by_name_or_given(run):
    new = named(replacement(FEW, 3, GRID), references(FEW))
    found = run("transfer old.model new.csv --save new.model --format json", new=new)
    assert error_of_the_new_model() < 0.3
    command = "transfer old.model new.csv --targets a,b --output new.model --format json"
    given = run(command, new=new.rename(columns={"oil": "a", "protein": "b"}))
    assert json.loads(given.stdout) == json.loads(found.stdout)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--save new.model", "reference values as --targets, or"),
        ("--original old.csv --save new.model", "'new.csv' has 10 rows and 'old.csv' has 9"),
        ("--original old.csv --save old.model", "would overwrite"),
    ],
)
def test_refusals_speak_of_files_and_write_nothing(run, tmp_path, flags, message):
    new, old = replacement(FEW, 3, GRID), scan(FEW, 4, GRID)[1:]
    result = run(f"transfer old.model new.csv {flags}", new=new, old=old)
    assert (result.exit_code, (tmp_path / "new.model").exists()) == (2, False)
    assert message in result.stderr


def test_score_passes_a_sound_model_and_reports_a_drifted_one(run, tmp_path):
    later = named(scan(LATER, 5, GRID), references(LATER))
    assert "No bias, slope or grown error" in run("score old.model a.csv", a=later).stdout
    later["oil"] += 0.1
    later.loc[7, "1650"] += 0.01
    result = run("score old.model a.csv --report a.html", a=later)
    assert re.search(r"Warning: 'oil' is predicted 0\.(09|10)\d+ too low", result.stderr)
    assert "1 of 30: line 9 (sample '<S7>')" in " ".join(result.stderr.split())
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    opening = page.partition("<table>")[2].partition("</table>")[0]
    for header in ("RMSEP", "bias", "slope", "RPD", "reference range", "interval", "outside"):
        assert header in opening
    assert f"{later['oil'].min():.4g} to {later['oil'].max():.4g}" in opening
    assert "FAIL" in page
    assert "&lt;S7&gt;" in page
    assert "<S7>" not in page
