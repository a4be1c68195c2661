"""Model.transfer"""

import pickle

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
from spectral import GRID, references, replacement, samples, scan

CALIBRATION, STANDARDS, LATER = samples(60, 0), samples(15, 1), samples(300, 2)
TRUTH = references(LATER, 2).to_numpy()
OTHER_GRID = 1e7 / np.arange(9150, 5850, -20.0)  # even in wavenumber, and so uneven here


def fitted(**settings):
    return ms.fit(scan(CALIBRATION, 0), references(CALIBRATION), ms.PLS(7, **settings), threads=1)


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.fixture(scope="module")
def moved(model):
    return model.transfer(replacement(STANDARDS, 3), X_original=scan(STANDARDS, 4))


@pytest.fixture(scope="module")
def resampled(model):
    new = replacement(STANDARDS, 3, OTHER_GRID).assign(operator="night shift")
    with pytest.warns(ms.SelectionWarning, match="are resampled to the model's 120 channels"):
        return model.transfer(new, references(STANDARDS), X_original=scan(STANDARDS, 4))


def rmse(model, X, truth=TRUTH):
    return np.sqrt(((model.predict(X) - truth) ** 2).mean(axis=0))


def coverage(model, X, truth=TRUTH):
    lower, upper = model.interval(X)
    return ((lower < truth) & (truth < upper)).mean()


def test_pairs_restore_the_error_the_intervals_and_the_domain(model, moved):
    X, old = replacement(LATER, 5), scan(LATER, 5)
    assert (rmse(model, X) > 10 * rmse(model, old)).all()
    assert (rmse(moved, X) < 1.5 * rmse(model, old)).all()
    assert 0.9 < coverage(moved, X) < 0.995
    assert moved.outside(X).mean() < 0.05
    assert model.outside(X).all()
    assert moved.outside(old).all()
    assert moved.outside(X + 0.03 * (abs(GRID - 1550) < 30)).all()


@pytest.mark.parametrize("steps", ["savgol:11:2:2", "snv"])
def test_a_pretreated_model_gives_what_it_gave_on_the_original(steps):
    model = fitted(preprocess=steps)
    moved = model.transfer(replacement(STANDARDS, 3), X_original=scan(STANDARDS, 4))
    X, wanted = replacement(LATER, 5), model.predict(scan(LATER, 5))
    assert (rmse(moved, X, wanted) < 0.2 * rmse(model, X, wanted)).all()
    assert moved.outside(X).mean() < 0.05


def test_a_noisier_instrument_gets_wider_intervals(model):
    moved = model.transfer(replacement(STANDARDS, 3, noise=5e-3), X_original=scan(STANDARDS, 4))
    X = replacement(LATER, 5, noise=5e-3)
    assert coverage(moved, X) > 0.88
    assert moved.std(X).mean() > 3 * model.std(scan(LATER, 5)).mean()
    expected = moved.score(X, TRUTH)["expected_rmse"]
    np.testing.assert_allclose(expected, rmse(moved, X), rtol=0.45)  # from 15 samples
    np.testing.assert_allclose(moved.sample(X[:2], 4000).std(axis=0), moved.std(X[:2]), rtol=0.06)


def test_the_same_instrument_changes_nothing(model):
    X = scan(STANDARDS, 4)
    same = model.transfer(X, X_original=X)
    np.testing.assert_allclose(same.predict(scan(LATER, 5)), model.predict(scan(LATER, 5)), 1e-7)
    np.testing.assert_allclose(same.interval(X), model.interval(X), 1e-3)


def test_reference_values_alone_correct_the_bias_and_slope(model):
    new = {"shift": 0.0, "broadening": 1.0, "gain": 0.1}
    moved = model.transfer(replacement(STANDARDS, 3, **new), references(STANDARDS))
    X = replacement(LATER, 5, **new)
    assert (rmse(moved, X) < 0.1 * rmse(model, X)).all()
    assert coverage(moved, X) > 0.88
    assert moved.outside(X).mean() < 0.1


def test_a_curved_model_gets_the_spectra_moved_to_its_own():
    def curved(amounts):
        return np.tanh(4 * (amounts[:, 0] - 1))

    model = ms.fit(scan(CALIBRATION, 0), curved(CALIBRATION), 1, components=7, starts=4, threads=1)
    new, X = (scan(each, 3) + 0.2 * np.cos(GRID / 50) for each in (STANDARDS, LATER))
    # The offset drives the unit into saturation, which no bias and slope could undo.
    assert (
        rmse(model.transfer(new, curved(STANDARDS)), X, curved(LATER)) < 0.2 < curved(LATER).std()
    )


def test_an_exact_line_is_found_for_a_table_that_is_no_spectrum():
    x = np.random.default_rng(0).uniform(size=(60, 2))
    model = ms.fit(x, x @ [1, 2] + np.random.default_rng(1).normal(0, 0.01, 60), 0)
    moved = model.transfer(x[:4], 1.2 * model.predict(x[:4]) - 3)
    np.testing.assert_allclose(moved.predict(x), 1.2 * model.predict(x) - 3)
    np.testing.assert_array_equal(moved.distance(x + 0.3), model.distance(x + 0.3))
    figures = moved.transfer_figures.iloc[0]
    assert figures["slope"] == pytest.approx(1.2)
    assert figures["bias"] == pytest.approx(3 - 0.2 * model.predict(x[:4]).mean())
    assert model.transfer_figures is None
    assert moved.layers is None
    with pytest.raises(ms.InputError, match="transferred from"):
        moved.posterior()
    with pytest.raises(ms.InputError, match="for a model of spectra"):
        model.transfer(x[:9], X_original=x[:9])


def test_another_grid_is_resampled(model, resampled):
    X = replacement(LATER, 5, OTHER_GRID)
    assert set(resampled.input_names) <= set(X)
    assert (rmse(resampled, X) < 1.5 * rmse(model, scan(LATER, 5))).all()
    assert resampled.outside(X).mean() < 0.05


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (np.arange(1151, 1750, 4.0), "nothing at 10 of them, from 1100 to 1145"),
        (np.r_[1099:1300:4.0, 1399:1700:4.0], "from 1305 to 1395"),
        (1e7 / GRID, "same unit"),
    ],
)
def test_a_grid_that_does_not_cover_the_models_is_refused(model, grid, message):
    with pytest.raises(ms.InputError, match=f"does not cover.*{message}"):
        model.transfer(replacement(STANDARDS, 3, grid), references(STANDARDS))


def test_inputs_beside_the_spectrum_pass_through():
    def beside(spectra, seed):
        rng = np.random.default_rng(seed)
        heat, cell = rng.uniform(15, 30, len(spectra)), np.resize(["a", "b", "c"], len(spectra))
        return pd.concat([pd.DataFrame({"cell": cell}), spectra.assign(heat=heat)], axis=1)

    def outputs(X, amounts):
        return references(amounts)["oil"] + 0.2 * X["heat"] + (X["cell"] == "b")

    X = beside(scan(CALIBRATION, 0), 0)
    with pytest.warns(ms.SelectionWarning, match="Beside the 120 channels"):
        model = ms.fit(X, outputs(X, CALIBRATION), ms.PLS(10), threads=1)
    new, later = (
        beside(replacement(a, 3, OTHER_GRID), 1).iloc[:, ::-1] for a in (STANDARDS, LATER)
    )
    with pytest.warns(ms.SelectionWarning, match="resampled"):
        moved = model.transfer(new, X_original=beside(scan(STANDARDS, 4), 1))
    assert rmse(moved, later, outputs(later, LATER)) < 0.06
    assert moved.outside(later).mean() < 0.1
    assert moved.outside(later.assign(heat=300)).all()


def test_the_jacobian_is_that_of_the_predictions(resampled):
    X = replacement(LATER[:2], 5, OTHER_GRID)[list(resampled.input_names)]
    step = 1e-5 * np.random.default_rng(0).standard_normal(X.shape[1])
    change = resampled.predict(X + step) - resampled.predict(X)
    np.testing.assert_allclose(resampled.jacobian(X) @ step, change, rtol=1e-5)


def test_a_model_that_was_transferred_twice_saves_and_pickles(resampled, tmp_path):
    X = replacement(LATER[:20], 5, OTHER_GRID)
    twice = resampled.transfer(X[:8], TRUTH[:8] + 1)
    np.testing.assert_allclose(twice.predict(X), TRUTH[:20] + 1, atol=0.15)
    twice.save(tmp_path / "model")
    for copy in (ms.load(tmp_path / "model"), pickle.loads(pickle.dumps(twice))):
        pd.testing.assert_frame_equal(copy.predict_frame(X), twice.predict_frame(X))
        pd.testing.assert_frame_equal(copy.score(X, TRUTH[:20]), twice.score(X, TRUTH[:20]))
        pd.testing.assert_frame_equal(copy.transfer_figures, twice.transfer_figures)


def test_named_samples_are_matched_in_any_order(model, moved):
    names = [f"S{i}" for i in range(15)]
    new, old = replacement(STANDARDS, 3).set_axis(names), scan(STANDARDS, 4).set_axis(names)
    again = model.transfer(new, X_original=old[::-1])
    np.testing.assert_allclose(again.predict(new), moved.predict(new))
    with pytest.raises(ms.InputError, match="lacks samples that X_new has: 'S0'"):
        model.transfer(new, X_original=old[1:])


def test_an_output_without_reference_values_is_still_standardised(model, moved):
    Y = references(STANDARDS).assign(oil=np.nan, protein=lambda frame: frame["protein"] + 1)
    partly = model.transfer(replacement(STANDARDS, 3), Y, X_original=scan(STANDARDS, 4))
    X = replacement(LATER, 5)
    np.testing.assert_allclose((partly.predict(X) - moved.predict(X)).mean(0), [0, 1], atol=0.03)


NEW, OLD, LAB = (
    each.to_numpy()
    for each in (replacement(STANDARDS, 3), scan(STANDARDS, 4), references(STANDARDS))
)


@pytest.mark.parametrize(
    ("new", "Y", "old", "message"),
    [
        (NEW, None, None, "needs the samples' reference values"),
        (NEW[:2], LAB[:2], None, "at least 3 different ones with reference values"),
        (NEW[[0, 1, 2, 3, 3]], None, OLD[[0, 1, 2, 3, 3]], "at least 5 .* has 4"),
        (NEW, LAB * [1, np.nan], None, "'protein' has 0 reference values"),
        (NEW, None, OLD[:14], "15 rows and X_original has 14"),
        (NEW, LAB[:9], None, "15 rows and Y has 9"),
        (NEW, None, OLD[::-1], "same samples in the same order"),
        (NEW, None, OLD[[1, 0, *range(2, 15)]], "row 1 looks like row 2"),
        (NEW, None, scan(samples(15, 9), 4), "same samples in the same order"),
        (NEW, np.roll(LAB, 1, axis=0), None, "do not follow the model's predictions"),
        (NEW[:, ::2], LAB, None, "named by their wavelengths"),
    ],
)
def test_too_few_or_mismatched_samples_are_refused(model, new, Y, old, message):
    with pytest.raises(ms.InputError, match=message):
        model.transfer(new, Y, X_original=old)


def test_a_transfer_that_leaves_little_signal_warns(model):
    noisy = replacement(STANDARDS, 3, noise=0.3)
    Y = references(STANDARDS)
    with pytest.warns(ms.SelectionWarning, match="leaves little worth predicting"):
        model.transfer(replacement(STANDARDS, 3), Y + 3.5 * np.sin(np.arange(15))[:, None])
    with pytest.raises(ms.InputError, match="same samples"):
        model.transfer(noisy, X_original=scan(STANDARDS, 4))
