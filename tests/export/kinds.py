"""Every kind of model that an export must hold, with rows to try it on."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import mlpselect as ms
import spectral
import varied_models
from mlpselect._models.kind import BlendOf
from mlpselect._models.network import NetworkEach
from mlpselect._models.predictor import Blend, Recipe
from varied_models import CASES, QUICK, plant, shares


def skewed(n, seed):
    X, Y = plant(n, seed)
    Y.loc[::7, "y"] = np.nan
    return X.assign(b=np.exp(200 * X.b)), Y.assign(z=Y.z.clip(upper=4))


def with_gaps(X, Y):
    X = X.assign(ab=X.ab.mask(X.index % 11 == 0))
    return ms.train(X, Y, limits={"z": (0, 4)}, threads=1, folds=3).model


def cased(n, seed):
    X, Y = plant(n, seed)
    return X.assign(kind=X.kind.replace({"iron": "CO", "steel": "Co"})), Y


def scans(n, seed):
    return spectral.mixtures(min(n, 24), seed, channels=24)


def on_another_instrument(n, seed):
    X, Y = scans(n, seed)
    return 1.05 * X + 0.02 * np.cos(np.arange(X.shape[1]) / 9), Y


def transferred(X, Y):
    old = scans(48, 0)[0]
    return ms.fit(old, Y, ms.PLS(4), threads=1).transfer(X[:12], Y[:12], X_original=old[:12])


def fitting(spec, **options):
    return lambda X, Y: ms.fit(X, Y, spec, **options)


def compact(name, **keywords):
    return lambda X, Y: model(name).compact(max_weights=120, **keywords)


def blend(X, Y):
    """Of four kinds, one of which gives only its spread."""
    parts = [model(name)._trained for name in ("shares", "polynomial", "process", "sampled")]
    centre = np.array([[0.5, 0.1], [0.2, 0.0], [0.3, 0.9], [0.0, 0.0]])
    recipe = Recipe(centre, centre[::-1], np.array([1.3, 0.8]), 7.0)
    predictor = Blend.by(recipe, [part.predictor for part in parts])
    return ms.Model(replace(parts[0], spec=BlendOf(tuple("abcd")), predictor=predictor))


MORE = {
    "blend": (shares, blend),
    "limits": (skewed, with_gaps),
    "unskewed": (skewed, lambda X, Y: ms.fit(X, Y.fillna(0), 1, preprocess="unskew", **QUICK)),
    "sampled_linear": (plant, fitting(0, prior="sampled", **QUICK)),
    "each": (plant, fitting(NetworkEach(2), **QUICK)),
    "cased": (cased, fitting(0, categorical=["kind"], **QUICK)),
    "bands": (scans, fitting(ms.BandProcess(2, preprocess="msc,detrend"), folds=3, threads=1)),
    "transferred": (on_another_instrument, transferred),
    "compact": (shares, compact("process")),
    "compact_bands": (scans, compact("bands")),
    "compact_transferred": (on_another_instrument, compact("transferred")),
}
KINDS = [*(CASES | MORE)]
# The slower runners need only these, which between them take every kind of step.
EVERY_STEP = ["evidence", "log", "snv", "process_scores", "each", "bands", "transferred", "compact"]


def table(name, n=48, seed=0):
    return (CASES | MORE)[name][0](n, seed)


@cache
def model(name):
    if name in CASES:
        return varied_models.model(name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.SelectionWarning)
        return MORE[name][1](*table(name))


def rows_for(name):
    """New rows, some of them far outside: as Python takes them, and as the exports do."""
    fitted, X = model(name), pd.DataFrame(table(name, 12, 1)[0])
    X.columns = fitted._trained.inputs.names
    numeric = X.select_dtypes("number").columns
    noise = np.random.default_rng(0).standard_normal((6, len(numeric)))
    X.loc[6:, numeric] += noise * X[numeric].std().to_numpy() * np.c_[[0.1, 0.3, 1, 3, 10, 100]]
    X.loc[5, numeric] = 0.3  # a flat spectrum, or a changed constant
    coded = X[list(fitted.input_names)].copy()
    for column in coded.columns.difference(numeric):
        coded[column] = coded[column].map(sorted(set(X[column])).index)
    if name == "snv":  # its derivative is flat only to rounding, which SNV blows up
        X, coded = X.drop(5), coded.drop(5)
    return X, np.ascontiguousarray(coded.to_numpy(float))


def assert_near(name, found, expected):
    """To 1e-7 of each output's deviation, or of the value itself for a row far outside."""
    deviations = np.nanstd(np.asarray(table(name)[1], float), axis=0)
    expected = np.reshape(expected, np.shape(found))
    np.testing.assert_allclose(found / deviations, expected / deviations, rtol=1e-7, atol=1e-7)


def assert_bounds_agree(name, X, bounds, level=0.95):
    for found, expected in zip(bounds, model(name).interval(X, level), strict=True):
        assert_near(name, found, expected)
