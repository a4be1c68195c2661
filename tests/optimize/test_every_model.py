"""Each kind of model gives decisions that agree with its own predictions, after loading too."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
import varied_models
from processes import oven

pytestmark = pytest.mark.usefixtures("quiet")
OLD_FILES = Path(__file__).parents[1] / "files" / "version_1"


def check(model, X):
    names, output = list(model.input_names), model.output_names[0]
    curves = model.effects(points=3, settings=True).query("output == @output")
    np.testing.assert_allclose(curves.prediction, model.predict_frame(curves[names])[output])
    # At the rows' median, a run is as likely to pass as not.
    known = model.predict_frame(X).query("distance < 0.9")[output]
    best = model.optimize({output: ["max", (known.median(), None)]})
    assert best[output][0] >= known.max() - 1e-6
    assert best.probability[0] > 0.5
    assert not best.outside[0]
    indices = model.sensitivity().query("output == @output")
    assert sorted(indices.input) == sorted(names)
    assert indices.first_order.sum() < 1.1
    assert indices.total.sum() > 0.9


@pytest.mark.parametrize(
    "name",
    [
        *["evidence", "log", "factors_scaled", "awkward", "sampled"],
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("process", "snv")),
    ],
)
def test_a_kind_of_model(name):
    check(varied_models.model(name), varied_models.CASES[name][0](48, 0)[0])


@pytest.mark.slow
def test_a_blend_with_limits_and_gaps():
    X, Y = varied_models.plant(40, 0)
    Y = Y[["z"]].clip(upper=4)
    model = ms.train(X.assign(b=X.b.mask(X.index < 3)), Y, limits={"z": (0, 4)}, threads=1).model
    check(model, X)
    assert model.optimize({"z": (0, 4)}).probability[0] == pytest.approx(1)
    with pytest.raises(ms.InputError, match="contradicts the model's limits"):
        model.optimize({"z": (5, None)})


def test_a_file_of_the_first_release():
    check(ms.load(OLD_FILES / "logistic.model"), varied_models.plant(48, 0)[0])


def test_a_loaded_model_decides_the_same(tmp_path):
    oven().save(tmp_path / "oven.model")
    loaded = ms.load(tmp_path / "oven.model")
    for call in ms.Model.effects, ms.Model.sensitivity, lambda m: m.optimize({"yield": (1, 2)}):
        pd.testing.assert_frame_equal(call(loaded), call(oven()))
