"""Models of processes whose best settings, effects and indices are known in closed form."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

import mlpselect as ms
from varied_models import QUICK

NOISE = 0.003


def fitted(X, Y, degree=2, noise=NOISE):
    Y = pd.DataFrame(Y)
    Y += noise * np.random.default_rng(1).standard_normal(Y.shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.SelectionWarning)
        return ms.fit(X, Y, ms.Polynomial(degree), **QUICK)


def uniform(count, names, low=-1, high=1):
    values = np.random.default_rng(0).uniform(low, high, (count, len(names)))
    return pd.DataFrame(values, columns=list(names))


@cache
def bowls():
    """Two bowls, with their lowest points at (0.3, -0.2) and (-0.5, -0.2), and a slope."""
    X = uniform(120, "ab")
    near, far = ((X.a - a) ** 2 + (X.b + 0.2) ** 2 for a in (0.3, -0.5))
    return fitted(X, {"near": near, "far": far, "sum": X.a + X.b})


def oven_yield(X):
    bonus = X.gas.map({"air": 0, "argon": 2, "helium": 1})
    return bonus - (X.heat - 0.4) ** 2 - 0.1 * (X.passes - 3.3) ** 2


@cache
def oven():
    rng = np.random.default_rng(2)
    X = uniform(120, ["heat"]).assign(
        passes=rng.integers(1, 7, 120), gas=rng.choice(["air", "argon", "helium"], 120)
    )
    return fitted(X, {"yield": oven_yield(X)})


def recipes(count):
    shares = np.random.default_rng(3).dirichlet([1, 1, 1], count)
    return pd.DataFrame(100 * shares, columns=["oil", "wax", "water"])


@cache
def mixture():
    X = recipes(100)
    return fitted(X, {"gloss": -(((X - [50, 30, 20]) / 30) ** 2).sum(axis=1)})


@cache
def beam():
    X = uniform(100, ["width", "height"], 1, 3).eval("area = width * height")
    return fitted(X, {"stiffness": X.height + 0.2 * X.width}, degree=1)


@cache
def twins():
    """The second input follows the first closely, but not exactly."""
    X = uniform(100, "abc").eval("b = a + 0.15 * b")
    return fitted(X, {"y": X.a + X.b + X.c}, degree=1)


def codes(frame):
    return [notice.code for notice in frame.attrs["warnings"]]
