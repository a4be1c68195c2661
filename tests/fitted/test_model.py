import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mlpselect as ms
from made_up import curved, straight
from mlpselect._core import native


def through(layers, X, activation=np.tanh):
    for weights, bias in layers[:-1]:
        X = activation(X @ weights + bias)
    return X @ layers[-1][0] + layers[-1][1]


def test_the_linear_model_without_decay_is_least_squares():
    X, Y = straight()
    model = ms.fit(X, Y, 0, decay=0)
    solution = np.linalg.lstsq(np.c_[X, np.ones(len(X))], Y, rcond=None)[0]
    ((weights, bias),) = model.layers
    np.testing.assert_allclose(np.vstack([weights, bias]), solution, atol=1e-7)


@pytest.mark.parametrize("hidden", [0, 2, (3, 2)])
@pytest.mark.parametrize("activation", ["tanh", "logistic"])
@pytest.mark.parametrize("fields", [{}, {"components": 2}, {"inputs": [2, 0]}])
@pytest.mark.filterwarnings("ignore:Components are taken of columns as they are")
def test_layers_map_raw_inputs_to_the_predictions(hidden, activation, fields):
    X, Y = curved()
    X, Y = X * [1, 50, 0.1] + 7, Y * [3, 0.01] - 2
    model = ms.fit(X, Y, ms.Network(hidden, activation=activation, **fields), max_modes=1, starts=4)
    unit = np.tanh if activation == "tanh" else special.expit
    np.testing.assert_allclose(through(model.layers, X, unit), model.predict(X), atol=1e-9)


def test_one_mode_predicts_with_the_student_law_of_the_paper():
    (X, Y), (X_new, Y_new) = curved(), curved(20, seed=1)
    model, n = ms.fit(X, Y, 2, max_modes=1), len(X)
    errors = Y - model.predict(X)
    scatter = errors.T @ errors
    law = stats.multivariate_t(shape=scatter / (n + 1), df=2 * n + 2)
    # The noise floor and the rounding of the standardised data allow about 1e-7.
    expected = law.logpdf(Y_new - model.predict(X_new))
    np.testing.assert_allclose(model.log_density(X_new, Y_new), expected, atol=1e-6)
    np.testing.assert_allclose(model.noise_covariance, scatter / n, atol=1e-9)
    gaussian = stats.multivariate_normal(cov=scatter / n)
    assert model.log_likelihood == pytest.approx(gaussian.logpdf(errors).sum(), abs=1e-5)


def test_modes_are_mixed_with_the_weights_of_the_paper():
    X, Y = straight(80, slope=0)
    model, (n, d) = ms.fit(X, Y, 2), Y.shape
    mixture = model._trained.predictor
    assert len(mixture.members) > 1
    log_k, densities, means = [], [], []
    for member in mixture.members:
        means.append(member.outputs(member.inputs(X)) * Y.std(0) + Y.mean(0))
        scatter = (Y - means[-1]).T @ (Y - means[-1])
        penalty = 0.01 * member.theta @ member.theta
        log_k.append(-(n + (d + 1) / 2) * np.linalg.slogdet(scatter)[1] - penalty)
        law = stats.multivariate_t(shape=scatter / (n + 1), df=2 * n + 2)
        densities.append(law.pdf(Y - means[-1]))
    weights = special.softmax(log_k)
    np.testing.assert_allclose([mode.weight for mode in model.modes], weights, atol=1e-6)
    np.testing.assert_allclose(model.predict(X), np.tensordot(weights, means, 1), atol=1e-6)
    np.testing.assert_allclose(model.log_density(X, Y), np.log(weights @ densities), atol=1e-5)


@pytest.mark.parametrize("d", [1, 2, 4])
@pytest.mark.parametrize("freedom", [4.0, 346.0, np.inf])
def test_densities_agree_with_scipy(d, freedom):
    rng = np.random.default_rng(d)
    root, errors = rng.standard_normal((d, d + 2)), rng.standard_normal((7, d))
    law = stats.multivariate_t(shape=root @ root.T, df=freedom)
    np.testing.assert_allclose(
        native().log_student(errors, root @ root.T, freedom), law.logpdf(errors)
    )


def test_modes_report_their_symmetries_and_how_often_they_were_reached():
    X, Y = curved()
    assert ms.fit(X, Y, (3, 2), starts=4).modes[0].symmetry_factor == (6 * 8) * (2 * 4)
    assert 2 <= ms.fit(X, Y, 2, starts=16).modes[0].times_reached <= 16


def test_a_flat_y_gives_flat_results():
    X, Y = curved(outputs=1)
    flat, column = ms.fit(X, Y[:, 0], 2, starts=4), ms.fit(X, Y, 2, starts=4)
    assert flat.predict(X).shape == flat.interval(X)[0].shape == flat.std(X).shape == (120,)
    np.testing.assert_array_equal(flat.predict(X), column.predict(X)[:, 0])


def test_named_columns_are_matched_in_any_order_and_others_ignored():
    X, Y = curved()
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = ms.fit(frame, Y, 2, starts=4)
    shuffled = frame[["c", "a", "b"]].assign(name="text")
    np.testing.assert_array_equal(model.predict(shuffled), model.predict(X))
    with pytest.raises(ms.InputError, match="'b'"):
        model.predict(frame[["a", "c"]])


def test_a_pickled_model_calibrates_and_predicts_the_same():
    X, Y = curved()
    model = ms.fit(X, Y, 2, starts=4)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.interval(X), model.interval(X))


def test_changing_what_a_model_hands_out_does_not_change_the_model():
    X, Y = curved()
    model = ms.fit(X, Y, (2, 2), starts=4)
    before = model.predict(X)
    for weights, bias in model.layers:
        weights[:] = bias[:] = 0
    np.testing.assert_array_equal(model.predict(X), before)
    with pytest.raises(AttributeError):
        model.objective = 0


def test_a_row_of_weight_two_counts_as_two_rows():
    X, Y = straight(40)
    weights = np.r_[np.full(10, 2), np.ones(30)]
    twice = np.r_[np.arange(40), np.arange(10)]
    np.testing.assert_allclose(
        ms.fit(X, Y, 0, decay=0, weights=weights).predict(X),
        ms.fit(X[twice], Y[twice], 0, decay=0).predict(X),
        atol=1e-6,
    )


def test_fitting_a_saturated_network_warns():
    with pytest.warns(ms.SelectionWarning, match="saturated"):
        ms.fit(*curved(12), 5, starts=2)
