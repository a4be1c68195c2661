"""Designed experiments: the equation, lack of fit, aliasing, blocks and the error in the cube."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlpselect as ms
from designs import CASES, COMPOSITE, DAYS, factorial, trial

pytestmark = pytest.mark.usefixtures("quiet")

# Longley (1967), with the certified values of NIST's Statistical Reference Datasets.
LONGLEY = np.array(
    [
        [60323, 83.0, 234289, 2356, 1590, 107608, 1947],
        [61122, 88.5, 259426, 2325, 1456, 108632, 1948],
        [60171, 88.2, 258054, 3682, 1616, 109773, 1949],
        [61187, 89.5, 284599, 3351, 1650, 110929, 1950],
        [63221, 96.2, 328975, 2099, 3099, 112075, 1951],
        [63639, 98.1, 346999, 1932, 3594, 113270, 1952],
        [64989, 99.0, 365385, 1870, 3547, 115094, 1953],
        [63761, 100.0, 363112, 3578, 3350, 116219, 1954],
        [66019, 101.2, 397469, 2904, 3048, 117388, 1955],
        [67857, 104.6, 419180, 2822, 2857, 118734, 1956],
        [68169, 108.4, 442769, 2936, 2798, 120445, 1957],
        [66513, 110.8, 444546, 4681, 2637, 121950, 1958],
        [68655, 112.6, 482704, 3813, 2552, 123366, 1959],
        [69564, 114.2, 502601, 3931, 2514, 125368, 1960],
        [69331, 115.7, 518173, 4806, 2572, 127852, 1961],
        [70551, 116.9, 554894, 4007, 2827, 130081, 1962],
    ]
)
CERTIFIED = [
    [-3482258.63459582, 890420.383607373],
    [15.0618722713733, 84.9149257747669],
    [-0.358191792925910e-01, 0.334910077722432e-01],
    [-2.02022980381683, 0.488399681651699],
    [-1.03322686717359, 0.214274163161675],
    [-0.511041056535807e-01, 0.226073200069370],
    [1829.15146461355, 455.478499142212],
]
FIGURES = ["coefficient", "standard_error", "p_value"]


def sheet(coded):
    count = coded.shape[1]
    return pd.DataFrame(coded * [2, 5, 0.5, 1][:count] + 7.5, columns=[*"abcd"][:count])


def noise(count=20):
    return np.random.default_rng(3).normal(size=count)


def surface():
    a, b, c = COMPOSITE.T
    return 50 + 4 * a + 3 * b + c + 2 * a * b - 3 * a**2 + noise()


def quadratic_terms(x):
    a, b, c = np.asarray(x).T
    return np.column_stack([a**0, a, b, c, a * b, a * c, b * c, a**2, b**2, c**2])


def textbook(matrix, y, weights=1.0):
    """Coefficients, errors and p-values by the normal equations; and the sum of squares."""
    inverse, freedom = np.linalg.inv(matrix.T * weights @ matrix), len(y) - matrix.shape[1]
    values = inverse @ (matrix.T * weights) @ y
    squares = np.sum(weights * (y - matrix @ values) ** 2)
    errors = np.sqrt(np.diag(inverse) * squares / freedom)
    return np.c_[values, errors, 2 * stats.t.sf(abs(values / errors), freedom)], squares


@pytest.mark.parametrize("spec", [ms.Polynomial(1), 0])
def test_longleys_equation_has_nists_certified_values(spec):
    found = ms.fit(LONGLEY[:, 1:], LONGLEY[:, 0], spec).equation()
    np.testing.assert_allclose(found[FIGURES[:2]], CERTIFIED, rtol=1e-10)


@pytest.mark.parametrize("coded", [False, True])
def test_train_gives_a_designs_equation_in_both_units(coded):
    found = ms.train(X := sheet(COMPOSITE), surface()).model.equation(coded=coded)
    expected = textbook(quadratic_terms(COMPOSITE if coded else X), surface())[0]
    np.testing.assert_allclose(found[FIGURES], expected, rtol=1e-6)
    assert found["term"][[0, 4, 9]].tolist() == ["intercept", "a × b", "c²"]


def test_weights_categories_and_a_log_enter_the_equation():
    x, kind, weights = noise(30) ** 2, np.arange(30) % 3, np.linspace(1, 3, 30)
    y = np.exp(0.3 * x + kind + 0.1 * noise(30)[::-1])
    X = pd.DataFrame({"x": x, "kind": np.array([*"pqr"])[kind]})
    found = ms.fit(X, y, ms.Polynomial(1, transform="log"), weights=weights).equation()
    expected = textbook(np.c_[x**0, x, kind == 1, kind == 2], np.log(y), weights)[0]
    np.testing.assert_allclose(found[FIGURES], expected, rtol=1e-6)
    assert found["term"].tolist() == ["intercept", "x", "kind=q", "kind=r"]


def test_lack_of_fit_is_the_f_test_against_the_centre_points():
    result = ms.select(sheet(COMPOSITE), y := surface(), [ms.Polynomial(1)])
    pure = 5 * y[8:14].var(ddof=1)
    lack = textbook(quadratic_terms(COMPOSITE)[:, :4], y)[1] - pure
    expected = np.sqrt(pure / 5), np.sqrt(lack / 11), stats.f.sf(lack / 11 / (pure / 5), 11, 5)
    np.testing.assert_allclose(result.lack_of_fit().iloc[0, 1:].tolist(), expected)
    assert "Lack of fit: the equation misses" in str(result)


def test_a_design_that_no_quadratic_fits_gets_another_model_and_still_its_equation():
    result = ms.train(sheet(COMPOSITE), 20 * np.tanh(2 * COMPOSITE[:, 0]) + 0.1 * noise())
    assert result.outcome == "blend"
    assert result.lack_of_fit()["p_value"][0] < 0.001
    assert "By least squares" in str(result)


def test_the_equation_survives_a_file_and_a_pickle_and_is_refused_where_there_is_none(tmp_path):
    model = ms.train(sheet(COMPOSITE), surface()).model
    model.save(tmp_path / "m")
    for copy in ms.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(copy.equation(), model.equation())
    with pytest.raises(ms.InputError, match="earlier release"):
        ms.Model(replace(model._trained, equations=None)).equation()
    with pytest.raises(ms.InputError, match="only for a designed experiment"):
        ms.fit(LONGLEY[:, 1:3], LONGLEY[:, 0], 1).equation()


def test_a_half_fraction_names_its_aliases():
    half = factorial(3, 3)
    runs = np.c_[half, half.prod(axis=1)]
    found = ms.fit(sheet(runs), runs[:, 0] + noise(11), ms.Polynomial(2)).equation(coded=True)
    found = found.set_index("term")
    assert found["aliased_with"][["a", "a × b", "c × d"]].tolist() == ["", "c × d", "a × b"]
    assert found["coefficient"][["a × b", "c × d"]].isna().tolist() == [False, True]


@pytest.mark.parametrize("curved", range(4))
def test_bands_allow_for_whichever_factor_is_curved_and_suggest_places_it(curved):
    def truth(u):
        return 50 + 5 * u[:, 0] + 3 * u[:, 1] - 8 * u[:, curved] ** 2

    runs, faces = factorial(4, 4), np.vstack([np.eye(4), -np.eye(4)])
    result = ms.train(sheet(runs), y := truth(runs) + 0.3 * noise())
    assert "unplaced_curvature" in [each.code for each in result.warnings]
    lower, upper = result.model.interval(sheet(faces), noise=False)
    assert ((lower < truth(faces)) & (truth(faces) < upper)).all()
    at_the_runs = result.model.std(sheet(runs), noise=False)
    assert at_the_runs.max() < result.model.std(sheet(faces), noise=False).min() / 3
    assert result.model.sensitivity()["total_upper"].min() > 0.2

    np.testing.assert_allclose(ms.suggest(sheet(runs), y, n=8)[[*"abcd"]], sheet(faces))
    later = ms.train(sheet(np.r_[runs, faces]), np.r_[y, truth(faces)])
    assert "unplaced_curvature" not in [each.code for each in later.warnings]


def test_a_flat_factorial_has_no_curvature_to_place():
    runs = factorial(4, 4)
    result = ms.train(sheet(runs), 5 * runs[:, 0] + noise())
    assert "unplaced_curvature" not in [each.code for each in result.warnings]


def test_blocks_are_fitted_and_averaged_over_and_are_no_setting():
    X, y = sheet(COMPOSITE), surface() + np.array([-9, 2, 7])[DAYS]
    result = ms.train(X.assign(day=DAYS), y, blocks="day")
    marks = np.eye(3)[DAYS]
    expected = textbook(np.c_[quadratic_terms(X), marks[:, 1:] - marks[:, :1]], y)[0]
    np.testing.assert_allclose(result.model.equation()[FIGURES], expected[:10], rtol=1e-6)
    unshifted = ms.train(X, surface(), blocks=DAYS).model
    np.testing.assert_allclose(result.model.predict(X), unshifted.predict(X), rtol=1e-6)
    assert "day" not in result.model.optimize({"y1": "max"})


@pytest.mark.parametrize(
    ("blocks", "message"),
    [(factorial(3, 0)[:, 0], "cannot be told"), ([1, 2], "must match"), ([*"abc"], "every input")],
)
def test_senseless_blocks_are_refused(blocks, message):
    with pytest.raises(ms.InputError, match=message):
        ms.train(sheet(factorial(3, 0)), noise(8), blocks=blocks)


def test_the_stated_error_is_the_true_one_in_the_cube():
    trials = pd.DataFrame(trial(seed, *CASES["composite, quadratic"]) for seed in range(20)).mean()
    # One stated error has 10 degrees of freedom, so the mean of 20 is good to about 5%.
    assert trials["stated"] == pytest.approx(trials["true"], rel=0.12)
    assert trials["coverage"] > 0.92


@pytest.mark.parametrize("runs", [factorial(4, 4), factorial(3, 0), COMPOSITE])
def test_a_designs_cube_is_inside_and_far_beyond_it_is_not(runs):
    model = ms.fit(sheet(runs), runs[:, 0] + noise(len(runs)), ms.Polynomial(1))
    grid = np.array([*itertools.product([-1, -0.5, 0, 0.5, 1], repeat=runs.shape[1])])
    assert not model.outside(sheet(grid)).any()
    assert model.outside(sheet(3 * np.eye(runs.shape[1]))).all()


def test_the_report_shows_the_equation_and_keeps_names_as_text(tmp_path):
    X = sheet(COMPOSITE).rename(columns={"a": "<i>a"})
    ms.train(X, surface()).write_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;a × b" in page
    assert "<i>a" not in page
