"""Many rows go through a model in blocks: the same answers, in memory that does not grow."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import mlpselect as ms
from export import kinds
from mlpselect._fitted import prediction as blocks
from mlpselect._models import predictor
from varied_models import QUICK

NETWORKS = ["linear", "logistic", "evidence", "log", "snv", "wide", "mixed", "constant_leader"]
KINDS = ["evidence", "log", "factors", "polynomial", "process", "sampled", "blend"]


def answers(model, X, Y):
    parts = model.distance_parts(X)
    return [
        model.predict(X),
        *model.interval(X, 0.9),
        model.std(X, noise=False),
        model.covariance(X),
        model.region(X).centre,
        model.log_density(X, Y),
        model.jacobian(X),
        model.distance(X),
        parts.t2,
        parts.ratios["neighbour"],
        model.predict_frame(X).to_numpy(float),
    ]


@pytest.fixture
def small_blocks(monkeypatch):
    def use():
        monkeypatch.setattr(blocks, "_CELLS_OF_A_BLOCK", 1)

    return use


def on_any_threads(model):
    trained = model._trained
    return ms.Model(replace(trained, predictor=replace(trained.predictor, threads=None)))


@pytest.fixture(scope="module")
def five_outputs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    Y = np.tanh(X @ rng.normal(size=(3, 5))) + rng.normal(size=(60, 5)) / 10
    return on_any_threads(ms.fit(X, Y, 2, prior="evidence", **QUICK))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_core_gives_the_mixture_that_numpy_gives(name):
    trained = kinds.model(name)._trained
    mixture, x = trained.predictor, trained.read_inputs(kinds.rows_for(name)[0])
    each = [member.forecast(member.inputs(x)) for member in mixture.members]
    means, shares = np.array([own.mean for own in each]), mixture.shares
    centre = np.tensordot(shares, means, 1)
    for _ in range(0 if mixture.reach is None else predictor.AVERAGING_ROUNDS):
        pulls = shares[:, None, None] / np.hypot(1, (means - centre) / mixture.reach)
        centre = (pulls * means).sum(axis=0) / pulls.sum(axis=0)
    offsets = means - centre
    functions = [own.function for own in each] + offsets[..., None] * offsets[..., None, :]

    found = mixture.forecast(x)
    np.testing.assert_allclose(found.mean, centre, rtol=1e-9, atol=1e-11)
    np.testing.assert_array_equal(found.mean, mixture.centre(x))
    np.testing.assert_allclose(found.function, np.tensordot(shares, functions, 1), atol=1e-11)
    np.testing.assert_allclose(found.noise[-1], mixture.typical_noise)


@pytest.mark.parametrize("name", KINDS)
def test_blocks_give_what_one_pass_gives(name, small_blocks):
    model, (X, Y) = kinds.model(name), kinds.table(name, 60, 2)
    whole = answers(model, X, Y)
    small_blocks()
    for expected, found in zip(whole, answers(model, X, Y), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


def test_a_fault_in_a_late_block_is_named_by_its_place_in_the_whole_table(
    five_outputs, small_blocks
):
    small_blocks()
    X = np.ones((100, 3))
    X[[70, 99], 1] = np.nan
    for table in X, X.astype(np.float32), pd.DataFrame(X):
        with pytest.raises(ms.InputError, match=r"'x2' .* in 2 rows \(first: row 71\)"):
            five_outputs.predict(table)
    for value, words in (np.inf, "is infinite"), (-1e200, "exceeds"):
        with pytest.raises(ms.InputError, match=words):
            five_outputs.predict(np.array([[0, value, 0]]))
    with pytest.raises(ms.InputError, match="is empty"):
        five_outputs.predict(X[:0])


def test_the_callers_array_is_left_as_it_was_in_any_layout(five_outputs):
    X = np.random.default_rng(1).normal(size=(30, 3))
    X.flags.writeable = False
    for same in np.asfortranarray(X), np.repeat(X, 2, axis=0)[::2], X.tolist():
        np.testing.assert_array_equal(five_outputs.interval(same), five_outputs.interval(X))


@pytest.mark.parametrize("name", KINDS)
def test_many_rows_get_the_same_bits_on_any_threads(name, monkeypatch):
    model, (X, Y) = kinds.model(name), kinds.table(name, 1_500, 2)
    monkeypatch.setattr(predictor, "_WORK_OF_A_THREAD", 1)
    monkeypatch.setattr(predictor, "default_threads", lambda: 3)
    alone, shared = answers(model, X, Y), answers(on_any_threads(model), X, Y)
    for found, threaded in zip(alone, shared, strict=True):
        np.testing.assert_array_equal(threaded, found)


def test_rows_are_shared_out_within_the_hosts_limit_and_the_models_own(five_outputs, monkeypatch):
    def threads(model, rows):
        return model._trained.predictor._threads_for(np.zeros((rows, 3)))

    with threadpool_limits(1):
        assert threads(five_outputs, 100_000) == 1
    monkeypatch.setattr(predictor, "default_threads", lambda: 2)
    assert (threads(five_outputs, 1), threads(five_outputs, 100_000)) == (0, 2)
    assert threads(kinds.model("evidence"), 100_000) == 1


@pytest.mark.parametrize("call", ["predict", "std", "distance", "predict_frame"])
def test_memory_beyond_the_answer_does_not_grow_with_the_rows(five_outputs, call):
    X = pd.DataFrame(
        np.random.default_rng(1).normal(size=(200_000 if call == "predict" else 30_000, 3))
    )
    with threadpool_limits(1):
        getattr(five_outputs, call)(X[:2])
        tracemalloc.start()
        try:
            answer = getattr(five_outputs, call)(X)
            held, most = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert len(answer) == len(X)
    assert most - held < 1.5 * 8 * blocks._CELLS_OF_A_BLOCK
