"""Small fitted models that between them use every feature of a model file and an export."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import mlpselect as ms
from mlpselect._models import kinds_of
from mlpselect._runner.driver import run
from mlpselect._selection.conclusion import model_of
from mlpselect._selection.contest import Contest
from mlpselect._settings import read_options
from mlpselect._table.reading import read_training_table
from mlpselect._validation.folds import fresh_folds

QUICK = {"starts": 3, "threads": 1, "folds": 3, "repeats": 1}
AWKWARD = ["<script>", "=1+1", "*/", "??/", "ends\\", 'say "ü"\n%s $x']


def plant(n, seed):
    """Has a category, a constant, and a column that is the product of two others."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(1, 3, (2, n))
    kind = rng.choice(["iron", "steel", "zinc"], n)
    X = pd.DataFrame({"a": 1e3 + a, "kind": kind, "b": b / 50, "fixed": 7.0, "ab": a * b})
    y = np.tanh(2 * (a - b)) + (kind == "zinc") + 0.1 * rng.standard_normal(n)
    z = np.exp(0.5 * a + 0.1 * rng.standard_normal(n))
    return X, pd.DataFrame({"y": y, "z": z})


def spectra(n, seed):
    rng = np.random.default_rng(seed)
    amounts, channels = rng.uniform(0.5, 2, (n, 3)), np.linspace(0, 1, 16)
    peaks = np.exp(-(((channels - np.array([[0.2], [0.5], [0.8]])) / 0.15) ** 2))
    X = amounts @ peaks + rng.uniform(0, 1, (n, 1)) + 0.01 * rng.standard_normal((n, 16))
    return X, amounts[:, 0] / amounts.sum(axis=1) + 0.01 * rng.standard_normal(n)


def shares(n, seed):
    X, Y = plant(n, seed)
    return X, Y.assign(rest=100 - Y.y - Y.z)


def positive(n, seed):
    X, Y = plant(n, seed)
    return X, Y.z


def awkward(n, seed):
    X, Y = plant(n, seed)
    X["kind"] = X.kind.map({"iron": "*/ x", "steel": "=A1", "zinc": "z\\"})
    return X.set_axis(AWKWARD[:5], axis=1), Y.set_axis([AWKWARD[5], "@SUM(A1) /*"], axis=1)


CASES = {
    "linear": (plant, [0], {}),
    "logistic": (plant, [(3, 2)], {"activation": "logistic"}),
    "evidence": (plant, [3], {"prior": "evidence", "transform": "yeo-johnson"}),
    "log": (positive, [2], {"transform": "log", "noise": "student", "inputs": ["ab", "a"]}),
    "shares": (shares, [2], {}),
    "snv": (spectra, [2], {"preprocess": "savgol:5:2:1,snv,savgol:3:1:0", "components": 3}),
    "pls": (spectra, [1], {"components": 3, "reduction": "pls"}),
    "wide": (lambda n, seed: spectra(12, seed), [2], {"prior": "evidence", "preprocess": "snv"}),
    "mixed": (
        spectra,
        [ms.Network(2, components=3, preprocess="snv"), ms.Network((2, 2), inputs=[9, 2, 4])],
        {"prior": "evidence"},
    ),
    "awkward": (awkward, [1], {"categorical": ["=1+1"]}),
    "polynomial": (shares, [ms.Polynomial(3)], {}),
    "polynomial_scores": (spectra, [ms.Polynomial(2)], {"components": 3, "preprocess": "snv"}),
    "factors": (spectra, [ms.PLS(preprocess="savgol:5:2:1")], {}),
    "factors_scaled": (plant, [ms.PLS(3, scale=True, transform="yeo-johnson")], {}),
    "process": (shares, [ms.GaussianProcess()], {}),
    "process_curves": (shares, [ms.GaussianProcess(curves=True)], {}),
    "process_scores": (spectra, [ms.GaussianProcess(components=3, preprocess="snv")], {}),
    "sampled": (shares, [(3, 2)], {"prior": "sampled"}),
    "constant_leader": (plant, [ms.Network(0, inputs=["fixed"]), ms.Network(1)], {}),
}


def new_rows(name):
    return CASES[name][0](12, 1)


@cache
def model(name):
    make, networks, options = CASES[name]
    X, Y = make(48, 0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.SelectionWarning)
        if len(networks) == 1:
            return ms.fit(X, Y, networks[0], **QUICK, **options)
    return mixed(X, Y, networks, [0.6, 0.4], read_options(QUICK | options))


def mixed(X, Y, networks, shares, options):
    """One mixture of several networks' modes, as an early release saved them."""
    table = read_training_table(X, Y, networks, options)
    contest = Contest(
        table, options, networks, fresh_folds(table, options, kinds_of(networks, options))
    )
    entries = [contest.describe(network) for network in networks]
    run(contest.score(entries, "Scoring"), options)
    run(contest.fit(entries), options)
    trained, fits = model_of(entries[0], options)._trained, [each.fit for each in entries]
    predictor = replace(
        trained.predictor,
        members=tuple(member for fit in fits for member in fit.members),
        shares=np.concatenate(
            [share * fit.shares for share, fit in zip(shares, fits, strict=True)]
        ),
    )
    used = tuple(sorted(table.input_columns(*networks)))
    return ms.Model(replace(trained, predictor=predictor, used_inputs=used))
