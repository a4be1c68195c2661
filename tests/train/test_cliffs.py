"""Tables on which a threshold could switch the method. bench/cliffs.py has more seeds."""

import numpy as np
import pandas as pd
import pytest

import cliffs
import mlpselect as ms

pytestmark = pytest.mark.usefixtures("quiet")


def said(selection, code):
    return " ".join(str(each) for each in selection.warnings if each.code == code)


def with_columns(**columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(values, 60) for name, values in columns.items()})
    return X.assign(x=rng.normal(size=60)), rng.normal(size=60)


@pytest.mark.parametrize(
    "levels",
    [["<18", "18-24", "25-34", "65+"], ["2WD", "4WD"], ["+", "-"], ["+", "0", "-"], ["1st", "2nd"]],
)
def test_levels_need_not_be_words(levels):
    selection = ms.select(*with_columns(kind=levels), [0])
    assert "'kind'" in said(selection, "categorical")


def test_numbers_with_words_or_units_and_sample_names_are_refused_all_at_once():
    X, y = with_columns(
        stray=["1.5", "2", "7", "high"],
        unit=["1.5", "2", "7", "3 mg"],
        dose=["10 mg", "20 mg"],
        share=["5%", "12.5%"],
        volts=[f"{k}V" for k in range(200, 240)],
        comma=["1,5", "2,25"],
    )
    X = X.assign(bottle=[f"B{k}" for k in range(60)], twice=[f"B{k // 2}" for k in range(60)])
    with pytest.raises(ms.InputError, match="8 columns cannot be used") as error:
        ms.train(X, y)
    assert all(repr(name) in str(error.value) for name in X.columns.drop("x"))


@pytest.mark.parametrize("form", [str, pd.Timestamp])
def test_a_date_named_as_an_input_is_time(form):
    days = pd.date_range("2024-01-01", periods=61).strftime("%Y-%m-%d")
    X = pd.DataFrame({"day": [*map(form, days)]})
    y = np.arange(60) + np.random.default_rng(0).normal(0, 0.1, 60)
    model = ms.select(X[:60], y, [0], inputs=["day"]).model
    assert model.predict(X[60:]) == pytest.approx(60, abs=0.2)


@pytest.fixture(scope="module")
def telling():
    case = cliffs.gaps(0, shift=3)
    return case, case.train(test=(case.X[-cliffs.NEW_ROWS :], case.y[-cliffs.NEW_ROWS :]))


def test_being_missing_is_information(telling):
    case, selection = telling
    assert case.error(selection.model) < 0.5  # the noise and the unknown b leave 0.42
    assert "where 'b' is missing" in said(selection, "missing_inputs")
    assert list(selection.model.input_names) == ["a", "b", "c"]


def test_values_missing_at_random_get_no_flag():
    assert "as information" not in said(cliffs.gaps(0, shift=0).train(), "missing_inputs")


@pytest.fixture(scope="module")
def pooled():
    case = cliffs.levels(0, 80)
    return case, case.train()


def test_many_levels_are_pooled(pooled):
    case, selection = pooled
    assert case.error(selection.model) < 0.28  # the noise is 0.2, and a level has 7 or 8 rows


def test_a_row_does_not_see_its_own_output_in_its_level():
    """Most levels have a row or two, and no effect. A leak would spoil the model or its score."""
    rng = np.random.default_rng(0)
    X, y = cliffs.smooth(rng, 300, 0.3)
    case = cliffs.Case(X.assign(site=[f"s{k}" for k in rng.integers(400, size=len(X))]), y)
    selection = case.train()
    assert case.error(selection.model) < 0.35
    assert selection.recommended.rmse[0] > 0.26


@pytest.mark.parametrize("which", ["telling", "pooled"])
def test_flags_and_pools_are_saved_and_exported(which, request, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    case, selection = request.getfixturevalue(which)
    model, X = selection.model, case.X[:40]
    model.save(tmp_path / "model.mlps")
    np.testing.assert_array_equal(ms.load(tmp_path / "model.mlps").predict(X), model.predict(X))
    model.export(tmp_path / "model.onnx", exact=True)
    codes = X = X.dropna()
    for name in X.columns[3:]:
        levels = sorted(set(case.X[name][: -cliffs.NEW_ROWS]))
        codes = codes.assign(**{name: X[name].map(levels.index)})
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    found = session.run(None, {session.get_inputs()[0].name: codes.to_numpy(float)})[0]
    np.testing.assert_allclose(found.ravel(), model.predict(X), atol=1e-5)


def test_sensors_in_blocks_of_like_means_are_no_spectrum():
    case = cliffs.sensors(0, is_shuffled=False)
    selection = case.train()
    assert not said(selection, "spectrum_found")
    assert case.error(selection.model) < 0.6  # as a spectrum it is over 1


def test_a_band_process_obeys_ranges_none():
    X, y = cliffs.sensors(0, is_shuffled=False)
    with pytest.raises(ms.InputError, match="ranges='none'"):
        ms.select(X[:40], y[:40], [ms.BandProcess()], ranges="none")


def test_a_far_cell_is_named_and_the_error_is_also_given_without_it():
    case = cliffs.far_cell(2)
    trained, line = case.train(), ms.select(case.X[:100], case.y[:100], [0])
    assert not said(trained, "no_signal")
    assert "row 17" in said(trained, "extreme_value")
    # A line must extrapolate to that row. On the others it errs by about the spread of y.
    assert "row 17, where 'b' is 150" in (words := said(line, "extreme_value"))
    assert float(words.split("the RMSE is ")[1].split(",")[0]) == pytest.approx(
        case.y.std(), rel=0.2
    )
