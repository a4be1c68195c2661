"""The weights' covariance, in both of its forms, against NumPy."""

import numpy as np
import pytest
from mlpselect._core.evidence import EvidenceJob
from numpy.testing import assert_allclose

from mlpselect._core import Problem, Rows

HIDDEN, WEIGHTS = (8,), 50  # with the teacher's 3 inputs and 2 outputs
NOISE = np.array([[0.5, 0.2], [0.2, 0.3]])
THETA = np.random.default_rng(0).normal(size=WEIGHTS)


def at(x):
    rows = Rows(x, np.zeros((len(x), 2)), np.ones(len(x)))
    return Problem(rows, HIDDEN, noise_covariance=NOISE)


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
    slopes = np.stack(core.jacobian(problem, THETA), axis=1)
    normal = np.einsum("kip,ij,kjq->pq", slopes, np.linalg.inv(NOISE), slopes)
    inverse = np.linalg.inv(normal + np.diag(precisions))

    factor, prior = core.weight_covariance(problem, THETA, precisions)
    assert factor.shape == (WEIGHTS, columns)
    product = factor @ factor.T
    assert_allclose(np.diag(prior) - product if prior.size else product, inverse, atol=1e-9)
    slopes = np.stack(core.jacobian(new, THETA), axis=1)
    found = core.output_covariances(new, THETA, factor, prior).T.reshape(-1, 2, 2)
    assert_allclose(found, slopes @ inverse @ slopes.transpose(0, 2, 1), atol=1e-8)


@pytest.mark.parametrize("shape", [(WEIGHTS, WEIGHTS), (WEIGHTS, 3)])
def test_a_factor_need_not_be_triangular(core, teacher, shape):
    new, factor = at(teacher(30).x), np.random.default_rng(1).normal(size=shape)
    moved = np.stack(core.jacobian(new, THETA), axis=1) @ factor
    found = core.output_covariances(new, THETA, factor, np.empty(0)).T.reshape(-1, 2, 2)
    assert_allclose(found, moved @ moved.transpose(0, 2, 1), atol=1e-9)


@pytest.mark.parametrize("freedom", [np.inf, 4])
@pytest.mark.parametrize("n", [10, 20, 28, 60])
def test_held_out_rows_get_the_error_bars_of_the_saved_covariance(core, teacher, n, freedom):
    rows, x = teacher(n), teacher(9, seed=1).x
    job = EvidenceJob(Problem(rows, HIDDEN, noise_freedom=freedom), 1, 1, 0, probe=x)
    ((fit,),) = EvidenceJob.run([job], 1)
    fitted = Problem(rows, HIDDEN, noise_covariance=fit.covariance, noise_freedom=freedom)
    saved = core.weight_covariance(fitted, fit.theta, fit.precisions)
    found = core.output_covariances(at(x), fit.theta, *saved).T.reshape(-1, 2, 2)
    np.testing.assert_allclose(found, fit.probe_covariances, rtol=1e-6)


def test_a_factor_of_another_network_is_refused(core, teacher):
    with pytest.raises(ValueError, match="does not fit"):
        core.output_covariances(at(teacher(5).x), THETA, np.eye(7), np.empty(0))
