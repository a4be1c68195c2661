"""The weights' covariance, in both of its forms, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mlpselect._core import Problem, Rows
from mlpselect._models.network import NetworkMember, WeightCovariance
from mlpselect._table.maps import InputMap

HIDDEN, WEIGHTS = (8,), 50  # with the teacher's 3 inputs and 2 outputs
NOISE = np.array([[0.5, 0.2], [0.2, 0.3]])
THETA = np.random.default_rng(0).normal(size=WEIGHTS)


def at(x):
    rows = Rows(x, np.zeros((len(x), 2)), np.ones(len(x)))
    return Problem(rows, HIDDEN, noise_covariance=NOISE)


def covariances(x, theta, factor, prior=()):
    posterior = WeightCovariance(factor, prior if len(prior) else None)
    fields = InputMap.identity(3), NOISE, HIDDEN, "tanh", theta, 0 * theta
    return NetworkMember(*fields, weight_covariance=posterior).forecast(x).function


@pytest.mark.parametrize(
    ("n", "precisions", "columns"),
    [
        (24, np.full(WEIGHTS, 0.1), 48),
        (26, np.full(WEIGHTS, 0.1), WEIGHTS),
        # The space of the rows needs one precision for all the weights that leave an input.
        (24, np.linspace(0.1, 2, WEIGHTS), WEIGHTS),
    ],
)
def test_the_smaller_factor_gives_the_inverse(core, teacher, n, precisions, columns):
    problem, new = at(teacher(n).x), at(teacher(300, seed=1).x)
    slopes = core.jacobian(problem, THETA)
    normal = np.einsum("kip,ij,kjq->pq", slopes, np.linalg.inv(NOISE), slopes)
    inverse = np.linalg.inv(normal + np.diag(precisions))

    factor, prior = core.weight_covariance(problem, THETA, precisions)
    assert factor.shape == (WEIGHTS, columns)
    product = factor @ factor.T
    assert_allclose(np.diag(prior) - product if prior.size else product, inverse, atol=1e-9)
    slopes = core.jacobian(new, THETA)
    found = covariances(new.rows.x, THETA, factor, prior)
    assert_allclose(found, slopes @ inverse @ slopes.transpose(0, 2, 1), atol=1e-8)


@pytest.mark.parametrize("shape", [(WEIGHTS, WEIGHTS), (WEIGHTS, 3)])
def test_a_factor_need_not_be_triangular(core, teacher, shape):
    new, factor = at(teacher(30).x), np.random.default_rng(1).normal(size=shape)
    moved = core.jacobian(new, THETA) @ factor
    found = covariances(new.rows.x, THETA, factor)
    assert_allclose(found, moved @ moved.transpose(0, 2, 1), atol=1e-9)


def test_a_factor_of_another_network_is_refused(core, teacher):
    with pytest.raises(ValueError, match="wrong shape"):
        covariances(teacher(5).x, THETA, np.eye(7))
