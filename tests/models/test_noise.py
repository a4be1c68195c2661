"""Output transforms, Student noise and suspect rows."""

import numpy as np
import pytest
from scipy import integrate, stats

import mlpselect as ms
from made_up import curved
from mlpselect._table.scaling import Transform

pytestmark = pytest.mark.usefixtures("quiet")
QUICK = {"starts": 4, "repeats": 1, "threads": 1}
PRIORS = ["conjugate", "evidence"]


@pytest.mark.parametrize("power", [0, 0.3, 1, 1.6, 2])
def test_yeo_johnson_agrees_with_scipy_and_inverts(power):
    y = np.random.default_rng(0).normal(0, 5, (50, 1))
    transform = Transform("yeo-johnson", np.array([power]), np.array([2.0]))
    np.testing.assert_allclose(transform.forward(y), stats.yeojohnson(y / 2, float(power)))
    np.testing.assert_allclose(transform.inverse(transform.forward(y)), y)
    slope = (transform.forward(y + 1e-6) - transform.forward(y - 1e-6)) / 2e-6
    np.testing.assert_allclose(np.exp(transform.log_slope(y)), slope, rtol=1e-6)


def test_the_power_is_scipys_and_the_bend_is_gentle_for_both_signs():
    y = np.random.default_rng(1).gamma(4, size=(300, 2)) - [0, 3]
    model = ms.fit(np.arange(300), y, 0, transform="yeo-johnson")
    transform = model._trained.predictor.outputs.transform
    np.testing.assert_allclose(transform.unit, [0.1, 1] * y.std(axis=0))
    expected = [stats.yeojohnson_normmax(column) for column in (y / transform.unit).T]
    np.testing.assert_allclose(transform.power, expected, atol=0.026)  # half the grid's step


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("noise", ["gaussian", "student"])
@pytest.mark.parametrize(
    ("transform", "shift"), [("none", 0), ("log", 0), ("yeo-johnson", 0), ("yeo-johnson", -30)]
)
def test_densities_integrate_to_one_in_the_datas_units(prior, noise, transform, shift):
    X, Y = curved(60, outputs=1, noise=0.2)
    y = 30 * np.exp(Y[:, 0]) + shift
    model = ms.fit(X, y, 2, prior=prior, noise=noise, transform=transform, **QUICK)
    grid = np.sinh(np.linspace(-12, 12, 6000))
    density = np.exp(model.log_density(np.tile(X[0], (len(grid), 1)), grid))
    assert integrate.trapezoid(density, grid) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("prior", PRIORS)
def test_u_picks_the_transform_that_evens_the_noise(prior):
    X, Y = curved(100, outputs=1, noise=0.2)
    candidates = [ms.Network(2, transform=name) for name in ("none", "log")]
    for y, expected in [(np.exp(Y), "log"), (Y - Y.min() + 0.2, "none")]:
        selection = ms.select(X, y, candidates, prior=prior, **QUICK)
        assert selection.recommended.network.transform == expected


@pytest.mark.parametrize("seed", range(3))
def test_folds_that_learn_other_powers_keep_their_digits_far_from_zero(seed):
    """So far out every power is a straight line, and chance picks one for each fold."""
    X, Y = curved(60, seed)
    near, far = (
        ms.select(X, Y + offset, [0], transform="yeo-johnson", **QUICK).candidates[0]
        for offset in (1e4, 1e9)
    )
    np.testing.assert_allclose(far.fresh_rmse, near.fresh_rmse, rtol=1e-3)
    np.testing.assert_allclose(far.model.predict(X) - 1e9, near.model.predict(X) - 1e4, atol=1e-3)
    np.testing.assert_allclose(far.model.std(X), near.model.std(X), rtol=1e-3)


def test_the_log_of_a_zero_is_refused_with_its_place():
    with pytest.raises(ms.InputError, match=r"'y1' is 0 in row 3\. Use 'yeo-johnson'"):
        ms.fit([1, 2, 3, 4], [2, 1, 0, 3], 0, transform="log")


def with_outliers(size=3.0):
    X, Y = curved(100)
    Y[[7, 40, 81], [0, 1, 0]] += [size, -2 * size, 4 * size]
    return X, Y


@pytest.mark.parametrize("prior", PRIORS)
def test_u_picks_student_noise_only_for_outliers(prior):
    candidates = [ms.Network(2, noise=name) for name in ("gaussian", "student")]
    for table, expected in [(with_outliers(), "student"), (curved(200), "gaussian")]:
        selection = ms.select(*table, candidates, prior=prior, **QUICK)
        assert selection.recommended.network.noise == expected


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("size", [3, 3000])
def test_outliers_of_any_size_leave_a_student_fit_alone(prior, size):
    model = ms.fit(*with_outliers(size), 2, noise="student", prior=prior, **QUICK)
    X, Y = curved(1000, seed=1)
    assert np.sqrt(np.mean((model.predict(X) - Y) ** 2)) < 0.13  # the noise alone gives 0.1


@pytest.mark.parametrize(
    "options",
    [{}, {"noise": "student"}, {"prior": "evidence"}, {"confirm": False, "subsample": 20}],
    ids=str,
)
def test_the_suspects_are_the_outliers_at_the_callers_positions(options):
    X, Y = with_outliers()
    X[0, 0] = np.nan
    suspects = ms.select(X, Y, [2], drop_missing=True, **QUICK | options).suspect_rows()
    assert sorted(suspects.row[:2]) == [40, 81] and 7 in suspects.row.tolist()
    # Outliers bend a Gaussian fit, which can cast doubt on an honest row.
    assert len(suspects) <= 3 + (options.get("noise") != "student")
    by_row = suspects.set_index("row").loc[[7, 40, 81]]
    assert by_row.output.tolist() == ["y1", "y2", "y1"]
    assert by_row.observed.tolist() == Y[[7, 40, 81], [0, 1, 0]].tolist()
    assert suspects.distance.is_monotonic_decreasing


def test_clean_tables_have_next_to_no_suspects():
    selections = (ms.select(*curved(80, seed), [2], **QUICK) for seed in range(10))
    assert sum(len(selection.suspect_rows()) for selection in selections) <= 1
