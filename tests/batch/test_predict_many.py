import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main

pytestmark = [
    pytest.mark.usefixtures("quiet"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def long_table(**keys):
    """Interleaved tables of 12 rows. In the k-th, y is about 10 k + x."""
    rng, count = np.random.default_rng(0), len(next(iter(keys.values())))
    k, x = np.tile(np.arange(count), 12), rng.uniform(-1, 1, 12 * count)
    columns = {name: pd.Series(values).take(k).array for name, values in keys.items()}
    return pd.DataFrame(columns | {"x": x, "y": 10 * k + x + rng.normal(0, 0.05, len(x))})


def many(tables, targets="y", **options):
    return ms.select_many(tables, targets, [0], threads=1, **options)


def tables_used(models, **keys):
    """For rows with these keys, the number of the table whose model answers, or -1."""
    predicted = ms.predict_many(models, pd.DataFrame(keys).assign(x=0.0))
    return (predicted["y"] / 10).round().fillna(-1).tolist()


@pytest.mark.parametrize("options", [{}, {"workers": 2}])
def test_rows_keep_their_order_and_get_their_own_models_answers(options):
    long = long_table(site=["b", "a", "c"])
    summary = many(long, by="site", keep=True, **options)
    assert summary["site"].tolist() == summary["table"].tolist() == ["b", "a", "c"]
    X = long.sample(frac=1, random_state=0)
    predicted = ms.predict_many(summary, X, 0.8)
    assert predicted.index.equals(X.index)
    for _, own in long.groupby("site"):
        alone = ms.select(own[["x"]], own[["y"]], [0]).model.predict_frame(own, 0.8)
        pd.testing.assert_frame_equal(predicted.loc[own.index], alone, check_dtype=False)


@pytest.mark.parametrize(
    "keys",
    [
        {"site": ["a", "A", "a ", "a/b", "a_b", "../é\n", "NA", "1.1", "1.10"]},
        {"site": [2**60, 2**60 + 1, -1]},
        {"site": np.array([0.1, 2, 1e-9], np.float32)},
        {"site": pd.to_datetime(["2024-01-01 00:00", "2024-01-01 12:00"])},
        {"site": pd.Categorical(["x", "z"], ["z", "y", "x"])},
        {"site": [True, False]},
        {"p": ["a, b", "a", "a"], "q": ["c", "b, c", "d"]},
        {"model": [1, 1, 2], "table": ["s", "t", "s"], "table_": [0, 0, 0]},
    ],
)
def test_keys_survive_a_summary_and_a_folder(tmp_path, keys):
    summary = many(long_table(**keys), by=list(keys), keep=True, save=tmp_path / "first")
    in_files = tables_used(summary.drop(columns="fitted"), **keys)
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert in_files == [*range(len(summary))]
    assert in_files == tables_used(summary, **keys) == tables_used(moved, **keys)


def test_a_number_matches_text_only_where_that_is_beyond_doubt():
    text = many(long_table(site=["1", "01", "2.0"]), by="site", keep=True)
    assert tables_used(text, site=[1, 2]) == [-1, 2]
    assert tables_used(text, site=["01", "2"]) == [1, -1]
    numbers = many(long_table(site=[1, 2**60]), by="site", keep=True)
    assert tables_used(numbers, site=["1.0", str(2**60), str(2**60 + 1)]) == [0, 1, -1]


def test_rows_without_a_model_are_blank_and_named(tmp_path):
    long = long_table(site=["good", "bad", None])
    many(long, by="site", save=tmp_path)  # leaves a file for the table that will fail
    long.loc[1, "x"] = np.nan
    summary = many(long, by="site", keep=True, save=tmp_path)
    assert "12 rows belong to no table" in summary["error"][2]
    X = pd.DataFrame({"site": ["bad", "good", "new", None], "x": 0.0})
    for models in (summary, tmp_path):
        with pytest.warns(ms.SelectionWarning, match=r"(?s)no table 'new'.*failed for 'bad'"):
            predicted = ms.predict_many(models, X)
        assert predicted.isna().all(axis=1).tolist() == [True, False, True, True]
        assert list(ms.predict_many(models, X[:1])) == list(predicted)


@pytest.mark.parametrize(
    "grouped",
    [
        lambda long: long.groupby(["p", "q"]),
        lambda long: long.groupby(["p", "q"], as_index=False),
        lambda long: long.groupby(["p", "q"])[["x", "y"]],
        lambda long: long.set_index(["p", "q"]).groupby(level=[0, 1]),
    ],
)
def test_a_groupby_is_as_by(grouped):
    long = long_table(p=["a", "a", "b"], q=[1, 2, 1])
    pd.testing.assert_frame_equal(many(grouped(long)), many(long, by=["p", "q"]), check_exact=True)


def test_positions_count_in_the_long_table_and_a_key_names_no_sample():
    summary = many(long_table(sample=["S1", "S2"]), 2, by=0, keep=True)
    assert [model.input_names for model in summary["fitted"]] == [("x",), ("x",)]
    assert summary["notes"].tolist() == ["", ""]


def test_tables_by_name_and_sets_of_targets_are_predicted_too(tmp_path):
    tables = {name: own[["x", "y"]] for name, own in long_table(k=["a", "b"]).groupby("k")}
    for _ in range(2):  # the second time, from the checkpoint
        summary = many(tables, keep=True, checkpoint=tmp_path)
        assert tables_used(summary, table=["b", "a"]) == [1, 0]
    one = tables["b"].assign(z=lambda own: -own["y"])
    predicted = ms.predict_many(many(one, [["y"], ["z"]], keep=True), one[["x"]])
    assert predicted[["y", "z"]].mean().tolist() == pytest.approx([10, -10], abs=0.5)


def test_what_cannot_be_predicted_is_refused(tmp_path):
    long = long_table(site=["a", "b"])
    summary = many(long, by="site", keep=True)
    twice = pd.concat([summary, many(long, by="site", keep=True)])
    for models, X, message in [
        (many(long, by="site"), long, "keep=True"),
        (summary, long[["x"]], "which table each row belongs to.*site"),
        (summary, long.assign(x=long["x"].mask(long.index == 5)), "table 'b'.*row 6"),
        (twice, long, "several models for 'y'"),
        (summary["fitted"][0], long, "models must be"),
        (tmp_path, long, "not the folder of a finished batch"),
    ]:
        with pytest.raises(ms.InputError, match=message):
            ms.predict_many(models, X)
    many(long, by="site", save=tmp_path)
    (tmp_path / "mlpselect-batch.json").write_text("[]")
    with pytest.raises(ms.InputError, match="damaged"):
        ms.predict_many(tmp_path, long)


def test_the_commands_cut_a_file_and_predict_from_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    long_table(site=["01", "1", "1.10"]).to_csv("long.csv", index=False)
    (tmp_path / "new.csv").write_text("site,x\n1.10,0\n1.1,0\n01,0\n1,\n1,0\n")
    command = "batch long.csv --by site --targets y --hidden 0 --save models --format json"
    rows = json.loads(CliRunner().invoke(main, command).stdout)["selections"]
    assert [row["site"] for row in rows] == ["01", "1", "1.10"]
    result = CliRunner().invoke(main, "predict models new.csv --drop-missing")
    predicted = pd.read_csv(io.StringIO(result.stdout), dtype={"site": str})
    assert predicted["site"].tolist() == ["1.10", "1.1", "01", "1"]
    assert (predicted["y"] / 10).round().fillna(-1).tolist() == [2, -1, 0, 1]
    assert "no table '1.1'" in result.stderr
