"""Wide tables whose columns are in mixed units, or are not all of the spectrum."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mlpselect as ms
from mlpselect._table.task import split_table

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
QUICK = {"starts": 2, "repeats": 1, "folds": 3, "threads": 1}
NOISE = 0.1


def plant(rows, seed=0, columns=40):
    """Half the columns show two factors. The others are noise, in units 1,000 times larger."""
    rng, half = np.random.default_rng(seed), columns // 2
    factors, loadings = rng.normal(size=(rows, 2)), np.random.default_rng(9).normal(size=(2, half))
    small = factors @ loadings + 0.05 * rng.normal(size=(rows, half))
    x = np.hstack([small, 1000 * rng.normal(size=(rows, half))])
    return x, factors @ [1, -1] + NOISE * rng.normal(size=rows)


def spectra(names):
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, len(names))
    amounts = rng.uniform(size=(40, 2))
    peaks = np.exp(-((axis - [[0.3], [0.7]]) ** 2) / 0.01)  # whose flanks hardly vary
    x = amounts @ peaks + 1e-4 * rng.normal(size=(40, len(names)))
    return pd.DataFrame(x, columns=names), amounts[:, 0] + 0.01 * rng.normal(size=40)


def codes(result):
    return [each.code for each in result.warnings]


def test_scaled_components_are_those_of_standardised_columns(tmp_path):
    (x, y), (new, _) = plant(60), plant(20, 1)
    model = ms.fit(x, y, 0, components=3, preprocess="scale", decay=0, threads=1)
    peer = make_pipeline(StandardScaler(), PCA(3), LinearRegression()).fit(x, y)
    model.save(tmp_path / "model")
    np.testing.assert_allclose(ms.load(tmp_path / "model").predict(new), peer.predict(new), 0, 1e-5)
    units = np.logspace(-3, 3, 40)
    other = ms.fit(x * units, y, 0, components=3, preprocess="scale", decay=0, threads=1)
    np.testing.assert_allclose(other.distance(new * units), model.distance(new), rtol=1e-5)


@pytest.mark.parametrize(
    ("columns", "run"),
    [
        (40, lambda x, y: ms.select(x, y, **QUICK)),
        (40, lambda x, y: ms.select(x, y, [0], components="auto", **QUICK)),
        pytest.param(160, lambda x, y: ms.train(x, y, threads=1), marks=pytest.mark.slow),
    ],
)
def test_components_that_the_product_chooses_are_scaled(columns, run):
    (x, y), (new, truth) = plant(40, 0, columns), plant(200, 1, columns)
    result = run(x, y)
    assert np.std(result.model.predict(new) - truth) < 3 * NOISE  # unscaled, y's own 1.4
    assert "mixed_units" not in codes(result)


def test_columns_that_differ_because_few_hold_signal_stay_as_they_are():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 100)) * ([100] * 2 + [1] * 98)
    y = x[:, 0] + x[:, 1] + rng.normal(size=40)
    assert not ms.select(x, y, [0], components="auto", **QUICK).model.network.preprocess


@pytest.mark.parametrize("candidate", [ms.Network(0, components=3), ms.PLS(3)])
def test_components_that_the_caller_asks_for_are_warned_of(candidate):
    x, y = plant(60)
    assert "mixed_units" in codes(ms.select(x, y, [candidate], **QUICK))
    cured = ms.select(x, y, [candidate], preprocess="scale", **QUICK)
    assert "mixed_units" not in codes(cured)
    assert cured.recommended.rmse < 5 * NOISE
    assert "mixed_units" not in codes(ms.select(x / x.std(axis=0), y, [candidate], **QUICK))


def test_a_spectrum_is_in_one_unit_however_its_spread_varies():
    X, y = spectra(range(100))
    assert X.std().max() > 100 * X.std().min()
    assert "mixed_units" not in codes(ms.select(X, y, [0], components=2, **QUICK))


@pytest.mark.parametrize("pattern", ["{}", "nm{}", "{}.5 cm-1", "X{}"])
def test_other_results_beside_a_spectrum_are_warned_of(pattern):
    X, y = spectra([pattern.format(1100 + 2 * j) for j in range(100)])
    both = pd.concat(
        [pd.DataFrame({"oil": y**2}), X, pd.DataFrame({"n1": y**3, "n2": y**4})], axis=1
    )

    def warned(X, **options):
        result = ms.select(X, y, [0], components=2, **QUICK, **options)
        return [each for each in result.warnings if each.code == "beside_spectra"]

    assert "the inputs hold 'oil', 'n1', 'n2'." in warned(both)[0]
    assert warned(both.assign(lot=np.arange(40) // 2), groups="lot")
    assert not warned(X.assign(site=["north", "south"] * 20))
    assert not warned(both, inputs=list(both))
    for inputs in (None, list(both)):  # as the command line and batch do
        nothing = {"set_aside": [], "groups": [], "weights": [], "categorical": [], "options": {}}
        task = split_table(both.assign(y=y), targets=["y"], inputs=inputs, **nothing)
        assert bool(warned(task.X)) == (inputs is None)
