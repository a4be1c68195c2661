"""Every function and command reads a table in one way, and is right or refuses."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import KFold, cross_val_score

import mlpselect as ms
from mlpselect._cli import main
from mlpselect.sklearn import MLPSelectRegressor

pytestmark = pytest.mark.usefixtures("quiet")
CALLS = {
    "train": lambda X, y, **more: ms.train(X, y, folds=2, **more),
    "select": lambda X, y, **more: ms.select(X, y, [0], drop_missing=True, **more),
    "fit": lambda X, y, **more: ms.fit(X, y, 0, drop_missing=True, **more),
    "assess": lambda X, y, **more: ms.assess(X, y, [0], drop_missing=True, **more),
    "suggest": lambda X, y, **more: ms.suggest(X, y, {"crop": "max"}, **more),
}


def runs(n=40, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"heat": rng.uniform(20, 80, n), "time": rng.uniform(1, 9, n)})
    return X, (X["heat"] / 2 + 2 * X["time"] + rng.normal(0, 0.5, n)).rename("crop")


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)))


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("code", [-99, -999, 9999])
def test_a_code_is_refused_until_it_is_declared_or_denied(name, code):
    X, y = runs()
    y[7] = code
    with pytest.raises(ms.InputError, match=rf"'crop'.*row 8.*missing=\[{code}\].*missing=\[\]"):
        CALLS[name](X, y)
    with pytest.raises(ms.InputError, match="'heat'"):
        CALLS[name](X.assign(heat=X["heat"].mask(X.index == 3, code)), runs()[1])
    declared, blank = CALLS[name](X, y, missing=[code]), CALLS[name](X, y.mask(y == code))
    assert str(declared) == str(blank)
    assert str(CALLS[name](X, y, missing=[])) != str(blank) or name == "fit"


def test_real_values_are_no_codes():
    X, y = runs()
    X["dose"] = np.where(X.index < 3, 0, 1000 + X.index % 17)
    X["price"] = np.where(X.index < 6, 999, 400 + 31 * (X.index * 7 % 40))
    assert ms.fit(X, y, 0).n_rows == 40


def test_predict_blanks_the_row_of_a_code_alone(tmp_path):
    X, y = runs()
    model, new = ms.fit(X, y, 0), X[:4].assign(time=[2, -999, 3, 4])
    with pytest.warns(ms.SelectionWarning, match="'time' holds a code.*row 2"):
        predicted = model.predict(new)
    np.testing.assert_array_equal(predicted[[0, 2, 3]], model.predict(new.drop(index=1)))
    for values in (predicted, model.predict(new.to_numpy()), *model.interval(new), model.std(new)):
        assert np.isnan(values).tolist() == [False, True, False, False]
    assert np.isfinite(ms.fit(X, y, 0, missing=[]).predict(new)).all()
    with pytest.raises(ms.InputError, match="-999 may stand for"):
        model.score(new, y[:4])
    model.save(tmp_path / "m")
    new.to_csv(tmp_path / "new.csv", index=False)
    done = command("predict", tmp_path / "m", tmp_path / "new.csv")
    assert pd.read_csv(io.StringIO(done.stdout))["crop"].isna().tolist() == [
        False,
        True,
        False,
        False,
    ]
    assert "holds a code" in done.stderr
    real = command("predict", tmp_path / "m", tmp_path / "new.csv", "--missing", "none")
    assert pd.read_csv(io.StringIO(real.stdout))["crop"][1] < -1000


def test_a_declared_code_is_a_gap_in_new_rows_too():
    X, y = runs()
    model = ms.train(X, y, missing=-1, folds=2).model
    gap, code = (model.predict(X[:1].assign(time=each)) for each in (np.nan, -1))
    assert gap == code


@pytest.mark.parametrize("words", [["select", "--hidden", 0, "--drop-missing"], ["suggest"]])
def test_the_commands_refuse_a_code(words, tmp_path):
    X, y = runs()
    X.assign(crop=y.mask(y.index == 5, -999)).to_csv(path := tmp_path / "t.csv", index=False)
    given = [words[0], path, "--targets", "crop", *words[1:]]
    assert "--missing=-999" in " ".join(command(*given).stderr.split())
    statuses = [
        command(*given, *more).exit_code for more in ([], ["--missing=-999"], ["--missing=none"])
    ]
    assert statuses == [2, 0, 0]


@pytest.mark.parametrize("name", CALLS)
def test_rows_are_aligned_by_name_and_refused_by_number(name):
    X, y = runs()
    with pytest.raises(ms.InputError, match=r"another order.*\.loc\[X\.index\].*to_numpy"):
        CALLS[name](X, y.sort_values())
    X.index = y.index = [f"S{i}" for i in range(40)]
    assert str(CALLS[name](X, y.sort_values())) == str(CALLS[name](X, y))


def test_weights_test_rows_and_scores_are_aligned_too():
    X, y = runs()
    X.index = y.index = [f"S{i}" for i in range(40)]
    model = ms.fit(X, y, 0, weights=y[::-1])
    np.testing.assert_array_equal(model.predict(X), ms.fit(X, y, 0, weights=y).predict(X))
    assert model.score(X, y[::-1]).equals(model.score(X, y))
    np.testing.assert_array_equal(model.log_density(X, y[::-1]), model.log_density(X, y))
    assert ms.select(X, y, [0], test=(X, y[::-1])).recommended.test_rmse < 1
    with pytest.raises(ms.InputError, match="names that the other lacks"):
        ms.fit(X, y[::-1].rename({"S3": "T3"}), 0)


def test_bookkeeping_is_no_input_in_python_either():
    X, y = runs()
    X = X.assign(StdOrder=np.random.default_rng(0).permutation(40) + 1, RunOrder=X.index + 1)
    result = ms.select(X, y, [0])
    assert result.input_names == ("heat", "time")
    assert any("'StdOrder', 'RunOrder'" in each for each in result.warnings)
    assert "StdOrder" not in ms.suggest(X, y, {"crop": "max"})
    assert "RunOrder" in ms.fit(X, y, 0, inputs=["heat", "RunOrder"]).input_names


MODELS = {
    "network": lambda X, y: ms.fit(X, y, 1, starts=4),
    "polynomial": lambda X, y: ms.fit(X, y, ms.Polynomial(2)),
    "process": lambda X, y: ms.fit(X, y, ms.GaussianProcess()),
    "train": lambda X, y: ms.train(X, y + X["time"] ** 2, folds=3).model,
}


@pytest.mark.parametrize("name", MODELS)
def test_an_unseen_level_gets_the_average_a_wider_interval_and_the_mark(name, tmp_path):
    X, y = runs(60)
    X["metal"] = np.resize(["iron", "tin", "zinc"], 60)
    MODELS[name](X, y + X["metal"].map({"iron": 0, "tin": 6, "zinc": 18})).save(tmp_path / "m")
    new = pd.DataFrame({"heat": 50, "time": 5, "metal": ["iron", "tin", "zinc", "lead"]})
    with pytest.warns(ms.SelectionWarning, match="'lead', not seen"):
        frame = ms.load(tmp_path / "m").predict_frame(new)
    predicted, lower, upper = frame.iloc[:, :3].to_numpy().T
    assert predicted[3] == pytest.approx(predicted[:3].mean(), rel=1e-3)
    assert lower[3] < predicted[0] < predicted[2] < upper[3]
    assert frame["outside"].tolist() == [False, False, False, True]


@pytest.mark.parametrize("others", [["iron"], ["iron", "tin"]])
def test_cross_validation_survives_a_rare_level(others):
    X, y = runs()
    X["metal"] = ["lead", *np.resize(others, 39)]
    assert cross_val_score(MLPSelectRegressor([0]), X, y, cv=KFold(4)).min() > 0.9
    assert ms.fit(X[1:], y[1:], 0).outside(X[:2]).tolist() == [True, False]


def test_failed_runs_are_read_and_optimize_keeps_away(tmp_path):
    X, y = runs(60)
    has_failed = X["heat"] / 60 + X["time"] / 8 > 1.85
    X.assign(crop=y.astype(object).mask(has_failed, "Failed")).to_csv(
        tmp_path / "t.csv", index=False
    )
    done = command("train", tmp_path / "t.csv", "--targets", "crop", "--save", tmp_path / "m")
    assert done.exit_code == 0
    model = ms.load(tmp_path / "m")
    assert model.n_rows == 60 - has_failed.sum() < 55
    best = model.optimize({"crop": "max"}).iloc[0]
    assert 1.55 < best["heat"] / 60 + best["time"] / 8 < 1.85


def test_an_input_that_is_the_output_but_for_rounding_is_named():
    X, y = runs()
    leaks = ms.select(X.assign(pounds=(2.2 * y).round()), y.round(1), [0]).warnings
    assert any(each.code == "output_among_inputs" and "'pounds'" in each for each in leaks)
    close = X.assign(sensor=(y + np.random.default_rng(1).normal(0, 0.3, 40)).round(2))
    assert "output_among_inputs" not in [e.code for e in ms.select(close, y, [0]).warnings]


def test_a_blank_scan_is_refused_in_training_and_marked_later():
    meat = ms.datasets.tecator()[:60]
    X, y = meat.loc[:, "a001":"a100"].copy(), meat["fat"]
    model = ms.fit(X, y, ms.PLS(5, preprocess="snv"))
    X.iloc[11] = 0
    assert model.outside(X[10:12]).tolist() == [False, True]
    for call in (ms.train, lambda X, y: ms.select(X, y, [ms.PLS(5)])):
        with pytest.raises(ms.InputError, match=r"row 12 is blank.*leave_out"):
            call(X, y)
    assert ms.fit(X, y, ms.PLS(5), leave_out=[11]).n_rows == 59
