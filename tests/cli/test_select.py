import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from made_up import curved
from mlpselect._cli import main
from mlpselect._settings import DECLARED


@pytest.fixture
def frame():
    return pd.DataFrame(np.column_stack(curved(80)), columns=["a", "b", "c", "fat", "protein"])


@pytest.fixture
def run(tmp_path, frame):
    def invoke(*flags, table=frame, targets="fat,protein", hidden="0-3"):
        table.to_csv(tmp_path / "table.csv", index=False)
        command = ["select", str(tmp_path / "table.csv"), "--targets", targets, "--hidden", hidden]
        return CliRunner().invoke(main, [*command, "--starts", "8", *flags], catch_exceptions=False)

    return invoke


def as_json(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_the_table_names_the_inputs_the_choice_and_each_outputs_error(run):
    text = run().stdout
    assert "Inputs (3): a, b, c" in text
    assert "Use 2 units." in text
    assert "RMSE fat" in text and "RMSE protein" in text


def test_json_and_csv_hold_what_python_gives(run, frame, quiet):
    expected = ms.select(frame[["a", "b", "c"]], frame[["fat", "protein"]], range(4), starts=8)
    scores = [c.u for c in expected.candidates]
    found = as_json(run("--format", "json"))
    assert (found["n_rows"], found["recommended"]["hidden"]) == (80, [2])
    assert [c["u"] for c in found["candidates"]] == pytest.approx(scores)
    assert list(pd.read_csv(io.StringIO(run("--format", "csv").stdout)).u) == pytest.approx(scores)


@pytest.mark.parametrize(
    ("flags", "inputs"),
    [
        ((), ["a", "b", "c", "protein"]),
        (("--exclude", "Protein"), ["a", "b", "c"]),
        (("--inputs", "a:c"), ["a", "b", "c"]),
        (("--inputs", "1:3", "--exclude", "b"), ["a", "c"]),
    ],
)
def test_inputs_are_all_other_columns_unless_named(run, flags, inputs):
    assert as_json(run(*flags, "--format=json", targets="fat", hidden="0"))["inputs"] == inputs


def test_sample_names_numbers_and_dates_are_left_out_with_a_note(run, frame):
    table = frame.assign(
        who=[f"S{i}" for i in range(80)],
        ID=range(80),
        when=pd.date_range("2020-01-01", periods=80),
        oven=["gas", "wood"] * 40,
    )
    result = run("--format=json", table=table, hidden="0")
    assert as_json(result)["inputs"] == ["a", "b", "c", "oven"]
    assert "'who', 'ID', 'when'" in " ".join(result.stderr.split())


def test_one_group_column_is_a_label_and_several_stay_inputs(run, frame):
    table = frame.assign(u=np.arange(80) % 4, v=np.arange(80) % 5)
    for groups, inputs in (("u", "abcv"), ("u,v", "abcuv")):
        found = as_json(run("--groups", groups, "--format=json", table=table, hidden="0"))
        assert found["inputs"] == list(inputs)


def test_test_rows_from_a_file_a_range_or_a_column_agree(run, frame, tmp_path):
    frame[60:].iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    marked = frame.assign(part=["Train"] * 60 + ["Test"] * 20)
    results = [
        run("--test", str(tmp_path / "test.csv"), "--format=json", table=frame[:60], hidden="0"),
        run("--test-rows", "61-80", "--format=json", hidden="0"),
        run("--test-column", "part", "--format=json", table=marked, hidden="0"),
    ]
    first, *others = map(as_json, results)
    assert first["n_rows"] == 60 and first["recommended"]["msep"] > 0
    assert others == [first, first]


def test_student_noise_lists_the_suspect_rows_and_relevance_ranks_the_inputs(run, frame):
    frame.loc[16, "fat"] += 5
    table = frame.assign(junk=np.cos(np.arange(80) ** 2))
    flags = ("--noise", "student", "--relevance")
    found = as_json(run(*flags, "--format=json", table=table, hidden="2"))
    assert (found["suspect_rows"][0]["row"], found["relevance"][-1]["input"]) == (17, "junk")
    text = run(*flags, table=table, hidden="2").stdout
    assert all(title in text for title in ("RPD", "Relevance", "Suspect rows"))


def test_several_values_of_a_flag_are_compared(run):
    found = as_json(run("--components", "2,3", "--format=json", hidden="0,2x2"))
    assert [(c["hidden"], c["components"]) for c in found["candidates"]] == [
        ([], 2), ([2, 2], 2), ([], 3), ([2, 2], 3),
    ]  # fmt: skip


def test_progress_and_warnings_stay_off_standard_output(run):
    result = run("--progress", "--format=json", hidden="0-1")
    assert as_json(result)["warnings"]
    assert "Fitting" in result.stderr and "largest network tried" in result.stderr


@pytest.mark.parametrize(
    ("flags", "changes", "message"),
    [
        ((), {"targets": "protien"}, "'protein'"),
        ((), {"hidden": "3-1"}, "--hidden takes"),
        ((), {"hidden": "0-1000000000"}, "the limit is"),
        (("--decay", "-1"), {}, "decay must be"),
        (("--inputs", "a,fat"), {}, "both the inputs and the targets"),
        ((), {"hidden": "1linear"}, "--hidden takes"),
        (("--categorical", "fat"), {}, "cannot be categorical"),
        (("--test-rows", "1-80"), {}, "none is left to train on"),
        (("--test-column", "a,b"), {}, "takes one column"),
        (("--test-rows", "70-90"), {}, "from 1 to 80"),
        (("--save", "no/such/folder/model"), {}, "cannot be written"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(run, flags, changes, message):
    result = run(*flags, **changes)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_an_output_path_cannot_overwrite_the_table(run, tmp_path):
    assert "would overwrite" in run("--save", str(tmp_path / "table.csv")).stderr


def test_a_missing_value_is_refused_with_its_place_or_dropped_and_counted(run, frame):
    frame.loc[16, "fat"] = np.nan
    refused = run(hidden="0").stderr
    assert "'fat'" in refused and "row 17, line 18" in refused
    found = as_json(run("--drop-missing", "--format=json", hidden="0"))
    assert found["n_rows"] == 79 and "1 of 80 rows" in found["warnings"][0]


def test_column_names_stay_text_in_the_terminal_and_the_notebook(run, frame):
    table = frame.rename(columns={"a": "[red]<script>", "b": "\x1b[2J", "fat": "=1+1"})
    text = run(table=table, targets="=1+1,protein", hidden="0").stdout
    assert "[red]<script>" in text and r"\x1b[2J" in text and "RMSE =1+1" in text
    html = ms.select(table.iloc[:, :3], table.iloc[:, 3:], [0])._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html


def test_every_option_is_a_flag():
    text = CliRunner().invoke(main, ["select", "--help"]).stdout
    missing = {name for name in DECLARED if f"--{name.replace('_', '-')}" not in text}
    assert missing == {"executor"}


def test_the_demo_names_a_network_and_shows_all_five_criteria():
    text = CliRunner().invoke(main, ["demo"], catch_exceptions=False).stdout
    trained, text = text.split("== select")
    assert "fat: expect errors of about 0." in trained
    header = next(line for line in text.splitlines() if "weights" in line).split()
    assert {"U", "CV", "AIC", "BIC", "MSEP"} <= set(header)
    assert "Use 3 units." in text


def test_version_shows_the_instruction_set_and_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    text = subprocess.check_output([sys.executable, "-m", "mlpselect", "--version"], text=True)
    assert text.startswith(f"mlpselect {ms.__version__} (") and text.endswith(", 1 thread)\n")


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from mlpselect._cli import main; main(['--help'], standalone_mode=False);"
        "print({'numpy', 'pandas', 'scipy', 'rich', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


def test_a_repeated_flag_adds_to_its_list(run):
    flags = "--targets protein --exclude a --exclude b --hidden 1 --test-rows 1-5 --test-rows 9"
    result = run(*flags.split(), "--format=json", targets="fat", hidden="linear")
    found = as_json(result)
    assert (found["inputs"], found["outputs"], found["n_rows"]) == (["c"], ["fat", "protein"], 74)
    assert [each["hidden"] for each in found["candidates"]] == [[], [1]]
    assert "count only the training rows" in result.stderr


def test_a_test_row_with_a_missing_value_is_refused_or_named(run, frame):
    frame.loc[70, "a"] = np.nan
    refused = run("--test-rows", "61-80", hidden="0").stderr
    assert "line 72" in refused and "--drop-missing" in refused
    assert "line 72" in run("--test-rows", "61-80", "--drop-missing", hidden="0").stderr


def test_redirected_output_is_utf_8_whatever_the_locale(frame, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    frame.rename(columns={"a": "λ"}).to_csv(tmp_path / "table.csv", index=False)
    command = ["select", tmp_path / "table.csv", "--targets", "fat", "--hidden", "0"]
    assert "λ".encode() in subprocess.check_output([sys.executable, "-m", "mlpselect", *command])


def test_the_report_says_how_the_file_was_read(run, frame, tmp_path):
    run("--report", str(tmp_path / "page.html"), table=frame.assign(ID=range(80)), hidden="0")
    assert "Note: Not used as inputs" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("cells", "is_input", "note"),
    [
        (np.nan, False, "are empty"),
        (["2nd try", *[None] * 79], False, "only remarks"),
        ([f"{row:03}" for row in range(80)], False, "name, date or group"),
        (range(1, 81), True, "look like a row count"),
        (20240101 + np.arange(80) // 4, True, "dates or codes"),
        (["01", "02"] * 40, True, "dates or codes"),
    ],
)
def test_a_column_that_may_be_no_measurement_gets_a_note(run, frame, cells, is_input, note):
    result = run("--format=json", table=frame.assign(probe=cells), hidden="0")
    assert ("probe" in as_json(result)["inputs"]) == is_input
    assert note in " ".join(result.stderr.split())
