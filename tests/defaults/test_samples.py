"""What is held out is a sample, and an open question gets both answers."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main

pytestmark = pytest.mark.usefixtures("quiet")
AXIS = np.linspace(0, 1, 48)
PEAKS = np.exp(-(((AXIS - np.linspace(0.05, 0.95, 10)[:, None]) / 0.07) ** 2))


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def scans(samples, repeats=3, seed=0):
    """Each repacking moves the baseline by more than the samples differ."""
    rng, rows = np.random.default_rng(seed), samples * repeats
    amounts = rng.normal(size=(samples, 10))
    y = (20 + 3 * amounts[:, 0] + 2 * rng.normal(size=samples)).repeat(repeats)
    X = (amounts.repeat(repeats, 0) + 0.1 * rng.normal(size=(rows, 10))) @ PEAKS
    X += rng.normal(0, 2, (rows, 2)) @ [AXIS**0, AXIS] + 1e-3 * rng.normal(size=X.shape)
    names = [f"soil {i}" for i in np.arange(samples).repeat(repeats)]
    return pd.DataFrame(X, columns=[f"nm{900 + 4 * j}" for j in range(48)]), y, names


def jittered(samples, repeats, inputs, seed):
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-1, 1, (samples, inputs))
    y = (2 * centres[:, 0] + rng.normal(size=samples)).repeat(repeats)
    X = centres.repeat(repeats, 0) + 0.058 * rng.normal(size=(len(y), inputs))
    return X, y + 0.1 * rng.normal(size=len(y))


@pytest.mark.parametrize("where", ["index", "column", "numbers", "nowhere"])
def test_repeated_scans_are_found_by_name_or_by_their_reference_value(where):
    X, y, names = scans(30)
    if where != "nowhere":  # so that only the names can tell
        y = y + np.random.default_rng(1).normal(0, 0.01, 90)
    X = {
        "index": X.set_axis(names),
        "column": X.assign(sample_ID=names),
        "numbers": X.assign(ID=np.arange(90) // 3 + 100),
        "nowhere": X,
    }[where]
    found, given = (ms.select(X, y, [ms.PLS(8)], groups=each) for each in (None, names))
    assert (found.n_groups, len(found.input_names)) == (30, 48)
    assert found.recommended.fresh_rmse == given.recommended.fresh_rmse
    assert ms.select(X, y, [ms.PLS(8)], groups=False).n_groups is None
    assert ms.assess(X, y, [ms.PLS(2)], outer_folds=2).n_groups == 30


def test_the_command_uses_the_column_that_it_sets_aside(tmp_path):
    X, y, names = scans(12, 6)
    X.iloc[:, :4].assign(ID=names, c=y + np.arange(72) / 1e3).to_csv(
        tmp_path / "t.csv", index=False
    )
    words = ["select", str(tmp_path / "t.csv"), "--targets", "c", "--hidden", "0"]
    assert "fresh folds by group (12 groups)" in CliRunner().invoke(main, words).stdout
    assert "by group" not in CliRunner().invoke(main, [*words, "--groups", "none"]).stdout


@pytest.mark.parametrize("inputs", [2, 3, 6])
def test_jittered_repeats_give_an_error_and_intervals_for_new_samples(inputs):
    result, (X, y) = ms.train(*jittered(20, 5, inputs, 0)), jittered(1000, 1, inputs, 1)
    assert 10 <= result.n_groups <= 26
    assert result.recommended.rmse[0] > 0.65 * rmse(result.model.predict(X) - y)
    lower, upper = result.model.interval(X)
    assert np.mean((lower <= y) & (y <= upper)) > 0.85


def test_the_warm_score_stays_by_row():
    X, y = jittered(20, 5, 4, 0)
    found, apart = (ms.select(X, y, [0, 2], groups=each, starts=4) for each in (None, False))
    for ours, theirs in zip(found.candidates, apart.candidates, strict=True):
        assert ours.fresh_u < theirs.fresh_u
    assert found.candidates[0].u == apart.candidates[0].u


@pytest.mark.parametrize("decimals", [0, 1, 2])
@pytest.mark.parametrize("inputs", [1, 4])
def test_sorted_tables_and_rounded_outputs_do_not_collapse(decimals, inputs):
    rng = np.random.default_rng(decimals)
    X = rng.normal(size=(300, inputs))
    y = (5 + X[:, 0] + 0.3 * rng.normal(size=300)).round(decimals)
    for order in (np.argsort(y, kind="stable"), np.argsort(X[:, 0])):
        assert ms.select(X[order], y[order], [0]).n_groups is None


def test_a_transfer_and_a_score_count_samples():
    model = ms.fit(*scans(60, 1)[:2], ms.PLS(10))
    X, y, names = scans(10, 3, seed=1)
    moved = model.transfer(1.1 * X + 0.2, y)
    assert moved.transfer_figures["samples"].item() == 10
    new, truth, _ = scans(300, 1, seed=2)
    lower, upper = moved.interval(1.1 * new + 0.2)
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.88
    once = X.groupby(names, sort=False).mean()
    thrice, each = model.score(X.set_axis(names), y + 1), model.score(once, y[::3] + 1)
    assert thrice["bias_p"].item() == pytest.approx(each["bias_p"].item())


def drifting(first, count, seed):
    """An input creeps with time, and so does the output, along a path of its own."""
    rng, t = np.random.default_rng(seed), np.arange(first, first + count)
    X = pd.DataFrame({"load": rng.normal(size=count), "wear": t / 50 + rng.normal(0, 0.05, count)})
    X["day"] = pd.Timestamp("2025-03-01") + pd.to_timedelta(t, "D")
    return X, X["load"] + 1.5 * np.sin(t / 14) + 0.3 * rng.normal(size=count)


SPELLINGS = {
    "dates": lambda X: X,
    "shuffled": lambda X: X.sample(frac=1, random_state=0),
    "text": lambda X: X.assign(day=X["day"].dt.strftime("%d.%m.%Y")),
    "index": lambda X: X.set_index("day"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dated_rows_are_tested_forward_and_calibrated_so(spelling):
    X, y = drifting(0, 200, 0)
    given = SPELLINGS[spelling](X)
    y = y.to_numpy()[given.index if spelling == "shuffled" else X.index]
    result = ms.select(given, y, [ms.GaussianProcess()])
    figures = result.figures().set_index("set")["rmse"]
    assert figures["forward"] > 2 * figures["cross-validation"]
    assert result.model.input_names == ("load", "wear")
    assert f"later rows, expect {figures['forward']:.3g}"[:-1] in result.headline
    assert result.model.score(given, y)["expected_rmse"].item() == pytest.approx(figures["forward"])
    assert "forward" not in set(ms.select(given, y, [0], order=False).figures()["set"])


def test_train_and_its_command_give_both_errors(tmp_path):
    X, y = drifting(0, 120, 0)
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    words = ["train", str(tmp_path / "t.csv"), "--targets", "y", "--test-rows", "111-120"]
    printed = " ".join(CliRunner().invoke(main, words).stdout.split())
    result = ms.train(X[:110], y[:110].rename("y"))
    assert "On later rows" in result.headline
    assert result.headline in printed


def test_a_date_is_an_input_only_if_named_and_any_column_can_give_the_order():
    X, _ = drifting(0, 60, 0)
    y = np.arange(60) / 10 + X["load"] + np.random.default_rng(1).normal(0, 0.01, 60)
    model = ms.fit(X, y, 0, inputs=["load", "day"])
    later = pd.DataFrame({"load": [0.0], "day": ["2025-05-10"]})
    assert model.predict(later)[0] == pytest.approx(7, abs=0.05)
    result = ms.select(X.drop(columns="day").assign(shot=np.arange(60)), y, [0], order="shot")
    assert "forward" in set(result.figures()["set"])
    assert "shot" not in result.input_names


def test_dates_that_could_be_either_way_round_are_refused():
    rng = np.random.default_rng(0)
    X = {"a": rng.random(30), "day": [f"{d}/{m}/2025" for d, m in rng.integers(1, 13, (30, 2))]}
    with pytest.raises(ms.InputError, match=r"day or the month first.*order=False"):
        ms.select(X, X["a"] + rng.random(30), [0])


def test_a_few_designs_at_many_settings_are_tested_by_design():
    rng = np.random.default_rng(0)
    hulls, own = rng.random((10, 3)), rng.normal(size=10)
    rows = [
        (*hulls[k], speed, own[k] + speed) for k, speed in itertools.product(range(10), range(12))
    ]
    table = pd.DataFrame(rows, columns=["length", "beam", "draft", "speed", "drag"])
    result = ms.train(table.iloc[:, :4], table["drag"] + rng.normal(0, 0.05, 120))
    figures = result.figures().set_index("set")["rmse"]
    assert figures["by design"] > 0.6 > 0.15 > figures["cross-validation"]
    assert "On new combinations of length, beam, draft, expect" in result.headline


def test_interval_warns_once_when_most_rows_are_outside():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 2))
    model = ms.fit(X, X[:, 0] + rng.normal(size=80), 0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.interval(np.vstack([X, X[:20] + 20]))
        assert not caught
        model.interval(np.vstack([X[:20], X + 20]))
    assert ["outside" in str(each.message) for each in caught] == [True]
