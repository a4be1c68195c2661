"""The tests of Model.score for a bias, a slope and a grown error."""

import numpy as np
import pytest
from scipy import stats

import mlpselect as ms
from mlpselect._fitted.figures import TESTS, _holm, failed_tests


def rows(count, seed, noise=0.1):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (count, 2))
    return x, x @ [[1, 2], [2, -1]] + noise * rng.standard_normal((count, 2))


@pytest.fixture(scope="module")
def model():
    return ms.fit(*rows(100, 0), 0, threads=1)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda y: y + 0.1, "bias"),
        (lambda y: y + 0.08 * (y - y.mean()), "slope"),
        (lambda y: y + 0.2 * (-1) ** np.arange(len(y)), "error_grown"),
    ],
)
def test_each_fault_fails_its_own_test_for_its_own_output(model, change, code):
    x, y = rows(40, 1)
    y[:, 1] = change(y[:, 1])
    found = [(each.code, each.values["name"]) for each in failed_tests(model.score(x, y))]
    assert found[0] == (code, "y2")
    assert {name for _, name in found} == {"y2"}


def test_sound_models_seldom_fail():
    failures = []
    for seed in range(12):
        model = ms.fit(*rows(30, seed), ms.PLS(2), folds=3, threads=1)
        for later in range(5):
            figures = model.score(*rows(40, [seed, later, 1]))
            failures.append((figures[list(TESTS)] < 0.05).any(axis=None))
    assert np.mean(failures) <= 0.1


def test_the_bias_test_is_students_once_the_calibration_is_large():
    x, y = rows(2000, 0)
    model, (x, y) = ms.fit(x, y[:, 0], ms.PLS(2), folds=2, threads=1), rows(8, 1)
    errors = model.predict(x) - (observed := y[:, 0] + 0.15)
    figures = model.score(x, observed)
    assert figures["bias_p"][0] == pytest.approx(3 * stats.ttest_1samp(errors, 0).pvalue, rel=0.03)
    assert figures["expected_rmse"][0] == pytest.approx(0.1, rel=0.05)


def test_holms_correction_passes_over_what_was_not_tested():
    adjusted = _holm(np.array([[0.04, np.nan], [0.01, 0.03]]))
    np.testing.assert_allclose(adjusted, [[0.06, np.nan], [0.03, 0.06]])


def test_a_few_samples_are_not_tested_but_get_a_report(model, tmp_path):
    x, y = rows(4, 1)
    y[:, 1] = np.nan
    figures = model.score(x, y + 5, report=tmp_path / "report.html")
    assert figures[list(TESTS)].isna().all(axis=None)
    assert "so not tested" in (tmp_path / "report.html").read_text(encoding="utf-8")
