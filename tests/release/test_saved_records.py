"""Frozen records and model files of version 2 answer as they did."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

import mlpselect as ms
from edited import refusals_of_changes
from release import tables
from release.answers import FROZEN, read_frozen
from release.test_saved import assert_answers

EXPECTED = {folder: read_frozen(f"{folder}/expected.json.gz") for folder in ("records", "medians")}
FILES = [f"{folder}/{name}" for folder, expected in EXPECTED.items() for name in expected["files"]]


def opened(path):
    return ms.load(FROZEN / path) if path.endswith(".model") else pickle.loads(read_frozen(path))


@pytest.mark.parametrize("path", FILES)
def test_records_and_files_of_the_second_release_answer_as_they_did(path):
    folder, name = path.split("/")
    result = getattr(stored := opened(path), "selection_", stored)
    assert_answers(result, EXPECTED[folder]["files"][name], EXPECTED[folder]["members"])
    assert repr(result)


@pytest.mark.parametrize("path", [path for path in FILES if path.startswith("medians")])
def test_a_stored_model_keeps_its_answers_when_it_is_saved_again(path, tmp_path, quiet):
    stored, expected = opened(path), EXPECTED["medians"]["files"][path.split("/")[1]]
    model, (X, _) = getattr(stored, "model_", stored), tables.new_rows(expected["table"])
    model.save(tmp_path / "again.model")
    assert ms.load(tmp_path / "again.model").predict_frame(X).equals(model.predict_frame(X))


def test_a_fitted_auto_regressor_predicts_and_clones():
    estimator, (X, _) = opened("medians/auto_regressor.pickle.gz"), tables.new_rows("plant")
    answers = EXPECTED["medians"]["files"]["auto_regressor.pickle.gz"]["answers"]
    wanted = [answers[path]["values"] for path in answers if path.endswith("model.predict")]
    assert any(np.allclose(estimator.predict(X).ravel(), each, rtol=1e-6) for each in wanted)
    assert clone(estimator).get_params()["output_transform"] == "log"


def test_fitted_networks_equal_new_ones():
    selection = opened("records/selection_mixed.pickle.gz")
    assert selection.recommended.network == selection.model.network == ms.Network(1)


@pytest.mark.parametrize("path", [path for path in FILES if path.endswith(".model")])
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_a_changed_file_is_refused_or_gives_a_working_model(path, is_saved_again, tmp_path, quiet):
    X, _ = tables.new_rows(EXPECTED[path.split("/")[0]]["files"][path.split("/")[1]]["table"])
    assert refusals_of_changes(read_frozen(path), X, tmp_path / "m", 30) > 10
