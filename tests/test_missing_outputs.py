"""Rows with only some outputs measured."""

import pickle

import numpy as np
import pytest
from scipy import stats

import mlpselect as ms
from mlpselect._core import Problem, Rows, native
from steps import fitted_network

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n, 2))
    y = np.tanh(2 * x[:, :1] - x[:, 1:]) * [1, -2, 3] + 0.1 * rng.normal(size=(n, 3))
    y += 0.1 * rng.normal(size=(n, 1))
    gaps = rng.random(y.shape) < 0.3
    gaps[gaps.all(axis=1), 0] = False
    return x, np.where(gaps, np.nan, y)


@pytest.fixture(scope="module")
def result():
    x, y = table(60)
    y[0] = np.nan
    return ms.train(x, y, test=table(300, 1), threads=1)


def test_the_density_is_the_marginal_one():
    errors, scale = table(12)[1], np.eye(3) + 0.7
    expected = [
        stats.multivariate_t(shape=scale[np.ix_(own, own)], df=5).logpdf(row[own])
        for row, own in zip(errors, ~np.isnan(errors), strict=True)
    ]
    assert native().log_student(errors, scale, 5) == pytest.approx(expected)


@pytest.mark.parametrize("inputs", [2, 40], ids=["weight space", "row space"])
def test_a_linear_model_has_the_exact_evidence_and_posterior(inputs):
    x, y = table(30)
    x = np.hstack([x, np.random.default_rng(1).normal(size=(30, inputs - 2))])
    (fit,) = fitted_network("evidence", Problem(Rows(x, y, np.ones(30)), ())).members
    own = ~np.isnan(y.T.ravel())
    design = np.kron(np.eye(3), np.column_stack([x, np.ones(30)]))
    prior = design / fit.precisions @ design.T
    total = (prior + np.kron(fit.covariance, np.eye(30)))[np.ix_(own, own)]
    evidence = stats.multivariate_normal(cov=total).logpdf(y.T.ravel()[own])
    gain = np.linalg.solve(total, prior[own, ::30]).T
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-4)
    assert fit.outputs(x)[0] == pytest.approx(gain @ y.T.ravel()[own], abs=1e-5)
    posterior = prior[::30, ::30] - gain @ prior[own, ::30]
    assert fit.forecast(x).function[0] == pytest.approx(posterior, abs=1e-6)


def test_only_the_row_without_outputs_is_left_out(result):
    assert {"missing_outputs", "dropped_rows"} <= {each.code for each in result.warnings}
    assert result.held_out.index.unique().tolist() == list(range(1, 60))


def test_each_output_is_scored_on_its_own_rows(result):
    x, y = table(300, 1)
    figures = result.model.score(x, y)
    errors = result.model.predict(x) - y
    assert figures.n.tolist() == (~np.isnan(y)).sum(axis=0).tolist()
    assert figures.rmse.to_numpy() == pytest.approx(np.sqrt(np.nanmean(errors**2, axis=0)))
    assert (figures.rmse < 0.2).all()  # the noise is 0.14
    assert figures.coverage.mean() > 0.9  # each is calibrated on about 40 errors
    assert result.test_coverage == pytest.approx(figures.coverage.to_numpy())
    assert result.model.region(x).contains(y).mean() > 0.88


def test_no_view_shows_a_gap(result):
    assert "nan" not in str(result).lower().split()
    assert np.isfinite(result.figures().rmse).all()
    assert np.isfinite(result.suspect_rows().observed).all()
    assert ">nan<" not in result._repr_html_().lower()


def test_every_candidate_survives_a_file_and_a_pickle(result, tmp_path):
    x, y = table(10, 2)
    for candidate in pickle.loads(pickle.dumps(result)).candidates:
        assert "not_fitted" not in candidate.flags
        if candidate.model:
            candidate.model.save(tmp_path / "model")
            loaded = ms.load(tmp_path / "model")
            assert loaded.log_density(x, y) == pytest.approx(candidate.model.log_density(x, y))


def test_select_refuses_gaps_and_points_to_train():
    with pytest.raises(ms.InputError, match="or use train"):
        ms.select(*table(30))


def test_an_output_with_too_few_values_is_refused():
    x, y = table(30)
    y[3:, 2] = np.nan
    with pytest.raises(ms.InputError, match="at least 5 are needed"):
        ms.train(x, y)
