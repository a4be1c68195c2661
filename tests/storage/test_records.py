"""Pickles hold records: whole, shared where the results share, and free of private names."""

import copy
import dataclasses
import inspect
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

import mlpselect as ms
from made_up import curved
from mlpselect._pickles import restore
from mlpselect._storage.pickles import CONTAINER
from mlpselect._storage.result_records import RESULTS
from mlpselect.sklearn import MLPSelectRegressor
from release.answers import read_frozen
from runs import start_python

FIELDS = Path(__file__).with_name("fields.txt")
QUICK = {"starts": 2, "threads": 1, "folds": 3, "repeats": 1}
NEW_KINDS = [ms.Polynomial(2), ms.PLS(), ms.GaussianProcess(), ms.Network(1, prior="evidence")]
X, Y = curved(50)
pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
MAKERS = {
    "selection": lambda: ms.select(X, Y, [0, 2, 40], test=curved(9, 1), **QUICK),
    "automatic": lambda: ms.select(X, Y, prior="evidence", **QUICK),
    "kinds": lambda: ms.select(X, Y, [0, *NEW_KINDS, Ridge()], test=curved(9, 1), **QUICK),
    "sampled": lambda: ms.fit(X, Y, 2, prior="sampled", **QUICK),
    "unskewed": lambda: ms.fit(np.exp(3 * X), Y, 1, preprocess="unskew", **QUICK),
    "trained": lambda: ms.train(
        X, np.exp(Y), limits={0: (0, 20)}, transform=["none", "log"], folds=2, threads=1
    ),
    "elimination": lambda: ms.eliminate_inputs(X, Y, 2, **QUICK),
    "assessment": lambda: ms.assess(X, Y, [0, 1], outer_folds=2, **QUICK),
    "units": lambda: ms.estimate_units(X, Y, 2, starts=2, threads=1),
    "estimator": lambda: MLPSelectRegressor([0, ms.Network(2)], **QUICK).fit(X, Y),
}


class Mine(ms.Network):
    pass


@pytest.fixture(scope="module")
def selection():
    return MAKERS["selection"]()


def names_in(data):
    """What of this package a pickle imports."""
    found = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watcher(io.BytesIO(data)).load()
    return {name for name in found if name.startswith("mlpselect")}


def through_joblib(value):
    joblib.dump(value, file := io.BytesIO())
    file.seek(0)
    return joblib.load(file)


def test_records_keep_the_names_and_fields_that_were_stored():
    """A field may be added, with a default. Any other change needs a version and a migration."""
    stored = dict(line.split(": ") for line in FIELDS.read_text("utf-8").splitlines())
    for name, fields in stored.items():
        arguments = RESULTS.layouts[name].arguments
        required = {field for field, each in arguments.items() if each.default is each.empty}
        assert required <= set(fields.split()) <= set(arguments), name


def test_every_public_class_has_a_record():
    classes = [each for name in ms.__all__ if inspect.isclass(each := getattr(ms, name))]
    for each in (each for each in classes if not issubclass(each, Exception)):
        assert each in RESULTS.names
        assert each.__reduce_ex__ is not object.__reduce_ex__, f"{each} lacks @recorded"


@pytest.mark.parametrize("name", MAKERS)
def test_a_pickle_names_only_the_entry_point(name):
    result = MAKERS[name]()
    public = {"mlpselect.sklearn.MLPSelectRegressor"}
    assert names_in(data := pickle.dumps(result)) - public == {"mlpselect._pickles.restore"}
    assert repr(pickle.loads(data)) == repr(result)


def test_a_pickle_of_the_first_release_is_written_again_as_records():
    old = pickle.loads(read_frozen("selection_everything.pickle.gz"))
    assert names_in(pickle.dumps(old)) == {"mlpselect._pickles.restore"}


def test_joblib_opens_the_first_releases_classes_too():
    old = joblib.load(io.BytesIO(read_frozen("estimator.pickle.gz")))
    assert type(old.selection_) is ms.Selection and type(old.model_) is ms.Model


def test_a_table_that_was_read_names_nothing_private(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3,4\n")
    assert names_in(pickle.dumps(ms.read_table(tmp_path / "t.csv"))) == set()


@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, through_joblib]
    + [lambda value, p=p: pickle.loads(pickle.dumps(value, p)) for p in (0, 2, 5)],
)
def test_a_copy_answers_the_same_and_shares_what_was_shared(selection, duplicate):
    twin = duplicate(selection)
    assert twin is not selection and twin.to_dict() == selection.to_dict()
    assert twin.recommended in twin.candidates and twin.model is twin.recommended.model
    assert twin.compare(twin.recommended, 0) == selection.compare(selection.recommended, 0)
    assert twin.model.predict_frame(X).equals(selection.model.predict_frame(X))
    assert not twin.recommended.pointwise_u.flags.writeable


def test_results_pickled_together_stay_the_same_objects(selection):
    candidate, whole = pickle.loads(pickle.dumps([selection.recommended, selection]))
    assert candidate is whole.recommended


@pytest.mark.parametrize("dump", [pickle.dump, joblib.dump])
def test_the_table_is_written_once(selection, dump):
    dump(selection.candidates, file := io.BytesIO())
    assert file.getvalue().count(X.tobytes()) + file.getvalue().count(X.tobytes("F")) == 1


def test_pickling_leaves_put_off_work_undone():
    model = ms.fit(X, Y, 2, **QUICK)
    twin = pickle.loads(pickle.dumps(model))
    for trained in (model._trained, twin._trained):
        assert trained.calibration.pending and trained.domain.pending
    assert twin.predict_frame(X).equals(model.predict_frame(X))


def test_an_estimator_clones_with_its_candidates():
    estimator = MLPSelectRegressor([ms.Network(2, transform="log"), *NEW_KINDS], **QUICK)
    assert clone(estimator).get_params() == estimator.get_params()


def test_a_network_that_left_its_activation_to_the_option_still_does():
    for network, used in (ms.Network(1), "logistic"), (ms.Network(1, activation="tanh"), "tanh"):
        fitted = ms.fit(X, Y, pickle.loads(pickle.dumps(network)), activation="logistic", **QUICK)
        assert fitted._trained.predictor.members[0].activation == used


def test_a_users_subclass_keeps_its_class():
    twin = copy.deepcopy(Mine(3, noise="student"))
    assert type(twin) is Mine and twin == Mine(3, noise="student")


@pytest.mark.parametrize(
    "record",
    [
        (CONTAINER.version + 1, "mode", {}),
        (2, "oracle", {"container": CONTAINER.pack({"record": "oracle"}), "aside": []}),
        (1, "oracle", {}),
        (1, "spec", {"engine": "oracle", "arguments": {}}),
        (1, "deferred", {"work": "oracle", "arguments": ()}),
    ],
)
def test_a_record_of_a_newer_version_is_refused(record):
    with pytest.raises(ms.InputError, match=r"newer mlpselect.*Upgrade"):
        restore(*record)


def test_a_field_that_is_unknown_is_passed_over_and_one_that_is_absent_takes_its_default():
    assert restore(1, "options", {"seed": 4, "colour": "red"}) == ms.Options(seed=4)


def test_a_private_object_without_a_record_is_refused_and_not_named(selection):
    with pytest.raises(pickle.PicklingError, match="Container has no record"):
        pickle.dumps(dataclasses.replace(selection, stopped=CONTAINER))


def test_a_selection_imports_no_storage():
    with start_python("-c", "import sys, runs; runs.small_selection(); print(*sys.modules)") as own:
        modules = own.communicate()[0]
    assert "mlpselect._selection" in modules and "mlpselect._storage" not in modules


def test_a_damaged_pickle_is_refused():
    data = pickle.dumps(ms.Network(2, transform="log"))
    with pytest.raises(ms.InputError, match="pickle is damaged: its checksum"):
        pickle.loads(data.replace(b"log", b"lag"))
