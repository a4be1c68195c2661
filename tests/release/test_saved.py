"""The first release's pickles and model files open whole, and answer as they did.

Nothing in `frozen/` is ever written anew. A later format gets a folder of its own.
"""

import pickle
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.base import clone

import mlpselect as ms
from mlpselect._validation.scores import Scores
from release import tables
from release.answers import FROZEN, Questioner, calibrated_paths, differences, read_frozen

MEMBERS = read_frozen("members.json.gz")
PICKLES, MODELS = read_frozen("pickles.json.gz"), read_frozen("models.json.gz")
RESULTS = [name for name in PICKLES if not name.startswith(("estimator", "errors"))]
SELECTIONS = [name for name in PICKLES if name.startswith(("selection", "elimination"))]
# Another machine rounds differently, most of all in a residual that is nearly 0.
PREDICTING, ROUNDING = 1e-9, 1e-6
# Today's code does the work that was put off. A calibration may then need its folds refitted, or
# only allow for groups of rows.
REFITTING, RECALIBRATING = 0.2, 0.02
# In a domain, the landmarks are no longer training rows, and the leverage has other random probes.
OF_A_NEW_DOMAIN = ["distance", "outside", "predict_frame[distance]", "predict_frame[outside]"]
OF_A_NEW_DOMAIN += ["distance_parts.ratios[neighbour]", "distance_parts.ratios[leverage]"]
# Today's code also works this out, on other inner folds.
WORKED_OUT_ANEW = (".pls_curve[rmsecv]",)


def unpickled(name):
    return pickle.loads(read_frozen(f"{name}.pickle.gz"))


def has_groups(scores):
    return isinstance(scores, Scores) and scores.tally.table.groups is not None


def assert_answers(result, expected, members=MEMBERS):
    rows = tables.new_rows(expected["table"])
    untouched = Questioner(result, *rows, members | {"Model": []}).models
    moved = WORKED_OUT_ANEW + tuple(
        f"{path}.{part}["
        for path, model in untouched.items()
        if model._trained.domain.pending
        for part in OF_A_NEW_DOMAIN
    )
    recalibrated = tuple(
        each
        for path, model in untouched.items()
        if (work := model._trained.calibration.pending) and has_groups(work.args[0])
        for each in calibrated_paths(path)
    )

    def tolerance(path):
        if path.startswith(tuple(expected["refitted"])):
            return REFITTING
        if path.startswith(recalibrated):
            return RECALIBRATING
        return PREDICTING if path.endswith(".predict") else ROUNDING

    asked = Questioner(result, *rows, members)
    wrong = []
    for path, value in expected["answers"].items():
        found = asked.answers.get(path, "missing")
        if path.endswith(".activation") and value == "tanh":
            found = found or "tanh"  # a network now leaves its default open
        wrong += differences(found, value, tolerance(path), path)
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
    for plot in ("coverage", "predictions", "relevance", "residuals", "rows", "scores"):
        axes = getattr(ms.plot, plot)(selection)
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


def test_fitted_networks_equal_new_ones():
    selection = unpickled("selection_conjugate")
    assert selection.compare(ms.Network(1), ms.Network(2)) == selection.compare(1, 2)
    assert ms.load(FROZEN / "curve.model").network.activation is None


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
