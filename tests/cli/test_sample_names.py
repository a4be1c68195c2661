"""The commands show a sample's name beside its position, and leave samples out by name."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main

SELECT = "select t.csv --targets y --hidden 0 --starts 2 --threads 1"
TRAIN = "train t.csv --targets y --time-budget 0.001 --threads 1"


def run(line, *more, status=0):
    result = CliRunner().invoke(main, [*line.split(), *more])
    assert result.exit_code == status, result.output
    return result


def said(result):
    return " ".join(result.stderr.split())


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Row 10, on line 11, is C16."""
    monkeypatch.chdir(tmp_path)
    a, b, noise = np.random.default_rng(0).normal(size=(3, 40))
    names = [f"C{row + 7}" for row in range(40)]
    days = pd.date_range("2024", periods=40).strftime("%Y-%m-%d")
    table = pd.DataFrame({"date": days, "vial": names, "a": a, "b": b, "y": a - b + noise / 9})
    table.to_csv("t.csv", index=False)
    return table


def with_cell(table, column, value, rows=9):
    table = table.astype({column: object})
    table.loc[rows, column] = value
    table.to_csv("t.csv", index=False)


@pytest.mark.parametrize("command", [SELECT, TRAIN, f"{SELECT} --test-rows 1-12"])
def test_a_bad_cell_is_named_and_its_sample_can_be_left_out(table, command):
    with_cell(table, "y", "spilt")
    assert "row 10 (sample 'C16'), line 11" in said(run(command, status=2))
    assert "row 10 (sample 'C16')." in said(run(command, "--leave-out", "C16"))


@pytest.mark.parametrize("test", ["--test-rows 31-40", "--test new.csv"])
def test_leaving_out_is_as_if_the_lines_were_deleted(table, test):
    table.loc[[3, 35], "y"], table.loc[5, "vial"] = np.nan, "oat, raw"
    figures = []
    for gone in ([], [3, 5, 35]):
        parts = [table.drop(gone).loc[:29], table.drop(gone).loc[30:]]
        parts[1].to_csv("new.csv", index=False)
        (parts[0] if "new" in test or gone else table).to_csv("t.csv", index=False)
        flags = ["--leave-out", "C10, oat, raw", "--leave-out", "C42"] * (not gone)
        line = f"{SELECT} --format json {'--test new.csv' if gone else test}"
        figures.append(json.loads(run(line, *flags).stdout)["figures"])
    assert figures[0] == figures[1]


def test_whole_numbers_are_names_under_a_title_and_else_row_numbers(table):
    table = table.drop(columns=["date", "vial"])
    table.assign(id=range(140, 100, -1)).to_csv("t.csv")
    assert "row 10 (sample '131')." in said(run(f"{SELECT} --leave-out 131"))
    table.to_csv("t.csv")  # pandas' index counts from 0, and names nothing
    assert "as asked: row 2, row 3, row 10." in said(run(f"{SELECT} --leave-out 10,2-3"))
    assert "from 1 to 40" in said(run(f"{SELECT} --leave-out 41", status=2))


def test_the_column_that_holds_the_name_is_taken(table):
    table.assign(bottle=np.repeat([f"B{k}" for k in range(8)], 5)).to_csv("t.csv", index=False)
    assert "5 of 40 rows were left" in said(run(f"{SELECT} --groups bottle --leave-out B2"))
    assert "Did you mean 'C16'" in said(run(f"{SELECT} --leave-out c16", status=2))


@pytest.mark.slow
def test_an_outlier_is_named_in_the_warning_the_table_and_the_report(table, tmp_path):
    with_cell(table, "y", 9.0)
    assert "10 (sample 'C16')" in said(run(f"{SELECT} --report r.html"))
    assert ">10 (C16)<" in (tmp_path / "r.html").read_text("utf-8")
    assert re.search(r"\n *10 +C16 ", run(f"{SELECT} --noise student").stdout)


def test_a_batch_names_and_leaves_out(table, quiet):
    table.loc[9, "y"] = np.nan
    assert "row 10 (sample 'C16')" in ms.select_many(table, "y", [0], threads=1)["error"][0]
    assert ms.select_many(table, "y", [0], threads=1, leave_out="C16")["n_rows"][0] == 39


@pytest.mark.parametrize("command", ["predict m t.csv", "score m t.csv"])
def test_new_rows_are_named_and_their_stand_ins_found(table, command):
    ms.fit(table[["a", "b"]], table["y"], 0).save("m")
    with_cell(table, "a", np.nan)
    assert "row 10 (sample 'C16'), line 11" in said(run(command, status=2))
    assert "value: line 11 (sample 'C16')" in said(run(command, "--drop-missing"))
    with_cell(table, "a", -99, [9, 20])
    told = said(run(command, status=2 * command.startswith("score")))
    assert re.search(r"'not measured'.* 10 \(sample 'C16'\)", told)
    assert "not measured" not in said(run(command, "--missing=-99", "--drop-missing"))
