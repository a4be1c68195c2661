"""`Model.compact`, judged on new rows and against the function that made them."""

import pickle
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
import spectral
from export import kinds
from mlpselect._cli import main
from varied_models import QUICK

LOSS = 0.02


def rows(n, seed):
    """The noise of `lift` grows sixfold with the speed."""
    rng = np.random.default_rng(seed)
    speed, angle = rng.uniform(-1, 1, (2, n))
    X = pd.DataFrame({"speed": 20 + 5 * speed, "angle": angle, "hull": rng.choice(["a", "b"], n)})
    drag = np.sin(2.5 * speed) + angle**2 + (X.hull == "b") / 2 + 0.1 * rng.normal(size=n)
    lift = 30 * speed * angle + (3.5 + 2.5 * speed) * rng.normal(size=n)
    return X, pd.DataFrame({"drag": drag, "lift": lift})


X_NEW, Y_NEW = rows(1000, 1)


@cache
def process():
    return ms.fit(*rows(80, 0), ms.GaussianProcess(), **QUICK)


@cache
def small():
    return process().compact(loss=LOSS)


def rmse(model, X=X_NEW, Y=Y_NEW):
    return np.sqrt(np.mean((model.predict(X) - np.asarray(Y)) ** 2, axis=0))


def test_the_error_on_new_rows_rises_by_about_the_stated_loss():
    assert small().n_parameters <= 300
    assert 0 < small().network.loss <= LOSS
    assert (rmse(small()) < (1 + 2 * LOSS) * rmse(process())).all()
    gaps = np.sqrt(np.mean((small().predict(X_NEW) - process().predict(X_NEW)) ** 2, axis=0))
    found = np.sqrt(1 + gaps**2 / np.mean(process().std(X_NEW) ** 2, axis=0)).max() - 1
    # The loss is stated for the worst kind of row, such as those at the domain's edge.
    assert 0.25 < found / small().network.loss < 1.5


def test_a_larger_loss_buys_a_smaller_network():
    rough = process().compact(loss=0.5)
    assert rough.n_parameters < small().n_parameters
    assert LOSS < rough.network.loss <= 0.5


def test_the_spread_follows_noise_that_depends_on_the_row():
    X, Y = rows(200, 0)
    sampled = ms.fit(X, Y.lift, 4, prior="sampled", **QUICK | {"starts": 1})
    imitation = sampled.compact()
    spread = imitation.std(X_NEW)
    assert spread[X_NEW.speed > 23].mean() > 2 * spread[X_NEW.speed < 17].mean()
    assert np.log(spread / sampled.std(X_NEW)).std() < LOSS**0.5
    lower, upper = imitation.interval(X_NEW, 0.9)
    assert Y_NEW.lift.between(lower, upper).mean() == pytest.approx(0.9, abs=0.05)


def test_a_linear_model_stays_itself():
    linear = ms.fit(*rows(80, 0), 0, **QUICK)
    imitation = linear.compact()
    assert imitation.network.hidden == ()
    np.testing.assert_allclose(imitation.predict(X_NEW), linear.predict(X_NEW), atol=1e-3)


def test_too_few_weights_warn_and_the_intervals_allow_for_it():
    with pytest.warns(ms.SelectionWarning, match="at most 30 weights .* Raise max_weights"):
        rough = process().compact(max_weights=30)
    assert rough.n_parameters <= 30
    rise = (rmse(rough) / rmse(process())).max() - 1
    assert rise > 0.5
    assert rough.network.loss == pytest.approx(rise, rel=0.5)
    assert (rough.score(X_NEW, Y_NEW).coverage > 0.9).all()


def test_it_is_an_ordinary_model_that_holds_no_training_outputs(tmp_path):
    X = X_NEW[:20]
    small().save(tmp_path / "m.model")  # a TrainingRowsWarning would be an error here
    for copy in (ms.load(tmp_path / "m.model"), pickle.loads(pickle.dumps(small()))):
        np.testing.assert_array_equal(copy.interval(X), small().interval(X))
        assert copy.network == small().network
    step = small().predict(X.assign(speed=X.speed + 1e-6)) - small().predict(X)
    np.testing.assert_allclose(small().jacobian(X)[:, :, 0], step / 1e-6, atol=1e-4)
    np.testing.assert_allclose(small().sample(X, 4000).std(axis=0), small().std(X), rtol=0.1)
    assert small().outside(X.assign(speed=60.0)).all()
    best = small().optimize({"drag": "min"}).iloc[0]
    assert (best.speed, best.angle, best.hull) == (
        pytest.approx(20 - np.pi, abs=0.7),
        pytest.approx(0, abs=0.25),
        "a",
    )


def test_the_seed_alone_decides_and_a_loaded_model_gives_the_same(tmp_path):
    with pytest.warns(ms.TrainingRowsWarning):
        process().save(tmp_path / "m.model")
    first, again, other = (
        model.compact(loss=0.5, seed=seed).predict(X_NEW)
        for model, seed in [(process(), 3), (ms.load(tmp_path / "m.model"), 3), (process(), 4)]
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_given_rows_say_where_it_must_be_close():
    corner = X_NEW[(X_NEW.speed > 23) & (X_NEW.angle > 0.5)]
    local = process().compact(corner)
    assert local.n_parameters < 0.7 * small().n_parameters
    gaps = (local.predict(corner) - process().predict(corner)) / process().std(corner)
    assert np.mean(gaps**2) < 2.5 * LOSS


@pytest.mark.usefixtures("quiet")
def test_spectra_are_read_through_a_few_directions():
    (X, Y), (X_new, Y_new) = (spectral.mixtures(n, s, channels=90) for n, s in [(60, 0), (300, 1)])
    model = ms.fit(X, Y, ms.Polynomial(1), **QUICK)
    imitation = model.compact(max_weights=200)
    assert (rmse(imitation, X_new, Y_new) < 1.05 * rmse(model, X_new, Y_new)).all()


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize("outliers", [2, 4])
def test_outliers_do_not_hide_the_loss(outliers):
    """They widen the intervals and the expected RMSE, beside which even a plane looks close."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (580, 2))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + 0.03 * rng.normal(size=len(X))
    y[:outliers] += 10 * (-1) ** np.arange(outliers)
    model = ms.fit(X[:80], y[:80], 5, prior="evidence", noise="student", **QUICK)
    before = rmse(model, X[80:], y[80:])
    assert before < 0.1
    assert rmse(model.compact(), X[80:], y[80:]) < 1.1 * before
    plane = model.compact(max_weights=9)
    rise = rmse(plane, X[80:], y[80:]) / before - 1
    assert plane.network.loss == pytest.approx(rise, rel=0.5)
    assert rise > 3


@pytest.mark.usefixtures("quiet")
def test_the_cells_of_a_grid_that_were_not_run_keep_their_accuracy_and_coverage():
    lost = []
    for seed in range(4):  # of 60 cells, three more outside their intervals is no rarity
        rng = np.random.default_rng(seed)
        cells = rng.permutation(np.indices((8, 5, 4)).reshape(3, -1).T)
        X = np.hstack([np.eye(cells[:, j].max() + 1)[cells[:, j]] for j in range(3)])
        y = np.tanh(X @ rng.normal(size=17)) + 0.05 * rng.normal(size=len(X))
        model = ms.fit(X[:100], y[:100], ms.GaussianProcess(), **QUICK)
        before, after = (each.score(X[100:], y[100:]).iloc[0] for each in (model, model.compact()))
        assert after.rmse < 1.1 * before.rmse
        lost.append(before.coverage - after.coverage)
    assert np.mean(lost) < 0.05


@pytest.mark.slow
@pytest.mark.usefixtures("quiet")
def test_limits_transforms_and_missing_inputs_carry_over():
    model, (X, _) = kinds.model("limits"), kinds.table("limits", 200, 1)
    imitation = model.compact(max_weights=200)
    assert imitation.limits == {"z": (0, 4)}
    assert imitation.interval(X)[1][:, 1].max() == 4
    X = X[~model.outside(X)].assign(ab=lambda X: X.ab.mask(X.index % 2 == 0))
    assert np.median(abs(imitation.predict(X) - model.predict(X)) / model.std(X)) < 0.2


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"loss": 0}, "loss must"),
        ({"loss": 3}, "loss must"),
        ({"max_weights": 2.5}, "max_weights must"),
        ({"max_weights": 5}, "the smallest imitation of this model has 20 weights"),
        ({"X": X_NEW[:3]}, "too few rows"),
        ({"X": X_NEW[["speed", "hull"]]}, "angle"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises(ms.InputError, match=message):
        process().compact(**keywords)


def test_it_is_no_candidate():
    with pytest.raises(ms.InputError, match="no candidate"):
        ms.fit(*rows(30, 0), small().network)


def test_the_command_compacts_saves_and_exports(tmp_path, monkeypatch):
    def export(words):
        return CliRunner().invoke(main, ["export", "m.model", "--output", "m.c", *words.split()])

    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.TrainingRowsWarning)
        process().save("m.model")
    X_NEW[:50].to_csv("rows.csv", index=False)
    refused = export("--loss 0.5")
    assert (refused.exit_code, "Add --compact" in refused.stderr) == (2, True)
    done = export("--compact --max-weights 30 --rows rows.csv --save small.model")
    assert done.exit_code == 0
    assert f"Imitated with {ms.load('small.model').n_parameters} weights" in done.stderr
    assert "Warning: The closest imitation" in done.stderr
    assert "holds its training rows" not in done.stderr + (tmp_path / "m.c").read_text()
