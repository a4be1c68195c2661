"""Every kind of candidate has a word on the command line."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main
from mlpselect._cli.task import build_candidates
from mlpselect._spec import PRIORS
from runs import small_frame

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_frame(0).to_csv("t.csv", index=False)


def run(line, status=0, quick="--targets u --exclude v --starts 2 --repeats 1 --threads 1"):
    result = CliRunner().invoke(main, f"{line} {quick}".split(), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.mark.parametrize("flag", ["hidden", "model"])
@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("poly:2, Polynomial:3-4", [ms.Polynomial(2), ms.Polynomial(3), ms.Polynomial(4)]),
        ("pls,pls:5..6,pls:2:scale", [ms.PLS(), ms.PLS(5), ms.PLS(6), ms.PLS(2, scale=True)]),
        ("gp,gaussian-process", [ms.GaussianProcess()]),
        ("gp:noise-std=0.5:transform=log", [ms.GaussianProcess(noise_std=0.5, transform="log")]),
        (
            "linear,1:2:evidence",
            [ms.Network(0), *(ms.Network(n, prior="evidence") for n in (1, 2))],
        ),
        ("3x2:noise=student", [ms.Network((3, 2), noise="student")]),
    ],
)
def test_words_name_candidates(flag, words, expected):
    assert build_candidates({flag: words}, {}) == expected


def test_a_yardstick_is_found_by_its_name_and_takes_settings():
    (found,) = build_candidates({"model": "sklearn:ridge:alpha=2.5:fit_intercept=false"}, {})
    assert repr(found.estimator) == "Ridge(alpha=2.5, fit_intercept=False)"


def test_several_values_reach_only_the_candidates_that_leave_the_field_open():
    found = build_candidates({"hidden": "1,2:evidence", "model": "pls"}, {"prior": PRIORS[:2]})
    priors = [(each.hidden, each.prior) for each in found]
    assert priors == [((1,), "conjugate"), ((2,), "evidence"), (None, None), ((1,), "evidence")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model forest", "kinds are: polynomial, poly, pls"),
        ("--model poly", "its degree must follow"),
        ("--model poly:0", "degree must be"),
        ("--model pls:1-999999999", "the limit is"),
        ("--model pls:9-5", "'9-5' is not a setting"),
        ("--model gp:3", "'3' is not a setting"),
        ("--hidden 2:flat", "prior must be"),
        ("--model 0,sklearn", "name of a regressor"),
        ("--model 0,sklearn:RandomForest", "RandomForestRegressor"),
        ("--model 0,sklearn:LogisticRegression", "no regressor"),
        ("--model 0,sklearn:collections.Counter", "no regressor"),
        ("--model 0,sklearn:StackingRegressor", "needs arguments"),
        ("--model 0,sklearn:Ridge:beta=1", "'beta' is not a setting"),
        ("--model sklearn:Ridge", "only be a yardstick"),
        ("--prior conjugate,evidence", "name the candidates"),
        ("--model pls --prior conjugate,evidence", "none of the candidates"),
    ],
)
def test_a_bad_word_is_refused(flags, message):
    assert message in run(f"select t.csv {flags}", 2).stderr


def test_select_gives_what_python_gives():
    line = "select t.csv --hidden 1 --prior conjugate,evidence --model poly:2 --model gp"
    found = json.loads(run(f"{line} --format json").stdout)["candidates"]
    nets = [ms.Network(1, prior=prior) for prior in ("conjugate", "evidence")]
    candidates, frame = [nets[0], ms.Polynomial(2), ms.GaussianProcess(), nets[1]], small_frame(0)
    expected = ms.select(
        frame[["a", "b", "c"]], frame["u"], candidates, starts=2, repeats=1, threads=1
    )
    assert [each["label"] for each in found] == [each.label for each in expected.candidates]
    assert [each["u"] for each in found] == pytest.approx([each.u for each in expected.candidates])


def test_assess_and_batch_take_the_words():
    text = run("assess t.csv --model poly:2,sklearn:Ridge --outer-folds 2").stdout
    assert text.count("polynomial of degree 2") == 2 and "prior" not in text
    (row,) = json.loads(run("batch t.csv --model poly:2 --format json").stdout)["selections"]
    assert (row["recommended"], row["supported"]) == ("polynomial:2", ["polynomial:2"])


def test_whoever_writes_a_gaussian_process_hears_that_it_holds_the_rows():
    for result in (
        run("select t.csv --model gp --save gp.model"),
        run("export gp.model --output gp.c", quick=""),
        run("batch t.csv --model gp --save models"),
    ):
        assert "training rows" in " ".join(result.stderr.split())
    assert Path("models/t.model").exists()
    assert "Note" not in run("select t.csv --model poly:1 --save p.model").stderr


def test_a_batch_names_the_rows_of_each_figure():
    flags = "t.csv --model poly:2 --test-rows 41-50"
    (row,) = json.loads(run(f"batch {flags} --format json").stdout)["selections"]
    run(f"select {flags} --save p.model")
    test = small_frame(0)[40:50]
    scored = ms.load("p.model").score(test[["a", "b", "c"]], test["u"]).iloc[0]
    assert row["model_test_rmse_u"] == pytest.approx(scored["rmse"])
    assert row["model_test_coverage_u"] == scored["coverage"]
    assert row["model_held_out_rmse_u"] == pytest.approx(row["fresh_rmse_u"])
    assert "held-out coverage  test RMSE  test coverage" in run(f"batch {flags}").stdout
