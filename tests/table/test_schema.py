"""New data finds the model's columns and levels, or is refused."""

import pickle

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
_rng = np.random.default_rng(0)
X, NOISE = _rng.normal(size=(48, 3)), 0.01 * _rng.normal(size=48)
Y = X @ [1, 2, 4] + NOISE


@pytest.mark.parametrize("labels", [[0, 1, 2], [2, 0, 1], [1, 2, 3], [400, 500, 600]])
def test_integer_labels_are_matched_by_label(labels, tmp_path):
    frame = pd.DataFrame(X, columns=labels)
    fitted = ms.fit(frame, Y, 0, threads=1)
    fitted.save(tmp_path / "model")
    wider = frame.reindex(columns=sorted({0, 1, 2, 3, *labels}), fill_value=0)
    for model in (fitted, ms.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        for new in (frame[labels[::-1]], frame[sorted(labels)], wider, wider.rename(columns=str)):
            np.testing.assert_allclose(model.predict(new), fitted.predict(X))


def test_a_missing_integer_label_is_refused():
    with pytest.raises(ms.InputError, match="no column '2'"):
        ms.fit(pd.DataFrame(X), Y, 0).predict(pd.DataFrame(X, columns=[0, 1, 3]))


def test_arrays_and_frames_made_from_them_go_by_position():
    plain, named = ms.fit(X, Y, 0), ms.fit(pd.DataFrame(X, columns=list("abc")), Y, 0)
    expected = plain.predict(X)
    np.testing.assert_array_equal(plain.predict(pd.DataFrame(X, columns=[2, 0, 1])), expected)
    np.testing.assert_array_equal(named.predict(pd.DataFrame(X)), expected)


def with_levels(*levels):
    return pd.DataFrame({"x": X[:, 0], "kind": list(levels) * 16}), np.tile([0, 10, 20], 16) + NOISE


def predicted(model, *levels):
    return model.predict(pd.DataFrame({"x": 0, "kind": levels})).round().tolist()


@pytest.mark.parametrize("levels", [("CO", "Co", "Ni"), ("1.1", "1.10", "1.2"), ("1", "01", "2")])
@pytest.mark.parametrize("by_type", [False, True])
def test_a_declared_category_keeps_its_levels(levels, by_type, tmp_path):
    frame, y = with_levels(*levels)
    frame = frame.astype({"kind": "category"}) if by_type else frame
    ms.fit(frame, y, 0, categorical=None if by_type else "kind").save(tmp_path / "model")
    assert predicted(ms.load(tmp_path / "model"), *levels) == [0, 10, 20]


def test_prediction_takes_another_spelling_only_where_it_is_unambiguous():
    metals = ms.fit(*with_levels("CO", "Co", "Ni"), 0, categorical="kind")
    codes = ms.fit(*with_levels("1.1", "1.10", "1.20"), 0, categorical="kind")
    assert predicted(metals, "NI", " Co") == [20, 10]
    assert predicted(codes, 1.2) == predicted(codes, "1.2") == [20]
    with pytest.raises(ms.InputError, match="'co', which could be 'CO' or 'Co'"):
        predicted(metals, "co")
    with pytest.raises(ms.InputError, match=r"could be '1\.1' or '1\.10'"):
        predicted(codes, 1.1)


@pytest.mark.parametrize(
    ("levels", "declared", "text"),
    [(("CO", "Co", "Ni"), None, "'CO' = 'Co'. To keep"), (("a", "a ", "b"), "kind", "'a' = 'a '")],
)
def test_merged_levels_are_named(levels, declared, text):
    with pytest.warns(ms.SelectionWarning, match=text):
        model = ms.fit(*with_levels(*levels), 0, categorical=declared)
    assert predicted(model, *levels) == [5, 5, 20]


@pytest.mark.parametrize("spelling", ["LEFT", "left.", "ｌｅｆｔ"])
def test_a_typists_spelling_is_one_level_and_is_named(spelling):
    X = {"side": [spelling, *["right", "left"] * 10], "x": np.sin(np.arange(21))}
    y = X["x"] + np.arange(21) % 2 + np.cos(np.arange(21) ** 2) / 9
    selection = ms.select(X, y, [0], starts=2, threads=1)
    (warning,) = [each for each in selection.warnings if each.code == "levels_merged"]
    assert repr(spelling) in warning
    both = selection.model.predict({"side": [spelling, "left"], "x": [0, 0]})
    assert both[0] == both[1]
