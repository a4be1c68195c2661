"""How `train` is run changes nothing in its result, and all that takes a model takes its own."""

import json
import pickle
import signal
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from export.test_export import RUNNERS
from made_up import curved
from mlpselect._cli import main
from mlpselect.sklearn import AutoRegressor
from runs import output_of, start_python
from trained import (
    CASES,
    LIMITS,
    QUICK,
    codes,
    duplicates,
    new_rows,
    quick_train,
    reaction,
    result,
    small_networks,
    train,
)

pytestmark = [
    pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def every_bit(selection, name="gaps"):
    frame = selection.model.predict_frame(new_rows(name, 10)[0])
    return selection.to_dict() | {"options": None, "predictions": frame.to_numpy(float).tobytes()}


def again(name="gaps", run=quick_train, **options):
    make, keywords = CASES[name]
    return every_bit(run(*make(), test=new_rows(name, 100), **keywords | options), name)


@pytest.mark.parametrize("name", CASES)
def test_threads_change_nothing(name):
    assert again(name, threads=3) == every_bit(result(name), name)


def test_an_executor_changes_nothing():
    with ProcessPoolExecutor(1) as pool:
        assert again(executor=pool) == every_bit(result("gaps"))


def test_a_checkpoint_holds_all_the_work_of_the_core(tmp_path, monkeypatch):
    assert again(checkpoint=tmp_path) == every_bit(result("gaps"))
    monkeypatch.delattr("mlpselect._runner.plans.Job.run")
    assert again(checkpoint=tmp_path) == every_bit(result("gaps"))


@pytest.mark.slow
def test_the_whole_line_up_gives_the_same_on_threads_and_from_a_checkpoint(tmp_path):
    with ProcessPoolExecutor(1) as pool:
        assert again(run=train, threads=2) == again(run=train, executor=pool, checkpoint=tmp_path)


def test_a_budget_that_runs_out_gives_a_model_and_claims_nothing():
    X, Y = curved(60)
    found = train(X, Y, time_budget=1e-9)
    assert (found.partial, found.outcome) == (True, "inconclusive")
    assert found.verdict.startswith("Partial result.")
    assert "partial" in codes(found)
    assert np.isfinite(found.model.interval(X)).all()


def test_the_progress_bar_names_its_steps_on_standard_error(capsys):
    quick_train(*curved(30), progress=True)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "Scoring the linear model" in printed.err


INTERRUPTED = """
import signal, time, mlpselect as ms
from made_up import curved

ms.train(*curved(12), folds=2, threads=1)  # so that the interrupt does not land in an import
signal.signal(signal.SIGPROF, signal.default_int_handler)
signal.setitimer(signal.ITIMER_PROF, 0.7)
start = time.process_time()
try:
    ms.train(*curved(3000), threads=1)
except KeyboardInterrupt:
    print(time.process_time() - start - 0.7)
assert ms.fit(*curved(), 1).n_rows == 120
"""


@pytest.mark.skipif(not hasattr(signal, "SIGPROF"), reason="needs a timer of CPU time")
@pytest.mark.slow
def test_ctrl_c_stops_it_and_leaves_the_interpreter_usable():
    assert float(output_of(start_python("-c", INTERRUPTED))) < 1


def test_a_row_of_little_weight_hardly_counts():
    X, y = curved(80, outputs=1)
    y[:30] += 2
    model = quick_train(X, y, weights=np.r_[[1e-4] * 30, [1] * 50]).model
    assert abs(model.score(*curved(300, 1, outputs=1)).bias[0]) < 0.1


def test_test_rows_are_scored_and_take_no_part():
    tested, (X, Y) = result("limited"), new_rows("limited", 100)
    plain = quick_train(*reaction(), limits=LIMITS)
    np.testing.assert_array_equal(plain.model.predict(X), tested.model.predict(X))
    figures = tested.model.score(X, Y)
    assert tested.recommended.test_rmse == pytest.approx(figures.rmse[0])
    assert tested.test_coverage == pytest.approx(figures.coverage[0])


def test_assess_trains_again_without_each_fold():
    X, Y = reaction()
    with small_networks():
        assessed = ms.assess(X, Y, train=True, limits=LIMITS, outer_folds=2, **QUICK)
    held = assessed.folds[0].rows
    model = quick_train(X.drop(held), Y.drop(held), limits=LIMITS).model
    np.testing.assert_allclose(assessed.predictions[held], model.predict(X.loc[held]), atol=1e-6)
    with pytest.raises(ms.InputError, match="picks its own candidates"):
        ms.assess(X, Y, [0], train=True)


def test_every_way_in_says_that_replicates_were_grouped():
    (X, Y), options = duplicates(gaps=0), QUICK | {"time_budget": 1e-9}
    with small_networks():
        results = [
            AutoRegressor(**options).fit(X, Y).selection_,
            ms.assess(X, Y, train=True, outer_folds=2, **options),
        ]
    for each in results:
        assert "72 rows are 36 samples" in codes(each)["replicates_grouped"]


def test_a_batch_gives_what_train_gives():
    tables = {"a": pd.concat(reaction(), axis=1), "b": pd.concat(reaction(40, 2), axis=1)}
    with small_networks():
        summary = ms.select_many(tables, "yield", train=True, limits=LIMITS, workers=1, folds=3)
    assert summary["outcome"].tolist() == ["blend"] * 2
    assert summary["u"].iloc[0] == pytest.approx(result("limited").recommended.u)


def test_the_command_gives_what_the_function_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, Y = reaction()
    pd.concat([X, Y], axis=1).to_csv("t.csv", index=False)
    line = "train t.csv --targets yield --limits yield=0:100 --folds 3 --threads 1 --save m"
    with small_networks():
        done = CliRunner().invoke(main, [*line.split(), "--format", "json"])
    assert json.loads(done.stdout)["verdict"] == result("limited").verdict
    np.testing.assert_allclose(ms.load("m").predict(X), result("limited").model.predict(X), 1e-4)


@pytest.mark.parametrize("name", CASES)
def test_a_file_and_a_pickle_answer_as_the_result_does(name, tmp_path):
    found, X = result(name), new_rows(name, 10)[0]
    copy = pickle.loads(pickle.dumps(found))
    assert (str(copy), every_bit(copy, name)) == (str(found), every_bit(found, name))
    assert copy.model is copy.recommended.model
    found.model.save(tmp_path / "m")
    loaded = ms.load(tmp_path / "m")
    pd.testing.assert_frame_equal(loaded.predict_frame(X), found.model.predict_frame(X))
    pd.testing.assert_frame_equal(loaded.parts, found.model.parts)
    np.testing.assert_allclose(loaded.sample(X, 5), found.model.sample(X, 5))


@pytest.mark.parametrize("run", RUNNERS)
def test_an_export_keeps_the_transforms(run, tmp_path):
    model, X = result("skewed").model, new_rows("skewed", 10)[0]
    coded = np.ascontiguousarray(X.assign(kind=X.kind == "q").to_numpy(float))
    np.testing.assert_allclose(run(model, coded, tmp_path)[0], model.predict(X), rtol=1e-6)
