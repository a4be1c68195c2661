import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import KFold

import mlpselect as ms
from made_up import curved, straight
from mlpselect._cli import main

pytestmark = pytest.mark.usefixtures("quiet")
QUICK = {"starts": 4, "repeats": 1, "threads": 1}


@pytest.mark.parametrize("prior", ["conjugate", "evidence"])
def test_the_figures_are_those_of_select_run_by_hand_on_each_fold(prior):
    X, Y = curved(60)
    result = ms.assess(X, Y, [0, 2], outer_folds=3, level=0.8, prior=prior, **QUICK)
    densities, predicted, inside = np.empty(60), np.empty((60, 2)), np.empty((60, 2))
    for fold in result.folds:
        train = np.delete(np.arange(60), fold.rows)
        selection = ms.select(X[train], Y[train], [0, 2], prior=prior, **QUICK)
        assert fold.network == selection.recommended.network
        x, y = X[fold.rows], Y[fold.rows]
        lower, upper = selection.model.interval(x, 0.8)
        densities[fold.rows] = selection.model.log_density(x, y)
        predicted[fold.rows] = selection.model.predict(x)
        inside[fold.rows] = (lower <= y) & (y <= upper)
    squares = (predicted - Y) ** 2
    rmse = np.sqrt(squares.mean(axis=0))
    assert result.log_density == pytest.approx(densities.mean())
    assert result.log_density_se == pytest.approx(densities.std(ddof=1) / 60**0.5)
    np.testing.assert_allclose(result.predictions, predicted)
    np.testing.assert_allclose(result.rmse, rmse)
    np.testing.assert_allclose(result.rmse_se, squares.std(axis=0, ddof=1) / 60**0.5 / 2 / rmse)
    np.testing.assert_allclose(result.r_squared, 1 - rmse**2 / Y.var(axis=0))
    np.testing.assert_allclose(result.coverage, inside.mean(axis=0))


def test_the_winner_of_many_useless_candidates_is_found_out():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((30, 20)), rng.standard_normal(30)
    result = ms.assess(X, y, [ms.Network(0, inputs=[j]) for j in range(20)], confirm=False)
    assert result.r_squared < 0
    assert result.log_density < min(fold.stated_log_density for fold in result.folds)


def test_groups_stay_together_and_count_once():
    X, Y = straight(20)
    X, Y, groups = np.repeat(X, 4, axis=0), np.repeat(Y, 4, axis=0), np.repeat(np.arange(20), 4)
    result = ms.assess(X, Y, [0], groups=groups, **QUICK)
    assert all(len(fold.rows) == 4 * len(set(groups[fold.rows])) for fold in result.folds)
    by_group = result.pointwise_log_density[::4]
    assert result.log_density_se == pytest.approx(by_group.std(ddof=1) / 20**0.5)


def test_weights_count_and_rows_keep_the_callers_positions():
    X, Y = straight(41, outputs=1)
    weights = np.arange(41.0)
    result = ms.assess(X, Y.ravel(), [0], weights=weights, outer_folds=4, shuffle=False, **QUICK)
    assert [fold.rows.tolist() for fold in result.folds] == np.arange(1, 41).reshape(4, 10).tolist()
    squares = (result.predictions - Y[1:, 0]) ** 2
    assert result.rmse**2 == pytest.approx(np.average(squares, weights=weights[1:]))


def test_outer_folds_may_be_listed_and_inner_ones_may_come_from_a_splitter():
    X, Y = straight(40)
    pairs = [(range(20), range(20, 30)), (range(30), range(30, 40))]
    result = ms.assess(X, Y, [0], outer_folds=pairs, folds=KFold(3), **QUICK)
    assert result.rows.tolist() == list(range(20, 40))
    assert json.loads(json.dumps(result.to_dict()))["n_rows"] == 40
    with pytest.raises(ms.InputError, match="Give those pairs as outer_folds"):
        ms.assess(X, Y, [0], folds=pairs)


@pytest.mark.parametrize("outer_folds", [1, 41, "five", 2.5, [(range(9), range(5, 20))]])
def test_senseless_outer_folds_are_refused(outer_folds):
    with pytest.raises(ms.InputError, match="outer_folds"):
        ms.assess(*straight(40), [0], outer_folds=outer_folds)


def test_a_spent_time_budget_is_reported():
    result = ms.assess(*curved(40), [0, 1], outer_folds=2, time_budget=1e-9, starts=500)
    assert result.partial
    assert "Partial result" in repr(result)


def test_the_result_is_immutable_pickles_and_keeps_names_as_text():
    X, Y = straight(40)
    result = ms.assess(X, pd.DataFrame(Y, columns=["<b>", "fat"]), [0], **QUICK)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.log_density = 0
    with pytest.raises(ValueError, match="read-only"):
        result.rmse[0] = 0
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert "<td>&lt;b&gt;</td>" in result._repr_html_()
    assert result.to_frame().rmse.tolist() == result.rmse.tolist()


def test_the_commands_give_what_the_functions_give(tmp_path):
    X, Y = curved(60, outputs=1)
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=Y).round(6)
    frame.to_csv(tmp_path / "t.csv", index=False)
    X, y = frame[list("abc")], frame.y

    def run(command, *flags):
        quick = [f"--{name}={value}" for name, value in QUICK.items()]
        return CliRunner().invoke(
            main, [command, str(tmp_path / "t.csv"), "--targets=y", *quick, *flags]
        )

    expected = ms.assess(X, y, [0, 2], outer_folds=3, **QUICK)
    flags = ("--hidden=0,2", "--outer-folds=3")
    printed = json.loads(run("assess", *flags, "--format=json").stdout)
    assert printed["rmse"]["y"] == pytest.approx(expected.rmse[0])
    assert run("assess", *flags, "--format=csv").stdout.startswith("output,rmse,rmse_se")
    assert "took no part in any choice" in run("assess", *flags).stdout

    expected = ms.eliminate_inputs(X, y, 2, **QUICK)
    printed = run("eliminate", "--hidden=2", "--format=json", f"--save={tmp_path / 'm'}").stdout
    assert json.loads(printed)["verdict"] == expected.verdict
    np.testing.assert_allclose(ms.load(tmp_path / "m").predict(X)[:, 0], expected.model.predict(X))
    refused = run("eliminate", "--hidden=1-3")
    assert (refused.exit_code, "one network" in refused.stderr) == (2, True)
