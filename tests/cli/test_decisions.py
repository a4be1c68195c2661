"""mlpselect effects, optimize and suggest."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main
from processes import oven, oven_yield

SPACE = "--space heat=-1:1 --space passes=1:6:1 --space gas=air,argon,helium"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oven().save("oven.model")

    def invoke(command, *more, status=0):
        result = CliRunner().invoke(main, [*command.split(), *more], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def test_effects_prints_the_shares_and_writes_the_curves(run):
    lines = run("effects oven.model --output curves.csv --plot curves.svg").stdout.splitlines()
    assert lines[1].split()[:2] == ["yield", "gas"]
    assert "(argon)" in lines[1]
    np.testing.assert_allclose(pd.read_csv("curves.csv").prediction, oven().effects().prediction)
    assert "<svg" in Path("curves.svg").read_text()


def test_effects_of_a_pair_as_json(run):
    both = json.loads(run("effects oven.model --pair heat,gas --points 4 --format json").stdout)
    assert (len(both["effects"]), len(both["sensitivity"])) == (12, 3)


def test_optimize_reads_goals_as_python_does(run):
    command = "optimize oven.model --goal yield=max --goal yield=:1.5 --space gas=air,helium"
    found = run(command, "--constraint", "heat + passes <= 3", "--format", "csv").stdout
    expected = oven().optimize(
        {"yield": ["max", (None, 1.5)]},
        space={"gas": ["air", "helium"]},
        constraints="heat + passes <= 3",
    )
    assert pd.read_csv(io.StringIO(found)).iloc[0, :4].tolist() == pytest.approx(
        expected.iloc[0, :4].tolist()
    )


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_campaign_of_sheets(run, ending):
    run(f"suggest {SPACE} --goal yield=max -n 16 --output first.{ending}")
    sheet = ms.read_table(f"first.{ending}")
    assert list(sheet) == ["heat", "passes", "gas", "yield"]
    assert sheet["yield"].isna().sum() == 16
    sheet.assign(**{"yield": [*oven_yield(sheet)[:14], "failed", None]}).to_csv(
        "done.csv", index=False
    )
    run(f"suggest done.csv {SPACE} --goal yield=max -n 2 --output second.{ending}")
    second = ms.read_table(f"second.{ending}")
    assert (list(second), second.gas[0]) == (list(sheet), "argon")
    third = run(f"suggest done.csv second.{ending} {SPACE} --goal yield=max -n 2 --format csv")
    every = pd.concat([sheet, second, pd.read_csv(io.StringIO(third.stdout))])
    assert not every.duplicated(["heat", "passes", "gas"]).any()


def test_candidates_are_written_with_their_labels(run):
    Path("done.csv").write_text(
        "run;x;y;notes\nA1;0,0;0,36;\nA2;0,2;0,16;late\nA3;0,4;0,04;\nA4;0,8;0,04;\n"
        "A5;1,0;0,16;\nA6;0,05;failed;\n"
    )
    Path("offered.csv").write_text("run,x\nB1,0.1\nB2,0.6\nB3,0.9\n")
    sheet = run("suggest done.csv --goal y=min --candidates offered.csv --format csv").stdout
    assert sheet.splitlines() == ["run,x,y,notes", "B2,0.6,,"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("optimize oven.model", "no goal"),
        ("optimize oven.model --goal yield", "--goal is written"),
        ("optimize oven.model --goal yield=1:high", "'high' is not a number"),
        ("optimize oven.model --goal yield=1 --goal yield=2", "two targets"),
        ("optimize oven.model --goal yield=max --space heat=0:1:0", "LOW:HIGH:STEP"),
        ("optimize oven.model --goal yield=max --output oven.model", "oven.model"),
        ("effects oven.model --plot curves.doc", ".png"),
        ("suggest", "no input"),
    ],
)
def test_bad_flags_are_named(run, command, message):
    assert message in run(command, status=2).stderr
