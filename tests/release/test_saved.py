"""Frozen pickles and model files open whole, and answer as they did."""

import pickle
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.base import clone

import mlpselect as ms
from release import tables
from release.answers import FROZEN, Questioner, differences, read_frozen

RELEASE = read_frozen("interface.json.gz")
MEMBERS = {name: kind["members"] for name, kind in RELEASE["classes"].items()}
PICKLES, MODELS = read_frozen("pickles.json.gz"), read_frozen("models.json.gz")
RESULTS = [name for name in PICKLES if not name.startswith(("estimator", "errors"))]
SELECTIONS = [name for name in PICKLES if name.startswith(("selection", "elimination"))]
# Another machine rounds differently. A calibration that was put off is refitted by today's code.
ROUNDING, REFITTING = 1e-6, 0.2
# So is a domain, whose landmarks are no longer training rows. Its other parts stay as they were.
OF_LANDMARKS = ["distance", "outside", "distance_parts.ratios[neighbour]"]
OF_LANDMARKS += ["predict_frame[distance]", "predict_frame[outside]"]


def unpickled(name):
    return pickle.loads(read_frozen(f"{name}.pickle.gz"))


def assert_answers(result, expected, members=MEMBERS):
    rows = tables.new_rows(expected["table"])
    untouched = Questioner(result, *rows, members | {"Model": []}).models
    moved = tuple(
        f"{path}.{part}["
        for path, model in untouched.items()
        if model._trained.domain.pending
        for part in OF_LANDMARKS
    )
    asked = Questioner(result, *rows, members)
    wrong = []
    for path, value in expected["answers"].items():
        rtol = REFITTING if path.startswith(tuple(expected["refitted"])) else ROUNDING
        wrong += differences(asked.answers.get(path, "missing"), value, rtol, path)
    assert [each for each in wrong if not each.startswith(moved)] == []
    return asked


@pytest.mark.parametrize("name", RESULTS)
@pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning")
def test_a_pickle_answers_as_it_did_and_its_models_save_and_export(name, tmp_path):
    result = unpickled(name)
    asked = assert_answers(result, PICKLES[name])
    assert repr(result)
    X, _ = tables.new_rows(PICKLES[name]["table"])
    for model in asked.models.values():
        model.save(tmp_path / "again.model")
        assert ms.load(tmp_path / "again.model").predict_frame(X).equals(model.predict_frame(X))
        model.export(tmp_path / "model.c")
        assert "model_predict" in (tmp_path / "model.c").read_text("utf-8")
        model.export(tmp_path / "model.onnx")


@pytest.mark.parametrize("name", RESULTS)
def test_a_pickle_can_be_pickled_again(name):
    assert_answers(pickle.loads(pickle.dumps(unpickled(name))), PICKLES[name])


@pytest.mark.parametrize("name", SELECTIONS)
def test_a_selection_prints_and_plots(name):
    selection = unpickled(name)
    assert selection.verdict.split()[0] in repr(selection)
    assert "<table" in selection._repr_html_()
    plt.switch_backend("agg")
    for plot in (each for each in RELEASE["names"] if each.startswith("plot.")):
        axes = getattr(ms.plot, plot.removeprefix("plot."))(selection)
        assert all(each.has_data() for each in np.ravel(axes))
        plt.close("all")


@pytest.mark.parametrize("name", SELECTIONS)
def test_a_selection_gains_a_headline_and_gaps_in_fresh_u(name):
    selection = unpickled(name)
    assert selection.headline and selection.verdict.startswith(selection.headline)
    scored = [each for each in selection.candidates if each.fresh_u is not None]
    for each in scored:
        assert each.fresh_gap == pytest.approx(max(c.fresh_u for c in scored) - each.fresh_u)
        assert (each.fresh_gap_se > 0) == (each.fresh_gap > 0)


@pytest.mark.parametrize("name", ["selection_everything", "selection_evidence", "elimination"])
def test_a_selection_writes_its_report(name, tmp_path):
    unpickled(name).write_report(tmp_path / "report.html")
    assert re.search("<img|<svg", (tmp_path / "report.html").read_text("utf-8"))


def test_an_estimator_predicts_clones_and_fits_again(quiet):
    estimator, (X, _) = unpickled("estimator"), tables.new_rows("curve")
    assert_answers(estimator.selection_, PICKLES["estimator"])
    assert estimator.model_ is estimator.selection_.model
    assert estimator.network_ == estimator.selection_.recommended.network
    predictions, spread = estimator.predict(X, return_std=True)
    np.testing.assert_array_equal(spread, estimator.model_.std(X))
    assert "Network(1)" in repr(estimator)
    for fresh in (clone(estimator), unpickled("estimator_unfitted"), estimator):
        refitted = fresh.fit(*tables.curve(40, 0))
        np.testing.assert_allclose(refitted.predict(X), predictions, atol=0.01)


def test_specifications_equal_new_ones():
    steps = {"preprocess": "savgol:5:2:1,snv", "components": 3, "reduction": "pls"}
    network = ms.Network((3, 2), inputs=["a", 2], transform="log", **steps)
    assert {unpickled("network")} == {network}
    assert ms.Options(**unpickled("options")) == unpickled("options")


def test_errors_keep_their_classes():
    kinds = [ms.InputError, ms.SelectionWarning, ms.RunWarning]
    assert [type(each) for each in unpickled("errors")] == kinds


def test_a_frame_from_read_table_keeps_its_notes(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n\n3,4\n")
    assert unpickled("table_attrs").items() <= ms.read_table(tmp_path / "t.csv").attrs.items()


def test_a_pickle_opens_in_an_interpreter_that_has_imported_nothing():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).model.n_rows)"
    data = read_frozen("selection_conjugate.pickle.gz")
    done = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True)
    assert done.stdout.split() == [b"40"], done.stderr


@pytest.mark.parametrize("name", MODELS)
def test_a_model_file_answers_as_it_did(name):
    assert_answers(ms.load(FROZEN / f"{name}.model"), MODELS[name])
