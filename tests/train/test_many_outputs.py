"""`train` on curves, on many unrelated outputs, and on constant ones."""

import pickle

import numpy as np
import pytest

import mlpselect as ms

TIMES = np.linspace(0, 6, 240)


def waves(x):
    """Its first output is always 0."""
    return (1 + x[:, :1]) * np.exp(-0.2 * TIMES) * np.sin((1 + x[:, 1:2]) * TIMES)


def runs(count, seed, inputs=2):
    return np.random.default_rng(seed).random((count, inputs))


def rms(values, axis=None):
    return np.sqrt((values**2).mean(axis=axis))


@pytest.fixture(scope="module")
def result():
    return ms.train(x := runs(50, 0), waves(x), folds=4)


def test_curves_with_more_outputs_than_rows_are_learnt(result):
    new = runs(200, 1)
    assert rms(result.model.predict(new) - waves(new)) < 0.005 * waves(new).std()
    assert not result.model.predict(new)[:, 0].any() and not result.model.std(new)[:, 0].any()
    assert [notice.code for notice in result.warnings] == ["constant_outputs"]


def test_the_printout_is_a_summary(result):
    lines = repr(result).splitlines()
    assert lines[0].startswith("240 outputs: expect errors of about")
    assert len(lines) < 25 and max(map(len, lines)) <= 100 and len(repr(result.model)) < 80


def test_intervals_and_draws_allow_for_what_was_cut_off():
    """Nearly all of this noise lies outside the components."""
    rng, x, new = np.random.default_rng(2), runs(60, 3), runs(200, 4)
    y, observed = (waves(each) + rng.normal(0, 0.1, (len(each), 240)) for each in (x, new))
    result = ms.train(x, y, folds=4)
    lower, upper = result.model.interval(new)
    assert 0.93 < ((lower <= observed) & (observed <= upper)).mean() < 0.98
    error = rms(result.model.predict(new) - observed)
    assert rms(result.recommended.rmse) == pytest.approx(error, rel=0.05)
    spread = result.model.std(new[:3])
    assert result.model.sample(new[:3], 2000).std(axis=0) == pytest.approx(spread, rel=0.15)
    assert rms(result.model.std(new[:3], noise=False)) < rms(spread) / 2


def test_a_held_out_row_has_no_part_in_the_components_that_predict_it(monkeypatch):
    from mlpselect._selection import many_outputs

    def three_components(table, *_):
        return np.zeros(240, bool), 3
        yield

    monkeypatch.setattr(many_outputs, "_choose_basis", three_components)
    x, bump = runs(30, 5), np.random.default_rng(0).normal(size=240)
    y = np.outer(x[:, 0], np.sin(TIMES)) + np.outer(x[:, 1], np.cos(TIMES))
    y += np.random.default_rng(1).normal(0, 0.01, y.shape)
    changed = y + np.outer(np.arange(30) == 7, 0.05 * bump)
    before, after = (
        ms.train(x, each, folds=3, limits={}).baseline.held_out_predictions for each in (y, changed)
    )
    moved = abs(after - before).max(axis=1)
    assert moved[7] < 1e-6 < moved.max() / 100


@pytest.mark.filterwarnings("ignore:It fits an output")
def test_unrelated_outputs_do_about_as_well_as_alone():
    rng, x, new = np.random.default_rng(6), runs(60, 7, 4), runs(200, 8, 4)
    rates, phases = rng.uniform(2, 7, 16), rng.uniform(0, 6, 16)

    def outputs(x):
        return np.sin(x[:, np.arange(16) % 4] * rates + phases) * (1 + x[:, np.arange(16) // 4])

    errors = rms(ms.train(x, outputs(x), folds=3).model.predict(new) - outputs(new), 0)
    alone = ms.fit(x, outputs(x), ms.GaussianProcess()).predict(new)
    assert (errors < 2 * rms(alone - outputs(new), 0) + 1e-4).all()


@pytest.mark.filterwarnings("ignore:It fits an output")
def test_the_easy_start_of_a_short_curve_does_about_as_well_as_alone():
    x, new = runs(40, 0), runs(100, 1)
    y, truth = waves(x)[:, 1::10], waves(new)[:, 1::10]
    own = rms(ms.train(x, y, folds=3).model.predict(new) - truth, 0)
    assert (own < 3 * rms(ms.fit(x, y, ms.GaussianProcess()).predict(new) - truth, 0)).all()


def test_a_curve_in_small_units_is_not_lost_beside_one_in_large_units():
    def both(x):
        return np.hstack([1e6 * waves(x)[:, 1::12], waves(x[:, ::-1])[:, 1::12]])

    x, new = runs(50, 0), runs(100, 1)
    errors = ms.train(x, both(x), folds=3).model.predict(new) - both(new)
    assert rms(errors[:, 20:]) < 0.01


def test_it_is_saved_and_pickled(result, tmp_path):
    new = runs(5, 1)
    with pytest.warns(ms.SelectionWarning, match="training rows"):
        result.model.save(tmp_path / "waves.model")
    for model in ms.load(tmp_path / "waves.model"), pickle.loads(pickle.dumps(result)).model:
        np.testing.assert_array_equal(model.interval(new), result.model.interval(new))


def test_its_slopes_and_best_settings_are_those_of_its_predictions(result):
    model, new, step = result.model, runs(3, 1), np.array([0, 1e-3])
    slopes = (model.predict(new + step) - model.predict(new - step)) / 2e-3
    np.testing.assert_allclose(model.jacobian(new)[:, :, 1], slopes, atol=1e-3)
    best = model.optimize({"y20": "max", "y100": (None, 0.2)})
    assert waves(best[["x1", "x2"]].to_numpy())[0, 99] < 0.2 and best["x1"].item() > 0.9


def test_what_needs_a_matrix_of_all_outputs_is_refused(result):
    for call in result.model.covariance, result.model.region, result.model.compact:
        with pytest.raises(ms.InputError, match="240 outputs through components"):
            call(runs(2, 1))
    y = waves(x := runs(20, 0))
    y[0, 5] = np.nan
    with pytest.raises(ms.InputError, match="takes no missing value"):
        ms.train(x, y)
    with pytest.raises(ms.InputError, match=r"the limit is 200\. train takes up to 10,000"):
        ms.select(x, y)


def test_the_report_draws_curves(result, tmp_path):
    pytest.importorskip("matplotlib")
    result.write_report(tmp_path / "waves.html")
    page = (tmp_path / "waves.html").read_text("utf-8")
    assert "A typical row and the worst one" in page and page.count("<img") < 8


def test_a_constant_among_few_outputs_changes_nothing_for_the_others():
    x = runs(40, 0)
    y = np.sin(4 * x[:, :1]) + np.random.default_rng(0).normal(0, 0.05, (40, 1))
    result = ms.train(x, np.hstack([0 * y + 7, y]), folds=3)
    np.testing.assert_allclose(
        result.model.predict(x)[:, 1:], ms.train(x, y, folds=3).model.predict(x)
    )
    assert (np.array(result.model.interval(x))[:, :, 0] == 7).all()
    assert "constant_outputs" in [notice.code for notice in result.warnings]


@pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
def test_skewed_outputs_keep_their_logarithm_where_components_do_worse():
    rng, x = np.random.default_rng(9), runs(60, 9, 4)
    y = np.exp(2 * x @ rng.normal(size=(4, 14)) + rng.normal(0, 0.05, (60, 14)))
    result = ms.train(x, y, folds=3)
    assert "transform_chosen" in [notice.code for notice in result.warnings]
    assert result.headline.startswith("14 outputs: expect errors")
    assert result.model.covariance(x).shape == (60, 14, 14)


def test_an_export_gives_the_same_intervals(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    x, path = runs(30, 0), tmp_path / "waves.onnx"
    y = waves(x)[:, ::6] + np.random.default_rng(0).normal(0, 0.02, (30, 40)) * (TIMES[::6] > 0)
    model = ms.train(x, y, folds=3).model
    with pytest.warns(ms.SelectionWarning, match="training rows"):
        model.export(path, intervals=True, exact=True)
    session = runtime.InferenceSession(path)
    bounds = session.run(["lower", "upper"], {session.get_inputs()[0].name: x})
    np.testing.assert_allclose(bounds, model.interval(x), atol=1e-6)
