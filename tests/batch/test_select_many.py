import logging
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import mlpselect as ms
from made_up import curved
from mlpselect._batch import run
from mlpselect._runner.plans import Job
from runs import small_frame

pytestmark = [
    pytest.mark.usefixtures("quiet"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
QUICK = {"starts": 4, "repeats": 1, "threads": 1}
INPUTS = ["a", "b", "c"]


def many(tables, targets=("u", "v"), candidates=(0, 1, 2), **options):
    return ms.select_many(tables, targets, candidates, **QUICK | options)


@pytest.fixture
def selections(monkeypatch):
    """The tables that are selected on in this process."""
    seen, plan = [], run.select_plan
    monkeypatch.setattr(
        run, "select_plan", lambda table, *a, **k: seen.append(table) or plan(table, *a, **k)
    )
    return seen


def test_each_row_is_what_select_gives(tmp_path):
    frames = [small_frame(seed) for seed in range(2)]
    frames[1].assign(sample_id=range(50)).to_csv(file := tmp_path / "second.csv", index=False)
    summary = many([frames[0], file], seed=7)
    assert summary["table"].tolist() == ["0", str(file)]
    assert "sample_id" in summary["notes"][1]
    for row, frame in zip(summary.itertuples(), frames, strict=True):
        alone = ms.select(frame[INPUTS], frame[["u", "v"]], range(3), seed=7, **QUICK)
        sizes = alone.to_frame().set_index("hidden")
        assert [row.recommended] == list(sizes.index[sizes["recommended"]])
        assert row.supported.split() == list(sizes.index[sizes["supported"]])
        assert (row.u, row.fresh_rmse_v) == pytest.approx(
            (alone.recommended.u, alone.recommended.fresh_rmse[1]), rel=1e-9
        )
        assert row.flags.split() == list(alone.recommended.flags)
        assert (row.seed, row.version, row.n_rows, row.error) == (7, ms.__version__, 50, None)


def test_no_set_of_targets_is_an_input_of_another(selections):
    summary = many(small_frame(), [["u"], [4, "absent"]])
    assert summary["targets"].tolist() == ["u", "4,absent"]
    assert "absent" in summary["error"][1]
    assert [table.inputs.names for table in selections] == [("a", "b", "c")]


def test_columns_take_the_roles_that_they_are_given(selections):
    frame = small_frame().assign(batch=np.arange(50) // 2, w=np.linspace(1, 2, 50))
    many(frame, "u", exclude="v", groups="batch", weights="w")
    many(frame, 3, inputs=[2, "a"])
    first, second = selections
    assert first.inputs.names == ("a", "b", "c")
    assert (first.groups.max(), first.weights[-1] / first.weights[0]) == (24, pytest.approx(2))
    assert (second.inputs.names, second.outputs.names) == (("c", "a"), ("u",))


def test_pairs_arrays_and_names_are_taken():
    X, Y = curved(50)
    pairs, joined = many({"first": (X, Y)}, None), many([np.hstack([X, Y])], [3, 4])
    assert pairs["table"].tolist() == ["first"]
    assert pairs["u"][0] == joined["u"][0] == many(small_frame())["u"][0]


@pytest.mark.parametrize("workers", [None, 2])
def test_a_bad_table_is_named_and_the_rest_go_on(tmp_path, workers):
    good = small_frame()
    tables = {
        "absent": tmp_path / "absent.csv",
        "gap": good.assign(a=good["a"].mask(good.index == 3)),
        "short": good[:4],
        "nonsense": object(),
        "good": good,
    }
    with pytest.warns(ms.SelectionWarning, match="4 of 5 selections failed.*'gap'"):
        summary = many(tables, workers=workers).set_index("table")
    for name, cause in {"absent": "absent.csv", "gap": "row 4", "short": "saturated"}.items():
        assert cause in summary["error"][name]
    assert summary["u"].notna().tolist() == summary["error"].isna().tolist() == [False] * 4 + [True]


@pytest.fixture
def large_groups(monkeypatch):
    """Groups grow as fast as they can, however slow the machine is."""
    monkeypatch.setattr(run, "_SECONDS_PER_GROUP", 1e6)


@pytest.mark.usefixtures("large_groups")
@pytest.mark.parametrize("train", [False, True])
def test_a_table_gets_the_same_bits_alone_and_in_any_batch_on_any_threads(train):
    tables = {str(k): small_frame(k, 30 + 3 * k) for k in range(4 if train else 9)}
    options = {"train": True, "folds": 3} if train else {"candidates": range(3)}
    first = ms.select_many(tables, "u", exclude="v", keep=True, threads=1, **options)
    turned = dict(reversed(tables.items()))
    second = ms.select_many(turned, "u", exclude="v", threads=3, **options)[::-1]
    pd.testing.assert_frame_equal(
        first.drop(columns="fitted"), second.reset_index(drop=True), check_exact=True
    )
    row, frame = first.iloc[2], tables["2"]
    call = ms.train if options.pop("train", False) else ms.select
    alone = call(frame[INPUTS], frame[["u"]], **options)
    assert (row["u"], row["network"]) == (alone.recommended.u, alone.recommended.label)
    assert row["warning_codes"].split() == [*dict.fromkeys(each.code for each in alone.warnings)]
    assert row["model_held_out_coverage_u"] == alone.model.coverage.calibrated[0]
    pd.testing.assert_frame_equal(
        row["fitted"].predict_frame(frame), alone.model.predict_frame(frame), check_exact=True
    )


def test_the_coverage_of_a_dated_table_is_its_models():
    frame = small_frame(n=90).assign(date=pd.date_range("2024-01-01", periods=90))
    frame["u"] += np.linspace(0, 2, 90) ** 2
    row = many(frame, keep=True).iloc[0]
    assert row["model_held_out_coverage_u"] == row["fitted"].coverage.calibrated[0]


@pytest.mark.usefixtures("large_groups")
def test_a_table_on_which_the_core_fails_costs_only_its_row(monkeypatch):
    compare, shared = Job.run, []

    def fail_on_one(jobs, *rest):
        shared.append(len(sizes := {len(job.dataset.record["x"]) for job in jobs}))
        if 42 in sizes:
            raise MemoryError("too large")
        return compare(jobs, *rest)

    monkeypatch.setattr(Job, "run", staticmethod(fail_on_one))
    summary = many([small_frame(n=n) for n in range(40, 45)])
    assert summary["error"].tolist() == [None, None, "MemoryError: too large", None, None]
    assert max(shared) == 4


@pytest.mark.usefixtures("large_groups")
def test_an_interrupt_stops_the_groups_in_hand():
    def tables():
        yield small_frame(n=8)  # too short for the network, so it is quick
        yield from (small_frame(seed, 300) for seed in range(4))
        yield Interrupting()
        yield from [small_frame()] * 8

    class Interrupting:
        def __array__(self, *_, **__):
            raise KeyboardInterrupt

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):  # or else it would run for hours
        many(tables(), candidates=[0, 12], starts=100_000, threads=2)
    assert threading.active_count() == before


def test_several_sets_of_targets_give_a_row_for_each_output():
    frame = small_frame().assign(w=lambda own: own["u"] ** 2 + own["v"])
    summary = many(frame, [["u", "v"], ["w"], ["absent"]])
    assert summary["output"].tolist() == ["u", "v", "w", None]
    assert summary["targets"].tolist() == ["u,v", "u,v", "w", "absent"]
    wide = many(frame, exclude="w").iloc[0]
    for figure in ("rmse", "fresh_rmse", "model_held_out_rmse", "model_held_out_coverage"):
        assert summary[figure][:2].tolist() == [wide[f"{figure}_u"], wide[f"{figure}_v"]]
    assert not summary.columns.str.endswith(("_v", "_w")).any()


def test_workers_and_executors_give_the_same_summary():
    tables = [small_frame(seed) for seed in range(5)]
    expected = many(tables)
    pd.testing.assert_frame_equal(many(tables, workers=2), expected, check_exact=True)
    with ThreadPoolExecutor(2) as pool:
        pd.testing.assert_frame_equal(many(tables, executor=pool), expected, check_exact=True)


@pytest.mark.skipif(multiprocessing.get_start_method() != "fork", reason="patches the workers")
def test_a_table_that_kills_its_worker_fails_alone(monkeypatch):
    plan = run.select_plan
    monkeypatch.setattr(
        run, "select_plan", lambda t, *a, **k: os._exit(1) if len(t) == 41 else plan(t, *a, **k)
    )
    summary = many([small_frame(n=n) for n in range(40, 47)], workers=2, confirm=False)
    assert summary["error"].notna().tolist() == [False, True] + [False] * 5
    assert "lack of memory" in summary["error"][1]


def test_the_budget_is_for_each_table():
    tables = [small_frame(seed, 800) for seed in range(2)]
    summary = many(tables, candidates=[0, 30], starts=100_000, time_budget=0.1)
    assert summary["partial"].tolist() == [True, True]
    assert summary["recommended"].tolist() == ["0", "0"]


def test_a_rerun_selects_only_on_what_is_new_or_changed(tmp_path, selections, caplog):
    tables = [small_frame(seed) for seed in range(3)]
    options = {"checkpoint": tmp_path, "folds": KFold(3), "repeats": None}
    first = many(tables, **options)
    assert len(list(tmp_path.rglob("*.piece"))) == 3
    with caplog.at_level(logging.INFO, "mlpselect"):
        pd.testing.assert_frame_equal(many(tables, **options), first, check_exact=True)
    assert len(selections) == 3
    assert "reused 3 of 3 selections" in caplog.text
    tables[1].iloc[0, 0] += 1e-9
    many(tables, **options)
    assert len(selections) == 4
    many(tables[:1], **options | {"folds": KFold(4)})
    many(tables[:1], candidates=range(2), **options)
    assert len(selections) == 6


def test_a_partial_row_is_reused_only_under_the_same_budget(tmp_path, selections):
    budgets = [1e-9, 1e-9, None, 1e-9]
    summaries = [many(small_frame(), checkpoint=tmp_path, time_budget=each) for each in budgets]
    assert [each["partial"][0] for each in summaries] == [True, True, False, False]
    assert len(selections) == 2


def test_each_model_gets_a_file_of_its_own_also_from_a_checkpoint(tmp_path, selections):
    tables = {"x/meat.csv": small_frame(0), "y/Meat.csv": small_frame(1), "../..": small_frame(2)}
    for folder in (tmp_path / "models", tmp_path / "again"):
        summary = many(tables, save=folder, checkpoint=tmp_path / "kept")
        assert sorted(summary["model"]) == sorted(map(str, folder.glob("*.model")))
    assert len(selections) == 3
    frame = small_frame(1)
    alone = ms.select(frame[INPUTS], frame[["u", "v"]], range(3), **QUICK).model
    np.testing.assert_array_equal(ms.load(summary["model"][1]).predict(frame), alone.predict(frame))


def test_a_model_that_cannot_be_written_does_not_cost_its_row(tmp_path):
    os.makedirs(many(small_frame(), save=tmp_path / "a")["model"][0].replace("/a/", "/b/"))
    row = many(small_frame(), save=tmp_path / "b").iloc[0]
    assert row["error"].startswith("cannot write")
    assert np.isfinite(row["u"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tables": []}, "tables is empty"),
        ({"targets": None}, "targets must name"),
        ({"targets": []}, "targets must list"),
        ({"candidates": "many"}, "candidates must be"),
        ({"strats": 3}, "Did you mean 'starts'"),
        ({"by": "a"}, "by cuts one long table"),
        ({"tables": small_frame(), "by": "absent"}, "absent"),
        ({"keep": "all"}, "keep must be"),
        ({"workers": 0}, "workers must be"),
        ({"workers": 2, "executor": ThreadPoolExecutor()}, "not both"),
        ({"save": __file__}, "cannot be written"),
        ({"checkpoint": __file__}, "cannot be written"),
    ],
)
def test_what_is_wrong_for_every_table_is_refused_at_once(selections, arguments, message):
    with pytest.raises(ms.InputError, match=message):
        many(**{"tables": [small_frame()]} | arguments)
    assert not selections
