"""The flags that say how to read a file, and workbooks as output."""

import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main


def run(line):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture
def table(tmp_path, monkeypatch):
    """y is 5 higher under the code 1.10, and lies in a second file in another order."""
    monkeypatch.chdir(tmp_path)
    x, noise = np.random.default_rng(0).random((2, 40))
    names = [f"S{row}" for row in range(40)]
    table = pd.DataFrame({"sample": names, "code": ["1.1", "1.10"] * 20, "x": x})
    table.to_csv("x.csv", index=False)
    table["y"] = x + np.tile([0, 5], 20) + noise / 50
    lab = table[["sample", "y"]].assign(y=[-99, *table["y"][1:]])
    lab[::-1].to_csv("y.csv", index=False)
    return table


def test_codes_and_joined_values_reach_the_model_and_a_workbook(table):
    reading = "--join y.csv --missing -99 --drop-missing"
    run(f"select x.csv {reading} --targets y --categorical code --hidden 0 --save m")
    assert "RMSE" in run(f"score m x.csv {reading}").stdout
    table.drop(columns="y").assign(note="=1+1", lot="007", mass=-1.5).to_csv("new.csv", index=False)
    run("predict m new.csv --output out.xlsx")
    assert ms.read_table("out.xlsx")["y"].tolist() == pytest.approx(table["y"].tolist(), abs=0.05)
    cells = openpyxl.load_workbook("out.xlsx").active[2][1:4]
    assert [(c.value, c.data_type) for c in cells] == [("=1+1", "s"), ("007", "s"), (-1.5, "n")]


def test_batches_take_the_layout(table):
    run("batch x.csv --join y.csv --join-layout footer=1 --targets y --hidden 0 --output s.xlsx")
    assert pd.read_excel("s.xlsx")["n_rows"].tolist() == [39]
    layout = {"join": "y.csv", "missing": -99}
    summary = ms.select_many(
        "x.csv", "y", [0], layout=layout, drop_missing=True, categorical="code"
    )
    assert summary["n_rows"].tolist() == [39]


def test_a_target_that_names_a_row_suggests_transposing(table):
    table.set_index("sample").T.to_csv("t.csv")
    assert "--transpose" in CliRunner().invoke(main, ["select", "t.csv", "--targets", "y"]).stderr
    run("select t.csv --transpose --targets y --hidden 0")


@pytest.mark.parametrize("marks", [(True, False), (1, 0), ("yes", "no")])
@pytest.mark.parametrize(("name", "ones"), [("calibration", 28), ("train", 12), ("set", 28)])
def test_a_column_that_may_mark_the_training_rows_needs_its_value(table, marks, name, ones):
    marked = {name: [marks[0]] * ones + [marks[1]] * (40 - ones)}
    table.drop(columns="code").assign(**marked).to_csv("t.csv")
    line = f"select t.csv --targets y --hidden 0 --format json --test-column {name}"
    assert f"{name}={marks[1]} ({40 - ones} rows)".lower() in refusal(line)
    assert json.loads(run(f"{line}=false").stdout)["n_rows"] == ones


@pytest.mark.parametrize(("name", "ones"), [("is_test", 25), ("set", 12)])
def test_ones_mark_the_test_rows_if_the_name_or_their_number_says_so(table, name, ones):
    table.drop(columns="code").assign(**{name: np.arange(40) < ones}).to_csv("t.csv")
    line = f"select t.csv --targets y --hidden 0 --format json --test-column {name}"
    assert json.loads(run(line).stdout)["n_rows"] == 40 - ones


@pytest.mark.slow
def test_a_range_of_components_is_compared(table):
    table.assign(u=table.x**2, v=table.x**3).to_csv("t.csv")
    line = "select t.csv --targets y --inputs x,u,v --format csv --components"
    ranged, listed = (run(f"{line} {each} --hidden 0").stdout for each in ("1-3", "1,2,3"))
    assert ranged == listed
    assert len(ranged.splitlines()) == 1 + 3
    assert len(run(f"{line} 1-2 --threads 1").stdout.splitlines()) == 1 + 2 * 4


@pytest.mark.parametrize("spelling", [str, lambda truth: str(truth).upper()])
def test_a_model_of_a_true_false_input_reads_its_own_file(table, spelling):
    X = table[["x"]].assign(heated=table["code"] == "1.10")
    model = ms.fit(X, table["y"], 0)
    model.save("m")
    X.assign(heated=X["heated"].map(spelling)).to_csv("new.csv", index=False)
    run("predict m new.csv --output out.csv")
    assert pd.read_csv("out.csv")["y"].tolist() == pytest.approx(model.predict(X))
    assert model.predict(ms.read_table("new.csv")) == pytest.approx(model.predict(X))


def test_a_note_says_which_channels_a_range_took(table):
    spectra = {f"{900.5 + 2 * j}": table.x ** (j + 1) for j in range(5)}
    pd.DataFrame(spectra).assign(y=table.y).to_csv("t.csv", index=False)
    said = run("select t.csv --targets y --hidden 0 --inputs 901:907").stderr
    assert "--inputs 901:907 is the 3 columns from '902.5' to '906.5'." in said
    said = run("select t.csv --targets y --hidden 0 --inputs 901-907").stderr
    assert "--inputs 901-907 is the 3 columns from '902.5' to '906.5'." in said


@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 3], [850, 852, 854]])
@pytest.mark.parametrize("command", ["predict", "score"])
def test_whole_numbers_as_labels_are_matched_in_any_order(table, labels, command):
    X = pd.DataFrame(np.random.default_rng(1).random((40, 3)), columns=labels)
    y = (X @ [1, 5, -3] + table["x"] / 9).rename("y")
    ms.fit(X, y, 0).save("m")
    X.assign(y=y).to_csv("same.csv", index=False)
    X.iloc[:, [2, 0, 1]].assign(y=y).to_csv("other.csv", index=False)
    same, other = (run(f"{command} m {name}.csv --header 1").stdout for name in ("same", "other"))
    assert same == other


def test_shuffled_labels_are_not_taken_for_a_sample(table):
    pd.DataFrame(np.random.default_rng(1).random((9, 3)))[[2, 0, 1]].to_csv("t.csv", index=False)
    with pytest.raises(ms.InputError, match="header=1 or header='none'"):
        ms.read_table("t.csv")


def test_uncalculated_formulas_matter_only_in_a_column_that_is_used(table):
    table.assign(id="=ROW()", z="=1+1").to_excel("t.xlsx", index=False, engine="xlsxwriter")
    line = "select t.xlsx --targets y --hidden 0 --threads 1"
    refused = CliRunner().invoke(main, line.split())
    assert re.search(r"'z' .* never calculated .* \(sample 'S0'\)", refused.stderr)
    run(f"{line} --exclude z")


def refusal(line):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == 2, result.output
    return result.stderr


def test_an_output_file_has_the_format_of_its_name(table):
    model = ms.fit(table[["x"]], table["y"], 0)
    model.save("m")
    for name, read in [("p.tsv", pd.read_table), ("p.json", pd.read_json), ("p.csv", pd.read_csv)]:
        run(f"predict m x.csv --output {name}")
        assert read(name)["y"].tolist() == pytest.approx(model.predict(table[["x"]]))
    assert "cannot write .gz" in refusal("predict m x.csv --output p.csv.gz")


def test_codes_of_groups_and_of_test_rows_stay_apart(table):
    table.assign(code=["1.1", "1.10", "1.2", "1.20"] * 10).to_csv("t.csv", index=False)
    line = "select t.csv --targets y --hidden 0 --format json"
    assert "Only 4 groups" in run(f"{line} --groups code").stderr
    assert json.loads(run(f"{line} --test-column code=1.10").stdout)["n_rows"] == 30


def test_a_refusal_names_the_flag_that_a_note_would_have(table, tmp_path):
    text = table.rename(columns={"y": "výtěžek"}).to_csv(index=False)
    (tmp_path / "t.csv").write_bytes(text.encode("cp1250"))
    assert "--encoding" in refusal("select t.csv --targets výtěžek")
    run("select t.csv --targets výtěžek --hidden 0 --encoding cp1250")


def test_a_label_that_is_typed_once_for_its_block_is_not_dropped_silently(table):
    table.assign(oven=["left", *[None] * 19, "right", *[None] * 19]).to_csv("t.csv", index=False)
    table.assign(oven=[None, "spilt", *[None] * 37, "late"]).to_csv("u.csv", index=False)
    assert "Warning: If a value of 'oven'" in run("select t.csv --targets y --hidden 0").stderr
    assert "Fill it down" not in run("select u.csv --targets y --hidden 0").stderr


@pytest.mark.parametrize("form", ["csv", "jdx"])
def test_from_a_folder_of_scans_to_predictions(table, tmp_path, form):
    """With a Kennard-Stone test set and venetian blinds, as a chemometrician would ask."""
    scans = np.outer(table["y"], np.sin(np.arange(12) / 4)) + np.outer(table["x"], np.arange(12))
    jcamp = "##TITLE={}\n##JCAMP-DX=4.24\n##NPOINTS=12\n##XYPOINTS=(XY..XY)\n{}##END=\n"
    (tmp_path / "scans").mkdir()
    for name, scan in zip(table["sample"], scans, strict=True):
        points = "".join(f"{900 + 2 * j}, {value:.5f}\n" for j, value in enumerate(scan))
        text = jcamp.format(name, points) if form == "jdx" else f"nm,absorbance\n{points}"
        (tmp_path / f"scans/{name}.{form}").write_text(text)
    table[["sample", "y"]][::-1].to_csv("y.csv", index=False)
    said = run(
        "select scans --join y.csv --targets y --model pls:2 --test-kennard-stone 25% "
        "--folds venetian:5 --save m"
    )
    assert "30 rows, 10 test rows; 5 venetian-blind folds" in said.stdout
    run("predict m scans --output all.csv")
    assert pd.read_csv("all.csv")["y"].tolist() == pytest.approx(table["y"].tolist(), abs=1e-3)
    turn = "--transpose" * (form == "csv")
    assert not turn or turn in refusal("predict m scans/S3.csv")
    run(f"predict m scans/S3.{form} {turn} --output one.csv")
    assert pd.read_csv("one.csv")["y"].tolist() == pytest.approx([table["y"][3]], abs=1e-3)
