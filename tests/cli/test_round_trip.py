"""What a command writes reads back the same, and holds no formula."""

import csv
from math import nan

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main

LEVELS = [
    ["+", "-", "0"],
    ["-20C", "=x", "@home"],
    ["'quoted", "'=x", "''+"],
    ["007", "010", "7"],
    ["NA", "EU", "none"],
    ["1.1", "1.10", "-1"],
    ["5%", "10%", "20%"],
    ["none", "1", "2"],
    ["#A", "#2", "?"],
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words):
    result = CliRunner().invoke(main, words)
    assert result.exit_code == 0, result.output


def assert_no_formula(path):
    if path.endswith("xlsx"):
        assert all(c.data_type != "f" for row in openpyxl.load_workbook(path).active for c in row)
        return
    with open(path, encoding="utf-8") as file:
        rows = csv.reader(file, delimiter="\t" if path.endswith("tsv") else ",")
        live = [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    assert pd.to_numeric(pd.Series(live), errors="coerce").notna().all()


def write_as_text(name, levels):
    cells = [level if level in ("EU", "#2", "'quoted") else f"'{level}" for level in levels]
    pd.DataFrame({name: cells, "x": [0.25, 0.5, 0.75]}).to_csv("new.csv", index=False)


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("levels", LEVELS)
def test_predict_copies_text_so_that_it_reads_back(levels, ending):
    x = np.linspace(0, 1, 20)
    ms.fit(pd.DataFrame({"x": x}), pd.Series(x + np.cos(40 * x) / 9, name="-log y"), 0).save("m")
    write_as_text("'+kind", levels)
    run("predict", "m", "new.csv", "--output", path := f"out.{ending}")
    frame = ms.read_table(path)
    assert list(frame)[:2] == ["+kind", "-log y"]
    assert frame["+kind"].tolist() == levels
    assert_no_formula(path)


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("levels", LEVELS)
def test_suggested_levels_read_back(levels, ending):
    write_as_text("'=kind", levels)
    path = f"next.{ending}"
    flags = "--candidates new.csv --categorical =kind --goal y=max -n 3 --output"
    run("suggest", *flags.split(), path)
    assert sorted(ms.read_table(path)["=kind"]) == sorted(levels)
    assert_no_formula(path)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_copied_gaps_stay_gaps(ending):
    x = np.linspace(0, 1, 20)
    ms.fit(pd.DataFrame({"x": x}), x + np.cos(40 * x) / 9, 0).save("m")
    given = {"x": [0.2, 0.4, 0.6], "lot": ["a", "NA", "b"], "mass": ["-1.50", "-", "2"]}
    pd.DataFrame(given).to_csv("new.csv", index=False)
    run("predict", "m", "new.csv", "--output", f"out.{ending}")
    expected = pd.DataFrame({"lot": ["a", nan, "b"], "mass": [-1.5, nan, 2]})
    pd.testing.assert_frame_equal(ms.read_table(f"out.{ending}")[["lot", "mass"]], expected)


def test_marked_levels_and_those_typed_below_them_are_one(tmp_path):
    (tmp_path / "a.csv").write_text("store,'-dG\n'-20C,1\n'+,2\n-20C,4\n+,3\n'tis,9\nNA,5\n")
    expected = {"store": ["-20C", "+", "-20C", "+", "'tis", nan], "-dG": [1.0, 2, 4, 3, 9, 5]}
    pd.testing.assert_frame_equal(ms.read_table("a.csv"), pd.DataFrame(expected))
