"""`train` on spectra, from the table to the exported model."""

import pickle
import subprocess
from functools import cache

import numpy as np
import onnxruntime
import pytest

import mlpselect as ms
from spectral import PEAKS, mixtures

pytestmark = [
    pytest.mark.usefixtures("quiet"),
    pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning"),
]


def table(n, seed):
    """With a gap in the spectrum, and a temperature that bends one constituent."""
    X, Y = mixtures(n, seed)
    heat = np.random.default_rng([seed, 1]).uniform(20, 30, n)
    Y["fat"] += 0.01 * (heat - 25) ** 2
    return X.drop(columns=X.columns[26:30]).assign(heat=heat), Y


@cache
def trained():
    X, Y = table(60, 0)
    Y.loc[:14, "water"] = Y.loc[50:, "fat"] = np.nan
    return ms.train(X, Y, test=table(200, 1), folds=4, threads=1)


def test_it_finds_the_spectrum_and_beats_pls_where_pls_cannot_follow():
    result = trained()
    notes = {each.code: each for each in result.warnings}
    assert "56 inputs from '1100' to '1572'" in notes["spectrum_found"]
    assert "'heat'" in notes["spectrum_found"] and "'1300'" in notes["spectrum_gaps"]
    assert result.channels["1340"] == 1340 and "heat" not in result.channels
    assert result.baseline.network == ms.PLS(tuned=True)
    assert result.recommended.test_rmse.max() < 0.02 < result.baseline.test_rmse[0] / 3
    assert result.test_coverage.min() > 0.85


def test_the_difference_from_pls_has_the_error_that_a_bootstrap_gives():
    result = trained()
    fat = result.against_pls().iloc[0]
    observed = result.held_out["fat_observed"].sort_index().to_numpy()
    pair = (result.recommended, result.baseline)
    errors = np.array([each.held_out_predictions[:, 0] - observed for each in pair])[:, :50]
    assert [fat.rmse, fat.pls_rmse] == pytest.approx(np.sqrt((errors**2).mean(axis=1)))
    again = np.sqrt(
        (errors[:, np.random.default_rng(0).integers(50, size=(50, 2000))] ** 2).mean(1)
    )
    assert fat.standard_error == pytest.approx((again[0] - again[1]).std(), rel=0.1)
    assert f"Tuned PLS gives {fat.pls_rmse:#.3g}: a difference of {fat.difference:+#.2g} ± " in str(
        result.verdict
    )


def test_each_constituents_own_peak_matters_most():
    bands = trained().bands(8)
    for name, peak in PEAKS.items():
        own = bands[bands["output"] == name]
        top = own.loc[own["effect"].idxmax()]
        assert top["start"] - 8 < peak < top["end"] + 8
        assert own["share"].sum() == pytest.approx(1)


def test_a_jump_between_the_pieces_does_not_reach_a_derivative():
    X, Y = table(30, 0)
    model = ms.train(X, Y["water"], preprocess="savgol:7:2:1", folds=3, threads=1).model
    shifted = X + np.r_[np.zeros(26), np.full(30, 0.5), 0]
    np.testing.assert_allclose(model.predict(shifted), model.predict(X), atol=1e-6)


def test_its_slopes_are_finite_differences():
    model, X = trained().model, table(3, 2)[0]
    direction = 1e-5 * np.random.default_rng(0).standard_normal(X.shape[1])
    change = (model.predict(X + direction) - model.predict(X - direction)) / 2
    np.testing.assert_allclose(model.jacobian(X) @ direction, change, rtol=1e-3, atol=1e-8)


@cache
def corrected():
    X, Y = table(30, 0)
    return ms.fit(X, Y, ms.BandProcess(4), preprocess="detrend,msc", ranges="1140:1540", folds=3)


MODELS = {
    "blend": lambda: trained().model,
    "pls": lambda: trained().baseline.model,
    "msc": corrected,
}


@pytest.mark.parametrize("name", MODELS)
def test_it_saves_and_pickles(name, tmp_path):
    model, X = MODELS[name](), table(5, 2)[0]
    model.save(tmp_path / "m.model")
    for copy in ms.load(tmp_path / "m.model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(copy.interval(X), model.interval(X), rtol=1e-9)
        np.testing.assert_allclose(copy.distance(X), model.distance(X))


def test_a_pickled_result_keeps_its_frames():
    copy = pickle.loads(pickle.dumps(trained()))
    assert copy.against_pls().equals(trained().against_pls())


@pytest.mark.parametrize("name", MODELS)
def test_onnx_agrees_with_python(name, tmp_path):
    model, X = MODELS[name](), table(5, 2)[0]
    model.export(tmp_path / "m.onnx", intervals=True, exact=True)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    names = [each.name for each in session.get_outputs()]
    found = dict(zip(names, session.run(None, {"X": X.to_numpy()}), strict=True))
    expected = model.predict(X), model.distance(X), *model.interval(X)
    for key, values in zip(["Y", "distance", "lower", "upper"], expected, strict=True):
        np.testing.assert_allclose(found[key], values, rtol=1e-5)


def test_c_agrees_with_python(tmp_path):
    model, X = trained().model, table(5, 2)[0]
    model.export(tmp_path / "m.c", exact=True)
    subprocess.run(["cc", "-DMODEL_MAIN", "m.c", "-lm", "-o", "m"], cwd=tmp_path, check=True)
    text = X.to_csv(header=False, index=False)
    lines = subprocess.check_output(tmp_path / "m", input=text, text=True).splitlines()
    np.testing.assert_allclose(np.loadtxt(lines, delimiter=",")[:, :2], model.predict(X), 1e-7)


def test_the_frames_say_when_there_is_no_spectrum():
    x = np.random.default_rng(0).uniform(size=(12, 2))
    result = ms.select(x, x.sum(axis=1) + 0.1 * np.sin(np.arange(12)), [0])
    assert result.channels is None
    with pytest.raises(ms.InputError, match="no spectrum was found"):
        result.bands()
    with pytest.raises(ms.InputError, match="no tuned PLS"):
        result.pls_curve()
