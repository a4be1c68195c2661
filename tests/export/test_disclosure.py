"""What is handed over holds no training row, unless it is asked to, and then it says so."""

import re
import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import mlpselect as ms
import spectral
from export.written import count_found, header_of, run, scores_of, text_of
from mlpselect._export.answers import questions_for

FORMS = ["c", "onnx", "html", "xlsx"]
QUICK = {"folds": 3, "threads": 1}
FROZEN = Path(__file__).parents[1] / "release" / "frozen"


def recipes(n=27, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (n, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * rng.normal(size=n)


def quietly(function, *arguments, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.SelectionWarning)
        return function(*arguments, **keywords)


@cache
def process():
    return quietly(ms.fit, *recipes(), ms.GaussianProcess(), **QUICK)


def in_every_basis(x, model, folder):
    """Raw, standardised, and as the scores of the outside mark."""
    quietly(model.save, folder / "whole.model")
    domain = header_of(folder / "whole.model")["domain"]
    return np.vstack([x, (x - x.mean(axis=0)) / x.std(axis=0), scores_of(x, domain)])


def imitated(model, path, **keywords):
    """The loss that the export states."""
    with pytest.warns(ms.SelectionWarning, match="imitation") as caught:
        model.export(path, **keywords)
    (warning,) = caught
    assert warning.category is ms.SelectionWarning
    stated = re.search(r"RMSE by ([\d.]+)%", str(warning.message))
    assert stated[0].encode() in text_of(path)
    return (float(stated[1]) + 0.05) / 100  # the most that rounds to it


def rmse(errors):
    return np.sqrt(np.mean(errors**2, axis=0))


@pytest.mark.parametrize("form", FORMS)
def test_a_process_is_exported_without_its_rows_unless_it_is_to_be_exact(form, tmp_path):
    rows, path = in_every_basis(recipes()[0], process(), tmp_path), tmp_path / f"m.{form}"
    imitated(process(), path, intervals=True)
    assert count_found(rows, path) == 0
    with pytest.warns(ms.TrainingRowsWarning, match="27 rows"):
        process().export(path, exact=True)
    assert count_found(rows, path) == 27


def test_the_imitation_loses_what_it_says_and_marks_the_same_rows(tmp_path):
    loss = imitated(process(), tmp_path / "m.onnx", intervals=True)
    X, y = recipes(2000, 1)
    X, y = X[inside := ~process().outside(X)], y[inside]
    found, _, lower, upper = (each.ravel() for each in run(tmp_path / "m.onnx", X))
    own, (own_lower, own_upper) = process().predict(X), process().interval(X)
    assert 0 < rmse(found - own) < np.sqrt((1 + 3 * loss) ** 2 - 1) * rmse(own - y)
    covered = np.mean((own_lower < y) & (y < own_upper))
    assert np.mean((lower < y) & (y < upper)) > covered - 0.02
    np.testing.assert_allclose(run(tmp_path / "m.onnx", 2 * X)[1], process().distance(2 * X))


def waves(n, seed):
    X = np.random.default_rng(seed).uniform(size=(n, 2))
    return X, np.sin(16 * X).prod(axis=1, keepdims=True)


def test_a_surface_too_wavy_for_a_small_network_is_imitated_by_a_process(tmp_path):
    (X, y), (X_new, y_new) = waves(500, 0), waves(500, 1)
    model = quietly(ms.fit, X, y, ms.GaussianProcess(), **QUICK)
    assert quietly(model.compact).network.loss > 0.1
    imitated(model, tmp_path / "m.onnx")
    assert rmse(run(tmp_path / "m.onnx", X_new)[0] - y_new) < 1.1 * rmse(
        model.predict(X_new) - y_new
    )
    assert count_found(in_every_basis(X, model, tmp_path), tmp_path / "m.onnx") == 0


def test_a_model_that_cannot_be_imitated_closely_is_refused(tmp_path):
    """Twelve exact outputs have more detail than the rows' stand-ins can hold."""
    rng = np.random.default_rng(0)
    X, (first, second) = rng.uniform(size=(400, 3)), rng.normal(size=(2, 3, 12))
    given = ms.GaussianProcess(length_scale=1.5, signal_std=1, noise_std=0)
    model = quietly(ms.fit, X, np.sin(5 * X @ first) * np.cos(3 * X @ second), given, **QUICK)
    with pytest.raises(ms.InputError, match=r"RMSE by \d+%.*10%.*exact=True\."):
        model.export(tmp_path / "m.c")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("spec", [2, ms.Polynomial(2), ms.PLS(2), ms.Network(3, prior="sampled")])
def test_a_model_that_needs_no_rows_is_exported_as_it_is(spec, tmp_path):
    model, X = quietly(ms.fit, *recipes(), spec, **QUICK), recipes(20, 1)[0]
    model.export(tmp_path / "m.onnx", intervals=True)
    expected = model.predict(X), model.distance(X), *model.interval(X)
    for found, own in zip(run(tmp_path / "m.onnx", X), expected, strict=True):
        np.testing.assert_allclose(found.ravel(), own, rtol=1e-7)
    model.save(tmp_path / "m.model")
    assert header_of(tmp_path / "m.model")["training_rows"] == []
    assert count_found(in_every_basis(recipes()[0], model, tmp_path), tmp_path / "m.model") == 0


def test_a_network_with_more_weights_than_rows_keeps_its_uncertainty_to_itself(tmp_path):
    X, y = recipes(12)
    model = quietly(ms.fit, X, y, 4, prior="evidence", **QUICK)
    with pytest.warns(ms.TrainingRowsWarning, match="more parameters than observations"):
        model.save(tmp_path / "m.model")
    # The factor's first column has, for each unit, a multiple of one row's (z, 1).
    spread = header_of(tmp_path / "m.model")["predictor"]["members"][0]["weight_covariance"]
    unit = (spread["factor"][:, 0] / spread["prior_variances"])[:4]
    assert cdist([unit[:3] / unit[3]], (X - X.mean(axis=0)) / X.std(axis=0)).min() < 1e-6
    model.export(tmp_path / "m.onnx")  # without intervals, nothing is given away
    assert imitated(model, tmp_path / "m.onnx", intervals=True) < 0.001
    assert count_found(spread["factor"].T, tmp_path / "m.onnx") == 0
    np.testing.assert_allclose(run(tmp_path / "m.onnx", X)[0].ravel(), model.predict(X))


def test_a_polynomial_with_more_terms_than_rows_says_that_it_holds_them(tmp_path):
    model = quietly(ms.fit, *recipes(12), ms.Polynomial(3), **QUICK)
    with pytest.warns(ms.TrainingRowsWarning, match="more parameters than observations"):
        model.save(tmp_path / "m.model")


def test_a_compact_model_holds_no_row_and_the_whole_one_says_that_it_does(tmp_path):
    rows = in_every_basis(recipes()[0], process(), tmp_path)
    (note,) = header_of(tmp_path / "whole.model")["training_rows"]
    assert "27 rows" in note
    quietly(process().compact, recipes()[0]).save(tmp_path / "m.model")
    assert count_found(rows, tmp_path / "m.model") == 0


@pytest.mark.parametrize("name", ["records/process", "records/compact", "records/polynomial"])
def test_a_file_of_an_earlier_release_is_handed_over_without_its_rows(name, tmp_path):
    model, domain = ms.load(path := FROZEN / f"{name}.model"), header_of(path)["domain"]
    for rows in domain["landmarks"], domain["extent"]["rows"]:
        for form in FORMS:
            quietly(model.export, tmp_path / f"m.{form}")
            assert count_found(rows, tmp_path / f"m.{form}") == 0
        quietly(model.compact, loss=0.5).save(tmp_path / "small.model")
        assert count_found(rows, tmp_path / "small.model") == 0
    for write, file in (model.save, "m.model"), (lambda p: model.export(p, exact=True), "m.c"):
        with pytest.warns(ms.TrainingRowsWarning) as caught:
            write(tmp_path / file)
        assert "before mlpselect 0.2.0" in str(caught[0].message)
        assert count_found(domain["landmarks"], tmp_path / file) == len(domain["landmarks"])


@pytest.mark.parametrize("path", sorted(FROZEN.rglob("*.model")), ids=lambda path: path.stem)
def test_no_stored_models_landmarks_are_exported(path, tmp_path):
    header = header_of(path)
    quietly(ms.load(path).export, tmp_path / "m.c", intervals=True)
    for domain in filter(None, (each["domain"] for each in [header, *header.get("transfers", [])])):
        assert count_found(domain["landmarks"], tmp_path / "m.c") == 0


@pytest.mark.parametrize("transferred", [False, True])
def test_spectra_are_exported_small_and_without_the_brightest_one(transferred, tmp_path):
    (X, Y), (X_new, Y_new) = (spectral.mixtures(n, s, 120, 1e-3) for n, s in [(40, 0), (200, 1)])
    model, secret = quietly(ms.fit, X, Y, ms.BandProcess(4), **QUICK), X.to_numpy()
    if transferred:
        model = quietly(model.transfer, 1.05 * X[:12] + 0.02, X_original=X[:12])
        X_new, secret = 1.05 * X_new + 0.02, np.vstack([secret, 1.05 * secret + 0.02])
    imitated(model, tmp_path / "m.onnx", intervals=True)
    found, distance, lower, upper = run(tmp_path / "m.onnx", X_new)
    assert (rmse(found - Y_new) < 1.1 * rmse(model.predict(X_new) - Y_new)).all()
    assert np.mean((lower < Y_new) & (Y_new < upper)) > 0.9
    np.testing.assert_allclose(distance, model.distance(X_new), rtol=1e-6)
    imitated(model, tmp_path / "m.html")
    quietly(model.compact, max_weights=300).save(tmp_path / "m.model")
    for name in "m.html", "m.model":
        # A spectrum is the brightest in a whole run of channels, if not in all.
        assert count_found(secret.reshape(-1, 20), tmp_path / name) == 0
        assert (tmp_path / name).stat().st_size < 500_000


def test_trains_blend_fits_a_workbook_and_gives_a_small_c_file(tmp_path):
    X, y = recipes(300)
    model = quietly(ms.train, X, np.c_[y, np.abs(X[:, 0] - X[:, 1]) + y], threads=1).model
    for form in "xlsx", "c":
        assert imitated(model, tmp_path / f"m.{form}", intervals=True) < 0.05
    quietly(model.export, tmp_path / "exact.c", intervals=True, exact=True)
    assert (tmp_path / "m.c").stat().st_size < 600_000 < (tmp_path / "exact.c").stat().st_size


def test_the_command_notes_the_loss_or_the_rows(tmp_path):
    def export(*flags):
        command = [sys.executable, "-m", "mlpselect", "export", "m.model", "--output", "m.c"]
        done = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, check=True)
        return " ".join(done.stderr.decode().split())

    quietly(process().save, tmp_path / "m.model")
    assert re.match(r"Note: The model needs its training rows.* RMSE by [\d.]+%.*--exact", export())
    assert export("--exact").startswith("Note: A Gaussian process holds its training rows")


def test_an_imitation_learns_the_points_of_a_grid_that_were_not_run():
    rng = np.random.default_rng(0)
    cells = rng.permutation(np.indices((10, 10, 8)).reshape(3, -1).T)
    X = np.hstack([np.eye(10)[cells[:, j]][:, :count] for j, count in enumerate((10, 10, 8))])
    y = X @ rng.normal(size=28) + 0.1 * rng.normal(size=800)
    given = ms.GaussianProcess(length_scale=3, signal_std=2, noise_std=0.1)
    model = quietly(ms.fit, X[:640], y[:640], given, **QUICK)
    taught = questions_for(model._trained, None, (3, 3_000), rng)
    assert np.mean([(taught == row).all(axis=1).any() for row in X[640:]]) > 0.75
