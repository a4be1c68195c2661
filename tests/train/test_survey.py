"""`train` looks at the table itself, and says what it chose."""

import numpy as np
import pandas as pd
import pytest

from made_up import curved, straight
from mlpselect._findings import only_informs
from trained import codes, decades, duplicates, new_rows, quick_train, result, train


def rmse(model, X, Y):
    return np.sqrt(np.mean((model.predict(X) - np.asarray(Y)) ** 2, axis=0))


def test_a_plain_table_gets_a_blend_and_no_note():
    plain = quick_train(*curved(120))
    assert (plain.outcome, plain.warnings) == ("blend", ())
    assert "chance" not in plain.verdict
    assert plain.recommended.model is plain.model
    np.testing.assert_allclose(plain.model.parts.sum(), 1)
    assert (rmse(plain.model, *curved(500, 1)) < 0.14).all()  # the noise is 0.1


def test_skew_transforms_and_categories_get_a_line_each():
    found = codes(result("skewed"))
    assert "'dose'" in found["inputs_unskewed"]
    assert "'ph'" not in found["inputs_unskewed"]
    assert "'count' is fitted after a log" in found["transform_chosen"]
    assert "'kind'" in found["categorical"]
    assert all(map(only_informs, found.values()))
    assert result("skewed").model.network.transform == ("log", "none")


def test_options_settle_what_the_survey_would_choose_and_its_choices_pay():
    told = quick_train(*decades(), preprocess=[], transform="none")
    assert not {"inputs_unskewed", "transform_chosen"} & set(codes(told))
    new = new_rows("skewed")
    # Without them the process still learns the skewed input's curve, so the gain is modest.
    assert (rmse(result("skewed").model, *new) < rmse(told.model, *new)).all()


def test_idle_inputs_are_left_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (560, 12))).add_prefix("c")
    y = np.tanh(3 * X.c0 - 2 * X.c1) + np.tanh(2 * X.c1 + X.c0) + 0.1 * rng.normal(size=560)
    found = quick_train(X[:60], y[:60])
    dropped = codes(found)["inputs_dropped"].replace(",", "").split()
    assert "c5" in dropped
    assert not {"c0", "c1"} & set(dropped)
    assert rmse(found.model, X[60:], y[60:]) < 0.16


def test_outliers_are_allowed_for_and_listed():
    X, y = curved(80, outputs=1)
    y[[3, 30, 60]] += [[4], [-5], [4]]
    found = quick_train(X, y)
    assert "'y1'" in codes(found)["slips_discounted"]
    assert set(found.suspect_rows()["row"][:3]) == {3, 30, 60}
    assert rmse(found.model, *curved(500, 1, outputs=1)) < 0.2


def test_an_output_on_a_few_values_is_named_and_not_transformed():
    X, y = curved(80, outputs=1)
    found = quick_train(X, 10.0 ** np.digitize(y, [0, 1]))
    assert "'y1'" in codes(found)["few_values_allowed"]
    assert "transform_chosen" not in codes(found)


def test_replicates_are_held_out_together_unless_told_otherwise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (16, 3)).repeat(4, axis=0) + 0.003 * rng.normal(size=(64, 3))
    y = rng.normal(size=16).repeat(4) + 0.02 * rng.normal(size=64)
    together, apart = (quick_train(X, y, groups=each) for each in (None, False))
    assert "64 rows are 16 samples" in codes(together)["replicates_grouped"]
    assert (together.n_groups, apart.n_groups) == (16, None)
    # A new sample cannot be predicted, and only whole samples held out show it.
    assert together.recommended.rmse > 0.9 * y.std() > 1.5 * apart.recommended.rmse


def test_given_groups_replace_those_it_would_find():
    found = quick_train(*duplicates(gaps=0), groups=np.arange(72) // 6, time_budget=1e-9)
    assert found.n_groups == 12
    assert "replicates_grouped" not in codes(found)


def test_a_linear_truth_gets_a_linear_model_and_is_told_so():
    results = [quick_train(*straight(150, seed, outputs=1)) for seed in range(4)]
    enough = [each for each in results if each.outcome == "linear_enough"]
    assert len(enough) >= 3
    assert enough[0].recommended is enough[0].baseline
    assert enough[0].model.parts is None
    assert "linear, which is enough" in enough[0].verdict


def test_pure_noise_is_said_to_have_no_signal_and_its_stated_error_is_true():
    ratios, said = [], []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(1060, 50)), rng.normal(size=1060)
        found = quick_train(X[:60], y[:60])
        assert found.outcome != "linear_enough"
        said.append("no signal" in found.headline and "no_signal" in codes(found))
        assert said[-1] or "may be chance" in found.headline
        ratios.append(found.recommended.rmse[0] / rmse(found.model, X[60:], y[60:]))
    assert sum(said) >= 2  # one of these tables has a held-out R² of 0.12 by chance
    assert 0.85 < np.mean(ratios) < 1.15  # a spread from 180 rows is known to 5%


def test_an_option_that_train_sets_itself_is_not_ignored_silently():
    found = quick_train(*straight(40), prior="sampled", time_budget=1e-9)
    assert "prior had no effect" in codes(found)["unused_option"]


def test_a_small_design_keeps_its_centre_points_apart_and_gets_its_curvature():
    edges = [np.insert([u, v], j, 0) for j in range(3) for u in (-1, 1) for v in (-1, 1)]
    X = np.vstack([edges, np.zeros((3, 3))])
    y = 3 * X[:, 0] - X**2 @ [6, 4, 3] + 0.2 * np.random.default_rng(0).standard_normal(15)
    result = train(X, y, folds=None)
    assert "replicates_grouped" not in [each.code for each in result.warnings]
    assert result.model.predict([[0.5, 0.5, 0.5]])[0] == pytest.approx(-1.75, abs=0.4)


def test_under_a_log_no_unbounded_part_reads_a_skewed_input_as_it_is():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 0.6, (80, 2))
    y = np.exp(0.6 * x.sum(axis=1) + 0.1 * rng.standard_normal(80))
    specs = [each.network for each in train(x, y, transform="log").candidates]
    unbounded = [s for s in specs if s.prior == "sampled" or getattr(s, "degree", 0) == 2]
    assert [spec.preprocess for spec in unbounded] == [("unskew",)] * 2
