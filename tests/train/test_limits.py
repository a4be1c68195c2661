"""Outputs with limits."""

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
from trained import LIMITS, codes, new_rows, quick_train, reaction, result

FAR = pd.DataFrame({"heat": [-500, 30, 110, 900, np.nan], "minutes": [-50, 1, 10, 90, 5]})


def everything(model, X):
    """All that a model says in the outputs' own units."""
    yield from (model.predict(X), model.region(X).centre)
    for noise in True, False:
        yield from (*model.interval(X, 0.999, noise=noise), model.sample(X, 100, noise=noise))
    yield model.predict_frame(X).iloc[:, :3].to_numpy()
    yield model.effects(points=5).select_dtypes("number").iloc[:, -3:].to_numpy()


@pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning")
def test_no_prediction_bound_or_draw_passes_a_limit(tmp_path):
    found, X = result("limited"), pd.concat([new_rows("limited", 40)[0], FAR])
    found.model.save(tmp_path / "m")
    for model in found.model, found.baseline.model, ms.load(tmp_path / "m"):
        assert model.limits == LIMITS
        for values in everything(model, X):
            assert 0 <= values.min() <= values.max() <= 100
    for each in found.candidates:
        assert 0 <= each.held_out_predictions.min() <= each.held_out_predictions.max() <= 100


def test_values_on_a_limit_are_predicted_and_held_by_the_intervals():
    model, (X, Y) = result("limited").model, new_rows("limited")
    lower, upper = model.interval(X)
    y, is_inside = Y.to_numpy(), (lower <= Y.to_numpy()) & (Y.to_numpy() <= upper)
    assert (y == 0).mean() > 0.2
    assert is_inside[y == 0].mean() > 0.95
    assert 0.88 < is_inside.mean() < 0.995
    assert np.median(model.predict(X)[y == 0]) < 1
    assert np.isfinite(model.log_density(X, Y)).all()


def test_values_on_a_limit_earn_no_warning():
    assert codes(result("limited")) == {}


def test_without_limits_those_that_the_values_keep_to_are_applied():
    X, Y = reaction()
    selection = quick_train(X, Y)
    assert selection.model.limits == {"yield": (0, 100)}
    assert "'yield' from 0 to 100" in codes(selection)["limits_inferred"]
    assert quick_train(X, Y, limits={}).model.limits == {}


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_single_limit_holds_under_a_transform(scale, quiet):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (50, 2))
    y = scale * np.exp(np.minimum(2 * X[:, 0] + X[:, 1] + 0.1 * rng.normal(size=50), 1.5))
    model = quick_train(X, y, limits={0: (None, y.max())}, transform="log").model
    for values in everything(model, 3 * X):
        assert values.max() <= y.max()


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"yield": (0, 90)}, r"'yield' of Y holds .* in row \d+, beyond its limits of 0 to 90"),
        ({"yeild": (0, 100)}, "unknown output"),
        ({"yield": (100, 0)}, "low below high"),
        ({"yield": (0, np.nan)}, "low below high"),
        ({"yield": 100}, r"must be \(low, high\)"),
        ((0, 100), "must map outputs"),
    ],
)
def test_bad_limits_are_refused(limits, words):
    with pytest.raises(ms.InputError, match=words):
        ms.train(*reaction(), limits=limits)


def test_a_test_row_beyond_a_limit_is_refused():
    X, Y = reaction()
    with pytest.raises(ms.InputError, match="of test Y holds"):
        ms.train(X, Y, limits=LIMITS, test=(X, Y + 1))
