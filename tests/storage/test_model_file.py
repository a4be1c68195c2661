import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import mlpselect as ms
from edited import changed, header_of, refusals_of_changes
from mlpselect import load
from mlpselect._storage.model_file import CONTAINER
from varied_models import CASES, model, new_rows, plant

MEMBER = ("predictor", "members", 0)
seal = CONTAINER.seal


def answers(fitted, X, Y):
    return [
        fitted.predict(X),
        *fitted.interval(X, 0.9),
        fitted.log_density(X, Y),
        fitted.covariance(X),
        fitted.region(X).radius,
        fitted.sample(X, 3),
        fitted.distance(X),
        fitted.jacobian(X),
        fitted.noise_covariance,
    ]


@pytest.fixture
def path(tmp_path):
    model("evidence").save(tmp_path / "m.model")
    return tmp_path / "m.model"


def change(path, place, value):
    path.write_bytes(changed(path.read_bytes(), ("model", *place), value))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning")
def test_a_loaded_model_answers_bit_for_bit_the_same(name, tmp_path):
    fitted, rows = model(name), new_rows(name)
    fitted.save(tmp_path / "first")
    loaded = pickle.loads(pickle.dumps(load(tmp_path / "first")))
    for copy in (loaded, load(tmp_path / "first")):
        for ours, theirs in zip(answers(fitted, *rows), answers(copy, *rows), strict=True):
            np.testing.assert_array_equal(ours, theirs)
    for field in ("network", "options", "modes", "input_names", "output_names", "log_evidence"):
        assert getattr(loaded, field) == getattr(fitted, field)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
@pytest.mark.parametrize("seed", range(8))
def test_random_tables_in_extreme_units_survive_saving(seed, tmp_path):
    rng = np.random.default_rng(seed)
    n, p, d = (3, 1, 1) if seed == 0 else rng.integers([12, 1, 1], [40, 5, 3])
    X = rng.standard_normal((n, p)) * 10.0 ** rng.integers(-140, 140, p)
    Y = rng.standard_normal((n, d)) * 10.0 ** rng.integers(-100, 100, d)
    fitted = ms.fit(X, Y, seed % 2, starts=2, threads=1)
    fitted.save(tmp_path / "m")
    assert load(tmp_path / "m").predict_frame(X).equals(fitted.predict_frame(X))
    assert np.isfinite(fitted.predict_frame(X).to_numpy(float)).all()


def test_explicit_folds_are_left_out(tmp_path):
    rows = np.arange(40)
    folds = [(rows[rows % 4 != k], rows[rows % 4 == k]) for k in range(4)]
    ms.fit(*plant(40, 0), 0, folds=folds, threads=1).save(tmp_path / "m")
    assert load(tmp_path / "m").options.folds is None


def test_options_can_be_added_later(path):
    options = header_of(path.read_bytes())["model"]["options"]
    del options["shuffle"]
    change(path, ["options"], options | {"from_the_future": [1]})
    assert load(path).options == model("evidence").options


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ms.InputError, match="No space left"):
        model("linear").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: pickle.dumps([1]), "not an mlpselect model"),
        (lambda data: data.replace(b"model 3", b"model 4", 1), "version 4, which is newer"),
        (lambda data: data[:-8], "cut short"),
        (lambda data: data + b"\n", "extra bytes"),
        (lambda data: data.replace(b"\n", b"\r\n"), "line ends"),
        (lambda data: data.replace(b"steel", b"stool"), "checksum"),
        (lambda data: seal(b"[" * 100_000 + b"\n", b""), "not JSON"),
    ],
)
def test_damage_is_named(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ms.InputError, match=f"m.model.*{message}"):
        load(path)


def test_no_changed_bit_goes_unnoticed(path):
    data, rng = path.read_bytes(), np.random.default_rng(0)
    for at in [*range(110), *rng.integers(len(data), size=100)]:
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << rng.integers(8)]) + data[at + 1 :])
        with pytest.raises(ms.InputError):
            load(path)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((*MEMBER, "hidden"), [4], "an array has the wrong length"),
        (("spec", "hidden"), [4], "led by the model that spec names"),
        ((*MEMBER, "hidden"), "wide", r"members\[0\].hidden should be of the type"),
        ((*MEMBER, "activation"), "relu", "'tanh' or 'logistic'"),
        ((*MEMBER, "weight_covariance"), None, "weight_covariance should be given"),
        ((*MEMBER, "weight_covariance", "factor", "shape"), [2, 2], "parts do not fit"),
        ((*MEMBER, "theta", "at"), 10**6, "within the file's numbers"),
        ((*MEMBER, "inputs"), {"same": 99}, "an earlier record"),
        ((*MEMBER, "inputs", "steps"), ["savgol:99:2:0"], "no wider"),
        (("predictor", "shares", "at"), 0, "total of 1"),
        (("used_inputs",), [0], "should be distinct positions among used_inputs"),
        (("calibration",), {"record": "deferred", "work": "calibrate"}, "a record with 'value'"),
        (("options", "seed"), -1, "seed must be"),
    ],
)
def test_parts_that_do_not_fit_are_named(path, place, value, message):
    change(path, place, value)
    with pytest.raises(ms.InputError, match=message):
        load(path)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (
            ("spec", "record"),
            "oracle_spec",
            "'oracle_spec', which needs a newer mlpselect. Upgrade",
        ),
        (("spec",), {"record": "polynomial_spec"}, "spec should be a record with 'degree'"),
        (("spec", "degree"), -1, "degree must be"),
        (("spec",), {"record": "yardstick_spec", "estimator": 1}, "kind of model"),
        (("spec",), {"record": "network_spec", "hidden": 1}, "led by the model that spec names"),
        ((*MEMBER, "spreads"), [], "of each output once"),
    ],
)
def test_a_candidate_that_does_not_fit_is_named(tmp_path, place, value, message):
    model("polynomial").save(path := tmp_path / "m")
    change(path, place, value)
    with pytest.raises(ms.InputError, match=message):
        load(path)


@pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning")
@pytest.mark.parametrize(
    "name", ["evidence", "mixed", "polynomial", "factors", "process", "sampled"]
)
def test_a_changed_header_is_refused_or_gives_a_working_model(name, tmp_path, quiet):
    model(name).save(path := tmp_path / "m")
    assert 80 < refusals_of_changes(path.read_bytes(), new_rows(name)[0], path, 120) < 120


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_huge_claims_and_bombs_are_refused_in_little_memory(path):
    folder, data = path.parent, path.read_bytes()
    for name, place, value in [
        ("layer", (*MEMBER, "hidden"), [10**9]),
        ("layers", (*MEMBER, "hidden"), [1000] * 16),
        ("shape", ("domain", "value", "landmarks", "shape"), [10**9, 10**9]),
    ]:
        (folder / name).write_bytes(data)
        change(folder / name, place, value)
    (folder / "count").write_bytes(seal(b"{}\n", b"").replace(b"numbers 0", b"numbers 999999999"))
    (folder / "lists").write_bytes(seal(b"[" + b"[]," * 1_390_000 + b"0]\n", b""))
    (folder / "header").write_bytes(seal(b" " * 5_000_000 + b"{}\n", b""))
    with zipfile.ZipFile(folder / "zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", bytes(10**7))
    path.unlink()
    script = """
import resource, sys
from mlpselect import InputError, load
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
for path in sys.argv[1:]:
    try:
        load(path)
    except InputError:
        print("refused")
"""
    command = [sys.executable, "-c", script, *map(str, folder.iterdir())]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.stdout.split() == ["refused"] * 7, result.stderr
