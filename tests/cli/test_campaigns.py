"""No command loses a result, and a campaign's files keep its definition."""

import io
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main
from processes import oven

FIRST = (
    "suggest --space temp=40:100:5 --space time=1.0:8.0 --constraint 'temp + 10*time <= 130' "
    "--goal yield=max --targets yield,colour -n 12"
)
SHEET = "mlpselect campaign"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oven().save("oven.model")
    rows = pd.DataFrame({"heat": np.linspace(-1, 1, 20), "passes": 3, "gas": "air"})
    rows.assign(y=np.sin(9 * rows.heat) / 9 + rows.heat).to_csv("rows.csv", index=False)

    def invoke(command, status=0):
        result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def fill_in(path):
    """The yield grows with both inputs, so only the constraint holds it back."""
    table = ms.read_table(path)
    table = table.assign(**{"yield": table.temp / 2 + 6 * table.time, "colour": table.time**2})
    if path.endswith(".csv"):
        return table.to_csv(path, index=False)
    book = openpyxl.load_workbook(path)
    for number, row in enumerate(table.itertuples(index=False), 2):
        for column, value in enumerate(row, 1):
            book.worksheets[0].cell(number, column, value)
    return book.save(path)


def runs_of(result):
    return pd.read_csv(io.StringIO(result.stdout))


def said(result):
    return " ".join(result.stderr.split())


WRITERS = [
    f"{FIRST} --output",
    "predict oven.model rows.csv --output",
    "optimize oven.model --goal yield=max --output",
    "effects oven.model --format csv --output",
    "batch rows.csv --targets y --inputs heat --hidden 0 --output",
]


@pytest.mark.parametrize("command", WRITERS)
def test_a_table_is_written_again_only_while_nobody_has_changed_it(run, command):
    for _ in range(2):
        run(f"{command} out.csv")
    pd.read_csv("out.csv").assign(measured=7.5).to_csv("out.csv", index=False)
    before = Path("out.csv").read_bytes()
    refused = run(f"{command} out.csv", 2)
    assert (Path("out.csv").read_bytes(), refused.stdout) == (before, "")
    assert "another name" in refused.stderr


@pytest.mark.parametrize("command", [*WRITERS, "export oven.model --output"])
def test_a_workbook_keeps_a_sheet_that_was_added(run, command):
    for _ in range(2):
        run(f"{command} out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet("mine").append([1.5])
    book.save("out.xlsx")
    run(f"{command} out.xlsx", 2)
    assert "mine" in openpyxl.load_workbook("out.xlsx").sheetnames


@pytest.mark.parametrize("name", ["lab.csv", "lab.txt", "lab"])
@pytest.mark.parametrize("flag", ["--save", "--report"])
def test_no_model_or_report_replaces_a_table(run, flag, name):
    command = f"select rows.csv --targets y --inputs heat --hidden 0 {flag} {name}"
    Path(name).write_text("x,y\n1,2\n")
    run(command, 2)
    assert Path(name).read_text() == "x,y\n1,2\n"


def test_models_and_empty_files_are_replaced(run):
    shutil.copy("oven.model", "saved")
    run("select rows.csv --targets y --inputs heat --hidden 0 --save saved")
    assert ms.load("saved").output_names == ("y",)
    Path("empty.csv").touch()
    run("predict oven.model rows.csv --output empty.csv")


def test_a_link_does_not_lead_over_a_table(run):
    Path("link.html").symlink_to("rows.csv")
    run("export oven.model --output link.html", 2)


def test_results_typed_in_while_a_command_works_are_kept(run, monkeypatch):
    def optimize(*arguments, plain=ms.Model.optimize, **more):
        Path("out.csv").write_text("x,y\n1,2\n")
        return plain(*arguments, **more)

    monkeypatch.setattr(ms.Model, "optimize", optimize)
    run("optimize oven.model --goal yield=max --output out.csv", 1)
    assert Path("out.csv").read_text() == "x,y\n1,2\n"


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_later_rounds_need_no_flags(run, ending):
    run(f"{FIRST} --output a.{ending}")
    assert Path("a.campaign.json").exists() == (ending == "csv")
    fill_in(f"a.{ending}")
    assert "Changed" not in run(f"suggest a.{ending} -n 2 --output b.{ending}").stderr
    fill_in(f"b.{ending}")
    third = runs_of(run(f"suggest b.{ending} a.{ending} -n 2 --format csv"))
    runs = pd.concat([ms.read_table(f"b.{ending}"), third])
    assert (runs.temp + 10 * runs.time).between(110, 130 + 1e-6).all()
    assert (runs.temp % 5 == 0).all()
    assert third[["yield", "colour"]].isna().all(axis=None)
    run(f"select a.{ending} --targets yield --hidden 0")


def test_a_flag_changes_its_own_part_with_a_note_and_the_latest_round_holds(run):
    run(f"{FIRST} --output a.csv")
    fill_in("a.csv")
    note = said(run("suggest a.csv --constraint 'temp+10*time <= 160' --output b.csv"))
    assert "Changed the campaign from --constraint 'temp + 10*time <= 130' to" in note
    run("suggest b.csv a.csv --constraint 'time <= 7' --space temp=42:102:5 --output c.csv")
    runs = runs_of(run("suggest a.csv c.csv b.csv --format csv"))
    assert (runs.temp + 10 * runs.time).between(140, 160 + 1e-6).all()
    assert (runs.time[0] <= 7, runs.temp[0] % 5) == (True, 2)
    freed = runs_of(run("suggest a.csv --constraint none --format csv"))
    assert (freed.temp[0], freed.time[0]) == (100, 8)


def test_two_definitions_of_one_round_are_refused(run):
    run(f"{FIRST} --output a.csv")
    run(f"{FIRST} --constraint 'time <= 3' --output b.csv")
    assert "differently" in run("suggest a.csv b.csv", 2).stderr


def test_roles_limits_and_candidates_are_kept_when_the_folder_moves(run):
    Path("lab").mkdir()
    Path("lab/offered.csv").write_text(
        "code,x\n" + "".join(f"1.1{'0' * (k % 2)},{k}\n" for k in range(30))
    )
    flags = "--goal y=max --categorical code --limits y=0:12 --no-keep-relations -n 8"
    run(f"suggest --candidates lab/offered.csv {flags} --output lab/a.csv")
    Path("lab").rename("moved")
    table = pd.read_csv("moved/a.csv", dtype={"code": str})
    table.assign(y=table.x / 2.5, later=table.x**2).to_csv("moved/a.csv", index=False)
    result = run("suggest moved/a.csv -n 8 --format json")
    runs = pd.DataFrame(json.loads(result.stdout))
    assert set(runs.code) == {"1.1", "1.10"}
    assert not set(runs.x) & set(table.x)
    assert runs.y_upper.max() <= 12
    assert "Not used as inputs: 'later'" in said(result)
    assert "Changed" not in result.stderr


def test_limits_stay_off(run):
    Path("a.csv").write_text("x,y\n0.5,0.1\n1.5,1.2\n2.5,1.9\n3.5,3.1\n4.5,3.9\n")
    run("suggest a.csv --goal y=min --space x=-5:5 --limits none --output b.csv")
    assert json.loads(run("suggest a.csv b.csv --format json").stdout)[0]["y_lower"] < 0


def test_a_workbook_of_levels_alone_is_still_one_table(run):
    run("suggest --space gas=air,argon --space metal=tin,zinc --goal y=max -n 3 --output a.xlsx")
    assert list(ms.read_table("a.xlsx")) == ["gas", "metal", "y"]


def test_a_campaign_is_found_among_other_sheets(run):
    run(f"{FIRST} --output a.xlsx")
    fill_in("a.xlsx")
    book = openpyxl.load_workbook("a.xlsx")
    book.create_sheet("weighings", 0).append([1.5, 2.5])
    book.save("a.xlsx")
    assert list(runs_of(run("suggest a.xlsx --format csv"))) == ["temp", "time", "yield", "colour"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice") or sys.platform != "linux", reason="no LibreOffice")
def test_the_definition_outlasts_libreoffice(run, tmp_path):
    run(f"{FIRST} --output a.xlsx")
    fill_in("a.xlsx")
    office = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    convert = ["--convert-to", "xlsx", "--outdir", "saved", "a.xlsx"]
    subprocess.run([*office, *convert], check=True, capture_output=True, timeout=300)
    assert "temp + 10*time <= 130" in said(run("suggest saved/a.xlsx"))
    run("select saved/a.xlsx --targets yield --hidden 0")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "Upgrade mlpselect"),
        ('"version": 1', '"version": "one"', "damaged"),
        ('"constraint"', '"constrain"', "damaged: 'constraint'"),
        ('"yield=max"', "3", "damaged: 'goal'"),
        ("}", "", "damaged"),
    ],
)
def test_a_newer_or_damaged_definition_is_refused(run, old, new, message):
    run(f"{FIRST} --output a.csv")
    record = Path("a.campaign.json")
    record.write_text(record.read_text().replace(old, new))
    assert message in run("suggest a.csv", 2).stderr
    run(f"{FIRST} --output b.xlsx")
    book = openpyxl.load_workbook("b.xlsx")
    for (cell,) in book[SHEET].iter_rows():
        cell.value = (cell.value or "").replace(old, new)
    book.save("b.xlsx")
    assert message in run("suggest b.xlsx", 2).stderr


def test_a_block_is_left_empty_and_the_sheet_joins_the_campaign(run):
    rows = pd.read_csv("rows.csv")[["heat", "y"]].assign(Blocks=[1, 2] * 10)
    rows.to_csv("a.csv", index=False)
    run("suggest a.csv --goal y=max --inputs Blocks,heat --output b.csv")
    assert runs_of(run("suggest a.csv b.csv --format csv")).Blocks.isna().all()


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_train_and_plot_take_the_sheets_of_suggest(run, ending):
    first, second = f"first.{ending}", f"second.{ending}"
    run(f"{FIRST} --output {first}")
    assert "no run has a result" in said(run(f"train {first}", 2))
    fill_in(first)
    run(f"suggest {first} -n 2 --output {second}")
    words = said(run(f"train {first} {second} --targets yield --save m.model --threads 1"))
    assert "pending, with no result so far: rows 13, 14" in words
    assert ms.load("m.model").input_names == ("temp", "time")  # and not the other result
    run(f"plot overlay m.model {first} {second} --goal yield=60: --output map.svg")
    assert "run within limits" in Path("map.svg").read_text()
    assert "in 'rows.csv'" in said(run(f"train {first} rows.csv", 2))
