"""The stacker, against SciPy and against blends whose right weights are known."""

import numpy as np
import pytest
from scipy.optimize import nnls

from mlpselect._validation.stacking import _centre_weights, _spread_weights, non_negative


@pytest.mark.parametrize("count", [1, 2, 5, 9])
def test_non_negative_least_squares_agrees_with_scipy(count):
    rng = np.random.default_rng(count)
    A = rng.standard_normal((50, 30, count)) + rng.standard_normal((50, 30, 1))
    b = rng.standard_normal((50, 30))
    found = non_negative(A.swapaxes(1, 2) @ A, np.einsum("srp,sr->sp", A, b), np.ones(count, bool))
    np.testing.assert_allclose(
        found, [nnls(*each)[0] for each in zip(A, b, strict=True)], atol=1e-9
    )


def centre_weights(errors):
    luck = np.random.default_rng(1).exponential(size=(24, errors.shape[1]))
    return _centre_weights(np.stack([errors, errors]), np.ones((1, errors.shape[1])), luck)[0]


def test_independent_errors_are_weighted_by_their_precisions():
    deviations = np.array([1, 1.1, 1.4])
    errors = deviations[:, None] * np.random.default_rng(0).standard_normal((3, 20_000))
    precisions = deviations**-2
    np.testing.assert_allclose(centre_weights(errors), precisions / precisions.sum(), atol=0.01)


def test_a_part_that_only_adds_noise_to_another_gets_no_weight():
    first, noise = np.random.default_rng(0).standard_normal((2, 5_000))
    np.testing.assert_array_equal(centre_weights(np.array([first, first + noise])), [1, 0])


@pytest.mark.parametrize(("freedom", "least", "most"), [(3, 2.5, 3.8), (1e6, 15, 30)])
def test_the_variance_goes_to_the_part_that_knows_it_with_the_right_tails(freedom, least, most):
    rng = np.random.default_rng(0)
    logs = rng.standard_normal((1, 2, 8_000))
    squares = 4 * np.exp(logs[:, :1]) * rng.standard_t(freedom, 8_000) ** 2
    spread, scale, found = _spread_weights(squares, 0 * squares, logs, np.ones_like(squares))
    assert spread[0, 0, 0] > 0.93
    assert scale[0, 0] == pytest.approx(4, rel=0.15)
    assert least <= found[0] <= most
